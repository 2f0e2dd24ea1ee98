"""A state as a network's inputs: its coordinates, standardised by their running moments."""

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
    """For a Box."""

    least_variance = 0.0

    def __init__(self, count: int) -> None:
        self.count = Fixed(count)
        self.centre: Floats = Array({"input": count})
        self.variance: Floats = Array({"input": count})
        self.scale: Floats = Array({"input": count})

    def coordinates(self, state: Any) -> Point:
        return state

    def standardised(self, raw: Floats) -> Floats:
        """[row, input]"""
        return np.vectorize(clip)((raw - self.centre) * self.scale, -FURTHEST, FURTHEST)

    def adapt(self, raw: Floats, share: float, *first_layers: Floats) -> None:
        """Give the rows of `raw` this share in the moments. The layers' outputs stay as they are.

        That fails only where the moments leap, as when a coordinate first varies.
        """
        means, variances = np.zeros(self.count), np.zeros(self.count)
        for row in raw:
            means += row
        means /= len(raw)
        for row in raw:
            variances += (row - means) ** 2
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
    least_variance = 0.05

    def __init__(self, states: MultiDiscrete) -> None:
        super().__init__(len(states.sizes))
        self.grid = Lattice(states.sizes)

    def coordinates(self, state: int) -> Point:
        return self.grid.cell(state)


class OfPositions(Senses):
    """A state with no coordinates is known by its position, and by that's binary digits."""

    least_variance = 0.05

    def __init__(self, states: Discrete) -> None:
        super().__init__(1 + (len(states) - 1).bit_length())

    def coordinates(self, state: int) -> Point:
        return (state, *(state >> place & 1 for place in range(self.count - 1)))


def senses_for(states: Space) -> Senses:
    if isinstance(states, Box):
        return Senses(len(states))
    return OfCells(states) if isinstance(states, MultiDiscrete) else OfPositions(states)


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
