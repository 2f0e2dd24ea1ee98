"""Working out a plain function inside the loop, on each back end."""

import numpy as np

import fastac
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation

WAYS = {"python": {"backend": "python"}, "one lane": {"lanes": 1}, "lanes": {"lanes": 8}}


def simulation(model, learner, replicas, seed=0, options=None, **way):
    chosen = configure(model, learner, **options or {})
    return Simulation(chosen.task, chosen.learner, replicas, seed, threads=1, **way)


def applied(function, x, y, dtype=float, **way):
    """function(x[i], y[i]), each in a replica of its own."""

    class Applying(fastac.Learner):
        given = fastac.Array({"i": 2}, integer=x.dtype.kind == "i")
        result = fastac.Array(integer=np.dtype(dtype).kind == "i")

        def start(self, rng):
            self.result = function(self.given[0], self.given[1])

        def act(self, state, rng):
            return 0

        def update(self, t, rng):
            pass

    run = simulation("gosavi-1", Applying, len(x), **way)
    run["learner.given"][:] = np.column_stack([x, y])
    run.advance(0)
    return run["learner.result"]


def apply(function, x, y=None, dtype=float):
    """The same on one lane, after checking that lanes and Python give its bits."""
    y = x if y is None else y
    found = applied(function, x, y, dtype, lanes=1)
    np.testing.assert_array_equal(applied(function, x, y, dtype, lanes=8), found)
    some = np.unique(np.r_[0 : min(len(x), 300), max(len(x) - 100, 0) : len(x)])
    np.testing.assert_array_equal(
        applied(function, x[some], y[some], dtype, backend="python"), found[some]
    )
    return found
