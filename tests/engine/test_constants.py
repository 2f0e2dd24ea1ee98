"""Named constants in formulas."""

import pytest
from traces import assert_same

import fastac
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation

SMALL = {"steps": 300, "replicas": 2, "threads": 1}


def test_a_constant_is_its_number_and_resumes(tmp_path):
    named = {"actor_step": "k**-p", "critic_step": "1e-1*e1*k^q", "p": "0.7", "q": -0.9, "e1": 2}
    first = fastac.run("gosavi-1", set=named, out=tmp_path / "a.h5", **SMALL | {"steps": 100})
    assert first.settings["constants"] == {"e1": 2, "p": 0.7, "q": -0.9}
    assert first.settings["formulas"]["learner.actor_step"] == "k**-p"
    plain = fastac.run("gosavi-1", actor_step="k**-0.7", critic_step="0.2*k**-0.9", **SMALL)
    assert_same(resumed := fastac.resume(first, 300, threads=1), plain)
    assert resumed.settings["constants"] == first.settings["constants"]
    assert "constants" not in plain.settings


def test_a_negative_constant_is_raised_whole():
    assert configure("gosavi-1", actor_step="c**2", c=-0.5).learner.actor_step.text == "(-0.5)**2"


def test_changing_one_recompiles_nothing():
    made = (configure("gosavi-1", actor_step="k**-p", p=p) for p in (0, 0.5, 0.7, 1))
    assert len({Simulation(s.task, s.learner, 1, 0).layout.digest for s in made}) == 1


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"actor_step": "k**-p"}, 'unknown name "p".*--set p=0.7'),
        ({"actor_step": "kk**-p", "p": 1}, 'unknown name "kk"'),
        ({"actor_step": "k**-power", "powr": 1}, 'unknown parameter "powr". Did you mean "power"'),
        ({"actor_stp": "k**-p", "p": 1}, 'Did you mean "actor_step"'),
        ({"p": 0.7}, 'unknown parameter "p"'),
        ({"actor_step": "1/(1+n)", "n": 1}, 'unknown parameter "n"'),
        ({"actor_step": "k**-p", "p": "1/2"}, "p = 1/2: must be a number"),
        ({"actor_step": "k**-p", "p": "inf"}, "must be a finite number"),
        ({"actor_step": "k**-p", "p": -1}, "is 2 at k = 2"),
        ({"actor_step": "2p", "p": 0.1}, "Write products with"),
        ({"actor_step": "1/initial", "initial": 2}, "initial is a setting of the learner"),
        ({"actor_step": "1/steps", "steps": 2}, "steps is a setting of the run"),
    ],
)
def test_slips_are_named(given, cause):
    with pytest.raises(fastac.InputError, match=cause):
        configure("gosavi-1", set=given)


def test_an_exponent_sweeps_as_a_number(tmp_path):
    sweep = {"p": [1, "0.55", 0.7], "actor_step": ["k**-p", "1/k"]}
    fastac.sweep(fastac.Study("gosavi-1", steps=100, replicas=2, sweep=sweep), tmp_path, threads=1)
    found = fastac.results(tmp_path)
    assert len(found) == 4  # 1/k has no p, and runs once
    assert found.to_xarray("loss").p.values.tolist() == [0.55, 0.7, 1]
    loose = [run.trace for run in found if run.values["p"]]
    assert fastac.results(loose).names == ["p"]
    with pytest.raises(fastac.InputError, match='unknown key "q"'):
        fastac.Study("gosavi-1", actor_step="k**-p", p=1, sweep={"q": [1]}).settings()
