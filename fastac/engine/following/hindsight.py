"""Judging a run whose trace lacks its simulator's tables, now that the model is given again."""

from typing import Any

from fastac.analysis.learning_run import LearningRun, with_roles
from fastac.engine.following.judging import tables_for
from fastac.engine.loop import needs_poll
from fastac.engine.play.frozen import restored
from fastac.engine.poll import Moment
from fastac.language.component import prepared
from fastac.language.roles import Role


def with_tables(run: LearningRun, model: Any, learner: Any, same_code: bool) -> LearningRun:
    """The same run, if the model has none."""
    trace = run.trace
    task, agent = restored(trace, model, learner, same_code)
    if not (mdp := tables_for(task, None)):
        return run
    frozen = {}
    if agent and needs_poll(prepared(agent, task), task.judged_by(mdp)):
        _, header, own = trace.checkpoint(
            [p for p in trace.state_layout if p.startswith("learner.")]
        )
        logits = [path for role, path in with_roles(trace) if role is Role.LOGITS]
        seed, finite = trace.settings["seed"], trace.diverged_at < 0
        frozen = Moment(header.step, trace.age, seed, finite, own, logits).frozen(task, agent)
        if not frozen:
            return run
    return LearningRun(trace, mdp, frozen)
