"""A policy in the loop with no learning: it acts, and each episode's return is kept."""

from typing import Any

from fastac.kernels.access import assign, whole
from fastac.kernels.lanes import minimum, where
from fastac.kernels.loop import Transition
from fastac.kernels.rule import Frame, Index, Mask, Real, rule


@rule
def act(self: Frame, state: Any, rng: Frame) -> Any:
    self.policy.begin(state)  # `update` is not there to tell it where it is
    return self.policy.act(state, rng)


@rule
def tally(self: Frame, t: Transition, rng: Frame) -> None:
    counts = self.length >= self.warm_up
    self.discounted += self.weight * t.reward
    self.total += where(counts, t.reward, 0.0)
    self.duration += where(counts, t.elapsed, 0.0)
    self.weight = where(self.weight > 1e-200, self.weight * t.discount, 0.0)  # never subnormal
    self.length += 1.0
    self.terminated = t.terminated


@rule
def close_episode(self: Frame, state: Any) -> None:
    row = minimum(self.episode, len(self.results) - 1)  # the first and last rows are bins
    self.results[row, 0], self.results[row, 1] = self.discounted, self.total
    self.results[row, 2], self.results[row, 3] = self.duration, self.length
    self.results[row, 4], self.results[row, 5] = self.weight, self.terminated
    self.episode += 1
    self.discounted, self.total, self.duration = 0.0, 0.0, 0.0
    self.length, self.weight = 0.0, 1.0


@rule
def look_up(self: Frame, state: Index, rng: Frame) -> Index:
    return self.table[state]


@rule
def stay(self: Frame, rng: Frame) -> Any:
    return whole(self.anywhere)


@rule
def note(self: Frame, state: Any, action: Any, rng: Frame) -> tuple[Any, Real, Real, Mask]:
    """A model's step that only keeps the action, for Python to read."""
    assign(self.taken, action)
    return state, 0.0, 1.0, False
