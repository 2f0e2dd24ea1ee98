"""A compressed copy of a finished trace, with filters that every HDF5 reader has."""

import h5py

from fastac.errors import InputError
from fastac.files import PathLike, writing
from fastac.trace import reader
from fastac.trace.media import Disk
from fastac.trace.reader import Trace
from fastac.trace.writer import PIECE_BYTES

_CHUNK_BYTES = 1 << 19


def compress(trace: PathLike | Trace, out: PathLike, *, overwrite: bool = False) -> Trace:
    """Copy a finished trace, in a file or in memory, to `out`. The copy can still be extended."""
    trace = reader.open(trace)
    if not trace.complete:
        raise InputError(f"{trace.name} is not finished. Resume it first.")
    with writing(out, overwrite) as draft, Disk(draft, "x+") as medium:
        with trace.opened() as source, h5py.File(medium, "w") as copy:
            copy.attrs.update(source.attrs)
            names: list[str] = []
            source.visit(names.append)
            datasets = {n: source[n] for n in names if isinstance(source[n], h5py.Dataset)}
            for name, dataset in datasets.items():
                _copy(dataset, copy, name, medium)
                if dataset.is_scale:
                    copy[name].make_scale(name)
            for name, dataset in datasets.items():
                for i, axis in enumerate(dataset.dims if dataset.ndim else ()):
                    for scale in axis:
                        copy[name].dims[i].attach_scale(copy[scale])
        medium.reserve()
        medium.sync()
    return Trace(out)


def _copy(dataset: h5py.Dataset, file: h5py.File, name: str, medium: Disk) -> None:
    if dataset.nbytes < 4096 or dataset.dtype == object:
        file.create_dataset(name, data=dataset[()], dtype=dataset.dtype)
        return
    chunk, room = [], _CHUNK_BYTES // dataset.dtype.itemsize
    for length in reversed(dataset.shape):  # whole rows if they fit, for that is how they are read
        chunk.insert(0, min(length, room))
        room = max(room // length, 1)
    options = {"chunks": tuple(chunk), "compression": "gzip", "shuffle": True, "fletcher32": True}
    copy = file.create_dataset(name, dataset.shape, dataset.dtype, **options)
    rows = chunk[0] * max(PIECE_BYTES // (chunk[0] * dataset.nbytes // len(dataset)), 1)
    for first in range(0, len(dataset), rows):
        if not medium.failure:
            copy[first : first + rows] = dataset[first : first + rows]
