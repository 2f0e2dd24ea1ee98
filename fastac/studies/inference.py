"""Tests of paired differences.

If two settings are in truth alike, each pair's difference is as likely to have either sign. So
means are tested by flipping those signs, which is exact for heavy tails, ties and 0/1 data alike.
Student's test would claim too much from a few 0/1 pairs, and nothing once a replica runs away.
"""

import bisect
import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastac.analysis import statistics
from fastac.analysis.statistics import moments
from fastac.kernels.primitives import Floats
from fastac.reports.ranking import Difference

EXACT = 256
"""Up to this many untied pairs, patterns of signs are counted; above, the small ones are normal."""
SUMS = 2**12
"""Undecided sums are kept one by one up to this many, and from then on in the cells of a grid."""
_UNITS = 2.0**47
"""Sums that agree to one part in this many are tied: they differ only by rounding."""

_LADDER = 2.0 ** (np.arange(-4000, 1) / 4)
"""Rungs to search along, from almost nothing up to 1."""


def differences(values: Floats, others: Floats) -> Floats:
    """Two replicas that both diverged are tied."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(values == others, 0.0, values - others)


def mean_difference(pairs: Floats, level: float, comparisons: int) -> Difference:
    """Where a difference is infinite there is no mean, and Wilcoxon's signed ranks are tested."""
    if not np.isfinite(pairs).all():
        from scipy.stats import rankdata  # slow to import, and seldom needed

        untied = pairs[pairs != 0]
        signed = np.sign(untied) * rankdata(np.abs(untied))
        p = min(flip_test(signed) * comparisons, 1.0)
        sign = int(np.sign(signed.sum())) * (p <= level)
        return Difference(math.nan, math.nan, math.nan, p, sign)

    centre, error = moments(pairs)
    if len(pairs) < 2:
        return Difference(centre, math.nan, math.nan, 1.0, 0)
    p = min(flip_test(pairs) * comparisons, 1.0)
    radius = -float(special.stdtrit(len(pairs) - 1, level / comparisons / 2)) * error
    low, high = centre - radius, centre + radius
    # The interval is Student's, but for an end that would contradict the test.
    if p > level:
        return Difference(centre, min(low, 0.0), max(high, 0.0), p, 0)
    if low <= 0 <= high:
        shifts = centre * _LADDER
        rung = bisect.bisect(shifts, level, key=lambda s: flip_test(pairs - s) * comparisons)
        near = float(shifts[max(rung - 1, 0)])
        low, high = (near, high) if centre > 0 else (low, near)
    return Difference(centre, low, high, p, int(np.sign(centre)))


def flip_test(pairs: NDArray[np.number]) -> float:
    """The chance that random signs give a sum at least as far from 0.

    That is twice the chance that a random subset of the sizes adds up to no more than those on
    the losing side do.
    """
    untied = pairs[pairs != 0]
    if not len(untied):
        return 1.0
    untied = np.ldexp(untied, -math.frexp(np.abs(untied).max())[1])  # so that no sum overflows
    lost = min(untied[untied > 0].sum(), -untied[untied < 0].sum())
    sizes = np.sort(np.abs(untied))[::-1]
    # A size above that sum is in no such subset. Set aside, it cannot blur the smaller ones.
    small = sizes[sizes <= lost * (1 + 1 / _UNITS)]
    chance = _at_most(np.floor(small / lost * _UNITS), _UNITS + 1) if lost else 1.0
    return min(math.ldexp(2 * chance, len(small) - len(sizes)), 1.0)


def _at_most(sizes: Floats, limit: float) -> float:
    """The chance that a random subset of whole sizes, largest first, adds up to `limit` or less."""
    sizes = sizes[sizes > 0]
    counted = len(sizes)
    if counted > EXACT:  # the sum is normal from the first size that does not dominate the rest
        modest = np.cumsum(sizes[::-1] ** 2)[::-1] > 30 * sizes**2
        counted = int(np.argmax(np.r_[modest[:EXACT], True]))
    to_come = np.r_[np.cumsum(sizes[::-1])[::-1], 0]

    # What is left of the limit after each subset of the largest sizes, while it may go either way.
    left, chances, sure, taken = np.array([limit]), np.ones(1), 0.0, 0
    while taken < counted and 0 < len(left) <= SUMS:
        left, same = np.unique(np.r_[left - sizes[taken], left], return_inverse=True)
        chances, taken = np.bincount(same, np.r_[chances, chances]) / 2, taken + 1
        first, end = np.searchsorted(left, [0, to_come[taken]])
        sure += chances[end:].sum()
        left, chances = left[first:end], chances[first:end]
    if len(left) and taken < counted:
        left, chances = _on_grid(left, chances, sizes[taken:counted])
    if len(rest := sizes[counted:]):
        # Plus the smallest size: Yates's correction, where the data are 0/1.
        chances = chances * special.ndtr((2 * left - rest.sum() + rest[-1]) / np.linalg.norm(rest))
    return float(sure + chances.sum())


def _on_grid(left: Floats, chances: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """What is left, with its chances, after a random subset of `sizes` too.

    All that is taken away is rounded down, so that a p-value can only come out too large.
    """
    cells, top = 256 * max(len(sizes), 64), left[-1]
    width = max(min(top, top - left[0] + sizes.sum()) / cells, 1.0)
    count = min(int(top / width), cells) + 1
    ways = np.bincount(np.minimum((top - left) / width, count - 1).astype(int), chances, count)
    for shift in (sizes / width).astype(int):
        ways[shift:] += ways[: max(count - shift, 0)]  # NumPy reads overlaps before it writes
    return top - width * np.arange(count), np.ldexp(ways, -len(sizes))


def median_difference(pairs: Floats, level: float, comparisons: int) -> Difference:
    """The sign test and its interval. Ties count against a claim, as they do for a median."""
    ordered, n = np.sort(pairs), len(pairs)
    tails = 2 * comparisons * special.bdtr(np.arange(n + 1), n, 0.5)
    outside = int(np.searchsorted(tails, level, side="right"))
    low, high = (ordered[outside - 1], ordered[-outside]) if outside else (-math.inf, math.inf)
    p = min(float(tails[min((pairs <= 0).sum(), (pairs >= 0).sum())]), 1.0)
    centre = float(statistics.quantiles(ordered, 0.5)[0])
    return Difference(centre, float(low), float(high), p, int(low > 0) - int(high < 0))


def fewest_pairs(level: float, comparisons: int) -> int:
    """With fewer, not even a clean sweep of the pairs can show a difference."""
    return math.ceil(math.log2(2 * comparisons / level))


def is_dominated(values: Floats) -> bool:
    """Whether one replica in fifty makes most of the variance of data that are not mostly tied."""
    if len(values) < 10 or not np.isfinite(values).all() or 2 * len(set(values)) < len(values):
        return False
    distances = np.sort(np.abs(values - np.median(values)))
    squares = (distances / distances[-1]) ** 2
    return bool(squares[-math.ceil(len(values) / 50) :].sum() > 0.9 * squares.sum())
