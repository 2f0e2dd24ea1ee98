"""Wrapping a model in the checks of `kernels.guard`, with messages that point at the culprit."""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from fastac.kernels import guard
from fastac.kernels.parts import Array, Fault, Part
from fastac.models.spaces import Box, Discrete, Space
from fastac.models.task import Task


def whereabouts(component: object, method: str) -> str:
    """Such as "Queue.step (queue.py, line 12)"."""
    code = getattr(component, method).__code__
    place = f"{Path(code.co_filename).name}, line {code.co_firstlineno}"
    return f"{type(component).__name__}.{method} ({place})"


def guarded(inner: Part, task: Task, chooser: str) -> Part:
    """The model `inner`, safe to call with whatever the function named `chooser` returns."""
    model, bound = task.model, task.reward_bound
    step, reset = whereabouts(model, "step"), whereabouts(model, "reset")
    states = _allowed(model.states)
    members = {
        "model": inner,
        "reset": guard.reset,
        "step": guard.step,
        "reward_bound": math.inf if bound is None else float(bound),
        "bad_start": Fault(f"{reset} returned a state of {{value}}; {states}"),
        "terminal_start": Fault(f"{reset} returned state {{value}}, which has no actions"),
        "bad_state": Fault(f"{step} returned a next state of {{value}}; {states}"),
        "bad_reward": Fault(f"{step} returned a reward of {{value}}"),
        "big_reward": Fault(f"{step} returned a reward of {{value}}, past reward_bound = {bound}"),
        "bad_time": Fault(f"{step} returned an elapsed time of {{value}}"),
        "bad_action": Fault(f"{chooser} chose action {{value}}, which is not available there"),
    }
    return Part(members | _states(model.states) | _actions(model.actions, model.available()))


def _allowed(states: Space) -> str:
    if isinstance(states, Discrete):
        return f"states are whole numbers from 0 to {len(states) - 1}"
    return f"states lie in {states}" if states.strict else "states must be finite"


def _states(states: Space) -> dict[str, Any]:
    if isinstance(states, Discrete):
        return {
            "given": Array({"dimension": 1}),
            "state_count": float(len(states)),
            "admit_state": guard.admit_index,
            "as_declared": guard.unchanged,
        }
    widest = np.full(len(states), sys.float_info.max)
    return {
        "given": Array({"dimension": len(states)}, swept=True),
        "low": states.low if states.strict else -widest,
        "high": states.high if states.strict else widest,
        "admit_state": guard.admit_point,
        "as_declared": guard.unwrapped if states.plain else guard.unchanged,
    }


def _actions(actions: Space, available: Any) -> dict[str, Any]:
    if isinstance(actions, Box):
        return {
            "control": Array({"dimension": len(actions)}, swept=True),
            "floor": actions.low,
            "ceiling": actions.high,
            "admit_action": guard.admit_control,
            "control_as_declared": guard.unwrapped if actions.plain else guard.unchanged,
            "is_terminal": guard.never,
        }
    members = {"action_count": len(actions), "admit_action": guard.admit_choice}
    if available is None:
        everywhere = {"is_unavailable": guard.never, "is_terminal": guard.never}
        return members | everywhere | {"fallback": guard.first_action}
    return members | {
        "available": available,
        "first_available": np.where(available.any(axis=1), available.argmax(axis=1), -1),
        "is_unavailable": guard.is_unavailable,
        "is_terminal": guard.is_terminal,
        "fallback": guard.first_available,
    }
