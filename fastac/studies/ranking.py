"""What `compare` found, as objects, text, JSON and a data frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fastac.analysis.measures import Measure
from fastac.analysis.robust import Estimate
from fastac.analysis.wording import printable
from fastac.errors import require
from fastac.models.mdp import Floats
from fastac.studies.inference import Difference
from fastac.studies.study import label
from fastac.trace.reader import Trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOP = 30


@dataclass(frozen=True)
class Row:
    rank: int
    values: dict[str, Any]
    replicas: int
    diverged: int
    estimate: Estimate
    difference: Difference | None
    """From the reference, pair by pair."""
    verdict: str
    """"reference", "worse", "better" or "not shown"; "lower" or "higher" if neither is better."""
    traces: list[Trace]

    def numbers(self) -> dict[str, Any]:
        gap = self.difference or Difference(math.nan, math.nan, math.nan, math.nan, 0)
        return {
            "rank": self.rank,
            "replicas": self.replicas,
            "diverged": self.diverged,
            **dict(zip(("estimate", "low", "high"), self.estimate, strict=True)),
            "difference": gap.value,
            "difference_low": gap.low,
            "difference_high": gap.high,
            "p": gap.p,
            "verdict": self.verdict,
        }


@dataclass(frozen=True)
class Table:
    """The settings on one problem, best first."""

    measure: Measure
    rows: list[Row]
    estimator: Callable[[Floats], Estimate]
    notes: list[str]

    @property
    def names(self) -> list[str]:
        """The settings that differ among these rows."""
        return [n for n in self.rows[0].values if len({row.values[n] for row in self.rows}) > 1]

    @property
    def title(self) -> str:
        """What its rows share, among the settings that were varied."""
        first, names = self.rows[0], self.names
        shared = {k: v for k, v in first.values.items() if k not in (*names, "model")}
        model = "" if "model" in names else first.traces[0].settings["model"]["name"]
        return ", ".join(filter(None, [model, label(shared)]))

    def text(self, statistic: str, top: int) -> str:
        names, measure = self.names, self.measure
        direction = {True: "; higher is better", False: "; lower is better", None: ""}
        head = f"{measure.name} ({measure.title}{direction[measure.higher_is_better]})"
        lines = [["rank", *names, "replicas", "diverged", statistic, "95% interval"]]
        lines[0] += ["difference", "interval", "p", "verdict"] * (len(self.rows) > 1)
        shown = [row for row in self.rows if row.rank <= top or row.difference is None]
        for row in shown:
            cells = [str(row.rank), *(cell(row.values[name]) for name in names)]
            cells += [f"{row.replicas:,}", f"{row.diverged:,}", *_spread(*row.estimate)]
            gap = row.difference
            cells += [*_spread(*gap[:3], sign="+"), _chance(gap.p)] if gap else [""] * 3
            lines.append([*cells, row.verdict][: len(lines[0])])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        if hidden := [row for row in self.rows if row.rank > top and row.difference]:
            alike = sum(row.verdict == "not shown" for row in hidden)
            body.append(
                f"and {len(hidden):,} more (see --top), of which {alike:,} are not shown to differ "
                f"and {sum(row.diverged > 0 for row in hidden):,} have diverged replicas"
            )
        title = ": ".join(filter(None, [cell(self.title), head]))
        return "\n".join([title, "", *body, *self.notes])


@dataclass(frozen=True)
class Comparison:
    tables: list[Table]
    statistic: str
    level: float
    comparisons: int
    """How many the intervals and p-values of the differences allow for."""
    left_out: list[str]

    def text(self, top: int = TOP) -> str:
        parts = [table.text(self.statistic, top) for table in self.tables]
        if self.comparisons:
            parts.append(
                f"Differences are paired, and corrected for {self.comparisons:,} comparison"
                f"{'s' * (self.comparisons > 1)}: the chance of any false claim is at most "
                f"{100 * self.level:g}%."
            )
        if self.left_out:
            head = f"Left out, {len(self.left_out):,} in all:"
            parts.append("\n  ".join([head, *map(cell, self.left_out[:top])]))
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return self.text()

    def to_dict(self) -> dict[str, Any]:
        """As JSON can hold it: None stands for a number that is not finite."""
        tables = [
            {
                "title": table.title,
                "measure": table.measure.name,
                "higher_is_better": table.measure.higher_is_better,
                "notes": table.notes,
                "rows": [
                    {name: _finite(value) for name, value in row.numbers().items()}
                    | {"values": row.values, "files": [trace.name for trace in row.traces]}
                    for row in table.rows
                ],
            }
            for table in self.tables
        ]
        return vars(self) | {"tables": tables}

    def to_pandas(self) -> Any:
        """A row for each setting."""
        records = []
        for table in self.tables:
            for row in table.rows:
                own = {"measure": table.measure.name} | row.numbers()
                records.append({"set." * (k in own) + k: v for k, v in row.values.items()} | own)
        return require("pandas", "xarray").DataFrame(records)

    def figure(self, axes: str | Sequence[str] | None = None) -> "Figure":
        """Learning curves, and how the result depends on the one or two swept names `axes`."""
        from fastac.studies.figures import draw

        return draw(self, axes)


def cell(value: Any) -> str:
    """A setting's value, safe to print."""
    text = "–" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return printable(text)


def _spread(value: float, low: float, high: float, sign: str = "") -> tuple[str, str]:
    """With enough digits to show the interval's width."""
    ratio = abs(value) / (high - low) if 0 < high - low < math.inf else 0
    digits = min(max(math.ceil(math.log10(ratio)) + 2, 3), 15) if 0 < ratio < math.inf else 4
    centre, first, last = (f"{x:{sign if x else ''}.{digits}g}" for x in (value, low, high))
    return "–" if math.isnan(value) else centre, "–" if math.isnan(low) else f"[{first}, {last}]"


def _chance(p: float) -> str:
    return "<1e-9" if p < 1e-9 else f"{p:.2g}"


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
