"""What the functions of Python, `math` and NumPy give when their arguments differ between rows.

One that is not named here is right too, only slower: its arguments are settled first.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.compiler import meanings, rewriting
from fastac.compiler.source import python_function
from fastac.engine.following.containers import CASTS, Loose, each, frozen, loosened, varies
from fastac.engine.following.continuous import Linear, Unknown
from fastac.engine.following.many import (
    Many,
    Operand,
    column,
    is_number,
    lifted,
    settled,
    type_of,
    varying,
)
from fastac.kernels import primitives


def _where(test: Any, x: Any, y: Any) -> Any:
    if type(test) is Unknown:
        return Unknown(test.what, type_of(x + y) if isinstance(x, int | float) else float)
    if type(test) is Many and is_number(x) and is_number(y):
        return varying(test.walk, np.where(test.column(), column(x), column(y)))
    return x if test else y


def _extreme(beats: Callable[[Any, Any], Any], *given: Any) -> Any:
    items = map(rewriting.plain, given if len(given) > 1 else given[0])
    return functools.reduce(lambda best, x: _where(beats(x, best), x, best), items)


def _place(beats: Callable[[Any, Any], Any], items: Any) -> Any:
    best, place = items[0], 0
    for i, x in enumerate(items):
        best, place = _where(wins := beats(x, best), x, best), _where(wins, i, place)
    return place


def _searched(edges: Any, x: Any, side: str = "left") -> Any:
    return sum(edge < x if side == "left" else edge <= x for edge in map(rewriting.plain, edges))


_larger, _smaller = (functools.partial(_extreme, beats) for beats in (operator.gt, operator.lt))

ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    **CASTS,
    **{rounding: rounding for rounding in (math.floor, math.ceil, math.trunc)},
    max: _larger,
    min: _smaller,
    primitives.maximum: lambda x, y: _larger(y, x),
    primitives.minimum: lambda x, y: _smaller(y, x),
    primitives.where: _where,
    primitives.rarely: lambda test: test,
    primitives.floor: lambda x: 1.0 * math.floor(x),
    primitives.to_index: lambda x: CASTS[int](_where(abs(x) < math.inf, x, 0)),
}
_ON_ENTRIES: dict[Any, tuple[int, Callable[..., Any]]] = {
    np.maximum: (2, _larger),
    np.minimum: (2, _smaller),
    np.clip: (3, lambda x, low, high: _smaller(_larger(x, low), high)),
    np.where: (3, _where),
    np.abs: (1, abs),
    np.floor: (1, lambda x: 1.0 * math.floor(x) if isinstance(x, float) else x),
    np.ceil: (1, lambda x: 1.0 * math.ceil(x) if isinstance(x, float) else x),
    **dict.fromkeys(
        [np.round, np.rint], (1, lambda x: 1.0 * round(x) if isinstance(x, float) else x)
    ),
}
"""With how many arguments each takes."""
_ON_ALL: dict[Any, Callable[[list[Any]], Any]] = {
    np.max: _larger,
    np.min: _smaller,
    np.argmax: functools.partial(_place, operator.gt),
    np.argmin: functools.partial(_place, operator.lt),
    np.sum: sum,
    np.prod: math.prod,
    np.mean: lambda items: sum(items) / len(items),
    np.any: lambda items: sum(x != 0 for x in items) > 0,
    np.all: lambda items: sum(x == 0 for x in items) == 0,
}
_MAKERS = {np.zeros, np.ones, np.full, np.empty, np.arange, np.eye, np.zeros_like, np.ones_like}
_COPIES = {np.concatenate, np.copy, np.sum, np.dot}
"""These ask nothing of an entry but to be moved, added or multiplied."""
_IN_PLACE = {"reshape", "ravel", "transpose", "fill", "sort"}


def call(callee: Any, /, *given: Any, **named: Any) -> Any:
    usual, owner = rewriting.meaning(callee), getattr(callee, "__self__", None)
    if callee is np.asarray and isinstance(given[0], np.ndarray) and len(given) + len(named) == 1:
        return given[0]
    if callee is np.array or callee is np.asarray:
        return loosened(*given, **named)
    if callee in _MAKERS:
        return loosened(callee(*settled(given), **{name: settled(x) for name, x in named.items()}))
    is_tuple = isinstance(callee, type) and issubclass(callee, tuple)
    if is_tuple or not varies([*given, *named.values(), owner]):
        return usual(*given, **named)
    if isinstance(owner, Loose) and callee.__name__ in _IN_PLACE:
        return usual(*given, **named)
    if isinstance(owner, Loose) and callee.__name__ == "astype":
        return loosened(owner, *given, **named)
    if isinstance(owner, Loose) and (function := getattr(np, callee.__name__, None)):
        return call(function, owner, *given, **named)
    if callee is np.searchsorted and isinstance(given[1], Operand):
        return _searched(*given, **named)
    if not named and (found := _known(callee, usual, given)) is not None:
        return found
    if isinstance(owner, np.ndarray):
        usual = rewriting.meaning(getattr(frozen(owner), callee.__name__))
    return usual(*map(frozen, given), **{name: frozen(x) for name, x in named.items()})


def _known(callee: Any, usual: Any, given: tuple[Any, ...]) -> Any:
    if callee in ON_NUMBERS:
        return ON_NUMBERS[callee](*given)
    if callee in _ON_ALL and len(given) == 1:
        return _ON_ALL[callee]([*np.asarray(loosened(given[0]), object).flat])
    if callee in _ON_ENTRIES and len(given) == _ON_ENTRIES[callee][0]:
        found = each(_ON_ENTRIES[callee][1], *given)
        return loosened(found) if isinstance(found, Loose) else found
    if callee in _COPIES:
        found = usual(*given)
        return loosened(found) if isinstance(found, np.ndarray) else found
    if isinstance(callee, np.ufunc) and not callee.signature and callee.nargs == len(given) + 1:
        return each(functools.partial(_pure, usual), *given)
    is_pure = callee in meanings.C_FUNCTIONS or python_function(callee)
    if (is_pure or getattr(callee, "__self__", None) is math) and not varies(
        [x for x in given if not isinstance(x, Operand)]
    ):
        return _pure(usual, *given)
    return None


def _pure(function: Callable[..., Any], *given: Any) -> Any:
    for x in given:
        if type(x) in (Linear, Unknown):
            return Unknown(x.what)
    walk = next((x.walk for x in given if type(x) is Many), None)
    return rewriting.plain(lifted(walk, function, *given) if walk else function(*given))
