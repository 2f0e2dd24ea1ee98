"""Models that are a table of transitions."""

import copy
import dataclasses
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastac.language.component import declared
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete
from fastac.models.alias_cells import AliasCells
from fastac.models.mdp import FiniteMDP
from fastac.models.model import Model


class Tabular(Model):
    """A model that is a table of transitions, made from its parameters.

    A subclass declares its parameters and gives `build`. The states, the actions, `reset`, `step`
    and the exact solution all come from the table.
    """

    _cells: AliasCells = declared()

    def reset(self, rng: Rng) -> int:
        return self._cells.start(rng.random())

    def step(self, state: int, action: int, rng: Rng) -> tuple[int, float, float, bool]:
        return self._cells.transition(state, action, rng.random())

    def build(self) -> FiniteMDP:
        """Return the table for the present parameters, as `FiniteMDP.from_transitions` makes it."""
        raise NotImplementedError

    @cached_property
    def mdp(self) -> FiniteMDP:
        """The table that `build` returned."""
        return self.build()

    @property
    def states(self) -> Discrete:
        return Discrete(self.mdp.states)

    @property
    def actions(self) -> Discrete:
        return Discrete(self.mdp.actions)

    @property
    def timed(self) -> bool:
        return self.mdp.time is not None

    @property
    def terminates(self) -> bool:
        return bool(self.mdp.terminal.any())

    def largest_reward(self, discount: float) -> float:
        return float(np.abs(self.mdp.rewards(discount)).max())

    def available(self) -> NDArray[np.bool_] | None:
        return None if self.mdp.available.all() else self.mdp.available

    def exact(self, discount: float) -> FiniteMDP:
        return self.mdp

    def with_table(self, mdp: FiniteMDP) -> Self:
        vars(twin := copy.copy(self))["mdp"] = mdp
        return twin

    def _finish(self, task: Any) -> None:
        self._cells = AliasCells(self.mdp, task.discount)


def is_table(model: Model) -> bool:
    """Whether its table says all that it does."""
    return all(getattr(type(model), m) is getattr(Tabular, m) for m in ("reset", "step"))


class Loaded(Tabular):
    """A finite model that came from a file, from arrays or from a trace."""

    table: FiniteMDP = dataclasses.field(repr=False)
    origin: str = dataclasses.field(default="finite model", repr=False)

    def build(self) -> FiniteMDP:
        return self.table

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.origin

    @property
    def default_discount(self) -> float | None:
        return self.table.discount
