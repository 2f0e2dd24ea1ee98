"""Kimura and Kobayashi (1998), Figure 3.

    δ = r + γ V(x') − V(x),    D ← ∇ln π(a|x) + β D,    w ← w + α δ D

The critic V has one value for each box of the state space, or for each finite state. The actor is
Gaussian for continuous actions and a softmax for finite ones.
"""

import math
from typing import Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels import actors, eligibility, loop, traces
from fastac.kernels.layout import SWEPT
from fastac.kernels.parts import Array, Part
from fastac.language.formula import Formula, schedule
from fastac.language.parameters import changed, count, parameter, real, reals
from fastac.language.roles import Role
from fastac.language.spaces import Box, Discrete
from fastac.learners.learner import Learner, error_scaling, typical_value
from fastac.models.mdp import check_size
from fastac.models.task import Task

MAX_BOXES = 10**8
_NO_COUNTS = ("k", "discount")


class Eligibility(Learner):
    """Kimura and Kobayashi's actor with an eligibility trace."""

    name = "eligibility"
    lane_safe = True

    actor_step: Formula = schedule(
        "the step size of w; auto: 0.001, or 0.01 on finite states", high=math.inf, uses=_NO_COUNTS
    )
    critic_step: Formula = schedule(
        "the step size of J; auto: 0.2, or 0.05 on finite states", uses=_NO_COUNTS
    )
    trace_decay: float = parameter(
        None,
        "of the actor's trace; auto: the discount, or 0 with a critic for each state",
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
    critic_initial: float = parameter(None, "the first J; auto: as `initial` of bounded")
    bias: bool = parameter(None, "whether the mean action has a constant term")
    scale_state: bool = parameter(None, "whether the actor sees the state's box as [-1, 1]")
    scale_eligibility: bool = parameter(None, "whether the eligibilities do too")
    scale_action: bool = parameter(None, "whether the actor's [-1, 1] is the action's box")
    scale_error: bool = parameter(
        None, "whether the actor's δ is over its recent size; auto: unless the model tunes the step"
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
    paper: ClassVar = {"scale_error": False, "critic_initial": 0, "wide_start": 0}

    start = eligibility.start
    begin = eligibility.begin
    act = eligibility.act
    update = eligibility.update

    def automatic(self, task: Task) -> dict[str, Any]:
        model, states = task.model, task.model.states
        if task.average:
            raise InputError(f"{self.name} needs a discount; it has no average-reward form.")
        # A step size that a model names is meant for the units of its rewards.
        tuned = "actor_step" in task.tuning(Eligibility.name, False)
        settings = {
            "trace_decay": task.discount,
            "critic_initial": 0.0 if self.boxes == 0 else typical_value(task),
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

    def declare(self, task: Task) -> dict[str, Any]:
        steps = self if self.boxes else changed(self, {"critic_step": 0})
        members = Learner.declare(steps, task) | self._critic(task) | {"actor": self._actor(task)}
        return members | error_scaling(self.scale_error)

    def _critic(self, task: Task) -> dict[str, Any]:
        states, available = task.model.states, task.model.available()
        first: Any = self.critic_initial
        members: dict[str, Any]
        if isinstance(states, Discrete):
            size, boxes = len(states), states.labels
            first = first if available is None else np.where(available.any(axis=1), first, 0.0)
            members = {"box_of": loop.unchanged}
        else:
            across = max(self.boxes, 1)  # with no critic there is one box, which never moves
            size = boxes = across ** len(states)
            if size > MAX_BOXES:
                raise InputError(
                    f"boxes = {across} along each of {len(states)} dimensions is above the limit "
                    f"of {MAX_BOXES:,} in all."
                )
            members = {
                "box_of": eligibility.box_of,
                "across": float(across),
                "box_low": states.low,
                "box_density": across / (states.high - states.low),
            }
        # A small table's trace is there whatever λ, so that changing λ recompiles nothing.
        traced = self.critic_trace_decay or size <= SWEPT
        return members | {
            "J": Array(
                {"state": boxes},
                first,
                record=True,
                peak=True,
                swept=True,
                role=Role.POLICY_VALUE if self.boxes else None,
            ),
            "critic_trace": _trace(size) if traced else traces.latest(1),
            "box": Array(integer=True),
        }

    def _actor(self, task: Task) -> Part:
        states, actions = task.model.states, task.model.actions
        members: dict[str, Any] = {"trace_decay": self.trace_decay}
        if isinstance(actions, Box):
            centre, radius = _unit(actions, self.scale_action)
            members |= {
                "action": Array({"dimension": len(actions)}, swept=True),
                "action_centre": centre,
                "action_scale": radius,
                "sigma_floor": self.sigma_floor,
            }
        else:
            members["chance"] = Array({"choice": len(actions)}, swept=True)
        if isinstance(states, Discrete):
            return Part(members | self._tabular(task))
        return Part(members | self._linear(states, actions))

    def _tabular(self, task: Task) -> dict[str, Any]:
        """A row of weights for each state."""
        actions, available = task.model.actions, task.model.available()
        gaussian = isinstance(actions, Box)
        width = len(actions) * (2 if gaussian else 1)
        size = len(task.model.states) * width
        start = self._widened(size, 2) if gaussian else self._each("initial", size)
        if not gaussian and available is not None:
            start = np.where(available.ravel(), start, -np.inf)
        return self._weights(np.arange(size), start, Role.WEIGHTS if gaussian else Role.LOGITS) | {
            "trace": _trace(size) if self.trace_decay else traces.latest(width),
            "act": actors.tabular_gaussian_act if gaussian else actors.tabular_softmax_act,
        }

    def _linear(self, states: Box, actions: Box | Discrete) -> dict[str, Any]:
        """A row of weights for each action."""
        size = len(actions) * (len(states) + self.bias + isinstance(actions, Box))
        labels, (centre, radius) = np.arange(1, size + 1), _unit(states, self.scale_state)
        members = {
            "centre": centre,
            "scale": 1 / radius,
            "trace_scale": 1 / radius if self.scale_eligibility else np.ones(len(states)),
            "bias": self.bias,
        }
        if isinstance(actions, Discrete):
            own = {"trace": traces.dense(size), "act": actors.linear_softmax_act}
            return members | self._weights(labels, self._each("initial", size)) | own
        return members | {
            "w": Array(
                {"weight": labels}, record=True, peak=True, swept=True, role=Role.GAUSSIAN_WEIGHTS
            ),
            "trace": Array({"weight": labels}, swept=True),
            "centre_w": self._widened(size, size // len(actions)),
            "spread": self._each("initial_spread", size),
            "start": eligibility.gaussian_start,
            "act": eligibility.gaussian_act,
            "climb": eligibility.climb,
            "forget": eligibility.forget,
        }

    def _weights(self, labels: Any, first: Any, role: Role = Role.WEIGHTS) -> dict[str, Any]:
        spread = self._each("initial_spread", len(labels))
        return {
            "w": Array({"weight": labels}, first, record=True, peak=True, swept=True, role=role),
            "scattered": bool(spread.any()),
            "spread": spread if spread.any() else spread[:1],
            "start": actors.start,
            "climb": actors.climb,
            "forget": actors.forget,
        }

    def _widened(self, size: int, width: int) -> Any:
        """A Gaussian actor's first weights, of which the last in every `width` is a σ's."""
        return self._each("initial", size) + self.wide_start * (
            np.arange(size) % width == width - 1
        )

    def _each(self, name: str, size: int) -> Any:
        values = getattr(self, name)
        if len(values) not in (1, size):
            raise InputError(f"{name} has {len(values)} numbers, and the actor has {size} weights.")
        return np.broadcast_to(values, size)


def _trace(size: int) -> Part:
    return traces.dense(size) if size <= SWEPT else traces.listed(size)


def _unit(box: Box, scaled: bool) -> tuple[Any, Any]:
    """The centre and radius of what the actor takes for [-1, 1]."""
    if scaled:
        return (box.high + box.low) / 2, (box.high - box.low) / 2
    return np.zeros(len(box)), np.ones(len(box))
