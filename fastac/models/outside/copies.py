"""The Python side of an outside environment: a copy for each replica, and the calls to it."""

import contextlib
import copy
import random
import traceback
import weakref
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.language.blame import Fault, blaming, last_line, place, worded
from fastac.language.callback import Callback
from fastac.models.outside.flattening import Actions, Observations

_NOTHING = object()
_FORMS = {"reset": "observation, info", "step": "observation, reward, terminated, truncated, info"}


def layers_of(env: Any) -> list[Any]:
    """An environment, and those that it wraps."""
    return [env] if env is env.unwrapped else [env, *layers_of(env.env)]


class Bridge:
    """To an environment that is only ever copied, or to those that a function makes."""

    def __init__(self, source: Any, layers: list[Any]) -> None:
        self._source = source
        self.seen, self.taken = Observations(layers[0].observation_space), Actions(layers)

    def fresh(self, seed: int) -> Any:
        """A copy would repeat the generators that its original holds, so each is seeded anew."""
        if callable(self._source):
            with blaming():
                return self._source()
        copied: dict[int, Any] = {}
        try:
            env = copy.deepcopy(self._source, copied)
        except Exception as error:  # the user's `__reduce__` may raise anything
            raise InputError(
                f"each replica needs a copy of it, which cannot be made ({error}). Give its class, "
                "or a function that makes it."
            ) from None
        seeds = np.random.default_rng(seed)
        for each in copied.values():
            if isinstance(each, np.random.BitGenerator):
                each.state = type(each)(seeds.integers(2**62)).state
            elif isinstance(each, random.Random | np.random.RandomState):
                each.seed(int(seeds.integers(2**32)))
        return env

    def callbacks(self) -> tuple[Callback, Callback]:
        """`reset(replica, seed)`, which makes a new copy unless the seed is -1, and `step`.

        Each step of every replica comes through here, so nothing is called that need not be.
        """
        envs: dict[int, Any] = {}
        seen, taken = self.seen, self.taken
        read = None if seen.is_flat else seen.flattened
        build = None if taken.is_plain else taken.builder()

        def reset(replica: int, seed: int) -> tuple[Any]:
            found: Any = _NOTHING
            try:
                if seed >= 0:
                    if replica in envs:
                        envs.pop(replica).close()
                    envs[replica] = self.fresh(seed)
                found = envs[replica].reset(seed=seed) if seed >= 0 else envs[replica].reset()
                if type(found) is not tuple:  # an array of two would unpack
                    raise TypeError
                observation, _ = found
                return (read(observation) if read else observation,)
            except Exception as error:
                raise _explained(error, "reset", found is not _NOTHING)  # noqa: B904

        def step(replica: int, action: Any) -> Any:
            try:
                return envs[replica].step(action)
            except Exception as error:
                raise _explained(error, "step", False)  # noqa: B904

        def translated_step(replica: int, action: Any, *rest: Any) -> Any:
            found: Any = _NOTHING
            try:
                found = envs[replica].step(build((action, *rest)) if build else action)
                return (read(found[0]), *found[1:]) if read else found
            except Exception as error:
                raise _explained(error, "step", found is not _NOTHING)  # noqa: B904

        weakref.finalize(reset, lambda: [env.close() for env in envs.values()])
        shape = "d" if seen.is_plain else f"({'d' * seen.count})"
        stepping: Any = translated_step if read or build else step
        return (
            Callback(reset, _mended, shape, _misfit("reset")),
            Callback(stepping, _mended, f"{shape}dddO", _misfit("step")),
        )


def _mended(found: Any) -> Any:
    """A reward or a flag may be an array of one, as -x**2 or x > 1 gives."""
    with contextlib.suppress(Exception):  # it may be anything
        observation, *numbers, info = found
        return observation, *[x.item() if type(x) is np.ndarray else x for x in numbers], info
    return found


def _misfit(method: str) -> str:
    return f"an environment's {method} must return ({_FORMS[method]}), as its spaces declare"


def _explained(error: Exception, method: str, has_returned: bool) -> Exception:
    """An installed environment has no line of the user's to blame, so it gives its own last."""
    if has_returned:
        return Fault(_misfit(method))
    if last_line(error):
        return error
    frame, line = [*traceback.walk_tb(error.__traceback__)][-1]
    return Fault(worded(type(error).__name__, str(error), place(frame.f_code, line)))
