"""The Markov chain that the loop runs under a fixed policy, once it has forgotten its start.

A node is a state, with the episode's age if there is a time limit. Where episodes end, one more
node stands for the reset, which takes no step. An edge is one of the model's transitions, and is
there twice if a restart may follow it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.bellman import pairs_of
from fastac.analysis.exact.rows import Positions
from fastac.kernels.primitives import Floats
from fastac.models.mdp import FiniteMDP


class Withheld(Exception):
    """There is no theory for this run. Its argument is a cause in docs/reference/theory.md."""


@dataclass(frozen=True)
class Episodes:
    """How the loop cuts them, and where it begins them."""

    restart: float = 0.0
    time_limit: int = 0
    revisit: float = 0.0


@dataclass(frozen=True, eq=False)
class RunChain:
    """One closed class. `state` is by node; `source`, `target`, `chance` and `row` by edge."""

    mdp: FiniteMDP
    state: Positions
    """-1 for the reset."""
    source: Positions
    target: Positions
    chance: Floats
    row: Positions
    """The model's transition; -1 for an edge out of the reset."""
    classes: int
    """How many a run can end up in."""

    @classmethod
    def of(cls, mdp: FiniteMDP, policy: Floats, episodes: Episodes, ends: Positions) -> "RunChain":
        """Of several classes, the one that holds most of the states `ends`."""
        from scipy.sparse import csgraph

        states, pairs, ages = len(mdp.states), pairs_of(mdp), episodes.time_limit or 1
        rows = np.flatnonzero(chance := policy.ravel()[pairs] * mdp.probability)
        here, there = pairs[rows] // len(mdp.actions), mdp.next_state[rows]
        age, reset = np.arange(ages)[:, None], ages * states
        goes_on = ~mdp.terminal[rows] * (1 - episodes.restart) * (age + 1 != episodes.time_limit)
        first = _beginnings(mdp, episodes, here[goes_on[0] > 0], there[goes_on[0] > 0])
        later = (age + bool(episodes.time_limit)) * states + there
        kinds = (
            (age * states + here, later, chance[rows] * goes_on, rows),
            (age * states + here, reset, chance[rows] * (1 - goes_on), rows),
            (reset, np.arange(reset), first, -1),
        )
        flat = ([column.ravel() for column in np.broadcast_arrays(*kind)] for kind in kinds)
        source, target, chance, row = map(np.concatenate, zip(*flat, strict=True))
        source, target, row, chance = (x[chance > 0] for x in (source, target, row, chance))

        graph = _sparse(np.ones(len(row)), source, target, reset + 1)
        label = csgraph.connected_components(graph, connection="strong")[1]
        reached = csgraph.breadth_first_order(graph, reset, return_predecessors=False)
        closed = np.setdiff1d(label[reached], label[source[label[source] != label[target]]])
        held = np.bincount(label[ends], minlength=label.max() + 1)[closed]
        inside = label == closed[held.argmax()]
        kept, number, nodes = inside[source], inside.cumsum() - 1, np.flatnonzero(inside)
        edges = number[source[kept]], number[target[kept]], chance[kept], row[kept]
        return cls(mdp, np.where(nodes == reset, -1, nodes % states), *edges, len(closed))

    def by_edge(self, values: NDArray[Any]) -> Floats:
        """From [transition, ...]. The edges out of the reset have 0."""
        return (values[self.row].T * (self.row >= 0)).T

    @property
    def goes_on(self) -> NDArray[np.bool_]:
        """[edge]: whether the episode does."""
        return (self.row >= 0) & (self.state[self.target] >= 0)

    def matrix(self, factor: Any = 1.0) -> Any:
        """[node, node]: the chances, each times a `factor` by edge."""
        return _sparse(self.chance * factor, self.source, self.target, len(self.state))

    def mean(self, values: Floats) -> Floats:
        """[node, ...]: the mean over the next edge, of values[edge, ...]."""
        return self._leaving @ values

    @cached_property
    def _leaving(self) -> Any:
        from scipy.sparse import csr_array

        where = self.source, np.arange(len(self.source))
        return csr_array((self.chance, where), (len(self.state), len(self.source)))

    def summing(self, factor: Any) -> Callable[..., Floats] | None:
        """What takes x to x + Kx + K²x + …, with K as `matrix` gives it, or given "T" with its
        transpose. None if that sum has no limit."""
        from scipy.sparse import identity
        from scipy.sparse.linalg import splu

        try:
            solve = splu((identity(len(self.state)) - self.matrix(factor)).tocsc()).solve
        except RuntimeError:
            return None
        total = solve(np.ones(len(self.state)))
        return solve if total.min() > 0.5 and total.max() < 1e14 else None

    @cached_property
    def _renewal(self) -> tuple[int, Callable[..., Floats]]:
        """A node that is often visited, and sums up to the next visit to it."""
        lasting = self.summing(1 - 1e-9)
        assert lasting
        anchor = int(lasting(np.ones(len(self.state)), "T").argmax())
        if not (until := self.summing(self.target != anchor)):
            raise Withheld("mixing")
        return anchor, until

    @cached_property
    def weight(self) -> Floats:
        """[node]: the visits to it for each step."""
        anchor, until = self._renewal
        visits = until(1.0 * (np.arange(len(self.state)) == anchor), "T").clip(min=0)
        return visits / visits[self.state >= 0].sum()

    @cached_property
    def flow(self) -> Floats:
        """[edge]: how often it is taken for each step."""
        return self.weight[self.source] * self.chance

    @cached_property
    def visits(self) -> Floats:
        """[state]: the share of steps."""
        real = self.state >= 0
        return np.bincount(self.state[real], self.weight[real], len(self.mdp.states)).astype(float)

    @cached_property
    def recurrent(self) -> NDArray[np.bool_]:
        """[state]"""
        return np.isin(np.arange(len(self.mdp.states)), self.state)

    def surprises(self, gains: Floats) -> Floats:
        """[edge, ...]: by how much each changes the expected sum of all gains, less their mean.

        These are a martingale's steps, so their plain covariance is the gains' long-run one.
        """
        centred = gains - np.multiply.outer(self.row >= 0, self.flow @ gains)
        ahead = self._renewal[1](self.mean(centred))
        return centred + ahead[self.target] - ahead[self.source]


def _sparse(values: Floats, source: Any, target: Any, size: int) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix((values, (source, target)), (size, size))


def _beginnings(mdp: FiniteMDP, episodes: Episodes, here: Positions, there: Any) -> Floats:
    """[node]: where episodes begin. A revisit is to any state, as young as it can be met."""
    from scipy.sparse import csgraph

    states, ages = len(mdp.states), episodes.time_limit or 1
    first = np.zeros(ages * states)
    first[:states] = mdp.start * mdp.live / mdp.start[mdp.live].sum()
    if not episodes.revisit:
        return first
    graph, starts = _sparse(np.ones(len(here)), here, there, states), np.flatnonzero(first)
    least = csgraph.dijkstra(graph, indices=starts, unweighted=True, min_only=True)
    met = np.flatnonzero(least < (episodes.time_limit or np.inf))
    first *= 1 - episodes.revisit
    first[met + states * least[met].astype(int) * (ages > 1)] += episodes.revisit / len(met)
    return first
