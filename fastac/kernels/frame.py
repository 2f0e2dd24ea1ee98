"""The compiled `self` of a Part: a pointer to a short list of pointers, all on the stack.

Once every method is inlined into the loop, LLVM sees through the list, and the small members
end up in registers.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from fastac.kernels.layout import Home, Plan
from fastac.kernels.vector import ELEMENT, F64, I32, I64, broadcast, llvm_type

POINTER = cgutils.voidptr_t


class FrameType(types.Type):
    def __init__(self, plan: Plan, lanes: int) -> None:
        self.plan, self.lanes = plan, lanes
        super().__init__(f"self_{plan.digest}_{lanes}")


register_model(FrameType)(models.OpaqueModel)


class Frame:
    """Emits the code that reaches one frame's members."""

    _WORDS, _GROUP, _COPIED, _MEMBERS = range(4)
    """The list: this part's words, what the whole group shares, its copied-out state, members."""

    def __init__(self, builder: ir.IRBuilder, frame_type: FrameType, pointer: ir.Value) -> None:
        self.builder, self.type, self.pointer = builder, frame_type, pointer
        self.plan, self.lanes = frame_type.plan, frame_type.lanes

    @staticmethod
    def group_fields(lanes: int) -> dict[str, ir.Type]:
        """What all the frames of a group of replicas share."""
        return {
            "mask": llvm_type("b", lanes),  # the lanes in which writes take effect
            "rows": llvm_type("i", lanes),  # where each lane's row begins in `state`
            "state": POINTER,
            "fault": POINTER,
            "diverged_at": POINTER,
            "k": I64,
        }

    @classmethod
    def allocate(cls, builder: ir.IRBuilder, frame_type: FrameType, words: Any, group: Any) -> Any:
        plan, lanes = frame_type.plan, frame_type.lanes
        listing = stack(builder, POINTER, cls._MEMBERS + len(plan.slots))
        frame = cls(builder, frame_type, builder.bitcast(listing, POINTER))
        copied = stack(builder, llvm_type("i", lanes), plan.copied)
        for place, pointer in enumerate((words, group, copied)):
            frame._keep(place, pointer)
        for name, slot in plan.slots.items():
            if slot.home is Home.REGISTERS:
                frame.keep(name, stack(builder, llvm_type(slot.kind, lanes), math.prod(slot.shape)))
            elif slot.home is Home.STACK:
                frame.keep(name, builder.gep(copied, [I64(slot.at)]))
            elif slot.home is Home.PART:
                inner = FrameType(slot.detail, lanes)
                own = builder.gep(words, [I64(slot.word)])
                frame.keep(name, cls.allocate(builder, inner, own, group).pointer)
        return frame

    def _entry(self, place: int) -> ir.Value:
        return self.builder.gep(
            self.builder.bitcast(self.pointer, POINTER.as_pointer()), [I64(place)]
        )

    def _keep(self, place: int, pointer: ir.Value) -> None:
        self.builder.store(self.builder.bitcast(pointer, POINTER), self._entry(place))

    def _fetch(self, place: int, pointee: ir.Type) -> ir.Value:
        return self.builder.bitcast(self.builder.load(self._entry(place)), pointee.as_pointer())

    def keep(self, name: str, pointer: ir.Value) -> None:
        self._keep(self._MEMBERS + list(self.plan.slots).index(name), pointer)

    def member(self, name: str, pointee: ir.Type) -> ir.Value:
        return self._fetch(self._MEMBERS + list(self.plan.slots).index(name), pointee)

    def copied(self) -> ir.Value:
        return self._fetch(self._COPIED, llvm_type("i", self.lanes))

    def word(self, place: int, kind: str = "i") -> ir.Value:
        words = self._fetch(self._WORDS, ELEMENT[kind])
        return unchanging(self.builder.load(self.builder.gep(words, [I64(place)])))

    def group(self, name: str) -> ir.Value:
        """A pointer to one of `group_fields`."""
        fields = self.group_fields(self.lanes)
        shared = self._fetch(self._GROUP, ir.LiteralStructType(fields.values()))
        return self.builder.gep(shared, [I32(0), I32(list(fields).index(name))])

    def read_group(self, name: str, pointee: ir.Type | None = None) -> ir.Value:
        value = self.builder.load(self.group(name))
        return value if pointee is None else self.builder.bitcast(value, pointee.as_pointer())

    def inner(self, name: str) -> "Frame":
        inner_type = FrameType(self.plan.slots[name].detail, self.lanes)
        return Frame(self.builder, inner_type, self.member(name, POINTER.pointee))

    def walk(self) -> list["Frame"]:
        """This frame and all those inside it."""
        names = (name for name, slot in self.plan.slots.items() if slot.home is Home.PART)
        return [self, *(frame for name in names for frame in self.inner(name).walk())]

    def complain(self, wrong: ir.Value, code: ir.Value, value: ir.Value) -> None:
        """Note a fault at this step, if it is wrong in any lane of the group's mask."""
        builder = self.builder
        wrong = builder.and_(broadcast(builder, wrong, self.lanes), self.read_group("mask"))
        self.note_fault(wrong, builder.sitofp(self.read_group("k"), F64), code, value)

    def note_fault(self, wrong: ir.Value, step: ir.Value, code: ir.Value, value: ir.Value) -> None:
        """Keep (step, fault's code, value) of the first wrong lane, unless an earlier is kept."""
        builder = self.builder
        flags = builder.bitcast(wrong, ir.IntType(getattr(wrong.type, "count", 1)))
        with builder.if_then(builder.icmp_unsigned("!=", flags, flags.type(0)), likely=False):
            lane, fault = builder.cttz(flags, cgutils.true_bit), self.read_group("fault", F64)
            items = [
                builder.extract_element(item, lane) if hasattr(item.type, "count") else item
                for item in (step, builder.sitofp(code, F64), value)
            ]
            with builder.if_then(builder.fcmp_ordered("<", items[0], builder.load(fault))):
                for place, item in enumerate(items):
                    builder.store(item, builder.gep(fault, [I64(place)]))


def stack(builder: ir.IRBuilder, element: ir.Type, count: int = 1) -> ir.Value:
    """Room for `count` elements that lasts as long as the calling function."""
    with builder.goto_entry_block():
        room = builder.alloca(ir.ArrayType(element, max(count, 1)))
    return builder.bitcast(room, element.as_pointer())


def unchanging(load: ir.LoadInstr) -> ir.Value:
    """Promise that nothing writes here during the call, so the load may leave the loop."""
    load.set_metadata("invariant.load", load.module.add_metadata([]))
    return load
