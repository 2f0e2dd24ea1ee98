"""What a learner would do in each state if it stopped learning, found by asking it.

A trace holds no code, so where no array's role is sure to give the policy, the run's last
checkpoint holds this instead, and the analysis can judge the policy that the learner really has.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.learning_run import chances_of
from fastac.analysis.statistics import could_be_drawn
from fastac.engine.simulation import Simulation
from fastac.errors import InputError, RunError
from fastac.kernels.primitives import Floats, Integers
from fastac.language.blame import is_ours
from fastac.language.compiled import Array, sized
from fastac.language.component import Members
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.learners.frozen_form import OTHER_STREAMS, Frozen
from fastac.learners.learner import Transition
from fastac.models.task import Task

FEWEST_DRAWS, MOST_DRAWS = 32, 4096
ROUNDS, AHEAD = 32, 10**5
"""It is asked again at so many later steps, spread over this many or over as many as it has had."""


class Poll(Frozen):
    """Its first step asks the policy for `draws` actions in each state in turn. The later ones
    together ask for as many in states at random. A policy that has memory, or that goes by the
    step, answers the two differently."""

    draws: int = 1
    asked: Integers = dataclasses.field(repr=False)
    harmless: Integers = dataclasses.field(repr=False)
    """An available action for each state, so that a wrong answer stops no other replica."""

    counts: Floats = Array()
    later: int = Array(integer=True)

    def declare(self, task: Task) -> Members:
        self.actions = len(task.model.actions)
        axes = {"order": 2, "state": len(task.model.states), "action": self.actions}
        self.counts = sized(self.counts, axes)
        return super().declare(task)

    def act(self, state: int, rng: Rng) -> Any:
        size = len(self.asked)
        for i in range(size * (self.draws // ROUNDS if self.later else self.draws)):
            other = self.asked[rng.integers(size) if self.later else i // self.draws]
            choice = int(self.choose(other, rng))
            if 0 <= choice < self.actions:
                self.counts[self.later, other, choice] += 1.0
        self.later = 1
        return self.harmless[state]

    def update(self, t: Transition, rng: Rng) -> None:
        pass


class Answers(NamedTuple):
    counts: Floats
    """[replica, state, action]"""
    draws: int
    """The fewest in any state."""
    sound: NDArray[np.bool_]
    """[replica]: whether they are those of one policy, of available actions."""

    def follow(self, logits: Floats) -> bool:
        """Whether they could be draws from the softmax."""
        chances = chances_of(logits.reshape(self.counts.shape))
        return bool(self.sound.all()) and could_be_drawn(self.counts, chances)


def is_certain(learner: Any) -> bool:
    """Whether its frozen form is known to go by the state alone, so that one answer will do."""
    return is_ours(type(learner)) and hasattr(learner, "exploit")


def ask(
    task: Task,
    learner: Any,
    arrays: Mapping[str, NDArray[Any]],
    replicas: int,
    step: int,
    seed: int = 0,
    waiting: Callable[[], None] | None = None,
    **how: Any,
) -> Answers | None:
    """`arrays` are the learner's after `step` steps. There are no answers if it fails."""
    available = task.mdp.available if task.mdp else task.available
    if available is None:
        available = np.ones((len(task.model.states), len(task.model.actions)), bool)
    asked = np.flatnonzero(available.any(axis=1))
    draws = min(max(step // (8 * len(asked)), FEWEST_DRAWS), MOST_DRAWS) // ROUNDS * ROUNDS
    draws, rounds = (1, 0) if is_certain(learner) else (draws, ROUNDS)
    asker = Poll(policy=learner, draws=draws, asked=asked, harmless=available.argmax(axis=1))
    how |= {"lanes": 1, "chooser": asker.chooser()}
    loop = Simulation(task, asker, replicas, seed + OTHER_STREAMS, **how)
    ahead = np.random.default_rng(0).choice(max(step, AHEAD), rounds, replace=False)
    with contextlib.suppress(InputError, RunError):
        loop.begin_with(arrays, step)
        for offset in (0, *(np.sort(ahead) + 1).tolist()):
            loop.done = step + offset
            loop.advance(loop.done + 1, waiting=waiting)
        in_turn, at_random = loop["learner.counts"].swapaxes(0, 1)
        counts = in_turn + at_random
        allowed = (counts * available).sum(axis=(1, 2)) == (2 if rounds else 1) * draws * len(asked)
        return Answers(counts, draws, allowed & (not rounds or _agree(in_turn, at_random)))
    return None


def _agree(first: Floats, second: Floats) -> Any:
    """[replica]: whether two sets of counts[replica, state, action] differ only by chance."""
    sizes = [np.maximum(counts.sum(axis=-1, keepdims=True), 1) for counts in (first, second)]
    pooled = (first + second) / (sizes[0] + sizes[1])
    variance = pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1])
    return ((first / sizes[0] - second / sizes[1]) ** 2 <= 6**2 * variance).all(axis=(1, 2))


def poll(run: Simulation, task: Task, learner: Any, waiting: Callable[[], None] | None) -> None:
    """Fill in the run's `frozen` arrays, if it has them, for a small share of its cost."""
    fields = run.layout.fields
    if "frozen.chances" in fields:
        own = {path: run[path] for path in fields if path.startswith("learner.")}
        logits = [path for path in own if fields[path].array.role is Role.LOGITS]
        moment = Moment(run.done, run.age, run.seed, run["diverged_at"] < 0, own, logits)
        how = {"waiting": waiting, "threads": run.threads, "backend": run.backend}
        for path, values in moment.frozen(task, learner, **how).items():
            run[path][:] = values


class Moment(NamedTuple):
    """A run after some steps."""

    step: int
    age: int
    seed: int
    finite: NDArray[np.bool_]
    arrays: Mapping[str, NDArray[Any]]
    """The learner's, by path."""
    logits: list[str]
    """The paths of those in that role."""

    def frozen(self, task: Task, learner: Any, **how: Any) -> dict[str, NDArray[Any]]:
        """The `frozen` arrays of a checkpoint.

        A learner that fails in a state it never met, picks what is not available there, or
        remembers earlier states has no policy to judge. That is no reason to lose its run. If the
        answers bear out an array of LOGITS, `draws` is 0: the softmax is then the policy, and is
        known exactly.
        """
        finite, count = self.finite, len(self.finite)
        which = np.where(finite, np.arange(count), finite.argmax())  # the diverged may raise
        own = {path[8:]: values[which] for path, values in self.arrays.items()}
        k = self.age + self.step
        if not (found := finite.any() and ask(task, learner, own, count, k, self.seed, **how)):
            return {}
        logits = [x for path in self.logits if (x := own[path[8:]]).size == found.counts.size]
        exact = logits and not hasattr(learner, "exploit") and found.follow(logits[0])
        return {
            "frozen.chances": found.counts / np.maximum(found.counts.sum(axis=2, keepdims=True), 1),
            "frozen.draws": np.full(count, 0 if exact else found.draws),
            "frozen.step": np.where(found.sound & finite, self.step, -1),
        }
