"""A model and a policy, run up to a simulated time, as one Model for the one loop to drive.

Replicas keep their own times. Each notes its running totals as it passes the `marks`, so none waits
for another, and after the last mark its steps do nothing. Time runs on through episodes.
"""

import dataclasses
from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from fastac.analysis.simulated_run import EARNED, ENDED_EPISODES, FIRST_STATISTIC, TIME
from fastac.engine.play.passage import Passage
from fastac.engine.play.ways import Way
from fastac.kernels.primitives import Floats, rarely, where
from fastac.language.blame import Fault
from fastac.language.compiled import Array
from fastac.language.component import declared, prepared
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete
from fastac.learners.learner import Learner, Transition
from fastac.models.events.clock import DECIDING, ENDED, PAUSED, RUNNING
from fastac.models.events.turns import advance
from fastac.models.ledger import Ledger
from fastac.models.model import Model
from fastac.models.tallies import AREA, CLEARED, COUNT, NOW, SINCE, SUM, VALUE
from fastac.models.task import Task

MOST_STALLED = 10**6


class Onlooker(Learner):
    """A Course has one action."""

    def act(self, state: int, rng: Rng) -> int:
        return 0

    def update(self, t: Transition, rng: Rng) -> None:
        pass


class Course(Model):
    states, actions, terminates = Discrete(1), Discrete(1), False

    base: Task = dataclasses.field(repr=False)
    make_way: Callable[[], Way] | None = dataclasses.field(repr=False)
    marks: Any = dataclasses.field(repr=False)
    """Rising times, of which the last is the end."""
    warm: int = dataclasses.field(repr=False)
    """How many of them are within the warm-up."""

    inner: Any = declared()
    guard: Any = declared()
    way: Any = declared()
    dice: Rng = declared()
    """The policy's, so that its draws do not move the model's."""
    history: Floats = declared()
    due: float = declared()
    """The time of the next mark; infinite after the last."""
    passed: int = Array(integer=True)
    time: float = Array()
    earned: float = Array()
    ended: int = Array(integer=True)
    period: int = Array(integer=True)
    """Decisions in this episode."""
    stalled: int = Array(integer=True)

    def _finish(self, task: Any) -> None:
        self.inner, self.dice = prepared(self.base.model, self.base), Rng()
        self.way = self.make_way and self.make_way()
        self.guard = self.way and Passage(self.base, self.base.model.step)
        self.limit = self.base.time_limit or None
        self.due, self.dues = Array(initial=self.marks[0]), np.r_[self.marks, inf]
        columns = FIRST_STATISTIC + 2 * len(self.statistics())
        self.history = Array({"mark": len(self.marks), "column": columns})

    def statistics(self) -> list[str]:
        """Their names, in the order of the history's columns."""
        ledger = self.inner._ledger
        groups = (ledger.counts, ledger.tallies, ledger.averages) if ledger else ()
        return [str(link.part.label) for group in groups for link in group]

    def pass_mark(self) -> None:
        row, ledger = self.history[self.passed], self.inner._ledger
        row[TIME], row[EARNED], row[ENDED_EPISODES] = self.time, self.earned, self.ended
        self.passed += 1
        self.due = self.dues[self.passed]
        if ledger is not None:
            _note(row, ledger)
            if self.passed == self.warm:
                ledger.clear()

    def set_time(self, time: float) -> None:
        self.time = time
        if self.inner._ledger is not None:
            self.inner._ledger.span[NOW] = time

    def is_cut(self) -> bool:
        return self.limit is not None and self.period >= self.limit


def _note(row: Floats, ledger: Any) -> None:
    """Each statistic's weight and total."""
    at, now = FIRST_STATISTIC, ledger.span[NOW]
    for i in range(len(ledger.counts)):
        row[at], row[at + 1] = now - ledger.span[CLEARED], ledger.counts[i].total
        at += 2
    for i in range(len(ledger.tallies)):
        moments = ledger.tallies[i].moments
        row[at], row[at + 1] = moments[COUNT], moments[SUM]
        at += 2
    for i in range(len(ledger.averages)):
        moments = ledger.averages[i].moments
        row[at] = now - ledger.span[CLEARED]
        row[at + 1] = moments[AREA] + moments[VALUE] * (now - moments[SINCE])
        at += 2


class StepCourse(Course):
    """A step counts and tallies as it begins, and earns its reward evenly over its time."""

    held: Floats = declared()

    def _finish(self, task: Any) -> None:
        super()._finish(task)
        self.held, self.may_stall = self.guard.room(), bool(self.base.model.timed)
        # Slices have whole steps of length 1, or their counts would depend on how the marks fall.
        ends = np.where(np.arange(len(self.marks)) < self.warm, self.warm - 1, -1)
        self.whole = np.minimum(np.ceil(self.marks), self.marks[ends])

    def reset(self, rng: Rng) -> int:
        self.new_episode(rng)
        return 0

    def new_episode(self, rng: Rng) -> None:
        self.held[:], self.period = self.guard.enter(self.inner, rng), 0

    def step(self, state: Any, action: Any, rng: Rng) -> tuple[int, float, float, bool]:
        reward = elapsed = 0.0
        if self.due < inf:
            reward, elapsed = self.take_step(rng)
        return 0, reward, elapsed, False

    def take_step(self, rng: Rng) -> tuple[float, float]:
        model, state, began = self.inner, tuple(self.held), self.time
        action = self.way.choose(model, self.guard, state, self.period, self.dice)
        self.held[:], reward, elapsed, terminated = self.guard.move(model, state, action, rng)
        self.time, self.earned = began + elapsed, self.earned + reward
        self.period += 1
        if self.may_stall:
            self.stalled = where(self.time > began, 0, self.stalled + 1)
            if self.stalled > MOST_STALLED:
                raise Fault(
                    f"{self.guard.by_step} took {MOST_STALLED:,} steps at time {began:.12g}: its "
                    "time never advances"
                )
        is_over = terminated | self.is_cut()
        if rarely(is_over | (self.time >= self.due)):
            self.pass_marks(reward, elapsed, is_over)
            if is_over & (self.due < inf):
                self.new_episode(rng)
        return reward, elapsed

    def pass_marks(self, reward: float, elapsed: float, is_over: bool) -> None:
        """Those within the step just taken. What comes after the last is left out."""
        end, earned, ended = self.time, self.earned, self.ended
        while self.due <= end:
            self.set_time(min(self.whole[self.passed], end) if elapsed == 1.0 else self.due)
            self.earned = earned - reward * ((end - self.time) / elapsed)
            self.ended = ended + (is_over & (self.time == end))
            self.pass_mark()
        if self.due < inf:
            self.earned, self.ended = earned, ended + is_over
            self.set_time(end)


class EventCourse(Course):
    """A step runs to the next decision and makes it. With none in sight it takes a few thousand
    events, so that the run can be stopped. As in SimPy, what is due at a mark comes after it."""

    def _finish(self, task: Any) -> None:
        super()._finish(task)
        vars(self.inner)["_ledger"] = self.inner._ledger or Ledger({}, has_clock=True)

    def reset(self, rng: Rng) -> int:
        self.new_episode(rng)
        return 0

    def new_episode(self, rng: Rng) -> None:
        self.inner._begin(rng)
        self.period = 0

    def step(self, state: Any, action: Any, rng: Rng) -> tuple[int, float, float, bool]:
        began, earned = self.time, self.earned
        if self.due < inf:
            self.take_step(rng)
        return 0, self.earned - earned, self.time - began, False

    def take_step(self, rng: Rng) -> None:
        model, clock, ledger = self.inner, self.inner._clock, self.inner._ledger
        began, events, goes_on = self.time, 0, True
        while goes_on:
            events += advance(model, rng, self.due) + 1
            self.time, self.earned = ledger.span[NOW], clock.reward  # which is never cleared here
            goes_on = self.way is not None and (clock.status == RUNNING) & (events < MOST_STALLED)
            if rarely(clock.status == PAUSED):  # the clock stays, so later events keep their bits
                clock.status = RUNNING
                self.earned += model.reward_rate() * (self.due - ledger.began - clock.time())
                self.set_time(self.due)
                self.pass_mark()
                goes_on = self.due < inf
        if not abs(self.earned) < inf:
            raise Fault(f"{clock.who} has a reward of {self.earned}, from reward_rate or self.earn")
        self.stalled = where(self.time > began, 0, self.stalled + events)
        if self.stalled > clock.max_events:
            raise Fault(
                f"{clock.who} ran {clock.max_events:,} events at time {model.now():.12g}: its time "
                "never advances"
            )
        if self.way is not None and clock.status == DECIDING:
            self.make_decision(rng)
        if rarely(clock.status == ENDED):
            self.ended += 1
            self.new_episode(rng)

    def make_decision(self, rng: Rng) -> None:
        model, guard = self.inner, self.guard
        state = guard.state(model.observe(), guard.by_move, "a state", False)
        if self.is_cut() | guard.is_dead_end(model, state):
            model._clock.status = ENDED
        else:
            action = self.way.choose(model, guard, state, self.period, self.dice)
            self.period += 1
            model._carry_out(guard.as_given(model, guard.actions.declared(action), rng), rng)
