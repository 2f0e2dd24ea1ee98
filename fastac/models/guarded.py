"""Wrapping a model in the checks of `kernels.guard`, with messages that point at the culprit."""

import contextlib
import math
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.core.errors import NumbaError, NumbaWarning

from fastac.errors import InputError
from fastac.kernels import guard, loop, rows  # noqa: F401 (`rows` teaches Numba, for users' code)
from fastac.kernels.mistakes import Mistake, gist, place
from fastac.kernels.parts import Array, Fault, Part
from fastac.kernels.source import python_function
from fastac.language.spaces import Box, Discrete, MultiDiscrete, Space
from fastac.models.events import EventModel
from fastac.models.task import Task


def whereabouts(component: object, method: str) -> str:
    """Such as "Queue.step (queue.py, line 12)"; for a method of ours, just "Queue"."""
    function = python_function(getattr(getattr(component, method), "__func__", None))
    return place(function.__code__) if function else type(component).__name__


def _source_of_states(model: object, method: str) -> str:
    """An event model's `step` and `reset` only pass on what its `observe` returns."""
    return whereabouts(model, "observe" if isinstance(model, EventModel) else method)


def _has_own_code(component: object) -> bool:
    return not type(component).__module__.startswith("fastac.")


@contextlib.contextmanager
def explaining(model: object, learner: object) -> Iterator[None]:
    """Around the compiling of users' code: pages of Numba's output become one message."""
    try:
        with warnings.catch_warnings(action="ignore", category=NumbaWarning):
            yield
    except NumbaError as error:
        if not (Mistake.within(error) or _has_own_code(model) or _has_own_code(learner)):
            raise
        names = f"{type(learner).__name__} on {type(model).__name__}"
        message = Mistake.within(error) or f"{names} cannot be compiled: {gist(error)}."
        for method in ("step", "reset"):
            message = message.replace(f"{{{method}}}", _source_of_states(model, method))
        raise InputError(message.replace("{act}", whereabouts(learner, "act"))) from None


def guarded(inner: Part, task: Task, chooser: str) -> Part:
    """The model `inner`, safe to call with whatever the function named `chooser` returns."""
    model, bound = task.model, task.reward_bound
    step = whereabouts(model, "step")
    reset, moved = _source_of_states(model, "reset"), _source_of_states(model, "step")
    states, actions = _allowed(model.states), _allowed(model.actions)
    state = "a state" if _dimensions(model.states) == 1 else "a state with a coordinate"
    promise = "" if model.timed else ", though timed = False"
    members = {
        "model": inner,
        "reset": guard.reset,
        "step": guard.step,
        "reward_bound": sys.float_info.max if bound is None else float(bound),
        "timed": bool(model.timed),
        "own_actor": chooser.endswith(")"),
        "bad_start": Fault(f"{reset} returned {state} of {{value}}; states {states}"),
        "terminal_start": Fault(f"{reset} returned state {{value}}, which has no actions"),
        "bad_state": Fault(f"{moved} returned {state} of {{value}}; states {states}"),
        "bad_reward": Fault(f"{step} returned a reward of {{value}}"),
        "big_reward": Fault(f"{step} returned a reward of {{value}}, past reward_bound = {bound}"),
        "bad_time": Fault(f"{step} returned an elapsed time of {{value}}{promise}"),
        "bad_action": Fault(f"{chooser} chose action {{value}}, which is not available there"),
        "start_length": Fault(f"{reset} returned {{value}} numbers; states {states}"),
        "state_length": Fault(f"{moved} returned a state of {{value}} numbers; states {states}"),
        "action_length": Fault(f"{chooser} returned {{value}} numbers; actions {actions}"),
    }
    return Part(members | _states(model.states) | _actions(model.actions, model.available()))


def _dimensions(space: Space) -> int:
    if isinstance(space, MultiDiscrete):
        return len(space.sizes)
    return len(space) if isinstance(space, Box) else 1


def _allowed(space: Space) -> str:
    if isinstance(space, MultiDiscrete):
        return f"are whole numbers from 0, below {space.sizes}"
    if isinstance(space, Discrete):
        return f"are whole numbers from 0 to {len(space) - 1}"
    return f"lie in {space}" if space.strict else f"are {len(space)} finite numbers"


def _strides(space: MultiDiscrete) -> Any:
    return np.array([math.prod(space.sizes[i + 1 :]) for i in range(len(space.sizes))], float)


def _states(states: Space) -> dict[str, Any]:
    members = {"given": Array({"dimension": _dimensions(states)}, swept=True)}
    if isinstance(states, MultiDiscrete):
        return members | {
            "state_sizes": np.array(states.sizes, float),
            "state_strides": _strides(states),
            "admit_state": guard.admit_cell,
            "state_as_declared": guard.state_cell,
        }
    if isinstance(states, Discrete):
        return members | {
            "state_count": len(states),
            "admit_state": guard.admit_index,
            "state_as_declared": loop.unchanged,
        }
    widest = np.full(len(states), sys.float_info.max)
    return members | {
        "low": states.low if states.strict else -widest,
        "high": states.high if states.strict else widest,
        "admit_state": guard.admit_point,
        "state_as_declared": guard.unwrapped if states.plain else loop.unchanged,
    }


def _actions(actions: Space, available: Any) -> dict[str, Any]:
    if isinstance(actions, Box):
        return {
            "chosen": Array({"dimension": len(actions)}, swept=True),
            "floor": actions.low,
            "ceiling": actions.high,
            "admit_action": guard.admit_control,
            "action_as_declared": guard.unwrapped if actions.plain else loop.unchanged,
            "is_terminal": guard.never,
        }
    members = {
        "chosen": Array({"dimension": 1}),
        "action_count": len(actions),
        "admit_action": guard.admit_choice,
        "action_as_declared": loop.unchanged,
    }
    if isinstance(actions, MultiDiscrete):
        members |= {
            "action_digits": Array({"dimension": len(actions.sizes)}, swept=True),
            "action_strides": _strides(actions),
            "action_as_declared": guard.action_cell,
        }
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
