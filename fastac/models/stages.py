"""A finite horizon as a model that terminates: its state is the period, from 0, and the state.

Finite states are numbered period by period.
"""

import dataclasses
from collections.abc import Collection
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.language.spaces import MAX_PAIRS, Box, Discrete, MultiDiscrete, Space
from fastac.models.mdp import MAX_TRANSITIONS, FiniteMDP
from fastac.models.tabular import Loaded

MAX_PERIODS = 10**6


class Stages(Discrete):
    """Pairs (period, state), labelled as "(2 worn)"."""

    def __init__(self, periods: int, states: Discrete) -> None:
        self.periods, self.states = periods, states

    @classmethod
    def labelled(cls, periods: int, labels: NDArray[Any]) -> Self:
        return cls(periods, Discrete([text[3:-1] for text in labels[: len(labels) // periods]]))

    @cached_property
    def labels(self) -> NDArray[Any]:
        own = self.states.labels.tolist()
        return np.array([f"({p} {s})" for p in range(self.periods) for s in own], dtype=object)

    def item(self, position: int) -> tuple[int, Any]:
        period, state = divmod(int(position), len(self.states))
        return period, self.states.item(state)

    def __len__(self) -> int:
        return self.periods * len(self.states)

    def __repr__(self) -> str:
        return f"pairs of a period below {self.periods} and a state of {self.states}"


def check_periods(periods: int, states: int) -> None:
    if periods * states > MAX_PAIRS:
        raise InputError(
            f"{periods:,} periods × {states:,} states is above the limit of {MAX_PAIRS:,}."
        )


def staged(states: Space, periods: int) -> Space:
    """With the period as the first coordinate."""
    if isinstance(states, Box):
        low, high = [0, *states.low], [periods, *states.high]
        return Box(low, high, strict=states.strict, names=_after_period(states.names))
    check_periods(periods, len(states))
    if isinstance(states, MultiDiscrete):
        return MultiDiscrete([periods, *states.sizes], names=_after_period(states.names))
    return Stages(periods, states)


def _after_period(names: tuple[str, ...] | None) -> list[str] | None:
    return None if names is None else [unused("period", names), *names]


def unused(name: str, taken: Collection[str]) -> str:
    return unused(f"{name}_", taken) if name in taken else name


def label_of(member: Any) -> str:
    """A member of a finite space, as its label is written."""
    is_tuple = not isinstance(member, str) and np.iterable(member)
    return f"({' '.join(map(str, member))})" if is_tuple else str(member)


def can_unroll(mdp: FiniteMDP, periods: int) -> bool:
    sizes = mdp.available.size / MAX_PAIRS, len(mdp.next_state) / MAX_TRANSITIONS
    return periods * max(sizes) <= 1


def unrolled(mdp: FiniteMDP, periods: int, labels: NDArray[Any]) -> FiniteMDP:
    """A copy of the table for each period, which leads to the next."""
    states, count = len(mdp.states), len(mdp.next_state)
    columns: Any = {name: np.tile(column, periods) for name, column in mdp.columns.items()}
    following = np.minimum(np.arange(1, periods + 1, dtype=np.int32), periods - 1)
    columns["next_state"] += np.repeat(following * states, count)
    columns["terminal"][-count:] = True
    return dataclasses.replace(
        mdp,
        states=labels,
        first=np.r_[0, np.cumsum(np.tile(np.diff(mdp.first), periods))],
        start=np.r_[mdp.start, np.zeros((periods - 1) * states)],
        **columns,
    )


def first_period(mdp: FiniteMDP, periods: int) -> FiniteMDP:
    """What was unrolled, but for its labels."""
    states = len(mdp.states) // periods
    first = mdp.first[: states * len(mdp.actions) + 1]
    columns = {name: column[: first[-1]] for name, column in mdp.columns.items()}
    columns["next_state"] = columns["next_state"] % states
    return dataclasses.replace(
        mdp, states=mdp.states[:states], first=first, start=mdp.start[:states], **columns
    )


class Unrolled(Loaded):
    """A table that `unrolled` made."""

    periods: int = dataclasses.field(repr=False)
    name = vars(Loaded)["name"]  # a subclass would otherwise go by its own

    @cached_property
    def states(self) -> Stages:
        return Stages.labelled(self.periods, self.table.states)
