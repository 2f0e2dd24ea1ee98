"""Kimura and Kobayashi (1998), Figure 3.

    δ = r + γ V(x') − V(x),    D ← ∇ln π(a|x) + β D,    w ← w + α δ D

The critic V has one value for each box of the state space, or for each finite state, or is
linear in `features`. The actor is Gaussian for continuous actions and a softmax for finite ones.
"""

import dataclasses
import math
from typing import Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels.approximation import box_of
from fastac.kernels.primitives import Floats, alone, fma, rarely
from fastac.language.compiled import Array, Part, sized
from fastac.language.component import Members, declared
from fastac.language.formula import Formula, schedule
from fastac.language.parameters import count, parameter, real, reals
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.language.spaces import Box, Discrete, Space
from fastac.learners.learner import NO_COUNTS, Transition, fading_restarts
from fastac.learners.linear_learner import LinearLearner
from fastac.learners.parts import actors, traces
from fastac.learners.parts.beginnings import usual_level
from fastac.learners.parts.scaling import Relative, Unscaled
from fastac.learners.parts.weighted import Weighted, critic, fading
from fastac.models.mdp import check_size
from fastac.models.task import Task

MAX_BOXES = 10**8


class Boxes(Part):
    """The critic's division of the states. A finite state is a box of its own."""

    moves: int = Array(integer=True, hint=True)
    """How many of about the last 1,024 steps went to another box."""

    def __init__(self, states: Space, across: int) -> None:
        self.finite, self.across = isinstance(states, Discrete), float(across)
        if isinstance(states, Box):
            self.low, self.density = states.low, across / (states.high - states.low)

    def of(self, state: Any) -> int:
        return state if self.finite else box_of(state, self.low, self.density, self.across)

    def may_differ(self, box: int, next_box: int) -> bool:
        """Where boxes seldom do, a lone replica's processor guesses so, and need not wait."""
        if self.finite or not alone():
            return True
        often = self.moves >> 8
        self.moves += 4 * (next_box != box) - often
        return rarely(next_box ^ box | often != 0)  # as two tests, it would be two branches


class Eligibility(LinearLearner):
    """Kimura and Kobayashi's actor with an eligibility trace.

    It takes continuous or finite states and actions. Its weights are `w`, and its critic is `J`.
    [Its page](learners/eligibility.md) has the equations and the defaults.
    """

    name = "eligibility"

    actor_step: Formula = schedule(
        "the step size of w; auto: 0.001, or 0.01 on finite states", high=math.inf, uses=NO_COUNTS
    )
    critic_step: Formula = schedule(
        "the step size of J; auto: 0.2, or 0.05 on finite states", uses=NO_COUNTS
    )
    trace_decay: float = parameter(
        None,
        "the decay of the actor's trace; auto: the discount, or 0 with a critic for each state",
        real(0, 1),
    )
    critic_trace_decay: float = parameter(0.0, "the critic's λ; 0: TD(0)", real(0, 1))
    boxes: int = parameter(None, "the critic's boxes along each dimension; 0: no critic", count())
    sigma_floor: float = parameter(None, "added to the actor's standard deviation", real(0))
    initial: tuple[float, ...] = parameter(None, "the first w: one number, or one each", reals)
    initial_spread: tuple[float, ...] = parameter(None, "w starts uniformly within ± this", reals)
    wide_start: float = parameter(
        None,
        "added to σ's first weight; auto: 3, unless you set initial or the model tunes the step",
    )
    critic_initial: float = parameter(
        None, "the first J; auto: the value of a typical state's best reward"
    )
    bias: bool = parameter(None, "whether the mean action has a constant term")
    scale_state: bool = parameter(None, "whether the actor sees the state's box as [-1, 1]")
    scale_eligibility: bool = parameter(None, "whether its gradients use that scaled state too")
    scale_action: bool = parameter(None, "whether the actor's [-1, 1] is the action's box")
    scale_error: bool = parameter(
        None,
        "whether the actor's error is divided by its recent size; auto: yes, unless the model "
        "sets actor_step",
    )

    defaults: ClassVar = {
        "sigma_floor": 0.1,
        "initial": 0,
        "initial_spread": 0,
        "bias": True,
        "scale_state": True,
        "scale_eligibility": True,
        "scale_action": True,
    }
    feature_defaults: ClassVar = {"critic_step": "{unit}*0.1"}
    paper: ClassVar = {"scale_error": False, "critic_initial": 0, "wide_start": 0}

    J: Floats = Array(record=True, peak=True, swept=True, role=Role.POLICY_VALUE)
    box: int = Array(integer=True)
    """Internal: the present state's."""
    actor: actors.Actor = declared()
    division: Boxes = declared()
    critic_trace: traces.Eligibilities | None = declared()
    scaling: Unscaled = declared()

    def start(self, rng: Rng) -> None:
        self.actor.start(rng)

    def begin(self, state: Any) -> None:
        self.box = self.division.of(state)
        self.actor.trace.clear()
        if self.critic_trace is not None:
            self.critic_trace.clear()

    def act(self, state: Any, rng: Rng) -> Any:
        return self.actor.act(state, rng)

    def update(self, t: Transition, rng: Rng) -> None:
        """The paper's steps 2 to 4, with a critic that is TD(0) or TD(λ)."""
        next_box, J = self.division.of(t.next_state), self.J
        here, there = (t.state, t.next_state) if isinstance(J, Weighted) else (self.box, next_box)
        following = value = J[here]
        if isinstance(J, Weighted) or self.division.may_differ(here, there):
            following = J[there]
        error = fma(t.discount, following, t.reward - value)
        distance = self.actor_step() * self.scaling.of(error)
        self.actor.trace.spend(self.actor.w, distance, self.trace_decay)
        change = self.critic_step() * error
        if isinstance(J, Weighted):
            J.move(J.at(here), change, fading(t, self.critic_trace_decay))
        elif self.critic_trace is not None:
            self.critic_trace.add(self.box, 0, 1.0)
            self.critic_trace.spend(self.J, change, t.discount * self.critic_trace_decay)
        else:
            self.J[self.box] = value + change
        self.box = next_box

    def _value(self, state: Any) -> float:
        return self.J[state] if isinstance(self.J, Weighted) else self.J[self.division.of(state)]

    def _decay(self) -> float:
        return self.critic_trace_decay

    def restarts(self, task: Task) -> dict[str, float]:
        if not isinstance(task.model.states, Discrete):
            return {}
        return fading_restarts(task) if task.discount == 1 or task.horizon else {"restart": 0.01}

    def automatic(self, task: Task) -> dict[str, Any]:
        model, states = task.model, task.model.states
        if task.average:
            raise InputError(f"{self.name} needs a discount; it has no average-reward form.")
        if self.features is not None and self.boxes == 0:
            raise InputError("boxes = 0 leaves out the critic, which is what takes the features.")
        # A step size that a model names is meant for the units of its rewards.
        tuned = "actor_step" in task.tuning(Eligibility.name, False)
        settings = {
            "trace_decay": task.discount,
            "critic_initial": 0.0 if self.boxes == 0 else usual_level(task),
            "scale_error": not tuned,
            "wide_start": 0.0 if tuned or self.initial is not None else 3.0,
        }
        if isinstance(states, Box):
            boxes = min(10, int(100.01 ** (1 / len(states))))
            return settings | {"boxes": boxes, "actor_step": 0.001, "critic_step": 0.2}
        check_size(len(states), len(model.actions), 0)
        if self.boxes not in (None, 0, len(states)):
            raise InputError(
                f"boxes = {self.boxes}: the critic of a finite model has a box for each of its "
                f"{len(states):,} states, or 0 for no critic."
            )
        settings |= {"boxes": len(states), "actor_step": 0.01, "critic_step": 0.05}
        # The trace makes up for a critic that cannot be exact. With one that can, it is only noise.
        return settings | ({} if self.boxes == 0 else {"trace_decay": 0})

    def declare(self, task: Task) -> Members:
        states, available = task.model.states, task.available
        across = max(self.boxes, 1)  # with no critic there is one box, which never moves
        first: Any = self.critic_initial
        if isinstance(states, Discrete):
            size, labels = len(states), states.labels
            first = first if available is None else np.where(available.any(axis=1), first, 0.0)
        elif (size := (labels := across ** len(states))) > MAX_BOXES:
            raise InputError(
                f"boxes = {across} along each of {len(states)} dimensions is above the limit "
                f"of {MAX_BOXES:,} in all."
            )
        is_traced = bool(self.critic_trace_decay)
        if self.features is None:
            self.J = sized(self.J, {"state": labels}, first)
        else:
            first = self.critic_initial * (basis := self.basis(task)).ones
            self.J = critic("v", self.J, basis, first, is_traced)  # type: ignore[assignment]
        if not self.boxes:
            self.J = dataclasses.replace(self.J, role=None)  # type: ignore[type-var]
            vars(self)["critic_step"] = dataclasses.replace(self.critic_step, tree=0.0)
        self.critic_trace = traces.decaying(size) if is_traced and self.features is None else None
        self.division, self.actor = Boxes(states, across), _actor(self, task)
        self.scaling = Relative() if self.scale_error else Unscaled()
        return super().declare(task)


def _actor(learner: Eligibility, task: Task) -> actors.Actor:
    states, actions = task.model.states, task.model.actions
    unit = actors.Unit.of(actions, learner.scale_action) if isinstance(actions, Box) else None
    actor: actors.Actor
    if isinstance(states, Discrete):
        row = 2 if unit else 1
        actor = (
            actors.TabularGaussian(unit, learner.sigma_floor)
            if unit
            else actors.TabularSoftmax(len(actions))
        )
        labels = np.arange(size := len(states) * len(actions) * row)
        actor.trace = (
            traces.decaying(size, barred=task.available is not None)
            if learner.trace_decay
            else traces.Latest(len(actions) * row)
        )
    else:
        seen = actors.Unit.of(states, learner.scale_state)
        inputs = actors.Inputs(seen, learner.scale_eligibility, learner.bias)
        row = inputs.count + bool(unit)
        actor = (
            actors.LinearGaussian(unit, learner.sigma_floor, inputs)
            if unit
            else actors.LinearSoftmax(len(actions), inputs)
        )
        labels = np.arange(size := len(actions) * row) + 1
        actor.trace = traces.Dense(size, busy=bool(unit))

    first = _each(learner, "initial", size)
    if unit:  # the last weight of each row is a σ's
        first = first + learner.wide_start * (np.arange(size) % row == row - 1)
    elif task.available is not None:
        first = np.where(task.available.ravel(), first, -np.inf)
    actor.weigh(labels, first, _each(learner, "initial_spread", size))
    return actor


def _each(learner: Eligibility, name: str, size: int) -> Any:
    values = getattr(learner, name)
    if len(values) not in (1, size):
        raise InputError(f"{name} has {len(values)} numbers, and the actor has {size} weights.")
    return np.broadcast_to(values, size)
