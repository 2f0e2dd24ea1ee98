"""One writer for each file. No lock here meets a reader's, and none outlasts its holder."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from fastac.errors import InputError

_BYTE = 2**62
_ASK, _SET, _SHARED, _EXCLUSIVE = 36, 37, 0, 1
"""Linux's F_OFD_GETLK, F_OFD_SETLK, F_RDLCK and F_WRLCK."""


class _Range(ctypes.Structure):
    """Linux's `struct flock`."""

    _fields_ = (
        *((name, ctypes.c_short) for name in ("kind", "whence")),
        *((name, ctypes.c_int64) for name in ("start", "length")),
        ("process", ctypes.c_int),
    )


class Busy(InputError):
    """Another process is writing the file. It may be worth waiting."""


@contextlib.contextmanager
def on_name(lock: Path, name: str) -> Iterator[None]:
    """Hold a hidden file beside the one called `name`, which need not exist yet."""
    import filelock

    with contextlib.ExitStack() as held:
        while True:
            # NFS locks only what is open for writing, which another user's dead lock is not.
            mode = os.O_RDONLY if lock.exists() and not os.access(lock, os.W_OK) else os.O_RDWR
            handle = os.open(lock, mode | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
            held.callback(os.close, handle)
            try:
                if not filelock.lock_descriptor(handle, blocking=False):
                    raise Busy(f"{name} is being written by another run.")
            except OSError:  # this file system has no locks
                held.enter_context(_by_marker(lock.with_suffix(".owner"), name))
                break
            if os.fstat(handle).st_nlink:  # or the last holder removed it as we opened it
                break
        try:
            yield
        finally:
            if sys.platform == "win32":  # it removes no open file, and so not the next holder's
                held.close()
            with contextlib.suppress(FileNotFoundError, PermissionError):
                lock.unlink()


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
    """On Linux, hold the file itself, whatever it is renamed to. Windows renames no open file."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            if sys.platform == "linux" and _is_shared(held.enter_context(path.open("rb")).fileno()):
                raise Busy(f"{name} is being written by another run, under another name.")
        yield


def _is_shared(handle: int) -> bool:
    """Take a shared lock far past the end, for on NFS HDF5's readers lock the whole file."""
    control, other = ctypes.CDLL(None).fcntl, _Range(_EXCLUSIVE, 0, _BYTE, 1)
    control(handle, _SET, ctypes.byref(_Range(_SHARED, 0, _BYTE, 1)))
    control(handle, _ASK, ctypes.byref(other))
    return (other.kind, other.start) == (_SHARED, _BYTE)
