"""An experiment is a question, the runs that answer it, a figure, and claims.

A claim is judged twice. Its verdict says whether the paper is right. Its reference range says
whether fastac is: it is where a correct engine lands, whatever the seed and whatever the verdict.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.statistics import Statistic, Z
from fastac.kernels.primitives import Floats
from fastac.reports import style
from fastac.trace.reader import Trace

Traces = Mapping[str, Trace]

LANDMARK: dict[str, Any] = style.REFERENCE | {"linestyle": ":"}
"""A line that is neither an exact value nor a bound."""
ERRORS = 5
"""Standard errors to each side of a reference: hardly any seed fails a correct engine."""


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def has(self, value: float) -> bool:
        return self.low <= value <= self.high


NEARLY_ALL = Range(0.95)
"""The share of runs that stands for a paper's "it works"."""


@dataclass(frozen=True)
class Claim:
    text: str
    """What is claimed, and the number that stands for it."""
    printed: str
    """What the paper has; empty for a question of our own."""
    measured: Statistic
    holds_if: Range
    reference: Range

    @property
    def verdict(self) -> str:
        """It "holds" or "fails" only if the whole interval says so, and is otherwise "unclear"."""
        _, low, high = self.measured
        if self.holds_if.has(low) and self.holds_if.has(high):
            return "holds"
        return "fails" if high < self.holds_if.low or low > self.holds_if.high else "unclear"

    @property
    def in_range(self) -> bool:
        return self.reference.has(self.measured.value)


class Experiment(Protocol):
    """What the module of an experiment has."""

    QUESTION: str
    RUNS: dict[str, dict[str, Any]]
    """Each trace's name, and the arguments of `fastac.run`. Runs of the same name are shared."""

    def claims(self, traces: Traces, /) -> Iterable[Claim]: ...

    def figure(self, traces: Traces, /) -> Figure: ...


def legend_below(drawn: Figure, columns: int) -> None:
    """The first panel's legend, where it hides nothing."""
    entries = drawn.axes[0].get_legend_handles_labels()
    drawn.legend(*entries, loc="outside lower center", ncols=columns, fontsize=8, frameon=False)


def exact(value: float) -> Statistic:
    return Statistic(float(value), float(value), float(value))


def ratio(above: Statistic, below: Statistic) -> Statistic:
    """Of two positive estimates. The interval joins their worst ends, so it errs wide."""
    high = above.high / below.low if below.low > 0 else math.inf
    return Statistic(above.value / below.value, above.low / below.high, high)


def within(centre: float, radius: float) -> Range:
    return Range(centre - abs(radius), centre + abs(radius))


def near(centre: float, sd: float, ours: int, theirs: float, slack: float = 0.0) -> Range:
    """Where our mean of `ours` replicas must lie, given another program's mean of `theirs`.

    For a median, `sd` is its standard error times the root of the count. `slack` is for rounding.
    Where their count is not on record, callers give ours.
    """
    return within(centre, ERRORS * sd * math.sqrt(1 / ours + 1 / theirs) + slack)


def about(measured: Statistic, exact: float) -> Range:
    """Where a mean with this interval must lie, given its exact value."""
    return within(exact, ERRORS * (measured.high - measured.low) / (2 * Z))


def growth_rate(trace: Trace, name: str) -> Floats:
    """[replica]: what a step adds to the logarithm of an array's size, in the second half."""
    steps = trace.step[:]
    middle = int(np.searchsorted(steps, steps[-1] / 2, side="right")) - 1
    first, last = (abs(trace[name][row]).reshape(trace.replicas, -1).max(1) for row in (middle, -1))
    return np.asarray(np.log(last / first) / (steps[-1] - steps[middle]))


def near_share(centre: float, ours: int, theirs: int) -> Range:
    """A count of rare runs is skewed, so a few more are allowed than the normal law would."""
    low, high = near(centre, math.sqrt(centre * (1 - centre)), ours, theirs, 5 / min(ours, theirs))
    return Range(max(low, 0), min(high, 1))
