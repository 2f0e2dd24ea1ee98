"""The optimum of a finite model, by policy iteration, with a guaranteed error bound.

Average reward is first solved under a discount of almost 1, where policies with several closed
classes need no special care. The same iteration then removes what that discount left.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.bellman import equations, is_total, remainder, require_finite
from fastac.analysis.exact.iteration import Search
from fastac.analysis.exact.linear import EPSILON, largest
from fastac.analysis.exact.policies import policy_values
from fastac.analysis.exact.solution import Solution
from fastac.analysis.exact.totals import best_total, total_of
from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP, quoted

__all__ = ["NoSingleGain", "Solution", "following", "optimum", "policy_values"]


class NoSingleGain(InputError):
    """The long-run average reward depends on the first state."""


@np.errstate(over="ignore", invalid="ignore")
def optimum(mdp: FiniteMDP, discount: float) -> Solution:
    """The optimal values and policy. A discount of 1 asks for the total reward if the model can
    terminate, and otherwise for the long-run average."""
    if is_total(mdp, discount):
        return best_total(mdp)
    model = equations(mdp, discount)
    search = Search.start(model)
    search.settle(model.factor)
    scale = float(model.magnitude.take(search.pairs).max())
    if model.average:
        rate = float((model.magnitude / model.cost).take(search.pairs).max())
        if not search.settle(1.0) and search.error() > 1e-9 * rate:
            raise _no_single_gain(mdp, search.pairs % len(mdp.actions))
    level, x, bound = search.level, search.x, search.error()

    if bound > 1e-12 * (rate if model.average else largest(x + level)):
        # Values lie far apart, and their rounding hides the surplus. Solve for what they lack.
        rest = remainder(mdp, discount, model, level, x)
        search.restart(rest)
        search.settle(1.0 if model.average else model.factor)
        level, x, bound = level + search.level, x + search.x, search.error()

    require_finite(bound)
    live = mdp.available.take(search.pairs)
    value = x - x[0] if model.average else np.where(live, x + level, 0.0)
    bound += EPSILON * (abs(level) if model.average else abs(level) + largest(x))
    # Near a discount of 1 the bound is nearly all in the level, which no comparison involves.
    rounding = 1e-8 * scale + 1e3 * EPSILON * largest(x)
    tie = 2 * bound * model.cost + 1e-10 * scale if model.average else min(2 * bound, rounding)
    optimal = search.surplus >= search.surplus.take(search.pairs)[:, None] - tie
    q = search.surplus + value[:, None]
    q[~live] = -np.inf
    policy = np.where(live, search.pairs % len(mdp.actions), -1)
    gain = level if model.average else None
    optimal &= mdp.available
    # A seeming tie, taken for ever, can cost as much as the bound.
    sharp = np.max(tie) <= 1e-6 * scale and (model.average or bound <= 1e-3 * scale)
    resolved = bool(sharp or optimal.sum() == live.sum())
    return Solution(value, q, policy, optimal, bound, gain, resolved)


def following(mdp: FiniteMDP, discount: float, policy: NDArray[np.intp]) -> Solution:
    """The value and Q of one policy, whose actions are available, with the same guarantee."""
    if is_total(mdp, discount):
        return total_of(mdp, policy)
    found = optimum(mdp.restricted(np.arange(len(mdp.actions)) == policy[:, None]), discount)
    model = equations(mdp, discount)
    surplus = model.surplus(found.gain or 0.0, found.value, 1.0 if model.average else model.factor)
    return replace(found, q=np.where(mdp.available, surplus + found.value[:, None], -np.inf))


def _no_single_gain(mdp: FiniteMDP, policy: NDArray[np.intp]) -> NoSingleGain:
    gains = policy_values(mdp, 1.0, policy[None])[0]
    if gains.min() == gains.max():
        return NoSingleGain(
            "this model has no single gain in practice: some states take over 10^11 steps to "
            "reach the others. Give --discount G."
        )
    worst, best = (
        f"{gains[s]:.10g} from state {quoted(mdp.states[s])}" for s in gains.argsort()[[0, -1]]
    )
    return NoSingleGain(
        f"this model has no single gain: the best long-run average reward is {best} but {worst}. "
        "Give --discount G."
    )
