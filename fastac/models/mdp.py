"""A finite (semi-)Markov decision process, stored sparsely.

Pair p = state * actions + action owns transitions first[p] to first[p + 1]. A pair with none is
unavailable, and a state with no available action is terminal. A discount of 1 stands for the total
reward if some transition is terminal, and otherwise for the long-run average.
"""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.errors import InputError
from fastac.files import located
from fastac.kernels.primitives import Floats
from fastac.language.parameters import checked, real
from fastac.language.spaces import MAX_PAIRS, labels
from fastac.models.rounding import is_rounded, slack

MAX_TRANSITIONS = 10**8
_HUGE = sys.float_info.max


def quoted(label: object) -> str:
    """A user's text, cut short and made safe to print."""
    text = str(label)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:40])
    return f'"{shown}{"..." if len(text) > 40 else ""}"'


def check_size(states: int, actions: int, transitions: int) -> None:
    """Refuse a model past the stated limits, before anything of that size is allocated."""
    if states * actions > MAX_PAIRS:
        raise InputError(
            f"{states:,} states × {actions:,} actions is above the limit of {MAX_PAIRS:,} pairs."
        )
    if transitions > MAX_TRANSITIONS:
        raise InputError(f"{transitions:,} transitions is above the limit of {MAX_TRANSITIONS:,}.")


def _no_place(rows: NDArray[np.intp]) -> str:
    return ""


@dataclass(frozen=True, eq=False, repr=False)
class FiniteMDP:
    """A finite model as a sparse table of transitions. Pass it wherever fastac takes a model.

    `fastac.from_arrays` and `FiniteMDP.from_transitions` make one, and check it. States and actions
    are known by their positions, from 0. The transitions of a state `s` and an action `a` are those
    from `first[p]` up to `first[p + 1]`, where `p = s * len(actions) + a`.
    """

    states: NDArray[Any]
    """The states' labels."""
    actions: NDArray[Any]
    """The actions' labels."""
    first: NDArray[np.int64]
    """Where each state-action pair's transitions begin, and lastly how many there are in all."""
    next_state: NDArray[np.int32]
    """For each transition, the position of the state that it leads to."""
    probability: Floats
    """For each transition, its chance. Those of a pair add up to 1."""
    reward: Floats
    """For each transition, a lump that is paid at the decision."""
    terminal: NDArray[np.bool_]
    """For each transition, whether it ends the episode."""
    start: Floats
    """For each state, the chance that an episode begins there."""
    time: Floats | None = None
    """How long each transition takes; None if all take 1."""
    reward_rate: Floats | None = None
    """The reward per unit time while each transition lasts; None if there is none."""
    discount: float | None = None
    """The discount that the model's source states, if any."""

    @classmethod
    def from_transitions(
        cls,
        states: int | Iterable[Any],
        actions: int | Iterable[Any],
        *,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminal: ArrayLike = False,
        time: ArrayLike | None = None,
        reward_rate: ArrayLike | None = None,
        start: ArrayLike | None = None,
        discount: float | None = None,
        place: Callable[[NDArray[np.intp]], str] = _no_place,
        decimals: ArrayLike = 0,
    ) -> "FiniteMDP":
        """A checked model from columns that have an entry for each transition, in any order.

        A pair with no transitions is unavailable, and a state with none is terminal.

        - `states`, `actions`: how many there are, or their labels.
        - `state`, `action`, `next_state`: positions among those, from 0.
        - `probability`: those of a pair must add up to 1, within their rounding.
        - `reward`, `terminal`, `time`, `reward_rate`: as the attributes of these names. Each may
          be one value for all transitions.
        - `start`: a chance for each state. By default all that are not terminal are alike.
        - `discount`: the model's own, which a run takes unless it is given another.
        - `place`: for error messages. Given some rows' positions, it returns a prefix such as
          `"a.csv, line 3: "`.
        - `decimals`: how many each probability was typed with, where its last are zeros.
        """
        source, chosen, target = (_positions(c) for c in (state, action, next_state))
        nowhere = np.zeros(0, np.intp)
        with located(place(nowhere)):
            state_labels, action_labels = _axes(states, actions, len(source))
            discount = None if discount is None else checked("discount", real(0, 1), discount)
        n_states, n_actions = len(state_labels), len(action_labels)

        def column(values: ArrayLike) -> Floats:
            return np.broadcast_to(np.asarray(values, np.float64), source.shape)

        def insist(what: str, values: NDArray[Any], low: float, high: float, rule: str) -> None:
            if not (low <= values.min() and values.max() <= high):  # as with any NaN
                row = np.flatnonzero(~((low <= values) & (values <= high)))[:1]
                raise InputError(f"{place(row)}the {what} is {values[row[0]]}; it must be {rule}.")

        if not len(source):
            raise InputError(f"{place(nowhere)}the model has no transitions.")
        for what, index, size in (
            ("state", source, n_states),
            ("action", chosen, n_actions),
            ("next state", target, n_states),
        ):
            insist(what, index, 0, size - 1, f"from 0 to {size - 1}")
        p, r = column(probability), column(reward)
        t, rate = (None if c is None else column(c) for c in (time, reward_rate))
        insist("probability", p, 0, 1 + float(slack(1)), "from 0 to 1")
        insist("reward", r, -_HUGE, _HUGE, "a finite number")
        if t is not None:
            insist("time", t, math.ulp(0), _HUGE, "a finite number above 0")
        if rate is not None:
            insist("reward rate", rate, -_HUGE, _HUGE, "a finite number")

        pair = np.multiply(source, n_actions, dtype=np.int64)
        pair += chosen
        total = np.bincount(pair, p, n_states * n_actions)
        counts = np.bincount(pair, minlength=len(total))
        wrong = (counts > 0) & (np.abs(total - 1) > slack(counts))
        for row in _unexplained(p, pair, wrong, np.broadcast_to(decimals, p.shape)):
            raise InputError(
                f"{place(np.flatnonzero(pair == pair[row]))}the probabilities of state "
                f"{quoted(state_labels[source[row]])}, action {quoted(action_labels[chosen[row]])} "
                f"add up to {total[pair[row]]:.10g}, not 1."
            )

        kept: Any = slice(None)
        if not (p.min() > 0 and (pair[1:] >= pair[:-1]).all()):
            kept = np.argsort(pair, kind="stable")
            kept = kept[p[kept] > 0]
            counts = np.bincount(pair[kept], minlength=len(total))
        del pair
        live = counts.reshape(n_states, n_actions).sum(axis=1) > 0
        totals = np.repeat(total, counts)
        successor = target[kept].astype(np.int32)
        ends = np.broadcast_to(np.asarray(terminal) != 0, p.shape)[kept]
        t, rate = (None if c is None else c[kept].copy() for c in (t, rate))
        return cls(
            states=state_labels,
            actions=action_labels,
            first=np.concatenate([[0], np.cumsum(counts)]),
            next_state=successor,
            probability=np.divide(p[kept], totals, out=totals),
            reward=r[kept].copy(),
            terminal=ends.copy() if live.all() else ends | ~live[successor],
            start=_start(start, live, place(nowhere)),
            time=None if t is None or (t == 1).all() else t,
            reward_rate=None if rate is None or not rate.any() else rate,
            discount=discount,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of states and of actions."""
        return len(self.states), len(self.actions)

    @cached_property
    def available(self) -> NDArray[np.bool_]:
        """An array `[state, action]`: whether the action can be taken there."""
        return (np.diff(self.first) > 0).reshape(self.shape)

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """For each state, whether it has an action, and so is not terminal."""
        return np.diff(self.first[:: len(self.actions)]) > 0

    @property
    def columns(self) -> dict[str, Any]:
        """The arrays that have an entry for each transition, by name."""
        names = ("next_state", "probability", "reward", "terminal", "time", "reward_rate")
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    def restricted(self, allowed: NDArray[np.bool_]) -> "FiniteMDP":
        """The model with only the actions that `allowed[state, action]` marks."""
        counts = np.diff(self.first)
        kept = np.repeat(allowed.ravel(), counts)
        columns = {name: column[kept] for name, column in self.columns.items()}
        return replace(self, first=np.r_[0, np.cumsum(counts * allowed.ravel())], **columns)

    def rewards(self, discount: float) -> Floats:
        """Each transition's reward, with what accrues during it discounted to its start."""
        if self.reward_rate is None:
            return self.reward
        time = 1.0 if self.time is None else self.time
        if discount == 1:
            return self.reward + self.reward_rate * time
        decay = -math.log(discount) if discount else math.inf
        return self.reward - self.reward_rate * np.expm1(-decay * time) / decay

    def expected(self, values: Floats) -> Floats:
        """Each pair's mean of `values`, which are by transition, as `[state, action]`.

        It is 0 where the action is unavailable.
        """
        means = np.zeros(self.shape)
        starts = self.first[:-1][self.available.ravel()]
        means[self.available] = np.add.reduceat(self.probability * values, starts)
        return means

    def from_start(self, values: Floats) -> Floats:
        """The mean of `values[..., state]` over where runs start, never in a terminal state."""
        states = np.flatnonzero(self.start * self.live)
        with np.errstate(invalid="ignore"):  # totals may be infinite, both ways
            return np.asarray(values[..., states] @ self.start[states] / self.start[states].sum())

    def __repr__(self) -> str:
        counts = zip((*self.shape, self.first[-1]), ("state", "action", "transition"), strict=True)
        sizes = (f"{n:,} {noun}{'' if n == 1 else 's'}" for n, noun in counts)
        return f"<FiniteMDP: {', '.join(sizes)}>"


def _unexplained(
    p: Floats, pair: NDArray[np.int64], wrong: NDArray[np.bool_], decimals: NDArray[Any]
) -> NDArray[np.intp]:
    """A row, if there is one, of a pair that misses 1 by more than its rounding explains."""
    rows = np.flatnonzero(wrong[pair] if wrong.any() else [])
    rows = rows[np.argsort(pair[rows], kind="stable")]
    cuts = np.unique(np.searchsorted(pair[rows], pair[rows[:: 2**16]]))
    for part in np.split(rows, cuts)[1:]:  # whole pairs, a few at a time, to spare memory
        if len(faulty := part[~is_rounded(p[part], pair[part], decimals[part])]):
            return faulty[:1]
    return rows[:0]


def _positions(column: ArrayLike) -> NDArray[Any]:
    positions = np.asarray(column)
    return positions if positions.dtype == np.int32 else positions.astype(np.int64, copy=False)


def _axes(states: Any, actions: Any, transitions: int) -> list[NDArray[Any]]:
    """The labels of the states and of the actions, unless there would be too many."""
    given = [
        names if isinstance(names, int | np.integer) else labels(names)
        for names in (states, actions)
    ]
    n_states, n_actions = (int(axis) if np.ndim(axis) == 0 else np.size(axis) for axis in given)
    check_size(n_states, n_actions, transitions)
    for kind, axis in zip(("state", "action"), given, strict=True):
        if isinstance(axis, np.ndarray) and len(set(axis.tolist())) < len(axis):
            raise InputError(f"two {kind}s have the same label.")
    return [axis if isinstance(axis, np.ndarray) else labels(int(axis)) for axis in given]


def _start(given: ArrayLike | None, live: NDArray[np.bool_], place: str) -> Floats:
    if given is None:
        return live / live.sum()
    start = np.asarray(given, np.float64)
    if not (
        start.shape == live.shape
        and ((start >= 0) & (start < 2)).all()
        and (
            abs(start.sum() - 1) <= slack(np.count_nonzero(start))
            or is_rounded(start, np.zeros(len(start), np.intp)).all()
        )
    ):
        raise InputError(
            f"{place}the start distribution must be {len(live)} chances that add up to 1."
        )
    if not start[live].any():
        raise InputError(f"{place}every state of the start distribution is terminal.")
    return start / start.sum()
