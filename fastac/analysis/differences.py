"""Tests of paired differences.

If two settings are in truth alike, each pair's difference is as likely to have either sign. So
means are tested by flipping those signs, which is exact for heavy tails, ties and 0/1 data alike.
Student's test would claim too much from a few 0/1 pairs, and nothing once a replica runs away.
"""

import bisect
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastac.analysis import statistics
from fastac.analysis.statistics import moments
from fastac.models.mdp import Floats

EXACT = 256
"""Up to this many untied pairs, all patterns of signs are counted; above, see `_tail`."""
GRADES = 256
"""Sizes are rounded up to so many grades. That ignores their signs, so the test stays exact."""

_LADDER = 2.0 ** (np.arange(-4000, 1) / 4)
"""Rungs to search along, from almost nothing up to 1."""


class Difference(NamedTuple):
    """The interval, `p` and `sign` all allow for the number of comparisons."""

    value: float
    low: float
    high: float
    p: float
    sign: int
    """Of the difference that is shown, or 0 if none is."""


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
    """The chance that random signs give a sum at least as far from 0."""
    untied = pairs[pairs != 0]
    if not len(untied):
        return 1.0
    sizes = np.abs(untied) / np.abs(untied).max()
    losing = untied < 0 if sizes @ np.sign(untied) > 0 else untied > 0
    if len(sizes) > EXACT:
        return min(2 * _tail(sizes, sizes[losing].sum()), 1.0)
    grades = np.maximum(np.ceil(sizes * GRADES), 1).astype(int)
    lost = grades[losing].sum()
    ways = np.zeros(lost + 1)
    ways[0] = 1
    for grade in grades[grades <= lost]:
        ways[grade:] += ways[:-grade]  # NumPy reads overlapping operands before it writes
    return min(2 * float(ways.sum()) / 2.0 ** len(grades), 1.0)


def _tail(sizes: Floats, lost: float) -> float:
    """The chance that a random subset of many sizes, the largest 1, adds up to `lost` or less."""
    # Less the smallest size: Yates's correction, where the data are 0/1.
    excess, variance = sizes.sum() - 2 * lost - sizes.min(), sizes @ sizes
    normal = float(special.ndtr(-excess / math.sqrt(variance)))
    if variance > 30:
        return normal
    # A few sizes dominate, and the normal tail is far too heavy. Chernoff's bound always holds.
    rates = 1e-3 / _LADDER[::-1]
    rung = bisect.bisect(rates, -lost, key=lambda rate: -sizes @ special.expit(-rate * sizes))
    rate = rates[max(rung - 1, 0)]
    exponent = rate * lost + np.log((1 + np.exp(-rate * sizes)) / 2).sum()
    return min(normal, math.exp(min(exponent, 0)))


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
