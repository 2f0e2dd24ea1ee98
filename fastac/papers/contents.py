"""The experiments by name, and by paper."""

from collections.abc import Iterable

from fastac.errors import unknown
from fastac.papers import (
    actor_growth,
    baird,
    cliff,
    doubling,
    equation_5,
    exploration_rates,
    figure_2,
    figure_9,
    figure_11,
    figures_4_8,
    linear_bounded,
    q_learning,
    random_walk,
    remedies,
    table_1,
    td_lambda,
)
from fastac.papers.experiment import Experiment

PAPERS: dict[str, dict[str, Experiment]] = {
    "gosavi": {
        "table-1": table_1,
        "figure-2": figure_2,
        "exploration": exploration_rates,
        "q-learning": q_learning,
        "growth": actor_growth,
        "classical": remedies,
        "linear": linear_bounded,
    },
    "kimura": {
        "figures-4-8": figures_4_8,
        "figure-9": figure_9,
        "td-lambda": td_lambda,
        "equation-5": equation_5,
        "figure-11": figure_11,
    },
    "sutton": {"baird": baird, "w-2w": doubling, "random-walk": random_walk, "cliff": cliff},
}
EXPERIMENTS = {name: each for paper in PAPERS.values() for name, each in paper.items()}


def find(names: Iterable[str]) -> dict[str, Experiment]:
    """The experiments that `names` stand for, each once; all of them if there are no names."""
    meanings = PAPERS | {name: {name: experiment} for name, experiment in EXPERIMENTS.items()}
    chosen: dict[str, Experiment] = {}
    for name in list(names) or PAPERS:
        if not isinstance(name, str) or name not in meanings:
            raise unknown("experiment", name, meanings)
        chosen |= meanings[name]
    return chosen
