"""Values that are sums of weighted features, and that read and write as a table does.

To write a value is to add the change, times the state's features, to the weights. So a rule for a
table becomes its semi-gradient form as it stands, and with one-hot features it is the same rule.
"""

import dataclasses
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastac.compiler.layout import SMALL, SWEPT
from fastac.errors import InputError
from fastac.kernels.algebra import strided_inner
from fastac.kernels.primitives import Floats, fma, spans, where
from fastac.language.compiled import Array, Fixed, Part, Solitary, lane_by_lane
from fastac.language.roles import Role
from fastac.language.spaces import MAX_PAIRS, Discrete
from fastac.learners.learner import Transition
from fastac.learners.parts import traces
from fastac.learners.parts.bases import Basis, Given
from fastac.models.task import Task

SMALL_TRACE = 64
"""Up to so many weights, it is quicker to sweep a trace than to keep track of its entries."""


def fading(t: Transition, decay: float) -> float:
    """What a trace keeps after this step: γλ, or nothing where the episode ends."""
    return where(t.truncated, 0.0, t.discount * decay)


class Weighted(Part):
    """By state, or if given a task, by state and action. Its weights are an Array like `form`."""

    by_row = False
    """Whether each replica's weights lie together, even where replicas run side by side."""

    def __init__(
        self,
        name: str,
        form: Any,
        basis: Basis,
        task: Task | None = None,
        first: ArrayLike = 0.0,
        traced: bool = False,
    ) -> None:
        axes: dict[str, Any] = {"feature": len(basis)}
        self.available, self.by_action = task.available if task else None, task is not None
        if task:
            assert isinstance(task.model.actions, Discrete)
            axes["action"], first = task.model.actions.labels, np.reshape(first, (-1, 1))
        self.name, self.basis, self.width = name, basis, Fixed(len(axes.get("action", [0])))
        if (size := len(basis) * self.width) > MAX_PAIRS:
            raise InputError(f"{size:,} weights is above the limit of {MAX_PAIRS:,}.")
        is_dense = basis.active == basis.size
        self.is_vector = basis.gives_row and not task and not isinstance(self, Counts)
        """Whether the features and the weights are two rows of the same length."""
        swept = not self.by_row and (is_dense or (traced and size <= SMALL_TRACE))
        own = {"axes": axes, "initial": first, "swept": swept, "linear": True}
        setattr(self, name, dataclasses.replace(form, **own))
        self.trace: traces.Eligibilities | None = None
        if traced and (is_dense or size <= SMALL_TRACE):
            self.trace = traces.Dense(size, basis.is_full and not task, swept=swept)
        elif traced:
            self.trace = traces.Deferred(size)
        self.alone = Solitary() if is_dense and size > SWEPT and not self.by_row else None

    @property
    def weights(self) -> Floats:
        """[feature, column]"""
        return getattr(self, self.name).reshape(-1, self.width)

    def at(self, state: Any) -> Any:
        """A state's features, as `value` and `move` take them, for as many calls as there are."""
        return self.basis.at(state)

    def __getitem__(self, key: Any) -> Any:
        state, column = self._split(key)
        here = self.at(state)
        if column is not None:
            return self._masked(state, column, self.value(here, column))
        row = np.zeros(self.width)
        for j in range(self.basis.active):
            i, x = self._entry(here, j)
            row[:] = np.vectorize(fma)(self._weight(i), x, row)
        for action in range(self.width):
            row[action] = self._masked(state, action, row[action])
        return row

    def __setitem__(self, key: Any, new: float) -> None:
        state, column = self._split(key)
        here, weights = self.basis.at(state), self.weights
        old = self.value(here, column)
        for j in range(self.basis.active):
            i, x = self._entry(here, j)
            # In two steps, so that a feature of 1 that stands alone leaves exactly `new`.
            weights[i, column] = fma(x, new, fma(-x, old, weights[i, column]))

    def value(self, here: Any, column: int = 0) -> float:
        """The weighted sum of a state's features."""
        if self.is_vector:
            return strided_inner(here[: self.basis.size], getattr(self, self.name))
        total = 0.0
        for j in range(self.basis.active):
            i, x = self._entry(here, j)
            total = fma(self._weight((i, column)), x, total)
        return total

    def error(self, here: Any, there: Any, reward: float, discount: float) -> float:
        """δ, for a step between states with these features."""
        return fma(discount, self.value(there), reward - self.value(here))

    def move(
        self, here: Any, distance: float, decay: float = 0.0, emphasis: float = 1.0, column: int = 0
    ) -> None:
        """Add emphasis × φ to the trace, move the weights along it, and let it decay."""
        weights = self.weights
        if self.is_vector:
            return self._move_all(weights.reshape(-1), here, distance, decay, emphasis)
        for j in range(self.basis.active):
            i, x = self._entry(here, j)
            if self.trace is None:
                weights[i, column] = fma(distance * emphasis, x, weights[i, column])
            else:
                self.trace.add(i * self.width, column, emphasis, x)
        if self.trace is not None:
            self.trace.spend(weights.reshape(-1), distance, decay)

    def _move_all(
        self, v: Floats, x: Floats, distance: float, decay: float, emphasis: float
    ) -> None:
        if isinstance(self.trace, traces.Dense):
            return self.trace.follow(v, x, emphasis, distance, decay)
        for i in spans(len(v)):
            v[i] = fma(distance * emphasis, x[i], v[i])

    def _split(self, key: Any) -> tuple[Any, Any]:
        """A state and a column, which is None for a whole row. A continuous state is a tuple."""
        if not self.by_action:
            return key, 0
        return key if isinstance(key, tuple) and not isinstance(key[0], float) else (key, None)

    def _entry(self, here: Any, j: int) -> tuple[int, float]:
        return self.basis.entry(here, j)

    def _weight(self, key: Any) -> Any:
        return self.weights[key] if self.trace is None else self.trace.settled(self.weights, key)

    def _masked(self, state: Any, action: int, value: float) -> float:
        if self.available is None:
            return value
        return where(self.available[state, action], value, -inf)


class Wide(Weighted):
    """For long rows of given features. Each replica in turn has the vectors for its own row."""

    by_row = True
    basis: Given

    def at(self, state: int) -> int:
        return state

    @lane_by_lane
    def value(self, here: int, column: int = 0) -> float:
        return super().value(self.basis.values[here])

    @lane_by_lane
    def error(self, here: int, there: int, reward: float, discount: float) -> float:
        return super().error(here, there, reward, discount)

    @lane_by_lane
    def move(
        self, here: int, distance: float, decay: float = 0.0, emphasis: float = 1.0, column: int = 0
    ) -> None:
        super().move(self.basis.values[here], distance, decay, emphasis)


def critic(
    name: str, form: Any, basis: Basis, first: ArrayLike = 0.0, traced: bool = False
) -> Weighted:
    """Values of states that change only by `move`."""
    is_wide = type(basis) is Given and len(basis) > SMALL
    return (Wide if is_wide else Weighted)(name, form, basis, None, first, traced)


class Counts(Weighted):
    """How often the features have been met: a state's count is the mean of its active ones'.

    If no schedule reads it, it is 0 and costs nothing.
    """

    def __init__(self, basis: Basis, task: Task | None, wanted: bool) -> None:
        self.wanted = wanted
        if wanted:
            form = Array(role=Role.VISITS if task else Role.UPDATES)
            super().__init__("counts", form, basis, task)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if self.wanted else 0.0

    def __setitem__(self, key: Any, new: float) -> None:
        if self.wanted:
            super().__setitem__(key, new)

    def _entry(self, here: Any, j: int) -> tuple[int, float]:
        i, x = super()._entry(here, j)
        return i, where(x != 0.0, 1.0, 0.0)

    def value(self, here: Any, column: int = 0) -> float:
        active = sum(self._entry(here, j)[1] for j in range(self.basis.active))
        return super().value(here, column) / max(active, 1.0)
