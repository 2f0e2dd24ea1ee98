"""What `rng` can draw, with the names and parameters of `numpy.random.Generator`.

Each draw works on any number of lanes. A bad parameter is a fault, and never keeps a loop going.
"""

import math
from math import inf
from typing import Any

from numba.extending import intrinsic, overload

from fastac.kernels.group import complain, narrow, widen
from fastac.kernels.lanes import any_lane, floor, maximum, minimum, sqrt, where
from fastac.kernels.maths import TINY, exp, log, log_positive
from fastac.kernels.parts import Array, Fault
from fastac.kernels.rule import OPTIONS, Frame, Index, Mask, Real, rule
from fastac.kernels.vector import common, lanes_of, value_type

Table = Frame
LARGEST_MEAN = 1e12
"""Of a Poisson draw: beyond it, rounding spoils the test for rejection."""


@intrinsic
def to_integer(typing: Any, x: Any) -> Any:
    """The whole part of x, in all 64 bits. `to_index` is faster, within its range."""
    result = value_type("i", lanes_of(x))
    return result(x), lambda context, builder, _, values: context.cast(builder, *values, x, result)


@rule
def insist(self: Frame, good: Mask, fault: int, value: Real) -> Real:
    """The value if it is good, else a fault and a harmless 1."""
    complain(self, ~good, fault, value)
    return where(good, 1.0 * value, 1.0)


@rule
def nonnegative(self: Frame, fault: int, value: Real) -> Real:
    return insist(self, (value >= 0.0) & (value < inf), fault, value)


@rule
def uniform(self: Frame, low: Real = 0.0, high: Real = 1.0) -> Real:
    return low + nonnegative(self, self.uniform_width, high - low) * self.random()


@rule
def integers(self: Frame, low: Index, high: Any = None) -> Index:
    """Uniform on low, ..., high - 1; given one number, on 0, ..., low - 1."""
    if high is None:
        first, count = 0 * low, low
    else:
        first, count = low, high - low
    width = insist(self, (count >= 1) & (count <= 2**52), self.integers_count, count)
    return to_integer(first + floor(self.random() * width))


@rule
def normal(self: Frame, loc: Real = 0.0, scale: Real = 1.0) -> Real:
    return loc + nonnegative(self, self.normal_scale, scale) * self.standard_normal()


@rule
def lognormal(self: Frame, mean: Real = 0.0, sigma: Real = 1.0) -> Real:
    """`mean` and `sigma` are those of the logarithm."""
    return exp(mean + nonnegative(self, self.lognormal_sigma, sigma) * self.standard_normal())


@rule
def standard_exponential(self: Frame) -> Real:
    """Each is drawn one call early, so that a branch on it need not wait for the logarithm."""
    if any_lane(self.ahead == 0.0):
        outer = narrow(self, self.ahead == 0.0)
        draw_ahead(self)
        widen(self, outer)
    value = self.ahead
    draw_ahead(self)
    return value


@rule
def draw_ahead(self: Frame) -> None:
    self.ahead = -log_positive((1.0 - 2.0**-53) - self.random())


@rule
def exponential(self: Frame, scale: Real = 1.0) -> Real:
    """`scale` is the mean, not the rate. A rate of 0 makes it infinite: an event that never is."""
    return insist(self, scale >= 0.0, self.exponential_scale, scale) * self.standard_exponential()


@rule
def weibull(self: Frame, a: Real) -> Real:
    """Of shape `a` and scale 1."""
    shape = insist(self, (a > 0.0) & (a < inf), self.weibull_a, a)
    return exp(log_positive(self.standard_exponential()) / shape)


@rule
def triangular(self: Frame, left: Real, mode: Real, right: Real) -> Real:
    width = nonnegative(self, self.triangular_width, right - left)
    peak = insist(self, (left <= mode) & (mode <= right), self.triangular_mode, mode)
    u = self.random()
    rising = u * width < peak - left
    reach = sqrt(width * where(rising, u * (peak - left), (1.0 - u) * (right - peak)))
    return where(rising, left + reach, right - reach)


@rule
def standard_gamma(self: Frame, shape: Real) -> Real:
    """Marsaglia and Tsang (2000). A shape below 1 is raised by 1, and the draw scaled back."""
    k = nonnegative(self, self.gamma_shape, shape)
    d = where(k < 1.0, k + 1.0, k) - 1 / 3
    c = 1.0 / sqrt(9.0 * d)
    value, waiting = d, narrow(self, True)
    while any_lane(waiting):
        outer = narrow(self, waiting)
        x, u = self.standard_normal(), 1.0 - self.random()
        widen(self, outer)
        root = 1.0 + c * x
        v, square = root * root * root, x * x
        value = where(waiting, d * v, value)
        waiting = waiting & (u >= 1.0 - 0.0331 * square * square)
        if any_lane(waiting):
            waiting = waiting & ~(log_positive(u) < 0.5 * square + d * (1.0 - v + log(v)))
    if any_lane(k < 1.0):
        outer = narrow(self, k < 1.0)
        shrunk = value * exp(-self.standard_exponential() / maximum(k, TINY))
        widen(self, outer)
        value = where(k < 1.0, shrunk, value)
    return value


@rule
def gamma(self: Frame, shape: Real, scale: Real = 1.0) -> Real:
    return nonnegative(self, self.gamma_scale, scale) * self.standard_gamma(shape)


@rule
def poisson(self: Frame, lam: Real = 1.0) -> Index:
    mean = insist(self, (lam >= 0.0) & (lam <= LARGEST_MEAN), self.poisson_lam, lam)
    small = mean < 10.0
    count = 0.0
    if any_lane(small):
        outer = narrow(self, small)
        count = poisson_by_search(where(small, mean, 0.0), self.random())
        widen(self, outer)
    if any_lane(~small):
        outer = narrow(self, ~small)
        count = where(small, count, poisson_by_rejection(self, mean))
        widen(self, outer)
    return to_integer(count)


@rule
def poisson_by_search(mean: Real, u: Real) -> Real:
    count, term, k = 0.0, exp(-mean), 0.0
    u -= term
    while any_lane(u >= 0.0) and k < 60.0:  # rounding may leave the terms short of u
        k += 1.0
        count += u >= 0.0
        term *= mean / k
        u -= term
    return count


@rule
def poisson_by_rejection(self: Frame, mean: Real) -> Real:
    """Hörmann's (1993) transformed rejection with squeeze, for a mean of 10 or more."""
    b = 0.931 + 2.53 * sqrt(mean)
    a = 0.02483 * b - 0.059
    height, sure = 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0)
    count, waiting = 0.0, narrow(self, True)
    while any_lane(waiting):
        outer = narrow(self, waiting)
        u, v = self.random() - 0.5, self.random()
        widen(self, outer)
        edge = 0.5 - abs(u)
        count = where(waiting, floor((2.0 * a / edge + b) * u + mean + 0.43), count)
        waiting = waiting & ~((edge >= 0.07) & (v <= sure))
        if any_lane(waiting):
            under = log(v * height / (a / (edge * edge) + b)) <= poisson_log_chance(count, mean)
            waiting = waiting & ~(under & (count >= 0.0))
    return count


@rule
def poisson_log_chance(count: Real, mean: Real) -> Real:
    """Stirling's series at count + 6, where it is good to 2e-9, and then six steps back."""
    n, back = count + 6.0, 1.0
    for i in range(6):
        back *= (n - i) / mean
    tail = (1 / 12 - (1 / 360 - 1 / (1260 * n * n)) / (n * n)) / n
    return n * log(mean / n) + (n - mean) + log(back / sqrt(2 * math.pi * n)) - tail


def size(a: Any) -> Index:
    """Here and in `entry`, a whole number n stands for the table 0, ..., n - 1."""


def entry(a: Any, i: Index) -> Any: ...


@overload(size, jit_options=OPTIONS, strict=False)
def _size(a: Any) -> Any:
    return (lambda a: a) if common(a) else (lambda a: len(a))


@overload(entry, jit_options=OPTIONS, strict=False)
def _entry(a: Any, i: Any) -> Any:
    return (lambda a, i: i) if common(a) else (lambda a, i: a[i])


@rule
def choice(self: Frame, a: Any, p: Any = None) -> Any:
    """An entry of `a`: each as likely as the others, or with the chances `p`."""
    count, u = size(a), self.random()
    complain(self, count < 1, self.choice_count, count)
    if p is None:
        return entry(a, to_integer(u * count))
    complain(self, len(p) != count, self.choice_length, len(p))
    total, index = 0.0, 0
    for i in range(len(p)):
        index = where((total <= u) & (p[i] > 0), i, index)
        total += nonnegative(self, self.choice_chance, p[i])
    complain(self, ~(abs(total - 1.0) <= 1e-8), self.choice_total, total)
    return entry(a, minimum(index, count - 1))


@rule
def empirical(self: Frame, values: Table, cumulative: Any = None) -> Real:
    """One of the observed `values`; or, with `cumulative`, the law whose CDF joins those points."""
    if cumulative is None:
        return 1.0 * self.choice(values)
    last = minimum(len(values), len(cumulative)) - 1
    complain(self, len(values) != len(cumulative), self.empirical_length, len(cumulative))
    complain(self, ~(abs(cumulative[last] - 1.0) <= 1e-8), self.empirical_end, cumulative[last])
    # The search below would step over a fall, so each step also looks at one place in turn.
    i = 1 + self.k % last if last else 0
    before = maximum(i - 1, 0)
    in_order = (cumulative[i] >= cumulative[before]) & (values[i] >= values[before])
    complain(self, ~in_order | (cumulative[before] < 0), self.empirical_order, i)
    u = self.random()
    low, span = 0, last
    while span > 1:
        half = span >> 1
        low, span = where(cumulative[low + half] <= u, low + half, low), span - half
    high = minimum(low + 1, last)
    rise = cumulative[high] - cumulative[low]
    share = minimum(maximum((u - cumulative[low]) / rise, 0.0), 1.0)
    return values[low] + share * (values[high] - values[low])


_AT_LEAST_0 = "it must be finite and at least 0"
_FAULTS = {
    "uniform_width": f"high - low = {{value}}; {_AT_LEAST_0}",
    "integers_count": "{value} numbers to choose from; it needs from 1 to 2**52",
    "normal_scale": f"scale = {{value}}; {_AT_LEAST_0}",
    "lognormal_sigma": f"sigma = {{value}}; {_AT_LEAST_0}",
    "exponential_scale": "scale = {value}; it must be at least 0",
    "weibull_a": "a = {value}; it must be finite and above 0",
    "triangular_width": f"right - left = {{value}}; {_AT_LEAST_0}",
    "triangular_mode": "mode = {value}; it must lie from left to right",
    "gamma_shape": f"shape = {{value}}; {_AT_LEAST_0}",
    "gamma_scale": f"scale = {{value}}; {_AT_LEAST_0}",
    "poisson_lam": f"lam = {{value}}; it must be from 0 to {LARGEST_MEAN:g}",
    "choice_count": "{value} entries to choose from",
    "choice_length": "{value} chances; it needs one for each entry",
    "choice_chance": f"a chance of {{value}}; {_AT_LEAST_0}",
    "choice_total": "chances that add up to {value}, not 1",
    "empirical_length": "{value} cumulative chances; it needs one for each value",
    "empirical_end": "cumulative chances that end at {value}, not 1",
    "empirical_order": "values or cumulative chances that fall at position {value}",
}
_DRAWS = (
    uniform, integers, normal, lognormal, standard_exponential, exponential, weibull, triangular,
    standard_gamma, gamma, poisson, choice, empirical,
)  # fmt: skip

MEMBERS = {
    "ahead": Array(),
    **{draw.__name__: draw for draw in _DRAWS},
    **{name: Fault(f"rng.{name.split('_')[0]} was given {text}") for name, text in _FAULTS.items()},
}
"""What these add to `rng`."""
