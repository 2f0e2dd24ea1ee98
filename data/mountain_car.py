"""Moore's mountain car with a continuous force, as in Gymnasium's MountainCarContinuous-v0.

fastac run data/mountain_car.py:MountainCar -o car.h5
"""

import math

import fastac

LEFT, RIGHT, TOP_SPEED = -1.2, 0.6, 0.07


def within(x, low, high):
    return min(max(x, low), high)


class MountainCar(fastac.Model):
    """A car too weak to climb the hill must rock to and fro. Force costs; the top pays 100."""

    states = fastac.Box([LEFT, -TOP_SPEED], [RIGHT, TOP_SPEED])
    actions = fastac.Box([-1.0], [1.0])
    default_discount = 0.99
    default_time_limit = 999

    power: float = 0.0015
    gravity: float = 0.0025
    goal: float = 0.45

    def tuning(self, learner, paper):
        """With little noise the actor learns to stand still before it ever finds the top."""
        if learner != "eligibility":
            return {}
        return {"sigma_floor": 0.6, "actor_step": 0.001, "bias": False, "scale_error": True}

    def reset(self, rng):
        return rng.uniform(-0.6, -0.4), 0.0

    def step(self, state, action, rng):
        position, speed = state
        (force,) = action
        speed += force * self.power - self.gravity * math.cos(3 * position)
        speed = within(speed, -TOP_SPEED, TOP_SPEED)
        position = within(position + speed, LEFT, RIGHT)
        if position == LEFT and speed < 0:
            speed = 0.0
        arrived = position >= self.goal and speed >= 0
        return (position, speed), 100.0 * arrived - 0.1 * force**2, arrived
