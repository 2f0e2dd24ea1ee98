"""Whose turn it is among a replica's processes, and all that follows from a `yield`.

A process only notes what it wants. The work is done here, so it is compiled once, and not again at
each `yield`. This is also the `Runner` of the processes' segments.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from fastac.compiler.generators.segments import Script
from fastac.kernels.primitives import Floats, from_bits, rarely, to_index
from fastac.language.blame import Fault, Mistake
from fastac.language.compiled import Array, Fixed, Link, Sealed, Solitary
from fastac.language.spaces import Box, MultiDiscrete, Space
from fastac.models.events.calendar import KIND, KIND_BITS, SERIAL
from fastac.models.events.clock import DECIDING, RUNNING
from fastac.models.events.processes import (
    ENDED,
    FINISHED,
    IDLE,
    INTERRUPT,
    NOWHERE,
    OFFER,
    POLL,
    PREEMPT,
    RING,
    STUCK,
    WAKE,
    OwnStream,
    Processes,
)
from fastac.models.events.queues import Line
from fastac.models.events.resources import Resource, Seats
from fastac.models.events.structures import Entry
from fastac.models.ledger import links
from fastac.models.tallies import NOW

_FRESH = SERIAL << KIND_BITS
"""In a key, so that no stamp makes it stale."""


class Interruption(NamedTuple):
    """What `except fastac.Interrupt as` names."""

    cause: float
    preempted: bool


class Decision(Sealed):
    """The last action, for the process that asked."""

    def __init__(self, actions: Space) -> None:
        self.whole = not isinstance(actions, Box)
        self.plain = actions.plain if isinstance(actions, Box) else True
        size = len(actions) if isinstance(actions, Box) else 1
        if isinstance(actions, MultiDiscrete):
            self.plain, size = False, len(actions.sizes)
        self.action: Floats = Array({"number": size}, integer=self.whole, swept=True)

    def _outcome(self) -> Any:
        return self.action[0] if self.plain else tuple(self.action)


class Scheduler(Solitary, Sealed):
    status: int = Array(integer=True)
    """Why the process at hand runs."""
    cause: float = Array()
    onward: int = Array(integer=True)
    """Whether it has another segment to run before it waits."""
    changed: int = Array(integer=True)
    """Whether anything has happened since the conditions were last all tested."""
    polled: int = Array(integer=True)
    """The next whose condition is to be tested, or 0."""

    def __init__(
        self,
        script: Script,
        table: Processes,
        lines: list[Line],
        calendar: Any,
        timer_kind: int,
        actions: Space | None,
        names: set[str],
    ) -> None:
        """`names` are those in the model's code, which say what it can do."""
        self.table, self.stream = table, OwnStream(table)
        self.order = tuple(_Numbered(*pair) for pair in script.segments.items())
        self.calendar: Any = Link(calendar)
        self.timer_kind, self.choice = Fixed(timer_kind), Decision(actions) if actions else None
        kinds = dict.fromkeys([Resource, *map(type, lines)])
        groups = [[line for line in lines if type(line) is kind] for kind in kinds]
        for number, line in enumerate(line for group in groups for line in group):
            line._connect(table, number)
        self.groups = tuple(links(group, Line) for group in groups if group)
        self.resources = links(groups[0], Resource)
        resources = [line for line in lines if isinstance(line, Resource)]
        preemptive = any(resource.preemptive for resource in resources)
        self.seats: Any = Seats(table.size, resources, "resize" in names) if resources else None
        for resource in resources:
            resource._seat(self.seats)
        self.interrupts = preemptive or "interrupt" in names
        self.can_knot = bool(groups[0]) and not (self.interrupts or "resize" in names)

    def begin(self) -> None:
        """An episode."""
        if self.seats is not None:
            for row in range(self.table.pool.used + 1):
                self.seats.newest[row] = 0
            self.seats.pool.used = self.seats.pool.spare = 0
        self.table.begin()
        self.polled = 0
        for group in self.groups:
            for i in range(len(group)):
                group[i]._begin()

    def _with(self, line: int, use: Callable[[Any], Any]) -> None:
        number = line >> 1
        for group in self.groups:
            if number < len(group):
                use(group[number])
                return
            number -= len(group)

    def next_entry(self, rival: int) -> Entry:
        """What is due now, ahead of the calendar's key `rival`. A key of 0 if nothing is."""
        table, lists = self.table, self.table.lists
        if rarely(lists.is_linked(table.next_up)):
            lists.remove(node := lists.after[table.next_up])
            return _FRESH | WAKE, table.owner(node), NOWHERE
        if table.has_conditions:
            if self.changed:
                self.changed, self.polled = 0, lists.after[table.watchers]
            if 0 < self.polled < table.next_up:
                node, self.polled = self.polled, lists.after[self.polled]
                return _FRESH | POLL, table.owner(node), NOWHERE
        if self.can_knot and (row := self.seats.knotted(table, self.resources)):
            return _FRESH | STUCK, row, NOWHERE
        if table.urgent.key() < rival:
            return table.urgent.pop()
        while table.soon.key() < rival:
            key, row, line = table.soon.pop()
            if row or lists.is_linked(table.first_line + line):  # or there is no one to serve
                return key, row, line
        return 0, 0, 0

    def after_event(self, key: int, tag: float) -> Entry:
        """The entry that an event of the calendar stands for."""
        self.changed = 1
        if key & KIND != self.timer_kind:
            return 0, 0, 0
        self.table.timer[row := to_index(tag)] = 0
        return key & ~KIND | RING, row, NOWHERE

    def stranded(self) -> Entry:
        """With the calendar empty: one that waits in vain, at a resource if any does.

        One that sleeps for ever says that the others may be idle, though not at a resource.
        """
        table, queued, idle, sleeps = self.table, 0, 0, False
        for row in range(table.pool.used, 0, -1):
            if not table.lists.is_linked(row):
                sleeps |= table.segment[row] != ENDED
            elif 0 <= table.line[row] < 2 * len(self.resources):
                queued = row
            else:
                idle = row
        found = queued or idle * (not sleeps)
        return (_FRESH | (STUCK if queued else IDLE)) * (found > 0), found, NOWHERE

    def carry_out(self, model: Any, entry: Entry) -> None:
        key, row, value = entry
        table, purpose = self.table, key & KIND
        if purpose == OFFER and value != NOWHERE:
            self._with(value, lambda line: line._serve(value & 1))
            self.changed = 1
        if purpose == FINISHED:
            self._bury(row)
            return
        if self.interrupts and rarely((purpose == INTERRUPT) | (purpose == PREEMPT)):
            row = self._to_interrupt(purpose, row, value)
        elif (key >> KIND_BITS) & SERIAL <= table.stamp[row]:
            return
        if row == 0:
            return
        if (purpose == OFFER) | (purpose == RING) and table.patient[row]:
            table.post(WAKE, row)  # as SimPy's `request | timeout` is an event of its own
            return
        table.current, self.status, self.onward = row, purpose, 1
        segment = table.segment[row] + (purpose == POLL)
        if purpose != POLL:
            self._stop_waiting(row)
        while self.onward:
            self.onward = 0
            for each in self.order:
                if segment == each.number:
                    each.function(model, self)
                    break
            segment = table.segment[row]
        table.current = 0
        if purpose != POLL:
            self._start_waiting(row)

    def _to_interrupt(self, purpose: int, ticket: int, cause: int) -> int:
        """Its row, or 0. One that has just been handed an item takes that first."""
        table, row = self.table, self.table.row_of(ticket)
        if not table.is_alive(ticket):
            return 0
        self.cause, self.onward = from_bits(cause), 1
        if table.line[row] != NOWHERE and not table.lists.is_linked(row):
            self._with(table.line[row], lambda line: self._go_on_if(line._take_back(row)))
        if not self.onward:
            table.post(purpose, ticket, cause)
        return row * self.onward

    def _go_on_if(self, test: bool) -> None:
        self.onward = test

    def _stop_waiting(self, row: int) -> None:
        table, line = self.table, self.table.line[row]
        if table.timer[row]:
            self.calendar.remove(table.timer[row])
            table.timer[row] = 0
        if table.is_watching(row):
            table.lists.remove(table.aside + row)
        table.succeeded = not table.lists.is_linked(row)
        if not table.succeeded:
            table.lists.remove(row)
            if line != NOWHERE:
                self._with(line, lambda each: each._leave(line & 1))
        table.line[row], table.stamp[row], table.delay = NOWHERE, table.clock.serial, inf

    def _start_waiting(self, row: int) -> None:
        table, line, clock = self.table, self.table.line[row], self.table.clock
        self.changed, table.patient[row] = 1, (line != NOWHERE) & (table.delay < inf)
        if line != NOWHERE:
            table.asked[row] = table.ledger.span[NOW]
            self._with(line, lambda each: (each._enter(row, line & 1), each._serve(line & 1)))
        if table.delay < inf:
            if self.calendar.is_full():
                raise Fault(
                    f"the calendar is full at time {clock.time():.12g}. Raise calendar_size"
                )
            due = clock.now + table.delay
            table.timer[row] = self.calendar.push(due, clock.key(self.timer_kind), 1.0 * row)
        elif table.segment[row] == ENDED:
            table.post(FINISHED, row)

    def _bury(self, row: int) -> None:
        table, lists = self.table, self.table.lists
        while rarely(lists.is_linked(table.joiners + row)):
            lists.remove(joiner := lists.after[table.joiners + row])
            lists.insert(joiner, table.next_up)
        table.ticket[row] = 0
        table.pool.give(row)

    def decision(self) -> Any:
        if self.choice is None:
            raise Mistake(
                "a model that asks for a decision needs `states`, `actions` and `observe`"
            )
        table = self.table
        table.lists.insert(table.suspend("self.decision", inf), table.lists.after[table.next_up])
        if table.clock.status == RUNNING:
            table.clock.status = DECIDING
        return self.choice

    def decided(self, action: Any) -> None:
        self.changed = 1
        if self.choice is not None:
            self.choice.action[:] = action

    # What segments call.

    def keep(self, shelf: int, values: tuple[Any, ...]) -> None:
        self.table.keep(self.table.current, shelf, values)

    def recall(self, shelf: int) -> Any:
        table, row = self.table, self.table.current
        return table.backend.recall(table.numbers[row], table.types[row], table.shelves[shelf])

    def present(self, value: Any, name: str) -> Any:
        if value is None:
            raise Fault(f"{name} is None, or has no value yet")
        return value

    def expect(self) -> None:
        self.table.yielding = 1

    def accept(self, yielded: Any) -> Any:
        if isinstance(yielded, int | float) and not isinstance(yielded, bool):
            self.table.join(yielded)
            return self.table
        if not isinstance(yielded, Processes | Line | Decision):
            raise Mistake(
                "it yields what cannot be waited for. Leave out the `yield` if the call acts at "
                "once, as a release does. For a delay, yield self.timeout(...)"
            )
        if self.table.yielding:
            raise Fault("what is yielded must be a call that waits, such as self.tellers.request()")
        return yielded

    def pause(self, segment: int) -> None:
        self.table.segment[self.table.current] = segment

    def go_to(self, segment: int) -> None:
        self.pause(segment)
        self.onward = 1

    def holds(self, condition: Any) -> bool:
        return bool(condition if isinstance(condition, int | float) else condition())

    def test(self, holds: bool) -> None:
        if holds:
            table = self.table
            node = table.current + table.aside * table.is_watching(table.current)
            table.lists.remove(node)
            table.lists.insert(node, table.next_up)

    def is_interrupted(self, may_be: bool) -> bool:
        if rarely(self.status >= STUCK):
            at = f"there is a deadlock at time {self.table.clock.time():.12g}"
            if self.status == STUCK:
                raise Fault(f"{at}: nothing can wake the process that waits here")
            raise Fault(
                f"{at}, as nothing more is due. If the model is meant to run dry, end its source "
                "with `yield self.timeout(math.inf)`. Nothing can wake the process that waits here"
            )
        found = self.interrupts and self.status >= INTERRUPT
        if not may_be and found:
            raise Fault(
                f"a process is interrupted or pre-empted at time {self.table.clock.time():.12g}, "
                "with no `except fastac.Interrupt` around this `yield`"
            )
        return found

    def caught(self) -> Interruption:
        preempted, self.status = self.status == PREEMPT, WAKE
        return Interruption(self.cause, preempted)

    def finish(self) -> None:
        if self.seats is not None and self.seats.newest[self.table.current]:
            raise Fault("a process ends while it holds a resource, which it must release first")
        self.pause(ENDED)


class _Numbered(Sealed):
    def __init__(self, number: int, function: Any) -> None:
        self.number, self.function = Fixed(number), function
