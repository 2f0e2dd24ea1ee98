"""What a compiled model or learner is made of.

A Part maps names to members, and compiled code reaches each as an attribute of `self`:

    float, int     a number read at run time, so changing it recompiles nothing
    bool, Fixed    a constant that is compiled in
    ndarray        a table that all replicas share
    Output         a shared table that is written
    Array          state that each replica has to itself
    Schedule       a formula, called as self.name(n, m, A)
    Fault          the code to pass to `complain`
    function       a method
    Part           another `self`
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Tree: TypeAlias = float | str | tuple[Any, ...]
"""A formula: a number, a variable's name, or (function's name, *arguments)."""


def variables(tree: Tree) -> set[str]:
    if isinstance(tree, tuple):
        return set().union(*map(variables, tree[1:]))
    return {tree} if isinstance(tree, str) else set()


@dataclass(frozen=True, eq=False)
class Array:
    """State that each replica has to itself, and that the loop checkpoints by name."""

    axes: Mapping[str, Any] = field(default_factory=dict)
    """Each axis's name, and its length or its labels. With no axes it is one number."""
    initial: ArrayLike = 0.0
    integer: bool = False
    record: bool = False
    """Whether the trace holds its history by default."""
    peak: bool = False
    """Track the largest magnitude ever written, as `peak_NAME`; overflow marks divergence."""
    swept: bool = False
    """A hint that each step loops over all of it, so that lanes had better lie side by side."""
    role: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) if hasattr(axis, "__len__") else axis for axis in self.axes.values())


class Field(NamedTuple):
    """One Array's place in a replica's row."""

    offset: int
    array: Array

    def view(self, state: NDArray[np.float64]) -> NDArray[Any]:
        """[replica, ...]: its values, in place."""
        columns = state[:, self.offset : self.offset + math.prod(self.array.shape)]
        values = columns.reshape(len(state), *self.array.shape)
        return values.view(np.int64) if self.array.integer else values


@dataclass(frozen=True)
class Fixed:
    """An integer that is compiled in, for loops that should unroll."""

    value: int


@dataclass(frozen=True)
class Output:
    """Integers, zero at first, that all replicas share and that the loop writes."""

    length: int


@dataclass(frozen=True)
class Fault:
    """Why a run must stop. "{value}" in the message stands for the offending number."""

    message: str


@dataclass(frozen=True)
class Schedule:
    """A formula in k, n, m and A, and the fault of leaving [low, high]."""

    tree: Tree
    low: float
    high: float
    fault: Fault


@dataclass(frozen=True, eq=False)
class Part:
    members: Mapping[str, Any]
    checked: bool = False
    """Whether indices are checked, as they are wherever users' code runs."""
    lane_safe: bool = True
    """Whether the methods branch only on what all lanes share."""

    def walk(self) -> list["Part"]:
        """This part and all those inside it."""
        inner = (member.walk() for member in self.members.values() if isinstance(member, Part))
        return [self, *(part for parts in inner for part in parts)]
