"""`@` for one replica at a time, where the processor's vectors are free to hold rows of the result.

Each entry is still summed from its first term to its last, so the bits are the same.
"""

from typing import Any, NamedTuple

from llvmlite import ir

from fastac.compiler.lanes import sequences, singles
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.values import F32, I64, View
from fastac.compiler.layout import LINE, SMALL

STRIP = 32
"""Columns that are summed at once: enough to hide the latency of adding, and few registers."""


class Sizes(NamedTuple):
    """Of a[rows, terms] @ b[terms, columns]. A row of b is contiguous, and so is the result."""

    rows: int
    terms: int
    columns: int
    a_row: int
    a_term: int
    b_term: int
    """These three are strides."""


def suits(code: Code, a: View, b: View) -> bool:
    of_floats = singles.dtype(a.storage) is singles.dtype(b.storage) is float
    fits = a.shape[1] == b.shape[0] and b.shape[0] * b.shape[1] * a.shape[0] > SMALL
    return code.build.lanes == 1 and not code.is_thread and of_floats and fits


def single_product(code: Code, a: View, b: View) -> View:
    """`primitives.single_product`."""

    def entry(at: tuple[Any, ...]) -> Any:
        code.builder.store(F32(0), room := code.stack(F32))
        with code.counting(a.shape[1], "unroll.disable") as k:
            factors = sequences.entry(a, (at[0], k)), sequences.entry(b, (k, at[1]))
            total = code.intrinsic("fma", *factors, code.number(code.builder.load(room), "f"))
            code.builder.store(total.value, room)
        return code.number(code.builder.load(room), "f")

    if code.is_thread:
        return sequences.filled(code, (a.shape[0], b.shape[1]), entry)
    return product(code, a, b)


def product(code: Code, a: View, b: View) -> View:
    if b.shape[1] < LINE <= a.shape[0] and a.strides[0] == 1:  # its columns are the longer way
        return sequences.transposed(product(code, *map(sequences.transposed, (b, a))))
    b = b if b.strides[1] == 1 or b.shape[1] == 1 else _by_rows(code, b)
    found = sequences.new(code, "f", (a.shape[0], b.shape[1]))
    for side in (a, b):
        sequences.entry(side, (0, 0))  # which refuses one that is stale
    routine = _routine(code, Sizes._make((*a.shape, b.shape[1], *a.strides, b.strides[0])))
    code.builder.call(routine, [x.storage.address(x.offset) for x in (a, b, found)])
    return found


def _by_rows(code: Code, view: View) -> View:
    """A copy, made one number at a time: gathering vectors is three times slower."""
    found = sequences.new(code, "f", view.shape)

    def move(*at: Any) -> None:
        found.storage.put(sequences.offset_at(found, at), sequences.entry(view, at), True)

    with code.counting(view.shape[0], "disable_nonforced") as i:
        code.repeat(view.shape[1], lambda j: move(i, j), hint="disable_nonforced")
    return found


def _at(code: Code, start: ir.Value, offset: Any, count: int) -> ir.Value:
    """The address of a vector of so many."""
    place = code.builder.gep(start, [code.emit(offset, "i")])
    return code.builder.bitcast(place, ir.VectorType(start.type.pointee, count).as_pointer())


def _routine(caller: Code, sizes: Sizes) -> ir.Function:
    """A function for each of the sizes compiles sooner than the same loops in each place."""
    module, real = caller.builder.module, caller.real
    name = ".".join(map(str, ("product", real, *sizes)))
    if name in module.globals:
        return module.globals[name]
    function = caller.declare(name, ir.VoidType(), *[real.as_pointer()] * 3)
    function.linkage = "internal"
    function.attributes.add("alwaysinline" if sizes.rows == 1 else "noinline")
    code = Code(None, ir.IRBuilder(function.append_basic_block()), caller.build, 1)

    # Rows that are worked on together share the loads of b. Their sums take half the registers.
    registers = -(-min(sizes.columns, STRIP) // (code.register * (2 if real is F32 else 1)))
    together = min(max((16 if code.register == LINE else 8) // registers, 1), 8)
    whole, rest = divmod(sizes.rows, together)

    def rows(first: Any, count: int) -> None:
        for column in range(0, sizes.columns, STRIP):
            _tile(code, sizes, first, count, column)

    if whole:
        code.repeat(whole, lambda i: rows(i * together, together), False, "disable_nonforced")
    if rest:
        rows(sizes.rows - rest, rest)
    code.builder.ret_void()
    return function


def _tile(code: Code, sizes: Sizes, first: Any, count: int, column: int) -> None:
    """So many rows of the result from the `first`, for a strip of columns from this one on."""
    builder, (a, b, found) = code.builder, code.builder.function.args
    vector = ir.VectorType(a.type.pointee, min(sizes.columns - column, STRIP))
    sums = [code.stack(vector) for _ in range(count)]

    def add(k: Any) -> None:
        line = builder.load(_at(code, b, k * sizes.b_term + column, vector.count), align=4)
        factors = builder.gep(a, [code.emit(first * sizes.a_row + k * sizes.a_term, "i")])
        for i, room in enumerate(sums):
            factor = builder.load(builder.gep(factors, [I64(i * sizes.a_row)]))
            terms = code.spread(factor, vector.count), line, builder.load(room)
            if vector.element is F32:
                fma = code.declare(f"llvm.fma.v{vector.count}f32", *[vector] * 4)
                builder.store(builder.call(fma, terms), room)
            else:
                builder.store(builder.fadd(terms[2], builder.fmul(*terms[:2])), room)

    for room in sums:
        builder.store(vector(None), room)
    code.repeat(sizes.terms, add, sizes.terms <= LINE and count == 1, "unroll.disable")
    corner = builder.gep(found, [code.emit(first * sizes.columns + column, "i")])
    for i, room in enumerate(sums):
        builder.store(builder.load(room), _at(code, corner, i * sizes.columns, vector.count), 4)
