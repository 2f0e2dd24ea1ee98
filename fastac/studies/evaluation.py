"""The result of `fastac evaluate`: estimates with intervals, as text and as JSON."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fastac.kernels.primitives import Floats
from fastac.reports.text import aligned, criterion, plain
from fastac.studies.drift import Drift

LEVEL = 0.95
_NAMES = ("discounted_return", "average_reward", "episode_return", "episode_length")


@dataclass(frozen=True, eq=False)
class Estimate:
    """The mean over the policies. Its 95% interval is for the noise of the episodes played."""

    mean: float
    low: float
    high: float
    by_replica: Floats
    margin: Floats
    """[replica]: half the width of each one's own interval."""

    @classmethod
    def of(cls, amounts: Floats, per: Floats | None = None, sound: bool = True) -> "Estimate":
        """The ratio of two means of [policy, episode], with Student's t and the delta method.

        Unless `sound`, the episodes do not estimate anything, and the interval is NaN.
        """
        from scipy.special import stdtrit

        policies, episodes = amounts.shape
        per = np.ones_like(amounts) if per is None else per
        with np.errstate(divide="ignore", invalid="ignore"):  # if no time passes
            means = amounts.sum(axis=1) / per.sum(axis=1)
            if not sound:
                return cls(float(means.mean()), math.nan, math.nan, means, means * math.nan)
            spread = (amounts - means[:, None] * per).std(axis=1, ddof=1) / per.mean(axis=1)
        errors, tail = spread / math.sqrt(episodes), (1 + LEVEL) / 2
        error = math.sqrt(np.square(errors).sum()) / policies
        # Welch and Satterthwaite's count: a few noisy policies may carry all the error.
        shares = np.square(errors / (policies * error)) if error else np.ones(1)
        half = float(stdtrit((episodes - 1) / np.square(shares).sum(), tail)) * error
        mean = float(means.mean())
        return cls(mean, mean - half, mean + half, means, stdtrit(episodes - 1, tail) * errors)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    model: str
    discount: float | None
    """None under the average-reward criterion."""
    replicas: list[int]
    """Those that were played, in the order of `by_replica` and `exact`."""
    diverged: list[int]
    episodes: int
    """For each policy."""
    time_limit: int
    share_cut: float
    """Of the episodes, those that reached the time limit."""
    exact: Floats | None
    """[replica]: the discounted return or average reward from the model's tables."""
    discounted_return: Estimate | None = None
    average_reward: Estimate | None = None
    """Per unit time."""
    episode_return: Estimate | None = None
    """Undiscounted. There is none unless episodes terminate or were given a time limit."""
    episode_length: Estimate | None = None
    drift: Drift | None = None
    """What had not settled when episodes were cut, if anything. Rewards then have no interval."""

    def _estimates(self) -> dict[str, Estimate]:
        return {name: found for name in _NAMES if (found := getattr(self, name))}

    def as_json(self) -> dict[str, Any]:
        return plain(asdict(self))

    def __repr__(self) -> str:
        count, several = len(self.replicas), len(self.replicas) > 1
        played = f"{count:,} policies, {self.episodes:,} episodes each"
        rows = [["", "mean", "95% interval", "range of the replicas" * several]]
        for name, found in self._estimates().items():
            interval = "none" if math.isnan(found.low) else f"{found.low:.6g} to {found.high:.6g}"
            rows.append([name.replace("_", " "), *_cells(found.by_replica, interval)])
        if self.exact is not None:
            rows.insert(2, ["  exact", *_cells(self.exact, "")])
        size = played if several else f"{self.episodes:,} episodes"
        lines = [f"{self.model}, {criterion(self.discount)}: {size}", *aligned(rows, gap=3)]
        if self.episode_return and self.share_cut:
            share = f"{100 * self.share_cut:.3g}% of episodes were cut at {self.time_limit:,} steps"
            lines.append(
                f"{share}{'' if self.exact is None else '; the exact value has no limit'}."
            )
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
    spread = f"{values.min():.6g} to {values.max():.6g}" * (len(values) > 1)
    return [f"{values.mean():.6g}", interval, spread]
