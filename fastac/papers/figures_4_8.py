"""Kimura and Kobayashi's Figures 4 to 8: the regulator's gain, by critic and by trace.

They plot means. With the trace on, about one run in a thousand runs away, so we take medians.
"""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.measures import final, measure
from fastac.analysis.statistics import Statistic, median, share
from fastac.papers.experiment import NEARLY_ALL, Claim, Range, Traces, near, ratio, within
from fastac.papers.feedback import CLOSE, OPTIMUM, START, STEPS, printed
from fastac.reports import style

QUESTION = (
    "Does the actor's trace find the regulator's optimum in spite of a coarse critic, or none?"
)
REPLICAS = 4000
DRAWN = 100
EVERY = 250
FIGURES = {4: (3, 0), 5: (3, 0.9), 6: (10, 0), 7: (10, 0.9), 8: (0, 0.9)}
"""The critic's boxes and the actor's trace decay."""
REFERENCE = {
    4: (-0.458, 0.036),
    5: (-0.577, 0.044),
    6: (-0.511, 0.034),
    7: (-0.568, 0.045),
    8: (-0.597, 0.137),
}
"""The median w1 of 4,000 runs, and its spread."""
LONGER = {4: (-0.4307, 0.024), 6: (-0.5279, 0.020)}
"""The same of 1,000 runs ten times as long."""

_CURVES = {"replicas": REPLICAS, "record_replicas": DRAWN, "every": EVERY}
RUNS = {f"figure-{n}": printed(*FIGURES[n], **_CURVES) for n in FIGURES}
RUNS |= {f"figure-{n}-longer": printed(*FIGURES[n], steps=10 * STEPS) for n in LONGER}
RUNS["figure-7-printed-start"] = RUNS["figure-7"] | {"replicas": 1000, "initial": (-START, 0)}


def _gap(w1: Statistic) -> Statistic:
    """The distance from the optimum, for a gain that falls short of it."""
    return Statistic(*(end - OPTIMUM for end in w1))


def claims(traces: Traces) -> Iterator[Claim]:
    w1 = {n: final(traces[f"figure-{n}"], "w1") for n in FIGURES}
    middle = {n: median(values) for n, values in w1.items()}
    spread = {n: median(np.abs(values - middle[n].value)) for n, values in w1.items()}
    short = Range(CLOSE.high)
    for n, said in zip(FIGURES, ("not close", "better", "close", "best", "close"), strict=True):
        text = f"Figure {n}: median w1 is {'not ' * (n == 4)}within 10% of the optimum"
        reference = near(*REFERENCE[n], REPLICAS, 4000, 0.0005)
        yield Claim(text, said, middle[n], short if n == 4 else CLOSE, reference)
    for n, (centre, sd) in LONGER.items():
        longer = traces[f"figure-{n}-longer"]
        yield Claim(
            f"Figure {n}: {longer.steps:,} steps bring the median w1 within 5%",
            "",
            median(final(longer, "w1")),
            within(OPTIMUM, 0.05 * OPTIMUM),
            near(centre, sd, longer.replicas, 1000),
        )

    less, more = Range(high=1), Range(1)
    early = {n: _gap(median(traces[f"figure-{n}"].w[1000 // EVERY, :, 0])) for n in (4, 5)}
    text = "A finer critic ends nearer: gap, Figure 6 over 4"
    yield Claim(text, "in contrast", ratio(_gap(middle[6]), _gap(middle[4])), less, less)
    text = "The trace is faster: gap at step 1,000, Figure 5 over 4"
    yield Claim(text, "more efficient", ratio(early[5], early[4]), less, less)
    text = "No critic scatters w1: deviation, Figure 8 over 7"
    yield Claim(text, "large deviation", ratio(spread[8], spread[7]), more, more)
    text = "Figure 7 ends nearest: gap, Figure 7 over 5"
    yield Claim(text, "best mean", ratio(_gap(middle[7]), _gap(middle[5])), less, more)
    text = "Figure 7 scatters least: deviation, Figure 7 over 6"
    yield Claim(text, "best deviation", ratio(spread[7], spread[6]), less, more)
    yield Claim(
        "Figure 7 from the printed start: share whose w1 ends below 0",
        "w1 = 0.35 ± 0.15",
        share((final(traces["figure-7-printed-start"], "w1") < 0).astype(float)),
        NEARLY_ALL,
        within(0.75, 0.1),  # "a quarter" to within 0.03, and five standard errors
    )


def figure(traces: Traces) -> Figure:
    drawn, axes = style.figure(6, size=(3.7, 2.9))
    titles = {
        f"figure-{n}": f"Figure {n}: {f'{boxes} boxes' if boxes else 'no critic'}, β = {decay}"
        for n, (boxes, decay) in FIGURES.items()
    } | {"figure-7-printed-start": "Figure 7 from +0.35, as printed"}
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        style.band(ax, *measure(traces[name], "w1"), f"{style.BAND} of {DRAWN} runs")
        ax.axhline(OPTIMUM, label=f"optimum, {OPTIMUM:.4f}", **style.REFERENCE)
        ax.set(title=title, xlabel="step", ylabel="feedback gain w1")
    for ax in axes[:-1]:
        ax.set_ylim(-0.8, -0.15)
    style.legend(axes[0], loc="lower left")
    return drawn
