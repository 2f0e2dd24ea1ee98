"""From whatever a user calls a model to a Model."""

import os
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, Protocol

from fastac.errors import InputError, unknown
from fastac.files import PathLike
from fastac.language import loading
from fastac.language.component import made
from fastac.language.parameters import meanings
from fastac.models.mdp import FiniteMDP
from fastac.models.model import Model
from fastac.models.tabular import Loaded

BUILT_IN = {
    "gosavi-1": "gosavi:Case1",
    "gosavi-2": "gosavi:Case2",
    "gosavi-3": "gosavi:Case3",
    "gosavi-4": "gosavi:Case4",
    "gosavi-4-printed": "gosavi:Case4Printed",
    "lqr": "lqr:LQR",
    "cartpole": "cartpole:CartPole",
    "forest": "classics:Forest",
    "riverswim": "classics:RiverSwim",
    "gridworld": "classics:Gridworld",
    "garnet": "classics:Garnet",
    "baird": "counterexamples:Baird",
    "random-walk": "counterexamples:RandomWalk",
    "admission": "admission:Admission",
    "maintenance": "maintenance:Maintenance",
    "lost-sales": "lost_sales:LostSales",
    "airline": "airline:Airline",
    "gym:CartPole-v0": "control:CartPoleV0",
    "gym:CartPole-v1": "control:CartPoleV1",
    "gym:Pendulum-v1": "control:PendulumV1",
    "gym:Acrobot-v1": "control:AcrobotV1",
    "gym:MountainCar-v0": "control:MountainCarV0",
    "gym:MountainCarContinuous-v0": "control:MountainCarContinuousV0",
}
"""Each name's module and class, imported when it is asked for."""


class _Environment(Protocol):
    """Gymnasium's, which need not be installed."""

    @property
    def unwrapped(self) -> object: ...


class _DiscreteDP(Protocol):
    """QuantEcon's."""

    beta: Any


class _Frame(Protocol):
    """pandas', or another library's."""

    @property
    def columns(self) -> Any: ...


_Gym = _Environment | Callable[[], _Environment]
_Data = PathLike | _Frame | Mapping[Any, Any] | list[Any]
ModelSource = _Data | Model | type[Model] | FiniteMDP | _Gym | _DiscreteDP
READING = ("rewards", "columns")
"""The settings that say how to read a model."""


def built_in(name: str) -> Model:
    if name not in BUILT_IN:
        raise unknown("model", name, BUILT_IN)
    model: Model = pkgutil.resolve_name(f"fastac.models.{BUILT_IN[name]}")()
    return model


def is_built_in(model: Model) -> bool:
    return model.name in BUILT_IN and type(built_in(model.name)) is type(model)


def registered(name: str) -> str | None:
    """A trace's name for its model, if it is enough to make it. "gym:MODULE:ID" would import."""
    return name if re.fullmatch(r"gym:[^:]+", name) else None


def reading(source: Any, changes: Mapping[str, Any], taken: Collection[str] = ()) -> dict[str, Any]:
    """Those of a user's `changes` that say how to read `source`.

    A model that is code keeps parameters of these names. So does a learner, whose parameters are
    `taken`: then `model.rewards` and `model.columns` are the file's.
    """
    keys = [key for name in READING for key in (name, f"model.{name}") if key not in taken]
    return {} if _is_code(source) else {key: changes[key] for key in keys if key in changes}


def find(source: Any, changes: dict[str, Any] | None = None, taken: Collection[str] = ()) -> Model:
    """A built-in's name, a Model or its class, "FILE.py:NAME", an environment, or what
    `readers.read` takes.

    What `reading` picks is used here, and removed from `changes`.
    """
    changes = {} if changes is None else changes
    if _is_code(source):
        model = _made(source)
        for name in sorted((changes.keys() & READING) - {*taken, *meanings(model)}):
            if changes.pop(name) is not None:
                raise InputError(f"{name} is for a model in a file. {model.name} is not one.")
        return model

    from fastac.models.readers import read

    how = {key.rpartition(".")[2]: changes.pop(key) for key in reading(source, changes, taken)}
    if isinstance(source, str | os.PathLike):
        return Loaded(table=read(source, **how), origin=Path(source).name)
    return Loaded(table=read(source, **how))


def _is_code(source: Any) -> bool:
    if isinstance(source, str) and (source in BUILT_IN or not _is_place(source)):
        return True
    is_object = isinstance(source, Model) or callable(source)
    return is_object or loading.is_reference(source) or _is_environment(source)


def _is_environment(source: Any) -> bool:
    """Or the id of one, or its class, or a function that should make one."""
    if isinstance(source, str):
        return source.startswith("gym:") and source not in BUILT_IN
    return hasattr(source, "unwrapped") or (
        isinstance(source, FunctionType | partial) and loading.accepts(source, 0)
    )


def _made(source: Any) -> Model:
    if loading.is_reference(source):
        source = loading.load(source, Model)
    if isinstance(source, type) and issubclass(source, Model):
        source = made(source)
    if isinstance(source, Model):
        source._check()
        return source
    if _is_environment(source):
        from fastac.models.outside.adoption import adopted

        return adopted(source)
    if callable(source):
        raise InputError(
            f"{getattr(source, '__name__', source)} is not a model. A simulator is a subclass of "
            "fastac.Model with `states`, `actions`, and the methods `reset` and `step`."
        )
    return built_in(source) if _is_code(source) else find(source)


def _is_place(text: str) -> bool:
    return any(mark in text for mark in "./:\\") or Path(text).exists()
