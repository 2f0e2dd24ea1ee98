"""A finite horizon, by backward induction on one period's table.

Arrays over all the periods have the first period's states first.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.bellman import equations, require_finite
from fastac.analysis.exact.linear import EPSILON, largest
from fastac.analysis.exact.solution import Solution
from fastac.kernels.primitives import Floats
from fastac.models.mdp import FiniteMDP


class Induction:
    def __init__(self, mdp: FiniteMDP, discount: float, periods: int) -> None:
        self.mdp, self.periods, self.model = mdp, periods, equations(mdp, discount)
        self.factor = 1.0 if self.model.average else self.model.factor
        self.live, self.states = mdp.live, np.arange(len(mdp.states))

    def _q(self, later: Floats) -> Floats:
        """[state, action, policy], from the next period's values as [state, policy]."""
        ahead = self.model.matrix @ (self.factor * later)
        return np.asarray(ahead.reshape(*self.mdp.shape, -1) + self.model.reward[..., None])

    def backwards(self, policy: NDArray[np.intp] | None = None) -> Iterator[Solution]:
        """Each period's optimum, from the last; or the value of policy[period, state]."""
        model, value, bound = self.model, np.zeros(len(self.states)), 0.0
        each = (model.terms + 8) * EPSILON
        for period in reversed(range(self.periods)):
            with np.errstate(over="ignore", invalid="ignore"):
                q = self._q(value[:, None])[..., 0]
                error = each * (model.magnitude + largest(value)) + self.factor * bound
                chosen = q.argmax(axis=1) if policy is None else np.maximum(policy[period], 0)
                value = q[self.states, chosen]
                least = (value - error[self.states, chosen])[:, None]
                close = (q + error >= least) & self.mdp.available
            require_finite(value)
            bound = float(error.max(where=close, initial=0))
            q[~self.live] = -np.inf
            yield Solution(value, q, np.where(self.live, chosen, -1), close, bound, None)

    def optimum(self) -> Solution:
        """Of the unrolled model."""
        stages = [*self.backwards()][::-1]
        names = "value", "q", "policy", "optimal"
        joined: Any = {name: np.concatenate([getattr(s, name) for s in stages]) for name in names}
        return replace(stages[0], **joined, error_bound=max(s.error_bound for s in stages))

    def values(self, policies: NDArray[Any]) -> Floats:
        """[policy, state] of the unrolled model, for what `policy_values` takes."""
        staged = policies.reshape(len(policies), self.periods, len(self.states), -1)
        values, later = np.empty(staged.shape[:3]), np.zeros((len(self.states), len(policies)))
        for period in reversed(range(self.periods)):
            q, choices = self._q(later), np.moveaxis(staged[:, period], 0, -1)
            if policies.ndim == 2:
                later = np.take_along_axis(q, choices * self.live[:, None, None], axis=1)[:, 0]
            else:
                later = (choices * np.where(self.mdp.available[..., None], q, 0.0)).sum(axis=1)
            values[:, period] = later.T
        return values.reshape(len(policies), -1)
