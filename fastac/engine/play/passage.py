"""The guard of a model that is played, not learned. It numbers no state, so any size will do.

A state or an action is held as a tuple of its coordinates.
"""

from typing import Any

from fastac.engine.guard import Guard, Outcome, Points, Reading, in_form
from fastac.kernels.primitives import floor, to_index, where
from fastac.language.blame import Fault
from fastac.language.compiled import Array, Fixed, Wording
from fastac.language.loading import accepts
from fastac.language.rng import Rng
from fastac.language.spaces import Box, Discrete, MultiDiscrete, Space
from fastac.models.events.event_model import EventModel
from fastac.models.task import Task

TABULATED = 10**5
"""With more states, `available(self, state)` is compiled and asked at each step."""


class Tuples(Reading):
    def __init__(self, space: Discrete) -> None:
        self.plain = not isinstance(space, MultiDiscrete)
        self.sizes = space.sizes if isinstance(space, MultiDiscrete) else (space.size,)
        self.count = Fixed(len(self.sizes))
        span = f" to {self.sizes[0] - 1}" if self.plain else f", below {self.sizes}"
        self.rule = Wording(f"are whole numbers from 0{span}")

    def admit(self, numbers: tuple[Any, ...]) -> tuple[Any, bool, Any]:
        outside, culprit = False, numbers[0]
        for i, x in enumerate(numbers):
            good = (x >= 0) & (x < self.sizes[i]) & (isinstance(x, int) or x == floor(x))
            outside, culprit = outside | (not good), where(good, culprit, x)
        whole = tuple(int(x) if isinstance(x, int) else to_index(x) for x in numbers)
        return whole, outside, culprit

    def declared(self, held: tuple[int, ...]) -> Any:
        return held[0] if self.plain else held

    def position(self, held: tuple[int, ...]) -> int:
        position = held[0]
        for i in range(1, self.count):
            position = position * self.sizes[i] + held[i]
        return position


def _reading(space: Space, strict: bool) -> Any:
    return Points(space, strict or space.strict) if isinstance(space, Box) else Tuples(space)


class Passage(Guard):
    states: Any
    actions: Any

    def _take_spaces(self, task: Task) -> None:
        model, states = task.model, task.model.states
        self.states, self.actions = _reading(states, False), _reading(model.actions, True)
        self.has_menus, self.by_events = False, isinstance(model, EventModel)
        is_large = not isinstance(states, Discrete) or states.size > TABULATED
        is_finite = isinstance(model.actions, Discrete)
        self.asks = is_large and is_finite and not accepts(model.available, 0)
        table = None if self.asks else task.available
        self.restricts = self.has_dead_ends = self.asks or table is not None
        self.choices = len(model.actions) if self.restricts else 0
        if table is not None:
            self.allowed, self.has_dead_ends = table, not table.any(axis=1).all()

    def room(self) -> Array:
        """For a state."""
        is_whole = isinstance(self.states, Tuples)
        return Array({"dimension": int(self.states.count)}, integer=is_whole, swept=True)

    def as_given(self, model: Any, value: Any, rng: Rng) -> Any:
        """A tuple as an array or a list, if the model's own states are."""
        if not isinstance(value, tuple):
            return value
        if self.by_events:
            return in_form(self.backend.type_returned(model.observe), value)
        return in_form(self.backend.type_returned(model.reset, rng), value)

    def menu(self, model: Any, state: Any) -> Any:
        """Whether each action is available."""
        if not self.asks:
            return self.allowed[self.states.position(state)]
        menu = model.available(self.states.declared(state))
        if len(menu) != self.choices:
            raise Fault(f"`available` must return a bool for each of the {self.choices} actions")
        return menu

    def offers(self, model: Any, state: Any) -> int:
        menu, found = self.menu(model, state), 0
        for i in range(self.choices):
            found += menu[i] != 0
        return found

    def is_dead_end(self, model: Any, state: Any) -> bool:
        return self.has_dead_ends and self.offers(model, state) == 0

    def action(self, model: Any, state: Any, given: Any, source: str) -> Any:
        """What a policy returned, as it is held."""
        action, wrong, culprit = self.actions.admit(
            self.actions.numbers(given, source, "an action")
        )
        if isinstance(self.actions, Points):  # it is truncated to its box
            wrong = any(x != x for x in action)
            action = self.actions.truncated(action)
        elif self.restricts and not wrong:
            wrong = not self.menu(model, state)[self.actions.position(action)]
        if wrong:
            raise Fault(f"{source} chose action {culprit:.12g}, which is not available there")
        return action

    def enter(self, model: Any, rng: Rng) -> Any:
        state = self.reset(model, rng)
        if self.is_dead_end(model, state):
            raise Fault(f"{self.by_reset} returned a state which has no actions")
        return state

    def move(self, model: Any, state: Any, action: Any, rng: Rng) -> Outcome:
        following, reward, elapsed, terminated = self.step(model, state, action, rng)
        if self.has_dead_ends and not terminated:
            terminated = self.is_dead_end(model, following)
        return following, reward, elapsed, terminated
