"""Cliff walking: Sutton and Barto's Example 6.6. The book prints no step size; ours is 0.5."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.exact import policy_values
from fastac.analysis.statistics import mean, share
from fastac.kernels.primitives import Floats
from fastac.models.classics import from_grids
from fastac.models.mdp import FiniteMDP
from fastac.papers.experiment import NEARLY_ALL, Claim, Range, Traces, near
from fastac.reports import style

QUESTION = "Does SARSA earn more than Q-learning while it explores, by keeping off the edge?"
ROWS, COLUMNS, EPISODES, REPLICAS = 4, 12, 500, 500
START, GOAL, SHORTEST = (ROWS - 1) * COLUMNS, ROWS * COLUMNS - 1, COLUMNS + 1
LEARNERS = "sarsa", "q-learning"
REFERENCE = 23.40, 9.65
"""The mean gap between their returns in 4,000 pairs of runs, and its spread."""


def _cliff() -> FiniteMDP:
    here = np.arange(GOAL + 1)[:, None, None]
    row, column = here // COLUMNS + [[-1], [1], [0], [0]], here % COLUMNS + [[0], [0], [1], [-1]]
    there = row.clip(0, ROWS - 1) * COLUMNS + column.clip(0, COLUMNS - 1)
    falls = (there > START) & (there < GOAL)
    return from_grids(
        GOAL + 1,
        ["up", "down", "right", "left"],
        next_state=np.where(falls, START, there),
        probability=1,
        reward=np.where(falls, -100, -1),
        terminal=there == GOAL,
        start=here.ravel() == START,
    )


# An ε of 0.1 among all four actions is 0.075 among the other three.
RUNS = {
    f"cliff-{learner}": {"model": _cliff(), "learner": learner, "discount": 1, "preset": "paper"}
    | {"actor_step": 0.5, "exploration": 0.075, "keep_episodes": EPISODES, "record": "none"}
    | {"steps": 30_000, "replicas": REPLICAS}
    for learner in LEARNERS
}


def _returns(traces: Traces, learner: str) -> Floats:
    return np.asarray(traces[f"cliff-{learner}"].episode_return[:])


def claims(traces: Traces) -> Iterator[Claim]:
    sarsa, q = (_returns(traces, learner)[400:].mean(axis=0) for learner in LEARNERS)
    text = "SARSA's mean return in episodes 401 to 500, less Q-learning's"
    yield Claim(text, "better", mean(sarsa - q), Range(0), near(*REFERENCE, REPLICAS, 4000, 0.005))
    for learner, printed in (("q-learning", "optimal"), ("sarsa", "longer but safer")):
        policies = traces[f"cliff-{learner}"].final("H").argmax(axis=2)
        shortest = policy_values(_cliff(), 1, policies)[:, START] > -SHORTEST - 0.5
        expected = NEARLY_ALL if learner == "q-learning" else Range(high=0.05)
        text = f"{learner}: share of greedy policies that go along the edge"
        yield Claim(text, printed, share(shortest.astype(float)), expected, expected)


def figure(traces: Traces) -> Figure:
    drawn, (ax,) = style.figure(size=(6.0, 3.8))
    for learner in LEARNERS:
        ax.plot(np.arange(EPISODES) + 1, _returns(traces, learner).mean(axis=1), label=learner)
    ax.axhline(-SHORTEST, label="optimum, with no exploring", **style.REFERENCE)
    ax.set(title="Cliff walking", xlabel="episode", ylabel="mean return", ylim=(-100, 0))
    style.legend(ax, loc="lower right")
    return drawn
