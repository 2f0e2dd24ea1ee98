"""A simulation's trace as analysis sees it: its statistics at the end, and slice by slice."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastac.analysis.gauges import STATISTICS, Observed, read_statistics
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role
from fastac.trace.reader import Trace

TIME, EARNED, ENDED_EPISODES, FIRST_STATISTIC = range(4)
"""The columns of a history. Each statistic has two: its weight and its total."""
SLICES, WARM_SLICES = 120, 60
REWARD, EPISODES = "reward_rate", "episodes"
_OWN = "history", "time", "earned", "ended", "passed"


def marks(until: float, warm_up: float) -> tuple[Floats, int]:
    """The times at which slices end, and how many of those are within the warm-up.

    They are a little uneven, so that no cycle keeps time with them.
    """
    places = np.arange(1.0, SLICES + 1)
    places += 0.3 * (np.sqrt(2 * places**3 + 0.3) % 1 - 0.5)
    later = np.r_[warm_up + (until - warm_up) * places[:-1] / SLICES, until]
    alike = SLICES * warm_up / (until - warm_up) if warm_up < until else 1
    early = np.unique(np.linspace(0, warm_up, min(math.ceil(alike), WARM_SLICES) + 1))[1:]
    return np.r_[early, later], len(early)


class Slices(NamedTuple):
    """What a statistic gained in each, as [replica, slice]. Its mean is total / weight."""

    weight: Floats
    total: Floats

    def within(self, span: slice) -> "Slices":
        return Slices(self.weight[:, span], self.total[:, span])


class SimulatedRun:
    def __init__(self, trace: Trace) -> None:
        self.trace, settings = trace, trace.settings
        self.until: float = settings["until"]
        self.warm_up: float = settings["warm_up"]
        self.marks, self.warm = marks(self.until, self.warm_up)
        with trace.opened():  # what does not fit together is damage
            self._roles = {
                p: f["role"] for p, f in trace.state_layout.items() if f["role"] in STATISTICS
            }
            self._arrays = trace.checkpoint([*self._roles, *(f"model.{n}" for n in _OWN)])[2]
            columns = FIRST_STATISTIC + 2 * len(settings["statistics"])
            self._history = self._arrays["model.history"].reshape(-1, len(self.marks), columns)
        self.time = min(float(self._arrays["model.time"].min()), self.until)
        """That which all its replicas have reached."""
        self.passed = int(self._arrays["model.passed"].min())

    @cached_property
    def statistics(self) -> dict[str, Observed]:
        """The model's own; the reward; and if any episode ended, how many did."""
        own = read_statistics(self._roles, self._arrays.__getitem__)
        found = {_apart(name): observed for name, observed in own.items()}
        now = np.column_stack([self._arrays[f"model.{n}"] for n in ("time", "earned", "ended")])
        then = self._history[:, self.warm - 1, :FIRST_STATISTIC] * bool(self.warm)
        (time, earned, ended), nothing = (now - then).T, np.full(len(now), np.nan)
        found[REWARD] = Observed(Role.COUNT, time, earned, nothing, nothing)
        if ended.any():
            found[EPISODES] = Observed(Role.COUNT, time, ended, nothing, nothing)
        return found

    def slices(self, name: str) -> Slices:
        """Those that all replicas have passed, with the warm-up's first."""
        own = {_apart(n): i for i, n in enumerate(self.trace.settings["statistics"])}
        first = FIRST_STATISTIC + 2 * own.get(name, 0)
        columns = {REWARD: [TIME, EARNED], EPISODES: [TIME, ENDED_EPISODES]}
        running = self._history[:, : self.passed, columns.get(name, [first, first + 1])]
        gains = np.diff(running, axis=1, prepend=0.0)
        if name in own and self.warm < self.passed:  # it was cleared
            gains[:, self.warm] = running[:, self.warm]
        return Slices(gains[..., 0], gains[..., 1])


def _apart(name: str) -> str:
    return f"model.{name}" if name in (REWARD, EPISODES) else name
