"""What a GPU would be given assembles, with no operation that is fused or approximate.

Each built-in model and learner is here at least once. scripts/gpu_check.py takes every pair.
"""

import assembling
import pytest
from assembling import assembled, code_of

import fastac
from fastac.learners import roster
from fastac.models import catalog

pytestmark = pytest.mark.skipif(
    not assembling.ptxas(), reason="NVIDIA has no ptxas for this system"
)

LEARNERS = {
    "gosavi-2": "classical",
    "gosavi-3": "q-learning",
    "gosavi-4": "sarsa",
    "forest": "eligibility",
    "riverswim": "neural",
    "baird": "tdc",
    "random-walk": "emphatic",
    "garnet": "td",
    "gridworld": "bounded",
    "airline": "eligibility",
    "lost-sales": "q-learning",
    **{name: "eligibility" for name in catalog.BUILT_IN if name.startswith("gym:")},
}
"""The other models have their usual learners."""


def test_no_learner_is_left_out():
    assert {*LEARNERS.values()} == {*roster.BUILT_IN}


@pytest.mark.parametrize("model", catalog.BUILT_IN)
def test_built_ins_assemble(model):
    assert assembled(code_of(fastac.run, model, LEARNERS.get(model), steps=1))["registers"]


def test_the_examples_assemble(tmp_path):
    examples = assembling.examples(tmp_path)
    assert {*examples} == {p.name for p in assembling.DATA.glob("*.*") if p.suffix != ".toml"}
    for command, arguments, options in examples.values():
        assert assembled(code_of(command, *arguments, **options))["registers"]


@pytest.mark.parametrize(
    ("model", "options", "most"),
    [("gosavi-1", {"preset": "paper"}, 112), ("lqr", {}, 104), ("cartpole", {}, 168)],
)
def test_small_models_stay_in_registers(model, options, most):
    code = code_of(fastac.run, model, steps=1, replicas=2**17, keep_episodes=0, **options)
    needs = assembled(code)
    assert needs["stack"] == needs["spills"] == 0 and needs["registers"] <= most


def test_the_search_for_inexact_arithmetic_finds_it():
    wrong = ["add.f64", "mul.f64", "rcp.approx.ftz.f64", "div.full.f32", "cvt.rn.f32.f64"]
    right = ["add.rn.f64", "fma.rn.f64", "sqrt.rn.f64", "mul.lo.s64", "neg.f64"]
    assert assembling.INEXACT.findall(" ".join(wrong + right)) == wrong
