"""Stopping, resuming, extending and failing, within one process."""

import errno
import os
import pickle
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from traces import assert_same, contents, small, stopped

import fastac
from fastac import memory
from fastac.engine import pacing
from fastac.trace.raw_io import Disk

DATA = Path(__file__).parents[2] / "data"


def resume(path, steps=None, **options):
    return fastac.resume(path, steps, threads=1, **options)


@pytest.fixture
def eager(monkeypatch):
    """A commit after every block."""
    monkeypatch.setattr(pacing, "commit_interval", lambda job: -1)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("gosavi-1", {}),
        ("gosavi-1", {"every": 70_001, "record": "H", "record_replicas": 2, "float32": True}),
        ("cartpole", {"steps": 10**6, "time_limit": 100, "keep_episodes": 20_000}),
    ],
)
def test_a_resumed_run_is_an_unbroken_one(model, options, tmp_path):
    path = stopped(tmp_path / "a.h5", model, **options)
    unbroken, part = small(model, **{"steps": 6e6} | options), fastac.open(path)
    assert 0 < part.steps_done < part.steps
    assert_same(part, unbroken)
    trace = resume(path)
    assert trace.complete and np.array_equal(trace.step, unbroken.step)
    assert_same(trace, unbroken)


def test_the_file_alone_is_enough(tmp_path):
    model = shutil.copy(DATA / "machine.csv", tmp_path)
    unbroken = small(model, discount=0.9, steps=2000)
    small(model, discount=0.9, out=tmp_path / "a.h5")
    Path(model).unlink()
    assert_same(resume(tmp_path / "a.h5", 2000), unbroken)


@pytest.mark.parametrize("model", ["gosavi-1", "cartpole"])
@pytest.mark.parametrize("compressed", [False, True])
def test_extending_keeps_every_row(model, compressed, tmp_path):
    path = small(model, every=300, out=tmp_path / "a.h5").path
    if compressed:
        fastac.compress(path, path, overwrite=True)
    path.chmod(0o640)
    before = fastac.open(path)
    resume(path, 1500)
    trace = resume(path, "2e3")
    assert trace.step.tolist() == [0, 300, 600, 900, 1000, 1200, 1500, 1800, 2000]
    assert_same(trace, small(model, steps=2000, every=100))
    assert np.array_equal(before.J, trace.J[:5])
    assert path.stat().st_mode & 0o777 == 0o640 and [*tmp_path.iterdir()] == [path]


def test_extending_an_unfinished_run(tmp_path):
    trace = resume(stopped(tmp_path / "a.h5", per_decade=5), 7e6)
    unbroken = small(steps=7e6, per_decade=5)
    assert np.array_equal(trace.step, unbroken.step)
    assert_same(trace, unbroken)


def test_a_repacked_file_is_resumed_in_a_new_one(tmp_path):
    path = stopped(tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        file.create_dataset("J", data=file.pop("J")[:], compression="gzip")
    assert_same(resume(path), small(steps=6e6))


def test_a_finished_run_is_left_alone(tmp_path):
    path = small(out=tmp_path / "a.h5").path
    before = contents(tmp_path), path.stat().st_mtime_ns
    assert resume(path).complete and resume(path, 1000).complete
    with pytest.raises(fastac.InputError, match="cannot be less"):
        resume(path, 999)
    assert (contents(tmp_path), path.stat().st_mtime_ns) == before


@pytest.mark.parametrize("last", [0, 777, 5_000_000])
def test_a_failure_commits_every_step_before_it(last, tmp_path, eager):
    # At k = 1 and n = 0 it is in range, which is all that can be checked before the run.
    formula = f"0.5+max(0, k-{last + 1})*(1+0*n)"
    path, options = tmp_path / "a.h5", {"every": 250_000, "actor_step": formula}
    for attempt in (lambda: small(steps=6e6, out=path, **options), lambda: resume(path)):
        with pytest.raises(fastac.RunError, match=f"at step {last + 2:,}, actor_step.* 1.5"):
            attempt()
        trace = fastac.open(path)
        assert trace.steps_done == last + 1 and "actor_step" in trace.failure
        assert_same(trace, small(steps=last + 1, **options))


def test_a_failure_in_an_extension(tmp_path):
    options = {"actor_step": "0.5+max(0, k-1200)*(1+0*n)", "every": 100}
    path = small(out=tmp_path / "a.h5", **options).path
    with pytest.raises(fastac.RunError, match="at step 1,201"):
        resume(path, 2000)
    assert fastac.open(path).steps_done == 1200
    assert_same(fastac.open(path), small(steps=1200, **options))


@pytest.mark.filterwarnings("ignore:.*damaged checkpoint header")
def test_any_write_may_be_the_last(tmp_path, monkeypatch, eager):
    """The disk fills at each write of a resumed run in turn, halfway through it."""
    options = {"steps": 7500, "every": 1200, "time_limit": 100}
    path = stopped(tmp_path / "a.h5", "cartpole", **options)
    start, unbroken, write = path.read_bytes(), small("cartpole", **options), Disk.write_at
    allowed = 0
    monkeypatch.setattr(os, "fsync", lambda handle: None)

    def filling(self, offset, data):
        nonlocal left
        if (left := left - 1) >= 0:
            return write(self, offset, data)
        if data.nbytes > 8:
            write(self, offset, data.tobytes()[: data.nbytes // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    while True:
        left = allowed
        path.write_bytes(start)
        with monkeypatch.context() as patch:
            patch.setattr(Disk, "write_at", filling)
            try:
                resume(path)
                break
            except fastac.RunError as error:
                assert "No space left" in str(error) and f"fastac resume {path}" in str(error)
        assert_same(fastac.open(path), unbroken)
        assert_same(resume(path), unbroken)
        allowed += 1
    assert allowed > 10


def test_a_commit_reaches_the_disk_in_a_safe_order(tmp_path, monkeypatch):
    path, events = stopped(tmp_path / "a.h5"), []
    with h5py.File(path) as file:
        row = file["checkpoint/header"][0].nbytes
        header, counter = (
            file[name].id.get_offset() for name in ("checkpoint/header", "committed")
        )
    names, write = {header: "H", header + row: "H", counter: "C"}, Disk.write_at

    def noting(self, offset, data):
        events.append(names.get(offset, "w"))
        write(self, offset, data)

    monkeypatch.setattr(Disk, "write_at", noting)
    monkeypatch.setattr(os, "fsync", lambda handle: events.append("|"))
    resume(path)
    assert "".join(events).endswith("w|H|Cw|")


def test_an_error_in_the_progress_function_loses_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        small(steps=6e6, out=tmp_path / "a.h5", progress=lambda done, total: 1 / 0)
    assert fastac.open(tmp_path / "a.h5").steps_done > 0
    assert_same(resume(tmp_path / "a.h5"), small(steps=6e6))


def test_a_signal_in_the_last_block_is_not_swallowed(tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        small(out=tmp_path / "a.h5", progress=lambda *_: signal.raise_signal(signal.SIGINT))
    assert fastac.open(tmp_path / "a.h5").complete and signal.getsignal(signal.SIGINT) is handler


def test_a_stop_while_a_large_file_is_made_leaves_the_old_one(tmp_path):
    path = small(every=1, out=tmp_path / "a.h5").path
    before = contents(tmp_path)
    with pytest.raises(fastac.Interrupted, match="Nothing was changed"):
        resume(path, 3e6, stopping=lambda: True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("listing", "files", "limits"),
    [
        ("0::/job/task", {"job/task/memory.max": "max", "job/memory.max": "4096"}, [4096]),
        ("4:memory:/job\n1:cpu:/", {"memory/job/memory.limit_in_bytes": "8192"}, [8192]),
        ("0::/", {}, []),
    ],
)
def test_control_groups_limit_memory(listing, files, limits, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory._group_limits(tmp_path) == limits


def test_a_run_keeps_to_its_file_when_the_folder_changes(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    small(steps=10, out="other/a.h5")
    trace = small(out="a.h5", progress=lambda *_: os.chdir(tmp_path / "other"))
    assert (trace.name, trace.steps) == ("a.h5", 1000)
    assert_same(resume(trace, 2000), small(steps=2000))
    with pytest.raises(fastac.InputError, match="in memory"):
        resume(small(), 2000)


def test_a_trace_shows_nothing_of_a_later_extension(tmp_path):
    options = {"time_limit": 100}
    before = small("cartpole", out=tmp_path / "a.h5", **options)
    resume(before, 2000)
    assert np.array_equal(before.episode_length, small("cartpole", **options).episode_length)
    with pytest.raises(fastac.InputError, match="was extended"):
        before.final("w")


def test_results_and_failures_can_leave_a_worker_process(tmp_path):
    for trace in (small(), small(out=tmp_path / "a.h5")):
        assert_same(pickle.loads(pickle.dumps(trace)), trace)
        assert np.array_equal(pickle.loads(pickle.dumps(trace.to_xarray())).J, trace.J)
    with pytest.raises(fastac.RunError) as failed:
        small(actor_step="0.5+max(0, k-700)*(1+0*n)")
    rebuild, arguments = failed.value.__reduce__()  # Dask changes how pickle treats exceptions
    assert str(rebuild(*arguments)) == str(failed.value)


@pytest.mark.parametrize(
    "change", [{"noise": None}, {"critic_trace_decay": None}, {"noise": 10**400}]
)
def test_python_values_that_no_parameter_takes(change):
    with pytest.raises(fastac.InputError, match="must be"):
        small("lqr", set=change)


@pytest.mark.parametrize(("big", "cost", "seconds"), [(0, 1, 5), (1, 1, 25), (1, 0, 10)])
def test_checkpoints_of_a_big_state_are_spaced_by_their_cost(big, cost, seconds):
    blueprint = SimpleNamespace(state_bytes=10**8 + big, episode_bytes=0, is_mostly_state=True)
    writer = SimpleNamespace(commit_seconds=cost)
    job = SimpleNamespace(published=True, blueprint=blueprint, writer=writer)
    assert seconds <= pacing.commit_interval(job) < seconds + 0.1
