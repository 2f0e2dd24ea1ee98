"""A run's simulation beside its trace: sizing the file, filling it, and loading a checkpoint."""

import contextlib
import errno
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fastac.engine.heritage.transfer import Heritage
from fastac.engine.settings import Settings
from fastac.engine.stretches import stretches
from fastac.errors import InputError, RunError
from fastac.files import Destination, size_text
from fastac.language.parameters import values_of
from fastac.memory import memory_limit
from fastac.trace.blueprint import Blueprint, lay_out, places
from fastac.trace.checksums import SUMS
from fastac.trace.episodes import unpacked
from fastac.trace.format import PLAYED, SEALED, Header
from fastac.trace.grid import Grid
from fastac.trace.migration import as_recorded, undo_decay
from fastac.trace.raw_io import Disk, Medium, Memory, SparseMemory
from fastac.trace.reader import Trace
from fastac.trace.recording import Selection
from fastac.trace.snapshots import Snapshots
from fastac.trace.states import SLOTS
from fastac.trace.writer import Commit, Writer


class Job:
    """Making one checks everything and costs little: `blueprint.size` is the space it will need."""

    destination: Destination | None = None
    published = False
    """Whether the file has its real name, which it gets with its first commit."""
    replaced: Path | None = None
    """Where the file that had that name is kept, until this run is finished."""
    writer: Writer

    def __init__(
        self,
        settings: Settings,
        threads: int | None = None,
        lanes: int | None = None,
        old: Trace | None = None,
        backend: str = "cpu",
        same_code: bool = False,
    ) -> None:
        """With `old`, the run goes on from that trace, up to `settings.steps`."""
        self.settings, self.old = settings, old
        task, replicas = settings.task, settings.replicas
        _fits_memory(16 * replicas * task.keep_episodes, "--set keep_episodes=N or --replicas")
        self.simulation, tables = settings.set_up(threads, lanes, backend, old)
        layout = self.simulation.layout
        self._heritage = Heritage(settings, layout) if settings.origin else None
        fields = as_recorded(layout.fields, old.names, old.settings) if old else layout.fields
        self.selection = Selection(fields, settings.recording, replicas)
        spacing = settings.recording.completed(
            8 * self.selection.row_words, settings.steps, replicas
        )
        self.grid = Grid(spacing.every, spacing.per_decade, settings.steps)
        described = old.settings if old else settings.description
        self.blueprint = Blueprint(
            described | {"steps": settings.steps, "recording": values_of(spacing)},
            self.selection,
            rows=old.rows + self.grid.count(old.steps_done) if old else self.grid.count(-1),
            state_layout={
                path: {
                    "offset": offset,
                    "shape": list(a.shape),
                    "dtype": "<i8" if a.integer else "<f8",
                    "role": a.role,
                    **({"linear": True} if a.linear else {}),
                }
                for path, (offset, a) in layout.fields.items()
                if not a.hint
            },
            width=layout.width,
            mdp=tables,
            stretches=stretches(settings, old, same_code),
            available=task.available if described["model"]["code"] else None,
        )
        self.in_place = bool(old) and self._can_go_on_in_place()

    def _can_go_on_in_place(self) -> bool:
        """Not if an attribute changes, nor if a tool such as h5repack has compressed the file."""
        old, plan = self.old, self.blueprint
        assert old
        # Every history must go on. A dataset that the user added to the file is none.
        histories = {path.rpartition(".")[2] for path in old.state_layout} & {*old.names}
        if not histories <= self.selection.series.keys():
            raise _other_arrays(old)
        with old.opened() as file:
            optional = SLOTS, SUMS, PLAYED, "episode_return"  # format 1 has only the first
            names = [n for n in plan.datasets() if n not in optional or n in file]
            self._places = places(file, names)
        found = {name: (place.shape[1:], place.dtype) for name, place in self._places.items()}
        series = self.selection.series.items()
        if any(found[name] != (each.shape, each.dtype) for name, each in series):
            raise _other_arrays(old)
        if plan.is_mostly_state or any(old.attributes[k] != plan.attributes[k] for k in SEALED):
            return False
        return all(
            name in names and self._places[name].offset and self._places[name].shape == shape
            for name, (shape, *_) in plan.datasets().items()
        )

    def _advice(self) -> str:
        """The option that would shrink the trace most."""
        plan = self.blueprint
        if self.old:
            return "a smaller --steps"
        if plan.episode_bytes > plan.history_bytes + 2 * plan.state_bytes:
            return "--set keep_episodes=N or --replicas"
        if 2 * plan.state_bytes > plan.history_bytes:
            return "--replicas"
        rows = "a larger --every" if self.grid.every else "a smaller --per-decade"
        return f"{rows}, --record, --record-states, --record-replicas or --float32"

    def check_room(self, destination: Destination | None, in_place: bool) -> None:
        plan = self.blueprint
        fewer = "--replicas" + ", or the model's max_processes" * self.simulation.is_sparse
        loading = 2 * plan.state_bytes if self.old else 0
        _fits_memory(max((plan.for_file() if destination else plan).memory, loading), fewer)
        if destination is None:
            _fits_memory(plan.memory + plan.size, f"-o FILE, or {self._advice()}")
        elif not in_place and (free := shutil.disk_usage(destination.path.parent).free) < plan.size:
            raise self.no_room(destination, f"its disk has {size_text(free)} free")

    def no_room(self, destination: Destination, cause: str) -> InputError:
        return InputError(
            f"{destination.name} needs {size_text(self.blueprint.size)}, but {cause}. "
            f"Shrink it with {self._advice()}."
        )

    def begin(self, destination: Destination | None, pause: Callable[[], None]) -> None:
        """Open the file to write. `pause` is called during long chores, and may raise."""
        self.destination, self._pause = destination, pause
        old, plan = self.old, self.blueprint.for_file() if destination else self.blueprint
        self._medium: Medium
        if destination is None and self.simulation.is_sparse:
            self._medium = SparseMemory(plan.size)
        elif destination is None or not plan.has_slots:
            self._medium = Memory(np.zeros(plan.size, np.uint8))
        elif self.in_place:
            self._medium = Disk(destination.path, "r+")
        else:
            self._medium = Disk(destination.draft, "x+")
        if destination and isinstance(self._medium, Memory):
            self._places = lay_out(self._medium, plan, None)  # each commit takes the additions
            self.writer = Snapshots(self._medium, self._places, plan, destination.draft)
        else:
            if not self.in_place:
                self._places = lay_out(self._medium, plan, old)
            self.writer = Writer(self._medium, self._places, plan)
        self.published = self.in_place
        if old and self.in_place:
            self.writer.take_over(*self._load(old))
        elif old:
            self.writer.rows = self._load(old)[1].rows
            for name in plan.cuts:
                for first, rows in old[name].blocks():
                    self.writer.put(name, first, rows)
                    pause()
            self.writer.mark()

    def _load(self, trace: Trace) -> tuple[int, Header]:
        simulation = self.simulation
        slot, header, arrays = trace.state_for(simulation.layout.fields)
        for path, values in arrays.items():
            own = simulation[path] if path in simulation.layout.fields else None
            if own is None or (own.shape, own.dtype) != (values.shape, values.dtype):
                raise _other_arrays(trace)
            own[:] = values
        if "return_so_far" not in arrays:  # 0.1.0 did not add up the episode that is under way
            is_new = simulation["began"] == header.step
            simulation["return_so_far"][:] = np.where(is_new, 0.0, np.nan)
        self._load_episodes(trace)
        simulation.done = header.step
        return slot, header

    def _load_episodes(self, trace: Trace) -> None:
        for first, words in trace.episode_words():
            own = self.simulation.episode_words[first : first + len(words)]
            own[:, 0] = words[:, 0]
            own[:, 1] = np.where(words[:, 0], unpacked(words, "episode_return").view(np.int64), 0)

    def rewind(self) -> None:
        """Go back to the last commit, or to the start if there has been none."""
        self.writer.rewind()
        if last := self.trace() if self.published else self.old:
            self._load(last)
        else:
            del self.simulation.state
            self.simulation.episode_words[:] = 0
            self.simulation.done = -1

    def advance(self, until: int, waiting: Callable[[], None] | None) -> None:
        """Run to step `until`, or as far as one block's rows reach, and queue the rows."""
        if self._heritage and self.simulation.done < 0:
            self.simulation.inherit(self._heritage.hand_over, waiting)
            self._advance(0, waiting)
        if until > self.simulation.done:
            self._advance(self.simulation.next_stop(until), waiting)

    def _advance(self, until: int, waiting: Callable[[], None] | None) -> None:
        most = self.blueprint.rows_a_block
        stops = self.grid.between(self.simulation.done, until, most)
        recorder, rows = self.selection.recorder(len(stops))
        until = int(stops[-1]) if len(stops) == most else until
        bring_rows = self.simulation.advance(until, stops, recorder, waiting)

        def prepare() -> None:
            bring_rows()
            if self.old:
                undo_decay(rows, self.simulation.layout.fields, self.old.settings)

        self.writer.append(rows | {"step": stops}, prepare)

    def commit(self, wait: bool, failure: str = "") -> None:
        """Checkpoint. A new file is then whole, and takes its real name."""
        run, writer = self.simulation, self.writer
        first = not self.published
        if first and self.destination:
            writer.blank(self.selection.series, self.grid.pieces(run.done), self._pause)
        if self.destination and isinstance(writer, Snapshots):
            path, writer.last = self.destination.path, None
            if path.exists():  # it, or its folder, may have been moved
                writer.last = self.old if first else _own_file(path, self.blueprint)
        arrays = run.state, run.diverged_at, run["episodes"], run.episode_words
        writer.commit(Commit(run.done, *arrays, failure), wait=wait or first, draft=first)
        finished = run.done == self.settings.steps
        if self.destination and (first or isinstance(writer, Snapshots)):
            path = self.destination.path
            keep = first and not (finished or self.old or _failed_by(path, run.done))
            assert isinstance(writer.output, Disk)
            with writer.output.becoming(path):
                self.replaced, self.published = (
                    self.destination.publish(keep) or self.replaced,
                    True,
                )
        self._heritage = None  # a rewind now goes back only to here
        if finished and self.replaced:
            self.replaced.unlink(missing_ok=True)

    def close(self) -> None:
        if hasattr(self, "writer"):
            self.writer.close()
        if hasattr(self, "_medium"):
            self._medium.close()

    def trace(self) -> Trace:
        """What has been committed."""
        if self.destination:
            if not self.destination.path.exists():
                raise RunError(f"{self.destination.name} was moved, and holds what was committed.")
            return Trace(self.destination.path, self.destination.name)
        assert isinstance(self._medium, Memory)
        return Trace(self._medium.bytes[: self._medium.size])


def _failed_by(path: Path, step: int) -> bool:
    """Whether it is the trace of a run that failed no later. A user who is debugging makes many."""
    try:
        return bool((old := Trace(path)).failure) and old.steps_done <= step
    except InputError:
        return False


def _own_file(path: Path, plan: Blueprint) -> Trace:
    """A commit may replace only its own run."""
    with contextlib.suppress(InputError):
        if (last := Trace(path)).attributes["settings"] == plan.attributes["settings"]:
            return last
    raise OSError(errno.EEXIST, "another file has taken its name")


def _other_arrays(trace: Trace) -> InputError:
    return InputError(f"the arrays in {trace.name} are not those of this model and learner.")


def _fits_memory(size: int, advice: str) -> None:
    if size > (limit := memory_limit()):
        raise InputError(
            f"this run needs {size_text(size)} of memory, and can have at most "
            f"{size_text(limit)}. Shrink it with {advice}."
        )
