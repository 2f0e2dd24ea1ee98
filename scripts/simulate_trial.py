"""How often `simulate`'s intervals cover the truth, and how often it warns of a system that has not
settled: `python scripts/simulate_trial.py coverage|settling [TRIALS]`.

A trial is 16 replicas, the default. Replicas are independent, so one call serves for many trials.
"""

import functools
import runpy
import sys
import warnings
from pathlib import Path

import numpy as np
from problems.queues import Drift, Station, Workshop, truths

import fastac
from fastac.analysis.confidence import Summary
from fastac.analysis.settling import Pattern, changes_in
from fastac.analysis.simulated_run import Slices
from fastac.analysis.statistic_measures import of_replicas
from fastac.engine.settings import REPLICAS

CallCentre = runpy.run_path(str(Path(__file__).parents[1] / "data/call_centre.py"))["CallCentre"]
AT_ONCE, DAY = 25, 1440

COVERAGE = {
    "M/M/2 at load 0.75": (Station(servers=2, load=0.75), 2000, 200),
    "M/M/1 at load 0.9": (Station(load=0.9), 5000, 1000),
    "M/G/1, lognormal with σ = 1": (Station(load=0.7, spread=1), 3000, 300),
    "Erlang-A, 10 servers": (Station(servers=10, load=1, impatience=0.5), 200, 20),
    "Erlang-A, rare abandonment": (Station(servers=10, load=0.4, impatience=0.5), 320, 20),
    "machine repair": (Workshop(), 1000, 100),
    "autoregression": (Drift(), 2000, 100),
}
SETTLED = COVERAGE | {
    "lost sales": ("lost-sales", 2000, 100),
    "sine, 20 periods": (Station(servers=3, load=0.6, swing=0.6), 2100, 100),
    "sine, 2.5 periods": (Station(servers=3, load=0.6, swing=0.6), 350, 100),
    "call centre, 7 days": (CallCentre(), 8 * DAY, DAY),
    "call centre, 1 day": (CallCentre(), 2 * DAY, DAY),
    "call centre, 1.5 days from empty": (CallCentre(staff=12), 1.5 * DAY, 0),
    "sine, 1 period": (Station(servers=8, load=0.5, swing=0.8, period=300), 470, 170),
    "sine, 120 periods": (Station(servers=2, load=0.5, swing=0.9, period=10), 1300, 100),
    "forest": ("forest", 3000, 100),
    "admission": ("admission", 3000, 100),
}
UNSETTLED = {
    "M/M/1 at load 1.05": (Station(load=1.05), 2000, 200),
    "M/M/1 at load 1": (Station(load=1), 2000, 0),
    "sine, overloaded by 3%": (Station(servers=3, load=1.03, swing=0.6), 1100, 100),
    "random walk with a pull of 0.1%": (Drift(memory=0.999, first=50), 2000, 100),
    "M/M/1 at load 0.9, from empty": (Station(load=0.9), 200, 0),
    **{f"the same, up to {end:,}": (Station(load=0.9), end, 0) for end in (500, 1500, 5000)},
    "M/M/2 with 50 at the door": (Station(servers=2, load=0.75, crowd=50), 2000, 20),
    "machine repair, no warm-up": (Workshop(), 100, 0),
    "sine, with 150 at the door": (Station(servers=3, load=0.6, swing=0.6, crowd=150), 1000, 0),
    "Erlang-A, patient, from empty": (Station(servers=2, load=1.3, impatience=0.005), 600, 50),
    "lost sales, no warm-up": ("lost-sales", 200, 0),
    "autoregression from 30": (Drift(first=30), 2000, 10),
}


def trials(model, until, warm_up, count):
    """Each is a result, and the replicas in it that make the trial."""
    policy = {"lost-sales": "base_stock"}.get(model, "random") if isinstance(model, str) else None
    for seed in range(-(-count // AT_ONCE)):
        how = {"until": until, "warm_up": warm_up, "seed": seed, "threads": 1}
        found = fastac.simulate(model, policy, replicas=AT_ONCE * REPLICAS, **how)
        for first in range(0, found.replicas, REPLICAS):
            yield found, slice(first, first + REPLICAS)


def covers(found, span, name, q, truth):
    own = Summary(of_replicas(found[name].observed, span))
    low, high = (own.low, own.high) if q is None else own.quantile_interval(q)
    return low <= truth <= high


def coverage(count):
    for title, (model, *times) in COVERAGE.items():
        known = truths(model) if isinstance(model, Station) else model.truths()
        hits = [
            [covers(*t, *key, x) for key, x in known.items()] for t in trials(model, *times, count)
        ]
        for (name, q), share in zip(known, np.mean(hits, axis=0), strict=True):
            print(f"{title:32}{name:14}{q or 'mean':<6}{share:8.1%}", flush=True)


@functools.lru_cache(1)
def slices(found):
    return {name: found.run.slices(name) for name in found}


def warns(found, span):
    later = slice(found.run.warm, None)
    own = {name: Slices(*(x[span, later] for x in own)) for name, own in slices(found).items()}
    return any(change.pattern is not Pattern.SWINGS for change in changes_in(own).values())


def settling(count):
    for heading, cases in (("Settled", SETTLED), ("Not settled", UNSETTLED)):
        print(f"{heading:36}warned")
        for title, case in cases.items():
            print(
                f"  {title:32}{np.mean([warns(*t) for t in trials(*case, count)]):8.1%}", flush=True
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", fastac.UnsettledWarning)
    {"coverage": coverage, "settling": settling}[sys.argv[1]](int([*sys.argv, 1000][2]))
