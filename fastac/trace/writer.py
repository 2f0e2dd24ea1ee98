"""Writing rows and checkpoints into a laid-out file, on a thread of its own.

A commit writes the spare checkpoint slot, syncs, writes the row counter and syncs again. A
reader takes the newest slot whose rows the counter covers, so a kill at any moment leaves the
last commit whole.
"""

import time
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.trace.format import FAILURE_BYTES, Header, seal
from fastac.trace.media import Medium

PIECE_BYTES = 1 << 24
"""How much is held in memory at a time when rows are filled or copied."""


class Writer:
    def __init__(self, medium: Medium, series: list[str]) -> None:
        self.medium, self.series = medium, series
        self.rows = self.committed = self.slot = 0
        """Rows written or queued; rows on record; the slot of the last checkpoint."""
        self.commit_seconds = 0.0
        self._settled_episodes = 0
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()
        self._failed = False
        self._places: dict[str, tuple[int, np.dtype[Any], tuple[int, ...]]] = {}
        fixed = ["step", "committed", "diverged_at", "episode_length"]
        fixed += [f"checkpoint/{name}" for name in ("header", "failure", "state")]
        with h5py.File(medium, "r") as file:
            self._seal = seal(file.attrs)
            for name in series + [name for name in fixed if name in file]:
                dataset = file[name]
                if dataset.id.get_offset() is None:
                    raise InputError(f"its {name} is compressed, so it cannot be written in place")
                self._places[name] = dataset.id.get_offset(), dataset.dtype, dataset.shape
        self.capacity = self._places["step"][2][0]

    def put(self, name: str, row: int, values: Any) -> None:
        """Write rows of one dataset, now."""
        offset, dtype, shape = self._places[name]
        with np.errstate(over="ignore"):  # float32 may not hold a runaway's last finite values
            data = np.ascontiguousarray(values, dtype)
        start, size = row * int(np.prod(shape[1:])), int(np.prod(shape))
        assert start >= 0 and start + data.size <= size, f"a write beyond {name}"
        self.medium.write_at(offset + start * dtype.itemsize, data)

    def blank(self, first: int, pause: Callable[[], None]) -> None:
        """Fill the rows from `first` on with NaN (-1 in counts), so that none looks like data."""
        for name in self.series:
            offset, dtype, shape = self._places[name]
            per_row = int(np.prod(shape[1:]))
            start, end = first * per_row, shape[0] * per_row
            length = min(end - start, PIECE_BYTES // 16)
            piece = np.full(length, -1 if dtype.kind == "i" else np.nan, dtype)
            for at in range(start, end, max(length, 1)):
                self.medium.write_at(offset + at * dtype.itemsize, piece[: end - at])
                pause()

    def upcoming(self, most: int) -> NDArray[np.int64]:
        """The steps of the next rows."""
        steps = np.empty(min(most, self.capacity - self.rows), np.int64)
        self.medium.read_at(self._places["step"][0] + 8 * self.rows, steps)
        return steps

    def append(self, rows: Mapping[str, NDArray[Any]], count: int) -> None:
        """Queue the first `count` rows of each series. The arrays must not change afterwards."""
        first = self.rows

        def write() -> None:
            for name, values in rows.items():
                self.put(name, first, values[:count])

        if count:
            self._queue(write)
            self.rows += count

    def commit(
        self,
        step: int,
        state: NDArray[Any],
        diverged_at: NDArray[np.int64],
        episodes: NDArray[np.int64],
        episode_length: NDArray[np.int64],
        wait: bool,
    ) -> None:
        """Checkpoint. Unless told to wait, it works from a copy while the run goes on."""
        began = time.perf_counter()
        first, rows = self._settled_episodes, self.rows
        self._settled_episodes = int(episodes.min())
        arrays = state.view(np.int64), diverged_at, episode_length[first : episodes.max()]
        words, diverged, lengths = arrays if wait else (array.copy() for array in arrays)
        copying = time.perf_counter() - began

        def write() -> None:
            began, slot = time.perf_counter(), 1 - self.slot
            self.put("diverged_at", 0, diverged)
            if len(lengths):
                self.put("episode_length", first, lengths)
            self.put("checkpoint/state", slot, words)
            header = Header(step, rows, zlib.crc32(words.data))
            self.put("checkpoint/header", slot, header.words(self._seal))
            self.count(rows)
            self.slot, self.commit_seconds = slot, copying + time.perf_counter() - began

        self._queue(write)
        if wait:
            self.drain()

    def fail(self, cause: str) -> None:
        """Commit the rows so far and why there will be no more. The last checkpoint stands."""
        self._queue(lambda: self.count(self.rows, cause))
        self.drain()

    def count(self, rows: int, failure: str = "") -> None:
        """Vouch for the first `rows` rows, now."""
        text = failure.encode(errors="replace")[:FAILURE_BYTES].ljust(FAILURE_BYTES, b"\0")
        self.put("checkpoint/failure", 0, np.frombuffer(text, np.uint8))
        self.medium.sync()
        if rows > self.committed:  # after a failure, a resumed run writes some rows again
            self.put("committed", 0, rows)
            self.medium.sync()
            self.committed = rows

    def _queue(self, job: Callable[[], None]) -> None:
        def unless_failed() -> None:
            if not self._failed:  # a commit after a failed write would vouch for missing rows
                self._failed = True
                job()
                self._failed = False

        self.drain(2)
        self._pending.append(self._thread.submit(unless_failed))

    def drain(self, leave: int = 0) -> None:
        while len(self._pending) > leave or (self._pending and self._pending[0].done()):
            self._pending.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self.medium.close()
