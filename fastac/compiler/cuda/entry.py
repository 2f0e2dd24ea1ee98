"""The two functions that a GPU runs, as LLVM code from `lanes/`.

ADVANCE has a thread for each replica. The state is [word, replica], so neighbouring threads read
neighbouring words, and a replica's own are followed by FAULT_WORDS and its workspace. TAPES goes
first, with a thread for each step, and works out what depends on k alone for all the replicas.
"""

import functools
import math
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from fastac.compiler import meanings, rewriting
from fastac.compiler.blocks import Block, advance
from fastac.compiler.builds import settle
from fastac.compiler.lanes import rules, sequences
from fastac.compiler.lanes.code import Build, constant_bytes
from fastac.compiler.lanes.group import FAULT_WORDS, Group
from fastac.compiler.lanes.natives import require_domain
from fastac.compiler.lanes.storage import InRows, Written
from fastac.compiler.lanes.values import ELEMENT, I32, I64, Number, is_known, kind_of
from fastac.compiler.layout import LINE, SMALL, Word
from fastac.compiler.source import Refusal
from fastac.kernels import primitives
from fastac.language.blame import Fault, Mistake
from fastac.language.callback import call_python
from fastac.language.compiled import Backend

ADVANCE, TAPES = "advance", "tapes"
THREADS = 64
"""In a block of the grid. Small blocks share 2^17 replicas out evenly."""
STEPS = 1 << 14
"""The most in a launch, and the length of a tape."""
NEAR_WORDS = 256
"""So many of the layout's words are in the argument, from where they are read with no register."""
HORIZON, FAULT, STOPS = 0, 1, 2
"""A plan holds the last step before a formula leaves its range, the first fault, a Block's stops,
and then its columns. A fault is the steps since `done`, above REPLICA_BITS that say whose it is."""
REPLICA_BITS = 32
_GLOBAL = 1
"""LLVM's address space for the card's own memory."""
_OWN_MATHS = (
    "comes from the C library, whose last bit a GPU cannot match. fastac.exp, log, power and "
    "sin_cos give the same bits everywhere"
)


class Launch(NamedTuple):
    """The argument of both functions. The near words follow it."""

    threads: Any
    done: Any
    stops: Any
    columns: Any
    """How many of each the plan has. The rest are addresses."""
    plan: Any
    state: Any
    words: Any
    tapes: Any
    rows: Any


class GridThread(Group):
    """A group of one replica, with its small Arrays in registers and the rest used in place."""

    is_thread, tape_steps = True, STEPS

    def __init__(self, builder: ir.IRBuilder, build: Build, pitch: int) -> None:
        super().__init__(None, builder, build, 1)
        self._pitch = pitch
        with self.at_start():
            self.given = given = Launch(*map(self._argument, range(len(Launch._fields))))
            self.index = self._register("ctaid") * THREADS + self._register("tid")
            self.pointers |= {"words": self.memory(given.words), "tapes": self.memory(given.tapes)}
            self.pointers |= {"plan": self.memory(given.plan), "k": self.stack(I64)}
        with builder.if_then(self.any(self.index >= given.threads)):
            builder.ret_void()

    def _argument(self, index: int) -> Number:
        return self.number(self.builder.extract_value(self.builder.function.args[0], index), "i")

    def _register(self, name: str) -> Number:
        value = self.builder.call(self.declare(f"llvm.nvvm.read.ptx.sreg.{name}.x", I32), [])
        return self.number(self.builder.zext(value, I64), "i")

    def emit_tapes(self) -> None:
        k = self.given.done + 1 + self.index
        wrong = self.write_tapes(self.cast(k, "f"), k & (STEPS - 1))
        with self.builder.if_then(self.any(wrong & (self.index > 0))):  # `advance` checks the first
            self._lower(HORIZON, k - 1)

    def emit_advance(self) -> None:
        given, layout, self.build.workspace = self.given, self.build.layout, 0
        with self.at_start():
            self.pointers["state"] = self.memory(given.state + 8 * self.index)
            self.pointers["fault"] = self.pointers["state"]
            self._registers = []
            for each in (each for each in layout.states if not each.in_row):
                if (size := math.prod(each.shape)) <= LINE:
                    self.pointers[each] = self.stack(ELEMENT[each.kind], size)
                    offset = layout.fields[each.path].offset
                    self._registers += [(each, i, offset + i) for i in range(size)]

        def integers(base: ir.Value, *shape: Any) -> Any:
            return sequences.whole(Written(self, base, "i", -1), shape)

        # To `blocks.record` the state is this replica's row alone, so that its width is 0.
        words = InRows(self, self.pointers["state"], "i", lambda: self.rows)
        row: Any = sequences.whole(words, (-1,))
        block = Block(
            row,
            0,
            given.done,
            integers(self.pointer("plan", I64, STOPS), given.stops),
            integers(self.memory(given.rows), -1),
            integers(self.pointer("plan", I64, STOPS + given.stops), given.columns, 6),
        )
        self.call(advance, layout.root, Backend, self.index, self.index + 1, block)
        self.fill_tapes()

    # Where things are.

    @property
    def rows(self) -> Any:
        return 0

    def along_row(self, words: Any) -> Any:
        return words * self._pitch

    def memory(self, address: Number) -> ir.Value:
        place = self.builder.inttoptr(address.value, I64.as_pointer(_GLOBAL))
        return self.builder.addrspacecast(place, I64.as_pointer())

    def workspace(self, kind: str, size: int) -> tuple[ir.Value, int]:
        """Not on the stack: that is small, and is set aside for every thread the card could run."""
        if size <= SMALL:
            return super().workspace(kind, size)
        first = self.build.layout.width + FAULT_WORDS + self.build.workspace
        self.build.workspace += size
        with self.at_start():
            return self.pointer("state", I64, self.along_row(first)), self._pitch

    def checkpoint(self) -> Callable[[], None]:
        undo, workspace = super().checkpoint(), self.build.workspace

        def undo_all() -> None:
            undo()
            self.build.workspace = workspace

        return undo_all

    def embedded(self, table: Any) -> ir.Value:
        found = constant_bytes(self.builder.module, table.tobytes(), _GLOBAL)
        return self.builder.addrspacecast(found, I64.as_pointer())

    def _word(self, word: Word) -> Number:
        if word.index >= NEAR_WORDS:
            return super()._word(word)
        bits = self._argument(len(Launch._fields) + word.index).value
        value = self.builder.bitcast(bits, ELEMENT[word.kind])
        return Number(self, value, word.kind, word.index if word.kind == "i" else None)

    def load(self, first: Number, last: Number) -> None:
        self._transfer(inward=True)

    def _through_registers(self, inward: bool) -> None:
        """They come straight from the state."""

    def _transfer(self, inward: bool) -> None:
        for state, i, offset in self._registers:
            kind = ELEMENT[state.kind]
            ends = self.pointer("state", kind, self.along_row(offset)), self.pointer(state, kind, i)
            source, target = ends[:: 1 if inward else -1]
            self.builder.store(self.builder.load(source), target)

    def _fill(self, k: Number, last: ir.Value) -> None:
        self.builder.store(self.builder.load(self.pointer("plan", I64, HORIZON)), last)

    # Faults.

    def _note(self, place: int, value: Any, kind: str = "i") -> None:
        super()._note(self.along_row(self.build.layout.width + place), value, kind)

    def _give_up(self) -> None:
        self._lower(FAULT, (self.k - self.given.done) * (1 << REPLICA_BITS) + self.index)
        self.builder.ret_void()

    def _lower(self, place: int, value: Number) -> None:
        self.builder.atomic_rmw("min", self.pointer("plan", I64, place), value.value, "monotonic")

    # What a GPU does otherwise, or not at all.

    def _native(self, callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if callee in (primitives.prefetch, primitives.alone):  # other threads hide the waiting
            return False
        if callee is call_python:
            raise Refusal("a GPU cannot call an environment's Python. Use --backend cpu.")
        if callee in meanings.C_FUNCTIONS and not keywords:
            return sequences.entrywise(self, functools.partial(self._without_c, callee), *arguments)
        return super()._native(callee, arguments, keywords)

    def _without_c(self, function: Any, *xs: Any) -> Any:
        """Only where the C library's result is certain."""
        if is_known(xs):
            try:
                return float(rewriting.meaning(function)(*xs))
            except ValueError as error:
                self.throw(ValueError, f"{error}")
        if meanings.C_FUNCTIONS[function] == "fmod":
            found = self.call(rules.fmod, *(self.cast(x, "f") for x in xs))
        elif self.scope.function is not meanings.power:
            raise Mistake(f"{function.__name__} {_OWN_MATHS}")
        elif kind_of(xs[1]) != "f":  # all others are multiplied out
            self.throw(Fault, f"a power above 65,536 {_OWN_MATHS}")
        elif is_known(xs[1]) and xs[1] == 0.5:  # of a number that is not above 0
            root = self.intrinsic("fabs", self.intrinsic("sqrt", xs[0]))
            found = self.select(xs[0] < -np.finfo(float).max.item(), math.inf, root)
        else:
            raise Mistake(f"a float as a power {_OWN_MATHS}")
        require_domain(self, function, xs, found)
        return found

    def fall_back(self, function: FunctionType, *arguments: Any) -> Any:
        raise Refusal(
            f"{self.build.left_to_numba[function.__code__]}, and only code that runs in lanes "
            "runs on a GPU. Write that line another way, or use --backend cpu."
        )


def emitted(build: Build, pitch: int) -> str:
    """A module with both functions, for a state that has room for `pitch` replicas.

    That is compiled in, or the address of each word would take up a register.
    """
    module = ir.Module()
    size = len(Launch._fields) + min(len(build.layout.words), NEAR_WORDS)

    def function(name: str, emit: Any) -> None:
        found = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.ArrayType(I64, size)]), name)
        found.calling_convention = "ptx_kernel"
        builder = ir.IRBuilder(found.append_basic_block())
        settle(builder, build, lambda: emit(GridThread(builder, build, pitch)))
        builder.ret_void()

    function(ADVANCE, GridThread.emit_advance)
    function(TAPES, GridThread.emit_tapes)
    return str(module)
