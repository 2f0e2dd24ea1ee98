"""Running a study into a folder, on this machine's threads or on a Dask cluster."""

import contextlib
import os
import queue
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastac.analysis.own_measures import asked
from fastac.engine.driver import Progress, check_progress
from fastac.engine.simulation import BackendName, checked_threads
from fastac.engine.stopping import Stop
from fastac.errors import InputError, Interrupted, RunError
from fastac.files import Destination, PathLike, expanded, located, refusing, size_text
from fastac.memory import memory_limit
from fastac.reports.text import counted, label
from fastac.studies import cluster, given, index, study_measure
from fastac.studies.runs import Run, finish, is_finished, plan
from fastac.studies.study import Study

WIDEST = 16
"""With this many replicas or more for each thread, the kernel is the same for any threads."""
SHOWN = 10
SETTLE_SECONDS = 10
"""A network file system may take a while to show what another machine has written."""


@dataclass(frozen=True)
class Sweep:
    """What a sweep did, or would do. It stands for its folder wherever a path is taken."""

    folder: Path
    """Where the traces and their index are."""
    files: list[Path]
    """The trace file of each run, in the study's order."""
    missing: int
    """How many runs were not finished beforehand."""
    size: int
    """The most bytes that those runs add to the disk."""
    dry_run: bool

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def __repr__(self) -> str:
        total, before = len(self.files), len(self.files) - self.missing
        runs = counted(total, "run")
        if self.dry_run:
            space = f"at most {size_text(self.size)} of disk space"
            return f"{runs}: {before:,} finished, {self.missing:,} to run in {space}."
        return f"{runs} in {self.folder}: {self.missing:,} run now, {before:,} finished before."


def sweep(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    scheduler: Any = None,
    threads: int | None = None,
    backend: BackendName = "cpu",
    dry_run: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Carry out a study, with a trace file for each run. Call it again to finish what is missing.

    If some runs fail, the others still finish, and then a `RunError` lists the failures.

    - `study`: a `Study`, or the path of a TOML file.
    - `out`: the folder for the traces and their index.
    - `scheduler`: a Dask `Client`, or a scheduler's address or file. By default it runs here.
    - `dry_run`: only check the study, and count its runs and their disk space.
    - `overwrite`: replace a file that has a run's name but is damaged or has other settings.
    """
    if not isinstance(study, Study | str | os.PathLike) or given.is_model(study):
        raise InputError(
            "a sweep takes a study: a TOML file, or in Python fastac.Study(model, sweep={...})."
        )
    if out is not None:
        given.path("out", out)
    check_progress(progress)
    if out is None and not dry_run:
        raise InputError("give a folder for the traces with -o DIR, or pass --dry-run.")
    if scheduler is not None and threads is not None:
        raise InputError("--threads is for this machine. Give Dask's workers --nthreads instead.")
    threads = checked_threads(threads)
    study = study if isinstance(study, Study) else Study.read(study)
    folder = expanded(out or ".")
    with located(study.origin):
        measure = study.measure and asked(study.measure, study.folder)
    about = measure and study_measure.described(measure)
    runs = plan(study, folder.absolute(), scheduler is None, backend)
    with refusing(f"cannot write to {folder}"):
        todo = [run for run in runs if out is None or not is_finished(run)]
        size = sum(run.size for run in todo if out is None or not run.path.exists())
    result = Sweep(folder, [run.path for run in runs], len(todo), size, dry_run)
    if dry_run:
        return result
    with cluster.connected(scheduler) as client, _claimed(folder, size, overwrite) as claim:
        tally = _Tally(todo, progress)
        index.write(claim, study.names, map(tally.entry, runs), about)
        for run in runs if measure else ():  # it may be another measure's
            study_measure.beside(run.path).unlink(missing_ok=True)
        if client:
            working = cluster.running(client, todo, overwrite, tally.report)
        else:
            working = _running(todo, threads, overwrite, tally)
        try:
            with working, Stop(None) as stop:
                tally.wait(stop)
        except KeyboardInterrupt:
            left = len(todo) - tally.ended + len(tally.errors)
            raise Interrupted(
                f"Stopped with {len(runs) - left:,} of {len(runs):,} runs finished. "
                "The same command goes on from here."
            ) from None
        if client:
            tally.errors |= _unseen([run for run in todo if run.path not in tally.errors])
        if tally.errors:
            index.write(claim, study.names, map(tally.entry, runs), about)
        if measure:
            with located("the runs are done, but "):
                study_measure.keep(measure, [r.path for r in runs if r.path not in tally.errors])
        if tally.errors:
            raise _failed(runs, tally.errors, folder)
    return result


def _unseen(runs: list[Run]) -> dict[Path, str]:
    """Of runs that workers have finished, those whose files are not here: a worker may have a
    folder of its own at the same path."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while (runs := [run for run in runs if not is_finished(run)]) and time.monotonic() < deadline:
        time.sleep(0.5)
    cause = "a worker finished it, but its files are not in {}. Workers must share that folder."
    return {run.path: cause.format(run.path.parent) for run in runs}


@contextlib.contextmanager
def _claimed(folder: Path, size: int, overwrite: bool) -> Iterator[Destination]:
    """The folder, made if need be and locked against a second sweep."""
    with refusing(f"cannot write to {folder}", if_taken="it is not a folder"):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if size > (free := shutil.disk_usage(existing).free):
            raise InputError(
                f"this study needs up to {size_text(size)}, but the disk of {folder} has "
                f'{size_text(free)} free. Shrink it with record = "none", per_decade or float32.'
            )
        folder.mkdir(parents=True, exist_ok=True)
    with Destination(folder / index.NAME, overwrite=True) as claim:
        if claim.path.exists() and not overwrite:
            try:
                index.read(folder)
            except InputError as error:
                raise InputError(f"{error} Choose another folder, or pass --overwrite.") from None
        yield claim


class _Tally:
    """Runs report here from any thread, and the caller's thread tells `progress`."""

    def __init__(self, todo: list[Run], progress: Progress | None) -> None:
        self.progress, self.total = progress, sum(run.steps for run in todo)
        self.steps = dict.fromkeys((run.path for run in todo), 0)
        self.errors: dict[Path, str] = {}
        self.ended = 0
        self._reports: queue.SimpleQueue[tuple[Run, str | None]] = queue.SimpleQueue()

    def report(self, run: Run, error: str | None) -> None:
        self._reports.put((run, error))

    def follower(self, run: Run) -> Callable[[int, int], None]:
        return lambda done, total: self.steps.update({run.path: done})

    def wait(self, stop: Stop) -> None:
        told = 0.0
        while self.ended < len(self.steps):
            with contextlib.suppress(queue.Empty):
                run, error = self._reports.get(timeout=0.2)
                self.ended += 1
                self.steps[run.path] = run.steps
                self.errors |= {run.path: error} if error else {}
            due = time.monotonic() > told + 0.2 or self.ended == len(self.steps)
            if self.progress and due:
                self.progress(sum(self.steps.values()), self.total)
                told = time.monotonic()
            stop.give_up()

    def entry(self, run: Run) -> index.Entry:
        failure = {"error": self.errors[run.path]} if run.path in self.errors else {}
        return {"file": run.path.name, "values": run.setting.swept} | failure


@contextlib.contextmanager
def _running(todo: list[Run], threads: int, overwrite: bool, tally: _Tally) -> Iterator[None]:
    """A run to each thread. The last few, and those too big to run together, get several."""
    at_once = max(min(threads, memory_limit() // max([1, *(run.memory for run in todo)])), 1)
    stop = threading.Event()

    def work(run: Run, left: int) -> None:
        usual, last = (-(-threads // min(at_once, n)) for n in (len(todo), left))
        share = max(usual, min(last, run.replicas // WIDEST))
        tally.report(run, finish(run, share, overwrite, stop.is_set, tally.follower(run)))

    with ThreadPoolExecutor(at_once) as pool:
        try:
            for i, run in enumerate(todo):
                pool.submit(work, run, len(todo) - i)
            yield
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _failed(runs: list[Run], errors: dict[Path, str], folder: Path) -> RunError:
    failed = [run for run in runs if run.path in errors]
    lines = [f"{label(r.setting.swept) or r.path.name}: {errors[r.path]}" for r in failed[:SHOWN]]
    if len(failed) > SHOWN:
        lines.append(f"and {len(failed) - SHOWN:,} more: see {folder / index.NAME}.")
    head = (
        f"{len(failed):,} of {len(runs):,} runs failed, and {len(runs) - len(failed):,} finished:"
    )
    return RunError("\n  ".join([head, *lines]))
