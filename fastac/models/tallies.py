"""Statistics that a model keeps as it runs, in fixed memory. They outlast its episodes."""

from math import inf
from typing import Any

from fastac.kernels.primitives import (
    Floats,
    Integers,
    floor,
    maximum,
    minimum,
    rarely,
    shift_right,
    to_bits,
    where,
)
from fastac.language.blame import Fault
from fastac.language.compiled import Array, Fixture, Link, Wording
from fastac.language.parameters import checked, real
from fastac.language.roles import Role

COUNT, MEAN, SUM, SQUARES, LOWEST, HIGHEST, FRACTION = range(7)
"""A Tally's entries. SQUARES are of the deviations from the mean, by Welford's rule."""
VALUE, SINCE, AREA = range(3)
"""A TimeAverage's, with LOWEST and HIGHEST."""
CLEARED, NOW = range(2)
"""Those of a Ledger's span."""
OCTAVES, BUCKET_BITS = 64, 6
BUCKETS = 1 << BUCKET_BITS
_EMPTY = 0.0, 0.0, 0.0, 0.0, inf, -inf, 0.0


class Gauge(Fixture):
    label = Wording("a statistic")

    def fit(self, name: str, ledger: Any) -> None:
        self.label, self._ledger = Wording(name), Link(ledger)

    def _finite(self, value: float) -> float:
        if not abs(value) < inf:
            raise Fault(f"{self.label} was given {value}; it takes finite numbers")
        return 1.0 * value


class Count(Gauge):
    """A statistic of how often something happens, or how much of it, per unit time."""

    total: float = Array(role=Role.COUNT)
    """All that has been added so far."""

    def add(self, amount: float = 1) -> None:
        """Count one more, or that amount."""
        self.total += self._finite(amount)

    def clear(self) -> None:
        self.total = 0.0


class Tally(Gauge):
    """A statistic of separate observations: their number, mean, spread, extremes and quantiles.

    It keeps a histogram, and not the observations. Quantiles are right to within 0.8%.
    """

    moments: Floats = Array({"entry": len(_EMPTY)}, _EMPTY, role=Role.TALLY)
    buckets: Integers = Array(
        {"octave": OCTAVES + 2, "bucket": BUCKETS + 1}, integer=True, role=Role.HISTOGRAM
    )
    """Internal: a row counts one sign and power of two, in 64 equal parts.

    Its last entry is 1 + those top 12 bits, or 0 while it is free. If there are more than OCTAVES,
    the smallest go to the last two rows, by sign. Zeros go in none.
    """

    def add(self, value: float) -> None:
        """Note one observation."""
        x, moments = self._finite(value), self.moments
        count, deviation = moments[COUNT] + 1.0, x - moments[MEAN]
        mean = moments[MEAN] + deviation * (1.0 / count)
        moments[COUNT], moments[MEAN] = count, mean
        moments[SUM] += x
        moments[SQUARES] += deviation * (x - mean)
        moments[LOWEST] = minimum(x, moments[LOWEST])
        moments[HIGHEST] = maximum(x, moments[HIGHEST])
        if x != 0.0:
            moments[FRACTION] = maximum(x - floor(x), moments[FRACTION])
            top, buckets = shift_right(to_bits(x), 52), self.buckets
            row = (top + (top >> 11) * (OCTAVES // 2)) % OCTAVES
            if rarely(buckets[row, BUCKETS] != top + 1):
                row = _row_for(buckets, top, row)
            buckets[row, (to_bits(x) >> (52 - BUCKET_BITS)) % BUCKETS] += 1

    @property
    def count(self) -> int:
        """How many observations there have been."""
        return int(self.moments[COUNT])

    @property
    def mean(self) -> float:
        """Their mean so far; NaN while there are none."""
        return self.moments[SUM] / self.moments[COUNT]

    def clear(self) -> None:
        self.moments[:], buckets = _EMPTY, self.buckets
        for row in range(OCTAVES + 2):
            buckets[row] = 0


def _row_for(buckets: Integers, top: int, row: int) -> int:
    smallest, least = row, 2048
    for _ in range(OCTAVES):
        owner = buckets[row, BUCKETS] - 1
        if (owner == top) | (owner < 0):
            buckets[row, BUCKETS] = top + 1
            return row
        smallest, least = where(owner % 2048 < least, (row, owner % 2048), (smallest, least))
        row = (row + 1) % OCTAVES
    if top % 2048 <= least:
        return OCTAVES + (top >> 11)
    rest = OCTAVES + ((buckets[smallest, BUCKETS] - 1) >> 11)
    for i in range(BUCKETS):
        buckets[rest, i] += buckets[smallest, i]
        buckets[smallest, i] = 0
    buckets[smallest, BUCKETS] = top + 1
    return smallest


class TimeAverage(Gauge):
    """A statistic of a quantity that holds its value between changes, such as a queue's length.

    - `initial`: its value as each episode begins.
    """

    moments: Floats = Array({"entry": len(_EMPTY)}, _EMPTY, role=Role.TIME_AVERAGE)

    def __init__(self, initial: float = 0.0) -> None:
        self.given = (initial,)

    def fit(self, name: str, ledger: Any) -> None:
        super().fit(name, ledger)
        self.initial = checked(f"the initial value of {name}", real(), self.given[0])

    @property
    def value(self) -> float:
        """Its present value."""
        return self.moments[VALUE]

    def set(self, value: float) -> None:
        """Give it this value from now on."""
        self.move(self._finite(value))

    def add(self, change: float) -> None:
        """Change its value by this much."""
        self.set(self.value + change)

    def move(self, value: float) -> None:
        """Internal: `set`, unchecked. A value that lasted no time is not an extreme."""
        moments, now = self.moments, self._ledger.span[NOW]  # type: ignore[attr-defined]
        if now > moments[SINCE]:
            old = moments[VALUE]
            moments[AREA] += old * (now - moments[SINCE])
            moments[LOWEST] = minimum(old, moments[LOWEST])
            moments[HIGHEST] = maximum(old, moments[HIGHEST])
        moments[VALUE], moments[SINCE] = value, now

    def clear(self) -> None:
        self.move(self.value)
        self.moments[AREA], self.moments[LOWEST], self.moments[HIGHEST] = 0.0, inf, -inf
