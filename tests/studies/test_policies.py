"""Policies that leave: as tables, as callables, and played frozen."""

import json

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner

import fastac
from fastac import InputError
from fastac.analysis import regulator
from fastac.cli import cli
from fastac.reports.given_policy import read_table
from fastac.studies.evaluation import Estimate


def near(estimate, truth, other_error=0.0):
    """Within four standard errors."""
    return abs(estimate.mean - truth) < 4 * np.hypot(
        (estimate.high - estimate.low) / 4, other_error
    )


@pytest.fixture(scope="module")
def taxi(tmp_path_factory):
    path = tmp_path_factory.mktemp("taxi") / "taxi.h5"
    return fastac.run("gym:Taxi-v4", discount=0.99, steps=2e6, replicas=2, out=path)


def test_a_taxi_policy_earns_in_gymnasium_what_is_predicted(taxi):
    found, act = fastac.evaluate(taxi, time_limit=200), fastac.policy(taxi, replica=1)
    env, returns = gymnasium.make("Taxi-v4"), np.zeros((1500, 2))
    for episode, earned in enumerate(returns):
        (state, _), ended, weights = env.reset(seed=episode), False, np.ones(2)
        while not ended:
            state, reward, terminated, truncated, _ = env.step(act(state))
            earned += weights * reward
            weights, ended = weights * [1, 0.99], terminated or truncated
    (total, discounted), errors = returns.mean(axis=0), returns.std(axis=0) / len(returns) ** 0.5
    assert total > 7 and found.share_cut == 0
    assert near(found.episode_return, total, errors[0])
    assert abs(found.exact[1] - discounted) < 4 * errors[1]
    assert near(found.discounted_return, found.exact.mean())


def test_the_commands_write_a_table_and_play_it(taxi, tmp_path):
    def command(*words):
        return CliRunner().invoke(cli, list(map(str, words)))

    out = tmp_path / "policy.csv"
    assert command("policy", taxi.path, "--replica", 1, "-o", out).exit_code == 0
    assert command("policy", taxi.path, "-o", out).exit_code == 2
    refused = command("policy", taxi.path, "--replica", 2, "-o", tmp_path / "other.csv")
    assert refused.exit_code == 2
    learned = json.loads(command("evaluate", taxi.path, "--json").stdout)
    given = command("evaluate", "gym:Taxi-v4", "--discount", 0.99, "--policy", out, "--json")
    assert json.loads(given.stdout)["exact"] == [pytest.approx(learned["exact"][1])]
    assert "exact" in command("evaluate", taxi.path).stdout


def test_evaluation_does_not_depend_on_threads_and_follows_the_seed(taxi):
    means = [
        fastac.evaluate(taxi, threads=threads, seed=seed).discounted_return.mean
        for threads, seed in ((1, 0), (2, 0), (1, 1))
    ]
    assert means[0] == means[1] != means[2]


def test_given_policies_earn_their_exact_values():
    discounted = fastac.evaluate("gosavi-1", [2, 1])
    assert discounted.exact == pytest.approx(fastac.solve("gosavi-1", policy=[2, 1]).value[0])
    assert near(discounted.discounted_return, discounted.exact[0])
    assert discounted.episode_return is None
    average = fastac.evaluate("gosavi-1", lambda state: 1, average=True)
    assert near(average.average_reward, fastac.solve("gosavi-1", policy=1, average=True).gain)


def test_intervals_cover_the_truth_as_often_as_they_claim():
    rng, hits = np.random.default_rng(0), 0
    for _ in range(2000):
        times = rng.uniform(1, 3, (3, 6))
        found = Estimate.of(2 * times + rng.normal(0, [[1], [1], [5]], (3, 6)), times)
        hits += found.low < 2 < found.high
    assert 0.93 < hits / 2000 < 0.97


class Slow(fastac.Model):
    """Each step pays 1 and takes a hundredth of a unit of time. Its labels look like formulas."""

    states = fastac.MultiDiscrete([1, 2])
    actions = fastac.Discrete(["=stay", "'go"])
    default_discount = 0.5

    def reset(self, rng):
        return 0, 0

    def step(self, state, action, rng):
        return (0, action), 1.0 * (action != state[1]), 0.01, False


def test_a_users_model_with_labels_and_times(tmp_path):
    trace = fastac.run(Slow, steps=2e4, replicas=1)
    act = fastac.policy(trace)
    assert act.table == {(0, 0): "'go", (0, 1): "=stay"}
    assert act(np.array([0, 1])) == "=stay"
    for wrong in ((0, 2), 1, (0.5, 0), None):
        with pytest.raises(InputError, match="is not among the states"):
            act(wrong)
    act.to_csv(tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text() == (
        "state,action,state_0,state_1,value,seen\n"
        f"(0 0),'go,0,0,{act.value((0, 0))},1\n(0 1),'=stay,0,1,{act.value((0, 1))},1\n"
    )
    with pytest.raises(InputError, match="Give it again"):
        fastac.evaluate(trace)
    for found in (
        fastac.evaluate(trace, model=Slow, episodes=2),
        *(fastac.evaluate(Slow, it, episodes=2) for it in (act, act.table, tmp_path / "p.csv")),
    ):
        assert found.discounted_return.mean == pytest.approx(1 / (1 - 0.5**0.01), rel=1e-6)
    assert fastac.evaluate(
        Slow, act, average=True, episodes=2
    ).average_reward.mean == pytest.approx(100)


def test_a_gaussian_actor_earns_the_regulators_value_and_can_be_called():
    trace = fastac.run("lqr", steps=5000, replicas=2)
    w = trace.final("w")
    sigma = 1 / (1 + np.exp(-w[:, 1]))
    found = fastac.evaluate(trace)
    assert near(found.discounted_return, regulator.value(w[:, 0], sigma, 0.9).mean())
    act = fastac.policy(trace, replica=1)
    actions = np.array([act(np.array([2.0], np.float32)) for _ in range(4000)])
    assert actions.shape == (4000, 1)
    assert abs(actions.mean() - 2 * w[1, 0]) < 4 * sigma[1] / 4000**0.5
    assert actions.std() == pytest.approx(sigma[1], rel=0.05)


def test_a_softmax_actor_is_played_by_its_chances(tmp_path):
    trace = fastac.run("gosavi-1", "eligibility", steps=30, replicas=2)
    found, act = fastac.evaluate(trace), fastac.policy(trace)
    assert near(found.discounted_return, found.exact.mean())
    assert 0.05 < act.chances[0, 1] < 0.95
    share = np.mean([act(1) == 2 for _ in range(4000)])
    assert share == pytest.approx(act.chances[0, 1], abs=0.03)
    act.to_csv(tmp_path / "p.csv")
    written = np.loadtxt(tmp_path / "p.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(written[:, 2], act.chances.ravel())


def test_replicas_that_diverged_are_left_out_aloud():
    trace = fastac.run("lqr", steps=200, replicas=2, actor_step=1e308)
    assert (trace.diverged_at >= 0).all()
    with pytest.raises(InputError, match="every replica"):
        fastac.evaluate(trace)
    with pytest.raises(InputError, match="replica 0 diverged"):
        fastac.policy(trace)


class Late(fastac.Learner):
    """It learns by one action, and once frozen takes the other, if the step count has gone on."""

    def act(self, state, rng):
        return 0

    def exploit(self, state, rng):
        return self.k > 100

    def update(self, t, rng):
        pass


def test_a_learner_gives_its_own_frozen_form():
    trace = fastac.run("gosavi-1", Late, steps=100, replicas=1)
    assert fastac.policy(trace, learner=Late)(1) == 2


@pytest.mark.parametrize(
    ("model", "policy", "words"),
    [
        ("gosavi-1", [1, 3], "unknown action"),
        ("gosavi-1", {1: 1}, "no action for state"),
        ("gosavi-1", "absent.csv", "No such file"),
        ("lqr", [1], "needs finite states"),
        ("gosavi-1", None, "cannot read"),
    ],
)
def test_bad_policies(model, policy, words):
    with pytest.raises(InputError, match=words):
        fastac.evaluate(model, policy)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffState;Action;\r\nnew;run;\r\n;;\r\nworn;fix;\r\n",
        "My policy\n\naction\tnote\tstate\nrun\t\tnew\nfix\tsoon\tworn\n",
        'state, action\n"new", "run"\nworn, fix',
    ],
)
def test_a_policy_file_as_people_save_it(text, tmp_path):
    (path := tmp_path / "policy.csv").write_text(text, encoding="utf-8")
    assert read_table(path) == {"new": "run", "worn": "fix"}
    path.write_text(f"{text}\n{text.splitlines()[-1]}", encoding="utf-8")
    with pytest.raises(InputError, match='"worn" must have exactly one action'):
        read_table(path)


def test_a_box_of_actions_has_its_column_where_a_finite_one_has():
    class Dial(fastac.Model):
        states, actions, default_discount = fastac.MultiDiscrete([2, 2]), fastac.Box(0, 1), 0.5

        def reset(self, rng):
            return 0, 0

        def step(self, state, action, rng):
            return state, action, False

    trace = fastac.run(Dial, "neural", steps=1, replicas=1, backend="python")
    assert next(fastac.policy(trace).rows())[:4] == ["state", "action", "state_0", "state_1"]
