"""The linear equations of one Markov chain, by the cheapest method that suits its shape.

Sweeps solve a chain that mixes fast, where sparse LU would fill in. LU solves a long thin chain,
where sweeps would crawl. BiCGSTAB covers what lies between, helped if need be by the LU factors
of the likeliest transitions alone.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastac.analysis.exact.factors import Operator, factorise, is_banded
from fastac.kernels.primitives import Floats

EPSILON = float(np.finfo(np.float64).eps)
ALMOST_ONE = 1 - 2.0**-38
"""Stands in for a discount of 1, under which a chain with several closed classes is singular."""
BRISK = 0.78
"""While sweeps shrink a residual by this factor each, BiCGSTAB would do no better."""


def largest(values: Floats) -> float:
    """The largest magnitude."""
    return float(max(np.maximum.reduce(values, None), -np.minimum.reduce(values, None)))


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
    """Square and substochastic: a SciPy CSR array, or a small NumPy array."""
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

        effort, precision = self.effort, EPSILON * (4 + (self.matrix.nnz / len(b)) ** 0.5)
        x, residual, steps, failures = np.zeros(len(b)), b, effort.steps, 0
        size = scale = largest(b)
        effort.products, noise = 0, precision * scale
        while size > (goal := max(tolerance, noise)) and failures < 6:
            if effort.sweep:
                trial = x + self.sweeps(residual, goal)[0]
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

    def sweeps(self, b: Floats, tolerance: float, least: int = 0) -> tuple[Floats, Floats]:
        """x and its residual, by relative value iteration for as long as it converges briskly.

        It does not give up within the first `least` sweeps.
        """
        x, step, size = np.zeros(len(b)), b, largest(b)
        for done in itertools.count(2, 2):
            for _ in range(2):
                x += step
                before, step = step, self.matrix @ step
                step *= self.factor
                step -= self.weight * before[self.anchor]
            self.effort.products += 2
            if not (left := largest(step)) > tolerance:
                return x, step
            if done >= least and not left < size * BRISK**done:
                break
        # Half of the last sweep ends the swing of a chain that has a period of 2, as a grid does.
        return x - before / 2, (before + step) / 2

    def _krylov(self, b: Floats, tolerance: float, steps: int) -> Floats:
        def counted(x: Floats) -> Floats:
            self.effort.products += 3
            return self.apply(x)

        guess = self._factors if self.effort.factorise else self._diagonal
        if self.effort.factorise and largest(b - self.apply(x := guess(b))) < 1e-2:
            return x
        from scipy.sparse.linalg import LinearOperator, bicgstab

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
        """Solves by LU. The anchor's term would be a dense column, so Sherman-Morrison adds it."""
        solve, products = factorise(self.matrix, self.factor)
        self.effort.products += products
        anchor = self.anchor  # A closure over self would keep old factors alive in a cycle.
        level = solve(self.weight * np.ones(self.matrix.shape[0]))
        level /= 1 + level[anchor]

        def anchored(b: Floats) -> Floats:
            x = solve(b)
            return x - level * x[anchor]

        return anchored
