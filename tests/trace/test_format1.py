"""A stopped run in format 1, which every later version must open and resume."""

import json
import shutil
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastac

STOPPED = Path(__file__).parents[1] / "data" / "format-1.h5"
RESULT = dict(np.load(STOPPED.with_suffix(".npz")))


def test_it_opens():
    trace = fastac.open(STOPPED)
    assert 0 < trace.steps_done < trace.steps == 3_000_000 and not trace.complete
    assert trace.settings["learner"]["name"] == "bounded" and len(trace.mdp.states) == 2
    for name in ("step", *trace.names):
        assert np.array_equal(trace[name], RESULT[name][: trace.rows])


@pytest.mark.filterwarnings("ignore:.* was run by fastac 0.1.0")
def test_it_resumes_and_extends(tmp_path):
    path = shutil.copy(STOPPED, tmp_path)
    for total in (None, 3_000_010):
        trace = fastac.resume(path, total, threads=1)
        assert trace.complete
        for name, values in RESULT.items():
            # Another processor may round the last bit of a sum differently.
            np.testing.assert_allclose(trace[name][: len(values)], values, rtol=1e-9, err_msg=name)


def test_its_checkpoint_is_as_specified():
    with h5py.File(STOPPED) as file:
        assert file.attrs["fastac_format"] == 1
        seal = zlib.crc32((file.attrs["settings"] + file.attrs["state_layout"]).encode())
        headers = file["checkpoint/header"][:]
        slot = headers[:, 0].argmax()
        step, rows, state_crc, own_crc = headers[slot]
        state = file["checkpoint/state"][slot]
        assert rows == file["committed"][()]
        assert (zlib.crc32(state), zlib.crc32(headers[slot, :3], seal)) == (state_crc, own_crc)
        at = json.loads(file.attrs["state_layout"])["learner.visits"]["offset"]
        assert (state[:, at : at + 4].view("<f8").sum(axis=1) == step).all()
