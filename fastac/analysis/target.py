"""What a learner on a finite model should arrive at, and how far its arrays are from that.

Only states that a run can reach count; under average reward, only those that an optimal policy
reaches, since no other bears on its gain; under total reward, only those with a finite total.
Arrays are [replica, state, ...]. Policies are [replica, state], of actions, or for random ones
[replica, state, action], of chances.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact import Solution, optimum, policy_values
from fastac.analysis.exact.bellman import DENSE_STATES, at_source, is_total
from fastac.analysis.exact.induction import Induction
from fastac.analysis.exact.linear import largest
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


def _induction(unrolled: FiniteMDP, discount: float, horizon: int) -> Induction:
    from fastac.models.stages import first_period  # it brings all that models are made of

    return Induction(first_period(unrolled, horizon), discount, horizon)


def valuation(mdp: FiniteMDP, discount: float, horizon: int | None) -> Callable[[Any], Floats]:
    """`policy_values` on one model. With a horizon it is an unrolled one."""
    if horizon:
        return _induction(mdp, discount, horizon).values
    return partial(policy_values, mdp, discount)


def reachable(mdp: FiniteMDP, allowed: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
    """[state]: where a policy of `allowed` actions comes to act, from the start distribution."""
    live, states = mdp.live, len(mdp.states)
    found = live & (mdp.start > 0)
    if np.array_equal(found, live):
        return found
    first = mdp.first[:: len(mdp.actions)]
    source = at_source(mdp, np.arange(states, dtype=np.int32))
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
    """Making one solves the model. With a horizon it is an unrolled one."""

    def __init__(self, mdp: FiniteMDP, discount: float, horizon: int | None = None) -> None:
        self.mdp, self.discount, self.horizon = mdp, discount, horizon
        self.solution: Solution = (
            _induction(mdp, discount, horizon).optimum() if horizon else optimum(mdp, discount)
        )
        gain, value = self.solution.gain, self.solution.value
        self.average = gain is not None
        self.may_loop = is_total(mdp, discount) and not horizon
        """Whether a policy of best actions may go round for ever, and so earn nothing."""
        self.reached = reachable(mdp, self.solution.optimal if self.average else None)
        self.reached &= value > -np.inf
        self.counted: Any = slice(None) if self.reached.all() else np.flatnonzero(self.reached)
        self.starts = np.flatnonzero(mdp.start * self.reached)
        self.worth = float(self._from_start(value)) if gain is None else gain
        """The optimal value of the start distribution, or the optimal gain."""

    def _from_start(self, values: Floats) -> Floats:
        chances = self.mdp.start[self.starts]
        return values[..., self.starts] @ (chances / chances.sum())

    @cached_property
    def _values(self) -> Callable[[Any], Floats]:
        return valuation(self.mdp, self.discount, self.horizon)

    @cached_property
    def ties_add_up(self) -> bool:
        """Whether actions tie, and the future is so long that a policy of them may still lose."""
        tied = self.solution.optimal[self.counted].sum(axis=1) > 1
        return self.discount > 0.9999 and not self.horizon and bool(tied.any())

    @cached_property
    def ties(self) -> Ties | None:
        """Under average reward, what separates actions that are equally good for the gain."""
        return Ties(self.mdp, self.solution) if self.average and self.ties_add_up else None

    @property
    def resolved(self) -> bool:
        """Whether float64 can tell the optimal policies from the others."""
        return self.solution.resolved and (self.ties is None or self.ties.resolved)

    @cached_property
    def _worst_first(self) -> NDArray[Any]:
        """[state, action]: a key that is greatest for the worst action, and names the action."""
        actions = len(self.mdp.actions)
        # Among the best, that is the first, which is the one that the frozen policy takes.
        badness = np.where(self.solution.optimal, -np.inf, -self.solution.q)
        order = actions - 1 - np.argsort(badness[:, ::-1], axis=1, kind="stable")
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
        if (faulty := faulty | (self.may_loop and self.ties_add_up)).any():
            with np.errstate(invalid="ignore"):
                loss[faulty] = self.worth - self._from_start(self._values(policies[faulty]))
            loss[np.isnan(loss)] = np.inf  # a total that has no limit
        return np.where(loss <= 4 * self.solution.error_bound + 1e-11 * abs(self.worth), 0.0, loss)

    def is_optimal(self, policies: NDArray[Any]) -> NDArray[np.bool_]:
        """[replica]: best in every state that counts, and under average reward of the best bias."""
        right = ~across(np.logical_or, self.wrong(policies))
        if right.any() and self.ties:
            right[right] = self.ties.keeps_bias(policies[right], self.reached)
        elif right.any() and self.ties_add_up:
            # A loop loses all that was to come, and tied policies differ in their rounding.
            slack = 1e-9 * largest(self.solution.value[self.counted]) * self.may_loop
            error = self.value_error(self._values(policies[right]))
            right[right] = error <= 4 * self.solution.error_bound + slack
        return right

    def value_error(self, j: Floats) -> Floats:
        return self._norm(j[:, self.counted] - self.solution.value[self.counted])

    def q_error(self, h: Floats) -> Floats:
        pairs = ((self.solution.q > -np.inf) & self.reached[:, None]).ravel()
        kept = slice(None) if pairs.all() else pairs
        return self._norm(h.reshape(len(h), -1)[:, kept] - self.solution.q.ravel()[kept])

    def _norm(self, errors: Floats) -> Floats:
        """The largest; under average reward, after the shift that makes it least."""
        low, high = across(np.minimum, errors), across(np.maximum, errors)
        return (high - low) / 2 if self.average else np.maximum(high, -low) + 0.0
