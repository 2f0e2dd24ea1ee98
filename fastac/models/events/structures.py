"""Queues and lists in Arrays of a fixed size."""

from fastac.kernels.primitives import Integers
from fastac.language.compiled import Array, Sealed

Entry = tuple[int, int, int]
NOTHING = 2**63 - 1
"""A key that comes after all others."""


class Fifo(Sealed):
    """Entries of three numbers, of which the first is a key."""

    head: int = Array(integer=True)
    count: int = Array(integer=True)

    def __init__(self, size: int) -> None:
        self.last = (1 << (size - 1).bit_length()) - 1
        self.entries: Integers = Array({"place": self.last + 1, "word": 3}, integer=True)

    def is_full(self) -> bool:
        return self.count > self.last

    def push(self, entry: Entry) -> None:
        row = self.entries[(self.head + self.count) & self.last]
        row[0], row[1], row[2] = entry
        self.count += 1

    def key(self) -> int:
        return self.entries[self.head, 0] if self.count else NOTHING

    def pop(self) -> Entry:
        row = self.entries[self.head]
        self.count -= 1
        self.head = (self.head + 1) & self.last if self.count else 0  # so it stays in the cache
        return row[0], row[1], row[2]


class Pool(Sealed):
    """The numbers from 1 to `size`, to take and give back. The last given is the first taken."""

    used: int = Array(integer=True)
    """No higher one has been taken."""
    spare: int = Array(integer=True)

    def __init__(self, size: int) -> None:
        self.size = size
        self.following: Integers = Array({"number": size + 1}, integer=True)

    def is_empty(self) -> bool:
        return (self.spare == 0) & (self.used == self.size)

    def take(self) -> int:
        if number := self.spare:
            self.spare = self.following[number]
            return number
        self.used += 1
        return self.used

    def give(self, number: int) -> None:
        self.following[number], self.spare = self.spare, number


class Lists(Sealed):
    """Nodes in rings. One node of each ring stands for the list, and a node in none is its own.

    A node's first use is `forget`. Until then it is zeros, which need take no memory.
    """

    def __init__(self, size: int) -> None:
        self.before: Integers = Array({"node": size}, integer=True)
        self.after: Integers = Array({"node": size}, integer=True)

    def is_linked(self, node: int) -> bool:
        """Of a list: whether it holds anything."""
        return self.after[node] != node

    def insert(self, node: int, following: int) -> None:
        """Ahead of a list's own node is its end."""
        previous = self.before[following]
        self.before[node], self.after[node] = previous, following
        self.after[previous] = self.before[following] = node

    def remove(self, node: int) -> None:
        previous, following = self.before[node], self.after[node]
        self.after[previous], self.before[following] = following, previous
        self.forget(node)

    def forget(self, node: int) -> None:
        self.before[node] = self.after[node] = node
