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


class Powered(fastac.Bounded):
    p: float = 0.7
    actor_step = "k**-p"
    defaults = {"critic_step": "c*k**-p"}  # noqa: RUF012


def test_a_class_may_name_constants_and_its_own_parameters(tmp_path):
    plain = fastac.run("gosavi-1", actor_step="k**-0.6", critic_step="0.5*k**-0.6", **SMALL)
    given = fastac.Bounded(actor_step="k**-p", critic_step="c*k**-p")
    for i, learner in enumerate([given, Powered]):
        short = SMALL | {"steps": 100, "out": tmp_path / f"{i}.h5"}
        first = fastac.run("gosavi-1", learner, p=0.6, c=0.5, **short)
        assert first.settings["formulas"]["learner.critic_step"] == "c*k**-p"
        resumed = fastac.resume(first, 300, threads=1, learner=learner if i else None)
        assert (resumed.H[-1] == plain.H[-1]).all() and (resumed.J[-1] == plain.J[-1]).all()
    assert configure("gosavi-1", Powered, c=1).learner.actor_step.text == "k**-0.7"
    with pytest.raises(fastac.InputError, match=r'critic_step = c.*unknown name "c"'):
        configure("gosavi-1", Powered)
    study = fastac.Study("gosavi-1", Powered, steps=100, replicas=2, c=1, sweep={"p": [1, 0.6]})
    fastac.sweep(study, tmp_path / "s", threads=1)
    assert fastac.results(tmp_path / "s").names == ["p"]
    assert str(fastac.compare(tmp_path / "s")).split().count("p") == 1
