"""Users' functions as they are now: a fingerprint of all they depend on, and a compilable copy.

Numba freezes the globals that a function reads, and its cache does not notice when they or a
callee change. Naming each kernel by this fingerprint is what keeps stale code from running.
"""

import hashlib
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import njit
from numba.extending import is_jitted

from fastac.kernels.rule import OPTIONS, is_rule


def names_in(code: CodeType) -> set[str]:
    """Every global and attribute that the code, or a function inside it, mentions."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _is_library(module_name: str | None) -> bool:
    """Whether a module is Python's, fastac's or one that Numba compiles for itself."""
    top = (module_name or "").partition(".")[0]
    return top in sys.stdlib_module_names or top in ("fastac", "numba", "numpy", "scipy")


def _python(value: Any) -> FunctionType | None:
    """The Python source behind a function that has to be compiled along with its caller."""
    function = value.py_func if is_jitted(value) else value
    if not isinstance(function, FunctionType) or is_rule(function):
        return None
    own = (function.__module__ or "").startswith("fastac.")
    return function if own or not _is_library(function.__module__) else None


def _reads(scope: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: scope[name] for name in sorted(names) if name in scope}


def fingerprint(function: Callable[..., Any]) -> str:
    """Changes when the code does, or any value or function it reads; not with names or comments."""
    seen: list[Any] = []

    def describe(value: Any, names: set[str]) -> Any:
        source = _python(value)
        if source or (isinstance(value, ModuleType) and not _is_library(value.__name__)):
            key = source or (value, frozenset(names))
            if key in seen:
                return seen.index(key)
            seen.append(key)
            if not source:
                return describe(list(_reads(vars(value), names).items()), names)
            names = names_in(source.__code__)
            cells = [cell.cell_contents for cell in source.__closure__ or ()]
            read = list(_reads(source.__globals__, names).items())
            return describe([source.__code__, source.__defaults__, cells, read], names)
        match value:
            case CodeType():
                return value.co_code, value.co_names, describe(value.co_consts, names)
            case tuple() | list():
                return getattr(value, "_fields", ()), [describe(item, names) for item in value]
            case frozenset():
                return sorted(map(repr, value))
            case np.ndarray():
                return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
            case type() if hasattr(value, "__members__"):
                return repr(list(value.__members__.values()))
        if hasattr(value, "__name__"):
            return getattr(value, "__module__", ""), value.__name__
        # A default repr holds an address, and Numba cannot compile such an object anyway.
        return type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)

    return hashlib.sha256(repr(describe(function, set())).encode()).hexdigest()[:24]


def compilable(function: FunctionType) -> FunctionType:
    """A copy in which the plain functions that it calls are compiled too, with checked indices."""
    if is_rule(function):
        return function
    compiled: dict[FunctionType, Any] = {}

    def convert(value: Any, names: set[str], within: tuple[ModuleType, ...] = ()) -> Any:
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            if value in within:
                return value
            stand_in = ModuleType(value.__name__)
            for name, member in _reads(vars(value), names).items():
                setattr(stand_in, name, convert(member, names, (*within, value)))
            return stand_in
        source = _python(value)
        if source and source not in compiled:
            copy(source)
        return compiled[source] if source else value

    def copy(source: FunctionType) -> FunctionType:
        names = names_in(source.__code__)
        scope = {"__name__": source.__module__}
        cells = tuple(CellType() for _ in source.__closure__ or ())
        twin = FunctionType(source.__code__, scope, source.__name__, source.__defaults__, cells)
        compiled[source] = njit(twin, boundscheck=True, error_model=OPTIONS["error_model"])
        scope |= {key: convert(v, names) for key, v in _reads(source.__globals__, names).items()}
        for cell, original in zip(cells, source.__closure__ or (), strict=True):
            cell.cell_contents = convert(original.cell_contents, names)
        return twin

    return copy(function)
