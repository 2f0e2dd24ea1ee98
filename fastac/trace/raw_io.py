"""Where a trace's bytes lie: on disk or in memory, behind one file-like interface.

HDF5 only lays a file out. Rows and checkpoints are then plain writes at known offsets, which
cannot damage the layout, hold no lock that a reader would meet, and fail with an ordinary error.
"""

import contextlib
import io
import mmap
import os
import struct
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fastac.files import if_supported, sync

PIECE_BYTES = 1 << 24
"""How much is held in memory at a time when rows are recorded, filled or copied."""
SMALL_BYTES = 1 << 18
"""Fewer than this are written sooner than a thread or a disk can be woken."""
SYNC_BYTES = 1 << 27
"""At most this much is left unsynced, or the sync at Ctrl-C could take many seconds."""
_HEAP, _ENTRY = b"GCOL\x01\0\0\0", struct.Struct("<H6xQ")


def in_parallel(work: Callable[[Any], Any], items: Iterable[Any], size: int) -> Iterator[Any]:
    """As `map`, on threads, and only a few megabytes ahead where each item holds `size` bytes."""
    ahead = deque[Future[Any]]()
    with ThreadPoolExecutor() as pool:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) * size > PIECE_BYTES:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


class Medium(io.RawIOBase):
    """Through the file interface a failed write is only noted, because h5py crashes if the disk
    fills under it."""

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
        """Make what was written outlast a power cut."""

    @contextlib.contextmanager
    def new_hdf5(self) -> Iterator[h5py.File]:
        """An empty HDF5 file. Once it is closed, all the space that it has set aside is there."""
        try:
            # From version 1.8 on, HDF5's own structures have checksums.
            with h5py.File(self, "w", libver=("v108", "v108")) as file:
                yield file
        finally:
            if self.failure:  # the cause of whatever else went wrong
                raise self.failure
        self.reserve()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        count = self.read_at(self.position, buffer)
        _bytes(buffer)[count:] = 0  # HDF5 does not look at the count
        if bytes(buffer[:8]) == _HEAP and not self._is_sound_heap(self.position):
            _bytes(buffer)[:] = 0  # which HDF5 reports, where it might have gone round for ever
        self.position += count
        return count

    def _is_sound_heap(self, offset: int) -> bool:
        """Whether the sizes add up in one of HDF5's heaps of text, which have no checksum."""
        self.read_at(offset, head := bytearray(_ENTRY.size))
        if offset + (size := _ENTRY.unpack(head)[1]) > self.size:
            return False
        self.read_at(offset, heap := bytearray(size))
        at = _ENTRY.size
        while at <= size - _ENTRY.size:
            index, length = _ENTRY.unpack_from(heap, at)
            if not index:  # the free space
                return bool(at + length == size)
            at += _ENTRY.size + length + -length % 8
        return bool(at <= size)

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
        self.file, self._unsynced = io.FileIO(path, mode), 0
        self._turn = threading.Lock()  # a seek belongs to the read or the write after it
        super().__init__(os.fstat(self.file.fileno()).st_size)

    def read_at(self, offset: int, into: Any) -> int:
        rest = wanted = _bytes(into)
        with self._turn:
            self.file.seek(offset)
            while len(rest) and (count := self.file.readinto(rest)):
                rest = rest[count:]
        return len(wanted) - len(rest)

    def write_at(self, offset: int, data: Any) -> None:
        source, done = _bytes(data), 0
        with self._turn:
            self.file.seek(offset)
            while done < len(source):
                done += self.file.write(source[done:])
        if done > SMALL_BYTES and hasattr(os, "posix_fadvise"):
            # On Linux this starts the disk on them, so the next sync has little to wait for.
            with if_supported():
                os.posix_fadvise(self.file.fileno(), offset, done, os.POSIX_FADV_DONTNEED)
        self._unsynced += done
        if self._unsynced > SYNC_BYTES:
            self.sync()

    def reserve(self) -> None:
        self.file.truncate(self.size)
        if hasattr(os, "posix_fallocate"):
            with if_supported():
                os.posix_fallocate(self.file.fileno(), 0, self.size)

    def sync(self) -> None:
        self._unsynced = 0
        sync(self.file.fileno())

    @contextlib.contextmanager
    def becoming(self, path: Path) -> Iterator[None]:
        """While it is renamed to `path`. Windows renames no open file."""
        if sys.platform == "win32":
            self.file.close()
        yield
        if self.file.closed:
            self.file = io.FileIO(path, "r+")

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
        self._grow(offset + len(source))
        self.bytes[offset : offset + len(source)] = source

    def reserve(self) -> None:
        self._grow(self.size)

    def _grow(self, size: int) -> None:
        """What a user has added to a trace is in no plan of its size."""
        if size > len(self.bytes):
            old, self.bytes = self.bytes, np.zeros(size + size // 2, np.uint8)
            self.bytes[: len(old)] = old


def sparse_zeros(size: int) -> np.ndarray:
    """Bytes that take memory a page at a time, as they are written. NumPy's take 2 MB at a time."""
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)


class SparseMemory(Memory):
    """For what is mostly zeros. A stretch that already holds the right bytes is not written."""

    def __init__(self, size: int) -> None:
        super().__init__(sparse_zeros(size))

    def write_at(self, offset: int, data: Any) -> None:
        source, stretch = np.frombuffer(_bytes(data), np.uint8), 512
        whole = len(source) - len(source) % stretch
        for start in range(0, whole, SMALL_BYTES):
            span = slice(start, min(start + SMALL_BYTES, whole))
            old, new = (x[span].reshape(-1, stretch) for x in (self.bytes[offset:], source))
            changed = np.flatnonzero((old.view(np.int64) != new.view(np.int64)).any(axis=1))
            old[changed] = new[changed]
        super().write_at(offset + whole, source[whole:])
