"""Opening a trace."""

from collections.abc import Sequence
from typing import Any

from fastac.files import PathLike
from fastac.trace import tables
from fastac.trace.stored import StoredTrace


class Trace(StoredTrace):
    """A run's history, as far as it was committed when this was opened.

    `trace.J`, or `trace["J"]`, is [step, replica, ...] and is read only as far as it is sliced.
    """

    def to_xarray(self) -> Any:
        """An xarray Dataset whose histories are read only as far as they are sliced."""
        return tables.to_xarray(self)

    def to_pandas(
        self, arrays: tables.Names | None = None, rows: int | slice | Sequence[int] = slice(None)
    ) -> Any:
        """The tidy table that `export` writes, for some arrays and rows or for all."""
        return tables.to_pandas(self, arrays, rows)


def open(source: PathLike | Trace) -> Trace:
    """Open a trace file. Open it again to see rows that a live run has committed since."""
    return source if isinstance(source, Trace) else Trace(source)
