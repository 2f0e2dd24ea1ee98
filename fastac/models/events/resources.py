"""Servers that processes take and give back, by priority, and perhaps by force."""

from math import inf
from typing import Any

from fastac.compiler.layout import SWEPT
from fastac.kernels.primitives import Floats, Integers, floor, rarely, to_bits, to_index
from fastac.language.blame import Fault
from fastac.language.compiled import Array, Link, Sealed
from fastac.language.parameters import checked, count, flag
from fastac.models.events.processes import NOWHERE, OFFER, PREEMPT
from fastac.models.events.queues import GET, Service
from fastac.models.events.structures import Pool
from fastac.models.tallies import TimeAverage

Claim = tuple[float, float, int]
"""Priority, time, and 1 if it does not pre-empt. The least is the strongest, as in SimPy."""


def _is_stronger(a: Claim, b: Claim) -> bool:
    return (a[0] < b[0]) | (a[0] == b[0]) & ((a[1] < b[1]) | (a[1] == b[1]) & (a[2] < b[2]))


class Seats(Sealed):
    """Who holds what. Each process has a chain of seats, the newest first."""

    suspect: int = Array(integer=True)
    """Whether one that holds a seat has joined a queue, since the last search for a deadlock."""
    search_at: int = Array(integer=True)

    def __init__(self, processes: int, resources: list["Resource"], resized: bool) -> None:
        # Never so few that a change of capacity would compile anew.
        most = min(2 * processes, inf if resized else max(sum(x.size for x in resources), SWEPT))
        rows, seats = {"process": processes + 1}, {"seat": int(most) + 1}
        self.pool, preemptive = Pool(int(most)), any(x.preemptive for x in resources)
        self.can_move: Integers = Array({"resource": len(resources) + 1}, integer=True)
        self.newest: Integers = Array(rows, integer=True)
        self.granted: Integers = Array(rows, integer=True)
        """The seat that its last request was given, unless that has been taken from it."""
        self.meek: Integers = Array(rows, integer=True)
        self.holder: Integers = Array(seats, integer=True)
        self.line: Integers = Array(seats, integer=True)
        self.older: Integers = Array(seats, integer=True)
        self.claims: Floats = Array({"seat": seats["seat"] if preemptive else 1, "entry": 4})
        """With the serial number of the grant."""

    def take(self, row: int, line: int) -> int:
        if self.pool.is_empty():
            raise Fault(f"processes hold {self.pool.size:,} resources at once. Raise max_processes")
        seat = self.pool.take()
        self.holder[seat], self.line[seat], self.older[seat] = row, line, self.newest[row]
        self.newest[row] = self.granted[row] = seat
        return seat

    def held(self, row: int, line: int) -> int:
        """0 if none."""
        seat = self.newest[row]
        while seat and self.line[seat] != line:
            seat = self.older[seat]
        return seat

    def give(self, seat: int) -> None:
        row = self.holder[seat]
        if (newer := self.newest[row]) == seat:
            self.newest[row] = self.older[seat]
        else:
            while self.older[newer] != seat:
                newer = self.older[newer]
            self.older[newer] = self.older[seat]
        self.line[seat] = NOWHERE
        self.pool.give(seat)

    def knotted(self, table: Any, resources: tuple["Resource", ...]) -> int:
        """A holder that waits for a resource whose own holders can never go on; or 0.

        It looks seldom enough to cost little. The resources are the first of the Lines.
        """
        if not rarely((self.suspect != 0) & (table.clock.serial >= self.search_at)):
            return 0
        count = len(resources)
        self.suspect, self.search_at = 0, table.clock.serial + 8 * (self.pool.used + count)
        for i in range(count):
            self.can_move[i] = resources[i].count < resources[i].capacity
        while True:
            found, spreading = 0, False
            for seat in range(1, self.pool.used + 1):
                row, held = self.holder[seat], self.line[seat] >> 1
                if not 0 <= held < count or self.can_move[held]:
                    continue
                wanted = table.line[row] >> 1
                waits = table.lists.is_linked(row) & (wanted >= 0) & (wanted < count)
                if waits and not (
                    table.patient[row] or table.is_watching(row) or self.can_move[wanted]
                ):
                    found = row
                else:
                    self.can_move[held], spreading = 1, True
            if not spreading:
                return found


class Resource(Service):
    """Servers with one queue, which processes request and release.

    - `capacity`: how many servers there are.
    - `preemptive`: whether a request takes a server from a holder of weaker priority.
    """

    busy = TimeAverage()
    """The servers in use, as a `TimeAverage`."""
    capacity: int = Array(integer=True)
    """How many servers there are now."""

    def __init__(self, capacity: int = 1, preemptive: bool = False) -> None:
        self.given = capacity, preemptive

    def fit(self, name: str, ledger: Any) -> None:
        super().fit(name, ledger)
        self.size = checked(f"the capacity of {name}", count(), self.given[0])
        self.preemptive = checked(f"{name}.preemptive", flag, self.given[1])

    def _seat(self, seats: Any) -> None:
        self.seats: Any = Link(seats)

    @property
    def count(self) -> int:
        """How many servers are in use."""
        return to_index(self.busy.value)

    def request(self, priority: float = 0, patience: float = inf, preempt: bool = True) -> Any:
        """`yield resource.request()` waits for a server, and gives whether one came in time.

        - `priority`: the lowest is served first, and equals in the order in which they came.
        - `patience`: how long it waits before it gives up.
        - `preempt`: if it is false, this request takes a server from nobody.
        """
        if priority != priority:
            raise Fault(f"{self.label} was requested with a priority of nan")
        row = self._ask("a resource's request", GET, patience)
        self.table.amount[row], self.seats.meek[row] = priority, not preempt
        return self

    def release(self) -> None:
        """Give the server back. A process must do so before it ends."""
        if not (seat := self.seats.held(self.table.current, self.line)):
            raise Fault(
                f"{self.label} is released at time {self.table.clock.time():.12g} without a "
                "request. Only a process that holds it can release it, and one that gave up or "
                "was pre-empted holds nothing"
            )
        self._vacate(seat)
        self.table.post(OFFER, 0, self.line)

    def resize(self, capacity: int) -> None:
        """Change the number of servers. Those who hold one keep it, if there are now too many."""
        if not (0 <= capacity < 2**53 and floor(capacity) == capacity):
            raise Fault(f"{self.label} was given a capacity of {capacity:.12g}")
        self.capacity = int(capacity)
        for _ in range(min(self.capacity - self.count, self.queue)):
            self.table.post(OFFER, 0, self.line)

    def _exit(self, was_served: bool) -> None:
        """The end of a `with`. It may have been pre-empted meanwhile."""
        if was_served:
            if seat := self.seats.held(self.table.current, self.line):
                self._vacate(seat)
            self.table.post(OFFER, 0, self.line)

    def _begin(self) -> None:
        self.capacity = self.size

    def _vacate(self, seat: int) -> None:
        self.seats.give(seat)
        self.busy.move(self.busy.value - 1.0)

    def _claim(self, row: int) -> Claim:
        return self.table.amount[row], self.table.asked[row], self.seats.meek[row]

    def _enter(self, row: int, side: int) -> None:
        lists, claim = self.table.lists, self._claim(row)
        following = self.node
        if lists.is_linked(following) and _is_stronger(claim, self._claim(lists.before[following])):
            following = lists.after[following]  # the strong seldom have many ahead of them
            while not _is_stronger(claim, self._claim(following)):
                following = lists.after[following]
        lists.insert(row, following)
        self._count(GET, 1.0)
        self.seats.suspect |= self.seats.newest[row] != 0

    def _serve(self, side: int) -> None:
        if (row := self.table.lists.after[self.node]) == self.node:
            return
        if self.preemptive and self.count == self.capacity and not self.seats.meek[row]:
            self._oust_for(row)
        if self.count < self.capacity:
            seat = self.seats.take(row, self.line)
            self.busy.move(self.busy.value + 1.0)
            self._served(row)
            self._grant(row, GET)
            if self.preemptive:
                self.seats.claims[seat] = (*self._claim(row), self.table.clock.serial)

    def _oust_for(self, row: int) -> None:
        """The weakest holder, if it is weaker; of equals, the one that has held it longest."""
        seats, victim, since = self.seats, 0, -inf
        weakest: Any = self._claim(row)
        for seat in range(1, seats.pool.used + 1):
            if (seats.line[seat] == self.line) & (seats.holder[seat] != row):
                priority, asked, meek, granted = seats.claims[seat]
                claim = priority, asked, to_index(meek)
                ties = (not _is_stronger(claim, weakest)) & (granted < since)
                if _is_stronger(weakest, claim) | ties:
                    victim, weakest, since = seat, claim, granted
        if victim:
            holder = seats.holder[victim]
            if seats.granted[holder] == victim:
                seats.granted[holder] = 0
            self._vacate(victim)
            by = to_bits(1.0 * self.table.ticket[row])
            self.table.post(PREEMPT, self.table.ticket[holder], by, urgent=True)

    def _take_back(self, row: int) -> bool:
        if seat := self.seats.granted[row]:
            self._vacate(seat)
            self.table.post(OFFER, 0, self.line)
        return True
