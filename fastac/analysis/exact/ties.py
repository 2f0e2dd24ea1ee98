"""Among policies of the best gain, those that also earn most on the way: bias optimality.

With h the optimal relative values, a policy of best actions has the bias h − P*h, where P*h is the
long-run mean of h under it. So the best of them solve a second problem, which has only the best
actions and pays −h (Veinott 1966). It tells waiting for ever from collecting a reward once.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact import Solution, optimum
from fastac.analysis.exact.bellman import at_source
from fastac.analysis.exact.linear import largest
from fastac.analysis.exact.policies import policy_values
from fastac.models.mdp import FiniteMDP

_PATIENT = 1 - 1e-8
"""The second problem may have several gains, so its policy is found under this discount."""


class Ties:
    """Making one solves the second problem. `solution` is the optimum under average reward."""

    def __init__(self, mdp: FiniteMDP, solution: Solution) -> None:
        pay = -at_source(mdp, solution.value)
        pay = pay if mdp.time is None else pay * mdp.time
        self.mdp = replace(mdp, reward=pay, reward_rate=None).restricted(solution.optimal)
        second = optimum(self.mdp, _PATIENT)
        self.policy = second.policy
        self.best = policy_values(self.mdp, 1.0, second.policy[None])[0]
        # Between closed classes, h is known only to about this share of its size.
        self.tolerance = 1e-5 * largest(solution.value) + 1e-9 * largest(mdp.reward)
        self.optimal = second.q >= second.value[:, None] - self.tolerance
        """[state, action]: any policy of these is bias optimal."""
        # One huge reward widens the tolerance, until a gap that ordinary ones make fits inside.
        gaps = (second.value[:, None] - second.q)[self.optimal]
        least = np.abs(mdp.reward[mdp.reward != 0]).min(initial=np.inf)
        hidden = gaps.max(initial=0) > 1e-3 * least
        self.resolved = bool(np.ptp(self.best) <= self.tolerance and not hidden)
        """If not, h was not the best bias, and the first problem's best actions are in doubt."""

    def keeps_bias(self, policies: NDArray[Any], counted: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """[policy], for policies that take only best actions in a closed set of states."""
        if policies.ndim == 2:
            policies = np.where(counted, policies, self.policy)
        else:
            spare = np.eye(len(self.mdp.actions))[self.policy]
            policies = np.where(counted[:, None], policies, spare)
        short = self.best - policy_values(self.mdp, 1.0, policies)
        return np.asarray(short[:, counted].max(axis=1) <= self.tolerance)
