"""Arrays of float32, which fill a vector with twice as many numbers.

They are for our own code, in a kernel of one lane, and may not be picked among while it runs. As in
NumPy, an operation on such arrays alone is worked out in float32 and makes another. An entry that
is read by itself is a plain float.
"""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir

from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.storage import Own, Storage
from fastac.compiler.lanes.values import F32, TYPES, Offset, View


class Singles(Own):
    """Two lie in each word of another array."""

    padded, size = False, -1

    def __init__(self, words: Storage) -> None:
        self.code, self.words, self.aliases = words.code, words, set()
        self.kind = self.stored = "f"

    def address(self, offset: Offset) -> ir.Value:
        code, word, half = self.code, Offset(), offset.total
        if code.is_thread:  # its words lie apart
            word, half = word.moved(code.binary(operator.rshift, half, 1), 1), half & 1
        first = code.builder.bitcast(self.words.address(word), F32.as_pointer())
        return code.builder.gep(first, [code.emit(half, "i")])

    def get(self, offset: Offset) -> Any:
        return self.code.number(self.code.builder.load(self.address(offset)), "f")

    def put(self, offset: Offset, value: Any, mask: Any) -> None:
        assert mask is True
        with precision(self.code, F32):
            self.code.builder.store(self.code.emit(value, "f"), self.address(offset))


def halves(code: Code, words: View) -> View:
    """`primitives.halves`."""
    return View(Singles(words.storage), (2 * code.pinned(words.shape[0]),), (1,))


def dtype(storage: Storage) -> type:
    return np.float32 if isinstance(storage, Singles) else TYPES[storage.kind]


@contextlib.contextmanager
def precision(code: Code, real: ir.Type) -> Iterator[None]:
    """Floats are meanwhile worked out, and their arrays made, in this type."""
    before, code.real = code.real, real
    try:
        yield
    finally:
        code.real = before


@contextlib.contextmanager
def as_numpy(code: Code, *arguments: Any) -> Iterator[tuple[Any, ...]]:
    """The precision that NumPy would take for these arguments, which then need only say `float`."""
    named = {x for x in arguments if x is float or x is np.float32}
    kinds = named or {dtype(x.storage) for x in arguments if isinstance(x, View)} - {bool}
    if kinds != {np.float32} or code.exact:
        yield arguments
        return
    with precision(code, F32):
        yield tuple(float if x is np.float32 else x for x in arguments)
