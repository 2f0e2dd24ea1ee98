"""A kernel as the body of a Numba function, for code that needs Numba's front end or runtime."""

import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.errors import NumbaWarning
from numba.extending import intrinsic

from fastac.compiler.hooks.cache import compiled

body: Any


def _template(
    a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any, j: Any
) -> Any:
    """Each kernel is a copy of this, with a `body` of its own."""
    return body((a, b, c, d, e, f, g, h, i, j))  # noqa: F821


def hosted(name: str, emit: Callable[[Any, ir.IRBuilder, list[ir.Value]], ir.Value]) -> Any:
    """A function of ten ints, which returns the int that `emit(context, builder, ints)` does."""
    errors: list[Exception] = []
    count = _template.__code__.co_argcount

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        try:
            return emit(context, builder, [builder.extract_value(*values, i) for i in range(count)])
        except Exception as error:  # Numba would bury it in pages of its own
            errors.append(error)
            raise

    scope = {"__name__": __name__, "body": intrinsic(lambda _, given: (types.int64(given), lower))}
    function = FunctionType(_template.__code__, scope)
    # Numba's cache goes by name, and would not notice a change in anything that `body` emits.
    function.__name__ = function.__qualname__ = f"advance_{name}"
    try:
        with warnings.catch_warnings(action="ignore", category=NumbaWarning):
            return compiled(function, types.int64(*[types.int64] * count), no_cfunc_wrapper=True)
    except Exception as error:
        raise errors[0] if errors else error from None
