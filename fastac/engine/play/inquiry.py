"""Asking a frozen policy about any states, with no need of the model's code."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.engine.play.frozen import Policies
from fastac.engine.simulation import Simulation
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.blame import whereabouts
from fastac.language.compiled import Array, sized
from fastac.language.component import Members
from fastac.language.rng import Rng
from fastac.language.spaces import Box, Discrete, MultiDiscrete, Space
from fastac.learners.eligibility import Eligibility
from fastac.learners.frozen_form import OTHER_STREAMS, Frozen
from fastac.learners.learner import Transition
from fastac.learners.neural import Neural
from fastac.learners.prediction import Prediction
from fastac.learners.tabular_learner import TabularLearner
from fastac.models.model import Model
from fastac.models.task import Task
from fastac.trace.reader import Trace

BATCH = 4096


class StandIn(Model):
    """It has the shape of a model, and stays where it is."""

    states: Space = dataclasses.field(repr=False)
    actions: Space = dataclasses.field(repr=False)
    menus: Any = dataclasses.field(repr=False)
    is_timed: bool = dataclasses.field(repr=False)

    def reset(self, rng: Rng) -> Any:
        return self.anywhere

    def step(self, state: Any, action: Any, rng: Rng) -> tuple[Any, float, float, bool]:
        return state, 0.0, 1.0, False

    def available(self) -> Any:
        return self.menus

    @property
    def timed(self) -> bool:
        return self.is_timed

    def declare(self, task: Any) -> Members:
        states, live = self.states, 0 if self.menus is None else int(self.menus.any(1).argmax())
        self.anywhere: Any = states.item(live) if isinstance(states, MultiDiscrete) else live
        if isinstance(states, Box):
            self.anywhere = tuple(states.low.tolist())
        return super().declare(task)


def stand_in(trace: Trace, states: Space, actions: Space, available: Any) -> Task:
    model = StandIn(states=states, actions=actions, menus=available, is_timed="time" in trace)
    discount = trace.settings["discount"]
    return Task.of(model, discount, discount is None, restart=0, time_limit=0, keep_episodes=0)


class Asking(Frozen):
    """Each of its steps answers for the first `count` of the states `asked`."""

    count: int = Array(integer=True)
    asked: Floats = Array()
    answers: Floats = Array()
    values: Floats = Array()

    def declare(self, task: Task) -> Members:
        states, actions = task.model.states, task.model.actions
        self.continuous = isinstance(states, Box)
        for name, space in (("asked", states), ("answers", actions)):
            axes = {"question": BATCH, "dimension": len(space) if isinstance(space, Box) else 1}
            setattr(self, name, Array(axes, integer=name == "asked" and not self.continuous))
        self.values = sized(self.values, {"question": BATCH})
        self.has_values = isinstance(
            self.policy, Neural | Eligibility | TabularLearner | Prediction
        )
        self.harmless: Any = tuple(actions.low.tolist()) if isinstance(actions, Box) else 0
        if task.available is not None:
            self.harmless = int(task.available.argmax() % len(actions))
        return super().declare(task)

    def act(self, state: Any, rng: Rng) -> Any:
        for i in range(self.count):
            other = tuple(self.asked[i]) if self.continuous else self.asked[i, 0]
            self.answers[i, :] = self.choose(other, rng)
            if self.has_values:
                self.values[i] = self.policy._value(other)
        return self.harmless

    def update(self, t: Transition, rng: Rng) -> None:
        pass


class Inquiry:
    """Of the first of some policies. States and actions are as the loop holds them."""

    def __init__(self, task: Task, policies: Policies, seed: int) -> None:
        self.task, asking = task, Asking(policy=policies.learner)
        self._who = whereabouts(asking.chooser())
        self._loop = Simulation(task, asking, 1, seed + OTHER_STREAMS, chooser=asking.chooser())
        self._loop.begin_with(policies.arrays, policies.step)
        names = "learner.count", "learner.asked", "learner.answers", "learner.values", "rng.words"
        self._count, self._asked, self._answers, self._values, self._words = map(
            self._loop.__getitem__, names
        )
        self._unused = self._words.copy()

    @property
    def drew(self) -> bool:
        """Whether any answer so far was left to chance."""
        return not np.array_equal(self._words, self._unused)

    def ask(self, states: NDArray[Any]) -> tuple[NDArray[Any], Floats]:
        """An action for each, and the critic's value if the learner is known to have one."""
        answers, values = np.empty((len(states), self._answers.shape[2])), np.empty(len(states))
        for first in range(0, len(states), BATCH):
            some = states[first : first + BATCH]
            self._count[0] = count = len(some)
            self._asked[0, :count] = some.reshape(count, -1)
            self._loop.advance(self._loop.done + 1)
            answers[first : first + count] = self._answers[0, :count]
            values[first : first + count] = self._values[0, :count]
        return self._checked(states, answers), values

    def mean_actions(self, states: NDArray[Any], draws: int) -> Floats:
        """Every state gets the same random numbers, so that neighbours differ only as they do."""
        own = [self._loop[path] for path in self._loop.layout.fields if path.startswith("rng.")]
        first, means = [array.copy() for array in own], []
        for state in states:
            for array, values in zip(own, first, strict=True):
                array[:] = values
            means.append(self.ask(np.repeat([state], draws, axis=0))[0].mean(axis=0))
        return np.array(means)

    def _checked(self, states: NDArray[Any], answers: Floats) -> NDArray[Any]:
        actions, menus = self.task.model.actions, self.task.available
        if not isinstance(actions, Discrete):
            return np.minimum(np.maximum(answers, actions.low), actions.high)
        given = answers[:, 0]
        good = (given >= 0) & (given < len(actions)) & (given == np.floor(given))
        positions = np.where(good, given, 0).astype(np.int64)
        if menus is not None:
            good &= menus[states, positions]
        if not good.all():
            raise InputError(
                f"{self._who} chose action {given[~good][0]:.12g}, which is not available there."
            )
        return positions
