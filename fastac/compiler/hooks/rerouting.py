"""A pass over Numba's IR, before it has types, that sends some operations to our own rules."""

import operator
from types import ModuleType
from typing import Any

import numpy as np
from numba.core import compiler_machinery, errors, ir, ir_utils

from fastac.compiler.hooks import integers, writes
from fastac.compiler.hooks.on_arrays import detached


def _definition(function_ir: Any, variable: Any) -> Any:
    return ir_utils.guard(ir_utils.get_definition, function_ir, variable)


def _constant(function_ir: Any, value: Any) -> Any:
    if isinstance(value, ir.Expr) and value.op == "getattr":
        owner = _constant(function_ir, _definition(function_ir, value.value))
        return getattr(owner, value.attr, None) if isinstance(owner, ModuleType) else None
    return value.value if isinstance(value, ir.Global | ir.FreeVar | ir.Const) else None


def _unpacks_none(function_ir: Any, value: Any) -> bool:
    """As in `a, b = x, None`, where Numba would not see that a test of b has a dead side."""
    if getattr(value, "op", "") != "static_getitem":
        return False
    source = _definition(function_ir, value.value)
    if getattr(source, "op", "") != "exhaust_iter":
        return False
    items = _definition(function_ir, source.value)
    if getattr(items, "op", "") != "build_tuple" or len(items.items) != source.count:
        return False
    item = _definition(function_ir, items.items[value.index])
    return isinstance(item, ir.Const) and item.value is None


def _settle_constants(function_ir: Any) -> None:
    """Those that Numba misreads. As a side of `/`, a float does for an int that is too large."""
    blocks = function_ir.blocks.values()
    sides = {
        side.name
        for block in blocks
        for expr in block.find_exprs()
        if expr.op.endswith("binop") and expr.fn in (operator.truediv, operator.itruediv)
        for side in (expr.lhs, expr.rhs)
        if side.is_temp
    }
    for inst in (inst for block in blocks for inst in block.find_insts(ir.Assign)):
        if integers.is_too_large(number := _constant(function_ir, inst.value)):
            if inst.target.name not in sides:
                raise errors.TypingError(integers.TOO_LARGE, loc=inst.loc)
            inst.value = ir.Const(float(number), inst.loc)
        elif getattr(inst.value, "op", "") == "getattr":
            owner = _constant(function_ir, _definition(function_ir, inst.value.value))
            if isinstance(owner, np.void) and hasattr(dict, name := inst.value.attr):
                # Numba would raise a KeyError that has no line.
                raise errors.TypingError(f"Unknown attribute '{name}' of type dict", loc=inst.loc)
        elif _unpacks_none(function_ir, inst.value):
            inst.value = ir.Const(None, inst.loc)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class Reroute(compiler_machinery.FunctionPass):
    """Hands the arguments of some operators and calls, as a tuple, to other functions."""

    _name = "fastac_reroute"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function_ir, translator = state.func_ir, state.func_id.func.translator

        _settle_constants(function_ir)

        def may_overlap(value: Any) -> bool:
            source = _definition(function_ir, value.rhs)
            operation = getattr(source, "op", "")
            return "getitem" in operation or (operation == "getattr" and source.attr == "T")

        def routed(value: Any) -> tuple[Any, list[Any]]:
            if isinstance(value, ir.Expr) and value.op.endswith("binop"):
                return translator.route(value.fn), [value.lhs, value.rhs]
            if getattr(value, "op", "") != "call" or value.kws or value.vararg:
                return None, []
            method = _definition(function_ir, value.func)
            callee = _constant(function_ir, method)
            if callee is None and getattr(method, "op", "") == "getattr":
                return translator.route_member(method.attr, False), [method.value, *value.args]
            return translator.route(callee), [*value.args]

        for block in function_ir.blocks.values():
            body: list[Any] = []

            def kept(value: Any, block: Any = block, body: list[Any] = body) -> Any:
                body.append(ir.Assign(value, block.scope.make_temp(value.loc), value.loc))
                return body[-1].target

            def called(other: Any, given: list[Any], loc: Any) -> Any:
                callee, packed = ir.Global("other", other, loc), ir.Expr.build_tuple(given, loc)
                return ir.Expr.call(kept(callee), [kept(packed)], (), loc)

            for inst in block.body:
                if type(inst) is ir.SetAttr and (fill := translator.route_member(inst.attr, True)):
                    array = kept(ir.Expr.getattr(inst.target, inst.attr, inst.loc))
                    kept(called(fill, [array, inst.value], inst.loc))
                    continue
                if isinstance(inst, ir.Assign) and getattr(inst.value, "op", "") == "inplace_binop":
                    if may_overlap(value := inst.value):
                        value.rhs = kept(called(translator.route(detached), [value.rhs], inst.loc))
                    check = writes.OPERANDS[value.fn]
                    value.rhs = kept(called(check, [value.lhs, value.rhs], inst.loc))
                if isinstance(inst, ir.Assign) and (found := routed(inst.value))[0]:
                    inst.value = called(*found, inst.loc)
                body.append(inst)
            block.body = body
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
        return True
