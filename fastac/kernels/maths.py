"""exp, log, powers, sine, cosine and arctangent as short polynomials.

The C library's work on one number at a time, and differ in the last bit from one machine to the
next.
"""

import math
from math import inf, nan

from fastac.kernels.primitives import (
    floor,
    fma,
    from_bits,
    maximum,
    minimum,
    rarely,
    shift_right,
    to_bits,
    where,
)

TINY = 2.0**-1022
"""The smallest normal number. Arithmetic below it is slow, so these functions treat it as 0."""
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_LN2, _LN2_REST = math.log(2), 2.3190468138462996e-17
_HALF_PI, _HALF_PI_REST = math.pi / 2, 6.123233995736766e-17
_ROOT_HALF = 0x3FE6A09E667F3BCD  # the bits of sqrt(1/2)

_TWICE_EXP = tuple(2 / math.factorial(i) for i in range(14))
_ATANH = tuple(2 / (2 * i + 3) for i in range(9))
_SIN = tuple((-1) ** (i + 1) / math.factorial(2 * i + 3) for i in range(7))
_COS = tuple((-1) ** i / math.factorial(2 * i) for i in range(9))
_ATAN = tuple((-1) ** i / (2 * i + 1) for i in range(20))


def clip(x: float, low: float, high: float) -> float:
    """Return `x` held between `low` and `high`. NaN stays NaN."""
    return minimum(high, maximum(low, x))


def polynomial(x: float, terms: tuple[float, ...]) -> float:
    """The sum of terms[i] * x**i by Estrin's scheme, whose chain is log2(degree) long."""
    for _ in range((len(terms) - 1).bit_length()):
        even = len(terms) - len(terms) % 2
        terms = (*(fma(terms[i + 1], x, terms[i]) for i in range(0, even, 2)), *terms[even:])
        x *= x
    return terms[0]


def _exp_factors(x: float) -> tuple[float, float]:
    """For |x| up to 707. The second is a power of 2, so their product is exact."""
    rounded = fma(x, 1 / _LN2, _ROUNDER)
    twos = rounded - _ROUNDER
    rest = fma(twos, -_LN2_REST, fma(twos, -_LN2, x))
    # Twice the series times half the power, so that 2**1024 is never formed.
    return polynomial(rest, _TWICE_EXP), from_bits((to_bits(rounded) + 1022) << 52)


def exp_negative(x: float) -> float:
    """`exp` for x up to 0, where -inf is too common for a branch."""
    series, scale = _exp_factors(x)
    return where(x < -707.0, 0.0, series * scale)


def exp(x: float) -> float:
    """Return e to the power `x`, quickly and with the same bits on every machine.

    It is within 4 units in the last place. It is 0 below -707, and infinite above 709.782.
    """
    series, scale = _exp_factors(x)
    value = series * scale
    if rarely(not abs(x) <= 707.0):
        value = where(x < -707.0, 0.0, where(x <= 709.782, value, x * inf))
    return value


def logistic(x: float) -> float:
    """1 / (1 + exp(-x)), to the bit, with one operation fewer."""
    total = fma(*_exp_factors(-x), 1.0)
    if rarely(not abs(x) <= 707.0):
        total = 1.0 + exp(-x)
    return 1.0 / total


def log_positive(x: float) -> float:
    """`log` for callers who know that x is finite and at least TINY."""
    shifted = to_bits(x) + (0x3FF0000000000000 - _ROOT_HALF)
    twos = from_bits(shift_right(shifted, 52) | 0x4330000000000000) - (2.0**52 + 1023)
    mantissa = from_bits((shifted & 0xFFFFFFFFFFFFF) + _ROOT_HALF)  # in [sqrt(1/2), sqrt(2))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return fma(twos, _LN2, s * fma(s * s, polynomial(s * s, _ATANH), 2.0))


def log(x: float) -> float:
    """Return the natural logarithm, quickly and with the same bits on every machine.

    It is within 4 units in the last place. It is -inf from 0 up to 2.2e-308, and NaN below 0.
    """
    beyond = where(x >= TINY, inf, where(x >= 0.0, -inf, nan))
    return where((x >= TINY) & (x < inf), log_positive(x), beyond)


def log1p(x: float) -> float:
    """log(1 + x) for x above -1, with its digits kept near 0."""
    rounded = 1.0 + x
    return x if rounded == 1.0 else log(rounded) * x / (rounded - 1.0)


def power(x: float, y: float) -> float:
    """Return `x**y`, quickly and with the same bits on every machine.

    Its relative error is about 4e-16 times (1 + |y log x|).
    """
    exponent = y * log(abs(x))
    # A geometric schedule is 0 for most of a long run.
    size = where(y == 0.0, 1.0, 0.0 if exponent < -707.0 else exp(exponent))
    sign = where(y == 2.0 * floor(0.5 * y), 1.0, where(y == floor(y), -1.0, nan))
    return where(x < 0.0, sign * size, size)


def sin_cos(x: float) -> tuple[float, float]:
    """Return the sine and the cosine, quickly and with the same bits on every machine.

    Each is within 4e-16 of the truth for |x| up to 1e9.
    """
    rounded = fma(x, 1 / _HALF_PI, _ROUNDER)
    quarters = rounded - _ROUNDER
    rest = fma(quarters, -_HALF_PI_REST, fma(quarters, -_HALF_PI, x))
    square = rest * rest
    sin, cos = fma(rest * square, polynomial(square, _SIN), rest), polynomial(square, _COS)
    quadrant = to_bits(rounded)
    # They trade places in odd quadrants. On one lane `where` would be a branch, and a coin's toss.
    swap = (to_bits(sin) ^ to_bits(cos)) & -(quadrant & 1)
    return (
        from_bits(to_bits(sin) ^ ((quadrant & 2) << 62) ^ swap),
        from_bits(to_bits(cos) ^ (((quadrant + 1) & 2) << 62) ^ swap),
    )


def atan2(y: float, x: float) -> float:
    """The angle of the point (x, y), within 1e-15, at a distance from 1e-300 to 1e300."""
    small, large = minimum(abs(x), abs(y)), maximum(abs(x), abs(y))
    is_wide = small > (2.0**0.5 - 1) * large  # then turn back by an eighth, to shorten the series
    tan = where(is_wide, small - large, small) / where(is_wide, small + large, large)
    angle = fma(tan, polynomial(tan * tan, _ATAN), where(is_wide, _HALF_PI / 2, 0.0))
    angle = where(abs(y) > abs(x), _HALF_PI - angle, angle)
    angle = where(x < 0.0, math.pi - angle, angle)
    return where(y < 0.0, -angle, angle)
