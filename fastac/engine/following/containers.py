"""Arrays that hold numbers which differ between rows, and containers that must not change."""

import math
from collections.abc import Callable
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from fastac.compiler.rewriting import plain
from fastac.engine.following.many import Operand, settled, type_of
from fastac.engine.following.walk import Impasse

SHORT = 64
"""An array that a step makes is Loose if it has no more entries than this."""
CASTS: dict[type, Callable[[Any], Any]] = {
    int: lambda x: math.trunc(x) if varies(x) else int(x),
    float: lambda x: x * 1.0 if varies(x) else float(x),
    bool: lambda x: x != 0 if isinstance(x, Operand) else bool(x),
}


class Loose(np.ndarray):
    """An array of objects. Each entry keeps its type, as it would in an array of numbers."""

    def __setitem__(self, key: Any, value: Any) -> None:
        def cast(old: Any, new: Any) -> Any:
            return CASTS[type_of(old)](plain(new))

        super().__setitem__(key, each(cast, self[key], value))

    def __array_wrap__(self, result: Any, context: Any = None, scalar: bool = False) -> Any:
        kind = Loose if result.dtype == object else np.ndarray
        return result[()] if scalar else result.view(kind)


def varies(x: Any) -> bool:
    """Whether it may differ between rows."""
    if isinstance(x, tuple | list):
        return type(x) is not Unchanging and any(map(varies, x))
    return isinstance(x, Operand) or (isinstance(x, np.ndarray) and x.dtype == object)


def each(function: Callable[..., Any], *arguments: Any) -> Any:
    """Over the entries of arrays that broadcast."""
    found = np.frompyfunc(function, len(arguments), 1)(*(np.asarray(x, object) for x in arguments))
    return found.view(Loose).copy() if isinstance(found, np.ndarray) else found


def loosened(items: Any, dtype: Any = None) -> Any:
    """As `np.array`."""
    if not varies(items):
        array = np.array(items, dtype)
        return each(plain, array) if 0 < array.size <= SHORT and array.ndim else array
    entries = each(plain, items)
    kinds = {type_of(x) for x in np.asarray(entries, object).flat}
    found = np.result_type(*[dtype] if dtype else kinds or [float])
    return each(CASTS[type(found.type().item())], entries)


def frozen(x: Any) -> Any:
    """Settled. A change to an array's settled copy would be lost, and so is an error."""
    found = settled(x)
    if isinstance(x, Loose):
        found.flags.writeable = False
    return found


class Unchanging(list[Any]):
    """A list that outlasts the step."""

    def _refuse(self, *given: Any) -> NoReturn:
        raise Impasse("a list from outside the step, which it changes")

    append = extend = insert = pop = remove = clear = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = sort = _refuse  # type: ignore[assignment]


def unchanging(value: Any) -> Any:
    """The same to read, as compiled code has it. Following must leave no mark on the original."""
    if type(value) in (list, tuple):
        return (Unchanging if type(value) is list else tuple)(map(unchanging, value))
    if type(value) is dict:
        return MappingProxyType({key: unchanging(item) for key, item in value.items()})
    if type(value) is np.ndarray:
        return np.broadcast_to(value, value.shape)
    return frozenset(value) if type(value) is set else value
