"""`call_python` as instructions: take the GIL, call through Python's C interface, and let go."""

from typing import Any

from llvmlite import ir

from fastac.compiler.lanes.code import COSTLY
from fastac.compiler.lanes.values import F64, I32, I64, POINTER, Number, common_kind
from fastac.language.blame import Fault

VOID = ir.VoidType()


def call_python(
    code: Any, address: Number, form: str, misfit: str, *numbers: Any
) -> tuple[Number, ...]:
    """On one lane. An exception stays set, and Numba raises it once the kernel has returned."""
    builder, module = code.builder, code.builder.module
    code.extra_cost += COSTLY

    def api(name: str, result: ir.Type, *given: ir.Value, more: Any = ()) -> ir.Value:
        kind = ir.FunctionType(result, [each.type for each in given], var_arg=bool(more))
        function = module.globals.get(name) or ir.Function(module, kind, name)
        return builder.call(function, [*given, *more])

    def text(words: str) -> ir.Value:
        return code.context.insert_const_string(module, words)

    kinds = [common_kind(x, at_least="i") for x in numbers]
    given = text("".join("d" if kind == "f" else "L" for kind in kinds))
    function, count = builder.inttoptr(address.value, POINTER), form.count("d")
    room = code.stack(F64, count)
    places = [builder.gep(room, [I64(i)]) for i in range(count)]

    held = api("PyGILState_Ensure", I32)
    values = [*map(code.emit, numbers, kinds)]
    found = api("PyObject_CallFunction", POINTER, function, given, more=values)
    with builder.if_then(builder.icmp_unsigned("==", found, POINTER(None)), likely=False):
        api("PyGILState_Release", VOID, held)
        code.note_step()
        code.context.call_conv.return_exc(builder)
    parsed = api("PyArg_ParseTuple", I32, found, text(form), more=places)
    with builder.if_then(failed := builder.icmp_signed("==", parsed, I32(0)), likely=False):
        api("PyErr_Clear", VOID)
    api("Py_DecRef", VOID, found)
    api("PyGILState_Release", VOID, held)
    code.fail(code.number(failed, "b"), Fault, misfit)
    return tuple(code.number(builder.load(place), "f") for place in places)
