"""The `rng` of a model that is being followed: each draw multiplies the rows by its outcomes."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.engine.following.continuous import Interval, Linear, Unknown, drawn_here
from fastac.engine.following.many import Many, Operand, cases, settled, varying
from fastac.engine.following.walk import MOST_ROWS, NEGLIGIBLE, Crowded, Walk
from fastac.kernels.primitives import Floats
from fastac.language.rng import Rng

WHOLE_BINOMIAL = 256
"""Up to this many trials, no outcome of a binomial draw is cut."""


class Law(NamedTuple):
    values: NDArray[np.int64]
    chances: Floats
    cut: float = 0.0
    """The chance of the values that are left out."""


class _Checker(Rng):
    """It draws only to find fault with the parameters, as a run would."""

    def random(self) -> float:
        return 0.5

    standard_normal = standard_exponential = random


_CHECKER = _Checker()


def _between(first: float, end: float) -> NDArray[np.int64]:
    if end - first > MOST_ROWS:
        raise Crowded
    return np.arange(int(first), int(end))


def _by_ratios(mean: float, most: float, ratio: Callable[[Any], Any], whole: bool = False) -> Law:
    """A law on 0, ..., `most` in which ratio(k) is the chance of k over that of k - 1."""
    reach = most if whole else 12 * math.sqrt(mean) + 40  # less than 1e-30 lies further out
    values = _between(max(mean - reach, 0), min(mean + reach, most) + 1)
    ratios, middle = ratio(values[1:]), int(mean) - values[0]
    down, up = np.cumprod(1 / ratios[:middle][::-1])[::-1], np.cumprod(ratios[middle:])
    chances = np.concatenate([down, [1.0], up])
    chances /= chances.sum()
    kept = chances > (0 if whole else NEGLIGIBLE)
    return Law(values[kept], chances[kept], float(chances[~kept].sum()))


def _integers(low: int, high: int | None) -> Law:
    _CHECKER.integers(low, high)
    values = _between(0, int(low)) if high is None else _between(int(low), int(high))
    return Law(values, np.full(len(values), 1 / len(values)))


def _poisson(mean: float) -> Law:
    _CHECKER.poisson(mean)
    return _by_ratios(mean, math.inf, lambda k: mean / k)


def _binomial(n: int, p: float) -> Law:
    _CHECKER.binomial(n, p)
    if p == 1:
        return Law(np.array([int(n)]), np.ones(1))
    return _by_ratios(n * p, n, lambda k: (n + 1 - k) / k * (p / (1 - p)), n <= WHOLE_BINOMIAL)


def _geometric(p: float) -> Law:
    _CHECKER.geometric(p)
    if p == 1:
        return Law(np.ones(1, np.int64), np.ones(1))
    values = _between(1, 2 + math.log(NEGLIGIBLE / p) / math.log1p(-p))
    beyond = np.exp(math.log1p(-p) * np.r_[0, values])
    return Law(values, p * beyond[:-1], float(beyond[-1]))


def _weighted(count: int, *chances: float) -> Law:
    _CHECKER.choice(count, chances)
    # As in a run, the last outcome takes up what rounding leaves over.
    values = np.flatnonzero(weights := np.array(chances, float))
    weights[values[-1]] += (gap := 1 - weights.sum()) * (abs(gap) > 1e-12)
    values = np.flatnonzero(weights > 0)
    return Law(values, weights[values])


class Outcomes(Rng):
    """The draws that it does not name are `Rng`'s own, written in terms of those that it does."""

    def __init__(self, walk: Walk, item: Callable[[Any, Any], Any]) -> None:
        self._walk, self._item = walk, item
        self._law = functools.lru_cache(1 << 16)(lambda law, *parameters: law(*parameters))

    def _draw(self, law: Callable[..., Law], *parameters: Any) -> Any:
        walk = self._walk
        for x in parameters:
            if isinstance(x, Operand) and type(x) is not Many:
                x.settled()

        def multiply() -> Any:
            laws, kinds = cases(walk, self._law, law, *parameters)
            values, chances, cuts = zip(*laws, strict=True)
            sizes = np.array([*map(len, values)])
            index, number = walk.multiply(sizes[kinds])
            if any(cuts):
                walk.lose(walk.rows.chance * np.array(cuts)[kinds])
            if len(laws) > 1:
                number += (np.cumsum(sizes) - sizes)[kinds][index]
            walk.rows = walk.rows.take(index, np.concatenate(chances)[number])
            drawn = varying(walk, np.concatenate(values)[number])
            return drawn if not any(cuts) or walk.prune() else walk.branch([])

        return walk.once(multiply)

    def integers(self, low: int, high: int | None = None) -> Any:
        return self._draw(_integers, low, high)

    def poisson(self, lam: float = 1.0) -> Any:
        return self._draw(_poisson, lam)

    def binomial(self, n: int, p: float) -> Any:
        return self._draw(_binomial, n, p)

    def geometric(self, p: float) -> Any:
        return self._draw(_geometric, p)

    def choice(self, a: Any, p: Any = None) -> Any:
        count = a if (is_count := isinstance(a, int | float)) else len(a)
        if p is None:
            index = self._draw(_integers, count, None)
        else:
            index = self._draw(_weighted, count, *(p.tolist() if isinstance(p, np.ndarray) else p))
        return index if is_count else self._item(a, index)

    def random(self) -> Any:
        return Linear(drawn_here("random"), 0.0, {Interval(self._walk): 1.0}, False)

    def bits(self) -> Any:
        return Unknown(drawn_here("bits"))

    def _noise(self, name: str, mean: Callable[..., Any], *parameters: Any) -> Any:
        """A draw of which only the mean can be used."""

        def checked(*parameters: Any) -> Any:
            getattr(_CHECKER, name)(*parameters)
            return mean(*parameters)

        if any(isinstance(x, Operand) and type(x) is not Many for x in parameters):
            return Unknown(drawn_here(name))
        means, kinds = cases(self._walk, checked, *parameters)
        return Linear(
            drawn_here(name), varying(self._walk, np.array(means, float)[kinds]), {}, True
        )

    def standard_normal(self) -> Any:
        return Linear(drawn_here("normal"), 0.0, {}, True)

    def standard_exponential(self) -> Any:
        return Linear(drawn_here("exponential"), 1.0, {}, True)

    def standard_gamma(self, shape: float) -> Any:
        return self._noise("gamma", float, shape)

    def lognormal(self, mean: float = 0.0, sigma: float = 1.0) -> Any:
        return self._noise("lognormal", lambda m, s: math.exp(m + s * s / 2), mean, sigma)

    def weibull(self, a: float) -> Any:
        return self._noise("weibull", lambda a: math.gamma(1 + 1 / a), a)

    def triangular(self, left: float, mode: float, right: float) -> Any:
        return self._noise("triangular", lambda *corners: sum(corners) / 3, left, mode, right)

    def beta(self, a: float, b: float) -> Any:
        return self._noise("beta", lambda a, b: a / (a + b), a, b)

    def empirical(self, values: Any, cumulative: Any = None) -> Any:
        if cumulative is None:
            return 1.0 * self.choice(values)
        x, below = np.array(settled(values), float), np.array(settled(cumulative), float)
        mean = below[0] * x[0] + np.diff(below) @ (x[1:] + x[:-1]) / 2
        return Linear(drawn_here("empirical"), float(mean), {}, True)
