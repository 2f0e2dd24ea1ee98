"""What a GPU would be given assembles, with no operation that is fused or approximate.

Each built-in model and learner is here at least once. scripts/gpu_check.py takes every pair.
"""

import assembling
import llvmlite.binding as llvm
import pytest
from assembling import assembled, code_of

import fastac
from fastac.compiler.cuda import cards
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


def test_the_examples_assemble():
    examples = assembling.examples()
    files = {path.name for path in assembling.DATA.glob("*.*") if path.suffix != ".toml"}
    assert {*examples} == files - {"mountain_car.py"}  # gpu_car.py is that one for a GPU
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


@pytest.mark.parametrize("triple", ["nvptx64-nvidia-cuda", "aarch64-linux-gnu"])
def test_no_minimum_keeps_the_sign_of_a_zero_that_a_comparison_drops(triple):
    code = """define double @lower(double %x) {
        %below = fcmp olt double %x, 0.0
        %found = select i1 %below, double %x, double 0.0
        ret double %found
    }"""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine()
    assert "min" in machine.emit_assembly(llvm.parse_assembly(code)), "LLVM needs no help now"
    assert "min" not in machine.emit_assembly(cards.prepared(code, machine))


def test_the_search_for_inexact_arithmetic_finds_it():
    wrong = ["add.f64", "mul.f64", "rcp.approx.ftz.f64", "div.full.f32", "cvt.rn.f32.f64"]
    wrong += ["abs.f64"]
    right = ["add.rn.f64", "fma.rn.f64", "sqrt.rn.f64", "mul.lo.s64", "neg.f64"]
    assert assembling.INEXACT.findall(" ".join(wrong + right)) == wrong
