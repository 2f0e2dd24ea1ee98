"""Runs in other processes: killed, signalled, read while they write, and short of room."""

import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from traces import ENDLESS, assert_same, command, contents, live, small, stopped, wait_for

import fastac
from fastac.learners.roster import BUILT_IN

SCRIPT = Path(__file__).parents[2] / "scripts" / "kill_test.py"


def limited(limit, size, *words):
    return subprocess.run(
        command(*words),
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(("words", "runs"), [((), len(BUILT_IN)), (("bounded", "--packed"), 1)])
def test_a_handful_of_kills_for_each_learner(words, runs):
    line = [sys.executable, SCRIPT, "--kills", "6", *words]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("all 6 killed runs resumed to the same bits") == runs


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_and_says_how_to_go_on(number, tmp_path):
    path = tmp_path / "my run's.h5"
    with live(path, *ENDLESS) as run:
        run.send_signal(number)
        message = run.communicate(timeout=30)[1]
    trace = fastac.open(path)
    assert run.returncode == 130 and "Traceback" not in message
    assert f"Stopped at step {trace.steps_done:,} of" in message
    assert shlex.split(message.splitlines()[-1]) == ["fastac", "resume", str(path)]
    assert [*tmp_path.iterdir()] == [path]


def test_a_live_file_has_many_readers_and_one_writer(tmp_path):
    path, link = tmp_path / "a.h5", tmp_path / "link.h5"
    link.symlink_to(path)
    with live(path, *ENDLESS) as run, h5py.File(path) as held:
        first = fastac.open(path)
        early = first.J[:]
        assert np.array_equal(held["J"][: first.rows], early) and np.isnan(held["J"][-1]).all()

        for name in (path, link):
            with pytest.raises(fastac.InputError, match="being written by another run"):
                small(out=name, overwrite=True)
            with pytest.raises(fastac.InputError, match="being written by another run"):
                fastac.resume(name)

        # Checkpoints go on under a reader that keeps the file open.
        wait_for(lambda: fastac.open(path).steps_done > first.steps_done)
        assert np.array_equal(first.J, early) and np.isfinite(first.final("H")).all()
        assert run.poll() is None

    with pytest.raises(fastac.Interrupted):  # the dead writer's lock is in nobody's way
        fastac.resume(path, threads=1, stopping=lambda: True)
    assert {*tmp_path.iterdir()} == {path, link}


def test_xarray_reads_a_live_file_and_a_killed_one(tmp_path):
    xarray, path = pytest.importorskip("xarray"), tmp_path / "a.h5"

    def read():
        for engine in {"h5netcdf", "netcdf4"} & xarray.backends.list_engines().keys():
            with xarray.open_dataset(path, engine=engine) as data:
                rows = int(data.committed)
                assert np.isfinite(data.J[:rows]).all() and np.isnan(data.J[-1]).all()

    with live(path, *ENDLESS):
        read()
    read()


@pytest.mark.parametrize("size", [2000, 10**6])
def test_a_file_size_limit_refuses_a_run_and_an_extension(size, tmp_path):
    path = small(every=1, out=tmp_path / "a.h5").path
    before = contents(tmp_path)
    new = "run", *ENDLESS, "--steps", "1e5", "--every", "1", "-o", path, "--overwrite"
    for words in (new, ("resume", path, "--steps", "1e5", "--threads", "1")):
        done = limited(resource.RLIMIT_FSIZE, size, *words)
        assert done.returncode == 2 and "MB, but the system says: File too large" in done.stderr
        assert contents(tmp_path) == before


def test_a_file_size_limit_in_the_middle_of_a_run(tmp_path):
    path = stopped(tmp_path / "a.h5", every=1000)
    rows, unbroken = fastac.open(path).rows, small(steps=6e6, every=1000)
    done = limited(resource.RLIMIT_FSIZE, 500_000, "resume", path, "--threads", "1")
    assert done.returncode == 1 and "File too large. What was committed stays" in done.stderr
    assert fastac.open(path).rows == rows
    assert_same(fastac.resume(path, threads=1), unbroken)


def test_a_file_size_limit_on_a_compressed_copy(tmp_path):
    path = small(steps=10**4, every=1, out=tmp_path / "a.h5").path
    done = limited(resource.RLIMIT_FSIZE, 20_000, "compress", path, "-o", tmp_path / "b.h5")
    assert (done.returncode, done.stderr.strip()[-15:]) == (2, "File too large.")
    assert [*tmp_path.iterdir()] == [path]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the limit is not enforced")
def test_a_limit_on_memory_is_seen_before_the_run():
    done = limited(resource.RLIMIT_AS, 4 * 10**9, "run", *ENDLESS, "--steps", "3e7", "--every", "1")
    assert done.returncode == 2 and "of memory" in done.stderr and "-o FILE" in done.stderr
