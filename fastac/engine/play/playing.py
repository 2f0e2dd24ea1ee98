"""Playing frozen policies for whole episodes, as long as their criterion needs."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastac.analysis.gauges import Observed, read_statistics
from fastac.engine.play import drift
from fastac.engine.play.drift import Drift
from fastac.engine.play.frozen import RESULTS, Policies
from fastac.engine.simulation import BackendName, Simulation
from fastac.errors import InputError, RunError
from fastac.kernels import generator
from fastac.kernels.primitives import Floats
from fastac.models.task import Task

NEGLIGIBLE = 1e-6
"""An episode with no time limit is cut once the discount has fallen to this."""
EPISODE_STEPS, AVERAGE_STEPS, LONGEST = 1000, 10**5, 10**8
PATIENCE = 10**6
"""Under total reward, the steps that an episode may take to end. With many policies it is less."""
WATCHED = 64
"""Of each copy's episodes, at most this many are watched for drift: each look stops the loop."""


@dataclass(frozen=True)
class Endless:
    """The policies that have no total reward, because one of their episodes did not end."""

    policies: list[int]
    """Their positions in the evaluation's `replicas`."""
    steps: int
    """How long such an episode was played before it was given up."""


class Played(NamedTuple):
    kept: dict[str, Floats]
    """Each of RESULTS, as [policy, episode]."""
    cut: int
    drift: Drift | None
    drew: bool
    """Whether anything was left to chance."""
    endless: Endless | None = None
    statistics: Callable[[], dict[str, Observed]] = dict
    """Reads those that the model kept, with an entry for each copy of each policy."""


class _Watched(NamedTuple):
    """Running totals, as [policy, copy, episode, mark]. A termination spoils all after it."""

    reward: Floats
    time: Floats
    discounted: Floats
    first: dict[str, Floats]
    """RESULTS of each copy's first episode, as [policy, copy]."""
    drew: bool
    statistics: Callable[[], dict[str, Observed]]


@dataclass(frozen=True)
class Match:
    """Copy c of policy p has the random numbers of replica p × `copies` + c."""

    task: Task
    policies: Policies
    copies: int
    seed: int
    threads: int | None
    backend: BackendName
    progress: Callable[[int, int], None] | None
    level: float = drift.LEVEL
    common: bool = False
    """Whether it has those of replica c instead, whatever the policy."""
    lanes: int | None = None
    patience: int = PATIENCE
    seconds: float = math.inf
    """How long one set of episodes may take, once compiled."""
    heed: Callable[[], None] = lambda: None
    """Called now and then. It may raise to abandon the play."""

    def speed(self, enough: int) -> float:
        """Steps a second, in blocks of a moment or of `enough` steps.

        It is the best of three, since a busy machine can hold up any one.
        """
        loop, watch = self._loop(self.task.time_limit, self.copies, 0, 0), self._watch()
        block, speeds = 1, list[float]()
        while len(speeds) < 3:
            began = time.perf_counter()
            loop.advance(loop.done + block, waiting=watch)
            taken, seconds = block * loop.replicas, time.perf_counter() - began
            if taken >= enough or seconds > 0.02:
                speeds.append(taken / seconds)
            else:
                block *= 4
        return max(speeds)

    def play(self, limit: int, episodes: Callable[[int, bool], int]) -> Played:
        """`episodes` says how many for each policy, given the cut and whether they end sooner."""
        if self.task.average:
            return self._average(limit, episodes)
        limit = limit or self.task.horizon
        if self.task.total and not limit:
            return self._to_the_end(episodes)
        cut = limit or _horizon(self.task)
        while True:
            marks = np.array([] if limit or cut < 8 else [cut // 2, 3 * cut // 4], np.int64)
            kept, seen = self._episodes(episodes(cut, False), cut, 0, marks)
            # Where steps take varying times, only a trial shows how many the discount needs.
            if limit or kept["weight"].mean() <= NEGLIGIBLE:
                break
            if (cut := 4 * cut) > LONGEST:
                raise InputError(
                    "time passes too slowly for the discount to fade. Give --time-limit."
                )
        totals = np.dstack([seen.discounted[:, :, 0], seen.first["discounted"]])
        endless = totals[seen.first["terminated"] == 0]
        drifts = drift.of_return(endless) if len(marks) else None
        return Played(kept, cut, drifts, seen.drew, None, seen.statistics)

    def _to_the_end(self, episodes: Callable[[int, bool], int]) -> Played:
        """Allow ten times the steps whenever an episode is cut, for as long as that is bearable."""
        lanes = self.policies.count * self.copies
        most = 10**4 if self.backend == "python" else min(self.patience, 256 * PATIENCE // lanes)
        cut, longest, no_marks = EPISODE_STEPS, 0.0, np.zeros(0, np.int64)
        while True:
            kept, seen = self._episodes(episodes(cut, False), cut, 0, no_marks, whole=True)
            if not (stuck := _was_cut(kept).any(axis=1)).any():
                return Played(kept, cut, None, seen.drew, None, seen.statistics)
            longest = max(longest, (kept["length"] * kept["terminated"]).max())
            if 10 * cut > most:
                break
            cut *= 10
        # The other policies still deserve their full number of episodes.
        shorter = int(min(max(10 * longest, EPISODE_STEPS), cut))
        kept, seen = self._episodes(episodes(shorter, False), shorter, 0, no_marks)
        endless = np.flatnonzero(stuck | _was_cut(kept).any(axis=1))
        return Played(
            kept, shorter, None, seen.drew, Endless(endless.tolist(), cut), seen.statistics
        )

    def _average(self, limit: int, episodes: Callable[[int, bool], int]) -> Played:
        cut = limit or AVERAGE_STEPS
        warm_up = cut // 10  # the start would bias a long-run average
        marks = drift.marks(warm_up, cut)
        kept, seen = self._episodes(episodes(cut, False), cut, warm_up, marks)
        parts, last = np.diff([seen.reward, seen.time]), seen
        if kept["terminated"].any():
            # Whole episodes are then what it averages over, and only endless ones can drift.
            parts = parts[:, (seen.first["terminated"] == 0) & (not limit), 0][:, None]
            kept, last = self._episodes(episodes(cut, True), cut, 0, marks[:0])
        else:
            parts = parts.reshape(2, self.policies.count, -1, len(marks) - 1)
        drifts = drift.of_average(parts[0], parts[1], self.level)
        return Played(kept, cut, drifts, seen.drew, None, last.statistics)

    def _episodes(
        self, episodes: int, cut: int, warm_up: int, marks: Any, whole: bool = False
    ) -> tuple[dict[str, Floats], _Watched]:
        """RESULTS as [policy, episode], and how the first episodes stood at their steps `marks`.

        Every copy plays a set number of episodes: a set number of steps would favour short ones.
        If they must be `whole`, play stops once one is cut, and those not played have no length.
        """
        count, start = self.policies.count, self.policies.step
        copies = min(self.copies, episodes)
        each = -(-episodes // copies)
        task, loop, watch = self.task, self._loop(cut, copies, each, warm_up), self._watch()
        rounds = min(each, WATCHED) if task.average else 1
        stops = (start + cut * np.arange(rounds)[:, None] + marks).ravel()
        seen, looks, block = np.zeros((3, loop.replicas, len(stops))), 0, 64
        most = 2 * 10 ** (9 if self.backend == "cuda" else 7)  # steps in a block, of all replicas
        unused = generator.seeds(loop.seed, loop.replicas)
        while loop["episodes"].min() < each:
            until = min([loop.done + block, start + each * cut, *stops[looks : looks + 1].tolist()])
            if until > loop.done:
                loop.advance(until, waiting=watch)
                watch()
            while looks < len(stops) and stops[looks] == loop.done:
                seen[..., looks], looks = _totals(loop, task), looks + 1
            taken = loop.done - start
            if whole and taken >= cut and _was_cut(_named(loop["learner.results"][:, :each])).any():
                break
            block = min(max(taken // 2, 64), max(most // loop.replicas, 1))
            if self.progress and taken * loop.replicas > 10**7:
                self.progress(int(np.minimum(loop["episodes"], each).sum()), each * loop.replicas)

        results = loop["learner.results"][:, :each].reshape(count, -1, len(RESULTS))
        kept = _named(results[:, :episodes])
        reward, clock, discounted = seen.reshape(3, count, copies, rounds, len(marks))
        drew = not np.isin(loop["rng.words"][:, 0], unused.view(np.int64)[:, 0]).all()
        roles = {path: field.array.role for path, field in loop.layout.fields.items()}
        read = partial(read_statistics, roles, loop.__getitem__)
        return kept, _Watched(reward, clock, discounted, _named(results[:, ::each]), drew, read)

    def _loop(self, cut: int, copies: int, episodes: int, warm_up: int) -> Simulation:
        task = copy.copy(self.task)  # with its tables, which may be slow to build again
        vars(task).update(restart=0.0, revisit=0.0, time_limit=cut, keep_episodes=0)
        how = {"threads": self.threads, "backend": self.backend, "lanes": self.lanes}
        return self.policies.simulation(
            task, self.seed, copies, episodes, warm_up, self.common, **how
        )

    def _watch(self) -> Callable[[], None]:
        deadline = time.monotonic() + self.seconds

        def watch() -> None:
            self.heed()
            if time.monotonic() > deadline:
                raise RunError(f"its episodes took over {self.seconds:g} seconds.")

        return watch


def _named(results: Floats) -> dict[str, Floats]:
    return dict(zip(RESULTS, np.moveaxis(results, -1, 0), strict=True))


def _was_cut(kept: dict[str, Floats]) -> Any:
    return (kept["length"] > 0) & (kept["terminated"] == 0)


def _totals(loop: Simulation, task: Task) -> Floats:
    """[3, replica]: the reward and the time so far, and the episode's discounted return."""
    clock = loop["time"] if task.model.timed else np.full(loop.replicas, float(loop.done))
    return np.array([loop["reward"], clock, loop["learner.discounted"]])


def _horizon(task: Task) -> int:
    fading = math.ceil(math.log(NEGLIGIBLE) / math.log(task.discount)) + 1 if task.discount else 1
    return min(max(fading, EPISODE_STEPS if task.model.terminates else 1), LONGEST)
