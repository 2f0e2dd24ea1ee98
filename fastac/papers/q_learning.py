"""Gosavi's remark, in his introduction, that his J is very close to Q-learning's.

He prints no settings for Q-learning. It gets his exploration and his critic's step size.
"""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.statistics import median
from fastac.kernels.primitives import Floats
from fastac.papers.cases import BOUNDED, CASES, REPLICAS, printed
from fastac.papers.experiment import Claim, Range, Traces, near
from fastac.reports import style

QUESTION = "Is the bounded critic close to Q-learning's values?"
CLOSE = 0.05
REFERENCE = {1: (0.0083, 0.0061), 2: (0.0143, 0.019), 3: (0.0024, 0.0019), 4: (0.0296, 0.028)}
"""The median gap in 4,000 pairs of runs, and its spread."""
RUNS = BOUNDED | {f"q-learning-{case}": printed(case, "q-learning") for case in CASES}


def _gaps(traces: Traces, case: int) -> Floats:
    """[replica]. Runs of the same number share their luck, so each meets the next one's instead."""
    ours, theirs = (traces[f"{learner}-{case}"].J[-1] for learner in ("bounded", "q-learning"))
    return np.abs(ours / np.roll(theirs, 1, axis=0) - 1).max(axis=1)


def claims(traces: Traces) -> Iterator[Claim]:
    for case in CASES:
        yield Claim(
            f"Case {case}: median relative gap between the two J",
            "very close",
            median(_gaps(traces, case)),
            Range(high=CLOSE),
            near(*REFERENCE[case], REPLICAS, 4000, 0.00005),
        )


def figure(traces: Traces) -> Figure:
    drawn, (ax,) = style.figure(size=(6.0, 3.8))
    style.logarithmic(ax)
    for case, dash in zip(CASES, style.DASHES, strict=True):
        ax.ecdf(100 * _gaps(traces, case), linestyle=dash, label=f"Case {case}")
    ax.axvline(100 * CLOSE, label=f"{CLOSE:.0%}", **style.REFERENCE)
    ax.set(
        title="The bounded critic against Q-learning",
        xlabel="largest gap between the two J, % of Q-learning's",
        ylabel="share of pairs of runs within the gap",
        xlim=(0.02, 50),
    )
    style.legend(ax, loc="upper left")
    return drawn
