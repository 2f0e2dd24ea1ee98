"""Kimura and Kobayashi's Figure 11: the cart-pole, under the printed settings and working ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastac.analysis.statistics import mean, median
from fastac.kernels.primitives import Floats
from fastac.papers.experiment import LANDMARK, Claim, Range, Traces, near
from fastac.reports import style
from fastac.trace.reader import Trace

QUESTION = "Does the actor's trace balance the pole, as printed or with working settings?"
REPLICAS, FEW = 256, 32
CUT = 5000
"""Steps after which a trial is stopped."""
LEARNS = Range(CUT / 10)
"""Steps a trial; a pole that is left to chance falls in 57."""
WINDOW = 50
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "both": ("trace and critic", {}),
    "trace": ("trace, no critic", {"boxes": 0}),
    "critic": ("critic, no trace", {"trace_decay": 0}),
}
REFERENCE = {"both": (4497, 1430), "trace": (3386, 2290), "critic": (94, 10)}
"""The mean length of trials 951 to 1,000 in 100 runs, and its sd."""
LONG = 100_000
"""Trials."""


def _run(steps: int, replicas: int, **changes: Any) -> dict[str, Any]:
    run = {"model": "cartpole", "steps": steps, "replicas": replicas, "time_limit": CUT}
    return run | {"every": 10**9, "record": "w"} | changes


RUNS = {
    f"cartpole-{name}": _run(
        1000 * CUT, FEW if name == "critic" else REPLICAS, keep_episodes=1000, **changes
    )
    for name, (_, changes) in VARIANTS.items()
}
RUNS |= {
    f"cartpole-printed-{name}": _run(200_000, FEW, preset="paper", **changes)
    for name, (_, changes) in VARIANTS.items()
}
RUNS["cartpole-printed-long"] = _run(15_000_000, FEW, preset="paper", every=50_000, keep_episodes=0)


def windows(trace: Trace) -> Floats:
    """[window, replica]: the mean length of each 50 trials; NaN if they were not all reached."""
    lengths = np.where(trace.episode_length > 0, trace.episode_length, np.nan)
    return lengths.reshape(-1, WINDOW, trace.replicas).mean(axis=1)


def long_windows(trace: Trace, width: int = 5000) -> Floats:
    """The same for too many trials to keep, from the count of trials at each row."""
    edges, steps = np.arange(0, LONG + 1, width), trace.step[:]
    reached = [np.interp(edges, trials, steps, right=np.nan) for trials in trace.episodes[:].T]
    return np.diff(reached).T / width


def claims(traces: Traces) -> Iterator[Claim]:
    """Where hardly any run learns, the rare one that does would swamp a mean, so medians judge."""
    yield Claim(
        "As printed, trace and critic: median length near trial 2,000",
        "learns",
        median(windows(traces["cartpole-printed-both"])[-1]),
        LEARNS,
        near(57, 2.8, FEW, 100, 0.5),
    )
    yield Claim(
        f"As printed, trace and critic: median length near trial {LONG:,}",
        "learns",
        median(long_windows(traces["cartpole-printed-long"])[-1]),
        LEARNS,
        near(168.8, 20, FEW, 32),
    )
    last = {name: windows(traces[f"cartpole-{name}"])[-1] for name in VARIANTS}
    for name, said, average, wanted in (
        ("both", "learns", mean, LEARNS),
        ("trace", "", mean, LEARNS),
        ("critic", "cannot learn", median, Range(high=LEARNS.low)),
    ):
        yield Claim(
            f"Working, {VARIANTS[name][0]}: {average.__name__} length near trial 1,000",
            said,
            average(last[name]),
            wanted,
            near(*REFERENCE[name], len(last[name]), 100, 0.5),
        )
    (both, both_sd), (alone, alone_sd) = REFERENCE["both"], REFERENCE["trace"]
    yield Claim(
        "Working: the lead of trace and critic over the trace alone",
        "best",
        mean(last["both"] - last["trace"]),
        Range(0),
        near(both - alone, np.hypot(both_sd, alone_sd), REPLICAS, 100),
    )


def _curve(ax: Axes, lengths: Floats, trials: int, label: str, dash: str) -> None:
    middle, low, high = np.transpose([mean(window) for window in lengths])
    x = (np.arange(len(lengths)) + 0.5) * trials / len(lengths)
    style.ribbon(ax, x, middle, low, high, linestyle=dash, label=label)


def figure(traces: Traces) -> Figure:
    drawn, (printed, long, working) = style.figure(3, columns=3, size=(3.8, 3.5))
    for (name, (label, _)), dash in zip(VARIANTS.items(), style.DASHES, strict=False):
        _curve(printed, windows(traces[f"cartpole-printed-{name}"]), 2000, label, dash)
        _curve(working, windows(traces[f"cartpole-{name}"]), 1000, label, dash)
    _curve(long, long_windows(traces["cartpole-printed-long"]), LONG, VARIANTS["both"][0], "-")
    working.axhline(CUT, label="trials are cut here", **LANDMARK)
    for ax, title, top in (
        (printed, "Printed settings", 250),
        (long, "Printed settings, 50 times longer", 250),
        (working, "Working settings", 1.05 * CUT),
    ):
        ax.set(title=title, xlabel="trial", ylim=(0, top))
        ax.set_ylabel("mean steps a trial, with 95% interval")
        ax.locator_params(axis="x", nbins=4)
        style.legend(ax, loc=(0.42, 0.1) if ax is working else "upper left")
    return drawn
