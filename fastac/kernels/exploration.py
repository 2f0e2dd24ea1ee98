"""Choosing an action from a row of preferences. Unavailable actions are at -inf."""

from fastac.kernels.lanes import maximum, to_index, where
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
def greedy(row: Row, best: Real, u: Real) -> Index:
    """Any of the best actions, with equal chances. Overwrites the row."""
    for a in range(len(row)):
        row[a] = row[a] == best
    return pick(row, u)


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
    row, choices, word = self.H[state], self.choices(state), rng.bits()
    self.best = largest(row)
    favourite = greedy(row, self.best, fraction(word))
    other = self.nth_action(state, to_index(fraction(word << 32) * (choices - 1.0)))
    other = where(other == favourite, self.nth_action(state, to_index(choices - 1.0)), other)
    chance = self.exploration(0.0, self.state_updates(state), choices)
    return where(rng.random() < chance, other, favourite)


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
