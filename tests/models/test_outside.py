"""Environments that run through their own `step`."""

import signal
import sys
import threading

import numpy as np
import pytest

import fastac
from fastac.engine import pacing
from fastac.models.catalog import find
from fastac.models.outside.environment import Environment
from fastac.models.tabular import Loaded

gymnasium = pytest.importorskip("gymnasium")
spaces, wrappers = gymnasium.spaces, gymnasium.wrappers


class Walk(gymnasium.Env):
    """Two states, numbered from 5. Action 2 pays 1, and it cuts its episodes itself."""

    observation_space, action_space = spaces.Discrete(2, start=5), spaces.Discrete(2, start=1)

    def __init__(self, length=3, ends=False):
        self.length, self.ends, self.steps = length, ends, 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return 5, {}

    def step(self, action):
        self.age, self.steps = self.age + 1, self.steps + 1
        over = self.age >= self.length
        state, reward = self.np_random.integers(5, 7), self.reward(action)
        return state, reward, over and self.ends, over and not self.ends, {}

    def reward(self, action):
        return action - 1.0


def run(env, learner="q-learning", **options):
    return fastac.run(env, learner, **{"steps": 600, "replicas": 2, "discount": 0.5} | options)


def test_a_truncation_bootstraps_and_a_termination_does_not():
    cut, ended = (run(Walk(1, ends), steps=2e4) for ends in (False, True))
    assert cut.final("H")[:, 0, 1].min() > 1.2
    np.testing.assert_allclose(ended.final("H")[:, 0], [[0, 1]] * 2, atol=0.01)
    assert (run(Walk(3)).episode_length[:200] == 3).all()


@pytest.mark.parametrize("backend", ["cpu", "python"])
def test_a_reward_and_an_end_may_be_arrays_of_one_number(backend):
    class Wrapped(Walk):
        def step(self, action):
            state, reward, terminated, *rest = super().step(action)
            return state, np.array([reward]), np.array([terminated]), *rest

    found, expected = (run(env(3, True), backend=backend).final("H") for env in (Wrapped, Walk))
    assert np.array_equal(found, expected)


def test_a_policy_takes_an_observation_as_the_environment_gives_it():
    space = spaces.Dict(at=spaces.Box(0, 6, (2, 1), int), b=spaces.Tuple([spaces.Discrete(2)] * 2))
    env = wrappers.TransformObservation(Walk(), lambda s: {"b": (0, 1), "at": [[s], [2]]}, space)
    policy = fastac.policy(run(env))
    seen = {"b": (0, 1), "at": np.array([[5], [2]])}
    assert policy.value(seen) == policy.value((5, 2, 0, 1)) > 0
    with pytest.raises(fastac.InputError, match="not among the states"):
        policy({"c": (0, 1), "at": [5, 2]})


def test_a_replica_depends_on_its_seed_alone_and_the_original_is_untouched():
    first = run(env := Walk()).final("visits")
    assert env.steps == 0 and not np.array_equal(*first)
    assert np.array_equal(run(env, replicas=3, threads=2).final("visits")[:2], first)
    assert np.array_equal(run(Walk, backend="python").final("visits"), first)
    assert np.array_equal(run(lambda: Walk()).final("visits"), first)
    assert not np.array_equal(run(env, seed=1).final("visits"), first)


def test_a_generator_of_its_own_differs_between_replicas():
    class Private(Walk):
        def __init__(self):
            super().__init__()
            self.dice = np.random.default_rng()

        def reward(self, action):
            return self.dice.random()

    first, second = (run(Private()).final("reward") for _ in range(2))
    assert np.array_equal(first, second) and first[0] != first[1]


def test_what_cannot_be_repeated_is_noted_and_what_cannot_be_copied_is_refused():
    class Global(Walk):
        def reward(self, action):
            return np.random.random()

    with pytest.warns(match="does not repeat itself"):
        run(Global())
    shared, locked, inner = Walk(), Walk(), Walk()
    shared.step, shared.reset = lambda a: inner.step(a), lambda seed=None: inner.reset(seed)
    locked.lock = threading.Lock()
    for env, message in ((shared, "disturb each other"), (locked, "Give its class")):
        with pytest.raises(fastac.InputError, match=message):
            run(env)


def test_policy_and_evaluate_speak_the_environments_own_numbers():
    trace = run(Walk(), steps=2e4, play=True)
    assert fastac.policy(trace).table == {5: 2, 6: 2}
    found = fastac.evaluate(trace, model=Walk(), episodes=10)
    assert (found.episode_return.mean, found.discounted_return.mean) == (3, 1.75)
    assert fastac.evaluate(Walk(), "random").episode_return.mean == pytest.approx(1.5, abs=0.05)
    assert "random policy" in str(fastac.inspect(trace))
    assert (run(Walk(9), horizon=4, discount=1).episode_length[:100] == 4).all()


def test_resuming_keeps_the_learner_and_begins_a_new_episode(tmp_path):
    paths = [run(Walk(7), steps=10, out=tmp_path / name).path for name in "ab"]
    for other, message in ((None, "Give it again"), (Walk(8), "is not the Walk")):
        with pytest.raises(fastac.InputError, match=message):
            fastac.resume(paths[0], 30, model=other)
    first, second = (fastac.resume(path, 30, model=Walk(7)) for path in paths)
    assert np.array_equal(first.final("visits"), second.final("visits"))
    assert first.final("visits").sum() == 60
    assert first.episode_length[:3, 0].tolist() == [7, 7, 7] and first.final("began")[0] == 24


def test_it_is_known_by_its_numbers_but_not_by_its_past():
    (used := Walk(300)).reset(seed=3)
    used.step(1)
    assert find(used).environment == find(Walk(300)).environment != find(Walk(400)).environment


def test_blackjack_needs_only_its_trace(tmp_path):
    path = fastac.run("gym:Blackjack-v1", "bounded", steps=2e4, replicas=1, out=tmp_path / "a").path
    policy = fastac.policy(fastac.resume(path, 2.1e4))
    assert (policy((20, 10, 0)), policy((10, 10, 0))) == (0, 1)
    assert fastac.evaluate(path, episodes=2000).episode_return.mean > -0.2


class Failing(Walk):
    def reward(self, action):
        return 1 / (self.steps - 200)


@pytest.mark.parametrize("backend", ["cpu", "python"])
def test_an_exception_has_its_line_and_the_steps_before_it_stay(tmp_path, monkeypatch, backend):
    # An environment cannot be taken back to a commit, so none may come before the failure.
    monkeypatch.setattr(pacing, "FIRST_COMMIT_SECONDS", 1e9)
    monkeypatch.setattr(pacing, "COMMIT_SECONDS", (1e9, 1e9))
    line = Failing.reward.__code__.co_firstlineno + 1
    words = rf"at step 200, Failing.reward \(test_outside.py, line {line}\) raised ZeroDivision"
    with pytest.raises(fastac.RunError, match=words) as caught:
        run(Failing(), out=tmp_path / "a.h5", backend=backend)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert fastac.open(tmp_path / "a.h5").steps_done == 199
    with pytest.raises(fastac.RunError, match="at step 399"):
        fastac.resume(tmp_path / "a.h5", model=Failing())
    assert (trace := fastac.open(tmp_path / "a.h5")).steps_done == 199 and "399" in trace.failure


def test_an_installed_environment_gives_its_own_line():
    env = gymnasium.make("Blackjack-v1")
    env.action_space = spaces.Discrete(3)
    with pytest.raises(fastac.RunError, match=r"step \(blackjack.py, line \d+\) raised Assertion"):
        run(env)


@pytest.mark.parametrize("backend", ["cpu", "python"])
@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ((5, 0.0, False, {}), "step must return"),
        ((None, 0.0, False, False, {}), "step must return"),
        (([5, 5], 0.0, False, False, {}), "step must return"),
        ((7, 0.0, False, False, {}), "states are whole numbers"),
        ((5, np.nan, False, False, {}), "a reward of nan"),
    ],
)
def test_a_wrong_outcome_stops_the_run(outcome, message, backend):
    (env := Walk()).step = lambda action: outcome
    with pytest.raises(fastac.RunError, match=message):
        run(env, backend=backend)


def test_ctrl_c_commits_and_an_exit_is_not_swallowed(tmp_path):
    class Stopping(Walk):
        def reward(self, action):
            if self.steps == 300:
                self.act()
            return 0.0

    (env := Stopping()).act = lambda: signal.raise_signal(signal.SIGINT)
    with pytest.raises(fastac.Interrupted, match="To go on"):
        run(env, steps=1e9, replicas=1, out=tmp_path / "a.h5")
    assert fastac.open(tmp_path / "a.h5").steps_done >= 300
    env.act = sys.exit
    with pytest.raises(SystemExit):
        run(env)


class Echo(gymnasium.Env):
    """It insists that each action is in its space."""

    def __init__(self, observations, actions):
        self.observation_space, self.action_space = observations, actions

    def reset(self, seed=None, options=None):
        self.observation_space.seed(seed or 0)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.sample(), 0, False, False, {}


ENDLESS = spaces.Box(-np.inf, np.inf, (2,))
CELLS = spaces.MultiDiscrete([2, 3], start=[1, 0])


@pytest.mark.parametrize(
    ("observations", "actions", "states"),
    [
        (ENDLESS, spaces.Box(0.1, 0.3, (1, 2)), "Box([-4.0, -4.0], [4.0, 4.0])"),
        (CELLS, spaces.Tuple([CELLS, spaces.Discrete(2, start=-1)]), "MultiDiscrete([3, 3])"),
        (
            spaces.Dict(at=spaces.Box(0, 1, (1, 1)), on=spaces.Discrete(2)),
            spaces.Dict(a=spaces.MultiBinary(2), b=spaces.Box(-1, 0, (1,), int)),
            "Box([0.0, 0.0], [1.0, 1.0])",
        ),
    ],
)
def test_spaces_of_every_kind(observations, actions, states):
    env = Echo(observations, actions)
    assert repr(find(env).states) == states
    assert run(env, "neural", steps=50, replicas=1, backend="python").complete


def test_an_action_with_no_bound_takes_that_of_what_is_wrapped():
    assert find(wrappers.ClipAction(gymnasium.make("Pendulum-v1"))).actions.high == [2]
    with pytest.warns(match="from .*-10.0"):
        find(Echo(CELLS, ENDLESS))


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Echo(spaces.Text(3), CELLS), "Echo: its observations are in a Text"),
        (Echo(spaces.Box(0, 255, (84, 84), np.uint8), CELLS), "7,056 numbers"),
        (Echo(CELLS, spaces.Tuple([CELLS, ENDLESS])), "partly discrete"),
        (gymnasium.make_vec("CartPole-v1", 2), "is not a gymnasium.Env"),
        ("gym:CartPole-v9", "gym:CartPole-v9: "),
    ],
)
def test_what_is_not_supported_is_refused(env, message):
    with pytest.raises(fastac.InputError, match=message):
        run(env)


def test_no_twin_or_table_stands_in_for_what_was_changed():
    heavy = gymnasium.make("Pendulum-v1", g=20.0, max_episode_steps=30)
    costly = wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda reward: -7.0)
    assert isinstance(find(heavy), Environment) and find(heavy).default_time_limit == 30
    assert isinstance(find(gymnasium.make("FrozenLake-v1", map_name="8x8")), Loaded)
    assert run(costly).final("reward").tolist() == [-4200] * 2
    with pytest.raises(fastac.InputError, match="wrapped in TransformReward"):
        fastac.solve(costly)
    with pytest.raises(fastac.InputError, match="fastac evaluate"):
        fastac.simulate(costly, "random", until=10)


def test_the_learner_sees_what_the_environment_gave():
    class Reading(fastac.Learner):
        total = fastac.Array()

        def act(self, state, rng):
            return (0.5,)

        def update(self, t, rng):
            self.total += t.state[2] + 10 * t.next_state[0] + t.reward

    class Told(gymnasium.Wrapper):
        total = 0.0

        def reset(self, **options):
            self.last, _ = found = self.env.reset(**options)
            return found

        def step(self, action):
            seen, reward, *_ = found = self.env.step(action)
            Told.total += (float(self.last[2]) + 10 * float(seen[0]) + reward) * (action == 0.5)
            self.last = seen
            return found

    trace = run(Told(gymnasium.make("Pendulum-v1")), Reading, replicas=1)
    assert trace.final("total") == pytest.approx(Told.total, rel=1e-12)
