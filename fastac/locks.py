"""One writer for each file. No lock here meets a reader's, and none outlasts its holder."""

import contextlib
import fcntl
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from fastac.errors import InputError

_BYTE = 2**62
_RANGE = struct.Struct("hhqqi4x")
"""Linux's `struct flock`: type, whence, start, length and process."""


class Busy(InputError):
    """Another process is writing the file. It may be worth waiting."""


@contextlib.contextmanager
def on_name(lock: Path, name: str) -> Iterator[None]:
    """Hold a hidden file beside the one called `name`, which need not exist yet."""
    with contextlib.ExitStack() as held:
        while True:
            # NFS locks only what is open for writing, which another user's dead lock is not.
            mode = os.O_RDONLY if lock.exists() and not os.access(lock, os.W_OK) else os.O_RDWR
            handle = os.open(lock, mode | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            held.callback(os.close, handle)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Busy(f"{name} is being written by another run.") from None
            except OSError:  # this file system has no locks
                held.enter_context(_by_marker(lock.with_suffix(".owner"), name))
                break
            if os.fstat(handle).st_nlink:  # or the last holder removed it as we opened it
                break
        held.callback(lock.unlink, missing_ok=True)
        yield


@contextlib.contextmanager
def _by_marker(marker: Path, name: str) -> Iterator[None]:
    """A file that names its holder. One that a dead process of this machine left is taken over."""
    import filelock

    try:
        held = filelock.SoftFileLock(marker).acquire(timeout=0.2)
    except filelock.Timeout:
        raise Busy(
            f"{name} is being written by another run. If that has died on another machine, "
            f"delete {marker.name} beside it."
        ) from None
    with held:
        yield


@contextlib.contextmanager
def on_contents(path: Path, name: str) -> Iterator[None]:
    """Hold the file itself, whatever it is renamed to, where the system can do that."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(AttributeError, OSError):
            file = held.enter_context(path.open("rb"))
            # Shared, and far past the end: on NFS, HDF5's readers lock the whole file.
            fcntl.fcntl(file, fcntl.F_OFD_SETLK, _RANGE.pack(fcntl.F_RDLCK, 0, _BYTE, 1, 0))
            other = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _RANGE.pack(fcntl.F_WRLCK, 0, _BYTE, 1, 0))
            if _RANGE.unpack(other)[:3:2] == (fcntl.F_RDLCK, _BYTE):
                raise Busy(f"{name} is being written by another run, under another name.")
        yield
