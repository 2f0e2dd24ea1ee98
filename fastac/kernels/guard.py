"""What stands between the loop and users' code: it checks whatever crosses, both ways.

A wrong value is reported as a fault and replaced by a harmless one, so that nothing is ever
indexed out of bounds while the block runs to its end.
"""

from math import inf
from typing import Any

from numba.core.errors import TypingError
from numba.extending import overload

from fastac.kernels.access import assign, whole
from fastac.kernels.group import complain, diverged
from fastac.kernels.lanes import floor, maximum, minimum, to_index, where
from fastac.kernels.rule import OPTIONS, Frame, Index, Mask, Real, rule


def with_elapsed(outcome: Any) -> Any:
    """What a `step` returned, with an elapsed time of 1 if it gave none."""


@overload(with_elapsed, jit_options=OPTIONS, strict=False)
def _with_elapsed(outcome: Any) -> Any:
    if getattr(outcome, "count", None) == 3:
        return lambda outcome: (outcome[0], outcome[1], 1.0, outcome[2])
    if getattr(outcome, "count", None) == 4:
        return lambda outcome: outcome
    raise TypingError(
        "step must return (next_state, reward, terminated) or "
        "(next_state, reward, elapsed, terminated)."
    )


@rule
def reset(self: Frame, rng: Frame) -> Any:
    state, wrong = self.admit_state(self.model.reset(rng), True, self.bad_start)
    complain(self, self.is_terminal(state) & ~wrong, self.terminal_start, self.given[0])
    return state


@rule
def step(self: Frame, state: Any, action: Any, rng: Frame) -> tuple[Any, Real, Real, Mask]:
    outcome = self.model.step(self.as_declared(state), self.admit_action(state, action), rng)
    given, reward, elapsed, ended = with_elapsed(outcome)
    reward, elapsed, terminated = 1.0 * reward, 1.0 * elapsed, ended != 0
    next_state, wrong = self.admit_state(given, ~terminated, self.bad_state)
    complain(self, ~(abs(reward) < inf), self.bad_reward, reward)
    complain(self, abs(reward) > self.reward_bound, self.big_reward, reward)
    complain(self, ~((elapsed >= 0.0) & (elapsed < inf)), self.bad_time, elapsed)
    return next_state, reward, elapsed, terminated | wrong | self.is_terminal(next_state)


@rule
def admit_index(self: Frame, state: Any, matters: Mask, fault: int) -> tuple[Index, Mask]:
    assign(self.given, state)
    x = self.given[0]
    wrong = ~((x >= 0.0) & (x < self.state_count) & (x == floor(x)))
    complain(self, wrong & matters, fault, x)
    return to_index(where(wrong, 0.0, x)), wrong


@rule
def admit_point(self: Frame, state: Any, matters: Mask, fault: int) -> tuple[Any, Mask]:
    assign(self.given, state)
    wrong = False
    for i in range(len(self.given)):
        outside = ~((self.given[i] >= self.low[i]) & (self.given[i] <= self.high[i]))
        complain(self, outside & matters, fault, self.given[i])
        wrong = wrong | outside
    return whole(self.given), wrong


@rule
def unchanged(self: Frame, point: Any) -> Any:
    return point


@rule
def unwrapped(self: Frame, point: tuple[Real]) -> Real:
    """A Box declared with plain numbers has plain numbers for points."""
    return point[0]


@rule
def admit_choice(self: Frame, state: Any, action: Index) -> Index:
    safe = minimum(maximum(action, 0), self.action_count - 1)
    wrong = (action != safe) | self.is_unavailable(state, safe)
    # After divergence a learner may choose anything, and that is no fault of the user's.
    complain(self, wrong & ~diverged(self), self.bad_action, action)
    return where(wrong, self.fallback(state), safe)


@rule
def admit_control(self: Frame, state: Any, action: Any) -> Any:
    """Truncate to the declared box. A diverged actor's NaN becomes the lower edge."""
    assign(self.control, action)
    for i in range(len(self.control)):
        self.control[i] = minimum(maximum(self.control[i], self.floor[i]), self.ceiling[i])
    return self.control_as_declared(whole(self.control))


@rule
def never(self: Frame, state: Any, action: Index = 0) -> Mask:
    return False


@rule
def first_action(self: Frame, state: Any) -> Index:
    return 0


@rule
def is_unavailable(self: Frame, state: Index, action: Index) -> Mask:
    return self.available[state, action] == 0


@rule
def is_terminal(self: Frame, state: Index) -> Mask:
    return self.first_available[state] < 0


@rule
def first_available(self: Frame, state: Index) -> Index:
    return maximum(self.first_available[state], 0)
