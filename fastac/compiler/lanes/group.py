"""A group of replicas that run side by side: moving it in and out of its rows, and stopping it."""

import functools
import importlib
import math
import operator
from types import FunctionType
from typing import Any

from llvmlite import ir

from fastac.compiler.lanes import peaks, shelves
from fastac.compiler.lanes.members import Emit, Members, tapes
from fastac.compiler.lanes.values import (
    F64,
    I1,
    I64,
    Number,
    Offset,
    Text,
    is_known,
    type_of,
    varies,
)
from fastac.compiler.lanes.vectors import gather, scatter
from fastac.compiler.layout import LINE, SMALL, Schedule, State, Word
from fastac.compiler.source import Refusal
from fastac.language import compiled, formula
from fastac.language.blame import Fault, place

STEP, CODE, REPLICA, SINCE, VALUES, FAULT_WORDS = 0, 1, 2, 3, 4, 17
"""The places in the array in which a kernel notes why it stopped."""


class Group(Members):
    def allocate(self, words: ir.Value, state: ir.Value, fault: ir.Value, width: Number) -> None:
        """Room on the stack for all that is small. LLVM then keeps the smallest in registers."""
        build, vector = self.build, self.type("i", True)
        self._width, self._registers = width, list[tuple[State, int, int]]()
        fixed = [each for each in build.layout.states if not each.in_row]
        count = sum(math.prod(each.shape) for each in fixed)
        with self.at_start():
            self.pointers |= {"words": words, "state": state, "fault": fault}
            self.pointers |= {"k": self.stack(I64), "rows": self.stack(vector)}
            self.pointers["tapes"] = self.stack(F64, self.tape_steps * len(tapes(build)))
            copied = self.stack(vector, count)
            # A length that LLVM cannot see keeps it from unrolling lanes × words moves.
            self._stretches: list[Any] = [(copied, 0, self.select(width < count, width, count))]
            for each in fixed:
                offset, size = build.layout.fields[each.path].offset, math.prod(each.shape)
                self.pointers[each] = self.builder.gep(copied, [I64(offset)])
                if size <= SMALL:
                    self.pointers[each] = self.stack(self.type(each.kind, True), size)
                    self._registers += [(each, i, offset + i) for i in range(size)]
            for each in (each for each in build.layout.states if each.path in build.swept):
                size = math.prod(build.layout.fields[each.path].array.shape)
                start, length = (self._word(Word(each.word + i, "i")) for i in (0, 1))
                self.pointers[each] = self.stack(vector, size)
                self._stretches.append(
                    (self.pointers[each], start, length * (size // self.pinned(length)))
                )

    def load(self, first: Number, last: Number) -> None:
        self._note(REPLICA, first)
        replicas = first + self.number(self.counted("i"), "i")
        rows = self.select(replicas < last, replicas, last) * self._width
        self.builder.store(rows.value, self.pointer("rows", rows.value.type))
        self._transfer(inward=True)
        self._through_registers(inward=True)

    def save(self) -> None:
        for peak in self._peaks():
            peak.put(Offset(), peaks.saved(self, peak.get(Offset())), True)
        self._through_registers(inward=False)
        self._transfer(inward=False)

    def _through_registers(self, inward: bool) -> None:
        vector = self.type("i", True)
        for state, i, offset in self._registers:
            copy = self.builder.gep(self._stretches[0][0], [I64(offset)])
            source, target = (copy, self.pointer(state, vector, i))[:: 1 if inward else -1]
            self.builder.store(self.builder.load(source), target)

    def _transfer(self, inward: bool) -> None:
        for copies, start, count in self._stretches:
            with self.counting(count) as i:
                column, copy = (
                    self.pointer("state", I64, start + i),
                    self.builder.gep(copies, [i.value]),
                )
                if inward:
                    self.builder.store(gather(self, column, self.rows), copy)
                else:
                    scatter(self, column, self.rows, self.builder.load(copy))

    def set_step(self, k: Any) -> None:
        self.builder.store(self.emit(k, "i"), self.pointer("k", I64))

    def look_ahead(self, k: Number) -> Number:
        """Which tapes are needed is not known yet, so this leaves a gap for `fill_tapes`."""
        self._gap = k, self.stack(I64), self.builder.block, self.block()
        self.builder.position_at_end(self._gap[3])
        return self.number(self.builder.load(self._gap[1]), "i")

    def fill_tapes(self) -> None:
        builder, (k, last, before, after), here = self.builder, self._gap, self.builder.block
        builder.position_at_end(before)
        self._fill(k, last)
        self.set_step(k)
        for schedule in self._taped_whole():  # step 0 has no value
            low, *limits = self.limits(schedule)
            value = self.tape(schedule.tree).get(Offset(0, k & (self.tape_steps - 1)))
            self.call(formula.within, self.select(k > 0, value, low), low, *limits)
        builder.branch(after)
        builder.position_at_end(here)

    def _fill(self, k: Number, last: ir.Value) -> None:
        """The aligned stretch that holds step k. `last` is before a value out of range."""
        builder = self.builder
        self._note(SINCE, k - 1)
        builder.store((k | (self.tape_steps - 1 if self.build.tapes else 2**63 - 1)).value, last)
        lanes, self.lanes = self.lanes, max(self.lanes, LINE)  # each lane is now a step
        for tree in self.build.tapes:  # a short loop keeps its constants in registers
            with self.counting(self.tape_steps // self.lanes) as i:
                first = (k & -self.tape_steps) + i * self.lanes
                steps = self.cast(first, "f") + self.number(self.counted("f"), "f")
                wrong = self.write_tape(tree, steps, i * self.lanes)
                with builder.if_then(self.any(wrong), likely=False):
                    self._end_before(wrong & (steps > k), first, last)
        self.lanes = lanes

    def _end_before(self, wrong: Any, first: Number, last: ir.Value) -> None:
        builder = self.builder
        with builder.if_then(self.any(wrong)):
            lane = builder.zext(builder.cttz(self.flags(wrong), I1(1)), I64)
            ends = first + self.number(lane, "i") - 1, self.number(builder.load(last), "i")
            builder.store(self.call(min, *ends).value, last)

    def write_tapes(self, steps: Number, at: Number) -> Any:
        wrong = (self.write_tape(tree, steps, at) for tree in self.build.tapes)
        return functools.reduce(operator.or_, wrong, False)

    def write_tape(self, tree: Any, steps: Number, at: Number) -> Any:
        """Returns whether each of these steps has a value that is out of range."""
        builder, value = self.builder, self.evaluate(tree, {"k": steps})
        entry = builder.gep(self.tape(tree).base, [at.value])
        builder.store(value.value, builder.bitcast(entry, value.value.type.as_pointer()), align=8)
        if (schedule := self.build.tapes[tree]).tree != tree:
            return False
        low, high, *_ = self.limits(schedule)
        return self.negate((value >= low) & (value <= high))

    def _taped_whole(self) -> list[Schedule]:
        return [schedule for tree, schedule in self.build.tapes.items() if tree == schedule.tree]

    def _peaks(self) -> list[Any]:
        return [self.view(each.peak).storage for each in self.build.layout.states if each.peak]

    def overflowed(self) -> Any:
        return peaks.overflowed(self, [peak.get(Offset()) for peak in self._peaks()])

    def type_returned(self, method: Any, *arguments: Any) -> type:
        undo = self.checkpoint()
        found = type_of(self.call(method, *arguments))
        undo()
        return found

    def keep(self, *given: Any) -> None:
        shelves.keep(self, *given)

    def recall(self, *given: Any) -> Any:
        return shelves.recall(self, *given)

    def attribute(self, owner: Any, name: str) -> Any:
        """It is the loop's `Backend`, and the `Group` of `blocks.advance`."""
        if owner is not compiled.Backend:
            return super().attribute(owner, name)
        return self.lanes if name == "lanes" else Emit(getattr(self, name))

    def fall_back(self, function: FunctionType, *arguments: Any) -> Any:
        try:
            fallback = importlib.import_module("fastac.compiler.hooks.fallback")
        except Exception as error:
            raise Refusal(
                f"with this version of Numba, only code that runs in lanes compiles ({error})."
            ) from error
        return fallback.call(self, function, arguments)

    def _note(self, place: int, value: Any, kind: str = "i") -> None:
        value = self.emit(value, kind)
        self.builder.store(value, self.pointer("fault", value.type, place))

    def note_step(self) -> None:
        self._note(STEP, self.k)

    def stop(self, kind: type, arguments: tuple[Any, ...]) -> None:
        """Leave the kernel, with the message's pieces in the Build and its numbers in "fault"."""
        pieces = _pieces(arguments)
        if "fault" not in self.pointers:
            text = "".join(piece if isinstance(piece, str) else "this number" for piece in pieces)
            return self.context.call_conv.return_user_exc(self.builder, kind, (text,))
        kept, places = list[Any](), iter(range(VALUES, FAULT_WORDS))
        for piece in pieces:
            if isinstance(piece, str) or not (at := next(places, 0)):
                kept.append(piece if isinstance(piece, str) else "…")
                continue
            number, spec = piece
            if varies(number):
                lane = self.builder.cttz(self.flags(self.mask), I1(1))
                number = self.number(self.builder.extract_element(number.value, lane), number.kind)
            self._note(at, number, "i" if number.kind == "b" else number.kind)
            kept.append([at, number.kind, spec])
        call = self.users_call
        where = call and place(call.function.__code__, call.line)
        self._note(CODE, len(self.build.faults))
        self.build.faults.append([None if kind is Fault else kind.__name__, where, kept])
        self._give_up()

    def pass_on_error(self) -> None:
        """Leave the kernel, with the exception that Python has set."""
        self.note_step()
        self.context.call_conv.return_exc(self.builder)

    def _give_up(self) -> None:
        self.note_step()
        self.context.call_conv.return_user_exc(self.builder, Fault, ())


def _pieces(arguments: tuple[Any, ...]) -> list[Any]:
    """As `str` shows an exception's arguments: text, and (Number, format)."""
    if len(arguments) == 1 and isinstance(arguments[0], Text):
        return [*arguments[0].pieces]
    if len(arguments) == 1 and not isinstance(arguments[0], tuple):
        return [str(arguments[0]) if is_known(arguments[0]) else (arguments[0], "")]
    items = arguments[0] if len(arguments) == 1 else arguments
    shown = [
        piece for x in items for piece in (", ", *([repr(x)] if is_known(x) else _pieces((x,))))
    ]
    return ["(", *shown[1:], ")"] if arguments else []
