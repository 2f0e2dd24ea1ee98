"""The interface of an algorithm, for built-in learners and users' own alike."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from fastac.kernels import eligibility, loop
from fastac.kernels.parts import Array
from fastac.language.component import Component
from fastac.language.formula import Formula
from fastac.language.parameters import changed, meanings
from fastac.language.spaces import Discrete
from fastac.models.task import Task


class Learner(Component):
    """A subclass declares its state as Arrays, and gives methods that are compiled:

        act(self, state, rng) -> action
        update(self, transition, rng)
        start(self, rng)       optional: once, before the first step
        begin(self, state)     optional: at the start of each episode

    A parameter left at None is filled in from the tables below, which add to the parent's.
    """

    defaults: ClassVar[dict[str, Any]] = {}
    average_defaults: ClassVar[dict[str, Any]] = {}
    """What differs from `defaults` under the average-reward criterion."""
    paper: ClassVar[dict[str, Any]] = {}
    """The printed settings."""

    start: ClassVar[Any] = loop.nothing
    begin: ClassVar[Any] = loop.nothing

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        withdrawn = {field.name for field in dataclasses.fields(cls) if not field.repr}
        for table in ("defaults", "average_defaults", "paper"):
            tables = (vars(parent).get(table, {}) for parent in reversed(cls.__mro__))
            merged = {k: v for own in tables for k, v in own.items() if k not in withdrawn}
            setattr(cls, table, merged)

    def automatic(self, task: Task) -> dict[str, Any]:
        """Defaults that are worked out from the task. Raise InputError if it does not suit."""
        return {}

    def completed(self, task: Task, paper: bool) -> Self:
        """With a value for whatever was not set."""
        settings = self.automatic(task) | self.defaults
        settings |= self.average_defaults if task.average else {}
        settings |= self.paper if paper else {}
        for cls in reversed(type(self).__mro__):  # a variant inherits its parent's tuning
            settings |= task.tuning(vars(cls).get("name", ""), paper)
        return changed(self, {k: v for k, v in settings.items() if getattr(self, k, None) is None})

    def formulas(self) -> dict[str, Formula]:
        values = {name: getattr(self, name) for name in meanings(self)}
        return {name: value for name, value in values.items() if isinstance(value, Formula)}

    def check_schedules(self, task: Task, steps: int) -> None:
        for name, formula in self.formulas().items():
            formula.check(name, task.discount, _choices(task), steps)

    def declare(self, task: Task) -> dict[str, Any]:
        choices = _choices(task)
        return {n: f.schedule(n, task.discount, choices) for n, f in self.formulas().items()}


def typical_value(task: Task) -> float:
    """The value of earning the pairs' mean reward for ever; 0 where that is unknown or wrong."""
    mdp = task.mdp
    if mdp is None or mdp.terminal.any() or task.average:
        return 0.0
    lost = 1 - task.discount
    if mdp.time is not None:
        lost = 1 - mdp.expected(task.discount**mdp.time)[mdp.available].mean()
    with np.errstate(all="ignore"):  # if it overflows so will the run, and say where
        value = mdp.expected(mdp.rewards(task.discount))[mdp.available].mean() / np.float64(lost)
    return float(value) if np.isfinite(value) else 0.0


def error_scaling(wanted: bool) -> dict[str, Any]:
    """The members behind `self.scaled(error)`."""
    if wanted:
        return {"mean_square": Array(), "scaled": eligibility.relative}
    return {"scaled": loop.unchanged}


def _choices(task: Task) -> list[int]:
    """The values that a schedule's A takes."""
    actions, available = task.model.actions, task.model.available()
    if available is None:
        return [len(actions) if isinstance(actions, Discrete) else 0]
    return [count for count in np.unique(available.sum(axis=1)).tolist() if count]
