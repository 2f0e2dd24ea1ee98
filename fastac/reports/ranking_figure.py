"""A comparison's figure: learning curves, sensitivity to one setting, and a heat map of two."""

import functools
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastac.analysis.measures import measure
from fastac.errors import InputError, unknown
from fastac.reports import style
from fastac.reports.ranking import Ranking, Row, levels, setting_text

MOST_TABLES = 20
MOST_CURVES = 10
MOST_TICKS = 10
MOST_NUMBERED = 64
"""A heat map with more cells than this has no room for their numbers."""


def draw(tables: list[Ranking], statistic: str, axes: str | Sequence[str] | None) -> Figure:
    """A row of panels for each table."""
    if len(tables) > MOST_TABLES:
        raise InputError(
            f"a figure holds at most {MOST_TABLES} problems, and these runs are on {len(tables):,}."
        )
    chosen = [_axes(table, axes) for table in tables]
    columns = 1 + max(map(len, chosen))
    figure, panels = style.figure(len(tables) * columns, columns, (5.2, 4.5))
    for i, (table, names) in enumerate(zip(tables, chosen, strict=True)):
        own = panels[i * columns : (i + 1) * columns]
        quantity = textwrap.fill(f"{table.measure.title}, {statistic}", 42)
        _curves(own[0], table, textwrap.fill(f"{table.curve.title}, {statistic}", 42))
        if names:
            _sensitivity(own[1], table, names, quantity)
        if len(names) > 1:
            _heat(own[2], table, names, quantity)
        for spare in own[1 + len(names) :]:
            spare.remove()
    return figure


def _axes(table: Ranking, given: str | Sequence[str] | None) -> list[str]:
    """By default the two names with most values, numbers before words."""
    if given is None:
        found = {name: _levels(table, name) for name in table.names}
        return sorted(found, key=lambda n: (-len(found[n]), not _are_numbers(found[n])))[:2]
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError("--axes takes one name, or two different ones.")
    for name in sorted(set(names) - {*table.names}):
        raise unknown("axis", name, table.names)
    if len(set(names)) != len(names) or len(names) > 2:
        raise InputError("--axes takes one name, or two different ones.")
    return [*names]


def _levels(table: Ranking, name: str) -> list[Any]:
    values = [row.values[name] for row in table.rows]
    numbers = [value for value in levels(values) if not isinstance(value, str)]
    words = sorted({value for value in values if isinstance(value, str)})
    return numbers + words + [None] * (None in values)


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < style.LARGEST for value in values)


def _text(*values: Any) -> str:
    return ", ".join(style.literal(setting_text(value), 30) for value in values)


def _best(table: Ranking, names: list[str]) -> dict[tuple[Any, ...], Row]:
    """The best row for each combination of these settings."""
    return {tuple(row.values[name] for name in names): row for row in reversed(table.rows)}


def _caption(ax: Axes, table: Ranking, names: list[str], detail: str) -> None:
    rest = [name for name in table.names if name not in names]
    best = f", with the best {_text(*rest)}" if rest else ""
    ax.set_title(f"at the end{best}{detail}", fontsize=9)


def _spans_decades(values: Any, ratio: float = 50) -> bool:
    finite = np.asarray(values, float)[np.isfinite(values)]
    return bool(len(finite) and finite.min() > 0 and finite.max() > ratio * finite.min())


def _scale(ax: Axes, centres: Any) -> None:
    """Logarithmic where the estimates need it. Their intervals may then run off the bottom."""
    if _spans_decades(centres):
        style.logarithmic(ax, "y")
        ax.set_ylim(bottom=np.nanmin(centres) / 2)


def _curves(ax: Axes, table: Ranking, quantity: str) -> None:
    """Of many settings, the best few and an even spread of the rest."""
    count, half = len(table.rows), MOST_CURVES // 2
    rest = np.linspace(half, count - 1, half).round().astype(int)
    places = range(count) if count <= MOST_CURVES else [*range(half), *rest]
    style.logarithmic(ax)
    centres = []
    for row in (table.rows[place] for place in places):
        curves = [measure(trace, table.curve.name) for trace in row.traces]
        steps = functools.reduce(np.intersect1d, (at for at, _ in curves))
        steps = steps[steps > 0]
        pooled = np.hstack([values[np.searchsorted(at, steps)] for at, values in curves])
        centre, low, high = style.drawable([table.estimator(values) for values in pooled]).T
        name = f"#{row.rank}: {_text(*(row.values[name] for name in table.names))}"
        name += f" ({row.diverged:,} diverged)" * bool(row.diverged)
        style.ribbon(ax, steps, centre, low, high, label=name, zorder=3 - row.rank / count)
        centres.append(centre)
    _scale(ax, np.concatenate(centres))
    some = f", {MOST_CURVES} of {count:,} settings" * (count > MOST_CURVES)
    ax.set_title(f"{style.literal(table.title)}{some}; 95% intervals".lstrip(",; "), fontsize=9)
    ax.set(xlabel="step", ylabel=quantity)
    if table.names:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "frameon": False}
        wide = max(len(str(line.get_label())) for line in ax.lines)
        title, columns = _text(*table.names), min(max(90 // (wide + 6), 1), 4)
        style.legend(ax, title=title, ncols=columns, fontsize=7, title_fontsize=7, **below)


def _sensitivity(ax: Axes, table: Ranking, names: list[str], quantity: str) -> None:
    """A line along the first name for each value of the second, if those are few."""
    if len(names) > 1 and len(_levels(table, names[1])) > len(style.PALETTE):
        names = names[:1]
    along, best = _levels(table, names[0]), _best(table, names)
    numeric = _are_numbers(along)
    lines = [(value,) for value in _levels(table, names[1])] if names[1:] else [()]
    centres, crosses = [], []
    for i, line in enumerate(lines):
        points = [
            (j, best[value, *line]) for j, value in enumerate(along) if (value, *line) in best
        ]
        if not points:
            continue
        nudge = 0.3 * ((i + 0.5) / len(lines) - 0.5)
        x = np.array([along[j] if numeric else j + nudge for j, _ in points])
        centre, low, high = style.drawable([row.estimate for _, row in points]).T
        size = 4 if len(x) < 50 else 1
        (drawn,) = ax.plot(x, centre, "o-" if numeric else "o", markersize=size, label=_text(*line))
        ax.vlines(x, low, high, color=drawn.get_color(), alpha=0.6, linewidth=1)
        crosses.append((x[[row.diverged > 0 for _, row in points]], drawn.get_color()))
        centres.append(centre)
    for i, (x, colour) in enumerate(crosses):
        height = np.full(len(x), 0.98 - 0.03 * i)
        ax.plot(x, height, "x", color=colour, transform=ax.get_xaxis_transform())
    if not numeric:
        _ticks(ax.xaxis, along)
        ax.set_xlim(-0.5, len(along) - 0.5)
    elif _spans_decades(along, 3.5) and np.median(along) < 0.4 * (along[0] + along[-1]) + 1e-12:
        style.logarithmic(ax)
    _scale(ax, np.concatenate(centres))
    ax.set(xlabel=_text(names[0]), ylabel=quantity)
    _caption(ax, table, names, "; ×: some diverged" * any(len(x) for x, _ in crosses))
    style.legend(ax, title=_text(*names[1:]))


def _heat(ax: Axes, table: Ranking, names: list[str], quantity: str) -> None:
    across, up = (_levels(table, name) for name in names)
    best = _best(table, names)
    rows = {
        (j, i): best[x, y] for i, x in enumerate(across) for j, y in enumerate(up) if (x, y) in best
    }
    grid = np.full((len(up), len(across)), np.nan)
    for at, row in rows.items():
        grid[at] = style.drawable(row.estimate.value)
    norm = colors.LogNorm() if _spans_decades(grid) else colors.Normalize()
    lower_is_better = table.measure.higher_is_better is False
    shades = style.HEAT + "_r" * lower_is_better
    image = ax.imshow(grid, shades, norm, aspect="auto", origin="lower", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=quantity)
    for (j, i), row in rows.items():
        number = _short(row.estimate.value) * (grid.size <= MOST_NUMBERED and len(across) < 10)
        marks = "*" * (row.verdict in ("reference", "not shown") and grid.size <= 4 * MOST_NUMBERED)
        if text := number + marks + "×" * bool(row.diverged):
            dark = np.isfinite(grid[j, i]) and (norm(grid[j, i]) > 0.5) == lower_is_better
            ink = "white" if dark else "black"
            ax.text(i, j, text, ha="center", va="center", fontsize=7, color=ink, in_layout=False)
    _ticks(ax.xaxis, across)
    _ticks(ax.yaxis, up)
    ax.grid(False)
    ax.set(xlabel=_text(names[0]), ylabel=_text(names[1]))
    stars = "\n*: not shown to differ from the reference" * (grid.size <= 4 * MOST_NUMBERED)
    _caption(
        ax, table, names, stars + "; ×: some diverged" * any(r.diverged for r in rows.values())
    )


def _short(number: float) -> str:
    text = f"{number:.3g}"
    return f"{number:.2g}".replace("e+0", "e").replace("e-0", "e-") if len(text) > 6 else text


def _ticks(axis: Any, values: list[Any]) -> None:
    places = range(0, len(values), -(-len(values) // MOST_TICKS))
    texts = [_text(f"{v:.3g}" if isinstance(v, float) else v) for v in (values[i] for i in places)]
    crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 45
    axis.set_ticks(
        places, texts, fontsize=8, **({"rotation": 30, "ha": "right"} if crowded else {})
    )
