"""The rules by which a small network learns."""

import numpy as np

from fastac.kernels.primitives import Floats, sqrt, where
from fastac.kernels.updates import towards

LEAK = 0.01
TRUST = 0.2
"""An action's chance is pushed no further than this share from what it was when it was drawn."""
MOMENTUM, MEMORY = 0.9, 0.999
"""Adam's β₁ and β₂."""


def leaky(totals: Floats) -> Floats:
    """The outputs of leaky rectifiers."""
    leaked = LEAK * totals
    return np.where(totals > leaked, totals, leaked)


def through_leaky(gradient: Floats, outputs: Floats) -> Floats:
    return np.where(outputs > 0.0, gradient, LEAK * gradient)


def flushed(x: float) -> float:
    """0 in place of what would lead to the slow subnormal numbers of float32."""
    return where(abs(x) < 1e-20, 0.0, x)


def moment(old: float, new: float, decay: float) -> float:
    """A running mean. It is dropped before it decays into the slow subnormal numbers."""
    mean = towards(old, new, 1.0 - decay)
    return where(abs(mean) < 1e-200, 0.0, mean)


def second_moment(old: float, slope: float) -> float:
    return moment(old, slope * slope, MEMORY)


def adam(weight: float, mean: float, square: float, step: float, kept: float) -> float:
    """Kingma and Ba's (2015) step uphill, after weight decay has `kept` this share."""
    return kept * weight + step * mean / sqrt(square + 1e-16)


def trusted(advantage: float, ratio: float) -> float:
    """What multiplies ∇ln π in the clipped objective of Schulman and others (2017)."""
    beyond = where(advantage > 0.0, ratio > 1.0 + TRUST, ratio < 1.0 - TRUST)
    return where(beyond, 0.0, advantage * ratio)
