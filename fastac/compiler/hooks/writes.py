"""Writes that Numba would lose: to a constant, or of a fraction to an Array of integers."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir, utils
from numba.extending import intrinsic, register_jitable

from fastac.compiler.hooks.explanations import because
from fastac.compiler.hooks.tracked import Tracked
from fastac.compiler.lanes.storage import CHANGES_SHARED

_IN_PLACE = "array.sort", "array.fill", "array.itemset"


def is_read_only(kind: Any) -> bool:
    return isinstance(kind, types.Array) and not (kind.mutable or isinstance(kind, Tracked))


def changed_by(inst: Any, types_of: dict[str, Any]) -> Any:
    """The type of what a statement changes in place, if anything."""
    if isinstance(inst, ir.SetItem | ir.StaticSetItem | ir.SetAttr):
        kind = types_of[inst.target.name]
        return getattr(kind, "array_type", kind)  # `.flat` has one
    if isinstance(inst, ir.Assign) and getattr(inst.value, "op", "") == "call":
        callee = types_of[inst.value.func.name]
        if isinstance(callee, types.BoundFunction) and callee.typing_key in _IN_PLACE:
            return callee.this
    return None


def _checked_operand(function: Any) -> Any:
    """From both sides of `+=` or its kind, the right. Numba would refuse these with no reason."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, signature.return_type, x := builder.extract_value(values[0], 1))
        return x

    def operand(typing: Any, sides: Any) -> Any:
        if is_read_only(sides[0]):
            raise because(CHANGES_SHARED)
        if _has_integers(sides[0]) and (function is operator.itruediv or _has_floats(sides[1])):
            raise because("an integer Array cannot hold the floats that this gives")
        return sides[1](sides), lower

    return intrinsic(operand)


OPERANDS = {f: _checked_operand(f) for f in utils.INPLACE_BINOPS_TO_OPERATORS.values()}


class _NotWhole(ValueError):
    def __str__(self) -> str:
        return f"an integer Array cannot hold {self.args[0]}"


_NotWhole.__name__ = ValueError.__name__  # as messages show it


@register_jitable
def _misfit(x: float) -> float:
    """Itself if no int is equal to it, or else 0."""
    return 0.0 if x == np.floor(x) and abs(x) < 2.0**63 else x


def _first_misfit(values: Any) -> float:
    for x in np.asarray(values).flat:
        if _misfit(x) != 0.0:
            return float(x)
    return 0.0


def _has_integers(kind: Any) -> bool:
    return isinstance(kind, types.Array) and isinstance(kind.dtype, types.Integer)


def _has_floats(kind: Any) -> bool:
    inner = getattr(kind, "dtype", None) or getattr(kind, "type", None)
    return _has_floats(inner) if inner else isinstance(kind, types.Float)


def require_whole(context: Any, builder: Any, kind: Any, value: Any) -> None:
    if not _has_floats(kind):
        return
    if is_number := isinstance(kind, types.Float | types.Optional):
        kind, value = types.float64, context.cast(builder, value, kind, types.float64)
    rule = _misfit if is_number else _first_misfit
    found = context.compile_internal(builder, rule, types.float64(kind), [value])
    with builder.if_then(builder.fcmp_unordered("!=", found, found.type(0)), likely=False):
        context.call_conv.return_dynamic_user_exc(builder, _NotWhole, (found,), (types.float64,))


def require_fit(context: Any, builder: Any, kinds: Any, values: Any) -> None:
    """Of an array and what is stored in it. One that Numba allocated drops fractions."""
    if _has_integers(getattr(kinds[0], "array_type", None)):  # `.flat` does not say whose it is
        require_whole(context, builder, kinds[1], values[1])
    if _has_integers(kinds[0]):
        array = context.make_array(kinds[0])(context, builder, values[0])
        with builder.if_then(cgutils.is_null(builder, array.meminfo)):
            require_whole(context, builder, kinds[1], values[1])
