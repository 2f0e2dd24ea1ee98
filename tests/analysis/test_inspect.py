"""What inspect says of convergence, against plain calculations, for every kind of trace."""

import itertools
import json
import re

import numpy as np
import pytest
from analysed import case_2, fastac_, labelled, paper, run, runaway, tables, value_of
from scipy import stats

import fastac
from fastac.analysis import sampler, statistics
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measures import final, measure, measures
from fastac.analysis.rates import slopes
from fastac.analysis.target import Target, reachable
from fastac.engine import commands
from fastac.engine.settings import configure
from fastac.models.maintenance import Maintenance

J_STAR = [55.772727, 61.454545]


def causes(found):
    return [stall["cause"] for stall in found.stalls]


def test_case_2_against_plain_calculations():
    trace = case_2()
    P, R = tables(trace.mdp, 0.8)
    best = value_of([1, 1], P, R)
    assert best == pytest.approx(J_STAR)
    policies = trace.H[-1].argmax(axis=2)
    right = (policies == 1).all(axis=1)
    loss = np.array([trace.mdp.start @ (best - value_of(policy, P, R)) for policy in policies])

    found = fastac.inspect(trace)
    assert 0 < found.share_optimal == right.mean() < 1 and found.verdict == "not optimal"
    assert final(trace, "loss") == pytest.approx(loss)
    assert found.loss_of_others.value == pytest.approx(np.median(loss[~right]))
    assert found.J_error.value == pytest.approx(np.median(np.abs(trace.J[-1] - best).max(axis=1)))
    h_error = np.abs(trace.H[:] - (R + P @ best)).max(axis=(2, 3))
    assert measure(trace, "H_error")[1] == pytest.approx(h_error)
    assert causes(found) == ["exploration_ended"]
    assert "chance of 2e-05" in str(found)  # 0.5 * 0.999**9999
    assert f"short of the optimal value, 55.77, by {np.median(loss[~right]) / best[0]:.1%}" in str(
        found
    )


def test_rates_and_growth_are_of_the_last_decade():
    found = fastac.inspect(case_2())
    assert found.rate["J_error"]["since_step"] == found.growth["peak_J"]["since_step"] == 1000


def test_when_policies_last_changed():
    trace = paper(steps=3000, every=1)
    policies = trace.H[1:].argmax(axis=3)
    settled = [
        2 + np.flatnonzero((p != p[-1]).any(axis=1)).max(initial=0) for p in policies.swapaxes(0, 1)
    ]
    change = fastac.inspect(trace).last_change
    assert (change["rows"], change["latest"]) == (3001, max(settled))
    assert change["step"].value == np.median(settled)


def test_the_rate_of_an_average_is_one_half():
    """With no discount to speak of and steps of 1/n, H is a sample mean."""
    steps = {"actor_step": "1/(1+1*n)", "critic_step": "1/(1+1*m)", "exploration": 0.5}
    found = fastac.inspect(run("gosavi-1", discount=0, steps=10**5, replicas=400, **steps))
    power = found.rate["H_error"]["power"]
    assert power.value == pytest.approx(-0.5, abs=0.06) and power.high < -0.4
    k = np.geomspace(10, 1e4, 7)
    assert slopes(k, np.column_stack([3 * k**-0.7, k * np.inf])) == pytest.approx([-0.7, np.inf])


def chain(rewards, **more):
    """Action 0 stays and action 1 moves on; the last state can only be left."""
    states = len(rewards)
    state, action = np.indices((states, 2)).reshape(2, -1)
    return fastac.FiniteMDP.from_transitions(
        states,
        2,
        state=state,
        action=action,
        next_state=np.minimum(state + action, states - 2),
        probability=1,
        reward=np.ravel(rewards),
        **more,
    )


def test_optimal_ties_count_and_unlearned_ties_do_not():
    target = Target(chain([[1, 1], [1, 1], [1, 0]]), 0.5)
    h = np.array([[[0, 1], [1, 0], [1, 0]], [[0, 0], [0, 0], [1, 0]], [[1, 0], [1, 0], [0, 0]]])
    policies = target.greedy(h.astype(float))
    assert target.is_optimal(policies).tolist() == [True, True, False]
    assert target.loss(policies) == pytest.approx([0, 0, 1 / 3])


@pytest.mark.parametrize("states", [4, 300])
def test_states_that_no_run_reaches_are_left_out(states):
    mdp = chain(np.tile([0.0, 1.0], (states, 1)), start=np.arange(states) == 1)
    assert np.flatnonzero(~reachable(mdp)).tolist() == [0, states - 1]
    found = fastac.inspect(run(mdp, discount=0.9, restart=0.001, steps=10**6, replicas=3))
    assert found.verdict == "optimal" and found.J_near_optimal
    assert "Left out: 2 states" in str(found)


def test_under_average_reward_only_the_optimal_policys_states_count():
    target = Target(chain([[0, 0], [5, 0], [1, 1], [0, 0]], start=[1, 0, 0, 0]), 0.9)
    assert reachable(target.mdp).tolist() == [True, True, True, False]
    assert reachable(target.mdp, target.solution.optimal).tolist() == [True, True, False, False]


def test_average_reward_is_judged_up_to_a_constant():
    trace = run("gosavi-1", average=True, steps=10**5)
    found = fastac.inspect(trace)
    assert found.optimal_gain == pytest.approx(10.56) and found.verdict == "optimal"
    gap = np.diff(trace.J[-1])[:, 0]  # the optimal relative values differ by -1.4
    assert final(trace, "J_error") == pytest.approx(np.abs(gap + 1.4) / 2)
    assert final(trace, "rho_error") == pytest.approx(np.abs(trace.rho[-1] - 10.56))


@pytest.mark.parametrize("learner", ["q-learning", "sarsa", "eligibility"])
def test_other_learners(learner):
    trace = run("gosavi-1", learner, steps=10**5, replicas=3, restart=0.01)
    actor = trace.w[-1].reshape(3, 2, 2) if learner == "eligibility" else trace.H[-1]
    found = fastac.inspect(trace)
    assert found.share_optimal == (actor.argmax(axis=2) == [1, 0]).all(axis=1).mean() > 0
    assert ("H_error" in found) == (learner == "q-learning") and found.bound_H is None
    assert ("still_exploring" in causes(found)) == (learner == "sarsa")


def test_a_model_can_say_what_its_policies_amount_to():
    machine = Maintenance(repair_cost=900)
    trace = run(machine, steps=10**5, replicas=16)
    said = str(fastac.inspect(trace))
    assert f"The best age threshold is {machine.best_threshold():g}," in said
    assert f"is {np.median(machine.threshold(LearningRun(trace).policies(16))):g} (" in said
    assert machine.best_threshold() != Maintenance().best_threshold()


def test_a_subclass_keeps_its_parents_roles_but_not_its_bounds():
    class Mine(fastac.Bounded):
        name = "bounded"

    found = fastac.inspect(paper(learner=Mine()))
    assert found.share_optimal == fastac.inspect(case_2()).share_optimal
    assert found.bound_H is None and found.H_error == fastac.inspect(case_2()).H_error


def test_the_regulator():
    trace = run("lqr", steps=5000, boxes=10, trace_decay=0)
    found = fastac.inspect(trace)
    assert found.optimal_w1 == pytest.approx(-0.5884, abs=1e-4)
    assert found.w1.value == np.median(trace.w[-1, :, 0])
    assert found.verdict == "not optimal" and causes(found) == ["biased_gradient"]
    assert fastac.inspect(run("lqr", steps=10**5, actor_step=2e-4)).verdict == "near optimal"
    assert causes(fastac.inspect(run("lqr", actor_step=1e-7))) == ["steps_too_small"]
    assert causes(fastac.inspect(run("lqr", actor_step=5))) == ["runaway"]
    assert causes(fastac.inspect(run("lqr", actor_step=0.005, steps=30_000))) == ["steps_too_large"]


def test_episode_length_and_reward_rate_cover_the_later_half():
    trace = run("cartpole", steps=4000, every=1000)
    ended = trace.episodes[4] - trace.episodes[2]
    assert next(iter(measures(trace))) == "episode_length"
    assert final(trace, "episode_length") == pytest.approx(2000 / ended)
    assert final(trace, "reward_rate") == pytest.approx(-ended / 2000)
    assert "Convergence unknown" in str(fastac.inspect(trace, short=True))


def test_stalls():
    slow = run("gosavi-2", actor_step="1e-9/(1+1*n)", critic_step="1e-9/(1+1*m)", exploration=0.5)
    assert causes(fastac.inspect(slow)) == ["steps_too_small"] * 2
    assert "never_visited" in causes(fastac.inspect(paper(steps=2)))
    assert "exploration_ended" in causes(fastac.inspect(paper("gosavi-1", "classical", steps=1e6)))
    assert causes(fastac.inspect(run("gosavi-2", steps=300))) == []


@pytest.mark.parametrize(
    "recording",
    [{"record": "none"}, {"record_states": "2"}, {"record_replicas": 5}, {"float32": True}],
)
def test_the_verdict_does_not_depend_on_what_was_recorded(recording):
    whole, part = (fastac.inspect(t).as_json() for t in (case_2(), paper(**recording)))
    for key in whole.keys() - {"rate", "last_change"}:
        assert part[key] == whole[key], key


def test_nor_on_the_size_of_the_pieces(monkeypatch):
    whole = fastac.inspect(case_2()).as_json()
    monkeypatch.setattr(sampler, "PIECE", 20)
    monkeypatch.setattr(sampler, "WHOLE_STATE", 0)
    assert fastac.inspect(case_2()).as_json() == whole
    assert fastac.inspect(paper(record="none")).as_json()["H_error"] == whole["H_error"]


def test_a_diverged_replica_has_the_worst_value_from_then_on():
    trace = runaway()
    steps, errors = measure(trace, "w1_error")
    gone = (trace.diverged_at >= 0) & (trace.diverged_at <= steps[:, None])
    assert errors.shape[1] == 32 and np.array_equal(np.isinf(errors), gone)


def test_models_that_have_no_exact_answer():
    def loops(reward):
        pairs = {"state": [0, 0, 1, 1], "action": [0, 1, 0, 1], "next_state": [0, 0, 1, 1]}
        labels = ["a", "b"], ["x", "y"]
        return fastac.FiniteMDP.from_transitions(*labels, **pairs, probability=1, reward=reward)

    apart = fastac.inspect(run(loops([1, 0, 3, 0]), average=True, restart=0))
    assert apart.verdict == "unknown" and re.search('state "[ab]", action "[xy]"', str(apart))
    vast = fastac.inspect(run(loops([1e308, -1e308, 1e308, -1e308]), discount=0.9))
    assert vast.diverged == 32 and vast.bound_H is None and "Bounded," not in str(vast)
    assert vast.last_change["in_later_half"] == 32


def test_live_stopped_and_failed_files(tmp_path):
    path, seen = tmp_path / "run.h5", []

    def watch():
        seen.extend([fastac.inspect(path)] if path.exists() else [])
        return len(seen) > 1

    with pytest.raises(fastac.Interrupted):
        settings = configure("gosavi-2", preset="paper", steps=1e12, replicas=32)
        commands.start(settings, path, threads=1, stopping=watch)
    assert seen[0].steps_done < seen[0].steps == 10**12
    for found in (*seen, stopped := fastac.inspect(path)):
        assert not found.complete and "Unfinished" in str(found)
        json.dumps(found.as_json(), allow_nan=False)
    assert stopped.steps_done == fastac.open(path).steps_done > 0

    with pytest.raises(fastac.RunError):
        run("gosavi-2", actor_step="n/50", out=path, overwrite=True)
    failed = fastac.inspect(path)
    assert not failed.complete and "actor_step" in failed.failure
    assert "The run failed at step" in str(failed)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = "run gosavi-2 --preset paper --steps 1e4 --replicas 32 --threads 1 -o a.h5"
    for said in fastac_(line), fastac_("resume a.h5 --steps 2e4"):
        assert re.search(r"Not converged: .* in \d+ of 32", said.stdout)
        assert len(said.stdout.splitlines()) <= 8
    facts = json.loads(fastac_("inspect a.h5 --json").stdout, parse_constant=pytest.fail)
    assert (facts["complete"], facts["steps_done"], facts["diverged"]) == (True, 20000, 0)
    assert facts["peak_J"] < facts["bound_J"] and facts["peak_H"] < facts["bound_H"]
    assert 0 < facts["share_optimal"] < 1
    assert "Theorem 2" in fastac_("inspect a.h5").stdout
    assert fastac_("inspect absent.h5").exit_code == 2


def test_the_short_form_names_terminal_states_and_skips_a_slow_solve():
    assert '5 states, 1 terminal ("end")' in str(fastac.inspect(labelled(), short=True))
    trace = run(chain(np.tile([0.0, 1.0], (50_000, 1))), discount=0.9, steps=100, replicas=3)
    found = fastac.inspect(trace, short=True)
    assert found.verdict == "not checked" and "Convergence not checked" in str(found)
    assert fastac.inspect(trace).verdict == "not optimal"


def test_intervals_against_scipy():
    rng = np.random.default_rng(0)
    for n in (6, 7, 16, 101, 5000):
        values = rng.standard_cauchy(n)
        theirs = stats.quantile_test(values).confidence_interval(0.95)
        assert statistics.median(values) == pytest.approx((np.median(values), *theirs))
    assert np.isnan(statistics.median([1, 2, 3]).low)
    assert statistics.median([*range(20), np.inf, np.nan]).value == 10.5
    for n, k in itertools.product((16, 1000), (0, 5, 16)):
        theirs = stats.binomtest(k, n).proportion_ci(method="wilson")
        assert np.array(statistics.share_interval(k / n, n)) == pytest.approx(tuple(theirs))
