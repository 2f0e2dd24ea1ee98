"""What a learned policy is measured against: a model's own rules, and acting at random.

A learner cannot read the model, and a rule may. So they are played as a model in their own right,
which has one state, holds the real model inside, and has an action for each way of choosing.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastac.engine.guard import Outcome
from fastac.engine.periods import over_periods
from fastac.engine.play.frozen import Policies
from fastac.engine.play.passage import Passage
from fastac.engine.play.ways import ByRule, Way, at_random
from fastac.kernels.primitives import Floats
from fastac.language.component import declared, prepared
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete
from fastac.models.heuristics import RANDOM, Rule, rule_from, rules_of
from fastac.models.model import Model
from fastac.models.task import Task


class Ruled(Model):
    base: Task = dataclasses.field(repr=False)
    makers: Any = dataclasses.field(repr=False)
    """For each way, a function of the task that makes it."""

    states = Discrete(1)
    held: Floats = declared()
    inner: Any = declared()
    guard: Passage = declared()
    ways: tuple[Way, ...] = declared()

    def reset(self, rng: Rng) -> int:
        self.held[:] = self.guard.enter(self.inner, rng)
        return 0

    def step(self, _: int, way: int, rng: Rng) -> Outcome:
        state, action = tuple(self.held), self.undecided
        for i, each in enumerate(self.ways):
            if way == i:
                action = each.choose(self.inner, self.guard, state, 0, rng)
        self.held[:], reward, elapsed, terminated = self.guard.move(self.inner, state, action, rng)
        return 0, reward, elapsed, terminated

    def _finish(self, task: Any) -> None:
        model = self.base.model
        self.inner, self.guard = prepared(model, self.base), Passage(self.base, model.step)
        self.held, zero = self.guard.room(), 0 if isinstance(model.actions, Discrete) else 0.0
        self.undecided = (zero,) * self.guard.actions.count
        self.ways = tuple(make(self.base) for make in self.makers)

    @property
    def actions(self) -> Discrete:
        return Discrete(len(self.makers))

    @property
    def timed(self) -> bool:
        return self.base.model.timed

    @property
    def terminates(self) -> bool:
        return self.base.model.terminates


def offered(task: Task) -> list[str]:
    return list(dict.fromkeys([*rules_of(task.source), RANDOM]))


def yardstick(task: Task, rule: str | Rule, among: Sequence[str] = ()) -> tuple[Task, Policies]:
    """What to play for a Rule, or one of those `offered`. All `among` share one kernel."""
    base, rules = task.base or task, tuple(among) or (rule,)

    def maker(each: str | Rule) -> Any:
        if isinstance(each, Rule):
            return partial(ByRule, each)
        is_own = each in rules_of(base.model)
        return maker(rule_from(getattr(type(base.model), each))) if is_own else at_random

    ruled = Ruled(base=base, makers=[*map(maker, rules)])
    played = over_periods(dataclasses.replace(task, model=ruled, base=None))
    return played, Policies.of_tables(np.full((1, len(played.model.states)), rules.index(rule)))
