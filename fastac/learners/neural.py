"""An actor-critic on two small networks.

It acts for `rollout` steps. Its critic then gives each step an advantage, and both networks go over
those steps `passes` times, in mixed order, with a step of Adam after each `batch` of them.
"""

import math
from typing import Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels.primitives import Floats, Integers, maximum, minimum, rarely
from fastac.language.compiled import Array, Fixed, sized
from fastac.language.component import Members, declared
from fastac.language.formula import Formula, schedule
from fastac.language.parameters import count, parameter, real
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.language.spaces import Box, Space
from fastac.learners.learner import NO_COUNTS, Learner, Transition, fading_restarts
from fastac.learners.parts.critic import CHUNK, Critic
from fastac.learners.parts.heads import Gaussian, Head, Softmax
from fastac.learners.parts.network import Network, in_blocks
from fastac.learners.parts.senses import Coverage, Senses, senses_for
from fastac.models.task import Task

MAX_WEIGHTS, MAX_BIASES, MAX_ACTIONS = 20_000, 16_384, 512
MAX_REVISITED = 2**18
"""States. Revisits take 24 bytes for each, in every replica."""
STATE_MEMORY, ACTION_MEMORY = 1e6, 5e4
"""The steps over which the moments of states and of actions are averaged."""


class Neural(Learner):
    """An actor-critic on small networks, for states that have coordinates."""

    name = "neural"

    layers: int = parameter(2, "hidden layers in each network", count(1, 4))
    width: int = parameter(32, "units in each hidden layer", count(1, 256))
    bins: int = parameter(
        None, "of each coordinate, with biases of their own; auto: 128, or 32 on a Box", count(1)
    )
    actor_step: Formula = schedule("Adam's step size for the actor", uses=NO_COUNTS)
    critic_step: Formula = schedule("Adam's step size for the critic", uses=NO_COUNTS)
    entropy: Formula = schedule("the bonus for a random policy", high=math.inf, uses=NO_COUNTS)
    persistence: Formula = schedule(
        "chance of reusing the last step's noise, in a rollout's first half", uses=NO_COUNTS
    )
    passes: Formula = schedule(
        "times over each rollout; auto: 1, but more at first on a Box",
        low=1,
        high=100,
        uses=NO_COUNTS,
    )
    trace_decay: float = parameter(
        None, "λ of the actor's advantages; auto: 0.85 or more", real(0, 1)
    )
    critic_trace_decay: float = parameter(
        None, "λ of the critic's targets; auto: 0.9 or more", real(0, 1)
    )
    weight_decay: float = parameter(0.025, "the share lost at a step, over its size", real(0, 1))
    averaging: float = parameter(6.0, "the frozen policy averages about 1/this of the run", real(1))
    rollout: int = parameter(2048, "steps between bouts of learning", count(CHUNK, 2**13))
    batch: int = parameter(128, "steps in each gradient", count(CHUNK))
    single: bool = parameter(True, "whether its products are in single precision while it learns")

    defaults: ClassVar = {
        "actor_step": "0.004/(1+k/4e5)",
        "critic_step": "0.007/(1+k/6e5)",
        "entropy": "0.15/(1+k/5e5)",
        "persistence": "0.96/(1+k*k/6e10)",
    }

    w: Floats = Array(record=True, peak=True, role=Role.WEIGHTS)
    played: Floats = Array()
    """A running average of `w`, which is what the frozen policy uses."""
    inputs: Floats = Array()
    row: int = Array(integer=True)
    senses: Senses = declared()
    coverage: Coverage = declared()
    actor: Network = declared()
    head: Head = declared()
    critic: Critic = declared()

    def start(self, rng: Rng) -> None:
        self.actor.start(self.w, rng)
        self.critic.network.start(self.critic.v, rng)
        self.played[:] = self.w
        self.head.renew(rng)

    def begin(self, state: Any) -> None:
        self.critic.age = 0.0

    def act(self, state: Any, rng: Rng) -> Any:
        if rng.random() >= self.persistence() or 2 * self.row >= self.rollout:
            self.head.renew(rng)
        self.inputs[self.row] = self.senses.of(state)
        outputs = self.actor.forward(self.actor.kept_rounded(self.w), self.seen(state))[-1][0]
        self.critic.luck.peek(self.row, rng)
        return self.head.draw(outputs, state, self.row)

    def exploit(self, state: Any, rng: Rng) -> Any:
        return self.head.likeliest(self.actor.forward(self.played, self.seen(state))[-1][0], state)

    def _value(self, state: Any) -> float:
        return self.critic.value(self.seen(state))

    def seen(self, state: Any) -> Floats:
        """[1, input]"""
        inputs = np.array(self.senses.of(state), float)[None]
        self.senses.standardise(inputs)
        return inputs

    def update(self, t: Transition, rng: Rng) -> None:
        self.coverage.note(t.state)
        self.critic.note(self.row, t)
        self.row += 1
        if t.truncated or self.row >= self.rollout - 1:
            self.inputs[self.row] = self.senses.of(t.next_state)
            self.row += 1
        if rarely(self.row >= self.rollout - 1):
            self.learn()
            self.critic.stepped[:], self.row = 0, 0

    def learn(self) -> None:
        self.inputs[-1] = self.inputs[self.row - 1]  # if it was left over
        share = maximum(1.0 / (self.critic.rounds + 1), self.rollout / STATE_MEMORY)
        actors, critics = self.actor.layers[0], self.critic.network.layers[0]
        layers = actors.of(self.w), actors.of(self.played), critics.of(self.critic.v)
        self.senses.adapt(self.inputs, share, *layers)
        self.senses.standardise(self.inputs)
        self.critic.judge(self.inputs, self.trace_decay, self.critic_trace_decay)
        for batch in range(int(self.passes() * self.rollout / self.batch)):
            self.learn_from(batch * self.batch)
        last = self.actor.layers[-1]
        self.head.adapt(
            self.critic.mean, self.rollout / ACTION_MEMORY, last.of(self.w), last.of(self.played)
        )

    def learn_from(self, first: int) -> None:
        """One batch, from this place on in the mixed order."""
        w, v = self.actor.rounded(self.w), self.critic.network.rounded(self.critic.v)
        for_actor, for_critic = np.zeros(len(w), w.dtype), np.zeros(len(v), v.dtype)
        for start in range(first, first + self.batch, CHUNK):
            rows, inputs = np.empty(CHUNK, np.int64), np.empty((CHUNK, 2 * self.senses.count))
            for i in range(CHUNK):
                rows[i] = (start + i) * self.stride % self.rows
                inputs[i] = self.inputs[rows[i]]
            self.critic.add_gradient(v, rows, inputs, for_critic)
            self.add_gradient(w, rows, inputs, for_actor)
        self.critic.network.climb(self.critic.v, for_critic, self.critic_step(), self.weight_decay)
        self.actor.climb(self.w, for_actor, self.actor_step(), self.weight_decay)
        share = minimum(self.averaging / self.actor.updates, 1.0)
        in_blocks(_follow, (self.played, self.w), share)

    def add_gradient(self, w: Floats, rows: Integers, inputs: Floats, gradient: Floats) -> None:
        """Of the actor's objective at these rows."""
        activity = self.actor.forward(w, inputs)
        pull = self.head.pull(activity[-1], rows, self.critic.advantage[rows], self.entropy())
        for i, row in enumerate(rows):
            if rarely(self.critic.stepped[row] == 0.0):
                pull[i] = 0.0
        self.actor.backward(w, activity, pull, gradient)

    def automatic(self, task: Task) -> dict[str, Any]:
        """A critic can be trusted soonest where states are finite, and are all that there is.

        It is trusted least with a total, which may all come at the end of a long episode.
        """
        box = isinstance(task.model.states, Box)
        actors, critics = (0.94 if box or task.has_memory else 0.85), 0.9
        if task.total and not (box and task.limit_is_end):
            actors = critics = 0.995
        passes = "1+3/(1+k*k/4e9)" if box else "1"
        decays = {"trace_decay": actors, "critic_trace_decay": critics}
        return {**decays, "passes": passes, "bins": 32 if box else 128}

    def restarts(self, task: Task) -> dict[str, float]:
        """Under a discount the start is what counts, so they come sooner and last longer.

        An average is lost for good in one rare state that the likeliest action never leaves, so
        rare states are revisited. More often than this, and the usual ones are learned less well.
        """
        usual = fading_restarts(task)
        if usual and task.average and task.can_revisit and len(task.model.states) <= MAX_REVISITED:
            return usual | {"restart_fading": 7e5, "revisit": 0.2}
        if not usual or task.discount == 1:
            return usual
        return {"restart": min(max(1 - task.discount, 0.001), 0.03), "restart_fading": 7e5}

    def senses_for(self, states: Space) -> Senses:
        return senses_for(states, self.bins, MAX_BIASES // self.width)

    def actor_for(self, senses: Senses, outputs: int) -> Network:
        sizes = [senses.count, *[self.width] * self.layers, outputs]
        return Network(sizes, self.single, sum(senses.bins))

    def declare(self, task: Task) -> Members:
        actions = task.model.actions
        if self.batch % CHUNK or self.rollout % self.batch:
            raise InputError(
                f"batch = {self.batch} must be a multiple of {CHUNK}, and rollout = {self.rollout} "
                "a multiple of batch."
            )
        if len(actions) > MAX_ACTIONS:
            raise InputError(
                f"{self.name} takes at most {MAX_ACTIONS:,} actions, and {task.model.name} has "
                f"{len(actions):,}. Make them a fastac.Box, or use --learner bounded."
            )
        self.senses, rows = self.senses_for(task.model.states), self.rollout
        self.coverage = Coverage(task.model.states)
        self.head = Gaussian(actions, rows) if isinstance(actions, Box) else Softmax(task, rows)
        self.actor = self.actor_for(self.senses, self.head.outputs)
        # Bins would let the critic fit its noise, and the actor would then follow that.
        sizes = [self.senses.count, *[self.width] * self.layers, 1]
        self.critic = Critic(Network(sizes, self.single), rows, task)
        if (weights := self.actor.size - sum(self.senses.bins) * self.width) > MAX_WEIGHTS:
            raise InputError(
                f"layers = {self.layers} and width = {self.width} give {weights:,} "
                f"weights, which is above the limit of {MAX_WEIGHTS:,}."
            )
        self.w = sized(self.w, {"weight": self.actor.size})
        self.played = sized(self.played, {"weight": self.actor.size})
        self.inputs = sized(self.inputs, {"row": rows, "input": 2 * self.senses.count})
        self.rows = Fixed(rows)  # `rollout`, compiled in so that `%` needs no division
        # Steps of the golden ratio spread every batch evenly over the rollout.
        self.stride = next(n for n in range(int(0.618 * rows), rows) if math.gcd(n, rows) == 1)
        return super().declare(task)


def _follow(played: Floats, w: Floats, share: float) -> None:
    played += share * (w - played)
