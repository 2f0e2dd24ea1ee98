"""A little random play on copies of an environment, before any run: what it shows of itself."""

import contextlib
import copy
import inspect
import json
import operator
import pickle
import random
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from fastac.compiler.fingerprints import digest
from fastac.compiler.source import skeleton, syntax
from fastac.errors import InputError
from fastac.language.component import attributes
from fastac.models.outside.copies import Bridge, layers_of

STEPS, STEPS_FOR_RANGES = 50, 1000
Sight = tuple[list[float], float]
"""An observation, and the reward that came with it."""


@contextlib.contextmanager
def _global_generators_seeded() -> Iterator[None]:
    before = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])


def _global_states() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def _play(bridge: Bridge, seed: int) -> Iterator[Sight]:
    with contextlib.closing(bridge.fresh(seed)) as env:
        yield from _sights(env, bridge, seed)


def _sights(env: Any, bridge: Bridge, seed: int) -> Iterator[Sight]:
    """They end at an error, which the run will meet too, and report with its step."""
    with contextlib.suppress(Exception):
        (actions := copy.deepcopy(env.action_space)).seed(seed)
        yield bridge.seen.flattened(env.reset(seed=seed)[0]), 0.0
        while True:
            observation, reward, terminated, truncated, _ = env.step(actions.sample())
            yield bridge.seen.flattened(observation), float(np.asarray(reward).item())
            if terminated or truncated:
                yield bridge.seen.flattened(env.reset()[0]), 0.0


def observations(bridge: Bridge) -> list[list[float]]:
    """Enough to give a range to the coordinates that lack one."""
    with _global_generators_seeded():
        sights = islice(_play(bridge, 0), 0 if bridge.seen.is_bounded else STEPS_FOR_RANGES)
        return [numbers for numbers, _ in sights if len(numbers) == bridge.seen.count]


def behaviour(bridge: Bridge, name: str) -> str:
    """What it does from one seed, if that is always the same."""

    def differs(sights: Iterator[Sight]) -> bool:
        return any(map(operator.ne, first, map(repr, sights)))

    with _global_generators_seeded():
        before, first = _global_states(), [*map(repr, islice(_play(bridge, 0), STEPS))]
        if _global_states() != before or differs(_play(bridge, 0)):
            warnings.warn(
                f"{name} does not repeat itself from a seed, so neither will a run. It should draw "
                "from self.np_random, and call super().reset(seed=seed).",
                stacklevel=1,
            )
            return ""
        if differs(own for own, _ in zip(_play(bridge, 0), _play(bridge, 1), strict=False)):
            raise InputError(
                "two copies of it disturb each other, through a global or a function that they "
                "share. Give a function that makes a new one, with nothing in common."
            )
    return repr(first)


def constants(bridge: Bridge) -> str:
    """The numbers that the user's own layers hold, and that neither steps nor resets change."""
    held = []
    with _global_generators_seeded(), contextlib.closing(bridge.fresh(0)) as env:
        own = [layer for layer in layers_of(env) if not _is_stock(type(layer))]
        for seed in (0, 1) if own else ():
            for _ in islice(_sights(env, bridge, seed), STEPS):
                held.append({item for layer in own for item in _numbers(layer)})
    return repr(sorted(set.intersection(*held))) if held else ""


def _numbers(layer: Any) -> Iterator[tuple[str, str]]:
    for name, value in attributes(layer).items():
        if isinstance(value, int | float | np.floating | np.integer) and not name.startswith("__"):
            yield name, str(value)


def _is_stock(cls: type) -> bool:
    return cls.__module__.startswith(("gymnasium.", "typing"))


def construction(layers: list[Any]) -> str:
    """A hash of its classes, the arguments that `gymnasium.make` noted, and the user's methods."""
    classes = [cls for layer in layers for cls in type(layer).__mro__]
    own = [cls for cls in classes if not _is_stock(cls)]
    methods = (f for cls in own for f in vars(cls).values() if inspect.isfunction(f))
    code = [skeleton(tree) for tree in map(syntax, methods) if tree]
    given = dict(getattr(layers[-1].spec, "kwargs", {}), render_mode=None)
    arguments = json.dumps(given, sort_keys=True, skipkeys=True, default=lambda x: type(x).__name__)
    return digest(([cls.__name__ for cls in classes], arguments, code))
