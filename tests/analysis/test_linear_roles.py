"""Weights with a role are judged as the tables that they stand for."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastac
from fastac import Array, Role
from fastac.analysis.measures import measure

NATURAL = "data/natural_actor_critic.py:Natural"
SHAPE = {"steps": 20_000, "replicas": 8}


@pytest.mark.parametrize("learner", ["bounded", "classical", "q-learning", "sarsa"])
def test_one_hot_weights_are_judged_as_their_table(learner):
    table, linear = (
        fastac.run("riverswim", learner, features=f, **SHAPE) for f in (None, np.eye(6))
    )
    critic = "v_error" if "v" in linear else "J_error"
    pairs = [("loss", "loss"), ("optimal", "optimal"), ("J_error", critic)]
    for own, other in pairs + [("H_error", "w_error")] * (learner in ("bounded", "q-learning")):
        np.testing.assert_array_equal(measure(linear, other)[1], measure(table, own)[1])
    assert fastac.inspect(linear).get("within_bounds") == (learner == "bounded" or None)


def test_shared_features_have_no_bound_and_may_be_too_coarse():
    phi = np.c_[np.ones(6), np.arange(6) / 5]
    trace = fastac.run("riverswim", "bounded", features=phi[:, :1], **SHAPE)
    found = fastac.inspect(trace)
    assert "within_bounds" not in found and "share features" in found.no_bound
    assert "coarse_features" in [stall["cause"] for stall in found.stalls]
    trace = fastac.run("riverswim", "bounded", features=phi, **SHAPE)
    expected = abs(trace.v[:] @ phi.T - fastac.solve("riverswim").value).max(axis=2)
    np.testing.assert_allclose(measure(trace, "v_error")[1], expected)


def test_small_features_need_large_weights_which_is_no_divergence():
    trace = fastac.run("gosavi-1", "td", features=np.eye(2) / 1000, critic_step=10, **SHAPE)
    assert trace.peak_v[-1].min() > 10 * 13 / (1 - 0.8)
    assert fastac.inspect(trace).diverging == 0


def test_a_recipe_is_worked_out_again():
    trace = fastac.run("random-walk", size=9, features="fourier:2", steps=1000, replicas=2)
    phi = np.cos(np.pi * np.outer(np.arange(0.5, 9) / 9, range(3)))
    expected = abs(trace.v[:] @ phi.T - np.arange(1, 10) / 10).max(axis=2)
    np.testing.assert_allclose(measure(trace, "v_error")[1], expected)


class Wandering(fastac.LinearLearner):
    """Linear Q-learning that acts at random."""

    def declare(self, task):
        self.phi = self.basis(task)
        axes = {"feature": len(self.phi), "action": 2}
        self.q = Array(axes, record=True, peak=True, linear=True, role=Role.OPTIMAL_Q)

    def act(self, state, rng):
        return rng.integers(2)

    def update(self, t, rng):
        phi, ahead = self.phi(t.state), (self.phi(t.next_state) @ self.q).max()
        error = t.reward + t.discount * ahead - (phi @ self.q)[t.action]
        self.q[:, t.action] += 0.01 * error * phi


def test_a_users_weights_give_the_policy_that_is_judged_and_handed_over():
    trace = fastac.run("gosavi-1", Wandering, features=[[1, 0.5], [0.5, -1]], **SHAPE)
    assert (fastac.inspect(trace).verdict, fastac.inspect(trace).policy) == ("optimal", "greedy")
    table = fastac.run("gosavi-1", **SHAPE)
    assert [*map(fastac.policy(trace), (1, 2))] == [*map(fastac.policy(table), (1, 2))]
    assert fastac.evaluate(trace).result.mean == pytest.approx(
        fastac.solve("gosavi-1").value.mean(), rel=0.05
    )


def test_the_natural_actor_critic_is_judged_against_the_optimum(tmp_path):
    options = {"features": "fourier:3", "restart": 0.1, "replicas": 8}
    trace = fastac.run("riverswim", NATURAL, steps=5e5, **options)
    found, loss = fastac.inspect(trace), measure(trace, "loss")[1]
    assert (found.verdict, found.policy, found.schedules) == ("near optimal", "softmax", [])
    assert loss[-1].max() < 1e-4 * found.optimal_value and loss[0].min() > found.optimal_value / 2
    titles = [ax.get_title("left") for ax in fastac.plot(trace, tmp_path / "natural.png")]
    assert {"Loss", "Error", "Actor's weights"} <= {title.split(":")[0] for title in titles}
    early = fastac.run("riverswim", NATURAL, steps=5e5, actor_step=1e-6, **options)
    assert "value lost by the softmax policy" in str(fastac.compare([trace, early]))


def test_predictions_are_ranked_by_their_error_and_never_played(tmp_path):
    runs = [fastac.run("random-walk", trace_decay=x, play=True, **SHAPE) for x in (0, 0.9)]
    assert "rms (Φv − V)" in str(fastac.compare(runs))
    found = fastac.inspect(fastac.run("maintenance", "td", discount=0.9, play=True, **SHAPE))
    assert not found.keys() & {"played", "share_optimal", "loss"} and "optimal" not in str(found)
    page = fastac.report(runs[0], tmp_path / "td.html").read_text()
    assert "<h2>Theory</h2>" in page and 'alt="Mean field' in page


def test_the_ode_is_drawn_in_the_time_of_the_step_sizes():
    trace = fastac.run("random-walk", critic_step="1/(9+k)", **SHAPE)
    ax = fastac.plot(trace, kind="ode", ax=Figure().add_subplot())
    mean, ode = ax.lines[:2]
    assert mean.get_xdata()[-1] == pytest.approx((1 / np.arange(10, 20_010)).sum(), rel=1e-4)
    np.testing.assert_allclose(mean.get_ydata(), trace.v[1:, :, 0].mean(axis=1))
    np.testing.assert_allclose(ode.get_ydata(), fastac.theory(trace).path()[1:, 0], rtol=1e-3)


class Drift(fastac.Model):
    states, actions = fastac.Box([0], [1]), fastac.Discrete(2)
    default_discount = 0.5

    def reset(self, rng):
        return (0.5,)

    def step(self, state, action, rng):
        return (rng.random(),), state[0] * action, False


@pytest.mark.parametrize("learner", ["td", "bounded"])
def test_weights_on_continuous_states_have_no_exact_values(learner, tmp_path):
    trace = fastac.run(Drift, learner, features="fourier:2", play=True, **SHAPE)
    found = fastac.inspect(trace)
    assert (found.verdict, found.fixed_point, found.no_theory) == ("unknown", None, "tables")
    assert ("played" in found) == (learner == "bounded") and "within_bounds" not in found
    assert "Peaks" in [ax.get_title("left") for ax in fastac.plot(trace, tmp_path / "a.png")]
