"""An average is lost for good in a rare state that the policy never leaves."""

import numpy as np
import pytest

import fastac

KEYS = np.random.default_rng(0).integers(3, size=12)


class Jams(fastac.Model):
    """Haste jams the machine, and so very rarely does care. Each jam yields to just one action."""

    kinds: int = 12
    states = property(lambda self: fastac.MultiDiscrete([2, 12, self.kinds]))
    actions, default_average, keys = fastac.Discrete(3), True, KEYS

    def reset(self, rng):
        return 0, 0, 0

    def step(self, state, action, rng):
        if state[0] and action != self.keys[state[1]]:
            return state, 0.0, False
        if rng.random() < (0.01 if action == 0 else 1e-6):
            return (1, rng.integers(12), 0), 0.0, False
        return (0, 0, 0), 1.0 * (action == 2), False


def test_it_learns_the_way_out_of_states_that_its_policy_avoids():
    trace = fastac.run(Jams, "neural", steps=5e6, replicas=2, record="none")
    for replica in range(2):
        policy = fastac.policy(trace, replica=replica, model=Jams)
        assert np.array_equal([policy((1, jam, 0)) for jam in range(12)], KEYS)


class Opening(fastac.Model):
    """Only a start is in state 0, and only there is anything earned."""

    states, actions, default_average = fastac.Discrete(100), fastac.Discrete(2), True

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return 1 + rng.integers(99), 1.0 * (state == 0), False


def test_a_start_that_is_never_met_again_makes_no_dead_ends():
    trace = fastac.run(Opening, "neural", steps=3e5, replicas=1)
    assert trace.reward[-1] / trace.episodes[-1] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(("first", "second"), [(12, 20), (12, 10**6), (10**6, 12)])
def test_a_grid_that_is_too_large_to_list_is_not_revisited(first, second):
    old = fastac.run(Jams, "neural", steps=3000, replicas=1, kinds=first)
    new = fastac.run(Jams, steps=3000, replicas=1, start_from=old, kinds=second)
    assert [bool(each.settings.get("revisit")) for each in (old, new)] == [first < 99, second < 99]
