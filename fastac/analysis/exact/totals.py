"""The best total reward, with no discount.

Policy iteration starts from a policy that is sure to end. A step that improves on it can then close
a loop only if the loop earns without limit (Bertsekas and Tsitsiklis 1991). Waiting for ever at no
reward is worth 0, so it is offered as one more action, which stops.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.bellman import Equations, equations, remainder, require_finite
from fastac.analysis.exact.iteration import Search
from fastac.analysis.exact.linear import ALMOST_ONE, EPSILON, Chain, Effort, largest
from fastac.analysis.exact.news import spread
from fastac.analysis.exact.policies import loops, policy_values
from fastac.analysis.exact.solution import Solution
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.models.ends import Mask, Moves, distances
from fastac.models.mdp import FiniteMDP, quoted

if TYPE_CHECKING:
    from fastac.models.task import Task


class NoTotal(InputError):
    """The model has no best total reward, or none that float64 can find."""

    def __str__(self) -> str:
        return f"{self.args[0]} Give a discount below 1, or --horizon N."


class _ProperSearch(Search):
    """It keeps to policies that end."""

    def __init__(self, model: Equations, pairs: NDArray[np.intp], states: NDArray[Any]) -> None:
        super().__init__(replace(model, factor=ALMOST_ONE), pairs, Effort())
        self.states = states
        self.least = model.magnitude.min(
            where=model.magnitude > 0, initial=largest(model.magnitude)
        )
        self._evaluate(reward := model.reward.take(pairs), 1e-3 * largest(reward))

    def _hasten(
        self, last: NDArray[np.intp], iteration: int, best: Floats, factor: float, noise: float
    ) -> None:
        """Small models are spared the compiler, unless they drag on."""
        if not isinstance(self.model.matrix, np.ndarray) and iteration * len(last) > 50_000:
            self.pairs = spread(self.model.matrix, self.surplus, self.pairs, 4 * noise)
        else:
            self._look_ahead(best, factor, noise)
        for narrowly in (True, False):
            matrix, closed, totals = loops(self.model, self.pairs[None])
            if not len(closed):
                return
            if len(rich := closed[totals > 0]):
                state = rich[self.model.reward.take(self.pairs[rich]).argmax()]
                raise NoTotal(
                    f"from state {quoted(self.states[state])} a policy can earn without limit, so "
                    f"there is no best total reward."
                )
            # Only a tie or a rough estimate made this loop look better.
            stuck = np.isin(np.arange(len(last)), closed)
            stuck = stuck if narrowly else np.isfinite(distances(matrix, stuck))
            self.pairs = np.where(stuck, last, self.pairs)

    def _noise(self) -> float:
        """It has a floor, for a policy that earns nothing at all."""
        return float(super()._noise() + self.precision * self.least)

    def error(self) -> float:
        """What a step may be off by, over the most steps that the policy takes on average."""
        rounding = self.model.rounding(self.level, self.x)
        own = np.abs(self.surplus.take(self.pairs)) + rounding.take(self.pairs)
        return max(own.max(), self.surplus.max(), EPSILON * self.least) * self._most_steps()

    def _most_steps(self) -> float:
        """A bound that holds however roughly the equations for the steps are solved."""
        matrix, ones = self.model.matrix[self.pairs], np.ones(len(self.pairs))
        steps = Chain(matrix, ALMOST_ONE, 0.0, 0, self.effort).solve(ones, 0.01)[0]
        slack = (self.model.terms.take(self.pairs) + 8) * EPSILON * 2 * steps
        if not (least := (steps - matrix @ steps - slack).min()) > 0.1:
            raise NoTotal("episodes can last over 10^12 steps, too long for float64 to add up.")
        return float(steps.max() / least)


def _with_stop(mdp: FiniteMDP, where: Mask) -> FiniteMDP:
    """With a last action, in some states, that ends the episode for nothing."""
    actions = len(mdp.actions)
    stop = {"probability": 1, "terminal": True, "time": 1}
    places = mdp.first[actions::actions][where]
    columns: Any = {
        name: np.insert(c, places, stop.get(name, 0)) for name, c in mdp.columns.items()
    }
    counts = np.column_stack([np.diff(mdp.first).reshape(mdp.shape), where])
    return replace(mdp, actions=np.arange(actions + 1), first=np.r_[0, counts.cumsum()], **columns)


def _settled(mdp: FiniteMDP, policy: NDArray[np.intp]) -> tuple[_ProperSearch, Floats, float]:
    """The search from a policy that ends, the values that it finds, and their error bound."""
    model = equations(mdp, 1.0)
    search = _ProperSearch(model, policy + np.arange(len(policy)) * len(mdp.actions), mdp.states)
    search.settle(1.0)
    require_finite(value := search.level + search.x)
    if (bound := search.error()) > 1e-9 * largest(value):
        search.restart(remainder(mdp, 1.0, search.model, search.level, search.x))
        search.settle(1.0)
        value, bound = value + (search.level + search.x), search.error()
    return search, value, bound + 2 * EPSILON * largest(value)


class _Outlook:
    """How each state's episode can finish."""

    def __init__(self, mdp: FiniteMDP) -> None:
        self.moves = moves = Moves(mdp)
        self.reward, self.live = equations(mdp, 1.0).reward, mdp.live
        self.waiting = moves.lasting(mdp.available & (self.reward == 0) & ~moves.may_end)
        """[state, action]: it can go on for ever at no reward."""
        self.may_wait = np.asarray(self.waiting.any(axis=1))
        self.way = moves.way_out(mdp.available, self.may_wait)
        self.doomed = self.live & ~self.may_wait & (self.way < 0)
        """[state]: under every policy, rewards may never stop."""

    def refuse_hopeless(self) -> None:
        mdp = self.moves.mdp
        if not mdp.start[self.live & ~self.doomed].any():
            state = quoted(mdp.states[(mdp.start * self.live).argmax()])
            raise NoTotal(
                f"no policy is sure to end an episode that starts in state {state}, so there is "
                f"no total reward."
            )


@np.errstate(over="ignore", invalid="ignore")
def best_total(mdp: FiniteMDP) -> Solution:
    """A value is -inf where no policy is sure to stop losing."""
    outlook, actions = _Outlook(mdp), len(mdp.actions)
    moves, live, doomed = outlook.moves, outlook.live, outlook.doomed
    # The doomed are solved too, as if they could stop, to find any loop that gains.
    risky = moves.into(doomed) & ~doomed[:, None]
    offered = _with_stop(mdp.restricted(~risky), stops := outlook.may_wait | doomed)
    # News of a reward at the end would be slow to reach states that began by stopping.
    start = moves.way_out(mdp.available & ~risky, np.zeros_like(live))
    start = np.where(start >= 0, start, np.where(stops, actions, np.maximum(outlook.way, 0)))
    search, value, bound = _settled(offered, start)

    scale = max(search.model.magnitude.take(search.pairs).max(), search.least)
    tie = min(2 * bound, 1e-10 * scale + 1e3 * EPSILON * largest(value))
    tied = search.surplus >= search.surplus.take(search.pairs)[:, None] - tie
    optimal, content = tied[:, :-1] & mdp.available, tied[:, -1] & outlook.may_wait
    _refuse_cancelling(outlook, optimal, doomed | (value < -bound - tie))
    outlook.refuse_hopeless()

    # Where stopping was chosen, end the episode if that is as good, and otherwise wait.
    policy = np.where(live, search.pairs % (actions + 1), -1)
    taken = np.arange(actions) == policy[:, None]
    sure = np.isinf(distances(moves.links(taken), policy == actions))
    way = moves.way_out(optimal, sure)
    policy = np.where(content & ~sure, outlook.waiting.argmax(axis=1), policy)
    policy = np.where(doomed, mdp.available.argmax(axis=1), np.where(way < 0, policy, way))

    value = np.where(
        doomed, -np.inf, np.where(live & (np.abs(value) > EPSILON * search.least), value, 0.0)
    )
    q = np.where(mdp.available, search.surplus[:, :-1] + value[:, None], -np.inf)
    # Staying put ties with every best action, and gets nothing of what they bring.
    optimal &= content[:, None] | moves.some((moves.source != mdp.next_state) | mdp.terminal)
    optimal[doomed] = mdp.available[doomed]
    resolved = (
        bound <= 1e-6 * max(largest(value[~doomed]), search.least) or optimal.sum() == live.sum()
    )
    return Solution(value, q, policy, optimal, bound, None, bool(resolved))


def _refuse_cancelling(outlook: _Outlook, optimal: Mask, losing: Mask) -> None:
    """On a loop of best actions, the sum so far is the fall in value. Where the value is below 0,
    that puts going round ahead of any way of ending."""
    if (optimal & (outlook.reward > 0)).any() and losing.any():
        for state in np.flatnonzero(outlook.moves.circling(optimal).any(axis=1) & losing)[:1]:
            raise NoTotal(
                f"from state {quoted(outlook.moves.mdp.states[state])} a policy can go round for "
                "ever on rewards that cancel, and be ahead of any that ends, so there is no best "
                f"total reward."
            )


@np.errstate(over="ignore", invalid="ignore")
def total_of(mdp: FiniteMDP, policy: NDArray[np.intp]) -> Solution:
    """One policy's totals and Q. The bound is on those that are finite."""
    value, actions = policy_values(mdp, 1.0, policy[None])[0], len(mdp.actions)
    model, first = equations(mdp, 1.0), np.maximum(policy, 0)
    stops = ~np.isfinite(value)
    stops[loops(model, (first + np.arange(len(policy)) * actions)[None])[1]] = True
    taken = np.arange(actions) == policy[:, None]
    only = _with_stop(mdp.restricted(taken & ~stops[:, None]), stops)
    _, exact, bound = _settled(only, np.where(stops, actions, first))
    value = np.where(stops | (policy < 0), value, exact)
    q = model.reward + mdp.expected(np.where(mdp.terminal, 0.0, value[mdp.next_state]))
    return Solution(value, np.where(mdp.available, q, -np.inf), policy, taken, bound, None)


def require_end(task: "Task", mdp: FiniteMDP | None = None) -> None:
    """Under total reward, refuse a model that is known never to end."""
    if not task.total or task.horizon:
        return
    mdp = mdp or task.mdp
    if not (mdp.terminal.any() if mdp else task.limit or task.may_end):
        raise InputError(
            f"{task.model.name} never ends, so it has no total reward. Give --average, a discount "
            "below 1, or --horizon N."
        )


def require_total(task: "Task") -> None:
    """Refuse also one that has no best total. It is solved only if a reward can come for ever."""
    require_end(task)
    if task.total and not task.horizon and (mdp := task.mdp):
        outlook = _Outlook(mdp)
        endless = outlook.moves.lasting(mdp.available & ~outlook.moves.may_end)
        if (endless & (outlook.reward > 0)).any():
            best_total(mdp)
        outlook.refuse_hopeless()
