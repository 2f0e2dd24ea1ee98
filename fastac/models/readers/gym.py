"""A model from the transition table of a Gymnasium environment."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastac.errors import InputError, require
from fastac.models.mdp import FiniteMDP, check_size
from fastac.models.readers.gym_trial import check_behaviour, written

DISCOUNT = 0.99
"""Gymnasium states none. This is every environment's, whether or not it has a table."""
HARMLESS_WRAPPERS = (
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
)
"""These change no state, action or reward. A time limit truncates; it is no part of the model."""
_NOT_TABULAR = (
    "is not tabular. It needs Discrete spaces, and for every state and action a list "
    "P[state][action] of (probability, next state, reward, terminated)."
)


class NoTable(InputError):
    """It has none, or one that may not say what it does. Its own `step` can still be run."""


def read_gym(source: Any) -> FiniteMDP:
    """`source` is "gym:ID" or an environment, which is left as it was."""
    if not isinstance(source, str):
        return table_of(source, type(source.unwrapped).__name__)
    with by_id(source) as env:
        return table_of(env, source)


def by_id(source: str) -> Any:
    """The environment "gym:ID"."""
    gymnasium = require("gymnasium", "gym")
    try:
        return gymnasium.make(source.removeprefix("gym:"))
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from None


def table_of(env: Any, name: str) -> FiniteMDP:
    _refuse_what_the_table_omits(env, name)
    env = env.unwrapped
    spaces = (getattr(env, f"{kind}_space", None) for kind in ("observation", "action"))
    if not (hasattr(env, "P") and all(hasattr(x, "n") and hasattr(x, "start") for x in spaces)):
        raise NoTable(f"{name} {_NOT_TABULAR}")
    try:
        states, actions = (
            range(space.start, space.start + space.n)
            for space in (env.observation_space, env.action_space)
        )
        check_size(len(states), len(actions), 0)
        rows = [
            (s - states.start, a - actions.start, p, operator.index(to) - states.start, r, done)
            for s in states
            for a in actions
            for p, to, r, done in env.P[s][a]
        ]
        state, action, p, to, r, done = np.array(rows, float).reshape(-1, 6).T
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        is_something_else = written(env, "step") and not isinstance(env.P, Mapping | list)
        raise (NoTable if is_something_else else InputError)(f"{name} {_NOT_TABULAR}") from None
    start = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if start is None:
        raise (NoTable if written(env, "reset") else InputError)(
            f"{name} does not say where it starts. Give it an initial_state_distrib."
        )
    model = FiniteMDP.from_transitions(
        states,
        actions,
        state=state,
        action=action,
        next_state=to,
        probability=p,
        reward=r,
        terminal=done,
        start=start,
        discount=DISCOUNT,
        place=lambda rows: f"{name}: ",
    )
    if not _is_stock(env):
        check_behaviour(env, model.start, name)
    return model


def _is_stock(layer: Any) -> bool:
    """Whether its class, its `step` and its `reset` are all Gymnasium's own."""
    methods = (getattr(layer, method, None) for method in ("step", "reset"))
    homes = [getattr(method, "__globals__", {}).get("__name__", "") for method in methods]
    return all(h.startswith(("gymnasium.", "gym.")) for h in (type(layer).__module__, *homes))


def _refuse_what_the_table_omits(env: Any, name: str) -> None:
    while env is not env.unwrapped:
        if (wrapper := type(env).__name__) not in HARMLESS_WRAPPERS or not _is_stock(env):
            changed = "a changed " * (wrapper in HARMLESS_WRAPPERS)
            raise NoTable(
                f"{name} is wrapped in {changed}{wrapper}, which its transition table knows "
                "nothing of. For the model without it, pass env.unwrapped."
            )
        env = env.env
    if getattr(env, "fickle_passenger", False):
        raise NoTable(f"{name}: a fickle passenger is not in the transition table.")
    # No trial could clear an override: it may act only in a rare state, or late in an episode.
    for method, table in (("step", "P"), ("reset", "initial_state_distrib")):
        if hasattr(env, "P") and written(env, method) > 1:
            raise NoTable(
                f"{name} overrides {method}, so its {table} may not say what it does. Put the "
                f"change into {table} and leave {method} alone, or write it as a fastac.Model."
            )
