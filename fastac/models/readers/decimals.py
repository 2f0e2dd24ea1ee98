"""Compiled reading of a plain decimal, to the same bits as `float`."""

import math
from typing import Any

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

PLUS, MINUS, ZERO, NINE, EXPONENT = b"+-09e"
MAX_POWER = 250
_NIBBLES = 0x0F0F0F0F0F0F0F0F

_inlined = njit(forceinline=True, _nrt=False)


def _ten_to(power: int) -> tuple[float, float]:
    """Twice a float's precision: the nearest float, and what that leaves out."""
    top, bottom = 10 ** max(power, 0), 10 ** max(-power, 0)
    n, d = (top / bottom).as_integer_ratio()
    return n / d, (top * d - n * bottom) / (bottom * d)


HIGH, LOW = np.array([_ten_to(power) for power in range(-MAX_POWER, MAX_POWER + 1)]).T.copy()


@_inlined
def _halves(x: float) -> tuple[float, float]:
    """Veltkamp's split, into parts whose products are exact."""
    scaled = x * 134217729.0
    high = scaled - (scaled - x)
    return high, x - high


@_inlined
def _scaled(head: int, tail: float, power: int) -> float:
    """(head + tail) × 10^power, correctly rounded, or NaN when that is too close to call."""
    if abs(power) > MAX_POWER:
        return math.nan
    x, ten = float(head), HIGH[uint64(MAX_POWER + power)]
    product = x * ten
    (a, b), (c, d) = _halves(x), _halves(ten)
    rest = ((a * c - product) + a * d + b * c) + b * d  # Dekker: just what the product lost
    rest += x * LOW[uint64(MAX_POWER + power)] + (head - int(x) + tail) * ten
    doubt = product * 1e-27
    above = product + (rest + doubt)
    return above if above == product + (rest - doubt) else math.nan


@_inlined
def _eight_digits(data: NDArray[Any], i: int) -> int:
    """The value of the eight bytes from i, all at once; -1 unless all are digits."""
    x = 0
    for k in range(8):
        x |= int(np.int64(data[uint64(i + k)])) << 8 * k
    x ^= 0x3030303030303030
    if (x | ((x & _NIBBLES) + 0x0606060606060606)) & ~_NIBBLES:
        return -1
    x = (x * 10 + (x >> 8)) & 0x00FF00FF00FF00FF
    x = (x * 100 + (x >> 16)) & 0x0000FFFF0000FFFF
    return (x * 10000 + (x >> 32)) & 0xFFFFFFFF


@_inlined
def whole(data: NDArray[Any], i: int, most: int) -> tuple[int, int]:
    """The value of up to `most` digits from i, and where they end."""
    value, stop = 0, i + most
    while ZERO <= data[uint64(i)] <= NINE and i < stop:
        value = value * 10 + (data[uint64(i)] - ZERO)
        i += 1
    return value, i


@_inlined
def decimal(data: NDArray[Any], start: int, mark: int) -> tuple[float, int]:
    """The decimal at `start`, or NaN, and where it ends. It may look eight bytes further."""
    first = data[uint64(start)]
    start += (first == MINUS) | (first == PLUS)
    head, i = whole(data, start, 18)
    tail, power = 0.0, 0
    if data[uint64(i)] == mark:
        start += 1
        i = point = i + 1
        while head < 10**10:
            eight = _eight_digits(data, i)
            if eight < 0:
                break
            head, i = head * 10**8 + eight, i + 8
        while ZERO <= data[uint64(i)] <= NINE and head < 10**17:
            head, i = head * 10 + (data[uint64(i)] - ZERO), i + 1
        power, weight = point - i, 1.0
        while ZERO <= data[uint64(i)] <= NINE:
            weight *= 0.1
            tail, i = tail + weight * (data[uint64(i)] - ZERO), i + 1
    if i == start:
        return math.nan, i
    if data[uint64(i)] | 32 == EXPONENT:
        sign = data[uint64(i + 1)]
        start = i + 1 + ((sign == MINUS) | (sign == PLUS))
        exponent, i = whole(data, start, 4)
        if i == start:
            return math.nan, i
        power += -exponent if sign == MINUS else exponent
    return (1 - 2 * (first == MINUS)) * _scaled(head, tail, power), i
