"""A run with no exact optimum ends by playing its policies, and claims only what is so."""

import json
import signal
import time

import h5py
import pytest
from click.testing import CliRunner
from endings import CASES, Line, Lottery, Steady, claims
from traces import assert_same, flip

import fastac
from fastac.cli import cli
from fastac.engine.play import ending
from fastac.engine.simulation import Simulation

SIZES = {"steps": 5000, "replicas": 8, "threads": 1}


def summary(model, learner=Steady, **options):
    return fastac.inspect(fastac.run(model, learner, play=True, **SIZES | options), short=True)


@pytest.mark.parametrize("criterion", ["discounted", "average", "total", "horizon"])
def test_each_row_has_its_true_value_and_the_claims_follow(criterion):
    model, options = CASES[f"normal, {criterion}"]
    steps = {"discounted": 10, "average": 1, "total": 20, "horizon": 12}[criterion]
    found = summary(model, **options, slope=2, offer=3)
    rows = found.played["learned"], *found.played["yardsticks"]
    for row, action in zip(rows, (1, 3, 0), strict=True):
        assert abs(row["mean"] - action * steps) < row["high"] - row["low"]
    assert [row["claim"] for row in rows[1:]] == ["worse", "better"]
    assert found.played["progress"]["gain"] == pytest.approx(steps / 3, rel=0.1)
    assert "WORSE than the rule usual" in str(found) and "Still improving" in str(found)
    json.dumps(found.as_json(), allow_nan=False)


def test_a_policy_that_is_worse_than_chance_is_called_so():
    text = str(summary(Lottery, slope=-2, offer=-5))
    assert "WORSE than a random policy" in text and "Better than the rule usual" in text
    assert "improving" not in text


def test_a_machine_that_stalls_once_gets_the_same_summary(monkeypatch):
    usual, advance, stalls = summary(Lottery).played, Simulation.advance, [0.3]

    def stalling(loop, *arguments, **options):
        if "learner.results" in loop.layout.fields and loop.done > 0 and stalls:
            time.sleep(stalls.pop())
        return advance(loop, *arguments, **options)

    monkeypatch.setattr(Simulation, "advance", stalling)
    assert summary(Lottery).played == usual and not stalls


def test_policies_that_are_alike_are_rarely_told_apart():
    made = [claims(*CASES[name], seed) for seed, name in enumerate([*CASES][:8] * 5)]
    assert sum(map(bool, made)) <= 2


def test_policies_that_only_wander_are_rarely_said_to_improve():
    made = [claims(*CASES["normal, discounted"], seed, wander=0.5) for seed in range(40)]
    assert sum("improving" in each for each in made) <= 2


def test_one_replica_can_show_a_gain_but_not_progress():
    assert "gained" in claims(*CASES["normal, average"], 0, replicas=1, slope=2)


def test_no_claim_rests_on_a_heavy_tail():
    found = summary(Lottery(law="heavy"), offer=3)
    assert "heavy tail" in str(found) and found.played["yardsticks"][0]["claim"] is None


class Server(fastac.Model):
    """A queue that only the rule serves."""

    states, actions = fastac.Discrete(1), fastac.Box(0, 1)
    default_average = True
    waiting = fastac.Array()

    def reset(self, rng):
        self.waiting = 0.0
        return 0

    def step(self, state, effort, rng):
        self.waiting = max(self.waiting + (rng.random() < 0.6) - (rng.random() < effort), 0)
        return 0, -self.waiting, False

    @fastac.rule
    def busy(self, state, rng):
        return 0.9 if self.waiting > 0 else 0.0


def test_an_unstable_queue_has_no_interval_and_is_worse_than_a_stable_rule():
    found = summary(Server)
    assert "No interval for the learned policies: the reward rate drifts" in str(found)
    assert [row["claim"] for row in found.played["yardsticks"]] == ["worse", None]
    assert "nan" not in str(found)


class Corridor(fastac.Model):
    states, actions = fastac.Discrete(1), fastac.Box(0, 1)
    default_discount = 1

    def reset(self, rng):
        return 0

    def step(self, state, push, rng):
        return 0, -1.0, push > 0.5


def test_a_policy_that_never_ends_has_no_total():
    found = summary(Corridor)
    assert "No total: under 8 of the 8 policies" in str(found) and "nan" not in str(found)
    assert found.played["yardsticks"][0]["mean"] == pytest.approx(-2, abs=0.05)
    assert "Not shown to differ" not in str(found)
    trace = fastac.run(Corridor, Steady, steps=10, replicas=2)
    with pytest.raises(fastac.InputError, match="is best: their episodes do not all end"):
        fastac.policy(trace, replica="best", model=Corridor, learner=Steady)


def test_a_discount_too_near_1_is_left_to_evaluate():
    found = summary(Line, discount=1 - 1e-7)
    assert "Could not play the learned policies" in str(found)


class Dawdling(Lottery):
    @fastac.rule
    def usual(self, state, rng):
        return sum(rng.random() for _ in range(20_000)) / 20_000


class Faulty(Lottery):
    def usual(self, state, rng):
        raise ValueError("no idea")


class Uncompilable(Lottery):
    def usual(self, state, rng):
        return self.no_such_member


def test_a_rule_that_is_slow_or_fails_costs_only_its_own_row(monkeypatch):
    monkeypatch.setattr(ending, "DEADLINE", 0.5)
    causes = {Dawdling: "took over 0.5 seconds", Faulty: "no idea", Uncompilable: "no_such_member"}
    for model, cause in causes.items():
        rule, chance = summary(model).played["yardsticks"]
        assert cause in rule["error"] and "error" not in chance


def test_nothing_that_goes_wrong_in_play_loses_the_run(monkeypatch, tmp_path):
    def failing(*arguments):
        raise MemoryError

    monkeypatch.setattr(ending, "ending", failing)
    assert "Could not play the learned policies: MemoryError" in str(summary(Lottery))

    def interrupted(trace, task, learner, earlier, threads, heed):
        signal.raise_signal(signal.SIGINT)
        heed()
        time.sleep(60)

    monkeypatch.setattr(ending, "ending", interrupted)
    with pytest.raises(fastac.Interrupted):
        summary(Lottery, out=tmp_path / "a.h5")
    assert fastac.open(tmp_path / "a.h5").complete


def test_play_changes_no_bit_and_is_kept_until_the_run_is_extended(tmp_path):
    path = tmp_path / "a.h5"
    found = summary(Lottery, out=path, slope=2)
    assert_same(fastac.open(path), fastac.run(Lottery, Steady, slope=2, **SIZES))
    fastac.compress(path, tmp_path / "b.h5")
    assert fastac.inspect(tmp_path / "b.h5").played == found.played
    assert "rule usual" in fastac.report(path, tmp_path / "a.html").read_text()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.h5", "a.html", "b.h5"]

    code = {"model": Lottery, "learner": Steady}
    assert "played" not in fastac.inspect(fastac.resume(path, 6000, **code))
    assert fastac.inspect(path, **code).played["learned"]["mean"] == pytest.approx(12, abs=2)
    longer = fastac.resume(path, 8000, play=True, **code)
    assert fastac.inspect(longer).played["progress"]["since_step"] == 6000
    flip(path, "checkpoint/played", 30)
    assert "played" not in fastac.inspect(path)


def test_only_what_is_worth_it_is_played():
    assert "played" not in summary(Lottery, steps=1000)
    assert "played" not in summary("gosavi-1", "bounded")
    assert "played" not in summary("lqr", "eligibility")
    assert "played" not in fastac.inspect(fastac.run("cartpole", **SIZES), short=True)


def test_the_command_plays_unless_told_not_to(tmp_path):
    words = ["run", "lost-sales", "--set", "lead_time=1", "--steps", "1e4", "--threads", "1"]
    text = CliRunner().invoke(cli, [*words, "-o", str(tmp_path / "a.h5")]).stdout
    assert "rule base_stock" in text and "random policy" in text
    assert "base_stock" not in CliRunner().invoke(cli, [*words, "--no-play"]).stdout
    with h5py.File(tmp_path / "a.h5") as file:
        assert b"base_stock" in file["checkpoint/played"][:].tobytes()


def test_the_learned_row_agrees_with_the_exact_values():
    trace = fastac.run("lost-sales", "neural", lead_time=2, play=True, **SIZES)
    row, exact = fastac.inspect(trace).played["learned"], fastac.evaluate(trace, episodes=2).exact
    assert abs(row["mean"] - exact.mean()) < row["high"] - row["low"]
