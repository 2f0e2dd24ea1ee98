"""A number that differs between rows, and stands in for an int, a float or a bool."""

import enum
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.compiler import rewriting
from fastac.engine.following.walk import Rows, Walk, distinct, grouped

ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor".split()  # noqa: SIM905
COMPARISONS = "lt", "le", "gt", "ge", "eq", "ne"
_TYPES = {"b": bool, "i": int, "f": float}
_SAFE = 2**31
"""No sum or product of two ints below this overflows."""


class Operand:
    """Its operators all go to `operate`."""

    def operate(self, name: str, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def settled(self) -> Any:
        """As one plain number."""
        raise NotImplementedError

    def __bool__(self) -> bool:
        return bool(self.settled())

    def __int__(self) -> int:
        return int(self.settled())

    def __index__(self) -> int:
        return operator.index(self.settled())

    def __float__(self) -> float:
        return float(self.settled())

    def __hash__(self) -> int:
        return hash(self.settled())

    def __format__(self, form: str) -> str:
        return format(self.settled(), form)

    def __repr__(self) -> str:
        return repr(self.settled())

    def __neg__(self) -> Any:
        return self.operate("mul", -1, self)

    def __pos__(self) -> Any:
        return self.operate("mul", 1, self)


def _overload(name: str) -> None:
    word = name.rstrip("_")
    setattr(Operand, f"__{word}__", lambda self, other: self.operate(name, self, other))
    if name in ARITHMETIC:
        setattr(Operand, f"__r{word}__", lambda self, other: self.operate(name, other, self))


for _name in (*ARITHMETIC, *COMPARISONS):
    _overload(_name)


class Many(Operand):
    """`data` has an entry for each of `rows`, from which all later rows come."""

    def __init__(self, rows: Rows, data: NDArray[Any]) -> None:
        self.walk, self.rows, self.data = rows.walk, rows, data
        self._latest = rows, data

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` takes it for."""
        return _TYPES[self.data.dtype.kind]

    def column(self) -> NDArray[Any]:
        """An entry for each of the present rows."""
        if self._latest[0] is not (rows := self.walk.rows):
            self._latest = (
                rows,
                self.data if rows is self.rows else self.data[rows.within(self.rows)],
            )
        return self._latest[1]

    def settled(self) -> Any:
        if not ((data := self.column()) == data[0]).all():
            self.walk.split(grouped(distinct([data])[1]))
        return self.column().item(0)

    def __bool__(self) -> bool:
        holds = self.column() != 0
        if 0 < (count := np.count_nonzero(holds)) < len(holds):
            self.walk.split([np.flatnonzero(holds), np.flatnonzero(~holds)])
        return bool(count)

    def operate(self, name: str, a: Any, b: Any) -> Any:
        a, b = bare(a), bare(b)
        if not is_number(other := b if a is self else a):
            if isinstance(other, Operand | np.ndarray):
                return NotImplemented
            return getattr(operator, name)(settled(a), settled(b))
        x, y = column(a), column(b)
        kinds = {type_of(a), type_of(b)}
        if name in COMPARISONS or (name in ("and_", "or_", "xor") and float not in kinds):
            return varying(self.walk, getattr(operator, name)(x, y))
        divides = name in ("floordiv", "mod") and bool(np.all(y))
        if name == "truediv" or divides or name in ("add", "sub", "mul"):
            x, y = _counted(x), _counted(y)
            if float in kinds or max(_size(x), _size(y)) < _SAFE:
                return varying(self.walk, getattr(operator, name)(x, y))
        return lifted(self.walk, lambda a, b: rewriting.operate(name, a, b), a, b)

    def __abs__(self) -> Any:
        return varying(self.walk, np.abs(_counted(self.column())))

    def __invert__(self) -> Any:
        return varying(self.walk, ~self.column())

    def __divmod__(self, other: Any) -> Any:
        return self.operate("floordiv", self, other), self.operate("mod", self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return self.operate("floordiv", other, self), self.operate("mod", other, self)

    def __round__(self, *digits: Any) -> Any:
        return lifted(self.walk, round, self, *digits)

    def __floor__(self) -> Any:
        return self._whole(np.floor, math.floor)

    def __ceil__(self) -> Any:
        return self._whole(np.ceil, math.ceil)

    def __trunc__(self) -> Any:
        return self._whole(np.trunc, math.trunc)

    def _whole(self, of_all: np.ufunc, of_one: Callable[[float], int]) -> Any:
        if self.data.dtype.kind != "f":
            return self if self.data.dtype.kind == "i" else +self
        if _size(data := self.column()) < _SAFE:
            return varying(self.walk, of_all(data).astype(np.int64))
        return lifted(self.walk, of_one, self)


def _counted(x: Any) -> Any:
    return x.astype(np.int64) if isinstance(x, np.ndarray) and x.dtype.kind == "b" else x


def _size(x: Any) -> Any:
    return max(x.max(), -x.min()) if isinstance(x, np.ndarray) else abs(x)


def bare(x: Any) -> Any:
    """Python's own number for one of NumPy's, or for a member of an IntEnum."""
    return int(x) if isinstance(x, enum.IntEnum) else rewriting.plain(x)


def is_number(x: Any) -> bool:
    """Whether a column can hold it."""
    return type(x) in (Many, float, bool) or (type(x) is int and -(2**63) <= x < 2**63)


def type_of(x: Any) -> type:
    return x.__class__


def column(x: Any) -> Any:
    """A Many's entries, or else the number itself."""
    return x.column() if type(x) is Many else x


def spread(walk: Walk, x: Any) -> NDArray[Any]:
    """An entry for each row, whether or not they differ."""
    return x.column() if type(x) is Many else np.full(len(walk.rows), x)


def varying(walk: Walk, data: NDArray[Any]) -> Any:
    """From an entry for each row."""
    return Many(walk.rows, data) if len(data) > 1 else data.item()


def settled(value: Any) -> Any:
    """With plain numbers throughout. The rows that have others wait."""
    if isinstance(value, Operand):
        return value.settled()
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.array(settled(value.tolist()))
    if isinstance(value, tuple) or type(value) is list:
        return getattr(type(value), "_make", type(value))([*map(settled, value)])
    if isinstance(value, slice):
        return slice(*settled((value.start, value.stop, value.step)))
    return value


def cases(walk: Walk, function: Callable[..., Any], *arguments: Any) -> tuple[list[Any], Any]:
    """What a pure function gives for each different row of arguments, and every row's case."""
    columns = [x.column() for x in arguments if type(x) is Many]
    examples, kinds = distinct(columns) if columns else ([0], np.zeros(len(walk.rows), np.intp))
    walk.spend(20 * len(examples))
    given = (
        x.column()[examples].tolist() if type(x) is Many else [x] * len(examples) for x in arguments
    )
    found, errors = [], {}
    for case, each in enumerate(zip(*given, strict=True)):
        try:
            found.append(function(*each))
        except Exception as error:
            errors[case] = error
    if not errors:
        return found, kinds
    if not found:
        raise errors[0]
    bool(Many(walk.rows, np.isin(kinds, [*errors])))  # it parts the rows that raise from the rest
    return cases(walk, function, *arguments)


def lifted(walk: Walk, function: Callable[..., Any], *arguments: Any) -> Any:
    """What a pure function of numbers gives in each row."""
    results, kinds = cases(walk, function, *arguments)
    if len(results) == 1:
        return results[0]
    if (found := _picked(walk, results, kinds)) is None:
        walk.split(grouped(kinds))
        return results[0]
    return found


def _picked(walk: Walk, results: list[Any], kinds: Any) -> Any:
    """Each row's own result, if they are all numbers or like tuples of them."""
    results = [*map(rewriting.plain, results)]
    if all(type(x) is tuple and len(x) == len(results[0]) for x in results):
        parts = [_picked(walk, [*part], kinds) for part in zip(*results, strict=True)]
        return None if any(part is None for part in parts) else tuple(parts)
    if not all(map(is_number, results)):
        return None
    if any(type(x) is Many for x in results):
        return varying(
            walk, np.stack([spread(walk, x) for x in results])[kinds, np.arange(len(kinds))]
        )
    return varying(walk, np.array(results)[kinds])
