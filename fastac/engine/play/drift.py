"""Whether the rewards of long episodes settle. If not, no interval for their mean is true.

An episode is cut into stretches. Independent episodes show how far luck can move one stretch from
another, however strongly the steps within an episode depend on each other.
"""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats

STRETCHES = 18
LEVEL = 0.02
"""The most that the chance of a false alarm should be."""
_ROUNDING = 1e-7
"""Of a rate, as a share of it, when it comes from the difference of two running totals."""


@dataclass(frozen=True)
class Drift:
    """Something that was still changing when an evaluation's episodes were cut."""

    of: Literal["reward rate", "spread of the reward rate", "discounted reward"]
    """What keeps changing."""
    early: float
    """Its mean early in an episode."""
    late: float
    """Its mean late in an episode."""


def marks(first: int, last: int) -> NDArray[np.int64]:
    """The steps that bound the stretches: uneven, so that no cycle keeps time with them."""
    places = np.arange(STRETCHES + 1.0)
    places[1:-1] += 0.2 * (np.sqrt(2 * places[1:-1] ** 3 + 0.3) % 1 - 0.5)
    return np.unique(np.round(first + (last - first) * places / STRETCHES).astype(np.int64))


def of_average(rewards: Floats, times: Floats, level: float = LEVEL) -> Drift | None:
    """Both are [policy, episode, stretch]: what was earned, and how long it took."""
    _, episodes, count = rewards.shape
    scale = np.abs(rewards).max(initial=0)
    if episodes < 2 or count < 4 or not 0 < scale < np.inf or not times.sum(axis=1).all():
        return None
    rewards = rewards / scale  # a runaway's square would overflow
    rates = rewards.sum(axis=1) / times.sum(axis=1)
    overall = (rewards.sum(axis=(1, 2)) / times.sum(axis=(1, 2)))[:, None, None]
    usual = times.mean(axis=1, keepdims=True)
    excess = (rewards - overall * times) / usual
    floor = _ROUNDING * np.abs(rates).max(axis=1)
    # Growth shows best between the halves, and what is left of the start in the first stretches.
    for split in (count // 2, max(count // 9, 1)):
        if (shown := _differ(excess, split, floor, level / 3)).any():
            early, late = rates[shown][:, [0, -1]].mean(axis=0) * scale
            return Drift("reward rate", float(early), float(late))
    if episodes < 8:  # their distances from their own mean would be far from independent
        return None
    # A reward that wanders off either way has a steady mean, and still no long-run average.
    spread = np.abs(rewards - rates[:, None] * times) / usual
    early, late = (part.mean(axis=(1, 2)) for part in np.array_split(spread, 3, axis=2)[::2])
    shown = _differ(spread, count // 2, floor, level / 3)
    if shown.any() and late[shown].mean() > 1.3 * early[shown].mean():
        ends = (float(end[shown].mean() * scale) for end in (early, late))
        return Drift("spread of the reward rate", *ends)
    return None


def _differ(values: Floats, split: int, floor: Floats, level: float) -> NDArray[np.bool_]:
    """[policy]: those whose stretches before and after `split` differ, alone or all together."""
    from scipy.special import stdtr

    policies, episodes, count = values.shape
    gaps = values[..., split:].mean(axis=2) - values[..., :split].mean(axis=2)
    gap, across = gaps.mean(axis=1), gaps.var(axis=1, ddof=1) / episodes
    # Episodes that are all alike, as in a fixed cycle, say nothing of luck. Neighbours still do.
    rough = np.mean(np.diff(values.mean(axis=1), 2) ** 2, axis=1) / 6
    along = rough * (1 / split + 1 / (count - split)) + floor**2

    def shown(gap: Floats, across: Floats, along: Floats, freedom: float, level: float) -> Floats:
        t, z = np.abs(gap) / np.sqrt(across), np.abs(gap) / np.sqrt(along)
        # Two or three episodes can hardly pass Student's test, even on a straight line.
        return ((2 * stdtr(freedom, -t) < level) & (z > 3)) | ((t > 10) & (z > 30))

    with np.errstate(divide="ignore", invalid="ignore"):
        alone = shown(gap, across, along, episodes - 1, level / 2 / policies)
        # Welch and Satterthwaite's count, as for the interval.
        shares = across / across.sum() if across.any() else np.ones(1)
        freedom = (episodes - 1) / np.square(shares).sum()
        together = shown(gap.sum(), across.sum(), along.sum(), freedom, level / 2)
    return np.asarray(alone if alone.any() else np.full(policies, together), bool)


def of_return(totals: Floats) -> Drift | None:
    """`totals` is [episode, 3]: the discounted return after 2, 3 and 4 quarters of the steps.

    By then the discount is tiny, so a part that still counts and does not shrink is outgrowing it.
    """
    if not len(totals):
        return None
    early, late = (float(np.abs(b - a).mean()) for a, b in itertools.pairwise(totals.T))
    counts = late > 1e-3 * np.abs(totals[:, -1]).mean()
    return Drift("discounted reward", early, late) if counts and late > early / 2 else None
