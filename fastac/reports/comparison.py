"""What `compare` found, as text, JSON, a data frame and a figure."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fastac.errors import require
from fastac.reports.ranking import Ranking, setting_text
from fastac.reports.text import counted, plain
from fastac.reports.typesetting import Sheet
from fastac.trace.tables import Names, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOP = 30


@dataclass(frozen=True)
class Comparison:
    """Settings in order of merit, with tests of their differences. Printing it gives the tables."""

    tables: list[Ranking]
    """One for each problem."""
    statistic: str
    """What sums up the replicas: "mean" or "median"."""
    level: float
    """The chance of any false claim is at most this."""
    comparisons: int
    """How many differences the intervals and p-values allow for."""
    left_out: list[str]
    """The runs that could not be ranked, each with the reason."""

    def text(self, top: int = TOP) -> str:
        """The tables as printed, with the `top` rows of each."""
        parts = [table.sheet(self.statistic, top).text() for table in self.tables]
        parts += self._correction()
        if self.left_out:
            head = f"Left out, {len(self.left_out):,} in all:"
            parts.append("\n  ".join([head, *map(setting_text, self.left_out[:top])]))
        return "\n\n".join(parts)

    def to_markdown(self, top: int = TOP) -> str:
        """The same in Markdown."""
        return "\n\n".join(sheet.markdown() for sheet in self._sheets(top))

    def to_latex(self, top: int = TOP) -> str:
        """The same in LaTeX, with a float for each problem. It needs booktabs and graphicx."""
        return "\n\n".join(sheet.latex() for sheet in self._sheets(top))

    def _sheets(self, top: int) -> list[Sheet]:
        """Each stands alone."""
        notes = self._correction()
        notes += [f"Left out: {counted(len(self.left_out), 'run')}."] * bool(self.left_out)
        sheets = (table.sheet(self.statistic, top) for table in self.tables)
        return [sheet._replace(notes=[*sheet.notes, *notes]) for sheet in sheets]

    def _correction(self) -> list[str]:
        return [
            f"Differences are paired, and corrected for {counted(self.comparisons, 'comparison')}: "
            f"the chance of any false claim is at most {100 * self.level:g}%."
        ] * bool(self.comparisons)

    def __repr__(self) -> str:
        return self.text()

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain values for JSON, with None for a number that is not finite."""
        tables = [
            {
                "title": table.title,
                "measure": table.measure.name,
                "higher_is_better": table.measure.higher_is_better,
                "notes": table.notes,
                "rows": [
                    plain(row.numbers())
                    | {"values": row.values, "files": [trace.name for trace in row.traces]}
                    for row in table.rows
                ],
            }
            for table in self.tables
        ]
        return vars(self) | {"tables": tables}

    def to_pandas(self) -> Any:
        """A pandas DataFrame with a row for each setting."""
        records = []
        for table in self.tables:
            for row in table.rows:
                own = {"measure": table.measure.name} | row.numbers()
                records.append({"set." * (k in own) + k: v for k, v in row.values.items()} | own)
        return require("pandas", "xarray").DataFrame(records)

    def figure(self, axes: Names | None = None, kind: Names | None = None, **look: Any) -> "Figure":
        """Draw the learning curves, and how the result depends on the settings, on a new Figure.

        - `axes`: the one or two swept names to draw the result against.
        - `kind`: which panels, among "curves", "sensitivity" and "heat".
        - `look`: as in `fastac.plot`.
        """
        from fastac.reports.look import look_of
        from fastac.reports.ranking_figure import draw

        return draw(self.tables, self.statistic, axes, listed(kind), look_of(look))
