"""The `rng` that models and learners are handed."""

from collections.abc import Sequence
from math import inf, nan
from typing import Any

from fastac.kernels import distributions, generator
from fastac.kernels.maths import TINY, exp, log_positive
from fastac.kernels.primitives import (
    Floats,
    Integers,
    floor,
    maximum,
    minimum,
    rarely,
    shift_right,
    to_bits,
    where,
)
from fastac.language.blame import Fault
from fastac.language.compiled import Array, Part

LARGEST_MEAN = 1e12
"""Of a Poisson or binomial draw: beyond it, rounding spoils the test for rejection."""
_MOST = 2**63 - 1
Table = Sequence[float] | Floats


def _require(good: bool, draw: str, name: str, value: float, rule: str) -> None:
    if not good:
        raise Fault(f"rng.{draw} was given {name} {value:.12g}; it must {rule}")


def _nonnegative(draw: str, name: str, value: float) -> float:
    _require((value >= 0.0) & (value < inf), draw, name, value, "be finite and at least 0")
    return 1.0 * value


def _positive(draw: str, name: str, value: float) -> float:
    _require((value > 0.0) & (value < inf), draw, name, value, "be finite and above 0")
    return 1.0 * value


def _is_one_in_float32(total: float, terms: Table) -> bool:
    """Whether single precision explains the gap, within what NumPy allows it."""
    low_bits = 0
    for i in range(len(terms)):
        low_bits |= to_bits(1.0 * terms[i]) & (2**29 - 1)
    return (low_bits == 0) & (abs(total - 1.0) <= 3.4e-4)


class Rng(Part):
    """The `rng` that compiled methods are given, which draws from their replica's own stream.

    Its methods have the names and parameters of `numpy.random.Generator`, but each call gives one
    number. A parameter that is out of range stops the run.
    """

    words: Integers = Array({"word": 4}, integer=True)
    spare: float = Array(initial=nan)
    """Internal: normal numbers are made two at a time."""
    ahead: float = Array()
    """Internal: each exponential is drawn a call early, so that no branch waits for its log."""

    def bits(self) -> int:
        a, b, c, counter = self.words
        bits, self.words[:] = generator.sfc64(a, b, c, counter)
        return bits

    def random(self) -> float:
        """A number that is uniform on [0, 1)."""
        return generator.fraction(self.bits())

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """A number that is uniform on [low, high)."""
        return low + _nonnegative("uniform", "high - low =", high - low) * self.random()

    def integers(self, low: int, high: int | None = None) -> int:
        """A whole number from `low` to `high` - 1. Given one number, from 0 to `low` - 1."""
        first, end = (0, int(low)) if high is None else (int(low), int(high))
        count = end - first
        if not (first < end) & (count > 0):
            raise Fault(
                f"rng.integers was given {1.0 * end - first:.12g} numbers to choose from; "
                "it needs from 1 to 2**63 - 1"
            )
        if rarely(count > 2**40):  # a float would favour some of them
            last, draw = _MOST - (_MOST % count + 1) % count, shift_right(self.bits(), 1)
            while draw > last:
                draw = shift_right(self.bits(), 1)
            return first + draw % count
        return first + int(self.random() * count)

    def standard_normal(self) -> float:
        """A normal number with mean 0 and standard deviation 1."""
        value, self.spare = self.spare, nan
        if value != value:
            value, self.spare = distributions.normal_pair(self.random(), self.random())
        return value

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """A normal number with mean `loc` and standard deviation `scale`."""
        return loc + _nonnegative("normal", "scale =", scale) * self.standard_normal()

    def lognormal(self, mean: float = 0.0, sigma: float = 1.0) -> float:
        """A number whose logarithm is normal, with this mean and standard deviation."""
        return exp(mean + _nonnegative("lognormal", "sigma =", sigma) * self.standard_normal())

    def standard_exponential(self) -> float:
        """An exponential time with mean 1."""
        if rarely(self.ahead == 0.0):
            self.ahead = distributions.exponential(self.random())
        value, self.ahead = self.ahead, distributions.exponential(self.random())
        return value

    def exponential(self, scale: float = 1.0) -> float:
        """An exponential time with mean `scale`, which is 1 / rate and may be infinite."""
        _require(scale >= 0.0, "exponential", "scale =", scale, "be at least 0")
        return scale * self.standard_exponential()

    def weibull(self, a: float) -> float:
        """A Weibull time with shape `a` and scale 1."""
        shape = _positive("weibull", "a =", a)
        return exp(log_positive(self.standard_exponential()) / shape)

    def triangular(self, left: float, mode: float, right: float) -> float:
        """A number from `left` to `right`, whose density is a triangle that peaks at `mode`."""
        _nonnegative("triangular", "right - left =", right - left)
        _require(left <= mode <= right, "triangular", "mode =", mode, "lie from left to right")
        return distributions.triangular(1.0 * left, mode, right, self.random())

    def standard_gamma(self, shape: float) -> float:
        """A gamma number with this shape, and scale 1."""
        k, accepted = _nonnegative("gamma", "shape =", shape), False
        value, raised = 0.0, where(k < 1.0, k + 1.0, k)
        while not accepted:
            normal = self.standard_normal()
            value, accepted = distributions.gamma_trial(raised, normal, self.random())
        if k < 1.0:  # the shape was raised by 1, so scale the draw back
            value *= exp(-self.standard_exponential() / maximum(k, TINY))
        return value

    def gamma(self, shape: float, scale: float = 1.0) -> float:
        """A gamma number, whose mean is `shape` times `scale`."""
        return _nonnegative("gamma", "scale =", scale) * self.standard_gamma(shape)

    def beta(self, a: float, b: float) -> float:
        """A beta number, from 0 to 1, whose mean is a / (a + b)."""
        a, b = _positive("beta", "a =", a), _positive("beta", "b =", b)
        small = minimum(a, b) < 1.0
        odds = self.standard_gamma(b + small) / self.standard_gamma(a + small)
        if small:  # scaled back together, since each by itself may underflow
            odds *= exp(self.standard_exponential() / a - self.standard_exponential() / b)
        return 1.0 / (1.0 + odds)

    def poisson(self, lam: float = 1.0) -> int:
        """A Poisson count with mean `lam`."""
        _require(0.0 <= lam <= LARGEST_MEAN, "poisson", "lam =", lam, "be from 0 to 1e+12")
        if lam < 10.0:
            return distributions.poisson_by_search(1.0 * lam, self.random())
        while True:
            count, accepted = distributions.poisson_trial(1.0 * lam, self.random(), self.random())
            if accepted:
                return int(count)

    def binomial(self, n: int, p: float) -> int:
        """The number of successes in `n` trials, each with the chance `p`."""
        whole = (n >= 0) & (n <= LARGEST_MEAN) & (floor(n) == n)
        _require(whole, "binomial", "n =", n, "be a whole number from 0 to 1e+12")
        _require(0.0 <= p <= 1.0, "binomial", "p =", p, "lie in [0, 1]")
        size, rarer = 1.0 * n, minimum(1.0 * p, 1.0 - p)
        if size * rarer < 10.0:
            count = distributions.binomial_by_search(size, rarer, self.random())
        else:
            count, accepted = 0.0, False
            while not accepted:
                u, v = self.random(), self.random()
                count, accepted = distributions.binomial_trial(size, rarer, u, v)
        return int(where(p > 0.5, size - count, count))

    def geometric(self, p: float) -> int:
        """The number of trials up to and with the first success: 1 or more."""
        _require(1e-15 <= p <= 1.0, "geometric", "p =", p, "be from 1e-15 to 1")
        return int(distributions.geometric(1.0 * p, self.random()))

    def interarrival(self, rates: Table, now: float, width: float = 1.0) -> float:
        """The time from `now` to the next arrival of a Poisson process whose rate varies.

        The rate is each of `rates` in turn for `width` units of time, from time 0, over and over.
        """
        width, left = _positive("interarrival", "width =", width), self.standard_exponential()
        if len(rates) == 0:
            raise Fault("rng.interarrival was given no rates")
        periods = floor(_nonnegative("interarrival", "now =", now) / width)
        i, rest = int(periods) % len(rates), maximum((periods + 1.0) * width - now, 0.0)
        time, cycle, seen = 0.0, 0.0, 0
        while (rate := _nonnegative("interarrival", "a rate of", rates[i])) * rest < left:
            time, left, cycle = time + rest, left - rate * rest, cycle + rate * width
            i, rest, seen = where(i + 1 < len(rates), i + 1, 0), width, seen + 1
            if rarely(seen == len(rates)):  # whole cycles go by at once
                if cycle == 0.0:
                    return inf
                cycles = floor(left / cycle)
                time, left = time + cycles * width * seen, maximum(left - cycles * cycle, TINY)
                left = minimum(left, cycle)
        return time + left / rate

    def choice(self, a: Any, p: Table | None = None) -> Any:
        """An entry of `a`, or of range(a): all equally likely, or with the chances `p`."""
        count = a if isinstance(a, int | float) else len(a)
        if count < 1 or int(count) != count:
            raise Fault(f"rng.choice was given {count:.12g} entries to choose from")
        if p is None:
            index = self.integers(int(count))
        else:
            if len(p) != count:
                raise Fault(f"rng.choice was given {len(p)} chances; it needs one for each entry")
            total, index, u = 0.0, 0, self.random()
            for i in range(len(p)):
                index = where((total <= u) & (p[i] > 0), i, index)
                total += _nonnegative("choice", "a chance of", p[i])
            if rarely(not abs(total - 1.0) <= 1e-8) and not _is_one_in_float32(total, p):
                raise Fault(f"rng.choice was given chances that add up to {total:.12g}, not 1")
        return index if isinstance(a, int | float) else a[index]

    def empirical(self, values: Table, cumulative: Table | None = None) -> float:
        """A draw from data.

        Given only `values`, it is one of them. Given the `cumulative` chance of each too, it is
        from the distribution whose CDF joins those points by straight lines.
        """
        if cumulative is None:
            return 1.0 * self.choice(values)
        given, last = "rng.empirical was given", len(values) - 1
        if len(values) != len(cumulative):
            raise Fault(
                f"{given} {len(cumulative)} cumulative chances; it needs one for each value"
            )
        end = 1.0 * cumulative[last]
        if rarely(not abs(end - 1.0) <= 1e-8) and not _is_one_in_float32(end, (end,)):
            raise Fault(f"{given} cumulative chances that end at {cumulative[last]:.12g}, not 1")
        # The search below would step over a fall, so each step also looks at one place in turn.
        i = 1 + self.k % last if last else 0
        before = max(i - 1, 0)
        if not (0 <= cumulative[before] <= cumulative[i] and values[before] <= values[i]):
            raise Fault(f"{given} values or cumulative chances that fall at position {i}")
        u, low, span = self.random(), 0, last
        while span > 1:
            half = span >> 1
            low, span = where(cumulative[low + half] <= u, low + half, low), span - half
        high = min(low + 1, last)
        share = (u - cumulative[low]) / (cumulative[high] - cumulative[low])
        return values[low] + minimum(maximum(share, 0.0), 1.0) * (values[high] - values[low])
