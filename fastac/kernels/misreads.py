"""Users' code that Numba would compile, but to something that its writer cannot have meant."""

import operator
from typing import Any

from numba import types
from numba.core import compiler_machinery, errors, ir, ir_utils, typed_passes, untyped_passes
from numba.extending import intrinsic

from fastac.kernels.pipeline import UsersCompiler
from fastac.kernels.vector import common

_COMPARISONS = operator.eq, operator.ne, operator.contains


def _is_operation(value: Any, *functions: Any) -> bool:
    return isinstance(value, ir.Expr) and value.op.endswith("binop") and value.fn in functions


def _is_text(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_is_text, kind))
    return isinstance(getattr(kind, "dtype", kind), types.UnicodeType | types.StringLiteral)


def _misread(inst: Any, kinds: dict[str, Any]) -> str | None:
    from fastac.kernels.access import RowType  # it imports this module, by way of `source`

    if isinstance(inst, ir.SetItem | ir.StaticSetItem):
        if isinstance(row := kinds[inst.target.name], RowType):
            name = f"self.{row.member}"
            return f"a row of {name} is a copy, so the change would be lost. Write to {name}[i, j]"
    elif isinstance(inst, ir.Assign) and _is_operation(test := inst.value, *_COMPARISONS):
        sides = kinds[test.lhs.name], kinds[test.rhs.name]
        if any(map(_is_text, sides)) and any(map(common, sides)):
            return (
                "it compares a number with text. States and actions are positions here: "
                "0 for the first label, 1 for the second"
            )
    return None


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=True)
class _RefuseMisreads(compiler_machinery.AnalysisPass):
    _name = "fastac_refuse_misreads"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for inst in block.body:
                if cause := _misread(inst, state.typemap):
                    raise errors.TypingError(cause, loc=inst.loc)
        return False


@intrinsic
def _require_whole_power(typing: Any, base: Any, exponent: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(base, types.Integer) and isinstance(exponent, types.Integer):
            negative = builder.icmp_signed("<", values[1], values[1].type(0))
            with builder.if_then(negative, likely=False):
                message = "an int to a negative power. Make the base a float, as in 2.0 ** -n"
                context.call_conv.return_user_exc(builder, ValueError, (message,))
        return context.get_dummy_value()

    return types.none(base, exponent), lower


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _CheckPowers(compiler_machinery.FunctionPass):
    """Numba makes 2 ** -n a silent 0. This raises, as NumPy does."""

    _name = "fastac_check_powers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for inst in list(block.find_insts(ir.Assign)):
                if _is_operation(power := inst.value, operator.pow, operator.ipow):
                    check, result = (block.scope.make_temp(inst.loc) for _ in range(2))
                    function = ir.Global("check", _require_whole_power, inst.loc)
                    call = ir.Expr.call(check, [power.lhs, power.rhs], (), inst.loc)
                    at = next(i for i, other in enumerate(block.body) if other is inst)
                    block.body[at:at] = [
                        ir.Assign(function, check, inst.loc),
                        ir.Assign(call, result, inst.loc),
                    ]
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


class StrictCompiler(UsersCompiler):
    def define_pipelines(self) -> Any:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_CheckPowers, untyped_passes.IRProcessing)
        passes.add_pass_after(_RefuseMisreads, typed_passes.NopythonTypeInference)
        passes.finalize()
        return [passes]
