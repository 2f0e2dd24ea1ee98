"""A curve as one number for each replica: its area, when it first came close, and its rate."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measuring import Measure, require_replicas
from fastac.analysis.sampler import PIECE, Rows, last_decade
from fastac.errors import InputError
from fastac.kernels.primitives import Floats


def area(run: LearningRun, curve: Measure) -> Measure:
    """By trapezoids, and divided by the steps, so that it is in the curve's own unit."""

    def each(replicas: int) -> Floats:
        total, end = np.zeros(replicas), run.steps(run.last_row)[0]
        for steps, values in _stretches(run, curve, replicas):
            left = np.where(np.isnan(values[:-1]), values[1:], values[:-1])  # a rate at step 0
            total += np.diff(steps) / end @ (left / 2 + values[1:] / 2)
        return total

    title = f"{curve.title}, averaged over the steps"
    return _summary(run, curve, title, curve.higher_is_better, each)


def first_within(
    run: LearningRun, curve: Measure, epsilon: float, target: float | None = None
) -> Measure:
    """Infinite for a replica that never is. To be past a given target, on its good side, counts."""
    goal, better = _goal(curve, target), None if target is None else curve.higher_is_better

    def each(replicas: int) -> Floats:
        first = np.full(replicas, math.inf)
        for steps, values in _stretches(run, curve, replicas):
            over = values - goal
            short = np.abs(over) if better is None else -over if better else over
            first = np.minimum(first, np.where(short <= epsilon, steps[:, None], math.inf).min(0))
        return first

    title = f"first step with {curve.name} within {epsilon:g} of {goal:.6g}"
    return _summary(run, curve, title, False, each)


def rate(run: LearningRun, curve: Measure, target: float | None = None) -> Measure:
    """The p of k^p, by least squares over the last decade. -inf where it ends on the target."""
    goal = _goal(curve, target)

    def each(replicas: int) -> Floats:
        rows = run.decades(run.trace.steps_done)
        steps = run.steps(rows)
        rows = rows[max(last_decade(steps), np.searchsorted(steps, 1)) :]
        if len(rows) < 2:
            raise InputError(f"a rate needs two rows after step 0, and {run.trace.name} has fewer.")
        distance = np.abs(curve.values(run, rows, replicas) - goal)
        used, x = distance != 0, np.log(run.steps(rows))[:, None]
        x = used * (x - (used * x).sum(axis=0) / used.sum(axis=0))
        slope = (x * np.log(np.where(used, distance, 1))).sum(axis=0) / (x * x).sum(axis=0)
        return np.where(used[-1], np.where(np.isfinite(slope), slope, math.inf), -math.inf)

    of = f"|{curve.name} − {goal:.6g}|" if goal else curve.name
    return _summary(run, curve, f"power of the step that {of} goes as", False, each)


SUMMARIES: dict[str, Callable[..., Measure]] = {f.__name__: f for f in (area, first_within, rate)}


def _goal(curve: Measure, target: float | None) -> float:
    if (goal := curve.exact if target is None else target) is not None:
        return goal
    if curve.higher_is_better is False:
        return 0.0
    raise InputError(
        f"fastac does not know what {curve.name} should come to. Give that target last, as in "
        f"first_within({curve.name}, 0.1, 0) or rate({curve.name}, 0)."
    )


def _summary(
    run: LearningRun, curve: Measure, title: str, better: bool | None, each: Callable[[int], Floats]
) -> Measure:
    if not (held := curve.recorded(run)):
        raise InputError(f"{run.trace.name} has no history of {curve.name}, only its last value.")

    def compute(_: Rows | None, replicas: int) -> Floats:
        require_replicas(curve.name, held, replicas)
        return each(replicas)[None]

    worst = math.nan if better is None else -math.inf if better else math.inf
    return Measure("", title, better, worst, curve.array, compute, history=0, curve=curve)


def _stretches(
    run: LearningRun, curve: Measure, replicas: int
) -> Iterator[tuple[NDArray[Any], Floats]]:
    """(steps, values[row, replica]) at every row. Each stretch begins where the last ended."""
    count, total = max(PIECE // replicas, 2), run.trace.rows
    for first in range(0, max(total - 1, 1), count):
        rows = np.arange(first, min(first + count + 1, total))
        yield run.steps(rows), curve.values(run, rows, replicas)
