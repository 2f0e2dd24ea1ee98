"""Ints in Numba's IR: the operations that may outgrow 64 bits, and constants that already have."""

import collections
import operator
from typing import Any

from numba import types
from numba.core import ir, ir_utils

from fastac.compiler.lanes import overflow

CHECKED = {*overflow.RING, operator.lshift, operator.rshift, operator.floordiv, operator.neg}
TOO_LARGE = "it has an int of more than 64 bits. For arithmetic with floats, write it as in 2.0**64"


def is_integer(kind: Any) -> bool:
    kind = kind.type if isinstance(kind, types.Optional) else types.unliteral(kind)
    return isinstance(kind, types.Integer | types.Boolean) and kind != types.uint64


def is_too_large(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(is_too_large, value))
    return isinstance(value, int) and not -overflow.MOST - 1 <= value <= overflow.MOST


def wrapping(function_ir: Any, types_of: dict[str, Any]) -> set[int]:
    """The `id` of each operation of which only the low bits are kept, as in a hash."""
    statements = [inst for block in function_ir.blocks.values() for inst in block.body]
    statements = [inst for inst in statements if not isinstance(inst, ir.Del)]
    mentions = collections.Counter(var.name for inst in statements for var in inst.list_vars())

    def ring(variable: Any) -> set[int]:
        found = ir_utils.guard(ir_utils.get_definition, function_ir, variable)
        if not (variable.is_temp and mentions[variable.name] == 2):
            return set()
        if getattr(found, "op", "") != "binop" or found.fn not in overflow.RING:
            return set()
        if found.fn is not operator.lshift:
            return {id(found)} | ring(found.lhs) | ring(found.rhs)
        is_short = getattr(types_of[found.rhs.name], "literal_value", -1) in range(64)
        return {id(found)} | ring(found.lhs) if is_short else set()

    masks = (
        expr
        for block in function_ir.blocks.values()
        for expr in block.find_exprs("binop")
        if expr.fn in (operator.and_, operator.mod) and is_integer(types_of[expr.lhs.name])
        if overflow.keeps_low_bits(expr.fn, getattr(types_of[expr.rhs.name], "literal_value", 0.0))
    )
    return {each for mask in masks for each in ring(mask.lhs)}
