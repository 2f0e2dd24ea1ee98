"""Has an error fallen, and at a rate that will last? From its slope on log-log axes.

A fall or a bend is claimed only if the replicas agree on it, or if their mean curve is too smooth
for it to be chance. One replica has only the second way.
"""

import math
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.sampler import last_decade
from fastac.analysis.statistics import Statistic, median, student
from fastac.kernels.primitives import Floats

RISK = 0.005
"""Of each way to a false claim. A run has up to three errors, and each has two ways."""
SLOWEST = -0.05
"""A slope above this is no fall to any purpose."""


class Trend(StrEnum):
    NONE = auto()
    """No clear fall."""
    STEADY = auto()
    """A fall along a straight line."""
    ROUGH = auto()
    """A fall too noisy to show whether it bends."""
    UNSETTLED = auto()
    """A fall whose slope is not that of the decade before."""
    TRANSIENT = auto()
    """A fall that bends within the last decade."""


class _Contrast(NamedTuple):
    """A slope, or a difference of two, and how far it may be off."""

    value: float
    doubt: float

    def exceeds(self, least: float) -> bool:
        return abs(self.value) > max(self.doubt, least)

    def is_under(self, most: float) -> bool:
        return abs(self.value) + self.doubt < most


def slopes(steps: Any, values: Floats) -> Floats:
    """[replica]: the least-squares slope of values[row, replica] on log-log axes."""
    with np.errstate(all="ignore"):
        found = _weights(np.log(steps)) @ np.log(values)
    return np.where(np.isfinite(values).all(axis=0), found, np.inf)


def rate(steps: NDArray[Any], errors: Floats) -> dict[str, Any]:
    """The facts on positive errors[row, replica], at two or more steps above 0."""
    first = min(last_decade(steps), len(steps) - 2)
    power = median(slopes(steps[first:], errors[first:]))
    facts = {"since_step": int(steps[first]), "power": power, "trend": Trend.NONE}
    sound = np.isfinite(errors).all(axis=0)
    if not power.value < SLOWEST or not sound.any():
        return facts
    x, y = np.log(steps), np.log(errors[:, sound])
    decade = slice(first, None)
    slope = _contrast(x, y, decade)
    if not (slope.value < 0 and slope.exceeds(0)):
        return facts

    facts["trend"] = Trend.ROUGH
    middle, least = (first + len(x)) // 2, min(0.1, abs(power.value) / 4)
    halves, decades = (slice(middle, None), slice(first, middle + 1)), (decade, slice(first + 1))
    within = _contrast(x, y, *halves) if len(x) - first > 2 else _Contrast(0, math.inf)
    across = _contrast(x, y, *decades) if first else _Contrast(0, math.inf)
    # A slow bend shows first in the difference between whole decades.
    changed = across.exceeds(least) and not within.is_under(least / 2)
    if within.exceeds(0 if changed and within.value * across.value > 0 else least / 2):
        facts |= {"trend": Trend.TRANSIENT} | _change(steps, errors, *halves)
    elif changed:
        facts |= {"trend": Trend.UNSETTLED} | _change(steps, errors, *decades)
    elif within.is_under(least) or (across.is_under(0.25) and abs(across.value) < least):
        facts["trend"] = Trend.STEADY
    if facts["trend"] != Trend.STEADY:  # the interval would be that of a line that is not there
        facts["power"] = Statistic(power.value, math.nan, math.nan)
    return facts


def _weights(x: Floats) -> Floats:
    centred = x - x.mean()
    return np.asarray(centred / (centred @ centred))


def _contrast(x: Floats, y: Floats, rows: slice, less: slice | None = None) -> _Contrast:
    """The slope of y[row, replica] over some rows, less that over others."""
    weights = np.zeros(len(x))
    weights[rows] = _weights(x[rows])
    if less:
        weights[less] -= _weights(x[less])
    each, doubt = weights @ y, math.inf
    if (count := len(each)) > 1:
        doubt = student(count - 1, RISK) * each.std(ddof=1) / math.sqrt(count)
    if count < 6:
        used = slice((less or rows).start, None)
        doubt = min(doubt, _roughness(x[used], y[used].mean(axis=1), weights[used]))
    return _Contrast(float(each.mean()), float(doubt))


def _roughness(x: Floats, y: Floats, weights: Floats) -> float:
    """How far a sum over one curve may be off, if its noise were a random walk about a parabola.

    Noise that forgets sooner does less harm, and one curve cannot show that it does.
    """
    if (freedom := len(x) - 3) < 3:
        return math.inf
    root = np.sqrt(np.diff(x))
    design = np.column_stack([root, root * (x[1:] + x[:-1])])
    moves = np.diff(y) / root
    residual = moves - design @ np.linalg.lstsq(design, moves, rcond=None)[0]
    gain = np.linalg.norm(np.cumsum(weights)[:-1] * root)
    return float(student(freedom, RISK) * gain * math.sqrt(residual @ residual / freedom))


def _change(steps: NDArray[Any], errors: Floats, after: slice, before: slice) -> dict[str, Any]:
    was, now = (median(slopes(steps[rows], errors[rows])).value for rows in (before, after))
    return {"bend": {"step": int(steps[after][0]), "before": was, "after": now}}
