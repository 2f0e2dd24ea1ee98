"""The memory and processor time that this process may use: in a container, less than all."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import psutil


def memory_limit() -> int:
    """In bytes: the least of the machine's memory, a control group's limit and `ulimit -v`."""
    limits = [_machine(), *_group_limits()]
    if hasattr(psutil, "RLIMIT_AS"):  # Windows has no such limit, and macOS keeps to none
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


@functools.cache
def _machine() -> int:
    return int(psutil.virtual_memory().total)


@functools.cache
def _group_limits(root: Path = Path("/")) -> list[int]:
    limits = []
    for folder in _groups("memory", root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):  # the other version's, or "max"
                limits.append(int((folder / name).read_text()))
    return limits


@functools.cache
def cpu_quota(root: Path = Path("/")) -> float:
    """How many cores' worth of time the control groups allow; infinite if they set no limit."""
    shares = [math.inf]
    for folder in _groups("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):  # the other version's, or "max"
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                shares.append(int(quota) / int(period))
    return min(share for share in shares if share > 0)


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, in v2 or v1."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            # Controllers that share a mount, as "cpu,cpuacct", usually have a link each too.
            for mount in {controllers, controllers and controller}:
                yield from (root / "sys/fs/cgroup" / mount / g for g in (group, *group.parents))
