"""What time does to a reward, under a discount of exp(-decay) for each unit."""

import math

from fastac.kernels.maths import exp, polynomial

_MEAN_DECAY = tuple((-1) ** i / math.factorial(i + 1) for i in range(12))


def decay_rate(discount: float) -> float:
    """It is finite even for a discount of 0, so that no time at all loses nothing."""
    return abs(math.log(discount)) if discount else 1e200


def over(decay: float, time: float) -> tuple[float, float]:
    """The discount at the end of a stretch of time, and its mean over the stretch."""
    x = decay * time
    kept = exp(-x)
    # 1 - kept would cancel when x is small, as it is under a discount near 1.
    return kept, polynomial(x, _MEAN_DECAY) if x < 0.25 else (1.0 - kept) / x
