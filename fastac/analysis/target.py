"""What a learner on a finite model should arrive at, and how far its arrays are from that.

Only states that a run can reach count; under average reward, only those that an optimal policy
reaches, since no other bears on its gain. Arrays are [replica, state, ...]. Policies are
[replica, state], of actions, or for random ones [replica, state, action], of chances.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact import Solution, optimum, policy_values
from fastac.analysis.exact.bellman import DENSE_STATES
from fastac.analysis.exact.ties import Ties
from fastac.kernels.primitives import Floats
from fastac.models.mdp import FiniteMDP


def across(ufunc: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """Reduce the last axis. NumPy's own reduction is ten times slower when that axis is short."""
    if values.shape[-1] > 12:
        return ufunc.reduce(values, axis=-1)
    result = values[..., 0].copy()
    for i in range(1, values.shape[-1]):
        ufunc(result, values[..., i], out=result)
    return result


def reachable(mdp: FiniteMDP, allowed: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
    """[state]: where a policy of `allowed` actions comes to act, from the start distribution."""
    live, states = across(np.logical_or, mdp.available), len(mdp.states)
    found = live & (mdp.start > 0)
    if np.array_equal(found, live):
        return found
    first = mdp.first[:: len(mdp.actions)]
    source = np.repeat(np.arange(states, dtype=np.int32), np.diff(first))
    barred = False if allowed is None else np.repeat(~allowed.ravel(), np.diff(mdp.first))
    successor = np.where(mdp.terminal | barred, source, mdp.next_state)
    if states <= DENSE_STATES:
        linked = np.eye(states, dtype=np.float32)
        linked[source, successor] = 1
        for _ in range(states.bit_length()):
            linked = np.sign(linked @ linked)
        return found @ linked > 0
    from scipy.sparse import csgraph, csr_array

    # One more state leads to every start.
    edges = np.r_[successor, np.flatnonzero(found).astype(np.int32)]
    graph = csr_array((np.ones(len(edges)), edges, np.r_[first, len(edges)]), (states + 1,) * 2)
    found[csgraph.breadth_first_order(graph, states, return_predecessors=False)[1:]] = True
    return found


class Target:
    """Making one solves the model. A discount of 1 stands for average reward."""

    def __init__(self, mdp: FiniteMDP, discount: float) -> None:
        self.mdp, self.discount = mdp, discount
        self.solution: Solution = optimum(mdp, discount)
        self.reached = reachable(mdp, self.solution.optimal if discount == 1 else None)
        self.counted: Any = slice(None) if self.reached.all() else np.flatnonzero(self.reached)
        start = mdp.start * self.reached
        self.start = start / start.sum()
        gain = self.solution.gain
        self.worth = float(self.start @ self.solution.value) if gain is None else gain
        """The optimal value of the start distribution, or the optimal gain."""

    @cached_property
    def ties_add_up(self) -> bool:
        """Whether actions tie, and the future is so long that a policy of them may still lose."""
        tied = self.solution.optimal[self.counted].sum(axis=1) > 1
        return self.discount > 0.9999 and bool(tied.any())

    @cached_property
    def ties(self) -> Ties | None:
        """Under average reward, what separates actions that are equally good for the gain."""
        return Ties(self.mdp, self.solution) if self.discount == 1 and self.ties_add_up else None

    @property
    def resolved(self) -> bool:
        """Whether float64 can tell the optimal policies from the others."""
        return self.solution.resolved and (self.ties is None or self.ties.resolved)

    @cached_property
    def _worst_first(self) -> NDArray[Any]:
        """[state, action]: a key that is greatest for the worst action, and names the action."""
        actions = len(self.mdp.actions)
        order = np.argsort(-self.solution.q, axis=1, kind="stable")
        key = (np.argsort(order, axis=1) + 1) * actions + np.arange(actions)
        return (key * self.mdp.available).astype(np.min_scalar_type(actions * (actions + 1)))

    def greedy(self, h: Floats) -> NDArray[Any]:
        """[replica, state]: the action of the greatest entry. Of several that tie it is the worst,
        so that a state which has learned nothing is never right by the luck of the order."""
        tied = ~(h < across(np.maximum, h)[..., None])
        return across(np.maximum, tied * self._worst_first) % len(self.mdp.actions)

    def wrong(self, policies: NDArray[Any]) -> NDArray[np.bool_]:
        """[replica, state]: where an action is worse than the best."""
        if policies.ndim == 3:
            return self.straying(policies) > 0
        pairs = policies + len(self.mdp.actions) * np.arange(policies.shape[1])
        return ~self.solution.optimal.take(pairs) & self.reached

    def straying(self, chances: Floats) -> Floats:
        """[replica, state]: the chance of an action that is worse than the best."""
        return across(np.add, chances * (~self.solution.optimal & self.reached[:, None]))

    def loss(self, policies: NDArray[Any]) -> Floats:
        """[replica]: `worth` less the policy's, exactly 0 if that is within the solver's error."""
        loss, faulty = np.zeros(len(policies)), across(np.logical_or, self.wrong(policies))
        if faulty.any():
            values = policy_values(self.mdp, self.discount, policies[faulty])
            loss[faulty] = self.worth - values @ self.start
        return np.where(loss <= 4 * self.solution.error_bound + 1e-11 * abs(self.worth), 0.0, loss)

    def is_optimal(self, policies: NDArray[Any]) -> NDArray[np.bool_]:
        """[replica]: best in every state that counts, and under average reward of the best bias."""
        right = ~across(np.logical_or, self.wrong(policies))
        if right.any() and self.ties:
            right[right] = self.ties.keeps_bias(policies[right], self.reached)
        elif right.any() and self.ties_add_up:
            values = policy_values(self.mdp, self.discount, policies[right])
            right[right] = self.value_error(values) <= 4 * self.solution.error_bound
        return right

    def value_error(self, j: Floats) -> Floats:
        return self._norm(j[:, self.counted] - self.solution.value[self.counted])

    def q_error(self, h: Floats) -> Floats:
        pairs = (self.mdp.available & self.reached[:, None]).ravel()
        kept = slice(None) if pairs.all() else pairs
        return self._norm(h.reshape(len(h), -1)[:, kept] - self.solution.q.ravel()[kept])

    def _norm(self, errors: Floats) -> Floats:
        """The largest; under average reward, after the shift that makes it least."""
        low, high = across(np.minimum, errors), across(np.maximum, errors)
        return (high - low) / 2 if self.discount == 1 else np.maximum(high, -low) + 0.0
