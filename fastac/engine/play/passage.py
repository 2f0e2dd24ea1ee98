"""The guard of a model that is played, not learned. It numbers no state, so any size will do.

A state or an action is held as a tuple of its coordinates.
"""

from typing import Any

from fastac.engine.guard import Guard, Outcome, Points, Tuples, in_form, reading
from fastac.language.blame import Fault
from fastac.language.compiled import Array
from fastac.language.loading import accepts
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete
from fastac.models.events.event_model import EventModel
from fastac.models.task import Task

TABULATED = 10**5
"""With more states, `available(self, state)` is compiled and asked at each step."""


class Passage(Guard):
    states: Any
    actions: Any

    def _take_spaces(self, task: Task) -> None:
        model, states = task.model, task.model.states
        self.states, self.actions = (
            reading(states, False, Tuples),
            reading(model.actions, True, Tuples),
        )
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
