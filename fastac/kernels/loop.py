"""The one loop: any model and any learner, many replicas, a block of steps."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastac.kernels.access import assign, whole
from fastac.kernels.group import load, narrow, overflowed, save, set_step, widen
from fastac.kernels.lanes import any_lane, floor, minimum, rarely, where
from fastac.kernels.maths import exp, log_positive
from fastac.kernels.rule import Frame, Mask, Real, rule
from fastac.kernels.schedules import TAPE, fill_tapes


class Transition(NamedTuple):
    """What a learner's `update` is told."""

    state: Any
    action: Any
    reward: Real
    elapsed: Real
    next_state: Any
    terminated: Mask
    discount: Real
    """What the next state's value is worth now: discount**elapsed, or 0 after termination."""


@rule
def take_step(self: Frame) -> None:
    state = whole(self.state)
    action = self.learner.act(state, self.rng)
    next_state, reward, elapsed, terminated = self.model.step(state, action, self.rng)
    discount = where(terminated, 0.0, self.discount_over(elapsed))
    seen = Transition(state, action, reward, elapsed, next_state, terminated, discount)
    self.learner.update(seen, self.rng)

    assign(self.state, next_state)
    self.reward += reward
    if self.timed:
        self.time += elapsed
    if rarely(overflowed(self)):
        self.diverged_at = where(
            overflowed(self) & (self.diverged_at < 0), self.k, self.diverged_at
        )

    # A time limit or a restart is not a termination: the learner has already bootstrapped.
    ended = terminated | (self.deadline <= self.k)
    if rarely(ended):
        everyone = narrow(self, ended)
        if any_lane(ended & (self.episodes < self.keep_episodes)):
            row = minimum(self.episodes, self.keep_episodes)  # the last row is a bin
            self.episode_length[row * self.replicas + self.replica] = self.k - self.began
        self.episodes += 1
        begin_episode(self)
        widen(self, everyone)


@rule
def begin_episode(self: Frame) -> None:
    length = self.time_limit
    if self.restart > 0.0:  # one geometric draw stands for a chance of restarting at each step
        lucky = floor(log_positive(1.0 - self.rng.random()) * self.restart_scale)
        length = minimum(lucky + 1.0, length)
    self.began, self.deadline = self.k, self.k + length
    assign(self.state, self.model.reset(self.rng))
    self.learner.begin(whole(self.state))


@rule
def discount_per_step(self: Frame, elapsed: Real) -> Real:
    return self.discount


@rule
def discount_per_time(self: Frame, elapsed: Real) -> Real:
    if any_lane(elapsed != 1.0):  # a simulator that never reports a time loses this branch
        factor = where(elapsed == 0.0, 1.0, exp(elapsed * self.log_discount))
        return where(elapsed == 1.0, self.discount, factor)
    return self.discount


# Each kernel is a copy of `advance` with its own values of these two.
LANES: int
open_frames: Any


def advance(
    words: NDArray[Any],
    state: NDArray[Any],
    fault: NDArray[Any],
    first: int,
    end: int,
    done: int,
    stops: NDArray[Any],
    rows: NDArray[Any],
    columns: NDArray[Any],
) -> None:
    """Take replicas `first` to `end` from step `done` to each of `stops`; -1 is before the start.

    Each stop but the last is recorded in `rows`. A line of `columns` copies a stretch of words:
    (offset in a replica's row, length, offset in `rows`, its stride by stop, its stride by
    replica, how many replicas are kept).
    """
    run = open_frames(words, state, fault)  # noqa: F821
    for group in range(first, end, LANES):  # noqa: F821
        load(run, group, end - 1, state.shape[1])
        k = prepared = done
        if done < 0:
            k = 0
            set_step(run, 0)
            run.learner.start(run.rng)
            begin_episode(run)
        for row in range(len(stops)):
            while k < stops[row]:
                if k >= prepared:
                    fill_tapes(run, k + 1)
                    prepared = (k + 1) | (TAPE - 1)
                pause = minimum(stops[row], prepared)
                while k < pause:
                    k += 1
                    set_step(run, k)
                    take_step(run)
            save(run)
            if row + 1 < len(stops):
                record(state, group, minimum(group + LANES, end), row, rows, columns)  # noqa: F821


@rule
def record(
    state: NDArray[Any],
    first: int,
    end: int,
    row: int,
    rows: NDArray[Any],
    columns: NDArray[Any],
) -> None:
    for c in range(len(columns)):
        source, length, target = columns[c, 0], columns[c, 1], columns[c, 2] + row * columns[c, 3]
        for replica in range(first, minimum(end, columns[c, 5])):
            for i in range(length):
                rows[target + replica * columns[c, 4] + i] = state[replica, source + i]


@rule
def nothing(self: Frame, anything: Any) -> None:
    """For a hook that a learner does not need."""


@rule
def unchanged(self: Frame, value: Any) -> Any:
    """For a conversion that a model or learner does not need."""
    return value
