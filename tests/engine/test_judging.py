"""Runs on a finite simulator are judged against its optimum, and are otherwise as they were."""

import numpy as np
import pytest

import fastac
from fastac.analysis.measures import final
from fastac.engine.following import judging
from fastac.engine.job import Job
from fastac.engine.settings import configure

SIZES = {"steps": 20_000, "replicas": 3, "threads": 1, "seed": 2}
SEEN = []


class Shop(fastac.Model):
    """The second coordinate is never 2, and `step` fails there."""

    states, actions = fastac.MultiDiscrete([7, 3]), fastac.Discrete(3)
    default_discount = 0.9

    def available(self, state):
        return [state[0] + order < 7 for order in range(3)]

    def reset(self, rng):
        return 0, rng.integers(2)

    def step(self, state, order, rng):
        stock, is_busy = state
        sold = min(rng.poisson((0.5, 2.0)[is_busy]), stock + order)
        left = stock + order - sold
        return (left, int(rng.random() < 0.3)), 3.0 * sold - 2 * (order > 0) - 0.3 * left, False


def exact_values(trace, **criterion):
    policies = (fastac.policy(trace, r, model=Shop) for r in range(trace.replicas))
    solved = [fastac.solve(Shop, policy=policy, **criterion) for policy in policies]
    return np.array([each.gain or each.start_value for each in solved])


@pytest.mark.parametrize(
    ("learner", "criterion"),
    [("bounded", {}), ("bounded", {"average": True}), ("bounded", {"horizon": 3}), ("neural", {})],
)
def test_the_trace_alone_gives_each_replicas_loss(learner, criterion):
    trace = fastac.run(Shop, learner, **SIZES | {"steps": 1500}, **criterion)
    best, values = fastac.solve(Shop, **criterion), exact_values(trace, **criterion)
    worth, facts = best.gain or best.start_value, fastac.inspect(trace)
    assert facts["optimal_gain" if best.gain else "optimal_value"] == pytest.approx(worth)
    assert final(trace, "loss") == pytest.approx(worth - values, abs=1e-9)
    assert final(trace, "loss").max() > 0.01
    assert trace.mdp is None


def test_evaluate_gives_the_exact_value_of_a_trace_and_of_a_policy():
    trace = fastac.run(Shop, "bounded", **SIZES)
    assert fastac.inspect(trace).reachable_states == 14
    found = fastac.evaluate(trace, model=Shop, episodes=8, threads=1)
    assert found.exact == pytest.approx(exact_values(trace))
    best = fastac.solve(Shop)
    assert fastac.evaluate(Shop, best, episodes=8, threads=1).exact == pytest.approx(
        best.start_value
    )


@pytest.mark.parametrize("learner", ["bounded", "neural"])
def test_tables_that_are_too_many_for_the_trace_are_found_when_the_model_is_named(
    learner, monkeypatch, tmp_path
):
    whole = fastac.run(Shop, learner, **SIZES | {"steps": 300})
    monkeypatch.setattr(judging, "FEWEST", 0)
    monkeypatch.setattr(judging, "MOST", 50)
    bare = fastac.run(Shop, learner, **SIZES | {"steps": 300})
    assert all(
        np.array_equal(whole.final(path), bare.final(path), equal_nan=True)
        for path in bare.state_layout
    )
    assert "loss" not in fastac.inspect(bare)
    assert str(fastac.inspect(bare, model=Shop)) == str(fastac.inspect(whole, model=Shop))
    assert fastac.inspect(bare, model=Shop).loss == fastac.inspect(whole).loss


def test_a_resumed_run_keeps_its_tables(tmp_path):
    fastac.run(Shop, "bounded", out=tmp_path / "a.h5", **SIZES | {"steps": 300})
    resumed = fastac.resume(tmp_path / "a.h5", steps=SIZES["steps"], model=Shop, threads=1)
    resumed.verify()
    assert np.array_equal(
        final(resumed, "loss"), final(fastac.run(Shop, "bounded", **SIZES), "loss")
    )


def test_a_total_that_a_time_limit_cuts_off_is_not_judged_by_the_whole():
    class Closing(Shop):
        def step(self, state, order, rng):
            return state, 1.0 * order, rng.random() < 0.1

    options = {"discount": 1, "backend": "python"} | SIZES | {"steps": 20}
    assert fastac.inspect(fastac.run(Closing, "bounded", **options)).optimal_value == pytest.approx(
        20
    )
    assert "loss" not in fastac.inspect(fastac.run(Closing, "bounded", time_limit=3, **options))


def test_following_prints_nothing_and_changes_nothing(capsys):
    class Debugged(Shop):
        def step(self, state, order, rng):
            print("stepping")
            SEEN.append(order)
            return state, 0.0, False

    fastac.run(Debugged, "bounded", backend="python", steps=2, replicas=1)
    assert capsys.readouterr().out == "stepping\n" * 2
    assert [*map(type, SEEN)] == [int, int]


def test_runs_on_one_problem_follow_it_once(monkeypatch):
    class Priced(Shop):
        price: float = 1.0

        def step(self, state, order, rng):
            return state, self.price * order, False

    followed, follow = [], judging.tables_for
    monkeypatch.setattr(judging, "tables_for", lambda *x: followed.append(x) or follow(*x))

    def best_reward(backend="cpu", **options):
        job = Job(configure(Priced, "bounded", steps=10, **options), backend=backend)
        return job.blueprint.mdp.reward.max()

    assert best_reward() == best_reward(seed=1, actor_step=0.1) == 2 and len(followed) == 1
    assert best_reward(price=3) == best_reward(price=3, horizon=2) == 6 and len(followed) == 3
    assert best_reward("python") == best_reward("python") == 2 and len(followed) == 5


def test_a_later_process_knows_that_a_model_was_too_large_to_follow(monkeypatch, tmp_path):
    followed, follow = [], judging.tables_for
    monkeypatch.setattr(judging, "tables_for", lambda *x: followed.append(x) or follow(*x))
    monkeypatch.setattr(judging, "FEWEST", 0)
    monkeypatch.setattr(judging, "LARGE", 0)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def is_judged(steps):
        judging._last.clear()
        return "loss" in fastac.inspect(fastac.run(Shop, "bounded", **SIZES | {"steps": steps}))

    assert [is_judged(steps) for steps in (20, 20, 20_000, 20_000)] == [False, False, True, True]
    assert len(followed) == 3
