"""A task and a learner as one compiled loop, with the state of all their replicas."""

import math
import os
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.errors import RunError
from fastac.kernels import compiler, loop, random
from fastac.kernels.layout import Layout
from fastac.kernels.mistakes import raised
from fastac.kernels.parts import Array, Output, Part
from fastac.learners.learner import Learner
from fastac.models.guarded import explaining, guarded, whereabouts
from fastac.models.spaces import Box
from fastac.models.task import Task

MODEL_METHODS = ("reset", "step")
LEARNER_METHODS = ("start", "begin", "act", "update")


def cores() -> int:
    """How many cores this process may use: on a cluster, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    ) -> None:
        self.task, self.learner, self.replicas, self.seed = task, learner, replicas, seed
        self.root = _root(task, learner, replicas)
        self.layout = Layout(self.root)
        self.threads = min(threads or cores(), replicas)
        parts = self.root.walk()
        self.runs_users_code = any(part.checked for part in parts)
        self.lanes = (lanes or self._lanes()) if all(part.lane_safe for part in parts) else 1
        self.done = -1
        """Steps taken; -1 until the model has been reset and the learner started."""

    def _lanes(self) -> int:
        """As many as one thread has replicas for, up to what hides the loop's latency."""
        each = -(-self.replicas // self.threads)
        actions = len(self.task.model.actions)
        if each == 1 or actions > 1024:  # a row of H for each lane goes on the stack
            return 1
        return min(max(1 << (each - 1).bit_length(), 4), 16)

    @cached_property
    def kernel(self) -> Any:
        with explaining(self.task.model, self.learner):
            return compiler.kernel(self.layout.plan, self.lanes)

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
        groups = -(-self.replicas // self.lanes)
        threads = min(self.threads, groups)
        edges = [min(groups * i // threads * self.lanes, self.replicas) for i in range(threads + 1)]
        kernel, state = self.kernel, self.state
        faults, errors = np.full((threads, 3), np.inf), []

        def work(i: int) -> None:
            try:
                kernel(self.layout.words, state, faults[i], edges[i], edges[i + 1], *block)
            except Exception as error:
                errors.append(error)

        # Daemons, so that a user's endless loop cannot keep the process alive.
        workers = [threading.Thread(target=work, args=(i,), daemon=True) for i in range(threads)]
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(0.1)
                if waiting and worker.is_alive():
                    waiting()

        step, code, value = faults[faults[:, 0].argmin()]
        if step < np.inf:  # it comes first, since a wrong value often leads to an exception
            cause = self.layout.faults[int(code)].message.replace("{value}", f"{value:.12g}")
            failure = Failure(int(step), cause)
            raise RunError(str(failure)) if errors else failure  # an exception spoils the rows
        if errors:
            cause = raised(errors[0]) or f"{type(errors[0]).__name__}: {errors[0]}"
            raise RunError(f"after step {max(self.done, 0):,}, {cause}.") from errors[0]
        self.done = until
