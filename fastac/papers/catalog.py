"""The experiments by name, and by paper."""

from collections.abc import Iterable

from fastac.errors import unknown
from fastac.papers import (
    equation_5,
    exploration_rates,
    figure_2,
    figure_9,
    figure_11,
    figures_4_8,
    growth,
    q_learning,
    remedies,
    table_1,
    td_lambda,
)
from fastac.papers.experiment import Experiment

_PAPERS = {
    "gosavi": (table_1, figure_2, exploration_rates, q_learning, growth, remedies),
    "kimura": (figures_4_8, figure_9, td_lambda, equation_5, figure_11),
}
PAPERS = {paper: [module.EXPERIMENT for module in modules] for paper, modules in _PAPERS.items()}
EXPERIMENTS: dict[str, Experiment] = {e.name: e for each in PAPERS.values() for e in each}


def find(names: Iterable[str]) -> list[Experiment]:
    """The experiments that `names` stand for, each once; all of them if there are no names."""
    meanings = PAPERS | {name: [experiment] for name, experiment in EXPERIMENTS.items()}
    chosen: dict[str, Experiment] = {}
    for name in list(names) or PAPERS:
        if not isinstance(name, str) or name not in meanings:
            raise unknown("experiment", name, meanings)
        chosen |= {experiment.name: experiment for experiment in meanings[name]}
    return list(chosen.values())
