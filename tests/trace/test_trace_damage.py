"""A file that is not what it should be gets a message, and is neither believed nor changed."""

import json
import sys

import h5py
import numpy as np
import pytest
from traces import assert_same, contents, flip, small, stopped

import fastac
from fastac.trace.format import Header, seal


@pytest.fixture
def path(tmp_path):
    return stopped(tmp_path / "a.h5", every=10**5)


def refused(action, path, cause):
    before = contents(path.parent)
    with pytest.raises(fastac.InputError, match=cause):
        action(path)
    assert contents(path.parent) == before


def extend(path):
    return fastac.resume(path, 10**7, threads=1)


def refused_by_all(path, cause):
    for action in (fastac.open, fastac.resume, extend):
        refused(action, path, cause)


def forge(path, change):
    """Edit the settings, and seal the checkpoint again as anyone can."""
    with h5py.File(path, "r+") as file:
        settings = json.loads(file.attrs["settings"])
        change(settings)
        headers = [Header.read(words, seal(file.attrs)) for words in file["checkpoint/header"]]
        file.attrs["settings"] = json.dumps(settings)
        for slot, header in enumerate(headers):
            if header:
                file["checkpoint/header"][slot] = header.words(seal(file.attrs))


@pytest.mark.parametrize("keep", [200, 5000, -1])
def test_cut_short(path, keep):
    path.write_bytes(path.read_bytes()[:keep])
    refused_by_all(path, "cut short")


@pytest.mark.parametrize("data", [b"", b"state,action\n", bytes(5000)])
def test_not_hdf5(path, data):
    path.write_bytes(data)
    refused_by_all(path, "not HDF5")


def test_someone_elses_hdf5(path):
    with h5py.File(path, "w") as file:
        file["step"], file["committed"] = np.arange(3), 3
    refused_by_all(path, "not a fastac trace")


def test_newer_format(path):
    with h5py.File(path, "r+") as file:
        file.attrs["fastac_format"] = 3
    refused_by_all(path, "format 3.*Upgrade")


def test_missing_or_a_folder(tmp_path):
    refused_by_all(tmp_path / "a.h5", "No such file")
    (tmp_path / "a.h5").mkdir()
    refused_by_all(tmp_path / "a.h5", "directory")


@pytest.mark.parametrize(("name", "at"), [("committed", 0), ("checkpoint/header", 8 * 15)])
def test_a_wrong_counter_or_header(path, name, at):
    flip(path, name, at)
    refused_by_all(path, "no checkpoint matches")


def test_edited_settings(path):
    with h5py.File(path, "r+") as file:
        file.attrs["settings"] = file.attrs["settings"].replace('"seed": 5', '"seed": 7')
    refused_by_all(path, "no checkpoint matches")


def test_the_older_checkpoint_never_passes_for_a_damaged_one(path):
    trace = fastac.resume(path, threads=1)
    slot = trace.checkpoint([])[0]
    with h5py.File(path) as file:
        size = file["checkpoint/state"][0].nbytes
    flip(path, "checkpoint/state", slot * size + 9)
    for action in (extend, lambda p: trace.final("J"), lambda p: fastac.compress(p, f"{p}.gz")):
        refused(action, path, "checkpoint does not match its checksum")


def test_a_damaged_checkpoint_or_model_stops_a_resume(path):
    sound = path.read_bytes()
    for name, at in (("checkpoint/state", -1), ("model/reward", 3)):
        path.write_bytes(sound)
        with h5py.File(path) as file:
            at %= file[name].nbytes
        flip(path, name, at)
        refused(fastac.resume, path, "does not match its checksum")


@pytest.mark.parametrize("name", ["J", "committed", "checkpoint", "diverged_at", "model"])
def test_a_missing_dataset(path, name):
    with h5py.File(path, "r+") as file:
        del file[name]
    refused(fastac.resume, path, "damaged")


def test_a_dataset_of_another_shape(path):
    with h5py.File(path, "r+") as file:
        rows = file.pop("J")[:, :2]
        file["J"] = rows
    refused(fastac.resume, path, "not those of this model")


def test_a_damaged_scale_crashes_nothing(path):
    with h5py.File(path, "r+") as file:
        for axis in ("step", "replica", "state"):
            file[axis].attrs["CLASS"] = np.bytes_("DIMENSION_SCALD")
    assert fastac.open(path).J.axes == ("step", "replica", "state")
    assert extend(path).complete


def test_damage_to_the_steps_to_come_is_made_good(path):
    with h5py.File(path, "r+") as file:
        file["step"][-2] = 5
    trace, unbroken = fastac.resume(path, threads=1), small(steps=6e6, every=10**5)
    assert np.array_equal(trace.step, unbroken.step)
    assert_same(trace, unbroken)


@pytest.mark.parametrize("how", ["link", "raw", "virtual"])
def test_other_files_are_never_read(path, how):
    other = small(out=path.with_name("other.h5")).path
    with h5py.File(path, "r+") as file:
        if how == "link":
            file["extra"] = h5py.ExternalLink(str(other), "J")
        elif how == "raw":
            file.create_dataset("model/extra", (8,), "u1", external=[(str(other), 0, 8)])
        else:
            layout = h5py.VirtualLayout((1,), "i8")
            layout[:] = h5py.VirtualSource(str(other), "step", (1,))
            file.create_virtual_dataset("extra", layout)
    refused_by_all(path, "refers to another file")


@pytest.mark.parametrize("kind", ["model", "learner"])
@pytest.mark.parametrize("code", [None, "0" * 24])
@pytest.mark.parametrize("name", ["planted.py:Thing", "planted:Thing", "gym:planted:Thing-v0"])
def test_names_in_a_file_are_never_imported(path, kind, code, name, monkeypatch):
    (path.parent / "planted.py").write_text("open('ran', 'w').close()\n")
    monkeypatch.chdir(path.parent)
    monkeypatch.syspath_prepend(path.parent)
    forge(path, lambda settings: settings[kind].update(name=name, code=code, tabular=False))
    assert name in repr(fastac.open(path))
    refused(fastac.resume, path, "Give it again" if code else f"unknown {kind}")
    assert "planted" not in sys.modules


def test_a_formula_in_a_file_is_never_evaluated(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    text = "open('ran', 'w').close()"
    forge(path, lambda settings: settings["learner"]["parameters"].update(actor_step=text))
    refused(fastac.resume, path, "not allowed")


@pytest.mark.parametrize(
    "change",
    [
        lambda settings: settings.update(seed="5"),
        lambda settings: settings.update(recording={"often": 1}),
        lambda settings: settings.update(discount=2),
        lambda settings: settings["model"].pop("states"),
        lambda settings: settings["learner"].update(parameters=[]),
        lambda settings: settings["learner"].update(set=["nothing"]),
    ],
)
def test_settings_that_fastac_would_not_write(path, change):
    forge(path, change)
    refused(fastac.resume, path, "settings are not as|unknown parameter|discount = 2")


def test_a_mistyped_axis_is_not_damage(path):
    trace = fastac.open(path)
    assert np.array_equal(trace.labels("step"), trace.step) and "J" in list(trace)
    refused(lambda _: trace.labels("states"), path, 'Did you mean "state"')


@pytest.mark.parametrize("bit", range(12))
def test_a_wrong_size_in_the_heap_of_texts_hangs_nothing(tmp_path, bit):
    data = bytearray((path := small(out=tmp_path / "a.h5").path).read_bytes())
    data[data.index(b"GCOL") + 24 + bit // 8] ^= 1 << bit % 8
    path.write_bytes(data)
    refused(fastac.open, path, "damaged")
