"""What each replica's frozen policy earns: the measure of runs that have no exact optimum.

A trace holds no code, so a sweep plays each run while it has the code, and keeps the result in a
file beside the trace.
"""

import contextlib
import hashlib
import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from fastac.analysis.gauges import stored_statistics
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measures import measures
from fastac.analysis.measuring import Measure
from fastac.analysis.statistic_measures import by_group, readings
from fastac.engine.play.frozen import Policies, own_code, restored
from fastac.engine.play.playing import Match
from fastac.engine.simulation import BackendName, Failure
from fastac.errors import InputError
from fastac.files import writing
from fastac.kernels.primitives import Floats
from fastac.learners import roster as learners
from fastac.models import catalog as models
from fastac.models.task import Task
from fastac.studies import index
from fastac.trace.reader import Trace

NAME = "frozen_result"
RULES = 1
"""Raise it when the way of playing changes, so that kept results are not mixed with new ones."""
FEWEST, USUAL, MOST = 4, 32, 256
"""Episodes for each replica: if they are very long, after a short run, and after a long one."""
USUAL_STEPS = 160_000
"""For each replica, the most that the usual number of episodes may take."""
DRIFT_LEVEL = 1e-4
"""A study has many runs, and each is a chance of a false alarm."""


class Earned(NamedTuple):
    values: Floats
    """[replica]: what the criterion measures; -inf if it diverged in learning."""
    drifts: bool = False
    error: str | None = None
    """Why the policies could not be played, if they could not."""
    statistics: Mapping[str, Floats] = MappingProxyType({})
    """[replica]: each measure of the model's statistics; NaN if it diverged."""

    def of(self, measure: Measure) -> Floats:
        kept = measure.compute
        assert isinstance(kept, _AtTheEnd)
        lacking = np.full(len(self.values), math.nan)
        return (
            self.values if kept.name == NAME else self.statistics.get(kept.name, lacking)
        ).copy()


@dataclass(frozen=True)
class _AtTheEnd:
    """In the place of a measure's `compute`."""

    name: str

    def __call__(self, rows: Any, replicas: int) -> Floats:
        raise InputError(f"{self.name} is known only at the end of a run.")


def offered(run: LearningRun) -> dict[str, Measure]:
    """All of a run's measures, with those for which its policies have to be played."""
    played = () if run.trace.is_simulation or run.predicts else _own(run.trace)
    return measures(run) | {measure.name: measure for measure in played}


def _own(trace: Trace) -> Iterator[Measure]:
    def at_the_end(name: str, title: str, better: bool | None, worst: float) -> Measure:
        return Measure(name, title, better, worst, NAME, _AtTheEnd(name), history=0)

    names = {None: "average reward", 1: "total reward"}
    what = names.get(trace.settings["discount"], "discounted return")
    yield at_the_end(NAME, f"{what} of the frozen policy", True, -math.inf)
    taken = measures(trace, solve=False)
    for statistic, observed in stored_statistics(trace).items():
        for name, title, _ in readings(statistic, observed):
            if name not in taken:
                yield at_the_end(name, f"{title} under the frozen policy", None, math.nan)


def is_worth_keeping(trace: Trace) -> bool:
    """Not if it has an exact optimum to be ranked by, and can be played at any time anyway."""
    exact = trace.settings["model"]["tables"] or LearningRun(trace).is_regulator
    return not trace.is_simulation and (not exact or bool(own_code(trace)))


def play(
    trace: Trace,
    task: Task,
    learner: Any,
    threads: int | None = None,
    backend: BackendName = "cpu",
    progress: Callable[[int, int], None] | None = None,
) -> Earned:
    """Replica r meets the same random numbers in every run with this seed."""
    sound, lost = trace.diverged_at < 0, np.full(trace.replicas, -math.inf)
    if not sound.any():
        return Earned(lost)
    # A sound policy stands in for each that diverged, so that the others keep their places.
    which = np.where(sound, np.arange(trace.replicas), sound.argmax())
    policies = Policies.of_learner(trace, task, learner, which)
    copies = 2 if task.average else FEWEST

    def episodes(cut: int, ending: bool) -> int:
        """Few will do: the comparison is across replicas, which average out the noise."""
        least = USUAL if ending else min(max(USUAL_STEPS // cut, copies), USUAL)
        return min(max(trace.steps // (4 * cut), least), MOST)

    seed = trace.settings["seed"]
    match = Match(task, policies, copies, seed, threads, backend, progress, DRIFT_LEVEL)
    try:
        kept, _, drift, _, endless, statistics = match.play(task.time_limit, episodes)
    except Failure as error:
        return Earned(lost, error=f"its frozen policy could not be played: {error}")
    with np.errstate(all="ignore"):  # no time may pass, and a runaway may overflow
        rate = kept["total"].sum(axis=1) / kept["duration"].sum(axis=1)
        values = rate if task.average else kept["discounted"].mean(axis=1)
    pooled = {name: by_group(own, trace.replicas) for name, own in statistics().items()}
    measured = {
        name: np.where(sound, read(own), math.nan)
        for statistic, own in pooled.items()
        for name, _, read in readings(statistic, own)
    }
    return Earned(np.where(sound, values, lost), bool(drift or endless), None, measured)


def beside(path: Path) -> Path:
    return path.with_suffix(".frozen.json")


def _seal(trace: Trace, content: Any) -> str:
    """It fits only these numbers, and only the run and the checkpoint that they came from."""
    header = trace.checkpoint([])[1]
    origin = [RULES, index.identity(trace.settings), int(header.step), int(header.checksum)]
    return hashlib.sha256(json.dumps([origin, content]).encode()).hexdigest()


def keep(trace: Trace, earned: Earned) -> None:
    assert trace.path
    # As text, because JSON has no infinity.
    texts = {name: [*map(repr, own.tolist())] for name, own in earned.statistics.items()}
    content = earned._asdict() | {
        "values": [*map(repr, earned.values.tolist())],
        "statistics": texts,
    }
    with writing(beside(trace.path), overwrite=True) as draft:
        draft.write_text(json.dumps(content | {"seal": _seal(trace, content)}) + "\n")


def kept(trace: Trace) -> Earned | None:
    """None if there is no such file, or it is damaged, or it belongs to another run."""
    with contextlib.suppress(OSError, ValueError):
        content = json.loads(beside(trace.path).read_bytes()) if trace.path else None
        if isinstance(content, dict) and content.pop("seal", None) == _seal(trace, content):
            own = {name: np.array(x, float) for name, x in content.get("statistics", {}).items()}
            values = np.array(content["values"], float)
            return Earned(values, content["drifts"], content["error"], own)
    return None


class Supplied(NamedTuple):
    """The user's models and learners, among which each trace finds its own."""

    models: Sequence[Any] = ()
    learners: Sequence[Any] = ()
    same_code: bool = False


def earned(trace: Trace, code: Supplied) -> Earned:
    """As a sweep kept it, or else played now."""
    needed = own_code(trace)
    given = {"model": code.models, "learner": code.learners}
    missing = [kind for kind in needed if not given[kind]]
    if (found := kept(trace)) and (missing or not found.error):
        return found
    if missing:
        names = " and ".join(f"{kind}, {trace.settings[kind]['name']}" for kind in missing)
        options = " ".join(f"--{kind} FILE.py:NAME" for kind in missing)
        raise InputError(
            f"to be ranked, the frozen policies of {trace.name} must be played. It was made with "
            f"your own {names}, and a trace holds no code. Give it again with {options}, or run "
            "its sweep again, or choose another --measure."
        )

    own_models = _named(trace, "model", code.models, models.find)
    own_learners = _named(trace, "learner", code.learners, learners.find)
    candidates = [*itertools.product(own_models, own_learners)]
    return play(trace, *_first(lambda c: restored(trace, c[0], c[1], code.same_code), candidates))


def _named(trace: Trace, kind: str, given: Sequence[Any], find: Callable[[Any], Any]) -> list[Any]:
    """By name, so that --same-code never lets one class play for another."""
    about = trace.settings[kind]
    if kind not in own_code(trace):
        return [None]
    if named := [found for found in map(find, given) if found.name == about["name"]]:
        return named
    raise InputError(
        f"{trace.name} was made with the {kind} {about['name']}. Add it with --{kind}."
    )


def _first(restore: Callable[[Any], Any], candidates: list[Any]) -> Any:
    """With the first candidate that is not refused."""
    for candidate in candidates[:-1]:
        with contextlib.suppress(InputError):
            return restore(candidate)
    return restore(candidates[-1])
