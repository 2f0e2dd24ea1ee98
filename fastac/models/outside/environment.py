"""A model whose steps are taken by a Gymnasium environment, in Python."""

import dataclasses
from typing import Any

from fastac.kernels.primitives import Floats, shift_right
from fastac.language.callback import Callback
from fastac.language.compiled import Array, Fixed, sized
from fastac.language.component import declared
from fastac.language.parameters import parameter
from fastac.language.rng import Rng
from fastac.language.spaces import Space
from fastac.models.model import Model
from fastac.models.readers.gym import DISCOUNT


class Environment(Model):
    """The loop calls `restart` before each `reset`, and looks at `is_cut` after each `step`."""

    default_discount = DISCOUNT
    timed = False

    environment: str = parameter("", "a hash of what it is made of and what it does")
    origin: str = dataclasses.field(repr=False)
    states: Space = dataclasses.field(repr=False)
    actions: Space = dataclasses.field(repr=False)
    own_limit: int = dataclasses.field(repr=False)
    why_no_table: str = dataclasses.field(repr=False)
    bridge: Any = dataclasses.field(repr=False)
    """A `copies.Bridge`, whose module needs Gymnasium."""

    seat: int = Array(integer=True)
    """Which copy is this replica's."""
    is_made: int = Array(integer=True, hint=True)
    """No checkpoint holds the copy, so none may say that there is one."""
    is_cut: int = Array(integer=True)
    opening: Floats = Array()
    resetting: Callback = declared()
    stepping: Callback = declared()

    def restart(self, replica: int, rng: Rng) -> None:
        """A copy is seeded once, from its replica's stream."""
        seed = -1 if self.is_made else shift_right(rng.bits(), 32)
        self.seat, self.is_made = replica, 1
        self.opening[:] = self.resetting(replica, seed)

    def reset(self, rng: Rng) -> Any:
        return self.state_from(tuple(self.opening))

    def step(self, state: Any, action: Any, rng: Rng) -> tuple[Any, float, float, bool]:
        numbers = action if isinstance(action, tuple) else (action + self.first_action,)
        found = self.stepping(self.seat, *numbers)
        self.is_cut = found[-1] != 0.0
        return self.state_from(found[: self.count]), found[-3], 1.0, found[-2] != 0.0

    def state_from(self, numbers: tuple[float, ...]) -> Any:
        return numbers[0] - self.first_state if self.is_plain else numbers

    def declare(self, task: Any) -> None:
        seen = self.bridge.seen
        self.resetting, self.stepping = self.bridge.callbacks()
        self.is_plain, self.count = seen.is_plain, Fixed(seen.count)
        self.first_state, self.first_action = seen.first, self.bridge.taken.first
        self.opening = sized(self.opening, {"dimension": seen.count})

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.origin

    @property
    def default_time_limit(self) -> int:  # type: ignore[override]
        return self.own_limit


def environment_in(model: Any) -> Environment | None:
    """The prepared model itself, or the one that it holds for a horizon or a rule."""
    while isinstance(inner := vars(model).get("inner"), Model):
        model = inner
    return model if isinstance(model, Environment) else None
