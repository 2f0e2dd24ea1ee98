"""Users' functions as they are now: a fingerprint of all they depend on, and a compilable copy.

Numba freezes the globals that a function reads, and its cache does not notice when they or a
callee change. Naming each kernel by this fingerprint is what keeps stale code from running.
"""

import enum
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba import njit
from numba.extending import is_jitted

from fastac.kernels.misreads import StrictCompiler
from fastac.kernels.mistakes import refuse_other_randomness
from fastac.kernels.rule import OPTIONS, is_rule

_LONGEST_TUPLE = 100
"""A longer list of numbers becomes an array, because Numba unrolls tuples."""


def names_in(code: CodeType) -> set[str]:
    """Every global and attribute that the code, or a function inside it, mentions."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _is_library(thing: Any) -> bool:
    """Whether a module, or the module that defines a thing, is one that Numba may know."""
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    top = (name or "").partition(".")[0]
    return top in sys.stdlib_module_names or top in ("numba", "numpy", "scipy")


def python_function(value: Any) -> FunctionType | None:
    """The Python source behind a function that has to be compiled along with its caller."""
    if is_jitted(value):
        value = value.py_func
    elif type(value).__name__ in ("DUFunc", "_lru_cache_wrapper"):  # @vectorize, @cache
        value = value.__wrapped__
    if not isinstance(value, FunctionType) or is_rule(value) or _is_library(value):
        return None
    return None if _is_ours(value) else value


def _is_ours(function: Any) -> bool:
    """The kernels' intrinsics and overloads, which Numba knows already."""
    return str(getattr(function, "__module__", "")).startswith("fastac.kernels.")


def _attributes(value: Any, names: set[str]) -> dict[str, Any] | None:
    """What code with these names can read from a module, a class or an object of settings."""
    kind = value if isinstance(value, type | ModuleType) else type(value)
    if isinstance(kind, type) and issubclass(kind, tuple | enum.Enum | BaseException):
        return None
    if kind is not SimpleNamespace and (_is_library(kind) or hasattr(value, "class_type")):
        return None
    found = {name: getattr(value, name) for name in sorted(names) if hasattr(value, name)}
    if value is sys.modules["fastac"]:  # `list` or `trace` in the same function is not fastac's
        return {n: v for n, v in found.items() if _is_ours(v) or isinstance(v, type)}
    return found


def _outside(function: FunctionType) -> dict[str, Any]:
    """The globals and closure variables that a function reads."""
    code, scope = function.__code__, function.__globals__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    found = {name: scope[name] for name in sorted(names_in(code)) if name in scope}
    return found | {name: cell.cell_contents for name, cell in cells}


def _survey(function: Callable[..., Any], located: bool) -> tuple[Any, set[str]]:
    """A description of a function and all that it reaches, and the names that they mention."""
    seen: list[Any] = []
    mentioned: set[str] = set()

    def describe(value: Any, names: set[str]) -> Any:
        source = python_function(value)
        attributes = None if source else _attributes(value, names)
        if source or attributes is not None:
            key = source or (id(value), names)
            if key in seen:
                return seen.index(key)
            seen.append(key)
            if not source:
                return describe(attributes, names)
            mentioned.update(names := names_in(source.__code__))
            return describe([source.__code__, source.__defaults__, _outside(source)], names)
        match value:
            case CodeType():
                place = Path(value.co_filename).name, value.co_qualname, [*value.co_lines()]
                arguments = value.co_varnames[: value.co_argcount]
                constants = describe(value.co_consts, names)
                return value.co_code, value.co_names, arguments, constants, located and place
            case tuple() | list():
                return getattr(value, "_fields", ()), [describe(item, names) for item in value]
            case dict():
                return describe(list(value.items()), names)
            case set() | frozenset():
                return sorted(map(repr, value))
            case np.ndarray() | np.generic():
                return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
            case enum.EnumType():
                return repr(list(value.__members__.values()))
            case type() if issubclass(value, tuple):
                return getattr(value, "_fields", ()), repr(getattr(value, "_field_defaults", ()))
            case FunctionType() if is_rule(value):
                mentioned.update(names_in(value.__code__))
        if hasattr(value, "class_type"):  # a jitclass
            return describe([value.class_type.methods, str(value.class_type.struct)], names)
        if hasattr(value, "__name__"):
            return getattr(value, "__module__", ""), value.__name__
        # A default repr holds an address, and Numba cannot compile such an object anyway.
        return type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)

    return describe(function, set()), mentioned


def mentions(function: FunctionType) -> set[str]:
    """The names in a function and in the plain functions that it calls, which may take `self`."""
    return names_in(function.__code__) | _survey(function, False)[1]


def fingerprint(function: Callable[..., Any], located: bool = True) -> str:
    """Changes when the code does, or any value or function that it reads.

    With `located` it also changes when the code moves, since a kernel's errors give line numbers.
    """
    return hashlib.sha256(repr(_survey(function, located)[0]).encode()).hexdigest()[:24]


def compile_method(function: Any) -> Any:
    """A method as Numba's dispatcher. Users' plain functions that it calls are compiled too."""
    # `boundscheck` is for NumPy arrays, which only users' code has.
    options = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "boundscheck": True}
    if not python_function(function):
        return njit(function, **options)
    done: dict[Any, Any] = {}

    def convert(value: Any, names: set[str]) -> Any:
        if source := python_function(value):
            return done[source] if source in done else copy(source)
        if (attributes := _attributes(value, names)) is None:
            return _constant(value, lambda item: convert(item, names))
        if (key := (id(value), frozenset(names))) not in done:
            done[key] = ModuleType(getattr(value, "__name__", type(value).__name__))
            vars(done[key]).update({n: convert(v, names) for n, v in attributes.items()})
        return done[key]

    def copy(source: FunctionType) -> Any:
        code, outside = source.__code__, _outside(source)
        refuse_other_randomness(code, outside)
        # Loading a kernel from the cache imports the module that this names.
        scope = {"__name__": __name__}
        cells = tuple(CellType() for _ in code.co_freevars)
        twin = FunctionType(code, scope, source.__name__, source.__defaults__, cells)
        # Two cached kernels in one process would share any symbol that has the same name in both.
        twin.__qualname__ = f"{source.__name__}_{fingerprint(source)}"
        done[source] = njit(twin, pipeline_class=StrictCompiler, **options)
        scope |= {name: convert(value, names_in(code)) for name, value in outside.items()}
        for cell, name in zip(cells, code.co_freevars, strict=True):
            cell.cell_contents = scope[name]
        return done[source]

    return copy(function)


def _constant(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A global in a form that Numba can freeze: it takes tuples and arrays, but no list or dict."""
    match value:
        case np.ndarray():
            return value.copy()
        case list() | set() | frozenset() | range():
            if not (table := as_table(list(value))).size:
                return tuple(map(convert, value))
            return table if len(table) > _LONGEST_TUPLE else _tuples(table.tolist())
        case tuple() if type(value) is tuple:
            return tuple(map(convert, value))
        case dict() if value and all(isinstance(key, str) for key in value):
            if all(np.ndim(item) == 0 and as_table([item]).size for item in value.values()):
                fields = [(key, np.asarray(item).dtype) for key, item in value.items()]
                return np.array([tuple(value.values())], fields)[0]
    return value


def as_table(items: Any) -> Any:
    """Numbers in rows of equal length as an array; anything else as an empty one."""
    try:
        table = np.asarray(items)
    except ValueError:
        return np.zeros(0)
    return table if table.dtype.kind in "biuf" else np.zeros(0)


def _tuples(items: Any) -> Any:
    return tuple(map(_tuples, items)) if isinstance(items, list) else items
