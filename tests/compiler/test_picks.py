"""A Part that is picked from a tuple while the code runs."""

import numpy as np
from running import WAYS, simulation
from timed_runs import Idle

import fastac


class Bin(fastac.Part):
    held, last = fastac.Array(integer=True), fastac.Array({"i": 20})

    def __init__(self, weight, doubled):
        self.weight, self.doubled, self.limits = weight, doubled, np.arange(3) * weight

    def fill(self, x):
        self.held += 1 + self.doubled
        self.last[self.held % 20] = x * self.weight

    @property
    def is_odd(self):
        return self.held % 2 == 1


class Sorter(fastac.Model):
    states, actions, default_discount = fastac.Discrete(1), fastac.Discrete(1), 0.5
    bins = (Bin(1.5, False), Bin(2.0, True), Bin(-1.0, False))

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        chosen = best = self.bins[rng.integers(-3, 3)]
        for other in self.bins:
            if other.held < best.held:
                best = other
        chosen.fill(rng.random())
        best.held += best is not chosen
        return 0, best.weight + chosen.is_odd + chosen.limits[best.held % 3], False


def test_every_back_end_gives_the_same_bits():
    runs = [simulation(Sorter, Idle, 8, **way) for way in WAYS.values()]
    for run in runs:
        run.advance(60)
    assert runs[-1].lanes == 8 and len({*runs[0]["reward"]}) > 4
    assert len({run.state.tobytes() for run in runs}) == 1
