"""What an expression comes to while it is compiled.

A Number is worked out at run time, and a View is an array of them. A tuple holds other values.
Anything else is known already, and stands for itself.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from fastac.compiler.layout import Frame

I1, I32, I64, F64 = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()
F32 = ir.FloatType()
POINTER = ir.IntType(8).as_pointer()
ELEMENT = {"b": I1, "i": I64, "f": F64, "s": I64}
TYPES: dict[str, type] = {"b": bool, "i": int, "f": float}
"""By kind, in order of promotion."""


class Unsupported(Exception):
    """Python that does not run in lanes. The message says what, as in "it calls sorted"."""

    where = ""

    @property
    def reason(self) -> str:
        return f"{self.where or 'fastac'}: {self}"


class Unreachable(Exception):
    """Control never gets past this point."""


def _operator(function: Any, reflected: bool = False) -> Callable[["Number", Any], Any]:
    def method(self: "Number", other: Any) -> Any:
        return self.code.binary(function, *((other, self) if reflected else (self, other)))

    return method


@dataclass(eq=False, slots=True)
class Number:
    """One for all the lanes, or one for each. Its operators emit the processor's, unchecked."""

    code: Any
    value: ir.Value
    kind: str
    origin: Any = None
    """For an int: the index of its word, or (operator, left, right)."""
    rare: bool = False

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, True)
    __and__, __rand__ = _operator(operator.and_), _operator(operator.and_, True)
    __or__, __ror__ = _operator(operator.or_), _operator(operator.or_, True)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)

    def __bool__(self) -> bool:
        raise Unsupported("it needs a value that is known before the run")


def kind_of(value: Any) -> str | None:
    """None for what is not a number."""
    if isinstance(value, Number):
        return value.kind
    if isinstance(value, int):
        return "b" if isinstance(value, bool) else "i"
    return "f" if isinstance(value, float) else None


def common_kind(*values: Any, at_least: str = "b") -> str:
    kinds = {at_least, *map(kind_of, values)}
    if not TYPES.keys() >= kinds:
        raise Unsupported(f"it takes {' and '.join(map(noun, values))} for numbers")
    return "f" if "f" in kinds else "i" if "i" in kinds else "b"


def varies(*values: Any) -> bool:
    """Whether any of these has a number for each lane."""
    for x in values:  # noqa: SIM110  With `any`, this took a tenth of the time to emit a kernel.
        if type(x) is Number and type(x.value.type) is ir.VectorType:
            return True
    return False


def is_known(value: Any) -> bool:
    """Whether all of it is known while compiling."""
    if isinstance(value, tuple):
        return all(map(is_known, value))
    if isinstance(value, slice):
        return is_known((value.start, value.stop, value.step))
    return not isinstance(value, Number | View | Items | Text | Maybe | Picked)


class Offset(NamedTuple):
    """A place in an array's storage: `fixed` is known, and `moving` counts grains from there."""

    fixed: int = 0
    moving: Any = 0
    grain: int = 1
    axes: tuple[tuple[Number, int, int], ...] = ()
    """Where it is known, what `moving` is made of: each index, its stride and its axis' length."""

    @property
    def total(self) -> Any:
        return self.moving * self.grain + self.fixed

    def moved(self, index: Any, stride: int, length: Any = None) -> "Offset":
        if not (isinstance(index, Number) and stride):
            return self._replace(fixed=self.fixed + (stride and index * stride))
        grain = math.gcd(self.grain, stride) if isinstance(self.moving, Number) else abs(stride)
        moving = self.moving * (self.grain // grain) + index * (stride // grain)
        is_whole = self.axes or not isinstance(self.moving, Number)
        is_told = is_whole and isinstance(length, int) and length > 0
        axes = (*self.axes, (index, stride, length)) if is_told else ()
        return Offset(self.fixed, moving, grain, axes)


@dataclass(frozen=True, eq=False)
class View:
    storage: Any
    shape: tuple[Any, ...]
    """Ints, except that a first length may be a Number."""
    strides: tuple[int, ...]
    offset: Offset = Offset()  # noqa: RUF009 (it cannot change)
    form: type = np.ndarray
    """What Python would have here: an ndarray, a list or a tuple."""


@dataclass(frozen=True, eq=False)
class Items:
    """What a `for` goes through."""

    length: Any
    at: Callable[[Any], Any]
    numeric: bool = True
    """Whether `at` takes a Number too. If not, a loop over it is written out."""


@dataclass(frozen=True, eq=False)
class Text:
    """An f-string: pieces of text, and (Number, format)."""

    pieces: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Maybe:
    """A value that only some paths have. The others have `missing`: None, or UNSET."""

    is_set: Any
    value: Any
    missing: Any


@dataclass(frozen=True, eq=False, repr=False)
class Picked(Frame):
    """`options[index]`, with an index that is not known yet. It passes for the first of them."""

    options: tuple[Frame, ...] = ()
    index: Any = 0

    @classmethod
    def among(cls, options: tuple[Frame, ...], index: Any) -> Frame:
        if len({*options}) == 1:
            return options[0]
        first = options[0]
        return cls(first.source, first.path, first.members, first.checked, True, options, index)


def are_pickable(values: Any) -> bool:
    return all(isinstance(value, Frame) and value.pickable for value in values)


class FixedList(tuple[Any, ...]):
    """A list that is empty, or not of numbers. It is held as a tuple, and so may not change."""

    @classmethod
    def _make(cls, items: Any) -> "FixedList":
        return cls(items)


def type_of(value: Any) -> type:
    if isinstance(value, FixedList):
        return list
    if isinstance(value, Number):
        return TYPES.get(value.kind, str)
    if isinstance(value, View):
        return value.form
    return str if isinstance(value, Text) else type(getattr(value, "source", value))


def noun(value: Any) -> str:
    name = type_of(value).__name__.replace("ndarray", "array")
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"
