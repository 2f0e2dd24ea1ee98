"""The variables in MATLAB's files: by SciPy up to version 7, and by h5py for 7.3.

A cell array becomes a list, a struct's fields become "struct.field", and a vector has one axis.
None stands for what is no array, such as a function or an object.
"""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.io
from scipy import sparse
from zlib_ng import zlib_ng

from fastac.errors import InputError
from fastac.models.readers.lines import binary, decoding, refuse_size

MAX_BYTES = 2 * 10**9
_MATRIX, _COMPRESSED = 14, 15
_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, _MATRIX, 16, 17, 18)
_NUMERIC = ("double", "single", "logical", "int", "uint")


def variables_in(path: Path) -> dict[str, Any]:
    with binary(path, MAX_BYTES) as stream, decoding(path, "a file that MATLAB saved"):
        file = stream if stream.seekable() else io.BytesIO(stream.read())
        version, _ = scipy.io.matlab.matfile_version(file)
        if version == 2:
            import h5py

            with h5py.File(file) as root:
                return dict(_flat(_Version73().value(root)))
        if version == 1:
            _check(file)
        file.seek(0)
        loaded = scipy.io.loadmat(file)
        return dict(_flat({name: _plain(loaded[name]) for name in loaded if name[:2] != "__"}))


def _check(file: IO[bytes]) -> None:
    """SciPy takes sizes on trust, and types too, where a wrong one crashes it."""
    file.seek(126)
    tag, total = struct.Struct("<II" if file.read(2) == b"IM" else ">II"), 0
    while head := file.read(tag.size):
        kind, size = tag.unpack(head)
        data = file.read(size)
        if kind == _COMPRESSED:
            _, declared = tag.unpack(zlib_ng.decompressobj().decompress(data[:1024], tag.size))
            refuse_size(total + declared, MAX_BYTES)
            data = zlib_ng.decompressobj().decompress(data, MAX_BYTES + 1 - total)
        refuse_size(total := total + len(data), MAX_BYTES)
        start = 0
        while start + tag.size <= len(data):
            kind, size = tag.unpack_from(data, start)
            if kind & 0xFFFF not in _TYPES:
                raise ValueError(f"it has data of type {kind & 0xFFFF}")
            # A matrix is made of more such parts, and a small one keeps its data in its tag.
            start += tag.size + (0 if kind == _MATRIX or kind >> 16 else -(-size // 8) * 8)


def _plain(value: Any) -> Any:
    if sparse.issparse(value):
        return value
    if type(value) is not np.ndarray:
        return None
    if value.dtype.names:
        fields = value.dtype.names if value.size == 1 else ()
        return {name: _plain(value[name].item()) for name in fields}
    if value.dtype.kind == "U":
        return value.item() if value.size == 1 else np.strings.rstrip(value)
    return _cells(value, _plain) if value.dtype == object else value


def _cells(cells: np.ndarray, convert: Any) -> list[Any] | None:
    return [*map(convert, cells.ravel())] if cells.size in cells.shape else None


def _flat(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _squeezed(value)


def _squeezed(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_squeezed, value)]
    if sparse.issparse(value):
        value = sparse.csc_array(value)
        value.check_format()  # SciPy's loops trust the indices
        value = value.toarray() if 1 in value.shape else value
    return value.squeeze() if isinstance(value, np.ndarray) and value.ndim == 2 else value


class _Version73:
    """HDF5, with the axes in reverse. A small file can declare any size, so sizes are added up."""

    def __init__(self) -> None:
        self.size = 0

    def value(self, node: Any) -> Any:
        import h5py

        self.size += 1000
        refuse_size(self.size, MAX_BYTES)
        kind = np.asarray(node.attrs.get("MATLAB_class", "struct")).astype(str).item()
        if isinstance(node, h5py.Group):
            links = ((name, node.get(name, getlink=True)) for name in node if name[0] != "#")
            own = {name: node[name] for name, link in links if isinstance(link, h5py.HardLink)}
            if "MATLAB_sparse" not in node.attrs:
                return {name: self.value(own[name]) for name in own} if kind == "struct" else None
            data, rows, starts = (
                self._read(own[k]) if k in own else np.zeros(0, int) for k in ("data", "ir", "jc")
            )
            shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
            return sparse.csc_array((data, rows, starts), shape=shape)
        if node.attrs.get("MATLAB_empty"):
            return np.zeros(0)
        if kind == "cell":
            return _cells(self._read(node), lambda reference: self.value(node.file[reference]))
        if kind == "char":
            texts = [row.astype("<u2").tobytes().decode("utf-16-le") for row in self._read(node).T]
            return texts[0] if len(texts) == 1 else np.strings.rstrip(np.array(texts))
        return self._read(node).T if kind.startswith(_NUMERIC) else None

    def _read(self, dataset: Any) -> np.ndarray:
        if dataset.external or dataset.is_virtual:
            raise InputError(f"{dataset.name} is kept in another file, which is not opened.")
        self.size += dataset.nbytes
        refuse_size(self.size, MAX_BYTES)
        return np.asarray(dataset[()])
