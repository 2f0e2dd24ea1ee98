"""The plots of what theory expects: the ODE over the iterates, their spread, and eigenvalues."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastac.analysis.learning_run import LearningRun
from fastac.analysis.statistics import quantiles
from fastac.analysis.theory import Theory, theory_of
from fastac.analysis.theory.expectations import measured_spread
from fastac.errors import InputError
from fastac.reports import style
from fastac.reports.style import REFERENCE, literal
from fastac.reports.theory_wording import WITHHELD

MOST_CURVES = 8


def _refuse(what: str, cause: str | None) -> InputError:
    return InputError(f"there is no {what} to draw: {WITHHELD[cause or 'size']}.")


def _entries(theory: Theory, sizes: Any) -> list[tuple[int, str, Any]]:
    """The position, label and meaning of a few of the main array's entries that span `sizes`."""
    run, name = theory.run, theory.main
    order = np.flatnonzero(np.isfinite(sizes))
    order = order[np.argsort(sizes[order], kind="stable")]
    if len(order) > MOST_CURVES:
        order = order[np.linspace(0, len(order) - 1, MOST_CURVES - 2).round().astype(int)]
    axes, found = run.trace[name].axes[2:], []
    for entry in np.sort(order):
        at = zip(axes, np.unravel_index(entry, run.shape(name)), strict=True)
        labels = [str(run.trace.labels(axis)[i]) for axis, i in at]
        meaning = (axes[0], labels[0], 0 if len(axes) == 1 else (name, entry)) if axes else name
        found.append((entry, ", ".join(literal(x, 18) for x in labels) or literal(name), meaning))
    return found


def _recorded(theory: Theory, what: str) -> tuple[Any, int]:
    if not theory.run.recorded(theory.main):
        raise InputError(f"there is no {what} to draw: the trace has no history of {theory.main}.")
    return theory.run.sample(theory.main, 200, 64 * math.prod(theory.run.shape(theory.main)))


def _legend(theory: Theory, ax: Axes, reference: str) -> None:
    ax.plot([], [], label=reference, **REFERENCE)
    axes = literal(", ".join(theory.run.trace[theory.main].axes[2:]))
    style.legend(ax, title=axes, ncols=1 + (len(ax.get_legend_handles_labels()[0]) > 4))


@np.errstate(all="ignore")
def ode(run: LearningRun, ax: Axes) -> tuple[str, str, int]:
    if not (theory := theory_of(run)).can_follow:
        raise _refuse("ODE", theory.withheld)
    rows, replicas = _recorded(theory, "ODE")
    rows = rows[int(len(rows) > 1) :]
    steps, name = run.steps(rows), theory.main
    members = theory.members[:replicas] | ~theory.members[:replicas].any()
    values = run.read(name, rows, replicas)[:, members].reshape(len(rows), members.sum(), -1)
    path: Any = theory.path(steps)
    path, times = path.reshape(len(rows), -1), theory.time(steps)
    mean = values.mean(axis=1, dtype=float)
    style.logarithmic(ax, "x" * bool(times[0] > 0))
    ends = np.where(values[0, 0] == -np.inf, np.nan, np.nan_to_num(mean[-1]))
    for entry, label, meaning in _entries(theory, ends):
        pen = {"color": style.colour(ax, run.key, meaning), "linestyle": "-", "linewidth": 2}
        curves = style.drawable([mean[:, entry], *quantiles(values[..., entry], [0.1, 0.9])])
        style.ribbon(ax, times, *curves, label=label, **pen)
        ax.plot(times, style.drawable(path[:, entry]), **REFERENCE)
    style.fit_growth(ax)
    _legend(theory, ax, "ODE")
    clock = f"time: the sum of {literal(theory.clock)}" if theory.clock else "step"
    ax.set(xlabel=clock, ylabel=literal(name))
    known = steps[~np.isnan(path).any(axis=1)]
    ending = f", to step {known.max(initial=0):,}" * (len(known) < len(steps) and not theory.system)
    return f"Mean field{ending}", "mean and middle 80%", int(members.sum())


def spread(run: LearningRun, ax: Axes) -> tuple[str, str, int]:
    if cause := (theory := theory_of(run)).no_spread:
        raise _refuse("spread", cause)
    rows = _recorded(theory, "spread")[0]
    rows = rows[int(len(rows) > 1) :]
    steps = run.steps(rows)
    predicted: Any = theory.spread(steps)
    predicted = style.drawable(predicted).reshape(len(rows), -1)
    measured, replicas = measured_spread(theory, theory.main, rows)
    tops = np.nan_to_num(predicted).max(axis=0)
    style.logarithmic(ax, "x" + "y" * bool(tops.any()))
    for entry, label, meaning in _entries(theory, np.where(tops >= tops.max() / 100, tops, np.nan)):
        pen: Any = {"color": style.colour(ax, run.key, meaning), "label": label}
        floor = min(tops[entry], predicted[-1, entry] or np.inf) / 100  # a log axis has no 0
        if measured is not None:
            own = style.drawable(measured.reshape(len(rows), -1)[:, entry])
            ax.plot(steps[~(own < floor)], own[~(own < floor)], linestyle="-", linewidth=2, **pen)
        own, look = predicted[:, entry], REFERENCE | (pen if measured is None else {})
        ax.plot(steps[own >= floor], own[own >= floor], **look)
    _legend(theory, ax, "predicted")
    ax.set(xlabel="step", ylabel=f"spread of {literal(theory.main)}")
    return "Spread", "standard deviation", replicas


def eigenvalues(run: LearningRun, ax: Axes) -> tuple[str, str, None]:
    if (found := (theory := theory_of(run)).eigenvalues) is None:
        raise _refuse("eigenvalue", theory.withheld)
    ax.axvline(0, **REFERENCE)
    ax.plot(found.real, found.imag, "o", markersize=5, color=style.colour(ax, run.key))
    reach = max(np.abs(found.imag).max(), np.abs(found).max() / 4) * 1.2 or 1
    ax.set(xlabel="real part", ylabel="imaginary part", ylim=(-reach, reach))
    top = theory.system.modes.real.max(initial=-np.inf) if theory.system else 0
    note = f"of the ODE; the greatest real part that moves is {top:.3g}"
    return f"Eigenvalues: {'stable' if theory.stable else 'unstable'}", note, None


KINDS = {"ode": ode, "spread": spread, "eigenvalues": eigenvalues}


def known(run: LearningRun) -> list[str]:
    """Those that can be drawn."""
    if not (theory := theory_of(run)).has_rule:
        return []
    has_path = theory.can_follow and run.recorded(theory.main)
    has = {"ode": has_path, "spread": has_path and not theory.no_spread}
    return [name for name in KINDS if has.get(name, theory.system)]
