"""Reading and writing a frame's arrays with a different index in each lane.

The same `H[i, a]` is a choice among registers for a tiny table, and a load for each lane for a
large one. A whole row, `H[i]`, is read a cache line a lane and transposed.
"""

import math
from collections.abc import Callable

from llvmlite import ir
from numba.core import cgutils

from fastac.kernels.frame import POINTER, Frame, stack, unchanging
from fastac.kernels.layout import LINE, Home
from fastac.kernels.vector import (
    ELEMENT,
    I32,
    I64,
    broadcast,
    has_wide_registers,
    llvm_call,
    llvm_type,
)


def is_vector(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def addresses(builder: ir.IRBuilder, base: ir.Value, offsets: ir.Value) -> list[ir.Value]:
    if not is_vector(offsets):
        return [builder.gep(base, [offsets])]
    lanes = range(offsets.type.count)
    return [builder.gep(base, [builder.extract_element(offsets, I32(lane))]) for lane in lanes]


def gather(builder: ir.IRBuilder, base: ir.Value, offsets: ir.Value) -> ir.Value:
    values = [builder.load(address) for address in addresses(builder, base, offsets)]
    if not is_vector(offsets):
        return values[0]
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, I32(lane))
    return vector


def scatter(builder: ir.IRBuilder, base: ir.Value, offsets: ir.Value, values: ir.Value) -> None:
    for lane, address in enumerate(addresses(builder, base, offsets)):
        value = builder.extract_element(values, I32(lane)) if is_vector(values) else values
        builder.store(value, address)


def _shuffle(builder: ir.IRBuilder, x: ir.Value, y: ir.Value, picks: range) -> ir.Value:
    return builder.shuffle_vector(x, y, ir.VectorType(I32, len(picks))(list(picks)))


def _join(builder: ir.IRBuilder, pieces: list[ir.Value]) -> ir.Value:
    if len(pieces) == 1:
        return pieces[0]
    half = len(pieces) // 2
    x, y = _join(builder, pieces[:half]), _join(builder, pieces[half:])
    return _shuffle(builder, x, y, range(2 * x.type.count))


def _transpose(builder: ir.IRBuilder, rows: list[ir.Value]) -> list[ir.Value]:
    """From a short vector for each lane to a vector of lanes for each column."""
    width, block = rows[0].type.count, min(len(rows), LINE)
    if len(rows) > block:  # a register's worth of lanes at a time
        blocks = [_transpose(builder, rows[i : i + block]) for i in range(0, len(rows), block)]
        return [_join(builder, list(column)) for column in zip(*blocks, strict=True)]
    each = block // width
    vectors = [_join(builder, rows[i : i + each]) for i in range(0, block, each)]
    for _ in range(width.bit_length() - 1):  # evens before odds, log2(width) times
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [
            _shuffle(builder, x, y, range(odd, 2 * block, 2)) for odd in (0, 1) for x, y in pairs
        ]
    return vectors


class Storage:
    """Emits the code that reaches one array. Indices are flat, and plain or one for each lane."""

    def __init__(self, frame: Frame, name: str) -> None:
        self.frame, self.name, self.slot = frame, name, frame.plan.slots[name]
        self.builder, self.lanes = frame.builder, frame.lanes
        self.element = ELEMENT[self.slot.kind]
        self.size = math.prod(self.slot.shape)
        self.side_by_side = self.slot.home in (Home.REGISTERS, Home.STACK)
        self.tiny = self.slot.home in (Home.REGISTERS, Home.SHARED) and self.size > 0
        self.chosen = self.tiny and (has_wide_registers() or self.size <= LINE)
        """Whether a different entry in each lane is best reached by choosing among them all."""

    def length(self, axis: int) -> ir.Value:
        length = self.slot.shape[axis]
        return self.frame.word(self.slot.word + 1) if length < 0 else I64(length)

    def _base(self) -> ir.Value:
        if self.side_by_side:
            return self.frame.member(self.name, self.element)
        start = self.frame.word(self.slot.word)
        if self.slot.home is Home.SHARED:
            return self.builder.inttoptr(start, self.element.as_pointer())
        return self.builder.gep(self.frame.read_group("state", self.element), [start])

    def _offsets(self, index: ir.Value) -> ir.Value:
        if self.slot.home is Home.SHARED:
            return index
        index = broadcast(self.builder, index, self.lanes)
        if self.slot.home is Home.ROW:
            return self.builder.add(index, self.frame.read_group("rows"))
        scaled = self.builder.mul(index, index.type(self.lanes))
        return self.builder.add(scaled, index.type(list(range(self.lanes))))

    def _entry(self, index: ir.Value) -> ir.Value:
        """Where one entry lies for all lanes, when they lie side by side."""
        entries = self.frame.member(self.name, llvm_type(self.slot.kind, self.lanes))
        return self.builder.gep(entries, [index])

    def _choose(self, index: ir.Value, count: int, option: Callable[[int], ir.Value]) -> ir.Value:
        chosen = broadcast(self.builder, option(0), self.lanes)
        for i in range(1, count):
            here = self.builder.icmp_signed("==", index, index.type(i))
            chosen = self.builder.select(
                here, broadcast(self.builder, option(i), self.lanes), chosen
            )
        return chosen

    def get(self, index: ir.Value) -> ir.Value:
        if self.chosen and is_vector(index):
            return self._choose(index, self.size, lambda i: self.get(I64(i)))
        if self.side_by_side and not is_vector(index):
            return self.builder.load(self._entry(index))
        value = gather(self.builder, self._base(), self._offsets(index))
        return unchanging(value) if self.tiny and self.slot.home is Home.SHARED else value

    def put(self, index: ir.Value, value: ir.Value) -> None:
        """Write in the lanes of the group's mask, and raise the peak if the array has one."""
        builder, mask = self.builder, self.frame.read_group("mask")
        if self.chosen and is_vector(index):
            for i in range(self.size):
                here = builder.and_(mask, builder.icmp_signed("==", index, index.type(i)))
                builder.store(builder.select(here, value, self.get(I64(i))), self._entry(I64(i)))
        elif self.side_by_side and not is_vector(index):
            builder.store(builder.select(mask, value, self.get(index)), self._entry(index))
        else:
            base, offsets = self._base(), self._offsets(index)
            old = gather(builder, base, offsets)  # dropped by LLVM wherever the mask is full
            scatter(builder, base, offsets, builder.select(mask, value, old))
        if self.slot.detail:
            self._raise_peak(value, mask)

    def _raise_peak(self, value: ir.Value, mask: ir.Value) -> None:
        # Compared as integers, NaN is above infinity, so one maximum catches both.
        builder, integers = self.builder, llvm_type("i", self.lanes)
        peak = self.frame.member(self.slot.detail, integers)
        size = builder.bitcast(llvm_call(builder, "fabs", value), integers)
        new, old = builder.select(mask, size, integers(0)), builder.load(peak)
        builder.store(builder.select(builder.icmp_signed(">", new, old), new, old), peak)

    def prefetch(self, index: ir.Value) -> None:
        """Start to bring one row's first cache line in. It cannot fault, wherever it points."""
        if self.slot.shape[0] >= 0:
            return
        builder, width = self.builder, index.type(math.prod(self.slot.shape[1:]))
        signature = ir.FunctionType(ir.VoidType(), [POINTER, I32, I32, I32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [POINTER], signature)
        for place in addresses(builder, self._base(), self._offsets(builder.mul(index, width))):
            builder.call(hint, [builder.bitcast(place, POINTER), I32(0), I32(3), I32(1)])

    def row(self, index: ir.Value) -> ir.Value:
        """A copy of one row of a matrix, on the stack, with lanes side by side."""
        builder, (rows, width) = self.builder, self.slot.shape
        copy = stack(builder, llvm_type(self.slot.kind, self.lanes), width + -width % LINE)
        first = builder.mul(index, index.type(width))
        if self.chosen or (self.tiny and not is_vector(index)):
            for column in range(width):
                if is_vector(index):
                    value = self._choose(index, rows, lambda i: self.get(I64(i * width + column)))  # noqa: B023
                else:
                    value = broadcast(
                        builder, self.get(builder.add(first, I64(column))), self.lanes
                    )
                builder.store(value, builder.gep(copy, [I64(column)]))
        elif is_vector(index) and not self.side_by_side and width > 1:
            piece = min(self.lanes, LINE, 1 << (width - 1).bit_length())
            starts = addresses(builder, self._base(), self._offsets(first))
            pointer = ir.VectorType(self.element, piece).as_pointer()
            with cgutils.for_range(builder, I64(-(-width // piece))) as loop:
                done = builder.mul(loop.index, I64(piece))
                places = (builder.bitcast(builder.gep(start, [done]), pointer) for start in starts)
                pieces = [builder.load(place, align=8) for place in places]
                for i, column in enumerate(_transpose(builder, pieces)):
                    builder.store(column, builder.gep(copy, [builder.add(done, I64(i))]))
        else:
            with cgutils.for_range(builder, I64(width)) as loop:
                column = broadcast(builder, loop.index, self.lanes if is_vector(first) else 1)
                value = broadcast(builder, self.get(builder.add(first, column)), self.lanes)
                builder.store(value, builder.gep(copy, [loop.index]))
        return copy
