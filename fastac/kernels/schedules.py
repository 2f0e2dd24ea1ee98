"""Formulas inside the loop: exploration decay, step sizes and temperatures.

A part of a formula that depends on k alone is worked out in vectors, TAPE steps ahead, once for
a whole group of replicas. The rest is worked out at each step, in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastac.kernels import lanes, maths
from fastac.kernels.frame import Frame, stack
from fastac.kernels.layout import LINE, Home
from fastac.kernels.parts import variables
from fastac.kernels.vector import F64, I64, broadcast, common, llvm_type, value_type

TAPE = 256

FUNCTIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": maths.power,
    "exp": maths.exp,
    "log": maths.log,
    "sqrt": lanes.sqrt,
    "floor": lanes.floor,
    "abs": abs,
    "min": lanes.minimum,
    "max": lanes.maximum,
}

Typed = tuple[ir.Value, types.Type]


def _taped(tree: Any) -> list[Any]:
    """The largest branches that depend on k alone."""
    if not isinstance(tree, tuple):
        return []
    if variables(tree) == {"k"}:
        return [tree]
    return [found for branch in tree[1:] for found in _taped(branch)]


def _evaluate(context: Any, frame: Frame, tree: Any, known: dict[Any, Typed]) -> Typed:
    if tree in known:
        return known[tree]
    if isinstance(tree, int):
        return frame.word(tree, "f"), types.float64
    values, given = zip(*(_evaluate(context, frame, b, known) for b in tree[1:]), strict=True)
    function = context.typing_context.resolve_value_type(FUNCTIONS[tree[0]])
    signature = context.typing_context.resolve_function_type(function, given, {})
    return context.get_function(function, signature)(frame.builder, values), signature.return_type


def _schedules(root: Frame) -> list[tuple[Frame, str, list[Any]]]:
    return [
        (frame, name, _taped(slot.detail))
        for frame in root.walk()
        for name, slot in frame.plan.slots.items()
        if slot.home is Home.SCHEDULE
    ]


def _outside(frame: Frame, name: str, value: ir.Value) -> ir.Value:
    builder, word, lanes = (
        frame.builder,
        frame.plan.slots[name].word,
        getattr(value.type, "count", 1),
    )
    low, high = (broadcast(builder, frame.word(word + i, "f"), lanes) for i in (0, 1))
    return builder.or_(
        builder.fcmp_unordered("<", value, low), builder.fcmp_ordered(">", value, high)
    )


def allocate_tapes(root: Frame) -> None:
    for frame, name, branches in _schedules(root):
        frame.keep(name, stack(frame.builder, F64, TAPE * len(branches)))


@intrinsic
def fill_tapes(typing: Any, root: Any, k: Any) -> Any:
    """Prepare the aligned stretch of TAPE steps that holds step k."""
    width = max(root.lanes, LINE)
    vector = llvm_type("f", width)

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        first = builder.and_(values[1], I64(-TAPE))
        schedules = _schedules(Frame(builder, root, values[0]))
        with cgutils.for_range_slice(builder, I64(0), I64(TAPE), I64(width)) as (at, _):
            start = broadcast(builder, builder.sitofp(builder.add(first, at), F64), width)
            steps = builder.fadd(start, vector([float(i) for i in range(width)]))
            known: dict[Any, Typed] = {"k": (steps, value_type("f", width))}
            for frame, name, branches in schedules:
                for i, branch in enumerate(branches):
                    place = builder.gep(frame.member(name, F64), [builder.add(at, I64(i * TAPE))])
                    value, _ = _evaluate(context, frame, branch, known)
                    builder.store(value, builder.bitcast(place, vector.as_pointer()), align=8)
                    if branch == (slot := frame.plan.slots[name]).detail:
                        begun = builder.fcmp_ordered(">", steps, vector(0.0))
                        wrong = builder.and_(begun, _outside(frame, name, value))
                        frame.note_fault(wrong, steps, frame.word(slot.word + 2), value)
        return context.get_dummy_value()

    return types.none(root, types.int64), lower


def schedule_method(name: str) -> Callable[..., Any]:
    """The method that gives a schedule's value now, and complains if it is out of range."""

    @intrinsic
    def value_now(typing: Any, owner: Any, counts: Any) -> Any:
        slot = owner.plan.slots[name]
        given = dict(zip("nmA", counts, strict=True))
        result = common(types.float64, *(given[v] for v in variables(slot.detail) - {"k"}))

        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            frame = Frame(builder, owner, values[0])
            k = frame.read_group("k")
            known: dict[Any, Typed] = {"k": (builder.sitofp(k, F64), types.float64)}
            for variable, item in zip("nmA", cgutils.unpack_tuple(builder, values[1]), strict=True):
                real = common(given[variable], at_least="f")
                known[variable] = context.cast(builder, item, given[variable], real), real
            for i, branch in enumerate(_taped(slot.detail)):
                at = builder.add(builder.and_(k, I64(TAPE - 1)), I64(i * TAPE))
                place = builder.gep(frame.member(name, F64), [at])
                known[branch] = builder.load(place), types.float64
            value, _ = _evaluate(context, frame, slot.detail, known)
            # A plain number was checked before the run, and a whole tape as it was filled.
            if variables(slot.detail) and slot.detail not in _taped(slot.detail):
                frame.complain(_outside(frame, name, value), frame.word(slot.word + 2), value)
            return value

        assert result
        return result(owner, counts), lower

    def method(self: Any, n: Any = 0.0, m: Any = 0.0, A: Any = 0.0) -> Any:
        return value_now(self, (n, m, A))

    return method
