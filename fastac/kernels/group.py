"""A group of replicas that run side by side: moving it in and out of its rows, and masking it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastac.kernels.frame import POINTER, Frame, stack
from fastac.kernels.layout import Home
from fastac.kernels.schedules import allocate_tapes
from fastac.kernels.storage import Storage, gather, scatter
from fastac.kernels.vector import I64, broadcast, lanes_of, llvm_type, value_type

_INFINITY = 0x7FF0000000000000


def opener(root: Any) -> Any:
    """The intrinsic that makes a kernel's frames, on its stack."""

    @intrinsic
    def open_frames(typing: Any, words: Any, state: Any, fault: Any) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            pairs = zip(signature.args, values, strict=True)
            words, state, fault = (
                context.make_array(t)(context, builder, v).data for t, v in pairs
            )
            group = stack(builder, ir.LiteralStructType(Frame.group_fields(root.lanes).values()))
            frame = Frame.allocate(builder, root, words, group)
            allocate_tapes(frame)
            builder.store(llvm_type("b", root.lanes)(1), frame.group("mask"))
            builder.store(builder.bitcast(state, POINTER), frame.group("state"))
            builder.store(builder.bitcast(fault, POINTER), frame.group("fault"))
            builder.store(frame.member("diverged_at", POINTER.pointee), frame.group("diverged_at"))
            return frame.pointer

        return root(words, state, fault), lower

    return open_frames


def _registers(frame: Frame) -> list[tuple[ir.Value, ir.Value]]:
    """For each entry that lives in a register: where it is, and its place among the copied."""
    builder, integers, pairs = frame.builder, llvm_type("i", frame.lanes), []
    for name, slot in frame.plan.slots.items():
        if slot.home is Home.REGISTERS:
            own, copied = frame.member(name, integers), frame.copied()
            for i in range(Storage(frame, name).size):
                pairs.append((builder.gep(own, [I64(i)]), builder.gep(copied, [I64(slot.at + i)])))
    return pairs


def _transfer(frame: Frame, inward: bool) -> None:
    builder = frame.builder
    if not frame.plan.copied:
        return
    rows, copied = frame.read_group("rows"), frame.copied()
    start = builder.gep(frame.read_group("state", I64), [frame.word(0)])
    if not inward:
        for register, place in _registers(frame):
            builder.store(builder.load(register), place)
    # A length that LLVM cannot see keeps it from unrolling lanes × words moves.
    with cgutils.for_range(builder, frame.word(1)) as loop:
        column, place = builder.gep(start, [loop.index]), builder.gep(copied, [loop.index])
        if inward:
            builder.store(gather(builder, column, rows), place)
        else:
            scatter(builder, column, rows, builder.load(place))
    if inward:
        for register, place in _registers(frame):
            builder.store(builder.load(place), register)


@intrinsic
def load(typing: Any, root: Any, first: Any, last: Any, width: Any) -> Any:
    """Take up the replicas from `first` on. Spare lanes repeat `last`, and write what it writes."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        frame = Frame(builder, root, values[0])
        first, last, width = (broadcast(builder, value, root.lanes) for value in values[1:])
        if root.lanes > 1:
            first = builder.add(first, first.type(list(range(root.lanes))))
        replicas = builder.select(builder.icmp_signed("<", first, last), first, last)
        builder.store(builder.mul(replicas, width), frame.group("rows"))
        for inner in frame.walk():
            _transfer(inner, inward=True)
        return context.get_dummy_value()

    return types.none(root, types.int64, types.int64, types.int64), lower


def _peaks(root: Frame) -> list[ir.Value]:
    """Pointers to the running peaks, as integers."""
    return [
        frame.member(slot.detail, llvm_type("i", root.lanes))
        for frame in root.walk()
        for slot in frame.plan.slots.values()
        if slot.home in (Home.REGISTERS, Home.STACK, Home.ROW) and slot.detail
    ]


@intrinsic
def save(typing: Any, root: Any) -> Any:
    """Bring the group's rows up to date. A peak that is NaN is saved as infinite."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        frame = Frame(builder, root, values[0])
        for place in _peaks(frame):
            peak = builder.load(place)
            top = peak.type(_INFINITY)
            builder.store(builder.select(builder.icmp_signed("<", peak, top), peak, top), place)
        for inner in frame.walk():
            _transfer(inner, inward=False)
        return context.get_dummy_value()

    return types.none(root), lower


@intrinsic
def overflowed(typing: Any, root: Any) -> Any:
    """The lanes in which some peak is no longer finite."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        found = llvm_type("b", root.lanes)(0)
        for place in _peaks(Frame(builder, root, values[0])):
            peak = builder.load(place)
            found = builder.or_(found, builder.icmp_signed(">=", peak, peak.type(_INFINITY)))
        return found

    return value_type("b", root.lanes)(root), lower


@intrinsic
def diverged(typing: Any, owner: Any) -> Any:
    """The lanes that the loop has marked as diverged."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        steps = llvm_type("i", owner.lanes)
        when = builder.load(Frame(builder, owner, values[0]).read_group("diverged_at", steps))
        return builder.icmp_signed(">=", when, steps(0))

    return value_type("b", owner.lanes)(owner), lower


@intrinsic
def set_step(typing: Any, owner: Any, k: Any) -> Any:
    """Set what every frame reads as `self.k`."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        builder.store(values[1], Frame(builder, owner, values[0]).group("k"))
        return context.get_dummy_value()

    return types.none(owner, types.int64), lower


def _masking(owner: Any, mask: Any, narrows: bool) -> Any:
    lanes = value_type("b", owner.lanes)

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        place = Frame(builder, owner, values[0]).group("mask")
        old, new = builder.load(place), context.cast(builder, values[1], mask, lanes)
        builder.store(builder.and_(old, new) if narrows else new, place)
        return old

    return lanes(owner, mask), lower


@intrinsic
def narrow(typing: Any, owner: Any, mask: Any) -> Any:
    """Until `widen`, writes and draws in every frame take effect only in these lanes."""
    return _masking(owner, mask, narrows=True)


@intrinsic
def widen(typing: Any, owner: Any, mask: Any) -> Any:
    """Undo `narrow`, given what it returned."""
    return _masking(owner, mask, narrows=False)


@intrinsic
def complain(typing: Any, owner: Any, wrong: Any, fault: Any, value: Any) -> Any:
    """Have the run fail at this step if any lane is wrong. The kernel itself goes on."""
    lanes = max(lanes_of(wrong), lanes_of(value))

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        Frame(builder, owner, values[0]).complain(
            context.cast(builder, values[1], wrong, value_type("b", lanes)),
            values[2],
            context.cast(builder, values[3], value, value_type("f", lanes)),
        )
        return context.get_dummy_value()

    return types.none(owner, wrong, fault, value), lower
