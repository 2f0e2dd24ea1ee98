"""A task and a learner as one compiled loop, with the state of all their replicas."""

import math
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.engine.shares import cores, share_out
from fastac.errors import RunError
from fastac.kernels import compiler, loop, random
from fastac.kernels.layout import Layout
from fastac.kernels.mistakes import raised
from fastac.kernels.parts import Array, Output, Part
from fastac.language.spaces import Box
from fastac.learners.learner import Learner
from fastac.models.guarded import explaining, guarded, whereabouts
from fastac.models.task import Task

MODEL_METHODS = ("reset", "step")
LEARNER_METHODS = ("start", "begin", "act", "update")


class Failure(RunError):
    """A value went wrong at a known step. The rows before it are sound; the state is not."""

    def __init__(self, step: int, cause: str) -> None:
        super().__init__(f"at step {step:,}, {cause}.")
        self.step = step


def _root(task: Task, learner: Learner, replicas: int) -> Part:
    """The `self` of `kernels.loop`."""
    states = task.model.states
    model, agent = task.model.part(task, MODEL_METHODS), learner.part(task, LEARNER_METHODS)
    if model.checked or agent.checked:
        model = guarded(model, task, whereabouts(learner, "act"))
    continuous = isinstance(states, Box)
    timed = task.model.timed
    return Part(
        {
            "state": Array(
                {"dimension": len(states) if continuous else 1}, integer=not continuous, swept=True
            ),
            "replica": Array(integer=True),
            "began": Array(integer=True),
            "deadline": Array(),
            "episodes": Array(integer=True, record=True),
            "reward": Array(record=True),
            "time": Array(record=timed),
            "diverged_at": Array(initial=-1, integer=True),
            "episode_length": Output((task.keep_episodes + 1) * replicas),
            "keep_episodes": task.keep_episodes,
            "replicas": replicas,
            "time_limit": float(task.time_limit or math.inf),
            "timed": timed,
            "restart": task.restart,
            "restart_scale": 1 / math.log1p(-task.restart) if 0 < task.restart < 1 else 0.0,
            "discount": task.discount,
            "log_discount": math.log(task.discount) if task.discount else -math.inf,
            "discount_over": loop.discount_per_time if timed else loop.discount_per_step,
            "rng": random.generator(),
            "learner": agent,
            "model": model,
        }
    )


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
    ) -> None:
        self.task, self.learner, self.replicas, self.seed = task, learner, replicas, seed
        root = _root(task, learner, replicas)
        self.layout = Layout(root)
        parts = root.walk()
        self.runs_users_code = any(part.checked for part in parts)
        # A row of H for each lane goes on the stack, which has room for only so many actions.
        if len(task.model.actions) > 1024 or not all(part.lane_safe for part in parts):
            lanes = 1
        self.shares = share_out(replicas, threads or cores(), steps, self.layout.width, lanes)
        self.lanes = self.shares[0][0].lanes
        self.done = -1
        """Steps taken; -1 until the model has been reset and the learner started."""

    @cached_property
    def kernels(self) -> dict[int, Any]:
        """By number of lanes."""
        widths = {stretch.lanes for share in self.shares for stretch in share}
        with explaining(self.task.model, self.learner):
            return {lanes: compiler.kernel(self.layout.plan, lanes) for lanes in widths}

    @cached_property
    def state(self) -> NDArray[np.float64]:
        """[replica, word]"""
        state = self.layout.initial_state(self.replicas)
        self.layout.fields["replica"].view(state)[:] = np.arange(self.replicas)
        self.layout.fields["rng.words"].view(state)[:] = random.seeds(self.seed, self.replicas)
        return state

    def __getitem__(self, path: str) -> NDArray[Any]:
        """[replica, ...]: one array of the state, in place. Paths are like "learner.H"."""
        return self.layout.fields[path].view(self.state)

    @property
    def episode_length(self) -> NDArray[np.int64]:
        """[episode, replica]"""
        return self.layout.tables["episode_length"].reshape(-1, self.replicas)[:-1]

    def advance(
        self,
        until: int,
        stops: NDArray[np.int64] | None = None,
        recorder: tuple[NDArray[Any], ...] | None = None,
        waiting: Callable[[], None] | None = None,
    ) -> None:
        """Run to step `until`, recording at `stops` into (rows, columns): see the loop.

        `waiting` is called now and then while the threads work, and may raise to abandon them.
        """
        if stops is None or recorder is None:
            stops = np.zeros(0, np.int64)
            recorder = np.zeros(0), np.zeros((0, 6), np.int64)
        block = (self.done, np.append(stops, until), *recorder)
        kernels, state, threads = self.kernels, self.state, len(self.shares)
        faults, errors = np.full((threads, 3), np.inf), []

        def work(i: int) -> None:
            try:
                for lanes, first, end in self.shares[i]:
                    kernels[lanes](self.layout.words, state, faults[i], first, end, *block)
            except Exception as error:
                errors.append(error)

        # Daemons, so that a user's endless loop cannot keep the process alive.
        workers = []
        if threads > 1 or waiting:
            workers = [
                threading.Thread(target=work, args=(i,), daemon=True) for i in range(threads)
            ]
        else:
            work(0)
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(0.1)
                if waiting and worker.is_alive():
                    waiting()

        step, code, value = faults[faults[:, 0].argmin()]
        # A fault comes first, since a wrong value often leads to an exception. One beyond `until`
        # is in a schedule, worked out ahead for steps that may never be taken.
        if step <= until:
            cause = self.layout.faults[int(code)].message.replace("{value}", f"{value:.12g}")
            failure = Failure(int(step), cause)
            raise RunError(str(failure)) if errors else failure  # an exception spoils the rows
        if errors:
            cause = raised(errors[0]) or f"a library call in your code raised {errors[0]!r}"
            raise RunError(f"after step {max(self.done, 0):,}, {cause}.") from errors[0]
        self.done = until
