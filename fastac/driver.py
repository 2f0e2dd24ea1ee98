"""Running and resuming: blocks of steps, checkpoints, progress, and stopping on a signal."""

import contextlib
import dataclasses
import math
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastac.errors import InputError, Interrupted, RunError
from fastac.files import Destination, PathLike
from fastac.job import Job
from fastac.parameters import checked, count
from fastac.settings import REPLICAS, STEPS, Settings, configure, restore
from fastac.simulation import Failure
from fastac.trace.media import Memory
from fastac.trace.reader import Trace
from fastac.trace.writer import PIECE_BYTES, Writer

BLOCK_SECONDS = 0.2
COMMIT_SECONDS = 2.0
COMMIT_BYTES = 1 << 27
"""Rows are committed after this many bytes too, or the sync at Ctrl-C would take seconds."""
BIG_STATE = 10**8
PATIENCE = 3.0
"""How long a stop waits for users' code to come back before it gives up on the block."""

Progress = Callable[[int, int], None]
"""Told the steps done and the total, after each block."""
Stopping = Callable[[], bool]
"""Asked between blocks. True stops the run as a signal would, on any thread."""


def run(
    model: Any,
    learner: Any = None,
    *,
    steps: int | float | str = STEPS,
    replicas: int | float | str = REPLICAS,
    seed: int | str = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Trace:
    """Run `learner` on `model` and return the trace, which stays in memory if there is no `out`.

    model      a built-in's name, a file, "gym:ID", "file.py:name", a FiniteMDP or a Model
    learner    a built-in's name, "file.py:name" or a Learner; by default the model's usual one
    options    `discount` or `average`; `preset="paper"`; what to record (`every`, `per_decade`,
               `record`, `record_states`, `record_replicas`, `float32`); and any parameter that
               `fastac list` shows, as a keyword or in a dictionary `set`
    """
    if out is not None:
        Destination(out, overwrite).check()  # before a large model takes seconds to load
    settings = configure(model, learner, steps=steps, replicas=replicas, seed=seed, **options)
    return start(settings, out, overwrite=overwrite, threads=threads, progress=progress)


def start(
    settings: Settings,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    threads: int | None = None,
    lanes: int | None = None,
    progress: Progress | None = None,
    stopping: Stopping | None = None,
) -> Trace:
    """Run checked settings. Neither `threads` nor `lanes` changes a bit of the result."""
    job = Job(settings, _threads(threads), lanes)
    with contextlib.nullcontext() if out is None else Destination(out, overwrite) as destination:
        return _carry_out(job, destination, progress, stopping)


def resume(
    path: PathLike,
    steps: int | float | str | None = None,
    *,
    model: Any = None,
    learner: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
    stopping: Stopping | None = None,
) -> Trace:
    """Finish a run from its file, or extend it to `steps` in all. A finished run is left alone.

    `model` and `learner` are needed only if they are the user's own code.
    """
    total = None if steps is None else checked("steps", count(1), steps)
    if _finished(old := Trace(path), total):
        return old
    with Destination(path, overwrite=True) as destination:
        if _finished(old := Trace(path), total):  # by whoever held the lock until now
            return old
        old.checkpoint([])  # it vouches for the settings, so check it before they are believed
        settings = dataclasses.replace(restore(old, model, learner), steps=total or old.steps)
        settings.learner.check_schedules(settings.task, settings.steps)
        job = Job(settings, _threads(threads), old=old)
        return _carry_out(job, destination, progress, stopping)


def _finished(trace: Trace, total: int | None) -> bool:
    if total is not None and total < trace.steps:
        raise InputError(
            f"{trace.name} is a run of {trace.steps:,} steps. --steps is the new total, "
            "and cannot be less."
        )
    return trace.complete and total in (None, trace.steps)


def _threads(threads: int | None) -> int | None:
    return None if threads is None else checked("threads", count(1, 4096), threads)


def _carry_out(
    job: Job, destination: Destination | None, progress: Progress | None, stopping: Stopping | None
) -> Trace:
    in_place = job.old is not None and job.old.steps == job.settings.steps
    job.check_room(destination, in_place)
    job.simulation.kernel  # noqa: B018  Compile now: a failure or Ctrl-C here leaves no file.
    with _stop_requests(stopping) as stop:
        writer = job.reopen() if in_place else job.create(destination, stop.give_up)
        try:
            _stream(job, writer, stop, progress, durable=destination is not None)
        except OSError as error:
            assert destination
            raise RunError(
                f"cannot write {destination.name}: {error.strerror}. What was committed stays. "
                f"{_how_to_resume(job, destination)}"
            ) from None
        except Interrupted as stopped:
            if destination is None:
                raise Interrupted(f"{stopped} With no -o FILE, nothing is kept.") from None
            raise Interrupted(f"{stopped} {_how_to_resume(job, destination)}") from None
        finally:
            writer.close()
    if destination is not None:
        return Trace(destination.name)
    assert isinstance(writer.medium, Memory)
    return Trace(writer.medium.bytes[: writer.medium.size])


def _how_to_resume(job: Job, destination: Destination) -> str:
    name = destination.name
    words = ["fastac", "resume", f"./{name}" if name.startswith("-") else name]
    for kind in ("model", "learner"):
        if job.blueprint.settings[kind]["code"]:
            words += [f"--{kind}", f"FILE.py:{job.blueprint.settings[kind]['name']}"]
    return f"To go on:\n  {shlex.join(words)}"


class _Stop:
    """When a stop was asked for. The run looks between blocks."""

    def __init__(self, stopping: Stopping | None) -> None:
        self._at, self._stopping = math.inf, stopping

    def note(self, *_: object) -> None:
        self._at = min(self._at, time.monotonic())

    @property
    def at(self) -> float:
        if self._stopping and self._stopping():
            self.note()
        return self._at

    def give_up(self) -> None:
        if self.at < math.inf:
            raise Interrupted("Stopped before the run began. Nothing was changed.")

    def lose_patience(self) -> None:
        if time.monotonic() > self.at + PATIENCE:
            raise Interrupted(
                "Stopped inside a step that did not return: is there an endless loop?"
            )


@contextlib.contextmanager
def _stop_requests(stopping: Stopping | None) -> Iterator[_Stop]:
    stop, previous = _Stop(stopping), {}
    if threading.current_thread() is threading.main_thread():
        previous = {
            number: signal.signal(number, stop.note) for number in (signal.SIGINT, signal.SIGTERM)
        }
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)


def _stream(
    job: Job, writer: Writer, stop: _Stop, progress: Progress | None, durable: bool
) -> None:
    simulation, total = job.simulation, job.settings.steps
    row_bytes, state_bytes = 8 * job.selection.row_words, job.blueprint.state_bytes
    # Nothing is known of the speed of users' code, so its first block is short.
    first_block = 10**3 if simulation.runs_users_code else 10**7
    block = max(first_block // simulation.replicas, 1)
    waiting = stop.lose_patience if simulation.runs_users_code else None
    committed_at, committed_rows = time.monotonic(), writer.rows

    while simulation.done < total and stop.at == math.inf:
        stops = writer.upcoming(min(max(PIECE_BYTES // row_bytes, 1), block))
        until = min(simulation.done + block, int(stops[-1]))
        stops = stops[: np.searchsorted(stops, until, side="right")]
        recorder, rows = job.selection.recorder(len(stops))
        began, taken = time.monotonic(), until - simulation.done
        try:
            simulation.advance(until, stops, recorder, waiting)
        except RunError as error:
            if isinstance(error, Failure):
                writer.append(rows, int(np.searchsorted(stops, error.step)))
            writer.fail(str(error))
            raise
        now = time.monotonic()
        fitting = taken * BLOCK_SECONDS / max(now - began, 1e-6)
        block = max(int(min(fitting, 16 * block)), 1)
        writer.append(rows, len(stops))

        interval = max(COMMIT_SECONDS, 25 * writer.commit_seconds * (state_bytes > BIG_STATE))
        unsynced = (writer.rows - committed_rows) * row_bytes
        due = now > committed_at + interval or unsynced > max(COMMIT_BYTES, 25 * state_bytes)
        if durable and due and until < total:
            job.commit(writer, wait=False)
            committed_at, committed_rows = now, writer.rows
        if progress:
            progress(until, total)

    job.commit(writer, wait=True)
    if simulation.done < total:
        raise Interrupted(f"Stopped at step {simulation.done:,} of {total:,}.")
