import copy
import pickle
from collections import Counter

import numpy as np
import pytest

import fastac
from fastac.models.catalog import BUILT_IN

gymnasium = pytest.importorskip("gymnasium")
check_env = pytest.importorskip("gymnasium.utils.env_checker").check_env


class Stock(fastac.Model):
    states, actions = fastac.MultiDiscrete([4, 2]), fastac.MultiDiscrete([2, 2])
    default_time_limit = 5
    price: float = 2.0

    def reset(self, rng):
        return 0, rng.integers(2)

    def step(self, state, action, rng):
        return (state[0] + action[0], action[1]), self.price * action[0], 0.5, False

    def available(self, state):
        return np.array([[True, True], [state[0] < 2] * 2]) & (state != (2, 1))


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("model", [*(n for n in BUILT_IN if n != "gym:CartPole-v0"), Stock])
def test_it_passes_gymnasiums_checks(model):
    check_env(env := fastac.to_gymnasium(model))
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(300):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        assert observation in env.observation_space
        if terminated or truncated:
            assert env.reset()[0] in env.observation_space


def test_masks_time_limits_and_parameters():
    env = fastac.to_gymnasium(Stock, price=3)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 1, 1]
    steps = [env.step((1, 0)) for _ in range(5)]
    assert [step[1] for step in steps] == [3, 3, 0, 0, 0]
    assert [step[3] for step in steps] == [False] * 4 + [True]
    assert steps[1][4]["action_mask"].tolist() == [1, 1, 0, 0]
    assert steps[2][4]["replaced"] and steps[2][4]["elapsed"] == 0.5
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step((0, 0))
    env.reset()
    env.step((1, 0))
    assert env.step((1, 1))[2]  # a state with no action
    env.reset()
    for action in ((2, 0), 1, "a", (0.5, 0)):
        with pytest.raises(fastac.InputError, match="is not in MultiDiscrete"):
            env.step(action)


def test_a_table_keeps_its_chances():
    env, seen = fastac.to_gymnasium("gym:FrozenLake-v1", time_limit=1), Counter()
    env.reset(seed=0)
    for _ in range(6000):
        seen[env.step(1)[0]] += 1
        env.reset()
    assert seen == pytest.approx({0: 2000, 1: 2000, 4: 2000}, abs=150)


def test_a_copy_goes_on_alike_and_it_can_be_learned_from_outside():
    (env := fastac.to_gymnasium("admission", time_limit=50)).reset(seed=1)
    env.step(0)
    copies = env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    first, *others = ([each.step(1)[:2] for _ in range(30)] for each in copies)
    assert others == [first] * 2 and len({*first}) > 3
    assert (fastac.run(env, steps=200, replicas=2).episode_length[:4] == 50).all()


def test_a_failure_is_reported_and_the_next_episode_is_sound():
    class Brittle(Stock):
        def step(self, state, action, rng):
            return state, 1 // action[0], False

    (env := fastac.to_gymnasium(Brittle)).reset(seed=0)
    with pytest.raises(fastac.RunError, match=r"Brittle\.step .* ZeroDivisionError"):
        env.step((0, 0))
    env.reset()
    assert env.step((1, 0))[1] == 1
