import functools
import math

import numpy as np
import pytest

import fastac

pytestmark = pytest.mark.filterwarnings("ignore::fastac.UnsettledWarning")


class Faults(fastac.Model):
    states = actions = fastac.Discrete(1)
    chance: float = 0.5
    size: float = 1.0
    pay: float = 0.0
    damage, faults = fastac.Tally(), fastac.Count()

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        if rng.random() < self.chance:
            self.damage.add(self.size)
            self.faults.add()
        return 0, self.pay, False


simulate = functools.partial(fastac.simulate, Faults, until=100, replicas=32, threads=1)


def test_a_replica_that_saw_nothing_is_not_the_worst():
    never, seldom, often = simulate(chance=0), simulate(chance=0.01), simulate(size=2)
    [table] = fastac.compare(never, seldom, often, better="lower").tables
    first, second, third = table.rows
    assert table.measure.name == "damage"
    assert (first.estimate.value, first.replicas) == (1, 32)
    assert 0 < first.missed == np.isnan(seldom["damage"].by_replica).sum()
    assert (second.difference.value, second.verdict) == (1, "worse")
    assert math.isnan(third.estimate.value) and third.verdict == "not shown"
    assert not any("worst" in note for note in table.notes)
    assert "1 [1, 1]" in fastac.results(never, seldom).text()


def test_the_usual_measure_is_the_same_in_any_order():
    unpaid, paid = simulate(), simulate(pay=1)
    for tried in ((unpaid, paid), (paid, unpaid)):
        assert fastac.compare(*tried).tables[0].measure.name == "reward_rate"
