"""Kimura and Kobayashi's remark, in section 5.3, on a trace in the critic and none in the actor."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from fastac.analysis.measures import final
from fastac.analysis.statistics import median
from fastac.papers.experiment import LANDMARK, Claim, Range, Traces, near
from fastac.papers.feedback import CLOSE, OPTIMUM, START, STEPS, printed
from fastac.reports import style

QUESTION = "Can a trace in the critic do what the trace in the actor does?"
REPLICAS = 1000
DECAYS = {f"td-lambda-{decay}": decay for decay in (0, 0.3, 0.6, 0.8, 0.9, 0.95, 1)}
RUNS = {
    name: printed(3, 0, replicas=REPLICAS, critic_trace_decay=decay)
    for name, decay in DECAYS.items()
}


def claims(traces: Traces) -> Iterator[Claim]:
    middles = [median(final(traces[name], "w1")) for name in DECAYS]
    yield Claim(
        "At λ = 1 the median w1 ends worse than it began",
        "poor",
        middles[-1],
        Range(START),
        near(-0.05, 0.165, REPLICAS, 4000, 0.005),
    )
    short = Range(CLOSE.high)
    text = "The best λ leaves the median w1 over 10% off the optimum"
    yield Claim(text, "cannot make up", min(middles), short, short)


def figure(traces: Traces) -> Figure:
    drawn, (ax,) = style.figure(size=(6.0, 3.8))
    gains = [final(traces[name], "w1") for name in DECAYS]
    style.band(ax, list(DECAYS.values()), gains, style.BAND, marker="o", markersize=4)
    ax.axhline(START, label="start", **LANDMARK)
    ax.axhline(OPTIMUM, label="optimum", **style.REFERENCE)
    ax.set(
        title="A TD(λ) critic of 3 boxes, and no trace in the actor",
        xlabel="the critic's λ",
        ylabel=f"feedback gain w1 after {STEPS:,} steps",
    )
    style.legend(ax, loc="upper left")
    return drawn
