"""Schedules: how they are read, when they are refused, and what they come to in the loop."""

import math

import numpy as np
import pytest

import fastac
from fastac.compiler import cpu
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation
from fastac.errors import InputError, RunError
from fastac.language import formula


def tree(text):
    return fastac.Bounded(actor_step=text).actor_step.tree


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (0.5, 0.5),
        (" 1e-3 ", 0.001),
        ("+k", "k"),
        ("-k**2", ("*", -1.0, ("**", "k", 2.0))),
        ("1/k^2", ("/", 1.0, ("**", "k", 2.0))),
        ("2×k·n−1", ("-", ("*", ("*", 2.0, "k"), "n"), 1.0)),
        ("1-n-m", ("-", ("-", 1.0, "n"), "m")),
        ("min(A,discount)", ("min", "A", "discount")),
    ],
)
def test_parsing(text, expected):
    assert tree(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a formula"),
        ("1/(1+0.5n)", r"Write products with \*"),
        ("1/(1+k", "not a formula"),
        ("1/t", 'unknown name "t"'),
        ("1/steps", 'unknown name "steps"'),
        ("nan", 'unknown name "nan"'),
        ("sin(k)", "is not allowed"),
        ("k%2", "is not allowed"),
        ("0,5", "is not allowed"),
        ("True", "is not allowed"),
        ("1j", "is not allowed"),
        ("k.real", "is not allowed"),
        ("print(1)", "is not allowed"),
        ("min(k)", "min takes 2"),
        ("1+" * 200 + "1", "at most 300 characters"),
    ],
)
def test_a_bad_formula_is_named_with_its_cause(text, cause):
    with pytest.raises(InputError, match=f"(?s)actor_step = .*{cause}"):
        configure("gosavi-1", fastac.Bounded(actor_step=text))


@pytest.mark.parametrize(
    ("learner", "name", "text", "cause"),
    [
        ("bounded", "actor_step", "1.5", r"must lie in \[0, 1\]"),
        ("bounded", "actor_step", "1/n", "is inf at n = 0"),
        ("bounded", "critic_step", "2/k", "is 2 at k = 1"),
        ("bounded", "critic_step", "1-k/500", r"is -0\.\d+ at k = 5\d\d"),
        ("bounded", "critic_step", "sqrt(discount-1)", "is nan at discount = 0.8"),
        ("bounded", "exploration", "A", "is 2 at A = 2"),
        ("bounded", "exploration", "1/(1+n)", 'unknown name "n"'),
        ("classical", "temperature", "0", "finite and above 0"),
        ("eligibility", "actor_step", "-1", "finite and at least 0"),
        ("eligibility", "critic_step", "1/(1+m)", 'unknown name "m"'),
    ],
)
def test_what_is_sure_to_leave_its_range_is_refused_before_the_run(learner, name, text, cause):
    with pytest.raises(InputError, match=f"{name} = .*{cause}"):
        configure("gosavi-1", learner, steps=1000, **{name: text})


def test_a_run_may_end_before_its_schedule_leaves_the_range():
    assert configure("gosavi-1", steps=500, critic_step="1-k/500").steps == 500


class Probe(fastac.Learner):
    """Shows a schedule's value, with n = k - 1, m = 2(k - 1) and A = 2."""

    formula: object = fastac.schedule("under test", low=-1e300, high=1e300)

    def declare(self, task):
        return super().declare(task) | {"value": fastac.Array(record=True), "n": fastac.Array()}

    def act(self, state, rng):
        return 0

    def update(self, transition, rng):
        self.value = self.formula(self.n, 2 * self.n, 2.0)
        self.n += 1


EVERYTHING = (
    "log(k+1)/(k+1) + 0.5*0.999**(k-1) + exp(-n/{})*sqrt(1+m) + (1+n)^-0.7 + k/(1+m)"
    " + min(floor(k/7),abs(40-n))*max(discount,1/A)"
)


@pytest.mark.parametrize("replicas", [1, 4])
def test_compiled_values_are_numpys(replicas):
    k = np.arange(1.0, 1001)
    n, m = k - 1, 2 * (k - 1)
    for number in (300, 7):
        probe = Probe(formula=EVERYTHING.format(number))
        trace = fastac.run("gosavi-1", probe, steps=1000, replicas=replicas, every=1, threads=1)
        expected = np.log(k + 1) / (k + 1) + 0.5 * 0.999 ** (k - 1) + (1 + n) ** -0.7 + k / (1 + m)
        expected += np.exp(-n / number) * np.sqrt(1 + m) + np.minimum(k // 7, abs(40 - n)) * 0.8
        np.testing.assert_allclose(trace["value"][1:, -1], expected, rtol=1e-14)


def test_leaving_the_range_later_stops_the_run_and_keeps_its_rows(tmp_path):
    options = {"steps": 1000, "replicas": 1, "every": 1, "out": tmp_path / "run.h5"}
    with pytest.raises(RunError, match=r"at step 51, formula = 1/\(50-n\) came to inf"):
        fastac.run("gosavi-1", Probe(formula="1/(50-n)"), **options)
    assert fastac.open(options["out"])["value"][50, 0] == 1


def test_changing_a_number_recompiles_nothing():
    def plan(**options):
        settings = configure("gosavi-1", **options)
        return Simulation(settings.task, settings.learner, 1, 0).layout

    first = plan(actor_step="1/(1+0.5*n)", initial=0)
    same = plan(actor_step="0.5/(3+(1-discount)*n)", discount=0.5, initial=3)
    assert cpu.kernel(first, 1) is cpu.kernel(same, 1)
    assert plan(actor_step="1/sqrt(1+n)").digest != first.digest


def test_a_constant_part_does_not_take_its_last_bit_from_numpy(monkeypatch):
    for name in "exp", "log":
        monkeypatch.setitem(formula._FUNCTIONS, name, lambda *given: math.nan)
    monkeypatch.setitem(formula._ARITHMETIC, "**", lambda *given: math.nan)
    tree = ("+", ("exp", -3.0), ("**", ("log", "A"), 0.3))
    found = formula.Formula("", tree, 0, 9).folded("rate", {"A": 3.0}).tree
    assert found == math.exp(-3) + math.log(3) ** 0.3
