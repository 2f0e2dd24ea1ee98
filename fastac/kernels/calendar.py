"""The pending events of one replica, in order of (time, key).

A key is priority, serial number and kind of event, from the top bit down, so simultaneous events
come by priority and then as they were scheduled. A short calendar is a sorted list in registers,
which needs no branch and so runs in lanes. A long one is a binary heap. Both have these methods:

    push(due, key, tag) -> ticket     pop() -> (due, key, tag)     remove(ticket) -> was pending
    due_of(ticket)     is_full()     shift(time)     clear()

A ticket is a whole number below 2**53, so that it survives being kept in a float. An event due at
infinity is not kept, and its ticket is 0.
"""

from math import inf

from fastac.kernels.group import narrow, widen
from fastac.kernels.lanes import where
from fastac.kernels.layout import SMALL
from fastac.kernels.parts import Array, Part
from fastac.kernels.rule import Frame, Index, Mask, Real, rule

KIND_BITS, SERIAL_BITS, SLOT_BITS = 8, 48, 20
KIND, TICKET, SLOT = (1 << KIND_BITS) - 1, (1 << 53) - 1, (1 << SLOT_BITS) - 1
LONGEST = 10**6


def calendar(size: int, tagged: bool, ranked: bool) -> Part:
    """Room for `size` events. It is faster if none is `tagged`, or `ranked` by a priority."""
    slots = {"slot": size}
    members: dict[str, object] = {
        "key": Array(slots, integer=True),
        "tagged": tagged,
        "ranked": ranked,
    }
    members["tag"] = Array(slots if tagged else {"slot": 1})
    if size <= SMALL:
        return Part(members | {"due": Array(slots, inf)} | _methods("list_"))
    places = {"place": size + 2}
    members |= {
        "due": Array(places, inf),
        "slot": Array(places, [0, *range(size), 0], integer=True),
        "place": Array(slots, range(1, size + 1), integer=True),
        "count": Array(integer=True),
        "vacant": Array(integer=True),
    }
    return Part(members | _methods("heap_"), lane_safe=False)


def _methods(prefix: str) -> dict[str, object]:
    return {n.removeprefix(prefix): f for n, f in globals().items() if n.startswith(prefix)}


# The sorted list. Unused slots are at the end, and due at infinity.


@rule
def list_push(self: Frame, due: Real, key: Index, tag: Real) -> Index:
    moving = due, key, tag
    for i in range(len(self.due)):
        held = self.due[i], self.key[i], self.tag[i if self.tagged else 0]
        later = held[0] > due
        if self.ranked:
            later = later | ((held[0] == due) & (held[1] > key))
        self.due[i] = where(later, moving[0], held[0])
        self.key[i] = where(later, moving[1], held[1])
        if self.tagged:
            self.tag[i] = where(later, moving[2], held[2])
        moving = where(later, held[0], due), where(later, held[1], key), where(later, held[2], tag)
    return where(due < inf, key & TICKET, 0)


@rule
def list_pop(self: Frame) -> tuple[Real, Index, Real]:
    first = self.due[0], self.key[0], self.tag[0]
    for i in range(len(self.due)):
        self.move_up(i)
    return first


@rule
def list_move_up(self: Frame, i: int) -> None:
    """Fill slot i from the next."""
    if i + 1 < len(self.due):
        self.due[i], self.key[i] = self.due[i + 1], self.key[i + 1]
        if self.tagged:
            self.tag[i] = self.tag[i + 1]
    else:
        self.due[i] = inf


@rule
def list_holds(self: Frame, i: int, ticket: Index) -> Mask:
    return ((self.key[i] & TICKET) == ticket) & (self.due[i] < inf)


@rule
def list_remove(self: Frame, ticket: Index) -> Mask:
    found = False
    for i in range(len(self.due)):
        found = found | self.holds(i, ticket)
        outer = narrow(self, found)
        self.move_up(i)
        widen(self, outer)
    return found


@rule
def list_due_of(self: Frame, ticket: Index) -> Real:
    due = inf
    for i in range(len(self.due)):
        due = where(self.holds(i, ticket), self.due[i], due)
    return due


@rule
def list_is_full(self: Frame) -> Mask:
    return self.due[len(self.due) - 1] < inf


@rule
def list_shift(self: Frame, time: Real) -> None:
    for i in range(len(self.due)):
        self.due[i] -= time


@rule
def list_clear(self: Frame) -> None:
    for i in range(len(self.due)):
        self.due[i] = inf


# The heap fills places 1 to `count` of `due` and `slot`. Later places are due at infinity, and
# hold the free slots. `key`, `tag` and `place` go by slot, so the first two never move.
# `pop` leaves the root `vacant`: most events schedule another, and one sift then serves both.


@rule
def heap_push(self: Frame, due: float, key: int, tag: float) -> int:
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


@rule
def heap_pop(self: Frame) -> tuple[float, int, float]:
    if self.vacant:
        self.vacant = 0
        self.take_out(1)
    slot = self.slot[1]
    self.vacant = self.count > 0
    return self.due[1], self.key[slot], self.tag[slot if self.tagged else 0]


@rule
def heap_remove(self: Frame, ticket: int) -> bool:
    if self.due_of(ticket) == inf:
        return False
    self.take_out(self.place[ticket & SLOT])
    return True


@rule
def heap_due_of(self: Frame, ticket: int) -> float:
    slot = ticket & SLOT
    if slot >= len(self.key) or self.ticket(slot) != ticket or self.place[slot] <= self.vacant:
        return inf
    return self.due[self.place[slot]]


@rule
def heap_ticket(self: Frame, slot: int) -> int:
    return (((self.key[slot] >> KIND_BITS) << SLOT_BITS) | slot) & TICKET


@rule
def heap_take_out(self: Frame, place: int) -> None:
    last = self.count
    due, slot = self.due[last], self.slot[last]
    self.put(last, inf, self.slot[place])
    self.count = last - 1
    if place < last:
        self.settle(place, due, slot)


@rule
def heap_settle(self: Frame, place: int, due: float, slot: int) -> None:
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


@rule
def heap_precedes(self: Frame, due: float, slot: int, place: int) -> bool:
    if due == self.due[place]:
        return self.key[slot] < self.key[self.slot[place]]
    return due < self.due[place]


@rule
def heap_put(self: Frame, place: int, due: float, slot: int) -> None:
    self.due[place], self.slot[place], self.place[slot] = due, slot, place


@rule
def heap_is_full(self: Frame) -> bool:
    return self.count - self.vacant == len(self.key)


@rule
def heap_shift(self: Frame, time: float) -> None:
    for place in range(1, self.count + 1):
        self.due[place] -= time


@rule
def heap_clear(self: Frame) -> None:
    for place in range(1, self.count + 1):
        self.due[place] = inf
    self.count = self.vacant = 0
