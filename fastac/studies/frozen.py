"""Policies that no longer learn, in the form that the loop runs.

A learner's frozen form is the first of these that it has: its own `exploit` method; the greedy
action of its table H; its `act`, with no `update` after it.
"""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.engine.simulation import LEARNER_METHODS, Simulation
from fastac.kernels import actors, eligibility, frozen, loop
from fastac.kernels.parts import Array, Part
from fastac.language.spaces import Space
from fastac.learners.learner import Learner
from fastac.models.task import Task
from fastac.trace.reader import Trace

RESULTS = ("discounted", "total", "duration", "length", "weight", "terminated")
"""What is kept of each episode. `weight` is the discount left at its end."""
_OTHER_STREAMS = 2**129
"""Added to a seed, so that a policy never meets the random numbers that it learned from."""


@dataclass(frozen=True, eq=False)
class Policies:
    """One for each replica: the same compiled `act`, and each one's own arrays."""

    part: Part
    arrays: dict[str, NDArray[Any]]
    """[policy, ...], by path within the part."""
    learner: Learner | None = None
    step: int = 0
    """Where the learner's schedules had got to."""

    @classmethod
    def of_tables(cls, tables: NDArray[Any]) -> "Policies":
        """`tables` is [policy, state], of action positions."""
        table = Array({"state": tables.shape[1]}, integer=True)
        part = Part({"table": table, "act": frozen.look_up, "begin": loop.nothing})
        return cls(part, {"table": np.maximum(tables, 0)})

    @classmethod
    def of_learner(cls, trace: Trace, task: Task, learner: Learner, which: Any) -> "Policies":
        """The policies of the replicas `which`, at the trace's last checkpoint."""
        if is_greedy(trace):
            return cls.of_tables(greedy(trace, which))
        part = learner.part(task, [*LEARNER_METHODS, "exploit"])
        act = part.members.get("exploit", part.members["act"])
        part = dataclasses.replace(part, members={**part.members, "act": act})
        paths = [path for path in trace.state_layout if path.startswith("learner.")]
        _, header, arrays = trace.checkpoint(paths)
        own = {path.removeprefix("learner."): values[which] for path, values in arrays.items()}
        return cls(part, own, learner, header.step)

    @property
    def tables(self) -> NDArray[Any] | None:
        return None if self.learner else self.arrays["table"]

    def chances(self, states: Space, actions: Space) -> NDArray[np.float64] | None:
        """[policy, state, action], for a softmax actor on finite states."""
        actor = self.part.members.get("actor")
        ours = self.part.members["act"] is eligibility.act and isinstance(actor, Part)
        if not (ours and actor and actor.members["act"] is actors.tabular_softmax_act):
            return None
        from scipy.special import softmax

        w = self.arrays["actor.w"].reshape(-1, len(states), len(actions))
        with np.errstate(invalid="ignore"):  # a terminal state's row is all -inf
            return np.nan_to_num(softmax(w, axis=-1))

    def simulation(
        self,
        task: Task,
        seed: int,
        copies: int = 1,
        episodes: int = 0,
        warm_up: int = 0,
        threads: int | None = None,
    ) -> Simulation:
        """At its start, with `copies` replicas of each policy, next to one another."""
        count = len(next(iter(self.arrays.values()), [0]))
        player = _Player(policies=self, episodes=episodes, warm_up=warm_up)
        simulation = Simulation(task, player, count * copies, seed + _OTHER_STREAMS, threads)
        for path, values in self.arrays.items():
            simulation[f"learner.policy.{path}"][:] = np.repeat(values, copies, axis=0)
        simulation.advance(0)
        simulation.done = self.step
        simulation["deadline"][:] += self.step
        return simulation


def is_greedy(trace: Trace) -> bool:
    """Whether the frozen form is a table, which the trace alone is enough to give."""
    model, shape = trace.settings["model"], trace.state_layout.get("learner.H", {}).get("shape")
    return (
        shape == [model["states"], model["actions"]] and "exploit" not in trace.settings["learner"]
    )


def greedy(trace: Trace, which: Any) -> NDArray[Any]:
    """[replica, state]: the first action of greatest H; -1 where there is no action."""
    h = trace.final("learner.H")[which]
    return np.where(h.max(axis=-1) == -np.inf, -1, h.argmax(axis=-1))


class _Player(Learner):
    policies: Policies = dataclasses.field(repr=False)
    episodes: int = 0
    warm_up: int = 0

    @property
    def act(self) -> Any:
        """The function that messages blame for a wrong action."""
        learner: Any = self.policies.learner
        return getattr(learner, "exploit", getattr(learner, "act", frozen.look_up))

    def part(self, task: Any, called: Iterable[str]) -> Part:
        policy = self.policies.part
        members = {name: Array() for name in RESULTS} | {
            "policy": policy,
            # At least three rows, so that every count of episodes has the same kernel.
            "results": Array({"episode": max(self.episodes, 1) + 2, "result": len(RESULTS)}),
            "episode": Array(integer=True),
            "warm_up": float(self.warm_up),
            "start": loop.nothing,
            "begin": frozen.close_episode,
            "act": frozen.act,
            "update": frozen.tally,
        }
        return Part(members, checked=policy.checked)
