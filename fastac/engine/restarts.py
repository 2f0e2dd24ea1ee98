"""When the loop cuts an episode short, and where the next one begins."""

import math

from fastac.kernels.generator import fraction, splitmix
from fastac.kernels.maths import log_positive
from fastac.kernels.primitives import Integers, floor, rarely, to_index
from fastac.language.compiled import Array, Part
from fastac.language.rng import Rng
from fastac.models.task import Task

_NEVER = 2**53


class Restarts(Part):
    """Under `revisit` they are frequent, so their waits are drawn from the step's number alone.

    The law is the same, and replicas that run side by side then pay for a restart together.
    """

    def __init__(self, task: Task) -> None:
        self.together = bool(task.revisit)
        self.chance, self.fading = task.restart, task.restart_fading or None
        self.scale = 1 / math.log1p(-task.restart) if 0 < task.restart < 1 else 0.0

    def wait(self, rng: Rng) -> float:
        """The steps until the next. One geometric draw stands for a chance at each step."""
        if not self.chance > 0.0:
            return math.inf
        scale = self.scale
        if self.fading is not None:
            scale *= 1.0 + self.k / self.fading
        u = fraction(splitmix(self.k)[0]) if self.together else rng.random()
        return floor(log_positive(1.0 - u) * scale) + 1.0


class Revisits(Part):
    """The states in which a decision has been taken, so that an episode can begin at any.

    Under a time limit it begins as old as the youngest that was there, and so goes nowhere that a
    real episode cannot.
    """

    count: int = Array(integer=True)

    def __init__(self, task: Task) -> None:
        self.share, axes = task.revisit, {"state": len(task.model.states)}
        self.limited, self.states = bool(task.time_limit), len(task.model.states)
        self.least_age: Integers = Array(axes, initial=_NEVER, integer=True)
        self.met: Integers = Array(axes, integer=True)

    def note(self, state: int, age: int) -> None:
        age = age if self.limited else 0
        may_be_news = self.limited or rarely(self.count < self.states)
        if may_be_news and rarely(age < self.least_age[state]):
            if self.least_age[state] == _NEVER:
                self.met[self.count] = state
                self.count += 1
            self.least_age[state] = age

    def draw(self, rng: Rng) -> int:
        """One of them, or -1 for the model's own start."""
        place = rng.random() / self.share * self.count
        return self.met[to_index(place)] if place < self.count else -1


class Returns(Revisits):
    """Seldom one from which no way back to a start has been found.

    Such a state may be a dead end, or the policy may only need to learn the way out. So it is tried
    while the tries that found none are fewer than the square root of all episodes. A start that is
    never met again says nothing of the other states, and they are then all alike.
    """

    first: int = Array(integer=True)
    """The episode's first state, or -1 until a start is noted."""
    last: int = Array(integer=True)
    episodes: int = Array(integer=True)
    failures: int = Array(integer=True)
    has_returned: int = Array(integer=True)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.leads_back: Integers = Array({"state": self.states}, integer=True)

    def note(self, state: int, age: int) -> None:
        super().note(state, age)
        if rarely(self.first < 0):
            self.first = self.last = state
            self.leads_back[state] = True
        if self.leads_back[state]:
            self.leads_back[self.first] = self.leads_back[self.last] = True
            self.has_returned |= age > 0
        self.last = state

    def draw(self, rng: Rng) -> int:
        self.episodes += 1
        self.failures += not self.leads_back[self.first]
        known = super().draw(rng)
        is_wary = self.has_returned != 0 and self.failures**2 > self.episodes
        if is_wary and known >= 0 and not self.leads_back[known]:
            known = -1
        self.first = self.last = known
        return known
