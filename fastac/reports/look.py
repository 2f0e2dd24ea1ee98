"""What a user may set of a figure: its size, its words and its scales."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from fastac.errors import InputError
from fastac.language.parameters import Parameters, changed, choice, parameter, real, reals
from fastac.reports import style
from fastac.reports.style import literal
from fastac.reports.text import printable

_USUAL_FONT = 10
_LONGEST = 300


def _pair(given: Any) -> tuple[float, ...]:
    if len(pair := reals(given)) != 2:
        raise ValueError("must be two numbers, with a comma between them")
    return pair


def _size(given: Any) -> tuple[float, ...]:
    size = _pair(re.sub("[x×]", ",", given) if isinstance(given, str) else given)
    if min(size) < 1.5 or max(size) > 50:
        raise ValueError("must be a width and a height in inches, from 1.5 to 50")
    return size


def _limits(given: Any) -> tuple[float, ...]:
    low, high = _pair(given)
    if not -style.LARGEST < low < high < style.LARGEST:
        raise ValueError(f"must be a lower number and a higher, within ±{style.LARGEST:g}")
    return low, high


def _label(given: Any) -> str:
    """What is typed as a label may have mathematics between pairs of $, as in Matplotlib."""
    if len(text := str(given)) > _LONGEST:
        raise ValueError(f"must have at most {_LONGEST} characters")
    if not is_math_text(text := printable(text)):
        return re.sub(r"(?<!\\)\$", r"\\$", text)
    try:
        MathTextParser("path").parse(text)
    except (ValueError, RecursionError):
        raise ValueError(
            r"Matplotlib cannot read its mathematics. For a plain $, write \$"
        ) from None
    return text


def _renamings(given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping) or "" in given:
        raise ValueError('must give a new text for each old one, as {"step": "k"}')
    return {str(old): _label(new) for old, new in given.items()}


class Look(Parameters):
    """An axis's label, limits and scale go to the first panel of curves, and to those that have
    the same quantity on that axis. `yscale` goes to all."""

    size: tuple[float, float] | None = parameter(None, "of the whole figure, in inches", _size)
    font_size: float | None = parameter(None, "of the axes' labels, in points", real(4, 40))
    title: str | None = parameter(None, "above the figure; empty for none", _label)
    xlabel: str | None = parameter(None, "", _label)
    ylabel: str | None = parameter(None, "", _label)
    xscale: str | None = parameter(None, "", choice("linear", "log"))
    yscale: str | None = parameter(None, "", choice("linear", "log"))
    xlim: tuple[float, float] | None = parameter(None, "", _limits)
    ylim: tuple[float, float] | None = parameter(None, "", _limits)
    labels: dict[str, str] | None = parameter(None, "words to replace, anywhere", _renamings)

    def apply(self, panels: Sequence[Axes], figure: Figure | None) -> None:
        """`figure` is None if it is the user's, of which only the panels may change."""
        curves = [ax for ax in panels if not ax.images] or panels
        for name in "xy":
            first = getattr(curves[0], f"get_{name}label")()
            for ax in curves:
                self._axis(ax, name, getattr(ax, f"get_{name}label")() == first)
        if self.title is not None:
            self._entitle(self.title, panels, figure)
        everything = figure.axes if figure else panels
        texts = [text for ax in everything for text in _texts(ax)] + [
            *(figure.texts if figure else ())
        ]
        if self.labels:
            _rename(self.labels, texts, everything)
        if self.font_size:
            ticks = (axis for ax in everything for axis in (ax.xaxis, ax.yaxis))
            for axis in ticks:
                axis.set_tick_params(labelsize=0.9 * self.font_size)
            for text in texts:
                text.set_fontsize(float(text.get_fontsize()) * self.font_size / _USUAL_FONT)
        if figure and self.size:
            figure.set_size_inches(self.size)

    def _axis(self, ax: Axes, name: str, is_meant: bool) -> None:
        label, scale, limits = (getattr(self, name + part) for part in ("label", "scale", "lim"))
        if scale and (is_meant or name == "y"):
            style.rescale(ax, name, scale == "log")
        if is_meant and label is not None:
            ax.set(**{f"{name}label": label})
        if is_meant and limits:
            if limits[0] <= 0 and getattr(ax, f"get_{name}scale")() == "log":
                raise InputError(
                    f"{name}lim must be above 0 on a log axis. Or give --{name}scale linear."
                )
            ax.set(**{f"{name}lim": limits})

    def _entitle(self, title: str, panels: Sequence[Axes], figure: Figure | None) -> None:
        if figure and len(panels) > 1:
            figure.suptitle(title, fontsize=13)
            return
        panels[0].set_title("")
        panels[0].set_title(title, loc="left", fontsize=11)
        for note in [note for note in panels[0].texts if note.get_gid() == style.NOTE]:
            note.remove()


def look_of(given: Mapping[str, Any]) -> Look:
    return changed(Look(), {name: value for name, value in given.items() if value is not None})


def _texts(ax: Axes) -> list[Text]:
    """All but those of the ticks."""
    legend = ax.get_legend()
    inside = [*legend.get_texts(), legend.get_title()] if legend else []
    titles = [child for child in ax.get_children() if isinstance(child, Text)]
    return [*titles, ax.xaxis.label, ax.yaxis.label, *inside]


def _rename(labels: Mapping[str, str], texts: list[Text], axes: Sequence[Axes]) -> None:
    """Whole words only, and all at once, so that two names can change places."""
    new = {literal(old, _LONGEST): text for old, text in labels.items()}
    either = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    pattern, unused = re.compile(rf"(?<![\w.])({either})(?!\.?\w)"), dict.fromkeys(new)

    def renamed(text: str) -> str:
        for old in pattern.findall(text):
            unused.pop(old, None)
        return pattern.sub(lambda found: new[found[0]], text)

    for text in texts:
        text.set_text(renamed(text.get_text()))
    for axis in (axis for ax in axes for axis in (ax.xaxis, ax.yaxis)):
        if isinstance(axis.get_major_locator(), ticker.FixedLocator):
            words = [renamed(tick.get_text()) for tick in axis.get_ticklabels()]
            axis.set_ticks(np.array(axis.get_majorticklocs()), words)
    for old in unused:
        raise InputError(f'the figure has no "{old}" to give another label.')
