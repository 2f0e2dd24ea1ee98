"""A trace from 0.1.0, which has no roles or bounds, is analysed as it was."""

import json
from pathlib import Path

import pytest
from analysed import run

import fastac
from fastac.studies import index
from fastac.trace.migration import migrate

OLD = Path(__file__).parents[1] / "data" / "format-1.h5"


def roles(layout):
    return {path.rpartition(".")[2]: f["role"] for path, f in layout.items() if f["role"]}


def as_old(trace, **learner):
    """The settings and layout that 0.1.0 would have stored, once they are migrated."""
    settings, layout = (json.loads(trace.attributes[key]) for key in ("settings", "state_layout"))
    del settings["learner"]["bounds"]
    settings["learner"] |= learner
    for field in layout.values():
        del field["role"]
    migrate(settings, layout)
    return settings, layout


def test_a_released_file_gets_its_roles_and_bounds():
    trace = fastac.open(OLD)
    assert "role" not in trace.attributes["state_layout"]
    found = fastac.inspect(trace)
    assert found.within_bounds and {"J_error", "H_error", "share_optimal"} <= found.keys()


def test_a_released_study_still_finds_its_files():
    trace = fastac.open(OLD)
    assert index.file_name(trace.settings) == "d4b5b5ec72990c29.h5"


@pytest.mark.parametrize(
    ("model", "learner", "options"),
    [
        ("gosavi-1", "bounded", {"average": True}),
        ("gosavi-1", "q-learning", {}),
        ("gosavi-1", "sarsa", {}),
        ("gosavi-1", "classical", {}),
        ("gosavi-1", "eligibility", {}),
        ("lqr", "eligibility", {"boxes": 0}),
    ],
)
def test_built_ins_get_what_they_declare(model, learner, options):
    trace = run(model, learner, steps=10, **options)
    settings, layout = as_old(trace)
    assert settings == trace.settings
    assert roles(layout) == roles(trace.state_layout)


def test_a_users_learner_gets_a_policy_and_a_critic_but_no_bounds():
    settings, layout = as_old(run("gosavi-1", steps=10), code="abc")
    assert (settings["learner"]["name"], settings["learner"]["bounds"]) == ("bounded", None)
    assert (roles(layout)["J"], roles(layout)["H"]) == ("policy_value", "preferences")


def test_a_role_left_out_on_purpose_stays_out():
    trace = fastac.open(OLD)
    layout = {"learner.H": {"role": None}, "model.J": {}}
    migrate(trace.settings, layout)
    assert not roles(layout)
