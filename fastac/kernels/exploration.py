"""Choosing an action from a row of preferences. Unavailable actions are at -inf."""

from fastac.kernels.lanes import any_lane, maximum, rarely, to_index, where
from fastac.kernels.maths import exp
from fastac.kernels.random import fraction
from fastac.kernels.rule import Frame, Index, Real, rule

Row = Frame


@rule
def largest(row: Row) -> Real:
    best = row[0]
    for a in range(1, len(row)):
        best = maximum(row[a], best)
    return best


@rule
def pick(weights: Row, u: Real) -> Index:
    """An index with chance in proportion to its weight. In bounds even if the weights are NaN."""
    for a in range(1, len(weights)):
        weights[a] += weights[a - 1]
    point, index = u * weights[len(weights) - 1], 0
    for a in range(len(weights) - 1):
        index += weights[a] <= point
    return index


@rule
def greedy(self: Frame, state: Index, u: Real) -> Index:
    """Any of the best actions, with equal chances. Their H is left in `self.best`."""
    row = self.H[state]
    if self.lanes == 1:
        # Guess the last answer and check it on the side: a lone replica, whose every step waits
        # for the one before, then need not wait for H.
        guess, rivals = self.last_greedy[state], 0
        self.best = self.H[state, guess]
        for a in range(len(row)):
            rivals += ~(row[a] < self.best)
        if not rarely(rivals != 1):
            return guess
    best, choice, tied = row[0], 0, False
    for a in range(1, len(row)):
        tied = (row[a] == best) | (tied & (row[a] < best))
        choice, best = where(row[a] > best, a, choice), maximum(row[a], best)
    if any_lane(tied):
        for a in range(len(row)):
            row[a] = row[a] == best
        choice = where(tied, pick(row, u), choice)
    self.best = best
    if self.lanes == 1:
        self.last_greedy[state] = choice
    return choice


@rule
def softmax(row: Row, temperature: Real, u: Real) -> Index:
    """Gosavi's equation 3, shifted by the row's maximum so as not to overflow. Overwrites it."""
    best, coldness = largest(row), 1.0 / temperature
    for a in range(len(row)):
        row[a] = exp((row[a] - best) * coldness)
    return pick(row, u)


@rule
def mostly_greedy(self: Frame, state: Index, rng: Frame) -> Index:
    """Gosavi's step 2: the greedy action or, with chance `exploration`, any other one."""
    choices, word = self.choices(state), rng.bits()
    action = greedy(self, state, fraction(word))
    explores = rng.random() < self.exploration(0.0, self.state_updates(state), choices)
    if rarely(explores):
        other = self.nth_action(state, to_index(fraction(word << 32) * (choices - 1.0)))
        other = where(other == action, self.nth_action(state, to_index(choices - 1.0)), other)
        action = where(explores, other, action)
    return action


@rule
def mostly_softmax(self: Frame, state: Index, rng: Frame) -> Index:
    """A softmax action or, with chance `exploration`, any action at all."""
    m, choices, u = self.state_updates(state), self.choices(state), rng.random()
    preferred = softmax(self.H[state], self.temperature(0.0, m, choices), u)
    anything = self.nth_action(state, to_index(u * choices))
    return where(rng.random() < self.exploration(0.0, m, choices), anything, preferred)


@rule
def all_actions(self: Frame, state: Index) -> Real:
    return 1.0 * self.action_count


@rule
def same_action(self: Frame, state: Index, n: Index) -> Index:
    return n


@rule
def available_actions(self: Frame, state: Index) -> Real:
    return self.menu_length[state]


@rule
def action_from_menu(self: Frame, state: Index, n: Index) -> Index:
    return self.menu[state, n]
