"""Running and resuming: blocks of steps, checkpoints, progress, and stopping on request."""

import contextlib
import dataclasses
import shlex
import time
from collections.abc import Callable
from typing import Any

from fastac.engine.job import Job
from fastac.engine.settings import REPLICAS, STEPS, Settings, configure, refuse_swaps, restore
from fastac.engine.simulation import Failure
from fastac.engine.stopping import Stop, Stopping
from fastac.errors import InputError, Interrupted, RunError
from fastac.files import Destination, PathLike
from fastac.language.parameters import checked, count
from fastac.trace.reader import Trace

BLOCK_SECONDS = 0.2
FIRST_COMMIT_SECONDS = 0.5
"""A run that ends sooner writes its file in one pass, with no blank rows and one checkpoint."""
COMMIT_SECONDS = 2.0, 5.0
"""The shortest and the longest wait between checkpoints. A big state has no longest."""
BIG_STATE = 10**8
WORK_PER_COMMIT = 25
BYTES_A_SECOND = 2.5e8
"""A big commit is assumed no faster. The first, which copies nothing, says little of the next."""

Progress = Callable[[int, int], None]
"""Told the steps done and the total, after each block."""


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
    progress   a function, told the steps done and the total after each block
    options    `discount` or `average`; `preset="paper"`; what to record (`every`, `per_decade`,
               `record`, `record_states`, `record_replicas`, `float32`); and any parameter that
               `fastac list` shows, as a keyword or in a dictionary `set`
    """
    destination = _destination(out, overwrite)  # before a large model takes seconds to load
    settings = configure(model, learner, steps=steps, replicas=replicas, seed=seed, **options)
    job = Job(settings, _threads(threads))
    with destination or contextlib.nullcontext():
        return _carry_out(job, destination, progress, None, model=model, learner=learner)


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
    with _destination(out, overwrite) or contextlib.nullcontext() as destination:
        return _carry_out(job, destination, progress, stopping)


def resume(
    path: PathLike | Trace,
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
    if isinstance(path, Trace):
        if path.path is None:
            raise InputError("this trace is in memory. Save it first, with fastac.compress.")
        path = path.path
    if _finished(old := Trace(path), total):
        return old
    with Destination(path, overwrite=True) as destination:
        if _finished(old := Trace(path), total):  # by whoever held the lock until now
            return old
        settings = dataclasses.replace(restore(old, model, learner), steps=total or old.steps)
        refuse_swaps(old, settings.task, model, learner)
        settings.learner.check_schedules(settings.task, settings.steps)
        job = Job(settings, _threads(threads), old=old)
        return _carry_out(job, destination, progress, stopping, model=model, learner=learner)


def _finished(trace: Trace, total: int | None) -> bool:
    if total is not None and total < trace.steps:
        raise InputError(
            f"{trace.name} is a run of {trace.steps:,} steps. --steps is the new total, "
            "and cannot be less."
        )
    return trace.complete and total in (None, trace.steps)


def _threads(threads: int | None) -> int | None:
    return None if threads is None else checked("threads", count(1, 4096), threads)


def _destination(out: PathLike | None, overwrite: bool) -> Destination | None:
    if out is None:
        return None
    (destination := Destination(out, overwrite)).check()
    return destination


def _carry_out(
    job: Job,
    destination: Destination | None,
    progress: Progress | None,
    stopping: Stopping | None,
    **given: Any,
) -> Trace:
    """`given` is what the user called the model and the learner, for the command that resumes."""
    job.check_room(destination, job.in_place)
    job.simulation.kernels  # noqa: B018  Compile now, while Ctrl-C still acts at once.
    total = job.settings.steps
    with Stop(stopping) as stop:
        try:
            job.begin(destination, stop.give_up)
            _stream_or_fail(job, stop, progress)
            if job.simulation.done < total:
                raise Interrupted(f"Stopped at step {job.simulation.done:,} of {total:,}.")
        except OSError as error:
            if destination is None:
                raise
            if not job.published:
                raise job.no_room(destination, f"the system says: {error.strerror}") from None
            raise RunError(
                f"cannot write {destination.name}: {error.strerror}. What was committed stays. "
                f"{_what_next(job, given)}"
            ) from None
        except Interrupted as stopped:
            raise Interrupted(f"{stopped} {_what_next(job, given)}") from None
        finally:
            job.close()
    if stop.signalled:  # or Ctrl-C could not break a script's loop over short runs
        raise Interrupted("Stopped just as the run finished.")
    return job.trace()


def _what_next(job: Job, given: dict[str, Any]) -> str:
    if job.destination is None:
        return "With no -o FILE, nothing is kept."
    if not job.published:
        return "Nothing was changed."
    name = job.destination.name
    words = ["fastac", "resume", f"./{name}" if name.startswith("-") else name]
    for kind in ("model", "learner"):
        if (about := job.blueprint.settings[kind])["code"]:
            typed = given.get(kind)
            words += [f"--{kind}", typed if isinstance(typed, str) else f"FILE.py:{about['name']}"]
    return f"To go on:\n  {shlex.join(words)}"


def _stream_or_fail(job: Job, stop: Stop, progress: Progress | None) -> None:
    """A failed block spoils the state, so the steps before the failure are taken again."""
    try:
        _stream(job, job.settings.steps, stop, progress)
    except RunError as error:
        sound = error.step - 1 if isinstance(error, Failure) else job.simulation.done
        if job.destination and sound >= 0:
            job.rewind()
            _stream(job, sound, stop, None, failure=str(error))
        raise


def _stream(job: Job, end: int, stop: Stop, progress: Progress | None, failure: str = "") -> None:
    """Run to step `end`, or until told to stop, and commit."""
    simulation = job.simulation
    # Until a block has been timed, assume that a step visits every word of the state.
    block = max(8 * 10**8 // job.blueprint.state_bytes, 1)
    if simulation.runs_users_code:
        block = min(block, max(10**3 // simulation.replicas, 1))
    waiting = stop.lose_patience if simulation.runs_users_code else None
    committed_at = time.monotonic()

    while simulation.done < end:
        began, first = time.monotonic(), max(simulation.done, 0)
        job.advance(min(first + block, end), waiting)
        now = time.monotonic()
        fitting = (simulation.done - first) * BLOCK_SECONDS / max(now - began, 1e-6)
        block = max(int(min(fitting, 16 * block)), 1)
        if progress:
            try:
                progress(simulation.done, job.settings.steps)
            except BaseException:
                job.commit(wait=True)
                raise
        if stop or simulation.done == end:
            break
        if job.destination and _commit_is_due(job, now - committed_at):
            job.commit(wait=False)
            committed_at = time.monotonic()
    job.commit(wait=True, failure=failure)


def _commit_is_due(job: Job, waited: float) -> bool:
    if not job.published:
        return waited > FIRST_COMMIT_SECONDS
    shortest, longest = COMMIT_SECONDS
    size = job.blueprint.state_bytes + job.blueprint.episode_bytes
    seconds = job.writer.commit_seconds
    if size > BIG_STATE:
        return waited > WORK_PER_COMMIT * max(seconds, size / BYTES_A_SECOND)
    return waited > max(shortest, min(WORK_PER_COMMIT * seconds, longest))
