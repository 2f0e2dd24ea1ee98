"""The layout of a trace file, fixed when it is created. docs/trace-format.md specifies it."""

import dataclasses
import hashlib
import json
import math
import platform
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from fastac.models.mdp import FiniteMDP
from fastac.trace.media import Medium
from fastac.trace.recording import Selection

FORMAT = 1
FAILURE_BYTES = 1024


class Header(NamedTuple):
    """What one of the two checkpoint slots holds."""

    step: int
    rows: int
    checksum: int
    """The CRC-32 of the slot's state."""

    def words(self, seal: int) -> NDArray[np.int64]:
        """These three and their own CRC-32, which continues from the `seal` of the settings."""
        own = np.array(self, "<i8")
        return np.append(own, zlib.crc32(own.data, seal))


def seal(attributes: Mapping[str, Any]) -> int:
    """Ties a checkpoint to the settings and state layout that it was made under."""
    return zlib.crc32((attributes["settings"] + attributes["state_layout"]).encode())


def model_arrays(mdp: FiniteMDP) -> dict[str, NDArray[Any]]:
    found = {field.name: getattr(mdp, field.name) for field in dataclasses.fields(mdp)}
    return {name: value for name, value in found.items() if isinstance(value, np.ndarray)}


def model_digest(mdp: FiniteMDP) -> str:
    digest = hashlib.sha256()
    for name, values in model_arrays(mdp).items():
        text = values.dtype == object
        digest.update(name.encode())
        digest.update(json.dumps(values.tolist()).encode() if text else values.tobytes())
    return digest.hexdigest()[:24]


@dataclass(frozen=True)
class Blueprint:
    """All that decides a file's layout."""

    settings: dict[str, Any]
    selection: Selection
    rows: int
    state_layout: dict[str, Any]
    width: int
    mdp: FiniteMDP | None

    @property
    def state_bytes(self) -> int:
        return 8 * self.selection.replicas * self.width

    @property
    def episode_bytes(self) -> int:
        return int(8 * self.selection.replicas * self.settings["keep_episodes"])

    @property
    def history_bytes(self) -> int:
        series = self.selection.series.values()
        return self.rows * (8 + sum(math.prod(s.shape) * s.dtype.itemsize for s in series))

    @property
    def size(self) -> int:
        """An upper bound on the file's size."""
        fixed = [
            *self.selection.labels.values(),
            *(model_arrays(self.mdp) if self.mdp else {}).values(),
        ]
        text = sum(
            sum(map(len, a.tolist())) * 8 + 96 * len(a) for a in fixed if a.dtype.kind in "OU"
        )
        described = 2**17 + 2 * len(json.dumps(self.settings)) + 8 * self.settings["keep_episodes"]
        arrays = self.history_bytes + 2 * self.state_bytes + self.episode_bytes
        arrays += 8 * self.selection.replicas  # diverged_at
        return int(arrays + described + text + sum(a.nbytes for a in fixed))

    def attributes(self) -> dict[str, Any]:
        packages = ("fastac", "numba", "numpy", "h5py")
        versions = {name: sys.modules[name].__version__ for name in packages}
        return {
            "fastac_format": FORMAT,
            "settings": json.dumps(self.settings),
            "state_layout": json.dumps(self.state_layout),
            "versions": json.dumps(versions | {"python": platform.python_version()}),
        }


def lay_out(medium: Medium, blueprint: Blueprint) -> None:
    """Write all of a file but its rows and checkpoints, whose space is set aside."""
    selection, episodes = blueprint.selection, blueprint.settings["keep_episodes"]
    replicas = selection.replicas
    contiguous = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    contiguous.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    contiguous.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    contiguous.set_obj_track_times(False)

    with h5py.File(medium, "w") as file:
        scales = {}

        def set_aside(group: Any, name: str, shape: Any, dtype: Any, axes: Any = ()) -> Any:
            kind, space = h5py.h5t.py_create(np.dtype(dtype)), h5py.h5s.create_simple(shape)
            dataset = h5py.h5d.create(group.id, name.encode(), kind, space, dcpl=contiguous)
            for i, axis in enumerate(axes):
                h5py.h5ds.attach_scale(dataset, scales[axis], i)
            return dataset

        file.attrs.update(blueprint.attributes())
        scales["step"] = set_aside(file, "step", (blueprint.rows,), "<i8")
        labels = selection.labels | ({"episode": np.arange(1, episodes + 1)} if episodes else {})
        scales |= {axis: _store(file, axis, values).id for axis, values in labels.items()}
        for axis, scale in scales.items():
            h5py.h5ds.set_scale(scale, axis.encode())

        set_aside(file, "committed", (), "<i8")
        set_aside(file, "diverged_at", (replicas,), "<i8", ["replica"])
        if episodes:
            set_aside(file, "episode_length", (episodes, replicas), "<i8", ["episode", "replica"])
        for name, series in selection.series.items():
            shape = (blueprint.rows, *series.shape)
            set_aside(file, name, shape, series.dtype, ["step", *series.axes])

        checkpoint = file.create_group("checkpoint")
        set_aside(checkpoint, "header", (2, 4), "<i8")
        set_aside(checkpoint, "failure", (FAILURE_BYTES,), "u1")
        set_aside(checkpoint, "state", (2, replicas, blueprint.width), "<i8")
        for name, values in (model_arrays(blueprint.mdp) if blueprint.mdp else {}).items():
            _store(file, f"model/{name}", values)


def _store(file: h5py.File, name: str, values: NDArray[Any]) -> h5py.Dataset:
    if values.dtype.kind in "OU":
        return file.create_dataset(name, data=values.astype(object), dtype=h5py.string_dtype())
    return file.create_dataset(name, data=values.view("u1") if values.dtype == bool else values)
