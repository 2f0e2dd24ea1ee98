"""The plots of one replica's policy and values, over one or two coordinates of the state."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from fastac.analysis.learning_run import LearningRun
from fastac.engine.play.learned import Learned, has_values, needs_code
from fastac.engine.settings import spaces
from fastac.errors import InputError, unknown
from fastac.language.parameters import checked, count, real
from fastac.language.spaces import Box, MultiDiscrete
from fastac.models.coordinates import Coordinate, coordinates, has_coordinates, members
from fastac.models.mdp import quoted
from fastac.reports import style
from fastac.reports.style import PALETTE, literal

BOX_POINTS, MOST_POINTS, MOST_ALONG_ONE = 64, 200, 3000


@dataclass(frozen=True, eq=False)
class PolicyMap:
    """Nothing is read or compiled until a panel is drawn."""

    run: LearningRun
    along: list[str] | None = None
    at: Mapping[str, Any] = field(default_factory=dict)
    replica: int | str | None = None
    model: Any = None
    learner: Any = None
    same_code: bool = False

    def panels(self) -> dict[str, Callable[[Axes], tuple[str, str, None]]]:
        trace = self.run.trace
        if (trace.diverged_at >= 0).all() or (needs_code(trace) and not self.learner):
            return {}
        actions, found = trace.settings["model"]["actions"], {"policy": partial(self._policy, 0)}
        for i in range(1, len(actions["low"]) if isinstance(actions, dict) else 0):
            found[f"policy_{i}"] = partial(self._policy, i)
        return found | ({"policy_values": partial(self._values)} if has_values(self.run) else {})

    @property
    def is_telling(self) -> bool:
        """Whether it belongs in an overview: states have coordinates, and not just the period."""
        return has_coordinates(spaces(self.run.trace)[0])

    @cached_property
    def learned(self) -> Learned:
        trace = self.run.trace
        given = int((trace.diverged_at < 0).argmax()) if self.replica is None else self.replica
        replica = checked("replica", count(0, trace.replicas - 1), given)
        return Learned(
            self.run, replica, self.model or None, self.learner or None, self.same_code, 0
        )

    @cached_property
    def _slice(self) -> "_Slice":
        return _Slice(self.learned, self.along, self.at)

    def _policy(self, dimension: int, ax: Axes) -> tuple[str, str, None]:
        learned, view = self.learned, self._slice
        actions, axes = learned.usual(view.states), coordinates(learned.actions, "action", 2)
        if isinstance(learned.actions, Box):
            view.draw(ax, actions[:, dimension], axes[dimension].name)
        else:
            view.draw(ax, actions, "action", learned.actions.labels)
        is_random = learned.chances is not None or learned.drew
        usual = ", mean action" if isinstance(learned.actions, Box) else ", likeliest action"
        return f"Policy of replica {learned.replica}{usual * is_random}", view.note, None

    def _values(self, ax: Axes) -> tuple[str, str, None]:
        name = "relative value" if self.run.average else "value"
        self._slice.draw(ax, self.learned.values(self._slice.states), name)
        return f"Values of replica {self.learned.replica}", self._slice.note, None


class _Slice:
    """The states that vary along one or two axes, with the others fixed."""

    def __init__(self, learned: Learned, along: list[str] | None, at: Mapping[str, Any]) -> None:
        self.learned, space = learned, learned.states
        across = int(learned.coverage.across) if learned.coverage and isinstance(space, Box) else 0
        axes = coordinates(space, "state", max(across, BOX_POINTS), bool(learned.run.horizon))
        names = [axis.name for axis in axes]
        for name in (*(along or ()), *at):
            if name not in names:
                raise unknown("coordinate", name, names)
        free = [name for name in names if name not in at]
        if not free or len(along or "x") > 2 or not {*(along or ())} <= {*free}:
            raise InputError(
                "a policy is drawn along one or two coordinates that --at leaves free."
            )
        longest = sorted(free, key=lambda name: -len(axes[names.index(name)].values))[:2]
        drawn = [names.index(name) for name in along or sorted(longest, key=names.index)]
        places: list[Any] = self._typical(axes, drawn, at)
        self.fixed = [
            (a.name, a.values[p])
            for i, (a, p) in enumerate(zip(axes, places, strict=True))
            if i not in drawn
        ]

        most = MOST_POINTS if len(drawn) == 2 else MOST_ALONG_ONE
        shown = [np.arange(0, n := len(axes[i].values), -(-n // most)) for i in drawn]
        self.axes = [(axes[i], some) for i, some in zip(drawn, shown, strict=True)]
        for i, mesh in zip(drawn, np.meshgrid(*shown), strict=True):
            places[i] = mesh.ravel()
        everywhere = members(space, axes, places)
        self.live = learned.live(everywhere)
        if not self.live.any():
            raise InputError("every state there is terminal. Fix the others elsewhere, with --at.")
        self.states = everywhere[self.live]
        self.unmarked = np.zeros(len(self.states), bool)
        if learned.mark:
            self.unmarked = ~learned.marked(self.states)

    def _typical(
        self, axes: list[Coordinate], drawn: list[int], at: Mapping[str, Any]
    ) -> list[int]:
        """A place along each axis: as given, or else where the learner has mostly been.

        A value in a Box takes the place of the first on its axis.
        """
        learned, places = self.learned, [len(axis.values) // 2 for axis in axes]
        is_box, given = isinstance(learned.states, Box), {}
        if is_box:
            places = [0] * len(axes)
            middle = (learned.states.low + learned.states.high) / 2  # type: ignore[union-attr]
            for i, x in enumerate(middle if learned.centre is None else learned.centre):
                if i not in drawn:
                    x = checked(axes[i].name, real(), at.get(axes[i].name, float(f"{x:.3g}")))
                    axes[i] = axes[i]._replace(values=np.array([x]))
            return places
        for i, (name, values) in enumerate(axes):
            if name in at:
                if not (same := values.astype(str) == str(at[name])).any():
                    raise InputError(f"{name} has no value {quoted(at[name])}.")
                given[i] = int(same.argmax())
        if learned.traffic is not None:
            counts = learned.traffic.reshape([len(axis.values) for axis in axes])
            counts = counts.sum(axis=tuple(drawn), keepdims=True)
            kept = {i: slice(place, place + 1) for i, place in given.items()}
            counts = counts[*(kept.get(i, slice(None)) for i in range(len(axes)))]
            places = [*map(int, np.unravel_index(counts.argmax(), counts.shape))]
        elif learned.centre is not None and isinstance(learned.states, MultiDiscrete):
            top = np.subtract(learned.states.sizes, 1)
            places = np.clip(learned.centre.round(), 0, top).astype(int).tolist()
        return [given.get(i, place) for i, place in enumerate(places)]

    @property
    def note(self) -> str:
        """As much as fits above a panel."""
        pale = {"seen": "pale: never seen", "changed": "pale: nothing learned", None: ""}
        values = [literal(_shown(value), 12) for _, value in self.fixed]
        names = (literal(name, 16) for name, _ in self.fixed)
        fixed = ", ".join(map("{} = {}".format, names, values))
        if len(fixed) > 32:
            fixed = textwrap.shorten(f"the rest at {', '.join(values)}", 34, placeholder=" …")
        return "; ".join(filter(None, [fixed, pale[self.learned.mark] * bool(self.unmarked.any())]))

    def _spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """[y, x] or [x], with NaN where there is no action."""
        whole = np.full(len(self.live), np.nan)
        whole[self.live] = style.drawable(values)
        return whole.reshape([len(some) for _, some in reversed(self.axes)])

    def draw(self, ax: Axes, values: NDArray[Any], name: str, labels: Any = None) -> None:
        """With `labels`, the values are positions among them."""
        where = [
            _ticks(own, *axis) for own, axis in zip((ax.xaxis, ax.yaxis), self.axes, strict=False)
        ]
        if len(where) == 2:
            self._image(ax, where, values, name, labels)
            return
        look: Any = {"color": style.INK, "linestyle": "-"}
        if not isinstance(self.learned.states, Box):
            size = 4 if len(values) < 200 else 2
            look |= {"linestyle": "none", "marker": "o", "markersize": size}
        pale = self.unmarked
        ax.plot(where[0], self._spread(np.where(pale, np.nan, values)), **look)
        ax.plot(where[0], self._spread(np.where(pale, values, np.nan)), alpha=0.25, **look)
        ax.set_ylabel(literal(name))
        if labels is not None:
            _label(ax.yaxis, labels)
            ax.set_ylim(values.min() - 0.5, values.max() + 0.5)

    def _image(self, ax: Axes, where: Any, values: NDArray[Any], name: str, labels: Any) -> None:
        look: Any = {"cmap": style.HEAT}
        if labels is not None:
            are_kinds = labels.dtype == object and len(labels) <= len(PALETTE)
            colours = colormaps[style.HEAT].resampled(min(len(labels), 256))
            look = {"vmin": -0.5, "vmax": len(labels) - 0.5}
            look["cmap"] = ListedColormap(PALETTE[: len(labels)]) if are_kinds else colours
        elif (known := values[~self.unmarked]).size and np.isfinite(known).all():
            look |= {"vmin": known.min(), "vmax": known.max()}  # a guess must not set the scale
        halves = [(x[1] - x[0]) / 2 if len(x) > 1 else 0.5 for x in where]
        extent: Any = [
            end
            for x, half in zip(where, halves, strict=True)
            for end in (x[0] - half, x[-1] + half)
        ]
        alpha = np.nan_to_num(self._spread(np.where(self.unmarked, 0.2, 1.0)))
        place: Any = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
        image = ax.imshow(self._spread(values), alpha=alpha, extent=extent, **place, **look)
        ax.grid(False)
        bar = ax.figure.colorbar(image, ax=ax, fraction=0.16, aspect=18, pad=0.03)
        bar.ax.set_title(literal(name, 14), fontsize=8, loc="left")
        bar.ax.tick_params(labelsize=8)
        if labels is not None:
            _label(bar.ax.yaxis, labels, 9)


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _ticks(own: Any, axis: Coordinate, some: NDArray[Any]) -> NDArray[Any]:
    """Set up one of Matplotlib's axes. Returns where on it the places `some` lie."""
    own.set_label_text(literal(axis.name))
    if axis.values.dtype.kind == "f":
        return axis.values[some]
    _label(own, axis.values)
    return some


def _label(own: Any, labels: NDArray[Any], most: int = 12) -> None:
    def text(x: float, _: object) -> str:
        return literal(labels[int(x)], most) if x == int(x) and 0 <= x < len(labels) else ""

    own.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    own.set_major_formatter(FuncFormatter(text))
