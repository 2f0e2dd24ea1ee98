"""A simulation's figures: each statistic over time, and the distribution of each tally."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastac.analysis.confidence import pooled_mean
from fastac.analysis.gauges import Distribution
from fastac.language.roles import Role
from fastac.reports import style
from fastac.reports.simulated import Simulated, worth_showing
from fastac.reports.style import Drawing
from fastac.reports.text import number

MOST_PANELS = 12


def drawings(found: Simulated) -> dict[str, Drawing]:
    """By kind: a statistic's name, or a tally's with ".distribution"."""
    offered: dict[str, Drawing] = {}
    for name, own in found.items():
        offered[name] = partial(_over_time, found, name)
        if own.observed.role is Role.TALLY and own.count:
            offered[f"{name}.distribution"] = partial(_distribution, found, name)
    return offered


def usual_kinds(found: Simulated) -> list[str]:
    """The model's own statistics come before those of its resources."""
    shown, offered = worth_showing(found), drawings(found)
    names = [name for name in shown if shown[name].observed.total.any()] or [*shown]
    names.sort(key=lambda name: "." in name)
    kinds = (kind for name in names for kind in (name, f"{name}.distribution") if kind in offered)
    return [*kinds][:MOST_PANELS]


def _over_time(found: Simulated, name: str, ax: Axes) -> str:
    run, own = found.run, found[name]
    weight, total = run.slices(name)
    edges = np.r_[0, run.marks[: run.passed]]
    means = style.drawable([*map(pooled_mean, total.T, weight.T)]).reshape(-1, 3)
    known = ~np.isnan(means[:, 0])
    style.ribbon(ax, ((edges[1:] + edges[:-1]) / 2)[known], *means[known].T, color=style.INK)
    if run.warm_up:
        ax.axvspan(0, run.warm_up, color="0.85", alpha=0.6, linewidth=0, label="warm-up")
    line: Any = style.REFERENCE | {"color": style.PALETTE[1], "label": f"mean {number(own.mean)}"}
    ax.plot([run.warm_up, run.until], style.drawable([own.mean] * 2), **line)
    unit = "per unit time" if own.observed.role is Role.COUNT else "mean"
    ax.set(xlabel="time", ylabel=unit, xlim=(0, run.until))
    ax.locator_params(axis="x", nbins=5)
    note = "in each slice of time" + ", with 95% intervals" * (found.replicas > 1)
    return style.entitle(ax, style.literal(name, 44), note)


def _distribution(found: Simulated, name: str, ax: Axes) -> str:
    whole, own = found[name].observed.pooled(), found[name]
    assert isinstance(whole, Distribution)
    held = whole.counts[0] > 0
    values = np.clip(whole.values[held], own.lowest, own.highest)
    above = 1 - whole.counts[0][held].cumsum() / whole.weight[0]
    x, y = np.r_[values[0], values], np.r_[1, np.maximum(above, 0.5 / whole.weight[0])]
    ax.step(style.drawable(x), y, where="post", color=style.INK, linewidth=1.5)
    for colour, q in zip(style.PALETTE, (0.5, 0.95, 0.99), strict=False):
        label = f"{q:.0%} quantile {number(own.quantile(q))}"
        ax.plot(style.drawable(own.quantile(q)), 1 - q, "o", color=colour, label=label)
    style.logarithmic(ax, "y")
    ax.set(xlabel=style.literal(name), ylabel="share that is larger")
    return style.entitle(ax, style.literal(name, 44), "all observations after the warm-up")
