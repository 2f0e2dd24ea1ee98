"""The settings on one problem, in order of merit."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastac.analysis.measuring import Measure
from fastac.analysis.statistics import Statistic
from fastac.kernels.primitives import Floats
from fastac.reports.text import label, printable
from fastac.reports.typesetting import Sheet
from fastac.trace.reader import Trace


class Difference(NamedTuple):
    """The interval, `p` and `sign` all allow for the number of comparisons."""

    value: float
    low: float
    high: float
    p: float
    sign: int
    """Of the difference that is shown, or 0 if none is."""


NO_DIFFERENCE = Difference(math.nan, math.nan, math.nan, math.nan, 0)


@dataclass(frozen=True)
class Row:
    rank: int
    values: dict[str, Any]
    replicas: int
    diverged: int
    missed: int
    """How many others have no value, or never came within ε."""
    estimate: Statistic
    difference: Difference | None
    """From the reference, pair by pair."""
    verdict: str
    """"reference", "worse", "better" or "not shown"; "lower" or "higher" if neither is better."""
    traces: list[Trace]

    def numbers(self) -> dict[str, Any]:
        gap = self.difference or NO_DIFFERENCE
        return {
            "rank": self.rank,
            "replicas": self.replicas,
            "diverged": self.diverged,
            "no_value": self.missed,
            **dict(zip(("estimate", "low", "high"), self.estimate, strict=True)),
            "difference": gap.value,
            "difference_low": gap.low,
            "difference_high": gap.high,
            "p": gap.p,
            "verdict": self.verdict,
        }


@dataclass(frozen=True)
class Ranking:
    """The settings on one problem, best first."""

    measure: Measure
    rows: list[Row]
    """One for each setting, with its `rank`, `values`, `estimate`, `difference` and `verdict`."""
    estimator: Callable[[Floats], Statistic]
    """Internal: sums up the replicas of `curve`."""
    notes: list[str]
    """The remarks that are printed beneath the table."""
    curve: Measure
    """Internal: what learning curves show: `measure`, if that has a history."""

    @property
    def names(self) -> list[str]:
        """The names of the parameters that differ among these rows."""
        return [n for n in self.rows[0].values if len({row.values[n] for row in self.rows}) > 1]

    @property
    def title(self) -> str:
        """What its rows share, among the settings that were varied."""
        first, names = self.rows[0], self.names
        shared = {k: v for k, v in first.values.items() if k not in (*names, "model")}
        model = "" if "model" in names else first.traces[0].settings["model"]["name"]
        return ", ".join(filter(None, [model, label(shared)]))

    def sheet(self, statistic: str, top: int) -> Sheet:
        names, measure = self.names, self.measure
        about = f"{measure.title}{measure.direction}".removeprefix(measure.name + "; ")
        head = measure.name + f" ({about})" * (about != measure.name)
        learns = not self.rows[0].traces[0].is_simulation
        counts = {"replicas": "replicas"} | ({"diverged": "diverged"} if learns else {})
        counts |= {"no value": "missed"} if any(row.missed for row in self.rows) else {}
        lines = [["rank", *names, *counts, statistic, "95% interval"]]
        chance = "p-value" if "p" in names else "p"
        lines[0] += ["difference", "interval", chance, "verdict"] * (len(self.rows) > 1)
        shown = [row for row in self.rows if row.rank <= top or row.difference is None]
        for row in shown:
            cells = [str(row.rank), *(setting_text(row.values[name]) for name in names)]
            cells += [f"{getattr(row, member):,}" for member in counts.values()]
            cells += spread(*row.estimate)
            gap = row.difference
            cells += [*spread(*gap[:3], sign="+"), _chance(gap.p)] if gap else [""] * 3
            lines.append([*cells, row.verdict][: len(lines[0])])
        more = []
        if hidden := [row for row in self.rows if row.rank > top and row.difference]:
            alike = sum(row.verdict == "not shown" for row in hidden)
            more.append(
                f"and {len(hidden):,} more (see --top), of which {alike:,} are not shown to differ "
                f"and {sum(row.diverged > 0 for row in hidden):,} have diverged replicas"
            )
        title = ": ".join(filter(None, [setting_text(self.title), head]))
        numeric = {0, *range(1 + len(names), len(names) + len(counts) + 6)}
        return Sheet(title, lines, numeric, [*more, *self.notes])


def levels(values: Iterable[Any]) -> dict[Any, int]:
    """Each distinct value's place: numbers in order, then the rest as they come."""
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    distinct.sort(key=lambda value: math.inf if isinstance(value, str) else value)
    return {value: place for place, value in enumerate(distinct)}


def setting_text(value: Any) -> str:
    """A setting's value, safe to print."""
    text = "–" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return printable(text)


def spread(value: float, low: float, high: float, sign: str = "") -> tuple[str, str]:
    """With enough digits to show the interval's width."""
    ratio = abs(value) / (high - low) if 0 < high - low < math.inf else 0
    digits = min(max(math.ceil(math.log10(ratio)) + 2, 3), 15) if 0 < ratio < math.inf else 4
    centre, first, last = (short_of_one(x, digits, sign if x else "") for x in (value, low, high))
    return "–" if math.isnan(value) else centre, "–" if math.isnan(low) else f"[{first}, {last}]"


def short_of_one(value: float, digits: int, sign: str = "") -> str:
    """A share that falls short of 1 keeps two digits of how far. 2820 needs no exponent."""
    if 1e-12 < (gap := 1 - abs(value)) < 10.0**-digits:
        digits = 1 - math.floor(math.log10(gap))
    rounded = float(text := f"{value:{sign}.{digits}g}")
    return f"{rounded:{sign}.0f}" if "e+" in text and abs(rounded) < 1e6 else text


def _chance(p: float) -> str:
    return "–" if math.isnan(p) else "<1e-9" if p < 1e-9 else f"{p:.2g}"
