"""A study's runs: checking them all, and bringing one to its end wherever it is asked to."""

import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from fastac.engine import commands
from fastac.engine.driver import Progress
from fastac.engine.job import Job
from fastac.engine.simulation import BackendName
from fastac.engine.stopping import Stopping
from fastac.errors import InputError, Interrupted, RunError
from fastac.files import Destination, located
from fastac.locks import Busy
from fastac.reports.text import label
from fastac.studies import frozen_results, index
from fastac.studies.setting import Setting
from fastac.studies.study import Study
from fastac.trace.reader import Trace

_CONFIGURING = threading.Lock()
"""Parsing a formula swaps the warning filters, which two threads must not do at once."""


class Run(NamedTuple):
    setting: Setting
    path: Path
    identity: str
    """Of the settings as given, which a worker on another machine has to arrive at too."""
    steps: int
    replicas: int
    size: int
    """At most this many bytes on disk."""
    memory: int
    backend: BackendName


def plan(study: Study, folder: Path, here: bool, backend: BackendName) -> list[Run]:
    """The distinct runs, all checked. `here` says that they must fit this machine's memory."""
    runs: dict[Path, Run] = {}
    with located(study.origin):
        for setting in study.settings():
            with located(f"with {label(setting.swept)}: " if setting.swept else ""):
                run = _checked(setting, folder, here, backend)
            runs.setdefault(run.path, run)
    return list(runs.values())


def _checked(setting: Setting, folder: Path, here: bool, backend: BackendName) -> Run:
    settings = setting.configured()
    on_gpu = backend == "cuda"  # which only the workers need have
    job = Job(settings, threads=1, backend="cpu" if on_gpu and not here else backend)
    blueprint = job.blueprint
    path = folder / index.file_name(blueprint.settings)
    if here:
        job.check_room(Destination(path, overwrite=True), in_place=True)
    if job.simulation.layout.has_users_code or (on_gpu and here):
        job.simulation.compiled  # noqa: B018  Code that cannot compile is bad input too.
    memory = blueprint.for_file().memory + blueprint.state_bytes + blueprint.episode_bytes
    identity = index.identity(settings.description)
    return Run(
        setting, path, identity, settings.work, settings.replicas, blueprint.size, memory, backend
    )


def found(path: Path) -> Trace | None:
    """The trace at a run's path, if any. It is an error for anything else to be there."""
    if not path.exists():
        return None
    trace = Trace(path)
    if index.file_name(trace.settings) != path.name:
        raise InputError(f"{path} was made under other settings.")
    return trace


def is_finished(run: Run) -> bool:
    """Whether its trace is complete, and has been played if it needs to be."""
    try:
        return bool((trace := found(run.path)) and trace.complete and not _is_unplayed(trace))
    except InputError:  # it fails, or is replaced, when its turn comes
        return False


def _is_unplayed(trace: Trace) -> bool:
    return frozen_results.is_worth_keeping(trace) and not frozen_results.kept(trace)


def finish(
    run: Run,
    threads: int,
    overwrite: bool,
    stopping: Stopping,
    progress: Progress | None = None,
) -> str | None:
    """Start or resume a run. Returns why it did not reach its end, if it did not."""
    while not stopping():
        try:
            _attempt(run, overwrite, threads=threads, progress=progress, stopping=stopping)
            return None
        except Busy:  # the worker of a sweep that was killed may still be committing
            time.sleep(0.1)
        except Interrupted:
            break
        except (InputError, RunError) as error:
            return str(error)
        except Exception as error:  # users' code may raise anything, and the rest must go on
            return f"{type(error).__name__}: {error}"
    return "it was stopped."


def _attempt(run: Run, overwrite: bool, **how: Any) -> None:
    with _CONFIGURING:
        settings = run.setting.configured()
    if index.identity(settings.description) != run.identity:
        raise InputError(
            "the settings came out differently where they were to run. Workers need the same "
            "versions of Python, fastac and NumPy, and a model must be the same each time it is "
            "built."
        )
    if not (run.path.parent / index.NAME).exists():
        raise InputError(f"{run.path.parent} is not there. Workers must share its file system.")
    try:
        begun, replace = found(run.path), False
    except InputError as error:
        if not overwrite:
            raise InputError(f"{error} Move it away, or pass --overwrite.") from None
        begun, replace = None, True
    how["backend"] = run.backend
    if begun and begun.complete:
        trace = begun
    elif begun:
        trace = commands.resume(run.path, **settings.code, **how)
    else:
        trace = commands.start(settings, run.path, overwrite=replace, **how)

    def heed(done: int, total: int) -> None:
        if how["stopping"]():
            raise Interrupted

    if _is_unplayed(trace):
        parts = settings.task, settings.learner, how["threads"], run.backend
        frozen_results.keep(trace, frozen_results.play(trace, *parts, progress=heed))
