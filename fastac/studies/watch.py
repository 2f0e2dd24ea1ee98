"""`fastac watch`: what one replica of a simulation did, event by event."""

from collections.abc import Mapping
from typing import Any

from fastac.engine.settings import MAX_REPLICAS
from fastac.engine.timeline.scenario import LONGEST, Scenario, own_parts, restore_scenario
from fastac.engine.timeline.witness import Witness
from fastac.errors import InputError
from fastac.language.parameters import checked, count, real
from fastac.learners.roster import LearnerSource
from fastac.models.catalog import ModelSource
from fastac.models.task import switch
from fastac.reports.logbook import Log
from fastac.reports.simulated import Simulated
from fastac.studies import given
from fastac.studies.scenarios import as_trace, compose
from fastac.trace.reader import Trace

FEW_ROWS, MANY_ROWS, MOST_ROWS = 50, 10**4, 10**6
"""The default without an end and with one, and the limit."""


def watch(
    source: ModelSource | Trace | Simulated,
    policy: Any = None,
    *,
    replica: int | str = 0,
    since: float | str = 0,
    until: float | str | None = None,
    rows: float | str | None = None,
    seed: int | str | None = None,
    warm_up: float | str | None = None,
    set: Mapping[str, object] | None = None,
    model: ModelSource | None = None,
    learner: LearnerSource | None = None,
    same_code: bool = False,
    **parameters: object,
) -> Log:
    """List the events, states, actions and rewards of one replica of a simulation.

    - `source`: what `simulate` returned, or its trace. Or else a model, with the `policy`, `seed`,
      `warm_up` and `parameters` that `simulate` takes.
    - `replica`: its number, from 0.
    - `since`, `until`: the simulated times to begin and end at.
    - `rows`: the most to keep. By default 50, or 10,000 if there is an `until`.
    """
    first = checked("since", real(0, LONGEST), since)
    last = LONGEST if until is None else checked("until", real(first, LONGEST, above=True), until)
    usual = FEW_ROWS if until is None else MANY_ROWS
    most = usual if rows is None else checked("rows", count(1, MOST_ROWS), rows)
    changes: dict[str, Any] = parameters | given.mapping("set", set)
    changes |= {k: v for k, v in (("seed", seed), ("warm_up", warm_up)) if v is not None}
    code: Any = {"model": given.code(model), "learner": given.code(learner)}
    code["same_code"] = switch("same_code", same_code)
    trace = (as_trace(source) or [None])[0]
    if trace and trace.is_simulation:
        if changes:
            raise InputError(f"a simulation has its own {next(iter(changes))}. Give the model.")
        scenario = getattr(source, "scenario", None) or _again(trace, policy, **code)
        if first >= scenario.until:
            raise InputError(f"since = {since}: the simulation ends at {scenario.until:,.10g}.")
    else:
        arguments = {name: changes.pop(name) for name in ("seed", "warm_up") if name in changes}
        whole: Any = {"until": LONGEST, "replicas": MAX_REPLICAS, "set": changes}
        scenario = compose(source, policy, **whole, **arguments, **code)
    number = checked("replica", count(0, scenario.replicas - 1), replica)
    return Log(scenario, number, Witness(scenario, number, first, last, most))


def _again(trace: Trace, policy: Any, model: Any, learner: Any, same_code: bool) -> Scenario:
    """A learned policy's arrays are those in the checkpoint, as ours keep nothing as they act."""
    if own_parts(trace.settings).get("learner", {}).get("code"):
        raise InputError(
            f"{trace.name} has your own learner only as it was at the end. Watch the model, with "
            "the --policy and --seed that it was simulated with."
        )
    scenario = restore_scenario(trace, model, policy, learner, same_code)
    if not scenario.chooser.rule:
        paths = [path for path in trace.state_layout if path.startswith("model.way.policy.")]
        for path, values in trace.checkpoint(paths)[2].items():
            scenario.chooser.arrays[path.removeprefix("model.way.policy.")] = values
    return scenario
