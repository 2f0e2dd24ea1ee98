"""`neural` tells neighbouring values of a coordinate apart, and keeps that on a changed model."""

import numpy as np
import pytest

import fastac

CODE = np.random.default_rng(0).integers(3, size=24)
FEW = {"replicas": 2, "record": "none"}


class Lock(fastac.Model):
    """Each hour has its own right action, which says nothing of the next hour's."""

    hours: int = 24
    noises: int = 5
    choices: int = 3
    states = property(lambda self: fastac.MultiDiscrete([self.noises, self.hours]))
    actions = property(lambda self: fastac.Discrete(self.choices))
    default_discount, code = 0.5, CODE

    def reset(self, rng):
        return rng.integers(self.noises), rng.integers(24)

    def step(self, state, action, rng):
        return self.reset(rng), (action == self.code[int(state[1]) % 24]) + rng.normal(), False


class Dial(Lock):
    states = property(lambda self: fastac.Box([0, 0], [self.noises, self.hours - 1]))

    def reset(self, rng):
        return rng.random() * self.noises, 1.0 * rng.integers(24)


def chosen(trace, model, states):
    return [[*map(fastac.policy(trace, replica=r, model=model), states)] for r in range(2)]


@pytest.mark.parametrize(("model", "hours"), [(Lock, 24), (Lock, 5000), (Dial, 24)])
def test_it_learns_an_action_for_each_value_of_a_coordinate(model, hours):
    trace = fastac.run(model, "neural", steps=1e5, hours=hours, **FEW)
    assert np.array_equal(chosen(trace, model, [(2, hour) for hour in range(24)]), [CODE] * 2)


@pytest.mark.parametrize("model", [Lock, Dial])
@pytest.mark.parametrize(
    "change", [{"noises": 9, "choices": 4}, {"noises": 3, "hours": 40}, {"hours": 300}]
)
def test_a_run_on_another_grid_starts_with_the_same_policy(model, change):
    old = fastac.run(model, "neural", steps=1e5, **FEW)
    new = fastac.run(model, steps=1, start_from=old, **change, **FEW)
    assert np.array_equal(chosen(new, model, [(2, hour) for hour in range(24)]), [CODE] * 2)


@pytest.mark.parametrize("model", [Lock, Dial])
@pytest.mark.parametrize(("first", "second"), [(20, 27), (20, 12), (150, 200), (200, 140)])
def test_bins_go_by_the_periods_that_are_left(model, first, second):
    old = fastac.run(model, "neural", steps=2e4, horizon=first, **FEW)
    new = fastac.run(model, steps=1, start_from=old, horizon=second, **FEW)

    def last_periods(trace, horizon):
        lefts = range(1, min(first, second) + 1)
        return chosen(trace, model, [(horizon - n, 2, hour) for n in lefts for hour in range(24)])

    assert last_periods(new, second) == last_periods(old, first)


def test_other_bins_are_refused():
    old = fastac.run(Lock, "neural", steps=10, bins=8, **FEW)
    with pytest.raises(fastac.InputError, match="has bins=8, and this run's has 9"):
        fastac.run(Lock, steps=10, start_from=old, bins=9, **FEW)


def test_positions_with_more_digits_are_refused():
    old = fastac.run("garnet", "neural", size=20, steps=10, **FEW)
    with pytest.raises(fastac.InputError, match="positions in binary"):
        fastac.run("garnet", size=40, steps=10, start_from=old, **FEW)


def test_the_bins_of_many_coordinates_are_fewer():
    class Many(Lock):
        states = fastac.Box([0] * 64, [1] * 64)

        def reset(self, rng):
            return np.full(64, rng.random())

    trace = fastac.run(Many, steps=3000, **FEW)
    assert trace.final("w").shape[1] == 65 * 32 + 33 * 32 + 33 * 3 + 16_384
