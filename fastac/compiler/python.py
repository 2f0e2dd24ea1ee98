"""The back end for debugging: the same classes, uncompiled, one replica after another."""

import math
import sys
from bdb import BdbQuit
from collections.abc import Callable
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.compiler import keeping
from fastac.compiler.blocks import Block, Stopped, advance
from fastac.compiler.layout import (
    Frame,
    Getter,
    Layout,
    Schedule,
    State,
    Table,
    Unusable,
    Word,
    not_state,
)
from fastac.compiler.rewriting import meaning
from fastac.compiler.source import Refusal
from fastac.errors import InputError
from fastac.language import formula
from fastac.language.blame import Mistake, cause_of, last_line
from fastac.language.compiled import Backend, Shelf


class Watched(np.ndarray):
    """An Array with a peak or of integers, or a view of one."""

    peak: NDArray[np.float64] | None = None
    whole = ""
    """Its name, if it takes no fraction."""

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Watched) and np.may_share_memory(self, source):
            self.peak, self.whole = source.peak, source.whole

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.whole and (given := np.asarray(value)).dtype.kind == "f":
            for fraction in given[~(given % 1 == 0)]:
                raise ValueError(f"{self.whole} holds integers, and was given {fraction}")
        super().__setitem__(key, value)
        if self.peak is not None:
            sizes = abs(np.asarray(self)[key])
            size = sizes.max(initial=0) if sizes.ndim else sizes
            if not size <= self.peak.item():
                self.peak[...] = size if size == size else math.inf

    def __array_wrap__(self, result: Any, context: Any = None, scalar: bool = False) -> Any:
        return result[()] if scalar else result


class Interpreted:
    """Also the `blocks.Replicas`, of one replica."""

    one_lane, lanes = "", 1

    def __init__(self, layout: Layout) -> None:
        self.layout, self.k = layout, 0
        self._arrays: dict[str, NDArray[Any]] = {}
        self._values: dict[Any, Any] = {}
        self._stands_for: dict[int, Frame] = {}

    def __call__(self, layout: Layout, first: int, end: int, block: Block) -> Stopped | None:
        self._state = block.state.view(float).reshape(-1, block.width)
        root = self.value(layout.root)
        run = SimpleNamespace(start=meaning(root.start), step=meaning(root.step))
        try:
            with np.errstate(all="ignore"):
                advance(run, self, first, end, block._replace(stops=block.stops.tolist()))
        except Mistake as error:
            line = None if isinstance(error, Refusal) else last_line(error)
            raise InputError(Refusal.at(*line, str(error)) if line else error) from error
        except BdbQuit:
            raise
        except Exception as error:
            return Stopped(self.k, cause_of(error), self._replica, error, block.done)
        return None

    def load(self, first: int, last: int) -> None:
        self._replica, row = first, self._state[first : first + 1]
        self._arrays = {path: field.view(row)[0, ...] for path, field in self.layout.fields.items()}
        for state in self.layout.states:
            is_whole = state.kind == "i" and state.checked
            if state.peak or is_whole:
                tracked: Any = self._arrays[state.path].view(Watched)
                self._arrays[state.path] = tracked
                tracked.peak = state.peak and self._arrays[state.peak.path]
                tracked.whole = f"self.{state.path.rpartition('.')[2]}" * is_whole

    def save(self) -> None:
        pass

    def set_step(self, k: int) -> None:
        self.k = k

    def look_ahead(self, k: int) -> int:
        return sys.maxsize

    def overflowed(self) -> bool:
        peaks = (self._arrays[state.peak.path] for state in self.layout.states if state.peak)
        return not all(map(math.isfinite, peaks))

    def type_returned(self, method: Any, *arguments: Any) -> type:
        if method not in self._values:
            before = self._state[self._replica].copy()
            found = meaning(method)(*arguments)
            self._values[method] = np.ndarray if isinstance(found, np.ndarray) else type(found)
            self._state[self._replica] = before
        return self._values[method]

    def keep(self, numbers: Any, kinds: Any, shelf: Shelf, values: Any) -> None:
        def number_of(value: Any) -> int | None:
            frame = self._stands_for.get(id(value))
            return self.layout.numbers[frame] if frame else None

        keeping.keep(numbers, kinds, shelf, values, number_of)

    def recall(self, numbers: Any, kinds: Any, shelf: Shelf) -> Any:
        frames = self.layout.numbers
        return keeping.recall(numbers, kinds, shelf, lambda i: self.value([*frames][i]))

    def value(self, member: Any) -> Any:
        match member:
            case State():
                array = self._arrays[member.path]
                return array if member.shape else array.item()
            case Word() | Table() | Schedule() | Frame():
                if member not in self._values:
                    self._values[member] = self._constant(member)
                return self._values[member]
            case type() if member is Backend:
                return self
            case MethodType() if isinstance(member.__self__, Frame):
                return MethodType(member.__func__, self.value(member.__self__))
            case tuple():
                return getattr(type(member), "_make", tuple)(map(self.value, member))
            case dict():
                return {key: self.value(item) for key, item in member.items()}
        return member

    def _constant(self, member: Word | Table | Schedule | Frame) -> Any:
        layout = self.layout
        if isinstance(member, Word):
            number = layout.words.view(float if member.kind == "f" else int).item(member.index)
            return layout.wordings[number] if member.kind == "s" else number
        if isinstance(member, Table):
            table = layout.tables[member.path]
            table = table.astype(bool) if member.kind == "b" else table.view()
            table.flags.writeable = member.written
            return table if member.form is np.ndarray else _nested(member, table.tolist())
        return self._schedule(member) if isinstance(member, Schedule) else self._live(member)

    def _schedule(self, schedule: Schedule) -> Any:
        def function_of(tree: Any) -> Callable[[dict[str, Any]], Any]:
            if isinstance(tree, str):
                return lambda known: float(known[tree])
            if isinstance(tree, Word):
                number = self.value(tree)
                return lambda known: number
            rule, branches = meaning(formula.RULES[tree[0]]), [*map(function_of, tree[1:])]
            return lambda known: rule(*[branch(known) for branch in branches])

        evaluate, limits = function_of(schedule.tree), self.value(schedule.limits)

        def now(n: float = 0.0, m: float = 0.0, A: float = 0.0) -> float:
            return formula.within(float(evaluate({"k": self.k, "n": n, "m": m, "A": A})), *limits)

        return now

    def _live(kernel, frame: Frame) -> Any:
        class Live:
            """Its class, to `isinstance` and `super`, is that of the object it stands for."""

            __class__ = type(frame.source)

            def __getattr__(self, name: str) -> Any:
                if name not in frame.members:
                    return kernel.k if name == "k" else getattr(frame.source, name)
                if isinstance(member := frame.members[name], Getter):
                    return meaning(member.function)(self)
                if isinstance(member, Unusable):
                    return getattr(frame.source, name)
                found = kernel.value(member)
                if not isinstance(member, State | tuple | dict):  # so the same for every replica
                    self.__dict__[name] = found
                return found

            def __setattr__(self, name: str, value: Any) -> None:
                if not isinstance(state := frame.members.get(name), State):
                    raise Mistake(not_state(frame, name))
                if value is not kernel._arrays[state.path]:
                    kernel._arrays[state.path][...] = value

            def __call__(self, *arguments: Any, **keywords: Any) -> Any:
                return meaning(self.__getattr__("__call__"))(*arguments, **keywords)

            def __getitem__(self, key: Any) -> Any:
                return meaning(self.__getattr__("__getitem__"))(key)

            def __setitem__(self, key: Any, value: Any) -> None:
                meaning(self.__getattr__("__setitem__"))(key, value)

            def __dir__(self) -> list[str]:
                return [*frame.members]

            def __repr__(self) -> str:
                return f"<{type(frame.source).__name__} of replica {kernel._replica}>"

        kernel._stands_for[id(live := Live())] = frame
        return live


def _nested(table: Table, items: Any) -> Any:
    if isinstance(items[0], list):
        return table.form(_nested(table, item) for item in items)
    if not table.columns:
        return table.form(items)
    kinds = map({"b": bool, "i": int, "f": float}.__getitem__, table.columns)
    return tuple(kind(item) for kind, item in zip(kinds, items, strict=True))


def kernel(layout: Layout, lanes: int) -> Interpreted:
    return Interpreted(layout)
