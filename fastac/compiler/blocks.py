"""A block of steps for many replicas, as every back end runs it."""

from typing import Any, NamedTuple, Protocol

from fastac.kernels.primitives import Integers


class Replicas(Protocol):
    """Replicas that run side by side."""

    lanes: int

    def load(self, first: int, last: int) -> None:
        """Take up the replicas from `first` on. Spare lanes repeat `last`."""

    def save(self) -> None:
        """Bring their rows up to date."""

    def set_step(self, k: int) -> None: ...

    def look_ahead(self, k: int) -> int:
        """Prepare some steps from k on, and return the last."""


class Block(NamedTuple):
    """From step `done`, or -1 for before the start, to each of `stops` in turn.

    Each stop but the last is recorded in `rows`. A line of `columns` copies a stretch of words:
    (offset in a replica's row, length, offset in `rows`, its stride by stop, its stride by
    replica, how many replicas are kept).
    """

    state: Integers
    """All the replicas' rows, end to end."""
    width: int
    done: int
    stops: Integers
    rows: Integers
    columns: Integers


class Stopped(NamedTuple):
    """Why a group did not reach the end of its block."""

    step: int
    cause: str
    replica: int
    """The first of the group."""
    error: Exception | None = None
    """With its traceback, if the code ran as Python."""
    since: int = -1
    """The step at which the groups after it are waiting for their turn."""


def advance(run: Any, group: Replicas, first: int, end: int, block: Block) -> None:
    """Take replicas `first` to `end` through a block, with `run.start()` and `run.step()`.

    The groups take turns, each as far as has been prepared, so that one preparation serves all.
    """
    done, recorded, last = block.done, 0, len(block.stops) - 1
    while True:
        until, row = block.stops[last], recorded
        for replica in range(first, end, group.lanes):
            group.load(replica, end - 1)
            if replica == first and done < until:
                until = min(until, group.look_ahead(done + 1))
            k, row = done, recorded
            if k < 0 <= until:
                group.set_step(k := 0)
                run.start()
            k = max(k, 0)  # so that LLVM knows its sign, and divides it more cheaply
            while True:
                pause = min(block.stops[row], until)
                while k < pause:
                    group.set_step(k := k + 1)
                    run.step()
                group.save()
                if row == last or until < block.stops[row]:
                    break
                record(block, row, replica, min(replica + group.lanes, end))
                row += 1
        if until == block.stops[last]:
            return
        done, recorded = until, row


def record(block: Block, row: int, first: int, end: int) -> None:
    for source, length, start, by_stop, by_replica, kept in block.columns:
        for replica in range(first, min(end, kept)):
            target = start + row * by_stop + replica * by_replica
            for i in range(length):
                block.rows[target + i] = block.state[replica * block.width + source + i]
