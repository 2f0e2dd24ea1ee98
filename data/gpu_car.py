"""The mountain car with fastac's cosine. A GPU refuses `math.cos`, whose last bit it cannot match.

fastac run data/gpu_car.py --backend cuda --replicas 1e5 --set keep_episodes=0 -o car.h5
"""

from mountain_car import LEFT, RIGHT, TOP_SPEED, MountainCar, within

import fastac


class GpuCar(MountainCar):
    def step(self, state, action, rng):
        (position, speed), (force,) = state, action
        _, slope = fastac.sin_cos(3 * position)
        speed = within(speed + (force * self.power - self.gravity * slope), -TOP_SPEED, TOP_SPEED)
        position = within(position + speed, LEFT, RIGHT)
        speed = max(speed, 0.0) if position == LEFT else speed
        arrived = position >= self.goal and speed >= 0
        return (position, speed), 100.0 * arrived - 0.1 * force**2, arrived
