"""What one replica has learned, state by state: its actions, its values, and what it has seen.

States and actions are as the loop holds them: positions, or for a Box a row of numbers each.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.learning_run import LearningRun
from fastac.engine import settings
from fastac.engine.play.frozen import Policies, greedy, greedy_table
from fastac.engine.play.inquiry import Inquiry, stand_in
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.parameters import changed
from fastac.language.roles import Role
from fastac.language.spaces import Box
from fastac.learners import roster as learners
from fastac.learners.parts.senses import MOST_MARKS, Coverage
from fastac.trace.extras import stored_availability
from fastac.trace.reader import Trace

DRAWS = 200
"""In each state, to find what a random policy usually does there."""
Flags = NDArray[np.bool_]


def needs_code(trace: Trace) -> bool:
    """Whether the user's own code must be given again to ask the policy."""
    return bool(trace.settings["learner"]["code"] and not greedy_table(trace))


def has_values(run: LearningRun) -> bool:
    is_linear = any(field.get("linear") for field in run.trace.state_layout.values())
    can_say = (run.critic or is_linear) and not run.trace.settings["learner"]["code"]
    return bool(run.has_values or run.is_network or can_say)


class Learned:
    positions: NDArray[Any] | None = None
    """[state]: a greedy table's actions; -1 where there is none to take."""
    chances: Floats | None = None
    """[state, action]: a softmax's."""
    policies: Policies | None = None
    """Unless it is a greedy table."""

    def __init__(
        self, run: LearningRun, replica: int, model: Any, learner: Any, same_code: bool, seed: int
    ) -> None:
        self.run, self.replica, self._seed, trace = run, replica, seed, run.trace
        if (step := trace.diverged_at[replica]) >= 0:
            raise InputError(f"replica {replica} diverged at step {step:,}, so it has no policy.")
        self.states, self.actions = settings.spaces(trace)
        if table := greedy_table(trace):
            self.positions = greedy(trace, trace.final(table)[replica])
            return
        about, stored, menus = trace.settings["learner"], trace.settings["model"], None
        if stored["code"] and stored["restricted"]:
            menus = stored_availability(trace)
        if about["code"] or not stored["code"] or (stored["restricted"] and menus is None):
            restored = settings.restore(trace, model, learner, same_code)
            agent, menus = restored.learner, restored.task.available
        else:
            agent = changed(learners.built_in(about["name"]), about["parameters"])
        self._task = task = stand_in(trace, self.states, self.actions, menus)
        self.policies = Policies.of_learner(trace, task, agent, [replica])
        chances = self.policies.spelt_out(trace, task, [replica]).chances(self.states, self.actions)
        self.chances = None if chances is None else chances[0]

    @cached_property
    def _inquiry(self) -> Inquiry:
        assert self.policies
        return Inquiry(self._task, self.policies, self._seed)

    @property
    def drew(self) -> bool:
        """Whether chance has played a part in any of its actions so far."""
        return self.positions is None and self._inquiry.drew

    def live(self, states: NDArray[Any]) -> Flags:
        """Which have an action. Only those may be asked about."""
        if self.positions is not None:
            return self.positions[states] >= 0
        menus = self._task.available
        return np.ones(len(states), bool) if menus is None else menus[states].any(axis=1)

    def act(self, states: NDArray[Any]) -> NDArray[Any]:
        return self._inquiry.ask(states)[0] if self.positions is None else self.positions[states]

    def usual(self, states: NDArray[Any]) -> NDArray[Any]:
        """If the policy is random, its likeliest or mean actions."""
        if self.chances is not None:
            return self.chances[states].argmax(axis=1)
        first = self.act(states)
        if not self.drew:
            return first
        if isinstance(self.actions, Box):
            return self._inquiry.mean_actions(states, DRAWS)
        draws = np.array([self.act(states) for _ in range(DRAWS)])
        return np.array([np.bincount(own).argmax() for own in draws.T])

    def values(self, states: NDArray[Any]) -> Floats:
        """The critic's estimates. Under average reward only their differences mean anything."""
        return self._critic[states] if self.run.has_values else self._inquiry.ask(states)[1]

    @cached_property
    def _critic(self) -> Floats:
        return self.run.table(self.run.critic, self._final(self.run.critic)[None])[0]

    def _final(self, name: Any) -> NDArray[Any]:
        return self.run.trace.final(self.run.paths[name])[self.replica]

    @cached_property
    def visits(self) -> Floats | None:
        """[state]"""
        name = self.run.first(Role.VISITS)
        return self._final(name).sum(axis=1) if name else None

    @cached_property
    def coverage(self) -> Coverage | None:
        """None where there are so many states that they share marks."""
        fits = len(self.states) <= MOST_MARKS
        return Coverage(self.states) if self.run.is_network and fits else None

    @property
    def mark(self) -> str | None:
        """What `marked` tells: the states that were "seen", or whose entries have "changed"."""
        if self.visits is not None or self.coverage:
            return "seen"
        return None if self._changed is None else "changed"

    def marked(self, states: NDArray[Any]) -> Flags:
        if self.coverage and self.policies:
            cells = states if states.ndim == 1 else np.array([*map(self.coverage.cell, states)])
            word, bit = self.coverage.mark_of(cells)
            return self.policies.arrays["coverage.marks"][0, word] & bit != 0
        if self.visits is not None:
            return self.visits[states] > 0
        assert self._changed is not None
        return self._changed[states]

    @cached_property
    def _changed(self) -> Flags | None:
        """[state], for a learner that keeps no count: from the first row of its tables."""
        run, count = self.run, len(self.states)
        names = [name for name in (run.actor, run.has_critic and run.critic) if name]
        is_whole = run.actor and all(run.recorded(name) > self.replica for name in names)
        if not is_whole or run.linear or "start_from" in run.trace.settings:
            return None
        pairs = [(run.trace[name][0, self.replica], self._final(name)) for name in names]
        moved = [(first != last.astype(first.dtype)).reshape(count, -1) for first, last in pairs]
        return np.asarray(np.hstack(moved).any(axis=1))

    @property
    def traffic(self) -> NDArray[Any] | None:
        """[state]: the visits, or else whether anything was learned there."""
        return self._changed if self.visits is None else self.visits

    @property
    def centre(self) -> Floats | None:
        """The mean of the coordinates that a network has met lately."""
        arrays = self.policies.arrays if self.policies and self.run.is_network else None
        return arrays["senses.centre"][0] if arrays and arrays["critic.rounds"][0] else None
