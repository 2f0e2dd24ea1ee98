"""Numbers that say how each replica is doing, at any recorded row or at the last checkpoint.

A diverged replica is never left out: from that step on it has the measure's `worst` value.
"""

import math
from collections.abc import Callable, Container, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.analysis import regulator, statistic_measures
from fastac.analysis.learning_run import LearningRun, Source, key_of, learning_run
from fastac.analysis.measuring import Measure
from fastac.analysis.own_measures import Wanted, asked
from fastac.analysis.sampler import Rows
from fastac.analysis.target import Target, across
from fastac.analysis.theory import Theory, theory_of
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role

MOST_ROWS = 200
MOST_VALUES = 1 << 23
_GOALS = {Role.OPTIMAL_VALUE: "J*", Role.POLICY_VALUE: "J*", Role.OPTIMAL_Q: "Q*"}


def measures(trace: Source, solve: bool = True) -> dict[str, Measure]:
    """Those that apply to a trace, by name, with the best one to rank runs by first.

    `solve=False` leaves out those that need a finite model's exact solution.
    """
    return {found.name: found for found in _offered(learning_run(trace), solve)}


def measure(
    trace: Source,
    name: Wanted | Measure,
    rows: ArrayLike | None = None,
    replicas: int | None = None,
) -> tuple[NDArray[np.int64], Floats]:
    """(steps, values[row, replica]) at `rows`, or at up to 200 log-spaced ones.

    `replicas` keeps only the first so many, and so does a trace that recorded no more. If the rows
    lack what it needs, the result is one row, for the last checkpoint, as from `final`.
    """
    run = learning_run(trace)
    return history(run, find(run, name), rows, replicas)


def history(
    run: LearningRun, wanted: Measure, rows: ArrayLike | None = None, replicas: int | None = None
) -> tuple[NDArray[np.int64], Floats]:
    recorded = wanted.recorded(run)
    count = min(replicas or run.trace.replicas, recorded or run.trace.replicas)
    if not recorded:
        chosen = None
    elif rows is None:
        chosen = run.rows(min(MOST_ROWS, max(MOST_VALUES // count, 8)))
    else:
        chosen = run.checked_rows(rows)
    return run.steps(chosen), wanted.values(run, chosen, count)


def final(trace: Source, name: Wanted | Measure, replicas: int | None = None) -> Floats:
    """[replica]: the newest value, for every replica, whatever was recorded."""
    run = learning_run(trace)
    return newest(run, find(run, name), replicas)


def newest(run: LearningRun, wanted: Measure, replicas: int | None = None) -> Floats:
    count = min(replicas or run.trace.replicas, run.trace.replicas)
    return wanted.values(run, run.latest(wanted.array), count)[0]


def symbol(array: str, linear: Container[str] = ()) -> str:
    """How a formula writes an array's name, or the table that its weights stand for."""
    return "Φ" * (array in linear) + {"rho": "ρ"}.get(array, array)


def gain_title(array: str) -> str:
    """A name that is a word would read as part of the phrase."""
    name = symbol(array)
    return f"gain estimate {name if len(name) == 1 else f'({name})'}"


def errors(
    roles: Mapping[Role, str], linear: Container[str], predicts: bool, means: Container[str]
) -> dict[str, str]:
    """The measures that would be distances from where it should be, each with its formula."""
    found = {}
    for array, goal in ((roles[role], goal) for role, goal in _GOALS.items() if role in roles):
        table = symbol(array, linear)
        for mean in _forms(array, means):
            own = f"mean {table}" if mean else table
            found[f"{mean}{array}_error"] = f"max |{own} − {'V' if predicts else goal}|"
            if predicts:
                found |= {} if mean else {"rms_error": f"rms ({own} − V)"}
                found[f"{mean}fixed_point_error"] = f"max |{own} − {table}*|"
    if gain := roles.get(Role.GAIN):
        found[f"{gain}_error"] = f"|{symbol(gain)} − ρ*|"
    return found | {"w1_error": "|w1 − w1*|"}


def _forms(array: str, means: Container[str]) -> list[str]:
    """What goes before an array's name: nothing, and for its running mean if it has one."""
    return ["", "mean_"] if array in means else [""]


def errors_of(run: LearningRun) -> dict[str, str]:
    return errors(run.roles, run.linear, run.predicts, run.means)


def has_episodes(run: LearningRun) -> bool:
    """Whether the model's episodes can end, and some did."""
    return bool(run.trace.settings["keep_episodes"] and run.last("episodes").any())


def ended_lately(run: LearningRun) -> Floats:
    """[replica]: how many episodes `episode_length` rests on."""
    return _lately(run, "episodes", run.latest("episodes"), run.trace.replicas)[0]


def find(run: LearningRun, wanted: Wanted | Measure) -> Measure:
    """A measure of this run, as a user names it or as another run has it."""
    if isinstance(wanted, Measure):
        return wanted.again(run) if wanted.again else find(run, wanted.name)
    if isinstance(wanted, str) and (cheap := measures(run, solve=False).get(wanted)):
        return cheap
    return asked(wanted).on(run, measures)


def _offered(run: LearningRun, solve: bool) -> Iterator[Measure]:
    if run.trace.is_simulation:
        yield from statistic_measures.of_trace(run.trace)
        return
    inf, nan, each = math.inf, math.nan, partial(_each, run)
    if run.predicts:
        yield from _of_prediction(run) if solve and run.has_tables and run.has_values else ()
    elif solve and (run.policy or run.has_values or run.gain) and run.target:
        yield from _against(run, run.target)
    if run.is_regulator:
        w, best = run.roles[Role.GAUSSIAN_WEIGHTS], regulator.optimal_weight(run.discount)
        error = each(w, lambda piece: np.abs(_feedback(run, piece) - best))
        yield Measure("w1_error", "distance of w1 from the optimum", False, inf, *error)
        yield Measure(
            "w1", "feedback gain w1", None, nan, *each(w, partial(_feedback, run)), float(best)
        )
        yield Measure("sigma", "σ of the action", None, nan, *each(w, partial(_sigma, run)))
    length = "episodes", partial(_episode_length, run)
    whole = run.has_whole_episodes
    if whole and run.model == "cartpole":
        yield Measure("episode_length", "steps an episode", True, 0.0, *length)
    unit = "per unit time" if "time" in run.trace else "a step"
    rate = "reward", partial(_reward_rate, run)
    best_gain = run.target.worth if solve and run.average and run.target else None
    yield Measure("reward_rate", f"reward {unit} while learning", True, -inf, *rate, best_gain)
    if whole and has_episodes(run):
        if run.model != "cartpole":
            yield Measure("episode_length", "steps an episode", None, nan, *length)
        earned = "reward", partial(_episode_return, run)
        yield Measure("episode_return", "return of an episode while learning", True, -inf, *earned)
    if gain := run.gain:
        yield Measure(key_of(gain), gain_title(gain), None, nan, *each(gain), best_gain)
    for peak in run.peaks:
        yield Measure(peak, f"largest |{peak[5:]}| so far", False, inf, *each(peak))
    yield from statistic_measures.of_trace(run.trace)


def _each(run: LearningRun, array: str, rule: Callable[[Any], Any] = np.asarray) -> tuple[str, Any]:
    """The `array` and `compute` of a measure that is a rule on each replica's array."""
    return array, partial(run.apply, array, rule)


def of_policy(run: LearningRun, target: Target) -> Iterator[Measure]:
    """They mean nothing in the replicas that are `unjudged`."""
    if policy := run.policy:
        whose = "the learner's" if run.draws else "the softmax" if run.softmax else "the greedy"
        title = f"{'gain' if run.average else 'value'} lost by {whose} policy"
        loss = _each(run, policy, lambda piece: target.loss(run.played(piece)))
        yield Measure("loss", title, False, math.inf, *loss)
        if target.resolved:
            title = "likeliest actions are" if run.softmax else f"{whose[4:]} policy is"
            optimal = _each(run, policy, lambda piece: target.is_optimal(run.judged(piece)))
            yield Measure("optimal", f"{title} optimal", True, 0.0, *optimal, 1.0, is_share=True)


def _against(run: LearningRun, target: Target) -> Iterator[Measure]:
    """Those that need the exact solution."""

    def error(array: str, rule: Callable[[Any], Any]) -> Iterator[Measure]:
        for mean in _forms(array, run.means):
            if title := errors_of(run).get(name := f"{mean}{array}_error"):
                each = _each(run, mean + array, lambda piece: rule(run.table(array, piece)))
                yield Measure(name, title, False, math.inf, *each)

    if not run.unjudged.any():
        yield from of_policy(run, target)
    if run.critic and run.has_values:
        yield from error(run.critic, target.value_error)
    if run.q:
        yield from error(run.q, target.q_error)
    if run.gain and run.average:
        yield from error(run.gain, lambda gain: np.abs(gain - target.worth))


def _of_prediction(run: LearningRun) -> Iterator[Measure]:
    """Each replica is judged in the states that it keeps visiting."""
    classes, critic = theory_of(run).classes, run.critic or ""

    def distance(name: str, array: str, goals: list[Any], is_rms: bool) -> Iterator[Measure]:
        def rule(theory: Theory, goal: Floats, piece: Floats) -> Floats:
            gaps = np.abs(run.table(critic, piece) - goal)[:, theory.counted]
            largest = np.nan_to_num(across(np.maximum, gaps), nan=math.inf, posinf=math.inf)
            if not (is_rms and theory.chain):
                return largest
            unit = largest.clip(1e-300, 1e300)  # a runaway's square would overflow
            return unit * np.sqrt((gaps / unit[:, None]) ** 2 @ theory.chain.visits[theory.counted])

        def compute(rows: Rows | None, replicas: int) -> Floats:
            pairs = zip(classes, goals, strict=True)
            each = [run.apply(array, partial(rule, *pair), rows, replicas) for pair in pairs]
            return np.select([theory.members[:replicas] for theory in classes], each, each[0])

        if all(goal is not None for goal in goals):
            yield Measure(name, errors_of(run)[name], False, math.inf, array, compute)

    values = [theory.values for theory in classes]
    fixed = [theory.fixed_values for theory in classes]
    yield from distance("rms_error", critic, values, True) if classes[0].chain else ()
    for mean in _forms(critic, run.means):
        yield from distance(f"{mean}{critic}_error", mean + critic, values, False)
        yield from distance(f"{mean}fixed_point_error", mean + critic, fixed, False)


def _unit(run: LearningRun, space: str) -> float:
    """The size, in the regulator's units, of the state or action that the actor takes for 1."""
    scaled = run.parameters.get(f"scale_{space}")
    return run.trace.settings["model"]["parameters"][f"{space}_limit"] if scaled else 1


def _feedback(run: LearningRun, w: Floats) -> Floats:
    """The regulator's w1, in the model's units: the mean action is w1·x."""
    return w[..., 0] * (_unit(run, "action") / _unit(run, "state"))


def _sigma(run: LearningRun, w: Floats) -> Floats:
    sigma = run.parameters.get("sigma_floor", 0) + 1 / (1 + np.exp(-w[..., -1]))
    return sigma * _unit(run, "action")


def _lately(run: LearningRun, name: str, rows: Rows | None, replicas: int) -> Floats:
    """How much a running total grew over the later half, or a little more, of the steps so far."""
    earlier = run.row_before(run.steps(rows) // 2)
    if name == "step":
        return (run.steps(rows) - run.steps(earlier))[:, None].astype(float)
    return run.read(name, rows, replicas) - run.read(name, earlier, replicas)


def _reward_rate(run: LearningRun, rows: Rows | None, replicas: int) -> Floats:
    clock = "time" if "time" in run.trace else "step"
    return _lately(run, "reward", rows, replicas) / _lately(run, clock, rows, replicas)


def _episode_length(run: LearningRun, rows: Rows | None, replicas: int) -> Floats:
    """Where no episode ended, the steps taken: the one under way is at least that long."""
    ended = _lately(run, "episodes", rows, replicas)
    length = _lately(run, "step", rows, replicas) / np.maximum(ended, 1)
    return np.minimum(length, run.trace.settings["time_limit"] or np.inf)


def _episode_return(run: LearningRun, rows: Rows | None, replicas: int) -> Floats:
    """The mean of those that ended lately. Past the kept episodes it is reward per episode."""
    earlier = run.row_before(run.steps(rows) // 2)
    then, now = (run.read("episodes", at, replicas) for at in (earlier, rows))
    is_kept = (now > then) & (now <= run.trace.settings["keep_episodes"])
    total, first = np.zeros(now.shape), 0
    for block in run.trace.episode_blocks("episode_return", replicas) if is_kept.any() else ():
        sums = np.vstack([np.zeros(replicas), block.cumsum(axis=0)])
        low, high = (
            np.take_along_axis(sums, (n - first).clip(0, len(block)), 0) for n in (then, now)
        )
        total, first = total + (high - low), first + len(block)
    total = np.where(is_kept & ~np.isnan(total), total, _lately(run, "reward", rows, replicas))
    return total / np.maximum(now - then, 1)
