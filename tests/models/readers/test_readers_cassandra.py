from pathlib import Path

import numpy as np
import pytest
from finite_models import array_rows, mangled, outcome, random_arrays, rows

from fastac.errors import InputError
from fastac.models.readers import read

ROBOT = Path(__file__).parents[3] / "data" / "robot.mdp"
HEAD = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: L R\n"
STAY = "T: * identity\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "m.mdp").write_text(text, "utf-8")
        return read(tmp_path / "m.mdp")

    return load


def test_the_example():
    model = read(ROBOT)
    assert (model.discount, model.start.tolist()) == (0.95, [1, 0, 0])
    assert model.expected(model.reward).tolist() == [[4, 0.5, 0], [4, 0.5, 0], [0, 0.5, -20]]
    assert ("low", "clean", "flat", 0.3, 4, False) in rows(model)


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_statements_matches_plain_assignment(load, seed):
    """Scribble with wildcards, then set each true value by cell, row or matrix."""
    rng = np.random.default_rng(seed)
    P, R = random_arrays(seed)
    actions, states, _ = P.shape
    lines, held = [f"states: {states} actions: {actions}"], {"T": 0 * P, "R": 0 * R}

    def say(kind, cell, values):
        held[kind][tuple(slice(None) if i == "*" else i for i in cell)] = values
        numbers = rng.choice([" ", "\n"]).join(map(repr, np.ravel(values).tolist()))
        lines.append(rng.choice([":", " : "]).join(map(str, [kind, *cell])) + " " + numbers)

    def scribble(kind):
        for _ in range(4):
            cell = ["*" if rng.random() < 0.5 else rng.integers(n) for n in P.shape]
            given = rng.integers(1, 4)
            say(kind, cell[:given], rng.random(P.shape[given:]).round(1))

    for kind, true in ("T", P), ("R", R):
        scribble(kind)
        for a in range(actions):
            for cell in np.ndindex(P.shape[1 : rng.integers(1, 4)]):
                if (held[kind][a, *cell] != true[a, *cell]).any():
                    say(kind, (a, *cell), true[a, *cell])
    scribble("R")
    assert rows(load("\n".join(lines))) == array_rows(P, held["R"])


def test_uniform_identity_reset_and_costs(load):
    model = load(
        HEAD.replace("reward", "cost")
        + "start: c\nT: * uniform\nT: R identity\nT: R : 0 reset\nT: R : b\nuniform\n"
        + "R: * : * : * : * 1\nR: R : c : c - 2\nR : L : a : b\n3"
    )
    assert np.diff(model.first).tolist() == [3, 1, 3, 3, 3, 1]
    assert {
        ("a", "R", "c", 1, -1, False),
        ("c", "R", "c", 1, 2, False),
        ("a", "L", "b", round(1 / 3, 12), -3, False),
    } < set(rows(model))


@pytest.mark.parametrize(
    "line, start",
    [
        ("", [1 / 3] * 3),
        ("start: uniform", [1 / 3] * 3),
        ("start: 1", [0, 1, 0]),
        ("start: b", [0, 1, 0]),
        ("start: 1 0 0", [1, 0, 0]),
        ("start:\n0.25 0 .75", [0.25, 0, 0.75]),
        ("start include: a 2", [0.5, 0, 0.5]),
        ("start exclude: a", [0, 0.5, 0.5]),
    ],
)
def test_start(load, line, start):
    assert load(f"{HEAD}{line}\n{STAY}").start == pytest.approx(start)


def test_wildcards_are_never_spread_out(load):
    model = load("states: 200000\nactions: 2\nT: * : * : * 0\nT: * : * : 7 1\nR: * : * : * -1")
    assert (model.first[-1], model.reward.sum()) == (400_000, -400_000)


@pytest.mark.parametrize(
    "text, message",
    [
        (HEAD + "observations: 2", "line 5: this is a POMDP"),
        (HEAD + STAY + "T: L : a : d 1", 'line 6: there is no state "d"'),
        (HEAD + STAY + "T: 2 : a : a 1", 'line 6: there is no action "2"'),
        (HEAD + STAY + "T: L : a : b 0.5", 'lines 5-6: the probabilities of state "a", action "L"'),
        (HEAD + "T: L identity", 'no "T:" gives probabilities for state "a", action "R"'),
        (HEAD + "T: L\n1 0 0\n0 1 0", "line 5: expected 9 numbers, but found 6"),
        (HEAD + STAY + "R: L : a : a 0,5", 'line 6: "0,5" is not a number'),
        (HEAD + STAY + "R: L : a : a", "line 6: expected"),
        (HEAD + STAY + "R: L : a : a : 0 1", "line 6: expected"),
        (HEAD + STAY + "E: 1", 'line 6: "E" begins no statement'),
        (HEAD + "T: L : a reset", 'needs a "start:"'),
        (HEAD + "start: 0.5 0.4 0\n" + STAY, "start distribution"),
        (HEAD + "states: 3", "given twice"),
        (HEAD.replace("0.9", "9") + STAY, "discount = 9.0: must be at most 1"),
        (HEAD.replace("a b c", "a b a"), "distinct names"),
        (HEAD, "no transitions"),
        (STAY, "must come before"),
        ("# none\n", 'needs "states:"'),
        ("states: 1000000000 actions: 1", "above the limit"),
        ("states: 100000 actions: 1 T: 0 uniform", "transitions is above the limit"),
    ],
)
def test_a_bad_file_is_refused(load, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert message in str(error.value)


def test_a_mangled_file_is_a_model_or_refused(tmp_path):
    results = []
    for data in mangled(ROBOT.read_bytes(), seed=4, count=1000):
        (tmp_path / "m.mdp").write_bytes(data)
        results.append(type(outcome(tmp_path / "m.mdp")))
    assert set(results) == {str, list}
