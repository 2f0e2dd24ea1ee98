"""What a class can declare and be told: names, hooks, availability and types."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from running import WAYS, simulation

import fastac
from fastac import InputError

ROOT = Path(__file__).parents[2]
PARENTS = "Model EventModel Tabular Learner TabularLearner Bounded Classical Eligibility".split()  # noqa: SIM905


def reserved():
    page = (ROOT / "docs/reference/language.md").read_text()
    return set(re.findall(r"`(\w+)`", page[page.index("## Reserved names") :]))


@pytest.mark.parametrize("parent", PARENTS)
def test_the_manual_reserves_every_name_that_a_parent_has(parent):
    cls = getattr(fastac, parent)
    names = {name for name in dir(cls) if not name.startswith("__")}
    assert names - cls.__dataclass_fields__.keys() <= reserved()


FREE = (  # noqa: SIM905
    "part values check label changed made require meanings lanes state model learner rng task "
    "source members words rows path limit far pace horizon earned tally updates guard backend "
    "reward time discount load save random normal shape size copy level given"
).split()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["number", "method", "array"])
def test_any_other_name_is_the_users(kind, way, tmp_path):
    assert not {*FREE} & reserved()
    member, read = {
        "number": ("{} = 2.0", "self.{}"),
        "method": ("def {}(self): return 2.0", "self.{}()"),
        "array": ("{} = fastac.Array(initial=2)", "self.{}"),
    }[kind]
    members = "".join(f"    {member.format(name)}\n" for name in FREE)
    total = " + ".join(map(read.format, FREE))
    (file := tmp_path / "m.py").write_text(
        f"import fastac\nclass M(fastac.Model):\n{members}"
        "    states, actions, default_discount = fastac.Discrete(2), fastac.Discrete(2), 0.5\n"
        "    def reset(self, rng): return 0\n"
        f"    def step(self, s, a, rng): return 1, {total}, False\n"
        f"class L(fastac.Bounded):\n{members}"
        "    def update(self, t, rng):\n"
        "        super().update(t, rng)\n"
        f"        self.J[0] = {total}\n"
    )
    run = simulation(f"{file}:M", f"{file}:L", 2, **WAYS[way])
    run.advance(3)
    assert (run["reward"] == 3 * 2 * len(FREE)).all()
    assert (run["learner.J"][:, 0] == 2 * len(FREE)).all()


class Corridor(fastac.Model):
    """It terminates on the third step, if it gets that far."""

    states, actions, default_discount = fastac.Discrete(4), fastac.Discrete(1), 0.5

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return state + 1, 1.0, state == 2


class Witness(fastac.Learner):
    flags = fastac.Array({"step": 6, "flag": 3})
    order = fastac.Array(integer=True)

    def begin(self, state):
        self.order = 10 * self.order + 1

    def act(self, state, rng):
        return 0

    def update(self, t, rng):
        self.order = 10 * self.order + 2
        self.flags[self.k - 1] = t.terminated, t.truncated, t.discount

    def end(self, t, rng):
        self.order = 10 * self.order + 3 + t.truncated


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("options", "episode", "order"),
    [
        ({}, [[0, 0, 0.5], [0, 0, 0.5], [1, 0, 0]], 12223122231),
        ({"time_limit": 3}, [[0, 0, 0.5], [0, 0, 0.5], [1, 0, 0]], 12223122231),
        ({"time_limit": 2}, [[0, 0, 0.5], [0, 1, 0.5]], 1224122412241),
        ({"restart": 1}, [[0, 1, 0.5]], int("124" * 6 + "1")),
    ],
)
def test_a_learner_is_told_how_each_episode_ends(options, episode, order, way):
    run = simulation(Corridor, Witness, 2, options={"restart": 0} | options, **WAYS[way])
    run.advance(6)
    assert run["learner.flags"][1].tolist() == episode * (6 // len(episode))
    assert run["learner.order"].tolist() == [order] * 2


class Shelves(fastac.Model):
    states, actions, default_discount = fastac.MultiDiscrete([3, 4]), fastac.Discrete(3), 0.9

    def available(self, state):
        return [state[0] + order <= 2 for order in range(3)]

    def reset(self, rng):
        return 0, 0

    def step(self, state, order, rng):
        return (rng.integers(state[0] + order + 1), (state[1] + 1) % 4), -order, False


def test_availability_may_be_given_a_state_at_a_time():
    class AtOnce(Shelves):
        def available(self):
            return np.repeat(np.arange(3), 4)[:, None] + np.arange(3) <= 2

    one, other = (fastac.run(model, steps=2000, replicas=2).H[-1] for model in (Shelves, AtOnce))
    np.testing.assert_array_equal(one, other)
    assert np.isinf(one[0]).sum() == 12


@pytest.mark.parametrize(
    ("available", "words"),
    [
        (lambda self, state: [0, 1, 2], "a bool for each of the 3 actions, and for state (0, 0)"),
        (lambda self, state: [True], "a bool for each of the 3 actions"),
        (lambda self, state: 1 / state[0], "raised ZeroDivisionError"),
    ],
)
def test_availability_that_is_not_a_bool_for_each_action(available, words):
    with pytest.raises(InputError, match=re.escape(words)):
        fastac.run(type("Wrong", (Shelves,), {"available": available}), steps=1)


SCRIPT = """
import fastac


class Tank(fastac.Model):
    gravity: float = 9.8
    level: float = fastac.Array()
    marks = fastac.Array({"mark": 3})

    def reset(self, rng: fastac.Rng) -> int:
        self.level = 0.0
        self.marks[0] += 1
        return rng.integers(2)

    def step(self, state: int, action: int, rng: fastac.Rng) -> tuple[int, float, bool]:
        self.level -= self.gravitty  # wrong
        self.levle = 1.0 + self.levle  # wrong
        return state, rng.normall(0, 1), False  # wrong


class Till(fastac.EventModel):
    def start(self, rng: fastac.Rng) -> None:
        self.shedule(self.start, 1.0)  # wrong
        self.schedule(self.start, "soon")  # wrong


class Variant(fastac.Bounded):
    def update(self, t: fastac.Transition, rng: fastac.Rng) -> None:
        self.H[t.state, t.action] = self.target(t, self.J[t.next_state]) - self.best
        self.J[t.state] = t.rewards  # wrong
        self.learn_gane(0.0)  # wrong


trace = fastac.run(Tank, Variant, steps=1e4, discount=0.9, gravity=1.6)
print(fastac.inspect(trace), fastac.evaluate(trace, model=Tank), fastac.solve("forest"))
fastac.runn("lqr")  # wrong
fastac.run(3)  # wrong
fastac.run("lqr", steps=[1000])  # wrong
fastac.run("lqr", backend="pyhton")  # wrong
fastac.resume("a.h5", stepz=10)  # wrong
fastac.inspect(3)  # wrong
"""


def test_mypy_finds_each_slip_in_a_users_script_and_nothing_else(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    words = "-m", "mypy", "--follow-imports=silent", "--cache-dir", tmp_path / "cache", script
    output = subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True)
    found = {int(line) for line in re.findall(r"script.py:(\d+): error", output.stdout)}
    wrong = {i for i, line in enumerate(SCRIPT.splitlines(), 1) if line.endswith("# wrong")}
    assert found == wrong, output.stdout
