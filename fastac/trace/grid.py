"""The steps at which rows are recorded."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_PIECE = 1 << 20


@dataclass(frozen=True)
class Grid:
    """The recorded steps in (after, end]. The end is always one, and so is 0."""

    every: int | None
    per_decade: int | None
    end: int
    after: int = -1

    def _spaced(self) -> NDArray[np.int64]:
        assert self.per_decade
        powers = np.arange(math.ceil(math.log10(max(self.end, 1)) * self.per_decade) + 1)
        steps = np.unique(np.r_[0, np.round(10 ** (powers / self.per_decade)), self.end])
        return steps[(steps > self.after) & (steps <= self.end)].astype(np.int64)

    def _regular(self) -> range:
        """All but the end, which may be off the beat."""
        assert self.every
        return range((self.after // self.every + 1) * self.every, self.end, self.every)

    def __len__(self) -> int:
        return len(self._regular()) + 1 if self.every else len(self._spaced())

    def pieces(self) -> Iterator[NDArray[np.int64]]:
        """The steps in order, a few megabytes at a time: there may be billions."""
        if not self.every:
            yield self._spaced()
            return
        steps = self._regular()
        for first in range(0, len(steps), _PIECE):
            piece = steps[first : first + _PIECE]
            yield np.arange(piece.start, piece.stop, piece.step)
        yield np.array([self.end])
