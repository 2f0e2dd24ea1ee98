"""Tsitsiklis and Van Roy's w → 2w: Sutton and Barto's Example 11.1, under TD(0).

One weight gives two states the values w and 2w. The first leads to the second, which stays or, with
chance ε, ends. Nothing is ever earned. With both updated equally often, w is unstable once
γ > 5 / (6 − 4ε).
"""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.statistics import mean
from fastac.models.mdp import FiniteMDP
from fastac.papers.experiment import LANDMARK, Claim, Range, Traces, about, growth_rate
from fastac.reports import style

QUESTION = "Does a single weight diverge when states are not updated as the policy meets them?"
ENDING, STEP = 0.1, 0.001
THRESHOLD = 5 / (6 - 4 * ENDING)
DISCOUNTS = 0.8, 0.85, 0.88, 0.91, 0.95, 0.99


def _run(discount: float, on_policy: bool) -> dict[str, object]:
    model = FiniteMDP.from_transitions(
        ["w", "2w"],
        1,
        state=[0, 1, 1],
        action=[0, 0, 0],
        next_state=[1, 1, 1],
        probability=[1, 1 - ENDING, ENDING],
        reward=0,
        terminal=[False, False, True],
        start=[1, 0] if on_policy else [0.5, 0.5],
    )
    learner = {"learner": "td", "features": [[1], [2]], "critic_step": STEP, "initial": 1}
    episodes = {"time_limit": 0 if on_policy else 1, "keep_episodes": 0, "discount": discount}
    return {"model": model, "steps": 20_000, "replicas": 200} | learner | episodes


RUNS = {
    f"w-2w-{'on' if on_policy else 'off'}-{discount}": _run(discount, on_policy)
    for on_policy in (False, True)
    for discount in DISCOUNTS
}


def _exact(discount: float, on_policy: bool) -> float:
    """The mean of what a step adds to log w."""
    first = ENDING / (1 + ENDING) if on_policy else 0.5
    chances = first, (1 - first) * (1 - ENDING), (1 - first) * ENDING
    return float(np.log1p(STEP * np.array([2 * discount - 1, 4 * discount - 4, -4])) @ chances)


def claims(traces: Traces) -> Iterator[Claim]:
    for way, discount, grows in (("off", 0.91, True), ("off", 0.88, False), ("on", 0.99, False)):
        found = mean(1000 * growth_rate(traces[f"w-2w-{way}-{discount}"], "v"))
        yield Claim(
            f"{way.title()} policy, γ = {discount}: growth of w in 1,000 steps, as a logarithm",
            "diverges" if grows else "converges",
            found,
            Range(0) if grows else Range(high=0),
            about(found, 1000 * _exact(discount, way == "on")),
        )


def figure(traces: Traces) -> Figure:
    drawn, (ax,) = style.figure(size=(6.0, 3.8))
    for way, label in (("off", "both states equally often"), ("on", "as the policy meets them")):
        rates = [1000 * growth_rate(traces[f"w-2w-{way}-{each}"], "v") for each in DISCOUNTS]
        style.band(ax, DISCOUNTS, rates, label, marker="o", markersize=4)
        exact = [1000 * _exact(each, way == "on") for each in DISCOUNTS]
        ax.plot(DISCOUNTS, exact, label="exact" if way == "on" else None, **style.REFERENCE)
    ax.axvline(THRESHOLD, label="5 / (6 − 4ε)", **LANDMARK)
    ax.axhline(0, **LANDMARK)
    ax.set(title="w → 2w under TD(0)", xlabel="discount", ylabel="growth of log w in 1,000 steps")
    style.legend(ax, loc="upper left")
    return drawn
