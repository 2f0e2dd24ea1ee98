"""Running an event model up to a simulated time, and reading its arrays and its statistics."""

import fastac
from fastac.analysis.gauges import read_statistics
from fastac.studies.scenarios import compose


class Idle(fastac.Learner):
    def act(self, state, rng):
        return 0

    def update(self, t, rng):
        pass


def finished(model, until, policy=None, *, warm_up=0.0, replicas=1, backend="cpu"):
    """The loop that `fastac.simulate` drives, once its time is up."""
    scenario = compose(model, policy, until=until, warm_up=warm_up, replicas=replicas, seed=1)
    run, _ = scenario.set_up(1, None, backend)
    while run.done < 0 or not run.is_up:
        run.advance(run.done + min(max(run.done, 2), 200))
    return run


def statistics(run):
    roles = {path: field.array.role for path, field in run.layout.fields.items()}
    return read_statistics(roles, run.__getitem__)


def simulate(model, until, **options):
    return statistics(finished(model, until, **options))
