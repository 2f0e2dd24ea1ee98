"""The linear equations of one Markov chain, by the cheapest method that suits its shape.

Sweeps solve a chain that mixes fast, where sparse LU would fill in. LU solves a long thin chain,
where sweeps would crawl. BiCGSTAB covers what lies between, helped if need be by the LU factors
of the likeliest transitions alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from fastac.analysis.exact.factors import Operator, factorise, is_banded
from fastac.analysis.exact.rows import routine
from fastac.kernels.primitives import Floats

EPSILON = float(np.finfo(np.float64).eps)
ALMOST_ONE = 1 - 2.0**-38
"""Stands in for a discount of 1, under which a chain with several closed classes is singular."""
BRISK = 0.92
"""While sweeps shrink a residual by this factor each, BiCGSTAB's dearer steps do no better."""
TRIAL = 20
"""Sweeps before that is judged."""


def largest(values: Floats) -> float:
    """The largest magnitude."""
    return float(max(np.maximum.reduce(values, None), -np.minimum.reduce(values, None)))


@contextmanager
def one_thread() -> Iterator[None]:
    """For many small products. On a busy machine, BLAS's threads spend them waiting in turn."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@dataclass
class Effort:
    """What solving one chain taught us about the next, which is usually much like it."""

    sweep: bool = True
    factorise: bool = False
    steps: int = 40
    """Of BiCGSTAB, before it starts afresh."""
    products: int = 0
    """Roughly what the last chain cost, in products of its matrix with a vector."""


@dataclass(eq=False)
class Chain:
    """The equations x - factor * matrix @ x + weight * x[anchor] = b.

    The anchor's term takes the level that all states share out of x. That level is what makes a
    discount near 1 slow and inexact, and a discount of 1 singular.
    """

    matrix: Any
    """Square and substochastic: `SparseRows`, or a small NumPy array."""
    factor: float
    weight: Any
    """One number, or one for each state."""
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

        effort, precision = self.effort, EPSILON * (4 + (len(self.matrix.chance) / len(b)) ** 0.5)
        x, residual, steps, failures = np.zeros(len(b)), b, effort.steps, 0
        size = scale = largest(b)
        effort.products, noise = 0, precision * scale
        while size > (goal := max(tolerance, noise)) and failures < 6:
            if effort.sweep:
                trial = x + self.sweeps(residual, goal, TRIAL)[0]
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
                effort.sweep, effort.factorise = False, is_banded(self.matrix)
            elif not effort.factorise:
                effort.factorise = not shrink < 0.03
            elif not shrink < 0.03:
                steps, failures = min(3 * steps, 3000), failures + (not shrink < 0.5)
                effort.steps = min(steps, 360)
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

    def sweeps(self, b: Floats, tolerance: float, least: int) -> tuple[Floats, Floats]:
        """x and its residual, by relative value iteration for as long as it converges briskly.

        It does not give up within the first `least` sweeps.
        """
        x, residual, spare = np.zeros(len(b)), b.copy(), np.empty(len(b))
        weight, anchor = np.atleast_1d(self.weight), np.atleast_1d(self.anchor).astype(np.int64)
        terms = float(self.factor), weight, len(weight), anchor, len(anchor)
        limits = float(tolerance), largest(b), BRISK, least
        done = _sweeps(*self.matrix.arrays, len(b), *terms, *limits, x, residual, spare)
        self.effort.products = int(done)
        return x, residual

    def _krylov(self, b: Floats, tolerance: float, steps: int) -> Floats:
        def counted(x: Floats) -> Floats:
            self.effort.products += 3
            return self.apply(x)

        guess = self._factors if self.effort.factorise else self._diagonal
        if self.effort.factorise and largest(b - self.apply(x := guess(b))) < 1e-2:
            return x
        from scipy.sparse.linalg import LinearOperator, bicgstab

        system, helper = (
            LinearOperator((len(b), len(b)), f, dtype=float) for f in (counted, guess)
        )
        with one_thread(), np.errstate(all="ignore"):  # a breakdown shows in the residual
            return bicgstab(system, b, rtol=max(tolerance, 1e-10), maxiter=steps, M=helper)[0]

    @cached_property
    def _diagonal(self) -> Operator:
        """Undoes the slowness that comes from staying put."""
        leaving = 1 - self.factor * self.matrix.to_scipy().diagonal()
        return lambda b: b / leaving

    @cached_property
    def _factors(self) -> Operator:
        """Solves by LU. The anchor's term would be a dense column, so Sherman-Morrison adds it."""
        solve, products = factorise(self.matrix, self.factor)
        self.effort.products += products
        anchor = self.anchor  # A closure over self would keep old factors alive in a cycle.
        level = solve(self.weight * np.ones(len(self.matrix)))
        level /= 1 + level[anchor]

        def anchored(b: Floats) -> Floats:
            x = solve(b)
            return x - level * x[anchor]

        return anchored


@routine
def _sweeps(
    first: Any,
    column: Any,
    chance: Any,
    states: int,
    factor: float,
    weight: Any,
    weights: int,
    anchor: Any,
    anchors: int,
    tolerance: float,
    size: float,
    brisk: float,
    least: int,
    x: Any,
    residual: Any,
    ahead: Any,
) -> float:
    done = 0
    while True:
        for state in range(states):
            total = 0.0
            for k in range(first[state], first[state + 1]):
                total += chance[k] * residual[column[k]]
            ahead[state] = factor * total
        level = weight[0] * residual[anchor[0]]
        if weights > 1 or anchors > 1:
            level = 0.0
            for state in range(states):
                ahead[state] -= (
                    weight[state * (weights > 1)] * residual[anchor[state * (anchors > 1)]]
                )
        done, size, unmet, slow = done + 1, size * brisk, 0, 0
        for state in range(states):  # counts go in vectors, where a maximum would not
            ahead[state] -= level
            unmet += abs(ahead[state]) > tolerance
            slow += abs(ahead[state]) >= size
        gives_up = unmet > 0 and slow > 0 and done >= least
        # Half of a last sweep ends the swing of a chain that has a period of 2, as a grid does.
        part = 0.5 if gives_up else 1.0
        for state in range(states):
            x[state] += part * residual[state]
            residual[state] = part * ahead[state] + (1 - part) * residual[state]
        if gives_up or not unmet:
            return float(done)
