"""Kimura and Kobayashi's linear quadratic regulator, equations 6 and 7."""

from fastac.kernels.maths import clip


def regulate(x: float, action: float, noise: float, limit: float) -> tuple[float, float]:
    """The next state, and the reward."""
    return clip(x + noise + action, -limit, limit), -x * x - action * action
