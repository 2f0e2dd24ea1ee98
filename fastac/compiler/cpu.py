"""The back end for the processor: a kernel for each layout and number of lanes.

A kernel goes straight to LLVM, unless it turns out to need Numba, which takes longer to load than
a short run takes in all.
"""

import contextlib
import ctypes
import functools
import importlib
import json
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from fastac.compiler import processor
from fastac.compiler.blocks import Block, Stopped, advance
from fastac.compiler.builds import explained, fitting, settle
from fastac.compiler.lanes import sequences
from fastac.compiler.lanes.code import Build, constant_bytes
from fastac.compiler.lanes.group import CODE, FAULT_WORDS, REPLICA, SINCE, STEP, Group
from fastac.compiler.lanes.storage import Written
from fastac.compiler.lanes.values import I64
from fastac.compiler.layout import Layout
from fastac.language.blame import cause_of
from fastac.language.callback import Callback
from fastac.language.compiled import Backend, InVectors

_AXES = 1, 1, 0, 0, 1, 0, 0, 1, 1, 2
"""Of the words, the fault, the first replica, the end, and each of a Block's fields."""
_DATA, _SHAPE = object.__basicsize__ // 8, object.__basicsize__ // 8 + 2
"""The words of NumPy's `PyArrayObject` that point to these. An array is passed as its `id`."""
_NOTHING, _NO_FAULT = np.zeros(0, np.int64), np.full(FAULT_WORDS, -1, np.int64)


class Kernel:
    """`blocks.advance`, compiled. It returns the address of its notes, or 0 after a fault."""

    def __init__(self, function: Callable[..., int], constants: list[Any]) -> None:
        self._function, self._constants = function, constants
        idle = (id(_NOTHING) if axes else 0 for axes in _AXES)
        notes = json.loads(ctypes.string_at(function(*idle)))
        self.assumed: list[list[int]] = notes["assumed"]
        self.one_lane: str = notes["one_lane"]
        """Why the code does not run in lanes, if it does not. A wider kernel then does nothing."""
        self._faults = notes["faults"]

    def __call__(self, layout: Layout, first: int, end: int, block: Block) -> Stopped | None:
        """The block's arrays are contiguous, and of int64."""
        state, width, done, stops, rows, columns = block
        fault, raised = _NO_FAULT.copy(), None
        given = id(layout.words), id(fault), first, end, id(state), width, done
        try:
            if self._function(*given, id(stops), id(rows), id(columns)):
                return None
        except Exception as error:
            raised = error if fault[CODE] < 0 else None
        cause = cause_of(raised) if raised else explained(self._faults, layout, fault)
        return Stopped(int(fault[STEP]), cause, int(fault[REPLICA]), raised, int(fault[SINCE]))


_KERNELS: dict[str, Kernel] = {}
_COMPILING = threading.RLock()


def kernel(layout: Layout, lanes: int) -> Kernel:
    with _COMPILING:
        return fitting(_KERNELS, layout, lanes, _compile)


def _compile(build: Build) -> Kernel:
    # One that calls Python keeps the GIL, and ctypes raises the exception that it leaves. Users'
    # code must not keep it, or an endless loop there would be deaf to Ctrl-C.
    calls_python = any(isinstance(frame.source, Callback) for frame in build.layout.frames)
    may_hang = calls_python and build.layout.has_users_code
    if not may_hang and (code := processor.cached(build.name, lambda: _without_numba(build))):
        kind = ctypes.PYFUNCTYPE if calls_python else ctypes.CFUNCTYPE
        form = kind(ctypes.c_int64, *[ctypes.c_int64] * len(_AXES))
        return Kernel(form(processor.loaded(code, "advance")), [])
    hosting = importlib.import_module("fastac.compiler.hooks.hosting")
    return Kernel(hosting.hosted(build.name, functools.partial(_in_numba, build)), build.constants)


def _in_numba(build: Build, context: Any, builder: ir.IRBuilder, given: list[ir.Value]) -> ir.Value:
    """Numba may have turned AVX off, and LLVM aborts at an instruction that its target lacks."""
    build.register = processor.register(context.codegen().magic_tuple()[2])
    return _emit(Group, build, context, builder, given)


class _NeedsNumba(Exception):
    pass


class _NoContext:
    """In place of Numba's."""

    def __getattr__(self, name: str) -> Any:
        raise _NeedsNumba


class _Unhosted(Group):
    def fall_back(self, *given: Any) -> Any:
        raise _NeedsNumba

    def _give_up(self) -> None:
        self.note_step()
        self.builder.ret(I64(0))

    pass_on_error = _give_up


def _without_numba(build: Build) -> bytes:
    """The kernel's machine code, or nothing if it needs Numba."""
    function = ir.Function(ir.Module(), ir.FunctionType(I64, [I64] * len(_AXES)), "advance")
    builder = ir.IRBuilder(function.append_basic_block())
    own = Build(build.layout, build.lanes, build.name)  # what is learned may not hold for Numba
    with contextlib.suppress(_NeedsNumba):
        builder.ret(_emit(_Unhosted, own, _NoContext(), builder, function.args))
        if any(isinstance(frame.source, InVectors) for frame in build.layout.frames):
            return processor.machine_code(str(function.module), level=0)
        # In wide vectors a loop has work enough, and unrolling it only spills registers.
        return processor.machine_code(str(function.module), unroll=build.lanes < 8)
    return b""


def _emit(
    kind: type[Group], build: Build, context: Any, builder: ir.IRBuilder, given: list[ir.Value]
) -> ir.Value:
    def emit() -> None:
        with builder.if_then(builder.icmp_signed("<", given[2], given[3])):
            _emit_advance(kind(context, builder, build, build.lanes), given)

    one_lane = settle(builder, build, emit)
    notes = {"assumed": [*build.assumed.items()], "faults": build.faults, "one_lane": one_lane}
    return builder.ptrtoint(constant_bytes(builder.module, json.dumps(notes).encode() + b"\0"), I64)


def _emit_advance(group: Group, given: list[ir.Value]) -> None:
    builder = group.builder

    def taken(axes: int, value: ir.Value) -> Any:
        if not axes:
            return group.number(value, "i")
        array = builder.inttoptr(value, I64.as_pointer().as_pointer())
        data, shape = (builder.load(builder.gep(array, [I64(i)])) for i in (_DATA, _SHAPE))
        length = group.number(builder.load(shape), "i")
        return sequences.whole(Written(group, data, "i", -1), (length, 6)[:axes])

    with group.at_start():
        words, fault, first, end, *rest = map(taken, _AXES, given)
    block = Block(*rest)
    group.allocate(words.storage.base, rest[0].storage.base, fault.storage.base, rest[1])
    group.call(advance, group.build.layout.root, Backend, first, end, block)
    group.fill_tapes()
