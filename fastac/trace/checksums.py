"""A history's checksums: how it is cut into pieces, and reading only pieces that are sound.

A piece is `count` neighbours along one axis, whole in the axes after it, so it lies in one stretch
of the file. Each has a CRC-32 in `checkpoint/sums`. Where a piece holds several rows, the last one
is still growing, and its CRC-32 is in the checkpoint's header.
"""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from fastac.trace.raw_io import PIECE_BYTES

SUMS = "checkpoint/sums"
LARGEST = 1 << 16
"""Bytes in a piece: what has to be read for one number, and what one flipped bit spoils."""
FEW = 1024
"""Up to this many rows, no piece holds more than one."""


class Cut(NamedTuple):
    """How one history is cut."""

    axis: int
    size: int
    """Of a piece, along `axis`."""
    first: int
    """Where its checksums begin."""
    axes: Sequence[str]

    @classmethod
    def of(cls, shape: tuple[int, ...], itemsize: int, first: int, axes: Sequence[str]) -> "Cut":
        inner = [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        axis = next(axis for axis, size in enumerate(inner) if size <= LARGEST)
        most = LARGEST // max(inner[axis], 1)
        return cls(axis, most if axis else min(-(-shape[0] // FEW), max(most // 4, 1)), first, axes)

    def along(self, shape: tuple[int, ...]) -> int:
        return -(-shape[self.axis] // self.size)

    def pieces(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape[: self.axis]) * self.along(shape)

    def sums(self, row: int, rows: NDArray[Any], tail: int) -> tuple[int, list[int]]:
        """Where the checksums of these rows go, and what they are. `tail` is the last so far."""
        length = self.size * rows.strides[self.axis]
        if self.axis:
            slabs = rows.reshape(-1, *rows.shape[self.axis :])
            found = [each for slab in slabs for each in _sums(_bytes(slab), length)]
            return self.first + row * (len(found) // len(rows)), found
        data, rest = _bytes(rows), -row % self.size * rows.strides[0]
        head = [crc32(data[:rest], tail)] if rest else []
        return self.first + row // self.size, head + _sums(data[rest:], length)


def _bytes(values: NDArray[Any]) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


def _sums(data: memoryview, length: int) -> list[int]:
    return [crc32(data[at : at + length]) for at in range(0, len(data), length or 1)]


def whole_sum(values: NDArray[Any]) -> int:
    """Of a dataset that never changes."""
    if values.dtype.kind in "OU":
        return crc32(json.dumps(values.tolist()).encode())
    return crc32(_bytes(np.ascontiguousarray(values)))


class Checked:
    """An open history. Index it as h5py's: by integers, forward slices and one sorted array."""

    def __init__(
        self,
        dataset: Any,
        cut: Cut,
        rows: int,
        tail: int,
        damaged: Callable[[list[int]], Exception],
    ) -> None:
        self._dataset, self._sums = dataset, dataset.file[SUMS]
        self._cut, self._tail, self._damaged = cut, tail, damaged
        self.shape: tuple[int, ...] = (rows, *dataset.shape[1:])

    def __getitem__(self, key: Any) -> NDArray[Any]:
        keys = [*key] if isinstance(key, tuple) else [key]
        keys += [slice(None)] * (len(self.shape) - len(keys))
        single = tuple(i for i, k in enumerate(keys) if np.ndim(k) == 0 and type(k) is not slice)
        keys = [slice(k, k + 1) if i in single else k for i, k in enumerate(keys)]
        wanted = [
            range(length)[k] if isinstance(k, slice) else k
            for k, length in zip(keys, self.shape, strict=True)
        ]
        found = np.empty([*map(len, wanted)], self._dataset.dtype)
        axis, bad = self._cut.axis, set[int]()
        for place in np.ndindex(found.shape[:axis]) if found.size else ():
            outer = tuple(int(own[i]) for own, i in zip(wanted, place, strict=False))
            for span, start, end, chosen in self._stretches(wanted[axis]):
                block = self._dataset[(*outer, slice(start, end))]
                bad.update(self._unsound(block, outer, start))
                found[(*place, span)] = block[chosen][(slice(None), *keys[axis + 1 :])]
        if bad:
            raise self._damaged(sorted(bad))
        return found.squeeze(single)

    def _stretches(self, wanted: Any) -> Iterator[tuple[slice, int, int, Any]]:
        """Runs of whole pieces: which of `wanted` each holds, its ends, and their places in it."""
        axis, size = self._cut.axis, self._cut.size
        inner = self._dataset.dtype.itemsize * math.prod(self.shape[axis + 1 :])
        most, is_range = PIECE_BYTES // 16 // (inner * size), isinstance(wanted, range)
        if is_range and wanted.step == 1:
            edges = [*range(-wanted.start % (most * size), len(wanted), most * size)]
        else:
            pieces = np.asarray(wanted) // size
            edges = [
                *np.flatnonzero((np.diff(pieces) > 1) | np.diff(pieces // most).astype(bool)) + 1
            ]
        for low, high in itertools.pairwise(sorted({0, *edges, len(wanted)})):
            first, last = int(wanted[low]), int(wanted[high - 1])
            start, end = first // size * size, min((last // size + 1) * size, self.shape[axis])
            evenly = is_range and slice(first - start, last - start + 1, wanted.step)
            yield slice(low, high), start, end, evenly or wanted[low:high] - start

    def _unsound(self, block: NDArray[Any], outer: tuple[int, ...], start: int) -> list[int]:
        """The rows that a piece of this block spoils."""
        axis, size, first, _ = self._cut
        found = _sums(_bytes(block), size * block[0].nbytes)
        slab = int(np.ravel_multi_index(outer, self.shape[:axis])) if axis else 0
        at = first + slab * self._cut.along(self.shape) + start // size
        stored = self._sums[at : at + len(found)].tolist()
        if not axis and start + len(block) == self.shape[0]:
            stored[-1] = self._tail
        if stored == found:
            return []
        if axis:
            return [outer[0]]
        rows = range(start, start + len(block))
        return [row for i, row in enumerate(rows) if stored[i // size] != found[i // size]]


def listed_rows(rows: list[int]) -> str:
    """As "row 3 does" or "rows 3 to 5, 9 do"."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    spans = [f"{run[0]}" + f" to {run[-1]}" * (len(run) > 1) for run in runs[:10]]
    text = ", ".join(spans) + " and more" * (len(runs) > 10)
    return f"rows {text} do" if len(rows) > 1 else f"row {text} does"
