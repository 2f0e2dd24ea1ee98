"""A run's state on a card: moving it there and back, advancing it, and checking it."""

import functools
import gc
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.compiler import cpu
from fastac.compiler.blocks import Block, Stopped
from fastac.compiler.builds import explained
from fastac.compiler.cuda import entry
from fastac.compiler.cuda.cards import Card
from fastac.compiler.lanes.code import Build
from fastac.compiler.lanes.group import FAULT_WORDS
from fastac.compiler.lanes.members import tapes
from fastac.compiler.layout import LINE, Layout, aligned_zeros
from fastac.errors import InputError, RunError
from fastac.files import size_text
from fastac.kernels.primitives import Floats, Integers

CHECKED_STEPS, CHECKED_REPLICAS = 256, 4
PIECE = 1 << 20
"""Words that are turned from rows to columns at a time, unless a LINE of each replica is more."""
_NEVER = 2**63 - 1
_NO_COLUMNS = np.zeros((0, 6), np.int64)

Waiting = Callable[[], None] | None


class Program:
    """`entry`'s functions, on a card."""

    def __init__(self, card: Card, pitch: int, build: Build) -> None:
        self.card, self.pitch, code = card, pitch, entry.emitted(build, pitch)
        self.advance, self.tapes = card.load(code, entry.ADVANCE, entry.TAPES)
        self.assumed, self.workspace = [*map(list, build.assumed.items())], build.workspace
        self.faults, self.tape_words = build.faults, entry.STEPS * len(tapes(build))


class _Buffer:
    """Words on the card, for as long as this object lasts."""

    def __init__(self, card: Card, words: int) -> None:
        self._card, self.address = card, card.allocate(8 * max(words, 1))
        weakref.finalize(self, card.free, self.address).atexit = False

    def put(self, array: NDArray[Any], at: int = 0) -> "_Buffer":
        if array.size:
            self._card.put(self.address + 8 * at, np.ascontiguousarray(array))
        return self

    def get(self, array: NDArray[Any], at: int = 0) -> NDArray[Any]:
        if array.size:
            self._card.get(self.address + 8 * at, array)
        return array


class Resident:
    """Each word of the state is either on the card or lent to the host, which may change it."""

    def __init__(self, program: Program, layout: Layout, replicas: int) -> None:
        self._program, self._layout, self._replicas = program, layout, replicas
        self._card, self._pitch = program.card, program.pitch
        words = (layout.width + FAULT_WORDS + program.workspace) * self._pitch
        size = 8 * (words + program.tape_words + sum(x.size for x in layout.tables.values()))
        if size > self._card.room():
            gc.collect()  # an earlier run may be in the way
        if size > (room := self._card.room()):
            raise InputError(
                f"this run needs {size_text(size)} of the GPU's memory, which has "
                f"{size_text(room)} free. Shrink it with --replicas."
            )
        self._state, self._tapes = (_Buffer(self._card, n) for n in (words, program.tape_words))
        self._words, self._tables = layout.words.copy(), {}
        for member in layout.table_members:
            table = layout.tables[member.path]
            there = _Buffer(self._card, table.size) if member.written else self._holding(table)
            self._tables[member.path], self._words[member.word] = there, there.address
        self._far_words = self._holding(self._words)
        self._outputs = [member.path for member in layout.table_members if member.written]
        self.lent, self._outputs_lent = np.ones(layout.width, bool), True
        self._on_cpu, self._unchecked = cpu.kernel(layout, 1), CHECKED_STEPS

    def _holding(self, array: NDArray[Any]) -> _Buffer:
        return _Buffer(self._card, array.size).put(array)

    def lend(self, state: Floats, words: slice) -> None:
        """Bring these words of the host's [replica, word] up to date."""
        wanted = np.zeros_like(self.lent)
        wanted[words] = ~self.lent[words]
        for first, end, columns in self._pieces(wanted):
            state[:, first:end] = self._state.get(columns, first * self._pitch)[:, : len(state)].T
        self.lent[words] = True

    def lend_outputs(self) -> None:
        """Likewise, the layout's tables that are written to."""
        for path in () if self._outputs_lent else self._outputs:
            self._tables[path].get(self._layout.tables[path])
        self._outputs_lent = True

    def _take_back(self, state: Floats) -> None:
        for first, end, columns in self._pieces(self.lent):
            columns[:, : len(state)] = state[:, first:end].T
            self._state.put(columns, first * self._pitch)
        for path in self._outputs if self._outputs_lent else ():
            self._tables[path].put(self._layout.tables[path])
        self.lent[:] = self._outputs_lent = False

    def _pieces(self, chosen: NDArray[np.bool_]) -> Iterator[tuple[int, int, Floats]]:
        """Stretches of the chosen words, each with room for its columns."""
        most = max(PIECE // self._pitch, LINE)
        room = np.empty((min(most, int(chosen.sum())), self._pitch))
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2).tolist():
            for first in range(start, stop, most):
                yield first, (end := min(first + most, stop)), room[: end - first]

    def advance(
        self, block: Block, report: Callable[[Stopped], None], waiting: Waiting
    ) -> Callable[[], Any]:
        """Returns the function that brings the block's rows, unless it has a fault to report."""
        self._take_back(block.state.view(float).reshape(self._replicas, -1))
        rows, done, row = _Buffer(self._card, block.rows.size), block.done, 0
        while True:
            end = min(int(block.stops[-1]), done + (self._unchecked or entry.STEPS))
            last = int(np.searchsorted(block.stops[:-1], end, "right"))
            columns = block.columns.copy()
            columns[:, 2] += row * columns[:, 3]
            before = self._sample(done) if self._unchecked else None
            if stopped := self._launch(done, [*block.stops[row:last], end], columns, rows, waiting):
                report(stopped)
            elif before is not None:
                self._compare(before, done, end)
                self._unchecked -= end - done
            if stopped or end == block.stops[-1]:
                return functools.partial(rows.get, block.rows)
            done, row = end, last

    def _launch(
        self, done: int, stops: list[int], columns: Integers, rows: _Buffer, waiting: Waiting = None
    ) -> Stopped | None:
        plan = self._holding(np.array([_NEVER, _NEVER, *stops, *columns.flat], np.int64))
        places = (x.address for x in (plan, self._state, self._far_words, self._tapes, rows))
        given = entry.Launch(0, done, len(stops), len(columns), *places)
        program = self._program
        for function, count in (program.tapes, stops[-1] - done), (program.advance, self._replicas):
            argument = np.append(given._replace(threads=count), self._words[: entry.NEAR_WORDS])
            if count:
                self._card.launch(function, -(-count // entry.THREADS), entry.THREADS, argument)
        self._card.wait(waiting)
        if (fault := int(plan.get(np.zeros(1, np.int64), entry.FAULT)[0])) == _NEVER:
            return None
        steps, replica = divmod(fault, 1 << entry.REPLICA_BITS)
        notes = np.zeros(FAULT_WORDS, np.int64)
        for i in range(FAULT_WORDS):
            self._state.get(notes[i : i + 1], (self._layout.width + i) * self._pitch + replica)
        return Stopped(done + steps, explained(program.faults, self._layout, notes), replica)

    def _sample(self, done: int) -> Floats:
        """The first few replicas' rows, by a launch that records them and takes no step."""
        width = self._layout.width
        sample = aligned_zeros(min(CHECKED_REPLICAS, self._replicas), width)
        rows = _Buffer(self._card, sample.size)
        self._launch(done, [done, done], np.array([[0, width, 0, 0, width, len(sample)]]), rows)
        return rows.get(sample)

    def _compare(self, ours: Floats, done: int, end: int) -> None:
        """Take a sample through the same steps on the CPU. Any NaN is as good as another."""
        layout, theirs = self._layout, self._sample(end)
        words, nothing = ours.reshape(-1).view(np.int64), np.zeros(0, np.int64)
        block = Block(words, layout.width, done, np.array([end]), nothing, _NO_COLUMNS)
        stopped = self._on_cpu(layout, 0, len(ours), block)
        for path, field in layout.fields.items():
            a, b = field.view(ours), field.view(theirs)
            at = (a.view(np.int64) != b.view(np.int64)) & ~(np.isnan(a) & np.isnan(b))
            if stopped or (at.any() and not field.array.hint):
                cause = stopped.cause if stopped else f"{path} is {a[at][0]}, not {b[at][0]}"
                raise RunError(
                    f"the GPU and the CPU disagree by step {end:,}: on the CPU, {cause}. "
                    "Nothing from the GPU was kept. Use --backend cpu, and please report this."
                )
