"""What the compiled back ends share: emitting until it settles, and why a kernel stopped."""

import contextlib
import functools
import gc
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

from llvmlite import ir

from fastac.compiler.fingerprints import digest
from fastac.compiler.lanes.code import Build
from fastac.compiler.lanes.flow import Again
from fastac.compiler.lanes.group import CODE
from fastac.compiler.lanes.values import TYPES, Unsupported
from fastac.compiler.layout import SWEPT, Layout
from fastac.errors import InputError
from fastac.language.blame import Mistake, worded


class _Specialised(Protocol):
    assumed: list[list[int]]
    """(index, value) of the words that it is right for."""


K = TypeVar("K", bound=_Specialised)


def fitting(kernels: dict[str, K], layout: Layout, lanes: int, make: Callable[[Build], K]) -> K:
    """If a kernel has compiled some run-time number in, there is another for each of its values."""
    name = digest((_sources(), layout.digest, lanes))
    while True:
        if name not in kernels:
            try:
                with _uncollected():
                    kernels[name] = make(Build(layout, lanes, name))
            except (Mistake, Unsupported) as cause:
                text = cause.reason if isinstance(cause, Unsupported) else cause
                raise InputError(f"{text}") from None
        actual = [[index, int(layout.words[index])] for index, _ in kernels[name].assumed]
        if actual == kernels[name].assumed:
            return kernels[name]
        name = digest((name, actual))


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Each instruction is an object that lasts to the end, and searching them finds no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@functools.cache
def _sources() -> str:
    """The compiler, and the rules that it calls of its own accord."""
    rooms = (Path(__file__).parents[1] / room for room in ("compiler", "kernels", "language"))
    return digest([file.read_bytes() for room in rooms for file in sorted(room.rglob("*.py"))])


def settle(builder: ir.IRBuilder, build: Build, emit: Callable[[], None]) -> str:
    """Emit anew until nothing more is learned. Returns why it cannot be in lanes, if it cannot."""
    builder.branch(start := builder.append_basic_block())
    count, one_lane = len(builder.function.blocks), ""
    while True:
        del builder.function.blocks[count:], start.instructions[:]
        start.terminator = None
        build.recalled.clear()
        builder.position_at_end(start)
        try:
            if not one_lane:
                emit()
            outgrown = any(build.kept.get(key) != was for key, was in build.recalled)
            if one_lane or not (_sweep(build) or outgrown):
                return one_lane or next(iter(build.left_to_numba.values()), "")
        except Again as again:
            build.carried.add(again.args)
        except Unsupported as cause:
            if build.lanes == 1:
                raise
            one_lane = cause.reason


def explained(faults: list[Any], layout: Layout, fault: Any) -> str:
    """What a kernel has noted in `fault`, in words. `faults` are its Build's."""

    def shown(place: int, kind: str, spec: str) -> str:
        if kind == "s":
            return layout.wordings[fault[place]]
        return format(TYPES[kind](fault.view(float if kind == "f" else int)[place]), spec)

    kind, where, pieces = faults[fault[CODE]]
    return worded(kind, "".join(x if isinstance(x, str) else shown(*x) for x in pieces), where)


def _sweep(build: Build) -> bool:
    """Whether there turn out to be more Arrays that all lanes go through in step."""
    layout = build.layout
    found = {
        state.path
        for state in layout.states
        if -1 in state.shape and state.checked and build.scattered.get(state.path) is False
        if not any(f.pickable and state in f.members.values() for f in layout.frames)
        if build.lanes > 1 and math.prod(layout.fields[state.path].array.shape) <= 4 * SWEPT
    }
    new, build.swept = found - build.swept, found | build.swept
    return bool(new)
