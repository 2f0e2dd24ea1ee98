"""`fastac evaluate`: what policies earn with learning stopped, by simulation."""

import difflib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastac.analysis.confidence import Summary
from fastac.analysis.exact.totals import require_end
from fastac.analysis.target import valuation
from fastac.engine.driver import check_progress
from fastac.engine.following.judging import tables_for
from fastac.engine.periods import over_periods
from fastac.engine.play.frozen import Policies, restored
from fastac.engine.play.intervals import estimates
from fastac.engine.play.playing import Match
from fastac.engine.play.yardsticks import yardstick
from fastac.engine.simulation import BackendName, checked_seed, checked_threads
from fastac.engine.timeline.scenario import shared_out
from fastac.errors import InputError, unknown
from fastac.kernels.primitives import Floats, Integers
from fastac.language.parameters import changed, checked, count, meanings
from fastac.language.spaces import MAX_PAIRS, Discrete
from fastac.learners.roster import LearnerSource
from fastac.models import catalog
from fastac.models.catalog import ModelSource
from fastac.models.heuristics import RANDOM, Rule, rule_in
from fastac.models.model import Model
from fastac.models.outside.environment import Environment
from fastac.models.task import Task, switch
from fastac.reports.given_policy import named_policy, policy_positions
from fastac.studies import given
from fastac.studies.evaluation import Evaluation
from fastac.trace import reader

EPISODES, FEWEST, MOST = 10_000, 128, 10**7
"""In all: the default, the least that a long time limit brings it down to, and the limit."""
STEPS = 10**8
LANES = 32
"""Policies are copied until there are this many, to fill the lanes and the threads."""


def evaluate(
    source: reader.Trace | ModelSource,
    policy: Any = None,
    *,
    episodes: int | str | None = None,
    time_limit: int | str | None = None,
    seed: int | str = 0,
    discount: float | str | None = None,
    average: bool = False,
    horizon: object = None,
    model: ModelSource | None = None,
    learner: LearnerSource | None = None,
    same_code: bool = False,
    backend: BackendName = "cpu",
    threads: int | str | None = None,
    progress: Callable[[int, int], None] | None = None,
    set: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Evaluation:
    """Play policies with learning stopped, and say what they earn.

    - `source`: a trace, to play each replica's final policy; or a model, to play `policy` on.
    - `policy`: an action for each state (a list, a mapping, a function or a CSV file), one action
      for all states, a rule as `simulate` takes one, or `"random"`.
    - `episodes`: how many to play for each policy. By default there are about 10,000 in all.
    - `time_limit`: the steps after which an episode is cut. By default it is the run's, if any.
    - `discount`, `average`, `horizon`: what to measure under `policy`, as `run` takes them. A trace
      has its own.
    - `parameters`: changes to the model or the rule, with `policy`.
    """
    model, learner = given.code(model), given.code(learner)
    changes = parameters | given.mapping("set", set)
    check_progress(progress)
    if policy is None:
        if given.is_model(source):
            raise InputError(
                "cannot read a model as a trace. To play a policy on it, give `policy` too "
                "(--policy ACTIONS). To learn one first, use `fastac run`."
            )
        options = [name for name in inspect.signature(evaluate).parameters if name != "parameters"]
        for name in parameters:
            if difflib.get_close_matches(name, options, cutoff=0.8):
                raise unknown("option", name, options)
        if changes or switch("average", average) or not (discount is None and horizon is None):
            raise InputError("a trace has its own settings. To change them, give MODEL --policy.")
        trial = _learned(given.trace(source), model, learner, same_code)
    else:
        if isinstance(source, reader.Trace) or str(source).lower().endswith((".h5", ".hdf5")):
            raise InputError(
                "a trace has its own policies. With --policy, give a model in its place. Your own "
                "code goes under --model and --learner."
            )
        if model is not None or learner is not None:
            raise InputError(
                "--model and --learner are for a trace. With --policy, the model comes first."
            )
        problem = catalog.find(source, changes)
        if found := rule_in(problem, policy, MAX_PAIRS):
            policy = changed(found.rule, _taken_by(found.rule, problem, changes))
        trial = _given(Task.asked(problem, discount, average, horizon, changes), policy)
    key = checked_seed(seed)
    return trial.evaluation(episodes, time_limit, key, threads, backend, progress)


@dataclass(frozen=True)
class Trial:
    task: Task
    playable: Task
    """The same, unless a rule is played."""
    policies: Policies
    replicas: list[int]
    diverged: list[int] = field(default_factory=list)

    def evaluation(
        self,
        episodes: Any,
        time_limit: Any,
        seed: int,
        threads: Any,
        backend: BackendName,
        progress: Callable[[int, int], None] | None,
        common: bool = False,
    ) -> Evaluation:
        """With `common` random numbers the policies are ranked better, and intervals are wrong."""
        task, policies, replicas = self.task, self.policies, self.replicas
        limit = (
            task.time_limit if time_limit is None else checked("time_limit", count(), time_limit)
        )
        if not limit:
            require_end(task)
        wanted = None if episodes is None else checked("episodes", count(2), episodes)
        if wanted and wanted * len(replicas) > MOST:
            raise InputError(f"episodes = {episodes}: the limit is {MOST:,} over all the replicas.")
        cores = checked_threads(threads)

        def episodes_for(cut: int, ending: bool) -> int:
            steps = STEPS // 100 if limit and isinstance(task.source, Environment) else STEPS
            budget = min(max(steps // cut, FEWEST), FEWEST if task.average else EPISODES)
            return wanted or max(-(-budget // len(replicas)), 4)

        copies = -(-LANES // len(replicas))
        match = Match(
            self.playable, policies, copies, seed, cores, backend, progress, common=common
        )
        played, exact = match.play(limit, episodes_for), _exact(self.playable, policies)
        return Evaluation(
            model=task.model.name,
            discount=None if task.average else task.discount,
            horizon=task.horizon,
            replicas=replicas,
            diverged=self.diverged,
            episodes=played.kept["total"].shape[1],
            time_limit=played.cut,
            share_cut=float(1 - played.kept["terminated"].mean()),
            exact=exact,
            drift=played.drift,
            endless=played.endless,
            statistics={name: Summary(own) for name, own in played.statistics().items()},
            **estimates(task, played, bool(limit), exact),
        )


def sound_replicas(trace: reader.Trace) -> Integers:
    if not len(sound := np.flatnonzero(trace.diverged_at < 0)):
        raise InputError(f"every replica of {trace.name} diverged, so it has no policy.")
    return sound


def _learned(trace: reader.Trace, model: Any, learner: Any, same_code: bool) -> Trial:
    sound, diverged = sound_replicas(trace.of_learning()), np.flatnonzero(trace.diverged_at >= 0)
    task, agent = restored(trace, model, learner, same_code)
    policies = Policies.of_learner(trace, task, agent, sound).spelt_out(trace, task, sound)
    return Trial(task, task, policies, sound.tolist(), diverged.tolist())


def _taken_by(rule: Rule, model: Model, changes: dict[str, Any]) -> dict[str, Any]:
    """They are removed from the `changes`."""
    own = {key: changes[key] for key in changes if key.removeprefix("policy.") in meanings(rule)}
    for key in own:
        del changes[key]
    for key in [key for key in changes if key.startswith("model.")]:
        changes[key.removeprefix("model.")] = changes.pop(key)
    return shared_out(own, model, rule)["policy"]


def _given(base: Task, policy: Any) -> Trial:
    actions = base.model.actions
    is_unlisted = isinstance(actions, Discrete) and actions.size > MAX_PAIRS
    is_played = isinstance(policy, Rule) or (is_unlisted and str(policy) == RANDOM)
    if name := policy if is_played else named_policy(base, policy):
        task = over_periods(base).completed()
        return Trial(task, *yardstick(task, name), [0])
    table, task = policy_positions(base, policy), over_periods(base).completed()
    return Trial(task, task, Policies.of_tables(table.reshape(1, -1)), [0])


def _exact(task: Task, policies: Policies) -> Floats | None:
    """[policy]: the value of the start distribution, or the gain, with no time limit."""
    chances = policies.chances(task.model.states, task.model.actions)
    if (held := policies.tables if chances is None else chances) is None:
        return None
    if not (mdp := task.mdp or tables_for(task)) or (task.total and not mdp.terminal.any()):
        return None
    return mdp.from_start(valuation(mdp, task.discount, task.horizon)(held))
