"""Wrong numbers and lost files, as a user would meet them: from a model file and the command."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import h5py
import pytest

import fastac

Refusal = (fastac.InputError, fastac.RunError)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*words):
    return subprocess.run([sys.executable, "-m", "fastac", *words], capture_output=True, text=True)


def paying(reward, top=""):
    """A model file whose every step pays this expression."""
    Path("m.py").write_text(
        f"import math, fastac\n{top}\n"
        "class M(fastac.Model):\n"
        "    states, actions, default_discount = fastac.Discrete(2), fastac.Discrete(2), 0.9\n"
        "    def reset(self, rng): return 0\n"
        f"    def step(self, s, a, rng): return 0, {reward}, False\n"
    )
    return "m.py:M"


def mean_reward(model, steps=3, **settings):
    return fastac.run(model, steps=steps, **settings).reward[-1, 0] / steps


@pytest.mark.parametrize(
    ("reward", "top", "right"),
    [
        ("1000 / (1 + 2 ** (s + 64))", "", 1000 / (1 + 2**64)),
        ("(self.k * 10**6) ** 4 / 1e24", "", 98 / 3),
        ("pow(2, -(s + 1))", "", 0.5),
        ("count()", "N = {'n': 0.0}\ndef count():\n    N['n'] += 1\n    return N['n']", 2.0),
    ],
)
def test_arithmetic_is_right_or_refused(reward, top, right):
    with suppress(*Refusal):
        assert mean_reward(paying(reward, top), replicas=1) == pytest.approx(right)


def test_endless_recursion_is_a_message():
    top = "def depth(n): return 1.0 if n == -5 else 0.5 * depth(n + 1) + math.sin(n)"
    assert command("run", paying("depth(s)", top), "--steps", "9").returncode in (1, 2)


def test_a_replica_does_not_depend_on_the_others():
    class Demand(fastac.Model):
        states, actions, default_discount = fastac.Discrete(10), fastac.Discrete(2), 0.9

        def reset(self, rng):
            return 0

        def step(self, s, a, rng):
            demand = fastac.clip(fastac.to_index(rng.normal(2, 3)), 0, 9)
            return demand, 1.0 * demand, False

    assert mean_reward(Demand, 1000, replicas=1) == mean_reward(Demand, 1000, replicas=16)


def test_a_damaged_row_is_noticed():
    fastac.run("gosavi-1", steps=1e5, out="a.h5")
    with h5py.File("a.h5") as file:
        at = file["J"].id.get_offset() + file["J"].nbytes - 2
    data = bytearray(Path("a.h5").read_bytes())
    data[at] ^= 0x10
    Path("a.h5").write_bytes(data)
    assert command("export", "a.h5", "-o", "a.csv").returncode == 2


def test_a_failed_run_does_not_cost_the_file_that_it_was_to_replace():
    fastac.run("gosavi-1", steps=1e5, out="a.h5")
    command("run", paying("math.nan if self.k == 5 else 1.0"), "-o", "a.h5", "--overwrite")
    assert 100_000 in [fastac.open(path).steps_done for path in Path().glob("*.h5")]


def test_an_output_never_replaces_the_input():
    fastac.run("gosavi-1", steps=100, out="a.h5")
    assert command("policy", "a.h5", "-o", "a.h5", "--overwrite").returncode == 2


HEADER = "state,action,next_state,probability,reward\n"


def test_a_greedy_policy_takes_only_what_is_available():
    class Idle(fastac.Learner):
        Q = fastac.Array({"state": 2, "action": 2}, [-1, 0], role=fastac.Role.OPTIMAL_Q)

        def act(self, state, rng):
            return 0

        def update(self, t, rng):
            pass

    Path("m.csv").write_text(HEADER + "a,x,b,1,-1\na,y,b,1,-2\nb,x,a,1,-1\n")
    trace = fastac.run("m.csv", Idle, discount=0.9, steps=10)
    assert fastac.policy(trace).table == {"a": "y", "b": "x"}


@pytest.mark.parametrize("cost", [1e4, 1e5, 1e9])
def test_a_huge_cost_elsewhere_does_not_make_waiting_optimal(cost):
    rows = f"a,wait,a,1,0\na,take,z,1,1\nz,wait,z,1,0\nb,wait,z,1,-{cost}\n"
    Path("m.csv").write_text(HEADER + rows)
    assert not fastac.solve("m.csv", average=True, policy="wait").is_optimal


@pytest.mark.parametrize(
    "slip",
    [
        lambda trace: fastac.inspect(fastac.Model),
        lambda trace: fastac.inspect([trace]),
        lambda trace: fastac.resume(None),
        lambda trace: fastac.export(trace, 5),
        lambda trace: fastac.run("gosavi-1", steps=1, out=True),
        lambda trace: fastac.run("gosavi-1", steps=1, progress=True),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused_in_plain_words(slip):
    with pytest.raises(fastac.InputError, match=r"path|a function"):
        slip(fastac.run("gosavi-1", steps=1))
