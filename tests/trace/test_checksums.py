"""What is read has been checked, damage is named, and what is sound stays readable."""

import runpy
from pathlib import Path

import h5py
import numpy as np
import pytest
from traces import flip, small, stopped

import fastac

SHAPES = {
    "a row a piece": ("gosavi-1", {}),
    "many rows a piece": ("gosavi-1", {"steps": 5000, "every": 1, "float32": True}),
    "some replicas a piece": ("garnet", {"replicas": 40, "size": 100, "per_decade": 1}),
    "some states a piece": ("garnet", {"replicas": 2, "size": 5000, "per_decade": 1}),
}


@pytest.fixture(params=SHAPES)
def trace(request, tmp_path):
    model, options = SHAPES[request.param]
    return small(model, out=tmp_path / "a.h5", **options)


def test_any_slice_is_what_h5py_reads(trace):
    rng = np.random.default_rng(0)
    with h5py.File(trace.path) as file:
        plain = file["H"][:]

    def index(length):
        low, high = sorted(rng.integers(length + 1, size=2))
        kinds = slice(None), slice(low, high), slice(low, high, rng.integers(1, length + 1))
        return (*kinds, min(low, length - 1), rng.integers(length, size=3))[rng.integers(5)]

    for _ in range(100):
        key = tuple(map(index, plain.shape))
        assert np.array_equal(trace.H[key], plain[key]), key


@pytest.mark.parametrize("where", [0.0, 0.5, 0.9999])
def test_a_damaged_row_is_named_and_far_ones_are_read(trace, where):
    sound = trace.H[:]
    row = int(where * len(sound))
    flip(trace.path, "H", int(where * sound.nbytes))
    for read in (lambda: trace.H[row], lambda: trace.H[:], trace.verify):
        with pytest.raises(fastac.InputError, match=r"in H, rows? \d+") as error:
            read()
    named = [int(word) for word in str(error.value).split() if word.isdigit()]
    assert named[0] <= row <= named[-1] and named[-1] - named[0] < 8
    others = np.delete(np.arange(len(sound)), range(named[0], named[-1] + 1))
    assert np.array_equal(trace.H[others], sound[others]) and trace.J[:].size


@pytest.mark.parametrize(
    "name",
    [
        "step",
        "reward",
        "diverged_at",
        "episode_length",
        "episode_return",
        "replica",
        "checkpoint/sums",
    ],
)
def test_all_else_is_checked_too(tmp_path, name):
    path = small("cartpole", out=tmp_path / "a.h5").path
    flip(path, name, 8)
    with pytest.raises(fastac.InputError, match="damaged"):
        fastac.open(path).verify()


def test_damage_is_not_made_to_look_sound(tmp_path):
    path = stopped(tmp_path / "a.h5", every=1000)
    flip(path, "reward", 24 * (row := fastac.open(path).rows - 1))
    with pytest.raises(fastac.InputError, match="in reward"):
        fastac.resume(path, 7e6)
    trace = fastac.resume(path, threads=1)
    with pytest.raises(fastac.InputError, match="in reward"):
        trace.reward[row]
    with pytest.raises(fastac.InputError, match="in reward"):
        fastac.compress(trace, tmp_path / "b.h5")


def test_a_flipped_bit_anywhere_changes_nothing_or_gives_a_message(tmp_path):
    trial = runpy.run_path(Path(__file__).parents[2] / "scripts/flip_bits.py")["trial"]
    found = trial(small(out=tmp_path / "a.h5").path, 60)
    assert {*found} == {"no result changed", "a message"}


def test_going_back_to_the_older_checkpoint_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr("fastac.engine.pacing.Pace.commit_is_due", lambda self: True)
    newest = fastac.open(path := stopped(tmp_path / "a.h5", blocks=3, steps=1e9, every=10**9))
    with h5py.File(path) as file:
        size = file["checkpoint/header"][0].nbytes
    flip(path, "checkpoint/header", newest.checkpoint([])[0] * size)
    with pytest.warns(match="damaged checkpoint header"):
        assert fastac.open(path).steps_done < newest.steps_done


def test_an_array_with_no_entries_is_not_recorded():
    class Empty(fastac.Bounded):
        nothing = fastac.Array({"i": 0}, record=True)

    assert "nothing" not in small(learner=Empty)
