"""A model's statistics as measures: `wait` is a mean, and `wait.p95` a quantile."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastac.analysis.gauges import Distribution, Observed, stored_statistics
from fastac.analysis.measuring import Measure
from fastac.analysis.simulated_run import REWARD, SimulatedRun
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role
from fastac.trace.reader import Trace

PERCENTILES = 1, 5, 10, 25, 50, 75, 80, 90, 95, 99, 99.9
WHILE_LEARNING = "learning."
"""Before the name of a statistic that a learner's run kept, exploring and all."""

Reading = Callable[[Any], Floats]


def readings(name: str, observed: Observed) -> Iterator[tuple[str, str, Reading]]:
    """Each measure's name and title, and what gives its [replica] from the statistic."""
    title = f"{name} per unit time" if observed.role is Role.COUNT else f"mean of {name}"
    yield name, title, lambda own: own.mean
    if observed.role is not Role.COUNT:
        yield f"{name}.max", f"largest {name}", lambda own: own.highest
    if isinstance(observed, Distribution):
        yield f"{name}.std", f"standard deviation of {name}", lambda own: own.std
        for p in PERCENTILES:
            quantile = partial(Distribution.quantile, q=p / 100)
            yield f"{name}.p{p}", f"{p}% quantile of {name}", quantile


def of_statistics(found: Mapping[str, Observed], prefix: str = "") -> Iterator[Measure]:
    """They are known only at the end."""

    def compute(read: Reading, observed: Observed, rows: Any, replicas: int) -> Floats:
        return read(observed)[None, :replicas]

    for statistic, observed in found.items():
        for name, title, read in readings(statistic, observed):
            title += " while learning" * bool(prefix)
            own = partial(compute, read, observed)
            if name == REWARD and not prefix:
                yield Measure(name, "reward per unit time", True, -math.inf, "", own, history=0)
            else:
                yield Measure(prefix + name, title, None, math.nan, "", own, history=0)


def of_trace(trace: Trace) -> Iterator[Measure]:
    if trace.is_simulation:
        return of_statistics(SimulatedRun(trace).statistics)
    return of_statistics(stored_statistics(trace), WHILE_LEARNING)


def usual_measure(simulations: Iterable[Trace]) -> str:
    """The best to rank them by: the reward if any has one, or else a tally that all have."""
    each = [
        {name: (own.role, own.total.any()) for name, own in SimulatedRun(trace).statistics.items()}
        for trace in simulations
    ]

    def rank(name: str) -> tuple[bool, ...]:
        is_used = any(own[name][1] for own in each)
        return not is_used, name != REWARD, each[0][name][0] is not Role.TALLY, "." in name

    return min((name for name in each[0] if all(name in own for own in each)), key=rank)


def of_replicas(observed: Observed, span: slice) -> Observed:
    return replace(observed, **{name: getattr(observed, name)[span] for name in _each(observed)})


def by_group(observed: Observed, groups: int) -> Observed:
    """With each run of neighbouring replicas pooled into one."""
    size = len(observed.weight) // groups
    parts = [of_replicas(observed, slice(i * size, (i + 1) * size)).pooled() for i in range(groups)]
    whole: Any = {n: np.concatenate([getattr(part, n) for part in parts]) for n in _each(observed)}
    return replace(observed, **whole)


def _each(observed: Observed) -> list[str]:
    """The members that have an entry for each replica."""
    return [name for name in vars(observed) if name not in ("role", "values")]
