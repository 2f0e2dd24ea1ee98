"""The few operations that rules need and Python has no operator for.

These bodies say what each means. The compiler has an instruction for most of them.
"""

import math
import struct
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Point: TypeAlias = tuple[float, ...]
"""A continuous state or action."""

T = TypeVar("T")
N = TypeVar("N", int, float)


def where(test: bool, x: T, y: T) -> T:
    """`x if test else y` with both worked out, so that there is no branch to guess wrongly."""
    return x if test else y


def maximum(x: N, y: N) -> N:
    """x if x > y, else y: so y when either is NaN."""
    return where(x > y, x, y)


def minimum(x: N, y: N) -> N:
    """x if x < y, else y: so y when either is NaN."""
    return where(x < y, x, y)


def sqrt(x: float) -> float:
    """NaN below 0, where `math.sqrt` raises."""
    return math.sqrt(x) if x >= 0 else math.nan


def floor(x: float) -> float:
    """As a float, where `math.floor` gives an int."""
    return float(np.floor(x))


def fma(x: float, y: float, z: float) -> float:
    """x * y + z, rounded once."""
    try:
        (a, b), (c, d), (e, f) = (float(each).as_integer_ratio() for each in (x, y, z))
        return (a * c * f + e * b * d) / (b * d * f) or x * y + z  # which has the sign of a 0
    except (OverflowError, ValueError):
        return z if math.isfinite(x) and math.isfinite(y) and math.isinf(z) else x * y + z


def to_index(x: float) -> int:
    """`int`. In fastac's own rules it is unchecked and faster, for x from 0 up to 2**31."""
    return int(x) if math.isfinite(x) else 0


def wrapped(n: int) -> int:
    """The low 64 bits, signed: all that compiled code keeps of an integer."""
    return (int(n) + 2**63) % 2**64 - 2**63


def shift_right(n: int, places: int) -> int:
    """A logical shift of 64 bits. `>>` keeps the sign."""
    return (int(n) % 2**64) >> places


def to_bits(x: float) -> int:
    return int(struct.unpack("q", struct.pack("d", x))[0])


def from_bits(n: int) -> float:
    return float(struct.unpack("d", struct.pack("q", wrapped(n)))[0])


def rarely(test: bool) -> bool:
    """The test, with a hint that it seldom holds: the processor then runs ahead of it."""
    return test


def alone() -> bool:
    """Whether this replica has no others beside it in SIMD lanes. No result may depend on it."""
    return True


def spans(length: int) -> Any:
    """`range`, for a loop whose rounds are independent. On one lane it gives slices, as vectors."""
    return range(length)


def prefetch(table: NDArray[Any], row: int) -> None:
    """A hint that this row of a large table will soon be read. The row need not exist."""
