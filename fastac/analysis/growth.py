"""How a running peak grows: not at all, towards a limit, or like a logarithm, power or exponential.

The kind is read from the peak's rise per unit of log k, which no offset can hide:

    log(rise) = c + a log k + b k

A power has a > 0, a logarithm a = 0, and a peak that settles a < 0. An exponential has b > 0, and
one that is slowing, as on its way to a distant limit, b < 0. The records of a stationary noise are
told apart by their rarity: it sets one between steps j and k with chance 1 − j/k.
"""

import math
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.sampler import last_decade
from fastac.analysis.statistics import median, student
from fastac.kernels.primitives import Floats

RISK = 0.01
"""Of a false claim about any replica of a run."""
FEWEST_RISES = 5
FLAT = 0.02
"""An exponent, or a change in one, that is no larger than this counts as 0."""
SMOOTH = 0.01
"""The scatter of log(rise) below which a peak has no noise to speak of."""


class Kind(StrEnum):
    """The fastest first."""

    OVERFLOWED = auto()
    EXPONENTIAL = auto()
    POWER = auto()
    LOGARITHMIC = auto()
    UNCLEAR = auto()
    """It rises, and may or may not be bounded."""
    SETTLING = auto()
    OCCASIONAL = auto()
    """It rises no more often than the peak of a stationary noise."""
    LEVEL = auto()


GROWING = Kind.EXPONENTIAL, Kind.POWER, Kind.LOGARITHMIC


class Growth(NamedTuple):
    """Both are [replica]."""

    kind: NDArray[Any]
    pace: Floats
    """A power's exponent, a logarithm's rise in a decade, or an exponential's steps to double."""


class _Fit(NamedTuple):
    """Least squares, for each replica."""

    terms: Floats
    """[term, replica]"""
    scatter: Floats
    spread: Floats
    """[term, term]: the covariance of the terms for a scatter of 1."""
    reach: float
    """How many standard errors make a claim safe."""

    @classmethod
    def of(cls, columns: list[Floats], y: Floats, risk: float) -> "_Fit":
        design = np.column_stack([np.ones(len(y)), *columns])
        inverse, freedom = np.linalg.pinv(design), len(y) - design.shape[1]
        terms = inverse @ y
        scatter = np.sqrt(((y - design @ terms) ** 2).sum(axis=0) / freedom)
        return cls(terms, scatter, inverse @ inverse.T, student(freedom, risk))

    def sum(self, *weights: float) -> tuple[Floats, Floats]:
        """Of the terms after the constant, and how far that may be off."""
        w = np.array([0, *weights])
        return w @ self.terms, self.reach * math.sqrt(w @ self.spread @ w) * self.scatter


def _recent(steps: NDArray[Any]) -> slice:
    """The last decade, or more if rows are sparse."""
    return slice(max(min(last_decade(steps), len(steps) - FEWEST_RISES - 2), 0), None)


@np.errstate(all="ignore")
def classify(steps: NDArray[Any], peaks: Floats, among: int = 1) -> Growth:
    """Each replica by itself, from peaks[row, replica] at two or more steps above 0.

    One that was picked for its growth from `among` many must show more, and show it smoothly.
    """
    steps, peaks = steps[_recent(steps)], peaks[_recent(steps)]
    k, risk = steps / steps[-1], RISK / peaks.shape[1] / among
    rose = np.diff(peaks, axis=0) > 0
    kind, pace = _unknown(peaks.shape[1])
    expected, deviation = _records(k[len(k) // 2 :])
    seldom = rose[len(k) // 2 :].sum(axis=0) <= expected + 2.5 * deviation
    kind[seldom & ~rose.all(axis=0) & (peaks[-1] < 1.5 * peaks[0])] = Kind.OCCASIONAL
    kind[~rose.any(axis=0)] = Kind.LEVEL

    # The last half-decade alone shows a growth that a transient or an early peak had covered.
    for rows, alone in ((_thinned(len(k)), False), (np.flatnonzero(k > 0.3), True)):
        found = _shape(k[rows], peaks[:, kind == Kind.UNCLEAR][rows], risk, alone)
        pace[kind == Kind.UNCLEAR], kind[kind == Kind.UNCLEAR] = found.pace, found.kind
    explodes, doubling = _explosion(k, peaks)
    explodes &= (kind == Kind.UNCLEAR) & (among == 1)
    kind[explodes], pace[explodes] = Kind.EXPONENTIAL, doubling[explodes]
    pace[kind == Kind.EXPONENTIAL] *= steps[-1]
    kind[~np.isfinite(peaks[-1])] = Kind.OVERFLOWED
    return Growth(kind, pace)


@np.errstate(all="ignore")
def _together(steps: NDArray[Any], peaks: Floats) -> Growth:
    """The mean peak of replicas that are too noisy to show anything alone, as a random walk is."""
    k, count, recent = steps / steps[-1], peaks.shape[1], _recent(steps)
    expected, deviation = _records(k[recent])
    records = (np.diff(peaks[recent], axis=0) > 0).sum(axis=0).mean()
    # A slowly mixing noise sets somewhat more records than an independent one.
    if count > 1 and records > 1.5 * expected + 3 * deviation / math.sqrt(count):
        mean = peaks.mean(axis=1, keepdims=True)
        for rows in (recent, slice(None)):
            some = _thinned(len(k[rows]))
            found = _shape(k[rows][some], mean[rows][some], RISK, alone=False)
            if found.kind[0] in (Kind.POWER, Kind.LOGARITHMIC):
                return found
    return _unknown(1)


@np.errstate(all="ignore")
def summary(steps: NDArray[Any], peaks: Floats, found: Growth, pool: bool = True) -> dict[str, Any]:
    """The facts, under the keys that docs/reference/findings.md lists."""
    first = _recent(steps).start
    since, before, now = int(steps[first]), peaks[first], peaks[-1]
    power = np.log(now / before) / np.log(steps[-1] / since)
    power = np.where(np.isfinite(now), np.where(now == before, 0.0, power), np.inf)
    facts = {"since_step": since, "before": median(before), "power": median(power)}

    def group(members: NDArray[np.bool_], pace: Floats) -> dict[str, Any]:
        ends = {"before": median(before[members]).value, "now": median(now[members]).value}
        return {"replicas": int(members.sum()), **ends, "pace": median(pace).value}

    each = {kind: found.kind == kind for kind in Kind}
    kinds = {str(kind): group(its, found.pace[its]) for kind, its in each.items() if its.any()}
    facts |= {"replicas": len(now), "kinds": kinds}
    rest = each[Kind.UNCLEAR] | each[Kind.OCCASIONAL] | each[Kind.LEVEL]
    if pool and rest.any() and (mean := _together(steps, peaks[:, rest])).kind[0] in GROWING:
        facts["together"] = {"kind": str(mean.kind[0])} | group(rest, mean.pace)
    return facts


def _unknown(replicas: int) -> Growth:
    return Growth(np.full(replicas, Kind.UNCLEAR, "U11"), np.full(replicas, np.nan))


def _thinned(rows: int) -> NDArray[np.intp]:
    """About ten rises. Wider ones are less noisy."""
    return np.unique(np.linspace(0, rows - 1, 11).round().astype(np.intp))


def _records(k: Floats) -> tuple[float, float]:
    """In how many intervals a stationary noise sets a record: the mean and standard deviation."""
    chance = 1 - k[:-1] / k[1:]
    return chance.sum(), math.sqrt(chance @ (1 - chance))


def _shape(k: Floats, peaks: Floats, risk: float, alone: bool) -> Growth:
    """The kind of each peak that rose in every interval. The last k is 1.

    A stretch that is judged `alone` is too short to show a slowing through noise.
    """
    found = _unknown(peaks.shape[1])
    rises = np.diff(peaks, axis=0) / np.diff(np.log(k))[:, None]
    steady = ((rises > 0) & np.isfinite(rises)).all(axis=0)
    if len(rises) < FEWEST_RISES or not steady.any():
        return found
    y, middle = np.log(rises[:, steady]), np.sqrt(k[1:] * k[:-1])
    x = np.log(middle)
    line, bent = _Fit.of([x], y, risk), _Fit.of([x, middle], y, risk)
    # Steps such as 1/(1000 + k) leave a bend that dies away like 1/k, and foretells no limit.
    shifted = _Fit.of([x, 1 / middle], y, risk)
    a, doubt = line.sum(1)
    b, b_doubt = bent.sum(0, 1)
    latest, latest_doubt = bent.sum(1, middle[-1])
    last = (y[-1] - y[-2]) / (x[-1] - x[-2])

    # Noise may hide a bend, so half of what would prove one is enough to withhold a claim.
    straight = np.abs(b) <= np.maximum(FLAT, np.minimum(b_doubt / 2, 2.5 * b_doubt / bent.reach))
    left = np.abs(shifted.terms[2])
    fading = ~straight & (shifted.scatter < bent.scatter / 2) & (left < 0.1)
    a, doubt = np.where(fading, shifted.sum(1, 0), (a, doubt))
    flat = FLAT + fading * left / 2
    regular = (straight & (b < 2)) | fading
    if alone:
        regular &= np.minimum(bent.scatter, shifted.scatter) < SMOOTH
    power = regular & (a - doubt > flat) & (latest - latest_doubt / 2 > a / 3)
    logarithmic = regular & (np.abs(a) <= flat + doubt / 2) & (doubt < 0.1)
    # log log k has an exponent near -0.1, and no limit.
    settling = (latest + latest_doubt < -0.2) & (last < -0.2) & (not alone)
    # A sum of two powers bends upwards too, but by less, and not in proportion to k.
    marked = (b > 2.5) & (bent.scatter < _Fit.of([x, x * x], y, risk).scatter)
    exact = (b > 0.2) & (bent.scatter < SMOOTH * b / 20) & (np.abs(bent.terms[1] - 1) < 0.05)
    exponential = (b > b_doubt) & (marked | exact) & (last > 0.7 * latest)

    cases = [exponential, power, logarithmic, settling]
    found.kind[steady] = np.select(cases, [*GROWING, Kind.SETTLING], Kind.UNCLEAR)
    decade = np.exp(y[len(y) // 2 :]).mean(axis=0) * math.log(10)
    doubling = math.log(2) / _rate(k, peaks[:, steady], b)
    found.pace[steady] = np.select(cases[:3], [doubling, a, decade], np.nan)
    return found


def _rate(k: Floats, peaks: Floats, b: Floats) -> Floats:
    """The b of a constant plus a multiple of exp(b k), given a rough one.

    A fast exponential does most of an interval's rise near its end, and not at its middle.
    """
    centred = k[1:] - k[1:].mean()
    for _ in range(8):
        at_ends = np.log(np.diff(peaks, axis=0) / -np.expm1(-np.outer(np.diff(k), b)))
        b = centred @ at_ends / (centred @ centred)
    return b


def _explosion(k: Floats, peaks: Floats) -> tuple[NDArray[np.bool_], Floats]:
    """Whether a ragged peak has multiplied ever faster, and the share of the run to double in."""
    rows = np.unique(np.searchsorted(k, [0.3, 0.45, 0.67, 1]))
    if len(rows) < 4:
        rows = np.arange(len(k))[-4:]
    if len(rows) < 4:
        return np.zeros(peaks.shape[1], bool), peaks[0]
    gains = np.diff(np.log(peaks[rows]), axis=0)
    powers = gains / np.diff(np.log(k[rows]))[:, None]
    # One jump, however large, may be a heavy tail's.
    lasting = (gains > math.log(2)).all(axis=0) | (gains[1:] > math.log(30)).all(axis=0)
    lasting &= gains[1] > 0.2 * gains.sum(axis=0)
    faster = powers[2] > 1.2 * (powers[0] + powers[1]) / 2
    doubling = math.log(2) * (1 - k[rows[1]]) / gains[1:].sum(axis=0)
    return lasting & faster & (gains.sum(axis=0) > math.log(1000)), doubling
