"""A policy as a user gives it, turned into action positions."""

import csv
import itertools
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.rows import Positions
from fastac.errors import InputError, unknown
from fastac.files import PathLike, expanded
from fastac.language.blame import blaming
from fastac.language.loading import accepts
from fastac.language.spaces import Discrete
from fastac.models.heuristics import RANDOM, is_rule, rules_of
from fastac.models.mdp import quoted
from fastac.models.stages import label_of, staged
from fastac.models.task import Task
from fastac.reports.solved import Solved
from fastac.reports.text import cell
from fastac.trace.reader import Trace

if TYPE_CHECKING:
    from fastac.engine.following.tabulation import Followed

GivenPolicy = PathLike | float | Iterable[Any] | Mapping[Any, Any] | Callable[[Any], Any] | Solved
"""An action label for each state (a list, text with commas, a mapping, a function or a CSV file),
or one for all."""


def named_policy(task: Task, policy: Any) -> str | None:
    """The name of the model's rule that is meant, or "random" unless an action is called that."""
    name = policy.__name__ if is_rule(policy) else policy
    if not isinstance(name, str) or name in (rules := rules_of(task.model)):
        return name if isinstance(name, str) else None
    actions = task.model.actions
    if isinstance(actions, Discrete) and name in map(str, actions.labels.tolist()):
        return None
    if name != RANDOM and rules and name.replace("-", "_").isidentifier():
        raise unknown("rule or action", name, [*rules, RANDOM])
    return RANDOM if name == RANDOM else None


def policy_positions(task: Task, policy: Any, followed: "Followed | None" = None) -> Positions:
    """[period, state]: each action's position; -1 in terminal states. With no horizon there is
    one period. The task's model is the user's own, whose state lacks the period. If it has
    been `followed`, the states that cannot be reached count as terminal."""
    states, actions, periods = task.model.states, task.model.actions, task.horizon or 1
    if name := named_policy(task, policy):
        raise InputError(f"{name} is not a table of actions. `fastac evaluate` plays it.")
    if not isinstance(states, Discrete) or not isinstance(actions, Discrete):
        raise InputError(
            f"a policy table needs finite states and actions; {task.model.name} lacks them."
        )
    available = task.mdp.available if task.mdp else task.available
    if available is None:
        available = np.broadcast_to(True, (len(states), len(actions)))
    live = np.asarray(available.any(axis=1))
    if isinstance(policy, Solved) and policy.positions is not None:
        policy = _everywhere(policy, actions.labels[available.argmax(axis=1)], states)
    policy = _written_out(policy, actions)
    if followed:
        if isinstance(policy, list) and len(policy) == live.sum() and not _has_rows(policy):
            policy = dict(zip(states.labels[live].tolist(), policy, strict=True))
        live = np.isin(np.arange(len(live)), followed.positions[followed.mdp.live])
    if task.horizon and _goes_by_period(policy, states):
        states, live = staged(states, periods), np.tile(live, periods)
        if isinstance(policy, list) and _has_rows(policy):
            policy = [action for row in policy for action in row]
    assert isinstance(states, Discrete)
    if callable(policy):
        with blaming():
            policy = [label_of(policy(states.item(s))) for s in np.flatnonzero(live).tolist()]

    known = {str(action): position for position, action in enumerate(actions.labels.tolist())}
    positions = np.full(len(live), -1)
    for state, action in zip(np.flatnonzero(live), _listed(states, live, policy), strict=True):
        if (position := known.get(action, known.get(action.strip()))) is None:
            some = ", ".join(map(quoted, actions.labels[:10])) + ", ..." * (len(known) > 10)
            raise InputError(
                f"the policy has the unknown action {quoted(action)} in state "
                f"{quoted(states.labels[state])}. Choose from: {some}."
            )
        if not available[state % len(available), position]:
            raise InputError(
                f"action {quoted(action)} is not available in state {quoted(states.labels[state])}."
            )
        positions[state] = position
    return np.broadcast_to(positions.reshape(-1, len(available)), (periods, len(available)))


def _everywhere(solved: Solved, usual: NDArray[Any], states: Discrete) -> list[Any]:
    """A simulator's solution, with the `usual` action in each state for which it has none."""
    places = np.asarray(solved.positions)
    if places[-1] >= len(states) or not np.array_equal(states.labels[places], solved.states):
        raise InputError(f"the policy is a solution of {solved.model}, which has other states.")
    table = np.tile(usual.astype(object), (*solved.policy.shape[:-1], 1))
    table[..., places] = np.where(solved.policy == None, usual[places], solved.policy)  # noqa: E711
    return [*table.reshape(*solved.policy.shape[:-1], -1).tolist()]


def _written_out(policy: Any, actions: Discrete) -> Any:
    """As a list, a mapping or a function."""
    name = str(policy) if isinstance(policy, str | os.PathLike) else ""
    if name in map(str, actions.labels.tolist()) and isinstance(policy, str):
        return [policy]
    if isinstance(policy, Trace) or name.lower().endswith((".h5", ".hdf5")):
        raise InputError(
            "a trace is not a policy. Evaluate it alone, or take one from it with `fastac policy`."
        )
    if isinstance(policy, os.PathLike) or name.lower().endswith(".csv"):
        return read_table(policy)
    if isinstance(policy, str):
        return next(csv.reader([" ".join(policy.splitlines())], skipinitialspace=True), [])
    if isinstance(policy, Solved):
        return policy.policy.tolist()
    if hasattr(policy, "to_csv") and callable(policy):  # what `fastac.policy` returns
        if not hasattr(policy, "table"):
            raise InputError("this policy may be random. Give its trace to `fastac evaluate`.")
        return policy.table
    if callable(policy):
        if isinstance(policy, type) or not accepts(policy, 1):
            raise InputError("a policy that is a function takes one state and returns an action.")
        return policy
    if isinstance(policy, numbers.Number | np.generic):
        return [policy]
    if not np.iterable(policy):
        raise InputError(
            "a policy is an action for each state (a list, a dictionary, a function or a "
            "CSV file), or one action for all."
        )
    return policy if isinstance(policy, Mapping) else list(policy)


def _goes_by_period(policy: Any, states: Discrete) -> bool:
    if isinstance(policy, Mapping):
        return not {*map(label_of, policy)} <= {*map(str, states.labels.tolist())}
    return callable(policy) or len(policy) > len(states) or _has_rows(policy)


def _has_rows(actions: list[Any]) -> bool:
    """A tuple is one action, of a MultiDiscrete."""
    return bool(actions) and all(isinstance(row, list | np.ndarray) for row in actions)


def _listed(states: Discrete, live: NDArray[np.bool_], policy: Any) -> list[str]:
    """An action label for each state that is not terminal."""
    if isinstance(policy, Mapping):
        by_state = {label_of(state): action for state, action in policy.items()}
        labels = list(map(str, states.labels.tolist()))
        for state in sorted(by_state.keys() - labels):
            raise InputError(f"the policy names the unknown state {quoted(state)}.")
        for state in itertools.compress(labels, live):
            if state not in by_state:
                raise InputError(f"the policy has no action for state {quoted(state)}.")
        policy = [by_state.get(state) for state in labels]
    actions = list(map(label_of, policy))
    if len(actions) == len(live):
        return list(itertools.compress(actions, live))
    if len(actions) not in (1, live.sum()):
        raise InputError(
            f"the policy has {len(actions):,} actions. Give one for each of the {live.sum():,} "
            "states that have a choice, in order, or one for them all."
        )
    return actions if len(actions) > 1 else actions * int(live.sum())


def _unmarked(text: str) -> str:
    """A label without the apostrophe that `cell` puts before a formula."""
    return text[1:] if cell(text[1:]) == cell(text) else text


def read_table(path: PathLike) -> dict[str, str]:
    """The action for each state, from a table with the columns `state` and `action`."""
    try:
        lines = expanded(path).read_text(encoding="utf-8-sig").splitlines(keepends=True)
        for first, delimiter in itertools.product(range(min(len(lines), 20)), ",;\t"):
            rows = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
            titles = [text.strip().lower() for text in next(rows)]
            if {"state", "action"} <= {*titles}:
                return _actions(path, [dict(zip(titles, row, strict=False)) for row in rows])
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}.") from None
    raise InputError(f'{path}: a policy needs a header with the columns "state" and "action".')


def _actions(path: PathLike, rows: list[dict[str, str]]) -> dict[str, str]:
    table: dict[str, str] = {}
    for row in rows:
        state, action = (_unmarked(row.get(name, "").strip()) for name in ("state", "action"))
        if state in table or bool(state) != bool(action):
            raise InputError(f"{path}: state {quoted(state)} must have exactly one action.")
        if state:
            table[state] = action
    return table
