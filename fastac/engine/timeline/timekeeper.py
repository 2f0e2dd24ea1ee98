"""The loop of a simulation, whose number of steps is not known until its time is up."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.blocks import Stopped
from fastac.engine.simulation import Failure, Simulation
from fastac.engine.timeline.course import Course, Onlooker, StepCourse
from fastac.kernels import generator
from fastac.learners.frozen_form import OTHER_STREAMS
from fastac.models.task import Task

STEPS = 2**52
"""What a simulation is set to take. Those that are left when its time is up are skipped."""


class Timekeeper(Simulation):
    def __init__(
        self, task: Task, replicas: int, seed: int, arrays: Mapping[str, NDArray[Any]], **how: Any
    ) -> None:
        """`arrays` are a learned policy's, as [policy, ...]. The replicas take them in turn."""
        course = task.model
        assert isinstance(course, Course)
        self.end, self._arrays = float(course.marks[-1]), arrays
        self._counts_steps, self._first = isinstance(course, StepCourse), 0
        super().__init__(task, Onlooker(), replicas, seed + OTHER_STREAMS, **how)

    def single_out(self, replica: int) -> None:
        """Before the start: make its only replica this one of a larger run."""
        self._first = replica

    def first_state(self) -> NDArray[np.float64]:
        state, fields = super().first_state(), self.layout.fields
        which = self._first + np.arange(self.replicas)
        for i, path in enumerate(("rng.words", "model.dice.words")):
            seeds = generator.seeds(self.seed + i * OTHER_STREAMS, int(which[-1]) + 1)
            fields[path].view(state)[:] = seeds[which]
        for path, values in self._arrays.items():
            fields[f"model.way.policy.{path}"].view(state)[:] = values[which % len(values)]
        return state

    @property
    def time(self) -> float:
        """Of the replica that is furthest behind."""
        return min(float(self["model.time"].min()), self.end)

    @property
    def is_up(self) -> bool:
        return bool(np.isinf(self["model.due"]).all())

    def steps_left(self) -> float:
        """At the pace so far."""
        time, done = self.time, max(self.done, 1)
        return (self.end - time) * done / time if time > 0 else float(done)

    def next_stop(self, wanted: int) -> int:
        if self.is_up:
            self.done = STEPS - 1
            return STEPS
        return min(wanted, max(self.done, 0) + math.ceil(self.steps_left() + self.done / 256 + 0.1))

    def progress(self) -> tuple[int, int]:
        total = math.ceil(self.end)
        return total if self.done == STEPS else min(int(self.time), total - 1), total

    def position(self) -> str:
        return f"time {self.time:,.10g} of {self.end:,.10g}"

    def failure(self, stopped: Stopped, step: int) -> Failure:
        first = self._first + stopped.replica
        last = self._first + min(stopped.replica + self.lanes, self.replicas) - 1
        who = f"replica {first}" if first == last else f"one of replicas {first} to {last}"
        return Failure(step, stopped.cause, f"in {who}" + f" at step {step:,}" * self._counts_steps)
