"""A run's frozen policies in play, beside the model's rules, a random policy and their own past.

It takes a small share of the run's steps, and never long: `evaluate` is the thorough form.
"""

import dataclasses
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.engine.play import claims
from fastac.engine.play.claims import Earnings
from fastac.engine.play.frozen import Memento, Policies
from fastac.engine.play.intervals import estimates, samples
from fastac.engine.play.playing import AVERAGE_STEPS, Match, Played
from fastac.engine.play.yardsticks import offered, yardstick
from fastac.errors import InputError, OneLaneWarning, RunError
from fastac.models.heuristics import rules_of
from fastac.models.task import Task
from fastac.trace.reader import Trace

TINY = 20_000
"""A run of fewer steps, of all its replicas together, is not worth the wait."""
FEWEST_STEPS, SHARE, MOST_STEPS = 250_000, 1 / 8, 2_000_000
"""For each row of the table."""
SECONDS, DEADLINE = 2.0, 6.0
"""What a slow model's steps are cut down to fit, and when a row is given up."""
POLICIES, COPIES, EPISODES = 16, 32, 20_000
MOST_YARDSTICKS, MOST_WORDS = 8, 1 << 25
DRIFT_LEVEL = 0.004


def is_tiny(steps: int, replicas: int) -> bool:
    return steps * replicas < TINY


def chosen(diverged_at: Any, words: int) -> Any:
    """The replicas to play: the first that are sound."""
    return np.flatnonzero(diverged_at < 0)[: min(POLICIES, max(MOST_WORDS // words, 1))]


def ending(
    trace: Trace,
    task: Task,
    learner: Any,
    earlier: Memento | None = None,
    threads: int | None = None,
    heed: Callable[[], None] = lambda: None,
) -> dict[str, Any] | None:
    """The facts in docs/how-to/ending.md under `played`. None if every replica diverged."""
    words = sum(math.prod(field["shape"]) for field in trace.state_layout.values())
    if not len(which := chosen(trace.diverged_at, words)):
        return None
    if earlier and not len(both := np.intersect1d(which, earlier.replicas)):
        earlier = None
    which = both if earlier else which
    policies = Policies.of_learner(trace, task, learner, which)
    copies = max(min(-(-COPIES // len(which)), MOST_WORDS // words // len(which)), 1)
    # One lane compiles soonest, and compiling is most of the cost.
    how: Any = {"level": DRIFT_LEVEL, "lanes": 1, "seconds": DEADLINE, "heed": heed}
    match = Match(task, policies, copies, trace.settings["seed"], threads, "cpu", None, **how)
    facts: dict[str, Any] = {"step": trace.steps_done, "replicas": len(which)}
    with warnings.catch_warnings(action="ignore", category=OneLaneWarning):
        try:
            plan = _Plan(match, trace.steps_done * trace.replicas)
            facts["learned"], now = plan.row(match)
        except (InputError, RunError) as error:
            return facts | {"learned": failed(error)}
        facts["yardsticks"] = _yardsticks(plan, match, now)
        if earlier:
            past = Policies.of_memento(trace, learner, earlier, which)
            row, before = plan.attempt(dataclasses.replace(match, policies=past))
            found = claims.progress(now, before) if before else row
            facts["progress"] = {"since_step": earlier.step} | found
    return facts


def failed(error: Exception) -> dict[str, Any]:
    return {"error": (str(error) or type(error).__name__).splitlines()[0][:240]}


def _yardsticks(plan: "_Plan", match: Match, learned: Earnings) -> list[dict[str, Any]]:
    names, rules, rows = offered(match.task), rules_of(match.task.source), []
    del names[MOST_YARDSTICKS - 1 : -1]

    def attempt(number: int, name: str, among: list[str]) -> tuple[dict[str, Any], Earnings | None]:
        own: Any = {"copies": COPIES, "seed": match.seed + number * 2**130}
        try:
            own["task"], own["policies"] = yardstick(match.task, name, among)
            return plan.row(dataclasses.replace(match, **own))
        except (InputError, RunError) as error:
            if among and isinstance(error, InputError):  # any rule can spoil the kernel they share
                among.clear()
                return attempt(number, name, among)
            return failed(error), None

    among = [*names]
    for number, name in enumerate(names, 1):
        row, earned = attempt(number, name, among)
        compared = claims.beside(learned, earned, len(names)) if earned else {}
        rows.append({"name": name[:60], "is_rule": name in rules} | row | compared)
    return rows


class _Plan:
    """How long each row is played for. Under average reward all have episodes of one length."""

    def __init__(self, match: Match, run_steps: int) -> None:
        self.task = task = match.task
        share = min(SHARE * run_steps, MOST_STEPS)
        # A power of 2, so that the same run nearly always has the same summary.
        speed = 2.0 ** math.floor(math.log2(match.speed(FEWEST_STEPS // 32)))
        self.steps = int(max(min(share, SECONDS * speed), min(FEWEST_STEPS, SECONDS / 8 * speed)))
        length = min(max(self.steps // (2 * COPIES), 100), AVERAGE_STEPS)
        self.limit = task.time_limit or (length if task.average else 0)

    def attempt(self, match: Match) -> tuple[dict[str, Any], Earnings | None]:
        try:
            return self.row(match)
        except (InputError, RunError) as error:
            return failed(error), None

    def row(self, match: Match) -> tuple[dict[str, Any], Earnings]:
        played, limited = self._play(match), bool(self.task.time_limit)
        found = estimates(self.task, played, limited, None)
        (measure, first), *others = found.items()
        known = first.by_replica[~np.isnan(first.by_replica)].tolist() or [math.nan]
        row = {
            "measure": "episode_return" if self.task.total else measure,
            **{"mean": first.mean, "low": first.low, "high": first.high, "doubt": first.doubt},
            **{"least": min(known), "most": max(known)},
            **{name: each.mean for name, each in others},
            "episodes": played.kept["total"].size,
            "cut": played.cut,
            "drift": played.drift and dataclasses.asdict(played.drift),
            "endless": played.endless and [len(played.endless.policies), played.endless.steps],
        }
        sample = samples(self.task, played, limited)[measure]
        return row, Earnings.of(sample, first.doubt, played.drift)

    def _play(self, match: Match) -> Played:
        """First as if every episode would reach its cut, and again if they were much shorter."""
        count = match.policies.count
        fewest = max(-(-16 // count), 2)
        match = dataclasses.replace(match, patience=max(2 * self.steps // COPIES, 10**4))

        def episodes(cut: int, ending: bool) -> int:
            if cut * count * fewest > 32 * self.steps and not self.task.model.terminates:
                raise RunError(f"an episode takes {cut:,} steps.")
            return min(max(self.steps // (cut * count), fewest), EPISODES // count)

        played = match.play(self.limit, episodes)
        done = played.kept["length"].shape[1]
        wanted = min(int(done * self.steps / played.kept["length"].sum()), EPISODES // count)
        if played.endless or wanted < 3 * done:
            return played
        return match.play(self.limit, lambda *_: wanted)
