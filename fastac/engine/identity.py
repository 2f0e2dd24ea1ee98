"""A hash of what a user's model or learner puts into the loop, by which a trace knows it again."""

import copy
import hashlib
from collections.abc import Iterable
from types import MethodType
from typing import Any

import numpy as np

from fastac.compiler.fingerprints import digest, survey_of_users
from fastac.compiler.layout import Frame, Getter, Layout, Schedule, State, Table, Word
from fastac.compiler.source import python_function
from fastac.language.blame import is_ours
from fastac.language.compiled import Fixture
from fastac.language.component import Component, Members, prepared
from fastac.language.parameters import meanings, values_of
from fastac.language.spaces import Box, Space
from fastac.models.task import Task

PREFIX = "2-"
"""fastac 0.1.0 hashed in another way, with no prefix."""
_CALLED = "reset", "step", "start", "begin", "act", "_learn", "end"


def extent(space: Space) -> Any:
    if isinstance(space, Box):
        return {"low": space.low.tolist(), "high": space.high.tolist(), "plain": space.plain}
    return len(space)


def hashed(table: Any) -> Any:
    return table is not None and (table.shape, hashlib.sha256(table.tobytes()).hexdigest())


def parent(component: Component) -> Any:
    """The nearest of its classes that is ours."""
    return next(filter(is_ours, type(component).__mro__))


def returned_by_declare(component: Component, task: Task) -> Members:
    return {} if is_ours(component.declare) else copy.copy(component).declare(task) or {}


def identity(component: Component, task: Task) -> str:
    """Of the user's functions, and of all that the user gave or reads. Ours may change."""
    spaces = extent(task.model.states), extent(task.model.actions), hashed(task.available)
    return hash_of_code(component, task, spaces)


def hash_of_code(component: Component, task: Task, spaces: Any, called: Iterable[str] = ()) -> str:
    """`called` are the names of any members that are used besides those that the loop uses."""
    layout = Layout(prepared(component, task), names=(*_CALLED, *called))
    functions = [f for f in map(python_function, layout.functions) if f and not is_ours(f)]
    names = {*returned_by_declare(component, task), *called}
    for function in (*functions, *_preparations(layout)):
        names |= survey_of_users(function).names

    def describe(member: Any) -> Any:
        match member:
            case Frame(source=Fixture() as source) if is_ours(type(source)):
                return type(source).__name__, survey_of_users(source.given).digest
            case Frame(source=source, members=members):
                given = {n for cls in _classes_of_users(source) for n in vars(cls)}
                is_whole = not (isinstance(source, Component) or is_ours(type(source)))
                read = members.keys() if is_whole else members.keys() & (names | given)
                found = [(name, describe(members[name])) for name in sorted(read)]
                return [pair for pair in found if pair[1] is not None], _inherited(source)
            case Word(index, kind):
                return kind != "s" and (kind, int(layout.words[index]))
            case Table(path):
                return hashed(layout.tables[path])
            case State(path):
                array = layout.fields[path].array
                return array.shape, array.integer, hashed(np.asarray(array.initial, float))
            case Schedule(tree):
                return describe(tree)
            case Getter(function) | MethodType(__func__=function):
                return None if is_ours(function) else _code(function)
            case tuple():
                return [*map(describe, member)]
            case dict():
                return describe(tuple(member.items()))
        return survey_of_users(member).digest

    # Not all are members: `super()` reaches the methods that a subclass has replaced.
    code = sorted({(function.__name__, _code(function)) for function in functions})
    return PREFIX + digest((code, describe(layout.root), spaces))


def _code(function: Any) -> str:
    """An event's priority, and whether its data is a float, are not in its bytecode."""
    priority = getattr(function, "event_priority", None)
    annotations = {} if priority is None else function.__annotations__
    floats = [name for name, kind in annotations.items() if kind in (float, "float")]
    return digest((survey_of_users(function).digest, priority, floats))


def _classes_of_users(source: Any) -> list[type]:
    return [cls for cls in type(source).__mro__[:-1] if not is_ours(cls)]


def _preparations(layout: Layout) -> list[Any]:
    """The user's `declare` methods, which may assign a member that only our functions read."""
    classes = (cls for frame in layout.frames for cls in _classes_of_users(frame.source))
    return [cls.declare for cls in classes if "declare" in vars(cls)]  # type: ignore[attr-defined]


def _inherited(source: Any) -> Members:
    """The parameters of our class, which may act through our parts alone.

    One at its default is left out, so that a later fastac can add parameters.
    """
    if not isinstance(source, Component):
        return {}
    ours, values = parent(source), values_of(source)
    kept = (name for name in sorted(meanings(ours)) if name in values)
    return {name: values[name] for name in kept if values[name] != getattr(ours, name, None)}
