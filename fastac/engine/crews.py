"""What takes a block of steps: the processor's threads, or a GPU, which also keeps the state."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastac.compiler.blocks import Block, Stopped
from fastac.compiler.layout import FAR, Layout
from fastac.engine.shares import Stretch
from fastac.kernels.primitives import Floats

Waiting = Callable[[], None] | None
"""Called now and then during a block. It may raise to abandon it."""
Report = Callable[[Stopped], None]


@dataclass(frozen=True)
class Crew:
    shares: list[list[Stretch]]
    """Each thread's work."""
    kernels: dict[int, Any]
    """By their number of lanes."""
    layout: Layout
    stays_here: bool = False
    """Whether its one share must run on the calling thread."""

    @property
    def lanes(self) -> int:
        return max(self.kernels)

    def advance(self, block: Block, report: Report, waiting: Waiting) -> Callable[[], Any]:
        """The block's rows are there once the result has been called."""

        def work(share: list[Stretch]) -> None:
            for lanes, first, end in share:
                together = lanes * max(FAR // (lanes * block.width), 1)  # they stay in the caches
                for start in range(first, end, together):
                    take(lanes, start, min(start + together, end), block)

        def take(lanes: int, first: int, end: int, rest: Block) -> None:
            while first < end and (found := self.kernels[lanes](self.layout, first, end, rest)):
                report(found)  # a later group may go wrong at an earlier step
                first = found.replica + lanes
                rest = rest._replace(done=found.since, stops=np.array([found.step], np.int64))

        on_threads(work, self.shares, None if self.stays_here else waiting)
        return lambda: None

    def lend(self, state: Floats, words: slice) -> None:
        """Bring these words of the host's state up to date."""

    def lend_outputs(self) -> None:
        """Likewise, the layout's tables that are written to."""

    def forget(self) -> None:
        """The host has a new state."""


class OnCard(Crew):
    """Its one kernel is a `compiler.cuda.resident.Resident`."""

    def advance(self, block: Block, report: Report, waiting: Waiting) -> Any:
        return self.kernels[1].advance(block, report, waiting)

    def lend(self, state: Floats, words: slice) -> None:
        self.kernels[1].lend(state, words)

    def lend_outputs(self) -> None:
        self.kernels[1].lend_outputs()

    def forget(self) -> None:
        self.kernels[1].lent[:] = True


def on_threads(work: Callable[[Any], None], shares: list[Any], waiting: Waiting = None) -> None:
    if len(shares) == 1 and not waiting:
        work(shares[0])
        return
    raised: list[BaseException] = []

    def heard(share: Any) -> None:
        try:
            work(share)
        except BaseException as error:  # an environment may call sys.exit
            raised.append(error)

    # Daemons, so that a user's endless loop cannot keep the process alive.
    workers = [threading.Thread(target=heard, args=(share,), daemon=True) for share in shares]
    for worker in workers:
        worker.start()
    for worker in workers:
        while worker.is_alive():
            worker.join(0.1)
            if waiting and worker.is_alive():
                waiting()
    if raised:
        raise raised[0]
