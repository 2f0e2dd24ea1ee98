"""Choosing a run's best replica, and saying what it earns without the flattery of the choice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastac.analysis.learning_run import CHANCES, LearningRun
from fastac.analysis.target import valuation
from fastac.engine.play.frozen import Policies, greedy, greedy_table, restored
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.reports.text import counted, criterion
from fastac.studies.evaluate import Trial, sound_replicas
from fastac.studies.evaluation import Evaluation

CHOOSING = 2**131
"""Added to the seed, so that no other play meets the episodes that the choice was made on."""


@dataclass(frozen=True, repr=False)
class Best:
    """Which replica `fastac.policy` found best, and what it earns."""

    replica: int
    """Its number."""
    among: int
    """How many replicas it was chosen from."""
    criterion: str
    value: float
    """Its discounted, total or average reward: exact, or else the mean of `evaluation`."""
    evaluation: Evaluation | None = None
    """Its result on episodes that it was not chosen by. There is none where `value` is exact."""

    def __repr__(self) -> str:
        lead = f"Replica {self.replica} is the best of {counted(self.among, 'replica')}"
        if self.evaluation is None:
            return f"{lead}. Its exact result, under {self.criterion}, is {self.value:.6g}."
        return f"{lead}, by one set of episodes. On a fresh set:\n{self.evaluation}"


def best(
    run: LearningRun,
    code: tuple[Any, Any, bool],
    episodes: Any,
    seed: int,
    progress: Callable[[int, int], None] | None,
) -> Best:
    trace, sound = run.trace, sound_replicas(run.trace)
    measure = criterion(trace.settings["discount"], run.horizon)
    if (values := _exact_values(run, sound)) is not None:
        return Best(int(sound[place := _top(values)]), len(sound), measure, float(values[place]))

    task, learner = restored(trace, *code)

    def played(which: Any, seed: int, common: bool) -> Evaluation:
        trial = Trial(task, task, Policies.of_learner(trace, task, learner, which), which.tolist())
        return trial.evaluation(episodes, None, seed, None, "cpu", progress, common)

    if len(chosen := sound) > 1:
        chosen = sound[[_top(played(sound, seed + CHOOSING, True).result.by_replica)]]
    fresh = played(chosen, seed, False)
    if np.isnan(fresh.result.mean):
        raise InputError(f"no replica of {trace.name} is best: their episodes do not all end.")
    return Best(int(chosen[0]), len(sound), measure, fresh.result.mean, fresh)


def _top(values: Floats) -> int:
    """A policy with no total comes last."""
    return int(np.where(np.isnan(values), -np.inf, values).argmax())


def _exact_values(run: LearningRun, which: Any) -> Floats | None:
    """Where the trace holds both the model's tables and the policies themselves."""
    trace = run.trace
    if not (mdp := run.mdp) or (run.total and not mdp.terminal.any()):
        return None
    if table := greedy_table(trace):
        held = np.maximum(greedy(trace, trace.final(table)[which]), 0)
    elif run.softmax and run.actor:
        held = run.chances(trace.final(run.paths[run.actor])[which])
    elif run.draws == 1 and not run.unjudged.any():
        held = trace.final(CHANCES)[which].argmax(axis=-1)
    else:
        return None
    return mdp.from_start(valuation(mdp, run.discount, run.horizon)(held))
