"""From the outputs of an actor's network to an action, and from its advantage back to them.

A head keeps each row's choice. Its noise lasts until `renew`, so that exploration can persist.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from fastac.kernels import algebra, exploration, networks
from fastac.kernels.maths import clip, exp, exp_negative, log
from fastac.kernels.primitives import Floats, Integers, Point, minimum, sqrt
from fastac.kernels.updates import towards
from fastac.language.compiled import Array, Fixed, Part
from fastac.language.rng import Rng
from fastac.language.spaces import Box
from fastac.learners.parts.actors import Unit
from fastac.models.task import Task

Mean = Callable[[Floats], float]
"""Of a number for each row, over the rows that have a step."""

REACH = 3.0
"""An output of 1 stands for so many standard deviations of the recent actions, within their box."""
NARROWEST = -3.0
"""The least log σ, in those units. The greatest is 0.

With less, a step of Adam moves the mean by many σ, and the rewards then say little of the way back.
"""
RAREST, LIFT = 1e-4, 0.01
"""The log of a chance below RAREST joins the entropy, with the weight LIFT.

The entropy's own slope vanishes with the chance, so an action once ruled out would stay so.
"""


class Head(Part):
    outputs: int

    def renew(self, rng: Rng) -> None:
        raise NotImplementedError

    def draw(self, outputs: Floats, state: Any, row: int) -> Any:
        raise NotImplementedError

    def likeliest(self, outputs: Floats, state: Any) -> Any:
        raise NotImplementedError

    def adapt(self, mean_of: Mean, share: float, *last_layers: Floats) -> None:
        """After a rollout. It may change the last layers, so long as their policies stay."""

    def pull(self, outputs: Floats, rows: Integers, advantages: Floats, entropy: float) -> Floats:
        """[row, output]: the gradient of each row's clipped objective plus its entropy bonus."""
        raise NotImplementedError


class Softmax(Head):
    noise: float = Array()

    def __init__(self, task: Task, rows: int) -> None:
        self.outputs, self.allowed = Fixed(len(task.model.actions)), task.available
        self.chosen: Integers = Array({"row": rows}, integer=True)
        self.chance: Floats = Array({"row": rows}, initial=1.0)
        self.chosen_in: Integers = Array({"row": rows}, integer=True)

    def renew(self, rng: Rng) -> None:
        self.noise = rng.random()

    def masked(self, outputs: Floats, state: Any) -> Floats:
        return outputs if self.allowed is None else np.where(self.allowed[state], outputs, -inf)

    def draw(self, outputs: Floats, state: Any, row: int) -> int:
        action, chances = exploration.softmax(self.masked(outputs, state), 1.0, self.noise)
        self.chosen[row], self.chance[row] = action, chances[action]
        if self.allowed is not None:
            self.chosen_in[row] = state
        return action

    def likeliest(self, outputs: Floats, state: Any) -> int:
        return algebra.top(self.masked(outputs, state), 1)[0]

    def pull(self, outputs: Floats, rows: Integers, advantages: Floats, entropy: float) -> Floats:
        pull = np.empty(outputs.shape)
        for i, row in enumerate(rows):
            masked = self.masked(outputs[i], self.chosen_in[row])
            pull[i] = masked - max(masked)
        # Flat, it fills the vectors.
        weights = np.vectorize(exp_negative)(pull.ravel()).reshape(pull.shape)
        for i, row in enumerate(rows):
            chances, action = weights[i] * (1.0 / np.sum(weights[i])), self.chosen[row]
            weight = networks.trusted(advantages[i], chances[action] / self.chance[row])
            lifts = np.where((chances > 0.0) & (chances < RAREST), LIFT, 0.0)
            spreading = lifts - chances * (np.sum(lifts) + outputs[i] - chances @ outputs[i])
            pull[i] = entropy * spreading - weight * chances
            pull[i, action] += weight
        return pull


class Gaussian(Head):
    """The outputs are a mean for each dimension of the action, and then each one's log σ.

    Both are relative to the actions lately taken, so that a wide box costs no precision.
    """

    def __init__(self, actions: Box, rows: int) -> None:
        self.unit, self.dimensions = Unit.of(actions, True), Fixed(len(actions))
        self.outputs = Fixed(2 * len(actions))
        self.noise: Floats = Array({"dimension": len(actions)})
        self.chosen: Floats = Array({"row": rows, "dimension": len(actions)})
        self.log_density: Floats = Array({"row": rows})
        self.middle: Floats = Array({"dimension": len(actions)})
        self.reach: Floats = Array({"dimension": len(actions)}, initial=1.0)
        """These two, and `chosen`, take the action's box as [-1, 1]."""

    def renew(self, rng: Rng) -> None:
        for j in range(self.dimensions):
            self.noise[j] = rng.standard_normal()

    def law(self, outputs: Floats) -> tuple[Floats, Floats, Floats]:
        """The means, the log σ and the σ."""
        log_sigma = np.clip(outputs[self.dimensions :], NARROWEST, 0.0)
        mean = self.middle + self.reach * outputs[: self.dimensions]
        return mean, log_sigma, self.reach * np.vectorize(exp)(log_sigma)

    def adapt(self, mean_of: Mean, share: float, *last_layers: Floats) -> None:
        for j in range(self.dimensions):
            taken = self.chosen[:, j]
            mean = mean_of(taken)
            deviation = sqrt(mean_of((taken - mean) ** 2))
            shift = share * (mean - self.middle[j])
            reach = towards(self.reach[j], clip(REACH * deviation, 1e-6, 1.0), share)
            for weights in last_layers:
                weights[:, j] *= self.reach[j] / reach
                weights[-1, j] -= shift / reach
                weights[-1, self.dimensions + j] += log(self.reach[j] / reach)
            self.middle[j], self.reach[j] = self.middle[j] + shift, reach

    def draw(self, outputs: Floats, state: Any, row: int) -> Point:
        mean, log_sigma, sigma = self.law(outputs)
        self.chosen[row] = mean + sigma * self.noise
        self.log_density[row] = -np.sum(0.5 * self.noise**2 + log_sigma)
        return self.in_box(self.chosen[row])

    def likeliest(self, outputs: Floats, state: Any) -> Point:
        return self.in_box(self.law(outputs)[0])

    def in_box(self, point: Floats) -> Point:
        return tuple(self.unit.centre + self.unit.radius * np.clip(point, -1.0, 1.0))

    def pull(self, outputs: Floats, rows: Integers, advantages: Floats, entropy: float) -> Floats:
        pull = np.empty(outputs.shape)
        for i, row in enumerate(rows):
            mean, log_sigma, sigma = self.law(outputs[i])
            noise = (self.chosen[row] - mean) / sigma
            change = -np.sum(0.5 * noise**2 + log_sigma) - self.log_density[row]
            weight = networks.trusted(advantages[i], exp(minimum(change, 5.0)))
            of_mean, of_sigma = pull[i, : self.dimensions], pull[i, self.dimensions :]
            of_mean[:] = (weight * noise * self.reach - _excess(mean, -1.0, 1.0)) / sigma
            beyond = _excess(outputs[i, self.dimensions :], NARROWEST, 0.0)
            of_sigma[:] = weight * (noise**2 - 1.0) + entropy - beyond
        return pull


def _excess(outputs: Floats, low: float, high: float) -> Floats:
    """Outside its range an output changes nothing, so nothing else would bring it back."""
    return outputs - np.clip(outputs, low, high)
