"""A policy as a user writes it, turned into action positions."""

import csv
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP, quoted

GivenPolicy = str | float | Iterable[Any] | Mapping[Any, Any]
"""An action label for each state (a list, text with commas, or a mapping), or one for all."""


def policy_positions(mdp: FiniteMDP, policy: GivenPolicy) -> NDArray[np.intp]:
    """Each state's action as a position; -1 in terminal states."""
    live = np.asarray(mdp.available.any(axis=1))
    known = {str(action): position for position, action in enumerate(mdp.actions.tolist())}
    positions = np.full(len(live), -1)
    actions = map(str, _listed(mdp, live, policy))
    for state, action in zip(np.flatnonzero(live), actions, strict=True):
        if (position := known.get(action, known.get(action.strip()))) is None:
            some = ", ".join(map(quoted, mdp.actions[:10])) + (", ..." if len(known) > 10 else "")
            raise InputError(
                f"the policy has the unknown action {quoted(action)} in state "
                f"{quoted(mdp.states[state])}. Choose from: {some}."
            )
        positions[state] = position
    return positions


def _listed(mdp: FiniteMDP, live: NDArray[np.bool_], policy: Any) -> list[Any]:
    """An action label for each state that is not terminal."""
    if isinstance(policy, Mapping):
        by_state = {str(state): action for state, action in policy.items()}
        states = list(map(str, mdp.states.tolist()))
        for state in sorted(by_state.keys() - states):
            raise InputError(f"the policy names the unknown state {quoted(state)}.")
        for state in itertools.compress(states, live):
            if state not in by_state:
                raise InputError(f"the policy has no action for state {quoted(state)}.")
        policy = [by_state.get(state) for state in states]
    elif isinstance(policy, str) and policy not in map(str, mdp.actions):
        policy = next(csv.reader([" ".join(policy.splitlines())], skipinitialspace=True), [])
    actions = [policy] if isinstance(policy, str) or not np.iterable(policy) else list(policy)
    if len(actions) == len(live):
        return list(itertools.compress(actions, live))
    if len(actions) not in (1, live.sum()):
        raise InputError(
            f"the policy has {len(actions):,} actions. Give one for each of the {live.sum():,} "
            "states that have a choice, in order, or one for them all."
        )
    return actions if len(actions) > 1 else actions * int(live.sum())
