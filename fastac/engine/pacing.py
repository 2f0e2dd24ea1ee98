"""How long a block is, in how many lanes, and when to checkpoint. None changes a result."""

import contextlib
import time
from collections.abc import Iterator

from fastac.engine.job import Job

BLOCK_SECONDS = 0.2
BLOCK_BYTES = 10**8
"""Each block goes through the whole state, so one that is larger has longer blocks."""
FIRST_COMMIT_SECONDS = 0.5
"""A run that ends sooner writes its file in one pass, with no blank rows and one checkpoint."""
COMMIT_SECONDS = 2.0, 5.0
"""The shortest and the longest wait between checkpoints. A big state has no longest."""
BIG_STATE = 10**8
WORK_PER_COMMIT = 25
BYTES_A_SECOND = 2.5e8
"""A big commit is assumed no faster. The first may have had few rows to write."""
SLOW_STEP = 20e-9
"""Seconds. In lanes that take longer for each replica, one lane might do better."""
TRIAL_SECONDS, WORTH_A_TRIAL = 0.01, 0.5


class Pace:
    def __init__(self, job: Job) -> None:
        self._job, simulation = job, job.simulation
        longer = max(job.blueprint.state_bytes / BLOCK_BYTES, 1)
        self._steps, self._seconds = int(simulation.first_block() * longer), BLOCK_SECONDS * longer
        simulation.state  # noqa: B018  Made now, so that no block is timed with it.
        self._may_try = simulation.layout.has_users_code and simulation.lanes > 1
        self._rate_in_lanes = 0.0
        self.committed()

    @contextlib.contextmanager
    def block(self) -> Iterator[int]:
        """Gives the step to run to, and times how that goes."""
        began, first = time.monotonic(), max(self._job.simulation.done, 0)
        yield first + self._steps
        seconds = max(time.monotonic() - began, 1e-6)
        rate = (self._job.simulation.done - first) / seconds
        self._steps = max(int(min(rate * self._seconds, 16 * self._steps)), 1)
        if self._rate_in_lanes:
            self._job.simulation.use_lanes(rate < 1.05 * self._rate_in_lanes)
            self._rate_in_lanes = 0.0
        elif self._may_try and seconds > TRIAL_SECONDS:
            self._try_one_lane(rate)

    def _try_one_lane(self, rate: float) -> None:
        """Lanes wait for the slowest, so a loop with a long tail is better without them."""
        simulation, self._may_try = self._job.simulation, False
        each = len(simulation.compiled.shares) / (rate * simulation.replicas)
        if each > SLOW_STEP and simulation.steps_left() > rate * WORTH_A_TRIAL:
            simulation.use_lanes(False)
            self._rate_in_lanes, self._steps = rate, max(int(rate * TRIAL_SECONDS), 1)

    def committed(self) -> None:
        self._committed_at = time.monotonic()

    def commit_is_due(self) -> bool:
        waited = time.monotonic() - self._committed_at
        return bool(self._job.destination) and waited > commit_interval(self._job)


def commit_interval(job: Job) -> float:
    shortest, longest = COMMIT_SECONDS
    size = job.blueprint.state_bytes + job.blueprint.episode_bytes
    seconds = job.writer.commit_seconds
    if size > BIG_STATE:
        return WORK_PER_COMMIT * max(seconds, size / BYTES_A_SECOND)
    if not job.published:
        return longest if job.blueprint.is_mostly_state else FIRST_COMMIT_SECONDS
    return max(shortest, min(WORK_PER_COMMIT * seconds, longest))
