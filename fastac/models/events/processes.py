"""The live processes of one replica: a row for each, and what they can ask for.

What is due at this very instant goes into one of two queues, which cost less than the calendar and
have its keys. So all come in SimPy's order: starts and interrupts, then the rest as they arose.
"""

import inspect
from collections.abc import Callable
from math import inf
from typing import Any, TypeVar, overload

from fastac.compiler.generators.segments import Script
from fastac.errors import InputError
from fastac.kernels import generator
from fastac.kernels.primitives import Floats, Integers, rarely, to_bits, where
from fastac.language.blame import Fault, Mistake, place
from fastac.language.compiled import Array, Backend, Fixed, Link, Sealed
from fastac.language.parameters import checked, count
from fastac.language.streams import Light, salt_of
from fastac.models.events.calendar import SLOT, SLOT_BITS, TICKET
from fastac.models.events.clock import Clock
from fastac.models.events.structures import Fifo, Lists, Pool
from fastac.models.ledger import Ledger

F = TypeVar("F", bound=Callable[..., Any])
WAKE, OFFER, RING, POLL, FINISHED, INTERRUPT, PREEMPT, STUCK, IDLE = range(1, 10)
"""What an entry is for, in the low bits of its key."""
ENDED, NOWHERE, URGENT = -1, -1, -1 << 56
MARK = 1 << 52
"""Every process's ticket has it, so that no other number is taken for one."""
STRAIGHT = "waits, so it must come straight after a `yield`, in a process"


@overload
def process(method: F, /) -> F: ...
@overload
def process(*, room: int = 0) -> Callable[[F], F]: ...
def process(method: Any = None, *, room: int = 0) -> Any:
    """Mark a generator method of an `EventModel` as a process, which `self.spawn` can start.

    The method takes `(self, ..., rng)`, and waits with `yield`.

    - `room`: how many numbers it can keep while it waits. Only long tuples need it.
    """
    least = checked("room", count(0, 1000), room)

    def mark(function: Any) -> Any:
        function.process_room = least
        return function

    return mark if method is None else mark(method)


class ProcessKind(Sealed):
    def __init__(self, function: Any, number: int, script: Script) -> None:
        self.function, self.where = function, place(function.__code__)
        self.number, self.first = Fixed(number), Fixed(script.starts[function])
        self.takes = Fixed(len(script.shelves[self.first].names))
        self.salt = Fixed(salt_of(function.__name__))


def check_process(function: Any) -> None:
    if not inspect.isgeneratorfunction(function):
        raise InputError(f"{place(function.__code__)} has no `yield`. Make it a @fastac.event.")
    if len(inspect.signature(function).parameters) < 2:
        raise InputError(f"{place(function.__code__)} must take (self, rng) or (self, ..., rng).")


def _checked(call: str, what: str, delay: float) -> float:
    if not delay >= 0.0:
        raise Fault(f"{call} was given a {what} of {delay:.12g}; it must be at least 0")
    return delay


def _ticket(number: float) -> float:
    if not MARK <= number <= TICKET:
        raise Fault(f"{number:.12g} is no process's ticket. For a delay, yield self.timeout(...)")
    return number


class OwnStream(Light, Sealed):
    """The `rng` of whichever process is running."""

    def __init__(self, table: "Processes") -> None:
        self.table: Any = Link(table)

    def bits(self) -> int:
        table, me = self.table, self.table.current
        bits, table.word[me] = generator.splitmix(table.word[me])
        table.children[me] = 0
        return bits


class Processes(Sealed):
    backend = Backend()
    current: int = Array(integer=True)
    """The row of the one that is running, or 0."""
    yielding: int = Array(integer=True)
    """Whether the call at hand is one that it yields."""
    delay: float = Array()
    """Until it is woken, if nothing else wakes it first."""
    succeeded: int = Array(integer=True)
    """Whether it was woken by what it waited for."""

    def __init__(
        self, script: Script, size: int, lines: int, item_size: int, clock: Clock, ledger: Ledger
    ) -> None:
        self.clock: Any = Link(clock)
        self.ledger: Any = Link(ledger)
        self.kinds = tuple(ProcessKind(f, i, script) for i, f in enumerate(script.starts))
        self.shelves, self.size = script.shelves, size
        # Nodes: the processes, who waits for the end of each, and with conditions each once more,
        # to watch while it queues. Then three lists, and two for each Line.
        self.has_conditions, self.joiners, self.aside = (
            script.has_conditions,
            size + 1,
            2 * size + 2,
        )
        nodes = self.aside + (size + 1) * self.has_conditions
        self.next_up, self.watchers, self.choosers, self.first_line = range(nodes, nodes + 4)
        self.pool, self.lists = Pool(size), Lists(self.first_line + 2 * lines)
        self.urgent, self.soon = Fifo(max(size, 256)), Fifo(max(2 * size, 256))
        self.spawned: Integers = Array({"kind": len(self.kinds) + 1}, integer=True)

        rows = {"process": size + 1}
        self.ticket: Integers = Array(rows, integer=True)
        self.segment: Integers = Array(rows, integer=True)
        self.stamp: Integers = Array(rows, integer=True)
        """The serial number when it last ran. Older entries cannot wake it."""
        self.timer: Integers = Array(rows, integer=True)
        self.line: Integers = Array(rows, integer=True)
        """Twice the number of the Line that it waits in, and 1 more to put; or NOWHERE."""
        self.patient: Integers = Array(rows, integer=True)
        self.asked: Floats = Array(rows)
        self.amount: Floats = Array(rows)
        """Or its priority."""
        self.word: Integers = Array(rows, integer=True)
        self.children: Integers = Array(rows, integer=True)
        """How many it has spawned since its last draw."""
        self.parcel: Floats = Array(
            {"process": size + 1 if item_size else 1, "field": item_size or 1}
        )
        self.numbers: Floats = Array(rows | {"place": script.room})
        self.types: Integers = Array(rows | {"place": script.room}, integer=True)

    def begin(self) -> None:
        """An episode, with no process alive."""
        for row in range(self.pool.used + 1):
            self.ticket[row] = 0
        self._clear_nodes(0)
        for node in range(self.next_up, len(self.lists.after)):
            self.lists.forget(node)
        self.pool.used = self.pool.spare = self.urgent.count = self.soon.count = 0
        self.spawned[:], self.line[0] = 0, NOWHERE

    def _clear_nodes(self, row: int) -> None:
        self.lists.forget(row)
        self.lists.forget(self.joiners + row)
        if self.has_conditions:
            self.lists.forget(self.aside + row)

    def post(self, purpose: int, row: int, value: int = NOWHERE, urgent: bool = False) -> None:
        """For this instant. With OFFER, `value` is a line to serve first."""
        queue = self.urgent if urgent else self.soon
        if queue.is_full():
            raise Fault("too many things are due at one instant. Raise max_processes")
        queue.push((self.clock.key(URGENT * urgent | purpose), row, value))

    def spawn(self, process: Any, *arguments: Any) -> int:
        kind, parent = self._kind_of(process), self.current
        if len(arguments) != kind.takes:
            raise Mistake(
                f"{kind.where} takes {kind.takes} between self and rng, and is spawned with "
                f"{len(arguments)}. Its last argument is always an rng of its own"
            )
        if self.pool.is_empty():
            raise Fault(
                f"{self.size:,} processes are alive at time {self.clock.time():.12g}. Unless a "
                "queue is growing without end, raise max_processes"
            )
        if rarely(self.pool.spare == 0):
            self._clear_nodes(self.pool.used + 1)
        row = self.pool.take()
        if parent:
            self.children[parent] += 1
            self.word[row] = generator.offspring(
                self.word[parent], kind.salt, self.children[parent]
            )
        else:
            self.spawned[kind.number] += 1
            self.word[row] = self.ledger.seed(kind.salt, self.spawned[kind.number])
        self.segment[row], self.stamp[row], self.line[row] = kind.first, self.clock.serial, NOWHERE
        self.children[row] = self.timer[row] = 0
        if arguments:
            self.keep(row, kind.first, arguments)
        self.post(WAKE, row, urgent=True)
        self.ticket[row] = ticket = (self.clock.serial << SLOT_BITS | row) & TICKET | MARK
        return ticket

    def _kind_of(self, process: Any) -> ProcessKind:
        for kind in self.kinds:
            if kind.function is getattr(process, "__func__", None):
                return kind
        raise Mistake(
            "self.spawn takes a method marked @fastac.process and then its arguments, as in "
            "self.spawn(self.customer, 2)"
        )

    def keep(self, row: int, shelf: int, values: tuple[Any, ...]) -> None:
        self.backend.keep(self.numbers[row], self.types[row], self.shelves[shelf], values)

    def row_of(self, ticket: float) -> int:
        """0 once it is gone."""
        row = min(int(ticket) & SLOT, self.size)
        return where(self.ticket[row] == ticket, row, 0)

    def is_alive(self, ticket: float) -> bool:
        row = self.row_of(ticket)
        return (row > 0) & (self.segment[row] != ENDED)

    def active_process(self) -> int:
        return self.ticket[self.current]

    def interrupt(self, ticket: float, cause: float = 0.0) -> bool:
        if not isinstance(cause, int | float):
            raise Mistake("an interrupt's cause must be a number")
        if not self.is_alive(ticket):
            return False
        if ticket == self.active_process():
            raise Fault("a process cannot interrupt itself")
        self.post(INTERRUPT, int(ticket), to_bits(1.0 * cause), urgent=True)
        return True

    def suspend(self, call: str, delay: float, what: str = "patience") -> int:
        """Each call that waits begins so. Returns the row."""
        if not self.yielding:
            raise Fault(f"{call} {STRAIGHT}")
        self.yielding, self.delay = 0, _checked(call, what, delay)
        return self.current

    def has_asked(self) -> bool:
        """Whether the running process is about to join a Line."""
        return self.line[self.current] != NOWHERE

    def limit(self, delay: float) -> None:
        """A timeout beside what it waits for."""
        self.delay = min(self.delay, _checked("self.timeout", "delay", delay))

    def timeout(self, delay: float) -> "Processes":
        self.suspend("self.timeout", delay, "delay")
        return self

    def wait_until(self, condition: Any, patience: float = inf) -> "Processes":
        """The condition has become a segment, and None is left in its place."""
        if condition is not None:
            raise Mistake(f"self.wait_until {STRAIGHT}")
        self.lists.insert(self.suspend("self.wait_until", patience), self.watchers)
        return self

    def watch(self) -> None:
        """Have its condition tested while it waits for something else."""
        self.lists.insert(self.aside + self.current, self.watchers)

    def owner(self, node: int) -> int:
        return node - self.aside * (node >= self.aside)

    def is_watching(self, row: int) -> bool:
        return self.has_conditions and self.lists.is_linked(self.aside + row)

    def has_ended(self, ticket: Any) -> bool:
        if not isinstance(ticket, int | float):
            raise Mistake("`|` joins calls that wait, such as signal.wait(), and tickets")
        return not self.is_alive(_ticket(ticket))

    def join(self, ticket: float) -> None:
        row, me = self.row_of(_ticket(ticket)), self.suspend("a process's ticket", inf)
        self.lists.insert(me, self.joiners + row if row else self.lists.after[self.next_up])

    def _outcome(self) -> bool:
        return self.succeeded != 0
