"""What calls, operators and indexing mean when their arguments differ between rows.

Anything that is not named here is right too, only slower: its arguments are settled first.
"""

import builtins
import functools
import math
import operator
from collections.abc import Callable, Container, Hashable, Iterator
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any, NoReturn

import numpy as np

from fastac.compiler import meanings, rewriting
from fastac.compiler.source import outside, python_function
from fastac.engine.following import merging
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
from fastac.engine.following.translation import US, translated
from fastac.engine.following.walk import OPERATION_WORK, Impasse, Walk
from fastac.kernels import primitives
from fastac.language.compiled import Part

SHORT = 64
"""An array of up to this many entries may hold numbers that differ between rows."""
_MAKERS = np.zeros, np.ones, np.full, np.empty, np.arange, np.eye, np.zeros_like, np.ones_like
_BLIND = np.concatenate, np.reshape, np.transpose, np.copy, np.sum, np.prod, np.dot, np.cumsum
"""These ask nothing of an entry but to be moved, added or multiplied."""
_EFFECTS = print, builtins.breakpoint
_CONSTANTS = type(None), type, range, frozenset, MappingProxyType, ModuleType, np.ufunc, Part


def whole(x: Any) -> Any:
    return math.trunc(x) if _varies(x) else int(x)


_CASTS: dict[type, Callable[[Any], Any]] = {
    int: whole,
    float: lambda x: x * 1.0 if _varies(x) else float(x),
    bool: lambda x: x != 0 if isinstance(x, Operand) else bool(x),
}


def _each(function: Callable[..., Any], *arguments: Any) -> Any:
    """Over the entries of arrays that broadcast."""
    found = np.frompyfunc(function, len(arguments), 1)(*(np.asarray(x, object) for x in arguments))
    return found.view(Loose).copy() if isinstance(found, np.ndarray) else found


class Loose(np.ndarray):
    """An array of objects. Each entry keeps its type, as it would in an array of numbers."""

    def __setitem__(self, key: Any, value: Any) -> None:
        def cast(old: Any, new: Any) -> Any:
            return _CASTS[type_of(old)](rewriting.plain(new))

        super().__setitem__(key, _each(cast, self[key], value))

    def __array_wrap__(self, result: Any, context: Any = None, scalar: bool = False) -> Any:
        return (
            result[()] if scalar else result.view(Loose if result.dtype == object else np.ndarray)
        )


def _loosened(items: Any, dtype: Any = None) -> Any:
    """As `np.array`."""
    if not _varies(items):
        array = np.array(items, dtype)
        return _each(rewriting.plain, array) if 0 < array.size <= SHORT and array.ndim else array
    entries = np.asarray(items, object)
    found = np.result_type(dtype or np.result_type(*{type_of(x) for x in entries.flat}))
    return _each(_CASTS[type(found.type().item())], entries)


def _varies(x: Any) -> bool:
    if isinstance(x, tuple | list):
        return any(map(_varies, x))
    return isinstance(x, Operand) or (isinstance(x, np.ndarray) and x.dtype == object)


def _unknown(*values: Any) -> Unknown | None:
    return next((Unknown(x.what) for x in values if type(x) in (Linear, Unknown)), None)


class Span:
    """A range whose ends differ between rows."""

    def __init__(self, *ends: Any) -> None:
        self.start, stop, self.step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
        self.length = -((self.start - stop) // self.step)

    def __getitem__(self, number: Any) -> Any:
        return self.start + number * self.step

    def __iter__(self) -> Iterator[Any]:
        number = 0
        while number < self.length:
            yield self[number]
            number += 1


class Library:
    """The helpers that `translation` calls, for one walk."""

    plain, settled = staticmethod(rewriting.plain), staticmethod(settled)
    operate_on = staticmethod(rewriting.operate_on)

    def __init__(self, walk: Walk, stand_ins: Container[int]) -> None:
        """`stand_ins` are the ids of `self` and the objects in it, which cannot be changed."""
        self.walk, self._cell, self._stand_ins = walk, CellType(self), stand_ins
        self.memory: list[Any] = []
        """The model's Arrays."""
        self._twins: dict[FunctionType, FunctionType] = {}
        larger = functools.partial(self._extreme, operator.gt)
        smaller = functools.partial(self._extreme, operator.lt)
        self._on_numbers: dict[Any, Callable[..., Any]] = {
            **_CASTS,
            max: larger,
            min: smaller,
            primitives.maximum: lambda x, y: larger(y, x),
            primitives.minimum: lambda x, y: smaller(y, x),
            primitives.where: self._where,
            primitives.to_index: self._index,
            primitives.rarely: lambda test: test,
            primitives.floor: lambda x: 1.0 * math.floor(x),
            **{f: f for f in (math.floor, math.ceil, math.trunc)},
        }
        self._on_entries: dict[Any, Callable[..., Any]] = {
            np.maximum: larger,
            np.minimum: smaller,
            np.clip: lambda x, low, high: smaller(larger(x, low), high),
            np.where: self._where,
            np.floor: self._on_numbers[primitives.floor],
            np.abs: abs,
        }

    def refuse(self, what: str) -> NoReturn:
        raise Impasse(what)

    def meaning(self, callee: Any) -> Any:
        """What to call in its place."""
        if type(callee) is MethodType:
            return MethodType(self.meaning(callee.__func__), callee.__self__)
        function = python_function(callee)
        if function and not function.__module__.startswith("fastac.kernels"):
            return self._twin(function)
        if any(callee is effect for effect in _EFFECTS):
            return lambda *given, **named: None
        is_known = isinstance(callee, Hashable) and callee in self._on_numbers
        is_pythons = getattr(builtins, getattr(callee, "__name__", ""), None) is callee
        if not is_known and (is_pythons or isinstance(getattr(callee, "__self__", 0), list | dict)):
            return rewriting.meaning(callee)
        return functools.partial(self._call, callee)

    def _twin(self, function: FunctionType) -> FunctionType:
        """It finds what is outside it unchanging. Its inner functions need no twins."""
        if US in function.__globals__ or function.__module__.startswith(__package__):
            return function
        if function not in self._twins:
            code, own = translated(function) or function.__code__, function.__code__
            seen = {name: unchanging(value) for name, value in outside(function).items()}
            cells = {name: CellType(seen.get(name)) for name in own.co_freevars} | {US: self._cell}
            closure = tuple(cells[name] for name in code.co_freevars)
            scope = function.__globals__ | {US: self}
            scope |= {name: seen[name] for name in seen.keys() - cells.keys()}
            twin = FunctionType(code, scope, None, unchanging(function.__defaults__), closure)
            twin.__kwdefaults__, self._twins[function] = function.__kwdefaults__, twin
        return self._twins[function]

    def _call(self, callee: Any, /, *given: Any, **named: Any) -> Any:
        usual, owner = rewriting.meaning(callee), getattr(callee, "__self__", None)
        if callee is np.array or (callee is np.asarray and not isinstance(given[0], np.ndarray)):
            return _loosened(*given, **named)
        if any(callee is maker for maker in _MAKERS):
            return _loosened(callee(*settled(given), **{k: settled(x) for k, x in named.items()}))
        is_tuple = isinstance(callee, type) and issubclass(callee, tuple)
        if is_tuple or not _varies([*given, *named.values(), owner]):
            return usual(*given, **named)
        if callee in self._on_numbers and not named:
            return self._on_numbers[callee](*given)
        if isinstance(owner, Loose) and callee.__name__ == "astype":
            return _loosened(owner, *given)
        if isinstance(owner, Loose) and callee.__name__ in (
            "copy",
            "reshape",
            "sum",
            "fill",
            "sort",
        ):
            return usual(*given, **named)
        if any(callee is function for function in _BLIND) and not named:
            found = usual(*given)
            return (
                _loosened(found)
                if isinstance(found, np.ndarray) and callee is not np.reshape
                else found
            )
        if callee in self._on_entries and not named and (callee is not np.where or len(given) > 1):
            return _each(self._on_entries[callee], *map(self._listed, given))
        is_pure = callee in meanings.C_FUNCTIONS or python_function(callee) or owner is math
        if not named and (isinstance(callee, np.ufunc) and not callee.signature):
            return _each(functools.partial(self._pure, usual), *given)
        if not named and is_pure and not _varies([x for x in given if not isinstance(x, Operand)]):
            return self._pure(usual, *given)
        if isinstance(owner, np.ndarray):
            usual = rewriting.meaning(getattr(_fixed(owner), callee.__name__))
        return usual(*map(_fixed, given), **{name: _fixed(x) for name, x in named.items()})

    @staticmethod
    def _listed(x: Any) -> Any:
        return x if _varies(x) else np.asarray(x).astype(object)

    def _pure(self, function: Callable[..., Any], *given: Any) -> Any:
        unknown = _unknown(*given)
        return rewriting.plain(lifted(self.walk, function, *given)) if unknown is None else unknown

    def _index(self, x: Any) -> Any:
        return whole(self._where(abs(x) < math.inf, x, 0))

    def _where(self, test: Any, x: Any, y: Any) -> Any:
        if type(test) is Unknown:
            return Unknown(test.what, type_of(x + y) if isinstance(x, int | float) else float)
        if type(test) is Many and is_number(x) and is_number(y):
            return varying(self.walk, np.where(test.column(), column(x), column(y)))
        return x if test else y

    def _extreme(self, beats: Callable[[Any, Any], Any], *given: Any) -> Any:
        items = map(rewriting.plain, given if len(given) > 1 else given[0])
        return functools.reduce(lambda best, x: self._where(beats(x, best), x, best), items)

    def operate(self, name: str, a: Any, b: Any) -> Any:
        self.walk.run_code(OPERATION_WORK)
        if (isinstance(a, np.ndarray) or isinstance(b, np.ndarray)) and _varies((a, b)):
            if name == "matmul":
                return self._call(np.dot, a, b)
            return _each(functools.partial(self.operate, name), a, b)
        if isinstance(a, Operand) or isinstance(b, Operand):
            return getattr(operator, name)(a, b)
        return rewriting.operate(name, a, b)

    def augment(self, name: str, old: Any, operand: Any) -> Any:
        if isinstance(old, Loose):
            old[...] = self.operate(name, old, operand)
            return old
        if isinstance(old, np.ndarray | list):
            return rewriting.augment(
                name, old, operand if isinstance(old, list) else settled(operand)
            )
        return self.operate(name, old, operand)

    def index(self, key: Any) -> Any:
        return rewriting.index(settled(key))

    def item(self, owner: Any, key: Any) -> Any:
        keys = key if type(key) is tuple else (key,)
        if not (any(type(x) is Many for x in keys) and all(map(is_number, keys))):
            return rewriting.plain(owner[self.index(key)])
        if type(owner) is np.ndarray and owner.ndim == len(keys) + 1 and not owner.flags.writeable:
            if owner.shape[-1] <= SHORT // 4:
                return _loosened([self.item(owner, (*keys, i)) for i in range(owner.shape[-1])])
        elif type(owner) is np.ndarray and owner.ndim == len(keys) and owner.dtype.kind in "bif":
            places = [column(+x) for x in keys]
            fits = zip(keys, places, owner.shape, strict=True)
            if all(type_of(x) is not float and np.all(abs(at) < size) for x, at, size in fits):
                found = owner[tuple(places)]
                return varying(self.walk, found.astype(type(found.item(0))))
        one = operator.itemgetter(slice(None) if type(key) is tuple else 0)
        return lifted(self.walk, lambda *each: owner[rewriting.index(one(each))], *keys)

    def span(self, callee: Any, *ends: Any) -> Any:
        is_whole = all(is_number(x) and type_of(x) is not float for x in ends)
        if callee is range and is_whole and _varies(ends):
            return Span(*ends)
        return self.meaning(callee)(*ends)

    def summed(self, callee: Any, term: Callable[[Any], Any], items: Any) -> Any:
        total: Any = 0

        def turn(item: Any) -> None:
            nonlocal total
            total = self.operate("add", total, term(item))

        if callee is not sum:
            return self.meaning(callee)([*map(term, items)])
        self.loop(turn, items)
        return total

    def loop(self, turn: Callable[..., Any], *over: Any) -> Any:
        """A `for` loop over some items, or else a `while` loop."""
        items, count = over[0] if over else (), 0

        def next_turn() -> Any:
            nonlocal count
            if not count < (items.length if type(items) is Span else len(items)):
                return "over"
            count += 1
            return turn(self.item(items, count - 1))

        if over and not isinstance(items, Span | range | tuple | list | np.ndarray):
            return next((end for end in map(turn, items) if end is not None), "over")
        body = next_turn if over else turn
        try:
            variables = merging.Variables((body, *self.memory), self.is_constant)
        except merging.Unmergeable:
            return merging.plainly(body)
        return merging.repeat(self.walk, variables, body, endless=not over)

    def is_constant(self, x: Any) -> bool:
        """Whether no loop can change it."""
        if isinstance(x, np.ndarray):
            return not x.flags.writeable
        if type(x) is FunctionType:
            return not x.__closure__ or x in self._twins
        if type(x) is BuiltinFunctionType:
            return isinstance(x.__self__, ModuleType)
        return isinstance(x, (*_CONSTANTS, Library, Span, Unchanging)) or id(x) in self._stand_ins


def _fixed(x: Any) -> Any:
    """Settled. A change to an array's settled copy would be lost, and so is an error."""
    found = settled(x)
    if isinstance(x, Loose):
        found.flags.writeable = False
    return found


class Unchanging(list[Any]):
    """A list that belongs to the model."""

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
