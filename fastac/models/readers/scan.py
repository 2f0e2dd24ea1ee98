"""Compiled splitting of the plain rows of a large table.

It reads plain decimals itself, to the same bits as `float`. Every other cell is looked up in a
hash table, so that Python is asked about each distinct text once. It gives up on a block with
anything unusual in it, and so never words an error.
"""

import math
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fastac.models.readers.header import Header

Array = NDArray[Any]

SKIP, TEXT, NUMBER = range(3)
NEWLINE, SPACE, QUOTE, PLUS, MINUS, ZERO, NINE, EXPONENT = b'\n "+-09e'
_COMMENT = re.compile(r'^[ "]*#(?!\w)', re.MULTILINE)
MAX_POWER = 250
# Powers of ten to twice a float's precision: the nearest float, and what that leaves out.
_TENS = [Fraction(10) ** power for power in range(-MAX_POWER, MAX_POWER + 1)]
HIGH = np.array([float(ten) for ten in _TENS])
LOW = np.array([float(ten - Fraction(float(ten))) for ten in _TENS])


@njit(inline="always")
def _halves(x: float) -> tuple[float, float]:
    """Veltkamp's split, into parts whose products are exact."""
    scaled = x * 134217729.0
    high = scaled - (scaled - x)
    return high, x - high


@njit(inline="always")
def _scaled(head: float, tail: float, tail_digits: int, power: int) -> float:
    """(head.tail) × 10^power, correctly rounded, or NaN when that is too close to call."""
    if abs(power) > MAX_POWER - 15:
        return math.nan
    if tail == 0 and abs(power) <= 22:  # both numbers are exact, so there is one rounding
        ten = HIGH[MAX_POWER + abs(power)]
        return head / ten if power < 0 else head * ten
    ten = HIGH[MAX_POWER + power]
    product = head * ten
    (a, b), (c, d) = _halves(head), _halves(ten)
    rest = ((a * c - product) + a * d + b * c) + b * d  # Dekker: just what the product lost
    rest += head * LOW[MAX_POWER + power] + tail * HIGH[MAX_POWER + power - tail_digits]
    doubt = product * 1e-27
    above = product + (rest + doubt)
    return above if above == product + (rest - doubt) else math.nan


@njit(inline="always")
def _decimal(data: Array, i: int, mark: int) -> tuple[float, int]:
    """The decimal that starts at i, or NaN, and where it ends."""
    sign = -1.0 if data[i] == MINUS else 1.0
    i += data[i] == MINUS or data[i] == PLUS
    start, after_mark, head, tail, tail_digits, power = i, 0, 0, 0, 0, 0
    while True:
        if ZERO <= data[i] <= NINE:
            if head < 10**14:
                head = head * 10 + (data[i] - ZERO)
                power -= after_mark
            else:
                power += 1 - after_mark
                if tail_digits < 15:
                    tail = tail * 10 + (data[i] - ZERO)
                    tail_digits += 1
        elif data[i] == mark and not after_mark:
            after_mark = 1
        else:
            break
        i += 1
    if i == start + after_mark:
        return math.nan, i
    if data[i] | 32 == EXPONENT:
        direction = -1 if data[i + 1] == MINUS else 1
        i += 1 + (data[i + 1] == MINUS or data[i + 1] == PLUS)
        start, exponent = i, 0
        while ZERO <= data[i] <= NINE and i < start + 4:
            exponent = exponent * 10 + (data[i] - ZERO)
            i += 1
        if i == start:
            return math.nan, i
        power += direction * exponent
    return sign * _scaled(float(head), float(tail), tail_digits, power), i


@njit(cache=True, nogil=True, error_model="numpy")
def _scan(
    data: Array,
    kinds: Array,
    delimiter: int,
    mark: int,
    memory: tuple[Array, Array, Array, Array],
    known: int,
    out: tuple[Array, Array, Array],
) -> tuple[int, int]:
    """Fill `out` from text that ends in a newline. Returns rows (-1: gave up) and texts known."""
    slots, pool, ends, owners = memory
    lines, values, codes = out
    i = row = line = 0
    while i < len(data):
        peek = i
        while data[peek] == delimiter or data[peek] == SPACE:
            peek += 1
        blank = data[peek] == NEWLINE
        for column in range(0 if blank else len(kinds)):
            while data[i] == SPACE:
                i += 1
            quote = data[i] == QUOTE
            stop = QUOTE if quote else delimiter
            start = i = i + quote
            value = math.nan
            if kinds[column] == NUMBER:
                value, i = _decimal(data, i, mark if mark != stop else -1)
            plain = i
            while data[i] != stop and data[i] != NEWLINE:
                i += 1
            end = i
            while end > start and data[end - 1] == SPACE:
                end -= 1
            if quote:
                if data[i] == NEWLINE or (data[i + 1] != delimiter and data[i + 1] != NEWLINE):
                    return -1, known
                i += 1
            i += data[i] == delimiter
            values[column, row], codes[column, row] = value, -1
            if kinds[column] == SKIP or (end == plain and not math.isnan(value)):
                continue

            slot = column
            for k in range(start, end):
                slot = (slot * 1000003 + data[k]) & 0xFFFFFFFF
            slot = (slot * 1327217885 >> 24) & (len(slots) - 1)
            while True:
                code = slots[slot] - 1
                if code < 0:
                    code, known = known, known + 1
                    slots[slot], owners[code] = known, column
                    ends[known] = ends[code] + end - start
                    for k in range(end - start):
                        pool[ends[code] + k] = data[start + k]
                    break
                if owners[code] == column and ends[code + 1] - ends[code] == end - start:
                    k = 0
                    while k < end - start and pool[ends[code] + k] == data[start + k]:
                        k += 1
                    if k == end - start:
                        break
                slot = (slot + 1) & (len(slots) - 1)
            codes[column, row] = code
        while data[i] == delimiter or data[i] == SPACE:
            i += 1
        if data[i] != NEWLINE:
            return -1, known
        if not blank:
            lines[row] = line
            row += 1
        i += 1
        line += 1
    return row, known


class Scanner:
    """Splits blocks of one file, and remembers what the texts in them meant."""

    def __init__(
        self,
        header: Header,
        meanings: Mapping[int, Callable[[str], float]],
        numeric: list[int],
        size: int,
    ) -> None:
        self.delimiter, self.meanings = ord(header.delimiter), meanings
        self.kinds = np.full(len(header.roles), SKIP, np.int8)
        self.kinds[list(meanings)] = TEXT
        self.kinds[numeric] = NUMBER
        self.room = min(size // 8, 2**22)
        self._forget(0, 0)

    def _forget(self, room: int, length: int) -> None:
        self.known = 0
        self.slots = np.zeros(1 << (2 * room).bit_length(), np.int32)
        self.pool = np.empty(length, np.uint8)
        self.ends, self.owners = np.zeros((2, room + 1), np.int32)
        self.meant = np.zeros(room + 1)

    def scan(self, text: str, mark: str) -> tuple[int, Array, dict[int, Array]] | None:
        """The number of lines, each row's line and each column's values; None to give up."""
        data = np.frombuffer(text.encode(), np.uint8)
        count = int(np.count_nonzero(data == NEWLINE))
        shape = len(self.kinds), count
        # Comments need more thought than a row gets here, and so does a block of mostly nothing.
        most = math.prod(shape)
        if ("#" in text and _COMMENT.search(text)) or most > 2 * len(data):
            return None
        if self.known + most >= len(self.meant) or self.ends[self.known] + len(data) > len(
            self.pool
        ):
            self._forget(self.room + most, 16 * self.room + len(data))
        out = np.empty(count, np.int32), np.empty(shape), np.empty(shape, np.int32)
        memory, before = (self.slots, self.pool, self.ends, self.owners), self.known
        rows, self.known = _scan(
            data, self.kinds, self.delimiter, ord(mark) if mark else -1, memory, before, out
        )
        self._ask(before)
        if rows < 0:
            return None
        lines, values, codes = (array[..., :rows] for array in out)
        columns = {
            i: np.where(codes[i] < 0, values[i], self.meant[codes[i]]) for i in self.meanings
        }
        return None if any(np.isnan(c).any() for c in columns.values()) else (count, lines, columns)

    def _ask(self, first: int) -> None:
        ends = self.ends[first : self.known + 1]
        pool, cuts = self.pool[ends[0] : ends[-1]].tobytes(), (ends - ends[0]).tolist()
        for k, column in enumerate(self.owners[first : self.known].tolist()):
            try:
                meant = self.meanings[column](pool[cuts[k] : cuts[k + 1]].decode())
            except ValueError:
                meant = math.nan
            self.meant[first + k] = meant
