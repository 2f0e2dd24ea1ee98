"""The back end for NVIDIA GPUs: the one-lane kernel, with a thread for each replica."""

import functools
import threading
from typing import Any

from fastac.compiler.builds import fitting
from fastac.compiler.cuda import cards
from fastac.compiler.cuda.resident import Program, Resident
from fastac.compiler.layout import Layout

WARP = 32
_PROGRAMS: dict[Any, dict[str, Program]] = {}
_COMPILING = threading.Lock()


def kernel(layout: Layout, replicas: int) -> Resident:
    """All the replicas are one group, and this back end keeps their state."""
    with _COMPILING:
        where = cards.first(), replicas + -replicas % WARP
        make = functools.partial(Program, *where)
        program = fitting(_PROGRAMS.setdefault(where, {}), layout, 1, make)
    return Resident(program, layout, replicas)
