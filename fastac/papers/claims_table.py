"""The table of claims, for a terminal, as Markdown and as CSV."""

import csv
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastac.analysis.statistics import Statistic
from fastac.papers.contents import EXPERIMENTS
from fastac.papers.experiment import Claim, Range
from fastac.reports.text import aligned, number, plain

Claims = Mapping[str, Sequence[Claim]]
"""By experiment."""


def _measured(estimate: Statistic) -> str:
    """To the second digit of the interval's width, or to four digits if that is fewer."""
    value, low, high = estimate
    if not 0 < high - low < math.inf:
        return number(value)
    places = min(1 - math.floor(math.log10(high - low)), 3 - math.floor(math.log10(abs(high) or 1)))
    return "{:,.{n}f} ({:,.{n}f} to {:,.{n}f})".format(*estimate, n=max(places, 0))


def _range(span: Range) -> str:
    low, high = (f"{end:,.0f}" if abs(end) >= 1000 else f"{end:.5g}" for end in span)
    if span.low == -math.inf:
        return f"≤ {high}"
    return f"≥ {low}" if span.high == math.inf else low if low == high else f"{low} to {high}"


def _reference(claim: Claim) -> str:
    return f"{'OUTSIDE ' * (not claim.in_range)}{_range(claim.reference)}"


def summary(claims: Claims) -> str:
    every = [claim for each in claims.values() for claim in each]
    verdicts, strays = Counter(c.verdict for c in every), sum(not c.in_range for c in every)
    return (
        f"Verdicts: {verdicts['holds']} hold, {verdicts['fails']} fail, {verdicts['unclear']} "
        f"unclear. Results outside their reference range: {strays} of {len(every)}."
    )


def text(claims: Claims) -> str:
    blocks = []
    for name, each in claims.items():
        rows = [("verdict", "claim", "printed", "measured (95% interval)", "")]
        for c in each:
            stray = "" if c.in_range else _reference(c)
            rows.append((c.verdict, c.text, c.printed or "-", _measured(c.measured), stray))
        blocks.append("\n  ".join([f"{name}: {EXPERIMENTS[name].QUESTION}", *aligned(rows)]))
    return "\n\n".join([*blocks, summary(claims)])


def markdown(claims: Claims, figures: Mapping[str, str], seed: int) -> str:
    """`figures` has each experiment's file name."""
    lines = ["# The papers' claims", "", f"Seed {seed}. {summary(claims)}"]
    head = ("claim", "printed", "measured (95% interval)", "holds if", "verdict", "reference range")
    for name, each in claims.items():
        link = f"{'!' * (not figures[name].endswith('.pdf'))}[{name}]({figures[name]})"
        lines += ["", f"## {name}", "", EXPERIMENTS[name].QUESTION, "", link, ""]
        rows = [
            (c.text, c.printed, _measured(c.measured), _range(c.holds_if), c.verdict, _reference(c))
            for c in each
        ]
        for row in (head, ["---"] * len(head), *rows):
            cells = " | ".join(cell.replace("|", r"\|") for cell in row)
            lines.append(f"| {cells} |")
    return "\n".join(lines) + "\n"


def records(claims: Claims) -> list[dict[str, Any]]:
    """A flat row for each claim. An open end of a range is None."""

    def ends(name: str, span: Range) -> dict[str, float | None]:
        return plain({f"{name}_low": float(span.low), f"{name}_high": float(span.high)})

    return [
        {"experiment": name, "claim": c.text, "printed": c.printed}
        | dict(zip(("measured", "low", "high"), map(float, c.measured), strict=True))
        | ends("holds_if", c.holds_if)
        | {"verdict": c.verdict}
        | ends("reference", c.reference)
        | {"in_range": bool(c.in_range)}
        for name, each in claims.items()
        for c in each
    ]


def write_csv(claims: Claims, path: Path) -> None:
    rows = records(claims)
    with path.open("w", encoding="utf-8-sig") as file:  # so that spreadsheets read γ
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
