"""Kill runs with SIGKILL at random moments, and check what is left against an unbroken run.

    python scripts/kill_test.py [LEARNER]... [--kills 200] [--seed 0] [--packed]

A trial kills a new run, the resuming of a stopped one, or the extension of a finished one. The
file must then open, its committed rows must be right, and resuming it must give the same bits as
a run that was never touched. The victims are forked, so no time goes on starting Python, and they
commit after every short block, so that many kills land inside a commit.
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

import fastac
from fastac.engine import pacing
from fastac.engine.job import Job
from fastac.learners.roster import BUILT_IN
from fastac.learners.tabular_learner import TabularLearner
from fastac.trace.blueprint import Blueprint

STEPS, EVERY, BLOCK = 40_000, 20, 5_000


def fork(work: Callable[[], object]) -> int:
    if child := os.fork():
        return child
    try:
        advance = Job.advance
        Job.advance = lambda job, until, waiting: advance(
            job, min(until, job.simulation.done + BLOCK), waiting
        )
        pacing.commit_interval = lambda job: -1
        work()
    except fastac.Interrupted:
        pass
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def finish(child: int) -> bool:
    """Wait for a child, and say whether it was killed."""
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), f"the run failed with status {status}"
    return status != 0


def check(path: Path, unbroken: dict[str, np.ndarray]) -> int:
    """With plain h5py: the committed rows are right. Gives their number."""
    with h5py.File(path) as file:
        rows = int(file["committed"][()])
        for name, values in unbroken.items():
            assert file[name][:rows].tobytes() == values[:rows].tobytes(), f"{name} differs"
    return rows


def trials(learner: str, kills: int, seed: int, folder: Path) -> Counter[str]:
    """How many kills left each kind of file. Raises AssertionError if any did harm."""
    finite = issubclass(BUILT_IN[learner], TabularLearner | fastac.Prediction)
    path, rng = folder / "run.h5", random.Random(seed)

    def run(steps: int = STEPS, **options: object) -> fastac.Trace:
        model = "gosavi-1" if finite else "cartpole"
        return fastac.run(
            model, learner, steps=steps, replicas=3, seed=seed, every=EVERY, threads=1, **options
        )

    def stop_early(done: int, total: int) -> None:
        if done > total // 4:
            raise fastac.Interrupted

    def resume() -> fastac.Trace:
        return fastac.resume(path, STEPS, threads=1)

    whole = run(out=folder / "unbroken")
    unbroken = {name: whole[name][:] for name in ("step", *whole.names)}
    state = whole.checkpoint([])[1]
    run(STEPS // 2, out=folder / "extension")
    finish(fork(lambda: run(out=folder / "resuming", progress=stop_early)))
    work = {"creation": lambda: run(out=path), "resuming": resume, "extension": resume}

    def begin(kind: str) -> tuple[int, int]:
        path.unlink(missing_ok=True)
        rows = 0 if kind == "creation" else check(shutil.copy(folder / kind, path), unbroken)
        return rows, fork(work[kind])

    seconds = {}
    for kind in work:
        child, began = begin(kind)[1], time.perf_counter()
        finish(child)
        seconds[kind] = time.perf_counter() - began

    left: Counter[str] = Counter()
    while left.total() < kills:
        kind = [*work][left.total() % len(work)]
        rows, child = begin(kind)
        time.sleep(rng.uniform(0, seconds[kind]))
        os.kill(child, signal.SIGKILL)
        if not finish(child):
            seconds[kind] *= 0.9
            continue
        if kind == "creation" and not path.exists():
            left["creation: no file yet"] += 1
            trace = run(out=path)
        else:
            now = check(path, unbroken)
            assert now >= rows, "committed rows were lost"
            found = "as it was" if now == rows else "done" if now == whole.rows else "part done"
            left[f"{kind}: {found}"] += 1
            trace = resume()
        assert check(path, unbroken) == whole.rows
        assert trace.checkpoint([])[1] == state, "the final state differs"
        assert np.array_equal(trace.episode_length, whole.episode_length)
        assert trace.episode_return.tobytes() == whole.episode_return.tobytes()
        assert np.array_equal(trace.diverged_at, whole.diverged_at)
    return left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("learners", nargs="*", default=[*BUILT_IN], metavar="LEARNER")
    parser.add_argument("--kills", type=int, default=200, help="for each learner")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--packed", action="store_true", help="write files as a large run does")
    given = parser.parse_args()
    Blueprint.is_mostly_state = given.packed
    for learner in given.learners:
        with tempfile.TemporaryDirectory() as folder:
            left = trials(learner, given.kills, given.seed, Path(folder))
        print(f"{learner}: all {left.total()} killed runs resumed to the same bits")
        for kind, count in sorted(left.items()):
            print(f"  {count:4} {kind}", flush=True)


if __name__ == "__main__":
    main()
