"""The plot of an array's history: a few of its entries, each beside its exact value."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from fastac.analysis import style
from fastac.analysis.style import REFERENCE, literal
from fastac.analysis.subject import SEEK, Subject
from fastac.errors import InputError
from fastac.models.mdp import Floats, quoted

MOST_CURVES = 6
MOST_CHOSEN = 8
_TITLES = {"J": "Critic", "H": "Actor", "w": "Actor's weights"}


def iterates(run: Subject, name: str, states: list[str] | None, ax: Axes) -> tuple[str, str, int]:
    history = run.trace[name]
    axes = history.axes[2:]
    labels = [run.trace.labels(axis) for axis in axes]
    exact = _exact(run, name, labels[0])
    each = math.prod(history.shape[3:])
    chosen = _chosen(labels[0], states if axes[0] == "state" else None, exact, each)

    cost = min(math.prod(history.shape[2:]), SEEK * len(chosen)) + 16 * each * len(chosen)
    rows, replicas = run.sample(name, 200, cost)
    values = run.entries(name, rows, replicas, chosen).reshape(len(rows), replicas, -1)
    targets = None if exact is None else exact[chosen].ravel()
    shown = np.flatnonzero(values[0, 0] != -np.inf)
    if len(shown) > MOST_CHOSEN and targets is not None:  # the best actions matter most
        shown = np.sort(shown[np.argsort(-targets[shown], kind="stable")[:MOST_CHOSEN]])
    shown = shown[:MOST_CHOSEN]

    style.logarithmic(ax)
    steps = run.steps(rows)
    for entry in shown:
        at = np.unravel_index(entry, (len(chosen), *history.shape[3:]))
        parts = zip(labels, (chosen[at[0]], *at[1:]), strict=True)
        label = literal(", ".join(_cut(names[i]) for names, i in parts))
        line = style.band(ax, steps, values[:, :, entry], label or " ")
        if targets is not None:
            ax.axhline(targets[entry], **REFERENCE | {"color": line.get_color()})
    if targets is not None:
        ax.plot([], [], label="J*" if name == "J" else "Q*", **REFERENCE)
    names = ["box" if axis == "state" and not run.pairs else axis for axis in axes]
    style.legend(ax, title=literal(", ".join(names)), ncols=1 + (len(shown) > 4))
    ax.set(xlabel="step", ylabel=literal(name))

    total = math.prod(history.shape[2:])
    some = len(chosen) * each < total or len(shown) == MOST_CHOSEN < total
    title = _TITLES.get(name, literal(name)) + f": {len(shown)} of {total:,} entries" * some
    return title, style.BAND, replicas


def _cut(label: Any) -> str:
    text = str(label)
    return text if len(text) <= 18 else f"{text[:9]}…{text[-8:]}"


def _exact(run: Subject, name: str, recorded: NDArray[Any]) -> Floats | None:
    """[recorded state, ...]; NaN where no run can go. Average reward leaves the level free."""
    estimates = run.has_critic if name == "J" else name == "H" and run.estimates_q
    if not estimates or run.average or not (target := run.target):
        return None
    exact = (target.solution.value if name == "J" else target.solution.q).copy()
    exact[~target.reached] = np.nan
    if len(recorded) == len(exact):
        return exact
    return exact[np.isin(target.mdp.states.astype(str), recorded.astype(str))]


def _chosen(
    labels: NDArray[Any], asked: list[str] | None, exact: Floats | None, each: int
) -> list[int]:
    """Positions along the first axis: those asked for, or some that span the exact values."""
    if asked:
        if len(asked) > MOST_CHOSEN:
            raise InputError(f"a plot can tell at most {MOST_CHOSEN} states apart.")
        position = {str(label): i for i, label in enumerate(labels.tolist())}
        for label in asked:
            if label not in position:
                raise InputError(f"the trace has no history of a state {quoted(label)}.")
        return [position[label] for label in asked]
    order = np.arange(len(labels))
    if len(order) * each <= MOST_CURVES:
        return order.tolist()
    if exact is not None:
        worth = exact.reshape(len(exact), -1).max(axis=1)
        order = np.argsort(worth, kind="stable")[: max(np.isfinite(worth).sum(), 1)]
    count = min(max(MOST_CURVES // each, 1), len(order))
    return sorted(order[(len(order) * (np.arange(count) + 0.5) / count).astype(int)].tolist())
