"""Running an event model up to a simulated time, and reading its statistics."""

import fastac
from fastac.analysis.gauges import read_statistics
from fastac.engine.simulation import Simulation
from fastac.models.events.window import Window
from fastac.models.task import Task


class Idle(fastac.Learner):
    def act(self, state, rng):
        return 0

    def update(self, t, rng):
        pass


def opened(model, until, warm_up=0.0, replicas=1, seed=1, window=Window, **options):
    model = model() if isinstance(model, type) else model
    model._check()
    task = Task.of(window(model=model, until=until, warm_up=warm_up)).completed()
    return Simulation(task, Idle(), replicas, seed, threads=1, **options)


def finished(run):
    run.advance(max(run.done, 0) + 1)
    while not run["model.reached"].all():
        run.advance(run.done + min(run.done, 200))
    return run


def statistics(run):
    roles = {path: field.array.role for path, field in run.layout.fields.items()}
    return read_statistics(roles, run.__getitem__)


def simulate(model, until, **options):
    return statistics(finished(opened(model, until, **options)))
