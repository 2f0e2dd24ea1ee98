"""Users' code that Numba would compile, but to something that its writer cannot have meant."""

import operator
from typing import Any

from numba import types
from numba.core import compiler_machinery, errors, typed_passes

from fastac.kernels.pipeline import UsersCompiler
from fastac.kernels.vector import common


def _is_text(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_is_text, kind))
    return isinstance(getattr(kind, "dtype", kind), types.UnicodeType | types.StringLiteral)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=True)
class _RefuseLabels(compiler_machinery.AnalysisPass):
    """`action == "admit"` is always false, because compiled code sees positions."""

    _name = "fastac_refuse_labels"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for test in block.find_exprs("binop"):
                sides = state.typemap[test.lhs.name], state.typemap[test.rhs.name]
                compares = test.fn in (operator.eq, operator.ne, operator.contains)
                if compares and any(map(_is_text, sides)) and any(map(common, sides)):
                    raise errors.TypingError(
                        "it compares a number with text. States and actions are positions here: "
                        "0 for the first label, 1 for the second",
                        loc=test.loc,
                    )
        return False


class StrictCompiler(UsersCompiler):
    def define_pipelines(self) -> Any:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_RefuseLabels, typed_passes.NopythonTypeInference)
        passes.finalize()
        return [passes]
