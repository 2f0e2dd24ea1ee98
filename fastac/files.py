"""Putting an output in place whole or not at all, and never over something unasked."""

import contextlib
import ctypes
import errno
import hashlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from fastac import locks
from fastac.errors import InputError

PathLike = str | os.PathLike[str]
_FULL_SYNC = 51
"""macOS's F_FULLFSYNC."""
_WAITS = 0.01, 0.03, 0.1, 0.3, 1.0
"""Seconds between tries to rename."""
_LONG_WAITS = *_WAITS, *[0.25] * 240
"""The same for a run that is under way, which a reader must not stop."""


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5 or unit == "TB":
            break
        size /= 1000
    return f"{size:.3g} {unit}" if size < 999.5 else f"{size:,.0f} {unit}"


def expanded(path: PathLike) -> Path:
    """With `~` as a shell takes it. `Path.expanduser` raises at a name such as "~old.h5"."""
    if not isinstance(path, str | os.PathLike):
        raise InputError("a file is given by its path, as text or a `pathlib.Path`.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def command_line(words: Sequence[str]) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Begin any refusal with where its cause lies, such as "a.csv: "."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{error}") from None


@contextlib.contextmanager
def refusing(what: str, if_taken: str = "") -> Iterator[None]:
    """Refuse with `what` and the system's reason, or with `if_taken` where a name is in use."""
    try:
        yield
    except OSError as error:
        taken = isinstance(error, FileExistsError) and if_taken
        raise InputError(f"{what}: {taken or error.strerror or error}.") from None


def spare(out: PathLike | None, *inputs: object) -> None:
    """Refuse an output that is one of the inputs: paths, "FILE.py:NAME", or what has a `path`."""
    for given in inputs if out else ():
        path = getattr(given, "path", given)
        if isinstance(path, str | os.PathLike):
            both = expanded(re.sub(r"(?<=\.py):\w+$", "", os.fspath(path))), expanded(out or "")
            if all(map(os.path.exists, both)) and Path.samefile(*both):
                raise InputError(f"{out} is what this command reads. Choose another name.")


class Destination:
    """The right to write one path. The work is done in `draft`, a hidden file beside it."""

    def __init__(self, path: PathLike, overwrite: bool) -> None:
        self.path = Path(os.path.realpath(expanded(path)))
        if (word := str(overwrite).lower()) not in ("true", "1", "false", "0", "none"):
            raise InputError(f"overwrite = {overwrite}: must be true or false.")
        self.name, self.overwrite = os.fspath(path), word in ("true", "1")
        stem = self.path.name
        if len(os.fsencode(stem)) > 200:
            stem = hashlib.sha256(os.fsencode(stem)).hexdigest()
        self._waits: Sequence[float] = _WAITS
        self.draft, self._lock = (self.path.parent / f".{stem}.{end}" for end in ("draft", "lock"))

    def check(self) -> None:
        if not self.name or self.name.endswith(("/", os.sep)):
            raise InputError(f'cannot write "{self.name}": it does not end in a file\'s name.')
        absent = contextlib.suppress(FileNotFoundError, NotADirectoryError)
        with refusing(f"cannot write {self.name}"), absent:
            self.path.stat()  # from Python 3.14, `exists` hides a name too long or a closed folder
        exists = self.path.exists()
        if not self.path.parent.is_dir():
            raise InputError(f"cannot write {self.name}: its folder does not exist.")
        if exists and not self.path.is_file():
            raise InputError(f"cannot write {self.name}: it exists and is not an ordinary file.")
        if exists and self.path.suffix == ".py":  # a model may have imported it
            raise InputError(f"{self.name} is Python code, which fastac never replaces.")
        if exists and not self.overwrite:
            raise InputError(f"{self.name} exists. Choose another name, or pass --overwrite.")
        if exists and not os.access(self.path, os.W_OK):  # a rename would not ask
            raise InputError(f"cannot write {self.name}: it is read-only.")

    def __enter__(self) -> "Destination":
        self.check()
        with contextlib.ExitStack() as held, refusing(f"cannot write {self.name}"):
            held.enter_context(locks.on_name(self._lock, self.name))
            self._contents = held.enter_context(contextlib.ExitStack())
            self._contents.enter_context(locks.on_contents(self.path, self.name))
            self.draft.unlink(missing_ok=True)
            held.callback(self.draft.unlink, missing_ok=True)
            self._held = held.pop_all()
        return self

    def publish(self, keep_old: bool = False) -> Path | None:
        """Give the draft its real name. Windows can do that only if it is closed.

        With `keep_old`, a file that had the name gets another, which is returned.
        """
        self.check()
        with contextlib.suppress(OSError):  # there is none, or its file system has no modes
            shutil.copymode(self.path, self.draft)
        with self._contents.pop_all():  # the old file's lock
            self._contents.enter_context(locks.on_contents(self.draft, self.name))
            keeps = keep_old and self.path.exists()
            kept = _renamed(self.path, self._spare_name()) if keeps else None
            _renamed(self.draft, self.path, self._waits)
        self.overwrite, self._waits = True, _LONG_WAITS  # a later draft takes this one's place
        with contextlib.suppress(OSError):  # Windows and some network drives cannot sync a folder
            _sync(self.path.parent, os.O_RDONLY)
        return kept

    def _spare_name(self) -> Path:
        stem, suffix = self.path.stem[:60], self.path.suffix[:10]
        marks = (f"-{n}" * (n > 1) for n in itertools.count(1))
        names = (self.path.with_name(f"{stem}.replaced{mark}{suffix}") for mark in marks)
        return next(name for name in names if not os.path.lexists(name))

    def __exit__(self, *exception: object) -> None:
        self._held.close()


def _renamed(path: Path, new: Path, waits: Sequence[float] = _WAITS) -> Path:
    """On Windows a reader or a virus scanner is in the way for as long as it has either open."""
    for seconds in waits if sys.platform == "win32" else ():
        with contextlib.suppress(PermissionError):
            return path.replace(new)
        time.sleep(seconds)
    return path.replace(new)


@contextlib.contextmanager
def if_supported() -> Iterator[None]:
    """Do without a precaution that this file system does not offer."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL):
            raise


def sync(handle: int) -> None:
    """Make what was written outlast a power cut, which on macOS `fsync` does not."""
    if sys.platform != "darwin" or ctypes.CDLL(None).fcntl(handle, _FULL_SYNC) < 0:
        with if_supported():
            os.fsync(handle)


def _sync(path: Path, mode: int) -> None:
    handle = os.open(path, mode)
    try:
        sync(handle)
    finally:
        os.close(handle)


@contextlib.contextmanager
def writing(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """A path to write, which becomes `path` if the block ends well. Its suffix is not `path`'s."""
    with Destination(path, overwrite) as destination, refusing(f"cannot write {destination.name}"):
        yield destination.draft
        _sync(destination.draft, os.O_RDWR)  # Windows syncs only what is open for writing
        destination.publish()
