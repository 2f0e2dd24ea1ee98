"""`fastac plot`: a run's figures, in a file or on Matplotlib axes."""

import math
import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fastac.analysis.array_measures import Lacking
from fastac.analysis.learning_run import LearningRun, Source, learning_run
from fastac.analysis.measures import find
from fastac.analysis.own_measures import OwnMeasure, Wanted, several
from fastac.errors import InputError, unknown
from fastac.files import PathLike, spare
from fastac.reports import style, theory_panels
from fastac.reports.forecast import equipped
from fastac.reports.look import look_of
from fastac.reports.panels import Panel, maps, of_measure, overview, panels
from fastac.reports.style import Drawing
from fastac.reports.text import counted, criterion, number
from fastac.trace.holding import holding
from fastac.trace.reader import Trace
from fastac.trace.tables import Names, listed

_LEFT, _RIGHT, _TOP, _BOTTOM, _HEADING = 0.9, 0.2, 0.55, 0.55, 0.4
"""Margins in inches. Fixed ones draw in half the time of a layout engine's."""


def plot(
    trace: Source,
    out: PathLike | None = None,
    *,
    kind: Names | None = None,
    measure: Wanted | Sequence[Wanted] | None = None,
    ax: Axes | Sequence[Axes] | NDArray[np.object_] | None = None,
    states: str | int | Iterable[str | int] | None = None,
    axes: Names | None = None,
    at: Mapping[str, Any] | None = None,
    replica: int | str | None = None,
    model: Any = None,
    learner: Any = None,
    same_code: bool = False,
    overwrite: bool = False,
    **look: Any,
) -> Any:
    """Draw a run or a simulation, and return the Matplotlib Axes.

    It returns one Axes for a single `kind` or `measure`, and otherwise a list.

    - `out`: a .png, .svg or .pdf file to write. With neither this nor `ax`, the figure belongs to
      pyplot, so a notebook shows it.
    - `kind`: the name of a panel, such as `"J"`, `"error"` or `"policy"`, or a list of names. By
      default it draws those that answer the usual questions.
    - `measure`: a measure or a list of them, as `fastac.compare` takes them. Each gets a panel.
    - `ax`: your own Axes to draw on, one for each panel.
    - `states`: the labels of the states whose entries to draw.
    - `axes`: the one or two coordinates of the state to draw a policy along. By default they are
      those with the most values.
    - `at`: a dictionary that fixes the other coordinates. By default they take typical values.
    - `replica`: whose policy to draw. By default it is the first that has not diverged.
    - `look`: any of `size` (in inches), `font_size`, `title`, `xlabel`, `ylabel`, `xscale`,
      `yscale`, `xlim`, `ylim`, and `labels`, a dictionary of words to replace.
    """
    if out is not None:
        style.check(out, overwrite)
        spare(out, trace, model, learner)
    chosen, wanted, run = look_of(look), several(measure), learning_run(trace)
    if not isinstance(at, Mapping | None):
        raise InputError('at must be a dictionary of coordinates and values, as {"stock": 3}.')
    asked, is_fitted = listed(kind) or [], bool(chosen.size or chosen.font_size)
    with holding(run.trace), style.plain_text():
        if run.trace.is_simulation:
            if wanted or any(x is not None for x in (states, axes, at or None, replica)):
                raise InputError(
                    "a simulation's plot takes --kind. For a replica, use `fastac watch`."
                )
            plate = of_simulation(run.trace, asked)
        else:
            where = {"along": listed(axes), "at": at or {}, "replica": replica}
            code = {"model": model, "learner": learner, "same_code": same_code}
            plate = of_run(run, asked, wanted, listed(states), where, code)
        if ax is None:
            places = _filled(style.blank(out is None), run, plate, is_fitted)
        else:
            places = list(np.array(ax, object).flat)
            if len(places) != len(plate.shown):
                names = ", ".join(name.strip() for name, _ in plate.shown)
                raise InputError(f"give one Axes for each kind of plot: {names}.")
            for (_, drawing), place in zip(plate.shown, places, strict=True):
                drawing(place)
        figure = places[0].figure.figure
        chosen.apply(places, figure if ax is None else None)
        if out is not None:
            style.save(figure, out, overwrite)
    is_one = isinstance(kind, str) or not (measure is None or isinstance(measure, list | tuple))
    return places[0] if len(places) == 1 and is_one else places


class Plate(NamedTuple):
    """The panels of one figure, yet to be drawn."""

    shown: list[tuple[str, Drawing]]
    heading: list[str]
    maps: Collection[str] = ()
    """The names of those that show a policy or its values."""
    is_overview: bool = False
    """If so, it names its constants, and does not draw them."""


def of_simulation(trace: Trace, asked: Sequence[str] = ()) -> Plate:
    from fastac.reports.simulated import Simulated
    from fastac.reports.simulated_figures import drawings, usual_kinds

    offered = drawings(found := Simulated(trace))
    for name in (name for name in asked if name not in offered):
        raise unknown("plot for this trace", name, offered)
    heading = style.literal(found.heading(), 120) + "; not settled" * bool(found.warning)
    return Plate([(name, offered[name]) for name in asked or usual_kinds(found)], [heading])


def of_run(
    run: LearningRun,
    asked: list[str],
    wanted: list[OwnMeasure],
    states: list[str] | None,
    where: Mapping[str, Any],
    code: Mapping[str, Any],
) -> Plate:
    """`where` and `code` are for a `PolicyMap`."""
    is_placed = bool(where.get("along") or where.get("at")) or where.get("replica") is not None
    is_overview = not (asked or wanted or is_placed)
    if theory_panels.KINDS.keys() & asked or (code["learner"] and is_overview):
        equipped(run, **code)
    offered, drawn = panels(run, states), {}
    is_policy = not (is_overview or asked or wanted)
    if is_overview or is_policy or not offered.keys() >= {*asked}:
        drawn = maps(run, not is_overview, is_policy or "policy" in asked, **where, **code)
    offered, asked = drawn | offered, [*drawn] or ["policy"] if is_policy else asked
    for name in (name for name in asked if name not in offered):
        if name in theory_panels.KINDS:
            offered[name] = partial(theory_panels.KINDS[name], run)  # it will say why not
            continue
        try:
            offered[name] = of_measure(run, find(run, name))
        except Lacking:
            raise unknown("plot for this trace", name, sorted(offered)) from None
    shown = [(name, offered[name]) for name in (overview(run, offered) if is_overview else asked)]
    shown += [(f" {each.label}", of_measure(run, find(run, each))) for each in wanted]
    drawings: Any = [(name, partial(_draw, run, panel)) for name, panel in shown]
    return Plate(drawings, [_heading(run)] * (len(dict(shown)) > 1), [*drawn], is_overview)


def _filled(figure: Figure, run: LearningRun, plate: Plate, is_fitted: bool) -> list[Axes]:
    shown = dict(plate.shown)
    places = {name: style.dress(figure.add_subplot(label=name)) for name in shown}
    late = [name for name in shown if name in plate.maps]
    for action in range(run.pairs[1] if late and run.pairs and run.pairs[1] <= 6 else 0):
        style.colour(places[late[0]], run.key, ("action", action))  # a map takes the first ones
    constants = {}
    for name, drawing in shown.items():
        if plate.is_overview or name not in late:
            # A colour bar cannot move with its panel, so a map is first tried elsewhere.
            drawing(ax := Figure().add_subplot() if name in late else places[name])
            if plate.is_overview and (said := constant(name, ax, name in late)):
                constants[name] = style.literal(said)
    for name in [*constants][len(constants) == len(shown) :]:
        places.pop(name).remove()
    more = textwrap.wrap(f"Constant: {', '.join(constants.values())}", 90) if constants else []
    arrange([*places.values()], plate.heading + more, is_fitted)
    for name in (name for name in late if name in places):
        shown[name](places[name])
    return [*places.values()]


def constant(name: str, ax: Axes, is_map: bool) -> str | None:
    """What a panel says, if that is a constant."""
    if is_map:
        return None if (value := style.flat_value(ax)) is None else f"{name} = {value}"
    if not style.is_level(ax):
        return None
    values = {number(np.ravel(line.get_ydata())[0], 7) for line in style.curves(ax)}
    some = re.search(r"[\d,]+ of [\d,]+ entries$", ax.get_title("left"))  # others may have moved
    said = f"{name} = {values.pop()}" if len(values) == 1 else name
    return f"{said} in {some[0]}" if some else said


def arrange(places: list[Axes], heading: Sequence[str] = (), is_fitted: bool = False) -> None:
    """Size their figure, and give each panel its place. Fitted margins suit any size and font."""
    figure: Any = places[0].figure
    columns = style.columns_for(len(places))
    rows = math.ceil(len(places) / columns)
    across, down = style.PANEL
    width = max(columns * across, 0.1 * max(map(len, heading), default=0))
    height = rows * down + (_HEADING + 0.2 * len(heading[1:])) * bool(heading)
    figure.set_size_inches(width, height)
    margins = {
        "left": _LEFT / width,
        "right": 1 - _RIGHT / width,
        "bottom": _BOTTOM / height,
        "top": (rows * down - _TOP) / height,
        "wspace": (_LEFT + _RIGHT) / (across - _LEFT - _RIGHT),
        "hspace": (_TOP + _BOTTOM) / (down - _TOP - _BOTTOM),
    }
    figure.set_layout_engine("constrained" if is_fitted else None)
    grid = figure.add_gridspec(rows, columns, **({} if is_fitted else margins))
    for i, place in enumerate(places):
        place.set_subplotspec(grid[i])
    if heading:
        figure.suptitle(
            "\n".join(heading), fontsize=13, **({} if is_fitted else {"y": 1 - 0.12 / height})
        )


def _heading(run: LearningRun) -> str:
    trace = run.trace
    learner, model = (style.literal(trace.settings[k]["name"], 30) for k in ("learner", "model"))
    done = "" if trace.complete else f"{trace.steps_done:,} of "
    return (
        f"{learner} on {model}, "
        f"{criterion(trace.settings['discount'], trace.settings.get('horizon'))}: "
        f"{done}{counted(trace.steps, 'step')}{', then failed' * bool(trace.failure)}"
    )


def _draw(run: LearningRun, panel: Panel, ax: Axes) -> str:
    """Draw a panel under its title and a line on its replicas. Returns both."""
    title, curves, replicas = panel(ax)
    if ax.get_xlabel() == "step":  # the whole run, even if a curve overflows early
        ax.update_datalim([(1, 1), (max(run.trace.steps_done, 2), 1)], updatey=False)
        ax.autoscale_view()
        style.fit_growth(ax)
    total, diverged = run.trace.replicas, int((run.trace.diverged_at >= 0).sum())
    note = curves
    if replicas is not None:
        note += f" of {'the first ' * (replicas < total)}{replicas:,} replicas"
        note = "one replica" if total == 1 else note
    note = "; ".join(filter(None, [note, f"{diverged:,} diverged" * bool(diverged)]))
    if ax.get_xlabel() == "step" and style.mark_overflow(ax):
        note += "; ×: overflow"
    return style.entitle(ax, title, note)
