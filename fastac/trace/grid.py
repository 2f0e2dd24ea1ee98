"""The steps at which rows are recorded."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_PIECE = 1 << 20


@dataclass(frozen=True)
class Grid:
    """Step 0, then each `every`-th step or `per_decade` log-spaced ones a decade, then the end."""

    every: int | None
    per_decade: float | None
    end: int

    @cached_property
    def _spaced(self) -> NDArray[np.int64]:
        assert self.per_decade
        powers = np.arange(math.ceil(math.log10(self.end) * self.per_decade) + 1)
        steps = np.round(10 ** (powers / self.per_decade))
        return np.unique(np.r_[0, steps[steps < self.end], self.end]).astype(np.int64)

    def _rank(self, step: int) -> int:
        """How many rows there are up to and including a step."""
        if not self.every:
            return int(np.searchsorted(self._spaced, step, side="right"))
        return (step // self.every if step < self.end else -(-self.end // self.every)) + 1

    def count(self, after: int) -> int:
        return self._rank(self.end) - self._rank(after)

    def between(self, after: int, until: int, most: int) -> NDArray[np.int64]:
        """The first `most` recorded steps in (after, until]."""
        first = self._rank(after)
        rows = np.arange(first, min(self._rank(until), first + most))
        return np.minimum(rows * self.every, self.end) if self.every else self._spaced[rows]

    def pieces(self, after: int) -> Iterator[NDArray[np.int64]]:
        """All the steps after one, a few megabytes at a time: there may be billions."""
        while after < self.end:
            yield (steps := self.between(after, self.end, _PIECE))
            after = int(steps[-1])
