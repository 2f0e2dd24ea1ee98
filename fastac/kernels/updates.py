"""The update rules. `target` is the reward, plus what the next state is worth."""

from fastac.kernels.maths import clip
from fastac.kernels.primitives import fma, maximum, minimum, where

MEMORY = 1e4
"""The steps over which the size of an error is averaged."""


def towards(value: float, target: float, step: float) -> float:
    return fma(step, target - value, value)


def bounded(
    h: float, j: float, target: float, greedy: bool, alpha: float, beta: float
) -> tuple[float, float]:
    """Gosavi (2014), steps 3 and 4: the actor always moves, the critic only if it was greedy."""
    return towards(h, target, alpha), where(greedy, towards(j, target, beta), j)


def classical(h: float, error: float, alpha: float, limit: float) -> tuple[float, bool]:
    """Gosavi (2014), equation 2: the actor adds up the critic's errors, up to a limit."""
    h = fma(alpha, error, h)
    return clip(h, -limit, limit), abs(h) > limit


def mean_square(mean: float, error: float, k: int) -> float:
    """Of the errors up to step k, or of about the last MEMORY."""
    # The floor keeps 0/0 and the slow subnormal numbers away while no reward has been met.
    return maximum(1e-290, towards(mean, error * error, 1.0 / minimum(1.0 * k, MEMORY)))
