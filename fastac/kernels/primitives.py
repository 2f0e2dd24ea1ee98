"""The few operations that rules need and Python has no operator for.

These bodies say what each means. The compiler has an instruction for most of them.
"""

import math
import struct
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
"""The annotation for an array of floats, as in `stock: fastac.Floats = fastac.Array(...)`."""
Integers: TypeAlias = NDArray[np.int64]
"""The annotation for an array of whole numbers, such as an `Array` with `integer=True`."""
Point: TypeAlias = tuple[float, ...]
"""A continuous state or action."""

T = TypeVar("T")
N = TypeVar("N", int, float)


def where(test: bool, x: T, y: T) -> T:
    """Return `x` if `test` holds, and otherwise `y`.

    Unlike `x if test else y`, it works out both. That is quicker when they are cheap and the test
    is hard to predict.
    """
    return x if test else y


def maximum(x: N, y: N) -> N:
    """Return the greater of two numbers, or `y` if either is NaN."""
    return where(x > y, x, y)


def minimum(x: N, y: N) -> N:
    """Return the lesser of two numbers, or `y` if either is NaN."""
    return where(x < y, x, y)


def sqrt(x: float) -> float:
    """Return the square root. Below 0 it is NaN, where `math.sqrt` would raise."""
    return math.sqrt(x) if x >= 0 else math.nan


def floor(x: float) -> float:
    """Round down to a whole number. The result is a float, where `math.floor` gives an int."""
    return float(np.floor(x))


def fma(x: float, y: float, z: float) -> float:
    """Return `x * y + z` with a single rounding, which most processors do in one instruction."""
    try:
        (a, b), (c, d), (e, f) = (float(each).as_integer_ratio() for each in (x, y, z))
        return (a * c * f + e * b * d) / (b * d * f) or x * y + z  # which has the sign of a 0
    except (OverflowError, ValueError):
        return z if math.isfinite(x) and math.isfinite(y) and math.isinf(z) else x * y + z


def halves(words: Integers) -> NDArray[Any]:
    """A whole Array of one axis, as room for twice as many float32s."""
    return np.asarray(words).view(np.float32)


def single_product(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """`a @ b` for matrices of float32. Each term in turn is added with a single rounding."""
    sums = np.zeros((len(a), b.shape[1]), np.float32)
    for column, row in zip(a.T.astype(float), b, strict=True):
        exact = np.outer(column, row)
        near = exact + sums
        lost = (exact - (near - (part := near - exact))) + (sums - part)
        # Rounded to an odd last bit, a sum can be rounded again unharmed (Boldo and Melquiond).
        moves = (abs(lost) > 0) & (near.view(np.int64) & 1 == 0)
        sums = np.where(moves, np.nextafter(near, np.copysign(np.inf, lost)), near).astype("f4")
    return sums


def to_index(x: float) -> int:
    """Turn a float from 0 up to 2**31 into an index by dropping its fraction, as `int` does."""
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
