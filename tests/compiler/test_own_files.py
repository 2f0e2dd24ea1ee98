"""Users' code in files and notebooks: loading it, editing it, and resuming with it."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner

import fastac
from fastac import InputError
from fastac.cli import cli
from fastac.compiler.fingerprints import survey
from fastac.models.catalog import find

DATA = Path(__file__).parents[2] / "data"
SOURCE = """
import fastac
import prices

BONUS = 1

class Shop(fastac.Model):
    states = actions = fastac.Discrete(1)
    default_discount = 0.5
    rent: float = 0

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return 0, prices.price() + BONUS + 100 - self.rent, rng.random() < 0.5

class Keeper(fastac.Learner):
    def act(self, state, rng):
        return 0

    def update(self, t, rng):
        pass
"""
NAMES = {"model": "queue.py:Shop", "learner": "queue.py:Keeper"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("queue.py").write_text(SOURCE)  # the name of one of Python's own modules
    Path("prices.py").write_text("def price():\n    return 10\n")


def edit(file, old, new):
    """Keeping its size and time, which is all that a .pyc goes by."""
    before = Path(file).stat()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def reward(**options):
    return fastac.run(**NAMES, steps=1, replicas=1, **options).reward[-1, 0]


def test_an_edit_never_runs_stale_code_in_this_process_or_the_next():
    assert reward() == 111
    edit("prices.py", "10", "20")
    assert reward() == 121
    assert reward(rent=1) == 120
    assert "prices" not in sys.modules
    edit("prices.py", "20", "10")
    words = ["run", NAMES["model"], "--learner", NAMES["learner"], "--steps", "1", "-o", "a.h5"]
    subprocess.run([sys.executable, "-P", "-m", "fastac", *words], check=True, capture_output=True)
    assert fastac.open("a.h5").reward[-1, 0] == 111


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("queue.py", "BONUS = 1", "BONUS = 2"),
        ("queue.py", "+ 100", "- 100"),
        ("prices.py", "0", "1"),
    ],
)
def test_resume_takes_the_code_again_and_refuses_a_change(file, old, new):
    fastac.run(**NAMES, steps=20, replicas=1, rent=3, out="a.h5")
    with pytest.raises(InputError, match="Give it again with --model"):
        fastac.resume("a.h5", 40)
    original = Path(file).read_text()
    edit(file, old, new)
    with pytest.raises(InputError, match=r"this model is not the Shop that made a\.h5"):
        fastac.resume("a.h5", 40, **NAMES)
    Path(file).write_text("# A comment changes nothing.\n" * (file == "queue.py") + original)
    resumed, whole = fastac.resume("a.h5", 40, **NAMES), fastac.run(**NAMES, steps=40, replicas=1)
    assert resumed.reward[-1, 0] == 40 * 108
    assert resumed.episodes[-1, 0] == whole.episodes[-1, 0] > 5


def test_a_notebook_cell_has_no_file_and_its_globals_may_change():
    cell = {"__name__": "__main__", "prices": type("prices", (), {"price": lambda: 10})}
    exec(compile(SOURCE.replace("import prices", ""), "<cell>", "exec"), cell)
    for cell["BONUS"] in (1, 2):
        trace = fastac.run(cell["Shop"], cell["Keeper"], steps=1, replicas=1)
        assert trace.reward[-1, 0] == 110 + cell["BONUS"]


@pytest.mark.parametrize(
    "value",
    ["np.array([{}])", "[{}, 0.5]", "{{'x': {}}}", "{{{}}}", "SimpleNamespace(x={})",
     "type('C', (), {{'x': {}}})", "lambda x={}: x", "(lambda x: lambda: x)({})",
     "numba.njit(lambda: {})", "numba.vectorize(lambda x: {})", "enum.IntEnum('E', {{'x': {}}})",
     "np.arange(10**4) * (np.arange(10**4) == 5000) * {}"],
)  # fmt: skip
def test_a_fingerprint_follows_whatever_a_function_reads(value):
    def of(number):
        scope = {"__name__": "__main__"}
        head = "import enum, numba, numpy as np\nfrom types import SimpleNamespace"
        exec(f"{head}\nit = {value.format(number)}\ndef step(): return it.x", scope)
        return survey(scope["step"]).digest

    assert of(1) == of(1) != of(2)


@pytest.mark.parametrize(
    ("text", "reference", "words"),
    [
        (None, "absent.py:Shop", "absent.py: No such file"),
        (None, "queue.py:Shoe", 'Did you mean "Shop"?'),
        (None, "prices.py", "defines no model"),
        (None, "queue.py:Keeper", "Keeper is not a model"),
        ("def f(:", "a.py:f", "a.py is not valid Python"),
        ("\n\nimport no_such_module", "a.py:f", "(a.py, line 3) raised ModuleNotFoundError"),
        ("def make():\n    return {}['x']", "a.py:make", "make (a.py, line 2) raised KeyError"),
        (SOURCE + "class Other(Shop): pass", "a.py", "Say a.py:Shop or Other"),
    ],
)
def test_a_file_that_gives_no_model(text, reference, words):
    if text:
        Path("a.py").write_text(text)
    result = CliRunner().invoke(cli, ["run", reference, "-o", "a.h5"])
    assert result.exit_code == 2 and words in result.output, result.output
    assert not Path("a.h5").exists()


def test_the_name_may_be_left_out_or_be_a_function():
    Path("a.py").write_text(SOURCE + "def dear(): return Shop(rent=5)")
    assert (find("a.py").rent, find("a.py:dear").rent) == (0, 5)


class Rocking(fastac.Learner):
    """It pushes with the motion, and so reaches both the wall and the goal."""

    force = fastac.Array(record=True)

    def act(self, state, rng):
        self.force = rng.uniform(0.6, 1.0) if state[1] >= 0 else -1.0
        return self.force

    def update(self, t, rng):
        self.seen[0], self.seen[1] = t.next_state
        self.seen[2], self.seen[3] = t.state
        self.seen[4], self.seen[5] = t.reward, t.terminated

    seen = fastac.Array({"item": 6}, record=True)


@pytest.mark.parametrize("file", ["mountain_car.py", "gpu_car.py"])
def test_the_mountain_car_steps_like_gymnasiums(file):
    trace = fastac.run(DATA / file, Rocking, steps=1000, replicas=1, every=1)
    seen, forces = trace.seen[1:, 0], trace.force[1:, 0]
    assert seen[:, 5].sum() > 3 and (seen[:, 0] == -1.2).any()
    env = gymnasium.make("MountainCarContinuous-v0").unwrapped
    for row, force in zip(seen, forces, strict=True):
        env.state = row[2:4]
        state, reward, terminated, _, _ = env.step(np.array([force]))
        np.testing.assert_allclose(row[:2], state, rtol=1e-7)  # Gymnasium rounds to float32
        assert (row[4], row[5]) == (pytest.approx(reward, rel=1e-12), terminated)


def test_the_example_variant_is_gosavis_rule_until_it_widens_the_gap():
    def gaps(learner, **options):
        h = fastac.run("gosavi-1", learner, steps=2e4, replicas=4, **options).H[-1]
        return np.abs(h[..., 0] - h[..., 1])

    plain = gaps("bounded")
    np.testing.assert_allclose(gaps(DATA / "wider_gap.py", widening=0), plain, rtol=1e-9)
    assert gaps(DATA / "wider_gap.py").mean() == pytest.approx(2 * plain.mean(), rel=0.1)
