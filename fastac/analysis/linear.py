"""The linear equations of one Markov chain, by the cheapest method that suits its shape.

Sweeps solve a chain that mixes fast, where sparse LU would fill in. LU solves a long thin chain,
where sweeps would crawl. BiCGSTAB covers what lies between, helped if need be by the LU factors
of the likeliest transitions alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastac.models.mdp import Floats

EPSILON = float(np.finfo(np.float64).eps)
ALMOST_ONE = 1 - 2.0**-38
"""Stands in for a discount of 1, under which a chain with several closed classes is singular."""

Operator = Callable[[Floats], Floats]


def largest(values: Floats) -> float:
    """The largest magnitude."""
    return float(max(values.max(), -values.min()))


@dataclass
class Effort:
    """What solving one chain taught us about the next, which is usually much like it."""

    sweep: bool = True
    factorise: bool = False
    products: int = 0
    """Roughly what the last chain cost, in products of its matrix with a vector."""


@dataclass(eq=False)
class Chain:
    """The equations x - factor * matrix @ x + weight * x[anchor] = b.

    The anchor's term takes the level that all states share out of x. That level is what makes a
    discount near 1 slow and inexact, and a discount of 1 singular.
    """

    matrix: Any
    """Square and substochastic: a SciPy CSR array, or a small NumPy array."""
    factor: float
    weight: Floats
    anchor: Any
    """One state, or one for each state."""
    effort: Effort

    def apply(self, x: Floats) -> Floats:
        """The left side."""
        left = self.matrix @ x
        left *= -self.factor
        left += x
        left += self.weight * x[self.anchor]
        return left

    def solve(self, b: Floats, tolerance: float = 0.0) -> tuple[Floats, Floats]:
        """x and its residual, which is below `tolerance` or as small as rounding lets it be."""
        if isinstance(self.matrix, np.ndarray):
            system = np.eye(len(b)) - self.factor * self.matrix
            system[np.arange(len(b)), self.anchor] += self.weight
            self.effort.products = len(b) // 4
            x = np.asarray(np.linalg.solve(system, b), np.float64)
            return x, b - system @ x

        effort, precision = self.effort, EPSILON * (4 + (self.matrix.nnz / len(b)) ** 0.5)
        x, residual, steps, failures = np.zeros(len(b)), b, 40, 0
        size = scale = largest(b)
        effort.products, noise = 0, precision * scale
        while size > (goal := max(tolerance, noise)) and failures < 6:
            if effort.sweep:
                trial = x + self._sweeps(residual, goal)
            else:
                trial = x + size * self._krylov(residual / size, min(goal / size, 0.03) / 10, steps)
            left = b - self.apply(trial)
            if (shrink := largest(left) / size) < 1:
                x, residual, size = trial, left, size * shrink
                noise = precision * (scale + largest(x))
            if size <= 8 * noise and not shrink < 0.5:
                break
            if size <= 8 * max(tolerance, noise) and shrink < 0.5:
                continue
            if effort.sweep:
                effort.sweep = False
            elif not effort.factorise:
                effort.factorise = not shrink < 0.03
            elif not shrink < 0.03:
                steps, failures = min(3 * steps, 3000), failures + (not shrink < 0.5)
        return x, residual

    def limit(self, b: Floats) -> Floats:
        """Solve as if `factor`, which is almost 1, were 1."""
        x = self.solve(b)[0]
        for _ in range(8):
            residual = b - self.apply(x) + (1 - self.factor) * (self.matrix @ x)
            if largest(residual) <= (noise := 16 * EPSILON * largest(x)):
                break
            x += self.solve(residual, noise / 2)[0]
        return x

    def _sweeps(self, b: Floats, tolerance: float) -> Floats:
        """Relative value iteration, for as long as it converges briskly."""
        x, step, size = b.copy(), b, np.inf
        while True:
            for _ in range(2):
                before, step = step, self.matrix @ step
                step *= self.factor
                step -= self.weight * before[self.anchor]
                x += step
            self.effort.products += 2
            was, size = size, largest(step)
            if not 2 * tolerance < size < 0.6 * was:
                return x

    def _krylov(self, b: Floats, tolerance: float, steps: int) -> Floats:
        from scipy.sparse.linalg import LinearOperator, bicgstab

        def counted(x: Floats) -> Floats:
            self.effort.products += 3
            return self.apply(x)

        guess = self._factors if self.effort.factorise else self._diagonal
        if self.effort.factorise:
            self.effort.products += 200
            if largest(b - self.apply(x := guess(b))) < 1e-2:
                return x
        system, helper = (
            LinearOperator(self.matrix.shape, f, dtype=float) for f in (counted, guess)
        )
        with np.errstate(all="ignore"):  # A breakdown shows in the residual, which is checked.
            return bicgstab(system, b, rtol=max(tolerance, 1e-10), maxiter=steps, M=helper)[0]

    @cached_property
    def _diagonal(self) -> Operator:
        """Undoes the slowness that comes from staying put."""
        leaving = 1 - self.factor * self.matrix.diagonal()
        return lambda b: b / leaving

    @cached_property
    def _factors(self) -> Operator:
        """Solves by LU, leaving out as many transitions as it must to stay sparse."""
        from scipy import sparse
        from scipy.sparse.linalg import splu

        states = np.arange(len(self.weight))
        staying = self.matrix.diagonal()
        moves = self.matrix - sparse.diags_array(staying)
        anchors = (states, np.broadcast_to(self.anchor, states.shape))
        system = (
            sparse.diags_array(1 - self.factor * staying)
            - self.factor * _thinned(moves)
            + sparse.csr_array((self.weight, anchors), shape=moves.shape)
        )
        return splu(system.tocsc(), diag_pivot_thresh=0.01, relax=1, panel_size=4).solve


def _thinned(moves: Any) -> Any:
    """The likeliest transitions: as many as LU can take without filling in."""
    from scipy import sparse

    if np.diff(moves.indptr).max() <= 1 or _is_thin(moves):
        return moves
    moves = moves.tocoo()
    best = moves.max(axis=1).toarray().ravel()[moves.row]
    for share in (0.1, 1.0):
        kept = np.flatnonzero(moves.data >= share * best)
        if share == 1:  # With one way out of each state, LU adds next to nothing.
            kept = kept[np.unique(moves.row[kept], return_index=True)[1]]
        some = sparse.csr_array((moves.data[kept], (moves.row[kept], moves.col[kept])), moves.shape)
        if share == 1 or _is_thin(some):
            break
    return some


def _is_thin(moves: Any) -> bool:
    """Whether small sets of states cut the chain in pieces, as in a queue or on a plane."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    width = max(moves.nnz**0.5, 200)
    links = (moves + moves.T).tocsr()
    # A few hubs, such as "as good as new", join everything to everything yet cost LU little.
    degree = np.diff(links.indptr)
    hubs = degree > 10 * degree.mean()
    if 0 < hubs.sum() < width / 10:
        links = links[~hubs][:, ~hubs]
    rank = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True))
    row, column = links.nonzero()
    return bool(np.abs(rank[row] - rank[column]).max(initial=0) <= width)
