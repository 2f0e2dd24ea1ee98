"""Whether some probabilities miss 1 by no more than their rounding explains."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.kernels.primitives import Floats

MAX_GAP = 0.02
"""Six times 0.17."""
SMALL_GAP = 0.005
"""A wider one must be less than every term, or it could be a missing row."""
_FINEST = 7
_NOISE = 1e-9


def slack(terms: ArrayLike) -> Floats:
    """What is allowed whatever the digits: pomdp-solve's 1e-5, or six decimals for each term."""
    return np.clip(5.01e-7 * (np.asarray(terms) + 1), 1e-5 + _NOISE, 1e-4)


def is_rounded(p: Floats, group: NDArray[np.intp], typed: ArrayLike = 0) -> NDArray[np.bool_]:
    """For each term, whether those of its group can be the roundings of some that add up to 1.

    A group is taken to be rounded alike, to as many decimals or significant digits as its longest
    term has: beside 0.125, 0.5 is 0.500. One decimal is no rounding, so 0.3 is at least 0.30.
    `typed` counts decimals where their last are zeros, which a value does not show.
    """
    _, group = np.unique(group, return_inverse=True)

    def most(values: Floats) -> Floats:
        found = np.full(group.max() + 1, -np.inf)
        np.maximum.at(found, group, values)
        return found[group]

    size = np.where(p > 0, p, 1.0)
    zeros = -np.floor(np.log10(size)) - 1  # after the point
    digits = np.full(len(p), 17.0)
    for count in range(_FINEST - 1, 0, -1):
        scaled = size * 10.0 ** np.minimum(zeros + count, 300)
        digits[np.abs(scaled - np.round(scaled)) <= 6e-8 * scaled] = count  # float32 too
    decimals = np.maximum(zeros + digits, typed)
    by_digits = zeros + np.maximum(most(decimals - zeros), 3)
    places = np.maximum(np.minimum(most(decimals), by_digits), 2)
    room = np.bincount(group, (p > 0) * 0.5 * 10.0**-places)[group]
    gap = np.abs(np.bincount(group, p) - 1)[group]
    hides_no_row = (gap < SMALL_GAP - _NOISE) | (gap < -most(-size) - _NOISE)
    return np.asarray((gap < room - 2e-7) & (gap < MAX_GAP + 2e-7) & hides_no_row)
