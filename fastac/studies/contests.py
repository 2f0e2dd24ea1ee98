"""Which settings are ranked against each other, and by what measure."""

import itertools
from collections.abc import Callable, Hashable

from fastac.analysis.measures import Measure, final, measures
from fastac.errors import InputError, unknown
from fastac.studies import frozen_results
from fastac.studies.results import Result, problem

Pool = list[Result]
"""The runs of one setting: one for each seed."""

DEFAULTS = ("loss", "w1_error", frozen_results.NAME)
"""These judge the policy that was learned. Reward while learning also counts its exploring."""


def contests(pools: list[Pool], name: str | None) -> list[tuple[Measure, list[Pool]]]:
    """Settings are ranked only against those on the same problem, unless none shares one."""
    found = []
    for on_model in _split(pools, lambda pool: problem(pool[0].trace)[0]):
        chosen = _measure(on_model, name)
        if chosen.array in ("reward", "episodes"):  # these mean the same under any discount
            found.append((chosen, on_model))
        else:
            parts = _split(on_model, _task(chosen))
            found += [(_measure(part, chosen.name), part) for part in parts]
    return found


def are_mixed(pools: list[Pool], measure: Measure) -> bool:
    return len({*map(_task(measure), pools)}) > 1


def learning_curve(pools: list[Pool], measure: Measure) -> Measure:
    """What to draw against the steps. A frozen policy's result has no history."""
    if measure.name != frozen_results.NAME:
        return measure
    offered = _common(_offers(pools))
    # Where every step pays the same, all that is learned shows in how long episodes last.
    if "episode_length" in offered:
        ends = (final(pool[0].trace, "reward_rate") for pool in pools)
        first = next(ends)
        if all((rates == first[0]).all() for rates in itertools.chain([first], ends)):
            return offered["episode_length"]
    return next(iter(offered.values()))


def _task(measure: Measure) -> Callable[[Pool], Hashable]:
    """What makes the measure's values comparable. A time limit cuts what a policy can earn."""
    timed = measure.name == frozen_results.NAME
    return lambda pool: (problem(pool[0].trace), timed and pool[0].trace.settings["time_limit"])


def _split(pools: list[Pool], key: Callable[[Pool], Hashable]) -> list[list[Pool]]:
    parts: dict[Hashable, list[Pool]] = {}
    for pool in pools:
        parts.setdefault(key(pool), []).append(pool)
    return [pools] if len(parts) == len(pools) else list(parts.values())


def _offers(pools: list[Pool]) -> list[dict[str, Measure]]:
    # Model by model, since only the last exact solution is kept.
    traces = sorted((pool[0].trace for pool in pools), key=problem)
    return [measures(t) | {frozen_results.NAME: frozen_results.measure(t)} for t in traces]


def _common(offers: list[dict[str, Measure]]) -> dict[str, Measure]:
    return {key: found for key, found in offers[0].items() if all(key in o for o in offers)}


def _measure(pools: list[Pool], name: str | None) -> Measure:
    common = _common(offers := _offers(pools))
    if name is not None and name not in common:
        if any(name in offered for offered in offers):
            raise InputError(
                f"only some of the runs have {name}. Choose from: {', '.join(common)}."
            )
        raise unknown("measure", name, common)
    return common[name or next(key for key in DEFAULTS if key in common)]
