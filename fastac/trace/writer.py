"""Writing rows and checkpoints into a laid-out file, on a thread of its own.

A commit writes the spare checkpoint slot, then that slot's header, then the row counter, and syncs
after each. A reader takes the newest header that agrees with the counter, so a kill or a power
cut at any moment leaves the last commit whole.
"""

import math
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.trace.blueprint import Extent
from fastac.trace.format import FAILURE_BYTES, Header, seal
from fastac.trace.raw_io import PIECE_BYTES, SMALL_BYTES, Medium


class Writer:
    def __init__(
        self, medium: Medium, places: Mapping[str, Extent], attributes: Mapping[str, Any]
    ) -> None:
        self._medium, self._places, self._seal = medium, places, seal(attributes)
        self.rows = self.slot = 0
        """Rows written or queued, and the slot of the last checkpoint."""
        self.commit_seconds = 0.0
        self._settled_episodes = 0
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()
        self._failed = False

    def put(self, name: str, row: int, values: Any) -> None:
        """Write rows of one dataset, now."""
        self._put(name, row * math.prod(self._places[name].shape[1:]), values)

    def _put(self, name: str, start: int, values: Any) -> None:
        offset, dtype, shape = self._places[name]
        with np.errstate(over="ignore"):  # float32 may not hold a runaway's last finite values
            data = np.ascontiguousarray(values, dtype)
        assert offset and 0 <= start <= math.prod(shape) - data.size, f"a write beyond {name}"
        self._medium.write_at(offset + start * dtype.itemsize, data)

    def blank(
        self, names: Iterable[str], steps: Iterable[NDArray[np.int64]], pause: Callable[[], None]
    ) -> None:
        """Give the rows to come their `steps`, and NaN (-1 in counts) so none looks like data."""
        self.drain()
        row = self.rows
        for piece in steps:
            if row > self.rows:
                pause()
            self.put("step", row, piece)
            row += len(piece)
        for name in names:
            _, dtype, shape = self._places[name]
            start, end = self.rows * math.prod(shape[1:]), math.prod(shape)
            length = min(end - start, PIECE_BYTES // 16)
            piece = np.full(length, -1 if dtype.kind == "i" else np.nan, dtype)
            for i, at in enumerate(range(start, end, length or 1)):
                if i % 8 == 7:
                    pause()
                self._put(name, at, piece[: end - at])

    def append(self, rows: Mapping[str, NDArray[Any]]) -> None:
        """Queue the next rows of `step` and each series. They must not change afterwards."""
        first = self.rows

        def write() -> None:
            for name, values in rows.items():
                self.put(name, first, values)

        if len(rows["step"]):
            self._queue(write, now=sum(values.nbytes for values in rows.values()) < SMALL_BYTES)
            self.rows += len(rows["step"])

    def commit(
        self,
        step: int,
        state: NDArray[Any],
        diverged_at: NDArray[np.int64],
        episodes: NDArray[np.int64],
        episode_length: NDArray[np.int64],
        *,
        failure: str,
        wait: bool,
        draft: bool,
    ) -> None:
        """Checkpoint. Unless told to wait, it works from a copy while the run goes on.

        Nobody can see a `draft`, so the order in which it reaches the disk does not matter.
        """
        began = time.perf_counter()
        first, rows = self._settled_episodes, self.rows
        self._settled_episodes = int(episodes.min())
        arrays = state.view(np.int64), diverged_at, episode_length[first : episodes.max()]
        words, diverged, lengths = arrays if wait else (array.copy() for array in arrays)
        cause = failure.encode(errors="replace")[:FAILURE_BYTES].ljust(FAILURE_BYTES, b"\0")
        barrier = (lambda: None) if draft else self._medium.sync
        copying = time.perf_counter() - began

        def write() -> None:
            began, slot = time.perf_counter(), 1 - self.slot
            self.put("diverged_at", 0, diverged)
            if len(lengths):
                self.put("episode_length", first, lengths)
            self.put("checkpoint/state", slot, words)
            header = Header(step, rows, zlib.crc32(words.data))
            barrier()
            self.put("checkpoint/header", slot, header.words(self._seal))
            barrier()
            self.put("committed", 0, rows)
            self.put("checkpoint/failure", 0, np.frombuffer(cause, np.uint8))
            self._medium.sync()
            self.slot, self.commit_seconds = slot, copying + time.perf_counter() - began

        self._queue(write, now=wait)
        if wait:
            self.drain()

    def _queue(self, job: Callable[[], None], now: bool) -> None:
        """With `now`, the job is done on this thread if nothing is ahead of it."""

        def unless_failed() -> None:
            if not self._failed:  # a commit after a failed write would vouch for missing rows
                self._failed = True
                job()
                self._failed = False

        self.drain(2)
        if now and not self._pending:
            unless_failed()
        else:
            self._pending.append(self._thread.submit(unless_failed))

    def drain(self, leave: int = 0) -> None:
        """Wait until at most `leave` jobs are queued, and raise what any has raised."""
        while len(self._pending) > leave or (self._pending and self._pending[0].done()):
            self._pending.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
