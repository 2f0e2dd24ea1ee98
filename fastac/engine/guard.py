"""What stands between the loop and users' code: it checks whatever crosses, both ways.

The loop and the learners know a finite state or action by its position, and a continuous one as a
tuple. A model knows each as its space declares.
"""

import math
import sys
from typing import Any

import numpy as np

from fastac.kernels.primitives import floor, maximum, minimum, rarely, to_index, where
from fastac.language.blame import Fault, Mistake, is_ours, whereabouts
from fastac.language.compiled import Backend, Fixed, Part, Wording
from fastac.language.rng import Rng
from fastac.language.spaces import Box, Discrete, Lattice, MultiDiscrete, Space
from fastac.learners.learner import Learner
from fastac.models.events.event_model import EventModel
from fastac.models.tallies import NOW
from fastac.models.task import Task

Outcome = tuple[Any, float, float, bool]
_FORMS = "(next_state, reward, terminated) or (next_state, reward, elapsed, terminated)"


def _reset(model: Any, rng: Rng) -> Any:
    if model._ledger is not None and not model._ledger.has_clock:
        model._ledger.begin(rng)
    return model.reset(rng)


def _pass_time(model: Any, elapsed: float) -> None:
    """What a step has set holds for as long as the step takes."""
    if model._ledger is not None and not model._ledger.has_clock:
        model._ledger.span[NOW] += elapsed


class Unguarded(Part):
    """For a model and a learner that are both ours."""

    def reset(self, model: Any, rng: Rng) -> Any:
        return _reset(model, rng)

    def act(self, learner: Learner, state: Any, diverged: bool, rng: Rng) -> Any:
        return learner.act(state, rng)

    def step(self, model: Any, state: Any, action: Any, rng: Rng) -> Outcome:
        outcome = model.step(state, action, rng)
        _pass_time(model, outcome[2])
        return outcome


def _name(value: Any) -> str:
    return "nothing" if value is None else type(value).__name__


def _described(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(_name(item) for item in value)})"
    return _name(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


class Reading(Part):
    """The members of one space."""

    count: int
    """Of coordinates."""
    rule: str

    def numbers(self, given: Any, source: str, noun: str) -> tuple[Any, ...]:
        """From a number, or a tuple, list or array of them."""
        if _is_number(given) and self.count == 1:
            return (given,)
        if isinstance(given, tuple):
            if len(given) == self.count and all(_is_number(item) for item in given):
                return given
        elif isinstance(given, list) or (isinstance(given, np.ndarray) and given.ndim == 1):
            if len(given) != self.count:
                raise Fault(
                    f"{source} returned {len(given)} numbers; {noun.split()[-1]}s {self.rule}"
                )
            return tuple(given[i] for i in range(self.count))
        raise Mistake(
            f"{source} returned {_described(given)} for {noun}, which "
            f"has to be {'a number' if self.count == 1 else f'{self.count} numbers'}."
        )

    def admit(self, numbers: tuple[Any, ...]) -> tuple[Any, bool, Any]:
        """As the loop holds it; whether it lies outside the space; and if so, which number does."""
        outside, culprit = False, numbers[0]
        for i, x in enumerate(numbers):
            good = self.fits(i, x)
            outside, culprit = outside | (not good), where(good, culprit, x)
        return self.held(numbers), outside, culprit

    def fits(self, i: int, x: Any) -> bool:
        """Whether it can be coordinate i."""
        raise NotImplementedError

    def held(self, numbers: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def declared(self, held: Any) -> Any:
        raise NotImplementedError


class Tuples(Reading):
    """Those of a grid, by their coordinates. A Discrete is one with a single dimension."""

    def __init__(self, space: Discrete) -> None:
        self.plain = not isinstance(space, MultiDiscrete)
        self.sizes = space.sizes if isinstance(space, MultiDiscrete) else (space.size,)
        self.count = Fixed(len(self.sizes))
        span = f" to {self.sizes[0] - 1}" if self.plain else f", below {self.sizes}"
        self.rule = Wording(f"are whole numbers from 0{span}")

    def fits(self, i: int, x: Any) -> Any:
        return (x >= 0) & (x < self.sizes[i]) & (isinstance(x, int) or x == floor(x))

    def held(self, numbers: tuple[Any, ...]) -> Any:
        return tuple(int(x) if isinstance(x, int) else to_index(x) for x in numbers)

    def declared(self, held: Any) -> Any:
        return held[0] if self.plain else held

    def position(self, whole: tuple[int, ...]) -> int:
        position = whole[0]
        for i in range(1, self.count):
            position = position * self.sizes[i] + whole[i]
        return position


class Cells(Tuples):
    """The same, by their positions."""

    def __init__(self, space: Discrete) -> None:
        super().__init__(space)
        self.grid = Lattice(self.sizes)

    def held(self, numbers: tuple[Any, ...]) -> int:
        return self.position(super().held(numbers))

    def declared(self, held: int) -> Any:
        return held if self.plain else self.grid.cell(held)


class Points(Reading):
    def __init__(self, space: Box, strict: bool) -> None:
        self.plain, self.count = space.plain, Fixed(len(space))
        widest = np.full(len(space), sys.float_info.max)
        self.low, self.high = (space.low, space.high) if strict else (-widest, widest)
        self.rule = Wording(
            f"lie in {space}" if space.strict else f"are {len(space)} finite numbers"
        )

    def fits(self, i: int, x: Any) -> Any:
        return (x >= self.low[i]) & (x <= self.high[i])

    def held(self, numbers: tuple[Any, ...]) -> tuple[float, ...]:
        return tuple(float(x) for x in numbers)

    def truncated(self, point: tuple[float, ...]) -> tuple[float, ...]:
        """A diverged actor's NaN becomes the lower edge."""
        return tuple(minimum(maximum(x, self.low[i]), self.high[i]) for i, x in enumerate(point))

    def declared(self, held: tuple[float, ...]) -> Any:
        return held[0] if self.plain else held


class Guard(Part):
    backend = Backend()

    def __init__(self, task: Task, chooser: Any) -> None:
        model = task.model
        self._take_spaces(task)
        self.stated_bound, self.timed = Wording(task.reward_bound), bool(model.timed)
        self.bound = float(sys.float_info.max if task.reward_bound is None else task.reward_bound)
        # An event model's `step` and `reset` only pass on what its `observe` returns.
        observe = model.observe if isinstance(model, EventModel) else None
        self.by_step, self.by_act = whereabouts(model.step), whereabouts(chooser)
        self.is_users_choice = not is_ours(chooser)
        self.by_reset = whereabouts(observe or model.reset)
        self.by_move = whereabouts(observe or model.step)

    def _take_spaces(self, task: Task) -> None:
        model, available = task.model, task.available
        self.states = reading(model.states)
        self.actions = reading(model.actions, strict=True)
        # A learner gives even a MultiDiscrete action as its position.
        self.positions = isinstance(model.actions, Discrete) and Cells(Discrete(len(model.actions)))
        self.has_menus = available is not None
        if available is not None:
            self.allowed = available
            self.first_allowed = np.where(available.any(axis=1), available.argmax(axis=1), -1)

    def reset(self, model: Any, rng: Rng) -> Any:
        state = self.state(_reset(model, rng), self.by_reset, "a state", False)
        if self.has_menus and self.first_allowed[state] < 0:
            raise Fault(f"{self.by_reset} returned state {state}, which has no actions")
        return state

    def state(self, given: Any, source: str, noun: str, terminated: bool) -> Any:
        state, outside, culprit = self.states.admit(self.states.numbers(given, source, noun))
        if outside & (not terminated):
            what = "a state" if self.states.count == 1 else "a state with a coordinate"
            raise Fault(f"{source} returned {what} of {culprit:.12g}; states {self.states.rule}")
        return where(outside, 0, state) if isinstance(self.states, Cells) else state

    def act(self, learner: Learner, state: Any, diverged: bool, rng: Rng) -> Any:
        """After divergence a learner may choose anything, and that is no fault of the user's."""
        space = self.positions or self.actions
        action, wrong, culprit = space.admit(
            space.numbers(learner.act(state, rng), self.by_act, "an action")
        )
        if isinstance(self.actions, Points):
            for x in action if self.is_users_choice else ():
                if (x != x) & (not diverged):
                    raise Fault(f"{self.by_act} chose action nan, which is not available there")
            return action
        if self.has_menus:
            wrong |= not self.allowed[state, where(wrong, 0, action)]
        if rarely(wrong):
            if not diverged:
                raise Fault(
                    f"{self.by_act} chose action {culprit:.12g}, which is not available there"
                )
            action = maximum(self.first_allowed[state], 0) if self.has_menus else 0
        return action

    def step(self, model: Any, state: Any, action: Any, rng: Rng) -> Outcome:
        action = self.actions.truncated(action) if isinstance(self.actions, Points) else action
        state, action = self.states.declared(state), self.actions.declared(action)
        if isinstance(state, tuple) or isinstance(action, tuple):
            form = self.backend.type_returned(model.reset, rng)
            state, action = in_form(form, state), in_form(form, action)
        given, reward, elapsed, terminated = self.outcome(model.step(state, action, rng))
        following = self.state(given, self.by_move, "a next state", terminated)
        if not abs(reward) <= self.bound:
            if abs(reward) < math.inf:
                raise Fault(
                    f"{self.by_step} returned a reward of {reward:.12g}, "
                    f"past reward_bound = {self.stated_bound}"
                )
            raise Fault(f"{self.by_step} returned a reward of {reward}")
        if not ((elapsed >= 0.0) & (elapsed < math.inf) if self.timed else elapsed == 1.0):
            promise = "" if self.timed else ", though timed = False"
            raise Fault(f"{self.by_step} returned an elapsed time of {elapsed:.12g}{promise}")
        if self.has_menus:
            terminated |= self.first_allowed[following] < 0
        _pass_time(model, elapsed)
        return following, reward, elapsed, terminated

    def outcome(self, given: Any) -> Outcome:
        """With an elapsed time of 1, if `step` gave none."""
        rest = given[1:] if isinstance(given, tuple) else ()
        # A bool for a time is Gymnasium's `terminated`; a float for `terminated` is out of order.
        if len(rest) in (2, 3) and all(_is_number(x) for x in rest) and isinstance(rest[-1], int):
            if len(rest) == 2:
                return given[0], float(rest[0]), 1.0, bool(rest[1])
            if not isinstance(rest[1], bool):
                return given[0], float(rest[0]), float(rest[1]), bool(rest[2])
        raise Mistake(f"{self.by_step} must return {_FORMS}, not {_described(given)}.")


def in_form(form: type, value: Any) -> Any:
    """A tuple as an array or a list, if that is what the model's `reset` returns."""
    if isinstance(value, tuple) and form is np.ndarray:
        return np.array(value)
    return list(value) if isinstance(value, tuple) and form is list else value


def reading(space: Space, strict: bool = False, finite: type[Tuples] = Cells) -> Reading:
    return Points(space, strict or space.strict) if isinstance(space, Box) else finite(space)
