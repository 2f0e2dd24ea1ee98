"""Turning a plan into a kernel, through Numba's cache."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache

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


class _Cache(FunctionCache):
    """Numba's cache, for which a damaged entry or a full disk is only a miss."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling garbage can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def compiled(function: Callable[..., Any], signature: Any = None, **options: Any) -> Any:
    """A function that releases the GIL. With no `signature`, it compiles when first called."""
    dispatcher = njit(nogil=True, error_model=OPTIONS["error_model"], **options)(function)
    with suppress(OSError, RuntimeError):  # there may be no folder that can be written
        dispatcher._cache = _Cache(function)
    if signature:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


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
