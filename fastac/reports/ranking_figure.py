"""A comparison's figure: learning curves, sensitivity to one setting, and a heat map of two."""

import functools
import itertools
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
from fastac.reports.look import Look
from fastac.reports.ranking import Ranking, Row, levels, setting_text, short_of_one

PANELS = ["curves", "sensitivity", "heat"]
MOST_TABLES = 20
MOST_CURVES = 10
MOST_TICKS = 10
MOST_NUMBERED = 64
"""A heat map with more cells than this has no room for their numbers."""


def draw(
    tables: list[Ranking], statistic: str, axes: Any, kinds: list[str] | None, look: Look
) -> Figure:
    """A row of panels for each table."""
    if len(tables) > MOST_TABLES:
        raise InputError(
            f"a figure holds at most {MOST_TABLES} problems, and these runs are on {len(tables):,}."
        )
    for kind in sorted({*(kinds or ())} - {*PANELS}):
        raise unknown("panel", kind, PANELS)
    chosen = [_axes(table, axes) for table in tables]
    shown = [_kinds(*each, kinds) for each in zip(tables, chosen, strict=True)]
    if not (columns := max(map(len, shown))):
        raise InputError("these runs differ in too few settings for that panel.")
    figure, panels = style.figure(len(tables) * columns, columns, (5.2, 4.5))
    for i, (table, names) in enumerate(zip(tables, chosen, strict=True)):
        for kind, ax in itertools.zip_longest(shown[i], panels[i * columns : (i + 1) * columns]):
            if kind is None:
                ax.remove()
                continue
            title = (table.curve if kind == "curves" else table.measure).title
            quantity = textwrap.fill(f"{style.literal(title, 110)}, {statistic}", 42)
            {"curves": _curves, "sensitivity": _sensitivity, "heat": _heat}[kind](
                ax, table, names, quantity
            )
            if kind == "curves" and not kinds and len(shown[i]) > 1 and _says_nothing(ax):
                ax.remove()
    look.apply([ax for ax in panels if ax in figure.axes], figure)
    return figure


def _kinds(table: Ranking, names: list[str], asked: list[str] | None) -> list[str]:
    """Unless they are asked for, results that are all the same are not drawn."""
    is_simulated = table.rows[0].traces[0].is_simulation  # so there is no learning curve
    possible = PANELS[is_simulated : 1 + len(names)]
    if asked:
        return [kind for kind in asked if kind in possible]
    is_level = len({(row.estimate.value, row.diverged) for row in table.rows}) == 1
    return possible[: 1 if is_level else None]


def _says_nothing(ax: Axes) -> bool:
    return style.is_level(ax) and len({np.ravel(line.get_ydata())[0] for line in ax.lines}) == 1


def _hue(table: Ranking, names: list[str]) -> list[str]:
    """The settings that a colour stands for: the second axis, if its values are few."""
    is_few = len(names) > 1 and len(_levels(table, names[1])) <= len(style.PALETTE)
    return names[1:] if is_few else table.names


def _colour(ax: Axes, table: Ranking, names: list[str], row: Row) -> str:
    return style.colour(ax, None, tuple((n, row.values[n]) for n in _hue(table, names)) or None)


def _axes(table: Ranking, given: str | Sequence[str] | None) -> list[str]:
    """By default the two names with most values, numbers before words."""
    if given is None:
        found = {name: _levels(table, name) for name in table.names}
        return sorted(found, key=lambda n: (-len(found[n]), not _are_numbers(found[n])))[:2]
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    are_names = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    for name in sorted(set(names) - {*table.names}) if are_names else ():
        raise unknown("axis", name, table.names)
    if not are_names or len(set(names)) != len(names) or len(names) > 2:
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
    which = "the best" if table.measure.higher_is_better is not None else "the highest over"
    best = f", with {which} {_text(*rest)}" if rest else ""
    ax.set_title(
        f"{'whole run' if table.measure.curve else 'at the end'}{best}{detail}", fontsize=9
    )


def _crosses(table: Ranking) -> str:
    return "; ×: some diverged" + " or have no value" * any(row.missed for row in table.rows)


def _spans_decades(values: Any, ratio: float = 50) -> bool:
    finite = np.asarray(values, float)[np.isfinite(values)]
    return bool(len(finite) and finite.min() > 0 and finite.max() > ratio * finite.min())


def _scale(ax: Axes, centres: Any) -> None:
    """Logarithmic where the estimates need it. Their intervals may then run off the bottom."""
    if _spans_decades(centres):
        style.logarithmic(ax, "y")
        ax.set_ylim(bottom=np.nanmin(centres) / 2)


def _curves(ax: Axes, table: Ranking, names: list[str], quantity: str) -> None:
    """Of many settings, the best few and an even spread of the rest."""
    count, half = len(table.rows), MOST_CURVES // 2
    rest = np.linspace(half, count - 1, half).round().astype(int)
    places = range(count) if count <= MOST_CURVES else [*range(half), *rest]
    style.logarithmic(ax)
    centres, pens = [], list[str]()
    for row in (table.rows[place] for place in places):
        curves = [measure(trace, table.curve) for trace in row.traces]
        steps = functools.reduce(np.intersect1d, (at for at, _ in curves))
        steps = steps[steps > 0]
        pooled = np.hstack([values[np.searchsorted(at, steps)] for at, values in curves])
        centre, low, high = (
            style.drawable([table.estimator(values) for values in pooled]).reshape(-1, 3).T
        )
        name = f"#{row.rank}: {_text(*(row.values[name] for name in table.names))}"
        name += f" ({row.diverged:,} diverged)" * bool(row.diverged)
        alike = pens.count(colour := _colour(ax, table, names, row))
        pen = {
            "color": colour,
            "linestyle": style.DASHES[alike % 4],
            "zorder": 3 - row.rank / count,
        }
        if alike > 3:
            pen |= {"marker": style.MARKERS[alike // 4], "markevery": 0.1, "markersize": 3}
        style.ribbon(ax, steps, centre, low, high, label=name, **pen)
        pens.append(colour)
        centres.append(centre)
    _scale(ax, np.concatenate(centres))
    style.fit_growth(ax)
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
    if _hue(table, names) != names[1:]:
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
        colour = _colour(ax, table, names, points[0][1]) if line else style.INK
        pen: Any = {"color": colour, "markersize": size, "label": _text(*line)}
        (drawn,) = ax.plot(x, centre, "o-" if numeric else "o", **pen)
        ax.vlines(x, low, high, color=drawn.get_color(), alpha=0.6, linewidth=1)
        crosses.append((x[[row.diverged + row.missed > 0 for _, row in points]], drawn.get_color()))
        centres.append(centre)
    for i, (x, ink) in enumerate(crosses):
        height = np.full(len(x), 0.98 - 0.03 * i)
        ax.plot(x, height, "x", color=ink, transform=ax.get_xaxis_transform())
    if not numeric:
        _ticks(ax.xaxis, along)
        ax.set_xlim(-0.5, len(along) - 0.5)
    elif _spans_decades(along, 3.5) and np.median(along) < 0.4 * (along[0] + along[-1]) + 1e-12:
        style.logarithmic(ax)
    _scale(ax, np.concatenate(centres))
    ax.set(xlabel=_text(names[0]), ylabel=quantity)
    _caption(ax, table, names, _crosses(table) * any(len(x) for x, _ in crosses))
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
        if text := number + marks + "×" * bool(row.diverged + row.missed):
            dark = np.isfinite(grid[j, i]) and (norm(grid[j, i]) > 0.5) == lower_is_better
            ink = "white" if dark else "black"
            ax.text(i, j, text, ha="center", va="center", fontsize=7, color=ink, in_layout=False)
    _ticks(ax.xaxis, across)
    _ticks(ax.yaxis, up)
    ax.grid(False)
    ax.set(xlabel=_text(names[0]), ylabel=_text(names[1]))
    stars = "\n*: not shown to differ from the reference" * (grid.size <= 4 * MOST_NUMBERED)
    is_crossed = any(row.diverged + row.missed for row in rows.values())
    _caption(ax, table, names, stars + _crosses(table).replace("; ", "\n") * is_crossed)


def _short(number: float) -> str:
    text = short_of_one(number, 3 if len(f"{number:.3g}") <= 6 else 2)
    return "–" if np.isnan(number) else text.replace("e+0", "e").replace("e-0", "e-")


def _ticks(axis: Any, values: list[Any]) -> None:
    places = range(0, len(values), -(-len(values) // MOST_TICKS))
    texts = [_text(f"{v:.3g}" if isinstance(v, float) else v) for v in (values[i] for i in places)]
    crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 45
    axis.set_ticks(
        places, texts, fontsize=8, **({"rotation": 30, "ha": "right"} if crowded else {})
    )
