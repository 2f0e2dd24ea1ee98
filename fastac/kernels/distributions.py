"""From uniform numbers to other laws. A `..._trial` returns a draw, and whether to accept it."""

import math

import numpy as np

from fastac.kernels.maths import exp, log, log1p, log_positive, sin_cos
from fastac.kernels.primitives import Floats, floor, sqrt, where


def normal_pair(u: float, v: float) -> tuple[float, float]:
    """Box and Muller's method."""
    radius = sqrt(-2.0 * log_positive(1.0 - u))
    sin, cos = sin_cos(2 * math.pi * v)
    return radius * cos, radius * sin


def exponential(u: float) -> float:
    """Of mean 1, and never 0."""
    return -log_positive((1.0 - 2.0**-53) - u)


def _ziggurat() -> tuple[Floats, Floats]:
    """Marsaglia and Tsang's (2000) 256 layers of one area under exp(-x): their widths and feet."""
    edge, area = 7.69711747013104972, 0.0039496598225815572
    widths, feet = [area / exp(-edge), edge], [0.0, exp(-edge)]
    while len(widths) < 256:
        feet.append(feet[-1] + area / widths[-1])
        widths.append(-log_positive(feet[-1]))
    return np.array([*widths, 0.0]), np.array([*feet, 1.0])


WIDTHS, FEET = _ziggurat()


def triangular(left: float, mode: float, right: float, u: float) -> float:
    width = right - left
    rising = u * width < mode - left
    reach = sqrt(width * where(rising, u * (mode - left), (1.0 - u) * (right - mode)))
    return where(rising, left + reach, right - reach)


def geometric(p: float, u: float) -> float:
    """How many trials it takes to succeed."""
    return 1.0 if p == 1.0 else floor(log_positive(1.0 - u) / log1p(-p)) + 1.0


def gamma_trial(shape: float, normal: float, u: float) -> tuple[float, bool]:
    """Marsaglia and Tsang (2000), for a shape of 1 or more."""
    d = shape - 1 / 3
    root = 1.0 + 1.0 / sqrt(9.0 * d) * normal
    v, square, u = root * root * root, normal * normal, 1.0 - u
    sure = u < 1.0 - 0.0331 * square * square
    return d * v, sure or log_positive(u) < 0.5 * square + d * (1.0 - v + log(v))


def poisson_by_search(mean: float, u: float) -> int:
    """The likely terms are all taken, since to guess wrongly where the search ends costs more.

    They are those of exp(mean), so with a constant mean they are worked out only once.
    """
    goal, term, total, count = u * exp(mean), 1.0, 1.0, 0
    if mean > 0.25:  # below that, the search nearly always ends at once
        for k in range(1, 13):
            count += goal >= total
            term *= mean * (1 / k)
            total += term
    while goal >= total and count < 60:  # rounding may leave the terms short of it
        count += 1
        term *= mean / count
        total += term
    return count


def poisson_trial(mean: float, u: float, v: float) -> tuple[float, bool]:
    """Hörmann's (1993) transformed rejection with squeeze, for a mean of 10 or more."""
    b = 0.931 + 2.53 * sqrt(mean)
    a = 0.02483 * b - 0.059
    height, sure = 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0)
    edge = 0.5 - abs(u - 0.5)
    count = floor((2.0 * a / edge + b) * (u - 0.5) + mean + 0.43)
    if edge >= 0.07 and v <= sure:
        return count, True
    under = log(v * height / (a / (edge * edge) + b)) <= poisson_log_chance(count, mean)
    return count, under and count >= 0.0


def poisson_log_chance(count: float, mean: float) -> float:
    """Stirling's series at count + 6, where it is good to 2e-9, and then six steps back."""
    n, back = max(count, 0.0) + 6.0, 1.0
    for i in range(6):
        back *= (n - i) / mean
    tail = (1 / 12 - (1 / 360 - 1 / (1260 * n * n)) / (n * n)) / n
    return n * log(mean / n) + (n - mean) + log(back / sqrt(2 * math.pi * n)) - tail


def binomial_by_search(n: float, p: float, u: float) -> float:
    """For p of at most 1/2."""
    count, term, odds = 0.0, exp(n * log1p(-p)), p / (1.0 - p)
    u -= term
    while u >= 0.0 and count < min(n, 60.0):
        count += 1.0
        term *= odds * (n + 1.0 - count) / count
        u -= term
    return count


def binomial_trial(n: float, p: float, u: float, v: float) -> tuple[float, bool]:
    """Hörmann's (1993) BTRS, for p of at most 1/2 and a mean of 10 or more."""
    mean, rest = n * p, n * (1.0 - p)
    spread = sqrt(mean * (1.0 - p))
    b = 1.15 + 2.53 * spread
    a = 0.0248 * b + 0.01 * p - 0.0873
    edge = 0.5 - abs(u - 0.5)
    count = floor((2.0 * a / edge + b) * (u - 0.5) + mean + 0.5)
    if edge >= 0.07 and v <= 0.92 - 4.2 / b:
        return count, True
    # Two Poisson counts, given their sum, are binomial.
    mode = floor((n + 1.0) * p)
    here = poisson_log_chance(count, mean) + poisson_log_chance(n - count, rest)
    top = poisson_log_chance(mode, mean) + poisson_log_chance(n - mode, rest)
    under = log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)) <= here - top
    return count, under and 0.0 <= count <= n
