"""Policies that no longer learn, in the form that the loop runs.

A learner's frozen form is the first of these that it has: its own `exploit` method; the greedy
action of a table whose role says so; its `act`, with no `update` after it.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.learning_run import LearningRun, chances_of, with_roles
from fastac.compiler.layout import Layout
from fastac.engine import settings
from fastac.engine.poll import ask, is_certain
from fastac.engine.simulation import Simulation
from fastac.kernels.primitives import Floats, Integers, maximum, minimum
from fastac.language.blame import is_ours
from fastac.language.compiled import Array, sized
from fastac.language.component import Members, prepared
from fastac.language.rng import Rng
from fastac.language.roles import GREEDY, Role
from fastac.language.spaces import Space
from fastac.learners.frozen_form import OTHER_STREAMS, Frozen
from fastac.learners.learner import Learner, Transition
from fastac.models.task import Task
from fastac.trace.reader import Trace

RESULTS = ("discounted", "total", "duration", "length", "weight", "terminated", "span")
"""What is kept of each episode. `weight` is the discount left at its end, and `span` how far its
largest discounted reward was from its least."""


class LookUp(Learner):
    """One action for each state."""

    table: Integers = Array(integer=True)

    def declare(self, task: Task) -> Members:
        self.table = sized(self.table, {"state": len(task.model.states)})
        return super().declare(task)

    def act(self, state: int, rng: Rng) -> int:
        return self.table[state]


class Player(Frozen):
    """Lets a policy act, and keeps each episode's RESULTS."""

    episodes: int = 0
    warm_up: int = 0

    discounted: float = Array()
    total: float = Array()
    duration: float = Array()
    length: float = Array()
    weight: float = Array(initial=1.0)
    most: float = Array(initial=-inf)
    least: float = Array(initial=inf)
    episode: int = Array(integer=True)
    results: Floats = Array()

    def declare(self, task: Task) -> Members:
        # The last row is a bin. With three or more, every count of episodes has the same kernel.
        self.results = sized(self.results, {"episode": self.episodes + 3, "result": len(RESULTS)})
        return super().declare(task)

    def act(self, state: Any, rng: Rng) -> Any:
        return self.choose(state, rng)

    def update(self, t: Transition, rng: Rng) -> None:
        worth = self.weight * t.reward
        self.discounted += worth
        self.most, self.least = maximum(self.most, worth), minimum(self.least, worth)
        if self.length >= self.warm_up:
            self.total += t.reward
            self.duration += t.elapsed
        self.weight = self.weight * t.discount if self.weight > 1e-200 else 0.0  # never subnormal
        self.length += 1.0

    def end(self, t: Transition, rng: Rng) -> None:
        found = self.discounted, self.total, self.duration, self.length, self.weight, t.terminated
        self.results[min(self.episode, len(self.results) - 1)] = (*found, self.most - self.least)
        self.episode += 1
        self.discounted = self.total = self.duration = self.length = 0.0
        self.weight, self.most, self.least = 1.0, -inf, inf


class Memento(NamedTuple):
    """The learner of some replicas, as it was after `step` steps."""

    step: int
    replicas: Integers
    arrays: dict[str, NDArray[Any]]
    """[replica, ...], by path."""


@dataclass(frozen=True, eq=False)
class Policies:
    """One for each replica: the same learner, and each one's own arrays."""

    learner: Any
    arrays: dict[str, NDArray[Any]]
    """[policy, ...], by path within the learner."""
    count: int
    step: int = 0
    """Where the learner's schedules had got to."""
    logits: str | None = None
    """The array whose softmax is the policy, if that is sure."""
    polled: NDArray[Any] | None = None
    """[policy, state]: the one action that each takes, if the run ended by finding that out."""

    @classmethod
    def of_tables(cls, tables: NDArray[Any]) -> "Policies":
        """`tables` is [policy, state], of action positions."""
        return cls(LookUp(), {"table": np.maximum(tables, 0)}, len(tables))  # type: ignore[abstract]

    @classmethod
    def of_learner(cls, trace: Trace, task: Task, learner: Learner, which: Any) -> "Policies":
        """The policies of the replicas `which`, at the trace's last checkpoint."""
        if table := greedy_table(trace):
            step, arrays = trace.steps_done, {table: trace.final(table)}
        else:
            paths = [f"learner.{path}" for path in Layout(prepared(learner, task), ()).fields]
            _, header, arrays = trace.state_for(paths, "learner.")
            step = header.step
        everyone = Memento(step, np.arange(trace.replicas), arrays)
        return cls.of_memento(trace, learner, everyone, which)

    @classmethod
    def of_memento(cls, trace: Trace, learner: Learner, then: Memento, which: Any) -> "Policies":
        rows = np.searchsorted(then.replicas, which)
        if table := greedy_table(trace):
            return cls.of_tables(greedy(trace, then.arrays[table][rows]))
        own = {path.removeprefix("learner."): values[rows] for path, values in then.arrays.items()}
        return cls(learner, own, len(rows), trace.age + then.step)

    def spelt_out(self, trace: Trace, task: Task, which: Any) -> "Policies":
        """The same, with the `tables` or `chances` that can be known exactly."""
        if self.tables is not None:
            return self
        logits = (_with_role(trace, Role.LOGITS) or "").removeprefix("learner.")
        if logits and not is_ours(type(self.learner)):  # its `act` may not be the softmax
            found = ask(task, self.learner, self.arrays, self.count, self.step)
            logits *= bool(found and found.follow(self.arrays[logits]))
        is_polled = is_certain(self.learner) and "frozen.step" in trace.state_layout
        if is_polled and (trace.final("frozen.step")[which] == trace.steps_done).all():
            return replace(self, polled=trace.final("frozen.chances")[which].argmax(axis=-1))
        return replace(self, logits=logits or None)

    @property
    def tables(self) -> NDArray[Any] | None:
        return self.arrays["table"] if isinstance(self.learner, LookUp) else self.polled

    def chances(self, states: Space, actions: Space) -> NDArray[np.float64] | None:
        """[policy, state, action], for a softmax actor on finite states."""
        if not self.logits:
            return None
        return chances_of(self.arrays[self.logits].reshape(-1, len(states), len(actions)))

    def simulation(
        self,
        task: Task,
        seed: int,
        copies: int = 1,
        episodes: int = 0,
        warm_up: int = 0,
        common: bool = False,
        **how: Any,
    ) -> Simulation:
        """At its start, with `copies` replicas of each policy, next to one another."""
        player = Player(policy=self.learner, episodes=episodes, warm_up=warm_up)
        loop = Simulation(
            task, player, self.count * copies, seed + OTHER_STREAMS, chooser=player.chooser(), **how
        )
        arrays = {path: np.repeat(own, copies, axis=0) for path, own in self.arrays.items()}
        if common:
            loop["rng.words"][:] = np.tile(loop["rng.words"][:copies], (self.count, 1))
        loop.begin_with(arrays, self.step)
        return loop


def _with_role(trace: Trace, role: Role, linear: bool = False) -> str | None:
    """The learner's array that has this role, unless its own `exploit` is its policy."""
    if "exploit" in trace.settings["learner"]:
        return None
    return next((path for its, path in with_roles(trace, linear) if its is role), None)


def greedy_table(trace: Trace) -> str | None:
    """The array whose largest entries are the frozen form. The trace alone is then enough."""
    if _with_role(trace, Role.LOGITS) or _with_role(trace, Role.CHANCES):
        return None
    return next(filter(None, (_with_role(trace, role) for role in GREEDY)), _greedy_weights(trace))


def _greedy_weights(trace: Trace) -> str | None:
    """On a model with tables, weights that stand for such an array."""
    if not any(_with_role(trace, role, linear=True) for role in GREEDY):
        return None
    run = LearningRun(trace)
    return run.paths[run.actor] if run.actor and not run.softmax else None


def own_code(trace: Trace) -> list[str]:
    """Which of "model" and "learner" must be given again to play it."""
    needed = ["model"] if greedy_table(trace) else ["model", "learner"]
    return [kind for kind in needed if trace.settings[kind]["code"]]


def restored(trace: Trace, model: Any, learner: Any, same_code: bool) -> tuple[Task, Any]:
    """The task and the learner to play a trace with. A greedy table needs no learner."""
    if greedy_table(trace):
        task, agent = settings.restore_task(trace, model, same_code), None
    else:
        found = settings.restore(trace, model, learner, same_code)
        task, agent = found.task, found.learner
    settings.refuse_swaps(trace, task, model, learner)
    return task, agent


def greedy(trace: Trace, h: Floats) -> NDArray[Any]:
    """[..., state]: the first of the best actions of its table; -1 where there is no action."""
    if _greedy_weights(trace):
        tables = LearningRun(trace).preferences(h.reshape(-1, *h.shape[-2:]))
        h = tables.reshape(*h.shape[:-2], *tables.shape[1:])
    if trace.mdp:  # a user's table need not mark what is unavailable
        h = np.where(trace.mdp.available, h, -np.inf)
    return np.where(h.max(axis=-1) == -np.inf, -1, h.argmax(axis=-1))
