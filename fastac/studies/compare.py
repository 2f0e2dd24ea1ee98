"""Ranking settings by a measure, and saying which differences are more than luck."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fastac.analysis import statistics
from fastac.analysis.measures import final
from fastac.analysis.measuring import Measure
from fastac.analysis.own_measures import OwnMeasure, Wanted, asked
from fastac.errors import InputError, unknown
from fastac.files import PathLike, spare
from fastac.kernels.primitives import Floats
from fastac.language.parameters import checked, choice, real
from fastac.learners.roster import LearnerSource
from fastac.models.catalog import ModelSource
from fastac.reports.comparison import Comparison
from fastac.reports.ranking import NO_DIFFERENCE, Ranking, Row
from fastac.reports.simulated import Simulated
from fastac.reports.text import label
from fastac.studies import frozen_results, given, inference
from fastac.studies.contests import Pool, are_mixed, contests, learning_curve
from fastac.studies.frozen_results import Earned, Supplied
from fastac.studies.results import Results, Sources, may_lack, observed
from fastac.trace.reader import Trace


def compare(
    *sources: Sources,
    measure: Wanted | None = None,
    better: Literal["higher", "lower"] | None = None,
    statistic: Literal["mean", "median"] = "mean",
    level: float | str = 0.05,
    against: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    axes: str | Sequence[str] | None = None,
    kind: str | Sequence[str] | None = None,
    overwrite: bool = False,
    model: ModelSource | Sequence[ModelSource] | None = None,
    learner: LearnerSource | Sequence[LearnerSource] | None = None,
    same_code: bool = False,
    **look: Any,
) -> Comparison:
    """Rank settings by a measure, and test which differences are more than luck.

    - `sources`: study folders, trace files or traces. Runs that differ only in seed are pooled.
    - `measure`: what to rank by, at the runs' end: a measure's name, an array or its entry, a
      summary such as `"area(loss)"`, or a function of the trace. By default it is the study's own,
      or the distance from the exact optimum, or else what each replica's final policy earns.
    - `better`: `"higher"` or `"lower"`, for a measure that has no direction of its own.
    - `statistic`: `"mean"` or `"median"` across replicas.
    - `level`: the most that the chance of any false claim may be.
    - `against`: the setting to compare the others with, as `{"learner": "sarsa"}`. By default it
      is the best.
    - `out`: a figure to write.
    - `axes`: the one or two swept names along the figure's axes.
    - `kind`: its panels, among `"curves"`, `"sensitivity"` and `"heat"`.
    - `look`: its size, labels and scales, as `plot` takes them.
    - `model`, `learner`: your own code, or a list of it, for traces that no sweep has played.
    """
    against = given.mapping("against", against)
    look = {name: value for name, value in look.items() if value is not None}
    if look or out is not None:
        from fastac.reports.look import look_of

        look_of(look)
    if out is None and (look or kind):
        raise InputError(f"{next(iter(look), 'kind')} is for the figure. Give -o FILE too.")
    statistic = checked("statistic", choice("mean", "median"), statistic)
    chance = checked("level", real(0, 0.5, above=True), level)
    if out is not None:
        from fastac.reports import style

        given.path("out", out)
        style.check(out, overwrite)
    results = Results(*sources)
    spare(out, *(run.trace for run in results))
    names = [name for name in results.names if name != "seed"]
    for name in sorted(against.keys() - set(names)):
        raise unknown("setting", name, names)

    wanted = results.own_measure() if measure is None else asked(measure, known=results.measures)
    if better is not None:
        if wanted is None:
            raise InputError("--better says which way a measure goes. Give --measure too.")
        wanted = asked(OwnMeasure(wanted, better=better))
    code = Supplied(_listed(model), _listed(learner), same_code)
    ranked, earned = _played(contests(results.pools(), wanted), code, results.left_out)
    # The best is only known afterwards, so any pair might have been the one that is tested.
    sizes = [len(entrants) for _, entrants in ranked]
    comparisons = sum(k - 1 if against else k * (k - 1) // 2 for k in sizes)
    judge = _Judge(names, statistic, chance, comparisons, against, earned)
    tables = [judge.table(*contest) for contest in ranked]
    comparison = Comparison(tables, statistic, chance, comparisons, results.left_out)
    if out is not None:
        style.save(comparison.figure(axes, kind, **look), out, overwrite)
    return comparison


def _listed(code: Any) -> list[Any]:
    return (
        [] if given.code(code) is None else list(code) if isinstance(code, list | tuple) else [code]
    )


def _played(
    ranked: list[tuple[Measure, list[Pool]]], code: Supplied, left_out: list[str]
) -> tuple[list[tuple[Measure, list[Pool]]], dict[Trace, Earned]]:
    """The contests without settings that cannot be played, which join `left_out`.

    A setting goes whole: the seeds that could be played would flatter it.
    """
    earned: dict[Trace, Earned] = {}

    def plays(pool: Pool) -> bool:
        for run in pool:
            earned[run.trace] = frozen_results.earned(run.trace, code)
            if error := earned[run.trace].error:
                left_out.append(f"{label(run.values) or run.trace.name}: {error}")
                return False
        return True

    kept = [
        (measure, [pool for pool in pools if measure.array != frozen_results.NAME or plays(pool)])
        for measure, pools in ranked
    ]
    if not (kept := [contest for contest in kept if contest[1]]):
        raise InputError("\n  ".join(["there is no run that can be ranked.", *left_out[:10]]))
    return kept, earned


class _Sample(NamedTuple):
    pool: Pool
    by_seed: dict[int, Floats]
    diverged: int
    missed: int
    """How many others have no value, or an infinitely bad one."""
    may_lack: bool
    """Whether those with no value are left out."""

    @property
    def values(self) -> Floats:
        values = np.concatenate(list(self.by_seed.values()))
        return observed(values) if self.may_lack else values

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
        pairs = inference.differences(own[:count], theirs[:count])
        return observed(pairs) if self.may_lack and other.may_lack else pairs, matched


def _sample(pool: Pool, measure: Measure, earned: Mapping[Trace, Earned]) -> _Sample:
    by_seed, diverged, missed, skips = {}, 0, 0, may_lack(pool, measure)
    worst = {True: -math.inf, False: math.inf, None: math.nan}[measure.higher_is_better]
    for run in sorted(pool, key=lambda run: run.trace.settings["seed"]):
        played = earned.get(run.trace)
        values = played.of(measure) if played else final(run.trace, measure)
        lacking = np.isnan(values) | (values == worst)
        if not skips:
            values[lacking] = worst
        if measure.name != frozen_results.NAME:
            missed += int((lacking & (run.trace.diverged_at < 0)).sum())
        by_seed[run.trace.settings["seed"]] = values
        diverged += int((run.trace.diverged_at >= 0).sum())
    return _Sample(pool, by_seed, diverged, missed, skips)


@dataclass(frozen=True)
class _Judge:
    names: list[str]
    statistic: str
    level: float
    comparisons: int
    against: Mapping[str, Any]
    earned: Mapping[Trace, Earned]

    def table(self, measure: Measure, pools: list[Pool]) -> Ranking:
        estimator = statistics.estimator(self.statistic, measure.is_share)
        is_mean = self.statistic == "mean"
        test = inference.mean_difference if is_mean else inference.median_difference
        good = -1 if measure.higher_is_better is False else 1
        words = ("higher", "lower") if measure.higher_is_better is None else ("better", "worse")

        def standing(sample: _Sample) -> tuple[float, ...]:
            values = sample.values
            lost = float(np.mean(~(good * values > -math.inf)))
            keys = -good * estimator(values).value, lost, -good * statistics.mean(values).value
            return tuple(math.inf if math.isnan(key) else key for key in keys)

        samples = sorted((_sample(pool, measure, self.earned) for pool in pools), key=standing)
        reference = self._reference(samples)
        rows, notes = [], []
        for rank, sample in enumerate(samples, 1):
            values, difference, verdict = sample.values, None, "reference"
            if sample is not reference:
                pairs, matched = sample.paired(reference)
                difference = (
                    NO_DIFFERENCE
                    if np.isnan(pairs).any()
                    else test(pairs, self.level, self.comparisons)
                )
                verdict = words[difference.sign != good] if difference.sign else "not shown"
                notes += self._cautions(pairs, matched)
            rows.append(
                Row(
                    rank=rank,
                    values={name: sample.pool[0].values[name] for name in self.names},
                    replicas=sum(map(len, sample.by_seed.values())),
                    diverged=sample.diverged,
                    missed=sample.missed,
                    estimate=estimator(values),
                    difference=difference,
                    verdict=verdict,
                    traces=[run.trace for run in sample.pool],
                )
            )
        notes += _on_fairness(measure, samples, rows)
        drifting = [
            str(row.rank)
            for row in rows
            if any(self.earned[t].drifts for t in row.traces if t in self.earned)
        ]
        if drifting:
            notes.append(
                f"Rank {', '.join(drifting)}: rewards had not settled when play was cut, so the "
                "result holds only for that many steps. See `fastac evaluate`."
            )
        if pools[0][0].trace.is_simulation:
            notes += _on_simulations(rows)
        curve = learning_curve(pools, measure)
        along = statistics.estimator(self.statistic, curve.is_share)
        return Ranking(measure, rows, along, list(dict.fromkeys(notes)), curve)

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
                means and np.isinf(pairs).any()
            ),
            "A few replicas dominate some means. See also --statistic median.": (
                means and inference.is_dominated(pairs)
            ),
        }
        return [text for text, applies in cautions.items() if applies]


def _on_fairness(measure: Measure, samples: list[_Sample], rows: list[Row]) -> list[str]:
    directed, pools = measure.higher_is_better is not None, [sample.pool for sample in samples]
    missing = {sample.may_lack for sample in samples if sample.missed}
    traces = [run.trace for pool in pools for run in pool]
    notes = {
        "These differ in model, discount or time limit, so a rank may only show an easier task.": (
            are_mixed(pools, measure)
        ),
        "These differ in their steps or their recorded rows, on which this measure depends.": (
            measure.curve and len({(trace.steps, trace.rows) for trace in traces}) > 1
        ),
        "A replica that diverged counts as the worst there can be.": (
            directed and any(row.diverged for row in rows)
        ),
        "A replica with no value, as one that never came within ε, counts as the worst there can "
        "be.": directed and False in missing,
        "A replica with no observations is left out, and a setting with none has no result.": (
            True in missing
        ),
        "Neither direction is known to be better, so the highest comes first. Say --better lower "
        "or --better higher.": not directed,
        "Without that, a setting has no result if a replica of it diverged or has no value.": (
            not directed and any(np.isnan(s.values).any() and not s.may_lack for s in samples)
        ),
    }
    return [text for text, applies in notes.items() if applies]


def _on_simulations(rows: list[Row]) -> list[str]:
    spans = {(t.settings["until"], t.settings["warm_up"]) for row in rows for t in row.traces}
    unsettled = [str(row.rank) for row in rows if any(Simulated(t).warning for t in row.traces)]
    more = f" and {len(unsettled) - 10:,} more" * (len(unsettled) > 10)
    notes = {
        "These differ in the stretch of time that they cover.": len(spans) > 1,
        f"Rank {', '.join(unsettled[:10])}{more}: not settled, so the result holds only for this "
        "stretch of time. See `fastac inspect`.": unsettled,
    }
    return [text for text, applies in notes.items() if applies]


def _is(value: Any, given: Any) -> bool:
    """Whether a setting's value is what the user typed."""
    try:
        return bool(value == float(given))
    except (TypeError, ValueError):
        return str(value).casefold() == str(given).casefold()
