"""The value of one policy, from the steps of another (Sutton and Barto, 2018, chapters 11 and 12).

    δ = r + γ v·φ(x') − v·φ(x),    ρ = target(a|x) / behaviour(a|x)

td:        e ← ρ (γλ e + φ),    v ← v + α δ e
emphatic:  the same with M φ for φ, where M = λ + (1 − λ) F and F ← 1 + γ ρ F of the step before
tdc:       v ← v + α ρ (δ φ − γ (w·φ) φ'),    w ← w + β ρ (δ − w·φ) φ
"""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fastac.errors import InputError
from fastac.kernels.primitives import fma
from fastac.language.compiled import Array
from fastac.language.component import Members, declared
from fastac.language.formula import Formula, schedule
from fastac.language.parameters import changed, parameter, real, reals
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.language.spaces import Discrete
from fastac.learners.learner import NO_COUNTS, Transition
from fastac.learners.linear_learner import LinearLearner, horizon
from fastac.learners.parts.behaviour import Behaviour, spelt_out_policy
from fastac.learners.parts.weighted import Weighted, critic, fading
from fastac.models.readers.matrices import numbers_or_text
from fastac.models.task import Task

_POLICIES = "target_policy", "behaviour_policy"


class Prediction(LinearLearner):
    """The base of learners that estimate the values of a given policy, and do not improve it.

    A subclass gives `update`. That usually calls `compare(t)`, and then `critic.move`.
    """

    critic_step: Formula = schedule("the step size of v", high=math.inf, uses=NO_COUNTS)
    target_policy: Any = parameter(
        None, "[state, action]: the chances whose value is wanted; auto: uniform", numbers_or_text
    )
    behaviour_policy: Any = parameter(
        None, "those by which it acts; auto: the target's", numbers_or_text
    )
    initial: tuple[float, ...] = parameter(None, "the first v: one number, or one each", reals)

    feature_defaults: ClassVar = {"critic_step": "{unit}*0.5*(1+k/{wait})**-0.9", "initial": 0}

    critic: Weighted = declared()
    """The weights `v`. `critic.move(here, size)` adds `size` times these features to them."""
    behaviour: Behaviour = declared()
    """`behaviour.ratio(t)` is the target's chance of the step's action over the behaviour's."""

    def act(self, state: Any, rng: Rng) -> int:
        return self.behaviour.choose(state, rng)

    def compare(self, t: Transition) -> tuple[Any, Any, float]:
        """Return the features of the step's two states, as `critic` takes them, and the error δ."""
        here, there = self.critic.at(t.state), self.critic.at(t.next_state)
        return here, there, self.critic.error(here, there, t.reward, t.discount)

    def _value(self, state: Any) -> float:
        return float(self.critic[state])

    def _suited(
        self, task: Task, tuned: dict[str, Any], paper: bool
    ) -> tuple[Self, dict[str, Any]]:
        if task.average:
            raise InputError(f"{self.name} needs a discount; it has no average-reward form.")
        offered = {name: tuned[name] for name in tuned.keys() & _POLICIES}
        learner = changed(self, {k: v for k, v in offered.items() if getattr(self, k) is None})
        read = {name: spelt_out_policy(name, getattr(learner, name), task) for name in _POLICIES}
        return super(Prediction, changed(learner, read))._suited(task, tuned, paper)

    def _behaviour(self, task: Task) -> Behaviour:
        return Behaviour(task, self.target_policy, self.behaviour_policy)

    def _is_table(self, task: Task) -> bool:
        return False

    def _reach(self, task: Task) -> float:
        return super()._reach(task) * self._behaviour(task).largest_ratio

    def _future(self, task: Task) -> float:
        """Roughly over how many steps a value adds up."""
        return horizon(task)

    def _scales(self, task: Task) -> dict[str, str]:
        """The more there is to learn and the longer the future, the later the steps fall."""
        basis, states = self.basis(task), task.model.states
        free = min(len(basis), len(states)) if isinstance(states, Discrete) else len(basis)
        wait = 10 * free * self._future(task) * self._reach(task) / basis.largest
        return super()._scales(task) | {"wait": f"{wait:.3g}"}

    def declare(self, task: Task) -> Members:
        basis = self.basis(task)
        if len(self.initial) not in (1, len(basis)):
            raise InputError(
                f"initial has {len(self.initial)} numbers, and there are {len(basis):,} features."
            )
        form = Array(record=True, peak=True, role=Role.POLICY_VALUE)
        self.critic = critic("v", form, basis, np.array(self.initial), bool(self._decay()))
        self.behaviour = self._behaviour(task)
        return super().declare(task)


class TD(Prediction):
    """Sutton's TD(λ). Off policy, its weights may grow without bound."""

    name = "td"

    trace_decay: float = parameter(0.0, "λ; 0: TD(0)", real(0, 1))

    def update(self, t: Transition, rng: Rng) -> None:
        (here, _, error), ratio = self.compare(t), self.behaviour.ratio(t)
        distance, decay = self.critic_step() * ratio * error, fading(t, self.trace_decay)
        self.critic.move(here, distance, ratio * decay, self.emphasis(t, ratio))

    def emphasis(self, t: Transition, ratio: float) -> float:
        """Return the weight with which this step's features enter the trace. Here it is 1."""
        return 1.0

    def _decay(self) -> float:
        return self.trace_decay

    def _future(self, task: Task) -> float:
        """With no discount it is an episode, and those are longer among more states."""
        is_sized = task.total and isinstance(task.model.states, Discrete)
        return min(len(task.model.states) / 2, 100) if is_sized else horizon(task)


class Emphatic(TD):
    """TD(λ) that weighs states as the target policy would follow on to them, and so is stable."""

    name = "emphatic"

    follow_on: float = Array(initial=1.0, peak=True)

    def emphasis(self, t: Transition, ratio: float) -> float:
        emphasis = fma(1.0 - self.trace_decay, self.follow_on, self.trace_decay)
        self.follow_on = fma(fading(t, ratio), self.follow_on, 1.0)
        return emphasis

    def _reach(self, task: Task) -> float:
        return super()._reach(task) * horizon(task) / horizon(task, self.trace_decay)


class TDC(Prediction):
    """TD(0) with a gradient correction, which is stable off policy."""

    name = "tdc"

    correction_step: Formula = schedule("the step size of w", high=math.inf, uses=NO_COUNTS)

    feature_defaults: ClassVar = {
        "critic_step": "{unit}*0.2*(1+k/{wait})**-0.8",
        "correction_step": "{unit}*0.5*(1+k/{wait})**-0.6",
    }

    expected_error: Weighted = declared()

    def update(self, t: Transition, rng: Rng) -> None:
        (here, there, error), ratio = self.compare(t), self.behaviour.ratio(t)
        expected, step = self.expected_error.value(here), self.critic_step() * ratio
        self.critic.move(here, step * error)
        self.critic.move(there, -step * t.discount * expected)
        self.expected_error.move(here, self.correction_step() * ratio * (error - expected))

    def declare(self, task: Task) -> Members:
        self.expected_error = critic("w", Array(record=True, peak=True), self.basis(task))
        return super().declare(task)
