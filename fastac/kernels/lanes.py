"""What a lane-safe rule uses in place of `if`, `max` and `int`: the same on one lane or many."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastac.kernels.vector import I32, common, kind_of, lanes_of, llvm_call, llvm_type, value_type


def _lanewise(result: Any, operand: Any, given: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code: promote what is given to `operand`, then `emit`."""
    if operand is None:
        return None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, *pair, operand) for pair in pairs))

    return result(*given), lower


def _on_floats(name: str, *given: Any) -> Any:
    real = common(*given, at_least="f")
    return _lanewise(real, real, given, lambda builder, *xs: llvm_call(builder, name, *xs))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _on_floats("sqrt", x)


@intrinsic
def floor(typing: Any, x: Any) -> Any:
    return _on_floats("floor", x)


@intrinsic
def fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z, rounded once."""
    return _on_floats("fma", x, y, z)


def _extreme(symbol: str, x: Any, y: Any) -> Any:
    both = common(x, y, at_least="i")

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        compare = builder.fcmp_ordered if kind_of(both) == "f" else builder.icmp_signed
        return builder.select(compare(symbol, a, b), a, b)

    return _lanewise(both, both, (x, y), emit)


@intrinsic
def maximum(typing: Any, x: Any, y: Any) -> Any:
    """x if x > y, else y: so y when either is NaN."""
    return _extreme(">", x, y)


@intrinsic
def minimum(typing: Any, x: Any, y: Any) -> Any:
    """x if x < y, else y: so y when either is NaN."""
    return _extreme("<", x, y)


@intrinsic
def where(typing: Any, mask: Any, x: Any, y: Any) -> Any:
    """x in the lanes where the mask holds, y in the others."""
    result = common(mask, x, y)
    if result is None or kind_of(mask) != "b":
        return None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        yes, no = (context.cast(builder, values[i], signature.args[i], result) for i in (1, 2))
        return builder.select(values[0], yes, no)

    return result(mask, x, y), lower


def emit_any(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    flags = builder.bitcast(mask, ir.IntType(getattr(mask.type, "count", 1)))
    return builder.icmp_unsigned("!=", flags, flags.type(0))


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    """Whether the mask holds anywhere. Branch on it only to skip work that would change nothing."""
    return _lanewise(types.boolean, value_type("b", lanes_of(mask)), (mask,), emit_any)


@intrinsic
def rarely(typing: Any, mask: Any) -> Any:
    """`any_lane`, for a mask that seldom holds: it stays a branch, and the processor runs ahead."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        flag = cgutils.bool_t
        expect = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(flag, [flag, flag]), "llvm.expect.i1"
        )
        return builder.call(expect, [emit_any(builder, value), flag(0)])

    return _lanewise(types.boolean, value_type("b", lanes_of(mask)), (mask,), emit)


def _convert(x: Any, old: str, new: str, emit: Callable[..., ir.Value]) -> Any:
    lanes = lanes_of(x)
    target = llvm_type(new, lanes)
    return _lanewise(
        value_type(new, lanes), value_type(old, lanes), (x,), lambda b, v: emit(b, v, target)
    )


@intrinsic
def to_bits(typing: Any, x: Any) -> Any:
    return _convert(x, "f", "i", ir.IRBuilder.bitcast)


@intrinsic
def from_bits(typing: Any, x: Any) -> Any:
    return _convert(x, "i", "f", ir.IRBuilder.bitcast)


@intrinsic
def to_index(typing: Any, x: Any) -> Any:
    """The whole part of x, which must lie in [0, 2**31): AVX2 converts no more than 32 bits."""

    def emit(builder: ir.IRBuilder, value: ir.Value, target: ir.Type) -> ir.Value:
        if lanes_of(x) == 1:
            return builder.fptosi(value, target)
        return builder.zext(builder.fptosi(value, ir.VectorType(I32, x.lanes)), target)

    return _convert(x, "f", "i", emit)


@intrinsic
def shift_right(typing: Any, x: Any, places: Any) -> Any:
    """A logical shift. `>>` keeps the sign, as it does on Python's integers."""
    both = common(x, places)
    return _lanewise(both, both, (x, places), ir.IRBuilder.lshr)


@intrinsic
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """The sum of coefficients[i] * x**i by Estrin's scheme, whose chain is log2(degree) long."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        power = values[0]
        terms = [
            context.cast(builder, builder.extract_value(values[1], i), types.float64, x)
            for i in range(len(coefficients))
        ]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            odd_one = terms[-1:] if len(terms) % 2 else []
            terms = [llvm_call(builder, "fma", high, power, low) for low, high in pairs] + odd_one
            power = builder.fmul(power, power)
        return terms[0]

    return x(x, coefficients), lower
