"""Theory beside the run: against NumPy's fixed points, and against large ensembles."""

import functools
import json

import numpy as np
import pytest
from mean_fields import Problem
from threadpoolctl import threadpool_info, threadpool_limits

import fastac
from fastac import Array, Role
from fastac.analysis.measures import measure
from fastac.analysis.theory import linear_system


def run(problem, learner="td", discount=0.9, steps=1, replicas=1, **options):
    if steps == 1:  # only its settings matter
        options["backend"] = "python"
    model = fastac.FiniteMDP.from_transitions(len(problem.p), 2, **problem.columns())
    given = {"features": problem.phi, "behaviour_policy": problem.behaviour}
    options = given | {"target_policy": problem.target, "threads": 1} | options
    return fastac.run(model, learner, discount=discount, steps=steps, replicas=replicas, **options)


@pytest.mark.parametrize("off_policy", [False, True])
@pytest.mark.parametrize(
    ("learner", "decay"), [("td", 0), ("td", 0.7), ("emphatic", 0), ("emphatic", 0.5), ("tdc", 0)]
)
@pytest.mark.parametrize(
    ("kind", "discount", "restart", "limit"),
    [
        ({}, 0.9, 0, 0),
        ({"timed": True}, 0.8, 0.05, 0),
        ({"ending": 0.1}, 1, 0, 0),
        ({"ending": 0.1, "timed": True}, 0.9, 0.1, 4),
    ],
)
def test_fixed_points_are_numpys(kind, discount, restart, limit, learner, decay, off_policy):
    options = {"restart": restart, "time_limit": limit} | ({"trace_decay": decay} if decay else {})
    problem = Problem(7 * limit + off_policy, off_policy=off_policy, **kind)
    a, b, visits = problem.equations(discount, decay, learner == "emphatic", restart, limit)
    found = fastac.inspect(run(problem, learner, discount, backend="python", **options), short=True)
    np.testing.assert_allclose(found.fixed_point, np.linalg.solve(a, b), rtol=1e-8)
    gaps = problem.phi @ np.linalg.solve(a, b) - problem.values(discount)
    expected = {"max": abs(gaps).max(), "rms": np.sqrt(visits @ gaps**2)}
    assert found.fixed_point_distance == pytest.approx(expected)
    if learner != "tdc":
        eigenvalues = np.sort(np.linalg.eigvals(-a).astype(complex))[::-1]
        np.testing.assert_allclose(found.eigenvalues @ [1, 1j], eigenvalues, atol=1e-10)
    assert found.stable == (learner == "tdc" or np.linalg.eigvals(a).real.min() > 0)


def test_baird_is_unstable_under_td_and_diverges_at_the_predicted_exponent():
    found = fastac.inspect(fastac.run("baird", "td", steps=20_000, replicas=16))
    phi = np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]]
    top = np.linalg.eigvals(phi.T @ (0.99 * phi[6] - phi) / 7).real.max()
    assert (found.verdict, found.stable, found.diverging) == ("diverging", False, 16)
    assert found.exponent["predicted"] == pytest.approx(top)
    assert found.exponent["measured"].value == pytest.approx(top, rel=0.03)
    assert "Unstable" in str(found) and "optimal" not in str(found)
    json.dumps(found.as_json(), allow_nan=False)
    early = fastac.inspect(fastac.run("baird", "td", steps=1000, replicas=16), short=True)
    assert early.verdict == "diverging"


def test_baird_is_stable_under_tdc_whose_limit_depends_on_its_start():
    trace = fastac.run("baird", "tdc", steps=20_000, replicas=16)
    found, still = fastac.inspect(trace), np.array([1] * 6 + [4, -2]) / np.sqrt(26)
    assert (found.verdict, found.stable, found.diverging) == ("not converged", True, 0)
    np.testing.assert_allclose(found.fixed_point, still * (still @ trace.v[0, 0]), atol=1e-8)
    assert [stall["cause"] for stall in found.stalls] == ["on_its_way"]
    np.testing.assert_allclose(fastac.theory(trace).path([20_000])[0], trace.v[-1, 0], atol=1e-3)


def test_the_ode_follows_the_mean_more_closely_as_steps_shrink():
    def gap(size):
        trace = run(Problem(1), steps=round(20 / size), replicas=8192, critic_step=size, initial=3)
        return abs(fastac.theory(trace).path() - trace.v[:].mean(axis=1)).max()

    gaps = [*map(gap, (0.2, 0.05, 0.0125))]
    assert gaps[0] > 3 * gaps[1] > 9 * gaps[2]


@pytest.mark.parametrize(
    ("learner", "kind", "options"),
    [
        ("td", {}, {"critic_step": 0.005}),
        ("td", {}, {"critic_step": "0.3/(10+k)**0.6"}),
        ("td", {}, {"critic_step": "40/(500+k)"}),
        ("td", {}, {"critic_step": "0.5/(20+k)", "initial": 20}),
        ("td", {"ending": 0.1, "timed": True}, {"critic_step": 0.003, "trace_decay": 0.8}),
        ("td", {}, {"critic_step": 0.002, "trace_decay": 0.9, "time_limit": 5, "restart": 0.1}),
        ("td", {}, {"critic_step": 0.004, "time_limit": 3, "revisit": 0.6}),
        ("emphatic", {}, {"critic_step": 0.0005, "trace_decay": 0.4, "restart": 0.05}),
        ("tdc", {}, {"critic_step": 0.003, "correction_step": "0.2/(10+k)**0.3"}),
    ],
)
def test_the_spread_is_within_a_tenth_of_the_predicted(learner, kind, options):
    found = fastac.inspect(run(Problem(2, **kind), learner, steps=20_000, replicas=2048, **options))
    np.testing.assert_allclose(found.measured_spread, found.predicted_spread, rtol=0.1)
    measured = found.rate["fixed_point_error"]["power"].value
    assert found.predicted_rate["power"] == pytest.approx(measured, abs=0.08)


@pytest.mark.parametrize("after", [0, 5000])
def test_the_spread_of_an_average_is_predicted_too(after):
    options = {"critic_step": "0.3/(10+k)**0.5", "mean_of": "v", "mean_after": after}
    found = fastac.inspect(run(Problem(2), steps=20_000, replicas=2048, **options))
    predicted = found.averaged["predicted_spread"]
    np.testing.assert_allclose(found.averaged["measured_spread"], predicted, rtol=0.1)
    assert "That of mean_v is predicted" in str(found)


def test_the_noise_includes_its_lags():
    """The mean of rewards ±1 that change sign with chance q has the long-run variance (1 − q)/q."""
    model = fastac.from_arrays([[[0.95, 0.05], [0.05, 0.95]]], [[1], [-1]], layout="mdptoolbox")
    options = {"features": [[1], [1]], "critic_step": "1/k", "discount": 0}
    theory = fastac.theory(fastac.run(model, "td", steps=1, replicas=1, **options))
    assert theory.spread([10**6])[0, 0] == pytest.approx(np.sqrt(19 / 1e6), rel=1e-3)


def causes(trace):
    return [found["cause"] for found in fastac.inspect(trace, short=True).schedules]


def test_schedules_that_theory_faults_are_named():
    problem = Problem(2)
    one_step = functools.partial(run, problem)
    least = 0.5 / np.linalg.eigvals(problem.equations(0.9)[0]).real.min()
    slow = one_step(critic_step=f"{least / 2}/(100+k)")
    assert causes(slow) == ["slow_rate"] and f"above {least:.3g}/k" in str(fastac.inspect(slow))
    assert fastac.inspect(slow).predicted_rate["limit"] == pytest.approx(-0.25)
    assert not causes(one_step(critic_step=f"{least * 1.1}/(100+k)"))
    assert causes(one_step(critic_step="k**-1.5")) == ["summable_steps"]
    for sizes in (("k**-0.6", "k**-0.9"), (0.1, 0.01)):
        for (v, w), expected in ((sizes, ["time_scales"]), (sizes[::-1], [])):
            assert causes(one_step("tdc", critic_step=v, correction_step=w)) == expected
    brief = {"steps": 10, "replicas": 1, "backend": "python"}
    for learner in ("classical", "eligibility", "bounded"):
        assert not causes(fastac.run("gosavi-1", learner, **brief))
    swapped = {"actor_step": "k**-0.6", "critic_step": "1/k"}
    assert causes(fastac.run("gosavi-1", "classical", **swapped, **brief)) == ["time_scales"]


def test_each_replica_is_judged_in_the_class_that_it_fell_into():
    p = [[[0, 0.7, 0.3], [0, 1, 0], [0, 0, 1]]]
    model = fastac.from_arrays(p, [[0], [1], [-2]], layout="mdptoolbox", start=[1, 0, 0])
    options = {"features": [[1], [1], [2]], "critic_step": 0.1, "discount": 0.5}
    trace = fastac.run(model, "td", steps=2000, replicas=64, **options)
    found = fastac.inspect(trace)
    assert found.classes == {"count": 2, "replicas": (trace.v[-1] > 0).sum()}
    assert (found.verdict, found.fixed_point) == ("converged", pytest.approx([2]))
    assert measure(trace, "fixed_point_error")[1][-1].max() < 1e-9


def test_steps_that_overshoot_a_stable_ode_are_blamed():
    found = fastac.inspect(run(Problem(2), steps=300, replicas=8, critic_step=10))
    assert found.stable and found.verdict in ("diverging", "diverged")
    assert [stall["cause"] for stall in found.stalls] == ["overshooting"]
    found = fastac.inspect(run(Problem(2), steps=30_000, replicas=8, critic_step=1))
    assert found.diverged and (found.predicted_spread, found.no_spread) == (None, "overshooting")


def test_a_model_too_large_is_skipped_plainly():
    trace = fastac.run("random-walk", size=3000, steps=1000, replicas=1, features="tiles:2x4")
    assert fastac.inspect(trace, short=True).verdict == "not checked"
    found = fastac.inspect(trace)
    assert (found.fixed_point, found.no_theory, found.verdict) == (None, "size", "unknown")
    assert found.v_error.value > 0.9 and "too large" in str(found)
    with pytest.raises(fastac.InputError, match="no ODE to draw: the model is too large"):
        fastac.plot(trace, kind="ode")


class Residual(fastac.Prediction):
    """Baird's residual gradient, with one sample of the next state."""

    def update(self, t, rng):
        here, there, error = self.compare(t)
        step = self.critic_step() * self.behaviour.ratio(t) * error
        self.critic.move(here, step)
        self.critic.move(there, -t.discount * step)


class Spelt(fastac.TD):
    def emphasis(self, t, ratio):
        return 1.0


def test_a_users_rule_is_worked_out_from_its_update():
    problem, options = Problem(3, ending=0.1, timed=True), {"critic_step": "0.2/(10+k)**0.5"}
    trace = run(problem, Residual, steps=20_000, replicas=1024, restart=0.1, **options)
    blind = fastac.inspect(trace)
    assert (blind.verdict, blind.no_theory) == ("unknown", "code") and "--learner" in str(blind)

    weights = problem.equations(0.9, restart=0.1)[2][:, None, None] * problem.target[..., None]
    root = np.sqrt(weights * problem.p).reshape(-1, 1)
    ahead = (~problem.terminal * 0.9**problem.time)[..., None] * problem.phi
    design = (problem.phi[:, None, None] - ahead).reshape(-1, 3) * root
    least = np.linalg.lstsq(design, problem.reward.ravel() * root[:, 0], rcond=None)[0]
    found = fastac.inspect(trace, learner=Residual)
    np.testing.assert_allclose(found.fixed_point, least, rtol=1e-7)
    np.testing.assert_allclose(found.measured_spread, found.predicted_spread, rtol=0.1)


def test_asking_a_rule_gives_what_is_written_out_for_it():
    options = {"critic_step": "0.2/(10+k)**0.5", "steps": 3000, "time_limit": 4}
    asked = fastac.theory(run(Problem(4), Spelt, **options), learner=Spelt)
    written = fastac.theory(run(Problem(4), **options))
    np.testing.assert_allclose(asked.eigenvalues, written.eigenvalues, rtol=1e-7)
    np.testing.assert_allclose(asked.path(), written.path(), atol=2e-3)
    np.testing.assert_allclose(asked.spread(), written.spread(), rtol=1e-2)
    traced = run(Problem(4), Spelt, trace_decay=0.5, **options)
    assert fastac.theory(traced, learner=Spelt).withheld == "memory"


class Plain(fastac.Learner):
    """Tabular TD(0) of a fair coin's policy, with nothing declared."""

    def declare(self, task):
        self.V = Array({"state": len(task.model.states)}, record=True, role=Role.POLICY_VALUE)

    def act(self, state, rng):
        return rng.integers(2)

    def update(self, t, rng):
        self.V[t.state] += 0.01 * (t.reward + t.discount * self.V[t.next_state] - self.V[t.state])


def test_a_policy_that_is_not_declared_is_found_by_asking():
    found = fastac.inspect(fastac.run("random-walk", Plain, steps=100, replicas=1), learner=Plain)
    assert found.stable and [stall["cause"] for stall in found.stalls] == ["fixed_policy"]
    np.testing.assert_allclose(found.fixed_point, np.arange(1, 6) / 6, atol=3e-3)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("bounded", {"actor_step": 0.01, "critic_step": 0.003}),
        ("sarsa", {"actor_step": "0.01/(1+n/500)"}),
    ],
)
def test_the_ode_of_a_tabular_learner_follows_its_mean(learner, options):
    options = options | {"initial": 0, "exploration": 0.3, "restart": 0}
    trace = fastac.run("gosavi-1", learner, steps=10_000, replicas=256, **options)
    mean = trace.H[:].mean(axis=1)
    assert abs(fastac.theory(trace).path(array="H") - mean).max() < 0.04 * abs(mean).max()


def test_tables_have_the_fixed_point_of_their_role():
    trace = fastac.run("gosavi-1", steps=100, replicas=1)
    np.testing.assert_allclose(fastac.inspect(trace).fixed_point, fastac.solve("gosavi-1").value)
    assert fastac.theory(trace).withheld == "memory"
    trace = fastac.run("gosavi-1", "sarsa", steps=1e6, replicas=8, exploration=0.3)
    expected = fastac.theory(trace).fixed_points["H"]
    np.testing.assert_allclose(trace.H[-1].mean(axis=0), expected, rtol=0.01)
    assert expected.max() < 0.9 * fastac.solve("gosavi-1").value.max()


@pytest.mark.parametrize("learner", ["td", "tdc"])
def test_features_that_outnumber_the_states_cost_by_the_states(learner):
    problem = Problem(3, off_policy=True)
    states = len(problem.p)
    problem.phi = np.random.default_rng(0).normal(size=(states, 600)) / 25
    problem.phi[:, 0], first = 0, np.linspace(0, 0.1, 600)
    trace = run(problem, learner, 0.5, 1000, 200, initial=first, critic_step=0.02, record="none")
    assert fastac.inspect(trace, short=True).stable
    found, gap = fastac.inspect(trace), problem.values(0.5) - problem.phi @ first
    nearest = first + np.linalg.pinv(problem.phi) @ gap
    np.testing.assert_allclose(found.fixed_point, nearest, atol=1e-10)
    assert found.ode["still"] == (600 - states) * (1 + (learner == "tdc"))
    ratios = found.measured_spread[1:] / found.predicted_spread[1:]
    assert found.predicted_spread[0] == 0 and np.median(ratios) == pytest.approx(1, abs=0.1)
    assert "eigenvalues -" in str(found) and "be (600 numbers from 0 to" in str(found)


def test_what_is_said_of_baird_is_true_of_it():
    said = fastac.inspect(fastac.run("baird", "td", steps=20_000, replicas=4))
    assert not said.entries  # the peak shows the growth
    on_policy = fastac.run("baird", "td", target_policy=[6 / 7, 1 / 7], steps=2000, replicas=4)
    assert fastac.inspect(on_policy).predicted_rate["limit"] is None  # no noise is left at v*
    wild = fastac.inspect(fastac.run("baird", "emphatic", steps=2000, replicas=4))
    assert [stall["cause"] for stall in wild.stalls] == ["heavy_tails"]


def test_an_average_has_its_own_errors():
    problem = Problem(5)
    trace = run(problem, steps=5000, replicas=8, critic_step=0.05, mean_of="v", mean_after=1000)
    found, values = fastac.inspect(trace), trace.mean_v[-1] @ problem.phi.T
    goals = {"v": problem.values(0.9), "fixed_point": problem.phi @ found.fixed_point}
    for name, goal in goals.items():
        expected = abs(values - goal).max(axis=1)
        np.testing.assert_allclose(measure(trace, f"mean_{name}_error")[1][-1], expected)
    assert found.mean_fixed_point_error.value < found.fixed_point_error.value
    assert "max |mean Φv − Φv*| is" in str(found) and not found.noiseless
    table = fastac.run("gosavi-1", steps=1000, replicas=2, mean_of="J,H")
    expected = abs(table.mean_J[-1] - fastac.solve("gosavi-1").value).max(axis=1)
    np.testing.assert_allclose(measure(table, "mean_J_error")[1][-1], expected)


def test_the_ode_slides_along_a_tie_between_actions():
    options = {"features": [[1, 0.5], [0.3, 1]], "actor_step": 0.001, "critic_step": 0.001}
    trace = fastac.run("gosavi-1", steps=1e5, replicas=64, threads=1, **options)
    mean = trace.w[:].mean(axis=1)
    assert abs(fastac.theory(trace).path(array="w") - mean).max() < 0.01 * abs(mean).max()
    trace = fastac.run("riverswim", "q-learning", features="fourier:2", steps=1e5, replicas=1)
    assert np.isfinite(fastac.theory(trace).path()).all()  # here it slides for long


def test_products_are_left_to_one_thread(monkeypatch):
    seen, repeated = set(), linear_system._repeated

    def watched(*arguments):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        monkeypatch.undo()
        return repeated(*arguments)

    monkeypatch.setattr(linear_system, "_repeated", watched)
    with threadpool_limits(2, "blas"):
        fastac.inspect(run(Problem(1), steps=10))
    assert seen == {1}
