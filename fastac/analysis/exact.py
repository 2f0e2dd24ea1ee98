"""The optimum of a finite model, by policy iteration, with a guaranteed error bound.

Average reward is first solved under a discount of almost 1, where policies with several closed
classes need no special care. The same iteration then removes what that discount left.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.bellman import Equations, equations
from fastac.analysis.linear import EPSILON, Chain, Effort, largest
from fastac.analysis.policies import policy_values
from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP, Floats

__all__ = ["Solution", "optimum", "policy_values"]


@dataclass(frozen=True, eq=False)
class Solution:
    """Under average reward, `value` and `q` are relative: the first state's value is 0."""

    value: Floats
    """[state]"""
    q: Floats
    """[state, action]; -inf where an action is unavailable."""
    policy: NDArray[np.intp]
    """[state]: an optimal action's position; -1 in terminal states."""
    optimal: NDArray[np.bool_]
    """[state, action]: the best actions, and those too close to tell from them."""
    error_bound: float
    """No entry of `value`, or under average reward the gain, is further than this from exact."""
    gain: float | None
    """The best long-run reward per unit time; None under a discount."""


@dataclass(eq=False)
class _Estimate:
    level: float
    x: Floats
    surplus: Floats
    pairs: NDArray[np.intp]
    """The policy, as positions in the flattened tables."""
    settled: bool = False
    """Whether the equations hold, but for rounding."""


def optimum(mdp: FiniteMDP, discount: float) -> Solution:
    """The optimal values and policy. A discount of 1 asks for the long-run average reward."""
    model = equations(mdp, discount)
    states, actions = mdp.shape
    firsts = actions * np.arange(states)
    rate = model.reward / model.cost if discount == 1 else model.reward
    found = _Estimate(0.0, np.zeros(states), model.reward, firsts + rate.argmax(axis=1))
    effort = Effort()
    _iterate(model, found, model.factor, effort)
    if discount == 1:
        found.surplus = model.surplus(found.level, found.x, 1.0)
        _iterate(model, found, 1.0, effort)

    live = mdp.available.any(axis=1)
    policy = np.where(live, found.pairs - firsts, -1)
    low, high = model.bracket(found.level, found.x, found.surplus)
    if discount == 1:
        scale = float((model.magnitude / model.cost).take(found.pairs).max())
        if not found.settled and high - low > 1e-9 * scale:
            raise _no_single_gain(mdp, policy)
        value, gain = found.x - found.x[0], found.level
        bound = max(high, -low)
        tie = 2 * bound * model.cost + 1e-10 * model.magnitude.take(found.pairs).max()
    else:
        value, gain = np.where(live, found.x + found.level, 0.0), None
        bound = max(high, -low) + EPSILON * largest(value)
        tie = 2 * bound
    optimal = found.surplus >= found.surplus.take(found.pairs)[:, None] - tie
    q = found.surplus + value[:, None]
    q[~live] = -np.inf
    return Solution(value, q, policy, optimal & mdp.available, bound, gain)


def _iterate(model: Equations, found: _Estimate, factor: float, effort: Effort) -> None:
    """Improve `found` until only rounding is left, or until nothing helps."""
    precision = EPSILON * (2 + model.terms.mean() ** 0.5)
    seen: dict[int, float] = {}
    tolerance, stalls, chain, solved = np.inf, 0, None, found.pairs
    while True:
        # Early policies are soon replaced, so they get a rough evaluation.
        residual, cost = found.surplus.take(found.pairs), model.cost.take(found.pairs)
        size = largest(model.reward.take(found.pairs)) + abs(found.level) * cost.max()
        noise = precision * (size + 2 * largest(found.x))
        if chain is None or not np.array_equal(solved, found.pairs):
            solved, share = found.pairs, model.share(cost.max())
            chain = Chain(model.matrix[solved], model.factor, cost * share, 0, effort)
        moved = np.count_nonzero(residual > 0.1 * largest(residual)) / len(residual)
        tolerance = min(tolerance / 2, largest(residual) * 0.03 * min(1, 30 * moved) ** 3)
        step = chain.solve(residual, noise / 2 if stalls else max(tolerance, noise / 2))
        found.level += float(step[0] * share)
        found.x += step
        found.surplus = model.surplus(found.level, found.x, factor)

        noise = precision * (size + 2 * largest(found.x))
        found.pairs, best = _improved(found.surplus, found.pairs, noise)
        gap, key = largest(best), hash(found.pairs.tobytes())
        if gap > seen.get(key, np.inf) / 2:
            stalls, seen = stalls + 1, {}
        seen[key] = gap
        found.settled = gap <= 8 * noise
        if gap <= 2 * noise or stalls == 2 or not np.isfinite(gap):
            return
        _look_ahead(
            model, found, best, factor, noise, effort.products // model.reward.shape[1] // 2
        )


def _improved(
    surplus: Floats, pairs: NDArray[np.intp], noise: float
) -> tuple[NDArray[np.intp], Floats]:
    """The greedy policy, keeping actions that are as good, and each state's best surplus."""
    greedy = surplus.argmax(axis=1) + np.arange(0, surplus.size, surplus.shape[1])
    best = surplus.take(greedy)
    return np.where(best > surplus.take(pairs) + noise, greedy, pairs), best


def _look_ahead(
    model: Equations, found: _Estimate, best: Floats, factor: float, noise: float, sweeps: int
) -> None:
    """Carry news of a better action further than one step, when evaluations are dear."""
    if sweeps < 4:
        return
    x = found.x
    for _ in range(sweeps):
        x = x + best
        before = found.pairs
        found.pairs, best = _improved(model.surplus(found.level, x, factor), before, noise)
        if np.array_equal(before, found.pairs):
            return


def _no_single_gain(mdp: FiniteMDP, policy: NDArray[np.intp]) -> InputError:
    gains = policy_values(mdp, 1.0, policy[None])[0]
    if gains.min() == gains.max():
        return InputError(
            "this model has no single gain in practice: some states take over 10^11 steps to "
            "reach the others. Give a discount instead."
        )
    worst, best = (
        f'{gains[s]:.10g} from state "{mdp.states[s]}"' for s in gains.argsort()[[0, -1]]
    )
    return InputError(
        f"this model has no single gain: the best long-run average reward is {best} but {worst}. "
        "Give a discount instead."
    )
