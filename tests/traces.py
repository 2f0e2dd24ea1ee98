"""What the tests of trace files share."""

import contextlib
import itertools
import subprocess
import sys
import time
from unittest.mock import patch

import h5py
import numpy as np
import pytest

import fastac
from fastac.engine import commands
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation

SMALL = {"replicas": 3, "seed": 5}
"""One thread takes these in four lanes, so all the tests share a few kernels."""
ENDLESS = ["gosavi-1", "--steps", "1e13", "--replicas", "3", "--threads", "1"]


def small(model="gosavi-1", **options):
    return fastac.run(model, **SMALL | {"steps": 1000, "threads": 1} | options)


def stopped(path, model="gosavi-1", blocks=1, **options):
    """A file whose run was stopped after some blocks, of a few million steps in all."""
    settings = configure(model, **SMALL | {"steps": 6_000_000} | options)
    asked, first = itertools.count(1), min(settings.steps // 3, 500_000)
    with (
        pytest.raises(fastac.Interrupted),
        patch.object(Simulation, "first_block", lambda _: first),
    ):
        commands.start(settings, path, threads=1, stopping=lambda: next(asked) >= blocks)
    return path


def assert_same(trace, unbroken):
    """Bit for bit, on the steps that both recorded."""
    _, ours, theirs = np.intersect1d(trace.step[:], unbroken.step[:], return_indices=True)
    assert trace.names == unbroken.names and len(ours)
    for name in trace.names:
        assert trace[name][:][ours].tobytes() == unbroken[name][:][theirs].tobytes(), name
    if trace.steps_done == unbroken.steps_done:
        for path in unbroken.state_layout:
            assert trace.final(path).tobytes() == unbroken.final(path).tobytes(), path
        assert np.array_equal(trace.episode_length, unbroken.episode_length)
        assert trace.episode_return.tobytes() == unbroken.episode_return.tobytes()
        assert np.array_equal(trace.diverged_at, unbroken.diverged_at)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def command(*words):
    return [sys.executable, "-m", "fastac", *map(str, words)]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextlib.contextmanager
def live(path, *words):
    """A `fastac run` in another process, once its file has appeared."""
    line = command("run", *words, "-o", path)
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for(lambda: path.exists() or run.poll() is not None)
            assert run.poll() is None, run.stderr.read()
            yield run
        finally:
            run.kill()


def flip(path, dataset, at):
    """Change one bit of a dataset's bytes."""
    with h5py.File(path) as file:
        offset = file[dataset].id.get_offset() + at
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
