"""The update rules of the learners that keep a table H[state, action]."""

from math import inf

from fastac.kernels.access import prefetch
from fastac.kernels.exploration import largest
from fastac.kernels.group import complain, narrow, widen
from fastac.kernels.lanes import any_lane, fma, maximum, where
from fastac.kernels.loop import Transition
from fastac.kernels.maths import clip
from fastac.kernels.rule import Frame, Index, Mask, Real, rule


@rule
def bounded_update(self: Frame, t: Transition, rng: Frame) -> None:
    """Gosavi (2014), steps 3 and 4: the actor always moves, the critic only if it was greedy."""
    h, j = self.H[t.state, t.action], self.J[t.state]
    greedy = h == self.best
    alpha, beta = self.step_sizes(t, greedy)
    target = self.target(t, self.J[t.next_state])
    self.H[t.state, t.action] = fma(alpha, target - h, h)
    self.J[t.state] = where(greedy, fma(beta, target - j, j), j)
    self.learn_gain(target - h)


@rule
def classical_update(self: Frame, t: Transition, rng: Frame) -> None:
    """Gosavi (2014), equation 2: both move by the critic's error, and the actor may be clipped."""
    h, j = self.H[t.state, t.action], self.J[t.state]
    # Under average reward the critic skips exploring steps, or rho would be the explorer's gain.
    counts = (h == largest(self.H[t.state])) | self.on_policy
    alpha, beta = self.step_sizes(t, counts)
    error = self.target(t, self.J[t.next_state]) - j
    h = fma(alpha, self.scaled(error), h)
    self.clipped += abs(h) > self.limit
    self.H[t.state, t.action] = clip(h, -self.limit, self.limit)
    self.J[t.state] = where(counts, fma(beta, error, j), j)
    self.learn_gain(where(counts, error, 0.0))


@rule
def q_update(self: Frame, t: Transition, rng: Frame) -> None:
    """Watkins's Q-learning. H is Q, and J is each row's maximum."""
    self.move_q(t, self.J[t.next_state])


@rule
def sarsa_update(self: Frame, t: Transition, rng: Frame) -> None:
    """Choose the next action now, and bootstrap from it."""
    # A terminal state's row is -inf, which a discount of 0 would turn into NaN.
    state = where(t.terminated, t.state, t.next_state)
    self.kept = self.choose(state, rng)
    self.move_q(t, self.H[state, self.kept])


@rule
def sarsa_act(self: Frame, state: Index, rng: Frame) -> Index:
    """The action that the last update chose, or at the start of an episode a new one."""
    if any_lane(self.kept < 0):
        everyone = narrow(self, self.kept < 0)
        self.kept = self.choose(state, rng)
        widen(self, everyone)
    return self.kept


@rule
def drop_action(self: Frame, state: Index) -> None:
    self.kept = -1


@rule
def move_q(self: Frame, t: Transition, next_value: Real) -> None:
    q = self.H[t.state, t.action]
    n, m, choices = self.tally(t, True)
    error = self.target(t, next_value) - q
    pace = self.pace(t, q == self.J[t.state])
    self.H[t.state, t.action] = fma(self.actor_step(n * pace, m, choices), error, q)
    self.J[t.state] = largest(self.H[t.state])
    self.learn_gain(error)


@rule
def step_sizes(self: Frame, t: Transition, critic_moves: Mask) -> tuple[Real, Real]:
    """The actor's and the critic's step sizes for this update, which is counted."""
    n, m, choices = self.tally(t, critic_moves)
    paced = m * self.pace(t, critic_moves)
    return self.actor_step(n, m, choices), self.critic_step(n, paced, choices)


@rule
def tally(self: Frame, t: Transition, critic_moves: Mask) -> tuple[Real, Real, Real]:
    """A schedule's n, m and A for this update, which is then counted."""
    if self.far:
        prefetch(self.H, t.next_state)
        prefetch(self.visits, t.next_state)
    n, m, choices = (
        self.visits[t.state, t.action],
        self.state_updates(t.state),
        self.choices(t.state),
    )
    self.visits[t.state, t.action] = n + 1.0
    self.count_update(t.state, critic_moves)
    return n, m, choices


@rule
def state_updates(self: Frame, state: Index) -> Real:
    return self.updates[state]


@rule
def count_update(self: Frame, state: Index, moved: Mask) -> None:
    self.updates[state] += moved


@rule
def uncounted(self: Frame, state: Index, moved: Mask = False) -> Real:
    """Stands in for the two above when no schedule reads m."""
    return 0.0


@rule
def unit_pace(self: Frame, t: Transition, greedy: Mask) -> Real:
    return 1.0


@rule
def timed_pace(self: Frame, t: Transition, greedy: Mask) -> Real:
    """(1 - the mean discount of a greedy step) / (1 - discount).

    Exploring steps are left out: they may be far longer, and J does not bootstrap through them.
    """
    self.greedy_steps += greedy
    odd = greedy & (t.elapsed != 1.0)
    if any_lane(odd):  # a simulator that never reports a time loses this branch
        self.extra_pace += where(odd, fma(1.0 - t.discount, self.horizon, -1.0), 0.0)
        mean = maximum(1.0 + self.extra_pace / self.greedy_steps, 0.0)
        self.mean_pace = where(odd, mean, self.mean_pace)
    return self.mean_pace


@rule
def attended_update(self: Frame, t: Transition, rng: Frame) -> None:
    """A learner's own update, between the chores that no variant should have to remember."""
    if self._acts_otherwise:
        self.best = largest(self.H[t.state])
    self._before_update(t)
    self._update(t, rng)
    self._after_update(t)


@rule
def warm_up(self: Frame, t: Transition) -> None:
    """Start again from the value of earning the mean reward for ever, unless an episode ended."""
    if self.k <= self.warm_up:
        self.earned += t.reward
        self.discounted += where(t.terminated, -inf, 1.0 - t.discount)
    if self.k == self.warm_up:
        level, everyone = self.earned / self.discounted, narrow(self, self.discounted > 0.0)
        for i in range(len(self.J)):
            row = self.H[i]
            self.J[i] = where(largest(row) > -inf, level, 0.0)
            for a in range(len(row)):
                outer = narrow(self, row[a] > -inf)
                self.H[i, a] = level if self.H_is_value else 0.0
                widen(self, outer)
        widen(self, everyone)


@rule
def note_time(self: Frame, t: Transition) -> None:
    if self._may_terminate:  # a value of 0 there would suit any rho
        complain(self, t.terminated, self._terminated, 0.0)
    mean, visits = self.mean_time[t.state, t.action], self.visits[t.state, t.action] + 1.0
    self.mean_time[t.state, t.action] = mean + (t.elapsed - mean) / visits
    self.time_so_far += t.elapsed


@rule
def discounted_target(self: Frame, t: Transition, next_value: Real) -> Real:
    return fma(t.discount, next_value, t.reward)


@rule
def average_target(self: Frame, t: Transition, next_value: Real) -> Real:
    """r - rho * (the pair's mean time) + J(next)."""
    return fma(t.discount, next_value, t.reward - self.rho * self.mean_time[t.state, t.action])


@rule
def learn_gain(self: Frame, error: Real) -> None:
    """Move rho by the error per unit time, with a step size of its own."""
    change = self.gain_step() * error * self.k / self.time_so_far
    self.rho += where(self.time_so_far > 0.0, change, 0.0)
