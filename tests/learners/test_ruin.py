"""Average reward where one mistake lowers the gain for good."""

import numpy as np
import pytest

import fastac


class Wreck(fastac.Model):
    """At best it earns 1 a unit of time. With a gain estimate under 0.7, slow looks better."""

    prize: float = 1.5
    states, default_average = fastac.MultiDiscrete([2, 20]), True
    actions = fastac.Discrete(["quick", "slow", "reckless"])

    def reset(self, rng):
        return 0, 0

    def step(self, state, action, rng):
        if state[0] or (action == 2 and rng.random() < 0.05):
            return (1, rng.integers(20)), 0.0, 3.0, False
        reward, time = (1.0, 2.4, self.prize)[action], (1.0, 3.0, 1.0)[action]
        return (0, rng.integers(20)), reward, time, False


def is_quick(trace):
    return not any(
        fastac.policy(trace, replica=r, model=Wreck).positions[:20].any() for r in (0, 1)
    )


@pytest.mark.parametrize("learner", ["bounded", "q-learning", "sarsa", "classical"])
def test_a_table_shuns_ruin_and_finds_the_gain_of_the_rest(learner):
    trace = fastac.run(Wreck, learner, steps=5e6, replicas=2)
    np.testing.assert_allclose(trace.final("rho"), 1, atol=0.02)
    assert is_quick(trace)


@pytest.mark.parametrize("prize", [0, 1.5])
def test_a_network_shuns_ruin_and_seldom_revisits_it(prize):
    trace = fastac.run(Wreck, "neural", steps=1e6, replicas=2, prize=prize)
    assert is_quick(trace) and trace.final("spread").max() < 300


class Fork(fastac.Model):
    """The start is never met again. The better branch costs more to enter."""

    states, actions, default_average = fastac.Discrete(3), fastac.Discrete(2), True

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        if state == 0:
            return 1 + action, -20.0 * action, False
        return state, state + action * rng.random(), False


@pytest.mark.parametrize("learner", ["bounded", "q-learning", "sarsa", "classical"])
def test_a_table_takes_the_better_of_two_ways_that_have_no_return(learner):
    trace = fastac.run(Fork, learner, steps=1e6, replicas=2, record="none")
    np.testing.assert_allclose(trace.final("rho"), 2.5, atol=0.1)
    assert trace.final("H").argmax(axis=2).all()


class Wear(fastac.Model):
    """No ruin: any policy soon ends up in the state of least value, and all but stays there."""

    states, actions, default_average = fastac.Discrete(21), fastac.Discrete(2), True

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        if state < 20:
            return state + 1, 5.0, 1.0, False
        return (0 if rng.random() < 0.001 else 20), (1.0, 2.4)[action], (1.0, 3.0)[action], False


def test_a_low_state_that_cannot_be_avoided_still_counts():
    trace = fastac.run(Wear, steps=2e6, replicas=8, record="none")
    np.testing.assert_allclose(trace.final("rho"), 1100 / 1020, rtol=0.03)
    assert not trace.final("H")[:, 20].argmax(axis=1).any()
