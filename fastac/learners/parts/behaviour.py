"""A fixed policy to act by, beside the one whose value is wanted."""

from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.files import located
from fastac.kernels.primitives import Floats
from fastac.language.compiled import Fixed, Sealed
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete
from fastac.learners.learner import Transition
from fastac.models.mdp import quoted
from fastac.models.readers.matrices import by_state
from fastac.models.task import Task

ROUNDING = 1e-3
"""How far from 1 a row of chances may add up, as 0.333 three times does."""


class Behaviour(Sealed):
    """`target` and `chances` are [state, action], or have one row that serves every state."""

    def __init__(self, task: Task, target: Floats | None, chances: Floats | None) -> None:
        self.target = _completed(target, task)
        self.chances = self.target if chances is None else _completed(chances, task)
        self.target, self.chances = map(np.array, np.broadcast_arrays(self.target, self.chances))
        for state, action in np.argwhere((self.target > 0) & (self.chances == 0))[:1]:
            raise InputError(
                f"the target policy takes {_pair(task, state, action, len(self.target))}, and "
                "the behaviour policy never does, so its value cannot be learned."
            )
        self.ratios = self.target / np.where(self.chances > 0, self.chances, 1)
        self.largest_ratio = float(self.ratios.max())
        self.on_policy = np.array_equal(self.target, self.chances)
        self.alike = bool((self.target == self.target[0]).all())
        self.alike &= bool((self.chances == self.chances[0]).all())
        below = self.chances.cumsum(axis=1)
        # From the last possible action on the edge is exactly 1, which no draw reaches.
        self.edges = below / np.maximum(below[:, -1:], 1e-300)
        self.edge_count = Fixed(self.chances.shape[1] - 1)
        if self.alike:
            self.edges, self.ratios = self.edges[:1], self.ratios[:1]

    def choose(self, state: Any, rng: Rng) -> int:
        u, edges = rng.random(), self.edges[0 if self.alike else state]
        return sum(int(edges[a] <= u) for a in range(self.edge_count))

    def ratio(self, t: Transition) -> float:
        """How much likelier the target policy was to take this step's action."""
        return 1.0 if self.on_policy else self.ratios[0 if self.alike else t.state, t.action]


def spelt_out_policy(name: str, given: Any, task: Task) -> Floats | None:
    """The chances that a user gave, read and checked, as a trace stores them."""
    states, actions = task.model.states, task.model.actions
    if not isinstance(actions, Discrete):
        raise InputError(f"a policy of chances needs finite actions; {task.model.name} lacks them.")
    if given is None:
        return None
    with located(f"{name}: "):
        labels = [*map(str, actions.labels.tolist())]
        if isinstance(given, str) and given in labels:
            return np.eye(len(labels))[labels.index(given)]
        if isinstance(given, str) or given.ndim > 1:
            if not isinstance(states, Discrete):
                raise InputError("on continuous states, give one chance for each action.")
            given = by_state(given, states, actions)
        if not isinstance(given, np.ndarray) or given.ndim > 2 or given.shape[-1] != len(actions):
            raise InputError(f"give a chance for each of the {len(actions):,} actions.")
        allowed = np.ones((1, len(actions)), bool) if task.available is None else task.available
        rows, allowed = np.broadcast_arrays(np.atleast_2d(given), allowed)
        live = np.asarray(allowed.any(axis=1))
        for state, action in np.argwhere((rows < 0) | ((rows > 0) > allowed) & live[:, None])[:1]:
            cause = "is negative" if rows[state, action] < 0 else "must be 0: it is not available"
            raise InputError(f"the chance of {_pair(task, state, action, len(rows))} {cause}.")
        for state in np.flatnonzero((abs(rows.sum(axis=1) - 1) > ROUNDING * 1.001) & live)[:1]:
            total, where = rows[state].sum(), _place(task, state, len(rows))
            raise InputError(f"the chances{where} add up to {total:.6g}, not 1.")
    return np.array(given)


def _completed(given: Floats | None, task: Task) -> Floats:
    """Uniform if none is given. A terminal state's row is 0."""
    rows = np.ones((1, len(task.model.actions))) if given is None else np.atleast_2d(given)
    rows = rows if task.available is None else rows * task.available
    return np.asarray(rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-300))


def _place(task: Task, state: int, rows: int) -> str:
    states = task.model.states
    is_named = isinstance(states, Discrete) and rows == len(states)
    return f" in state {quoted(states.labels[state])}" if is_named else ""  # type: ignore[union-attr]


def _pair(task: Task, state: int, action: int, rows: int) -> str:
    assert isinstance(task.model.actions, Discrete)
    return f"action {quoted(task.model.actions.labels[action])}{_place(task, state, rows)}"
