"""The plot of an array's history: a few of its entries, each beside its exact value."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from fastac.analysis.learning_run import LearningRun
from fastac.analysis.sampler import SEEK
from fastac.analysis.theory import theory_of
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role
from fastac.models.mdp import quoted
from fastac.reports import style
from fastac.reports.style import REFERENCE, literal

MOST_CURVES = 6
MOST_CHOSEN = 8


def iterates(
    run: LearningRun, name: str, states: list[str] | None, ax: Axes
) -> tuple[str, str, int]:
    history = run.trace[name]
    axes = history.axes[2:]
    labels = [run.trace.labels(axis) for axis in axes]
    exact = _exact(run, run.iterate(name), labels[0])
    each = math.prod(history.shape[3:])
    if states and axes[0] == "state":
        chosen = _asked(labels[0], states)
    else:
        chosen = _typical(run, name, exact)

    cost = min(math.prod(history.shape[2:]), SEEK * len(chosen)) + 16 * each * len(chosen)
    rows, replicas = run.sample(name, 200, cost)
    values = run.entries(name, rows, replicas, chosen).reshape(len(rows), replicas, -1)
    targets = None if exact is None or run.average else exact[chosen].ravel()
    shown = np.flatnonzero(values[0, 0] != -np.inf)
    if len(shown) > MOST_CHOSEN and targets is not None:  # the best actions matter most
        shown = np.sort(shown[np.argsort(-targets[shown], kind="stable")[:MOST_CHOSEN]])
    shown = shown[:MOST_CHOSEN]

    style.logarithmic(ax)
    steps = run.steps(rows)
    for i, entry in enumerate(shown):
        at: Any = np.unravel_index(entry, (len(chosen), *history.shape[3:]))
        parts = zip(labels, [chosen[at[0]], *at[1:]], strict=True)
        label = ", ".join(literal(names[j], 18) for names, j in parts)
        gap = max(len(rows) // 4, 1)
        # A state has one colour in every panel, and a marker tells its entries apart.
        by_state = 1 < each <= len(style.MARKERS) and len(chosen) > 1
        meaning = (
            axes[0],
            str(labels[0][chosen[at[0]]]),
            0 if by_state or each == 1 else (name, entry),
        )
        marks = {"marker": style.MARKERS[entry % each if by_state else i], "markersize": 4}
        marks |= {"markevery": (i * gap // 8, gap), "linestyle": "-"}
        marks["color"] = style.colour(ax, run.key, meaning)
        line = style.band(ax, steps, values[:, :, entry], label or " ", **marks)
        if targets is not None:
            ax.axhline(targets[entry], **REFERENCE).set_color(line.get_color())
    if targets is not None:
        exact_name = "fixed point" if run.predicts else "J*" if len(axes) == 1 else "Q*"
        ax.plot([], [], label=exact_name, **REFERENCE)
    names = ["box" if axis == "state" and not run.pairs else axis for axis in axes]
    narrow = all(len(label) < 12 for label in ax.get_legend_handles_labels()[1])
    style.legend(ax, title=literal(", ".join(names)), ncols=1 + (narrow and len(shown) > 4))
    ax.set(xlabel="step", ylabel=literal(name))

    total = math.prod(history.shape[2:])
    some = len(chosen) * each < total or len(shown) == MOST_CHOSEN < total
    weights = run.first(Role.LOGITS, Role.GAUSSIAN_WEIGHTS, Role.WEIGHTS)
    titles = {run.critic: "Critic", run.actor: "Actor", weights: "Actor's weights"}
    titles |= {own: f"{'Critic' if own == run.critic else 'Actor'}'s weights" for own in run.linear}
    title = titles.get(name, literal(name)) + f": {len(shown)} of {total:,} entries" * some
    return title, style.BAND, replicas


def _exact(run: LearningRun, name: str, recorded: NDArray[Any]) -> Floats | None:
    """[recorded state, ...]; NaN in states that do not count. Average reward frees the level."""
    if run.predicts:
        point = theory_of(run).fixed_points.get(name)
        return point if point is not None and len(point) == len(recorded) else None
    estimates = run.has_critic if name == run.critic else name == run.q and name not in run.linear
    if not estimates or not (target := run.target):
        return None
    exact = (target.solution.value if name == run.critic else target.solution.q).copy()
    exact[~target.reached] = np.nan
    if len(recorded) == len(exact):
        return exact
    return exact[np.isin(target.mdp.states.astype(str), recorded.astype(str))]


def _asked(labels: NDArray[Any], states: list[str]) -> list[int]:
    if len(states) > MOST_CHOSEN:
        raise InputError(f"a plot can tell at most {MOST_CHOSEN} states apart.")
    texts = labels.astype(str)
    for label in states:
        if label not in texts:
            raise InputError(f"the trace has no history of a state {quoted(label)}.")
    return [int((texts == label).argmax()) for label in states]


def _typical(run: LearningRun, name: str, exact: Floats | None) -> list[int]:
    """Positions along the first axis that span the exact values, or else the learned ones."""
    history = run.trace[name]
    length, each = history.shape[2], math.prod(history.shape[3:])
    if length * each <= MOST_CURVES or length == 1:
        return list(range(length))
    if exact is None:
        start, end = history[0, 0], history[-1, 0]
        exact = np.where(start == end, -np.inf, end)  # what never moved would show nothing
    worth = exact.reshape(length, -1).max(axis=1)
    order = np.flatnonzero(np.isfinite(worth))
    order = order[np.argsort(worth[order], kind="stable")] if len(order) else np.arange(length)
    count = min(max(MOST_CURVES // each, 1), len(order))
    return sorted(order[(len(order) * (np.arange(count) + 0.5) / count).astype(int)].tolist())
