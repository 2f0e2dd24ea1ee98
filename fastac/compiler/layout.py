"""Where each member of a Part lives.

A replica's whole state is one row of 8-byte words, the same for every back end. All else that is
read at run time is in `words`: numbers, and the offsets, addresses and lengths of large arrays.
`digest` covers the rest, which is compiled in.
"""

import dataclasses
import enum
import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.fingerprints import digest, readable, survey
from fastac.compiler.nested_lists import as_table, column_kinds
from fastac.compiler.source import is_library
from fastac.errors import InputError
from fastac.language.blame import is_ours
from fastac.language.compiled import (
    Array,
    Backend,
    Fixed,
    Fixture,
    Link,
    Output,
    Part,
    Sealed,
    Shelf,
    Wording,
)
from fastac.language.component import attributes, holds
from fastac.language.formula import Formula

SMALL = 16
"""Up to this many entries, choosing among registers beats going to memory lane by lane."""
SWEPT = 256
"""Up to this many, an array that each step sweeps has its lanes side by side."""
FAR = 1 << 16
"""An array of more words than this is not expected to stay in the processor's caches."""
NEAR = 1 << 14
"""With more words than this for each replica, a group outgrows a core's own caches."""
LINE = 8
"""Words in a cache line."""
_PAGE = 1 << 18
"""Words in a huge page. NumPy asks Linux for them in arrays of two or more."""
_CONSTANTS = str, enum.Enum, set, frozenset, range, Shelf, type(None)


@dataclass(frozen=True)
class Word:
    """A number that is read at run time. Kinds are "b", "i" and "f", or "s" for a Wording."""

    index: int
    kind: str


@dataclass(frozen=True)
class Table:
    """An array that all replicas share. `word` holds its address, and the next its length."""

    path: str
    word: int
    kind: str
    shape: tuple[int, ...]
    """A first length of -1 is known only at run time, so one kernel serves all sizes."""
    checked: bool
    form: type = np.ndarray
    written: bool = False
    columns: str = ""
    """As `column_kinds` gives them."""


@dataclass(frozen=True)
class State:
    """An Array. `word` holds its offset in the row, and the next its first length."""

    path: str
    word: int
    kind: str
    shape: tuple[int, ...]
    peak: "State | None"
    checked: bool
    in_row: bool
    """Whether it is used in place, where a small one would be copied to registers."""


@dataclass(frozen=True)
class Schedule:
    """A Formula, with a Word for each number. `limits` are what `formula.within` takes."""

    tree: Any
    limits: tuple[Word, ...]


@dataclass(frozen=True)
class Getter:
    """A property that reads a replica's state, and so is compiled."""

    function: FunctionType


@dataclass(frozen=True)
class Unusable:
    """A member that only Python can use."""


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """An object as compiled code sees it: those of its members that some function mentions."""

    source: Any
    path: str
    members: dict[str, Any]
    checked: bool
    """Whether it belongs to a class of the user's, so that indices into its arrays are checked."""
    pickable: bool = False
    """Whether code may choose between it and its like while it runs."""

    def __repr__(self) -> str:
        return f"<{self.path}>"


class Field(NamedTuple):
    """One Array's place in a replica's row."""

    offset: int
    array: Array

    def view(self, state: NDArray[np.float64]) -> NDArray[Any]:
        """[replica, ...]: its values, in place."""
        columns = state[:, self.offset : self.offset + math.prod(self.array.shape)]
        values = columns.reshape(len(state), *self.array.shape)
        return values.view(np.int64) if self.array.integer else values


def aligned_zeros(*shape: int) -> NDArray[np.float64]:
    """Zeros that start on a cache line, with a line to spare: rows are read a line at a time."""
    size = math.prod(shape)
    unit = _PAGE if size > FAR else LINE
    raw = np.zeros(size + 2 * unit)
    skip = -raw.ctypes.data // 8 % unit
    return raw[skip : skip + size].reshape(shape)


class Layout:
    def __init__(self, root: Part, names: Iterable[str]) -> None:
        """`names` are the root's methods that will be called."""
        self.frames: list[Frame] = []
        self._frames: dict[int, Frame] = {}
        self.states: list[State] = []
        self.schedules: list[Schedule] = []
        self.tables: dict[str, NDArray[Any]] = {}
        """The shared tables whose addresses are among the words, by dotted path from the root."""
        self.table_members: list[Table] = []
        self.wordings: list[str] = []
        self._words: list[float | int] = []
        self._arrays: dict[str, Array] = {}
        self._names = {"__call__", "__getitem__", "__setitem__", *names}
        self.functions: list[Any] = []
        """And the other constants that are compiled in."""
        self._code: list[str] = []
        self._waiting: list[tuple[Frame, dict[str, Any]]] = []
        self.root = self._frame(root, "", False)
        while self._add_mentioned():
            pass
        self.fields: dict[str, Field] = {}
        self.width = 0
        self._place_states()
        self.words = np.array(
            [np.float64(w).view(np.int64) if isinstance(w, float) else w for w in self._words], "i8"
        )

    @cached_property
    def digest(self) -> str:
        outlines = [(frame.path, _outline(frame.members)) for frame in self.frames]
        # `type(self).rate` is compiled in, where `self.rate` would be read at run time.
        own = [type(frame.source) for frame in self.frames if not is_ours(type(frame.source))]
        names = frozenset(self._names if self._names & {"type", "__class__"} else ())
        classes = [([c.__name__ for c in cls.__mro__], readable(cls, names)) for cls in own]
        return digest([self._code, outlines, survey(classes).digest])

    @cached_property
    def has_users_code(self) -> bool:
        return not all(is_ours(type(frame.source)) for frame in self.frames)

    @cached_property
    def numbers(self) -> dict[Frame, int]:
        """By which a replica's state can name each."""
        return {frame: i for i, frame in enumerate(sorted(self.frames, key=lambda f: f.path))}

    def initial_state(self, replicas: int) -> NDArray[np.float64]:
        state = aligned_zeros(replicas, self.width)
        for field in self.fields.values():
            if np.any(field.array.initial):
                field.view(state)[:] = field.array.initial
        return state

    def _note(self, value: Any) -> None:
        found = survey(value)
        self._names |= found.names
        self._code.append(found.digest)
        self.functions.append(value)

    def _frame(self, source: Any, path: str, checked: bool, pickable: bool = False) -> Frame:
        checked = not is_ours(type(source)) or (checked and not isinstance(source, Sealed))
        self.frames.append(frame := Frame(source, path, {}, checked, pickable))
        self._frames[id(source)], waiting = frame, attributes(source)
        self._waiting.append((frame, waiting))
        early = {n: x for n, x in waiting.items() if isinstance(x, Array) or holds(x, Part)}
        for name in sorted(early, key=lambda n: (not isinstance(early[n], Array | Part), n)):
            frame.members[name] = self._member(waiting.pop(name), frame, name)
        return frame

    def _add_mentioned(self) -> bool:
        found = [(f, n, w.pop(n)) for f, w in self._waiting for n in sorted(self._names & w.keys())]
        for frame, name, raw in found:
            frame.members[name] = self._attribute(frame, name, raw)
        return bool(found)

    def _attribute(self, frame: Frame, name: str, raw: Any) -> Any:
        source = frame.source
        if name in getattr(source, "__dict__", ()):  # a cached property may have come since `raw`
            return self._member(vars(source)[name], frame, name)
        if not hasattr(raw, "__get__"):
            return self._member(raw, frame, name)
        for cls in type(source).__mro__[1:]:  # `super()` reaches these
            if isinstance(inherited := vars(cls).get(name), FunctionType | property):
                self._note(inherited)
        try:
            value = getattr(source, name)
            if not (isinstance(value, Array) or _holds_arrays(value)):
                return self._member(value, frame, name)
        except Exception:  # it needs a replica; any other cause will come up again, with its line
            pass
        return (
            Getter(self._member(raw.fget, frame, name)) if isinstance(raw, property) else Unusable()
        )

    def _member(self, value: Any, frame: Frame, name: str) -> Any:
        path = frame.path + name
        match value:
            case Array():
                return self._state(value, frame, name)
            case Output(length):
                return self._table(np.zeros(length, int), frame, path, written=True)
            case Formula():
                limits = (
                    value.low,
                    value.high,
                    Wording(f"{value.name} = {value}"),
                    Wording(value.rule),
                )
                found = Schedule(self._tree(value.tree), tuple(map(self._word, limits)))
                self.schedules.append(found)
                return found
            case MethodType() if value.__self__ is frame.source:
                return MethodType(self._member(value.__func__, frame, name), frame)
            case MethodType(__self__=Link() as owner):
                return MethodType(*(self._member(x, frame, name) for x in (value.__func__, owner)))
            case Link(part):
                return self._frames[id(part)]
            case bool() | np.bool_():
                return bool(value)
            case Backend():
                return Backend
            case Fixed():
                return int(value)
            case numbers.Real() | Wording():
                return self._word(value)
            case np.ndarray() if as_table(value).size:
                return self._table(value, frame, path) if value.ndim else self._word(value.item())
            case tuple() | list() if is_table(value):
                more = {"form": type(value), "columns": column_kinds(value)}
                return self._table(np.asarray(value), frame, path, **more)
            case tuple() | list() if len(value) <= SWEPT or holds(value, Link):
                items = (self._member(x, frame, f"{name}.{i}") for i, x in enumerate(value))
                return getattr(type(value), "_make", tuple)(items)
            case dict() if len(value) <= SWEPT:
                return {k: self._member(x, frame, f"{name}.{k}") for k, x in value.items()}
        if isinstance(value, Fixture) and id(value) in self._frames:
            return self._frames[id(value)]
        if _has_members(value) and id(value) not in self._frames:
            is_one_of_many = "." in name and not is_ours(type(value))
            pickable = frame.pickable or is_one_of_many or isinstance(value, Fixture)
            return self._frame(value, path + ".", frame.checked, pickable)
        if isinstance(value, _CONSTANTS) or callable(value):
            self._note(value)
            return value
        return Unusable()

    def _word(self, value: Any) -> Word:
        if isinstance(value, Wording):
            kind, number = "s", len(self.wordings)
            self.wordings.append(value)
        elif isinstance(value, numbers.Integral) and abs(int(value)) < 2**63:
            kind, number = "i", int(value)
        else:
            kind, number = "f", float(value)  # type: ignore[assignment]
        self._words.append(number)
        return Word(len(self._words) - 1, kind)

    def _tree(self, tree: Any) -> Any:
        if isinstance(tree, tuple):
            return (tree[0], *map(self._tree, tree[1:]))
        return tree if isinstance(tree, str) else self._word(float(tree))

    def _table(self, values: NDArray[Any], frame: Frame, path: str, **more: Any) -> Table:
        kind = values.dtype.kind.replace("u", "i")
        table = aligned_zeros(*values.shape).view("f8" if kind == "f" else "i8")
        self.tables[path] = table
        if "written" not in more:  # zeros that are never touched take no memory
            table[...] = values
        self._words += [table.ctypes.data, len(table)]
        first = len(table) if table.size <= SMALL and "written" not in more else -1
        place = len(self._words) - 2, kind, (first, *table.shape[1:])
        self.table_members.append(Table(path, *place, frame.checked, **more))
        return self.table_members[-1]

    def _state(self, array: Array, frame: Frame, name: str) -> State:
        try:
            np.broadcast_to(np.asarray(array.initial, float), shape := array.shape)
        except (AttributeError, TypeError, ValueError):
            raise InputError(
                f"{type(frame.source).__name__}.{name} needs named axes of whole lengths, and "
                'initial values that fit them, as in fastac.Array({"item": 3}, initial=[1, 0, 0]) '
                "or fastac.Array(initial=5)."
            ) from None
        peak = None
        if array.peak:  # unavailable actions, at -inf, do not count
            size = np.abs(array.initial)
            first = Array(initial=np.max(size, where=np.isfinite(size), initial=0), record=True)
            peak = frame.members[f"peak_{name}"] = self._state(first, frame, f"peak_{name}")
        self._words += [0, shape[0] if shape else 0]
        if math.prod(shape) > (SWEPT if array.swept else SMALL):
            shape = (-1, *shape[1:])
        kind, in_row = "i" if array.integer else "f", -1 in shape or frame.pickable
        self.states.append(
            State(frame.path + name, len(self._words) - 2, kind, shape, peak, frame.checked, in_row)
        )
        self._arrays[frame.path + name] = array
        return self.states[-1]

    def _place_states(self) -> None:
        """Those that are copied come first, in one stretch. Large ones each start a cache line."""
        for state in sorted(self.states, key=lambda state: (state.in_row, -1 in state.shape)):
            self.width += -self.width % LINE if -1 in state.shape else 0
            self._words[state.word] = self.width
            self.fields[state.path] = Field(self.width, array := self._arrays[state.path])
            self.width += math.prod(array.shape)
        # An odd number of lines, or the same entry of every replica falls in one cache set.
        self.width = (-(-self.width // LINE) | 1) * LINE


def not_state(frame: Frame, name: str) -> str:
    """Why a member cannot be assigned."""
    if hasattr(frame.source, name):
        return f"self.{name} is a constant. Declare an Array for state that changes"
    return (
        f"self.{name} is not declared. For a number that changes, put `{name} = fastac.Array()` "
        "in the class"
    )


def _outline(member: Any) -> Any:
    """A member without the addresses in its repr. Code and constants are hashed as they are met."""
    if isinstance(member, dict):
        return [*map(_outline, member.items())]
    if isinstance(member, tuple):
        return getattr(member, "_fields", ()), [*map(_outline, member)]
    is_code = callable(member) or isinstance(member, Getter | set | frozenset)
    return type(member).__name__ if is_code else member


def _holds_arrays(value: Any) -> bool:
    return isinstance(value, tuple | list) and any(isinstance(item, Array) for item in value)


def is_table(items: Any) -> bool:
    """A short mix of ints and floats is none: each keeps its kind."""
    table = np.zeros(0) if hasattr(items, "_fields") else as_table(items)
    return (
        table.size > SMALL or len({*map(type, np.asarray(items, object).flat)}) == 1 <= table.size
    )


def _has_members(value: Any) -> bool:
    """Whether it is a Part, or an object of the user's such as a dataclass of costs."""
    if isinstance(value, Part | SimpleNamespace):
        return True
    plain = hasattr(value, "__dict__") or dataclasses.is_dataclass(value)
    special = isinstance(value, (type, enum.Enum)) or hasattr(value, "class_type")
    return plain and not (special or is_ours(type(value)) or is_library(type(value)))
