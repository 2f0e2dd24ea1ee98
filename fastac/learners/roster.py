"""From whatever a user calls a learner to a Learner."""

from collections.abc import Mapping
from typing import Any

from fastac.errors import InputError, unknown
from fastac.files import PathLike
from fastac.language import loading
from fastac.language.component import made, require
from fastac.language.parameters import changed, meanings
from fastac.language.spaces import Box, Discrete, MultiDiscrete
from fastac.learners.baselines import QLearning, Sarsa
from fastac.learners.bounded import Bounded
from fastac.learners.classical import Classical
from fastac.learners.eligibility import Eligibility
from fastac.learners.learner import Learner
from fastac.learners.neural import MAX_ACTIONS, Neural
from fastac.learners.prediction import TD, TDC, Emphatic
from fastac.models.model import Model
from fastac.models.tabular import Tabular
from fastac.models.task import Task

LearnerSource = PathLike | Learner | type[Learner]
BUILT_IN: dict[str, type[Learner]] = {
    cls.name: cls
    for cls in (Bounded, Classical, Eligibility, Neural, QLearning, Sarsa, TD, TDC, Emphatic)
}
TABLE_STATES, FEW_STATES = 2000, 64
"""Up to so many cells a table does better than a network: if it can revisit them, and if not."""


def built_in(name: str) -> Learner:
    if not isinstance(name, str) or name not in BUILT_IN:
        raise unknown("learner", name, BUILT_IN)
    return BUILT_IN[name]()


def is_built_in(learner: Learner) -> bool:
    return BUILT_IN.get(learner.name) is type(learner)


def usual(model: Model, changes: Mapping[str, Any], paper: bool) -> Learner:
    """The learner for a model, when none is named. `changes` may yet be made to either."""
    if isinstance(model, Tabular):  # known without building its tables
        return TD() if model.tuning(TD.name, False) else Bounded()
    own = {name: changes.get(name, changes.get(f"model.{name}")) for name in meanings(model)}
    # The criterion plays no part in the choice, so any discount will do.
    task = Task.of(changed(model, {k: v for k, v in own.items() if v is not None}), 0.5)
    states, actions = task.model.states, task.model.actions
    finite = isinstance(states, Discrete) and isinstance(actions, Discrete)
    papers = Bounded() if finite else Eligibility()
    if paper or task.tuning(papers.name, False) or not isinstance(states, Box | MultiDiscrete):
        return papers
    is_small = finite and len(states) <= (TABLE_STATES if task.can_revisit else FEW_STATES)
    return papers if is_small or len(actions) > MAX_ACTIONS else Neural()


def find(source: Any) -> Learner:
    """A built-in's name, a Learner or its class, or "FILE.py:NAME"."""
    if loading.is_reference(source):
        source = loading.load(source, Learner)
    if isinstance(source, type) and issubclass(source, Learner):
        source = made(source)
    if isinstance(source, str):
        return built_in(source)
    if not isinstance(source, Learner):
        name = getattr(source, "__name__", type(source).__name__)
        raise InputError(
            f"{name} is not a learner: a subclass of fastac.Learner or fastac.Bounded."
        )
    require(
        source,
        "act(self, state, rng)",
        "update(self, transition, rng)",
        "start(self, rng)",
        "begin(self, state)",
        "end(self, transition, rng)",
        *["exploit(self, state, rng)"] * hasattr(source, "exploit"),
    )
    return source
