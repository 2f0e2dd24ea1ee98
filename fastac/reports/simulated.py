"""The result of `fastac simulate`: statistics with intervals, as text and as JSON."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from fastac.analysis.confidence import Summary
from fastac.analysis.settling import Change, Pattern, changes_in
from fastac.analysis.simulated_run import REWARD, SimulatedRun
from fastac.analysis.statistics import Statistic
from fastac.errors import unknown
from fastac.language.roles import Role
from fastac.reports.text import aligned, apart, counted, label, number, plain, printable
from fastac.trace.reader import Trace

QUANTILES = 0.5, 0.9, 0.95, 0.99
_WITHIN = "The results hold for this stretch of time, and not for the long run."


class UnsettledWarning(UserWarning):
    """A simulated system is still changing, so its results are no long-run averages."""


def table(found: Mapping[str, Summary]) -> list[list[str]]:
    """With a header. A Tally has a row for its median and its 95% quantile too."""
    rows = [["", "mean", "95% interval", ""]]
    for name, own in found.items():
        if own.observed.role is not Role.TALLY:
            is_rate = own.observed.role is Role.COUNT
            note = "per unit time" if is_rate else f"over time; at most {number(own.highest)}"
            rows.append([printable(name), *_cells(Statistic(own.mean, own.low, own.high)), note])
        elif not own.count:
            rows.append([printable(name), "none", "", "no observations"])
        else:
            note = f"{number(own.count, 3)} a replica; at most {number(own.highest)}"
            rows.append([printable(name), *_cells(Statistic(own.mean, own.low, own.high)), note])
            for q, title in ((0.5, "median"), (0.95, "95% quantile")):
                quantile = Statistic(own.quantile(q), *own.quantile_interval(q))
                rows.append([f"  {title}", *_cells(quantile), ""])
    return rows


def _cells(found: Statistic) -> list[str]:
    low, mean, high = apart(found.low, found.value, found.high)
    if math.isnan(found.low):
        return [mean, "none"]
    return [mean, "all alike" if found.low == found.high else f"{low} to {high}"]


def worth_showing(found: Mapping[str, Summary]) -> dict[str, Summary]:
    """Not a resource's count that stayed at 0, nor the reward of a model that has none."""
    has_policy = isinstance(found, Simulated) and found.has_policy

    def is_unused(name: str, own: Summary) -> bool:
        is_ours = (name == REWARD and not has_policy) or "." in name
        return is_ours and own.observed.role is Role.COUNT and not own.observed.total.any()

    return {name: own for name, own in found.items() if not is_unused(name, own)} or dict(found)


def as_plain(own: Summary) -> dict[str, Any]:
    found: dict[str, Any] = {"kind": own.kind, "mean": own.mean, "low": own.low, "high": own.high}
    if own.observed.role is not Role.TIME_AVERAGE:
        found["count"] = own.count
    if own.observed.role is not Role.COUNT:
        found |= {"lowest": own.lowest, "highest": own.highest}
    if own.observed.role is Role.TALLY:
        ends = {q: (own.quantile(q), *own.quantile_interval(q)) for q in QUANTILES}
        quantiles = {q: dict(zip(Statistic._fields, x, strict=True)) for q, x in ends.items()}
        found |= {"std": own.std, "quantiles": quantiles}
    return plain(found | {"by_replica": own.by_replica})


class Simulated(Mapping[str, Summary]):
    """A simulation's statistics. Printing it gives a table.

    It maps each statistic's name in the model, and "reward_rate", to its `Summary`, as in
    `result["wait"].mean`.
    """

    def __init__(self, trace: Trace, scenario: Any = None) -> None:
        """The `scenario` is the user's code, for as long as it is at hand."""
        self.trace = trace
        """The simulation's trace."""
        self.run, self.scenario = SimulatedRun(trace), scenario
        self.until, self.warm_up, self.replicas = self.run.until, self.run.warm_up, trace.replicas
        self.has_policy = trace.settings["policy"]["kind"] != "none"
        self._summaries = {name: Summary(own) for name, own in self.run.statistics.items()}

    def __getitem__(self, name: str) -> Summary:
        if name not in self._summaries:
            raise KeyError(str(unknown("statistic", name, self)))
        return self._summaries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._summaries)

    def __len__(self) -> int:
        return len(self._summaries)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the user's code, so that another process can return it."""
        return Simulated, (self.trace,)

    @property
    def reward_rate(self) -> Summary:
        """The reward per unit time, undiscounted."""
        return self[REWARD]

    @cached_property
    def changes(self) -> dict[str, Change]:
        """The statistics that change with time after the warm-up, and how. Empty if unfinished."""
        later, names = slice(self.run.warm, None), self if self.trace.complete else ()
        return changes_in({name: self.run.slices(name).within(later) for name in names})

    @property
    def settled(self) -> bool | None:
        """False if some statistic grows, stops or still shows the start. None if unfinished."""
        return self.warning is None if self.trace.complete else None

    def _with(self, pattern: Pattern) -> tuple[str, Change, str] | None:
        """The one that changes most, and words for any others."""
        names = [name for name, own in self.changes.items() if own.pattern is pattern]
        if not names:
            return None

        def size(name: str) -> float:
            _, first, last, _ = self.changes[name]
            return abs(last - first) / (abs(last) + abs(first))

        name, *others = sorted(names, key=lambda name: -round(size(name), 1))
        more = f" and {len(others) - 3} more" * (len(others) > 3)
        also = f" See also {', '.join(map(printable, others[:3]))}{more}." * bool(others)
        return printable(name), self.changes[name], also

    @property
    def warning(self) -> str | None:
        """Why it has not settled, in words, or None."""
        if found := self._with(Pattern.GROWS):
            name, (_, first, last, _), also = found
            early, late = apart(first, last, digits=3)
            return (
                f"Not settled: {name} keeps {'rising' if last > first else 'falling'}, from "
                f"{early} in the first quarter to {late} in the last.{also} Unless it is meant to, "
                f"the system is unstable, or needs far longer to warm up. {_WITHIN}"
            )
        if found := self._with(Pattern.STARTS):
            name, (_, first, last, slices), also = found
            early, late = apart(first, last, digits=3)
            end = self._time_after(slices)
            longer = float(f"{2 * end:.1g}")
            room = ", and a later --until" * (2 * longer > self.until)
            return (
                f"Not settled: {name} is {early} up to time {number(end, 3)}, and {late} after "
                f"it.{also} {_WITHIN} Unless the start is part of what you study, give a longer "
                f"--warm-up, such as {longer:.15g}{room}."
            )
        if found := self._with(Pattern.STOPS):
            name, (_, first, last, slices), also = found
            early, late = apart(first, last, digits=3)
            return (
                f"Not settled: {name} is {early} up to time {number(self._time_after(slices), 3)}, "
                f"and then stays at {late}, as if all had stopped.{also} The results take in that "
                "time too. Unless they are meant to, give an earlier --until."
            )
        return None

    def _time_after(self, slices: int) -> float:
        return float(self.run.slices(REWARD).weight[0, : self.run.warm + slices].sum())

    def heading(self) -> str:
        settings, run = self.trace.settings, self.run
        policy, name = settings["learner"], printable(settings["model"]["name"])
        if self.has_policy:
            own = label(policy["parameters"])
            name += printable(f" under {policy['name']}" + f" ({own})" * bool(own))
        span = f"from time {run.warm_up:,.10g} to {run.until:,.10g}"
        return f"{name}: {counted(self.replicas, 'replica')}, {span}"

    def remarks(self) -> list[str]:
        run, lines = self.run, [self.warning] if self.warning else []
        if not self.trace.complete:
            warming = ", and some include the warm-up" * (run.passed < run.warm)
            cause = f" It failed {printable(self.trace.failure)}" * bool(self.trace.failure)
            lines.append(
                f"Unfinished: all replicas have reached time {run.time:,.10g}. These are the "
                f"results so far{warming}.{cause}"
            )
        if not lines and (found := self._with(Pattern.SWINGS)):
            name, _, also = found
            lines.append(f"{name} goes up and down with time, and is averaged over that.{also}")
        if self.replicas == 1:
            lines.append("One replica gives no interval.")
        return lines

    def as_json(self) -> dict[str, Any]:
        """All of it as plain numbers, lists and dictionaries, with None for what is not finite."""
        settings = self.trace.settings
        return {
            "model": settings["model"]["name"],
            "policy": settings["learner"]["name"] if self.has_policy else None,
            "parameters": {
                "model": plain(settings["model"]["parameters"]),
                "policy": plain(settings["learner"]["parameters"]),
            },
            **{key: settings[key] for key in ("until", "warm_up", "replicas", "seed")},
            **{"complete": self.trace.complete, "settled": self.settled, "warning": self.warning},
            "changes": {name: plain(own._asdict()) for name, own in self.changes.items()},
            "statistics": {name: as_plain(own) for name, own in self.items()},
        }

    def __repr__(self) -> str:
        rows = aligned(table(worth_showing(self)), gap=3)
        return "\n".join([self.heading(), *rows, *self.remarks()])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))
