"""Opening a trace."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.errors import InputError
from fastac.files import PathLike
from fastac.trace import tables
from fastac.trace.episodes import EPISODES, unpacked
from fastac.trace.stored import StoredTrace


class Trace(StoredTrace):
    """A run's history, as far as it was committed when this was opened.

    `fastac.run` and `fastac.open` return one. Each recorded array is an attribute, such as
    `trace.J` or `trace["J"]`, with the axes [row, replica, ...]. A row is one recorded step, and
    `trace.step` has the step of each. Use an array as you would NumPy's: only what you slice is
    read, so `trace.J[-1]` reads one row.
    """

    names: tuple[str, ...]
    """The names of the recorded arrays."""
    rows: int
    """How many rows each of them has."""
    steps_done: int
    """How many steps each replica has taken. For a simulation, see `fastac.inspect` instead."""
    complete: bool
    """Whether the run has finished."""
    failure: str | None
    """Why the run stopped with an error, if it did."""
    settings: dict[str, Any]
    """All that decided the run: its `model`, `learner`, `discount`, `seed` and so on."""
    versions: dict[str, str]
    """The versions of fastac, Python and the libraries that began the run."""
    stretches: list[dict[str, Any]]
    """The steps from which a resumed run went on under other versions, or with other code."""
    path: Path | None
    """Its file, or None if it is in memory."""

    def to_xarray(self) -> Any:
        """An xarray Dataset whose histories are read only as far as they are sliced."""
        return tables.to_xarray(self.of_learning())

    def to_pandas(
        self, arrays: tables.Names | None = None, rows: slice | ArrayLike = slice(None)
    ) -> Any:
        """A pandas table with a line for each number, of the named `arrays` and `rows` or all."""
        return tables.to_pandas(self.of_learning(), arrays, rows)

    @property
    def is_simulation(self) -> bool:
        """Whether `fastac.simulate` made it, and so no learner took part."""
        return "until" in self.settings

    def of_learning(self) -> Self:
        """Internal: itself, for what makes sense only of a learner's run."""
        if self.is_simulation:
            raise InputError(
                f"{self.name} is a simulation, in which nothing was learned. `fastac inspect` "
                "gives its results."
            )
        return self

    def __repr__(self) -> str:
        if not self.is_simulation:
            return super().__repr__()
        model, until = self.settings["model"]["name"], self.settings["until"]
        state = "" if self.complete else ", unfinished"
        return f"<Trace of {model} up to time {until:,.10g}: {self.replicas:,} replicas{state}>"

    @cached_property
    def episode_length(self) -> NDArray[np.int64]:
        """The lengths of the first episodes, as [episode, replica]; 0 where not reached."""
        return self.by_episode("episode_length")

    @cached_property
    def episode_return(self) -> Any:
        """The undiscounted sums of those episodes' rewards; NaN where not reached."""
        name = "episode_return"
        return self[name] if name in self else self.by_episode(name)

    def by_episode(self, name: str, replicas: int | None = None) -> NDArray[Any]:
        """Internal: one of those two, for the first replicas."""
        none = np.zeros((0, self.replicas), EPISODES[name])[:, :replicas]
        return np.concatenate([none, *self.episode_blocks(name, replicas)])

    def episode_blocks(
        self, name: str = "episode_length", replicas: int | None = None
    ) -> Iterator[NDArray[Any]]:
        """Internal: the same, a few megabytes at a time."""
        return (unpacked(words[..., :replicas], name) for _, words in self.episode_words())


def open(source: PathLike | Trace) -> Trace:
    """Open the trace file at the path `source`, even while its run is going on.

    Open it again to see the rows that were committed since.
    """
    if isinstance(inside := getattr(source, "trace", None), Trace):  # as in a simulation's result
        return inside
    return source if isinstance(source, Trace) else Trace(source)
