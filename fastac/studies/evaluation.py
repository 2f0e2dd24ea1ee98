"""The result of `fastac evaluate`: estimates with intervals, as text and as JSON."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from fastac.analysis.confidence import Summary
from fastac.engine.play.drift import Drift
from fastac.engine.play.intervals import Doubt, Estimate
from fastac.engine.play.playing import Endless
from fastac.errors import unknown
from fastac.kernels.primitives import Floats
from fastac.reports import simulated
from fastac.reports.text import aligned, criterion, percent, plain

_NAMES = ("discounted_return", "average_reward", "episode_return", "episode_length")
_DOUBTS = {
    Doubt.MISSED: "the episodes miss the exact value. Some outcome that matters is too rare, or "
    "too late, for them to show.",
    Doubt.HEAVY: "rewards have a heavy tail. They may have no variance or no mean, and the mean "
    "above may be far off.",
    Doubt.FEW: "a few episodes carry nearly all the spread, from a rare outcome or a heavy tail. "
    "More --episodes may help.",
    Doubt.ALIKE: "every episode gave the same, yet chance plays a part. An outcome rarer than 1 "
    "in {third:,} may have gone unseen.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What some policies earned. Print it for a table; `result` is its main row."""

    model: str
    """The model's name."""
    discount: float | None
    """The discount, or None under average reward."""
    horizon: int | None
    """The periods in an episode, under a finite horizon."""
    replicas: list[int]
    """The replicas that were played, in the order of `by_replica` and `exact`."""
    diverged: list[int]
    """The replicas that were left out, as they have no policy."""
    episodes: int
    """How many were played for each policy."""
    time_limit: int
    """The steps after which an episode was cut."""
    share_cut: float
    """The share of the episodes that reached the time limit."""
    exact: Floats | None
    """For each replica, the exact value of `result`, if the model has tables."""
    discounted_return: Estimate | None = None
    """An episode's discounted reward. Under total reward it is `episode_return`."""
    average_reward: Estimate | None = None
    """The reward per unit time, under average reward."""
    episode_return: Estimate | None = None
    """An episode's undiscounted reward, if episodes terminate or were given a time limit."""
    episode_length: Estimate | None = None
    """In steps, where there is an `episode_return`."""
    drift: Drift | None = None
    """What had not settled when episodes were cut, if anything. Rewards then have no interval."""
    endless: Endless | None = None
    """The policies, by position in `replicas`, under which an episode never ended, if any.

    Their means, and those over all policies, are NaN.
    """
    statistics: dict[str, Summary] = field(default_factory=dict)
    """The model's own statistics, over all that was played. `evaluation["wait"]` gives one."""

    def __getitem__(self, name: str) -> Summary:
        if name not in self.statistics:
            raise KeyError(str(unknown("statistic", name, self.statistics)))
        return self.statistics[name]

    @property
    def result(self) -> Estimate:
        """The estimate of what the run sought: the discounted, total or average reward."""
        return next(iter(self._estimates().values()))

    def _estimates(self) -> dict[str, Estimate]:
        names = _NAMES[self.discount == 1 :]
        return {name: found for name in names if (found := getattr(self, name))}

    def as_json(self) -> dict[str, Any]:
        """All of it as plain lists and dictionaries, as `--json` prints it."""
        own = {name: simulated.as_plain(found) for name, found in self.statistics.items()}
        return plain(asdict(replace(self, statistics={}))) | {"statistics": own}

    def __repr__(self) -> str:
        count, several = len(self.replicas), len(self.replicas) > 1
        played = f"{count:,} policies, {self.episodes:,} episodes each"
        rows = [["", "mean", "95% interval", "range of the replicas" * several]]
        for name, found in self._estimates().items():
            interval = "none" if math.isnan(found.low) else f"{found.low:.6g} to {found.high:.6g}"
            interval = "all alike" if found.doubt == Doubt.ALIKE else interval
            rows.append([name.replace("_", " "), *_cells(found.by_replica, interval)])
        if self.exact is not None:
            rows.insert(1, [f"exact {rows[1][0]}", *_cells(self.exact, "")])
        size = played if several else f"{self.episodes:,} episodes"
        heading = f"{self.model}, {criterion(self.discount, self.horizon)}: {size}"
        lines = [heading, *aligned(rows, gap=3)]
        if self.statistics:
            lines += aligned(simulated.table(simulated.worth_showing(self.statistics)), gap=3)
        if self.endless:
            some = (
                f"{len(self.endless.policies):,} of {count:,} policies" if several else "the policy"
            )
            lines.append(
                f"No total: under {some} an episode had not ended after {self.endless.steps:,} "
                "steps. For the return up to a limit, give --time-limit N."
            )
        elif self.episode_return and self.share_cut:
            share = f"{percent(self.share_cut)} of episodes were cut at {self.time_limit:,} steps"
            lines.append(
                f"{share}{'' if self.exact is None else '; the exact value has no limit'}."
            )
        rewards = {name: e for name, e in self._estimates().items() if name != "episode_length"}
        for doubt, text in _DOUBTS.items():
            if names := [name for name, found in rewards.items() if found.doubt == doubt]:
                why = text.format(third=max(count * self.episodes // 3, 1))
                lines.append(f"No interval for {' or '.join(names).replace('_', ' ')}: {why}")
        if self.drift:
            lines.append(_unsettled(self.drift, self.time_limit))
        if self.diverged:
            lines.append(f"Left out: {len(self.diverged):,} that diverged.")
        return "\n".join(lines)


def _unsettled(drift: Drift, cut: int) -> str:
    change = f"from {drift.early:.6g} to {drift.late:.6g}"
    if drift.of == "discounted reward":
        return (
            f"No interval: rewards grow as fast as the discount fades. The last two quarters of "
            f"{cut:,} steps add {drift.early:.6g} and {drift.late:.6g}, so the discounted return "
            "may not exist."
        )
    return (
        f"No interval: the {drift.of} drifts, {change} within {cut:,} steps. Either the system is "
        "unstable and no long-run average exists, or its start has not died away: try a longer "
        "--time-limit."
    )


def _cells(values: Floats, interval: str) -> list[str]:
    known = values[~np.isnan(values)]
    spread = f"{known.min():.6g} to {known.max():.6g}" if len(values) > 1 and len(known) else ""
    mean = sum(values.tolist()) / len(values)  # infinite totals may cancel, and NumPy would warn
    return ["none" if math.isnan(mean) else f"{mean:.6g}", interval, spread]
