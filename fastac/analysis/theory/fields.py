"""The mean and the noise of a learner's steps, where they are linear in its weights θ:

    θ ← θ + α_k (drift θ + offset + noise)

α_k may differ between arrays. The noise's covariance is the long-run one, with all its lags.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fastac.analysis.exact.bellman import future_kept, pairs_of
from fastac.analysis.theory.chain import RunChain, Withheld
from fastac.kernels.primitives import Floats


class MeanField(Protocol):
    drift: Floats
    offset: Floats

    def noise(self, weights: Floats) -> Floats | None:
        """[weight, weight] at these weights. None if it is infinite."""


class OneStep:
    """A rule whose step is a function of the weights and the transition."""

    def __init__(
        self, chain: RunChain, moves: Callable[[Floats], Floats], drift: Floats, offset: Floats
    ) -> None:
        """`moves` gives [edge, weight], for a step size of 1."""
        self._chain, self._moves, self.drift, self.offset = chain, moves, drift, offset

    def noise(self, weights: Floats) -> Floats:
        surprises = self._chain.surprises(self._moves(weights))
        return surprises.T * self._chain.flow @ surprises


@dataclass(frozen=True, eq=False)
class Differences:
    """What δ is made of on each edge. `phi` is [node, feature]."""

    chain: RunChain
    phi: Floats
    there: Floats
    """[edge, feature]: the next state's features, discounted."""
    discount: Floats
    reward: Floats
    ratio: Floats

    @classmethod
    def of(cls, chain: RunChain, phi: Floats, discount: float, ratios: Floats) -> "Differences":
        """From [state, feature] and [state, action]."""
        mdp = chain.mdp
        kept = chain.by_edge(future_kept(mdp, discount))
        there = phi[mdp.next_state[chain.row]] * kept[:, None]
        rest = map(chain.by_edge, (mdp.rewards(discount), ratios.ravel()[pairs_of(mdp)]))
        return cls(chain, phi[chain.state] * (chain.state >= 0)[:, None], there, kept, *rest)

    @cached_property
    def here(self) -> Floats:
        return self.phi[self.chain.source]

    def errors(self, v: Floats) -> Floats:
        """[edge]: ρδ."""
        return self.ratio * (self.reward + self.there @ v - self.here @ v)

    def along(self, directions: Floats) -> tuple[Floats, Floats]:
        """The drift and offset of ρδz, from the mean of z at each node times the node's weight."""
        slope = self.chain.mean(self.ratio[:, None] * (self.there - self.here))
        return directions.T @ slope, directions.T @ self.chain.mean(self.ratio * self.reward)


def corrected(d: Differences) -> OneStep:
    """TDC, whose weights are v and then w."""
    drift, offset = d.along(d.phi * d.chain.weight[:, None])
    size, weighed = len(offset), d.here * (d.chain.flow * d.ratio)[:, None]

    def moves(weights: Floats) -> Floats:
        errors, expected = d.errors(weights[:size]), d.ratio * (d.here @ weights[size:])
        of_v = errors[:, None] * d.here - expected[:, None] * d.there
        return np.hstack([of_v, (errors - expected)[:, None] * d.here])

    whole = np.block([[drift, -d.there.T @ weighed], [drift, -d.here.T @ weighed]])
    return OneStep(d.chain, moves, whole, np.r_[offset, offset])


class Traced:
    """TD(λ), plain or emphatic. The step is ρδz, with z = y + Mφ and M = 1 − μ + μF.

    An edge hands on y ← cz and F ← 1 + fF, where f = ργ while the episode goes on and c = λf.
    Both are linear, so their moments at each node solve linear equations. Each moment here is a
    mean times the node's weight.
    """

    def __init__(self, d: Differences, decay: float, emphatic: bool) -> None:
        self._d, self._mu, chain = d, (1 - decay) * emphatic, d.chain
        kept = d.ratio * d.discount * chain.goes_on
        self._c, self._f = decay * kept, kept * bool(self._mu)
        by_c, by_f = chain.summing(self._c), chain.summing(self._f)
        if not (by_c and by_f):
            raise Withheld("endless")
        self._by_c, self._by_f, self._F = by_c, by_f, by_f(chain.weight, "T")
        self._M = (1 - self._mu) * chain.weight + self._mu * self._F
        self._z = by_c(self._M[:, None] * d.phi, "T")
        self.drift, self.offset = d.along(self._z)

    @cached_property
    def _second(self) -> tuple[Any, ...] | None:
        """Those of y, F², Fy, My and M², and the sum by c². None if they are infinite."""
        chain, phi, c, f, mu, F = self._d.chain, self._d.phi, self._c, self._f, self._mu, self._F
        by_cc, by_cf, by_ff = (chain.summing(factor) for factor in (c * c, c * f, f * f))
        if not (by_cc and by_cf and by_ff):
            return None
        y, FF = self._z - self._M[:, None] * phi, by_ff(2 * F - chain.weight, "T")
        FM = (1 - mu) * F + mu * FF
        Fy = by_cf(y + chain.matrix(c * f).T @ (FM[:, None] * phi), "T")
        return y, FF, Fy, (1 - mu) * y + mu * Fy, (1 - mu) * self._M + mu * FM, by_cc

    def noise(self, weights: Floats) -> Floats | None:
        """The steps to come add up to uy + Fa + h, which an edge changes by sy + Fp + r."""
        if not self._second:
            return None
        y, FF, Fy, My, MM, by_cc = self._second
        d, chain, mu, errors = self._d, self._d.chain, self._mu, self._d.errors(weights)
        i, j = chain.source, chain.target
        u = self._by_c(chain.mean(errors))
        ahead = errors + self._c * u[j]
        a = self._by_f(mu * u[:, None] * d.phi)
        s, p = ahead - u[i], mu * ahead[:, None] * d.here + self._f[:, None] * a[j] - a[i]
        r = chain.surprises((1 - mu) * ahead[:, None] * d.here + a[j])

        sizes = chain.matrix(self._c**2) @ by_cc(chain.mean(s * s))
        half = (My + MM[:, None] * d.phi / 2).T * sizes @ d.phi
        half += y.T @ chain.mean(s[:, None] * r) + r.T * chain.flow @ r / 2
        if mu:
            half += Fy.T @ chain.mean(s[:, None] * p)
            half += p.T * chain.chance @ (FF[i, None] * p / 2 + self._F[i, None] * r)
        return half + half.T
