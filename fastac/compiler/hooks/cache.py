"""Compiling through Numba's cache on disk, where trouble with the cache is never an error."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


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
            # Loading would not link functions that call each other, and the call would crash.
            names = (each.name for each in result.library._final_module.global_variables)
            if not any(name.startswith(".numba.unresolved") for name in names):
                super().save_overload(signature, result)


def compiled(function: Callable[..., Any], signature: Any = None, **options: Any) -> Any:
    """A function that releases the GIL. With no `signature`, it compiles when first called."""
    dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(OSError, RuntimeError):  # there may be no folder that can be written
        dispatcher._cache = _Cache(function)
    if signature:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher
