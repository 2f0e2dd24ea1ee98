"""Choosing an action from a row of preferences. Unavailable actions are at -inf."""

import numpy as np

from fastac.kernels.maths import exp_negative
from fastac.kernels.primitives import Floats, maximum, minimum, rarely, spans, where


def pick(weights: Floats, u: float) -> tuple[int, float]:
    """An index with chance in proportion to its weight, and the weights' sum.

    Only the edges between actions are counted, so it is in bounds even if the weights are NaN.
    """
    below = np.empty(len(weights))
    below[0] = weights[0]
    for a in range(1, len(weights)):
        below[a] = below[a - 1] + weights[a]
    point, index = u * below[-1], 0
    for a in range(len(weights) - 1):
        index += int(below[a] <= point)
    return index, below[-1]


def greedy(row: Floats, u: float) -> tuple[int, float]:
    """Any of the best actions, with equal chances, and their preference."""
    best, action, second = row[0], 0, np.nan
    for a in range(1, len(row)):
        second = maximum(second, minimum(best, row[a]))
        action, best = where(row[a] > best, a, action), maximum(row[a], best)
    if rarely(second == best):
        action, _ = pick(1.0 * (row == best), u)
    return action, best


def softmax(row: Floats, temperature: float, u: float) -> tuple[int, Floats]:
    """Gosavi's equation 3, shifted so as not to overflow: an action, and each one's chance."""
    best, coldness, weights = max(row), 1.0 / temperature, np.empty(len(row))
    for a in spans(len(row)):
        weights[a] = np.vectorize(exp_negative)((row[a] - best) * coldness)
    action, total = pick(weights, u)
    return action, weights * (1.0 / total)
