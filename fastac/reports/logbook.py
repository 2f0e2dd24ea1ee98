"""What one replica did, as a table and as a plot over time."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.engine.timeline.scenario import Scenario, has_decisions
from fastac.engine.timeline.witness import DECISION, Witness
from fastac.errors import require, unknown
from fastac.files import PathLike, writing
from fastac.language.spaces import Box, MultiDiscrete, Space
from fastac.models.stages import unused
from fastac.models.task import switch
from fastac.reports.text import aligned, cell, counted, printable

MOST_PANELS = 10
Column = list[Any]


class Log:
    """What one replica did: a row for each event, turn of a process, or decision.

    Printing it gives a table. `log["time"]` is a column, as an array. Iterating gives each row as
    a dictionary, with None where a column does not apply.
    """

    def __init__(self, scenario: Scenario, replica: int, seen: Witness) -> None:
        model, rows = scenario.base.model, seen.rows
        self.replica = replica
        self.failure = seen.failure
        """Why the replica stopped with an error after the last row, or None if it did not."""
        self.is_cut = seen.is_cut
        """Whether it reached the limit on rows before the end."""
        under = f" under {scenario.chooser.name}" * bool(scenario.chooser.make_way)
        self.title = f"{model.name}{under}: replica {replica} of seed {scenario.seed}"
        self.columns: dict[str, Column] = {"time": [row.time for row in rows]}
        """Each column as a list, by its name."""
        for name in ("episode", "event", "process", "line"):
            if {getattr(row, name) for row in rows} - {None, 0, DECISION}:
                self.columns[name] = [getattr(row, name) for row in rows]
        self._plain = {*self.columns, "reward"}
        if has_decisions(model):
            self._add_members("state", model.states, [row.state for row in rows])
            self._add_members("action", model.actions, [row.action for row in rows])
        self._points = {*self.columns} - self._plain if "event" in self.columns else set()
        if has_decisions(model) or any(row.reward for row in rows):
            self.columns["reward"] = [row.reward for row in rows]
        for name in sorted({name for row in rows for name in row.values}):
            column = [row.values.get(name) for row in rows]
            if "." not in name or any(column):  # a resource keeps much that may go unused
                title = self._add(name, column)
                self._points |= {title} if name in seen.tallies else set()

    def _add(self, name: str, column: Column) -> str:
        self.columns[name := unused(name, {*self.columns, *self._plain})] = column
        return name

    def _add_members(self, noun: str, space: Space, held: list[Any]) -> None:
        if isinstance(space, Box | MultiDiscrete):
            count = len(space) if isinstance(space, Box) else len(space.sizes)
            names = space.names or ([noun] if count == 1 else [f"{noun}_{i}" for i in range(count)])
            for i, name in enumerate(names):
                self._add(name, [own and np.asarray(own[i]).item() for own in held])
        else:
            self._add(noun, [own and space.item(own[0]) for own in held])

    def __len__(self) -> int:
        return len(self.columns["time"])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        rows = zip(*self.columns.values(), strict=True)
        return (dict(zip(self.columns, row, strict=True)) for row in rows)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Numbers have NaN where they do not apply."""
        if name not in self.columns:
            raise KeyError(str(unknown("column", name, self.columns)))
        column = self.columns[name]
        is_text = any(isinstance(value, str) for value in column)
        return np.array(column, object if is_text else float if None in column else None)

    def to_pandas(self) -> Any:
        """The table as a pandas DataFrame."""
        return require("pandas", "xarray").DataFrame({name: self[name] for name in self.columns})

    def to_csv(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the table, with every digit. Text that a spreadsheet would run as a formula gets
        a leading apostrophe."""

        def written(value: Any) -> bytes:
            if isinstance(value, str):
                return cell(value)
            return b"" if value is None else b"%r" % value

        rows = [[*self.columns], *zip(*self.columns.values(), strict=True)]
        text = b"".join(b",".join(map(written, row)) + b"\n" for row in rows)
        with writing(path, switch("overwrite", overwrite)) as draft:
            Path(draft).write_bytes(codecs.BOM_UTF8 * (not text.isascii()) + text)

    def remarks(self) -> list[str]:
        cut = f"Cut after {counted(len(self), 'row')}. For more, give --rows N."
        return [cut] * self.is_cut + [f"It then failed {self.failure}"] * bool(self.failure)

    def __repr__(self) -> str:
        def shown(value: Any, digits: int) -> str:
            is_real = isinstance(value, float)
            return f"{value:.{digits}g}" if is_real else "" if value is None else printable(value)

        latest = max(self.columns["time"], default=0)
        digits = {"time": 4 + len(f"{latest:.0f}")}
        cells = [
            [printable(name), *(shown(value, digits.get(name, 5)) for value in column)]
            for name, column in self.columns.items()
        ]
        return "\n".join(
            [printable(self.title), *aligned(zip(*cells, strict=True)), *self.remarks()]
        )

    def plot(self, out: PathLike | None = None, overwrite: bool = False, **look: Any) -> Any:
        """Draw a panel for each column that changes, over time, and return the list of Axes.

        Without `out` the figure is pyplot's. `look` is as in `fastac.plot`.
        """
        from fastac.reports import style
        from fastac.reports.look import look_of

        chosen, skipped = look_of(look), {"time", "episode", "process", "line"}
        names = [name for name in self.columns if name not in skipped]
        values = {n: {*self.columns[n], *[0] * (n == "reward")} - {None} for n in names}
        varied = [name for name in names if len(values[name]) > 1]
        names, more = (varied or names or ["time"])[:MOST_PANELS], len(varied) - MOST_PANELS
        with style.plain_text():
            figure = style.blank(out is None)
            figure.set(layout_engine="constrained", size_inches=(9, 0.9 + 1.25 * len(names)))
            panels = [*figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]]
            for name, ax in zip(names, panels, strict=True):
                self._draw(style.dress(ax), name)
            panels[-1].set_xlabel("time")
            left_out = f"; {counted(more, 'column')} not drawn" * (more > 0)
            figure.suptitle(style.literal(self.title, 90) + left_out)
            figure.align_ylabels()
            chosen.apply(panels[::-1], figure)
            if out is not None:
                style.save(figure, out, overwrite)
        return panels

    def _draw(self, ax: Any, name: str) -> None:
        from fastac.reports import style

        kept = [value is not None for value in self.columns[name]]
        time, values, label = self["time"][kept], self[name][kept], style.literal(name, 24)
        if values.dtype == object:
            words, values = np.unique(values.astype(str), return_inverse=True)
            shown = range(0, len(words), -(-len(words) // 8))
            ax.set_yticks(shown, [style.literal(words[i], 20) for i in shown], fontsize=8)
            ax.set_ylim(-0.6, len(words) - 0.4)
        elif (values % 1 == 0).all():
            ax.yaxis.get_major_locator().set_params(integer=True)
        if name == "reward":
            values, label = values.cumsum(), "reward so far"
        if name == "event" or name in self._points:
            ax.plot(time, style.drawable(values), "|" if name == "event" else ".", color=style.INK)
        else:
            ax.step(time, style.drawable(values), where="post", color=style.PALETTE[0], lw=1.2)
        ax.set_ylabel(label, fontsize=9)
