"""A trace as an xarray Dataset, and as one tidy table: a line for each number."""

import csv
import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.errors import InputError, require, unknown
from fastac.files import size_text
from fastac.trace.stored import StoredTrace

Names = str | Iterable[str]
"""A list, or text with commas."""


def listed(given: Any) -> list[str] | None:
    """Names or labels, from a list or from text with commas, quoted as in a CSV file."""
    if given is None:
        return None
    if isinstance(given, str):
        rows = csv.reader(given.splitlines(), skipinitialspace=True)
        given = [item.strip() for row in rows for item in row]
    return list(dict.fromkeys(map(str, np.ravel([*given] if np.iterable(given) else given))))


def chosen(trace: StoredTrace, arrays: Names | None) -> list[str]:
    """The arrays asked for; by default all."""
    offered = [*trace.names, *trace.episode_arrays, "diverged_at"]
    for name in (names := listed(arrays) or offered):
        if name not in offered:
            raise unknown("array", name, offered)
    return names


def axes_of(trace: StoredTrace, name: str) -> tuple[str, ...]:
    if name in trace.episode_arrays:
        return "episode", "replica"
    return ("replica",) if name == "diverged_at" else tuple(trace[name].axes)


def columns_of(axes: Iterable[str]) -> list[str]:
    """The column of the tidy table that each of an array's axes goes to."""
    renamed = {"kept_replica": "replica", "variable": "variable_axis", "value": "value_axis"}
    return [renamed.get(axis, axis) for axis in axes]


def header(arrays: Iterable[Iterable[str]]) -> list[str]:
    """From the axes of each."""
    axes = dict.fromkeys(axis for own in arrays for axis in columns_of(own))
    leading = [axis for axis in ("step", "episode") if axis in axes]
    return ["variable", *dict.fromkeys([*leading, "replica", *axes]), "value"]


def meaningful(trace: StoredTrace, name: str, values: NDArray[Any], first: int) -> Any:
    """Which of an array's flattened values, from the `first` on, get a line.

    Unavailable actions, episodes not reached and divergences that did not happen get none.
    """
    if name not in trace:
        least = 0 if name == "episode_length" else -1
        return ~np.isnan(values) if values.dtype.kind == "f" else values > least
    if values.dtype.kind != "f" or not (values == -np.inf).any():
        return slice(None)
    present = np.ravel(trace[name][0, 0]) != -np.inf
    return present[np.arange(first, first + len(values)) % len(present)]


def to_pandas(
    trace: StoredTrace, arrays: Names | None = None, rows: slice | ArrayLike = slice(None)
) -> Any:
    """The tidy table that `export` writes, for some arrays and rows or for all."""
    from fastac.memory import memory_limit  # psutil takes a while to import

    pandas = require("pandas", "xarray")
    names = chosen(trace, arrays)
    columns = header(axes_of(trace, name) for name in names)
    rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
    count = len(range(trace.rows)[rows]) if isinstance(rows, slice) else len(rows)
    lines = sum(count * math.prod(trace[n].shape[1:]) for n in names if n in trace)
    if (size := 16 * len(columns) * lines) > memory_limit():
        raise InputError(
            f"this table needs about {size_text(size)}, more memory than there is. "
            "Choose some arrays or rows, or use to_xarray()."
        )

    def part(name: str) -> Any:
        values = trace[name][rows] if name in trace else trace[name]
        axes = [trace.step[rows] if a == "step" else trace.labels(a) for a in axes_of(trace, name)]
        levels = [pandas.Categorical(a, a) if a.dtype == object else a for a in axes]
        levels.insert(0, pandas.Categorical([name], names))
        own = ["variable", *columns_of(axes_of(trace, name))]
        index = pandas.MultiIndex.from_product(levels, names=own)
        frame = index.to_frame(index=False).assign(value=values.ravel())
        return frame[meaningful(trace, name, values.ravel(), 0)]

    parts = [part(name) for name in names]
    parts = [p for p in parts if len(p)] or parts
    for column in columns[1:-1]:  # a whole number must stay one where another array leaves a gap
        having = [p for p in parts if column in p]
        for p in having if len(having) < len(parts) else ():
            if p[column].dtype.kind == "i":
                p[column] = p[column].astype("Int64")
    return pandas.concat(parts, ignore_index=True).reindex(columns=columns)


def to_xarray(trace: StoredTrace) -> Any:
    """An xarray Dataset whose histories are read only as far as they are sliced."""
    xarray = require("xarray", "xarray")
    from fastac.trace.lazy import lazily

    def contents(name: str) -> Any:
        return lazily(trace[name]) if name in trace else trace[name]

    variables = {name: (axes_of(trace, name), contents(name)) for name in chosen(trace, None)}
    axes = dict.fromkeys(axis for axes, _ in variables.values() for axis in axes)
    labels = {axis: trace.labels(axis) for axis in axes}
    return xarray.Dataset(variables, labels, {"settings": json.dumps(trace.settings)})
