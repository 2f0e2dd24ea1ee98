"""Taking a run to its end: a block of steps, its rows to the trace, now and then a checkpoint."""

from collections.abc import Callable

from fastac.engine.job import Job
from fastac.engine.pacing import Pace
from fastac.engine.play.finale import Finale
from fastac.engine.poll import poll
from fastac.engine.simulation import Failure
from fastac.engine.stopping import Stop
from fastac.errors import InputError

Progress = Callable[[int, int], None]
"""Told the steps done and the total, after each block."""


def check_progress(given: object) -> None:
    if given is not None and not callable(given):
        raise InputError("progress must be a function of what is done and the total.")


def drive(job: Job, stop: Stop, progress: Progress | None, finale: Finale | None = None) -> None:
    """A failed block spoils the state, so the steps before the failure are taken again and kept."""
    try:
        _stream(job, job.settings.steps, stop, progress, finale=finale)
    except Failure as failure:
        if job.destination and failure.step > 0:
            job.rewind()
            is_lost = job.simulation.is_outside and job.simulation.done >= 0  # no going back
            end = job.simulation.done if is_lost else failure.step - 1
            _stream(job, end, stop, None, str(failure))
        raise


def _stream(
    job: Job,
    end: int,
    stop: Stop,
    progress: Progress | None,
    failure: str = "",
    finale: Finale | None = None,
) -> None:
    """Run to step `end`, or until told to stop, and commit."""
    simulation, pace = job.simulation, Pace(job)
    waiting = stop.lose_patience if simulation.may_hang else None
    while simulation.done < end:
        pause = finale.look(simulation) if finale else end
        with pace.block() as until:
            job.advance(min(until, pause, end), waiting)
        if progress:
            try:
                progress(*simulation.progress())
            except BaseException:
                job.commit(wait=True)
                raise
        if stop or simulation.done == end:
            break
        if pace.commit_is_due():
            job.commit(wait=False)
            pace.committed()
    try:
        if simulation.done == job.settings.steps:
            poll(simulation, job.settings.task, job.settings.learner, waiting)
    finally:
        job.commit(wait=True, failure=failure)
