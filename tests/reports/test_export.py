"""Exports, read back by NumPy, pandas, xarray and the csv module."""

import csv
import itertools
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from analysed import HOSTILE, case_2, fastac_, labelled, paper, runaway

import fastac
from fastac.analysis import sampler
from fastac.reports import export
from fastac.reports.text import cell


def lines(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("steps_done", [300, 100])
def test_episode_lengths_are_read_in_pieces(tmp_path, monkeypatch, steps_done):
    """A killed run's file may hold episodes that ended after its last commit."""
    monkeypatch.setattr(sampler, "PIECE", 7)
    trace = labelled()
    if steps_done < trace.steps:  # as format 1 has it, with no checksum of an earlier commit
        trace.steps_done, trace.complete, trace._checksums = steps_done, False, {}
    saved = np.load(fastac.export(trace, tmp_path / "a.npz", arrays="episode_length"))
    found = lines(fastac.export(trace, tmp_path / "a.csv", arrays="episode_length"))
    assert "episode_length" not in vars(trace)
    assert np.array_equal(saved["episode_length"], whole := trace.episode_length)
    assert [int(line["value"]) for line in found] == whole[whole > 0].tolist() != []


@pytest.mark.parametrize("piece", [7, 1 << 20])
def test_csv_has_a_line_for_each_number_to_the_last_bit(tmp_path, monkeypatch, piece):
    for module, name in (export, "LINES"), (export, "STRETCH"), (sampler, "PIECE"):
        monkeypatch.setattr(module, name, piece)
    trace = paper(steps=30, record_replicas=3)
    found = lines(fastac.export(trace, tmp_path / "a.csv"))
    assert list(found[0]) == ["variable", "step", "replica", "state", "action", "value"]
    expected = []
    for name in trace.names:
        labels = [trace.step[:], range(trace[name].shape[1]), [1, 2], [1, 2]][: trace[name].ndim]
        for key, value in zip(itertools.product(*labels), trace[name][:].ravel(), strict=True):
            expected.append([name, *map(str, key), *[""] * (4 - len(key)), value])
    assert [[*list(line.values())[:-1], float(line["value"])] for line in found] == expected


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_any_float_reads_back_to_the_last_bit(kind):
    values = np.frombuffer(np.random.default_rng(0).bytes(80_000), kind)
    values = np.r_[values[~np.isnan(values)], np.array([-0.0, 1, np.inf, -np.inf, np.nan], kind)]
    read = np.array([*map(float, export._cells(values).to_pylist())], kind)
    assert read.tobytes() == values.tobytes()


@pytest.mark.parametrize("make", [case_2, runaway, labelled])
def test_pandas_gives_the_same_table_as_the_csv(make, tmp_path):
    trace = make()
    ours = trace.to_pandas()
    read = pd.read_csv(fastac.export(trace, tmp_path / "a.csv"), dtype={"value": str})
    assert list(ours) == list(read)
    for column in ours:
        if ours[column].dtype.kind in "if":
            np.testing.assert_array_equal(
                ours[column].astype(float), list(map(float, read[column]))
            )
        else:
            assert ours[column].dropna().tolist() == read[column].dropna().str.lstrip("'").tolist()
    gone = ours[ours.variable == "diverged_at"]
    assert gone.replica.tolist() == np.flatnonzero(trace.diverged_at >= 0).tolist()
    assert (ours.variable == "episode_length").sum() == np.count_nonzero(trace.episode_length)


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    path = fastac.export(labelled(), tmp_path / "a.csv", arrays="H", rows=1)
    found = lines(path)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert {line["state"] for line in found} == {*HOSTILE[:3], "'" + HOSTILE[3]}
    assert {line["action"] for line in found} == {"'@go", "'-x"}
    assert len(found) == 3 * 7 and {line["step"] for line in found} == {"300"}
    assert [cell(label) for label in (-1, "-0.5", "-1+A1")] == [b"-1", b"-0.5", b"'-1+A1"]


def test_npz_needs_no_pickle(tmp_path):
    trace = labelled(float32=True)
    with np.load(fastac.export(trace, tmp_path / "a.npz")) as found:
        for name in ("step", *trace.names, "diverged_at", "episode_length"):
            np.testing.assert_array_equal(found[name], trace[name][:], strict=True)
        assert found["state"].tolist() == [*HOSTILE, "end"]
        assert json.loads(found["settings"].item()) == trace.settings


def test_some_arrays_and_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trace = paper(every=1, out="a.h5")
    assert fastac_("export a.h5 -o a.npz --arrays J --rows 6").exit_code == 0
    with np.load("a.npz") as found:
        assert set(found) == {"J", "step", "replica", "state", "settings"}
        assert found["step"] == pytest.approx([0, 1, 10, 100, 1000, 10000], rel=0.01)
        np.testing.assert_array_equal(found["J"], trace.J[found["step"]])
    last = trace.to_pandas("J", rows=-1)
    assert last.value.tolist() == trace.J[-1].ravel().tolist() and set(last.step) == {10000}


def test_xarray_is_lazy_and_agrees_with_its_own_reader(tmp_path):
    trace = labelled(out=tmp_path / "a.h5")
    ours = trace.to_xarray()
    with xr.open_dataset(trace.path, engine="h5netcdf") as theirs:
        for index in ({}, {"step": -1, "action": [1, 0]}, {"step": [3, 1], "state": [2, 0, 2]}):
            np.testing.assert_array_equal(ours.H.isel(index), theirs.H.isel(index))
    assert ours.J.sel(state="_hidden", step=300).values.tolist() == trace.J[-1, :, 2].tolist()
    unread = trace.to_xarray().J
    trace.path.unlink()
    with pytest.raises(fastac.InputError, match="cannot read"):
        unread.load()
