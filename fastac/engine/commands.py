"""`run` and `resume`: from what a user asks for to a job, and from how it ended to words."""

import contextlib
import dataclasses
import errno
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from fastac.engine.driver import Progress, check_progress, drive
from fastac.engine.job import Job
from fastac.engine.play.finale import Finale
from fastac.engine.settings import REPLICAS, STEPS, Settings, configure, refuse_swaps, restore
from fastac.engine.simulation import BackendName
from fastac.engine.stopping import Stop, Stopping
from fastac.engine.timeline.scenario import own_parts, restore_scenario
from fastac.errors import InputError, Interrupted, RunError
from fastac.files import Destination, PathLike, command_line, spare
from fastac.language.parameters import checked, count
from fastac.learners.roster import LearnerSource
from fastac.models.catalog import ModelSource, registered
from fastac.models.task import switch
from fastac.trace.reader import Trace


def run(
    model: ModelSource,
    learner: LearnerSource | None = None,
    *,
    steps: float | str = STEPS,
    replicas: float | str = REPLICAS,
    seed: int | str = 0,
    discount: float | str | None = None,
    average: bool = False,
    horizon: object = None,
    preset: Literal["paper"] | None = None,
    start_from: PathLike | Trace | None = None,
    set: Mapping[str, object] | None = None,
    every: float | str | None = None,
    per_decade: float | str | None = None,
    record: str | Sequence[str] | None = None,
    record_states: str | Sequence[object] | None = None,
    record_replicas: int | str | None = None,
    float32: bool | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    backend: BackendName = "cpu",
    progress: Progress | None = None,
    play: bool = False,
    **parameters: object,
) -> Trace:
    """Let a learner learn on a model, and return the trace of what it did.

    With `out`, the trace goes to that file as the run goes on. Without, it stays in memory.

    - `model`: a built-in's name, a file, `"gym:ID"`, `"FILE.py:NAME"`, a `FiniteMDP` or a `Model`.
    - `learner`: a built-in's name, `"FILE.py:NAME"` or a `Learner`. By default, the model's usual.
    - `steps`: how many each replica takes.
    - `replicas`: how many independent copies of the run to make.
    - `discount`: for each unit of time. With 1, the aim is the total reward of an episode.
    - `average`: aim at the long-run average reward instead.
    - `horizon`: the periods in an episode, unless the model or learner has a parameter so named.
    - `preset`: `"paper"` takes the settings that the papers print, in place of the defaults.
    - `start_from`: a trace whose learned values to begin with. Its learner is then the default.
    - `every`, `per_decade`: record each so many steps, or so many log-spaced rows a decade.
    - `record`: the large arrays to record, such as `"J,H"` or `"none"`.
    - `record_states`, `record_replicas`: record them only for these states, or so many replicas.
    - `float32`: record them in single precision.
    - `play`: end as the command does, by playing the learned policies for `inspect` to report.
    - `parameters`: any that `fastac list` shows. `rewards` and `columns` say how to read a
      model's file: they name a second one, and what its columns are.
    """
    spare(out, model, learner, start_from, parameters.get("rewards"))
    destination = _destination(out, overwrite)  # before a large model takes seconds to load
    options: dict[str, Any] = parameters | {
        **{"steps": steps, "replicas": replicas, "seed": seed, "preset": preset, "set": set},
        **{"discount": discount, "average": average, "every": every, "per_decade": per_decade},
        **{"horizon": horizon, "start_from": start_from},
        **{"record": record, "record_states": record_states, "record_replicas": record_replicas},
    }
    settings = configure(model, learner, float32=float32, **options)
    job = Job(settings, threads, backend=backend)
    with destination or contextlib.nullcontext():
        return _carry_out(job, destination, progress, None, play, model=model, learner=learner)


def start(
    settings: Settings,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    threads: int | None = None,
    lanes: int | None = None,
    backend: BackendName = "cpu",
    progress: Progress | None = None,
    stopping: Stopping | None = None,
    **given: Any,
) -> Trace:
    """Run checked settings. `threads`, `lanes` and `backend` change no bit of the result.

    `given` is what the user called any code of their own.
    """
    job = Job(settings, threads, lanes, backend=backend)
    with _destination(out, overwrite) or contextlib.nullcontext() as destination:
        return _carry_out(job, destination, progress, stopping, **given)


def resume(
    path: PathLike | Trace,
    steps: int | float | str | None = None,
    *,
    model: ModelSource | None = None,
    learner: LearnerSource | None = None,
    policy: Any = None,
    same_code: bool = False,
    threads: int | None = None,
    backend: BackendName = "cpu",
    progress: Progress | None = None,
    stopping: Stopping | None = None,
    play: bool = False,
) -> Trace:
    """Finish a run or a simulation from its file, or extend a run to `steps` in all.

    The result has the same bits as if it had never stopped.

    - `path`: the trace's file.
    - `steps`: the new total, for a run that is to be longer than it was meant to be.
    - `policy`: a simulation's rule, if it is your own code.
    - `stopping`: a function that is asked a few times a second. True stops the run as Ctrl-C does.
    - `play`: as in `run`.
    """
    total = None if steps is None else checked("steps", count(1), steps)
    same_code = switch("same_code", same_code)
    if isinstance(path, Trace):
        if path.path is None:
            raise InputError("this trace is in memory. Save it first, with fastac.compress.")
        path = path.path
    if _finished(old := Trace(path), total):
        return old
    with Destination(path, overwrite=True) as destination:
        if _finished(old := Trace(path), total):  # by whoever held the lock until now
            return old
        settings: Settings
        if old.is_simulation:
            settings, play = restore_scenario(old, model, policy, learner, same_code), False
        elif policy is not None:
            raise InputError(f"--policy is for a simulation, and {old.name} is a learner's run.")
        else:
            settings = restore(old, model, learner, same_code)
            settings = dataclasses.replace(settings, steps=total or old.steps)
            refuse_swaps(old, settings.task, model, learner)
            settings.check_schedules()
        job = Job(settings, threads, old=old, backend=backend, same_code=same_code)
        given = {"model": model, "learner": learner, "policy": policy}
        return _carry_out(job, destination, progress, stopping, play, **given)


def _finished(trace: Trace, total: int | None) -> bool:
    if total is not None and trace.is_simulation:
        raise InputError(
            f"{trace.name} is a simulation up to a set time, so it takes no --steps. Simulate "
            "again with a later --until: under the same seed it passes through the same events."
        )
    if total is not None and total < trace.steps:
        raise InputError(
            f"{trace.name} is a run of {trace.steps:,} steps. --steps is the new total, "
            "and cannot be less."
        )
    return trace.complete and total in (None, trace.steps)


def _destination(out: PathLike | None, overwrite: bool) -> Destination | None:
    if out is None:
        return None
    (destination := Destination(out, switch("overwrite", overwrite))).check()
    return destination


def _carry_out(
    job: Job,
    destination: Destination | None,
    progress: Progress | None,
    stopping: Stopping | None,
    play: bool = False,
    **given: Any,
) -> Trace:
    """`given` is what the user called the model and the learner, for the command that resumes."""
    check_progress(progress)
    job.check_room(destination, job.in_place)
    job.simulation.compiled  # noqa: B018  Compile now, while Ctrl-C still acts at once.
    total, plays = job.settings.steps, switch("play", play) and not job.simulation.interpreted
    finale = Finale(job) if plays else None
    with Stop(stopping) as stop:
        try:
            job.begin(destination, stop.give_up)
            drive(job, stop, progress, finale)
            if job.simulation.done < total:
                raise Interrupted(f"Stopped at {job.simulation.position()}.")
            if finale:
                finale.play(stop)
        except OSError as error:
            if destination is None:
                raise
            if not job.published and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise job.no_room(destination, f"the system says: {error.strerror}") from None
            if not job.published:
                raise InputError(f"cannot write {destination.name}: {error.strerror}.") from None
            raise RunError(
                f"cannot write {destination.name}: {error.strerror}. What was committed stays. "
                f"{_what_next(job, given)}"
            ) from None
        except Interrupted as stopped:
            raise Interrupted(f"{stopped} {_what_next(job, given)}") from None
        finally:
            job.close()
            if job.replaced and job.replaced.exists():
                message = (
                    f"this run did not finish, so the file it replaces is kept: {job.replaced}"
                )
                warnings.warn(message, stacklevel=3)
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
    for kind, about in own_parts(job.blueprint.settings).items():
        if about["code"] and not registered(about["name"]):
            typed = given.get(kind)
            words += [f"--{kind}", typed if isinstance(typed, str) else f"FILE.py:{about['name']}"]
    return f"To go on:\n  {command_line(words)}"
