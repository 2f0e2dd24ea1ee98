"""A recorded array that is read only as far as it is sliced."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import h5py
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from fastac.trace.raw_io import PIECE_BYTES


def scales_of(dataset: h5py.Dataset) -> tuple[str, ...]:
    """The names of its scales. HDF5's own calls for scales can crash on a damaged file."""
    lists = dataset.attrs.get("DIMENSION_LIST", ())
    return tuple(dataset.file[scales[0]].name[1:] for scales in lists)


class History(NDArrayOperatorsMixin):
    """The committed rows of one dataset. Index it, or use it, as a NumPy array."""

    def __init__(
        self, reading: Callable[[str], Any], dataset: Any, rows: int, axes: Sequence[str]
    ) -> None:
        self._reading, self.name = reading, dataset.name[1:]
        self.shape: tuple[int, ...] = (rows, *dataset.shape[1:])
        self.dtype, self.ndim = dataset.dtype, dataset.ndim
        self.axes = tuple(axes) or (self.name,)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        axes = ", ".join(f"{a}: {n:,}" for a, n in zip(self.axes, self.shape, strict=True))
        return f"<{self.name}[{axes}] of {self.dtype}, read when sliced>"

    def __getitem__(self, key: Any) -> Any:
        keys = list(key) if isinstance(key, tuple) else [key]
        if any(k is None or (np.ndim(k) != 1 and np.asarray(k).dtype == bool) for k in keys):
            return self[:][key]
        dots = next((i for i, k in enumerate(keys) if k is ...), len(keys))
        given = len(keys) - (dots < len(keys))
        if given > self.ndim or any(k is ... for k in keys[dots + 1 :]):
            raise IndexError(f"{self.name} has {self.ndim} axes: {', '.join(self.axes)}")
        keys[dots : dots + 1] = [slice(None)] * (self.ndim - given)

        # HDF5 takes forward slices and one sorted list; NumPy does the rest on what was read.
        read: list[Any] = []
        then: list[Any] = []
        for k, length in zip(keys, self.shape, strict=True):
            if isinstance(k, slice):
                span = range(length)[k]
                forward = span if span.step > 0 else span[::-1]
                read.append(slice(forward[0], forward[-1] + 1, forward.step) if span else slice(0))
                then.append(slice(None, None, 1 if span.step > 0 else -1))
            elif np.ndim(k) == 0:
                read.append(slice(at := int(_positions(k, length)), at + 1))
                then.append(0)
            elif np.size(k) == 0 or any(isinstance(other, np.ndarray) for other in read):
                read.append(slice(length))
                then.append(k)
            else:
                wanted, back = np.unique(_positions(k, length), return_inverse=True)
                read.append(wanted)
                then.append(back)
        if given < len(key if isinstance(key, tuple) else [key]):
            then.insert(dots, ...)  # even one that stands for nothing keeps two lists apart
        with self._reading(self.name) as dataset:
            values = dataset[tuple(read)]
        return values[tuple(then)]

    def blocks(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """(first row, rows) through the whole history, a few megabytes at a time."""
        rows = max(PIECE_BYTES // (self.dtype.itemsize * int(np.prod(self.shape[1:]))), 1)
        for first in range(0, len(self), rows):
            yield first, self[first : first + rows]

    def __iter__(self) -> Iterator[Any]:
        return (row for _, rows in self.blocks() for row in rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(target, History) for target in options.get("out", ())):
            raise TypeError("a trace is read-only")
        whole = (x[:] if isinstance(x, History) else x for x in inputs)
        return getattr(ufunc, method)(*whole, **options)

    def __getattr__(self, name: str) -> Any:
        """`mean`, `max`, `tolist` and the like, which read it all."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self[:], name)


def _positions(key: Any, length: int) -> NDArray[np.intp]:
    index = np.asarray(key)
    if index.dtype == bool and index.shape == (length,):
        return np.flatnonzero(index)
    if index.dtype.kind not in "iu" or index.min() < -length or index.max() >= length:
        raise IndexError(f"an index is out of range for an axis of length {length}")
    return index % length
