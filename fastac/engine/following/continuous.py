"""Continuous draws, as far as they can be followed without knowing what was drawn."""

import inspect
import operator
import traceback
from typing import Any

import numpy as np

from fastac.engine.following.many import COMPARISONS, Operand, bare, is_number, spread, varying
from fastac.engine.following.walk import Impasse, Walk
from fastac.language.blame import place

SLIVER = 4e-16
"""Two edges of a uniform draw that are closer than this differ only by rounding."""


class Unknown(Operand):
    """A number that nothing may depend on. All that is worked out from it is unknown too."""

    def __init__(self, what: str, kind: type = float) -> None:
        self.what, self.kind = what, kind

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.kind

    def operate(self, name: str, a: Any, b: Any) -> Any:
        if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
            return NotImplemented
        is_float = name == "truediv" or isinstance(a, float) or isinstance(b, float)
        return Unknown(self.what, bool if name in COMPARISONS else float if is_float else int)

    def settled(self) -> Any:
        raise Impasse(self.what)

    def __abs__(self) -> "Unknown":
        return self

    def __trunc__(self, *digits: Any) -> "Unknown":
        return self if digits else Unknown(self.what, int)

    __invert__ = __abs__
    __round__ = __floor__ = __ceil__ = __trunc__


def drawn_here(name: str) -> str:
    """A draw, by the line of the model that is making it."""
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(("fastac.engine.", "fastac.language.")):
            return f"the continuous draw rng.{name} in {place(frame.f_code, line)}"
    return f"the continuous draw rng.{name}"


class Interval:
    """Where a uniform draw is known to lie. Each question about it narrows that."""

    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.low: Any = 0.0
        self.high: Any = 1.0

    def is_below(self, edge: Any) -> Any:
        def narrow() -> tuple[Any, Any, Any]:
            low, high, at = (spread(self.walk, x) for x in (self.low, self.high, edge))
            below = at >= high - SLIVER
            if not (inside := (at > low + SLIVER) & ~below).any():
                return self.low, self.high, varying(self.walk, below)
            index, number = self.walk.multiply(1 + inside)
            lower = inside[index] & (number == 0)
            ends = np.where(number, at[index], low[index]), np.where(lower, at[index], high[index])
            return self._divided(index, *ends, lower | below[index])

        self.low, self.high, answer = self.walk.once(narrow)
        return answer

    def floor(self, constant: Any, slope: Any) -> Any:
        """Of constant + slope × the draw, for a slope above 0."""

        def narrow() -> tuple[Any, Any, Any]:
            low, high, c, s = (spread(self.walk, x) for x in (self.low, self.high, constant, slope))
            first = np.floor(c + s * (low + SLIVER))
            counts = np.maximum(np.ceil(c + s * (high - SLIVER)) - first, 1)
            if not (abs(first) < 2**52).all():
                raise ValueError("a uniform draw was scaled past what a whole number can hold")
            index, number = self.walk.multiply(counts)
            whole, c, s = first[index] + number, c[index], s[index]
            start = np.where(number, (whole - c) / s, low[index])
            end = np.where(number + 1 < counts[index], (whole + 1 - c) / s, high[index])
            return self._divided(index, start, end, whole.astype(np.int64))

        self.low, self.high, answer = self.walk.once(narrow)
        return answer

    def _divided(self, index: Any, low: Any, high: Any, answer: Any) -> tuple[Any, Any, Any]:
        walk = self.walk
        walk.rows = walk.rows.take(index, (high - low) / spread(walk, self.high - self.low)[index])
        return varying(walk, low), varying(walk, high), varying(walk, answer)


class Linear(Operand):
    """A constant, plus multiples of uniform draws, plus if it is `noisy` other draws of mean 0."""

    __class__ = float  # type: ignore[assignment]

    def __init__(self, what: str, constant: Any, slopes: dict[Interval, Any], noisy: bool) -> None:
        self.what, self.constant, self.slopes, self.noisy = what, constant, slopes, noisy

    def mean(self) -> Any:
        """Given all that has been asked about the draws."""
        terms = (slope * (u.low + u.high) * 0.5 for u, slope in self.slopes.items())
        return sum(terms, self.constant)

    def settled(self) -> Any:
        raise Impasse(self.what)

    def operate(self, name: str, a: Any, b: Any) -> Any:
        a, b = bare(a), bare(b)
        other = b if a is self else a
        if not (is_number(other) or type(other) is Linear):
            return NotImplemented if isinstance(other, np.ndarray | Unknown) else Unknown(self.what)
        if name in COMPARISONS:
            return (a - b)._compared(name)
        if name in ("add", "sub"):
            return self._sum(a, b if name == "add" else -b)
        if is_number(other) and (name == "mul" or (name == "truediv" and a is self)):
            scale = getattr(operator, name)
            slopes = {u: scale(slope, other) for u, slope in self.slopes.items()}
            return Linear(self.what, scale(self.constant, other), slopes, self.noisy)
        if is_number(b) and name in ("floordiv", "mod"):
            quotient = 1.0 * (a / b).__floor__()
            return quotient if name == "floordiv" else a - b * quotient
        return Unknown(self.what)

    def _sum(self, *parts: Any) -> "Linear":
        total = Linear(self.what, 0.0, {}, False)
        for part in parts:
            is_linear = type(part) is Linear
            total.constant += part.constant if is_linear else part
            for u, slope in part.slopes.items() if is_linear else ():
                total.slopes[u] = total.slopes.get(u, 0.0) + slope
            if is_linear and part.noisy:
                total.what, total.noisy = part.what, True
        return total

    def _compared(self, name: str) -> Any:
        """With 0."""
        if self.noisy or len(self.slopes) > 1:
            return Unknown(self.what)
        [(u, slope)] = self.slopes.items()
        if slope == 0:
            return getattr(operator, name)(self.constant, 0)
        if name in ("eq", "ne"):
            return name == "ne"
        return u.is_below(-self.constant / slope) == ((slope > 0) == (name in ("lt", "le")))

    def __floor__(self) -> Any:
        if self.noisy or len(self.slopes) > 1:
            return Unknown(self.what)
        [(u, slope)] = self.slopes.items()
        if slope == 0:
            return self.constant.__floor__()
        return u.floor(self.constant, slope) if slope > 0 else -1 - u.floor(-self.constant, -slope)

    def __ceil__(self) -> Any:
        return -(-self).__floor__()

    def __trunc__(self) -> Any:
        is_negative = self._compared("lt")
        if type(is_negative) is Unknown:
            return Unknown(self.what, int)
        return self.__ceil__() if is_negative else self.__floor__()

    def __int__(self) -> int:
        return int(self.__trunc__())

    def __round__(self, digits: Any = None) -> Any:
        if digits is not None:
            return round(self.operate("mul", self, 10.0**digits)) / 10.0**digits
        return self.operate("add", self, 0.5).__floor__()

    def __abs__(self) -> Any:
        is_negative = self._compared("lt")
        return (
            Unknown(self.what) if type(is_negative) is Unknown else -self if is_negative else self
        )
