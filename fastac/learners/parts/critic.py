"""A network's estimate of the values, and from it each recent step's advantage.

    δ = r − level · cost + γ V(x') − V(x)

Under average reward `level` is the gain, and a step's cost is its time. Otherwise the values are
level + V, and the cost is 1 − γ. Either way V stays centred on 0 and near `spread` in size, so the
network learns the same whatever the rewards' units or origin.

A total that a time limit ends depends on the episode's age, which the state may not show. There the
values are level · (1 − timed_out · age / limit) + V.
"""

import numpy as np

from fastac.kernels.algebra import long_inner
from fastac.kernels.networks import moment
from fastac.kernels.primitives import Floats, Integers, maximum, minimum, sqrt, where
from fastac.kernels.updates import towards
from fastac.language.compiled import Array, Part
from fastac.language.roles import Role
from fastac.learners.learner import Transition
from fastac.learners.parts.luck import Luck
from fastac.learners.parts.network import Network
from fastac.models.task import Task

CHUNK = 64
"""Rows that go through a network together: enough to share its chores, and few for the cache."""
MEMORY = 12_800
"""The steps over which levels and spreads are averaged."""


class Critic(Part):
    """Its arrays have a row for each state met since it last learned, in order.

    Where a stretch is cut short, one more row holds the state that it reached, and no step.
    """

    rounds: int = Array(integer=True)
    steps: float = Array()
    """The rows that have one."""
    spread: float = Array(peak=True)
    mean_cost: float = Array()
    mean_square: float = Array()
    """Of the advantages."""

    age: float = Array()
    timed_out: float = Array(initial=1.0)
    """The share of recent episodes that met the time limit. To the others, age is nothing."""

    def __init__(self, network: Network, rows: int, task: Task) -> None:
        self.network, self.luck = network, Luck(rows, network.layers[-1].inputs)
        self.average = task.average
        self.limit = float(task.limit) if task.limit_is_end else None
        self.v: Floats = Array({"critic_weight": self.network.size}, record=True, peak=True)
        self.level: float = Array(record=True, peak=True, role=Role.GAIN if self.average else None)
        self.stepped: Floats = Array({"row": rows})
        self.reward: Floats = Array({"row": rows})
        self.cost: Floats = Array({"row": rows})
        self.discount: Floats = Array({"row": rows})
        self.target: Floats = Array({"row": rows})
        self.advantage: Floats = Array({"row": rows})

    def note(self, row: int, t: Transition) -> None:
        self.stepped[row], self.reward[row], self.discount[row] = True, t.reward, t.discount
        self.cost[row] = t.elapsed if self.average else 1.0 - t.discount
        if self.limit is not None:
            self.age += 1
            left = 1.0 - self.timed_out * (self.age / self.limit)
            self.cost[row] = self.timed_out / self.limit + self.cost[row] * left
            if t.discount == 0.0:
                self.timed_out = moment(self.timed_out, float(self.age >= self.limit), 0.95)

    def value(self, inputs: Floats) -> float:
        """Of one row of inputs."""
        relative = self.spread * self.network.forward(self.v, inputs)[-1][0, 0]
        return relative if self.average else relative + self.level

    def judge(self, inputs: Floats, decay: float, own_decay: float) -> None:
        """Fill in `target` and `advantage`, from λ-returns with these λ for actor and critic."""
        self.rounds += 1
        self.steps = long_inner(self.stepped, self.stepped)
        share = maximum(1.0 / self.rounds, minimum(len(inputs) / MEMORY, 1.0))
        self.mean_cost = towards(self.mean_cost, self.mean(self.cost), share)
        if self.rounds == 1:
            self._raise_level(self.mean(self.reward))
        v = self.network.rounded(self.v)
        chunks, following = inputs.reshape(-1, CHUNK, inputs.shape[1]), 0.0
        for chunk in range(len(chunks) - 1, -1, -1):
            following = self._errors(v, chunk * CHUNK, chunks[chunk], following)
        self._raise_level(share * self.mean(self.advantage))
        advantage = correction = 0.0
        for row in range(len(inputs) - 1, -1, -1):
            error, discount = self.advantage[row], self.stepped[row] * self.discount[row]
            advantage = error + discount * decay * advantage
            correction = error + discount * own_decay * correction
            self.advantage[row], self.target[row] = advantage, self.target[row] + correction
        self._rescale(share)
        self.advantage -= self.mean(self.advantage)
        self.mean_square = towards(self.mean_square, self.mean(self.advantage**2), share)
        # Until rewards first differ, the errors are only rounding, which must not steer the actor.
        rounding = 1e-13 * self.level * self.mean_cost
        self.advantage /= sqrt(self.mean_square + rounding**2 + 1e-290)

    def _errors(self, v: Floats, first: int, inputs: Floats, following: float) -> float:
        """Put these rows' values in `target` and δ in `advantage`, given the next row's value."""
        activity, errors = self.network.forward(v, inputs), np.empty(len(inputs))
        features = activity[-2].astype(float)
        luck = self.luck.of(first, features)
        for i in range(len(inputs) - 1, -1, -1):
            row, value = first + i, self.spread * activity[-1][i, 0]
            earned = self.reward[row] - self.level * self.cost[row] - luck[i]
            errors[i] = self.stepped[row] * (earned + self.discount[row] * following - value)
            self.advantage[row], self.target[row], following = errors[i], value, value
        self.luck.learn(first, features, errors)
        return following

    def mean(self, values: Floats) -> float:
        """Over the rows that have a step."""
        return long_inner(self.stepped, values) / self.steps

    def _raise_level(self, error: float) -> None:
        """By what would take this much off the mean error."""
        self.level += where(self.mean_cost > 0.0, error / maximum(self.mean_cost, 1e-290), 0.0)

    def _rescale(self, share: float) -> None:
        """Centre and scale the targets, and keep the values as they are (van Hasselt, 2016)."""
        shift = share * self.mean(self.target)
        self.target -= shift
        variance = self.mean(self.target**2)
        spread = sqrt(towards(self.spread**2 + shift**2, variance, share) + 1e-290)
        last = self.network.layers[-1].of(self.v)
        if self.rounds > 1:
            last *= self.spread / spread
            last[-1] -= shift / spread
        self.level += 0.0 if self.average else shift
        self.spread = spread
        self.target /= spread

    def add_gradient(self, v: Floats, rows: Integers, inputs: Floats, gradient: Floats) -> None:
        """Of minus half the squared errors at these rows."""
        activity = self.network.forward(v, inputs)
        pull = self.stepped[rows] * (self.target[rows] - activity[-1][:, 0])
        self.network.backward(v, activity, pull[:, None], gradient)
