"""A trace that is mostly state is written whole at each commit, and reads as any other does."""

import errno
import shutil

import h5py
import numpy as np
import pytest
from traces import assert_same, flip, small, stopped

import fastac
from fastac.analysis import sampler
from fastac.engine import pacing
from fastac.engine.job import Job
from fastac.engine.play.finale import Finale
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation
from fastac.locks import Busy
from fastac.trace import states
from fastac.trace.blueprint import Blueprint
from fastac.trace.extras import stored_play
from fastac.trace.raw_io import Disk


@pytest.fixture
def packing(monkeypatch):
    """Switches it on or off for runs of any size."""

    def switch(on):
        monkeypatch.setattr(Blueprint, "is_mostly_state", on)

    switch(True)
    return switch


@pytest.fixture
def often(monkeypatch):
    """A commit every 1,000 steps."""
    monkeypatch.setattr(pacing, "commit_interval", lambda job: -1)
    monkeypatch.setattr(Simulation, "next_stop", lambda run, end: min(end, run.done + 1000))


def forms(path):
    with h5py.File(path) as file:
        return {"state", "packed"} & {*file["checkpoint"]}


@pytest.mark.parametrize("shape", [(1, 5), (7, 3), (3, 40)])
def test_packed_words_come_back_in_tiles_of_any_shape(shape, tmp_path, monkeypatch):
    monkeypatch.setattr(states, "_TILE", 8)
    rng = np.random.default_rng(0)
    words = rng.integers(2**63, size=shape) & rng.choice([0, 0xFF00, -1, -(2**48)], shape[1])
    words[:, 1], words[len(words) // 2, 1] = 77, 78
    with h5py.File(tmp_path / "a.h5", "w") as file:
        checksum, columns = states.pack(words, file), [slice(0, shape[1]), slice(1, 3)]
        stored = states.StoredState(file, 0)
        whole, some = zip(*(found for _, found in stored.through(columns)), strict=True)
        assert np.array_equal(np.vstack(whole), words) and stored.checksum == checksum
        assert np.array_equal(np.vstack(some), words[:, 1:3])
        for narrow in (0, 10**6):
            monkeypatch.setattr(states, "_NARROW", narrow)
            assert np.array_equal(stored.words(slice(0, 3), columns[1]), words[:3, 1:3])
        varying = (words.view("u1") != words.view("u1")[0]).any(axis=0).sum()
        assert file[states.PACKED].shape == (shape[0], varying)


@pytest.mark.parametrize(
    ("options", "packed"),
    [
        ({"replicas": 1e6, "steps": 1000, "record": "none"}, True),
        ({"model": "garnet", "size": 10_000, "replicas": 160}, True),
        ({"replicas": 1e6, "steps": 1000, "every": 1}, False),
        ({"replicas": 1000}, False),
    ],
)
def test_which_runs_are_packed(options, packed):
    assert Job(configure(**{"model": "gosavi-1"} | options)).blueprint.is_mostly_state == packed


def test_record_none_keeps_the_rows_of_a_vast_ensemble_few():
    assert Job(configure("gosavi-1", replicas=1e6, record="none")).blueprint.rows == 8


def test_it_is_the_same_trace_in_a_fraction_of_the_room(packing, tmp_path, monkeypatch):
    options = {"replicas": 4000, "steps": 100, "per_decade": 1}
    packed = small(out=tmp_path / "a.h5", **options)
    packing(False)
    plain = small(out=tmp_path / "b.h5", **options)
    packed.verify()
    assert_same(packed, plain)
    assert packed.path.stat().st_size < 0.3 * plain.path.stat().st_size
    assert_same(fastac.compress(packed, tmp_path / "c.h5"), plain)
    monkeypatch.setattr(sampler, "WHOLE_STATE", 0)
    visits = (sampler.Sampler(each).pieces("visits", None, 4000) for each in (packed, plain))
    assert np.array_equal(*(np.vstack([*pieces]) for pieces in visits))


@pytest.mark.parametrize("then", [True, False])
@pytest.mark.parametrize("first", [True, False])
def test_either_form_goes_on_as_either(first, then, packing, tmp_path):
    packing(first)
    path = stopped(tmp_path / "a.h5", "cartpole", steps=3e4, keep_episodes=600)
    with h5py.File(path, "r+") as file:
        assert np.isnan(file["w"][-1]).all()
        file["notes"] = [1, 2]
    packing(then)
    assert_same(fastac.resume(path, threads=1), small("cartpole", steps=3e4, keep_episodes=600))
    assert forms(path) == {"packed" if then else "state"} and [*tmp_path.iterdir()] == [path]
    with h5py.File(path) as file:
        assert file["notes"][:].tolist() == [1, 2]


def test_each_commit_is_whole_and_the_name_stays_locked(packing, often, tmp_path, monkeypatch):
    path, seen = small(out=tmp_path / "a.h5", seed=1).path, []

    def look(done, total):
        if (trace := fastac.open(path)).steps == total and len(seen) < 3:
            seen.append(shutil.copy(path, tmp_path / f"at {trace.steps_done}"))
            assert (tmp_path / "a.replaced.h5").exists()
            with pytest.raises(Busy):
                fastac.resume(path)

    whole = small(out=path, steps=5000, overwrite=True, progress=look)
    assert len({*seen}) == 3 and {*tmp_path.iterdir()} == {path, *seen}
    monkeypatch.undo()
    assert_same(fastac.resume(seen[-1], threads=1), whole)


@pytest.mark.parametrize("is_trace", [True, False])
def test_a_file_that_takes_its_name_is_not_replaced(is_trace, packing, often, tmp_path):
    path, other = tmp_path / "a.h5", small(out=tmp_path / "b.h5", seed=1).path.read_bytes()
    other = other if is_trace else b"notes"

    def swap(done, total):
        if path.exists() and not (tmp_path / "moved.h5").exists():
            path.rename(tmp_path / "moved.h5")
            path.write_bytes(other)

    with pytest.raises(fastac.RunError, match="another file has taken its name"):
        small(out=path, steps=5000, progress=swap)
    assert path.read_bytes() == other
    assert_same(fastac.resume(tmp_path / "moved.h5", threads=1), small(steps=5000))


@pytest.mark.parametrize("room", [0, 5000, 30_000])
def test_a_disk_that_fills_leaves_the_last_commit(room, packing, often, tmp_path, monkeypatch):
    path, write_at = tmp_path / "a.h5", Disk.write_at

    def write(disk, offset, data):
        if path.exists() and offset >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_at(disk, offset, data)

    with monkeypatch.context() as full, pytest.raises(fastac.RunError, match="No space left"):
        full.setattr(Disk, "write_at", write)
        small(out=path, steps=5000, every=10)
    assert [*tmp_path.iterdir()] == [path]
    assert_same(fastac.resume(path, threads=1), small(steps=5000, every=10))


@pytest.mark.parametrize(
    "added",
    [
        np.arange(10**6),
        np.bytes_("a long note " * 500),
        np.array([(1, b"a")] * 500, [("number", int), ("text", h5py.string_dtype())]),
    ],
    ids=["large", "note", "records"],
)
def test_whatever_the_user_added_is_kept(added, packing, tmp_path):
    with h5py.File(path := small(out=tmp_path / "a.h5").path, "r+") as file:
        file["mine"] = added
    assert_same(fastac.resume(path, 2000, threads=1), small(steps=2000))
    with h5py.File(fastac.compress(path, tmp_path / "c.h5").path) as file:
        assert np.array_equal(file["mine"][()], added)


def test_what_is_added_during_the_run_is_kept(packing, often, tmp_path):
    path, notes = tmp_path / "a.h5", []

    def annotate(done, total):
        if path.exists():
            with h5py.File(path, "r+") as file:
                file[f"notes/{done}"] = file.attrs["last"] = done
            notes.append(done)

    assert_same(small(out=path, steps=5000, progress=annotate), small(steps=5000))
    with h5py.File(path) as file:
        assert [note[()] for note in file["notes"].values()] == notes and len(notes) > 3
        assert file.attrs["last"] == 5000


@pytest.mark.parametrize("was_packed", [True, False])
def test_additions_may_be_changed_during_a_resumed_run(was_packed, packing, often, tmp_path):
    packing(was_packed)
    with h5py.File(path := small(out=tmp_path / "a.h5").path, "r+") as file:
        file["kept"] = file["dropped"] = file.attrs["note"] = 1
        file["alias"] = h5py.SoftLink("/kept")
    packing(True)

    def revise(done, total):
        if done == 3000:
            with h5py.File(path, "r+") as file:
                file["kept"][()] = file.attrs["note"] = 2
                del file["dropped"]

    assert_same(fastac.resume(path, 5000, progress=revise), small(steps=5000))
    with h5py.File(path) as file:
        assert file["alias"][()] == file.attrs["note"] == 2 and "dropped" not in file
    assert forms(path) == {"packed"}


def test_a_failure_keeps_the_steps_before_it(packing, tmp_path):
    with pytest.raises(fastac.RunError, match="at step 701"):
        small(actor_step="0.5+max(0, k-700)*(1+0*n)", out=tmp_path / "a.h5")
    trace = fastac.open(tmp_path / "a.h5")
    assert trace.steps_done == 700 and "at step 701" in trace.failure
    trace.verify()


def test_xarray_reads_it(packing, tmp_path):
    xarray, trace = pytest.importorskip("xarray"), small(out=tmp_path / "a.h5", every=1)
    for engine in {"h5netcdf", "netcdf4"} & xarray.backends.list_engines().keys():
        with xarray.open_dataset(trace.path, engine=engine) as data:
            assert np.array_equal(data.H, trace.H[:]) and np.array_equal(data.step, trace.step[:])


def test_what_was_played_is_kept(packing, tmp_path, monkeypatch):
    monkeypatch.setattr(Finale, "_facts", lambda *_: {"step": 10_000})
    trace = small("cartpole", steps=1e4, out=tmp_path / "a.h5", play=True)
    assert stored_play(trace) == {"step": 10_000}


@pytest.mark.parametrize("name", [states.FIRST, states.VARIES, states.PACKED])
def test_damage_is_seen(name, packing, tmp_path):
    trace = small(out=tmp_path / "a.h5")
    flip(trace.path, name, 3)
    for read in (trace.verify, lambda: trace.final("H"), lambda: trace.final("began")):
        with pytest.raises(fastac.InputError, match="is damaged"):
            read()
