"""Means of played episodes, with Student's interval only where it can be believed."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum, auto

import numpy as np

from fastac.engine.play.playing import NEGLIGIBLE, Played
from fastac.kernels.primitives import Floats
from fastac.models.task import Task

LEVEL = 0.95
_ROUNDING = 1e-12


class Doubt(StrEnum):
    """Why there is no interval."""

    ENDLESS = auto()
    DRIFT = auto()
    MISSED = auto()
    """It would be far from the exact value."""
    HEAVY = auto()
    """The rewards' tail falls no faster than x^-2."""
    FEW = auto()
    """A few episodes carry the spread."""
    ALIKE = auto()
    """It would have no width, though chance plays a part."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """One row of an `Evaluation`: a mean, with an interval for the noise of the episodes played."""

    mean: float
    """The mean over the policies."""
    low: float
    """The lower end of its 95% interval."""
    high: float
    """The upper end."""
    by_replica: Floats
    """[replica]: the mean of each replica's policy."""
    margin: Floats
    """[replica]: half the width of each one's own interval."""
    doubt: Doubt | None = None
    """[Why there is no interval](../how-to/policies.md#when-there-is-no-interval), or None. With a
    doubt, `low`, `high` and `margin` are NaN."""

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore", over="ignore")  # no time may pass
    def of(cls, amounts: Floats, per: Floats | None = None) -> "Estimate":
        """Internal: a ratio of means of [policy, episode], by Student's t and the delta method."""
        from scipy.special import stdtrit

        policies, episodes = amounts.shape
        means, deviations = spread_of(amounts, per)
        errors, tail = deviations.std(axis=1, ddof=1) / math.sqrt(episodes), (1 + LEVEL) / 2
        error = math.sqrt(np.square(errors).sum()) / policies
        # Welch and Satterthwaite's count: a few noisy policies may carry all the error.
        shares = np.square(errors / (policies * error)) if error else np.ones(1)
        half = float(stdtrit((episodes - 1) / np.square(shares).sum(), tail)) * error
        mean = float(means.mean())
        return cls(mean, mean - half, mean + half, means, stdtrit(episodes - 1, tail) * errors)

    def doubted(self, doubt: Doubt | None) -> "Estimate":
        nothing = {"low": math.nan, "high": math.nan, "margin": self.margin * math.nan}
        return replace(self, **nothing, doubt=doubt) if doubt else self  # type: ignore[arg-type]


@np.errstate(divide="ignore", invalid="ignore")
def spread_of(amounts: Floats, per: Floats | None) -> tuple[Floats, Floats]:
    """Each policy's mean, and [policy, episode] what each episode adds to its error."""
    per = np.ones_like(amounts) if per is None else per
    means = amounts.sum(axis=1) / per.sum(axis=1)
    deviations = amounts - means[:, None] * per
    deviations[np.abs(deviations) <= _ROUNDING * np.abs(amounts)] = 0.0
    return means, deviations / per.mean(axis=1, keepdims=True)


def samples(task: Task, played: Played, limited: bool) -> dict[str, tuple[Floats, Floats | None]]:
    """What `Estimate.of` takes, under the names that an Evaluation gives them.

    The first is the criterion's. A policy that did not end has NaN.
    """
    kept = played.kept
    if played.endless:
        lacking = np.isin(np.arange(len(kept["total"])), played.endless.policies)[:, None]
        kept = {name: np.where(lacking, np.nan, values) for name, values in kept.items()}
    rows: dict[str, tuple[Floats, Floats | None]] = {
        "discounted_return": (kept["discounted"], None)
    }
    if task.average:
        rows = {"average_reward": (kept["total"], kept["duration"])}
    elif limited or task.total or kept["terminated"].any():
        rows |= {"episode_return": (kept["total"], None), "episode_length": (kept["length"], None)}
    return rows


def estimates(
    task: Task, played: Played, limited: bool, exact: Floats | None
) -> dict[str, Estimate]:
    """Of each of the `samples`."""
    kept, rows = played.kept, samples(task, played, limited)
    # With no limit, only what the discount has made negligible is cut.
    whole = task.average or not limited or kept["terminated"].all()
    truth = (
        float(exact.mean()) if exact is not None and whole and np.isfinite(exact).all() else None
    )
    random = played.drew and not _is_certain(task, exact)
    found: dict[str, Estimate] = {}
    for name, (amounts, per) in rows.items():
        estimate, is_reward = Estimate.of(amounts, per), name != "episode_length"
        is_known = not found or (task.total and is_reward)
        doubt: Doubt | None
        if played.endless:
            doubt = Doubt.ENDLESS
        elif played.drift and is_reward:
            doubt = Doubt.DRIFT
        elif truth is not None and is_known and task.mdp:
            doubt = _missed(estimate, truth, kept)
        else:
            doubt = _from_shape(spread_of(amounts, per)[1], random)
            if is_reward and task.reward_bound is None and _has_heavy_rewards(task, kept):
                doubt = Doubt.HEAVY
            if truth is not None and is_known:  # a simulator's tables have only its mean rewards
                doubt = doubt or _missed(estimate, truth, kept)
        if name == "episode_length" and not task.source.terminates:
            doubt = None
        found[name] = estimate.doubted(doubt)
    return found


def _missed(estimate: Estimate, truth: float, kept: dict[str, Floats]) -> Doubt | None:
    slack = 10 * NEGLIGIBLE * abs(truth) + _ROUNDING * kept["span"].max()
    is_far = abs(estimate.mean - truth) > estimate.high - estimate.low + slack
    return Doubt.MISSED if is_far else None


def _is_certain(task: Task, exact: Floats | None) -> bool:
    """A table draws a number at each step, even if it has no use for it."""
    if exact is None or not (mdp := task.mdp) or mdp.time is not None:
        return False
    return bool(np.diff(mdp.first).max() == 1 == np.count_nonzero(mdp.start))


def _from_shape(deviations: Floats, random: bool) -> Doubt | None:
    if not (size := np.abs(deviations).max()):
        return Doubt.ALIKE if random else None
    if not np.isfinite(size):
        return None
    squares = np.square(deviations / size)
    # In effect so many episodes carry the spread. It is a ninth of them under an exponential tail.
    carrying = squares.sum() ** 2 / np.square(squares).sum()
    return Doubt.FEW if carrying < min(4, squares.size / 40) else None


def _has_heavy_rewards(task: Task, kept: dict[str, Floats]) -> bool:
    """Hill's estimate of the exponent of the steps' rewards, from each episode's extremes.

    It keeps to the top 1% of steps. Further down a light tail too may pass for a power.
    """
    each = math.inf if task.discount == 1 else 1 / (1 - task.discount)
    steps, sizes = np.minimum(kept["length"], each).sum(), kept["span"].copy()
    if (lone := kept["length"] == 1).any():
        sizes[lone] = np.abs(kept["total"][lone] - np.median(kept["total"][lone]))
    depth = min(sizes.size // 4, int(steps) // 100, 200)
    top = np.sort(sizes, axis=None)[::-1][: depth + 1]
    if depth < 24 or not 0 < top[-1] <= top[0] < math.inf:
        return False
    logs = np.log(top)
    # Rare outcomes of one large size are heavy only down to where they begin.
    deep, shallow = (logs[:k].mean() - logs[k] for k in (depth, depth // 3))
    return bool(deep > 1 / 2.1 and shallow > 1 / 3.5)
