"""What processes wait in: the base of resources, stores and levels, and a plain signal."""

from math import inf
from typing import Any

from fastac.errors import InputError
from fastac.kernels.primitives import to_index
from fastac.language.compiled import Array, Fixture, Link, Wording
from fastac.models.events.processes import NOWHERE, OFFER, Processes
from fastac.models.tallies import NOW, Count, Tally, TimeAverage

GET, PUT = 0, 1
"""The two sides of a Line. Only stores and levels have the second."""


class Line(Fixture):
    """The scheduler calls the methods that begin with an underscore."""

    waiting = TimeAverage()
    """The queue's length, as a `TimeAverage`."""
    item_size = 0

    def fit(self, name: str, ledger: Any) -> None:
        if not ledger.has_clock:
            raise InputError(f"{name} is a {type(self).__name__}, which needs a fastac.EventModel.")
        self.label = Wording(name)

    def _connect(self, table: Processes, number: int) -> None:
        self.table: Any = Link(table)
        self.line, self.node = 2 * number, table.first_line + 2 * number

    @property
    def queue(self) -> int:
        """How many processes are waiting."""
        return to_index(self.waiting.value)

    def _ask(self, call: str, side: int, patience: float) -> int:
        """The process joins the line once it has yielded."""
        row = self.table.suspend(call, patience)
        self.table.line[row] = self.line + side
        return row

    def _begin(self) -> None:
        """An episode."""

    def _enter(self, row: int, side: int) -> None:
        self.table.lists.insert(row, self.node + side)
        self._count(side, 1.0)

    def _count(self, side: int, change: float) -> None:
        self.waiting.move(self.waiting.value + change)

    def _serve(self, side: int) -> None:
        """Give what can be given to those at the head."""

    def _grant(self, row: int, side: int, then: int = NOWHERE) -> None:
        """`then` is a line that may be able to move in turn."""
        self.table.lists.remove(row)
        self._count(side, -1.0)
        self.table.post(OFFER, row, then)

    def _leave(self, side: int) -> None:
        """A process has gone without."""
        self._count(side, -1.0)
        self.table.post(OFFER, 0, self.line + side)

    def _take_back(self, row: int) -> bool:
        """Undo a grant that an interrupt has overtaken, if that can be done."""
        return True

    def _outcome(self) -> Any:
        return self.table._outcome()


class Signal(Line):
    """Something that happens now and then, and that any number of processes can wait for."""

    _fired: int = Array(integer=True)

    def wait(self, patience: float = inf) -> "Signal":
        """`yield signal.wait()` waits for the next `fire`, and gives whether it came in time.

        - `patience`: how long it waits before it gives up.
        """
        self._ask("a signal's wait", GET, patience)
        return self

    def fire(self) -> None:
        """Wake all the processes that are waiting now."""
        self._fired += 1
        while self.table.lists.is_linked(self.node):
            self._grant(self.table.lists.after[self.node], GET)


class Service(Line):
    """A Line that keeps account of its waits."""

    wait = Tally()
    """The waits of those that were served, as a `Tally`."""
    gave_up = Count()
    """Those that left the queue unserved, as a `Count`."""

    def _served(self, row: int) -> None:
        self.wait.add(self.table.ledger.span[NOW] - self.table.asked[row])

    def _leave(self, side: int) -> None:
        super()._leave(side)
        self.gave_up.total += side == GET
