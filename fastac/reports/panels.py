"""Each kind of plot, drawn on the axes it is given."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fastac.analysis.boundedness import bounds
from fastac.analysis.learning_run import LearningRun, key_of
from fastac.analysis.measures import errors_of, has_episodes, history, measures, newest, symbol
from fastac.analysis.measuring import Measure
from fastac.analysis.sampler import EFFORT, PIECE
from fastac.analysis.statistics import quantiles, share_interval
from fastac.analysis.theory import theory_of
from fastac.reports import style, theory_panels
from fastac.reports.growth_wording import magnitude
from fastac.reports.iterates import iterates
from fastac.reports.style import REFERENCE, literal
from fastac.reports.text import percent
from fastac.trace.episodes import EPISODES

MOST_POINTS = 3000
MAPS = "policy", "policy_values"

Panel = Callable[[Axes], tuple[str, str, int | None]]
"""Draws, and returns its title, what it shows, and of how many replicas if it does not say."""


def maps(
    run: LearningRun, is_asked: bool, is_required: bool = False, **how: Any
) -> dict[str, Panel]:
    """Those of one replica's policy: all that can be drawn if one `is_asked` for, or else those
    that belong in an overview. `how` is what a `PolicyMap` takes."""
    if not is_asked and (run.is_regulator or run.trace.settings["model"]["tabular"]):
        return {}
    from fastac.reports.policy_map import PolicyMap  # it brings the engine

    policy = PolicyMap(run, **how)
    found = policy.panels() if is_asked or policy.is_telling else {}
    if is_required and not found:
        policy.learned  # noqa: B018  It says why not.
    return {**found}


def panels(run: LearningRun, states: list[str] | None = None) -> dict[str, Panel]:
    """Every other kind that a trace has the data for."""
    offered = {name: m for name, m in measures(run).items() if run.recorded(m.array)}
    found: dict[str, Panel] = {}
    found |= {key_of(name): partial(iterates, run, name, states) for name in _tables(run)}
    if run.critic and (run.has_values or run.critic not in run.linear):
        found["values"] = partial(_values, run, run.critic)
    if distances := [offered[name] for name in errors_of(run) if name in offered]:
        found["error"] = partial(_errors, run, distances)
    found |= {name: partial(theory_panels.KINDS[name], run) for name in theory_panels.known(run)}
    if run.peaks:
        found["peaks"] = partial(_peaks, run, [offered[name] for name in run.peaks])
    for name in offered.keys() - {*errors_of(run), *run.peaks}:
        if name == "episode_length" and not has_episodes(run):
            continue
        found[name] = of_measure(run, offered[name])
    if run.has_whole_episodes and has_episodes(run) and run.last("episodes").min() > 1:
        found["episodes"] = partial(_episodes, run, "episode_length")
        if "episode_return" in run.trace.episode_arrays:
            found["returns_by_episode"] = partial(_episodes, run, "episode_return")
    return found


def of_measure(run: LearningRun, wanted: Measure) -> Panel:
    if not wanted.recorded(run):
        return partial(_distribution, run, wanted)
    return partial(_share if wanted.is_share else _curve, run, wanted)


def _tables(run: LearningRun) -> list[str]:
    """The recorded arrays that have axes, the critic first."""
    names = [name for name in run.trace.names if run.trace[name].ndim > 2]
    return sorted(names, key=lambda name: name != run.critic)


def overview(run: LearningRun, kinds: dict[str, Panel]) -> list[str]:
    """The kinds that answer the usual questions, in reading order."""
    tables, critic = _tables(run), run.critic or ""
    tables *= not run.is_network  # each replica's weights are its own, and their median is noise
    wanted = [*map(key_of, [*tables, run.gain or ""]), "values", "error", "peaks"]
    wanted += ["optimal", "loss", "ode", *["spread"] * (run.trace.replicas >= 8)]
    if run.is_regulator:
        wanted = ["w1", "sigma", key_of(critic), "error", "peaks", "reward_rate"]
    elif "optimal" not in kinds and not run.predicts:
        wanted += ["episode_length", "episodes", "reward_rate"]
        wanted += ["episode_return"] if "episode_return" in kinds and _returns_tell(run) else []
    is_few = critic in tables and critic not in run.linear and run.trace[critic].shape[2] <= 6
    exact = theory_of(run).values if run.predicts and run.has_values else None
    is_few |= exact is not None and not np.ptp(exact)  # they would all be drawn in one place
    if is_few or (critic in tables and not run.has_values):
        wanted = [name for name in wanted if name != "values"]
    slow = "loss" in kinds and run.policy_cost > EFFORT / 16
    chosen = [name for name in wanted if name in kinds and not (slow and _is_valued(run, name))]
    if "optimal" in kinds and "episode_length" in kinds:
        chosen.append("episode_length")
    first = MAPS[1:] if run.predicts else MAPS  # its policy is given
    return [name for name in first if name in kinds] + chosen


def _returns_tell(run: LearningRun) -> bool:
    """Not if every episode earns the same, or every step."""
    lengths, returns = (run.trace.by_episode(name, 16) for name in EPISODES)
    known = ~np.isnan(returns)
    each = returns[known], returns[known] / lengths[known]
    return bool(known.any()) and not any(np.allclose(own, own[0], atol=0) for own in each)


def _is_valued(run: LearningRun, name: str) -> bool:
    """Whether a measure takes the exact value of each policy."""
    return name == "loss" or (name == "optimal" and bool(run.target and run.target.ties_add_up))


def _history(run: LearningRun, wanted: Measure) -> tuple[Any, Any]:
    cost = run.policy_cost if _is_valued(run, wanted.name) else 0
    if not wanted.array:
        return history(run, wanted)
    return history(run, wanted, *run.sample(wanted.array, 200, cost))


def _pen(run: LearningRun, ax: Axes, array: str | None = None) -> dict[str, Any]:
    """An array has one colour, in its error and in its peak."""
    return {"color": style.colour(ax, run.key, array), "linestyle": "-"}


def _curve(run: LearningRun, wanted: Measure, ax: Axes) -> tuple[str, str, int]:
    style.logarithmic(ax)
    steps, values = _history(run, wanted)
    if wanted.name in ("episode_length", "episode_return"):
        # Before an episode has ended there is only a lower bound, whose rise looks like learning.
        ended = np.median(run.read("episodes", run.row_before(steps), values.shape[1]), axis=1) > 0
        steps, values = (steps[ended], values[ended]) if ended.any() else (steps, values)
        style.logarithmic(ax, "y" * (wanted.name == "episode_length"))
    style.band(ax, steps, values, **_pen(run, ax))
    if wanted.exact is not None:
        ax.axhline(wanted.exact, label=f"optimum, {wanted.exact:.4g}", **REFERENCE)
    ax.set(xlabel="step", ylabel=literal(wanted.title))
    titles = {"loss": "Loss", "w1": "Actor", "sigma": "Exploration", key_of(run.gain or ""): "Gain"}
    titles |= {"reward_rate": "Reward", "episode_length": "Episode length"}
    titles["episode_return"] = "Episode return"
    if wanted.name not in titles:
        return literal(wanted.name), style.BAND, values.shape[1]
    return titles[wanted.name] + _cuts(run, wanted.name), style.BAND, values.shape[1]


def _cuts(run: LearningRun, name: str) -> str:
    """What ended episodes besides the model, if a measure depends on it."""
    if name.startswith("episode_") and (limit := run.trace.settings["time_limit"]):
        return f", cut at {limit:,}"
    fades = run.trace.settings.get("restart_fading")
    restarts = "fading restarts" if fades else f"restarts at {run.restart:g} a step"
    cuts = [restarts] * bool(run.restart) + ["revisits"] * bool(run.revisit)
    return f", with {' and '.join(cuts)}" if cuts and name not in ("loss", "w1", "sigma") else ""


def _share(run: LearningRun, wanted: Measure, ax: Axes) -> tuple[str, str, int]:
    style.logarithmic(ax)
    steps, values = _history(run, wanted)
    steps, share = steps[steps > 0], values[steps > 0].mean(axis=1)
    style.ribbon(ax, steps, share, *share_interval(share, values.shape[1]), **_pen(run, ax))
    title, label = f"Share with {literal(wanted.name)}", literal(wanted.title)
    if wanted.name == "optimal":
        title = "Share optimal"
        label = "likeliest actions" if run.softmax else "greedy " * (not run.draws) + "policies"
        label = f"optimal {label}"
    ax.set(xlabel="step", ylabel=label, ylim=(-0.03, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ending = f", at last {percent(share[-1])}" if len(share) and np.isfinite(share[-1]) else ""
    return title + ending, "share and 95% interval", values.shape[1]


def _distribution(run: LearningRun, wanted: Measure, ax: Axes) -> tuple[str, str, int]:
    """Of a measure that is one number for each replica. One that has none keeps it below 100%."""
    values = np.sort(newest(run, wanted, wanted.curve.recorded(run) if wanted.curve else None))
    shares = np.arange(1, len(values) + 1) / len(values)
    at = np.flatnonzero(np.abs(values) < style.LARGEST)
    lacking = len(values) - len(at)
    at = at[np.unique(np.linspace(0, len(at) - 1, min(len(at), MOST_POINTS)).round().astype(int))]
    x, y = np.r_[values[at[:1]], values[at]], np.r_[shares[at[:1]] - shares[0], shares[at]]
    ax.step(x, y, where="post", **_pen(run, ax))
    if len(x) and x[-1] > 50 * x[0] > 0:
        style.logarithmic(ax)
    ax.set(xlabel=literal(wanted.title), ylabel="replicas at or below", ylim=(-0.03, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    title = literal(wanted.name, 40) + f": {lacking:,} not finite" * bool(lacking)
    return title, "distribution", len(values)


def _errors(run: LearningRun, distances: list[Measure], ax: Axes) -> tuple[str, str, int]:
    style.logarithmic(ax, "xy")
    counts, drawn = [], list[Any]()
    for wanted in distances:
        steps, values = _history(run, wanted)
        repeats = (np.allclose(values, e, 1e-6, 0) for e in drawn if e.shape == values.shape)
        if wanted.name.endswith("fixed_point_error") and any(repeats):
            continue  # the fixed point has the true values
        drawn.append(values)
        floor = 1e-16 * next(iter(values[np.isfinite(values) & (values > 0)]), 1)
        pen = _pen(run, ax, wanted.array if wanted.name == f"{wanted.array}_error" else wanted.name)
        style.band(ax, steps, np.maximum(values, floor), literal(wanted.title), **pen)
        counts.append(values.shape[1])
    ax.set(xlabel="step", ylabel="distance" + " from the optimum" * (not run.predicts))
    tables = (symbol(name, run.linear) for name in (run.critic, run.q) if name)
    shifted = literal(" and ".join(tables)) * run.average
    return "Error" + f", {shifted} up to a constant" * bool(shifted), style.BAND, min(counts)


def _peaks(run: LearningRun, peaks: list[Measure], ax: Axes) -> tuple[str, str, int]:
    """The largest is over all replicas, however many there are: one past the bound must show."""
    rows, tops = run.sample(peaks[0].array, 200)[0], []
    steps = run.steps(rows)
    style.logarithmic(ax)
    for wanted in peaks:
        summary = np.empty((2, len(rows)))
        for first in range(0, len(rows), count := max(PIECE // run.trace.replicas, 1)):
            values = run.read(wanted.array, rows[first : first + count])
            summary[:, first : first + count] = quantiles(values, [0.5, 1])
        middle, top = style.drawable(summary[:, steps > 0])
        name = literal(magnitude(wanted.name[5:]), 22)
        pen: Any = _pen(run, ax, wanted.name[5:]) | {"marker": "o" if len(top) == 1 else None}
        (line,) = ax.plot(steps[steps > 0], top, label=name, **pen)
        ax.plot(steps[steps > 0], middle, color=line.get_color(), linestyle=":", linewidth=1.2)
        tops.append(top[top > 0])
    if not isinstance(found := bounds(run), str):
        same = math.isclose(*found.values())
        for name, bound in [("both", min(found.values()))] if same else found.items():
            look: Any = REFERENCE | ({} if same else {"color": style.colour(ax, run.key, name)})
            ax.axhline(bound, label=f"Theorem 2's bound on {literal(name)}, {bound:.4g}", **look)
        tops.append([max(found.values())])
    ends = [top[-1] for top in tops if len(top)]
    if ends and min(ends) > 0 and (max(ends) > 30 * min(ends) or max(ends) > 1e8):
        style.logarithmic(ax, "y")
    ax.set(xlabel="step", ylabel="largest magnitude so far")
    return "Peaks", "largest (solid) and median (dotted)", run.trace.replicas


def _values(run: LearningRun, critic: str, ax: Axes) -> tuple[str, str, int]:
    """Every state at once, which curves cannot show."""
    size = run.pairs[0] if run.has_values and run.pairs else math.prod(run.shape(critic))
    theory, name = theory_of(run), literal(symbol(critic, run.linear))
    exact, shown = theory.values if run.has_values else None, np.arange(size)
    if exact is not None:
        shown = np.flatnonzero(
            theory.counted if run.predicts or not run.target else run.target.reached
        )
    shown = shown[:: -(-len(shown) // MOST_POINTS)]
    replicas = min(run.trace.replicas, PIECE // len(shown))

    def picked(piece: Any) -> Any:
        return run.table(critic, piece).reshape(-1, size)[:, shown]

    j = run.apply(critic, picked, run.latest(critic), replicas)[0]
    x, is_shifted = shown if exact is None else exact[shown], exact is not None and run.average
    if is_shifted:
        with np.errstate(all="ignore"):
            j = j - np.median(j - x, axis=1, keepdims=True)
    low, middle, high = style.drawable(quantiles(j.T, [0.1, 0.5, 0.9]))
    colour = style.colour(ax, run.key, critic)
    # As one broken line, thousands of bars draw many times as fast as by `vlines`.
    bars = np.c_[x.repeat(3), np.c_[low, high, np.full(len(x), np.nan)].ravel()]
    ax.add_collection(LineCollection([bars], colors=colour, alpha=0.25, linewidths=1))
    ax.plot(x, middle, "o", markersize=4 if len(x) < 1000 else 1.5, color=colour)
    goal = "target policy's value V" if run.predicts else "optimal value J*"
    if exact is None:
        goal = "position of the state" if run.pairs else "box"
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.plot(*[[x.min(), x.max()]] * 2, label=f"{name} = {goal.split()[-1]}", **REFERENCE)
    fixed = theory.fixed_values if run.predicts else None
    if fixed is not None and not np.allclose(fixed[shown], x):
        ax.plot(x, fixed[shown], "+", color="black", markeredgewidth=0.7, label="fixed point")
    usual = 1e5 if exact is None else np.abs(x).max() or 1
    if np.nanmax(np.abs(middle), initial=0) > 1e3 * usual:
        style.rescale(ax, "y", True)
    ax.set(xlabel=goal, ylabel=f"{name} at the end")
    title = f"Critic in {len(shown):,} of {size:,} states" + ", shifted" * is_shifted
    return title, style.BAND, replicas


def _episodes(run: LearningRun, name: str, ax: Axes) -> tuple[str, str, int]:
    """Only as far as every replica got: those with long episodes would be the ones to drop out."""
    reached = min(int(run.last("episodes").min()), run.trace.settings["keep_episodes"])
    replicas = min(run.trace.replicas, 4 * PIECE // min(reached, MOST_POINTS))
    stride, is_length = -(-reached // MOST_POINTS), name == "episode_length"
    values = run.trace.by_episode(name, replicas)[:reached:stride]
    style.logarithmic(ax, "y" * is_length)
    style.band(ax, np.arange(1, reached + 1, stride), values, linewidth=1, **_pen(run, ax))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    ax.set(xlabel="episode", ylabel="steps" if is_length else "return")
    return "Episodes that every replica finished", style.BAND, replicas
