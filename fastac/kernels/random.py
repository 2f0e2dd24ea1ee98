"""Random numbers: one SFC64 stream for each replica, advanced by that replica's history alone."""

import math
from math import nan

import numpy as np
from numpy.typing import NDArray

from fastac.kernels import distributions
from fastac.kernels.group import narrow, widen
from fastac.kernels.lanes import any_lane, from_bits, shift_right, sqrt, where
from fastac.kernels.maths import log_positive, sin_cos
from fastac.kernels.parts import Array, Part
from fastac.kernels.rule import Frame, Index, Real, rule


def seeds(seed: int, replicas: int) -> NDArray[np.int64]:
    """[replica, 4]: SFC64 states, each a SplitMix64 hash of the seed and the replica's number."""
    keys = np.random.SeedSequence(seed).generate_state(3, np.uint64)
    x = keys + np.arange(replicas, dtype=np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return np.column_stack([x.view(np.int64), np.ones(replicas, np.int64)])


@rule
def bits(self: Frame) -> Index:
    """64 random bits, the same as numpy.random.SFC64 gives."""
    a, b, c, counter = self.words[0], self.words[1], self.words[2], self.words[3]
    result = a + b + counter
    self.words[0] = b ^ shift_right(b, 11)
    self.words[1] = c + (c << 3)
    self.words[2] = ((c << 24) | shift_right(c, 40)) + result
    self.words[3] = counter + 1
    return result


@rule
def fraction(word: Index) -> Real:
    """A word's top 52 bits as a number in [0, 1)."""
    return from_bits(shift_right(word, 12) | 0x3FF0000000000000) - 1.0


@rule
def random(self: Frame) -> Real:
    """Uniform on [0, 1)."""
    return fraction(self.bits())


@rule
def standard_normal(self: Frame) -> Real:
    """Box and Muller's method. It makes two at a time; the spare is part of the state."""
    value, empty = self.spare, self.spare != self.spare
    self.spare = nan
    if any_lane(empty):
        outer = narrow(self, empty)
        radius = sqrt(-2.0 * log_positive(1.0 - self.random()))
        sin, cos = sin_cos(2 * math.pi * self.random())
        value, self.spare = where(empty, radius * cos, value), radius * sin
        widen(self, outer)
    return value


def generator() -> Part:
    """The `rng` that models and learners are handed."""
    methods = (bits, random, standard_normal)
    state = {"words": Array({"word": 4}, integer=True), "spare": Array(initial=nan)}
    return Part(state | {method.__name__: method for method in methods} | distributions.MEMBERS)
