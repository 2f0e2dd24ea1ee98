"""The one loop: any model and any learner, a step at a time."""

import math
from typing import Any

from fastac.engine.guard import Guard, Unguarded
from fastac.engine.restarts import Restarts, Returns, Revisits
from fastac.kernels.maths import exp
from fastac.kernels.primitives import Floats, Integers, alone, minimum, rarely, to_bits, where
from fastac.language.blame import is_ours
from fastac.language.compiled import Array, Backend, Link, Output, Part
from fastac.language.component import attributes, prepared
from fastac.language.rng import Rng
from fastac.language.roles import GREEDY, Role
from fastac.language.spaces import Box, MultiDiscrete
from fastac.learners.frozen_form import Frozen
from fastac.learners.learner import Learner, Transition
from fastac.learners.neural import Neural
from fastac.models.outside.environment import environment_in
from fastac.models.task import Task

_RANDOM = {Role.LOGITS, Role.CHANCES}


class Polled(Part):
    """Room in the checkpoint for what `poll` finds. It holds only if `step` is the run's last."""

    draws: int = Array(integer=True)
    step: int = Array(initial=-1, integer=True)

    def __init__(self, task: Task) -> None:
        axes = {"state": len(task.model.states), "action": len(task.model.actions)}
        self.chances: Floats = Array(axes, role=Role.CHANCES)


def needs_poll(learner: Learner, task: Task) -> bool:
    """Whether its policy can be judged exactly, yet cannot be read from its arrays."""
    has_tables = task.mdp or task.followed
    if not has_tables or (is_ours(type(learner)) and not hasattr(learner, "exploit")):
        return False
    roles = {array.role for array in attributes(learner).values() if isinstance(array, Array)}
    return hasattr(learner, "exploit") or not roles & {*GREEDY} or bool(roles & _RANDOM)


class Loop(Part):
    backend = Backend()
    replica: int = Array(integer=True)
    began: int = Array(integer=True)
    deadline: float = Array()
    episodes: int = Array(integer=True, record=True)
    reward: float = Array(record=True)
    return_so_far: float = Array()
    diverged_at: int = Array(initial=-1, integer=True)

    def __init__(self, task: Task, learner: Learner, replicas: int, chooser: Any) -> None:
        self.model: Any = prepared(task.model, task)
        self.learner, self.rng = prepared(learner, task), Rng()
        outside = environment_in(self.model)
        self.outside: Any = outside and Link(outside)
        self.is_played = isinstance(learner, Frozen)
        trusted = is_ours(type(task.model)) and is_ours(type(chooser.__self__)) and not outside
        in_cells = isinstance(task.model.states, MultiDiscrete)  # the guard numbers them
        self.guard = Unguarded() if trusted and not in_cells else Guard(task, chooser)
        self.frozen = Polled(task) if needs_poll(self.learner, task) else None

        states = task.model.states
        self.continuous = isinstance(states, Box)
        axes = {"dimension": len(states) if self.continuous else 1}
        self.state: Floats = Array(axes, integer=not self.continuous, swept=True)

        self.timed = bool(task.model.timed)
        self.time: float = Array(record=self.timed)
        self.discount = task.discount
        self.log_discount = math.log(task.discount) if task.discount else -math.inf

        self.time_limit, self.restarts = float(task.time_limit or math.inf), Restarts(task)
        self.may_cut = bool(task.time_limit or task.restart or outside)
        self.limit_is_end = task.limit_is_end
        # Under an average a dead end's value sinks for ever, which would swamp a network's others.
        kind = Returns if task.average and isinstance(self.learner, Neural) else Revisits
        self.revisits = kind(task) if task.revisit else None
        self.keep_episodes, self.replicas = task.keep_episodes, replicas
        self.keeps_any = task.keep_episodes > 0
        # [episode, its length or the bits of its return, replica]
        self.episode_words: Integers = Output(task.keep_episodes * 2 * replicas)

    def start(self) -> None:
        self.learner.start(self.rng)
        self.begin_episode()

    def step(self) -> None:
        if self.outside is not None and rarely(not self.outside.is_made):  # it has been resumed
            self.begin_episode()
            self.began, self.deadline, self.return_so_far = self.k - 1, self.deadline - 1, 0.0
        state = self.current_state()
        action = self.guard.act(self.learner, state, self.diverged_at >= 0, self.rng)
        following, reward, elapsed, terminated = self.guard.step(
            self.model, state, action, self.rng
        )
        if self.outside is not None and self.outside.is_cut and self.k < self.deadline:
            self.deadline = self.k
            terminated |= self.is_played  # the episode that is to be measured is over
        is_last = self.limit_is_end and self.k - self.began >= self.time_limit
        discount = where(terminated | is_last, 0.0, self.discount_over(elapsed))
        # A time limit or a restart is not a termination: the learner still bootstraps.
        is_due = self.may_cut and self.deadline <= self.k
        truncated = is_due & (not terminated)
        t = Transition(state, action, reward, elapsed, following, terminated, discount, truncated)
        self.learner._learn(t, self.rng)

        if self.revisits is not None:
            self.revisits.note(state, self.k - 1 - self.began)
        self.state[:] = following
        self.reward += reward
        if self.keeps_any:  # a difference of two totals would lose a small return after a large
            self.return_so_far += reward
        if self.timed:
            self.time += elapsed
        self.note_overflow()
        if rarely(terminated | is_due):
            self.learner.end(t, self.rng)
            if self.episodes < self.keep_episodes:
                at = 2 * self.episodes * self.replicas + self.replica
                self.episode_words[at] = self.k - self.began
                self.episode_words[at + self.replicas] = to_bits(self.return_so_far)
            self.episodes += 1
            self.return_so_far = 0.0
            self.begin_episode()
            self.note_overflow()

    def begin_episode(self) -> None:
        wait, age = self.restarts.wait(self.rng), 0
        if self.revisits is not None and (known := self.revisits.draw(self.rng)) >= 0:
            self.state[0] = known
            age = self.revisits.least_age[known] if self.revisits.limited else 0
        else:
            if self.outside is not None:
                self.outside.restart(self.replica, self.rng)
            self.state[:] = self.guard.reset(self.model, self.rng)
        self.began, self.deadline = self.k - age, self.k + minimum(wait, self.time_limit - age)
        self.learner.begin(self.current_state())

    def current_state(self) -> Any:
        return tuple(self.state) if self.continuous else self.state[0]

    def discount_over(self, elapsed: float) -> float:
        if not self.timed or elapsed == 1.0:
            return self.discount
        return where(elapsed == 0.0, 1.0, exp(elapsed * self.log_discount))

    def note_overflow(self) -> None:
        overflowed = self.backend.overflowed()
        # In lanes, LLVM would put off the step's writes until after a branch, and spill them.
        if not alone() or rarely(overflowed):
            self.diverged_at = where(overflowed & (self.diverged_at < 0), self.k, self.diverged_at)
