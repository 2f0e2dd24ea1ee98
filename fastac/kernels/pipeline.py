"""Numba's compiler as users' functions get it: every error knows its function and line."""

from typing import Any

from numba import types
from numba.core import (
    callconv,
    compiler,
    compiler_machinery,
    cpu,
    errors,
    ir,
    lowering,
    typed_passes,
)

from fastac.kernels.mistakes import Mistake, explain, place

_MUST_RETURN = ("reset", "step", "act", "observe", "exploit")


class _Located(callconv.CPUCallConv):
    """Numba gives a line only to `raise`. This gives one to failed bounds checks and the like."""

    def __init__(self, lower: lowering.Lower) -> None:
        super().__init__(lower.context)
        self.lower = lower

    def set_static_user_exc(self, builder: Any, exc: Any, **details: Any) -> None:
        if builder is self.lower.builder:
            details |= {"loc": self.lower.loc, "func_name": self}
        super().set_static_user_exc(builder, exc, **details)

    def build_excinfo_struct(self, exc: Any, exc_args: Any, loc: Any, func_name: Any) -> Any:
        identity = self.lower.func_ir.func_id
        if func_name is self or func_name == identity.func_name:
            return exc, exc_args, (identity.code.co_qualname, loc.filename, loc.line)
        return super().build_excinfo_struct(exc, exc_args, loc, func_name)


class _IntegersRaise(callconv.NumpyErrorModel):
    """x / 0 is infinite, as it is in a vector lane; but x // 0 would be a silent 0."""

    def fp_zero_division(self, builder: Any, exc_args: Any = None, loc: Any = None) -> bool:
        self.raise_on_fp_zero_division = "integer" in str(exc_args)
        return bool(super().fp_zero_division(builder, exc_args, loc))


class _Context(cpu.CPUContext):
    call_conv: Any = None


class _Lower(lowering.Lower):
    def init(self) -> None:
        super().init()
        self.context.__class__ = _Context  # a copy that is this function's alone
        self.context.call_conv = _Located(self)
        self.context.error_model = _IntegersRaise(self.context.call_conv)

    def _return_present(self, name: str) -> None:
        optional, value = self.typeof(name), self.loadvar(name)
        given = self.context.make_helper(self.builder, optional, value)
        with self.builder.if_then(self.builder.not_(given.valid), likely=False):
            self.return_exception(TypeError, ("it came to its end with no return value",))
        value = self.context.get_return_value(self.builder, optional.type, given.data)
        self.call_conv.return_value(self.builder, value)

    def lower_inst(self, inst: Any) -> None:
        given = self.typeof(inst.value.name) if isinstance(inst, ir.Return) else None
        if isinstance(given, types.Optional) and given.type == self.fndesc.restype:
            return self._return_present(inst.value.name)
        try:
            super().lower_inst(inst)
        except errors.NumbaError as error:
            error.loc = self.loc
            raise


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "fastac_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> Any:
        # An `if` and `elif` with no `else` is fine as long as one of them holds.
        optional = isinstance(state.return_type, types.Optional)
        if optional and state.func_id.code.co_name in _MUST_RETURN:
            state.return_type = state.return_type.type
        return super().run_pass(state)


class UsersCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        (passes,) = super().define_pipelines()
        passes.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, about)
            for step, about in passes.passes
        ]
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        try:
            return super().compile_extra(function)
        except errors.ForceLiteralArg:
            raise
        except Exception as error:
            if Mistake.within(error):  # in a function that this one calls
                raise
            code = function.__code__
            arguments = dict(zip(code.co_varnames, self.state.args, strict=False))
            line, cause = explain(error, code, arguments)
            raise Mistake(f"{place(code, line)} cannot be compiled: {cause}") from None
