"""A limit on recursion, which would otherwise end when the thread's stack does."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

from fastac.compiler.lanes.values import I32, I64, POINTER

LIMIT = 1000
_KEY = "fastac_recursion_depth"

# Each thread has its own count. A kernel names the key, whose address differs between processes.
_key = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(_key))
binding.add_symbol(_KEY, _key)


@contextlib.contextmanager
def deeper(call_conv: Any, builder: ir.IRBuilder) -> Iterator[None]:
    """Count the call that is emitted inside, which must come back here even if it fails."""
    module = builder.module
    key = module.globals.get(_KEY) or ir.GlobalVariable(module, POINTER.pointee, _KEY)

    def stored(verb: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [POINTER] * (1 + len(values)))
        function = cgutils.get_or_insert_function(module, signature, f"PyThread_tss_{verb}")
        return builder.call(function, [key, *(builder.inttoptr(x, POINTER) for x in values)])

    depth = builder.ptrtoint(stored("get", POINTER), I64)
    with builder.if_then(builder.icmp_signed(">=", depth, I64(LIMIT)), likely=False):
        call_conv.return_user_exc(builder, RecursionError, ("maximum recursion depth exceeded",))
    stored("set", I32, builder.add(depth, I64(1)))
    yield
    stored("set", I32, depth)
