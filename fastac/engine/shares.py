"""Dividing replicas among threads, and each thread's among lanes. It changes no result."""

import importlib
import math
import os
from typing import NamedTuple

from fastac.compiler.layout import FAR
from fastac.memory import cpu_quota

WORTH_A_KERNEL = 5 * 10**6
"""Steps, of all replicas together, from which left-over replicas get a narrower kernel."""


class Stretch(NamedTuple):
    """Replicas `first` to `end`, taken `lanes` at a time."""

    lanes: int
    first: int
    end: int


def cores() -> int:
    """How many threads to use by default: on a cluster or in a container, fewer than all cores."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    return math.ceil(min(own, cpu_quota(), (asked.isdecimal() and int(asked)) or own))


def _lanes_for(replicas: int, state_words: int) -> int:
    """Two registers' worth hide the loop's latency and more spill, but cache misses want more."""
    if replicas == 1:
        return 1
    most = 2 * max(importlib.import_module("fastac.compiler.processor").register(), 4)
    if state_words > FAR and replicas >= 2 * most:
        return 2 * most
    return min(max(1 << (replicas - 1).bit_length(), 4), most)


def share_out(
    replicas: int, threads: int, steps: int, state_words: int, lanes: int | None, full: bool = False
) -> list[list[Stretch]]:
    """Each thread's work, in kernels of at most two widths; of one, if `lanes` is given.

    Spare lanes repeat the last replica in lockstep. With `full` there are none: those replicas that
    do not fill a group go one at a time.
    """
    each = -(-replicas // threads)
    wide = narrow = lanes or _lanes_for(each, state_words)
    if not lanes and wide < each < 8 * wide and each % wide and replicas * steps >= WORTH_A_KERNEL:
        narrow = _lanes_for(each % wide, state_words)
    if full:
        wide, narrow = min(wide, 1 << each.bit_length() - 1) if lanes or each >= 4 else 1, 1
    shares = []
    for first in range(0, replicas, each):
        end = min(first + each, replicas)
        rest = (end - first) % wide
        split = end - rest if full or rest <= narrow < wide else end
        both = Stretch(wide, first, split), Stretch(narrow, split, end)
        shares.append([stretch for stretch in both if stretch.first < stretch.end])
    return shares
