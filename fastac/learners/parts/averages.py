"""Polyak and Ruppert's averages of a learner's iterates, recorded beside them as `mean_NAME`."""

import dataclasses
import math
from typing import Any

from fastac.compiler.layout import SMALL, SWEPT, Layout
from fastac.errors import unknown
from fastac.kernels.primitives import maximum, where
from fastac.kernels.updates import towards
from fastac.language.compiled import Array, Part


class RunningMean(Part):
    """Of the steps after `after`. Until then it is the iterate itself.

    A large array is looked at only so often that it costs no more than a small one.
    """

    def __init__(self, path: str, array: Array, after: int) -> None:
        self.path, self.after, size = tuple(path.split(".")), after, math.prod(array.shape)
        self.name, self.has_axes = f"mean_{self.path[-1]}", bool(array.axes)
        self.is_sampled, self.every = size > SWEPT, size // SMALL
        plain: Any = {"integer": False, "peak": False, "role": None, "linear": False}
        setattr(self, self.name, dataclasses.replace(array, record=True, swept=True, **plain))

    def note(self, learner: Any) -> None:
        count, iterate = self.k - self.after, learner
        if self.is_sampled:
            if count % self.every:
                return
            count //= self.every
        for name in self.path:
            iterate = getattr(iterate, name)
        share, mean = 1.0 / maximum(count, 1), getattr(self, self.name)
        if not self.has_axes:
            setattr(self, self.name, _moved(mean, iterate, share))
            return
        mean = mean.reshape(-1)
        for i, value in enumerate(iterate.reshape(-1)):
            mean[i] = _moved(mean[i], value, share)


def _moved(mean: float, value: float, share: float) -> float:
    """An unavailable action's -inf stays as it is."""
    return where(value > -math.inf, towards(mean, 1.0 * value, share), 1.0 * value)


def running_means(learner: Part, names: tuple[str, ...], after: int) -> tuple[RunningMean, ...]:
    fields = Layout(learner, ()).fields
    paths = {path.rpartition(".")[2]: path for path, field in fields.items() if field.array.record}
    for name in {*names} - paths.keys():
        raise unknown("array to average", name, paths)
    return tuple(RunningMean(paths[n], fields[paths[n]].array, after) for n in dict.fromkeys(names))
