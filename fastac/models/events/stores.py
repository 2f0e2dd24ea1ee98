"""Things that processes put and get: items in a Store, and an amount in a Level."""

from math import inf
from typing import Any

from fastac.errors import InputError
from fastac.kernels.primitives import Floats, floor, rarely, to_index
from fastac.language.blame import Fault, Mistake
from fastac.language.compiled import Array
from fastac.language.parameters import LARGEST_COUNT, checked, count, flag, real
from fastac.models.events.processes import OFFER
from fastac.models.events.queues import GET, PUT, Service
from fastac.models.tallies import TimeAverage

_KINDS: dict[Any, type] = {
    name: kind for kind in (bool, int, float) for name in (kind, kind.__name__)
}
_LARGEST = 10**7


class Buffer(Service):
    stock = TimeAverage()
    """How much it holds, as a `TimeAverage`."""
    blocked = TimeAverage()
    """The processes that wait to put, as a `TimeAverage`."""

    def _count(self, side: int, change: float) -> None:
        if side == PUT:
            self.blocked.move(self.blocked.value + change)
        else:
            super()._count(side, change)

    def _fits(self, row: int, side: int) -> bool:
        raise NotImplementedError

    def _move(self, row: int, side: int) -> None:
        raise NotImplementedError

    def _serve_one(self, side: int) -> bool:
        row = self.table.lists.after[self.node + side]
        if row == self.node + side or not self._fits(row, side):
            return False
        self._hand_over(row, side)
        return True

    def _hand_over(self, row: int, side: int) -> None:
        self._move(row, side)
        if side == GET:
            self._served(row)
        self._grant(row, side, self.line + 1 - side)

    def _at_once(self, side: int, lacking: str) -> None:
        """Without a `yield`."""
        if self.table.has_asked():
            raise Fault(
                f"{self.label} is used after another call that waits. What a process yields can "
                "make only one such call; for several, use `yield from` and a `yield` for each"
            )
        if not self._fits(self.table.current, side):
            raise Fault(
                f"{self.label} {lacking} at time {self.table.clock.time():.12g}. Look first, or "
                "wait for it with `yield` in a process"
            )
        self._move(self.table.current, side)
        self.table.post(OFFER, 0, self.line + 1 - side)

    def _take_back(self, row: int) -> bool:
        return False


class Store(Buffer):
    """Separate items, which processes put and get, first in and first out.

    - `item`: their type: `float`, `int`, or a `typing.NamedTuple` of numbers.
    - `capacity`: a put waits while the store holds this many.
    - `room`: with no capacity, to hold more than this many is an error.
    - `ordered`: whether the least item comes out first.
    """

    head: int = Array(integer=True)

    def __init__(
        self, item: type = float, capacity: float = inf, room: int = 4096, ordered: bool = False
    ) -> None:
        self.given = item, capacity, room, ordered

    def fit(self, name: str, ledger: Any) -> None:
        super().fit(name, ledger)
        self.item, capacity, room, ordered = self.given
        self.ordered = checked(f"{name}.ordered", flag, ordered)
        self.is_plain = self.item in (bool, int, float)
        notes = getattr(self.item, "__annotations__", {})
        given = (
            [self.item] if self.is_plain else [*map(notes.get, getattr(self.item, "_fields", ()))]
        )
        self.kinds: Any = tuple(_KINDS.get(getattr(x, "__forward_arg__", x)) for x in given)
        if not (self.kinds and all(self.kinds)):
            raise InputError(
                f"the items of {name} must be int, float, or a typing.NamedTuple whose fields are "
                "int, float or bool, as in fastac.Store(Job, capacity=5)."
            )
        setting, most = ("room", room) if capacity == inf else ("capacity", capacity)
        self.room = checked(f"the {setting} of {name}", count(1, _LARGEST), most)
        self.capacity = inf if capacity == inf else float(self.room)
        self.item_size = len(self.kinds)
        # One long axis, and never a short one, so that all stores are alike to the scheduler.
        self.slots: Floats = Array({"number": max(self.room * self.item_size, 32)})

    @property
    def count(self) -> int:
        """How many items it holds."""
        return to_index(self.stock.value)

    def put(self, item: Any, patience: float = inf) -> Any:
        """`yield store.put(item)` waits for room, and gives whether there was any in time.

        Without `yield` it puts at once, and a full store is an error.
        """
        table, fields = self.table, (item,) if self.is_plain else item
        if isinstance(item, tuple) == self.is_plain or len(fields) != len(self.kinds):
            raise Mistake(f"this store takes a {self.item.__name__}")
        for i, (kind, x) in enumerate(zip(self.kinds, fields, strict=True)):
            if kind is not float and not (abs(x) <= LARGEST_COUNT) & (floor(x) == x):
                raise Fault(f"{self.label} was given {x} where it keeps a whole number below 2**53")
            table.parcel[table.current, i] = x
        if (self.count == self.room) & (self.room < self.capacity):
            raise Fault(
                f"{self.label} holds {self.room:,} items at time {table.clock.time():.12g}. Unless "
                "it is growing without end, raise its room, as in fastac.Store(..., room=100_000)"
            )
        if table.yielding:
            self._ask("a store's put", PUT, patience)
        else:
            self._at_once(PUT, "is full")
        return table

    def get(self, filter: Any = None, patience: float = inf) -> "Store":
        """`yield store.get()` waits for the first item, and gives it, or None if none came in time.

        - `filter`: a function of an item, which says whether it will do.
        - `patience`: how long it waits before it gives up.
        """
        if filter is not None:  # or the call would have become `_choose`
            raise Mistake(
                "write a store's filter in the `yield` itself, as in "
                "`yield self.jobs.get(lambda job: job.size < 3, patience=5)`"
            )
        row = self._ask("a store's get (unlike its take)", GET, patience)
        if self.table.has_conditions:
            self.table.amount[row] = 0.0
        return self

    def take(self, filter: Any = None) -> Any:
        """Remove and return the first item that passes the filter, without waiting."""
        if filter is not None and not self._bring_forward(filter):
            raise Fault(f"{self.label} has no such item at time {self.table.clock.time():.12g}")
        self._at_once(GET, "is empty")
        return self._made(self.table.parcel[self.table.current], 0)

    def _choose(self, patience: float = inf) -> "Store":
        """A get with a filter. It holds no one up, and `_picks` is its condition."""
        self.table.amount[self._ask("a store's get", GET, patience)] = 1.0
        return self

    def _picks(self, filter: Any) -> bool:
        row = self.table.current
        if found := self.table.lists.is_linked(row) and self._bring_forward(filter):
            self._hand_over(row, GET)
        return found

    def _bring_forward(self, filter: Any) -> bool:
        for position in range(self.count):
            if filter(self._made(self.slots, self._start(position))):
                for later in range(position, 0, -1):
                    self._swap(later)
                return True
        return False

    def _swap(self, position: int) -> None:
        """With the item ahead of it."""
        a, b, slots = self._start(position - 1), self._start(position), self.slots
        for i in range(self.item_size):
            slots[a + i], slots[b + i] = slots[b + i], slots[a + i]

    def _is_early(self, position: int) -> bool:
        """Whether it is less than the item ahead of it, as tuples compare."""
        a, b, slots = self._start(position - 1), self._start(position), self.slots
        for i in range(self.item_size):
            if slots[a + i] != slots[b + i]:
                return slots[b + i] < slots[a + i]
        return False

    def _enter(self, row: int, side: int) -> None:
        is_choosy = self.table.has_conditions and side == GET and self.table.amount[row] != 0.0
        self.table.lists.insert(row, self.table.choosers if is_choosy else self.node + side)
        self._count(side, 1.0)

    def peek(self, position: int = 0) -> Any:
        """Return an item, counted from the first, and leave it there."""
        if not 0 <= position < self.count:
            raise Fault(f"{self.label} holds {self.count} items, and has none at {position}")
        return self._made(self.slots, self._start(position))

    def _made(self, numbers: Floats, start: int) -> Any:
        fields = tuple(kind(numbers[start + i]) for i, kind in enumerate(self.kinds))
        return fields[0] if self.is_plain else self.item(*fields)

    def _start(self, position: int) -> int:
        place = self.head + position
        return (place - self.room * (place >= self.room)) * self.item_size

    def _fits(self, row: int, side: int) -> bool:
        return self.count < self.room if side == PUT else self.count > 0

    def _move(self, row: int, side: int) -> None:
        parcel, start = self.table.parcel[row], self._start(self.count * side)
        for i in range(self.item_size):
            if side == PUT:
                self.slots[start + i] = parcel[i]
            else:
                parcel[i] = self.slots[start + i]
        if self.ordered and side == PUT:
            position = self.count
            while position > 0 and self._is_early(position):
                self._swap(position)
                position -= 1
        self.stock.move(self.stock.value + (2 * side - 1))
        if side == GET:
            self.head = (self.head + 1) * ((self.head + 1 < self.room) & (self.count > 0))

    def _serve(self, side: int) -> None:
        self._serve_one(side)

    def _outcome(self) -> Any:
        table = self.table
        return self._made(table.parcel[table.current], 0) if table.succeeded else None


class Level(Buffer):
    """An amount that processes put and get, such as fuel in a tank. SimPy calls it a Container.

    - `capacity`: the most that it can hold.
    - `init`: what it holds as each episode begins.
    """

    def __init__(self, capacity: float = inf, init: float = 0.0) -> None:
        self.given, self.stock = (capacity, init), TimeAverage(init)

    def fit(self, name: str, ledger: Any) -> None:
        super().fit(name, ledger)
        capacity, init = self.given
        reader = real(0, above=True)
        self.capacity = (
            inf if capacity == inf else checked(f"the capacity of {name}", reader, capacity)
        )
        checked(f"the init of {name}", real(0, self.capacity), init)

    @property
    def level(self) -> float:
        """How much it holds now."""
        return self.stock.value

    def put(self, amount: float, patience: float = inf) -> "Level":
        """`yield level.put(amount)` waits for room, and gives whether there was any in time.

        Without `yield` it puts at once, and too little room is an error.
        """
        return self._change(PUT, amount, patience, "has no room for that")

    def get(self, amount: float, patience: float = inf) -> "Level":
        """`yield level.get(amount)` waits for that much, and gives whether it came in time.

        Without `yield` it takes at once, and too little stock is an error.
        """
        return self._change(GET, amount, patience, "holds less than that")

    def _change(self, side: int, amount: float, patience: float, lacking: str) -> "Level":
        if not (amount >= 0) & (amount <= self.capacity) & (amount < inf):
            raise Fault(
                f"{self.label} was asked to move {amount:.12g}; it must be finite, and from 0 to "
                "the capacity"
            )
        self.table.amount[self.table.current] = amount
        if self.table.yielding:
            self._ask("a level", side, patience)
        else:
            self._at_once(side, lacking)
        return self

    def _fits(self, row: int, side: int) -> bool:
        return (self.capacity - self.level if side == PUT else self.level) >= self.table.amount[row]

    def _move(self, row: int, side: int) -> None:
        level = self.level + (2 * side - 1) * self.table.amount[row]
        if rarely(level > self.capacity):  # by rounding, as it is filled up
            level = self.capacity
        self.stock.move(level)

    def _serve(self, side: int) -> None:
        while self._serve_one(side):
            pass
