"""Opening a trace."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.files import PathLike
from fastac.trace import tables
from fastac.trace.episodes import EPISODES, unpacked
from fastac.trace.stored import StoredTrace


class Trace(StoredTrace):
    """A run's history, as far as it was committed when this was opened.

    `trace.J`, or `trace["J"]`, is [step, replica, ...] and is read only as far as it is sliced.
    """

    to_xarray = tables.to_xarray
    to_pandas = tables.to_pandas

    @cached_property
    def episode_length(self) -> NDArray[np.int64]:
        """[episode, replica]: the lengths of the first episodes; 0 where not reached."""
        return self.by_episode("episode_length")

    @cached_property
    def episode_return(self) -> Any:
        """[episode, replica]: the plain sums of their rewards; NaN where not reached."""
        name = "episode_return"
        return self[name] if name in self else self.by_episode(name)

    def by_episode(self, name: str, replicas: int | None = None) -> NDArray[Any]:
        """One of those two, for the first replicas."""
        none = np.zeros((0, self.replicas), EPISODES[name])[:, :replicas]
        return np.concatenate([none, *self.episode_blocks(name, replicas)])

    def episode_blocks(
        self, name: str = "episode_length", replicas: int | None = None
    ) -> Iterator[NDArray[Any]]:
        """The same, a few megabytes at a time."""
        return (unpacked(words[..., :replicas], name) for _, words in self.episode_words())


def open(source: PathLike | Trace) -> Trace:
    """Open a trace file. Open it again to see rows that a live run has committed since."""
    return source if isinstance(source, Trace) else Trace(source)
