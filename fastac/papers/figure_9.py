"""Kimura and Kobayashi's Figure 9: the regulator's exact value over its two parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fastac.analysis import regulator
from fastac.kernels.primitives import Floats
from fastac.papers.experiment import Claim, Range, Traces, exact, legend_below, within
from fastac.papers.feedback import DISCOUNT, OPTIMUM, START
from fastac.reports import style

QUESTION = "Is the regulator's value flat around the printed optimum?"
PRINTED = -0.5884
RUNS: dict[str, dict[str, Any]] = {}


def _value(w1: ArrayLike, sigma: ArrayLike) -> Floats:
    return regulator.value(w1, sigma, DISCOUNT)


def claims(_: Traces) -> Iterator[Claim]:
    w1, sigma = np.meshgrid(np.linspace(-1, 0, 100_001), np.linspace(0, 1, 11))
    best = _value(w1, sigma).argmax()
    digits, none = within(PRINTED, 0.00005), within(0, 0)
    yield Claim("The best w1 on a fine grid", f"{PRINTED}", exact(w1.flat[best]), digits, digits)
    yield Claim("The best σ", "0", exact(sigma.flat[best]), none, none)
    loss = _value(OPTIMUM + np.array([-0.1, 0.1]), 0).min() / _value(OPTIMUM, 0) - 1
    small = Range(high=0.05)
    yield Claim("Share of value lost with w1 off by 0.1", "fairly flat", exact(loss), small, small)


def figure(_: Traces) -> Figure:
    drawn, (ax,) = style.figure(size=(6.0, 4.0))
    w1, sigma = np.meshgrid(np.linspace(-1.2, -0.1, 200), np.linspace(0, 0.7, 200))
    levels = [-16, -12, -10, -8, -6, -5, -4, -3.75]
    lines = ax.contour(w1, sigma, _value(w1, sigma), levels, colors=style.PALETTE[0])
    lines.set(linestyle="-", linewidth=1)
    ax.clabel(lines, fmt="%g", fontsize=8)
    label = f"optimum, V = {_value(OPTIMUM, 0):.2f}"
    ax.plot(OPTIMUM, 0, "*", color=style.PALETTE[1], ms=12, clip_on=False, zorder=3, label=label)
    ax.plot([START - 0.15, START + 0.15], [0.5, 0.5], "k|-", label="where runs start")
    ax.set(title="Exact value from x = 0", xlabel="feedback gain w1", ylabel="σ of the action")
    legend_below(drawn, 2)
    return drawn
