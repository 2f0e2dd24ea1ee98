"""A learner for the regulator that adds up its updates and applies none."""

import dataclasses
from typing import Any

import numpy as np

from fastac.analysis import regulator
from fastac.kernels.parts import Array
from fastac.language.parameters import parameter
from fastac.language.spaces import Box
from fastac.learners.eligibility import Eligibility
from fastac.models.task import Task


class Frozen(Eligibility):
    """With an actor step of 1, `total` is the sum of δ·D. A critic step of 0 freezes J too."""

    lane_safe = True

    critic_scale: float = parameter(0.0, "J starts at this multiple of the policy's exact value")

    learn = Eligibility.update

    def declare(self, task: Task) -> dict[str, Any]:
        members, states = super().declare(task), task.model.states
        assert isinstance(states, Box)
        edges = np.linspace(states.low[0], states.high[0], self.boxes + 1)
        w1, sigma = self.initial[0], 1 / (1 + np.exp(-self.initial[1]))
        value = regulator.value(w1, sigma, task.discount, x=(edges[:-1] + edges[1:]) / 2)
        return members | {
            "J": dataclasses.replace(members["J"], initial=self.critic_scale * value),
            "total": Array({"weight": (1, 2)}, record=True, swept=True),
        }

    def update(self: Any, transition: Any, rng: Any) -> None:
        self.learn(transition, rng)
        for i in range(len(self.total)):
            self.total[i] += self.actor.w[i] - self.initial[i]
            self.actor.w[i] = self.initial[i]
