"""The first episodes of each replica: their lengths and returns, under one checksum."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.trace.raw_io import PIECE_BYTES

EPISODES = {"episode_length": "<i8", "episode_return": "<f8"}
"""Each is [episode, replica]. In memory they are raw words: [episode, which, replica]."""


def episode_arrays(kept: int, histories: Collection[str]) -> list[str]:
    """Those that a new file holds. A recorded array of the user's keeps its name."""
    return [name for name in EPISODES if kept and name not in histories]


def stored_words(
    datasets: list[Any], until: int | None, ended: NDArray[np.int64] | None
) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """(first episode, words) a few megabytes at a time.

    They go as far as each replica has `ended`, if that is given, or else `until` that step.
    """
    total, replicas = datasets[0].shape if datasets else (0, 1)
    count, elapsed = max(PIECE_BYTES // (16 * replicas), 1), 0
    for first in range(0, total, count):
        words = np.stack([each[first : first + count].view("<i8") for each in datasets], axis=1)
        if ended is not None:
            words *= np.arange(first, first + len(words))[:, None, None] < ended
        elif until is not None:
            ends = elapsed + words[:, 0].cumsum(axis=0)
            words, elapsed = np.where(ends[:, None] > until, 0, words), ends[-1]
        yield first, words


def unpacked(words: NDArray[np.int64], name: str) -> NDArray[Any]:
    """A return is NaN where the episode was not reached, or fastac 0.1.0 ran any of it."""
    lengths = np.ascontiguousarray(words[:, 0])
    if name == "episode_length":
        return lengths
    return np.where(lengths > 0, words[:, 1].view(float) if words.shape[1] > 1 else np.nan, np.nan)
