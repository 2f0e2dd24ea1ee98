"""How long a block is, and when to checkpoint. Neither changes a bit of the result."""

import contextlib
import time
from collections.abc import Iterator

from fastac.engine.job import Job

BLOCK_SECONDS = 0.2
FIRST_COMMIT_SECONDS = 0.5
"""A run that ends sooner writes its file in one pass, with no blank rows and one checkpoint."""
COMMIT_SECONDS = 2.0, 5.0
"""The shortest and the longest wait between checkpoints. A big state has no longest."""
BIG_STATE = 10**8
WORK_PER_COMMIT = 25
BYTES_A_SECOND = 2.5e8
"""A big commit is assumed no faster. The first, which copies nothing, says little of the next."""


class Pace:
    def __init__(self, job: Job) -> None:
        self._job, simulation = job, job.simulation
        # Until a block has been timed, assume that a step visits every word of the state.
        self._steps = max(8 * 10**8 // job.blueprint.state_bytes, 1)
        if simulation.layout.has_users_code or simulation.interpreted:
            self._steps = min(self._steps, max(10**3 // simulation.replicas, 1))
        self.committed()

    @contextlib.contextmanager
    def block(self) -> Iterator[int]:
        """Gives the step to run to, and times how that goes."""
        began, first = time.monotonic(), max(self._job.simulation.done, 0)
        yield first + self._steps
        rate = (self._job.simulation.done - first) / max(time.monotonic() - began, 1e-6)
        self._steps = max(int(min(rate * BLOCK_SECONDS, 16 * self._steps)), 1)

    def committed(self) -> None:
        self._committed_at = time.monotonic()

    def commit_is_due(self) -> bool:
        waited = time.monotonic() - self._committed_at
        return bool(self._job.destination) and waited > commit_interval(self._job)


def commit_interval(job: Job) -> float:
    if not job.published:
        return FIRST_COMMIT_SECONDS
    shortest, longest = COMMIT_SECONDS
    size = job.blueprint.state_bytes + job.blueprint.episode_bytes
    seconds = job.writer.commit_seconds
    if size > BIG_STATE:
        return WORK_PER_COMMIT * max(seconds, size / BYTES_A_SECOND)
    return max(shortest, min(WORK_PER_COMMIT * seconds, longest))
