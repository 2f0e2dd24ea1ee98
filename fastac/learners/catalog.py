"""From whatever a user calls a learner to a Learner."""

from typing import Any

from fastac.errors import unknown
from fastac.learners.baselines import QLearning, Sarsa
from fastac.learners.bounded import Bounded
from fastac.learners.classical import Classical
from fastac.learners.eligibility import Eligibility
from fastac.learners.learner import Learner
from fastac.models.model import Model
from fastac.models.spaces import Discrete

BUILT_IN: dict[str, type[Learner]] = {
    cls.name: cls for cls in (Bounded, Classical, Eligibility, QLearning, Sarsa)
}


def built_in(name: str) -> Learner:
    if not isinstance(name, str) or name not in BUILT_IN:
        raise unknown("learner", name, BUILT_IN)
    return BUILT_IN[name]()


def is_built_in(learner: Learner) -> bool:
    return BUILT_IN.get(learner.name) is type(learner)


def find(source: Any, model: Model) -> Learner:
    """A built-in's name, a Learner or its class, or None for the model's usual one."""
    if source is None:
        finite = isinstance(model.states, Discrete) and isinstance(model.actions, Discrete)
        source = Bounded if finite else Eligibility
    if isinstance(source, type) and issubclass(source, Learner):
        source = source()
    return source if isinstance(source, Learner) else built_in(source)
