"""Accumulating eligibility traces over a table.

The table may hold -inf for an unavailable action. Its trace is 0, and it is never written.
"""

from typing import Any

import numpy as np

from fastac.compiler.layout import SWEPT
from fastac.kernels.maths import TINY
from fastac.kernels.primitives import Floats, Integers, fma, rarely, spans, where
from fastac.language.compiled import Array, Part, Solitary, lane_by_lane

FORGOTTEN = 1e-200
"""A dense trace below this is dropped, before it decays into the slow subnormal numbers."""
NEGLIGIBLE = 1e-12
"""A listed trace below this leaves the list, which keeps the list short."""
EARLY, PERIOD = 10_000, 100
"""A deferred table is up to date after each of the first steps, and then at each multiple."""
RANGE = 1e6
"""And whenever its trace has decayed by so much, as that factor multiplies its rounding errors."""


class Eligibilities(Part):
    def settled(self, table: Floats, key: Any) -> Any:
        """An entry or a row of the table, with anything that it is still owed."""
        return table[key]

    def add(self, first: int, column: int, amount: float, factor: float = 1.0) -> None:
        """Raise the trace of entry first + column by amount × factor."""
        raise NotImplementedError

    def spend(self, table: Floats, distance: float, decay: float) -> None:
        """table += distance × trace, and then trace ×= decay."""
        raise NotImplementedError

    def clear(self) -> None:
        raise NotImplementedError


class Dense(Eligibilities):
    """Every step sweeps the whole table.

    It is `busy` if every step adds to every entry, too, and `barred` if the table may hold -inf.
    """

    def __init__(
        self, size: int, busy: bool = False, barred: bool = False, swept: bool = True
    ) -> None:
        self.values: Floats = Array({"entry": size}, swept=swept)
        self.busy, self.barred = busy, barred

    def add(self, first: int, column: int, amount: float, factor: float = 1.0) -> None:
        self.values[first + column] = fma(amount, factor, self.values[first + column])

    def spend(self, table: Floats, distance: float, decay: float) -> None:
        size = len(self.values)  # a busy one has just been written an entry at a time
        for i in range(size) if self.barred or self.busy else spans(size):
            self._spend(table, i, self.values[i], distance, decay)

    def follow(self, v: Floats, row: Floats, amount: float, distance: float, decay: float) -> None:
        """Add amount × row to the trace and `spend` it, in one pass."""
        for i in spans(len(v)):
            self._spend(v, i, fma(amount, row[i], self.values[i]), distance, decay)

    def _spend(self, table: Floats, i: Any, trace: Any, distance: float, decay: float) -> None:
        if not self.barred or trace != 0.0:
            table[i] = fma(distance, trace, table[i])
        left = decay * trace
        self.values[i] = left if self.busy else np.where(abs(trace) > FORGOTTEN, left, 0.0)

    def clear(self) -> None:
        for i in range(len(self.values)):
            self.values[i] = 0.0


class Listed(Eligibilities):
    """A step costs as many entries as were met lately, whatever the table's size."""

    length: int = Array(integer=True)
    values: Floats
    entries: Integers

    def spend(self, table: Floats, distance: float, decay: float) -> None:
        kept = 0
        for place in range(self.length):
            i = self.entries[place]
            trace = self.values[i]
            table[i], trace = self._paid(table, i, distance), decay * trace
            stays = abs(trace) > NEGLIGIBLE
            self.values[i], self.entries[kept] = where(stays, trace, 0.0), i
            kept += stays
        self.length = kept

    def _paid(self, table: Floats, i: int, distance: float) -> float:
        return fma(distance, self.values[i], table[i])

    def clear(self) -> None:
        for place in range(self.length):
            self.values[self.entries[place]] = 0.0
        self.length = 0


class Prompt(Listed, Solitary):
    def __init__(self, size: int) -> None:
        self.values, self.entries = Array({"entry": size}), Array({"entry": size}, integer=True)

    def add(self, first: int, column: int, amount: float, factor: float = 1.0) -> None:
        i, amount = first + column, amount * factor
        if amount != 0.0:
            if self.values[i] == 0.0:
                self.entries[self.length] = i
                self.length += 1
            total = self.values[i] + amount
            self.values[i] = total if total != 0.0 else TINY  # 0 means that it is not in the list


class Deferred(Listed):
    """A step costs only as many entries as it adds to.

    All entries decay alike and move by the same distance, so it is enough to keep the product of
    the decays and the sum of the distances, and to bring the table up to date now and then. An
    entry that joins late is let off the distance that came before it.
    """

    scale: float = Array(initial=1.0)
    distance: float = Array()

    def __init__(self, size: int) -> None:
        self.entries = Array({"place": size + 1}, integer=True)
        self.accounts: Floats = Array({"entry": size, "account": 2})
        """Each entry's trace and what it is let off, in one cache line."""

    @property
    def values(self) -> Floats:  # type: ignore[override]
        return self.accounts[:, 0]

    @property
    def excused(self) -> Floats:
        return self.accounts[:, 1]

    def settled(self, table: Floats, key: Any) -> Any:
        both = self.accounts.reshape(*table.shape, 2)[key].copy()
        return table[key] + (self.distance * both[..., 0] - both[..., 1])

    def add(self, first: int, column: int, amount: float, factor: float = 1.0) -> None:
        amount = amount / self.scale * factor
        i = first + column
        old, self.entries[self.length] = self.values[i], i  # a branch here would be hard to guess
        self.length += old == 0.0
        self.values[i] = where(old + amount != 0.0, old + amount, TINY)
        self.excused[i] = fma(amount, self.distance, self.excused[i])

    def spend(self, table: Floats, distance: float, decay: float) -> None:
        self.distance, self.scale = fma(distance, self.scale, self.distance), self.scale * decay
        is_due = (self.k % PERIOD == 0) | (self.k < EARLY)
        if rarely(is_due | (not 1 / RANGE < self.scale < RANGE)):
            self._settle(table)

    @lane_by_lane
    def _settle(self, table: Floats) -> None:
        super().spend(table, self.distance, self.scale)
        self.distance, self.scale = 0.0, 1.0

    def _paid(self, table: Floats, i: int, distance: float) -> float:
        weight, self.excused[i] = self.settled(table, i), 0.0
        return weight


class Latest(Eligibilities):
    """For a decay of 0, when only this step's row counts. Each step must add to all of it."""

    first: int = Array(integer=True)

    def __init__(self, width: int) -> None:
        self.values: Floats = Array({"column": width}, swept=True)

    def add(self, first: int, column: int, amount: float, factor: float = 1.0) -> None:
        self.first, self.values[column] = first, amount * factor

    def spend(self, table: Floats, distance: float, decay: float) -> None:
        for column, trace in enumerate(self.values):
            if trace != 0.0:
                table[self.first + column] = fma(distance, trace, table[self.first + column])

    def clear(self) -> None:
        pass


def decaying(size: int, barred: bool = False) -> Eligibilities:
    return Dense(size, barred=barred) if size <= SWEPT else Prompt(size)
