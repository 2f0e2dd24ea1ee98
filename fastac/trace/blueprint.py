"""The layout of a trace file, which is fixed when it is created."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP
from fastac.trace.additions import carry_over
from fastac.trace.checksums import SUMS, Cut, whole_sum
from fastac.trace.episodes import EPISODES, episode_arrays
from fastac.trace.format import FAILURE_BYTES, FORMAT, PLAYED, PLAYED_BYTES, Header, model_arrays
from fastac.trace.raw_io import PIECE_BYTES, Medium
from fastac.trace.recording import Selection
from fastac.trace.states import FIRST, PACKED, SLOTS, VARIES
from fastac.trace.stored import StoredTrace

PACKED_FROM = 1 << 25
"""Bytes of state."""


class Extent(NamedTuple):
    """Where a dataset lies in its file."""

    offset: int | None
    """None if its bytes are not in one plain stretch."""
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def places(file: h5py.File, names: Iterable[str]) -> dict[str, Extent]:
    datasets = {name: h5py.h5d.open(file.id, name.encode()) for name in names}
    return {name: Extent(d.get_offset(), d.dtype, d.shape) for name, d in datasets.items()}


@dataclass(frozen=True)
class Blueprint:
    """All that decides a file's layout."""

    settings: dict[str, Any]
    selection: Selection
    rows: int
    state_layout: dict[str, Any]
    width: int
    mdp: FiniteMDP | None
    stretches: list[dict[str, Any]]
    """From which step, under which versions and with which code the run has gone on."""
    available: NDArray[np.bool_] | None = None
    """[state, action], of a model that the trace cannot make again."""
    has_slots: bool = True

    @property
    def is_mostly_state(self) -> bool:
        """Whether its file is better written as `Snapshots`."""
        return self.state_bytes >= max(PACKED_FROM, self.history_bytes / 4)

    def for_file(self) -> "Blueprint":
        return replace(self, has_slots=False) if self.is_mostly_state else self

    @property
    def memory(self) -> int:
        """What writing it needs: the state, its copy or else all rows, and the queued rows."""
        held = self.state_bytes if self.has_slots else self.history_bytes + self.episode_bytes
        queued = 4 * 8 * self.selection.row_words * min(self.rows_a_block, self.rows)
        return self.state_bytes + held + 2 * self.episode_bytes + queued

    @property
    def rows_a_block(self) -> int:
        """Each block goes through the whole state, so a large state is not stopped for each row."""
        return max(max(PIECE_BYTES, self.state_bytes // 4) // (8 * self.selection.row_words), 1)

    @property
    def state_bytes(self) -> int:
        return 8 * self.selection.replicas * self.width

    @property
    def episode_bytes(self) -> int:
        return int(16 * self.selection.replicas * self.settings["keep_episodes"])

    @property
    def history_bytes(self) -> int:
        series = self.selection.series.values()
        return self.rows * (8 + sum(math.prod(s.shape) * s.dtype.itemsize for s in series))

    def datasets(self) -> dict[str, tuple[tuple[int, ...], Any, tuple[str, ...]]]:
        """The shape, type and axes of each dataset that is written as the run goes on."""
        replicas, episodes = self.selection.replicas, self.settings["keep_episodes"]
        pieces = sum(self.cuts[name].pieces(shape) for name, (shape, *_) in self._histories.items())
        found: dict[str, Any] = {
            SUMS: ((pieces,), "<u4", ()),
            "committed": ((), "<i8", ()),
            "diverged_at": ((replicas,), "<i8", ("replica",)),
            "checkpoint/header": ((2, len(Header._fields) + len(self.cuts)), "<i8", ()),
            "checkpoint/failure": ((FAILURE_BYTES,), "u1", ()),
            PLAYED: ((PLAYED_BYTES,), "u1", ()),
        }
        if self.has_slots:
            found[SLOTS] = (2, replicas, self.width), "<i8", ()
        for name in self.episode_arrays:
            found[name] = (episodes, replicas), EPISODES[name], ("episode", "replica")
        return found | self._histories

    @property
    def episode_arrays(self) -> list[str]:
        return episode_arrays(self.settings["keep_episodes"], self.selection.series)

    @cached_property
    def _histories(self) -> dict[str, Any]:
        return {"step": ((self.rows,), "<i8", ())} | {
            name: ((self.rows, *series.shape), series.dtype, ("step", *series.axes))
            for name, series in self.selection.series.items()
        }

    @cached_property
    def cuts(self) -> dict[str, Cut]:
        found, first = dict[str, Cut](), 0
        for name, (shape, dtype, axes) in self._histories.items():
            found[name] = Cut.of(shape, np.dtype(dtype).itemsize, first, axes)
            first += found[name].pieces(shape)
        return found

    @cached_property
    def labels(self) -> dict[str, NDArray[Any]]:
        """Those of every axis but `step`."""
        episodes = self.settings["keep_episodes"]
        return self.selection.labels | ({"episode": np.arange(1, episodes + 1)} if episodes else {})

    @cached_property
    def tables(self) -> dict[str, NDArray[Any]]:
        arrays = model_arrays(self.mdp) if self.mdp else {}
        if self.available is not None:
            arrays["available"] = np.packbits(self.available)
        return {f"model/{name}": values for name, values in arrays.items()}

    @cached_property
    def size(self) -> int:
        """An upper bound on the file's size."""
        fixed, datasets = [*self.labels.values(), *self.tables.values()], self.datasets().values()
        texts = [values.tolist() for values in fixed if values.dtype.kind in "OU"]
        texts.append([str(value) for value in self.attributes.values()])
        return (
            sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind, _ in datasets)
            + sum(values.nbytes for values in fixed)
            + sum(
                2 * len("".join(text).encode(errors="replace")) + 96 * len(text) for text in texts
            )
            + 2048 * (len(datasets) + len(fixed))
            + (1 << 16)
        )

    @cached_property
    def attributes(self) -> dict[str, Any]:
        fixed = {name: whole_sum(values) for name, values in (self.labels | self.tables).items()}
        cuts = {name: cut._asdict() for name, cut in self.cuts.items()}
        return {
            "fastac_format": FORMAT,
            "settings": json.dumps(self.settings),
            "state_layout": json.dumps(self.state_layout),
            "versions": json.dumps(self.stretches[0]["versions"]),
            "stretches": json.dumps(self.stretches),
            "checksums": json.dumps({"fixed": fixed, "histories": cuts}),
        }


def lay_out(medium: Medium, blueprint: Blueprint, old: StoredTrace | None) -> dict[str, Extent]:
    """Write all of a file but its rows and checkpoints, whose space is reserved."""
    with medium.new_hdf5() as file:
        found = _fill(file, blueprint)
        if old:
            with old.opened() as source:
                carry_over(source, file, but=(SLOTS, FIRST, VARIES, PACKED))
        return found


def _fill(file: h5py.File, blueprint: Blueprint) -> dict[str, Extent]:
    """Through h5py's low-level calls, which are quicker: this is much of a short run's time."""
    contiguous = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    contiguous.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    contiguous.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    contiguous.set_obj_track_times(False)
    parents = h5py.h5p.create(h5py.h5p.LINK_CREATE)
    parents.set_create_intermediate_group(True)

    def set_aside(name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        kind, space = h5py.h5t.py_create(np.dtype(dtype)), h5py.h5s.create_simple(shape)
        return h5py.h5d.create(file.id, name.encode(), kind, space, contiguous, parents)

    def store(name: str, values: NDArray[Any]) -> Any:
        if values.dtype.kind in "OU":
            return _store_text(file, name, values)
        values = np.ascontiguousarray(values.view("u1") if values.dtype == bool else values)
        dataset = set_aside(name, values.shape, values.dtype)
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values)
        return dataset

    file.attrs.update(blueprint.attributes)
    for name, values in blueprint.tables.items():
        store(name, values)
    made = {axis: store(axis, values) for axis, values in blueprint.labels.items()}
    found = {}
    for name, (shape, dtype, _) in blueprint.datasets().items():
        made[name] = set_aside(name, shape, dtype)
        found[name] = Extent(made[name].get_offset(), np.dtype(dtype), shape)
    for axis in ("step", *blueprint.labels):
        h5py.h5ds.set_scale(made[axis], axis.encode())
    for name, (_, _, axes) in blueprint.datasets().items():
        for i, axis in enumerate(axes):
            h5py.h5ds.attach_scale(made[name], made[axis], i)
    return found


def _store_text(file: h5py.File, name: str, values: NDArray[Any]) -> Any:
    try:
        return file.create_dataset(name, data=values.astype(object), dtype=h5py.string_dtype()).id
    except ValueError as error:
        raise InputError(f"HDF5 cannot hold the labels of {name}: {error}.") from None
