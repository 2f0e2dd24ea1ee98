"""Statistics across replicas, with 95% intervals. They never leave a replica out.

Replicas lie along the last axis. Infinities keep their rank, and NaN ranks above everything.
`inspect` needs the median and the share, and takes less time in all than SciPy's would to import.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastac.kernels.primitives import Floats

Z = 1.959963984540054
"""The normal quantile of a 95% interval."""


class Statistic(NamedTuple):
    """A median, mean or share, and its 95% interval; NaN ends if there are too few replicas."""

    value: float
    low: float
    high: float


def quantiles(values: ArrayLike, levels: ArrayLike) -> Floats:
    """[level, ...]: as `np.quantile`, which gives NaN beside an infinity."""
    ordered = np.moveaxis(np.sort(np.asarray(values, float), axis=-1), -1, 0)
    position = np.atleast_1d(levels) * (len(ordered) - 1)
    below, above = ordered[np.floor(position).astype(int)], ordered[np.ceil(position).astype(int)]
    part = (position % 1).reshape(-1, *[1] * (ordered.ndim - 1))
    with np.errstate(invalid="ignore"):
        return np.where(below == above, below, (1 - part) * below + part * above)


def median(values: ArrayLike) -> Statistic:
    """With the sign test's interval, which holds for any distribution and needs six values."""
    ordered = np.sort(np.asarray(values, float))
    n, k = len(ordered), np.arange(1, len(ordered) + 1)
    binomial = np.exp(np.r_[0, np.cumsum(np.log((n + 1 - k) / k))] - n * math.log(2))
    outside = int(np.searchsorted(np.cumsum(binomial), 0.025))
    low, high = (ordered[outside - 1], ordered[-outside]) if outside else (math.nan, math.nan)
    return Statistic(float(quantiles(ordered, 0.5)[0]), float(low), float(high))


@cache
def student(freedom: int, risk: float) -> float:
    """What Student's t exceeds with a small chance. The angle of t/√ν has the density cos^(ν−1)."""
    angle = np.linspace(math.pi / 2, 0, 20_001)
    tail = np.r_[0, np.cumsum(np.cos((angle[1:] + angle[:-1]) / 2) ** (min(freedom, 1000) - 1))]
    return math.sqrt(min(freedom, 1000)) * math.tan(np.interp(2 * risk * tail[-1], tail, angle))


def share_interval(share: ArrayLike, count: int) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a share of `count` replicas."""
    p, weight = np.asarray(share, float), Z**2 / count
    centre, radius = p + weight / 2, np.sqrt(weight * (p * (1 - p) + weight / 4))
    low, high = (centre - radius) / (1 + weight), (centre + radius) / (1 + weight)
    return np.where(p == 0, 0.0, low), np.where(p == 1, 1.0, high)


def mean(values: Floats) -> Statistic:
    """With Student's 95% interval."""
    from scipy.special import stdtrit

    if not np.isfinite(values).all():
        return Statistic(sum(np.unique(values[~np.isfinite(values)]).tolist()), math.nan, math.nan)
    centre, error = moments(values)
    radius = -float(stdtrit(len(values) - 1, 0.025)) * error
    return Statistic(centre, centre - radius, centre + radius)


def share(values: Floats) -> Statistic:
    """The mean of 0/1 data, with Wilson's 95% interval."""
    low, high = share_interval(values.mean(), len(values))
    return Statistic(float(values.mean()), float(low), float(high))


def estimator(statistic: str, is_share: bool) -> Callable[[Floats], Statistic]:
    """The "mean" or the "median". Neither exists where some replica has no value."""
    rule = median if statistic == "median" else share if is_share else mean
    return lambda values: Statistic(*[math.nan] * 3) if np.isnan(values).any() else rule(values)


def moments(values: Floats) -> tuple[float, float]:
    """The mean and its standard error. A runaway's square would overflow unscaled."""
    scale = 2.0 ** (math.frexp(np.abs(values).max())[1] - 1)
    scaled = values / scale
    error = float(scaled.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return float(scaled.mean()) * scale, error * scale


def could_be_drawn(counts: Floats, chances: Floats) -> bool:
    """Whether counts[..., outcome] fit these chances, by Chernoff's bound on each."""
    from scipy.special import rel_entr

    sizes = counts.sum(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):  # a terminal state has no draws
        shares = counts / sizes
        surprise = sizes * (rel_entr(shares, chances) + rel_entr(1 - shares, 1 - chances))
    return not (surprise > math.log(1e5 * counts.size)).any()
