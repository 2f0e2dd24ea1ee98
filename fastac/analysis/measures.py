"""Numbers that say how each replica is doing, at any recorded row or at the last checkpoint.

A diverged replica is never left out: from that step on it has the measure's `worst` value.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.analysis import regulator
from fastac.analysis.subject import Rows, Source, Subject, subject
from fastac.analysis.target import Target
from fastac.errors import unknown
from fastac.models.mdp import Floats

MOST_ROWS = 200
MOST_VALUES = 1 << 23


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    higher_is_better: bool | None
    """None where neither direction is better in itself."""
    worst: float
    """A diverged replica's value; NaN where there is no worst."""
    array: str
    """What it is worked out from."""
    compute: Callable[[Rows | None, int], Floats] = field(repr=False, compare=False)


def measures(trace: Source, solve: bool = True) -> dict[str, Measure]:
    """Those that apply to a trace, by name, with the best one to rank runs by first.

    `solve=False` leaves out those that need a finite model's exact solution.
    """
    return {found.name: found for found in _offered(subject(trace), solve)}


def measure(
    trace: Source, name: str, rows: ArrayLike | None = None, replicas: int | None = None
) -> tuple[NDArray[np.int64], Floats]:
    """(steps, values[row, replica]) at `rows`, or at up to 200 log-spaced ones.

    `replicas` keeps only the first so many, and so does a trace that recorded no more. If the rows
    lack what it needs, the result is one row, for the last checkpoint, as from `final`.
    """
    run = subject(trace)
    wanted = _find(run, name)
    recorded = run.recorded(wanted.array)
    count = min(replicas or run.trace.replicas, recorded or run.trace.replicas)
    if not recorded:
        chosen = None
    elif rows is None:
        chosen = run.rows(min(MOST_ROWS, max(MOST_VALUES // count, 8)))
    else:
        chosen = run.checked_rows(rows)
    return run.steps(chosen), _values(run, wanted, chosen, count)


def final(trace: Source, name: str, replicas: int | None = None) -> Floats:
    """[replica]: the newest value, for every replica, whatever was recorded."""
    run = subject(trace)
    count = min(replicas or run.trace.replicas, run.trace.replicas)
    wanted = _find(run, name)
    return _values(run, wanted, run.latest(wanted.array), count)[0]


def _find(run: Subject, name: str) -> Measure:
    found = measures(run, solve=False).get(name) or measures(run).get(name)
    if found is None:
        raise unknown("measure", name, measures(run))
    return found


def _values(run: Subject, wanted: Measure, rows: Rows | None, replicas: int) -> Floats:
    with np.errstate(all="ignore"):
        values = wanted.compute(rows, replicas).astype(float)
    at = run.diverged_at[:replicas]
    if at.max() >= 0:
        values[(at >= 0) & (at <= run.steps(rows)[:, None])] = wanted.worst
    return values


def _offered(run: Subject, solve: bool) -> Iterator[Measure]:
    def each(array: str, rule: Callable[[Any], Any] = np.asarray) -> tuple[str, Any]:
        return array, partial(run.apply, array, rule)

    inf, nan = math.inf, math.nan
    if solve and (run.actor or run.has_critic) and run.target:
        yield from _against(run, run.target, each)
    if run.is_regulator:
        best = regulator.optimal_weight(run.discount)
        error = each("w", lambda w: np.abs(feedback(run, w) - best))
        yield Measure("w1_error", "distance of w1 from the optimum", False, inf, *error)
        yield Measure("w1", "feedback gain w1", None, nan, *each("w", partial(feedback, run)))
        yield Measure("sigma", "σ of the action", None, nan, *each("w", partial(_sigma, run)))
    length = "episodes", partial(_episode_length, run)
    if run.model == "cartpole":
        yield Measure("episode_length", "steps an episode", True, 0.0, *length)
    unit = "per unit time" if "time" in run.trace else "a step"
    rate = "reward", partial(_reward_rate, run)
    yield Measure("reward_rate", f"reward {unit} while learning", True, -inf, *rate)
    if run.model != "cartpole" and run.trace.settings["keep_episodes"]:
        yield Measure("episode_length", "steps an episode", None, nan, *length)
    if run.shape("rho") == ():
        yield Measure("rho", "gain estimate ρ", None, nan, *each("rho"))
    for peak in run.peaks:
        yield Measure(peak, f"largest |{peak[5:]}| so far", False, inf, *each(peak))


def _against(run: Subject, target: Target, each: Any) -> Iterator[Measure]:
    """Those that need the exact solution."""

    def of_policy(rule: Any) -> Any:
        return each(run.actor, lambda piece: rule(target.greedy(run.preferences(piece))))

    inf = math.inf
    if run.actor:
        title = f"{'gain' if run.average else 'value'} lost by the greedy policy"
        yield Measure("loss", title, False, inf, *of_policy(target.loss))
        title = "greedy policy is optimal"
        yield Measure("optimal", title, True, 0.0, *of_policy(target.is_optimal))
    if run.has_critic:
        yield Measure("J_error", "max |J − J*|", False, inf, *each("J", target.j_error))
    if run.estimates_q:
        yield Measure("H_error", "max |H − Q*|", False, inf, *each("H", target.h_error))
    if run.average and run.shape("rho") == ():
        error = each("rho", lambda rho: np.abs(rho - target.worth))
        yield Measure("rho_error", "|ρ − ρ*|", False, inf, *error)


def feedback(run: Subject, w: Floats) -> Floats:
    """The regulator's w1, in the model's units: the mean action is w1·x."""
    limits = run.trace.settings["model"]["parameters"]
    inward = limits["state_limit"] if run.parameters["scale_state"] else 1
    outward = limits["action_limit"] if run.parameters["scale_action"] else 1
    return w[..., 0] * (outward / inward)


def _sigma(run: Subject, w: Floats) -> Floats:
    limit = run.trace.settings["model"]["parameters"]["action_limit"]
    sigma = run.parameters["sigma_floor"] + 1 / (1 + np.exp(-w[..., -1]))
    return sigma * (limit if run.parameters["scale_action"] else 1)


def _lately(run: Subject, name: str, rows: Rows | None, replicas: int) -> Floats:
    """How much a running total grew over the later half, or a little more, of the steps so far."""
    earlier = run.row_before(run.steps(rows) // 2)
    if name == "step":
        return (run.steps(rows) - run.steps(earlier))[:, None].astype(float)
    return run.read(name, rows, replicas) - run.read(name, earlier, replicas)


def _reward_rate(run: Subject, rows: Rows | None, replicas: int) -> Floats:
    clock = "time" if "time" in run.trace else "step"
    return _lately(run, "reward", rows, replicas) / _lately(run, clock, rows, replicas)


def _episode_length(run: Subject, rows: Rows | None, replicas: int) -> Floats:
    """Where no episode ended, the steps taken: the one under way is at least that long."""
    ended = _lately(run, "episodes", rows, replicas)
    length = _lately(run, "step", rows, replicas) / np.maximum(ended, 1)
    return np.minimum(length, run.trace.settings["time_limit"] or np.inf)
