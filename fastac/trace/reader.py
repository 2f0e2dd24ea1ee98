"""Opening a trace."""

from fastac.files import PathLike
from fastac.trace import tables
from fastac.trace.stored import StoredTrace


class Trace(StoredTrace):
    """A run's history, as far as it was committed when this was opened.

    `trace.J`, or `trace["J"]`, is [step, replica, ...] and is read only as far as it is sliced.
    """

    to_xarray = tables.to_xarray
    to_pandas = tables.to_pandas


def open(source: PathLike | Trace) -> Trace:
    """Open a trace file. Open it again to see rows that a live run has committed since."""
    return source if isinstance(source, Trace) else Trace(source)
