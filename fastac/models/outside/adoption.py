"""From an environment, its id or what makes one, to a model: its table if it has one."""

import contextlib
import functools
from typing import Any

from fastac.compiler.fingerprints import digest
from fastac.errors import InputError, require
from fastac.files import located
from fastac.language.blame import blaming
from fastac.models.model import Model
from fastac.models.outside.environment import Environment
from fastac.models.readers.gym import NoTable, by_id, table_of
from fastac.models.tabular import Loaded


def adopted(given: Any) -> Model:
    """An environment that is given is left as it was."""
    is_id = isinstance(given, str)
    source = functools.partial(by_id, given) if is_id else given
    with blaming():
        env = source() if callable(source) else source
    if not hasattr(env, "unwrapped"):
        raise InputError(
            f"{getattr(source, '__name__', 'this function')} is not a model, and makes no "
            "Gymnasium environment. A simulator is a subclass of fastac.Model."
        )
    name = given if is_id else type(env.unwrapped).__name__
    with contextlib.nullcontext() if env is source else contextlib.closing(env):
        try:
            return Loaded(table=table_of(env, name), origin=name if is_id else Loaded.origin)
        except NoTable as cause:
            why = str(cause) if hasattr(env.unwrapped, "P") else ""
        with located(f"{name}: "):
            return _played(source, env, name, why)


def _played(source: Any, env: Any, name: str, why: str) -> Environment:
    gymnasium = require("gymnasium", "gym")
    from fastac.models.outside import copies, rehearsal

    if not isinstance(env, gymnasium.Env):
        raise InputError(
            "it is not a gymnasium.Env. Give one environment, and no vector of them: fastac makes "
            "a copy for each replica."
        )
    bridge = copies.Bridge(source, layers := copies.layers_of(env))
    limiters = [layer for layer in layers if isinstance(layer, gymnasium.wrappers.TimeLimit)]
    limits = [layer._max_episode_steps for layer in limiters]
    limit = min(limits or [getattr(env.spec, "max_episode_steps", 0) or 0])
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
