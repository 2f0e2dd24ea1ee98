"""The interface of an algorithm, for built-in learners and users' own alike."""

import dataclasses
from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from fastac.errors import InputError
from fastac.language.component import Component, declared
from fastac.language.formula import Formula
from fastac.language.parameters import changed, count, meanings, parameter
from fastac.language.rng import Rng
from fastac.language.roles import Bounds
from fastac.learners.parts.averages import RunningMean, running_means
from fastac.models.task import Task

TABLES = "defaults", "average_defaults", "total_defaults", "feature_defaults", "paper"
NO_COUNTS = ("k", "discount")
"""What a schedule may use in a learner that counts no visits."""


class Transition(NamedTuple):
    """One step of the model, as a learner's `update` is told of it."""

    state: Any
    """Where the action was taken: a position among finite states, or a tuple of floats."""
    action: Any
    """What `act` returned."""
    reward: float
    """What the step earned."""
    elapsed: float
    """The time that the step took. It is 1 in a model that gives no times."""
    next_state: Any
    """Where the step led, even if the next episode will begin somewhere else."""
    terminated: bool
    """Whether the model ended the episode, so that nothing more can be earned."""
    discount: float
    """What the next state's value is worth now: discount**elapsed, or 0 after termination."""
    truncated: bool = False
    """Whether a time limit or a restart ends the episode here. The next state keeps its value."""


def _names(given: Any) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise ValueError("must be the names of arrays, such as v or J,H")
    return tuple(name.strip() for name in names)


class Learner(Component):
    """The base of every learning algorithm.

    A subclass declares what it learns as `Array`s, and gives at least `act` and `update`. Those
    are compiled, as are `start`, `begin` and `end`. A parameter that is left at None is filled in
    from the dictionaries of defaults, each of which adds to its parent class's.
    """

    mean_of: tuple[str, ...] | None = parameter(
        None, "arrays whose running means to record too, as mean_NAME; auto: none", _names
    )
    mean_after: int | None = parameter(None, "steps that those means leave out; auto: 0", count())
    _means: tuple[RunningMean, ...] = declared()

    defaults: ClassVar[dict[str, Any]] = {}
    """Values, by name, for the parameters that a run does not set."""
    average_defaults: ClassVar[dict[str, Any]] = {}
    """What differs from `defaults` under the average-reward criterion."""
    total_defaults: ClassVar[dict[str, Any]] = {}
    """What differs from `defaults` under total reward, which is a discount of 1."""
    paper: ClassVar[dict[str, Any]] = {}
    """What differs from `defaults` under `--preset paper`: the settings as published."""
    bounds: ClassVar[Bounds | None] = None
    """A bound on its arrays, for `inspect` to check. A subclass does not inherit the claim."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        withdrawn = {field.name for field in dataclasses.fields(cls) if not field.repr}
        for table in (name for name in TABLES if hasattr(cls, name)):
            tables = (vars(parent).get(table, {}) for parent in reversed(cls.__mro__))
            merged = {k: v for own in tables for k, v in own.items() if k not in withdrawn}
            setattr(cls, table, merged)

    def automatic(self, task: Task) -> dict[str, Any]:
        """Return defaults that depend on the task, or raise `InputError` if it does not suit."""
        return {}

    def restarts(self, task: Task) -> dict[str, float]:
        """Return defaults for the run's `restart`, `restart_fading` and `revisit`."""
        return {}

    def start(self, rng: Rng) -> None:
        """Called once, before the first step, for instance to draw random first weights."""

    def begin(self, state: Any) -> None:
        """Called at the start of each episode, for instance to clear a trace."""

    @abstractmethod
    def act(self, state: Any, rng: Rng) -> Any:
        """Return the action to take: a position among finite actions, or a tuple of floats."""

    @abstractmethod
    def update(self, t: Transition, rng: Rng) -> None:
        """Learn from `t`, the `Transition` of the step that the model has just taken."""

    def end(self, t: Transition, rng: Rng) -> None:
        """Called after the `update` of an episode's last step, with the same `t`."""

    def _suited(
        self, task: Task, tuned: dict[str, Any], paper: bool
    ) -> tuple[Self, dict[str, Any]]:
        """With any files read; and the settings that the model offers, or better ones."""
        return self, tuned

    def _learn(self, t: Transition, rng: Rng) -> None:
        """What the loop calls."""
        self._attend(t, rng)
        for mean in self._means:
            mean.note(self)

    def _attend(self, t: Transition, rng: Rng) -> None:
        """`update`, and any chores that a variant should not have to do."""
        self.update(t, rng)

    def _finish(self, task: Task) -> None:
        if self.mean_after and not self.mean_of:
            raise InputError("mean_after needs mean_of, which names the arrays to average.")
        self._means = (
            running_means(self, self.mean_of, self.mean_after or 0) if self.mean_of else ()
        )


L = TypeVar("L", bound=Learner)


def completed(learner: L, task: Task, paper: bool) -> L:
    """With a value for whatever was not set."""
    tuned: dict[str, Any] = {}
    for cls in reversed(type(learner).__mro__):  # a variant inherits its parent's tuning
        tuned |= task.tuning(vars(cls).get("name", ""), paper)
    learner, tuned = learner._suited(task, tuned, paper)
    settings = learner.automatic(task)
    settings |= {name: value for name, value in learner.defaults.items() if value is not None}
    settings |= learner.average_defaults if task.average else {}
    settings |= learner.total_defaults if task.total else {}
    settings |= learner.paper if paper else {}
    settings |= tuned
    return changed(
        learner, {k: v for k, v in settings.items() if getattr(learner, k, None) is None}
    )


def fading_restarts(task: Task) -> dict[str, float]:
    """They end what an early policy gets stuck in, such as a queue that grows without limit.

    At first they would keep a run from the end of a long episode, so there they begin rarer.
    """
    if task.horizon or task.time_limit:
        return {}
    chance = 0.01 if task.average else min(max(1 - task.discount, 0.001), 0.01)
    return {"restart": chance, "restart_fading": 7e4}


def claimed_bounds(learner: Learner) -> Bounds | None:
    claim = vars(type(learner)).get("bounds")
    return claim if isinstance(claim, Bounds) else None


def formulas(learner: Learner) -> dict[str, Formula]:
    values = {name: getattr(learner, name) for name in meanings(learner)}
    return {name: value for name, value in values.items() if isinstance(value, Formula)}


def check_schedules(learner: Learner, task: Task, steps: int) -> None:
    for name, formula in formulas(learner).items():
        formula.check(name, task.discount, task.choices, steps)
