"""The replicas' state in a file: in two slots, or packed.

Most bytes of a row of words are the same in every replica: the top of a small count, the bottom of
a whole float, and all of a constant. Packed, those are stored once, with the first replica.
"""

import math
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from fastac.trace.raw_io import in_parallel

SLOTS = "checkpoint/state"
FIRST, VARIES, PACKED = "checkpoint/first", "checkpoint/varies", "checkpoint/packed"
_TILE = 1 << 18
"""Words that are worked on at a time."""
_NARROW = 1 << 15
"""HDF5 makes a call for each part of a row, so rows of up to so many bytes are read whole."""


def _spans(end: int, most: int, first: int = 0) -> list[slice]:
    return [slice(at, min(at + most, end)) for at in range(first, end, most)]


def columns_of(field: dict[str, Any]) -> slice:
    """The words of one entry of `state_layout`."""
    return slice(field["offset"], field["offset"] + math.prod(field["shape"]))


def pack(words: NDArray[np.int64], file: h5py.File) -> int:
    """Store words[replica, word], and return the checksum of what was stored."""
    first, changed = words[0], np.zeros_like(words[0])
    groups = _spans(len(words), max(_TILE // len(first), 1))
    size = words[groups[0]].nbytes
    for found in in_parallel(lambda g: np.bitwise_or.reduce(words[g] ^ first), groups, size):
        changed |= found
    varies = changed.view(np.uint8) != 0
    file[FIRST], file[VARIES] = first, (bits := np.packbits(varies))
    packed = file.create_dataset(PACKED, (len(words), np.count_nonzero(varies)), "u1")
    checksum = crc32(bits, crc32(first))

    def squeezed(group: slice) -> tuple[slice, NDArray[np.uint8]]:
        own, spans = words[group].view(np.uint8), _spans(len(varies), 8 * _TILE)
        return group, np.hstack([own[:, span].compress(varies[span], axis=1) for span in spans])

    for group, kept in in_parallel(squeezed, groups if packed.size else (), size):
        packed[group], checksum = kept, crc32(kept, checksum)
    return checksum


class StoredState:
    """One checkpoint's, in an open file."""

    def __init__(self, file: h5py.File, slot: int) -> None:
        self._is_packed = PACKED in file
        self._rows = file[PACKED if self._is_packed else SLOTS]
        self._slot = [] if self._is_packed else [slot]
        self._row_bytes = self._rows.shape[-1] * self._rows.dtype.itemsize
        self.checksum = 0
        """Of all that `through` has read."""
        if self._is_packed:
            self._first, bits = file[FIRST][:], file[VARIES][:]
            self._varies = np.unpackbits(bits).view(bool)
            self.checksum = crc32(bits, crc32(self._first))

    def words(self, replicas: slice, columns: slice) -> NDArray[np.int64]:
        """[replica, word], unchecked."""
        place = self._stored(columns)
        if self._row_bytes > _NARROW:
            return self._unpacked(self._rows[(*self._slot, replicas, place)], columns)
        return np.vstack([self._unpacked(x[:, place], columns) for _, x in self._whole(replicas)])

    def through(self, wanted: list[slice]) -> Iterator[tuple[slice, list[NDArray[np.int64]]]]:
        """Read all of it, and give these columns of a few replicas at a time."""
        places = [*map(self._stored, wanted)]
        for group, rows in self._whole(slice(None)):
            self.checksum = crc32(rows, self.checksum)
            found = zip(places, wanted, strict=True)
            yield group, [self._unpacked(rows[:, place], columns) for place, columns in found]

    def _whole(self, replicas: slice) -> Iterator[tuple[slice, NDArray[Any]]]:
        first, end, _ = replicas.indices(self._rows.shape[-2])
        for group in _spans(end, max(8 * _TILE // (self._row_bytes + 1), 1), first):
            yield group, self._rows[(*self._slot, group)]

    def _stored(self, columns: slice) -> slice:
        if not self._is_packed:
            return columns
        ends = columns.start, columns.stop
        return slice(*(np.count_nonzero(self._varies[: 8 * end]) for end in ends))

    def _unpacked(self, rows: NDArray[Any], columns: slice) -> NDArray[np.int64]:
        if not self._is_packed:
            return rows.copy()  # a view would keep all the other columns
        words = np.tile(self._first[columns], (len(rows), 1))
        words.view(np.uint8)[:, self._varies[8 * columns.start : 8 * columns.stop]] = rows
        return words
