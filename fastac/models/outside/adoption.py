"""From an environment, its id or what makes one, to a model: its table if it has one."""

import contextlib
import functools
from typing import Any

import gymnasium

from fastac.compiler.fingerprints import digest
from fastac.errors import InputError
from fastac.files import located
from fastac.language.blame import blaming
from fastac.models.mdp import FiniteMDP
from fastac.models.outside import rehearsal
from fastac.models.outside.copies import Bridge, layers_of
from fastac.models.outside.environment import Environment
from fastac.models.readers.gym import NoTable, by_id, table_of


def adopted(source: Any) -> FiniteMDP | Environment:
    """An environment that is given is left as it was."""
    name = source if isinstance(source, str) else None
    source = functools.partial(by_id, name) if name else source
    with contextlib.ExitStack() as held:
        with blaming():
            env = source() if callable(source) else source
        if not isinstance(env, gymnasium.Env):
            raise InputError(
                f"a {type(env).__name__} is not a gymnasium.Env. Give one environment, or a "
                "function that makes one: fastac needs a copy for each replica."
            )
        if env is not source:
            held.callback(env.close)
        name = name or type(env.unwrapped).__name__
        try:
            return table_of(env, name)
        except NoTable as cause:
            why = str(cause) if hasattr(env.unwrapped, "P") else ""
        with located(f"{name}: "):
            return _played(Bridge(source, layers := layers_of(env)), layers, name, why)


def _played(bridge: Bridge, layers: list[Any], name: str, why: str) -> Environment:
    limiters = [layer for layer in layers if isinstance(layer, gymnasium.wrappers.TimeLimit)]
    limits = [layer._max_episode_steps for layer in limiters]
    limit = min(limits or [getattr(layers[0].spec, "max_episode_steps", 0) or 0])
    made_of = rehearsal.construction(layers), rehearsal.constants(bridge), limit
    return Environment(
        environment=digest((made_of, rehearsal.behaviour(bridge, name))),
        origin=name,
        states=bridge.seen.states(rehearsal.observations(bridge)),
        actions=bridge.taken.actions(),
        own_limit=limit,
        why_no_table=why,
        bridge=bridge,
    )
