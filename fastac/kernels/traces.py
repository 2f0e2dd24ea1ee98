"""Accumulating eligibility traces over a table, in three forms with the same three methods.

    add(first, column, amount)       raise the trace of entry first + column
    spend(table, distance, decay)    table += distance * trace, then trace *= decay
    clear()

An entry whose trace is 0 is never written, so the table may hold -inf.
"""

from fastac.kernels.group import narrow, widen
from fastac.kernels.lanes import fma, where
from fastac.kernels.maths import TINY
from fastac.kernels.parts import Array, Part
from fastac.kernels.rule import Frame, Index, Real, rule

FORGOTTEN = 1e-200
"""A dense trace below this is dropped, before it decays into the slow subnormal numbers."""
NEGLIGIBLE = 1e-12
"""A listed trace below this leaves the list, which keeps the list short."""


@rule
def _move(self: Frame, table: Frame, i: Index, distance: Real, trace: Real) -> None:
    outer = narrow(self, trace != 0.0)
    table[i] = fma(distance, trace, table[i])
    widen(self, outer)


@rule
def _dense_add(self: Frame, first: Index, column: Index, amount: Real) -> None:
    self.values[first + column] += amount


@rule
def _dense_spend(self: Frame, table: Frame, distance: Real, decay: Real) -> None:
    for i in range(len(self.values)):
        trace = self.values[i]
        _move(self, table, i, distance, trace)
        self.values[i] = where(abs(trace) > FORGOTTEN, decay * trace, 0.0)


@rule
def _dense_clear(self: Frame) -> None:
    for i in range(len(self.values)):
        self.values[i] = 0.0


def dense(size: int) -> Part:
    """Every step sweeps the whole table, in all lanes at once."""
    methods = {"add": _dense_add, "spend": _dense_spend, "clear": _dense_clear}
    return Part({"values": Array({"entry": size}, swept=True)} | methods)


@rule
def _listed_add(self: Frame, first: Index, column: Index, amount: Real) -> None:
    i = first + column
    if amount != 0.0:
        if self.values[i] == 0.0:
            self.entries[self.length] = i
            self.length += 1
        total = self.values[i] + amount
        self.values[i] = total if total != 0.0 else TINY  # 0 means that it is not in the list


@rule
def _listed_spend(self: Frame, table: Frame, distance: Real, decay: Real) -> None:
    kept = 0
    for place in range(self.length):
        i = self.entries[place]
        table[i] = fma(distance, self.values[i], table[i])
        trace = decay * self.values[i]
        stays = abs(trace) > NEGLIGIBLE
        self.values[i], self.entries[kept] = where(stays, trace, 0.0), i
        kept += stays
    self.length = kept


@rule
def _listed_clear(self: Frame) -> None:
    for place in range(self.length):
        self.values[self.entries[place]] = 0.0
    self.length = 0


def listed(size: int) -> Part:
    """A step costs as many entries as were met lately, whatever the table's size. One lane."""
    state = {
        "values": Array({"entry": size}),
        "entries": Array({"entry": size}, integer=True),
        "length": Array(integer=True),
    }
    methods = {"add": _listed_add, "spend": _listed_spend, "clear": _listed_clear}
    return Part(state | methods, lane_safe=False)


@rule
def _latest_add(self: Frame, first: Index, column: int, amount: Real) -> None:
    self.first, self.values[column] = first, amount


@rule
def _latest_spend(self: Frame, table: Frame, distance: Real, decay: Real) -> None:
    for column in range(len(self.values)):
        _move(self, table, self.first + column, distance, self.values[column])


@rule
def _latest_clear(self: Frame) -> None:
    """The next step writes the whole row."""


def latest(width: int) -> Part:
    """For a decay of 0, when only this step's row counts. Each step must add to all of it."""
    state = {"values": Array({"column": width}, swept=True), "first": Array(integer=True)}
    return Part(state | {"add": _latest_add, "spend": _latest_spend, "clear": _latest_clear})
