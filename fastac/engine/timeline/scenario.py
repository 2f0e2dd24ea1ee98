"""Everything that decides a simulation's result, from what a user gave or what a trace holds."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastac.analysis.simulated_run import marks
from fastac.engine import settings
from fastac.engine.identity import hash_of_code
from fastac.engine.play.ways import at_random
from fastac.engine.settings import MAX_REPLICAS, Settings, stands_alone
from fastac.engine.simulation import checked_seed
from fastac.engine.timeline import choosers
from fastac.engine.timeline.choosers import Chooser
from fastac.engine.timeline.course import Course, EventCourse, Onlooker, StepCourse
from fastac.engine.timeline.timekeeper import STEPS, Timekeeper
from fastac.errors import InputError, unknown
from fastac.language.component import prepared
from fastac.language.parameters import checked, count, meanings, real, values_of
from fastac.language.spaces import Discrete
from fastac.models.events.event_model import EventModel
from fastac.models.heuristics import RANDOM, rules_of
from fastac.models.mdp import FiniteMDP
from fastac.models.model import Model
from fastac.models.outside.environment import Environment
from fastac.models.tabular import Tabular, is_table
from fastac.models.task import Task
from fastac.trace.format import model_digest
from fastac.trace.reader import Trace
from fastac.trace.recording import Recording

LONGEST = 1e15
_NO_EPISODES: Any = {"restart": 0.0, "time_limit": 0, "keep_episodes": 0}


class Undiscounted(Task):
    """Its episodes may end, and a simulator's tables are never built."""

    @cached_property
    def mdp(self) -> FiniteMDP | None:
        return self.model.mdp if isinstance(self.model, Tabular) else None

    def require_no_end(self, mdp: FiniteMDP) -> None:
        pass


def has_decisions(model: Model) -> bool:
    return not isinstance(model, EventModel) or model._decides


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenario(Settings):
    """Its `task` is a Course, which holds the user's model as `base`."""

    base: Task
    chooser: Chooser
    until: float
    warm_up: float

    @classmethod
    def of(
        cls, base: Task, chooser: Chooser, until: float, warm_up: float, *sizes: int, **more: Any
    ) -> "Scenario":
        times, warm = marks(until, warm_up)
        kind: Any = EventCourse if isinstance(base.model, EventModel) else StepCourse
        # With no policy, a model that has decisions has only one action.
        make_way = (
            partial(chooser.make_way or at_random, base) if has_decisions(base.model) else None
        )
        course = kind(base=base, make_way=make_way, marks=times, warm=warm)
        task = Task(model=course, discount=1.0, average=True, **_NO_EPISODES)
        own: Any = {"base": base, "chooser": chooser, "until": until, "warm_up": warm_up}
        own |= {"replicas": sizes[0], "seed": sizes[1], "recording": Recording(every=STEPS)}
        return cls(task=task, learner=Onlooker(), steps=STEPS, **own, **more)

    @property
    def work(self) -> int:
        return math.ceil(self.until)

    @property
    def tables(self) -> FiniteMDP | None:
        return self.base.mdp if is_table(self.base.model) else None

    def set_up(
        self, threads: int | None, lanes: int | None, backend: str, old: Trace | None = None
    ) -> tuple[Timekeeper, FiniteMDP | None]:
        how: Any = {"threads": threads, "lanes": lanes, "steps": self.work, "backend": backend}
        loop = Timekeeper(self.task, self.replicas, self.seed, self.chooser.arrays, **how)
        return loop, self.tables

    @property
    def code(self) -> dict[str, Any]:
        rule = self.chooser.rule if self.chooser.is_apart else None
        return {"model": self.base.model, "policy": rule, "learner": self.chooser.learner}

    def fingerprint(self, kind: str) -> str | None:
        if kind == "learner":
            return self.chooser.described(self.base)["code"]
        model, reads = self.base.model, self.chooser.reads()
        own = [self.chooser.name] if self.chooser.rule and not self.chooser.is_apart else []
        spaces = repr((model.states, model.actions)) if has_decisions(model) else None
        return hash_of_code(model, self.base, spaces, [*own, *sorted(reads), "available"])

    @cached_property
    def description(self) -> dict[str, Any]:
        model, tables = self.base.model, self.tables
        course: Any = prepared(self.task.model, self.task)
        assert isinstance(course, Course)
        return {
            "model": {
                "name": model.name,
                "parameters": values_of(model),
                "set": list(self.changed.get("model", ())),
                "code": None if stands_alone(self.base) else self.fingerprint("model"),
                "tables": tables and model_digest(tables),
                **{"tabular": bool(tables), "states": 1, "actions": 1, "reward_bound": None},
            },
            "learner": self.chooser.described(self.base),
            "policy": {"kind": self.chooser.kind} | self.chooser.origin,
            **{"until": self.until, "warm_up": self.warm_up, "statistics": course.statistics()},
            **(_NO_EPISODES | {"time_limit": self.base.time_limit}),
            **{"discount": None, "preset": None, "steps": self.steps},
            **{"replicas": self.replicas, "seed": self.seed},
            "recording": values_of(self.recording),
        }


def times(until: Any, warm_up: Any) -> tuple[float, float]:
    if until is None:
        raise InputError("give the simulated time to run to, with --until T.")
    end = checked("until", real(0, LONGEST, above=True), until)
    start = checked("warm_up", real(0), warm_up)
    if not np.all(np.diff(marks(end, start)[0], prepend=0.0) > 0):
        raise InputError(
            f"warm_up = {warm_up} leaves no time before until = {until}. The warm-up is the first "
            "part of that time."
        )
    return end, start


def sizes(replicas: Any, seed: Any) -> tuple[int, int]:
    size = checked("replicas", count(1, MAX_REPLICAS), replicas)
    return size, checked_seed(seed)


def settable(model: Model, rule: Any) -> dict[str, list[str]]:
    own = [*meanings(rule)] if rule else []
    return {"policy": own, "model": [*meanings(model)], "task": ["time_limit"]}


def shared_out(changes: Mapping[str, Any], model: Model, rule: Any) -> dict[str, dict[str, Any]]:
    """Each change by its owner, whose name may also stand before it, as in "policy.level"."""
    names = settable(model, rule)
    shares: dict[str, dict[str, Any]] = {owner: {} for owner in names}
    for key, value in changes.items():
        prefix, _, name = key.rpartition(".")
        found = [owner for owner in names if name in names[owner] and prefix in ("", owner)]
        if not found:
            slips = difflib.get_close_matches(key, {"until", "warm_up", "replicas", "seed"} - {key})
            raise unknown("parameter", key, [*(n for own in names.values() for n in own), *slips])
        if found[:2] == ["policy", "model"]:
            raise InputError(f"{name} is ambiguous: say policy.{name} or model.{name}.")
        shares[found[0]][name] = value
    return shares


def undiscounted(model: Model, chooser: Chooser, time_limit: Any = None) -> Task:
    """A learned policy's episodes are cut as they were in learning."""
    if isinstance(model, Environment):
        raise InputError(f"{model.name} is an outside environment. Play it with fastac evaluate.")
    learned = chooser.origin.get("horizon") or chooser.origin.get("time_limit")
    limit = checked("time_limit", count(), time_limit or 0)
    if (horizon := chooser.origin.get("horizon")) and time_limit is not None:
        limit = min(limit or horizon, horizon)
    if time_limit is None:
        limit = learned or model.default_time_limit
    if limit and not has_decisions(model):
        raise InputError(f"a time_limit counts decisions, and {model.name} makes none.")
    return Undiscounted(model=model, discount=1.0, average=True, time_limit=limit)


def check_policy(model: Model, is_given: bool) -> None:
    if is_given and not has_decisions(model):
        raise InputError(f"{model.name} makes no decisions, so it takes no policy.")
    if has_decisions(model) and not (is_given or has_one_action(model)):
        raise InputError(
            f"{model.name} makes decisions, so it needs --policy: "
            f"{', '.join([*rules_of(model), RANDOM])}, a rule as FILE.py:NAME, a table, or a trace."
        )


def has_one_action(model: Model) -> bool:
    return isinstance(model.actions, Discrete) and model.actions.size == 1


def restore_scenario(
    trace: Trace, model: Any, policy: Any, learner: Any, same_code: bool
) -> Scenario:
    """A simulation's own settings. The user's code has to be given again, unchanged."""
    stored, problem = trace.settings, settings.restore_model(trace, model, same_code)
    chooser = choosers.as_stored(trace, problem, policy, learner, same_code)
    base = undiscounted(problem, chooser, stored["time_limit"])
    settings.refuse_swaps(trace, base, model, None)
    span = times(stored["until"], stored["warm_up"])
    found = Scenario.of(base, chooser, *span, trace.replicas, stored["seed"])
    for kind, noun in (("learner", "policy"), ("model", "model")):
        about = stored[kind]
        known = [about["code"], *(stretch.get(kind) for stretch in trace.stretches)]
        now = values_of(chooser.rule) if kind == "learner" and chooser.rule else None
        is_other = about["code"] and found.fingerprint(kind) not in known
        if not same_code and (is_other or now not in (None, about["parameters"])):
            raise settings.has_changed(noun, about, trace)
    return found


def own_parts(stored: Mapping[str, Any]) -> dict[str, Any]:
    """What a run or a simulation records of each part that may be the user's code."""
    if (policy := stored.get("policy")) is None:
        return {kind: stored[kind] for kind in ("model", "learner")}
    learned = {} if policy.get("is_table", True) else {"learner": policy["learner"]}
    return {"model": stored["model"], "policy": stored["learner"]} | learned
