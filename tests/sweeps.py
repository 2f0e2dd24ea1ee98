"""What the tests of sweeps share."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import numpy as np

import fastac
from fastac.engine.pacing import FIRST_COMMIT_SECONDS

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


def long_study(folder, settings):
    """A study file whose runs, however fast the machine, go on well after their first commit."""
    probe = {"steps": 2 * 10**7, "replicas": 1, "actor_step": 0.1}
    fastac.run("gosavi-1", **probe | {"steps": 1})
    began = time.process_time()
    fastac.run("gosavi-1", **probe)
    steps = round(probe["steps"] * 3 * FIRST_COMMIT_SECONDS / (time.process_time() - began))
    sizes = [0.1, 0.2, 0.3][:settings]
    (folder / "study.toml").write_text(
        f'model = "gosavi-1"\nsteps = {steps}\nreplicas = 1\n[sweep]\nactor_step = {sizes}'
    )
    return folder / "study.toml"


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
