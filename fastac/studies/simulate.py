"""`fastac simulate`: a model's statistics under a fixed policy, with intervals across replicas."""

import warnings
from collections.abc import Mapping
from typing import Any

from fastac.engine import commands
from fastac.engine.driver import Progress
from fastac.engine.settings import REPLICAS
from fastac.engine.simulation import BackendName
from fastac.files import PathLike, spare
from fastac.learners.roster import LearnerSource
from fastac.models.catalog import ModelSource
from fastac.reports.simulated import Simulated, UnsettledWarning
from fastac.studies.scenarios import as_trace, compose
from fastac.trace.reader import Trace


def simulate(
    source: ModelSource | Trace,
    policy: Any = None,
    *,
    until: float | str | None = None,
    warm_up: float | str = 0,
    replicas: float | str = REPLICAS,
    seed: int | str = 0,
    set: Mapping[str, object] | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    model: ModelSource | None = None,
    learner: LearnerSource | None = None,
    same_code: bool = False,
    threads: int | None = None,
    backend: BackendName = "cpu",
    progress: Progress | None = None,
    **parameters: object,
) -> Simulated:
    """Simulate a model with no learning, and return its statistics with intervals.

    It gives an `UnsettledWarning` if the system has not settled.

    - `source`: a model, as `run` takes one; or a learner's trace, for its model and its policies.
    - `policy`: none, for a model without decisions. Else the name of one of the model's rules;
      `"random"`; a function, a `Rule` or `"FILE.py:NAME"`; a table, as `evaluate` takes one; what
      `fastac.policy` returns; or a learner's trace, whose policies the replicas take in turn.
    - `until`: the simulated time to run to.
    - `warm_up`: the time at which the statistics begin.
    - `replicas`: how many independent copies to simulate.
    - `out`: a trace file to write, from which `resume` can finish a stopped simulation.
    - `parameters`: changes to the model or the rule.
    """
    traces = [found[0] for found in map(as_trace, (source, policy)) if found]
    spare(out, source, policy, model, learner, parameters.get("rewards"), *traces)
    times = {"until": until, "warm_up": warm_up, "replicas": replicas, "seed": seed}
    code = {"model": model, "learner": learner, "same_code": same_code}
    options: dict[str, Any] = parameters | times | code | {"set": set}
    scenario = compose(source, policy, **options)
    how: Any = {"threads": threads, "backend": backend, "progress": progress}
    typed: Any = {"model": model or source, "policy": policy, "learner": learner}
    found = Simulated(commands.start(scenario, out, overwrite=overwrite, **how, **typed), scenario)
    if found.warning:
        warnings.warn(found.warning, UnsettledWarning, stacklevel=2)
    return found
