"""How much memory this process may use: on a cluster, less than the machine has."""

import contextlib
import functools
import os
import resource
from pathlib import Path


def memory_limit() -> int:
    """In bytes: the least of the machine's memory, a control group's limit and `ulimit -v`."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = machine, resource.getrlimit(resource.RLIMIT_AS)[0], *_group_limits()
    return min(limit for limit in limits if limit > 0)


@functools.cache
def _group_limits(root: Path = Path("/")) -> list[int]:
    """The limits on this process's control group and on those above it, in v2 or v1."""
    files = {"": "memory.max", "memory": "memory.limit_in_bytes"}
    limits, listing = [], root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents) if controller in files else ():
            with contextlib.suppress(OSError, ValueError):  # not mounted here, or "max"
                file = root / "sys/fs/cgroup" / controller / folder / files[controller]
                limits.append(int(file.read_text()))
    return limits
