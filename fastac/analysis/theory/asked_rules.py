"""The mean field of any one-step rule, from what its `update` does with each transition."""

import contextlib
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from fastac.analysis.statistics import could_be_drawn
from fastac.analysis.theory.chain import Positions, RunChain, Withheld
from fastac.analysis.theory.fields import OneStep
from fastac.analysis.theory.linear_system import LinearSystem, Steps
from fastac.kernels.primitives import Floats

MOST_CALLS, MOST_COST = 3000, 4e8
"""Of the mean field, along a nonlinear path."""
AGREEMENT = 1e-6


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
    from scipy.integrate import BDF, OdeSolution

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

    def jacobian(k: float, weights: Floats) -> Floats:
        """Without the jumps where actions tie, which would let wrong steps pass for solved."""
        nudge, here = 1e-8 * max(np.abs(weights).max(), floor), slope(k, weights)
        found = np.transpose([slope(k, x) - here for x in weights + nudge * np.eye(len(here))])
        return np.where(np.abs(found) < 2 * nudge, found / nudge, 0.0)

    start, times, pieces = rule.first.mean(axis=0), [0.0], []
    with contextlib.suppress(Withheld):
        floor = 1e-3 * max(np.abs(slope(0, start)).max(), np.abs(start).max(), 1e-300)
        solver = BDF(slope, 0, start, end, rtol=1e-3, atol=floor, jac=jacobian, first_step=0.5)
        while solver.status == "running" and not solver.step():
            times.append(solver.t)
            pieces.append(solver.dense_output())

    def at(steps: Steps) -> Floats:
        points = OdeSolution(times, pieces)(steps).T if pieces else start
        return np.where((steps <= times[-1])[:, None], points, np.nan)

    return at
