"""Turning a plan into a kernel, through Numba's cache."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import njit, types

from fastac.kernels import loop
from fastac.kernels.frame import FrameType
from fastac.kernels.group import opener
from fastac.kernels.layout import Plan
from fastac.kernels.rule import OPTIONS

_INTEGERS, _REALS = types.int64[::1], types.float64[::1]
_SIGNATURE = types.none(
    _INTEGERS, types.float64[:, ::1], _REALS, types.int64, types.int64, types.int64,
    _INTEGERS, _REALS, types.int64[:, ::1],
)  # fmt: skip


def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that releases the GIL. A cache that does not work is done without."""
    jit = functools.partial(njit, signature, nogil=True, error_model=OPTIONS["error_model"])
    try:
        return jit(cache=True)(function)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        return jit()(function)


@functools.cache
def _sources() -> bytes:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def kernel(plan: Plan, lanes: int) -> Any:
    """`loop.advance`, compiled for one plan and number of lanes."""
    return _kernel(FrameType(plan, lanes))


@functools.cache
def _kernel(root: FrameType) -> Any:
    scope = vars(loop) | {"LANES": root.lanes, "open_frames": opener(root)}
    advance = FunctionType(loop.advance.__code__, scope)
    # Numba's cache goes by name, and would not notice a change in anything that `advance` calls.
    digest = hashlib.sha256(_sources() + root.name.encode()).hexdigest()[:24]
    advance.__name__ = advance.__qualname__ = f"advance_{digest}"
    return compiled(advance, _SIGNATURE)
