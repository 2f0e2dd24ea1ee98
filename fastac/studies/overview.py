"""A study's results as a table for a paper: a row for each setting, a column for each measure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fastac.analysis.measuring import Measure
from fastac.analysis.statistics import estimator
from fastac.kernels.primitives import Floats
from fastac.reports.ranking import levels, setting_text, spread
from fastac.reports.typesetting import Sheet

Line = tuple[Mapping[str, Any], int, int, Mapping[str, Floats]]
"""A setting, its replicas, how many of them diverged, and each measure's values."""


def sheet(
    names: list[str], measures: Sequence[Measure], lines: list[Line], statistic: str
) -> Sheet:
    """Settings are in the order of their values, and are not ranked."""
    places = {name: levels(line[0][name] for line in lines) for name in names}
    lines = sorted(lines, key=lambda line: [places[n].get(line[0][n], math.inf) for n in names])
    rows = [[*names, "replicas", "diverged", *(measure.name for measure in measures)]]
    for setting, replicas, diverged, values in lines:
        rows.append([*(setting_text(setting[n]) for n in names), f"{replicas:,}", f"{diverged:,}"])
        for measure in measures:
            own = values.get(measure.name)
            found = () if own is None else spread(*estimator(statistic, measure.is_share)(own))
            rows[-1].append(" ".join(part for part in found if part != "–") or "–")
    notes = [
        f"{m.name}: {m.title}{m.direction}." for m in measures if m.title + m.direction != m.name
    ]
    title = f"The {statistic} across replicas at the end, with its 95% interval"
    return Sheet(title, rows, range(len(names), len(rows[0])), notes)
