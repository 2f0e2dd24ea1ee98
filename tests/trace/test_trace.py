"""The file's layout, what is recorded in it, and other people's readers."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from traces import assert_same, small, stopped

import fastac
from fastac.engine.job import Job
from fastac.engine.settings import configure
from fastac.trace import history
from fastac.trace.grid import Grid

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def full():
    return small(every=1)


@pytest.fixture(scope="module")
def short():
    return small(steps=6, every=1).H


def labelled(states):
    """Gosavi's shape, with other names."""
    rows = np.indices((2, 2, 2)).reshape(3, -1)
    columns = dict(zip(("state", "action", "next_state"), rows, strict=True))
    return fastac.FiniteMDP.from_transitions(
        states, ["stay", "go"], **columns, probability=0.5, reward=np.arange(8), discount=0.8
    )


@seeded
@given(st.integers(1, 300), st.integers(1, 40), st.booleans(), st.data())
def test_grid_is_the_stated_set(end, n, regular, data):
    spaced = {round(10 ** (i / n)) for i in range(3 * n)}
    wanted = sorted({0, end} | {s for s in (range(0, end, n) if regular else spaced) if s < end})
    grid = Grid(n, None, end) if regular else Grid(None, n, end)
    after, until = sorted(data.draw(st.tuples(st.integers(-1, end), st.integers(-1, end))))
    later = [step for step in wanted if step > after]
    assert grid.count(after) == len(later)
    assert [step for piece in grid.pieces(after) for step in piece] == later
    assert grid.between(after, until, 7).tolist() == [s for s in later if s <= until][:7]


@pytest.mark.parametrize(
    "choice", [{}, {"every": 300}, {"every": 5000}, {"per_decade": 3}, {"per_decade": 0.5}]
)
def test_spacing_changes_no_value(full, choice, tmp_path):
    trace = small(out=tmp_path / "a.h5", **choice)
    assert trace.step[0] == 0 and trace.step[-1] == 1000 and trace.complete
    assert (np.diff(trace.step) > 0).all()
    assert_same(trace, full)
    assert [path.name for path in tmp_path.iterdir()] == ["a.h5"]


def test_peaks_cover_steps_that_are_not_recorded(full):
    assert np.array_equal(small(every=1000).peak_H[-1], np.abs(full.H).max(axis=(0, 2, 3)))


def test_some_arrays(full):
    trace = small(every=1, record="J, visits")
    assert "H" not in trace and np.array_equal(trace.J, full.J)
    assert np.array_equal(trace.visits[:].sum(axis=(2, 3))[:, 0], trace.step)
    assert np.array_equal(trace.final("H"), full.H[-1])
    assert {*small(record="none").names} == {*full.names} - {"J", "H"}


def test_some_states_and_replicas_in_single_precision(full):
    label = full.labels("state")[1]
    trace = small(every=1, record_states=[label], record_replicas=2, float32=True)
    assert trace.H.axes == ("step", "kept_replica", "state", "action")
    assert trace.labels("state").tolist() == [label]
    assert trace.H.dtype == np.float32
    assert np.array_equal(trace.H, full.H[:, :2, 1:].astype(np.float32))
    assert np.array_equal(trace.peak_H, full.peak_H)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"record": "Q"}, 'unknown array "Q"'),
        ({"record_states": "9"}, 'no state "9"'),
        ({"record_states": "1", "record": "none"}, "no recorded array is by state"),
        ({"every": 2, "per_decade": 2}, "not both"),
        ({"record_replicas": 0}, "at least 1"),
    ],
)
def test_bad_choices(choice, cause):
    with pytest.raises(fastac.InputError, match=cause):
        small(**choice)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("gosavi-1", {"replicas": 20_000, "steps": 2}),
        ("cartpole", {}),
        (labelled(["é" * 70_000, "😀" * 3000]), {}),
    ],
    ids=["replicas", "episodes", "labels"],
)
def test_the_stated_size_is_enough(model, options, tmp_path):
    options = {"replicas": 3, "steps": 100} | options
    stated = Job(configure(model, **options)).blueprint.size
    assert small(model, out=tmp_path / "a.h5", **options).path.stat().st_size <= stated


def test_a_label_that_hdf5_cannot_hold(tmp_path):
    with pytest.raises(fastac.InputError, match="cannot hold the labels"):
        small(labelled(["a\0b", "c"]), out=tmp_path / "a.h5")
    assert not [*tmp_path.iterdir()]


@seeded
@given(npst.basic_indices((7, 3, 2, 2), allow_newaxis=True) | npst.integer_array_indices((7, 3)))
def test_history_slices_as_numpy_does(short, key):
    np.testing.assert_array_equal(short[key], short[:][key], strict=True)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[[5, 0, 5, -1]],
        np.s_[::-2, [2, 0], :, [1, 0]],
        np.s_[0, :, [1, 0]],
        np.s_[:, 0, ..., [1, 0], 1],
        np.s_[np.arange(7) % 2 == 0, -1],
        np.s_[np.arange(21).reshape(7, 3) % 4 == 0],
        np.s_[np.zeros(7, bool)],
        np.s_[[]],
        np.s_[np.array(3), np.uint8(1)],
        np.s_[True],
    ],
    ids=str,
)
def test_history_takes_lists_and_masks(short, key):
    np.testing.assert_array_equal(short[key], short[:][key], strict=True)


@pytest.mark.parametrize("key", [7, -8, [0, 7], 0.5, "J", (0, 0, 0, 0, 0), (..., ...), [True]])
def test_history_refuses_what_numpy_does(short, key):
    with pytest.raises(IndexError):
        short[key]


def test_history_acts_as_an_array(short, monkeypatch):
    whole = short[:]
    monkeypatch.setattr(history, "PIECE_BYTES", 200)
    assert np.array_equal([*short], whole) and len([*short.blocks()]) == 4
    assert np.array_equal(2 * short - 1, 2 * whole - 1) and short.max() == whole.max()
    with pytest.raises(TypeError, match="read-only"):
        short += 1


def test_rows_to_come_are_blank_and_never_shown(tmp_path):
    trace = fastac.open(stopped(tmp_path / "a.h5", every=10**5))
    assert not trace.complete and len(trace.J) == trace.rows and np.isfinite(trace.J).all()
    with h5py.File(trace.path) as file:
        assert file["committed"][()] == trace.rows < len(file["step"])
        assert np.array_equal(file["step"], np.arange(61) * 10**5)
        for name in trace.names:
            rest = file[name][trace.rows :]
            assert (rest == -1).all() if rest.dtype.kind == "i" else np.isnan(rest).all()
    with pytest.raises(IndexError):
        trace.J[trace.rows]


@pytest.fixture(scope="module", params=["plain", "compressed"])
def pole(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("pole") / "a.h5"
    trace = small("cartpole", every=10, out=path)
    return trace if request.param == "plain" else fastac.compress(path, path.with_name("b.h5"))


def test_every_axis_has_a_scale(pole):
    with h5py.File(pole.path) as file:
        assert json.loads(file.attrs["settings"])["seed"] == 5
        for name in (*pole.names, "diverged_at", "episode_length"):
            assert tuple(len(axis[0]) for axis in file[name].dims) == file[name].shape


@pytest.mark.parametrize("engine", ["h5netcdf", "netCDF4"])
def test_xarray_reads_it(pole, engine):
    pytest.importorskip(engine)
    with pytest.importorskip("xarray").open_dataset(pole.path, engine=engine.lower()) as data:
        assert data.J.dims == ("step", "replica", "state") and data.committed == pole.rows
        assert np.array_equal(data.w.sel(step=500), pole.w[50])
        assert np.array_equal(data.episode_length, pole.episode_length)


@pytest.mark.skipif(not shutil.which("h5dump"), reason="needs the HDF5 tools")
def test_h5dump_reads_it(pole, tmp_path):
    subprocess.run(["h5dump", pole.path], check=True, capture_output=True)
    line = ["h5dump", "-d", "J", "-b", "LE", "-o", tmp_path / "J", pole.path]
    subprocess.run(line, check=True, capture_output=True)
    assert (tmp_path / "J").read_bytes() == pole.J[:].tobytes()


def test_a_compressed_copy_is_smaller_and_the_same(tmp_path):
    trace = small(labelled(["worn", "ñew"]), steps=30_000, every=1, out=tmp_path / "a.h5")
    copy = fastac.compress(trace.path, tmp_path / "b.h5")
    assert copy.path.stat().st_size < 0.6 * trace.path.stat().st_size
    assert copy.labels("state").tolist() == ["worn", "ñew"] == copy.mdp.states.tolist()
    assert_same(copy, trace)
    assert_same(fastac.compress(copy.path, copy.path, overwrite=True), trace)


def test_only_finished_runs_are_compressed(tmp_path):
    with pytest.raises(fastac.InputError, match="Resume it first"):
        fastac.compress(stopped(tmp_path / "a.h5"), tmp_path / "b.h5")


@pytest.mark.parametrize("other", [{"seed": 6}, {"steps": 2000}])
def test_an_open_trace_notices_that_its_file_was_replaced(other, tmp_path):
    trace = small(every=300, out=tmp_path / "a.h5")
    small(every=300, out=trace.path, overwrite=True, **other)
    with pytest.raises(fastac.InputError, match="was replaced"):
        trace.J[-1]
