"""A run's simulation beside its trace: sizing the file, creating it, and loading a checkpoint."""

import os
import shutil
from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.files import Destination, size_text
from fastac.settings import Settings
from fastac.simulation import Simulation
from fastac.trace.format import Blueprint, lay_out
from fastac.trace.grid import Grid
from fastac.trace.media import Disk, Medium, Memory
from fastac.trace.reader import Trace
from fastac.trace.recording import Selection
from fastac.trace.writer import Writer


class Job:
    """Making one checks everything and costs little: `blueprint.size` is the space it will need."""

    def __init__(
        self,
        settings: Settings,
        threads: int | None = None,
        lanes: int | None = None,
        old: Trace | None = None,
    ) -> None:
        """With `old`, the run goes on from that trace, up to `settings.steps`."""
        self.settings, self.old = settings, old
        task, replicas = settings.task, settings.replicas
        _fits_memory(8 * replicas * task.keep_episodes, "--set keep_episodes=N or --replicas")
        self.simulation = Simulation(
            task, settings.learner, replicas, settings.seed, threads, lanes
        )
        layout = self.simulation.layout
        self.selection = Selection(layout.fields, settings.recording, replicas)
        spacing = settings.recording.completed(
            8 * self.selection.row_words, settings.steps, replicas
        )
        after = int(old.step[-1]) if old else -1
        self.grid = Grid(spacing.every, spacing.per_decade, settings.steps, after)
        described = old.settings if old else settings.description
        self.blueprint = Blueprint(
            described | {"steps": settings.steps, "recording": spacing.values()},
            self.selection,
            rows=(old.rows if old else 0) + len(self.grid),
            state_layout={
                path: {
                    "offset": offset,
                    "shape": list(a.shape),
                    "dtype": "<i8" if a.integer else "<f8",
                }
                for path, (offset, a) in layout.fields.items()
            },
            width=layout.width,
            mdp=task.mdp,
        )

    def _advice(self) -> str:
        """The option that would shrink the trace most."""
        plan = self.blueprint
        if self.old:
            return "--steps"
        if plan.episode_bytes > plan.history_bytes + 2 * plan.state_bytes:
            return "--set keep_episodes=N or --replicas"
        if 2 * plan.state_bytes > plan.history_bytes:
            return "--replicas"
        rows = "a larger --every" if self.grid.every else "--per-decade"
        return f"{rows}, --record, --record-states, --record-replicas or --float32"

    def check_room(self, destination: Destination | None, in_place: bool) -> None:
        plan = self.blueprint
        # The state and its copy for a checkpoint, and the rows that are queued for writing.
        working = 2 * (plan.state_bytes + plan.episode_bytes) + 32 * self.selection.row_words
        _fits_memory(working, "--replicas")
        if destination is None:
            _fits_memory(working + plan.size, f"-o FILE, or {self._advice()}")
        elif not in_place and (free := shutil.disk_usage(destination.path.parent).free) < plan.size:
            raise self._no_room(destination, f"its disk has {size_text(free)} free")

    def _no_room(self, destination: Destination, cause: str) -> InputError:
        return InputError(
            f"{destination.name} needs {size_text(self.blueprint.size)}, but {cause}. "
            f"Shrink it with {self._advice()}."
        )

    def create(self, destination: Destination | None, pause: Callable[[], None]) -> Writer:
        """A new file with its first commit, under its real name only once it is whole."""
        medium: Medium
        if destination is None:
            medium = Memory(np.zeros(self.blueprint.size, np.uint8))
            return self._fill(medium, None)
        medium = Disk(destination.draft, "x+")
        try:
            writer = self._fill(medium, pause)
            destination.publish()
        except OSError as error:
            medium.close()
            raise self._no_room(destination, f"the system says: {error.strerror}") from None
        return writer

    def _fill(self, medium: Medium, pause: Callable[[], None] | None) -> Writer:
        """`pause` is called between pieces. Without it there are no readers, so no blanks."""
        lay_out(medium, self.blueprint)
        medium.reserve()
        if medium.failure:
            raise medium.failure
        writer, old = Writer(medium, list(self.selection.series)), self.old
        row = old.rows if old else 0
        if pause:
            writer.blank(row, pause)
        for steps in self.grid.pieces():
            writer.put("step", row, steps)
            row += len(steps)
        if old and pause:
            for name in ("step", *writer.series):
                for first, rows in old[name].blocks():
                    writer.put(name, first, rows)
                    pause()
            self._load(writer)
            writer.committed = 0  # of this file
            self.commit(writer, wait=True)
            if writer.rows < old.rows:  # the old checkpoint lagged behind the old rows
                writer.count(old.rows)
        else:
            recorder, rows = self.selection.recorder(1)
            self.simulation.advance(0, np.zeros(1, np.int64), recorder, pause)
            writer.append(rows, 1)
            self.commit(writer, wait=True)
        return writer

    def reopen(self) -> Writer:
        """The old file, to go on writing where it stopped."""
        old = self.old
        assert old and old.path
        try:
            writer = Writer(Disk(old.path, "r+"), list(self.selection.series))
        except OSError as error:
            raise InputError(f"cannot write {old.name}: {error.strerror}.") from None
        self._load(writer)
        return writer

    def _load(self, writer: Writer) -> None:
        old, simulation = self.old, self.simulation
        assert old
        if _shapes(old.state_layout) != _shapes(self.blueprint.state_layout):
            raise InputError(f"the checkpoint in {old.name} is not of this model and learner.")
        writer.slot, header, arrays = old.checkpoint(list(old.state_layout))
        for path, values in arrays.items():
            simulation[path][:] = values
        simulation.episode_length[:] = old.episode_length
        simulation.done, writer.rows, writer.committed = header.step, header.rows, old.rows

    def commit(self, writer: Writer, wait: bool) -> None:
        run = self.simulation
        writer.commit(
            run.done, run.state, run["diverged_at"], run["episodes"], run.episode_length, wait
        )


def _shapes(layout: dict[str, Any]) -> dict[str, Any]:
    return {path: (field["shape"], field["dtype"]) for path, field in layout.items()}


def _fits_memory(size: int, advice: str) -> None:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > memory:
        raise InputError(
            f"this run needs {size_text(size)} of memory, and the machine has "
            f"{size_text(memory)}. Shrink it with {advice}."
        )
