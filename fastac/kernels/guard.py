"""What stands between the loop and users' code: it checks whatever crosses, both ways.

A wrong value is reported as a fault and replaced by a harmless one, so that nothing is ever
indexed out of bounds while the block runs to its end.
"""

from math import inf
from typing import Any

from fastac.kernels.access import assign, whole
from fastac.kernels.group import complain, diverged
from fastac.kernels.lanes import any_lane, floor, maximum, minimum, to_index, where
from fastac.kernels.rule import Frame, Index, Mask, Real, rule
from fastac.kernels.shapes import (
    as_integers,
    from_act,
    from_reset,
    from_step,
    is_fractional,
    like_start,
    position,
    with_elapsed,
)


@rule
def reset(self: Frame, rng: Frame) -> Any:
    given = from_reset(self, self.model.reset(rng), self.given, self.start_length)
    state, wrong = self.admit_state(given, True, self.bad_start)
    complain(self, self.is_terminal(state) & ~wrong, self.terminal_start, given[0])
    return state


@rule
def step(self: Frame, state: Any, action: Any, rng: Frame) -> tuple[Any, Real, Real, Mask]:
    action = self.admit_action(state, from_act(self, action, self.chosen, self.action_length))
    outcome = self.model.step(
        like_start(self.model, rng, self.state_as_declared(state)),
        like_start(self.model, rng, self.action_as_declared(action)),
        rng,
    )
    given, reward, elapsed, ended = with_elapsed(outcome)
    given = from_step(self, given, self.given, self.state_length)
    reward, elapsed, terminated = 1.0 * reward, 1.0 * elapsed, ended != 0
    next_state, wrong = self.admit_state(given, ~terminated, self.bad_state)
    if any_lane(~(abs(reward) <= self.reward_bound)):
        complain(self, ~(abs(reward) < inf), self.bad_reward, reward)
        complain(self, abs(reward) > self.reward_bound, self.big_reward, reward)
    lasted = ((elapsed >= 0.0) & (elapsed < inf)) if self.timed else elapsed == 1.0
    complain(self, ~lasted, self.bad_time, elapsed)
    return next_state, reward, elapsed, terminated | wrong | self.is_terminal(next_state)


@rule
def is_outside(x: Real, count: Index) -> Mask:
    return ~((x >= 0) & (x < count)) | is_fractional(x)


@rule
def admit_index(self: Frame, given: Any, matters: Mask, fault: int) -> tuple[Index, Mask]:
    wrong = is_outside(given[0], self.state_count)
    complain(self, wrong & matters, fault, given[0])
    return position(where(wrong, 0, given[0])), wrong


@rule
def flatten(self: Frame, cell: Any, sizes: Any, matters: Mask, fault: int) -> tuple[Index, Mask]:
    """The position of a cell of a grid, and whether it lies outside."""
    index, wrong = 0.0, False
    for i in range(len(cell)):
        outside = is_outside(cell[i], sizes[i])
        complain(self, outside & matters, fault, cell[i])
        index, wrong = index * sizes[i] + cell[i], wrong | outside
    return to_index(where(wrong, 0.0, index)), wrong


@rule
def unflatten(index: Index, cell: Any, strides: Any) -> tuple[Index, ...]:
    rest = index + 0.5  # so that no quotient is rounded across a whole number
    for i in range(len(cell)):
        cell[i] = floor(rest / strides[i])
        rest -= cell[i] * strides[i]
    return as_integers(whole(cell))


@rule
def admit_cell(self: Frame, given: Any, matters: Mask, fault: int) -> tuple[Index, Mask]:
    assign(self.given, given)
    return flatten(self, self.given, self.state_sizes, matters, fault)


@rule
def state_cell(self: Frame, state: Index) -> tuple[Index, ...]:
    return unflatten(state, self.given, self.state_strides)


@rule
def action_cell(self: Frame, action: Index) -> tuple[Index, ...]:
    return unflatten(action, self.action_digits, self.action_strides)


@rule
def admit_point(self: Frame, given: Any, matters: Mask, fault: int) -> tuple[Any, Mask]:
    assign(self.given, given)
    wrong = False
    for i in range(len(self.given)):
        outside = ~((self.given[i] >= self.low[i]) & (self.given[i] <= self.high[i]))
        complain(self, outside & matters, fault, self.given[i])
        wrong = wrong | outside
    return whole(self.given), wrong


@rule
def unwrapped(self: Frame, point: tuple[Real]) -> Real:
    """A Box declared with plain numbers has plain numbers for points."""
    return point[0]


@rule
def admit_choice(self: Frame, state: Any, chosen: tuple[Index]) -> Index:
    outside = is_outside(chosen[0], self.action_count)
    action = position(where(outside, 0, chosen[0]))
    wrong = outside | self.is_unavailable(state, action)
    if any_lane(wrong):
        # After divergence a learner may choose anything, and that is no fault of the user's.
        complain(self, wrong & ~diverged(self), self.bad_action, chosen[0])
        return where(wrong, self.fallback(state), action)
    return action


@rule
def admit_control(self: Frame, state: Any, chosen: Any) -> Any:
    """Truncate to the declared box. A diverged actor's NaN becomes the lower edge."""
    assign(self.chosen, chosen)
    for i in range(len(self.chosen)):
        x = self.chosen[i]
        if self.own_actor:
            complain(self, (x != x) & ~diverged(self), self.bad_action, x)
        self.chosen[i] = minimum(maximum(x, self.floor[i]), self.ceiling[i])
    return whole(self.chosen)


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
