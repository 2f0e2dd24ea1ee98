"""Compiled splitting of the plain rows of a large table.

`split` reads plain decimals and numbered names itself, and any thread may call it. Every other
cell is looked up in a hash table, so that Python is asked about each distinct text once. A block
with anything unusual in it is given up, so no error is worded here.
"""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from fastac.kernels import compiler
from fastac.models.readers.decimals import ZERO, decimal, whole
from fastac.models.readers.header import NAMES, NUMBERS, Header
from fastac.models.readers.naming import MAX_DIGITS

Array = NDArray[Any]

SKIP, TEXT, NAME, NUMBER = range(4)
KINDS = {"note": SKIP, **dict.fromkeys(NAMES, NAME), **dict.fromkeys(NUMBERS, NUMBER)}
NEWLINE, SPACE, QUOTE = b'\n "'
PADDING = 8
REMEMBERED = 2**22
_COMMENT = re.compile(r'^[ "]*#(?!\w)', re.MULTILINE)

# These allocate nothing, and counting references to `data` would take most of their time.
compiled = functools.partial(compiler.compiled, _nrt=False)


@compiled
def _hash(data: Array, start: int, end: int, column: int) -> int:
    mixed = column
    for i in range(start, end):
        mixed = (mixed * 1000003 + data[uint64(i)]) & 0xFFFFFFFF
    return (mixed * 1327217885 >> 24) & 0x7FFFFFFF


@compiled
def _split(
    data: Array, kinds: Array, delimiter: int, mark: int, lines: Array, values: Array, left: Array
) -> tuple[int, int]:
    """Fill `lines` and `values[column, row]`; list other cells in `left`. Returns both counts."""
    i = row = line = n_left = 0
    while i < len(data) - PADDING:
        peek = i
        while data[uint64(peek)] == delimiter or data[uint64(peek)] == SPACE:
            peek += 1
        blank = data[uint64(peek)] == NEWLINE
        for column in range(0 if blank else len(kinds)):
            while data[uint64(i)] == SPACE:
                i += 1
            stop = delimiter
            if data[uint64(i)] == QUOTE:
                stop, i = QUOTE, i + 1
            start, value = i, math.nan
            if kinds[column] == NUMBER:
                value, i = decimal(data, i, mark if mark != stop else -1)
            elif kinds[column] == NAME:
                number, i = whole(data, i, MAX_DIGITS)
                if i == start + 1 or (i > start and data[uint64(start)] != ZERO):
                    value = number
            end = i
            while data[uint64(i)] != stop and data[uint64(i)] != NEWLINE:
                if data[uint64(i)] != SPACE:
                    end, value = i + 1, math.nan
                i += 1
            if stop == QUOTE:
                after = data[uint64(i + 1)]
                if data[uint64(i)] == NEWLINE or (after != delimiter and after != NEWLINE):
                    return -1, 0
                i += 1
            if data[uint64(i)] == delimiter:
                i += 1
            values[column, uint64(row)] = value
            if math.isnan(value) and kinds[column] != SKIP:
                left[n_left, 0], left[n_left, 1] = column, row
                left[n_left, 2], left[n_left, 3] = start, end
                left[n_left, 4] = _hash(data, start, end, column)
                n_left += 1
        while data[uint64(i)] == delimiter or data[uint64(i)] == SPACE:
            i += 1
        if data[uint64(i)] != NEWLINE:
            return -1, 0
        lines[uint64(row)] = line
        i, row, line = i + 1, row + (not blank), line + 1
    return row, n_left


@compiled
def _look_up(
    data: Array, left: Array, slots: Array, pool: Array, texts: Array, known: int, codes: Array
) -> int:
    """Number each cell in `left` by its column and text. Returns how many are known then.

    Text k is `pool[texts[k, 0]:texts[k + 1, 0]]`, in column `texts[k, 1]`.
    """
    # With no branches, this loop fetches from memory many texts at once that the next one needs.
    for cell in range(len(left)):
        codes[cell] = pool[texts[max(slots[left[cell, 4] & (len(slots) - 1)] - 1, 0), 0]]
    for cell in range(len(left)):
        column, start, length = left[cell, 0], left[cell, 2], left[cell, 3] - left[cell, 2]
        slot = left[cell, 4] - 1
        while True:
            slot = (slot + 1) & (len(slots) - 1)
            code = slots[slot] - 1
            if code < 0:
                code, known = known, known + 1
                slots[slot], texts[code, 1] = known, column
                texts[known, 0] = texts[code, 0] + length
                for k in range(length):
                    pool[texts[code, 0] + k] = data[start + k]
                break
            if texts[code, 1] == column and texts[code + 1, 0] - texts[code, 0] == length:
                k = 0
                while k < length and pool[uint64(texts[code, 0] + k)] == data[uint64(start + k)]:
                    k += 1
                if k == length:
                    break
        codes[cell] = code
    return known


class Split(NamedTuple):
    data: Array
    n_lines: int
    lines: Array
    values: Array
    left: Array
    """(column, row, start, end, hash) of each cell that has no value yet."""


class Scanner:
    """Splits blocks of one file, and remembers what the texts in them meant."""

    def __init__(self, header: Header, meanings: Mapping[int, Callable[[str], float]]) -> None:
        self.delimiter, self.meanings = ord(header.delimiter), meanings
        self.kinds = np.array([KINDS.get(role, TEXT) for role in header.roles], np.int8)
        self._forget(0, 0)

    def _forget(self, room: int, length: int) -> None:
        """Start again, with room for this many texts and bytes."""
        self.known = 0
        self.slots = np.zeros(1 << (2 * room).bit_length(), np.int32)
        self.pool = np.empty(length, np.uint8)
        self.texts, self.meant = np.zeros((room + 1, 2), np.int32), np.zeros(room + 1)

    def split(self, text: str, mark: str) -> Split | None:
        """`text` ends in a newline."""
        data = np.frombuffer(text.encode() + bytes(PADDING), np.uint8)
        count = int(np.count_nonzero(data == NEWLINE))
        cells = len(self.kinds) * count
        if ("#" in text and _COMMENT.search(text)) or cells > 2 * len(data):
            return None
        lines, left = np.empty(count, np.int32), np.empty((cells, 5), np.int32)
        values = np.empty((len(self.kinds), count))
        rows, n_left = _split(
            data, self.kinds, self.delimiter, ord(mark) if mark else -1, lines, values, left
        )
        return (
            Split(data, count, lines[:rows], values[:, :rows], left[:n_left]) if rows > 0 else None
        )

    def complete(self, split: Split) -> bool:
        """Fill in the cells that were left, and say whether each meant something."""
        data, left = split.data, split.left
        room, length = self.known + len(left), self.texts[self.known, 0] + len(data)
        if room >= len(self.meant) or length > len(self.pool):
            self._forget(min(8 * room, REMEMBERED + len(left)), min(8 * int(length), 2**28))
        first, codes = self.known, np.empty(len(left), np.int32)
        self.known = _look_up(data, left, self.slots, self.pool, self.texts, first, codes)
        cuts, columns = self.texts[first : self.known + 1].T.tolist()
        for k, column in enumerate(columns[:-1]):
            try:
                meant = self.meanings[column](str(self.pool.data[cuts[k] : cuts[k + 1]], "utf-8"))
            except ValueError:
                meant = math.nan
            self.meant[first + k] = meant
        split.values[left[:, 0], left[:, 1]] = values = self.meant.take(codes)
        return not np.isnan(values).any()
