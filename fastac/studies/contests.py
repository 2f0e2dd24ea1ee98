"""Which settings are ranked against each other, and by what measure."""

import itertools
from collections.abc import Callable, Hashable

from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measures import final
from fastac.analysis.measuring import Measure
from fastac.analysis.own_measures import OwnMeasure
from fastac.errors import InputError
from fastac.studies import frozen_results
from fastac.studies.frozen_results import offered
from fastac.studies.results import Result, problem

Pool = list[Result]
"""The runs of one setting: one for each seed."""

DEFAULTS = ("loss", "w1_error", frozen_results.NAME)
"""These judge the policy that was learned. Reward while learning also counts its exploring."""


def contests(pools: list[Pool], wanted: OwnMeasure | None) -> list[tuple[Measure, list[Pool]]]:
    """Settings are ranked only against those on the same problem, unless none shares one."""
    if pools[0][0].trace.is_simulation:  # to weigh one design against another is their purpose
        return [(_measure(pools, wanted), pools)]
    found = []
    for on_model in _split(pools, lambda pool: problem(pool[0].trace)[0]):
        chosen = _measure(on_model, wanted)
        if chosen.array in ("reward", "episodes"):  # these mean the same under any discount
            found.append((chosen, on_model))
        else:
            parts = _split(on_model, _task(chosen))
            found += [(_measure(part, wanted or OwnMeasure(chosen.name)), part) for part in parts]
    return found


def are_mixed(pools: list[Pool], measure: Measure) -> bool:
    return not pools[0][0].trace.is_simulation and len({*map(_task(measure), pools)}) > 1


def learning_curve(pools: list[Pool], measure: Measure) -> Measure:
    """What to draw against the steps. A frozen policy's result has no history."""
    if measure.curve or measure.history != 0 or pools[0][0].trace.is_simulation:
        return measure.curve or measure
    common = _common(_offers(pools))
    # Where every step pays the same, all that is learned shows in how long episodes last.
    if "episode_length" in common:
        ends = (final(pool[0].trace, "reward_rate") for pool in pools)
        first = next(ends)
        if all((rates == first[0]).all() for rates in itertools.chain([first], ends)):
            return common["episode_length"]
    return next(iter(common.values()))


def _task(measure: Measure) -> Callable[[Pool], Hashable]:
    """What makes the measure's values comparable. A time limit cuts what a policy can earn."""
    timed = (
        measure.array == frozen_results.NAME or (measure.curve or measure).name == "episode_return"
    )
    return lambda pool: (problem(pool[0].trace), timed and pool[0].trace.settings["time_limit"])


def _split(pools: list[Pool], key: Callable[[Pool], Hashable]) -> list[list[Pool]]:
    parts: dict[Hashable, list[Pool]] = {}
    for pool in pools:
        parts.setdefault(key(pool), []).append(pool)
    return [pools] if len(parts) == len(pools) else list(parts.values())


def _offers(pools: list[Pool]) -> list[dict[str, Measure]]:
    # Model by model, since only the last exact solution is kept.
    traces = sorted((pool[0].trace for pool in pools), key=problem)
    return [offered(LearningRun(trace)) for trace in traces]


def _common(offers: list[dict[str, Measure]]) -> dict[str, Measure]:
    return {key: found for key, found in offers[0].items() if all(key in o for o in offers)}


def _measure(pools: list[Pool], wanted: OwnMeasure | None) -> Measure:
    common = _common(offers := _offers(pools))
    if wanted is None:
        # A prediction's policy is given, so it is ranked by its error, which comes first.
        return common[next(key for key in (*DEFAULTS, *common) if key in common)]
    name = wanted.root.of
    if isinstance(name, str) and name not in common and any(name in own for own in offers):
        raise InputError(f"only some of the runs have {name}. Choose from: {', '.join(common)}.")
    return wanted.on(LearningRun(pools[0][0].trace), offered)
