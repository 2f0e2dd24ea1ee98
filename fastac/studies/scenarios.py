"""From what a user asks to simulate, and under which policy, to a Scenario."""

import os
import re
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from fastac.engine import settings
from fastac.engine.timeline import choosers, scenario
from fastac.engine.timeline.choosers import Chooser
from fastac.engine.timeline.scenario import Scenario, Undiscounted
from fastac.errors import InputError
from fastac.language.parameters import changed
from fastac.models import catalog
from fastac.models.heuristics import RANDOM, Rule, rule_in
from fastac.models.model import Model
from fastac.models.task import switch
from fastac.reports.given_policy import named_policy, policy_positions
from fastac.reports.simulated import Simulated
from fastac.studies import given
from fastac.studies.evaluate import sound_replicas
from fastac.studies.policy import Policy
from fastac.studies.policy import policy as learned_policy
from fastac.trace.reader import Trace

TABULATED = 10**6
"""A plain function of the state is compiled if there are more states, and else called for each."""
_TRACE = re.compile(r"(.*\.(?:h5|hdf5))(?::(\w+))?", re.IGNORECASE | re.DOTALL)


def as_trace(source: Any) -> tuple[Trace, str | None] | None:
    """A trace or its file, and the replica that "FILE.h5:3" or "FILE.h5:best" names."""
    if isinstance(source, Trace | Simulated):
        return given.trace(source), None
    found = isinstance(source, str | os.PathLike) and _TRACE.fullmatch(os.fspath(source))
    return (given.trace(found[1]), found[2]) if found else None


def compose(
    source: Any,
    policy: Any = None,
    *,
    until: Any = None,
    warm_up: Any = 0,
    replicas: Any = settings.REPLICAS,
    seed: Any = 0,
    model: Any = None,
    learner: Any = None,
    same_code: bool = False,
    set: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Scenario:
    """See `fastac.simulate` for the arguments."""
    span, sizes = scenario.times(until, warm_up), scenario.sizes(replicas, seed)
    same_code, model = switch("same_code", same_code), given.code(model)
    changes = parameters | given.mapping("set", set)
    if trained := as_trace(source):
        problem = settings.restore_task(trained[0], model, same_code).source
        named = {*trained[0].settings["model"]["set"]}
        policy = source if policy is None else policy
    elif model is not None:
        raise InputError("--model is for a trace. Here the model comes first.")
    else:
        problem, named = catalog.find(source, changes), {*()}
    scenario.check_policy(problem, policy is not None)
    found = None if policy is None else rule_in(problem, policy, TABULATED)
    shares = scenario.shared_out(changes, problem, found and found.rule)
    code = model or problem, given.code(learner), same_code
    problem = changed(problem, shares["model"])
    if found:
        chooser = choosers.by_rule(found, changed(found.rule, shares["policy"]), shares["policy"])
    else:
        chooser = Chooser() if policy is None else _other(problem, policy, *code)
    base = scenario.undiscounted(problem, chooser, shares["task"].get("time_limit"))
    own = {"model": tuple(sorted(named | shares["model"].keys()))}
    return Scenario.of(base, chooser, *span, *sizes, changed=own)


def rule_among(model: Model, policy: Any) -> Rule | None:
    found = scenario.has_decisions(model) and rule_in(model, policy, TABULATED)
    return found.rule if found else None


def _other(problem: Model, policy: Any, model: Any, learner: Any, same_code: bool) -> Chooser:
    trained = as_trace(policy)
    if trained and trained[1] is not None:
        own = model if trained[0].settings["model"]["code"] else None
        code: Any = {"model": own, "learner": learner, "same_code": same_code}
        policy = learned_policy(trained[0], trained[1], **code)
    if isinstance(policy, Policy):
        trace, which, learner = policy.trace, [policy.replica], learner or policy.learner
        name = f"{_named(trace)}:{policy.replica}"
    elif trained:
        trace, name = trained[0].of_learning(), _named(trained[0])
        which = sound_replicas(trace).tolist()
    elif isinstance(policy, str | Integral) and (fixed := choosers.always(problem, str(policy))):
        return fixed
    else:
        task = Undiscounted(model=problem, discount=1.0, average=True)
        if (isinstance(policy, str) and policy == RANDOM) or named_policy(task, policy):
            return choosers.randomly()
        return choosers.by_table(_table_name(policy), policy_positions(task, policy)[0])
    return choosers.by_learning(trace, which, problem, learner, same_code, name)


def _table_name(table: Any) -> str:
    if isinstance(table, str | os.PathLike | int):
        return Path(str(table)).name[:40]
    if isinstance(table, list | tuple) and len(text := ",".join(map(str, table))) <= 40:
        return text
    return str(getattr(table, "__name__", "a table"))


def _named(trace: Trace) -> str:
    return trace.path.name if trace.path else str(trace.settings["learner"]["name"])
