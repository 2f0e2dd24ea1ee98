"""Traces that fastac 0.1.0 stopped go on as its own unbroken runs did."""

import functools
import linecache
import sys
import tarfile
from pathlib import Path
from types import ModuleType

import h5py
import numpy as np
import pytest

import fastac
from fastac.engine.old_identity import _tabular
from fastac.engine.settings import configure, restore
from fastac.language.component import prepared
from fastac.learners.learner import formulas
from fastac.trace.blueprint import Blueprint

DATA = Path(__file__).parents[1] / "data"
SOURCE = (DATA / "released.py").read_text()
SAME_BYTECODE = sys.version_info[:2] == (3, 11)
needs_same_bytecode = pytest.mark.skipif(not SAME_BYTECODE, reason="the hashes are Python 3.11's")
pytestmark = pytest.mark.filterwarnings("ignore:.* was run by fastac 0.1.0")


@functools.cache
def released(old="", new=""):
    """The module, after an edit."""
    assert old in SOURCE
    module = sys.modules["released"] = ModuleType("released")
    text = SOURCE.replace(old, new)
    file = f"released-{hash(text)}.py"
    linecache.cache[file] = 0, None, text.splitlines(True), file
    exec(compile(text, file, "exec"), vars(module))
    return module


@pytest.fixture
def unpacked(tmp_path):
    def unpack(name, end="stopped"):
        with tarfile.open(DATA / "released.tar.xz") as archive:
            (path := tmp_path / f"{end}.h5").write_bytes(
                archive.extractfile(f"{name}.{end}.h5").read()
            )
        return path

    return unpack


def given(name, *edit):
    model, learner, _ = released(*edit).RUNS[name]
    return {"model": model, "learner": learner}


def trusted(name):
    return given(name) | {"same_code": name == "slow" or not SAME_BYTECODE}


@pytest.mark.filterwarnings("ignore::fastac.OneLaneWarning")
@pytest.mark.parametrize("name", released().RUNS)
def test_it_opens_resumes_and_extends(name, unpacked):
    path, whole = unpacked(name), fastac.open(unpacked(name, "whole"))
    stopped = fastac.open(path)
    assert stopped.steps_done == 500 and fastac.inspect(stopped).replicas == 2
    assert fastac.policy(stopped, **trusted(name))

    resumed = fastac.resume(path, threads=1, **trusted(name))
    assert {*resumed.names} == {*whole.names}
    _, _, state = whole.state_for(resumed.state_layout)
    state.pop("learner.best", None)  # 0.1.0's `classical` never wrote it
    pairs = [(resumed[n][:], whole[n][:]) for n in ("step", "episode_length", *whole.names)]
    for found, expected in [*pairs, *((resumed.final(path), state[path]) for path in state)]:
        # Even in an EXACT run, another processor may round the last bit of a sum differently.
        slack = 1e-12 if name in released().EXACT else 1e-9
        np.testing.assert_allclose(found, expected, rtol=slack, atol=slack)

    returns, ends = resumed.episode_return, resumed.episode_length.cumsum(axis=0)
    begun_since = (ends - resumed.episode_length >= 500) & (resumed.episode_length > 0)
    assert np.array_equal(~np.isnan(returns), begun_since) and np.isnan(whole.episode_return).all()

    rewards = resumed.reward[:]
    extended = fastac.resume(path, 700, threads=1, **trusted(name))
    assert extended.complete and np.array_equal(extended.reward[:-1], rewards)


@pytest.mark.parametrize("name", ["wanderer", "recorded trace", "few lines"])
def test_it_is_evaluated_as_it_is_once_rewritten(name, unpacked):
    old, resumed = unpacked(name, "whole"), fastac.resume(unpacked(name), **trusted(name))
    options = trusted(name) | {"episodes": 3, "time_limit": 20}
    found = [fastac.evaluate(trace, **options).as_json() for trace in (old, resumed)]
    assert found[0]["discounted_return"]["mean"] == pytest.approx(
        found[1]["discounted_return"]["mean"]
    )


CHANGES = [
    ("shop", "0.5 + order", "0.6 + order"),
    ("shop", '"low": 1.0', '"low": 1.5'),
    ("shop", "holding: float = 0.1", "holding: float = 0.2"),
    ("shop", "[0.0, 1.5, 2.0]", "[0.0, 1.5, 2.5]"),
    ("shop", "poisson(1.0)", "poisson(2.0)"),
    ("shop", "np.arange(3)) < 6", "np.arange(3)) < 7"),
    ("shop", "rho = fastac.Array()", "rho = fastac.Array(initial=1)"),
    ("shop", "fastac.Bounded.update", "fastac.Classical.update"),
    ("shy", "clip = 2.0", "clip = 3.0"),
    ("linear softmax", "[1, 1]), 0.3", "[1, 1]), 0.4"),
    ("lines", "priority=-1", "priority=1"),
    ("lines", "initial=[1, 0, 2]", "initial=[1, 0, 3]"),
    ("lines", "service(self, line, rng)", "service(self, line: float, rng)"),
    ("lines", "0.05, 0.1", "0.05, 0.2"),
    ("wanderer", "1/(1+k)", "1/(2+k)"),
    ("wanderer", "np.ones(2)", "np.zeros(2)"),
    ("wanderer", "    def exploit", "    def end(self, t, rng): pass\n    def exploit"),
]
NO_CHANGES = [
    ("    def ", "    # a comment\n\n    def "),
    ("    rho =", "    lane_safe = True\n    rho ="),
]


@needs_same_bytecode
@pytest.mark.parametrize(("name", "old", "new"), CHANGES)
def test_changed_code_is_refused_and_the_file_survives(name, old, new, unpacked):
    before = (path := unpacked(name)).read_bytes()
    with pytest.raises(fastac.InputError, match=r"has changed.*--same-code"):
        fastac.resume(path, **given(name, old, new))
    assert path.read_bytes() == before and [*path.parent.iterdir()] == [path]


@needs_same_bytecode
@pytest.mark.parametrize("edit", NO_CHANGES)
def test_comments_and_lane_safe_do_not_count(edit, unpacked):
    restore(fastac.open(unpacked("shop")), **given("shop", *edit))


def test_a_fingerprint_that_is_beyond_us_is_not_called_a_change(unpacked):
    with pytest.raises(fastac.InputError, match=r"Eligibility .* cannot tell .* --same-code"):
        fastac.resume(unpacked("slow"), **given("slow"))


def test_the_users_word_does_not_change_the_stored_settings(unpacked):
    edited = given("shy", "clip = 2.0", "clip = 3.0")
    assert restore(fastac.open(unpacked("shy")), same_code=True, **edited).learner.clip == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Array(axes, record=True)", "Array(axes)", "arrays in"),
        ("last_greedy = fastac.Array(integer=True)", "last_greedy = fastac.Array()", "arrays in"),
        ("self.last_greedy += rng.integers(3)", "self.other = 1", "cannot be compiled"),
    ],
)
def test_the_file_survives_a_wrong_word(old, new, cause, unpacked):
    before = (path := unpacked("wanderer")).read_bytes()
    with pytest.raises(fastac.InputError, match=cause):
        fastac.resume(path, same_code=True, **given("wanderer", old, new))
    assert path.read_bytes() == before and [*path.parent.iterdir()] == [path]


def test_a_run_that_fails_keeps_its_steps(unpacked):
    path, whole = unpacked("wanderer"), fastac.open(unpacked("wanderer", "whole"))
    failing = given("wanderer", "last_greedy % 2", "last_greedy % 2 + 9 * (self.k == 501)")
    with pytest.raises(fastac.RunError, match="at step 501"):
        fastac.resume(path, same_code=True, **failing)
    assert fastac.open(path).steps_done == 500
    np.testing.assert_allclose(fastac.resume(path, **trusted("wanderer")).Q[:], whole.Q[:])


def test_a_large_one_goes_on_packed(unpacked, monkeypatch):
    monkeypatch.setattr(Blueprint, "is_mostly_state", True)
    resumed, whole = fastac.resume(unpacked("sarsa"), threads=1), unpacked("sarsa", "whole")
    resumed.verify()
    np.testing.assert_allclose(resumed.final("H"), fastac.open(whole).final("H"), rtol=1e-12)
    with h5py.File(resumed.path) as file:
        assert "state" not in file["checkpoint"]


def test_a_dataset_that_the_user_added_is_no_history(unpacked):
    with h5py.File(path := unpacked("sarsa"), "r+") as file:
        file["mean_H"] = file["H"][:].mean(axis=1)
    assert fastac.resume(path).complete


def fingerprints(name, *edit):
    model, learner, options = released(*edit).RUNS[name]
    description = configure(model, learner, **options).description
    return description["model"]["code"], description["learner"]["code"]


DECLARES = "    def declare(self, task):\n        super().declare(task)\n        {}\n    rho ="


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        *CHANGES,
        ("shop", "    rho =", '    defaults = {"exploration": 0.3}\n    rho ='),
        ("shop", "    rho =", "    initial = 7\n    rho ="),
    ],
)
def test_todays_fingerprint_follows_a_change(name, old, new):
    assert fingerprints(name, old, new) != fingerprints(name)


@pytest.mark.parametrize(
    "line",
    [
        "self.H = dataclasses.replace(self.H, initial={})",
        "self.explorer.chance = dataclasses.replace(self.exploration, tree=1 / {})",
    ],
)
def test_todays_fingerprint_follows_what_only_our_functions_read(line):
    edits = (("    rho =", DECLARES.format(line.format(value))) for value in (2, 3))
    assert len({fingerprints("shop", *edit) for edit in edits}) == 2


@pytest.mark.parametrize("edit", NO_CHANGES)
def test_todays_fingerprint_ignores_comments_and_moved_lines(edit):
    for name in ("shop", "lines", "wanderer"):
        assert fingerprints(name, *edit) == fingerprints(name)


def test_todays_fingerprint_ignores_our_own_functions(monkeypatch):
    before = [*map(fingerprints, ("shop", "lines"))]
    for ours in (fastac.Bounded.update, fastac.Bounded.act, fastac.EventModel.earn):
        monkeypatch.setattr(ours, "__code__", (lambda self, *arguments: None).__code__)
    assert [*map(fingerprints, ("shop", "lines"))] == before


@pytest.mark.parametrize(("states", "far"), [(2000, False), (40_000, True)])
def test_the_old_fingerprint_has_the_old_size_for_a_far_table(states, far):
    model = {"size": states, "choices": 2, "branches": 1}
    chosen = configure("garnet", "bounded", discount=0.9, **model)
    learner = prepared(chosen.learner, chosen.task)
    assert _tabular(learner, chosen.task, formulas(learner))["far"] is far
