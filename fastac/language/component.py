"""What models and learners have in common: parameters, members, and methods that are compiled."""

import collections
import copy
import dataclasses
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from fastac.errors import InputError
from fastac.language.blame import blaming, is_ours, place
from fastac.language.compiled import Array, Fixture, Part
from fastac.language.formula import Formula
from fastac.language.loading import accepts
from fastac.language.parameters import Parameters

Members: TypeAlias = dict[str, Any]
_DECLARED = object()


def declared() -> Any:
    """Mark an annotated attribute as no parameter, because `declare` gives it its value.

    Write it in place of a default, as in `drain: float = fastac.declared()`.
    """
    return _DECLARED


class Home(NamedTuple):
    """Where a class is written."""

    file: str
    text: str
    line: int
    name: str
    scope: Mapping[str, Any]
    """The names in sight."""


class Component(Parameters, Part):
    """A Part that users can configure. Its annotated attributes are parameters, except Arrays.

    A subclass with an `__init__` of its own adds no parameters.
    """

    name: ClassVar[str]
    __home__: ClassVar[Home]
    """Only if its body makes Parts."""

    def __init_subclass__(cls) -> None:
        frame: Any = sys._getframe()
        while frame.f_code.co_name == "__init_subclass__":
            frame = frame.f_back
        if any(holds(member, Part) for member in vars(cls).values()):
            scope = collections.ChainMap(frame.f_locals, frame.f_globals)
            linecache.checkcache(file := frame.f_code.co_filename)
            text = "".join(linecache.getlines(file))
            cls.__home__ = Home(file, text, frame.f_lineno, cls.__name__, scope)
        initialise = cls.__init__
        by_hand = "__init__" in vars(cls) or cls.__setattr__ is object.__setattr__  # or inherited
        cls.__annotations__ = {} if by_hand else _parameters(cls)
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__)
        if by_hand:
            type.__setattr__(cls, "__init__", initialise)
            type.__setattr__(cls, "__setattr__", object.__setattr__)

    def declare(self, task: Any) -> Any:
        """Before the run, on a copy: assign the members that depend on the task, or return them."""
        return {}

    def _finish(self, task: Any) -> None:
        """After `declare`, which a user's class need not pass on to its parent."""


C = TypeVar("C", bound=Component)


def _parameters(cls: Any) -> dict[str, Any]:
    """Their annotations. `capacity = 5` in a subclass is made a new default."""
    annotations = {
        name: kind
        for name, kind in inspect.get_annotations(cls).items()
        if not _is_member(vars(cls).get(name))
    }
    for field in dataclasses.fields(cls):  # as yet, the parent's
        value = vars(cls).get(field.name, field)
        if not (isinstance(value, dataclasses.Field) or hasattr(value, "__get__")):
            annotations.setdefault(field.name, field.type)
            own = dataclasses.field(default=value, repr=field.repr, metadata=field.metadata)
            setattr(cls, field.name, own)
    return annotations


def _is_member(value: Any) -> bool:
    return value is _DECLARED or isinstance(value, Array) or holds(value, Fixture)


def contents(value: Any) -> Iterator[Any]:
    """All that is inside tuples, lists and dictionaries; or else the value itself."""
    if isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from contents(item)
    else:
        yield value


def holds(value: Any, kind: type) -> bool:
    """Whether it is one of this kind, or a container that begins with one."""
    return isinstance(next(contents(value), None), kind)


def made(cls: type[C]) -> C:
    """An instance with its defaults."""
    if not accepts(cls, 0):
        raise InputError(
            f"{cls.__name__} cannot be made without arguments. Give them defaults, or pass an "
            f"object such as {cls.__name__}(...)."
        )
    with blaming():
        return cls()


def require(component: Component, *forms: str) -> None:
    """Refuse a class that lacks one of these methods, or that hides a member of its parent's."""
    who = type(component).__name__
    for form in forms:
        method = getattr(component, form.partition("(")[0], None)
        if not callable(method) or getattr(method, "__isabstractmethod__", False):
            raise InputError(f"{who} needs a method {form}.")
        if hasattr(method, "__code__") and not accepts(method, form.count(",")):
            raise InputError(f"{place(method.__code__)} must be declared as {form}.")
    own = [vars(cls) for cls in type(component).__mro__ if not is_ours(cls)][:-1]
    for members in (vars(component), *own):
        _refuse_hiding(component, members)


def _refuse_hiding(component: Component, members: Any) -> None:
    """A method may replace a method of ours, and an Array an Array."""
    parent = next(filter(is_ours, type(component).__mro__))
    for name, member in members.items():
        who, theirs = f"{type(component).__name__}.{name}", getattr(parent, name, None)
        if inspect.isfunction(theirs) and not callable(member):
            raise InputError(f"{who} hides a method of {parent.__name__}. Rename it.")
        if _is_member(theirs) and not (isinstance(theirs, Array) and isinstance(member, Array)):
            raise InputError(
                f"{who} has the name of something that {parent.__name__} keeps for itself. "
                "Rename it."
            )


def prepared(component: C, task: Any) -> C:
    """A copy with all its members, and those of the components inside it, ready for the task."""
    twin = copy.copy(component)
    members = vars(twin)
    for name, formula in members.items():
        if isinstance(formula, Formula):
            members[name] = formula.folded(name, task.constants)
    with blaming():
        returned = twin.declare(task) or {}
    if not isinstance(returned, dict):
        raise InputError(f"{type(twin).__name__}.declare must return a dictionary, or nothing.")
    _refuse_hiding(twin, returned)
    members |= returned
    for name, member in attributes(twin).items():
        if isinstance(member, Component):
            members[name] = prepared(member, task)
    twin._finish(task)
    return twin


def attributes(owner: object) -> dict[str, Any]:
    """All that an object and its classes hold, with no property worked out."""
    found: dict[str, Any] = {}
    for cls in reversed(type(owner).__mro__[:-1]):
        found |= vars(cls)
    return found | getattr(owner, "__dict__", {})
