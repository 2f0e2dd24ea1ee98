"""`call_python` as instructions: take the GIL, call through Python's C interface, and let go."""

from typing import Any

from llvmlite import ir

from fastac.compiler.lanes.code import COSTLY, constant_bytes
from fastac.compiler.lanes.values import F64, I32, I64, POINTER, Number, common_kind
from fastac.language.blame import Fault

VOID = ir.VoidType()


def call_python(
    code: Any, address: Number, mender: Number, form: str, misfit: str, *numbers: Any
) -> tuple[Number, ...]:
    """On one lane. An exception stays set, and is raised once the kernel has returned."""
    builder, module = code.builder, code.builder.module
    code.extra_cost += COSTLY

    def api(name: str, result: ir.Type, *given: ir.Value, more: Any = ()) -> ir.Value:
        kind = ir.FunctionType(result, [each.type for each in given], var_arg=bool(more))
        function = module.globals.get(name) or ir.Function(module, kind, name)
        return builder.call(function, [*given, *more])

    def text(words: str) -> ir.Value:
        return builder.bitcast(constant_bytes(module, words.encode() + b"\0"), POINTER)

    def called(function: Number, kinds: str, values: list[ir.Value]) -> ir.Value:
        callee = builder.inttoptr(function.value, POINTER)
        found = api("PyObject_CallFunction", POINTER, callee, text(kinds), more=values)
        with builder.if_then(builder.icmp_unsigned("==", found, POINTER(None)), likely=False):
            api("PyGILState_Release", VOID, held)
            code.pass_on_error()
        return found

    def is_misfit(found: ir.Value) -> ir.Value:
        parsed = api("PyArg_ParseTuple", I32, found, text(form), more=places)
        return builder.icmp_signed("==", parsed, I32(0))

    count = sum(map(str.isalpha, form))
    room = code.stack(F64, count)
    places = [builder.gep(room, [I64(i)]) for i in range(count)]
    kinds = [common_kind(x, at_least="i") for x in numbers]
    given = "".join("d" if kind == "f" else "L" for kind in kinds)
    held = api("PyGILState_Ensure", I32)
    found = called(address, given, [*map(code.emit, numbers, kinds)])
    first_try = builder.block
    with builder.if_then(is_misfit(found), likely=False):
        api("PyErr_Clear", VOID)
        mended = called(mender, "(O)", [found])
        is_still, second_try = is_misfit(mended), builder.block
        api("PyErr_Clear", VOID)
        api("Py_DecRef", VOID, mended)
    failed = builder.phi(is_still.type)
    failed.add_incoming(is_still.type(0), first_try)
    failed.add_incoming(is_still, second_try)
    api("Py_DecRef", VOID, found)
    api("PyGILState_Release", VOID, held)
    code.fail(code.number(failed, "b"), Fault, misfit)
    return tuple(code.number(builder.load(place), "f") for place in places[: form.count("d")])
