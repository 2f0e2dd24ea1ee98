from contextlib import suppress

import pytest
from finite_models import array_rows, optimal_values, random_arrays, rows

import fastac
from fastac.errors import InputError
from fastac.models.readers import read

gymnasium = pytest.importorskip("gymnasium")
FrozenLakeEnv = pytest.importorskip("gymnasium.envs.toy_text").FrozenLakeEnv


class Table(gymnasium.Env):
    def __init__(self, P, R):
        actions, states, _ = P.shape
        self.observation_space = gymnasium.spaces.Discrete(states)
        self.action_space = gymnasium.spaces.Discrete(actions)
        self.initial_state_distrib = P[0, 0]
        self.P = [
            [[(P[a, s, t], t, R[a, s, t], False) for t in range(states)] for a in range(actions)]
            for s in range(states)
        ]


@pytest.mark.parametrize(
    "name, value",
    [("FrozenLake-v1", 0.542026), ("CliffWalking-v1", -12.247898), ("Taxi-v4", 6.327464)],
)
def test_the_value_of_starting(name, value):
    model = read(f"gym:{name}")
    assert optimal_values(model, 0.99) @ model.start == pytest.approx(value, abs=1e-6)


def test_every_step_of_an_environment_is_a_transition_of_its_model():
    env = gymnasium.make("FrozenLake-v1", map_name="8x8")
    known = {(s, a, t, r, done) for s, a, t, _, r, done in rows(read(env))}
    env.action_space.seed(0)
    state, _ = env.reset(seed=0)
    for _ in range(2000):
        after, reward, done, _, _ = env.step(action := env.action_space.sample())
        assert (state, action, after, reward, done) in known
        state = env.reset()[0] if done else after


@pytest.mark.parametrize("seed", range(10))
def test_a_model_made_an_environment_and_read_back_is_the_same(seed):
    P, R = random_arrays(seed)
    model = read(Table(P, R))
    assert rows(model) == array_rows(P, R)
    assert model.start == pytest.approx(P[0, 0])


@pytest.mark.parametrize(
    "entry, message",
    [
        ([(1, 99, 0, False)], "the next state is 99"),
        ([(1, 0.5, 0, False)], "is not tabular"),
        ([(0.5, 0, 0, False)], "add up to 0.5"),
        ([(1, 0, None, False)], "the reward is nan"),
        ([(1, 0, 0)], "is not tabular"),
        (None, "is not tabular"),
    ],
)
def test_a_broken_table_is_refused(entry, message):
    env = Table(*random_arrays(0))
    env.P[1][0] = entry
    with pytest.raises(InputError, match=message):
        read(env)


def test_what_the_table_cannot_tell_is_refused():
    startless = Table(*random_arrays(0))
    del startless.initial_state_distrib
    for source, message in [
        ("gym:CartPole-v1", "is not tabular"),
        ("gym:Blackjack-v1", "is not tabular"),
        ("gym:Taxy-v4", "Did you mean"),
        ("gym:", "gym:"),
        (startless, "does not say where it starts"),
        (gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (gymnasium.wrappers.ClipReward(gymnasium.make("Taxi-v4"), -1, 1), "wrapped in ClipReward"),
    ]:
        with pytest.raises(InputError, match=message):
            read(source)


def test_an_environment_that_overrides_step_is_not_read_as_its_parent():
    class Costly(FrozenLakeEnv):
        def step(self, action):
            state, reward, ended, cut, info = super().step(action)
            return state, -1.0 if ended and not reward else reward, ended, cut, info

    with suppress(InputError):
        assert read(Costly()).reward.min() == -1


def test_an_override_is_refused_wherever_it_is():
    class Elsewhere:
        def reset(self, **options):
            self.s = 4
            return 4, {}

    class Mixed(Elsewhere, FrozenLakeEnv):
        pass

    class TimeLimit(gymnasium.RewardWrapper):
        def reward(self, reward):
            return reward - 1

    patched, wrapped = gymnasium.make("FrozenLake-v1"), gymnasium.make("FrozenLake-v1")
    patched.unwrapped.step = wrapped.step = lambda action: (0, 1.0, False, False, {})
    for env, message in [
        (Mixed(), "overrides reset"),
        (patched, "overrides step"),
        (wrapped, "a changed TimeLimit"),
        (TimeLimit(FrozenLakeEnv()), "a changed TimeLimit"),
    ]:
        with pytest.raises(InputError, match=message):
            read(env)


def test_a_subclass_that_only_changes_the_table_is_read_with_its_usual_wrappers():
    class Costly(FrozenLakeEnv):
        def __init__(self):
            super().__init__()
            self.P[0][0] = [(1.0, 0, -1.0, False)]

    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.wrappers.TimeLimit(Costly(), 9))
    assert read(env).reward.min() == -1
    assert not hasattr(env.unwrapped, "s")


class Played(Table):
    bonus, first, sticky, ends = 0, None, 0, False

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.first or self.np_random.choice(len(self.P), p=self.initial_state_distrib)
        return self.at, {}

    def step(self, action):
        listed = [outcome for outcome in self.P[self.at][action] if outcome[0]]
        drawn = self.np_random.choice(len(listed), p=[outcome[0] for outcome in listed])
        _, self.at, reward, _ = listed[0 if self.np_random.random() < self.sticky else drawn]
        return self.at, reward + self.bonus, self.ends, False, {}


@pytest.mark.parametrize("change", [{"bonus": 0.01}, {"first": 1}, {"sticky": 0.3}, {"ends": True}])
def test_an_environment_with_its_own_step_must_do_what_its_table_says(change):
    env = Played(*(arrays := random_arrays(0)))
    assert rows(read(env)) == array_rows(*arrays)
    vars(env).update(change)
    with pytest.raises(InputError, match="tries, but"):
        read(env)


def test_a_table_has_the_discount_of_any_other_environment():
    assert fastac.solve("gym:FrozenLake-v1").start_value == pytest.approx(0.542026, abs=1e-6)
