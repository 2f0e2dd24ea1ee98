"""Ranking settings by a measure, and saying which differences are more than luck."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fastac.analysis import statistics
from fastac.analysis.measures import Measure, final, measures
from fastac.analysis.statistics import Statistic
from fastac.errors import InputError, unknown
from fastac.files import PathLike
from fastac.language.parameters import checked, choice, real
from fastac.models.mdp import Floats
from fastac.reports.comparison import Comparison
from fastac.reports.ranking import Ranking, Row
from fastac.reports.text import label
from fastac.studies import index, inference
from fastac.studies.results import POOLED, Result, Results, Sources, problem

Pool = list[Result]
"""The runs of one setting: one for each seed."""


def compare(
    *sources: Sources,
    measure: str | None = None,
    statistic: Literal["mean", "median"] = "mean",
    level: float | str = 0.05,
    against: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    axes: str | Sequence[str] | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Rank the settings in study folders, trace files or traces. Seeds are pooled.

    measure    what to rank by, at the runs' end; by default the best one that all of them have
    statistic  "mean" or "median" across replicas
    level      the most that the chance of any false claim may be
    against    the setting to compare the others with, as {"learner": "sarsa"}; by default the best
    out        a figure to write, with the one or two swept names `axes` along its axes
    """
    statistic = checked("statistic", choice("mean", "median"), statistic)
    chance = checked("level", real(0, 0.5, above=True), level)
    if out is not None:
        from fastac.reports import style

        style.check(out, overwrite)
    results = Results(*sources)
    names = [name for name in results.names if name != "seed"]
    for name in sorted((against or {}).keys() - set(names)):
        raise unknown("setting", name, names)

    pools: dict[str, Pool] = {}
    for run in results:
        pools.setdefault(index.identity(run.trace.settings, *POOLED), []).append(run)
    contests = _contests(list(pools.values()), measure)
    # The best is only known afterwards, so any pair might have been the one that is tested.
    sizes = [len(entrants) for _, entrants in contests]
    comparisons = sum(k - 1 if against else k * (k - 1) // 2 for k in sizes)
    judge = _Judge(names, statistic, chance, comparisons, against or {})
    tables = [judge.table(*contest) for contest in contests]
    comparison = Comparison(tables, statistic, chance, comparisons, results.left_out)
    if out is not None:
        style.save(comparison.figure(axes), out, overwrite)
    return comparison


def _contests(pools: list[Pool], name: str | None) -> list[tuple[Measure, list[Pool]]]:
    """Settings are ranked only against those on the same problem, unless none shares one."""
    contests = []
    for on_model in _split(pools, lambda pool: problem(pool[0].trace)[0]):
        chosen = _measure(on_model, name)
        if chosen.array in ("reward", "episodes"):  # these mean the same under any discount
            contests.append((chosen, on_model))
        else:
            contests += [(_measure(p, chosen.name), p) for p in _split(on_model, _problem)]
    return contests


def _problem(pool: Pool) -> tuple[str, float]:
    return problem(pool[0].trace)


def _split(pools: list[Pool], key: Callable[[Pool], Hashable]) -> list[list[Pool]]:
    parts: dict[Hashable, list[Pool]] = {}
    for pool in pools:
        parts.setdefault(key(pool), []).append(pool)
    return [pools] if len(parts) == len(pools) else list(parts.values())


def _measure(pools: list[Pool], name: str | None) -> Measure:
    offers = [measures(pool[0].trace) for pool in sorted(pools, key=_problem)]
    common = {key: found for key, found in offers[0].items() if all(key in o for o in offers)}
    if name is not None and name not in common:
        if any(name in offered for offered in offers):
            raise InputError(
                f"only some of the runs have {name}. Choose from: {', '.join(common)}."
            )
        raise unknown("measure", name, common)
    return common[name or next(iter(common))]


class _Sample(NamedTuple):
    pool: Pool
    by_seed: dict[int, Floats]
    diverged: int

    @property
    def values(self) -> Floats:
        return np.concatenate(list(self.by_seed.values()))

    def paired(self, other: "_Sample") -> tuple[Floats, bool]:
        """The differences, and whether every replica of both met its own seed and number.

        The rest are independent of each other, so they may as well be paired in order.
        """
        shared = {s: min(len(v), len(other.by_seed.get(s, ()))) for s, v in self.by_seed.items()}
        own, theirs = (
            np.concatenate(
                [by_seed[seed][:count] for seed, count in shared.items() if count]
                + [values[shared.get(seed, 0) :] for seed, values in by_seed.items()]
            )
            for by_seed in (self.by_seed, other.by_seed)
        )
        count = min(len(own), len(theirs))
        matched = sum(shared.values()) == len(own) == len(theirs)
        return inference.differences(own[:count], theirs[:count]), matched


def _sample(pool: Pool, measure: Measure) -> _Sample:
    by_seed, diverged = {}, 0
    for run in sorted(pool, key=lambda run: run.trace.settings["seed"]):
        values = final(run.trace, measure.name)
        values[np.isnan(values)] = math.inf if measure.higher_is_better is False else -math.inf
        by_seed[run.trace.settings["seed"]] = values
        diverged += int((run.trace.diverged_at >= 0).sum())
    return _Sample(pool, by_seed, diverged)


@dataclass(frozen=True)
class _Judge:
    names: list[str]
    statistic: str
    level: float
    comparisons: int
    against: Mapping[str, Any]

    def table(self, measure: Measure, pools: list[Pool]) -> Ranking:
        estimator: Callable[[Floats], Statistic] = statistics.median
        test = inference.median_difference
        if self.statistic == "mean":
            estimator = statistics.share if measure.name == "optimal" else statistics.mean
            test = inference.mean_difference
        good = -1 if measure.higher_is_better is False else 1
        words = ("higher", "lower") if measure.higher_is_better is None else ("better", "worse")

        def standing(sample: _Sample) -> tuple[float, ...]:
            values = sample.values
            lost = float(np.isinf(values).mean())
            return -good * estimator(values).value, lost, -good * statistics.mean(values).value

        samples = sorted((_sample(pool, measure) for pool in pools), key=standing)
        reference = self._reference(samples)
        rows, notes = [], []
        for rank, sample in enumerate(samples, 1):
            values, difference, verdict = sample.values, None, "reference"
            if sample is not reference:
                pairs, matched = sample.paired(reference)
                difference = test(pairs, self.level, self.comparisons)
                verdict = words[difference.sign != good] if difference.sign else "not shown"
                notes += self._cautions(pairs, matched)
            rows.append(
                Row(
                    rank=rank,
                    values={name: sample.pool[0].values[name] for name in self.names},
                    replicas=len(values),
                    diverged=sample.diverged,
                    estimate=estimator(values),
                    difference=difference,
                    verdict=verdict,
                    traces=[run.trace for run in sample.pool],
                )
            )
        if len({_problem(pool) for pool in pools}) > 1:
            notes.append(
                "These differ in model or discount, so a rank may only show an easier task."
            )
        if any(row.diverged for row in rows):
            notes.append("A replica that diverged counts as the worst there can be.")
        return Ranking(measure, rows, estimator, list(dict.fromkeys(notes)))

    def _reference(self, samples: list[_Sample]) -> _Sample:
        if not self.against:
            return samples[0]
        wanted = self.against.items()
        fits = [s for s in samples if all(_is(s.pool[0].values[k], v) for k, v in wanted)]
        if len(fits) != 1:
            example = {name: samples[0].pool[0].values[name] for name in self.names}
            raise InputError(
                f"{len(fits)} settings have {label(self.against)}, and --against must pick one, "
                f"such as {label(example)}."
            )
        return fits[0]

    def _cautions(self, pairs: Floats, matched: bool) -> list[str]:
        fewest = inference.fewest_pairs(self.level, self.comparisons)
        means = self.statistic == "mean"
        cautions = {
            f"No difference can be shown with fewer than {fewest} replicas.": len(pairs) < fewest,
            "Some settings differ in seeds or replicas. What they do not share is paired in "
            "order, and any surplus is left out of the difference.": not matched,
            "Where a mean is infinite, the ranks of the differences are tested in its place.": (
                means and not np.isfinite(pairs).all()
            ),
            "A few replicas dominate some means. See also --statistic median.": (
                means and inference.is_dominated(pairs)
            ),
        }
        return [text for text, applies in cautions.items() if applies]


def _is(value: Any, given: Any) -> bool:
    """Whether a setting's value is what the user typed."""
    try:
        return bool(value == float(given))
    except (TypeError, ValueError):
        return str(value).casefold() == str(given).casefold()
