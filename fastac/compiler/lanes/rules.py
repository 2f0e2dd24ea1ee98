"""What Python and NumPy do, written in the part of Python that compiles to instructions."""

import math
from typing import Any

import numpy as np

from fastac.kernels import algebra
from fastac.kernels.primitives import floor, fma, rarely, to_bits, where

_EXACT = 2**52


def by_float_division(a: int, b: int) -> int:
    """a // b. No processor divides vectors of ints, and below 2**52 floats give the same."""
    if rarely((abs(1.0 * a) >= _EXACT) | (abs(1.0 * b) >= _EXACT)):
        return by_division(a, b)
    return truncated(floor(a / b))


def by_division(a: int, b: int) -> int:
    quotient = quotient_of(a, b)
    rest = (a - quotient * b) & (2**63 - 1)  # masked, it is spared the check for overflow
    return quotient - ((rest != 0) & ((a ^ b) < 0))


def quotient_of(a: int, b: int) -> int:
    """Rounded towards 0: the processor's instruction."""
    raise NotImplementedError


def truncated(x: float) -> int:
    """`int`, unchecked: the processor's instruction."""
    raise NotImplementedError


def float_divmod(a: float, b: float) -> tuple[float, float]:
    """Step for step as CPython's, but that x // 0.0 is infinite and x % 0.0 is NaN."""
    whole = np.trunc(a / b)
    rest = fma(-whole, b, a)  # fmod's exact result, unless the quotient was rounded up
    if rarely(not (abs(whole) < _EXACT) & (abs(b) < math.inf) & (rest * np.sign(a) >= 0.0)):
        rest = np.fmod(a, b)
    wrong_side = (rest != 0.0) & ((b < 0.0) != (rest < 0.0))
    share = (a - rest) / b - wrong_side
    below = floor(share)
    quotient = where(share == 0.0, math.copysign(0.0, a / b), below + (share - below > 0.5))
    rest = where(rest == 0.0, math.copysign(0.0, b), where(wrong_side, rest + b, rest))
    return where(b == 0.0, a / b, quotient), rest


def fmod(a: float, b: float) -> float:
    """The C library's, which is exact, for a GPU: long division, in which nothing is rounded."""
    rest, part = abs(a), abs(b)
    if not (rest < math.inf and part > 0.0):
        return math.nan
    while 2.0 * part <= rest:
        part *= 2.0
    while rest >= abs(b):
        rest, part = where(rest >= part, rest - part, rest), 0.5 * part
    return math.copysign(rest, a)


def shift_left(a: int, places: int) -> int:
    if places < 0:
        raise ValueError("negative shift count")
    found = where(places < 64, unchecked_left(a, places & 63), 0)
    if found >> places != a:
        raise OverflowError("the result has more than 64 bits")
    return found


def unchecked_left(a: int, places: int) -> int:
    raise NotImplementedError


def shift_signed(a: int, places: int) -> int:
    if places < 0:
        raise ValueError("negative shift count")
    return unchecked_right(a, min(places, 63))


def unchecked_right(a: int, places: int) -> int:
    raise NotImplementedError


def _divmod(a: Any, b: Any) -> tuple[Any, Any]:
    return a // b, a % b


def _round(number: Any, ndigits: None = None) -> int:
    if ndigits is not None:
        raise NotImplementedError("it rounds to a number of digits")
    return int(np.rint(number)) if isinstance(number, float) else int(number)


def _floor(x: Any) -> int:
    return int(np.floor(x))


def _ceil(x: Any) -> int:
    return int(np.ceil(x))


def _trunc(x: Any) -> int:
    return int(x)


def _sqrt(x: float) -> float:
    if x < 0:
        raise ValueError("math domain error")
    return np.sqrt(x)


def _modf(x: float) -> tuple[float, float]:
    whole = 1.0 * np.trunc(x)
    return math.copysign(where(math.isinf(x), 0.0, x - whole), x), whole


def _isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    gap = abs(a - b)
    return a == b or (gap < math.inf and gap <= max(rel_tol * abs(a), rel_tol * abs(b), abs_tol))


def _gcd(a: int, b: int) -> int:
    a, b = abs(a), abs(b)
    while b:
        a, b = b, a % b
    return a


def _lcm(a: int, b: int) -> int:
    return abs(a // _gcd(a, b) * b) if a and b else 0


def _isqrt(n: int) -> int:
    root = int(math.sqrt(n))
    return root - (root * root > n)


def _perm(n: int, k: int | None = None) -> int:
    count, result = n if k is None else k, 1
    if n < 0 or count < 0:
        raise ValueError("it needs whole numbers from 0 up")
    for i in range(count if count <= n else 0):
        result *= n - i
    return result if count <= n else 0


def _comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("it needs whole numbers from 0 up")
    result = 1
    for i in range(1, min(k, n - k) + 1):
        shared = _gcd(result, i)
        result = result // shared * ((n - i + 1) // (i // shared))
    return result if k <= n else 0


def _least(items: Any) -> Any:
    best = items[0]
    for i in range(1, len(items)):
        best = min(best, items[i])
    return best


def _greatest(items: Any) -> Any:
    best = items[0]
    for i in range(1, len(items)):
        best = max(best, items[i])
    return best


def best_by(items: Any, key: Any, beats: Any) -> Any:
    """`min` or `max` with a key."""
    best = items[0]
    score = key(best)
    for i in range(1, len(items)):
        if beats(found := key(items[i]), score):
            best, score = items[i], found
    return best


def _any(items: Any) -> bool:
    found = False
    for item in items:
        found |= bool(item)
    return found


def _all(items: Any) -> bool:
    found = True
    for item in items:
        found &= bool(item)
    return found


def contains(items: Any, wanted: Any) -> bool:
    found = False
    for item in items:
        found |= item == wanted
    return found


def _reduction(rule: Any) -> Any:
    return lambda a, axis=None: algebra.along(rule, a, axis)


def _outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)


def _cumsum(a: Any) -> Any:
    return algebra.running_totals(np.ravel(a))


def _diag(v: Any) -> Any:
    v = np.asarray(v)
    found = np.zeros((len(v), len(v)) if v.ndim == 1 else min(v.shape), v.dtype)
    for i in range(len(found)):
        found[(i, i) if v.ndim == 1 else i] = v[i if v.ndim == 1 else (i, i)]
    return found


def _searchsorted(a: Any, v: Any, side: str = "left") -> int:
    return np.sum(np.asarray(a) < 1 * v if side == "left" else np.asarray(a) <= 1 * v)


def _concatenate(arrays: Any) -> Any:
    return np.array([item for array in arrays for item in array])


def _fill(a: Any, value: Any) -> None:
    a[...] = value


def _index(items: Any, wanted: Any) -> int:
    for i in range(len(items)):
        if items[i] == wanted:
            return i
    raise ValueError("the value is not in the list")


def _count(items: Any, wanted: Any) -> int:
    return sum(item == wanted for item in items)


OF_SEQUENCES: dict[Any, Any] = {min: _least, max: _greatest}
METHODS: dict[str, Any] = {
    "fill": _fill,
    "index": _index,
    "count": _count,
    "flatten": lambda a: np.ravel(a).copy(),
    "astype": lambda a, dtype: np.array(a, dtype),
    "reshape": lambda a, *shape: np.reshape(a, shape[0] if len(shape) == 1 else shape),
}
"""Any other method of an array is NumPy's function of that name."""

FUNCTIONS: dict[Any, Any] = {
    divmod: _divmod,
    round: _round,
    any: _any,
    all: _all,
    math.floor: _floor,
    math.ceil: _ceil,
    math.trunc: _trunc,
    math.sqrt: _sqrt,
    math.modf: _modf,
    math.isclose: _isclose,
    math.gcd: _gcd,
    math.lcm: _lcm,
    math.isqrt: _isqrt,
    math.factorial: _perm,
    math.perm: _perm,
    math.comb: _comb,
    np.max: _reduction(lambda x: algebra.top(x, 1)[1]),
    np.min: _reduction(lambda x: algebra.top(x, -1)[1]),
    np.argmax: _reduction(lambda x: algebra.top(x, 1)[0]),
    np.argmin: _reduction(lambda x: algebra.top(x, -1)[0]),
    np.any: _reduction(_any),
    np.all: _reduction(_all),
    np.count_nonzero: _reduction(lambda x: algebra.total(x != 0)),
    np.outer: _outer,
    np.cumsum: _cumsum,
    np.diag: _diag,
    np.searchsorted: _searchsorted,
    np.concatenate: _concatenate,
}
FUNCTIONS |= {np.amax: FUNCTIONS[np.max], np.amin: FUNCTIONS[np.min]}


def _maximum(a: Any, b: Any) -> Any:
    return where((a > b) | (a != a), a, b)


def _minimum(a: Any, b: Any) -> Any:
    return where((a < b) | (a != a), a, b)


def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    a = a if a_min is None else max(a, a_min)
    return a if a_max is None else min(a, a_max)


def _sign(x: Any) -> Any:
    return where(x > 0, 1, where(x < 0, -1, 0 * abs(x)))


ENTRYWISE: dict[Any, Any] = {
    np.maximum: _maximum,
    np.minimum: _minimum,
    np.sign: _sign,
    np.where: lambda test, x, y: where(bool(test), x, y),
    np.square: lambda x: x * x,
    np.logical_and: lambda a, b: bool(a) & bool(b),
    np.logical_or: lambda a, b: bool(a) | bool(b),
    np.logical_not: lambda x: not x,
    np.signbit: lambda x: to_bits(x) < 0,
    **dict.fromkeys([math.isnan, np.isnan], lambda x: x != x),
    **dict.fromkeys([math.isinf, np.isinf], lambda x: abs(x) == math.inf),
    **dict.fromkeys([math.isfinite, np.isfinite], lambda x: abs(x) < math.inf),
    **dict.fromkeys([math.degrees, np.degrees], lambda x: x * (180.0 / math.pi)),
    **dict.fromkeys([math.radians, np.radians], lambda x: x * (math.pi / 180.0)),
}
