"""The compiled `self`: its numbers, tables, Arrays and schedules, for a group of replicas."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any

from llvmlite import ir

from fastac.compiler.lanes import sequences
from fastac.compiler.lanes.calls import Calls
from fastac.compiler.lanes.code import Build
from fastac.compiler.lanes.expressions import Call
from fastac.compiler.lanes.places import MASK, Spoilt, choose, same
from fastac.compiler.lanes.storage import InRows, SideBySide, Storage, Written, unchanging
from fastac.compiler.lanes.values import (
    ELEMENT,
    F64,
    I64,
    Number,
    Offset,
    Picked,
    Unsupported,
    View,
    are_pickable,
    kind_of,
    noun,
    varies,
)
from fastac.compiler.layout import Frame, Getter, Schedule, State, Table, Unusable, Word, not_state
from fastac.language import formula
from fastac.language.blame import Mistake
from fastac.language.rng import Rng


@dataclass(frozen=True)
class Emit:
    """A function that emits instructions itself, where any other would be compiled."""

    function: Callable[..., Any]


def _taped(tree: Any) -> list[Any]:
    """The largest branches that depend on k alone."""
    if not isinstance(tree, tuple):
        return []
    if formula.variables(tree) == {"k"}:
        return [tree]
    return [found for branch in tree[1:] for found in _taped(branch)]


def tapes(build: Build) -> list[Any]:
    return [branch for schedule in build.layout.schedules for branch in _taped(schedule.tree)]


class Members(Calls):
    """`pointers` has "words", "state", "rows", "k", "tapes", "fault" and the small States."""

    tape_steps = 1024
    """For so many, the parts of formulas that depend on k alone are worked out together."""

    def __init__(self, context: Any, builder: ir.IRBuilder, build: Build, lanes: int) -> None:
        super().__init__(context, builder, build, lanes)
        self.pointers: dict[Any, ir.Value] = {}
        self._values: dict[Any, Any] = {}
        outermost: Any = None
        self.scope = Call(
            {MASK: True},
            function=outermost,
            node=outermost,
            names=frozenset(),
            caller=None,
            outer=None,
            is_users=False,
        )

    def pointer(self, key: Any, pointee: ir.Type, offset: Any = 0) -> ir.Value:
        typed = self.builder.bitcast(self.pointers[key], pointee.as_pointer())
        return self.builder.gep(typed, [self.emit(offset, "i")])

    @property
    def k(self) -> Number:
        return self.number(self.builder.load(self.pointer("k", I64)), "i")

    @property
    def rows(self) -> Number:
        """Where each lane's row begins in the state."""
        return self.number(
            self.builder.load(self.pointer("rows", self.type("i", True), self.lane)), "i"
        )

    def _once(self, member: Word | Table | State) -> Any:
        """What does not change during a call of the kernel, worked out at its start."""
        if member not in self._values:
            with self.at_start():
                found = self._word(member) if isinstance(member, Word) else self._view(member)
            self._values[member] = found
        return self._values[member]

    def _word(self, word: Word) -> Number:
        value = unchanging(self.builder.load(self.pointer("words", ELEMENT[word.kind], word.index)))
        return Number(self, value, word.kind, word.index if word.kind == "i" else None)

    def _view(self, member: Table | State) -> View:
        start, length = (self._word(Word(member.word + i, "i")) for i in (0, 1))
        shape: tuple[Any, ...] = tuple(length if each < 0 else each for each in member.shape)
        storage: Storage
        if isinstance(member, Table):
            base = self.memory(start)
            kind = Written if member.written else Storage
            storage = kind(self, base, member.kind, math.prod(member.shape))
            storage.columns = member.columns
        elif member in self.pointers:
            shape = tuple(map(self.pinned, shape))
            storage = SideBySide(
                self, self.pointers[member], member.kind, math.prod(shape), self.build.lanes
            )
        else:
            base = self.pointer("state", I64, self.along_row(start))
            storage = InRows(self, base, member.kind, lambda: self.rows)
        storage.path, storage.checked = member.path, member.checked
        storage.name = f"self.{member.path.rpartition('.')[2]}"
        if peak := getattr(member, "peak", None):
            storage.peak = self._view(peak).storage
        return sequences.whole(storage, shape, getattr(member, "form", View.form))

    def view(self, member: Table | State) -> View:
        return self._once(member)

    def _value(self, member: Any, frame: Frame) -> Any:
        match member:
            case Word():
                return self._once(member)
            case Table() | State():
                return sequences.value_of(self.view(member))
            case Getter(function):
                return self.call(function, frame)
            case tuple():
                make = getattr(type(member), "_make", tuple)
                return make(self._value(item, frame) for item in member)
            case dict():
                return {key: self._value(item, frame) for key, item in member.items()}
        return member

    def member(self, frame: Frame, name: str) -> Any:
        if name == "k" and name not in frame.members:
            return self.k
        if isinstance(frame, Picked):
            return self._picked(frame, [each.members.get(name) for each in frame.options], name)
        if name == "__class__":
            return type(frame.source)
        if not isinstance(found := frame.members.get(name, Unusable()), Unusable):
            return self._value(found, frame)
        if isinstance(frame.source, Rng):
            draws = [n for n, draw in vars(Rng).items() if callable(draw) and n != "bits"]
            raise Mistake(f"rng has no {name}. It has {', '.join(draws)}")
        raise Mistake(
            f"self.{name} is not a number, an array of numbers or a method of this object"
        )

    def _picked(self, owner: Picked, found: list[Any], name: str) -> Any:
        """A member that each of the options has."""
        first = found[0]
        if all(isinstance(each, State) for each in found):
            return sequences.value_of(self._picked_view(owner, found))
        if all(isinstance(each, Word) and each.kind == first.kind for each in found):
            return self._picked_word(owner, [each.index for each in found], first.kind)
        if all(isinstance(each, Frame) for each in found) and are_pickable(found):
            return Picked.among(tuple(found), owner.index)
        if all(isinstance(each, MethodType) and each.__func__ is first.__func__ for each in found):
            return MethodType(first.__func__, owner)
        if all(isinstance(each, Getter) and each == first for each in found):
            return self.call(first.function, owner)
        if any(isinstance(each, MethodType | Getter) for each in found):
            raise Unsupported(f"it picks among parts that do not all have the same {name}")
        values = tuple(self.member(each, name) for each in owner.options)
        if all(same(value, values[0]) for value in values):
            return values[0]
        return choose(self, [(self.equal(owner.index, i), x) for i, x in enumerate(values)])

    def _picked_word(self, owner: Picked, indices: list[int], kind: str) -> Number:
        words = Storage(self, self.pointers["words"], "f" if kind == "f" else "i", -1)
        index = words.flat(Offset(0, sequences.nth(self, indices, owner.index)))
        value = words.load(index)
        return self.number(value if varies(index) else unchanging(value), kind)

    def _picked_view(self, owner: Picked, states: list[Any]) -> View:
        like = self.view(first := states[0])
        if len({(each.kind, each.shape) for each in states}) > 1 or first.peak:
            raise Unsupported(f"it picks among arrays unlike {like.storage.name}, or with peaks")
        start, length = (
            self._picked_word(owner, [each.word + i for each in states], "i")
            if i == 0 or -1 in first.shape
            else None
            for i in (0, 1)
        )
        rows = InRows(self, self.pointers["state"], first.kind, lambda: self.rows)
        rows.path, rows.checked, rows.name = first.path, first.checked, like.storage.name
        shape = tuple(length if each < 0 else each for each in first.shape)
        return View(rows, shape, like.strides, Offset(0, start))

    def set_member(self, frame: Frame, name: str, value: Any) -> None:
        states = [each.members.get(name) for each in getattr(frame, "options", [frame])]
        if not all(isinstance(state, State) for state in states):
            raise Mistake(not_state(frame, name))
        if isinstance(frame, Picked):
            view = self._picked_view(frame, states)
        else:
            view = self.view(frame.members[name])
        if not view.shape and not kind_of(value):
            raise Mistake(f"self.{name} is one number, and cannot take {noun(value)}")
        if value is view:
            return
        sequences.assign(self, view, value)
        stale = Mistake(
            f"it reads self.{name} as it was before an assignment, through another name or in "
            f"a swap. Take self.{name}.copy()"
        )
        for call in self.scope.stack:
            for key, held in (call.variables or {}).items():
                if getattr(held, "storage", None) is view.storage:
                    call.variables[key] = Spoilt(stale)  # type: ignore[index]

    def call(self, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(callee, Emit):
            return callee.function(*arguments, **keywords)
        if isinstance(callee, Schedule):
            return self._scheduled(callee, *arguments, **keywords)
        return super().call(callee, *arguments, **keywords)

    def _scheduled(self, schedule: Schedule, n: Any = 0.0, m: Any = 0.0, A: Any = 0.0) -> Any:
        k = self.k
        known = {name: self.cast(x, "f") for name, x in zip("knmA", (k, n, m, A), strict=True)}
        for branch in _taped(schedule.tree):
            self.build.tapes[branch] = schedule
            known[branch] = self.tape(branch).get(Offset(0, k & (self.tape_steps - 1)))
        value = self.evaluate(schedule.tree, known)
        # A plain number was checked before the run, and a whole tape as it was filled.
        if schedule.tree in self.build.tapes or not formula.variables(schedule.tree):
            return value
        return self.call(formula.within, value, *self.limits(schedule))

    def limits(self, schedule: Schedule) -> list[Number]:
        return [*map(self._once, schedule.limits)]

    def tape(self, branch: Any) -> Storage:
        start = self.pointer("tapes", F64, self.tape_steps * tapes(self.build).index(branch))
        return Storage(self, start, "f", self.tape_steps)

    def evaluate(self, tree: Any, known: dict[Any, Any]) -> Any:
        if tree in known:
            return known[tree]
        if isinstance(tree, Word):
            return self._once(tree)
        branches = map(functools.partial(self.evaluate, known=known), tree[1:])
        return self.call(formula.RULES[tree[0]], *branches)
