"""What the tests of sweeps share."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import numpy as np

import fastac

DATA = Path(__file__).parent.parent / "data"


@contextlib.contextmanager
def command(*words):
    """`fastac` as a process of its own, which is killed at the end of the block."""
    line = [sys.executable, "-m", "fastac", *map(str, words)]
    with subprocess.Popen(line, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def traces(folder):
    return [fastac.open(path) for path in sorted(Path(folder).glob("*.h5"))]


def under_way(folder):
    return [trace for trace in traces(folder) if not trace.complete]


def assert_same_bits(trace, other):
    assert trace.complete and other.complete
    assert trace.names == other.names
    for name in ("step", *trace.names):
        assert trace[name][:].tobytes() == other[name][:].tobytes(), name
    for path in trace.state_layout:
        np.testing.assert_array_equal(trace.final(path), other.final(path))


def assert_same_folders(folder, other):
    assert [t.path.name for t in traces(folder)] == [t.path.name for t in traces(other)] != []
    for pair in zip(traces(folder), traces(other), strict=True):
        assert_same_bits(*pair)
    assert (folder / "index.json").read_text() == (other / "index.json").read_text()
