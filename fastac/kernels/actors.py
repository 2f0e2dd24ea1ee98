"""The actors of `eligibility` beside the paper's own: softmax ones, and a Gaussian with a table.

Each `act` adds ∇ln π(action | state) to a trace from `kernels.traces`.
"""

from math import inf

from fastac.kernels.access import whole
from fastac.kernels.group import narrow, widen
from fastac.kernels.lanes import fma, maximum
from fastac.kernels.maths import exp
from fastac.kernels.rule import Frame, Index, Real, rule


@rule
def start(self: Frame, rng: Frame) -> None:
    """Spread the weights about their first values. Unavailable actions stay at -inf."""
    for i in range(len(self.spread) if self.scattered else 0):
        offset = self.spread[i] * (2.0 * rng.random() - 1.0)
        outer = narrow(self, self.w[i] > -inf)
        self.w[i] += offset
        widen(self, outer)


@rule
def draw(self: Frame, rng: Frame) -> Index:
    """Turn `self.chance` from preferences into their softmax, and draw an action from it."""
    best, total = self.chance[0], 0.0
    for a in range(1, len(self.chance)):
        best = maximum(self.chance[a], best)
    for a in range(len(self.chance)):
        self.chance[a] = exp(self.chance[a] - best)
        total += self.chance[a]
    point, share, below, action = rng.random() * total, 1.0 / total, 0.0, 0
    for a in range(len(self.chance)):
        if a:  # counting only the edges between actions keeps NaN in bounds
            action += below <= point
        below += self.chance[a]
        self.chance[a] *= share
    return action


@rule
def tabular_softmax_act(self: Frame, state: Index, rng: Frame) -> Index:
    """A preference for each pair."""
    first = state * len(self.chance)
    for a in range(len(self.chance)):
        self.chance[a] = self.w[first + a]
    action = draw(self, rng)
    for a in range(len(self.chance)):
        self.trace.add(first, a, (action == a) - self.chance[a])
    return action


@rule
def linear_softmax_act(self: Frame, state: tuple[Real, ...], rng: Frame) -> Index:
    """Each action's preference has a weight for each input, then one for the bias."""
    inputs = len(state) + self.bias
    for a in range(len(self.chance)):
        preference = self.w[a * inputs + len(state)] if self.bias else 0.0
        for i in range(len(state)):
            x = (state[i] - self.centre[i]) * self.scale[i]
            preference = fma(self.w[a * inputs + i], x, preference)
        self.chance[a] = preference
    action = draw(self, rng)
    for a in range(len(self.chance)):
        surprise = (action == a) - self.chance[a]
        for i in range(len(state)):
            x = (state[i] - self.centre[i]) * self.trace_scale[i]
            self.trace.add(a * inputs, i, surprise * x)
        if self.bias:
            self.trace.add(a * inputs, len(state), surprise)
    return action


@rule
def tabular_gaussian_act(self: Frame, state: Index, rng: Frame) -> tuple[Real, ...]:
    """The paper's actor with the state as its only input: a mean, then σ's weight, an action."""
    first = state * 2 * len(self.action)
    for j in range(len(self.action)):
        squashed = 1.0 / (1.0 + exp(-self.w[first + 2 * j + 1]))
        sigma = self.sigma_floor + squashed
        noise = sigma * rng.standard_normal()
        self.trace.add(first, 2 * j, noise)
        self.trace.add(first, 2 * j + 1, fma(noise, noise, -sigma * sigma) * (1.0 - squashed))
        drawn = self.w[first + 2 * j] + noise
        self.action[j] = fma(drawn, self.action_scale[j], self.action_centre[j])
    return whole(self.action)


@rule
def climb(self: Frame, distance: Real) -> None:
    self.trace.spend(self.w, distance, self.trace_decay)


@rule
def forget(self: Frame) -> None:
    self.trace.clear()
