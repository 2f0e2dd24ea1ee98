"""What models and learners have in common: parameters, and methods that are compiled."""

import numbers
from collections.abc import Iterable
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels.parts import Array, Fault, Fixed, Output, Part, Schedule
from fastac.kernels.rule import is_rule
from fastac.kernels.source import names_in
from fastac.parameters import Parameters


class Component(Parameters):
    """In a compiled method, `self` has the object's numbers and methods, and what it declares."""

    name: ClassVar[str]
    lane_safe: ClassVar[bool] = False
    """True if this class's own methods use `where` in place of `if` on a replica's values."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__)

    def declare(self, task: Any) -> dict[str, Any]:
        """What compiled methods need beyond the attributes: Arrays of state, and tables."""
        return {}

    def part(self, task: Any, called: Iterable[str]) -> Part:
        """All that is declared, and each attribute that the `called` methods can reach."""
        found = self.declare(task)
        names, wanted = set(), {*called, *found}
        while wanted:
            names.add(name := wanted.pop())
            if name not in found and not hasattr(Component, name) and hasattr(self, name):
                found[name] = _attribute(self, name)
            if isinstance(found.get(name), FunctionType):
                wanted |= names_in(found[name].__code__) - names
        members = {name: _member(name, found[name], task, names) for name in sorted(found)}
        members = {name: member for name, member in members.items() if member is not None}
        own = [n for n, m in members.items() if isinstance(m, FunctionType) and not is_rule(m)]
        return Part(members, checked=bool(own), lane_safe=self._is_lane_safe(own))

    def _is_lane_safe(self, own: list[str]) -> bool:
        """A promise of lane safety does not pass to methods that a subclass adds."""
        classes = [vars(cls) for cls in type(self).__mro__]
        owners = (next((cls for cls in classes if name in cls), classes[0]) for name in own)
        return self.lane_safe and all(owner.get("lane_safe") for owner in owners)


def _attribute(component: Component, name: str) -> Any:
    value = getattr(component, name)
    return value.__func__ if getattr(value, "__self__", None) is component else value


def _member(name: str, value: Any, task: Any, called: set[str]) -> Any:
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
        case np.ndarray() | tuple() | list() if np.size(value):
            table = np.asarray(value)
            if table.dtype.kind not in "biuf":
                raise InputError(f"self.{name} must hold only numbers for compiled code to use it.")
            return table if table.ndim else table.item()
    return None
