"""The part of a critic's error that the model's random numbers explain.

Where chance moves the value far more than any action does, as in a busy queue, it buries the
advantages. So each of the next few random numbers is put in one of BINS equally likely bins, and
the error is regressed on the bin and the state. Less its mean over the bins, that estimate has a
mean of 0 whatever was chosen, so taking it off removes only noise. It is a control variate: no
action depends on it.
"""

import numpy as np

from fastac.kernels import generator
from fastac.kernels.algebra import long_inner, strided_inner, total
from fastac.kernels.primitives import Floats, Integers, shift_right
from fastac.language.compiled import Array, Part
from fastac.language.rng import Rng

DRAWS, BITS = 3, 5
BINS = 1 << BITS
STEP = 0.03


class Luck(Part):
    def __init__(self, rows: int, features: int) -> None:
        self.bins: Integers = Array({"row": rows, "draw": DRAWS}, integer=True)
        self.slopes: Floats = Array({"bin": DRAWS * BINS, "feature": features})

    def peek(self, row: int, rng: Rng) -> None:
        """At the numbers that the model is about to draw. The stream stays where it is."""
        words = rng.words[0], rng.words[1], rng.words[2], rng.words[3]
        for draw in range(DRAWS):
            bits, words = generator.sfc64(*words)
            self.bins[row, draw] = draw * BINS + shift_right(bits, 64 - BITS)

    def of(self, first: int, features: Floats) -> Floats:
        """For the rows from `first` on, whose `features` are [row, feature]."""
        luck, mean_slopes = np.empty(len(features)), np.full(DRAWS * BINS, 1 / BINS) @ self.slopes
        for i in range(len(features)):
            slopes = tuple(self.slopes[self.bins[first + i, draw]] for draw in range(DRAWS))
            luck[i] = strided_inner(features[i], total(slopes, -mean_slopes))
        return luck

    def learn(self, first: int, features: Floats, errors: Floats) -> None:
        """From what luck has left of these rows' errors, by normalised least mean squares."""
        step = STEP / (1.0 + long_inner(features, features) / len(features))
        for i, error in enumerate(errors):
            change = step * error * features[i]
            for draw in range(DRAWS):
                self.slopes[self.bins[first + i, draw]] += change
