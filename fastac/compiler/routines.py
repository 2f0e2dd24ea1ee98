"""Plain loops over arrays, which Numba compiles once and which then run without it.

Numba takes half a second to load, and a routine's machine code a tenth of that. A routine sees each
array as a bare pointer, so it is told the lengths. It calls no function of ours, makes no array,
raises nothing, and returns a float.
"""

import ctypes
import functools
import re
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.compiler import processor

_NUMBERS = {"int64": ctypes.c_int64, "float64": ctypes.c_double}
_RESULT = ctypes.POINTER(ctypes.c_double)
_COMPILING = threading.Lock()


def call(routine: Callable[..., float], *given: Any) -> float:
    """Run it on contiguous arrays, floats and whole numbers, with the GIL released."""
    kinds, values = zip(*map(_passed, given), strict=True)
    _loaded(routine, kinds)(result := ctypes.c_double(), None, *values)
    return result.value


def _passed(value: Any) -> tuple[Any, Any]:
    if not isinstance(value, np.ndarray):
        return "float64" if isinstance(value, float) else "int64", value
    assert value.flags.c_contiguous
    return value.dtype, value.ctypes.data


@functools.cache
def _loaded(routine: Callable[..., float], kinds: tuple[Any, ...]) -> Any:
    codes = routine.__code__, _machine_code.__code__
    name = repr([kinds, *((code.co_code, code.co_consts, code.co_names) for code in codes)])
    with _COMPILING:
        made = processor.cached(name, functools.partial(_machine_code, routine, kinds))
        # As Numba's functions call each other: first come places for the result and an exception.
        taken: Any = (_NUMBERS.get(kind, ctypes.c_void_p) for kind in kinds)
        form = ctypes.CFUNCTYPE(ctypes.c_int, _RESULT, ctypes.c_void_p, *taken)
        return form(processor.loaded(made, "routine"))


def _machine_code(routine: Callable[..., float], kinds: tuple[Any, ...]) -> bytes:
    import numba

    taken = []
    for kind in kinds:
        number = numba.from_dtype(np.dtype(kind))
        taken.append(number if isinstance(kind, str) else numba.types.CPointer(number))
    made = numba.cfunc(numba.float64(*taken), error_model="numpy")(routine)
    code = made.inspect_llvm().replace(made.native_name.removeprefix("cfunc."), "routine")
    # The wrapper for C would report exceptions through Numba, and so it is left to be dropped.
    return processor.machine_code(re.sub(r"define(?=.*@\"?cfunc\.)", "define internal", code))
