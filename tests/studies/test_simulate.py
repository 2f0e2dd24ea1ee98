import functools
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from simulated import Bank, Count, Echo, Gate, by_clock
from stand_in import StandIn

import fastac
from fastac import InputError, RunError
from fastac.cli import cli
from fastac.compiler.cuda import cards
from fastac.studies import parcels

FILE = str(Path(__file__).parents[1] / "simulated.py")
simulate = functools.partial(fastac.simulate, threads=1)
pytestmark = pytest.mark.filterwarnings("ignore::fastac.UnsettledWarning")


def covers(found, truth):
    return found.low < truth < found.high < found.low + 0.15 * abs(truth)


def bits(trace):
    return {p: x.tobytes() for p, x in trace.checkpoint([*trace.state_layout])[2].items()}


def test_a_bank_agrees_with_erlang():
    found, delayed = simulate(Bank, until=3e4, warm_up=1e3, seed=1), 9 / 14
    assert covers(found["wait"], 3 * delayed) and covers(found["tellers.waiting"], 3 * delayed)
    assert covers(found["tellers.busy"], 1.5) and found.settled
    low, high = found["wait"].quantile_interval(0.95)
    assert low < 3 * math.log(delayed / 0.05) < high and low < found["wait"].quantile(0.95) < high
    assert found["wait"].quantile_interval(0.2) == (0, 0)
    assert json.loads(json.dumps(found.as_json(), allow_nan=False))["settled"] is True
    with pytest.raises(KeyError, match='Did you mean "wait"'):
        found["wiat"]


def test_an_unstable_bank_warns():
    with pytest.warns(fastac.UnsettledWarning, match="wait keeps rising"):
        found = simulate(Bank, until=1000, service=2.3)
    assert found.settled is False and "Not settled" in repr(found)


@pytest.mark.parametrize(
    ("policy", "changes", "limit"),
    [
        ("below", {}, 5),
        (Gate.below, {"limit": "3"}, 3),
        (by_clock, {"set": {"policy.limit": 1}}, 1),
        (f"{FILE}:by_clock", {}, 2),
        (functools.partial(by_clock, limit=3), {}, 3),
        (lambda state: "admit" if state < 4 else "=refuse", {}, 4),
        (["admit"] * 2 + ["=refuse"] * 10, {}, 2),
        ("admit", {}, 11),
    ],
)
def test_each_kind_of_policy_earns_what_theory_says(policy, changes, limit):
    found = simulate(Gate, policy, until=2e4, warm_up=500, **changes)
    assert found.reward_rate.mean == pytest.approx(Gate.gain(limit), abs=0.1 if limit > 5 else 0.03)
    assert found["inside"].highest == limit == found["met"].quantile(1)


def test_the_warm_up_is_left_out_exactly():
    late = simulate(Gate, by_clock, opens=50, until=50.0, warm_up=10)
    assert late["inside"].highest == 0 and late["arrivals"].observed.weight.tolist() == [40] * 16
    whole, part = (simulate(Gate, "below", until=100, warm_up=at) for at in (0, 30))
    early = simulate(Gate, "below", until=30)
    for name in whole:
        total = early[name].observed.total + part[name].observed.total
        assert total == pytest.approx(whole[name].observed.total)
        slices = part.run.slices(name).total
        assert slices[:, part.run.warm :].sum(axis=1) == pytest.approx(part[name].observed.total)
        assert slices.sum(axis=1) == pytest.approx(total)


def test_a_result_can_be_pickled_and_is_no_model():
    found = simulate(Gate, "below", until=50, replicas=2)
    assert pickle.loads(pickle.dumps(found)).as_json() == found.as_json()
    for use in (lambda: simulate(found, until=9), found.trace.to_pandas, found.trace.to_xarray):
        with pytest.raises(InputError, match="is a simulation"):
            use()


def test_tables_go_by_their_actions():
    tables = ["wait"] * 3, ["wait", "wait", "cut"]
    rows = fastac.compare(*(simulate("forest", t, until=500) for t in tables)).tables[0].rows
    assert [row.values["policy"] for row in rows] == ["wait,wait,wait", "wait,wait,cut"]


def test_a_rule_with_memory_plays_spaces_that_cannot_be_numbered():
    found = simulate(Count, Echo, factor=2, until=10, warm_up=4, replicas=2)
    assert found.reward_rate.mean == 2 * np.mean(range(3, 9)) and found["drawn"].count == 6
    assert fastac.watch(found)["state_1"].tolist() == [*range(10)]  # the model's own k
    played = fastac.evaluate(Count, Echo, factor=2, discount=1, last=1, episodes=4, threads=1)
    assert played.result.mean == 0 and 0 < played["drawn"].mean < 1
    by_chance = fastac.evaluate(Count, "random", discount=1, last=1, threads=1)
    assert covers(by_chance.result, 499_999.5)
    with pytest.raises(InputError, match="A rule can play it"):
        fastac.run(Count, discount=0.9)


def test_time_runs_on_through_episodes():
    ended = simulate(Count, Echo, last=4, until=100, replicas=2)
    cut = simulate(Count, Echo, time_limit=5, until=100, replicas=2)
    assert (ended["episodes"].count, cut["episodes"].count) == (25, 20)


def test_a_policy_that_draws_leaves_the_models_numbers_alone():
    drawing, steady = (simulate(Count, p, until=50, replicas=2) for p in ("random", Echo))
    assert drawing["drawn"].by_replica.tolist() == steady["drawn"].by_replica.tolist()


def test_available_is_compiled_where_a_table_would_be_too_large():
    class Shelf(fastac.Model):
        states, actions = fastac.Discrete(10**12), fastac.Discrete(3)

        def available(self, state):
            return state % 2 == 0, state % 2 == 1, False

        def reset(self, rng):
            return 10**11

        def step(self, state, action, rng):
            return state + 1, action, False

    assert simulate(Shelf, "random", until=100, replicas=1).reward_rate.mean == 0.5
    with pytest.raises(RunError, match=r"in replica 0 at step 2, .* chose action 0, which is not"):
        simulate(Shelf, lambda state: 0, until=100, replicas=1)


def test_no_way_of_running_changes_a_bit(monkeypatch):
    monkeypatch.setattr(cards, "first", functools.cache(StandIn))
    first = simulate(Gate, "below", until=60, warm_up=7, replicas=5)
    for how in ({"backend": "python"}, {"backend": "cuda"}, {"threads": 2}):
        assert bits(simulate(Gate, "below", until=60, warm_up=7, replicas=5, **how).trace) == bits(
            first.trace
        )
    more = simulate(Gate, "below", until=60, warm_up=7)
    assert more["met"].by_replica[:5].tolist() == first["met"].by_replica.tolist()


@pytest.mark.parametrize("model", ["gosavi-1", "lost-sales"])
def test_it_agrees_with_an_exact_value(model):
    solved = fastac.solve(model, average=True, **({"lead_time": 2} if model[0] == "l" else {}))
    changes = {"lead_time": 2} if model == "lost-sales" else {}
    assert covers(
        simulate(model, solved, until=2e4, warm_up=100, **changes).reward_rate, solved.gain
    )


def test_a_softmax_earns_what_its_chances_do():
    trace = fastac.run("gosavi-1", "eligibility", steps=300, replicas=1, threads=1)
    chances, mdp = fastac.policy(trace).chances, trace.mdp
    moves = mdp.expected(mdp.next_state == 1)
    rise, fall = chances[0] @ moves[0], 1 - chances[1] @ moves[1]
    rewards = (chances * mdp.expected(mdp.reward)).sum(axis=1)
    gain = rewards @ [fall, rise] / (rise + fall)
    assert covers(simulate(trace, until=2e5).reward_rate, gain)


@pytest.mark.parametrize("model", [None, "forest"])
def test_a_policy_with_a_horizon_is_told_the_period(model):
    trace = fastac.run("forest", "sarsa", horizon=5, steps=3000, replicas=1, threads=1)
    exact = fastac.evaluate(trace, episodes=2, threads=1).exact[0]
    found = simulate(*filter(None, [model, trace]), until=5e4)
    assert covers(found.reward_rate, exact / 5) and found["episodes"].mean == 0.2


def test_rules_and_a_learned_policy_go_into_one_comparison(tmp_path):
    trace = fastac.run(Gate, steps=1e5, replicas=2, threads=1, out=tmp_path / "learned.h5")
    policies = ["below", f"{tmp_path}/learned.h5:1", by_clock]
    study = fastac.Study(Gate, until=3000, policy=policies, sweep={"limit": [1, 5]})
    done = fastac.sweep(study, tmp_path / "study", threads=1)
    [table] = fastac.compare(done, out=tmp_path / "study.png").tables
    assert len(table.rows) == 5 and table.rows[0].values == {
        "policy": "learned.h5:1",
        "limit": None,
    }
    assert [row.verdict for row in table.rows[3:]] == ["worse"] * 2
    by_tail = fastac.compare(done, measure="met.p95", better="lower").tables[0].rows
    assert [row.estimate.value for row in (by_tail[0], by_tail[-1])] == [1, 5]
    assert fastac.sweep(study, tmp_path / "study", threads=1).missing == 0

    alone = simulate(Gate, fastac.policy(trace, 1), until=3000)
    assert alone.reward_rate.mean == pytest.approx(table.rows[0].estimate.value)
    assert fastac.evaluate(trace, model=Gate, time_limit=2000)["met"].quantile(0.95) in (2, 3)
    frozen = fastac.compare(trace, measure="met.p95", model=Gate).tables[0].rows[0]
    assert 2 <= frozen.estimate.value <= 3
    with pytest.raises(InputError, match="some of these are simulations"):
        fastac.compare(trace, alone)


def test_a_sweep_over_staffing_needs_no_learner(tmp_path):
    (tmp_path / "staff.toml").write_text(
        f'model = "{FILE}:Bank"\nuntil = 500\nmeasure = "wait.p95"\nbetter = "lower"\n'
        "[sweep]\nservers = [2, 3, 4]\n"
    )
    done = fastac.sweep(tmp_path / "staff.toml", tmp_path / "staff", threads=1)
    rows = fastac.compare(done).tables[0].rows
    assert [(row.values["servers"], row.verdict) for row in rows[1:]] == [
        (3, "worse"),
        (2, "worse"),
    ]
    frame = fastac.results(done).to_pandas("wait", "tellers.busy")
    busy = frame.pivot(index="replica", columns="servers", values="tellers.busy")
    assert busy.corr().to_numpy().min() > 0.95  # common random numbers


@pytest.mark.parametrize(
    ("model", "policy", "changes"),
    [(Gate, by_clock, {"limit": 4}), (Gate, ["admit"] * 12, {}), ("gosavi-1", "learned", {})],
)
def test_an_interrupted_simulation_resumes_to_the_same_bits(tmp_path, model, policy, changes):
    def interrupt(done, total):
        if done > total / 1000:
            signal.raise_signal(signal.SIGINT)

    if policy == "learned":
        policy = fastac.run(model, "eligibility", steps=100, replicas=3, threads=1)
    how, path = {"until": 3e4, "warm_up": 2e4, **changes}, tmp_path / "s.h5"
    with pytest.raises(
        fastac.Interrupted, match=r"(?s)Stopped at time .* of 30,000.*fastac resume"
    ):
        simulate(model, policy, out=path, progress=interrupt, **how)
    assert "include the warm-up" in repr(fastac.inspect(path))
    code = {"model": Gate} if model is Gate else {}
    if policy is by_clock:
        with pytest.raises(InputError, match="Give it again with --policy"):
            fastac.resume(path, **code)
        with pytest.raises(InputError, match="this policy is not the by_clock"):
            fastac.resume(path, policy=lambda model, state, rng, limit=2: 0, **code)
        code["policy"] = policy
    whole = simulate(model, policy, **how)
    assert bits(fastac.resume(path, threads=1, **code)) == bits(whole.trace)
    assert [*fastac.watch(path, replica=2, **code)] == [*fastac.watch(whole, replica=2)]


def test_killed_with_processes_waiting_it_resumes_to_the_same_bits(tmp_path):
    whole = simulate(f"{FILE}:Bank", until=4e6, warm_up=100, replicas=3)
    words = f"-m fastac simulate {FILE}:Bank --until 4e6 --warm-up 100 --replicas 3 --threads 1 -o"
    process = subprocess.Popen([sys.executable, *words.split(), path := tmp_path / "s.h5"])
    while not path.exists() and process.poll() is None:
        time.sleep(0.01)
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    assert not fastac.open(path).complete
    result = CliRunner().invoke(cli, ["resume", str(path), "--model", f"{FILE}:Bank"])
    assert repr(whole) in result.stdout and bits(fastac.open(path)) == bits(whole.trace)


def test_the_command_writes_json_a_plot_a_report_and_an_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = f"simulate {FILE}:Gate --policy below --set limit=2 --until 500 --threads 1 --json"
    result = CliRunner().invoke(cli, f"{words} -o s.h5 --plot s.svg --report s.html".split())
    found = json.loads(result.stdout)
    assert found == fastac.inspect("s.h5").as_json() and found["parameters"]["policy"]["limit"] == 2
    assert "share that is larger" in Path("s.svg").read_text()
    assert "95% quantile" in Path("s.html").read_text()
    rows = np.genfromtxt(fastac.export("s.h5", "s.csv"), delimiter=",", names=True, dtype=None)
    own = rows[rows["statistic"] == "met"]
    assert own["total"].sum() / own["weight"].sum() == found["statistics"]["met"]["mean"]
    for command in ("evaluate s.h5", "policy s.h5 -o p.csv", "run gosavi-1 --start-from s.h5"):
        assert "is a simulation" in CliRunner().invoke(cli, command.split()).stderr


@pytest.mark.parametrize(
    ("model", "policy", "changes", "message"),
    [
        (Bank, None, {"until": None}, "give the simulated time"),
        (Bank, None, {"until": 0}, "until = 0: must be above 0"),
        (Bank, None, {"warm_up": 10}, "leaves no time"),
        (Bank, None, {"warm_up": 11}, "leaves no time"),
        (Bank, None, {"server": 3}, 'Did you mean "servers"'),
        (Bank, "random", {}, "makes no decisions"),
        (Gate, None, {}, "needs --policy: below, random"),
        (Gate, "belw", {}, 'Did you mean "below"'),
        (Gate, "below", {"limit": "x"}, "limit = x: must be a number"),
        (Gate, lambda model, state: 0, {}, r"must take \(model, state, rng\)"),
        (Gate, Gate, {}, "is not a rule"),
        ("lost-sales", lambda m, s, rng, level=3: 0, {"level": 2}, "say policy.level or model"),
    ],
)
def test_bad_input_is_named(model, policy, changes, message):
    with pytest.raises(InputError, match=message):
        simulate(model, policy, **{"until": 10} | changes)


def test_a_policy_of_other_states_is_refused():
    with pytest.raises(InputError, match="learned on other states"):
        simulate("forest", fastac.run("gosavi-1", steps=10), until=10)


def test_time_that_stands_still_is_an_error():
    class Still(fastac.Model):
        states = actions = fastac.Discrete(1)

        def reset(self, rng):
            return 0

        def step(self, state, action, rng):
            return 0, 1.0, 0.0, False

    with pytest.raises(RunError, match="its time never advances"):
        simulate(Still, until=1, replicas=1)


def test_a_study_with_a_rule_apart_can_be_sent_to_a_worker():
    pytest.importorskip("cloudpickle")
    [setting] = fastac.Study(f"{FILE}:Gate", policy=f"{FILE}:by_clock", until=9, limit=1).settings()
    with parcels.packing() as pack:
        sent = pickle.loads(pack(setting))
    assert sent.configured().description == setting.configured().description


def test_a_worker_is_sent_only_the_variables_that_a_model_reads():
    pytest.importorskip("cloudpickle")
    spare, client = 2, threading.Lock()

    class Branch(Bank):
        servers: int = 1
        tellers = fastac.Resource(servers + spare)

    with client, parcels.packing() as pack:
        parcel = pack(Branch(servers=3))
    script = """
import pickle, sys
from fastac.compiler.class_bodies import under_parameters
print(under_parameters(pickle.load(sys.stdin.buffer))["tellers"].given[0])
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], input=parcel)) == 5
