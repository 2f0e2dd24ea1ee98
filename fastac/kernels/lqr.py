"""Kimura and Kobayashi's linear quadratic regulator, equations 6 and 7."""

from fastac.kernels.maths import clip
from fastac.kernels.rule import Frame, Mask, Real, rule


@rule
def reset(self: Frame, rng: Frame) -> tuple[Real]:
    return (self.start_at,)


@rule
def step(
    self: Frame, state: tuple[Real], action: tuple[Real], rng: Frame
) -> tuple[tuple[Real], Real, Real, Mask]:
    x, a = state[0], clip(action[0], -self.action_limit, self.action_limit)
    moved = x + self.noise * rng.standard_normal() + a
    return (clip(moved, -self.state_limit, self.state_limit),), -x * x - a * a, 1.0, False
