"""A task and a learner as one loop on some back end, with the state of all their replicas."""

import importlib
import math
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.blocks import Block, Stopped
from fastac.compiler.layout import LINE, Layout, aligned_zeros
from fastac.engine.crews import Crew, OnCard, Waiting, on_threads
from fastac.engine.loop import Loop
from fastac.engine.shares import Stretch, cores, share_out
from fastac.errors import OneLaneWarning, RunError
from fastac.kernels import generator
from fastac.language.compiled import Array, Solitary
from fastac.language.parameters import checked, choice, count
from fastac.learners.learner import Learner
from fastac.models.events.processes import Processes
from fastac.models.task import Task
from fastac.trace.raw_io import sparse_zeros

BackendName = Literal["cpu", "cuda", "python"]
"""Each is a module of `fastac.compiler`, with a function `kernel(layout, lanes)`."""
_CACHED_WORDS = 1 << 18


def checked_seed(seed: object) -> int:
    return int(checked("seed", count(0, 2**128), seed))


def checked_threads(threads: object) -> int:
    """By default, one for each core."""
    return cores() if threads is None else int(checked("threads", count(1, 4096), threads))


class Failure(RunError):
    """The run went wrong at a known step. The rows before it are sound; the state is not."""

    def __init__(self, step: int, cause: str, place: str = "") -> None:
        super().__init__(f"{place or f'at step {step:,}'}, {cause}.")
        self.step = step


class _Heir(Loop):
    """It starts twice. In between, the learner is given another run's arrays."""

    inherited: int = Array(integer=True)

    def start(self) -> None:
        if self.inherited:
            self.begin_episode()
        else:
            super().start()


class Simulation:
    """Cheap to make: nothing large is allocated, and nothing compiled, until it is needed."""

    def __init__(
        self,
        task: Task,
        learner: Learner,
        replicas: int,
        seed: int,
        threads: int | None = None,
        lanes: int | None = None,
        steps: int = 0,
        backend: str = "cpu",
        chooser: Callable[..., Any] | None = None,
        age: int | None = None,
    ) -> None:
        """`chooser` is the method to blame for a wrong action, by default the learner's `act`.

        A run that starts from another has an `age`, by which the loop's k is ahead of its steps.
        """
        self.replicas, self.seed, self.steps, self.age = replicas, seed, steps, age or 0
        self.backend = checked("backend", choice(*get_args(BackendName)), backend)
        self._kernel = importlib.import_module(f"fastac.compiler.{self.backend}").kernel
        loop = (Loop if age is None else _Heir)(task, learner, replicas, chooser or learner.act)
        self.layout = Layout(loop, ("start", "step"))
        self.is_outside = loop.outside is not None
        """Whether an environment takes its steps, in Python, and has state that no row holds."""
        self.threads, self._lanes = checked_threads(threads), lanes
        if self.is_outside:
            self.threads = 1
        alone = any(isinstance(frame.source, Solitary) for frame in self.layout.frames)
        # A row of H for each lane goes on the stack, which has room for only so many actions.
        if alone or len(task.model.actions) > 1024:
            self._lanes = 1
        if self.interpreted:  # a debugger follows only the thread that it is on
            self.threads = self._lanes = 1
        self._crew = Crew([], {}, self.layout)
        self.done = -1
        """Steps taken; -1 until the model has been reset and the learner started."""

    @property
    def interpreted(self) -> bool:
        return self.backend == "python"

    @property
    def may_hang(self) -> bool:
        """Whether a step runs code that is not ours."""
        return self.layout.has_users_code or self.is_outside

    @property
    def compiled(self) -> Crew:
        if not self._crew.kernels:
            crew = self._compile(self._lanes)
            if crew.lanes > 1 and (reason := crew.kernels[crew.lanes].one_lane):
                crew = self._compile(1)
                message = f"{reason}, so replicas run one at a time. The results are the same."
                warnings.warn(message, OneLaneWarning, stacklevel=1)
            self._crew = crew
        return self._crew

    def use_lanes(self, wanted: bool) -> None:
        """From the next block on."""
        self._crew = self._compile(self._lanes if wanted else 1)

    def _compile(self, lanes: int | None) -> Crew:
        layout, replicas = self.layout, self.replicas
        if self.backend == "cuda":
            return OnCard([[Stretch(1, 0, replicas)]], {1: self._kernel(layout, replicas)}, layout)
        # Taken lane by lane, a replica that spare lanes repeat would be changed more than once.
        full = any(hasattr(function, "lane_by_lane") for function in layout.functions)
        shares = share_out(replicas, self.threads, self.steps, layout.width, lanes, full)
        widths = {stretch.lanes for share in shares for stretch in share}
        kernels = {width: self._kernel(layout, width) for width in widths}
        return Crew(shares, kernels, layout, stays_here=self.interpreted)

    @property
    def lanes(self) -> int:
        return self.compiled.lanes

    @property
    def state(self) -> NDArray[np.float64]:
        """[replica, word]. Like each view below, it is good until the next `advance`."""
        return self._up_to_date(slice(None))

    @state.deleter
    def state(self) -> None:
        """Go back to the first."""
        vars(self).pop("_state", None)
        self._crew.forget()

    @cached_property
    def _state(self) -> NDArray[np.float64]:
        return self.first_state()

    def _up_to_date(self, words: slice) -> NDArray[np.float64]:
        self._crew.lend(self._state, words)
        return self._state

    @property
    def is_sparse(self) -> bool:
        """Whether its state has room for processes, of which few are ever alive."""
        return any(isinstance(frame.source, Processes) for frame in self.layout.frames)

    def first_state(self) -> NDArray[np.float64]:
        (row,), size = self.layout.initial_state(1), self.replicas * self.layout.width
        zeros = sparse_zeros(8 * (size + LINE)) if self.is_sparse else aligned_zeros(size)
        state = zeros.view(float)[:size].reshape(self.replicas, -1)
        given, fields = np.flatnonzero(row.view(np.int64)), self.layout.fields
        most = 1 + _CACHED_WORDS // len(row)

        def fill(firsts: NDArray[np.int64]) -> None:
            for first in firsts.tolist():
                part = state[first : first + most]
                part[:, given] = row[given]
                fields["replica"].view(part)[:] = first + np.arange(len(part))
                fields["rng.words"].view(part)[:] = generator.seeds(self.seed, len(part), first)

        firsts = np.arange(0, self.replicas, most)
        on_threads(fill, np.array_split(firsts, min(self.threads, 1 + size // 10**6)))
        return state

    def __getitem__(self, path: str) -> NDArray[Any]:
        """[replica, ...]: one array of the state, in place. Paths are like "learner.H"."""
        offset, array = field = self.layout.fields[path]
        return field.view(self._up_to_date(slice(offset, offset + math.prod(array.shape))))

    @property
    def episode_words(self) -> NDArray[np.int64]:
        """[episode, 2, replica]: each one's length, and the bits of its return."""
        self._crew.lend_outputs()
        return self.layout.tables["episode_words"].reshape(-1, 2, self.replicas)

    @property
    def diverged_at(self) -> NDArray[np.int64]:
        """[replica]: in the run's own steps; -1 if it has not."""
        return np.where((at := self["diverged_at"]) < 0, at, np.maximum(at - self.age, 0))

    def steps_left(self) -> float:
        return self.steps - self.done

    def first_block(self) -> int:
        """Steps that are sure to end soon, for as long as none has been timed."""
        if self.is_outside:  # one may take a second
            return 1
        most = 10**8 // (self.replicas * self.layout.width)  # as if each visited every word
        is_known = self.backend == "cpu" and not self.layout.has_users_code
        return max(most if is_known else min(most, 10**3 // self.replicas), 1)

    def next_stop(self, wanted: int) -> int:
        """Where a block that is to end at this step had better end."""
        return wanted

    def progress(self) -> tuple[int, int]:
        """What is done, and the total."""
        return self.done, self.steps

    def position(self) -> str:
        return f"step {self.done:,} of {self.steps:,}"

    def failure(self, stopped: Stopped, step: int) -> Failure:
        return Failure(step, stopped.cause)

    def inherit(self, hand_over: Callable[["Simulation"], None], waiting: Any) -> None:
        """Before step 0, and after the learner's own `start`, which would undo it."""
        self.advance(0, waiting=waiting)
        hand_over(self)
        self["inherited"][:], self.done = 1, -1

    def begin_with(self, arrays: Mapping[str, NDArray[Any]], step: int) -> None:
        """Start a `Frozen` learner, with its policy's arrays as they were after `step` steps."""
        for path, values in arrays.items():
            self[f"learner.policy.{path}"][:] = values
        self.advance(0)
        self.done = step
        self["began"][:] += step
        self["deadline"][:] += step

    def advance(
        self,
        until: int,
        stops: NDArray[np.int64] | None = None,
        recorder: tuple[NDArray[Any], ...] | None = None,
        waiting: Waiting = None,
    ) -> Callable[[], Any]:
        """Run to step `until`, recording at `stops` into (rows, columns): see `blocks.Block`.

        `waiting` is called now and then while the threads work, and may raise to abandon them.
        The rows are there once the result has been called, which another thread may do.
        """
        if stops is None or recorder is None:
            stops = np.zeros(0, np.int64)
            recorder = np.zeros(0), np.zeros((0, 6), np.int64)
        words, rows = self._state.reshape(-1).view(np.int64), recorder[0].view(np.int64)
        ahead = self.age * (self.done >= 0)  # the start is a block of its own, at k = 0
        stops = np.append(stops, until) + ahead
        block = Block(words, self.layout.width, self.done + ahead, stops, rows, recorder[1])
        stopped = list[Stopped]()
        bring_rows = self.compiled.advance(block, stopped.append, waiting)
        if stopped:
            first = min(stopped, key=lambda found: (found.step, found.replica))
            raise self.failure(first, first.step - ahead) from first.error
        if self.age and self.done < 0:
            self["began"][:], self["deadline"][:] = self.age, self["deadline"] + self.age
        self.done = until
        return bring_rows
