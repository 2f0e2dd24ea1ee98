"""Where each member of a Part lives.

The result has two halves. The Plan is all that compiled code depends on. The words are the
numbers, offsets and addresses that it reads at run time. A replica's whole state is one row of
8-byte words, laid out the same for any number of lanes.
"""

import hashlib
import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.parts import Array, Fault, Field, Fixed, Output, Part, Schedule, Tree
from fastac.kernels.source import fingerprint

SMALL = 16
"""Up to this many entries, choosing among registers beats going to memory lane by lane."""
SWEPT = 256
FAR = 1 << 16
"""An array of more words than this is not expected to stay in the processor's caches."""
LINE = 8
"""Words in a cache line."""


class Home(Enum):
    FIXED = auto()
    NUMBER = auto()
    SHARED = auto()
    REGISTERS = auto()
    STACK = auto()
    """Copied out of the rows while a group of replicas runs, with lanes side by side."""
    ROW = auto()
    """Used in place, in each replica's row."""
    PART = auto()
    METHOD = auto()
    SCHEDULE = auto()


class Slot(NamedTuple):
    home: Home
    word: int = 0
    """Where its run-time words begin, among those of its part."""
    kind: str = "f"
    shape: tuple[int, ...] = ()
    """A first length of -1 is known only at run time, so one kernel serves all sizes."""
    at: int = 0
    """Where it begins among the part's copied-out state."""
    detail: Any = None
    """A constant's value, a Plan, a function, a formula's shape, or the name of a peak."""


@dataclass(frozen=True, eq=False)
class Plan:
    slots: dict[str, Slot]
    copied: int
    """How many words of state are copied out of the rows."""
    checked: bool

    @cached_property
    def digest(self) -> str:
        def name(detail: Any) -> Any:
            if isinstance(detail, FunctionType):
                return fingerprint(detail)
            return detail.digest if isinstance(detail, Plan) else detail

        slots = [(key, *slot[:-1], name(slot.detail)) for key, slot in self.slots.items()]
        return hashlib.sha256(repr((slots, self.checked)).encode()).hexdigest()[:24]


def aligned_zeros(*shape: int) -> NDArray[np.float64]:
    """Zeros that start on a cache line, with a line to spare: rows are read a line at a time."""
    size = math.prod(shape)
    raw = np.zeros(size + 2 * LINE)
    skip = -raw.ctypes.data // 8 % LINE
    return raw[skip : skip + size].reshape(shape)


class Layout:
    def __init__(self, root: Part) -> None:
        self.fields: dict[str, Field] = {}
        """By dotted path from the root."""
        self.faults: list[Fault] = []
        self.tables: dict[str, NDArray[Any]] = {}
        """The shared tables whose addresses are among the words."""
        self.width = 0
        words: list[float | int] = []
        self.plan = self._place(root, "", words)
        self.words = np.array(
            [np.float64(w).view(np.int64) if isinstance(w, float) else w for w in words], np.int64
        )
        # An odd number of lines, or the same entry of every replica falls in one cache set.
        self.width = (-(-self.width // LINE) | 1) * LINE

    def initial_state(self, replicas: int) -> NDArray[np.float64]:
        state = aligned_zeros(replicas, self.width)
        for field in self.fields.values():
            if np.any(field.array.initial):
                field.view(state)[:] = field.array.initial
        return state

    def _place(self, part: Part, path: str, words: list[float | int]) -> Plan:
        members = dict(part.members) | _peaks(part)
        homes = {name: _home(a) for name, a in members.items() if isinstance(a, Array)}
        origin, start = len(words), self.width
        for name in (name for name, home in homes.items() if home is not Home.ROW):
            self._reserve(path + name, members[name])
        copied = self.width - start
        words += [start, copied]

        slots = {}
        for name, member in members.items():
            word = len(words) - origin
            if name in homes:
                slot = self._array(path + name, member, homes[name], start, words)
                slot = slot._replace(detail=f"peak_{name}" if member.peak else None)
            else:
                slot = self._constant(path + name, member, words, origin)
            slots[name] = slot._replace(word=word)
        return Plan(slots, copied, part.checked)

    def _reserve(self, path: str, array: Array) -> None:
        self.fields[path] = Field(self.width, array)
        self.width += math.prod(array.shape)

    def _array(self, path: str, array: Array, home: Home, start: int, words: list[Any]) -> Slot:
        kind = "i" if array.integer else "f"
        if home is not Home.ROW:
            return Slot(home, kind=kind, shape=array.shape, at=self.fields[path].offset - start)
        self.width += -self.width % LINE
        words += [self.width, array.shape[0]]
        self._reserve(path, array)
        return Slot(home, kind=kind, shape=(-1, *array.shape[1:]))

    def _share(self, path: str, shape: tuple[int, ...], kind: str, words: list[Any]) -> Any:
        table = self.tables[path] = aligned_zeros(*shape).view(kind + "8")
        words += [table.ctypes.data, len(table)]
        return table

    def _constant(self, path: str, member: Any, words: list[Any], origin: int) -> Slot:
        match member:
            case Part():
                return Slot(Home.PART, detail=self._place(member, path + ".", words))
            case FunctionType():
                return Slot(Home.METHOD, detail=member)
            case bool():
                return Slot(Home.FIXED, kind="b", detail=member)
            case Fixed(value):
                return Slot(Home.FIXED, kind="i", detail=value)
            case Fault():
                words.append(len(self.faults))
                self.faults.append(member)
                return Slot(Home.NUMBER, kind="i")
            case Schedule(tree, low, high, fault):
                words += [float(low), float(high), len(self.faults)]
                self.faults.append(fault)
                return Slot(Home.SCHEDULE, detail=_without_numbers(tree, words, origin))
            case np.ndarray():
                kind = "f" if member.dtype.kind == "f" else "i"
                self._share(path, member.shape, kind, words)[...] = member
                length = len(member) if member.size <= SMALL else -1
                return Slot(Home.SHARED, kind=kind, shape=(length, *member.shape[1:]))
            case Output(length):
                self._share(path, (length,), "i", words)
                return Slot(Home.SHARED, kind="i", shape=(-1,))
        words.append(member)
        return Slot(Home.NUMBER, kind="f" if isinstance(member, float) else "i")


def _home(array: Array) -> Home:
    size = math.prod(array.shape)
    if size <= SMALL:
        return Home.REGISTERS
    return Home.STACK if array.swept and size <= SWEPT else Home.ROW


def _peaks(part: Part) -> dict[str, Array]:
    """A running peak for each array that asks for one. Unavailable actions (-inf) do not count."""
    peaks = {}
    for name, array in part.members.items():
        if isinstance(array, Array) and array.peak:
            size = np.abs(array.initial)
            first = np.max(size, where=np.isfinite(size), initial=0)
            peaks[f"peak_{name}"] = Array(initial=first, record=True)
    return peaks


def _without_numbers(tree: Tree, words: list[Any], origin: int) -> Any:
    """A formula's shape: each number is moved to the words, and its place there left behind."""
    if isinstance(tree, tuple):
        return (tree[0], *(_without_numbers(branch, words, origin) for branch in tree[1:]))
    if isinstance(tree, str):
        return tree
    words.append(float(tree))
    return len(words) - 1 - origin
