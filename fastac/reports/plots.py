"""`fastac plot`: a run's figures, in a file or on Matplotlib axes."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fastac.analysis.array_measures import Lacking
from fastac.analysis.learning_run import LearningRun, Source, learning_run
from fastac.analysis.measures import find
from fastac.analysis.own_measures import Wanted, several
from fastac.errors import InputError, unknown
from fastac.files import PathLike, spare
from fastac.reports import style, theory_panels
from fastac.reports.forecast import equipped
from fastac.reports.look import Look, look_of
from fastac.reports.panels import Panel, of_measure, overview, panels
from fastac.reports.policy_map import PolicyMap
from fastac.reports.simulated import Simulated
from fastac.reports.simulated_figures import drawings, usual_kinds
from fastac.reports.text import counted, criterion, number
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
    """Draw a run, and return the Axes: one for a single `kind` or `measure`, otherwise a list.

    out      a .png, .svg or .pdf file to write. With neither this nor `ax`, the figure is pyplot's.
    kind     which panels; by default those that answer the usual questions
    measure  one or a list, each as `fastac.compare` takes it, for a panel each
    ax       Axes to draw on, one for each kind
    states   labels of the states whose entries to draw
    axes     the one or two coordinates to draw a policy along; by default the longest
    at       values for the other coordinates, by name; by default typical ones
    replica  whose policy to draw; by default the first that is sound
    model, learner   the user's own code, for the policy or the ODE of a learner of their own
    look     size, font_size, title, xlabel, ylabel, xscale, yscale, xlim, ylim, and `labels`, a
             dictionary of words to replace
    """
    if out is not None:
        style.check(out, overwrite)
        spare(out, trace, model, learner)
    chosen, wanted, run = look_of(look), several(measure), learning_run(trace)
    if run.trace.is_simulation:
        if wanted or any(x is not None for x in (states, axes, at or None, replica)):
            raise InputError("a simulation's plot takes --kind. For a replica, use `fastac watch`.")
        drawn = _of_simulation(Simulated(run.trace), listed(kind), ax, out, overwrite, chosen)
        return drawn[0] if len(drawn) == 1 and isinstance(kind, str) else drawn
    if not isinstance(at, Mapping | None):
        raise InputError('at must be a dictionary of coordinates and values, as {"stock": 3}.')
    policy = PolicyMap(run, listed(axes), at or {}, replica, model, learner, same_code)
    asked = listed(kind) or []
    if theory_panels.KINDS.keys() & asked or (
        learner and not (asked or wanted or policy.is_asked_for)
    ):
        equipped(run, model, learner, same_code)
    offered = panels(run, listed(states), policy)
    for name in asked:
        if name == "policy" and name not in offered:
            policy.learned  # noqa: B018  It says why not.
        if name in theory_panels.KINDS and name not in offered:
            offered[name] = partial(theory_panels.KINDS[name], run)  # it will say why not
        if name not in offered:
            try:
                offered[name] = of_measure(run, find(run, name))
            except Lacking:
                raise unknown("plot for this trace", name, sorted(offered)) from None
    is_overview = not (asked or wanted)
    shown = [(n, offered[n]) for n in (overview(run, policy, offered) if is_overview else asked)]
    shown += [(f" {each.label}", of_measure(run, find(run, each))) for each in wanted]
    places = [] if ax is None else list(np.array(ax, object).flat)
    if ax is not None and len(places) != len(shown):
        names = ", ".join(name.strip() for name, _ in shown)
        raise InputError(f"give one Axes for each kind of plot: {names}.")

    with plain_text():
        if ax is None:
            maps = [name for name, _ in shown if name in policy.panels()]
            is_overview &= not policy.is_asked_for
            places = _filled(blank(out is None), run, dict(shown), maps, is_overview, chosen)
        else:
            for (_, panel), place in zip(shown, places, strict=True):
                draw(run, panel, place)
        figure = places[0].figure.figure
        chosen.apply(places, figure if ax is None else None)
        if out is not None:
            style.save(figure, out, overwrite)
    is_one = isinstance(kind, str) or not (measure is None or isinstance(measure, list | tuple))
    return places[0] if len(places) == 1 and is_one else places


def _of_simulation(
    found: Simulated, kinds: Any, ax: Any, out: PathLike | None, overwrite: bool, look: Look
) -> list[Axes]:
    offered, kinds = drawings(found), kinds or usual_kinds(found)
    for name in (name for name in kinds if name not in offered):
        raise unknown("plot for this trace", name, offered)
    places = [] if ax is None else list(np.array(ax, object).flat)
    if ax is not None and len(places) != len(kinds):
        raise InputError(f"give one Axes for each kind of plot: {', '.join(kinds)}.")
    with plain_text():
        if ax is None:
            figure = blank(out is None)
            places = [style.dress(figure.add_subplot(label=str(i))) for i in range(len(kinds))]
            heading = style.literal(found.heading(), 120) + "; not settled" * bool(found.warning)
            arrange(places, [heading], is_fitted=bool(look.size or look.font_size))
        for name, place in zip(kinds, places, strict=True):
            offered[name](place)
        look.apply(places, places[0].figure.figure if ax is None else None)
        if out is not None:
            style.save(places[0].figure.figure, out, overwrite)
    return places


def plain_text() -> Any:
    """A context in which no setting of the user's sends labels to LaTeX."""
    return matplotlib.rc_context({"text.usetex": False, "text.parse_math": True})


def blank(managed: bool = False) -> Figure:
    if not managed:
        return Figure()
    from matplotlib import pyplot

    return pyplot.figure()


def _filled(
    figure: Figure,
    run: LearningRun,
    shown: dict[str, Panel],
    maps: list[str],
    is_overview: bool,
    look: Look,
) -> list[Axes]:
    """An overview names its constants, and does not draw them."""
    places = {name: style.dress(figure.add_subplot(label=name)) for name in shown}
    for action in range(run.pairs[1] if maps and run.pairs and run.pairs[1] <= 6 else 0):
        style.colour(places[maps[0]], run.key, ("action", action))  # a map takes the first ones
    constants = {}
    for name, panel in shown.items():
        if is_overview or name not in maps:
            # A colour bar cannot move with its panel, so a map is first tried elsewhere.
            draw(run, panel, ax := Figure().add_subplot() if name in maps else places[name])
            if is_overview and (said := constant(name, ax, name in maps)):
                constants[name] = style.literal(said)
    for name in [*constants][len(constants) == len(shown) :]:
        places.pop(name).remove()
    heading = [_heading(run)] * (len(shown) > 1)
    heading += textwrap.wrap(f"Constant: {', '.join(constants.values())}", 90) if constants else []
    arrange([*places.values()], heading, is_fitted=bool(look.size or look.font_size))
    for name in (name for name in maps if name in places):
        draw(run, shown[name], places[name])
    return [*places.values()]


def constant(name: str, ax: Axes, is_map: bool) -> str | None:
    """What a panel says, if that is a constant."""
    if is_map:
        return None if (value := style.flat_value(ax)) is None else f"{name} = {value}"
    if not style.is_level(ax):
        return None
    values = {number(np.ravel(line.get_ydata())[0], 7) for line in style.curves(ax)}
    return f"{name} = {values.pop()}" if len(values) == 1 else name


def arrange(places: list[Axes], heading: Sequence[str] = (), is_fitted: bool = False) -> None:
    """Size their figure, and give each panel its place. Fitted margins suit any size and font."""
    figure: Any = places[0].figure
    columns = min(math.ceil(math.sqrt(len(places))), 3)
    rows = math.ceil(len(places) / columns)
    across, down = style.PANEL
    width, height = (
        columns * across,
        rows * down + (_HEADING + 0.2 * len(heading[1:])) * bool(heading),
    )
    width = max(width, 0.1 * max(map(len, heading), default=0))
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


def draw(run: LearningRun, panel: Panel, ax: Axes) -> str:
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
    ax.set_title(title, loc="left", fontsize=11, y=1, pad=16)
    place: Any = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(note, (0, 1), (0, 4), fontsize=8, color="0.3", gid=style.NOTE, **place)
    if ax.get_legend() is None:
        style.legend(ax)
    return f"{title}: {note}"
