"""Without an exact optimum, settings are ranked by what their frozen policies earn."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from drifting import Linear, Queue

import fastac
from fastac import InputError, Study
from fastac.cli import cli
from fastac.kernels.dynamics import euler_step
from fastac.models.cartpole import CartPole
from fastac.studies import frozen_results

CODE = """
import fastac

class Bandit(fastac.Model):
    states, actions, default_discount = fastac.Discrete(1), fastac.Discrete(2), 0.5
    terminates = False

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return 0, action + rng.normal(0.0, 1.0) * (self.k > 0), False  # so it cannot be solved

class Stubborn(fastac.Learner):
    '''It acts one way while it learns, and the other way once frozen.'''

    final: int = 0
    idle: float = 0.0

    def act(self, state, rng):
        return 1 - self.final

    def exploit(self, state, rng):
        return self.final

    def update(self, t, rng):
        pass
"""
OWN = {"model": "own.py:Bandit", "learner": "own.py:Stubborn"}
SMALL = {"steps": 200, "replicas": 8}


@pytest.fixture(autouse=True)
def beside_the_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(CODE)


def swept(**sweep):
    return fastac.sweep(Study(**OWN, **SMALL, sweep=sweep or {"final": [0, 1]}), "study")


def test_a_sweep_ranks_by_the_frozen_policy_with_no_code_at_hand(tmp_path):
    done = swept()
    (tmp_path / "own.py").unlink()
    for sources in (done, done.files):
        best, worst = fastac.compare(sources).tables[0].rows
        assert (best.values["final"], worst.verdict) == (1, "worse")
        assert best.estimate.value == pytest.approx(2, abs=0.3)
        # Both met the same noise, so none of it is left in the difference.
        assert worst.difference[:3] == pytest.approx((-2, -2, -2), abs=1e-5)
    assert fastac.compare(done, measure="reward_rate").tables[0].rows[0].values["final"] == 0
    table = fastac.results(done).to_pandas()
    assert table.query("final == 1").frozen_result.mean() == pytest.approx(best.estimate.value)
    assert "while learning" in fastac.compare(done).figure().axes[0].get_ylabel()


def test_loose_traces_need_their_code_and_then_agree_with_a_sweep(tmp_path):
    for final in (0, 1):
        fastac.run(**OWN, **SMALL, final=final, out=f"{final}.h5")
    refused = CliRunner().invoke(cli, ["compare", "0.h5", "1.h5"])
    assert refused.exit_code == 2 and "--model FILE.py:NAME --learner" in refused.stderr
    words = ["compare", "0.h5", "1.h5", "--json", *(f"--{k}={v}" for k, v in OWN.items())]
    loose = json.loads(CliRunner().invoke(cli, words).stdout)["tables"][0]["rows"]
    kept = fastac.compare(swept()).tables[0].rows
    assert [row["estimate"] for row in loose] == [row.estimate.value for row in kept]
    (tmp_path / "own.py").write_text(CODE.replace("action + rng", "action - rng"))
    with pytest.raises(InputError, match="is not the Bandit"):
        fastac.compare("0.h5", "1.h5", **OWN)


def test_each_trace_finds_its_own_learner(tmp_path):
    (tmp_path / "other.py").write_text(CODE.replace("Stubborn", "Other").replace("= 0\n", "= 1\n"))
    both = ["own.py:Stubborn", "other.py:Other"]
    runs = [fastac.run(OWN["model"], learner, **SMALL) for learner in both]
    ranked = fastac.compare(runs, model=OWN["model"], learner=both).tables[0].rows
    assert [row.values["learner"] for row in ranked] == ["Other", "Stubborn"]
    with pytest.raises(InputError, match="made with the learner Other"):
        fastac.compare(runs, **OWN, same_code=True)


@pytest.mark.parametrize("harm", ["lost", "cut short", "edited", "swapped"])
def test_results_that_are_not_the_traces_own_are_never_used_and_are_made_again(harm):
    done = swept()
    first, second = map(frozen_results.beside, done.files)
    sound, stamp = first.read_text(), done.files[0].stat().st_mtime_ns
    first.unlink()
    if harm == "swapped":
        shutil.copy(second, first)
    elif harm != "lost":
        first.write_text(sound[:50] if harm == "cut short" else sound.replace(".", ".1", 1))
    with pytest.raises(InputError, match="run its sweep again"):
        fastac.compare(done)
    assert (swept().missing, swept().missing) == (1, 0)
    assert (first.read_text(), done.files[0].stat().st_mtime_ns) == (sound, stamp)


def test_an_extended_trace_does_not_keep_its_old_result():
    path = swept().files[0]
    assert frozen_results.kept(fastac.open(path))
    assert not frozen_results.kept(fastac.resume(path, 400, **OWN))


def test_a_replicas_result_does_not_depend_on_the_others():
    def earned(replicas, seed=0, lost=()):
        trace = fastac.run(**OWN, steps=200, replicas=replicas, seed=seed)
        trace.diverged_at[list(lost)] = 5
        return frozen_results.earned(trace, frozen_results.Supplied(*([c] for c in OWN.values())))[
            0
        ]

    assert np.array_equal(earned(8, lost=[0])[:4], [-np.inf, *earned(4)[1:]])
    assert not {*earned(4)} & {*earned(4, seed=1)}


def test_a_built_in_simulator_is_ranked_as_evaluate_plays_it():
    runs = [fastac.run("cartpole", steps=5000, actor_step=step) for step in (0, 0.1)]
    best, worst = fastac.compare(runs).tables[0].rows
    assert (best.values["actor_step"], worst.verdict) == (0.1, "worse")
    assert worst.estimate.value == pytest.approx(
        fastac.evaluate(runs[0]).discounted_return.mean, rel=0.05
    )


def test_a_pole_that_pays_for_each_step_shows_learning():
    class Paid(CartPole):
        name, default_time_limit = "paid", 500

        def step(self, state, action, rng):
            state = euler_step(state, fastac.clip(action[0], -20.0, 20.0), self.physics)
            return state, 1.0, 1.0, (abs(state[0]) > 2.4) | (abs(state[2]) > 0.21)

    study = Study(Paid, steps=5e4, sweep={"actor_step": [0, 0.01]})
    comparison = fastac.compare(fastac.sweep(study, "study"))
    best, worst = comparison.tables[0].rows
    assert (best.values["actor_step"], worst.verdict) == (0.01, "worse")
    assert "steps an episode" in comparison.figure().axes[0].get_ylabel()


def test_an_average_that_drifts_is_pointed_out():
    study = Study(Queue, steps=100, replicas=2, sweep={"load": [0.5, 1.5]})
    (table,) = fastac.compare(fastac.sweep(study, "study")).tables
    assert table.rows[0].estimate.value == pytest.approx(-1, abs=0.05)
    assert any(note.startswith("Rank 2: rewards had not settled") for note in table.notes)


def test_a_policy_that_cannot_be_played_is_left_out_aloud():
    study = Study(Linear(first=1), steps=10, replicas=2, sweep={"keep": [0.5, 2]})
    comparison = fastac.compare(fastac.sweep(study, "study"))
    assert len(comparison.tables[0].rows) == 1
    assert "keep = 2.0: its frozen policy could not be played" in comparison.text()
