"""The arrays in NumPy's files. Nothing is unpickled."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from fastac.errors import InputError
from fastac.models.readers.lines import binary, decoding, refuse_size

MAX_BYTES = 10**10


def arrays_in(path: Path, max_bytes: int | None = None) -> dict[str, Any]:
    """None stands for an array of Python objects."""
    with decoding(path, "an archive that numpy.savez wrote"), zipfile.ZipFile(path) as archive:
        refuse_size(sum(member.file_size for member in archive.infolist()), max_bytes or MAX_BYTES)
        arrays = {}
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                arrays[member.removesuffix(".npy")] = _array(file)
                file.read()  # to its end, where the checksum is tested
        return arrays


def array_in(path: Path, max_bytes: int | None = None) -> np.ndarray:
    with binary(path, max_bytes or MAX_BYTES) as file, decoding(path, "an array that NumPy saved"):
        if (array := _array(file)) is None:
            raise InputError("this is not an array of numbers, and objects are not safe to load.")
        file.read()  # to its end, where gzip's checksum is tested
        return array


def _array(file: IO[bytes]) -> np.ndarray | None:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        if "Object arrays" not in str(error):
            raise
        return None
