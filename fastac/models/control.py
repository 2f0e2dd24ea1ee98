"""Gymnasium's classic control problems, with its observations, rewards and time limits."""

import math
from typing import Any

from fastac.kernels.maths import atan2, clip, sin_cos
from fastac.kernels.primitives import Point
from fastac.language.parameters import parameter, real
from fastac.language.rng import Rng
from fastac.language.spaces import Box, Discrete, Space
from fastac.models.model import Model
from fastac.models.readers.gym import DISCOUNT

Move = tuple[Point, float, float, bool]
LEFT, RIGHT, TOP_SPEED = -1.2, 0.6, 0.07
FALLEN = math.radians(12)
SPIN, TWIST = 4 * math.pi, 9 * math.pi


class Control(Model):
    default_discount = DISCOUNT
    timed = False


class CartPoleV1(Control):
    """Balance a pole by pushing its cart left (0) or right (1). Each step pays 1."""

    name = "gym:CartPole-v1"
    default_time_limit = 500
    reward_bound = 1.0
    states = Box(
        [-2.4, -3, -0.21, -3],
        [2.4, 3, 0.21, 3],
        strict=False,
        names=["position", "speed", "angle", "spin"],
    )
    actions = Discrete(2)

    gravity: float = parameter(9.8, "m/s²")
    force: float = parameter(10.0, "of a push, N")

    def reset(self, rng: Rng) -> Point:
        return tuple(rng.uniform(-0.05, 0.05) for _ in range(4))

    def step(self, state: Point, action: int, rng: Rng) -> Move:
        x, speed, angle, spin = state
        sin, cos = sin_cos(angle)
        push = (self.force * (2 * action - 1) + 0.05 * spin**2 * sin) / 1.1
        angular = (self.gravity * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        x, speed = x + 0.02 * speed, speed + 0.02 * (push - 0.05 * angular * cos / 1.1)
        angle, spin = angle + 0.02 * spin, spin + 0.02 * angular
        return (x, speed, angle, spin), 1.0, 1.0, abs(x) > 2.4 or abs(angle) > FALLEN


class CartPoleV0(CartPoleV1):
    """The same as gym:CartPole-v1, for 200 steps."""

    name = "gym:CartPole-v0"
    default_time_limit = 200


class PendulumV1(Control):
    """Swing a pendulum up and hold it there, with a torque that is too weak to lift it."""

    name = "gym:Pendulum-v1"
    default_time_limit = 200
    terminates = False
    states = Box([-1, -1, -8], [1, 1, 8], names=["cos", "sin", "spin"])
    actions = Box([-2], [2], names=["torque"])

    gravity: float = parameter(10.0, "m/s²")

    def reset(self, rng: Rng) -> Point:
        sin, cos = sin_cos(rng.uniform(-math.pi, math.pi))
        return cos, sin, rng.uniform(-1, 1)

    def step(self, state: Point, action: Point, rng: Rng) -> Move:
        cos, sin, spin = state
        angle, torque = atan2(sin, cos), clip(action[0], -2.0, 2.0)
        cost = angle**2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = clip(spin + 0.05 * (1.5 * self.gravity * sin + 3 * torque), -8.0, 8.0)
        sin, cos = sin_cos(angle + 0.05 * spin)
        return (cos, sin, spin), -cost, 1.0, False


class MountainCarV0(Control):
    """Rock a weak car out of a valley: left (0), coast (1) or right (2). Each step costs 1."""

    name = "gym:MountainCar-v0"
    default_time_limit = 200
    states = Box([LEFT, -TOP_SPEED], [RIGHT, TOP_SPEED], names=["position", "speed"])

    power: float = parameter(0.001, "the speed that a full push adds", real(0))
    gravity: float = parameter(0.0025, "the speed that the steepest slope adds")
    goal: float = parameter(0.5, "the position that ends an episode")

    @property
    def actions(self) -> Space:
        return Discrete(3)

    def reset(self, rng: Rng) -> Point:
        return rng.uniform(-0.6, -0.4), 0.0

    def step(self, state: Point, action: Any, rng: Rng) -> Move:
        state, arrived = self.driven(state, action - 1.0)
        return state, -1.0, 1.0, arrived

    def driven(self, state: Point, force: float) -> tuple[Point, bool]:
        position, speed = state
        speed += force * self.power - self.gravity * sin_cos(3 * position)[1]
        speed = clip(speed, -TOP_SPEED, TOP_SPEED)
        position = clip(position + speed, LEFT, RIGHT)
        if position == LEFT and speed < 0:
            speed = 0.0
        return (position, speed), position >= self.goal and speed >= 0


class MountainCarContinuousV0(MountainCarV0):
    """Rock a weak car out of a valley, with any force from -1 to 1. It costs; the top pays 100."""

    name = "gym:MountainCarContinuous-v0"
    default_time_limit = 999
    actions = Box([-1], [1], names=["force"])

    power = 0.0015
    goal = 0.45

    def step(self, state: Point, action: Point, rng: Rng) -> Move:
        state, arrived = self.driven(state, force := clip(action[0], -1.0, 1.0))
        return state, 100.0 * arrived - 0.1 * force**2, 1.0, arrived


class AcrobotV1(Control):
    """Swing two links above a line, with a torque of -1 (0), none (1) or 1 (2) between them."""

    name = "gym:Acrobot-v1"
    default_time_limit = 500
    reward_bound = 1.0
    states = Box(
        [-1, -1, -1, -1, -SPIN, -TWIST],
        [1, 1, 1, 1, SPIN, TWIST],
        names=["cos_1", "sin_1", "cos_2", "sin_2", "spin_1", "spin_2"],
    )
    actions = Discrete(3)

    def reset(self, rng: Rng) -> Point:
        return _seen(*tuple(rng.uniform(-0.1, 0.1) for _ in range(4)))

    def step(self, seen: Point, action: int, rng: Rng) -> Move:
        """One step of the classical Runge-Kutta method."""
        state: Point = atan2(seen[1], seen[0]), atan2(seen[3], seen[2]), seen[4], seen[5]
        a = _rates(state, action - 1.0)
        b = _rates(_ahead(state, a, 0.1), action - 1.0)
        c = _rates(_ahead(state, b, 0.1), action - 1.0)
        d = _rates(_ahead(state, c, 0.2), action - 1.0)
        state = _ahead(state, _ahead(_ahead(a, d, 1.0), _ahead(b, c, 1.0), 2.0), 0.2 / 6)
        is_up = -sin_cos(state[0])[1] - sin_cos(state[0] + state[1])[1] > 1.0
        return _seen(*state), is_up - 1.0, 1.0, is_up


def _seen(first: float, second: float, spin: float, twist: float) -> Point:
    (sin_1, cos_1), (sin_2, cos_2) = sin_cos(first), sin_cos(second)
    return cos_1, sin_1, cos_2, sin_2, clip(spin, -SPIN, SPIN), clip(twist, -TWIST, TWIST)


def _rates(state: Point, torque: float) -> Point:
    """Of an acrobot's two angles and two spins."""
    first, second, spin, twist = state
    sin, cos = sin_cos(second)
    inertia, coupling, lower = 3.5 + cos, 1.25 + 0.5 * cos, 4.9 * sin_cos(first + second)[0]
    upper = -(0.5 * twist + spin) * twist * sin + 14.7 * sin_cos(first)[0] + lower
    bend = torque + coupling / inertia * upper - 0.5 * spin**2 * sin - lower
    bend /= 1.25 - coupling**2 / inertia
    return spin, twist, -(coupling * bend + upper) / inertia, bend


def _ahead(state: Point, rates: Point, time: float) -> Point:
    return tuple(x + time * rate for x, rate in zip(state, rates, strict=True))
