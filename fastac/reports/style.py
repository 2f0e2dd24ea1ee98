"""The look that all of fastac's figures share. Nothing here touches pyplot."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib import ticker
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
DASHES = ("-", "--", "-.", ":")
"""For curves beyond the palette."""
MARKERS = "os^Dv<>P"
"""To tell curves apart without colour."""
REFERENCE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
"""An exact value or a bound."""
HEAT = "cividis"
BAND = "median and middle 80%"
"""What `band` shows, for a caption or a legend."""
FORMATS = ("png", "svg", "pdf")
PANEL = 5.0, 3.6
"""Inches."""
LARGEST = 1e150
"""Matplotlib's margins and ticks overflow not far above this."""

_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "fastac", "pdf.fonttype": 42}
_UNDATED: Any = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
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


def figure(
    panels: int = 1, columns: int | None = None, size: tuple[float, float] = PANEL
) -> tuple[Figure, list[Axes]]:
    """A figure of dressed panels, each `size` inches."""
    columns = columns or min(math.ceil(math.sqrt(panels)), 3)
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


def _power(value: float, _: object) -> str:
    if 0.001 <= value < 10_000 or value <= 0:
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
        drawn.savefig(target, format=kind, dpi=150, metadata=_UNDATED[kind])


def save(drawn: Figure, path: PathLike, overwrite: bool = False) -> None:
    """Write a PNG, SVG or PDF, by its suffix: whole or not at all."""
    kind = _format(path)
    with writing(path, overwrite) as draft:
        render(drawn, draft, kind)
