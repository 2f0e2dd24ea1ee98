"""Where a linear mean field leads, and how far its noise scatters the iterates on the way.

    dθ/dk = α_k (drift θ + offset),    Σ ← (I + α_k drift) Σ (I + α_k drift)ᵀ + α_k Γ α_k

The second is the Lyapunov equation in time. It needs no case for each kind of step size, and
holds before the iterates have settled. Both take the step sizes as constant over short stretches.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.linear import one_thread
from fastac.analysis.theory.fields import MeanField
from fastac.kernels.primitives import Floats

SINGULAR = 1e-13
"""A direction whose drift is below this share of the greatest does not move."""
OPERATIONS = 1e8
"""A path has as many stretches, from 60 to 400, as make this many times the weights cubed."""
Steps = NDArray[np.int64]


def stretches(steps: Steps, count: int = 400) -> Steps:
    """From 0, with each of `steps`. They are short at the start, and again at the very end."""
    end = max(int(steps.max()), 1)
    late = end - np.geomspace(end / 4, end / 500, 8)
    return np.unique(np.r_[0, np.geomspace(1, end, count), late, steps].round().astype(np.int64))


def middles(mesh: Steps) -> Floats:
    return (mesh[:-1] + 1 + mesh[1:]) / 2


def span_of(rows: Floats) -> Floats:
    """[column, direction]: orthonormal directions, among which all the rows lie."""
    span = np.zeros((rows.shape[1], min(len(rows), (used := rows.any(axis=0)).sum())))
    span[used] = np.linalg.qr(rows.T[used])[0]
    return span


@dataclass(frozen=True, eq=False)
class LinearSystem:
    field: MeanField
    first: Floats
    """[replica, weight]: at step 0."""
    sizes: Callable[[Floats], Floats]
    """[step, weight]: the step sizes at some steps."""
    pace: Floats
    """[weight]: its step size at the end, as a multiple of the one that counts the ODE's time."""

    @cached_property
    def _moving(self) -> Floats:
        """[weight, direction]: a basis of all that the mean field can move along."""
        left, values, _ = np.linalg.svd(self.pace[:, None] * self.field.drift)
        return left[:, values > SINGULAR * values[0]]

    @cached_property
    def _reduced(self) -> Floats:
        return self._moving.T * self.pace @ self.field.drift @ self._moving

    @cached_property
    def modes(self) -> NDArray[np.complex128]:
        """The eigenvalues of the directions that move, the greatest real part first."""
        return np.sort(np.linalg.eigvals(self._reduced).astype(complex))[::-1]

    @cached_property
    def fixed_point(self) -> Floats | None:
        """Of many, the one that the mean field can reach from the mean start."""
        start, drift, offset = self.first.mean(axis=0), self.field.drift, self.field.offset
        pull = self._moving.T * self.pace @ (drift @ start + offset)
        point = start - self._moving @ np.linalg.lstsq(self._reduced, pull, rcond=SINGULAR)[0]
        scale = np.abs(drift).max() * max(np.abs(point).max(), np.abs(start).max())
        left = np.abs(self.pace * (drift @ point + offset)).max()
        if left > 1e-8 * self.pace.max() * (scale + np.abs(offset).max()):
            return None
        return np.where(np.abs(point) < SINGULAR * np.abs(start).max(), 0.0, point)

    @property
    def stable(self) -> bool:
        return self.fixed_point is not None and bool((self.modes.real < 0).all())

    @cached_property
    def noise(self) -> float | None:
        """Its size at the fixed point, as a share of that some way off. None if it is infinite."""
        assert self.fixed_point is not None
        here = self.fixed_point
        off = np.random.default_rng(0).normal(size=len(here)) * (np.abs(here).max() or 1)
        at, away = map(self.field.noise, (here, here + off))
        return None if at is None or away is None else np.trace(at) / max(np.trace(away), 1e-300)

    def _mesh(self, steps: Steps) -> Steps:
        return stretches(steps, int(np.clip(OPERATIONS / len(self.pace) ** 3, 60, 400)))

    @one_thread()
    @np.errstate(all="ignore")
    def path(self, steps: Steps) -> Floats:
        """[step, weight]: the ODE's, from the mean start."""
        mesh, size = self._mesh(steps), len(self.pace)
        whole = np.vstack([np.c_[self.field.drift, self.field.offset], np.zeros(size + 1)])
        points = [np.r_[self.first.mean(axis=0), 1.0]]
        for time in self.sizes(middles(mesh)) * np.diff(mesh)[:, None]:
            points.append(_exponential(np.r_[time, 0][:, None] * whole) @ points[-1])
        return np.array(points)[np.searchsorted(mesh, steps), :-1]

    def covariances(self, steps: Steps, samples: int, averaged_from: int | None) -> Iterator[Any]:
        """[weight, weight] at each of some rising steps; nothing if the noise is infinite.

        The noise is taken at so many points of the path. If the iterates are `averaged_from` a
        step, there are as many weights again, for their sums since.
        """
        mesh, size = self._mesh(np.r_[steps, min(averaged_from or 0, steps[-1])]), len(self.pace)
        at = np.unique(np.geomspace(mesh[-1], 1, samples).round().astype(np.int64))
        noises: Any = [self.field.noise(point) for point in self.path(at)]
        if noises[0] is None:
            return
        whole = size * (1 if averaged_from is None else 2)
        total, own = np.zeros((whole, whole)), np.s_[:size, :size]
        total[own] = np.cov(self.first.T, bias=True)
        yield from [total] * int(steps[0] == 0)
        for (begin, end), alpha in zip(pairwise(mesh), self.sizes(middles(mesh)), strict=True):
            place = np.interp(math.log((begin + 1 + end) / 2), np.log(at), np.arange(len(at)))
            below, above, part = noises[math.floor(place)], noises[math.ceil(place)], place % 1
            step, added = np.eye(whole), np.zeros((whole, whole))
            step[own] += alpha[:, None] * self.field.drift
            added[own] = np.outer(alpha, alpha) * ((1 - part) * below + part * above)
            if averaged_from is not None and begin >= averaged_from:
                step[size:, :size], added = step[own], np.tile(added[own], (2, 2))
            total = _repeated(total, step, added, int(end - begin))
            if end in steps:
                yield total


def _exponential(matrix: Floats) -> Floats:
    """By Taylor's series and squaring. The last column does not feed back."""
    halvings = max(math.frexp(np.abs(matrix[:, :-1]).sum(axis=1).max())[1] + 2, 0)
    small, excess = np.ldexp(matrix, -halvings), np.zeros(matrix.shape)
    for order in range(10, 0, -1):
        excess = (small + small @ excess) / order
    for _ in range(halvings):  # apart from the identity, so that slow directions keep their digits
        excess = 2 * excess + excess @ excess
    return np.eye(len(matrix)) + excess


@np.errstate(all="ignore")
def _repeated(total: Floats, step: Floats, added: Floats, count: int) -> Floats:
    """Σ ← step Σ stepᵀ + added, so many times, by doubling."""
    while count:
        if count & 1:
            total = step @ total @ step.T + added
        if count := count >> 1:
            added, step = step @ added @ step.T + added, step @ step
            step[np.abs(step) < 1e-100] = 0  # subnormal numbers are slow
    return total
