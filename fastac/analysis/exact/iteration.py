"""Policy iteration on Bellman's equations, with inexact evaluation and some short cuts."""

from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.bellman import Equations
from fastac.analysis.exact.factors import is_banded
from fastac.analysis.exact.linear import EPSILON, Chain, Effort, largest
from fastac.analysis.exact.rows import SparseRows, routine
from fastac.errors import RunError
from fastac.kernels.primitives import Floats
from fastac.models.ends import distances

_ROUNDS, _SWEEPS = 30, 20
"""The most rounds of a sprint, and the sweeps in each where they converge slowly."""
_PATIENCE, _FEW = 6, 0.005
"""After so many slow rounds, a sprint goes on only while more than this share of states change."""
_DETOURS = (3, 6, 10, 16, 32, 64, 128, 256)
"""The iterations at which a search that drags on tries a leap."""


class Search:
    """A policy and an estimate of its value, which `settle` makes optimal."""

    def __init__(self, model: Equations, pairs: NDArray[np.intp], effort: Effort) -> None:
        self.model, self.effort = model, effort
        self.pairs = pairs
        """The policy, as positions in the flattened tables."""
        self.level, self.x, self.surplus = 0.0, np.zeros(len(pairs)), model.reward
        self.chain: Chain | None = None
        self.chained = pairs
        """The policy last evaluated, whose chain is kept for its rows and its LU factors."""
        self.dearest = 0.0
        """Its greatest cost."""
        self.size = model.magnitude.take(pairs).max()
        self.precision = EPSILON * (2 + model.terms.mean() ** 0.5)

    @classmethod
    def start(cls, model: Equations) -> Self:
        """Begin with the best reward now, or under average reward the best per unit time."""
        pairs = _greedy(model.reward / model.cost if model.average else model.reward)
        search = cls(model, pairs, Effort())
        if not isinstance(model.matrix, np.ndarray):
            search._sprint()
        return search

    def settle(self, factor: float) -> bool:
        """Iterate until only rounding is left, and say so, or until nothing helps."""
        tolerance, stalls, wariness, before = np.inf, 0, 1.0, np.inf
        gaps: dict[int, float] = {}
        for iteration in range(1000 + len(self.pairs)):
            self.surplus = self.model.surplus(self.level, self.x, factor)
            last, noise = self.pairs, self._noise()
            best = self._improve(self.surplus, wariness * noise)
            gap, policy = largest(best), hash(self.pairs.tobytes())
            if not gap <= gaps.get(policy, np.inf) / 2:
                stalls, gaps = stalls + 1, {}
            gaps[policy] = gap
            # On a large grid near-ties trade places for dozens of LUs, and gain under a digit.
            idling = self.effort.factorise and before / 2 < gap < 1e3 * EPSILON * self.size
            if gap <= 2 * noise or stalls == 2 or idling:
                return bool(gap <= 8 * noise)
            before = gap
            if gap < 1e4 * noise:
                wariness *= 1.1  # Rounding can make tied actions take turns for ever.
            if self.pairs is not last:
                self._hasten(last, iteration, best, factor, wariness * noise)
            residual = self.surplus.take(self.pairs)
            # Solving for mere rounding would magnify it, and reorder closed classes that tie.
            residual[np.abs(residual) <= noise] = 0.0
            tolerance = min(tolerance / 2, _rough(residual, np.mean(self.pairs != last)))
            self._evaluate(residual, 0.0 if stalls else tolerance)
        raise RunError(f"the exact solution did not settle in {iteration + 1:,} policy iterations.")

    def restart(self, model: Equations) -> None:
        """Turn to equations that differ only in their rewards, keeping the policy and its chain."""
        self.model, self.size = model, model.magnitude.take(self.pairs).max()
        self.level, self.x = 0.0, np.zeros(len(self.pairs))

    def error(self) -> float:
        """A guaranteed bound on the distance to the optimum."""
        return self.model.error(self.level, self.x, self.surplus, self.pairs)

    def _hasten(
        self, last: NDArray[np.intp], iteration: int, best: Floats, factor: float, noise: float
    ) -> None:
        """Improve further on a policy that has just replaced `last`."""
        if self.effort.factorise and iteration in _DETOURS:
            self._try_heading_for(self._peaks(by_reward=iteration == _DETOURS[0]), self._noise())
        else:
            self._look_ahead(best, factor, noise)

    def _noise(self) -> float:
        """The usual rounding in a surplus."""
        return self.precision * (self.size + 2 * largest(self.x))

    def _chain(self) -> Chain:
        """That of the present policy."""
        if self.chain is None or self.chained is not self.pairs:
            model, cost = self.model, self.model.cost.take(self.pairs)
            self.dearest = cost.max()
            weight = model.share(self.dearest) * (cost if np.ptp(cost) else self.dearest)
            self.chain = Chain(model.matrix[self.pairs], model.factor, weight, 0, self.effort)
            self.chained = self.pairs
        return self.chain

    def _evaluate(self, residual: Floats, tolerance: float, sweeps: int = 0) -> Floats:
        """Move the estimate to the policy's value, or given some `sweeps`, only towards it.

        Takes and returns the surplus of the policy's actions.
        """
        solve = partial(self._chain().sweeps, least=sweeps) if sweeps else self._chain().solve
        step, residual = solve(residual, max(tolerance, self._noise() / 2))
        self.level += float(step[0] * self.model.share(self.dearest))
        self.x = self.x + step
        self.size = self.model.magnitude.take(self.pairs).max() + abs(self.level) * self.dearest
        return residual

    def _sprint(self) -> None:
        """Modified policy iteration, among actions close to the best. `settle` checks the rest.

        An action is close if it trails by less than the last evaluation moved the actions in use.
        """
        residual, changing = self.model.reward.take(self.pairs), 0.3
        lead = self.model.reward - residual[:, None]
        lead.put(self.pairs, -np.inf)
        has_band = cache(partial(is_banded, self.model.matrix))
        for turn in range(_ROUNDS):
            before, rough = self.x + residual, _rough(residual, changing)
            residual = self._evaluate(residual, rough, _SWEEPS if turn else 2)
            is_brisk = largest(residual) <= rough
            if (not is_brisk or self.effort.products > _SWEEPS) and has_band():
                self.effort.sweep, self.effort.factorise = False, True  # LU is then cheap
                break
            changing = self._overtake(lead, residual, np.ptp(self.x + residual - before))
            is_spent = turn >= _PATIENCE and changing <= _FEW
            if changing == 0 if is_brisk else is_spent:
                break
        self._evaluate(residual, _rough(residual, changing if is_brisk else max(changing, _FEW)))

    def _overtake(self, lead: Floats, residual: Floats, reach: float) -> float:
        """Turn greedy among the actions whose `lead` over those in use was last above -`reach`.

        Brings `lead` and `residual` up to date, and returns the share of states that changed.
        """
        model, pairs = self.model, self.pairs.copy()
        tables = *model.matrix.arrays, model.reward, model.cost, *lead.shape
        estimate = float(model.factor), self.level, self.x, self._noise()
        if changed := _overtaking(*tables, *estimate, reach, lead, residual, pairs):
            self.pairs = pairs
        return changed / len(pairs)

    def _improve(self, surplus: Floats, noise: float) -> Floats:
        """Turn greedy, keeping actions that are as good. Returns each state's best surplus."""
        best = surplus.take(self.pairs)
        actions = surplus.shape[1]
        if len(states := np.flatnonzero(surplus.ravel() > np.repeat(best + noise, actions))):
            states //= actions
            states = states[np.diff(states, prepend=-1) > 0]
            self.pairs = self.pairs.copy()
            self.pairs[states] = states * actions + surplus[states].argmax(axis=1)
            best = surplus.take(self.pairs)
        return best

    def _look_ahead(self, best: Floats, factor: float, noise: float) -> None:
        """When evaluations are dear, carry news of a better action further than one step."""
        sweeps = min(self.effort.products, 500) // (2 * self.surplus.shape[1])
        x = self.x
        for sweep in range(sweeps if sweeps > 8 else 0):
            x, before = x + best, self.pairs
            best = self._improve(self.model.surplus(self.level, x, factor), (2 + sweep) * noise)
            if self.pairs is before:
                break

    def _peaks(self, by_reward: bool) -> NDArray[np.intp]:
        """The pairs with the greatest reward, or those in use where values are highest."""
        if by_reward:
            return np.flatnonzero(self.model.reward == self.model.reward.max())
        return self.pairs[self.x >= self.x.max() - 1e-3 * np.ptp(self.x)]

    def _try_heading_for(self, goals: NDArray[np.intp], noise: float) -> None:
        """Adopt the shortest way to some pairs wherever it beats the present values.

        News of a far reward otherwise travels about one state an iteration, as in RiverSwim.
        """
        model, matrix = self.model, self.model.matrix
        states, actions = model.reward.shape
        links = SparseRows.of(
            matrix.first[::actions], matrix.column, matrix.chance, states
        ).to_scipy()
        far = np.minimum(distances(links, np.isin(np.arange(states), goals // actions)), states)
        going = (matrix @ np.ones(states)).reshape(states, actions)
        progress = going * far[:, None] - (matrix @ far).reshape(states, actions)
        progress.put(goals, np.inf)
        way = _greedy(np.where(np.isfinite(model.reward), progress, -np.inf))
        chain = Chain(matrix[way], model.factor, 0.0, 0, self.effort)
        self.pairs = np.where(chain.solve(self.surplus.take(way))[0] > noise, way, self.pairs)


@routine
def _overtaking(
    first: Any,
    column: Any,
    chance: Any,
    reward: Any,
    cost: Any,
    states: int,
    actions: int,
    factor: float,
    level: float,
    x: Any,
    noise: float,
    reach: float,
    lead: Any,
    residual: Any,
    pairs: Any,
) -> float:
    changed = 0
    for state in range(states):
        best, most = -1, noise
        for pair in range(state * actions, (state + 1) * actions):
            if lead[pair] > -reach:
                ahead = 0.0
                for k in range(first[pair], first[pair + 1]):
                    ahead += chance[k] * x[column[k]]
                surplus = reward[pair] - level * cost[pair] + factor * ahead - x[state]
                lead[pair] = surplus - residual[state]
                if lead[pair] > most:
                    best, most = pair, lead[pair]
        if best >= 0:
            lead[pairs[state]], lead[best] = 0.0, -np.inf
            pairs[state] = best
            residual[state] += most
            changed += 1
    return float(changed)


def _greedy(table: Floats) -> NDArray[np.intp]:
    return table.argmax(axis=1) + np.arange(0, table.size, table.shape[1])


def _rough(residual: Floats, changing: float) -> float:
    """A policy that is still changing in many states is worth only a rough evaluation."""
    return float(0.1 * changing * largest(residual))
