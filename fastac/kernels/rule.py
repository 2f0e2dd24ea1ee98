"""The decorator that marks compiled code, and the names its annotations use."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from numba.extending import register_jitable

# Each is a plain number in a one-lane kernel and a vector in a wider one.
Real: TypeAlias = Any
Index: TypeAlias = Any
Mask: TypeAlias = Any
Frame: TypeAlias = Any
"""The compiled `self` of a model or learner: its numbers, arrays and methods by name."""

# No fastmath: it would hide NaN and make bits depend on the lane count.
OPTIONS = {"forceinline": True, "error_model": "numpy"}

F = TypeVar("F", bound=Callable[..., Any])
_RULES: set[Callable[..., Any]] = set()


def rule(function: F) -> F:
    """Mark one of fastac's own functions as callable from kernels, for any number of lanes."""
    _RULES.add(function)
    return register_jitable(**OPTIONS)(function)


def is_rule(function: Callable[..., Any]) -> bool:
    return function in _RULES
