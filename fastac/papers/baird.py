"""Baird's counterexample: Sutton and Barto's Figures 11.2 and 11.5."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.statistics import mean, median
from fastac.kernels.primitives import Floats
from fastac.models.counterexamples import Baird
from fastac.papers.experiment import Claim, Range, Traces, about, growth_rate, within
from fastac.reports import style

QUESTION = "Does off-policy TD diverge on Baird's example, and does a gradient correction mend it?"
REPLICAS, PRINTED_STEPS = 500, 1000
RUNS = {
    f"baird-{learner}": {"model": "baird", "learner": learner}
    | {"steps": 20_000, "replicas": REPLICAS, "per_decade": 20}
    for learner in ("td", "tdc")
}
_SETTINGS = Baird().tuning("td", True)
FEATURES = np.array(_SETTINGS["features"], float)


def _expected(steps: int) -> tuple[Floats, float]:
    """TD's exact mean weights, and their growth a step in the long run.

    A step's action decides the next state, so the mean is carried apart for each state. Only the
    solid action, with its chance of 1/7 and its ratio of 7, moves the weights.
    """
    step, discount = _SETTINGS["critic_step"], Baird.default_discount
    carry = np.zeros((7, 8, 7, 8))
    for state, x in enumerate(FEATURES):
        carry[:6, :, state] = np.eye(8) / 7
        carry[6, :, state] = np.eye(8) / 7 + step * np.outer(x, discount * FEATURES[6] - x)
    matrix, first = carry.reshape(56, 56), np.tile(_SETTINGS["initial"], 7) / 7
    weights = (np.linalg.matrix_power(matrix, steps) @ first).reshape(7, 8).sum(axis=0)
    return weights, float(np.log(np.abs(np.linalg.eigvals(matrix)).max()))


def claims(traces: Traces) -> Iterator[Claim]:
    td, tdc = traces["baird-td"], traces["baird-tdc"]
    weights, rate = _expected(PRINTED_STEPS)
    eighth = mean(td.v[[*td.step].index(PRINTED_STEPS), :, 7])
    text = f"TD: mean of the eighth weight, from 1, after {PRINTED_STEPS:,} steps"
    yield Claim(text, "diverges", eighth, Range(100), about(eighth, weights[7]))
    # A typical run grows a little more slowly than the mean of all runs.
    text, typical = (
        "TD: growth of the weights in 1,000 steps, as a logarithm",
        within(rate, rate / 20),
    )
    reference = Range(*(1000 * end for end in typical))
    yield Claim(text, "diverges", median(growth_rate(td, "v") * 1000), Range(0), reference)
    largest, bounded = median(tdc.peak_v[-1]), Range(high=15)
    yield Claim("TDC: median of the largest weight ever", "stable", largest, bounded, bounded)
    error = median(np.sqrt(np.mean((tdc.v[-1] @ FEATURES.T) ** 2, axis=1)))
    text = "TDC: root mean square of the values, which should be 0, after 20,000 steps"
    yield Claim(text, "slow", error, Range(1), Range(1))


def figure(traces: Traces) -> Figure:
    drawn, axes = style.figure(2)
    for ax, name in zip(axes, ("TD", "TDC"), strict=True):
        trace = traces[f"baird-{name.lower()}"]
        shown = np.flatnonzero(trace.step[:] <= PRINTED_STEPS)
        for weight, label in ((0, "weight 1"), (6, "weight 7"), (7, "weight 8")):
            style.band(ax, trace.step[shown], trace.v[shown][..., weight], label)
        ax.set(title=f"{name} on Baird's example", xlabel="step", ylabel=f"v, {style.BAND}")
    style.legend(axes[0], loc="upper left")
    return drawn
