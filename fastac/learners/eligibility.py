"""Kimura and Kobayashi (1998), Figure 3.

    δ = r + γ V(x') − V(x),    D ← ∇ln π(a|x) + β D,    w ← w + α δ D

The critic V has one value for each box of the state space.
"""

import math
from typing import Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels import eligibility
from fastac.kernels.parts import Array, Part
from fastac.learners.formula import Formula, schedule
from fastac.learners.learner import Learner
from fastac.models.spaces import Box
from fastac.models.task import Task
from fastac.parameters import count, parameter, real, reals

MAX_BOXES = 10**8
_NO_COUNTS = ("k", "discount")


class Eligibility(Learner):
    """Kimura and Kobayashi's actor with an eligibility trace."""

    name = "eligibility"
    lane_safe = True

    actor_step: Formula = schedule("the step size of w", high=math.inf, uses=_NO_COUNTS)
    critic_step: Formula = schedule("the step size of J", uses=_NO_COUNTS)
    trace_decay: float = parameter(None, "of the actor's trace; auto: the discount", real(0, 1))
    critic_trace_decay: float = parameter(0.0, "the critic's λ; 0: TD(0)", real(0, 1))
    boxes: int = parameter(None, "the critic's boxes along each dimension; 0: no critic", count())
    sigma_floor: float = parameter(None, "added to the actor's standard deviation", real(0))
    initial: tuple[float, ...] = parameter(None, "the first w: one number, or one each", reals)
    initial_spread: tuple[float, ...] = parameter(None, "w starts uniformly within ± this", reals)
    bias: bool = parameter(None, "whether the mean action has a constant term")
    scale_state: bool = parameter(None, "whether the actor sees the state's box as [-1, 1]")
    scale_eligibility: bool = parameter(None, "whether the eligibilities do too")
    scale_action: bool = parameter(None, "whether the actor's [-1, 1] is the action's box")

    defaults: ClassVar = {
        "actor_step": 0.001,
        "critic_step": 0.2,
        "sigma_floor": 0.1,
        "initial": 0,
        "initial_spread": 0,
        "bias": True,
        "scale_state": True,
        "scale_eligibility": True,
        "scale_action": True,
    }

    start = eligibility.start
    begin = eligibility.begin
    act = eligibility.act
    update = eligibility.update
    box_of = eligibility.box_of

    def automatic(self, task: Task) -> dict[str, Any]:
        model = task.model
        if task.average:
            raise InputError(f"{self.name} needs a discount; it has no average-reward form.")
        if not isinstance(model.states, Box) or not isinstance(model.actions, Box):
            raise InputError(f"{self.name} needs continuous states and actions.")
        boxes = min(10, int(100.01 ** (1 / len(model.states))))
        return {"trace_decay": task.discount, "boxes": boxes}

    def declare(self, task: Task) -> dict[str, Any]:
        states, actions = task.model.states, task.model.actions
        assert isinstance(states, Box) and isinstance(actions, Box)
        across = max(self.boxes, 1)
        if across ** len(states) > MAX_BOXES:
            raise InputError(
                f"boxes = {across} along each of {len(states)} dimensions is above the limit of "
                f"{MAX_BOXES:,} in all."
            )
        boxes = {"state": across ** len(states)}
        # With no critic there is one box, and it stays at 0.
        steps = self if self.boxes else self.changed({"critic_step": 0})
        return Learner.declare(steps, task) | {
            "actor": self._gaussian(states, actions),
            "J": Array(boxes, record=True, peak=True, swept=True),
            "critic_trace": Array(boxes, swept=True),
            "box": Array(integer=True),
            "across": float(across),
            "box_low": states.low,
            "box_density": across / (states.high - states.low),
        }

    def _gaussian(self, states: Box, actions: Box) -> Part:
        size = len(actions) * (len(states) + self.bias + 1)
        weights = {"weight": np.arange(1, size + 1)}
        centre, radius = _unit(states, self.scale_state)
        action_centre, action_radius = _unit(actions, self.scale_action)
        return Part(
            {
                "w": Array(weights, record=True, peak=True, swept=True),
                "trace": Array(weights, swept=True),
                "action": Array({"dimension": len(actions)}, swept=True),
                "centre_w": self._each("initial", size),
                "spread": self._each("initial_spread", size),
                "centre": centre,
                "scale": 1 / radius,
                "trace_scale": 1 / radius if self.scale_eligibility else np.ones(len(states)),
                "action_centre": action_centre,
                "action_scale": action_radius,
                "bias": self.bias,
                "trace_decay": self.trace_decay,
                "sigma_floor": self.sigma_floor,
                "start": eligibility.gaussian_start,
                "act": eligibility.gaussian_act,
                "climb": eligibility.climb,
                "forget": eligibility.forget,
            }
        )

    def _each(self, name: str, size: int) -> Any:
        values = getattr(self, name)
        if len(values) not in (1, size):
            raise InputError(f"{name} has {len(values)} numbers, and the actor has {size} weights.")
        return np.broadcast_to(values, size)


def _unit(box: Box, scaled: bool) -> tuple[Any, Any]:
    """The centre and radius of what the actor takes for [-1, 1]."""
    if scaled:
        return (box.high + box.low) / 2, (box.high - box.low) / 2
    return np.zeros(len(box)), np.ones(len(box))
