"""Entrywise work for one replica at a time, where each lane of a vector is an entry of a row.

It is for our own code, whose functions of entries touch no state.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from llvmlite import ir

from fastac.compiler.lanes import singles
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.storage import Own, SideBySide, Storage
from fastac.compiler.lanes.values import I64, Number, Offset, View
from fastac.compiler.layout import SWEPT

SHORTEST, LONGEST = 4, 16


class Strip(NamedTuple):
    """As a last index: so many entries in a row."""

    first: Any
    length: int


def _are_free(code: Code) -> bool:
    is_alone = code.lanes == 1 and not code.is_thread
    return is_alone and code.mask is True and not (code.checked or code.exact)


def suit(code: Code, shape: tuple[int, ...], *operands: Any) -> bool:
    """Ints are left out: they may be indices, and AVX2 converts them one by one."""
    views = [x for x in operands if isinstance(x, View)]
    return (
        _are_free(code)
        and (shape or (0,))[-1] >= SHORTEST
        and all(x.storage.kind != "i" and _lies_in_rows(x) for x in views)
    )


def _lies_in_rows(view: View) -> bool:
    storage = view.storage
    if not (type(storage) is Storage or isinstance(storage, Own)) or storage.aliases:
        return False
    is_apart = isinstance(storage, SideBySide) and storage.lanes > 1
    return not view.shape or view.shape[-1] == 1 or (view.strides[-1] == 1 and not is_apart)


def spans(code: Code, length: Any) -> Any:
    """`primitives.spans`."""
    if not _are_free(code) or (length := code.pinned(length)) < SHORTEST:
        return code.call(range, length)
    if length > SWEPT:
        return (slice(0, length),)
    return tuple(slice(i, min(i + LONGEST, length)) for i in range(0, length, LONGEST))


def along(code: Code, length: int, body: Callable[[Any], None]) -> None:
    width = LONGEST if length > 2 * LONGEST else length  # one instruction compiles sooner than two
    whole, rest = divmod(length, width)
    code.repeat(whole, lambda i: body(Strip(i * width, width)), whole <= 4, "disable_nonforced")
    if rest:
        body(Strip(length - rest, rest) if rest > 1 else length - 1)


@contextlib.contextmanager
def as_lanes(code: Code, index: Any) -> Iterator[None]:
    """While the entries are worked on. No storage may be read."""
    lanes, code.lanes = code.lanes, index.length if isinstance(index, Strip) else code.lanes
    try:
        yield
    finally:
        code.lanes = lanes


def _address(storage: Storage, offset: Offset, strip: Strip) -> ir.Value:
    place = storage.address(offset)
    vector = ir.VectorType(place.type.pointee, strip.length)
    return storage.code.builder.bitcast(place, vector.as_pointer())


def get(storage: Storage, offset: Offset, strip: Strip) -> Any:
    code, place = storage.code, _address(storage, offset, strip)
    with as_lanes(code, strip):
        found = code.number(code.builder.load(place, align=8), storage.stored)
        return code.cast(found, storage.kind)


def put(storage: Own, offset: Offset, strip: Strip, value: Any) -> None:
    code, builder, place = storage.code, storage.code.builder, _address(storage, offset, strip)
    peak = storage.peak and storage.peak.get(Offset())
    with as_lanes(code, strip):
        with singles.precision(code, place.type.pointee.element):
            entries = code.emit(code.cast(value, storage.kind), storage.stored, True)
        builder.store(entries, place, align=8)
        if peak is None:
            return
        sizes = code.bits(code.intrinsic("fabs", code.number(entries, storage.stored)), "i")
        room = code.bits(peak, "i") - sizes
    with builder.if_then((_reduced(code, "or", room) < 0).value, likely=False):
        storage.raise_peak(code.bits(_reduced(code, "smax", sizes), "f"), True)


def _reduced(code: Code, name: str, ints: Number) -> Number:
    kind = ints.value.type
    function = code.declare(f"llvm.vector.reduce.{name}.v{kind.count}i64", I64, kind)
    return code.number(code.builder.call(function, [ints.value]), "i")
