"""Writing rows and checkpoints into a laid-out file, on a thread of its own.

A commit writes the spare checkpoint slot, then that slot's header, then the row counter, and syncs
after each. A reader takes the newest header that agrees with the counter, so a kill or a power
cut at any moment leaves the last commit whole.
"""

import errno
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from fastac.trace.blueprint import Blueprint, Extent
from fastac.trace.checksums import SUMS, whole_sum
from fastac.trace.format import FAILURE_BYTES, PLAYED, PLAYED_BYTES, Header, note_bytes, seal
from fastac.trace.raw_io import PIECE_BYTES, SMALL_BYTES, Medium
from fastac.trace.states import SLOTS


class Commit(NamedTuple):
    """A run, as it stands after `step` steps."""

    step: int
    state: NDArray[Any]
    diverged_at: NDArray[np.int64]
    episodes: NDArray[np.int64]
    episode_words: NDArray[np.int64]
    failure: str


class Writer:
    def __init__(self, medium: Medium, places: Mapping[str, Extent], plan: Blueprint) -> None:
        self._medium, self._places = medium, places
        self.output, self._played = medium, places[PLAYED]
        """What holds the last commit."""
        self._cuts, self._seal = plan.cuts, seal(plan.attributes)
        self._episode_arrays = plan.episode_arrays
        self.rows = self.slot = 0
        """Rows written or queued, and the slot of the last checkpoint."""
        self.commit_seconds = 0.0
        self._tails = dict.fromkeys(self._cuts, 0)
        self._settled_episodes = self._settled_sum = 0
        self._headers: NDArray[np.int64] | None = None
        self.mark()
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()
        self._failed = False

    def take_over(self, slot: int, header: Header) -> None:
        """Go on in place, from the checkpoint in this slot."""
        self.slot, self.rows, self._headers = slot, header.rows, self._headers_now()
        self._tails = dict(zip(self._cuts, header.tails, strict=True))
        self.mark()

    def mark(self) -> None:
        self._marked = self.rows, dict(self._tails)

    def rewind(self) -> None:
        """Forget the rows since the last commit or mark."""
        self.drain()
        self.rows, self._tails = self._marked[0], dict(self._marked[1])

    def put(self, name: str, row: int, values: Any) -> None:
        """Write the next rows of one history, and their checksums, now."""
        data = self._put_rows(name, row, values)
        first, sums = self._cuts[name].sums(row, data, self._tails[name])
        self._put(SUMS, first, sums)
        self._tails[name] = sums[-1]

    def _put_rows(self, name: str, row: int, values: Any) -> NDArray[Any]:
        return self._put(name, row * math.prod(self._places[name].shape[1:]), values)

    def _put(self, name: str, start: int, values: Any) -> NDArray[Any]:
        offset, dtype, shape = self._places[name]
        with np.errstate(over="ignore"):  # float32 may not hold a runaway's last finite values
            data = np.ascontiguousarray(values, dtype)
        assert offset and 0 <= start <= math.prod(shape) - data.size, f"a write beyond {name}"
        self._medium.write_at(offset + start * dtype.itemsize, data)
        return data

    def blank(
        self, names: Iterable[str], steps: Iterable[NDArray[np.int64]], pause: Callable[[], None]
    ) -> None:
        """Give the rows to come their `steps`, and NaN (-1 in counts) so none looks like data."""
        self.drain()
        row = self.rows
        for piece in steps:
            if row > self.rows:
                pause()
            self._put("step", row, piece)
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

    def append(
        self, rows: Mapping[str, NDArray[Any]], prepare: Callable[[], None] = lambda: None
    ) -> None:
        """Queue the next rows of `step` and each series. Only `prepare` may still change them."""
        first = self.rows

        def write() -> None:
            prepare()
            for name, values in rows.items():
                self.put(name, first, values)

        if len(rows["step"]):
            self._queue(write, now=sum(values.nbytes for values in rows.values()) < SMALL_BYTES)
            self.rows += len(rows["step"])

    def commit(self, what: Commit, *, wait: bool, draft: bool) -> None:
        """Checkpoint. Unless told to wait, it works from a copy while the run goes on.

        Nobody can see a `draft`, so the order in which it reaches the disk does not matter.
        """
        began = time.perf_counter()
        step, state, diverged_at, episodes, episode_words, failure = what
        first, rows, begun = self._settled_episodes, self.rows, int(episodes.max())
        self._settled_episodes = settled = int(episodes.min())
        fresh = np.ascontiguousarray(episode_words[first:begun, : len(self._episode_arrays)])
        arrays = state.view(np.int64), diverged_at, fresh
        words, diverged, ended = arrays if wait else (array.copy() for array in arrays)
        barrier = (lambda: None) if draft else self._medium.sync
        copying = time.perf_counter() - began

        def write() -> None:
            began, slot = time.perf_counter(), 1 - self.slot
            self._refuse_sharing()
            self._put("diverged_at", 0, diverged)
            for i, name in enumerate(self._episode_arrays if len(ended) else ()):
                self._put_rows(name, first, ended[:, i].view(self._places[name].dtype))
            self._settled_sum = crc32(ended[: settled - first], self._settled_sum)
            header = Header(
                step=step,
                rows=rows,
                checksum=self._put_state(slot, words),
                diverged_sum=whole_sum(diverged),
                episodes=min(begun, len(episode_words)),
                episodes_sum=crc32(ended[settled - first :], self._settled_sum),
                tails=tuple(self._tails.values()),
            )
            barrier()
            self._put_rows("checkpoint/header", slot, header.words(self._seal))
            barrier()
            self._put("committed", 0, rows)
            self._put("checkpoint/failure", 0, note_bytes(failure, FAILURE_BYTES))
            self._medium.sync()
            self._headers, self._marked = self._headers_now(), (rows, dict(self._tails))
            self.slot, self.commit_seconds = slot, copying + time.perf_counter() - began

        self._queue(write, now=wait)
        if wait:
            self.drain()

    def _put_state(self, slot: int, words: NDArray[np.int64]) -> int:
        """Returns its checksum."""
        return crc32(self._put_rows(SLOTS, slot, words))

    def note_played(self, text: str) -> None:
        """After the last commit, which does not rest on it."""
        assert self._played.offset
        self.output.write_at(self._played.offset, note_bytes(text, PLAYED_BYTES))
        self.output.sync()

    def _headers_now(self) -> NDArray[np.int64]:
        offset, dtype, shape = self._places["checkpoint/header"]
        self._medium.read_at(offset or 0, words := np.zeros(shape, dtype))
        return words

    def _refuse_sharing(self) -> None:
        """Where no lock follows a renamed file, this keeps its progress from going backwards."""
        if self._headers is not None and (self._headers != self._headers_now()).any():
            raise OSError(errno.EBUSY, "another run has written to it")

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
        self.output.close()
