"""A statistic of many replicas together, with 95% intervals from how they differ."""

import math
from functools import cached_property

import numpy as np

from fastac.analysis.gauges import Distribution, Observed
from fastac.analysis.statistics import Statistic, student
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role
from fastac.models.tallies import BUCKETS

_ROUNDS = 3
_KINDS = {Role.TALLY: "tally", Role.TIME_AVERAGE: "time average", Role.COUNT: "rate"}


@np.errstate(all="ignore")
def pooled_mean(totals: Floats, weights: Floats) -> Statistic:
    """Student's interval for a ratio, stretched to the side on which the replicas have a tail.

    Queues are skewed: a few replicas that miss the rare long spells look both low and certain.
    The stretch is the first term of the Cornish-Fisher series for Student's t, and half as much
    again, as a small sample understates its skew.
    """
    count, mean = len(totals), float(totals.sum() / weights.sum())
    if np.count_nonzero(weights) < 2 or not math.isfinite(mean):
        return Statistic(mean, math.nan, math.nan)
    deviations = (totals - mean * weights) / weights.mean()
    if (size := float(np.abs(deviations).max())) <= 1e-14 * abs(mean):
        return Statistic(mean, mean, mean)
    deviations /= size
    spread, t = float(deviations.std(ddof=1)), student(count - 1, 0.025)
    skew = float(np.sum((deviations / spread) ** 3)) * count / max((count - 1) * (count - 2), 1)
    error, lean = size * spread / math.sqrt(count), skew * (2 * t * t + 1) / (4 * math.sqrt(count))
    return Statistic(mean, mean - (t - min(lean, 0)) * error, mean + (t + max(lean, 0)) * error)


class Summary:
    """One statistic of a simulation, over all its replicas."""

    def __init__(self, observed: Observed) -> None:
        self.observed, found = observed, pooled_mean(observed.total, observed.weight)
        self.kind = _KINDS[observed.role]
        """What it is: "tally", "time average" or "rate"."""
        self.mean = found.value
        """The mean of a Tally's observations, a TimeAverage's mean, or a Count per unit time."""
        self.low = found.low
        """The lower end of the mean's 95% interval. With one replica it is NaN."""
        self.high = found.high
        """Its upper end."""
        self.lowest = float(self._all.lowest[0])
        """The least value in any replica; NaN for a Count."""
        self.highest = float(self._all.highest[0])
        """The greatest."""
        if self.low < 0 and (observed.total >= 0).all() and not self.lowest < 0:
            self.low = 0.0

    @cached_property
    def _all(self) -> Observed:
        return self.observed.pooled()

    @property
    def _tally(self) -> Distribution:
        if not isinstance(self._all, Distribution):
            raise InputError(f"only a Tally has a spread and quantiles, and this is a {self.kind}.")
        return self._all

    @property
    def by_replica(self) -> Floats:
        """[replica]: each one's own mean."""
        return self.observed.mean

    @property
    def count(self) -> float:
        """How many observations a Tally has in the average replica, or a Count's total there."""
        if self.observed.role is Role.TIME_AVERAGE:
            raise InputError("a time average has no count.")
        is_tally = self.observed.role is Role.TALLY
        return float((self.observed.weight if is_tally else self.observed.total).mean())

    @property
    def std(self) -> float:
        """The standard deviation of a Tally's observations."""
        return float(self._tally.std[0])

    def quantile(self, q: float) -> float:
        """The value that the share `q` of a Tally's observations do not exceed."""
        return float(self._tally.quantile(q)[0])

    def quantile_interval(self, q: float) -> tuple[float, float]:
        """The 95% interval of `quantile(q)`, as its two ends."""
        # Woodruff's: the interval for the share below the quantile, turned into values. An end
        # moves on out while the share there is less certain still. It is then that of its bucket,
        # so the interval allows for the histogram's rounding too.
        whole, value, each = self._tally, self.quantile(q), self.observed
        assert isinstance(each, Distribution)
        if math.isnan(value) or np.count_nonzero(each.weight) < 2:
            return math.nan, math.nan

        def end(side: int) -> float:
            found = value
            for _ in range(_ROUNDS):
                at = int(np.abs(whole.values - found).argmin()) + (side > 0)
                share = pooled_mean(each.counts[:, :at].sum(axis=1).astype(float), each.weight)
                reach = share.value - (share.low if side > 0 else share.high)
                further = self.quantile(min(max(float(q) + reach, 0), 1))
                found = side * max(side * further, side * found)
            return found + side * _rounding(found)

        return max(end(-1), self.lowest), min(end(1), self.highest)

    def __repr__(self) -> str:
        interval = (
            "" if math.isnan(self.low) else f", 95% interval {self.low:.6g} to {self.high:.6g}"
        )
        return f"<{self.kind}: mean {self.mean:.6g}{interval}>"


def _rounding(middle: float) -> float:
    """Half a bucket's width. Small whole numbers have one each, and no other middle is whole."""
    if middle.is_integer() and abs(middle) < 2 * BUCKETS:
        return 0.0
    return math.ldexp(1 / (4 * BUCKETS), math.frexp(middle)[1])
