"""The pending events of one replica, in order of (time, key).

A key is priority, serial number and kind of event, from the top bit down, so simultaneous events
come by priority and then as they were scheduled.

A ticket is a whole number below 2**53, so that it survives being kept in a float. An event due at
infinity is not kept, and its ticket is 0.
"""

from math import inf

from fastac.compiler.layout import SMALL
from fastac.kernels.primitives import Floats, Integers, where
from fastac.language.compiled import Array, Sealed, lane_by_lane

KIND_BITS, SERIAL_BITS, SLOT_BITS = 8, 48, 20
KIND, TICKET, SLOT = (1 << KIND_BITS) - 1, (1 << 53) - 1, (1 << SLOT_BITS) - 1
SERIAL, LONGEST = (1 << SERIAL_BITS) - 1, 10**6


class Calendar(Sealed):
    """Room for `size` events. It is faster if none is `tagged`, or `ranked` by a priority."""

    due: Floats

    def __init__(self, size: int, tagged: bool, ranked: bool) -> None:
        self.tagged, self.ranked = tagged, ranked
        self.key: Integers = Array({"slot": size}, integer=True)
        self.tag: Floats = Array({"slot": size if tagged else 1})


class SortedList(Calendar):
    """In registers, with no branch. Unused slots are at the end, and due at infinity."""

    def __init__(self, size: int, tagged: bool, ranked: bool) -> None:
        super().__init__(size, tagged, ranked)
        self.due = Array({"slot": size}, inf)

    def push(self, due: float, key: int, tag: float) -> int:
        """Returns a ticket."""
        new = moving = due, key, tag
        for i in range(len(self.due)):
            held = self.entry(i)
            later = held[0] > due
            if self.ranked:
                later |= (held[0] == due) & (held[1] > key)
            self.put(i, where(later, moving, held))
            moving = where(later, held, new)
        return where(due < inf, key & TICKET, 0)

    def first(self) -> tuple[float, int, float]:
        return self.entry(0)

    def drop_first(self) -> None:
        for i in range(len(self.due)):
            self.move_up(i)

    def remove(self, ticket: int) -> bool:
        """Returns whether it was pending."""
        found = False
        for i in range(len(self.due)):
            found |= self.holds(i, ticket)
            if found:
                self.move_up(i)
        return found

    def due_of(self, ticket: int) -> float:
        due = inf
        for i in range(len(self.due)):
            due = where(self.holds(i, ticket), self.due[i], due)
        return due

    def is_full(self) -> bool:
        return self.due[-1] < inf

    def shift(self, time: float) -> None:
        self.due -= time

    def clear(self) -> None:
        self.due[:] = inf

    def entry(self, i: int) -> tuple[float, int, float]:
        return self.due[i], self.key[i], self.tag[i if self.tagged else 0]

    def put(self, i: int, entry: tuple[float, int, float]) -> None:
        self.due[i], self.key[i], tag = entry
        if self.tagged:
            self.tag[i] = tag

    def move_up(self, i: int) -> None:
        """Fill slot i from the next."""
        if i + 1 < len(self.due):
            self.put(i, self.entry(i + 1))
        else:
            self.due[i] = inf

    def holds(self, i: int, ticket: int) -> bool:
        return ((self.key[i] & TICKET) == ticket) & (self.due[i] < inf)


class Heap(Calendar):
    """It fills places 1 to `count` of `due` and `slot`.

    Later places are due at infinity, and hold the free slots. `key`, `tag` and `place` go by slot,
    so the first two never move.
    """

    count: int = Array(integer=True)
    vacant: int = Array(integer=True)
    """`drop_first` leaves the root so: most events schedule another, and one sift serves both."""

    def __init__(self, size: int, tagged: bool, ranked: bool) -> None:
        super().__init__(size, tagged, ranked)
        self.due = Array({"place": size + 2}, inf)
        self.slot: Integers = Array({"place": size + 2}, [0, *range(size), 0], integer=True)
        self.place: Integers = Array({"slot": size}, range(1, size + 1), integer=True)

    @lane_by_lane
    def push(self, due: float, key: int, tag: float) -> int:
        if not due < inf or self.is_full():
            return 0
        if self.vacant:
            self.vacant, place = 0, 1
        else:
            self.count += 1
            place = self.count
        slot = self.slot[place]
        self.key[slot] = key
        if self.tagged:
            self.tag[slot] = tag
        self.settle(place, due, slot)
        return self.ticket(slot)

    @lane_by_lane
    def first(self) -> tuple[float, int, float]:
        if self.vacant:
            self.vacant = 0
            self.take_out(1)
        slot = self.slot[1]
        return self.due[1], self.key[slot], self.tag[slot if self.tagged else 0]

    def drop_first(self) -> None:
        self.vacant = self.count > 0

    @lane_by_lane
    def remove(self, ticket: int) -> bool:
        if self.due_of(ticket) == inf:
            return False
        self.take_out(self.place[ticket & SLOT])
        return True

    @lane_by_lane
    def due_of(self, ticket: int) -> float:
        slot = ticket & SLOT
        if slot >= len(self.key) or self.ticket(slot) != ticket or self.place[slot] <= self.vacant:
            return inf
        return self.due[self.place[slot]]

    def ticket(self, slot: int) -> int:
        return (((self.key[slot] >> KIND_BITS) << SLOT_BITS) | slot) & TICKET

    def take_out(self, place: int) -> None:
        last = self.count
        due, slot = self.due[last], self.slot[last]
        self.put(last, inf, self.slot[place])
        self.count = last - 1
        if place < last:
            self.settle(place, due, slot)

    def settle(self, place: int, due: float, slot: int) -> None:
        """Put an entry into the hole at `place`, or as far up or down from there as it belongs."""
        # The hole first sinks to a leaf, which costs no unforeseeable branch, and most entries
        # belong near the leaves. None may pass a vacant root.
        while 2 * place <= self.count:
            child = 2 * place
            child += self.precedes(self.due[child + 1], self.slot[child + 1], child)
            self.put(place, self.due[child], self.slot[child])
            place = child
        while place > 1 + 2 * self.vacant and self.precedes(due, slot, place >> 1):
            self.put(place, self.due[place >> 1], self.slot[place >> 1])
            place >>= 1
        self.put(place, due, slot)

    def precedes(self, due: float, slot: int, place: int) -> bool:
        if due == self.due[place]:
            return self.key[slot] < self.key[self.slot[place]]
        return due < self.due[place]

    def put(self, place: int, due: float, slot: int) -> None:
        self.due[place], self.slot[place], self.place[slot] = due, slot, place

    def is_full(self) -> bool:
        return self.count - self.vacant == len(self.key)

    @lane_by_lane
    def shift(self, time: float) -> None:
        for place in range(1, self.count + 1):
            self.due[place] -= time

    @lane_by_lane
    def clear(self) -> None:
        for place in range(1, self.count + 1):
            self.due[place] = inf
        self.count = self.vacant = 0


def calendar(size: int, tagged: bool, ranked: bool) -> SortedList | Heap:
    return (SortedList if size <= SMALL else Heap)(size, tagged, ranked)
