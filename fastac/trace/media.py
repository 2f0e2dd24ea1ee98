"""Where a trace's bytes lie: on disk or in memory, behind one file-like interface.

HDF5 only lays a file out. Rows and checkpoints are then plain writes at known offsets, which
cannot damage the layout, hold no lock that a reader would meet, and fail with an ordinary error.
"""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np


class Medium(io.RawIOBase):
    """Through the file interface a failed write is kept for `sync` to raise, because h5py
    crashes if the disk fills under it."""

    def __init__(self, size: int) -> None:
        self.size, self.position = size, 0
        self.failure: OSError | None = None

    def read_at(self, offset: int, into: Any) -> int:
        raise NotImplementedError

    def write_at(self, offset: int, data: Any) -> None:
        raise NotImplementedError

    def reserve(self) -> None:
        """Make sure that every byte up to `size` can be written."""

    def sync(self) -> None:
        if self.failure:
            raise self.failure

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        count = self.read_at(self.position, buffer)
        self.position += count
        return count

    def write(self, data: Any) -> int:
        try:
            self.write_at(self.position, data)
        except OSError as error:
            self.failure = self.failure or error
        self.position += len(data)
        self.size = max(self.size, self.position)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self.size = self.position if size is None else size
        return self.size


def _bytes(data: Any) -> Any:
    return np.frombuffer(data, np.uint8)


class Disk(Medium):
    def __init__(self, path: Path, mode: str) -> None:
        self.file = io.FileIO(path, mode)
        super().__init__(os.fstat(self.file.fileno()).st_size)

    def read_at(self, offset: int, into: Any) -> int:
        rest = wanted = _bytes(into)
        while len(rest) and (count := os.preadv(self.file.fileno(), [rest], offset)):
            rest, offset = rest[count:], offset + count
        return len(wanted) - len(rest)

    def write_at(self, offset: int, data: Any) -> None:
        rest = _bytes(data)
        while len(rest):
            count = os.pwrite(self.file.fileno(), rest, offset)
            rest, offset = rest[count:], offset + count

    def reserve(self) -> None:
        self.file.truncate(self.size)
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(self.file.fileno(), 0, self.size)

    def sync(self) -> None:
        super().sync()
        os.fsync(self.file.fileno())

    def close(self) -> None:
        if hasattr(self, "file"):
            self.file.close()
        super().close()


class Memory(Medium):
    def __init__(self, bytes_: Any, size: int = 0) -> None:
        self.bytes = bytes_
        super().__init__(size)

    def read_at(self, offset: int, into: Any) -> int:
        target = _bytes(into)
        source = self.bytes[offset : offset + len(target)]
        target[: len(source)] = source
        return len(source)

    def write_at(self, offset: int, data: Any) -> None:
        source = _bytes(data)
        self.bytes[offset : offset + len(source)] = source
