"""Kimura and Kobayashi's Figure 3: an actor with an eligibility trace, and a critic of boxes."""

from typing import Any

from fastac.kernels.access import whole
from fastac.kernels.lanes import floor, fma, maximum, minimum, sqrt, to_index
from fastac.kernels.loop import Transition
from fastac.kernels.maths import exp
from fastac.kernels.rule import Frame, Index, Real, rule

MEMORY = 1e4
"""The steps over which the size of the error is averaged."""


@rule
def start(self: Frame, rng: Frame) -> None:
    self.actor.start(rng)


@rule
def begin(self: Frame, state: Any) -> None:
    self.box = self.box_of(state)
    self.actor.forget()
    if self.critic_trace_decay > 0.0:
        self.critic_trace.clear()


@rule
def act(self: Frame, state: Any, rng: Frame) -> Any:
    return self.actor.act(state, rng)


@rule
def update(self: Frame, t: Transition, rng: Frame) -> None:
    """Steps 2 to 4, with a critic that is TD(0), or TD(λ) with accumulating traces."""
    next_box, value = self.box_of(t.next_state), self.J[self.box]
    error = fma(t.discount, self.J[next_box], t.reward - value)
    self.actor.climb(self.actor_step() * self.scaled(error))
    change = self.critic_step() * error
    if self.critic_trace_decay > 0.0:
        self.critic_trace.add(self.box, 0, 1.0)
        self.critic_trace.spend(self.J, change, t.discount * self.critic_trace_decay)
    else:
        self.J[self.box] = value + change
    self.box = next_box


@rule
def relative(self: Frame, error: Real) -> Real:
    """The error over its recent root mean square, which frees the actor from the rewards' units."""
    rate = 1.0 / minimum(1.0 * self.k, MEMORY)
    # The floor keeps 0/0 and the slow subnormal numbers away while no reward has been met.
    self.mean_square = maximum(
        1e-290, fma(rate, error * error - self.mean_square, self.mean_square)
    )
    return error / sqrt(self.mean_square)


@rule
def box_of(self: Frame, state: tuple[Real, ...]) -> Index:
    """The state's box. Beyond the edge is the edge's, and NaN is the first."""
    index = 0.0
    for i in range(len(state)):
        along = fma(state[i], self.box_density[i], -self.box_low[i] * self.box_density[i])
        along = minimum(maximum(along, 0.0), self.across - 0.5)
        index = fma(floor(index), self.across, along) if i else along
    return to_index(index)


@rule
def gaussian_start(self: Frame, rng: Frame) -> None:
    for i in range(len(self.w)):
        self.w[i] = fma(self.spread[i], 2.0 * rng.random() - 1.0, self.centre_w[i])


@rule
def gaussian_act(self: Frame, state: tuple[Real, ...], rng: Frame) -> tuple[Real, ...]:
    """Equations 12 to 16. Each action has a weight for each input, then one for its σ."""
    inputs, decay = len(state) + self.bias, self.trace_decay
    for j in range(len(self.action)):
        first = j * (inputs + 1)
        last = first + inputs
        squashed = 1.0 / (1.0 + exp(-self.w[last]))
        sigma = self.sigma_floor + squashed
        z = rng.standard_normal()
        noise = fma(squashed, z, self.sigma_floor * z)
        mean = self.w[last - 1] if self.bias else 0.0
        for i in range(len(state)):
            x = state[i] - self.centre[i]
            mean = fma(self.w[first + i], x * self.scale[i], mean)
            self.trace[first + i] = fma(
                noise, x * self.trace_scale[i], decay * self.trace[first + i]
            )
        if self.bias:
            self.trace[last - 1] = fma(decay, self.trace[last - 1], noise)
        spread = fma(noise, noise, -sigma * sigma)
        self.trace[last] = fma(spread, 1.0 - squashed, decay * self.trace[last])
        scale = self.action_scale[j]
        self.action[j] = fma(noise, scale, fma(mean, scale, self.action_centre[j]))
    return whole(self.action)


@rule
def climb(self: Frame, distance: Real) -> None:
    for i in range(len(self.w)):
        self.w[i] = fma(distance, self.trace[i], self.w[i])


@rule
def forget(self: Frame) -> None:
    for i in range(len(self.trace)):
        self.trace[i] = 0.0
