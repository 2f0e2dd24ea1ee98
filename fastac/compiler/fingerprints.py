"""Hashes of functions as they are now, with every function and value that they reach.

A kernel holds the globals that its functions read as constants. Naming it by such a hash is what
keeps stale code from running, wherever the code lives.
"""

import enum
import hashlib
import sys
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fastac.compiler.source import (
    is_library,
    names_in,
    only_attributes,
    outside,
    python_function,
    skeleton,
    syntax,
)
from fastac.kernels import maths, primitives
from fastac.language.blame import is_ours
from fastac.language.compiled import Fixture


class Survey(NamedTuple):
    digest: str
    names: frozenset[str]
    """The globals and attributes that are mentioned on the way."""


_OURS: dict[FunctionType, Survey] = {}


def digest(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:24]


def readable(value: Any, names: frozenset[str]) -> dict[str, Any] | None:
    """What code with these names can read from a module, a class or an object of settings."""
    kind = value if isinstance(value, type | ModuleType) else type(value)
    if isinstance(kind, type) and issubclass(kind, tuple | enum.Enum | BaseException):
        return None
    if isinstance(value, Fixture):  # only a run's own copy is ever read
        return None
    if kind is not SimpleNamespace and (is_library(kind) or hasattr(value, "class_type")):
        return None
    if value is sys.modules["fastac"]:  # `list` or `open` in the same function is not fastac's
        names = frozenset(
            n for n in names if n[0].isupper() or n in {*vars(maths), *vars(primitives)}
        )
    found = {}
    for name in sorted(names):
        try:
            found[name] = getattr(value, name)
        except AttributeError:
            pass
        except Exception:  # a property that needs a replica, and so is compiled
            found[name] = getattr(type(value), name, None)
    return found


def survey(value: Any, inside: tuple[Any, ...] = ()) -> Survey:
    """For a kernel's name. It changes when users' code moves, too: errors give line numbers."""
    if not _is_settled(value):
        return _survey(value, frozenset(), True, inside)
    if value not in _OURS:
        _OURS[value] = _survey(value, frozenset(), True, (*inside, value))
    return _OURS[value]


def survey_of_users(value: Any) -> Survey:
    """For a trace. It goes by syntax, not bytecode, and knows our functions by name only."""
    return _survey(value, frozenset(), False, ())


def mentions(owner: object, *methods: str) -> set[str]:
    """The names in these methods of an object, and in all the code that they name."""
    names, waiting = set[str](), {*methods}
    while waiting:
        named = set[str]()
        for name in waiting:
            for function in filter(
                python_function, (vars(c).get(name) for c in type(owner).__mro__)
            ):
                named |= (found := survey(function).names)
                if "super" not in found:
                    break
        names, waiting = names | named, named - names
    return names


def _is_settled(value: Any) -> bool:
    """Whether it is a function that cannot change while this process runs."""
    return isinstance(value, FunctionType) and is_ours(value) and not value.__closure__


def _survey(root: Any, known: frozenset[str], for_kernel: bool, inside: tuple[Any, ...]) -> Survey:
    """An object's attributes are followed by name, so go round again if more names turn up."""
    seen: dict[int, tuple[int, Any]] = {}
    mentioned = set(known)
    objects = False

    def describe(value: Any) -> Any:
        nonlocal objects
        if isinstance(value, int | float | str | None):
            return repr(value)
        if id(value) in seen:
            return seen[id(value)][0]
        if source := python_function(value):
            if is_ours(source) and not for_kernel:
                return source.__name__
            if _is_settled(source) and source not in inside:
                mentioned.update((found := survey(source, inside)).names)
                return found.digest
            seen[id(value)] = len(seen), value
            mentioned.update(names_in(source.__code__))
            tree = None if is_ours(source) else syntax(source)
            code = skeleton(tree) if tree and not for_kernel else source.__code__
            defaults = source.__defaults__, source.__kwdefaults__
            unread = only_attributes(tree) if tree else ()
            read = {name: x for name, x in outside(source).items() if name not in unread}
            return describe([code, defaults, read, tree is None])
        if (attributes := readable(value, known)) is not None:
            seen[id(value)], objects = (len(seen), value), True
            return describe(attributes)
        match value:
            case CodeType():
                place = Path(value.co_filename).name, value.co_qualname, [*value.co_lines()]
                arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
                constants = describe(value.co_consts)
                return value.co_code, value.co_names, arguments, constants, for_kernel and place
            case MethodType():
                return describe([value.__func__, value.__self__])
            case property():
                return describe(value.fget)
            case tuple() | list():
                kind = describe(type(value)) if hasattr(value, "_fields") else type(value).__name__
                return kind, [*map(describe, value)]
            case dict():
                return describe([*value.items()])
            case set() | frozenset():
                return sorted(map(repr, value))
            case np.ndarray() | np.generic():
                return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
            case enum.EnumType():
                return repr([*value.__members__.values()])
            case type() if hasattr(value, "_fields"):
                seen[id(value)] = len(seen), value
                methods = {n: m for n, m in vars(value).items() if not n.startswith("_")}
                return value._fields, describe([methods, getattr(value, "_field_defaults", None)])
        if hasattr(value, "class_type"):  # a jitclass
            return describe([value.class_type.methods, str(value.class_type.struct)])
        if hasattr(value, "__name__"):
            return getattr(value, "__module__", ""), value.__name__
        # A default repr holds an address, and compiled code cannot use such an object anyway.
        return type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)

    description = describe(root)
    if objects and mentioned != known:
        return _survey(root, frozenset(mentioned), for_kernel, inside)
    return Survey(digest(description), frozenset(mentioned))
