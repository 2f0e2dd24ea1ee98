"""TD(λ) on the random walk of 19 states: Sutton and Barto's Figure 12.6."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.statistics import mean
from fastac.kernels.primitives import Floats
from fastac.language.compiled import Array
from fastac.language.rng import Rng
from fastac.learners.learner import Transition
from fastac.learners.prediction import TD
from fastac.papers.experiment import Claim, Range, Traces, near
from fastac.reports import style

QUESTION = "Does TD(λ) learn fastest with a λ between 0 and 1?"
SIZE, EPISODES, REPLICAS = 19, 10, 400
STEP_SIZES = {
    0: (0.2, 0.4, 0.6, 0.8, 1),
    0.4: (0.2, 0.4, 0.6, 0.8),
    0.8: (0.1, 0.2, 0.3, 0.4, 0.6),
    0.95: (0.03, 0.06, 0.1, 0.2),
    1: (0.005, 0.01, 0.02, 0.04),
}
REFERENCE = {0: (0.0831, 0.054), 1: (0.238, 0.061)}
"""The mean gap in 10,000 pairs of runs, and its spread."""


class Scored(TD):
    """It keeps the mean, over its first episodes, of the root mean square error as each ends."""

    ended: int = Array(integer=True)
    score: float = Array(record=True)

    def end(self, t: Transition, rng: Rng) -> None:
        if self.ended < EPISODES:
            errors = self.critic.weights[:, 0] - (np.arange(1, SIZE + 1) * 2 / (SIZE + 1) - 1)
            self.score += np.sqrt(np.mean(errors**2)) / EPISODES
        self.ended += 1


RUNS = {
    f"random-walk-{decay}-{step}": {"model": "random-walk", "size": SIZE, "left_reward": -1}
    | {"learner": Scored, "trace_decay": decay, "critic_step": step, "keep_episodes": 0}
    | {"steps": 4000, "replicas": REPLICAS, "record": "none", "every": 4000}
    for decay, steps in STEP_SIZES.items()
    for step in steps
}


def _scores(traces: Traces, decay: float) -> Floats:
    """[step size, replica]"""
    return np.array([traces[f"random-walk-{decay}-{step}"].score[-1] for step in STEP_SIZES[decay]])


def claims(traces: Traces) -> Iterator[Claim]:
    def best(decay: float) -> Floats:
        return min(_scores(traces, decay), key=np.mean)

    for decay, reference in REFERENCE.items():
        yield Claim(
            f"At their best step sizes, λ = {decay} has this much more error than λ = 0.8",
            "worse",
            mean(best(decay) - best(0.8)),
            Range(0),
            near(*reference, REPLICAS, 10_000, 0.003),
        )


def figure(traces: Traces) -> Figure:
    drawn, (ax,) = style.figure(size=(6.0, 3.8))
    for decay, steps in STEP_SIZES.items():
        style.band(ax, steps, _scores(traces, decay), f"λ = {decay}", marker="o", markersize=3)
    ax.set(
        title=f"TD(λ) on a random walk of {SIZE} states",
        xlabel="step size",
        ylabel=f"RMS error over the first {EPISODES} episodes",
        ylim=(0.2, 0.6),
    )
    style.legend(ax, loc="upper right")
    return drawn
