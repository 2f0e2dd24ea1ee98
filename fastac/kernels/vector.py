"""A SIMD value type for Numba, one lane per replica, with Python's operators.

Every operator gives the bits that it gives on plain numbers, so a rule has one meaning however
many lanes it is compiled for.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

I32, I64, F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
ELEMENT = {"b": ir.IntType(1), "i": I64, "f": F64}
"""By kind, in order of promotion."""
_PLAIN = {"b": types.boolean, "i": types.int64, "f": types.float64}
_NUMBERS = (types.Boolean, types.Integer, types.Float)


@functools.cache
def has_wide_registers() -> bool:
    """Whether Numba compiles for AVX-512: 32 registers of 8 numbers, and choosing costs nothing."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]


class Vector(types.Type):
    def __init__(self, kind: str, lanes: int) -> None:
        self.kind, self.lanes = kind, lanes
        super().__init__(f"{_PLAIN[kind]}x{lanes}")

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        """Let `total = 0.0` become a vector once one is added to it."""
        return common(self, other)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, llvm_type(vector.kind, vector.lanes))


def value_type(kind: str, lanes: int) -> types.Type:
    return _PLAIN[kind] if lanes == 1 else Vector(kind, lanes)


def llvm_type(kind: str, lanes: int) -> ir.Type:
    return ELEMENT[kind] if lanes == 1 else ir.VectorType(ELEMENT[kind], lanes)


def lanes_of(value: types.Type) -> int:
    return value.lanes if isinstance(value, Vector) else 1


def kind_of(value: types.Type) -> str:
    if isinstance(value, Vector):
        return value.kind
    return next(kind for kind, cls in zip(ELEMENT, _NUMBERS, strict=True) if isinstance(value, cls))


def common(*values: types.Type, at_least: str = "b") -> types.Type | None:
    """The type that these promote to; None unless all are numbers or vectors."""
    if not all(isinstance(value, (Vector, *_NUMBERS)) for value in values):
        return None
    kind = max([at_least, *map(kind_of, values)], key=list(ELEMENT).index)
    return value_type(kind, max(map(lanes_of, values)))


def broadcast(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    if lanes == 1 or isinstance(value.type, ir.VectorType):
        return value
    blank = ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(blank, value, I32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(I32, lanes)(None))


def llvm_call(builder: ir.IRBuilder, name: str, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic on floats, plain or vector."""
    result = arguments[0].type
    suffix = f"v{result.count}f64" if isinstance(result, ir.VectorType) else "f64"
    signature = ir.FunctionType(result, [result] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


@lower_cast(Vector, Vector)
@lower_cast(types.Number, Vector)
@lower_cast(types.Boolean, Vector)
@lower_cast(types.IntegerLiteral, Vector)
@lower_cast(types.BooleanLiteral, Vector)
def _promote(context: Any, builder: ir.IRBuilder, old: Any, new: Vector, value: Any) -> ir.Value:
    if not isinstance(old, Vector):
        return broadcast(builder, context.cast(builder, value, old, _PLAIN[new.kind]), new.lanes)
    target = llvm_type(new.kind, new.lanes)
    if old.kind == "b":
        return builder.select(value, target(1), target(0))
    return builder.sitofp(value, target) if new.kind == "f" else builder.fptosi(value, target)


def _define(
    functions: list[Any], emitters: dict[str, Callable[..., ir.Value]], compares: bool = False
) -> None:
    """Give operators a meaning on vectors. `emitters` has the kinds they accept, lowest first."""
    lowest = next(iter(emitters))

    def operand_type(*operands: types.Type) -> Vector | None:
        found = common(*operands, at_least=lowest)
        return found if isinstance(found, Vector) and found.kind in emitters else None

    def result_type(x: types.Type, y: types.Type | None = None) -> Vector | None:
        found = operand_type(x) if y is None else operand_type(x, y)
        return Vector("b", found.lanes) if found and compares else found

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        target = operand_type(*signature.args)
        assert target
        pairs = zip(values, signature.args, strict=True)
        return emitters[target.kind](builder, *(context.cast(builder, *p, target) for p in pairs))

    for function in functions:
        if function in (operator.neg, operator.invert, abs):
            type_callable(function)(lambda context: lambda x: result_type(x))
            lower_builtin(function, Vector)(lower)
            continue
        type_callable(function)(lambda context: lambda x, y: result_type(x, y))
        lower_builtin(function, Vector, Vector)(lower)
        for plain in (types.Number, types.Boolean):
            lower_builtin(function, Vector, plain)(lower)
            lower_builtin(function, plain, Vector)(lower)


def _comparison(symbol: str) -> dict[str, Callable[..., ir.Value]]:
    floats = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return {
        "i": lambda builder, x, y: builder.icmp_signed(symbol, x, y),
        "f": lambda builder, x, y: floats(builder, symbol, x, y),
    }


_B = ir.IRBuilder
_define([operator.add, operator.iadd], {"i": _B.add, "f": _B.fadd})
_define([operator.sub, operator.isub], {"i": _B.sub, "f": _B.fsub})
_define([operator.mul, operator.imul], {"i": _B.mul, "f": _B.fmul})
_define([operator.truediv, operator.itruediv], {"f": _B.fdiv})
_define([operator.and_, operator.iand], {"b": _B.and_, "i": _B.and_})
_define([operator.or_, operator.ior], {"b": _B.or_, "i": _B.or_})
_define([operator.xor, operator.ixor], {"b": _B.xor, "i": _B.xor})
_define([operator.lshift], {"i": _B.shl})
_define([operator.rshift], {"i": _B.ashr})
_define([operator.invert], {"b": _B.not_, "i": _B.not_})
_define([operator.neg], {"i": _B.neg, "f": _B.fneg})
_define([abs], {"f": lambda builder, x: llvm_call(builder, "fabs", x)})
for _name, _symbol in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items():  # noqa: C408
    _define([getattr(operator, _name)], _comparison(_symbol), compares=True)
