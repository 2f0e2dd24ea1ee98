"""Q-learning and SARSA, to compare the actor-critics with.

    H(i,a) ← H(i,a) + α [r + γ H(j,b) − H(i,a)],    J(i) = max H(i,·)

Q-learning's b is the best action in j, and SARSA's is the one that it takes next. With a
`trace_decay` λ, SARSA moves the pairs of earlier steps too, by (γλ)^age as much.
"""

import dataclasses
from math import inf
from typing import Any, ClassVar, Self

from fastac.kernels import updates
from fastac.kernels.primitives import Floats, where
from fastac.language.compiled import Array
from fastac.language.formula import Formula
from fastac.language.parameters import parameter, real
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.learners.learner import Transition
from fastac.learners.parts.weighted import Weighted, fading
from fastac.learners.tabular_learner import TabularLearner, table
from fastac.models.task import Task


class _ActionValues(TabularLearner):
    """J follows H, so there is no critic's step to set."""

    critic_step: Formula = dataclasses.field(default=None, repr=False)  # type: ignore[assignment]

    defaults: ClassVar = {"actor_step": "1/(1+0.04*n)"}
    total_defaults: ClassVar = {"actor_step": "1/(1+0.2*n)"}
    paper: ClassVar = {"actor_step": TabularLearner.paper["critic_step"]}

    def _value(self, state: Any) -> float:
        """The largest H. Where J is a table, it remembers that."""
        if self.J is not None:
            return self.J[state]
        best = max(self.H[state])
        return where(best == -inf, 0.0, best)

    def move(self, t: Transition, next_value: float) -> None:
        q, target = self.H[t.state, t.action], self.target(t, next_value)
        n, m = self._counter.add(t, self.visits, True)
        greedy = q == self._value(t.state)
        paced = n * self.criterion.pace(t, greedy)
        alpha = self.actor_step(paced, m, self.explorer.choices(t.state))
        self._move(t, q, target, alpha)
        if self.J is not None:
            self.J[t.state] = max(self.H[t.state])
        self.learn_gain(target - q)
        self.learn_level(t, target - q, greedy)

    def _suited(
        self, task: Task, tuned: dict[str, Any], paper: bool
    ) -> tuple[Self, dict[str, Any]]:
        """The largest of noisy values is too large. Where nothing is discounted and a policy can
        draw an episode out, that adds up without end, so values rise slowly from 0."""
        learner, tuned = super()._suited(task, tuned, paper)
        is_open = not (paper or task.horizon or self.actor_step) and self.initial is None
        if task.total and is_open and learner._is_table(task):
            return learner, {"initial": 0, "actor_step": "1/(8*A+0.03*n)"} | tuned
        return learner, tuned

    def _move(self, t: Transition, q: float, target: float, alpha: float) -> None:
        self.H[t.state, t.action] = updates.towards(q, target, alpha)

    def _declare_values(self, task: Task, j: float, h: float) -> None:
        traced = bool(self._decay())
        self.J = table(self.J, task, j) if self._is_table(task) else None  # type: ignore[assignment]
        if self.features is None and not traced:
            self.H = table(self.H, task, h, by_action=True)
        else:
            basis = self.basis(task)
            self.H = Weighted("w", self.H, basis, task, h * basis.ones, traced)  # type: ignore[assignment]


class QLearning(_ActionValues):
    """Watkins's Q-learning: H estimates the optimal action values."""

    name = "q-learning"

    def update(self, t: Transition, rng: Rng) -> None:
        self.move(t, self._value(t.next_state))


class Sarsa(_ActionValues):
    """SARSA: H estimates the action values of the policy that it follows, exploration and all."""

    name = "sarsa"

    trace_decay: float = parameter(0.0, "λ; 0: one-step SARSA", real(0, 1))

    defaults: ClassVar = {"exploration": None}
    feature_defaults: ClassVar = {
        "actor_step": "{unit}*0.4*(1+0.1*{n}/{wait})**-0.7",
        "exploration": "0.1/(1+k*1e-5)",
    }

    J: Floats = Array(record=True, peak=True, role=Role.POLICY_VALUE)
    H: Floats = Array(record=True, peak=True, role=Role.POLICY_Q)
    kept: int = Array(integer=True)
    """The action that the last update chose; -1 at the start of an episode."""

    def begin(self, state: int) -> None:
        super().begin(state)
        self.kept = -1

    def act(self, state: int, rng: Rng) -> int:
        """A first try overrules the kept action, so that no target rests on an untried one."""
        if self.kept < 0:
            self.kept = self._choose(self.H[state], state, self._opens(), rng)
        elif self._sieve is not None:
            self.best = self._value(state)  # the last update may have moved it
        return self._or_untried(self.kept, state)

    def update(self, t: Transition, rng: Rng) -> None:
        # A terminal state's row is -inf, which a discount of 0 would turn into NaN.
        state = where(t.terminated, t.state, t.next_state)
        self.kept = self._choose(row := self.H[state], state, False, rng)
        self.move(t, row[self.kept])

    def _move(self, t: Transition, q: float, target: float, alpha: float) -> None:
        if isinstance(self.H, Weighted) and self.H.trace is not None:
            here, decay = self.H.basis.at(t.state), fading(t, self.trace_decay)
            self.H.move(here, alpha * (target - q), decay, column=t.action)
        else:
            super()._move(t, q, target, alpha)

    def _decay(self) -> float:
        return self.trace_decay

    def _is_table(self, task: Task) -> bool:
        return not self.trace_decay and super()._is_table(task)

    def automatic(self, task: Task) -> dict[str, Any]:
        """Its values are the explorer's, so it explores little, or only where an episode begins."""
        found = super().automatic(task)
        at_starts = found["exploring_starts"] and self.exploring_starts is not False
        return found | {"exploration": 0 if at_starts else "0.2/(1+k*1e-6)"}
