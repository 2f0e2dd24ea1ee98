"""A function as the Python back end runs it: the same lines, with compiled code's arithmetic.

Each operator and call goes through this module, which gives it the meaning in `meanings`. Nothing
else changes, so `print`, debuggers and tracebacks work as ever.
"""

import ast
import copy
import ctypes
import functools
import math
import operator
import sys
from collections.abc import Callable, Hashable
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from fastac.compiler import meanings
from fastac.compiler.source import (
    python_function,
    recompiled,
    refuse_call_of_process,
    refuse_other_randomness,
    syntax,
)

US = "_fastac"


_SIMPLE = frozenset([int, float, bool, str, type(None), np.ndarray])
"""Most values are of these types, and a set finds that sooner than `isinstance` does."""


def plain(value: Any) -> Any:
    """Python's own number for one of NumPy's, whose True + True is True."""
    if (kind := type(value)) in _SIMPLE:
        return value
    if kind is np.float64:
        return float(value)
    if kind is tuple:
        return tuple(map(plain, value))
    return value.item() if issubclass(kind, np.generic) else value


def index(key: Any) -> Any:
    """A bool as 0 or 1, where NumPy would take it for a mask."""
    if (kind := type(key)) is tuple:
        return tuple(map(index, key))
    return int(key) if kind is bool or kind is np.bool_ else key


def _entrywise(function: Callable[..., Any]) -> Callable[..., Any]:
    def over(*given: Any) -> Any:
        if not any(isinstance(x, np.ndarray | tuple | list) for x in given):
            return function(*given)
        return np.array(np.frompyfunc(function, len(given), 1)(*given).tolist())

    return over


def _from_c(function: Any, name: str) -> Callable[..., Any]:
    """`math` itself raises at a pole, and has its own `hypot`, `gamma` and `lgamma`."""

    def exactly(*xs: Any) -> Any:
        if function is math.log and len(xs) == 2:
            return operate("truediv", exactly(xs[0]), exactly(xs[1]))
        found = _c_function(name, len(xs))(*map(float, xs))
        if found != found and all(x == x for x in xs) and not isinstance(function, np.ufunc):
            raise ValueError("math domain error")
        return found

    return _entrywise(exactly)


@functools.cache
def _c_function(name: str, count: int) -> Any:
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    return ctypes.CFUNCTYPE(*[ctypes.c_double] * (count + 1))((name, library))


def _or_else(rule: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    def in_order(*arguments: Any, **keywords: Any) -> Any:
        try:
            return meaning(rule)(*arguments, **keywords)
        except (TypeError, NotImplementedError):  # arguments that only the original takes
            return original(*arguments, **keywords)

    return in_order


def _calling(caller: Callable[..., Any]) -> Callable[..., Any]:
    """A library function calls what it is given itself, so it must be given the meaning."""

    def passing_on(*arguments: Any, **keywords: Any) -> Any:
        given = [meaning(x) if callable(x) else x for x in arguments]
        return caller(*given, **{k: meaning(x) if callable(x) else x for k, x in keywords.items()})

    return passing_on


_power = _entrywise(lambda x, y: meaning(meanings.power)(x, y) if _fits(x, y) else x**y)


def _fits(x: Any, y: Any) -> bool:
    return isinstance(x, float) or isinstance(y, float)


def _dividing(function: Any) -> Callable[[Any, Any], Any]:
    def divide(a: Any, b: Any) -> Any:
        try:
            return function(a, b)
        except ZeroDivisionError:
            if function is operator.truediv or _fits(a, b):
                return function(np.float64(a), b)
            raise

    return divide


_SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    **{f: _from_c(f, name) for f, name in meanings.C_FUNCTIONS.items()},
    **{f: _or_else(rule, f) for f, rule in meanings.IN_ORDER.items()},
    **{f: _dividing(f) for f in (operator.truediv, operator.floordiv, operator.mod)},
    **{f: _calling(f) for f in (map, filter, sorted, min, max, functools.reduce)},
    np.vectorize: _or_else(lambda f: _entrywise(meaning(f)), np.vectorize),
    **dict.fromkeys([operator.pow, np.power], _power),
    pow: _or_else(_power, pow),
    type: lambda x, *more: type(x, *more) if more else x.__class__,  # `self` is a stand-in
    operator.invert: lambda x: not x if isinstance(x, bool) else ~x,
}
_SUBSTITUTES[operator.matmul] = _SUBSTITUTES[np.matmul]


_OPERATIONS = {f.__name__: _SUBSTITUTES.get(f, f) for f in meanings.OPERATORS.values()}


def operate(name: str, a: Any, b: Any) -> Any:
    if type(a) not in _SIMPLE or type(b) not in _SIMPLE:
        a, b = plain(a), plain(b)
    found = _OPERATIONS[name](a, b)
    return found if type(found) in _SIMPLE else plain(found)


def operate_on(name: str, x: Any) -> Any:
    return plain(_OPERATIONS[name](plain(x)))


def augment(name: str, old: Any, operand: Any) -> Any:
    if isinstance(old, list):
        return getattr(operator, f"i{name}")(old, operand)
    new = operate(name, old, operand)
    if isinstance(old, np.ndarray):
        old[...] = new.astype(old.dtype, casting="same_kind")
        return old
    return new


def meaning(callee: Any) -> Any:
    """What to call in its place."""
    if type(callee) is FunctionType:
        return _meaning(callee, callee.__code__)
    if type(callee) is MethodType:
        return MethodType(meaning(callee.__func__), callee.__self__)
    if isinstance(callee, BuiltinMethodType) and isinstance(owner := callee.__self__, np.ndarray):
        if callee.__name__ == "fill":
            return functools.partial(owner.__setitem__, ...)
        found = _SUBSTITUTES.get(getattr(np, callee.__name__, None))
        return functools.partial(found, owner) if found else callee
    return _meaning.__wrapped__(callee, None)


@functools.lru_cache(4096)
def _meaning(callee: Any, code: CodeType | None) -> Any:
    """A notebook may give a function new code, so that is part of the key."""
    if isinstance(callee, Hashable) and callee in _SUBSTITUTES:
        return _SUBSTITUTES[callee]
    function = python_function(callee)
    if not function or function.__globals__ is globals():
        return callee
    if str(function.__module__).startswith("fastac.kernels"):  # the rules need no help
        return function
    if not (code := _rewritten(function)):
        return function
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(cells.get(name, _CELL) for name in code.co_freevars)
    twin = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


_CELL = CellType(sys.modules[__name__])
_CODES: dict[tuple[CodeType, str], CodeType | None] = {}


def _rewritten(function: FunctionType) -> CodeType | None:
    code = function.__code__
    if (key := (code, code.co_filename)) not in _CODES:
        refuse_call_of_process(function)
        refuse_other_randomness(function)
        node = None if US in code.co_freevars else syntax(function)
        tree = node and Rewriter().visit(copy.deepcopy(node))
        _CODES[key] = recompiled(tree, code, US) if tree else None
    return _CODES[key]


def _name(op: ast.AST) -> str:
    return str(meanings.OPERATORS[type(op)].__name__)


def through(helper: str, at: ast.AST, *arguments: Any) -> ast.Call:
    function = ast.Attribute(ast.Name(US, ast.Load()), helper, ast.Load())
    given = [ast.Constant(x) if isinstance(x, str) else x for x in arguments]
    return ast.copy_location(ast.Call(function, given, []), at)


class Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return through("operate", node, _name(node.op), node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Not):
            return node
        return through("operate_on", node, _name(node.op), node.operand)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = through("meaning", node, node.func)
        return through("plain", node, node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.slice = through("index", node, node.slice)
        return through("plain", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.pattern:
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        target, before = self.visit(node.target), list[ast.stmt]()
        for part in ("value", "slice"):  # each is worked out once
            if any(isinstance(x, ast.Call) for x in ast.walk(getattr(target, part, ast.Pass()))):
                before.append(ast.Assign([ast.Name(US + part, ast.Store())], getattr(target, part)))
                setattr(target, part, ast.Name(US + part, ast.Load()))
        old = copy.copy(target)
        old.ctx = ast.Load()
        new = through("augment", node, _name(node.op), old, self.visit(node.value))
        return [ast.copy_location(each, node) for each in (*before, ast.Assign([target], new))]
