"""What a model's statistics hold, read from its replicas' state by the arrays' roles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats
from fastac.language.parameters import checked, real
from fastac.language.roles import Role
from fastac.models import tallies
from fastac.models.tallies import BUCKET_BITS, BUCKETS, HIGHEST, LOWEST, OCTAVES
from fastac.trace.stored import StoredTrace

STATISTICS = Role.TALLY, Role.HISTOGRAM, Role.TIME_AVERAGE, Role.COUNT, Role.SPAN
"""The roles of the arrays that `read_statistics` reads."""
_UNRESOLVED = 5e-324


@dataclass(frozen=True)
class Observed:
    """A TimeAverage or a Count. Each array has an entry for each replica."""

    role: Role
    weight: Floats
    """The time covered; for a Tally, the number of observations."""
    total: Floats
    lowest: Floats
    highest: Floats

    @property
    def mean(self) -> Floats:
        """For a Count, its total per unit time. NaN where there is no weight."""
        return _ratio(self.total, self.weight)

    def pooled(self) -> "Observed":
        """All the replicas as one."""
        weight, total = (x.sum(keepdims=True) for x in (self.weight, self.total))
        low, high = np.fmin.reduce(self.lowest), np.fmax.reduce(self.highest)
        return Observed(self.role, weight, total, np.array([low]), np.array([high]))


@dataclass(frozen=True)
class Distribution(Observed):
    """A Tally."""

    squares: Floats
    """Of the deviations from the mean, added up."""
    values: Floats
    """[bucket]: the middle of each, rising."""
    counts: NDArray[np.int64]
    """[replica, bucket]"""
    resolution: Floats
    """Nothing is known of the values that are smaller than this, but for their signs."""

    @property
    def std(self) -> Floats:
        return np.sqrt(_ratio(self.squares, self.weight - 1))

    def quantile(self, q: float) -> Floats:
        """The least value with at least this share of the observations at or below it."""
        q = checked("quantile", real(0, 1), q)
        rank = np.maximum(np.ceil(q * self.weight), 1)
        found = self.values[np.argmax(self.counts.cumsum(axis=1) >= rank[:, None], axis=1)]
        found = np.where((found != 0) & (abs(found) < self.resolution), np.nan, found)
        found = np.select([rank == 1, rank == self.weight], [self.lowest, self.highest], found)
        return np.clip(found, self.lowest, self.highest)

    def pooled(self) -> "Distribution":
        whole = super().pooled()
        squares = np.array([np.nansum(self.squares + self.weight * (self.mean - whole.mean) ** 2)])
        counts, resolution = self.counts.sum(0, keepdims=True), self.resolution.max(keepdims=True)
        return replace(self, **vars(whole), squares=squares, counts=counts, resolution=resolution)


def _ratio(a: Floats, b: Floats) -> Floats:
    return np.divide(a, b, out=np.full(len(a), np.nan), where=b > 0)


def read_statistics(
    roles: Mapping[str, Any], array: Callable[[str], NDArray[Any]]
) -> dict[str, Observed]:
    """By their names in the model, such as "tellers.busy".

    `roles` has the role of each path in the state, and `array` gives a path's [replica, ...].
    """
    owners: dict[str, dict[Role, str]] = {}
    for path, role in roles.items():
        if role in STATISTICS:
            owners.setdefault(path.rpartition(".")[0], {})[Role(role)] = path
    # A ledger is a member of the model whose statistics it times.
    spans = {o.rpartition(".")[0] + ".": p[Role.SPAN] for o, p in owners.items() if Role.SPAN in p}
    found: dict[str, Observed] = {}
    for owner, paths in sorted(owners.items()):
        models = [model for model in spans if owner.startswith(model)]
        if Role.SPAN in paths or not models:
            continue
        model, own = max(models, key=len), {role: array(path) for role, path in paths.items()}
        cleared, now = array(spans[model]).T
        if Role.TALLY in own:
            observed: Observed = _distribution(own[Role.TALLY].T, own[Role.HISTOGRAM])
        elif Role.COUNT in own:
            nothing = np.full(len(now), np.nan)
            observed = Observed(Role.COUNT, now - cleared, own[Role.COUNT].copy(), nothing, nothing)
        else:
            observed = _over_time(own[Role.TIME_AVERAGE].T, cleared, now)
        found[owner.removeprefix(model)] = observed
    return found


def stored_statistics(trace: StoredTrace) -> dict[str, Observed]:
    """At the trace's last checkpoint."""
    roles = {p: f["role"] for p, f in trace.state_layout.items() if f.get("role") in STATISTICS}
    return read_statistics(roles, trace.checkpoint([*roles])[2].__getitem__) if roles else {}


def _extremes(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    return np.where(low <= high, low, np.nan), np.where(low <= high, high, np.nan)


def _over_time(moments: Floats, cleared: Floats, now: Floats) -> Observed:
    value, time = moments[tallies.VALUE], now - moments[tallies.SINCE]
    last = np.where(time > 0, value, np.nan)
    extremes = _extremes(np.fmin(moments[LOWEST], last), np.fmax(moments[HIGHEST], last))
    return Observed(
        Role.TIME_AVERAGE, now - cleared, moments[tallies.AREA] + value * time, *extremes
    )


def _distribution(moments: Floats, buckets: NDArray[np.int64]) -> Distribution:
    count, total, squares = moments[[tallies.COUNT, tallies.SUM, tallies.SQUARES]]
    tops = buckets[:, :OCTAVES, BUCKETS] - 1
    replica, row, bucket = np.nonzero(buckets[:, :OCTAVES, :BUCKETS])
    edges = (tops[replica, row] << BUCKET_BITS | bucket) << (52 - BUCKET_BITS)
    middles = (edges + (1 << (51 - BUCKET_BITS))).view(float)
    if not moments[tallies.FRACTION].any():  # up to 128, a bucket holds just one whole number
        middles = np.where(abs(middles) < 2 * BUCKETS, np.trunc(middles), middles)
    values, place = np.unique(np.r_[0, _UNRESOLVED, -_UNRESOLVED, middles], return_inverse=True)
    counts = np.zeros((len(count), len(values)), np.int64)
    np.add.at(counts, (replica, place[3:]), buckets[replica, row, bucket])
    counts[:, place[1:3]] += (rest := buckets[:, OCTAVES:, :BUCKETS].sum(axis=2))
    counts[:, place[0]] += count.astype(np.int64) - counts.sum(axis=1)
    resolution = np.where(rest.any(axis=1), (((tops % 2048).min(axis=1) + 1) << 52).view(float), 0)
    extremes = _extremes(moments[LOWEST], moments[HIGHEST])
    return Distribution(Role.TALLY, count, total, *extremes, squares, values, counts, resolution)
