"""Bellman's equations for all criteria, in one form.

    0 = max over a of  reward(s, a) - level * cost(s, a) + factor * (matrix @ x)(s, a) - x(s)

Under a discount or total reward the value is level + x, and cost is the share of the future that a
step gives up: 1 - discount**time, or 1 if it terminates. Under average reward the level is the
gain, x holds relative values, and cost is the mean time. Either way x stays small when the level is
huge, which keeps a discount near 1 exact.

The right side before the maximum is the pair's surplus. For any level and any x, adding the least
and the greatest over states of max(surplus / cost) to the level brackets the optimum (MacQueen
1966, Odoni 1969). The error bound rests on that alone, not on how x was found.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.linear import ALMOST_ONE, EPSILON, largest
from fastac.analysis.exact.rows import Positions, SparseRows, routine
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.models.mdp import FiniteMDP

DENSE_STATES = 128
"""Up to here plain arrays are faster than sparse ones, and no compiled code need load."""


@dataclass(frozen=True, eq=False)
class Equations:
    """Tables are [state, action]. A terminal state has one action, 0, which stops for nothing."""

    average: bool
    matrix: Any
    """[pair, next state]: `SparseRows`, or for a small model a NumPy array."""
    factor: float
    reward: Floats
    """-inf where an action is unavailable."""
    cost: Floats
    magnitude: Floats
    """At least the mean |reward|, which can be far above |mean reward|."""
    terms: NDArray[np.int64]
    """How many transitions each pair sums over."""

    def share(self, cost: Any) -> Any:
        """How much of x at the anchor to count as level, given the greatest cost in a policy.

        This cancels the slowest mode of a sweep, without overshooting where the future is short.
        """
        return (1 if self.average else np.maximum(1 - cost, 0)) / cost

    def surplus(self, level: float, x: Floats, factor: float) -> Floats:
        """How much more each action is worth than `level` and `x` say its state is."""
        table = (self.matrix @ (factor * x)).reshape(self.reward.shape)
        table += self.reward
        table -= level * self.cost
        table -= x[:, None]
        return table

    def rounding(self, level: float, x: Floats) -> Floats:
        """The most that it can change each surplus.

        A sum of n products is off by at most n * EPSILON / 2 of their total magnitude, and as much
        again because the probabilities add up to 1 only within rounding. The 8 covers the rest.
        """
        rounding = self.magnitude + abs(level) * self.cost + 2 * largest(x)
        rounding *= (self.terms + 8) * EPSILON
        return rounding

    def error(self, level: float, x: Floats, surplus: Floats, pairs: NDArray[np.intp]) -> float:
        """How far the optimum, and the policy `pairs`, can be from an estimate, with rounding."""
        rounding = self.rounding(level, x)
        below = (rounding.take(pairs) - surplus.take(pairs)) / self.cost.take(pairs)
        rounding += surplus
        rounding /= self.cost
        return float(max(below.max(), rounding.max()))


def is_total(mdp: FiniteMDP, discount: float) -> bool:
    return discount == 1 and bool(mdp.terminal.any())


def at_source(mdp: FiniteMDP, values: NDArray[Any]) -> NDArray[Any]:
    """[transition]: values[state], of the state that each leaves."""
    return np.repeat(values, np.diff(mdp.first[:: len(mdp.actions)]))


def pairs_of(mdp: FiniteMDP) -> Positions:
    """[transition]: state × actions + action."""
    return np.repeat(np.arange(len(mdp.first) - 1), np.diff(mdp.first))


def future_kept(mdp: FiniteMDP, discount: float) -> Floats:
    """[transition]: the weight of what follows it."""
    return np.where(mdp.terminal, 0.0, discount ** (1.0 if mdp.time is None else mdp.time))


def require_finite(values: Any) -> None:
    if not np.isfinite(values).all():
        raise InputError("this model's values overflow float64. Scale its rewards down.")


def equations(mdp: FiniteMDP, discount: float) -> Equations:
    """A model's equations; a discount of 1 stands for average reward, unless it can terminate."""
    if not 0 <= discount <= 1:
        raise InputError(f"discount = {discount}: must be from 0 to 1.")
    chance, ends = mdp.probability, mdp.terminal.any()
    if average := discount == 1 and not ends:
        factor = ALMOST_ONE
        cost = np.ones(mdp.shape) if mdp.time is None else means(mdp, mdp.time)
    elif mdp.time is None and not ends:
        factor, cost = discount, np.full(mdp.shape, 1 - discount)
    else:
        time = 1.0 if mdp.time is None else mdp.time
        lost = -np.expm1(time * (math.log(discount) if discount else -math.inf))
        factor, cost = 1.0, means(mdp, np.where(mdp.terminal, 1.0, lost))
        chance = chance * future_kept(mdp, discount)

    rewards = mdp.rewards(discount)
    reward, top = means_and_largest(mdp, rewards)
    if mdp.reward_rate is not None:
        magnitude = means(mdp, np.abs(mdp.reward) + np.abs(rewards - mdp.reward))
    elif top <= 8 * reward.max() and not is_total(mdp, discount):
        magnitude = np.full(mdp.shape, top)  # Close enough, and saves a pass.
    else:
        magnitude = means(mdp, np.abs(rewards))
    if not mdp.available.all():
        reward[~mdp.available], cost[~mdp.available] = -np.inf, 1.0
        reward[~mdp.live, 0] = 0.0
    terms = np.diff(mdp.first).reshape(mdp.shape)
    if is_total(mdp, discount):  # For ever is long enough for a fair bet's rounding to count.
        reward[np.abs(reward) <= (terms + 2) * EPSILON * magnitude] = 0.0
    return Equations(bool(average), _matrix(mdp, chance), factor, reward, cost, magnitude, terms)


def remainder(
    mdp: FiniteMDP, discount: float, model: Equations, level: float, x: Floats
) -> Equations:
    """The equations for what an estimate lacks: its surplus takes the place of the reward.

    Here the surplus is summed from differences between neighbours, which round far less than x.
    """
    change = (x[mdp.next_state] - at_source(mdp, x)) * future_kept(mdp, discount)
    spent = model.cost * (level if model.average else level + x[:, None])
    return replace(
        model,
        reward=model.reward - spent + means(mdp, change),
        magnitude=model.magnitude + np.abs(spent) + means(mdp, np.abs(change)),
    )


def means(mdp: FiniteMDP, values: Floats) -> Floats:
    """[state, action], from [transition]."""
    return means_and_largest(mdp, values)[0]


def means_and_largest(mdp: FiniteMDP, values: Floats) -> tuple[Floats, float]:
    """On a large model, both take one pass."""
    if len(mdp.states) <= DENSE_STATES:
        return mdp.expected(values), largest(values)
    given = (np.ascontiguousarray(each, np.float64) for each in (mdp.probability, values))
    found = np.empty(mdp.shape)
    return found, _means(np.ascontiguousarray(mdp.first), *given, found.size, found)


@routine
def _means(first: Any, chance: Any, values: Any, pairs: int, found: Any) -> float:
    top = 0.0
    for pair in range(pairs):
        total = own = 0.0
        for k in range(first[pair], first[pair + 1]):
            total += chance[k] * values[k]
            own = max(own, abs(values[k]))
        found[pair], top = total, max(top, own)
    return top


def _matrix(mdp: FiniteMDP, chance: Floats) -> Any:
    states, pairs = len(mdp.states), len(mdp.first) - 1
    if states <= DENSE_STATES and pairs * states <= 2**20:
        places = pairs_of(mdp) * states + mdp.next_state
        return np.bincount(places, chance, pairs * states).reshape(pairs, states)
    return SparseRows.of(mdp.first, mdp.next_state, chance, states)
