"""The look that all of fastac's figures share."""

import colorsys
import itertools
import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from weakref import WeakKeyDictionary

import matplotlib
import numpy as np
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from fastac.analysis.statistics import quantiles
from fastac.errors import InputError
from fastac.files import Destination, PathLike, writing
from fastac.reports.text import printable

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for yellow."""
INK = "#3B4453"
"""For a panel's only curve, which its axis names."""
_MORE = ("#882255", "#999933", "#332288", "#44AA99", "#8C564B", "#AA4499", "#117733", "#EE6677")
"""Most are Paul Tol's."""
DASHES = ("-", "--", "-.", ":")
"""For curves beyond the palette."""
MARKERS = "os^Dv<>P"
"""To tell curves apart without colour."""
REFERENCE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
"""An exact value or a bound."""
HEAT = "cividis"
BAND = "median and middle 80%"
"""What `band` shows, for a caption or a legend."""
NOTE = "fastac-note"
"""The id of the line under a panel's title."""
FORMATS = ("png", "svg", "pdf")
PANEL = 5.0, 3.6
"""Inches."""
LARGEST = 1e150
"""Matplotlib's margins and ticks overflow not far above this."""
Drawing = Callable[[Axes], str]
"""Draws a panel, and returns its description."""

_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "fastac", "pdf.fonttype": 42}
_OPTIONS: Any = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # twice as fast as the usual 6
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
_MEANINGS: WeakKeyDictionary[Any, dict[Hashable, str]] = WeakKeyDictionary()
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def literal(text: object, most: int = 60) -> str:
    """A user's text, such that Matplotlib neither reads it as mathematics nor hides it."""
    shown = printable(text)
    if len(shown) > most:
        shown = f"{shown[: most // 2]}…{shown[1 - most // 2 :]}"
    # A legend skips labels that start with an underscore.
    return "\u200b" * shown.startswith("_") + shown.replace("$", r"\$")


def dress(ax: Axes) -> Axes:
    """Give empty axes the palette and a light grid."""
    ax.set_prop_cycle(
        color=PALETTE * len(DASHES), linestyle=[dash for dash in DASHES for _ in PALETTE]
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.8)
    ax.set_axisbelow(True)
    return ax


def colour(ax: Axes, owner: Hashable, meaning: Hashable = None) -> str:
    """The same for one meaning in all of a figure, and never that of another.

    `owner` tells apart runs that share a figure. A panel's only curve needs no meaning.
    """
    known = _MEANINGS.setdefault(ax.figure.figure, {})
    if (owner, meaning) not in known:
        choices = itertools.chain([INK] * (meaning is None), PALETTE[:6], _MORE, _hues())
        known[owner, meaning] = next(c for c in choices if c not in known.values())
    return known[owner, meaning]


def _hues() -> Iterator[str]:
    """Each turns from the last by the golden angle."""
    for i in itertools.count():
        yield colors.to_hex(colorsys.hls_to_rgb(0.618034 * i % 1, 0.3 + 0.414214 * i % 0.3, 0.7))


def plain_text() -> Any:
    """A context in which no setting of the user's sends labels to LaTeX."""
    return matplotlib.rc_context({"text.usetex": False, "text.parse_math": True})


def blank(managed: bool = False) -> Figure:
    """Only a `managed` one is known to pyplot, which shows it and keeps it alive."""
    if not managed:
        return Figure()
    from matplotlib import pyplot

    return pyplot.figure()


def columns_for(panels: int) -> int:
    return min(math.ceil(math.sqrt(panels)), 3)


def figure(
    panels: int = 1, columns: int | None = None, size: tuple[float, float] = PANEL
) -> tuple[Figure, list[Axes]]:
    """A figure of dressed panels, each `size` inches."""
    columns = columns or columns_for(panels)
    rows = math.ceil(panels / columns)
    made = Figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return made, [dress(made.add_subplot(rows, columns, i + 1)) for i in range(panels)]


def logarithmic(ax: Axes, which: str = "x") -> None:
    """Make "x", "y" or "xy" logarithmic. Plain text labels draw much faster than mathematics."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        axis.set_major_locator(_Decades())
        axis.set_major_formatter(_power)
        axis.set_minor_locator(ticker.NullLocator())


class _Decades(ticker.LogLocator):
    """Powers of ten, and steps between them where the range is too short to hold three."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        decades = abs(math.log10(vmax) - math.log10(vmin)) if min(vmin, vmax) > 0 else math.inf
        if decades < 0.9:
            return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        self.set_params(subs=(1, 2, 5) if decades < 2.5 else (1,), numticks=9)
        return super().tick_values(vmin, vmax)

    def nonsingular(self, vmin: float, vmax: float) -> tuple[float, float]:
        """Matplotlib's own finds no room about a value that is a rounding off a power of ten."""
        level = 0 < vmin < math.inf and math.isclose(vmin, vmax)
        return (vmin / 3, vmax * 3) if level else super().nonsingular(vmin, vmax)


def curves(ax: Axes) -> list[Line2D]:
    """The lines that show data, and not a reference."""
    drawn = (line for line in ax.lines if line.get_transform() is ax.transData)
    return [line for line in drawn if (line.get_color(), line.get_linestyle()) != ("black", "--")]


def rescale(ax: Axes, name: str, is_log: bool) -> None:
    """Of curves that are drawn. With values at or below 0, a logarithmic y is linear about 0."""
    axis = getattr(ax, f"{name}axis")
    if isinstance(axis.get_major_locator(), ticker.FixedLocator):
        return  # its ticks are words
    values = np.concatenate([[], *(getattr(line, f"get_{name}data")() for line in curves(ax))])
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not is_log:
        ax.set(**{f"{name}scale": "linear"})
    elif not len(sizes):
        return
    elif (values < 0).any() or (name == "y" and (values == 0).any()):
        low, high = np.log10([sizes.min(), sizes.max()])
        least = 10.0 ** math.floor(max(low, min(high - 3, 0)))
        decades = max(high - math.log10(least), 1)
        getattr(ax, f"set_{name}scale")("symlog", linthresh=least, linscale=decades / 8)
        axis.get_major_locator().set_params(numticks=8)
        axis.set_major_formatter(_power)
        axis.set_minor_locator(ticker.NullLocator())
    else:
        logarithmic(ax, name)
    ax.autoscale(axis=name)  # type: ignore[arg-type]


def fit_growth(ax: Axes) -> None:
    """Make y logarithmic if a curve against the steps is still multiplying as it ends."""
    if ax.get_xscale() == "log" and ax.get_yscale() == "linear" and any(map(_grows, curves(ax))):
        rescale(ax, "y", True)


def _grows(line: Line2D) -> bool:
    """By much in its last decade, or steadily in its last three."""
    x, y = (np.asarray(data, float) for data in line.get_data())
    x, y = x[np.isfinite(y) & (y != 0)], np.abs(y[np.isfinite(y) & (y != 0)])
    if len(x) < 2:
        return False
    ends = np.searchsorted(x, x[-1] / np.array([1000, 100, 10])).clip(max=len(x) - 2)
    peaks = np.maximum.accumulate(y)[[*ends, -1]]
    factors = peaks[1:] / peaks[:-1]
    return bool(y[-1] > peaks[-1] / 3 and (factors[-1] > 100 or factors.min() > 2.5))


def mark_overflow(ax: Axes) -> bool:
    """Put a cross at the top where each curve becomes too large to draw. Whether any does."""
    ended = [line for line in curves(ax) if np.isnan(np.ravel(line.get_ydata())[-1:]).any()]
    for line in ended:
        x, y = (np.asarray(data, float) for data in line.get_data())
        at = x[np.flatnonzero(np.r_[True, np.isfinite(y)])[-1]]
        ax.plot(at, 0.97, "x", color=line.get_color(), transform=ax.get_xaxis_transform())
    return bool(ended)


def is_level(ax: Axes) -> bool:
    """Whether each curve, and each band about one, is a constant."""
    lines = [np.asarray(line.get_ydata(), float) for line in curves(ax)]
    if not lines or min(map(len, lines)) < 2:
        return False
    bands = [np.asarray(p.vertices)[:, 1] for shaded in ax.collections for p in shaded.get_paths()]
    bands = [y[~np.isnan(y)] for y in bands if not np.isnan(y).all()]
    return all(np.allclose(y, y[0], 1e-12, 0) for y in lines) and all(
        (np.isclose(y, y.min(), 1e-12, 0) | np.isclose(y, y.max(), 1e-12, 0)).all() for y in bands
    )


def flat_value(ax: Axes) -> str | None:
    """What a map, or a function of the state, is everywhere, if it is all one."""
    shown: Any = [*(image.get_array() for image in ax.images), *(c.get_ydata() for c in curves(ax))]
    values = np.concatenate([[], *(np.ma.masked_invalid(each).compressed() for each in shown)])
    if len(values) < 2 or values.min() < values.max():
        return None
    bar = ax.images[0].colorbar if ax.images else None
    words = (bar.ax if bar else ax).yaxis.get_major_formatter()
    is_named = isinstance(words, ticker.FuncFormatter)
    return words(values[0]).replace(r"\$", "$") if is_named else f"{values[0]:.4g}"


def _power(value: float, _: object) -> str:
    if value < 0:
        return f"−{_power(-value, _)}"
    if 0.001 <= value < 10_000 or value == 0:
        return f"{value:g}"
    digits, exponent = f"{value:.4e}".split("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}×"
    return f"{factor}10{str(int(exponent)).translate(_RAISED)}"


def drawable(values: ArrayLike) -> Any:
    """With NaN, which leaves a gap, for what is too large to draw."""
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def band(
    ax: Axes, steps: ArrayLike, values: ArrayLike, label: str | None = None, **line: Any
) -> Line2D:
    """Draw the median of values[row, replica], and shade from its 10% to its 90% quantile.

    `label` is drawn as given: pass users' text through `literal`. `line` goes to `ax.plot`.
    """
    x, (low, middle, high) = np.asarray(steps), drawable(quantiles(values, [0.1, 0.5, 0.9]))
    if ax.get_xscale() == "log":
        x, low, middle, high = (a[x > 0] for a in (x, low, middle, high))
    return ribbon(ax, x, middle, low, high, label=label, **line)


def ribbon(ax: Axes, x: Any, middle: Any, low: Any, high: Any, **line: Any) -> Line2D:
    """A curve, shaded from `low` to `high`."""
    alone: Any = {"marker": "o"} if len(x) == 1 else {}
    (curve,) = ax.plot(x, middle, **({"linewidth": 1.5} | alone | line))
    ax.fill_between(x, low, high, color=curve.get_color(), alpha=0.2, linewidth=6 * bool(alone))
    return curve


def legend(ax: Axes, **options: Any) -> None:
    """A small legend, if anything is labelled."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(**({"fontsize": 8, "title_fontsize": 8, "edgecolor": "0.9"} | options))


def entitle(ax: Axes, title: str, note: str) -> str:
    """Give a panel its title, a line beneath that, and a legend. Returns its description."""
    ax.set_title(title, loc="left", fontsize=11, y=1, pad=16)
    place: Any = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(note, (0, 1), (0, 4), fontsize=8, color="0.3", gid=NOTE, **place)
    if ax.get_legend() is None:
        legend(ax)
    return f"{title}: {note}"


def _format(path: PathLike) -> str:
    """The format that a path's suffix names."""
    if (kind := Path(path).suffix.lower()[1:]) not in FORMATS:
        raise InputError(f"cannot write {path}: a figure's name must end in .png, .svg or .pdf.")
    return kind


def check(path: PathLike, overwrite: bool) -> None:
    """Refuse what `save` would. Call it before slow work."""
    _format(path)
    Destination(path, overwrite).check()


def render(drawn: Figure, target: Path | IO[Any], kind: str) -> None:
    """The same figure gives the same bytes, and text stays text that an editor can change."""
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        if kind == "svg":  # the viewer's fonts will draw it
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        drawn.savefig(target, format=kind, dpi=150, **_OPTIONS[kind])


def save(drawn: Figure, path: PathLike, overwrite: bool = False) -> None:
    """Write a PNG, SVG or PDF, by its suffix: whole or not at all."""
    kind = _format(path)
    with writing(path, overwrite) as draft:
        render(drawn, draft, kind)
