"""A compressed copy of a finished trace, with filters that every HDF5 reader has."""

import itertools
from collections.abc import Mapping
from math import inf
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from fastac.errors import InputError
from fastac.files import PathLike, writing
from fastac.trace import reader
from fastac.trace.additions import carry_over
from fastac.trace.format import PLAYED
from fastac.trace.history import scales_of
from fastac.trace.raw_io import Disk, Medium, in_parallel
from fastac.trace.reader import Trace

_CHUNK_BYTES = 1 << 19
_SAMPLE_BYTES, _WORTH_IT = 1 << 13, 0.7
"""In a hurry, a chunk is left as it is unless so much of it shrinks to this share."""


def compress(trace: PathLike | Trace, out: PathLike, *, overwrite: bool = False) -> Trace:
    """Write a compressed copy of a finished trace to `out`.

    This is also how to save a trace that is in memory. The copy reads as the original does, and can
    still be extended.
    """
    trace = reader.open(trace)
    if not trace.complete:
        raise InputError(f"{trace.name} is not finished. Resume it first.")
    with writing(out, overwrite) as draft, Disk(draft, "x+") as medium:
        trace.verify()  # damage must not pass into a copy that looks new
        with medium.new_hdf5() as copy, trace.opened() as source:
            copy_all(source, copy, medium)
    return Trace(out)


def copy_all(
    source: h5py.File,
    copy: h5py.File,
    medium: Medium,
    quickly: bool = False,
    ends: Mapping[str, int] | None = None,
) -> None:
    """`ends` gives the row from which a dataset is known to hold only zeros."""
    names: list[str] = []
    source.visit(names.append)
    datasets = {name: source[name] for name in names if isinstance(source[name], h5py.Dataset)}
    for name, dataset in datasets.items():
        is_plain = dataset.ndim and dataset.dtype.kind in "biufcS"  # a user may add any kind
        if is_plain and dataset.nbytes >= 4096 and name != PLAYED:
            _copy_in_chunks(dataset, copy, name, medium, quickly, (ends or {}).get(name, inf))
    carry_over(source, copy)
    axes = {name: scales_of(dataset) for name, dataset in datasets.items()}
    for scale in dict.fromkeys(itertools.chain(*axes.values())):
        copy[scale].make_scale(scale)
    for name, scales in axes.items():
        for i, scale in enumerate(scales):
            copy[name].dims[i].attach_scale(copy[scale])


def _copy_in_chunks(
    dataset: h5py.Dataset, file: h5py.File, name: str, medium: Medium, quickly: bool, end: float
) -> None:
    """HDF5 would compress on one thread, so the chunks are handed to it ready made."""
    shape: tuple[int, ...] = ()
    room, level = _CHUNK_BYTES // dataset.dtype.itemsize, 1 if quickly else 3
    for length in reversed(dataset.shape):  # whole rows if they fit, for that is how they are read
        pieces = -(-length // room)
        shape, room = (-(-length // pieces), *shape), max(room // length, 1)
    filters = {"compression": "gzip", "compression_opts": level, "shuffle": not quickly}
    copy = file.create_dataset(name, dataset.shape, dataset.dtype, chunks=shape, **filters)

    def stored(values: NDArray[Any]) -> tuple[Any, int] | None:
        """Its bytes, and 1 if they skip the filter. A chunk of zeros need not be stored."""
        if values.shape != shape:
            values = np.pad(values, [(0, a - b) for a, b in zip(shape, values.shape, strict=True)])
        if not (data := values.reshape(-1).view("u1")).max():
            return None
        if not quickly:
            return zlib_ng.compress(data.reshape(values.size, -1).T.tobytes(), level), 0
        if len(zlib_ng.compress(data[:_SAMPLE_BYTES], level)) > _WORTH_IT * _SAMPLE_BYTES:
            return data, 1
        return zlib_ng.compress(data, level), 0

    chunks = itertools.takewhile(lambda at: at[0].start < end, copy.iter_chunks())
    read = ((at, dataset[at]) for at in chunks if not medium.failure)
    for at, data in in_parallel(lambda one: (one[0], stored(one[1])), read, _CHUNK_BYTES):
        if data:
            copy.id.write_direct_chunk(tuple(axis.start for axis in at), *data)
