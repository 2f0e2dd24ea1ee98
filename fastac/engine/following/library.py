"""What the calls, operators, indexing and loops of a function that is being followed go through."""

import builtins
import enum
import functools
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

from fastac.compiler import rewriting
from fastac.compiler.source import outside, python_function
from fastac.engine.following import merging
from fastac.engine.following.containers import (
    SHORT,
    Loose,
    Unchanging,
    each,
    loosened,
    unchanging,
    varies,
)
from fastac.engine.following.functions import ON_NUMBERS, call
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
from fastac.language.compiled import Part

_EFFECTS = print, builtins.breakpoint
_CONSTANTS = (
    type(None),
    type,
    range,
    frozenset,
    MappingProxyType,
    ModuleType,
    np.ufunc,
    enum.Enum,
    Part,
)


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

    def __init__(self, walk: Walk, stand_ins: Container[int]) -> None:
        """`stand_ins` are the ids of `self` and the objects in it, which cannot be changed."""
        self.walk, self._cell, self._stand_ins = walk, CellType(self), stand_ins
        self.memory: list[Any] = []
        """The model's Arrays."""
        self._twins: dict[FunctionType, FunctionType] = {}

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
        is_known = isinstance(callee, Hashable) and callee in ON_NUMBERS
        is_pythons = getattr(builtins, getattr(callee, "__name__", ""), None) is callee
        if not is_known and (is_pythons or isinstance(getattr(callee, "__self__", 0), list | dict)):
            return rewriting.meaning(callee)
        return functools.partial(call, callee)

    def _twin(self, function: FunctionType) -> FunctionType:
        """It finds what is outside it unchanging. Its inner functions need no twins."""
        if _is_inner(function):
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

    def operate(self, name: str, a: Any, b: Any) -> Any:
        self.walk.run_code(OPERATION_WORK)
        if (isinstance(a, np.ndarray) or isinstance(b, np.ndarray)) and varies((a, b)):
            if name == "matmul":
                return call(np.dot, a, b)
            return each(functools.partial(self._on_entries, name), a, b)
        if isinstance(a, Operand) or isinstance(b, Operand):
            return getattr(operator, name)(rewriting.plain(a), rewriting.plain(b))
        return rewriting.operate(name, a, b)

    def _on_entries(self, name: str, a: Any, b: Any) -> Any:
        """In arrays, True + True is True."""
        are_flags = isinstance(a, bool) and isinstance(b, bool)
        return self.operate(
            {"add": "or_", "mul": "and_"}.get(name, name) if are_flags else name, a, b
        )

    def operate_on(self, name: str, x: Any) -> Any:
        operate = functools.partial(rewriting.operate_on, name)
        return each(operate, x) if isinstance(x, Loose) else operate(x)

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
                return loosened([self.item(owner, (*keys, i)) for i in range(owner.shape[-1])])
        elif type(owner) is np.ndarray and owner.ndim == len(keys) and owner.dtype.kind in "bif":
            places = [column(+x) for x in keys]
            fits = zip(keys, places, owner.shape, strict=True)
            if all(type_of(x) is not float and np.all(abs(at) < size) for x, at, size in fits):
                found = np.atleast_1d(owner[tuple(places)])
                return varying(self.walk, found.astype(type(found.item(0))))
        one = operator.itemgetter(slice(None) if type(key) is tuple else 0)
        return lifted(self.walk, lambda *ints: owner[rewriting.index(one(ints))], *keys)

    def span(self, callee: Any, *ends: Any) -> Any:
        is_whole = all(is_number(x) and type_of(x) is not float for x in ends)
        if callee is range and is_whole and varies(ends):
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
            return not (x.__closure__ and _is_inner(x))
        if type(x) is BuiltinFunctionType:
            return isinstance(x.__self__, ModuleType)
        return isinstance(x, (*_CONSTANTS, Library, Span, Unchanging)) or id(x) in self._stand_ins


def _is_inner(function: FunctionType) -> bool:
    """Whether it is a twin or was made by one, or is part of this machinery."""
    return US in function.__globals__ or function.__module__.startswith(__package__)
