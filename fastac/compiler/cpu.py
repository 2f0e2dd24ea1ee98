"""The back end for the processor: a kernel for each layout and number of lanes, through Numba."""

import ctypes
import json
import warnings
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import NumbaWarning
from numba.extending import intrinsic

from fastac.compiler.blocks import Block, Stopped, advance
from fastac.compiler.builds import explained, fitting, settle
from fastac.compiler.hooks.cache import compiled
from fastac.compiler.lanes import sequences
from fastac.compiler.lanes.code import Build
from fastac.compiler.lanes.group import CODE, FAULT_WORDS, REPLICA, STEP, Group
from fastac.compiler.lanes.storage import Written
from fastac.compiler.lanes.values import I64
from fastac.compiler.layout import Layout
from fastac.language.blame import cause_of
from fastac.language.compiled import Backend

_INTEGER, _INTEGERS = types.int64, types.int64[::1]
_SIGNATURE = _INTEGER(
    *(_INTEGERS, _INTEGERS, _INTEGER, _INTEGER),
    *(_INTEGERS, _INTEGER, _INTEGER, _INTEGERS, _INTEGERS, types.int64[:, ::1]),
)
_NOTHING = np.zeros(0, np.int64)


class Kernel:
    """`blocks.advance`, compiled. It returns the address of its notes, so the cache holds both."""

    def __init__(self, function: Any, constants: list[Any]) -> None:
        self._function, self._constants = function, constants
        idle = Block(_NOTHING, 0, 0, _NOTHING, _NOTHING, _NOTHING.reshape(0, 6))
        notes = json.loads(ctypes.string_at(function(_NOTHING, _NOTHING, 0, 0, *idle)))
        self.assumed: list[list[int]] = notes["assumed"]
        self.one_lane: str = notes["one_lane"]
        """Why the code does not run in lanes, if it does not. A wider kernel then does nothing."""
        self._faults = notes["faults"]

    def __call__(self, layout: Layout, first: int, end: int, block: Block) -> Stopped | None:
        fault = np.full(FAULT_WORDS, -1)
        try:
            self._function(layout.words, fault, first, end, *block)
        except Exception as error:
            raised = error if fault[CODE] < 0 else None
            cause = cause_of(error) if raised else explained(self._faults, layout, fault)
            return Stopped(int(fault[STEP]), cause, int(fault[REPLICA]), raised)
        return None


_KERNELS: dict[str, Kernel] = {}


def kernel(layout: Layout, lanes: int) -> Kernel:
    return fitting(_KERNELS, layout, lanes, _compile)


def _compile(build: Build) -> Kernel:
    errors: list[Exception] = []

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        given = [builder.extract_value(values[0], i) for i in range(len(_SIGNATURE.args))]
        try:
            return _emit(context, builder, build, given)
        except Exception as error:  # Numba would bury it in pages of its own
            errors.append(error)
            raise

    scope = {"__name__": __name__, "body": intrinsic(lambda _, given: (_INTEGER(given), lower))}
    function = FunctionType(_template.__code__, scope)
    # Numba's cache goes by name, and would not notice a change in anything that `body` emits.
    function.__name__ = function.__qualname__ = f"advance_{build.name}"
    try:
        with warnings.catch_warnings(action="ignore", category=NumbaWarning):
            return Kernel(compiled(function, _SIGNATURE, no_cfunc_wrapper=True), build.constants)
    except Exception as error:
        raise errors[0] if errors else error from None


body: Any


def _template(
    a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any, j: Any
) -> Any:
    """Each kernel is a copy of this, with a `body` of its own."""
    return body((a, b, c, d, e, f, g, h, i, j))  # noqa: F821


def _emit(context: Any, builder: ir.IRBuilder, build: Build, given: list[ir.Value]) -> ir.Value:
    def emit() -> None:
        with builder.if_then(builder.icmp_signed("<", given[2], given[3])):
            _emit_advance(Group(context, builder, build, build.lanes), given)

    one_lane = settle(builder, build, emit)
    notes = {"assumed": [*build.assumed.items()], "faults": build.faults, "one_lane": one_lane}
    return builder.ptrtoint(context.insert_const_string(builder.module, json.dumps(notes)), I64)


def _emit_advance(group: Group, given: list[ir.Value]) -> None:
    def taken(kind: Any, value: ir.Value) -> Any:
        if kind == _INTEGER:
            return group.number(value, "i")
        array = group.context.make_array(kind)(group.context, group.builder, value)
        length = group.number(group.builder.extract_value(array.shape, 0), "i")
        return sequences.whole(Written(group, array.data, "i", -1), (length, 6)[: kind.ndim])

    with group.at_start():
        words, fault, first, end, *rest = map(taken, _SIGNATURE.args, given)
    block = Block(*rest)
    group.allocate(words.storage.base, rest[0].storage.base, fault.storage.base, rest[1])
    group.call(advance, group.build.layout.root, Backend, first, end, block)
    group.fill_tapes()
