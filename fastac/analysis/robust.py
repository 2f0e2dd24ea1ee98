"""Statistics across replicas that a runaway cannot move, and that never leave one out.

Replicas lie along the last axis. Infinities keep their rank, and NaN ranks above everything.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastac.models.mdp import Floats

Z = 1.959963984540054
"""The normal quantile of a 95% interval."""


class Estimate(NamedTuple):
    """A median or a share, and its 95% interval; NaN ends if there are too few replicas for one."""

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


def median(values: ArrayLike) -> Estimate:
    """With the sign test's interval, which holds for any distribution and needs six values."""
    ordered = np.sort(np.asarray(values, float))
    n, k = len(ordered), np.arange(1, len(ordered) + 1)
    binomial = np.exp(np.r_[0, np.cumsum(np.log((n + 1 - k) / k))] - n * math.log(2))
    outside = int(np.searchsorted(np.cumsum(binomial), 0.025))
    low, high = (ordered[outside - 1], ordered[-outside]) if outside else (math.nan, math.nan)
    return Estimate(float(quantiles(ordered, 0.5)[0]), float(low), float(high))


def share_interval(share: ArrayLike, count: int) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a share of `count` replicas."""
    p, weight = np.asarray(share, float), Z**2 / count
    centre, radius = p + weight / 2, np.sqrt(weight * (p * (1 - p) + weight / 4))
    low, high = (centre - radius) / (1 + weight), (centre + radius) / (1 + weight)
    return np.where(p == 0, 0.0, low), np.where(p == 1, 1.0, high)
