"""Everything that decides a run's result, from what a user gave or from what a trace holds."""

import dataclasses
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastac.analysis.exact.totals import require_total
from fastac.engine.constants import Constants, constants_of, mentioned, settled
from fastac.engine.following.judging import tables_of_run
from fastac.engine.heritage import origin
from fastac.engine.identity import PREFIX, extent, identity, parent
from fastac.engine.old_identity import can_tell, old_identity
from fastac.engine.periods import over_periods
from fastac.engine.simulation import Simulation, checked_seed
from fastac.errors import InputError, unknown
from fastac.files import PathLike, located
from fastac.language.component import Component
from fastac.language.formula import Formula
from fastac.language.parameters import changed, checked, choice, count, meanings, values_of
from fastac.language.spaces import Box, Discrete, MultiDiscrete, Space
from fastac.learners import roster as learners
from fastac.learners.learner import Learner, check_schedules, claimed_bounds, completed
from fastac.learners.neural import Neural
from fastac.learners.parts import bases
from fastac.models import catalog as models
from fastac.models.mdp import FiniteMDP
from fastac.models.model import Model
from fastac.models.outside.environment import Environment
from fastac.models.stages import Stages, Unrolled
from fastac.models.tabular import Loaded, Tabular, is_table
from fastac.models.task import Task, switch
from fastac.trace import reader
from fastac.trace.extras import stored_tables
from fastac.trace.format import model_digest
from fastac.trace.reader import Trace
from fastac.trace.recording import Recording

MAX_REPLICAS = 10**7
STEPS, REPLICAS = 10**6, 16


@dataclass(frozen=True, eq=False)
class Settings:
    task: Task
    learner: Learner
    steps: int
    replicas: int
    seed: int
    recording: Recording
    preset: str | None = None
    changed: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    """For "model" and "learner": the parameters that the user set by name."""
    start: dict[str, Any] | None = None
    """What is recorded of the trace that it starts from, if any."""
    origin: Trace | None = None
    """That trace, which a run no longer needs once it has a checkpoint."""
    constants: Constants | None = None

    def check_schedules(self) -> None:
        age = self.start["age"] if self.start else 0
        with located(f"k goes on from {age:,}, unless you set {origin.AGE}, and " * bool(age)):
            check_schedules(self.learner, self.task, age + self.steps)

    @property
    def work(self) -> int:
        """The total that progress is told."""
        return self.steps

    def set_up(
        self, threads: int | None, lanes: int | None, backend: str, old: Trace | None = None
    ) -> tuple[Simulation, FiniteMDP | None]:
        """Its loop, and the tables that its trace is to hold."""
        if not (task := self.task).mdp:
            found = stored_tables(old) if old else tables_of_run(task, self.description, backend)
            task = task.judged_by(found)
        how = self.replicas, self.seed, threads, lanes, self.steps, backend
        age = self.start["age"] if self.start else None
        return Simulation(task, self.learner, *how, age=age), task.mdp or task.followed

    @property
    def code(self) -> dict[str, Any]:
        """What `resume` has to be given."""
        return {"model": self.task.model, "learner": self.learner}

    def fingerprint(self, kind: str) -> str | None:
        """Of the "model" or the "learner"."""
        return identity(self.task.model if kind == "model" else self.learner, self.task)

    @cached_property
    def description(self) -> dict[str, Any]:
        """As a trace holds them. Equal descriptions give equal traces."""
        task, model, learner = self.task, self.task.model, self.learner
        return {
            "model": {
                "name": model.name,
                "parameters": values_of(task.source),
                "set": list(self.changed.get("model", ())),
                "code": None if stands_alone(task) else identity(model, task),
                "tables": task.mdp and model_digest(task.mdp),
                "tabular": isinstance(model, Tabular),
                "states": extent(model.states),
                "actions": extent(model.actions),
                "reward_bound": task.reward_bound,
                **({} if stands_alone(task) else _outline(task)),
            },
            "learner": {
                "name": learner.name,
                "parameters": values_of(learner),
                "set": list(self.changed.get("learner", ())),
                "code": (None if learners.is_built_in(learner) else identity(learner, task)),
                "bounds": claimed_bounds(learner),
                **({"exploit": True} if hasattr(learner, "exploit") else {}),
                **_grid(learner, model.states),
                **({"network": True} if isinstance(learner, Neural) else {}),
            },
            "discount": None if task.average else task.discount,
            **{name: value for name, value in values_of(task).items() if value is not None},
            **({"start_from": self.start} if self.start else {}),
            **(self.constants._asdict() if self.constants else {}),
            "preset": self.preset,
            "steps": self.steps,
            "replicas": self.replicas,
            "seed": self.seed,
            "recording": values_of(self.recording),
        }


def configure(
    model: Any,
    learner: Any = None,
    *,
    steps: int | float | str = STEPS,
    replicas: int | float | str = REPLICAS,
    seed: int | str = 0,
    discount: float | str | None = None,
    average: bool = False,
    preset: str | None = None,
    start_from: PathLike | Trace | None = None,
    set: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Settings:
    """Check what a user asked for and fill in the rest. See `fastac.run` for the arguments."""
    total = checked("steps", count(1), steps)
    size = checked("replicas", count(1, MAX_REPLICAS), replicas)
    key = checked_seed(seed)
    paper = preset is not None and bool(checked("preset", choice("paper"), preset))
    changes = {name: value for name, value in parameters.items() if value is not None}
    changes |= set or {}
    discount = changes.pop("discount", discount)
    old = None if start_from is None else reader.open(start_from).of_learning()
    age = changes.pop(origin.AGE, None) if old else None

    agent = None if learner is None else learners.find(learner)
    problem = models.find(model, changes, meanings(agent) if agent else ())
    agent = agent or default_learner(problem, changes, paper, old)
    owners = {"model": problem, "learner": agent, "task": Task, "recording": Recording}
    free = mentioned(changes, problem, agent)
    given = {name: changes.pop(name) for name in free if name in changes}
    own = _share_out(changes, learner is not None, free, **owners)
    constants = constants_of(given, owners)
    problem = settled("model", changed(problem, own["model"]), constants, own["model"])
    task = Task.of(problem, discount, average, **own["task"])
    require_total(task)
    task = over_periods(task)
    # An environment says itself when its episodes end.
    task = task.completed(None if paper or isinstance(problem, Environment) else agent.restarts)
    agent = completed(changed(agent, own["learner"]), task, paper)
    agent = settled("learner", agent, constants, own["learner"])
    named = {owner: tuple(sorted(own[owner])) for owner in ("model", "learner")}
    rest = total, size, key, Recording(**own["recording"]), preset, named
    settings = Settings(task, agent, *rest, constants=constants if constants.formulas else None)
    if old:
        start = origin.described(old, settings.description, agent, age)
        settings = dataclasses.replace(settings, start=start, origin=old)
    settings.check_schedules()
    return settings


def default_learner(model: Model, changes: Any, paper: bool, old: Trace | None) -> Learner:
    """When none is named: that of the trace to start from, or else the model's usual one."""
    if old is None:
        return learners.usual(model, changes, paper)
    if (about := old.settings["learner"])["code"]:
        return again("learner", about, old, None)
    return learners.built_in(about["name"])


def _share_out(
    changes: Mapping[str, Any], is_named: bool, constants: list[str], **owners: Any
) -> dict[str, dict[str, Any]]:
    """Give each change to the owner of its name. "model.NAME" settles a name that two have.

    The model keeps a bare name, unless it shares it with a learner that the user has named.
    """
    shares: dict[str, dict[str, Any]] = {owner: {} for owner in owners}
    for key, value in changes.items():
        prefix, _, name = key.rpartition(".")
        found = [o for o in owners if name in meanings(owners[o]) and prefix in ("", o)]
        if "model" in found and not (is_named and "learner" in found):
            found = ["model"]
        if not found:
            settable = (meanings(owners[owner]) for owner in ("learner", "model", "task"))
            raise unknown(
                "parameter", key, [name for names in (*settable, constants) for name in names]
            )
        if len(found) > 1:
            raise InputError(
                f"{name} is ambiguous: say {' or '.join(f'{o}.{name}' for o in found)}."
            )
        shares[found[0]][name] = value
    return shares


def restore_model(trace: Trace, model: Any, same_code: bool) -> Model:
    """With its parameters as they were. Its code is yet to be checked."""
    stored, about = trace.settings, trace.settings["model"]
    if about["code"]:
        model = models.registered(about["name"]) if model is None else model
        problem: Model = again("model", about, trace, model and models.find(model))
        return as_stored(problem, about) if same_code else problem
    if about["tabular"] and trace.mdp and "horizon" in stored:
        return Unrolled(table=trace.mdp, origin=about["name"], periods=stored["horizon"])
    if about["tabular"] and trace.mdp:
        return Loaded(table=trace.mdp, origin=about["name"])
    return changed(models.built_in(about["name"]), about["parameters"])


def task_of_run(model: Model, stored: Mapping[str, Any]) -> Task:
    own = {name: stored.get(name) for name in meanings(Task)}
    return over_periods(Task.of(model, stored["discount"], stored["discount"] is None, **own))


def restore_task(trace: Trace, model: Any = None, same_code: bool = False) -> Task:
    """A trace's task. A user's own model has to be given again, unchanged."""
    same_code = switch("same_code", same_code)
    task = task_of_run(restore_model(trace.of_learning(), model, same_code), trace.settings)
    if (about := trace.settings["model"])["code"] and not same_code:
        _refuse_other("model", about, task.model, task, trace)
    return task


def restore_learner(
    trace: Trace, stored: Mapping[str, Any], task: Task, learner: Any, same_code: bool
) -> Learner:
    """The one that the `stored` settings describe."""
    about = stored["learner"]
    if about["code"]:
        agent: Learner = again("learner", about, trace, learner and learners.find(learner))
    else:
        agent = changed(learners.built_in(about["name"]), about["parameters"])
    # What was left to the defaults is as it was then, whatever they are now.
    unset = (name for name in meanings(parent(agent)) if getattr(agent, name) is None)
    agent = changed(agent, {name: about["parameters"].get(name) for name in unset})
    agent = completed(agent, task, stored["preset"] == "paper")
    if about["code"] and same_code:
        agent = as_stored(agent, about)
    elif about["code"]:
        _refuse_other("learner", about, agent, task, trace)
    return agent


def restore(
    trace: Trace, model: Any = None, learner: Any = None, same_code: bool = False
) -> Settings:
    """A trace's settings. Names in it are looked up among the built-ins, and never imported."""
    stored, task = trace.settings, restore_task(trace, model, same_code)
    agent = restore_learner(trace, stored, task, learner, switch("same_code", same_code))
    recording = changed(Recording(), stored["recording"])
    sizes = trace.steps, trace.replicas, stored["seed"]
    return Settings(task, agent, *sizes, recording, start=stored.get("start_from"))


def refuse_swaps(trace: Trace, task: Task, model: Any, learner: Any) -> None:
    """What a trace holds need not be given again, but nothing else may pass for it."""

    def same_model(about: dict[str, Any]) -> bool:
        if isinstance(found := models.find(model), Loaded) and not about["set"]:
            mdp = over_periods(dataclasses.replace(task, model=found, base=None)).mdp
            return bool(mdp and model_digest(mdp) == about["tables"])
        return bool(found.name == about["name"])

    def same_learner(about: dict[str, Any]) -> bool:
        return bool(learners.find(learner).name == about["name"])

    for kind, given, same in (("model", model, same_model), ("learner", learner, same_learner)):
        about = trace.settings[kind]
        if given is not None and not about["code"] and not same(about):
            raise InputError(
                f"this is not the {kind} that {trace.name} holds, {about['name']}, and a run "
                f"cannot change its {kind}. Leave out --{kind}."
            )


def again(kind: str, about: dict[str, Any], trace: Trace, given: Any) -> Any:
    if given is None:
        raise InputError(
            f"{trace.name} was made with your own {kind}, {about['name']}, and a trace holds no "
            f"code. Give it again with --{kind} FILE.py:NAME."
        )
    if not meanings(given).keys() >= {*about["set"]}:
        raise has_changed(kind, about, trace)
    return changed(given, {name: about["parameters"][name] for name in about["set"]})


def as_stored(component: Any, about: dict[str, Any]) -> Any:
    """The user's word covers the code. A default that has changed since must not alter the run.

    An object that a parameter holds is stored only as text, and cannot be put back.
    """
    stored, changes = about["parameters"], {}
    for name, value in values_of(component).items():
        is_object = isinstance(value, str) and not isinstance(
            getattr(component, name), str | Formula
        )
        if stored.get(name, value) != value and not is_object:
            changes[name] = stored[name]
    return changed(component, changes)


def _refuse_other(kind: str, about: Any, component: Component, task: Task, trace: Trace) -> None:
    known = [stretch[kind] for stretch in trace.stretches if kind in stretch]
    if known and identity(component, task) in known:
        return
    is_old = not about["code"].startswith(PREFIX)
    if is_old and not can_tell(component):
        raise InputError(
            f"{trace.name} was begun by fastac 0.1.0, whose fingerprint of a subclass of "
            f"{parent(component).__name__} cannot be worked out again, so fastac cannot tell "
            f"whether this {kind} is the {about['name']} that made it. If it is, say --same-code."
        )
    if about["code"] != (old_identity if is_old else identity)(component, task):
        raise has_changed(kind, about, trace)


def has_changed(kind: str, about: dict[str, Any], trace: Trace) -> InputError:
    then = trace.versions.get("python", "")
    python = f", or Python has (from {then})" * (
        not then.startswith("{}.{}.".format(*sys.version_info))
    )
    return InputError(
        f"this {kind} is not the {about['name']} that made {trace.name}: its code, its "
        f"parameters or a value it reads has changed{python}. If you are sure that it does the "
        "same, say --same-code."
    )


def _grid(learner: Learner, states: Space) -> dict[str, Any]:
    """What lets analysis work out tiles or Fourier features on finite states."""
    is_recipe = isinstance(getattr(learner, "features", None), str)
    return {"grid": [*bases.sizes(states)]} if is_recipe and isinstance(states, Discrete) else {}


def stands_alone(task: Task) -> bool:
    """Whether a trace is enough to make the model again."""
    return is_table(task.source) or models.is_built_in(task.source)


def _outline(task: Task) -> dict[str, Any]:
    """What lets a policy be used without the user's model."""

    def members(space: Space) -> Any:
        if isinstance(space, MultiDiscrete | Box):
            names = {"names": list(space.names)} if space.names else {}
            return names if isinstance(space, Box) else {"sizes": list(space.sizes), **names}
        if isinstance(space, Stages):
            return {"labels": space.states.labels.tolist(), "periods": space.periods}
        counted = np.array_equal(space.labels, np.arange(len(space)))
        return {} if counted else {"labels": space.labels.tolist()}

    return {
        "members": {"states": members(task.model.states), "actions": members(task.model.actions)},
        "restricted": task.available is not None,
    }


def spaces(trace: Trace) -> tuple[Space, Space]:
    """A trace's states and actions."""
    about = trace.settings["model"]
    if not about["code"]:
        model = restore_task(trace).model
        return model.states, model.actions

    def space(name: str) -> Space:
        size, members = about[name], about["members"][name]
        if isinstance(size, dict):
            edges = (size[edge][0] if size["plain"] else size[edge] for edge in ("low", "high"))
            return Box(*edges, names=members.get("names"))
        if "sizes" in members:
            return MultiDiscrete(members["sizes"], names=members.get("names"))
        own = Discrete(members.get("labels", size))
        return Stages(members["periods"], own) if "periods" in members else own

    return space("states"), space("actions")
