"""Whether a simulated statistic has settled, from its means in the slices after the warm-up.

In a settled system the first stretch is like any other. So it has to stand out in two ways: in most
replicas, which rules out luck, and beyond what later stretches do, which rules out a cycle.
"""

import math
from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from fastac.analysis.simulated_run import SLICES, Slices
from fastac.analysis.statistics import student
from fastac.kernels.primitives import Floats

LEVEL = 0.02
"""The most that the chance of a false alarm should be, for all statistics together."""
FIRST_STRETCHES = 30, 12, 5, 2, 1
"""Their lengths, in slices."""
MARGIN = 1.25
"""How many times further from the later mean it has to be than any later stretch."""
BIAS = 0.3
"""In standard errors. A smaller one costs a 95% interval less than one point of its coverage."""
_ROUNDING = 1e-4


class Pattern(StrEnum):
    GROWS = auto()
    """It rises or falls all the way."""
    STARTS = auto()
    """The start has not died away, and moves the mean."""
    STOPS = auto()
    """It comes to rest in all replicas, with all the others, long before the end."""
    SWINGS = auto()
    """It goes up and down with time, in all replicas together. That is no fault."""


class Change(NamedTuple):
    pattern: Pattern
    first: float
    """Its mean early on; for a swing, the least."""
    last: float
    slices: int
    """How many the early mean is of."""


@np.errstate(all="ignore")
def changes_in(statistics: Mapping[str, Slices]) -> dict[str, Change]:
    """Those that change with time, and how. Each is a chance of a false alarm."""
    varied = {n: x for n, x in statistics.items() if x.total.any() and np.isfinite(x.total).all()}
    if stopped := _standstill(varied):
        return stopped
    risk = LEVEL / max(len(varied), 1) / len(FIRST_STRETCHES)
    swings = {name: _swing(own, risk) for name, own in varied.items()}
    is_cyclic = any(swings.values())
    found = {name: _drift(own, risk, is_cyclic) or swings[name] for name, own in varied.items()}
    return {name: change for name, change in found.items() if change}


def _standstill(varied: Mapping[str, Slices]) -> dict[str, Change]:
    """After a busy stretch, a lull that lasts to the end and is far longer than any before it."""
    means = {name: _pooled(own, 1) for name, own in varied.items()}
    moves = {n: ~np.isclose(x, x[-1], _ROUNDING, 0, equal_nan=True) for n, x in means.items()}
    busy = np.flatnonzero(np.any([np.zeros(SLICES, bool), *moves.values()], axis=0))
    *lulls, last = np.diff(np.r_[-1, busy, SLICES]) - 1
    if len(busy) < SLICES // 6 or last < max(SLICES // 12, 3 * (max(lulls) + 1)):
        return {}
    length = int(busy[-1]) + 1
    return {
        name: Change(Pattern.STOPS, float(_pooled(own, length)[0]), float(means[name][-1]), length)
        for name, own in varied.items()
        if moves[name].any() and np.isfinite(means[name][-1])
    }


def _drift(own: Slices, risk: float, is_cyclic: bool) -> Change | None:
    mean = _pooled(own)[0]
    errors = (own.total - mean * own.weight).sum(axis=1) / own.weight.sum(axis=1).mean()
    replicas, floor = len(errors), _ROUNDING * abs(mean)
    error = errors.std(ddof=1) / math.sqrt(replicas) if replicas > 1 else 0.0
    quarters = _pooled(own, SLICES // 4)[:: SLICES // 4]
    rise = quarters[-1] - quarters[0]
    is_steady_rise = abs(rise) > floor and (np.diff(quarters) / rise > 0.08).all()
    grows = Change(Pattern.GROWS, float(quarters[0]), float(quarters[-1]), SLICES // 4)
    if is_steady_rise and _is_a_ramp(own):
        return grows
    # A run of one day may begin in the night. That is no start, if later hours differ as much.
    twelfths = _pooled(own, SLICES // 12)[SLICES // 12 :]
    swing = np.fmax.reduce(twelfths) - np.fmin.reduce(twelfths)
    least = swing if is_cyclic and not is_steady_rise else 0.0
    for length in FIRST_STRETCHES:
        means, rest = _pooled(own, length), _pooled(own.within(slice(length, None)))[0]
        gap, later = means[0] - rest, np.abs(means[max(2 * length, 12) // 2 + length // 2 :] - rest)
        stands_out = abs(gap) > MARGIN * np.nanmax(later, initial=least)
        matters = abs(mean - rest) > max(BIAS * error, floor)
        if stands_out and matters and _in_most(own, length, np.sign(gap), risk):
            # A start that dies away slowly has done most of that by the second quarter.
            if is_steady_rise and (quarters[-1] - quarters[1]) / rise > 0.4:
                return grows
            return Change(Pattern.STARTS, float(means[0]), float(rest), length)
    return None


def _pooled(own: Slices, length: int | None = None) -> Floats:
    """The mean of all replicas in each run of so many slices; by default, in all."""
    window = np.ones(length or own.weight.shape[1])
    weight, total = (np.convolve(x.sum(axis=0), window, "valid") for x in own)
    return total / weight


def _batches(own: Slices, length: int) -> Slices:
    return Slices(*(x.reshape(len(x), -1, length).sum(axis=2) for x in own))


def _in_most(own: Slices, length: int, side: float, risk: float) -> bool:
    """Whether in more replicas than luck allows the first stretch is on this side of later ones.

    It goes by ranks: the means of short stretches are too skewed for Student's test.
    """
    batches = _batches(own, length)
    means = batches.total / batches.weight
    signs = side * np.sign(means[:, :1] - means[:, 1:])
    signs = signs[~np.isnan(signs).all(axis=1)]
    if len(signs) < 2:
        return False
    scores = np.nanmean(signs, axis=1)
    least = math.sqrt(np.nanmean(np.abs(signs)) / 4) if len(scores) > 1 else 0.0
    spread = max(float(scores.std(ddof=1)), least)
    return bool(
        scores.mean() * math.sqrt(len(scores)) > spread * student(len(scores) - 1, risk / 2)
    )


def _is_a_ramp(own: Slices) -> bool:
    """So straight that even one replica shows it. A few have no other test, so less is asked."""
    least = 2.5 if len(own.weight) < 4 else 4.5
    means = _pooled(own, SLICES // 12)[:: SLICES // 12]
    steps = np.diff(means)
    return bool(abs(steps.mean()) * math.sqrt(len(steps)) > least * steps.std(ddof=1))


def _swing(own: Slices, risk: float) -> Change | None:
    """Whether, after the first twelfth, the replicas rise together and fall together."""
    if (replicas := len(own.weight)) < 2:
        return None
    for length in (SLICES // 12, 2):
        weight, total = _batches(own.within(slice(SLICES // 12, None)), length)
        means = total.sum(axis=0) / weight.sum(axis=0)
        errors = ((total - means * weight) / weight.mean(axis=0)).var(axis=0, ddof=1) / replicas
        known = means[np.isfinite(means)]
        if len(known) < 3:
            continue
        reach = student(4 * (replicas - 1), risk / len(known) ** 2) * math.sqrt(
            2 * np.nanmean(errors)
        )
        up, down = known - np.minimum.accumulate(known), np.maximum.accumulate(known) - known
        if min(up.max(), down.max()) > max(reach, _ROUNDING * np.abs(known).max()):
            return Change(Pattern.SWINGS, float(known.min()), float(known.max()), length)
    return None
