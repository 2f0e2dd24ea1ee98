"""The mean field of any one-step rule, from what its `update` does with each transition."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from fastac.analysis.exact.rows import Positions
from fastac.analysis.statistics import could_be_drawn
from fastac.analysis.theory.chain import RunChain, Withheld
from fastac.analysis.theory.fields import OneStep
from fastac.analysis.theory.linear_system import LinearSystem, Steps
from fastac.kernels.primitives import Floats

MOST_CALLS, MOST_COST = 3000, 4e8
"""Of the mean field, along a nonlinear path."""
AGREEMENT = 1e-6
TOLERANCE, ROUGHEST = 0.003, 0.03
"""A step's error, as a share of each weight; or of the largest, if the step is short."""
SHORT = 0.015
"""As a share of the learner's steps so far."""


class OwnRule(Protocol):
    names: list[str]
    """The arrays that are iterates."""
    first: Floats
    """[replica, weight]: all of them, end to end, at step 0."""
    clock: str | None
    """Its main step size, if that goes by k alone."""
    is_random: bool
    """Whether `update` draws, so that its moves are means of a few."""
    cost: int
    """Of a call, as so many numbers read."""

    def answers(self, weights: Floats, step: int, is_close: bool = False) -> Floats:
        """[state, action]: how often `act` gives each. The random numbers are always the same."""

    def moves(self, weights: Floats, step: int, rows: Positions) -> Floats:
        """[transition, weight]: what `update` adds, for the transitions `rows` at least."""


def _chances(answers: Floats) -> Floats:
    return answers / np.maximum(answers.sum(axis=1, keepdims=True), 1)


def _moves(rule: OwnRule, chain: RunChain, weights: Floats, step: int) -> Floats:
    return chain.by_edge(rule.moves(weights, step, chain.row[chain.row >= 0]))


def _require_near(found: Floats, expected: Floats, scale: Any) -> None:
    if not (np.abs(found - expected) <= AGREEMENT * scale).all():
        raise Withheld("nonlinear")


@np.errstate(all="ignore")
def linear(
    rule: OwnRule,
    declared: tuple[RunChain, Floats] | None,
    chain_of: Callable[[Floats], RunChain],
    clock: Callable[[Any], Floats],
    end: int,
) -> LinearSystem:
    """If its policy is fixed, and each weight's move is a step size times a linear function.

    `declared` is the policy that it is said to follow, which is exact where draws are not.
    """
    size = rule.first.shape[1]
    unit = 2.0 ** np.ceil(np.log2(max(np.abs(rule.first).max(), 1e3)))
    trials = np.random.default_rng(0).normal(size=(4, size)) * [[unit], [-unit], [1], [1e-3]]
    answers = rule.answers(trials[0], end)
    others = zip(trials[1:], (end, 1, max(end // 10, 1)), strict=True)
    if rule.is_random or not all(np.array_equal(rule.answers(*other), answers) for other in others):
        raise Withheld("nonlinear")
    is_declared = declared and could_be_drawn(answers, declared[1])
    chain = declared[0] if declared and is_declared else None
    chain = chain or chain_of(_chances(rule.answers(trials[0], end, is_close=True)))
    # A late step may be too small to show beside the weights.
    steps = np.unique(np.geomspace(1, end, 12).round().astype(int))
    best = int(steps[clock(steps).argmax()])

    def moves(weights: Floats) -> Floats:
        return _moves(rule, chain, weights, best) / clock(best)

    constant, drift, expected = moves(np.zeros(size)), np.empty((size, size)), 0.0
    for i, direction in enumerate(np.eye(size)):
        slope = (moves(unit * direction) - constant) / unit
        drift[:, i], expected = chain.flow @ slope, expected + trials[:, i, None, None] * slope
    for trial, change in zip(trials, np.asarray(expected), strict=True):
        _require_near(moves(trial), constant + change, np.abs([constant, change]).max())
    usual = moves(trials[0])

    def size_at(step: float) -> Floats:
        now = _moves(rule, chain, trials[0], round(step))
        found = np.nan_to_num((now * usual).sum(axis=0) / (usual * usual).sum(axis=0))
        if round(step) in steps:
            _require_near(now, found * usual, np.abs(now).max() + 1e-9 * unit)
        return np.asarray(found)

    last = [*map(size_at, steps)][-1] / clock(end)
    field = OneStep(chain, moves, drift, chain.flow @ constant)
    pace = np.where(last > 0, np.nan_to_num(last, posinf=1), 1.0)
    return LinearSystem(field, rule.first, lambda at: np.array([*map(size_at, at)]), pace)


@np.errstate(all="ignore")
def solution(
    rule: OwnRule, chain_of: Callable[[Floats], RunChain], end: int
) -> Callable[[Steps], Floats]:
    """Of dθ/dk = the mean move, under the policy that θ gives. The step sizes are in the moves."""
    known: dict[bytes, RunChain] = {}
    calls = iter(range(int(min(MOST_CALLS, MOST_COST / rule.cost))))

    def slope(k: float, weights: Floats) -> Floats:
        if next(calls, None) is None or not np.isfinite(weights).all():
            raise Withheld("size")
        answers = rule.answers(weights, step := min(int(k) + 1, end))
        if (key := answers.tobytes()) not in known:
            known.clear()
            known[key] = chain_of(_chances(answers))
        return np.asarray(known[key].flow @ _moves(rule, known[key], weights, step))

    start = rule.first.mean(axis=0)
    points = [(0.0, start)]
    with contextlib.suppress(Withheld, np.linalg.LinAlgError):
        for point in _followed(slope, start, end):
            points.append(point)
    times, path = map(np.array, zip(*points, strict=True))
    return lambda steps: np.transpose([np.interp(steps, times, x, right=np.nan) for x in path.T])


def _followed(
    slope: Callable[[float, Floats], Floats], here: Floats, end: int
) -> Iterator[tuple[float, Floats]]:
    """By the Rosenbrock method ROS2, which is of second order whatever it takes for the Jacobian.

    Where actions tie, the slope jumps, and a path may slide along the tie. A library's solver would
    shrink its steps there without end. So a short step may be rough, and chatter a little.
    """
    k, h, age, pull = 0.0, 1.0, 0, slope(0, here)
    reach = np.abs(here) + 1e-3 * max(np.abs(pull).max(), np.abs(here).max(), 1e-300)
    bend = np.zeros((len(here), len(here)))
    while k < end:
        if age >= max(len(here), 10):
            nudge = 1e-8 * reach.max()
            bend = np.transpose([slope(k, x) - pull for x in here + nudge * np.eye(len(here))])
            bend, age = np.where(np.abs(bend) < 2 * nudge, bend / nudge, 0.0), 0  # without jumps
        h, age = min(max(h, 1), end - k), age + 1
        damping = np.eye(len(here)) - (1 + 0.5**0.5) * h * bend
        first = np.linalg.solve(damping, pull)
        second = np.linalg.solve(damping, slope(k + h, here + h * first) - 2 * first)
        there, error = here + h * (3 * first + second) / 2, np.abs(h * (first + second) / 2)
        sizes = np.maximum(reach, np.abs(there))
        if_short = max(error.max() / sizes.max() / ROUGHEST, h / (SHORT * k + 1))
        if (excess := min((error / sizes).max() / TOLERANCE, if_short)) <= 1 or h <= 1:
            k, here, reach = k + h, there, sizes
            yield k, here
            pull = slope(k, here)
        h *= np.clip(0.9 / np.sqrt(np.nan_to_num(excess, nan=np.inf)), 0.3, 3)
