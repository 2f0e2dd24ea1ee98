"""Keeping a finished trace's file open through many reads. Each opening costs a millisecond."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import h5py

_held: ContextVar[tuple[Any, h5py.File | None]] = ContextVar("held", default=(None, None))


def held_file(trace: Any) -> h5py.File | None:
    owner, file = _held.get()
    return file if owner is trace else None


@contextlib.contextmanager
def holding(trace: Any) -> Iterator[None]:
    """Reads of `trace` in this thread share one opening, unless its file is changing or has."""
    # Closed from outside, so that an error in the block is not taken for damage.
    with contextlib.closing(contextlib.ExitStack()) as stack:
        if trace.complete and not held_file(trace):
            file = stack.enter_context(trace.opened())
            if file.attrs["settings"] == trace.attributes["settings"]:
                stack.callback(_held.reset, _held.set((trace, file)))
        yield
