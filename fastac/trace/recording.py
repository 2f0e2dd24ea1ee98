"""Which of a run's arrays go into its trace, for which states and replicas, and how often."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.layout import Field
from fastac.errors import InputError, unknown
from fastac.language.parameters import Parameters, changed, count, parameter, real
from fastac.trace.format import RESERVED, short_names
from fastac.trace.tables import listed

MOST_PER_DECADE = 20


def _names(given: Any) -> tuple[str, ...]:
    return tuple(listed(given) or ())


class Recording(Parameters):
    every: int | None = parameter(None, "record each N-th step", count(1))
    per_decade: float | None = parameter(None, "log-spaced rows a decade", real(1 / 16, 10**5))
    record: tuple[str, ...] | None = parameter(None, "the arrays with axes to record", _names)
    record_states: tuple[str, ...] | None = parameter(None, "labels of the states to keep", _names)
    record_replicas: int | None = parameter(None, "keep them for the first N replicas", count(1))
    float32: bool = parameter(False, "store them in single precision")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.every and self.per_decade:
            raise InputError("give --every or --per-decade, not both.")

    def completed(self, row_bytes: int, steps: int, replicas: int) -> "Recording":
        """With as many rows a decade as cost little beside the run itself."""
        if self.every or self.per_decade:
            return self
        most = 2**27 if self.record == ("none",) else 2**30
        budget = min(max(steps * replicas / 8, 2**24), most)
        one_a_decade = row_bytes * max(math.log10(steps), 1)
        fewest = 1 / min(math.ceil(one_a_decade / max(budget, 2**28)), 16)  # under 1 if huge
        return changed(
            self, {"per_decade": min(max(budget // one_a_decade, fewest), MOST_PER_DECADE)}
        )


class Series(NamedTuple):
    """One dataset that gains a row at each recorded step."""

    axes: tuple[str, ...]
    """Those after `step`."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    stretches: list[tuple[int, int]]
    """Where it comes from in a replica's state: (offset, length)."""


class Selection:
    """A Recording applied to the fields of one run.

    Arrays with axes (J, H, w) obey the choices. Single numbers (peaks, counts) are always kept,
    for every replica, so that no divergence can go unseen.
    """

    def __init__(self, fields: Mapping[str, Field], recording: Recording, replicas: int) -> None:
        self.replicas, self.kept = replicas, min(recording.record_replicas or replicas, replicas)
        self.labels: dict[str, NDArray[Any]] = {"replica": np.arange(replicas)}
        self.series: dict[str, Series] = {}
        chosen = _chosen(fields, recording.record)
        taken = {path.rpartition(".")[2] for path in chosen if not path.startswith("model.")}
        for path in chosen:
            name = path.rpartition(".")[2]
            if path.startswith("model.") and name in (*taken, *RESERVED):
                name = f"model_{name}"
            if name in self.series or name in RESERVED:
                raise InputError(f'two recorded arrays are named "{name}". Rename yours.')
            self.series[name] = self._series(fields[path], recording)
        for name in self.series.keys() & self.labels.keys():
            raise InputError(f'"{name}" names both a recorded array and an axis. Rename yours.')
        if recording.record_states and not any(
            s.axes[1:2] == ("state",) for s in self.series.values()
        ):
            raise InputError("--record-states does not apply: no recorded array is by state.")
        self.row_words = sum(math.prod(series.shape) for series in self.series.values())

    def _series(self, field: Field, recording: Recording) -> Series:
        array = field.array
        dtype = "<i8" if array.integer else "<f4" if recording.float32 and array.axes else "<f8"
        some = bool(array.axes) and self.kept < self.replicas
        axes = (
            {"kept_replica": np.arange(self.kept)} if some else {"replica": self.labels["replica"]}
        )
        for axis, labels in array.axes.items():
            if axis in RESERVED or not axis.isidentifier():
                raise InputError(f'an axis cannot be named "{axis}". Rename yours.')
            axes[axis] = np.asarray(labels) if hasattr(labels, "__len__") else np.arange(labels)
        size = math.prod(array.shape)
        stretches = [(field.offset, size)]
        if recording.record_states and list(array.axes)[:1] == ["state"]:
            positions = _positions(axes["state"], recording.record_states)
            each = size // array.shape[0]
            stretches = [(field.offset + i * each, each) for i in positions]
            axes["state"] = axes["state"][positions]
        for axis, labels in axes.items():
            if len(self.labels.setdefault(axis, labels)) != len(labels):
                raise InputError(f'two different axes are named "{axis}". Rename yours.')
        return Series(tuple(axes), tuple(map(len, axes.values())), np.dtype(dtype), stretches)

    def recorder(self, rows: int) -> tuple[tuple[NDArray[Any], ...], dict[str, NDArray[Any]]]:
        """What the kernel needs to record `rows` rows, and each series as it will find them."""
        buffer, columns, filled, start = np.empty(rows * self.row_words), [], {}, 0
        for name, series in self.series.items():
            per_row, per_replica = math.prod(series.shape), math.prod(series.shape[1:])
            values = buffer[start : start + rows * per_row].reshape(rows, *series.shape)
            filled[name] = values.view(np.int64) if series.dtype.kind == "i" else values
            target = start
            for source, length in series.stretches:
                columns.append((source, length, target, per_row, per_replica, series.shape[0]))
                target += length
            start += rows * per_row
        return (buffer, np.array(columns, np.int64)), filled


def _chosen(fields: Mapping[str, Field], names: tuple[str, ...] | None) -> list[str]:
    paths = short_names(fields)
    offered = {name: path for name, path in paths.items() if name not in (*RESERVED, "state")}
    for name in set(names or ()) - offered.keys() - {"none"}:
        raise unknown("array", name, [*offered, "none"])
    asked = {offered[name] for name in names or () if name != "none"}
    return [
        path
        for path, field in fields.items()
        if path in asked or (field.array.record and (names is None or not field.array.axes))
        if all(field.array.shape)
    ]


def _positions(labels: NDArray[Any], wanted: Iterable[str]) -> list[int]:
    position = {str(label): i for i, label in enumerate(labels.tolist())}
    for label in set(wanted) - position.keys():
        raise InputError(f'there is no state "{label}" to record.')
    return sorted(position[label] for label in wanted)
