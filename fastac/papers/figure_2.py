"""Gosavi's Figure 2: the critic of Case 2 as it learns."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.statistics import median
from fastac.papers.cases import printed, solution
from fastac.papers.experiment import Claim, Range, Traces, near
from fastac.reports import style

QUESTION = "Does the critic of Case 2 approach the optimum long before the run ends?"
REPLICAS = 500
EVERY = 50
EARLY = 2000
RUNS = {"figure-2": printed(2, replicas=REPLICAS, every=EVERY, record="J", float32=True)}


def claims(traces: Traces) -> Iterator[Claim]:
    trace = traces["figure-2"]
    errors = np.abs(trace.J[EARLY // EVERY] / solution(trace).value - 1).max(axis=1)
    yield Claim(
        f"J nears J* early: median relative error at step {EARLY:,}",
        "well before the end",
        median(errors),
        Range(high=0.05),
        near(0.0221, 0.024, REPLICAS, 4000),
    )


def figure(traces: Traces) -> Figure:
    trace = traces["figure-2"]
    drawn, axes = style.figure(2)
    for state, (ax, best) in enumerate(zip(axes, solution(trace).value, strict=True)):
        values = trace.J[:, :, state]
        style.band(ax, trace.step, values, f"{style.BAND} of {trace.replicas} runs")
        ax.plot(trace.step[:], values[:, 0], linewidth=0.8, label="one run")
        ax.axhline(best, label=f"J*({state + 1}) = {best:.2f}", **style.REFERENCE)
        ax.set(title=f"Case 2, state {state + 1}", xlabel="step", ylabel=f"J({state + 1})")
        ax.set_ylim(0, 70)
        style.legend(ax, loc="lower right")
    return drawn
