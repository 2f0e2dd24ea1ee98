"""Gosavi's Table 1: one printed run of each case, beside thousands."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.exact import optimum, policy_values
from fastac.analysis.statistics import mean
from fastac.kernels.primitives import Floats
from fastac.models.gosavi import Case4Printed
from fastac.models.mdp import FiniteMDP
from fastac.papers import cases
from fastac.papers.cases import BOUNDED, CASES, DISCOUNT, REPLICAS
from fastac.papers.experiment import Claim, Range, Traces, exact, legend_below, near, within
from fastac.reports import style
from fastac.reports.text import percent
from fastac.trace.reader import Trace

QUESTION = "Does the bounded actor-critic solve Gosavi's four cases, with the printed values?"
ENTRIES = ("J(1)", "J(2)", "H(1,1)", "H(1,2)", "H(2,1)", "H(2,2)")
PRINTED = {
    1: (52.93, 51.67, 43.95, 53.00, 52.07, 39.48),
    2: (55.38, 61.16, 50.11, 55.81, 48.40, 61.71),
    3: (60.80, 56.59, 49.32, 60.81, 56.70, 43.08),
    4: (49.90, 49.35, 48.87, 38.17, 49.03, 38.75),
}
PRINTED_POLICY = {1: (2, 1), 2: (2, 2), 3: (2, 1), 4: (1, 1)}
PRINTED_OPTIMUM = {1: (53.03, 51.86), 2: (55.77, 61.45), 3: (60.83, 56.66), 4: (48.97, 49.36)}
LAST_DIGIT = Range(high=0.01)
"""The table cuts digits off, and does not round."""

REFERENCE_REPLICAS = 20_000
SHARE = {1: 0.991, 2: 0.778, 3: 0.993, 4: 0.997}
MEAN = {
    1: (53.03, 51.82, 43.94, 53.02, 51.81, 44.45),
    2: (55.21, 59.36, 49.91, 55.17, 53.25, 58.85),
    3: (60.81, 56.59, 49.39, 60.81, 56.54, 48.12),
    4: (48.73, 49.08, 48.76, 38.13, 49.01, 41.29),
}
SD = {
    1: (0.39, 0.85, 0.8, 0.3, 1.0, 1.8),
    2: (1.27, 4.00, 1.5, 1.2, 1.4, 5.0),
    3: (0.27, 0.87, 0.9, 0.3, 1.1, 1.8),
    4: (1.41, 0.90, 0.7, 1.4, 0.8, 1.5),
}
RUNS = BOUNDED


def entries(trace: Trace) -> Floats:
    """[entry, replica]"""
    return np.vstack([trace.J[-1].T, trace.H[-1].reshape(-1, 4).T])


def _optimum_gap(mdp: FiniteMDP | None, case: int) -> float:
    """How far the printed J* is from the optimum, or from the printed policy's value."""
    assert mdp
    followed = policy_values(mdp, DISCOUNT, np.array([PRINTED_POLICY[case]]) - 1)[0]
    both = np.array([optimum(mdp, DISCOUNT).value, followed])
    return float(np.abs(both - PRINTED_OPTIMUM[case]).max())


def claims(traces: Traces) -> Iterator[Claim]:
    for case in CASES:
        trace = traces[f"bounded-{case}"]
        best = "({},{}); {:.2f}, {:.2f}".format(*PRINTED_POLICY[case], *PRINTED_OPTIMUM[case])
        if case == 4:
            gap = exact(_optimum_gap(Case4Printed().mdp, case))
            text = "Case 4 as in the text: error of the printed optimum"
            yield Claim(text, best, gap, LAST_DIGIT, within(53.033 - 48.97, 0.001))
        name = "Case 4, repaired" if case == 4 else f"Case {case}"
        gap = exact(_optimum_gap(trace.mdp, case))
        yield Claim(f"{name}: error of the printed optimum", best, gap, LAST_DIGIT, LAST_DIGIT)
        text = f"{name}: share of runs that end optimal"
        yield cases.ends_optimal(text, "optimal", trace, SHARE[case], REFERENCE_REPLICAS)
        for entry, values, shown, centre, sd in zip(
            ENTRIES, entries(trace), PRINTED[case], MEAN[case], SD[case], strict=True
        ):
            yield Claim(
                f"{name}: printed {entry} is within 2 sd of the mean",
                f"{shown:.2f}",
                mean(values),
                within(shown, 2 * values.std()),
                near(centre, sd, REPLICAS, REFERENCE_REPLICAS, 0.005),
            )


def figure(traces: Traces) -> Figure:
    drawn, axes = style.figure(4, size=(4.6, 3.0))
    x = np.arange(len(ENTRIES))
    for case, ax in zip(CASES, axes, strict=True):
        trace = traces[f"bounded-{case}"]
        best, values = cases.solution(trace), entries(trace)
        low, middle, high = np.quantile(values, [0.025, 0.5, 0.975], axis=1)
        label = f"median and middle 95% of {trace.replicas:,} runs"
        ax.errorbar(x - 0.12, middle, [middle - low, high - middle], fmt="o", ms=4, label=label)
        ax.plot(x + 0.12, PRINTED[case], "D", color=style.PALETTE[1], ms=4, label="printed run")
        targets = np.r_[best.value, best.q.ravel()]
        ax.hlines(targets, x - 0.35, x + 0.35, label="J* and Q*", **style.REFERENCE)
        ax.set_xticks(x, ENTRIES)
        name = f"Case {case}{', repaired' * (case == 4)}"
        ax.set(
            title=f"{name}: {percent(cases.share_optimal(trace).value)} end optimal",
            ylabel=f"value after {trace.steps:,} steps",
        )
    legend_below(drawn, 3)
    return drawn
