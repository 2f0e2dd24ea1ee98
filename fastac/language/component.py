"""What models and learners have in common: parameters, and methods that are compiled."""

import copy
import dataclasses
import inspect
import numbers
from collections.abc import Iterable, Mapping
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from fastac.errors import InputError
from fastac.kernels.mistakes import place
from fastac.kernels.parts import Array, Fault, Fixed, Output, Part, Schedule
from fastac.kernels.rule import is_rule
from fastac.kernels.source import as_table, mentions, python_function
from fastac.language.loading import accepts, blaming
from fastac.language.parameters import Parameters


class Component(Parameters):
    """In a compiled method, `self` has the object's numbers and methods, and what it declares."""

    name: ClassVar[str]
    lane_safe: ClassVar[bool] = False
    """True if this class's own methods use `where` in place of `if` on a replica's values."""
    _by_hand: ClassVar[bool] = False
    """Whether it has an `__init__` of its own. Then it adds no parameters, and is not frozen."""

    def __init_subclass__(cls) -> None:
        cls._by_hand = cls._by_hand or "__init__" in vars(cls)
        initialise = cls.__init__
        if cls._by_hand:
            cls.__annotations__ = {}
        else:
            _redeclare_parameters(cls)
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__)
        if cls._by_hand:
            type.__setattr__(cls, "__init__", initialise)
            for method in ("__setattr__", "__eq__", "__hash__"):
                setattr(cls, method, getattr(object, method))

    @classmethod
    def made(cls) -> Self:
        """An instance with its defaults."""
        if not accepts(cls, 0):
            raise InputError(
                f"{cls.__name__} cannot be made without arguments. Give them defaults, or pass an "
                f"object such as {cls.__name__}(...)."
            )
        with blaming():
            return cls()

    def _replaced(self, changes: Mapping[str, Any]) -> Self:
        if not self._by_hand:
            with blaming():
                return super()._replaced(changes)
        twin = copy.copy(self)
        vars(twin).update(changes)
        twin.__post_init__()
        return twin

    def require(self, interface: type, *forms: str) -> None:
        """Refuse a subclass of `interface` that lacks one of these methods, or hides another."""
        who = type(self).__name__
        for form in forms:
            name = form.partition("(")[0]
            method = getattr(self, name, None)
            if not callable(method):
                raise InputError(f"{who} needs a method {form}.")
            if (own := _function(method)) and not accepts(method, form.count(",")):
                raise InputError(f"{place(own.__code__)} must be declared as {form}.")
        for name, _ in inspect.getmembers(interface, inspect.isfunction):
            if not callable(getattr(self, name)) and not name.startswith("_"):
                raise InputError(f"{who}.{name} hides a method of {interface.__name__}. Rename it.")

    def declare(self, task: Any) -> dict[str, Any]:
        """What compiled methods need beyond the attributes: Arrays of state, and tables."""
        return {}

    def part(self, task: Any, called: Iterable[str]) -> Part:
        """All that is declared, and each attribute that the `called` methods can reach."""
        with blaming():
            found = self.declare(task)
            if not isinstance(found, dict):
                raise InputError(f"{type(self).__name__}.declare must return a dictionary.")
            found, names, wanted = self._overridden(found, task), set(), {*called, *found}
            while wanted:
                names.add(name := wanted.pop())
                if name not in found and not hasattr(Component, name) and hasattr(self, name):
                    found[name] = getattr(self, name)
                if isinstance(method := found.get(name), MethodType) or _function(method):
                    found[name] = self._unbound(name, method)
                if isinstance(found.get(name), FunctionType):
                    wanted |= mentions(found[name]) - names
        members = _members(found, task, names)
        for name, member in members.items():
            if isinstance(member, Array):
                _check_array(f"{type(self).__name__}.{name}", member)
        own = [n for n, m in members.items() if isinstance(m, FunctionType) and not is_rule(m)]
        return Part(members, checked=bool(own), lane_safe=self._is_lane_safe(own))

    def _overridden(self, declared: dict[str, Any], task: Any) -> dict[str, Any]:
        """A subclass's method replaces one that we declare; any other clash of names is refused."""
        lineage, found = type(self).__mro__, dict(declared)
        ours: Any = next(cls for cls in lineage if cls.__module__.startswith("fastac."))
        added = {name for cls in lineage if cls not in ours.__mro__ for name in vars(cls)}
        added |= vars(self).keys() if self._by_hand else set()
        for name in sorted(added & found.keys()):
            if isinstance(found[name], FunctionType) and callable(getattr(self, name)):
                found[name] = getattr(self, name)
            elif isinstance(found[name], Schedule) or hasattr(ours, name):
                continue
            elif name in ours.declare(self, task):
                raise InputError(
                    f"{type(self).__name__}.{name} has the name of something that "
                    f"{ours.__name__} keeps for itself. Rename it."
                )
        return found

    def _unbound(self, name: str, method: Any) -> Any:
        """A function whose first argument is `self`."""
        function = _function(method) or method.__func__
        if isinstance(method, MethodType) or getattr(self, name, None) is not method:
            return function
        return _without_self(function)

    def _is_lane_safe(self, own: list[str]) -> bool:
        """A promise of lane safety does not pass to methods that a subclass adds."""
        classes = [vars(cls) for cls in type(self).__mro__]
        owners = (next((cls for cls in classes if name in cls), classes[0]) for name in own)
        return self.lane_safe and all(owner.get("lane_safe") for owner in owners)


def _redeclare_parameters(cls: Any) -> None:
    """Make `capacity = 5` in a subclass a new default. A dataclass would ignore it."""
    annotations = inspect.get_annotations(cls)
    for field in dataclasses.fields(cls):  # as yet, the parent's
        value = vars(cls).get(field.name, field)
        if not (isinstance(value, dataclasses.Field) or hasattr(value, "__get__")):
            annotations.setdefault(field.name, field.type)
            own = dataclasses.field(default=value, repr=field.repr, metadata=field.metadata)
            setattr(cls, field.name, own)
    cls.__annotations__ = annotations


def _check_array(name: str, array: Array) -> None:
    try:
        np.broadcast_to(np.asarray(array.initial, float), array.shape)
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"{name} needs named axes of whole lengths, and initial values that fit them, as in "
            'fastac.Array({"item": 3}, initial=[1, 0, 0]) or fastac.Array(initial=5).'
        ) from None


def _function(method: Any) -> FunctionType | None:
    return python_function(method.__func__ if isinstance(method, MethodType) else method)


def _without_self(function: Any) -> Any:
    """A static method, or a function kept in an attribute."""
    return lambda self, *arguments: function(*arguments)


def _members(found: Mapping[str, Any], task: Any, called: set[str]) -> dict[str, Any]:
    members = {name: _member(found[name], task, called) for name in sorted(found)}
    return {name: member for name, member in members.items() if member is not None}


def _member(value: Any, task: Any, called: set[str]) -> Any:
    """A value as the kernels take it; None for what compiled code cannot use."""
    match value:
        case Component():
            return value.part(task, called)
        case Array() | Fault() | Fixed() | Output() | Part() | Schedule() | FunctionType():
            return value
        case bool() | np.bool_():
            return bool(value)
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return float(value)
    settings = getattr(value, "_fields", None) or dataclasses.is_dataclass(value)
    if settings or isinstance(value, SimpleNamespace):  # as in `self.costs.holding`
        read = {name: getattr(value, name) for name in called if hasattr(value, name)}
        read = {name: item for name, item in read.items() if not callable(item)}
        return Part(_members(read, task, called), checked=True) if read else None
    if isinstance(value, np.ndarray | tuple | list) and (table := as_table(value)).size:
        return table if table.ndim else table.item()
    return None
