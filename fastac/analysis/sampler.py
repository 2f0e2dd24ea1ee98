"""Reading a trace of any size: a few megabytes at a time, at rows spread over the whole run."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.errors import InputError
from fastac.files import PathLike
from fastac.kernels.primitives import Floats
from fastac.trace import reader
from fastac.trace.states import StoredState, columns_of

PIECE = 1 << 20
"""Numbers read at a time."""
WHOLE_STATE = 1 << 23
"""A checkpoint of up to this many numbers is read once and kept."""
LANDMARKS = 1000
SEEK = 1 << 13
"""Reading one number on its own costs as much as this many in a row."""
EFFORT = 1 << 26
"""Numbers read for one curve, past which it is drawn from fewer rows and replicas."""

Rows = NDArray[np.intp]


def last_decade(steps: NDArray[Any]) -> int:
    """Where among some rising steps their last decade begins: at a tenth, or shortly before."""
    return max(int(np.searchsorted(steps, steps[-1] / 10 + 1, "right")) - 1, 0)


class Sampler:
    """`rows=None` always means the last checkpoint: every replica, recorded or not, in float64."""

    def __init__(self, source: PathLike | reader.Trace) -> None:
        self.trace = reader.open(source)
        self.paths = dict(self.trace.state_paths)
        self.added: dict[str, NDArray[Any]] = {}
        """Arrays that the checkpoint lacks, and that were worked out from it."""

    def shape(self, name: str) -> tuple[int, ...]:
        """Of one replica's array."""
        if name in self.added:
            return self.added[name].shape[1:]
        return tuple(self.trace.state_layout[self.paths[name]]["shape"])

    def recorded(self, name: str) -> int:
        """For how many replicas the rows hold all of an array."""
        if name not in self.trace:
            return 0
        shape = self.trace[name].shape
        return int(shape[1]) if shape[2:] == self.shape(name) else 0

    @cached_property
    def _landmarks(self) -> tuple[Rows, NDArray[np.int64]]:
        """Some rows and their steps. A trace may have too many for even its steps to be read."""
        count = self.trace.rows
        if count <= LANDMARKS:
            return np.arange(count), self.trace.step[:]
        rows = np.unique(np.r_[0, np.geomspace(1, count - 1, LANDMARKS).round()].astype(np.intp))
        return rows, self.trace.step[:][rows] if count <= PIECE else self.trace.step[rows]

    def rows(self, most: int) -> Rows:
        """The first row, the last, and others spread evenly over the logarithm of the step."""
        rows, steps = self._landmarks
        if len(rows) <= most:
            return rows
        wanted = np.geomspace(steps[-1], steps[1], max(most - 1, 1)).round()
        return np.unique(np.r_[0, self.row_before(wanted)])

    def decades(self, end: int) -> Rows:
        """Rows to judge rates and growth by: twenty in each of the two decades up to a step."""
        return np.unique(self.row_before((np.geomspace(0.01, 1, 41) * end + 1).clip(max=end)))

    @property
    def last_row(self) -> Rows:
        return np.array([self.trace.rows - 1])

    def row_before(self, steps: ArrayLike) -> Rows:
        """For each of `steps`, a row at it or shortly before."""
        rows, known = self._landmarks
        return rows[np.searchsorted(known, steps, side="right") - 1]

    def steps(self, rows: Rows | None) -> NDArray[np.int64]:
        if rows is None:
            return np.array([self._checkpoint[1]])
        if len(rows) > LANDMARKS and self.trace.rows <= PIECE:
            return self.trace.step[:][rows]
        known, steps = self._landmarks
        at = np.searchsorted(known, rows)
        return steps[at] if np.array_equal(known[at], rows) else self.trace.step[rows]

    @cached_property
    def _checkpoint(self) -> tuple[int, int, dict[str, NDArray[Any]]]:
        """Its slot, its step, and as many of its arrays as may be kept in memory."""
        fields, room = self.trace.state_layout, WHOLE_STATE / self.trace.replicas
        sizes = {path: math.prod(field["shape"]) for path, field in fields.items()}
        small = sum(sizes.values()) <= room
        most = {p: max(room, 1) if f["role"] else int("._" not in p) for p, f in fields.items()}
        kept = [path for path, size in sizes.items() if small or size <= most[path]]
        slot, header, arrays = self.trace.checkpoint(kept)
        return slot, header.step, arrays

    def latest(self, name: str) -> Rows | None:
        """Where an array is newest and whole: the last row, or None for the checkpoint."""
        last = self.last_row
        if self.recorded(name) < self.trace.replicas or self.steps(last) < self.trace.steps_done:
            return None
        return None if self.trace[name].dtype == np.float32 else last

    def pieces(self, name: str, rows: Rows | None, replicas: int) -> Iterator[NDArray[Any]]:
        """An array's first replicas, row after row, as [replica, ...] of bounded size.

        A piece may span rows, so that a small model is worked through in one call.
        """
        shape = self.shape(name) if rows is None else self.trace[name].shape[2:]
        size = math.prod(shape)
        count = max(PIECE // size, 1)
        spans = [slice(first, min(first + count, replicas)) for first in range(0, replicas, count)]
        if rows is None:
            slot, kept = self._checkpoint[0], self._checkpoint[2] | self.added
            if (path := self.paths[name]) in kept:
                yield from (kept[path][span] for span in spans)
                return
            field = self.trace.state_layout[path]
            with self.trace.opened() as file:
                state = StoredState(file, slot)
                for span in spans:
                    words = state.words(span, columns_of(field))
                    yield words.view(field["dtype"]).reshape(-1, *shape)
            return
        together = max(count // replicas, 1)
        with self.trace.reading(name) as dataset:
            for first in range(0, len(rows), together):
                some = rows[first : first + together]
                runs = np.split(some, np.flatnonzero(np.diff(some) != 1) + 1)
                for span in spans:
                    blocks = [dataset[run[0] : run[-1] + 1, span] for run in runs]
                    yield (blocks[0] if len(runs) == 1 else np.vstack(blocks)).reshape(-1, *shape)

    def apply(self, name: str, rule: Any, rows: Rows | None, replicas: int) -> NDArray[Any]:
        """[row, replica, ...]: what `rule` makes of each piece."""
        with np.errstate(all="ignore"):
            values = np.concatenate([rule(piece) for piece in self.pieces(name, rows, replicas)])
        return values.reshape(-1, replicas, *values.shape[1:])

    def read(self, name: str, rows: Rows | None, replicas: int | None = None) -> NDArray[Any]:
        """[row, replica, ...] in one piece."""
        return self.apply(name, np.asarray, rows, replicas or self.trace.replicas)

    def entries(self, name: str, rows: Rows, replicas: int, positions: list[int]) -> Floats:
        """[row, replica, position, ...]: a few states of an array that may have millions."""
        if math.prod(self.trace[name].shape[2:]) <= SEEK * len(positions):
            return self.apply(name, lambda piece: piece[:, positions], rows, replicas)
        wanted, back = np.unique(positions, return_inverse=True)
        with self.trace.reading(name) as dataset:
            return np.array([dataset[row, :replicas, wanted] for row in rows])[:, :, back]

    def last(self, name: str) -> NDArray[Any]:
        """[replica]: the newest value of a single number."""
        return self.read(name, self.latest(name))[0]

    def sample(self, name: str, most_rows: int, cost: float = 0.0) -> tuple[Rows, int]:
        """As many rows, then first replicas, of a recorded array as about a second will cover.

        `cost` is the work on each, as so many numbers read, if that is not just its size.
        """
        affordable = int(EFFORT / max(cost or math.prod(self.trace[name].shape[2:]), 32))
        replicas = self.trace[name].shape[1]
        rows = self.rows(min(max(affordable // replicas, 24), most_rows))
        return rows, min(max(affordable // len(rows), 4), replicas)

    def checked_rows(self, rows: ArrayLike) -> Rows:
        given, count = np.atleast_1d(rows), self.trace.rows
        if given.dtype.kind not in "iu" or given.ndim > 1 or not given.size:
            raise InputError("rows must be a list of whole numbers.")
        if given.min() < -count or given.max() >= count:
            raise InputError(f"a row is out of range: {self.trace.name} has {count:,}.")
        return given % count
