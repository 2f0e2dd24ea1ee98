"""A state as a network's inputs: its coordinates, and then the bin that each falls in.

Coordinates are standardised by their running moments, and show what is near what. Bins let a
network tell neighbours apart: the hours of a tariff, odd from even, one machine from the next.
"""

import itertools
from typing import Any

import numpy as np

from fastac.kernels.approximation import box_of
from fastac.kernels.maths import clip
from fastac.kernels.primitives import Floats, Integers, Point, sqrt
from fastac.kernels.updates import towards
from fastac.language.compiled import Array, Fixed, Part
from fastac.language.spaces import Box, Discrete, Lattice, MultiDiscrete, Space

FURTHEST = 10.0
"""In standard deviations. A state far from all others then cannot wreck the weights."""
MOST_MARKS, BOX_MARKS = 1 << 22, 1 << 14


class Senses(Part):
    """For whole numbers, each of which has a bin to itself. Past the last, the bins begin again."""

    least_variance = 0.05

    def __init__(self, sizes: tuple[int, ...], each: int, in_all: int) -> None:
        self.count, self.most = Fixed(len(sizes)), Fixed(max(min(each, in_all // len(sizes)), 1))
        self.sizes, self.bins = sizes, tuple(min(size, self.most) for size in sizes)
        self.first_bins = tuple(itertools.accumulate(self.bins, initial=0))
        self.centre: Floats = Array({"input": len(sizes)})
        self.variance: Floats = Array({"input": len(sizes)})
        self.scale: Floats = Array({"input": len(sizes)})

    def coordinates(self, state: Any) -> Point:
        return state

    def bin(self, i: int, x: Any) -> int:
        return x % self.most

    def of(self, state: Any) -> Point:
        xs = self.coordinates(state)
        return (*xs, *(self.first_bins[i] + self.bin(i, xs[i]) for i in range(self.count)))

    def standardise(self, raw: Floats) -> None:
        """[row, input], in place."""
        for row in raw:
            for i in range(self.count):
                row[i] = clip((row[i] - self.centre[i]) * self.scale[i], -FURTHEST, FURTHEST)

    def adapt(self, raw: Floats, share: float, *first_layers: Floats) -> None:
        """Give the rows of `raw` this share in the moments. The layers' outputs stay as they are.

        That fails only where the moments leap, as when a coordinate first varies.
        """
        means, variances = np.zeros(self.count), np.zeros(self.count)
        for row in raw:
            means += row[: self.count]
        means /= len(raw)
        for row in raw:
            variances += (row[: self.count] - means) ** 2
        for i in range(self.count):
            shift, variance = means[i] - self.centre[i], variances[i] / len(raw)
            self.centre[i] += share * shift
            self.variance[i] = towards(self.variance[i], variance + (1 - share) * shift**2, share)
            # What is only rounding in a constant coordinate must not be magnified.
            floor = self.least_variance + (1e-9 * self.centre[i]) ** 2 + 1e-290
            old, self.scale[i] = self.scale[i], 1.0 / sqrt(self.variance[i] + floor)
            for weights in first_layers:
                if 0.5 < old / self.scale[i] < 2.0:
                    weights[-1] += weights[i] * (old * share * shift)
                    weights[i] *= old / self.scale[i]


class OfCells(Senses):
    def __init__(self, states: MultiDiscrete, each: int, in_all: int) -> None:
        super().__init__(states.sizes, each, in_all)
        self.grid = Lattice(states.sizes)

    def coordinates(self, state: int) -> Point:
        return self.grid.cell(state)


class OfPositions(Senses):
    """A state with no coordinates is known by its position, and by that's binary digits."""

    def __init__(self, states: Discrete, each: int, in_all: int) -> None:
        super().__init__((len(states), *[2] * (len(states) - 1).bit_length()), each, in_all)

    def coordinates(self, state: int) -> Point:
        return (state, *(state >> place & 1 for place in range(self.count - 1)))


class OfBox(Senses):
    """Its bins divide each side evenly."""

    least_variance = 0.0

    def __init__(self, states: Box, each: int, in_all: int) -> None:
        super().__init__((each,) * len(states), each, in_all)
        # Arrays, so that a run that starts from this one keeps its bins in another box.
        density = self.most / (states.high - states.low)
        self.low: Floats = Array({"input": len(states)}, initial=states.low)
        self.density: Floats = Array({"input": len(states)}, initial=density)

    def bin(self, i: int, x: Any) -> int:
        return box_of((x,), self.low[i:], self.density[i:], float(self.most))


def senses_for(states: Space, each: int, in_all: int) -> Senses:
    """With at most so many bins for `each` coordinate, and `in_all`."""
    if isinstance(states, Box):
        return OfBox(states, each, in_all)
    if isinstance(states, MultiDiscrete):
        return OfCells(states, each, in_all)
    return OfPositions(states, each, in_all)


class Coverage(Part):
    """A mark for each state that has been acted in, 32 to a word.

    A Box has a mark for each cell of a grid. Past MOST_MARKS, finite states share them.
    """

    def __init__(self, states: Space) -> None:
        self.finite, cells = isinstance(states, Discrete), len(states)
        if isinstance(states, Box):
            self.across = min((BOX_MARKS + 0.5) ** (1 / len(states)) // 1, 64.0)
            self.low, self.density = states.low, self.across / (states.high - states.low)
            cells = int(self.across) ** len(states)
        self.last_word = (1 << (min(cells, MOST_MARKS) - 1 >> 5).bit_length()) - 1
        self.marks: Integers = Array({"word": self.last_word + 1}, integer=True)

    def cell(self, state: Any) -> int:
        return state if self.finite else box_of(state, self.low, self.density, self.across)

    def mark_of(self, cell: Any) -> tuple[Any, Any]:
        """Its word, and its bit."""
        return cell >> 5 & self.last_word, 1 << (cell & 31)

    def note(self, state: Any) -> None:
        word, bit = self.mark_of(self.cell(state))
        self.marks[word] |= bit
