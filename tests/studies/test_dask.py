"""A real scheduler and worker processes on loopback, started as docs/how-to/cluster.md says."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from drifting import Queue
from sweeps import DATA, assert_same_folders, command, long_study, traces, under_way, wait_for

import fastac
from fastac import InputError, Interrupted, RunError, Study
from fastac.studies import cluster as dask_side

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
WALK = """
import fastac
import neighbour

class Walk(fastac.Model):
    pay: float = 1.0
    states, actions = fastac.Discrete(3), fastac.Discrete(2)
    default_discount = 0.9

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        if rng.random() < 0.5:
            state = neighbour.move(state, action)
        return state, self.pay * state, False
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.file, self.workers = folder, folder / "scheduler.json", []
        self.scheduler = self._start("scheduler", "--port", "0")
        wait_for(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def _start(self, role, *options):
        words = [sys.executable, "-m", "dask", role, "--scheduler-file", self.file, *options]
        return subprocess.Popen([*words, *LOOPBACK], cwd=self.folder, stderr=subprocess.DEVNULL)

    def fill(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            options = "--nthreads", "1", "--no-nanny", "--local-directory", self.folder
            self.workers.append(self._start("worker", *options))
        self.client.wait_for_workers(2, timeout=120)
        return self

    def close(self):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(started):
    return started.fill()


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """A study whose runs last long enough to be interrupted, and its local result."""
    path = long_study(tmp_path_factory.mktemp("long"), 3)
    return path, fastac.sweep(path, path.parent / "local").folder


def open_files(process):
    return [file.path for file in psutil.Process(process.pid).open_files()]


def assert_same_as_local(study, scheduler, tmp_path):
    there = fastac.sweep(study, tmp_path / "there", scheduler=scheduler)
    assert_same_folders(there.folder, fastac.sweep(study, tmp_path / "here").folder)
    return there


def test_an_ensemble_spread_by_seed_has_the_local_bits_and_is_pooled(cluster, tmp_path):
    study = Study("gosavi-1", steps=1000, replicas=1, actor_step=0.1, sweep={"seed": range(20)})
    done = assert_same_as_local(study, cluster.file, tmp_path)
    assert [row.replicas for row in fastac.compare(done).tables[0].rows] == [20]
    assert fastac.sweep(study, done, scheduler=cluster.client).missing == 0
    assert cluster.client.status == "running"


def test_a_worker_killed_mid_run_changes_no_bit(cluster, long, tmp_path):
    with command("sweep", long[0], "-o", tmp_path, "--scheduler", cluster.address) as process:
        path = str(wait_for(lambda: under_way(tmp_path))[0].path.resolve())
        (writer,) = [w for w in cluster.workers if path in open_files(w)]
        writer.kill()
        output, errors = process.communicate(timeout=120)
    assert process.returncode == 0 and "3 run now" in output, errors
    assert_same_folders(tmp_path, long[1])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_sweep_killed_and_started_again_changes_no_bit(cluster, long, tmp_path, number):
    with command("sweep", long[0], "-o", tmp_path, "--scheduler", cluster.address) as process:
        wait_for(lambda: under_way(tmp_path))
        process.send_signal(number)
        process.communicate(timeout=60)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert fastac.sweep(long[0], tmp_path, scheduler=cluster.client).missing > 0
    assert_same_folders(tmp_path, long[1])


def test_workers_commit_and_stop_when_the_sweep_does(cluster, tmp_path):
    def progress(done, total):
        if len(under_way(tmp_path)) == 2:
            raise KeyboardInterrupt

    study = Study("gosavi-1", steps=1e12, replicas=1, sweep={"actor_step": [0.1, 0.2, 0.3]})
    with pytest.raises(Interrupted, match="0 of 3"):
        fastac.sweep(study, tmp_path, scheduler=cluster.client, progress=progress)
    wait_for(lambda: not list(tmp_path.glob(".*.lock")))
    assert len(traces(tmp_path)) == 2


def test_a_model_file_and_its_neighbour_travel_and_are_never_stale(cluster, tmp_path):
    (tmp_path / "walk.py").write_text(WALK)
    text = 'model = "walk.py:Walk"\nsteps = 500\nreplicas = 2\n[sweep]\npay = [1, 2, 3]'
    (tmp_path / "study.toml").write_text(text)
    for move in ("(state + action) % 3", "(state - action) % 3"):
        (tmp_path / "neighbour.py").write_text(f"def move(state, action):\n    return {move}\n")
        assert assert_same_as_local(tmp_path / "study.toml", cluster.client, tmp_path).missing == 3


def test_workers_play_each_run_as_this_machine_would(cluster, tmp_path):
    study = Study(Queue, steps=100, replicas=2, sweep={"load": [0.3, 0.6]})
    assert_same_as_local(study, cluster.client, tmp_path)
    there, here = (fastac.compare(tmp_path / name).text() for name in ("there", "here"))
    assert there == here and "frozen policy" in here


def test_files_that_only_a_worker_has_are_not_a_success(cluster, tmp_path, monkeypatch):
    def elsewhere(run, model, learner):  # as if the path led to the workers' own disk
        return with_parts(run, model, learner)._replace(path=tmp_path / "theirs" / run.path.name)

    study, with_parts = Study("gosavi-1", steps=100, replicas=1), dask_side._with_parts
    fastac.sweep(study, tmp_path / "theirs")
    monkeypatch.setattr(dask_side, "_with_parts", elsewhere)
    monkeypatch.setattr("fastac.studies.sweep.SETTLE_SECONDS", 0.1)
    with pytest.raises(RunError, match="its files are not in"):
        fastac.sweep(study, tmp_path / "ours", scheduler=cluster.client)


@pytest.mark.parametrize(("name", "module"), [("fastac", fastac), ("NumPy", np)])
def test_workers_of_another_version_are_refused(cluster, tmp_path, monkeypatch, name, module):
    study = Study("gosavi-1", steps=100, replicas=1)
    fastac.sweep(study, dry_run=True)
    monkeypatch.setattr(module, "__version__", f"{module.__version__}.1")
    with pytest.raises(InputError, match=f"the worker's {name} is"):
        fastac.sweep(study, tmp_path, scheduler=cluster.client)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(cluster.client, "run", lambda check: {})  # as if they joined later
    with pytest.raises(RunError, match=f"the worker's {name} is"):
        fastac.sweep(study, tmp_path, scheduler=cluster.client)
    assert not traces(tmp_path)


def test_libraries_on_the_python_path_are_not_taken_for_the_users(cluster, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    for found in Path(np.__file__).parents[1].glob("numpy*"):
        if not found.name.endswith("-info"):
            (tmp_path / "lib" / found.name).symlink_to(found)
    (tmp_path / "lib" / "plain-1.dist-info").mkdir()
    (tmp_path / "lib" / "plain-1.dist-info" / "RECORD").write_text("plain.py,,\n")
    for name in ("plain", "mine"):
        (tmp_path / "lib" / f"{name}.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    script = (
        "import sys, fastac, plain, mine\n"
        "from fastac.studies.parcels import _users_modules\n"
        "fastac.sweep(fastac.Study('gosavi-1', steps=100), sys.argv[1], scheduler=sys.argv[2])\n"
        "print([module.__name__ for module in _users_modules({'fastac'})])"
    )
    words = [sys.executable, "-c", script, tmp_path / "out", cluster.address]
    assert subprocess.check_output(words, text=True) == "['mine']\n"


def test_code_with_no_file_travels_with_its_text(cluster, tmp_path):
    script = WALK.replace("import neighbour", "import sys").replace("neighbour.move", "max")
    script += "fastac.sweep(fastac.Study(Walk, steps=50), sys.argv[1], scheduler=sys.argv[2])"
    subprocess.check_call([sys.executable, "-c", script, tmp_path, cluster.address])
    for measure in ("loss", "frozen_result"):  # both were stored, so neither needs the code
        assert fastac.compare(tmp_path, measure=measure).tables[0].measure.name == measure


def halved(x):
    return x / 2


class Cautious(fastac.Bounded):
    """Its module is importable here, but not on the workers."""

    def update(self, transition, rng):
        self.H[transition.state, transition.action] += halved(transition.reward)


def test_a_class_from_a_module_that_workers_lack_travels(cluster, tmp_path):
    study = Study(DATA / "machine.csv", Cautious, discount=0.9, steps=500, replicas=1, seed=[1, 2])
    assert_same_as_local(study, cluster.client, tmp_path)


def test_a_large_model_travels_once(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("fastac.studies.cluster.INLINE_BYTES", 0)
    study = Study("gosavi-1", steps=500, replicas=1, sweep={"actor_step": [0.1, 0.2, 0.3]})
    assert_same_as_local(study, cluster.client, tmp_path)


def test_a_failure_on_a_worker_is_reported(cluster, tmp_path):
    study = Study("gosavi-1", steps=300, replicas=1, sweep={"actor_step": ["n/10", "n/1000"]})
    with pytest.raises(RunError, match=r"(?s)1 of 2 runs failed.*came to 1.1"):
        fastac.sweep(study, tmp_path, scheduler=cluster.client)


def test_a_scheduler_that_dies_ends_the_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr("fastac.studies.cluster.CONNECT_SECONDS", 2)
    with contextlib.closing(Cluster(tmp_path)) as own, pytest.raises(RunError, match="lost it"):
        fastac.sweep(
            Study("gosavi-1"),
            tmp_path / "out",
            scheduler=own.address,
            progress=lambda *_: own.scheduler.kill(),
        )


def test_a_scheduler_that_does_not_answer_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.setattr("fastac.studies.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            fastac.sweep(Study("gosavi-1"), tmp_path / "out", scheduler=address)
    assert not list(tmp_path.iterdir())
