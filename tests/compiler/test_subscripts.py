"""A Part with `__getitem__` and `__setitem__` is indexed as an array is."""

import pytest
from running import WAYS, simulation

import fastac


class Halves(fastac.Part):
    kept = fastac.Array({"row": 2, "column": 2})

    def __getitem__(self, key):
        return 2 * self.kept[key]

    def __setitem__(self, key, value):
        self.kept[key] = value / 2


class Counting(fastac.Learner):
    counts = Halves()

    def act(self, state, rng):
        return rng.integers(2)

    def update(self, t, rng):
        self.counts[t.state, t.action] += 1


@pytest.mark.parametrize("way", WAYS)
def test_a_part_takes_subscripts(way):
    run = simulation("gosavi-1", Counting, 8, **WAYS[way])
    run.advance(50)
    assert (run["learner.counts.kept"].sum(axis=(1, 2)) == 25).all()
