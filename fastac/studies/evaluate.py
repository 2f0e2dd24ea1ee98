"""`fastac evaluate`: what policies earn with learning stopped, by simulation."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.policies import policy_values
from fastac.analysis.given_policy import policy_positions
from fastac.engine import settings
from fastac.engine.simulation import BackendName
from fastac.errors import InputError
from fastac.language.parameters import changed, checked, count
from fastac.language.spaces import Discrete, MultiDiscrete
from fastac.learners.catalog import LearnerSource
from fastac.models import catalog
from fastac.models.catalog import ModelSource
from fastac.models.mdp import FiniteMDP
from fastac.models.task import Task, criterion
from fastac.studies.evaluation import Estimate, Evaluation
from fastac.studies.frozen import RESULTS, Policies, greedy_table
from fastac.studies.policy import read_table
from fastac.trace import reader

NEGLIGIBLE = 1e-6
"""An episode with no time limit is cut once the discount has fallen to this."""
EPISODES, FEWEST, MOST = 10_000, 128, 10**7
"""In all: the default, the least that a long time limit brings it down to, and the limit."""
STEPS = 10**8
EPISODE_STEPS, AVERAGE_STEPS, LONGEST = 1000, 10**5, 10**8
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
    model: ModelSource | None = None,
    learner: LearnerSource | None = None,
    same_code: bool = False,
    backend: BackendName = "cpu",
    threads: int | str | None = None,
    progress: Callable[[int, int], None] | None = None,
    set: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Evaluation:
    """Play each replica's final policy in a trace, or else `policy` on the model `source`.

    policy       an action label for each state (a list, a mapping, a function or a CSV file),
                 or one action for all; `parameters` and `set` then change the model
    episodes     for each policy; by default about 10,000 in all
    time_limit   steps after which an episode is cut; by default the run's, if it had one
    model, learner   the user's own code, if the trace was made with it
    """
    changes = parameters | dict(set or {})
    if policy is None:
        if not isinstance(source, str | os.PathLike | reader.Trace):
            raise InputError("this is not a trace. To play a policy on a model, give `policy` too.")
        if changes or average or discount is not None:
            raise InputError("a trace has its own settings. To change them, give MODEL --policy.")
        task, policies, replicas, diverged = _learned(
            reader.open(source), model, learner, same_code
        )
    else:
        problem = changed(catalog.find(source), changes)
        task = Task(model=problem, discount=criterion(problem, discount, average)).completed(False)
        policies, replicas, diverged = Policies.of_tables(_table(task, policy)[None]), [0], []

    limit = task.time_limit if time_limit is None else checked("time_limit", count(), time_limit)
    wanted = None if episodes is None else checked("episodes", count(2), episodes)
    if wanted and wanted * len(replicas) > MOST:
        raise InputError(f"episodes = {episodes}: the limit is {MOST:,} over all the replicas.")
    key = checked("seed", count(0, 2**128), seed)
    cores = None if threads is None else checked("threads", count(1, 4096), threads)
    how: dict[str, Any] = {"seed": key, "progress": progress, "threads": cores, "backend": backend}

    cut = limit or _horizon(task)
    warm_up = cut // 10 if task.average else 0  # the start would bias a long-run average
    while True:
        budget = min(max(STEPS // cut, FEWEST), FEWEST if task.average else EPISODES)
        each = wanted or max(-(-budget // len(replicas)), 4)
        kept = _play(task, policies, len(replicas), each, cut, warm_up, **how)
        if warm_up and kept["terminated"].any():  # then whole episodes are what it averages over
            warm_up = 0
        # Where steps take varying times, only a trial shows how many the discount needs.
        elif limit or task.average or kept["weight"].mean() <= NEGLIGIBLE:
            break
        elif (cut := 4 * cut) > LONGEST:
            raise InputError("time passes too slowly for the discount to fade. Give --time-limit.")

    if task.average:
        estimates = {"average_reward": Estimate.of(kept["total"], kept["duration"])}
    else:
        estimates = {"discounted_return": Estimate.of(kept["discounted"])}
        if limit or kept["terminated"].any():
            estimates["episode_return"] = Estimate.of(kept["total"])
            estimates["episode_length"] = Estimate.of(kept["length"])
    return Evaluation(
        model=task.model.name,
        discount=None if task.average else task.discount,
        replicas=replicas,
        diverged=diverged,
        episodes=each,
        time_limit=cut,
        share_cut=float(1 - kept["terminated"].mean()),
        exact=_exact(task, policies),
        **estimates,
    )


def _learned(
    trace: reader.Trace, model: Any, learner: Any, same_code: bool
) -> tuple[Task, Policies, Any, Any]:
    sound = np.flatnonzero(trace.diverged_at < 0)
    if not len(sound):
        raise InputError(f"every replica of {trace.name} diverged, so it has no policy.")
    agent: Any = None
    if greedy_table(trace):
        task = settings.restore_task(trace, model, same_code)
    else:
        restored = settings.restore(trace, model, learner, same_code)
        task, agent = restored.task, restored.learner
    policies = Policies.of_learner(trace, task, agent, sound)
    return task, policies, sound.tolist(), np.flatnonzero(trace.diverged_at >= 0).tolist()


def _table(task: Task, policy: Any) -> NDArray[Any]:
    """[state]: action positions."""
    states, actions, available = task.model.states, task.model.actions, task.available
    if not isinstance(states, Discrete) or not isinstance(actions, Discrete):
        raise InputError(
            f"a policy table needs finite states and actions; {task.model.name} lacks them."
        )
    if available is None:
        available = np.broadcast_to(True, (len(states), len(actions)))
    live = np.flatnonzero(available.any(axis=1))
    if isinstance(policy, os.PathLike) or str(policy).lower().endswith(".csv"):
        policy = read_table(policy)
    elif callable(policy):
        policy = {states.item(s): policy(states.item(s)) for s in live.tolist()}
    if isinstance(policy, Mapping):
        policy = {_label(states, s): _label(actions, a) for s, a in policy.items()}
    shape: Any = SimpleNamespace(states=states.labels, actions=actions.labels, available=available)
    table = policy_positions(shape, policy)
    for s in live[~available[live, table[live]]][:1]:
        raise InputError(
            f"action {actions.item(table[s])!r} is not available in state {states.item(s)!r}."
        )
    return table


def _label(space: Discrete, item: Any) -> Any:
    is_cell = isinstance(space, MultiDiscrete) and not isinstance(item, str) and np.iterable(item)
    return f"({' '.join(map(str, item))})" if is_cell else item


def _horizon(task: Task) -> int:
    if task.average:
        return AVERAGE_STEPS
    fading = math.ceil(math.log(NEGLIGIBLE) / math.log(task.discount)) + 1 if task.discount else 1
    return min(max(fading, EPISODE_STEPS if task.model.terminates else 1), LONGEST)


def _play(
    task: Task,
    policies: Policies,
    count: int,
    episodes: int,
    cut: int,
    warm_up: int,
    seed: int,
    progress: Callable[[int, int], None] | None,
    **how: Any,
) -> dict[str, NDArray[np.float64]]:
    """Each of RESULTS as [policy, episode].

    Every copy plays a set number of episodes: a set number of steps would favour short ones.
    """
    copies = min(-(-LANES // count), episodes)
    each = -(-episodes // copies)
    task = changed(task, {"restart": 0, "time_limit": cut, "keep_episodes": 0})
    loop = policies.simulation(task, seed, copies, each, warm_up, **how)
    block = 64
    while loop["episodes"].min() < each:
        loop.advance(loop.done + block, waiting=lambda: None)
        taken = loop.done - policies.step
        block = min(taken // 2 + 1, max(2 * 10**7 // loop.replicas, 1))
        if progress and taken * loop.replicas > 10**7:
            progress(int(np.minimum(loop["episodes"], each).sum()), each * loop.replicas)
    results = loop["learner.results"][:, :each].reshape(count, -1, len(RESULTS))
    return dict(zip(RESULTS, np.moveaxis(results[:, :episodes], -1, 0), strict=True))


def _exact(task: Task, policies: Policies) -> NDArray[np.float64] | None:
    """[policy]: the value of the start distribution, or the gain, with no time limit."""
    if (mdp := task.mdp) is None:
        return None
    if policies.tables is not None:
        values = policy_values(mdp, task.discount, policies.tables)
    elif (chances := policies.chances(task.model.states, task.model.actions)) is not None:
        only = np.zeros((1, len(mdp.states)), int)
        values = np.vstack([policy_values(_mixed(mdp, c), task.discount, only) for c in chances])
    else:
        return None
    start = mdp.start * mdp.available.any(axis=1)
    return np.asarray(values @ start / start.sum())


def _mixed(mdp: FiniteMDP, chances: NDArray[np.float64]) -> FiniteMDP:
    """The model whose one action is to draw an action with these chances."""
    return dataclasses.replace(
        mdp,
        actions=mdp.actions[:1],
        first=mdp.first[:: len(mdp.actions)],
        probability=mdp.probability * np.repeat(chances.ravel(), np.diff(mdp.first)),
    )
