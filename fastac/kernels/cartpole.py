"""Kimura and Kobayashi's cart-pole (section 6.1), by explicit Euler steps."""

from fastac.kernels.lanes import fma, where
from fastac.kernels.maths import clip, sin_cos
from fastac.kernels.rule import Frame, Mask, Real, rule

State = tuple[Real, Real, Real, Real]


@rule
def reset(self: Frame, rng: Frame) -> State:
    return 0.0, 0.0, 0.0, 0.0


@rule
def step(
    self: Frame, state: State, action: tuple[Real], rng: Frame
) -> tuple[State, Real, Real, Mask]:
    x, speed, angle, spin = state
    force = clip(action[0], -self.force_limit, self.force_limit)
    sin, cos = sin_cos(angle)
    friction = where(speed > 0.0, self.cart_friction, where(speed < 0.0, -self.cart_friction, 0.0))
    push = (force + (self.moment * spin * spin * sin - friction)) * self.per_mass
    inertia = self.half_length * (4 / 3 - self.pole_mass * self.per_mass * cos * cos)
    angular = fma(-cos, push, self.gravity * sin - self.damping * spin) * (1.0 / inertia)
    linear = fma(-self.moment * self.per_mass * cos, angular, push)

    x, speed = fma(self.dt, speed, x), fma(self.dt, linear, speed)
    angle, spin = fma(self.dt, spin, angle), fma(self.dt, angular, spin)
    failed = (abs(x) > self.track_limit) | (abs(angle) > self.angle_limit)
    return (x, speed, angle, spin), where(failed, -1.0, 0.0), 1.0, failed
