"""`@` for one replica at a time, where the processor's vectors are free to hold rows of the result.

Each entry is still summed in `algebra`'s order, so the bits are the same.
"""

import dataclasses
from typing import Any

from llvmlite import ir

from fastac.compiler.lanes import sequences
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.values import F64, View
from fastac.compiler.layout import LINE, SMALL

STRIP = 32
"""Columns that are summed at once: enough to hide the latency of adding, and few registers."""


def suits(code: Code, a: View, b: View) -> bool:
    of_floats = a.storage.kind == b.storage.kind == "f"
    fits = a.shape[1] == b.shape[0] and b.shape[0] * b.shape[1] * a.shape[0] > SMALL
    return code.build.lanes == 1 and not code.is_thread and of_floats and fits


def product(code: Code, a: View, b: View) -> View:
    if b.shape[1] < LINE <= a.shape[0] and a.strides[0] == 1:  # its columns are the longer way
        return sequences.transposed(product(code, *map(sequences.transposed, (b, a))))
    b = b if b.strides[1] == 1 else _by_rows(code, b)
    found = sequences.new(code, "f", (a.shape[0], b.shape[1]))

    # Rows that are worked on together share the loads of b, where there are registers enough.
    together = 4 if (code.register == LINE or b.shape[1] <= LINE) and a.shape[0] % 4 == 0 else 1

    def rows(i: Any) -> None:
        for first in range(0, b.shape[1], STRIP):
            block = [i * together + j for j in range(together)]
            _strips(code, a, _columns(b, first), _columns(found, first), block)

    code.repeat(a.shape[0] // together, rows, a.shape[0] == 1, "disable_nonforced")
    return found


def _by_rows(code: Code, view: View) -> View:
    """A copy, made one number at a time: gathering vectors is three times slower."""
    found = sequences.new(code, "f", view.shape)
    with code.counting(view.shape[0], "disable_nonforced") as i:
        for j in range(view.shape[1]):
            found.storage.put(
                sequences.offset_at(found, (i, j)), sequences.entry(view, (i, j)), True
            )
    return found


def _columns(view: View, first: int) -> View:
    shape = view.shape[0], min(view.shape[1] - first, STRIP)
    return dataclasses.replace(view, shape=shape, offset=view.offset.moved(first, 1))


def _strips(code: Code, a: View, b: View, found: View, rows: list[Any]) -> None:
    """found[rows] = a[rows] @ b."""
    builder, vector = code.builder, ir.VectorType(F64, b.shape[1])
    sums = [code.stack(vector) for _ in rows]

    def address(view: View, row: Any) -> ir.Value:
        place = view.storage.address(sequences.part(view, row).offset)
        return builder.bitcast(place, vector.as_pointer())

    def add(k: Any) -> None:
        line = builder.load(address(b, k), align=8)
        for i, room in zip(rows, sums, strict=True):
            factor = code.spread(code.emit(sequences.entry(a, (i, k)), "f"), vector.count)
            builder.store(builder.fadd(builder.load(room), builder.fmul(factor, line)), room)

    for room in sums:
        builder.store(vector(None), room)
    code.repeat(b.shape[0], add, False, "unroll.disable")
    for i, room in zip(rows, sums, strict=True):
        builder.store(builder.load(room), address(found, i), align=8)
