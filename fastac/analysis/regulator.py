"""Exact answers for Kimura and Kobayashi's (1998) linear-quadratic regulator.

The state moves by x' = x + a + noise, the reward is -x² - a², and the policy draws a from
Normal(w1 x, σ²). Its value is V(x) = -(c x² + d). All of this ignores the truncation of x and a,
which a stable policy all but never meets. Every function broadcasts over its arguments.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastac.kernels.primitives import Floats


def optimal_weight(discount: ArrayLike) -> Floats:
    """The Riccati feedback gain: the best w1, whatever the noise (the paper's equation 8)."""
    gamma = np.asarray(discount, np.float64)
    return 2 / (1 + 2 * gamma + np.sqrt(4 * gamma**2 + 1)) - 1


def curvature(w1: ArrayLike, discount: ArrayLike) -> Floats:
    """c in V(x) = -(c x² + d); infinite where the state grows faster than the discount shrinks."""
    w = np.asarray(w1, np.float64)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        margin = 1 - np.multiply(discount, (1 + w) ** 2)
        return np.where(margin <= 0, np.inf, (1 + w**2) / margin)


def gain(
    w1: ArrayLike, sigma: ArrayLike, discount: ArrayLike = 1.0, noise: ArrayLike = 0.5
) -> Floats:
    """The long-run average reward a step; with a discount, (1 - discount) V(0)."""
    variance = np.square(sigma) + np.square(noise)
    return -(np.square(sigma) + _times(curvature(w1, discount), np.multiply(discount, variance)))


def value(
    w1: ArrayLike, sigma: ArrayLike, discount: ArrayLike, noise: ArrayLike = 0.5, x: ArrayLike = 0.0
) -> Floats:
    """V(x) under a discount below 1, with `noise` the noise's sd; -inf for a runaway policy."""
    level = gain(w1, sigma, discount, noise) / np.subtract(1, discount)
    return level - _times(curvature(w1, discount), np.square(x))


def _times(c: Floats, square: Floats) -> Floats:
    """A state that stays at 0 costs nothing, even under an unstable policy."""
    return np.where(square == 0, 0.0, c) * square
