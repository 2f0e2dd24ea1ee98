"""Putting an output in place whole or not at all, and never over something unasked."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fastac.errors import InputError

PathLike = str | os.PathLike[str]


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5 or unit == "TB":
            break
        size /= 1000
    return f"{size:.3g} {unit}" if size < 999.5 else f"{size:,.0f} {unit}"


def expanded(path: PathLike) -> Path:
    """With `~` as a shell takes it. `Path.expanduser` raises at a name such as "~old.h5"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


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


class Busy(InputError):
    """Another process is writing the file. It may be worth waiting."""


class Destination:
    """The right to write one path. The work is done in `draft`, a hidden file beside it.

    The lock is on a second hidden file, so that it never meets a reader's lock and outlasts a
    rename. The system drops it when its holder dies.
    """

    def __init__(self, path: PathLike, overwrite: bool) -> None:
        self.name, self.overwrite = os.fspath(path), overwrite
        self.path = Path(os.path.realpath(expanded(path)))
        stem = self.path.name
        if len(os.fsencode(stem)) > 200:
            stem = hashlib.sha256(os.fsencode(stem)).hexdigest()
        self.draft, self._lock = (self.path.parent / f".{stem}.{end}" for end in ("draft", "lock"))

    def check(self) -> None:
        if not self.name or self.name.endswith("/"):
            raise InputError(f'cannot write "{self.name}": it does not end in a file\'s name.')
        with refusing(f"cannot write {self.name}"):
            exists = self.path.exists()
        if not self.path.parent.is_dir():
            raise InputError(f"cannot write {self.name}: its folder does not exist.")
        if exists and not self.path.is_file():
            raise InputError(f"cannot write {self.name}: it exists and is not an ordinary file.")
        if exists and not self.overwrite:
            raise InputError(f"{self.name} exists. Choose another name, or pass --overwrite.")
        if exists and not os.access(self.path, os.W_OK):  # a rename would not ask
            raise InputError(f"cannot write {self.name}: it is read-only.")

    def __enter__(self) -> "Destination":
        self.check()
        while True:
            with refusing(f"cannot write {self.name}"):
                # NFS locks only what is open for writing, which another user's dead lock is not.
                theirs = self._lock.exists() and not os.access(self._lock, os.W_OK)
                mode = os.O_RDONLY if theirs else os.O_RDWR
                self._held = os.open(self._lock, mode | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            try:
                fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                os.close(self._held)
                if isinstance(error, BlockingIOError):
                    raise Busy(f"{self.name} is being written by another run.") from None
                raise InputError(f"cannot lock {self.name}: {error.strerror}.") from None
            if os.fstat(self._held).st_nlink:  # or the last holder removed it as we opened it
                break
            os.close(self._held)
        self.draft.unlink(missing_ok=True)
        return self

    def publish(self) -> None:
        """Give the draft its real name. Whoever has it open goes on writing the same file."""
        self.check()
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(self.path, self.draft)
        self.draft.replace(self.path)
        with contextlib.suppress(OSError):  # some network file systems cannot sync a folder
            _sync(self.path.parent)

    def __exit__(self, *exception: object) -> None:
        self.draft.unlink(missing_ok=True)
        self._lock.unlink(missing_ok=True)
        os.close(self._held)


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextlib.contextmanager
def writing(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """A path to write, which becomes `path` if the block ends well. Its suffix is not `path`'s."""
    with Destination(path, overwrite) as destination, refusing(f"cannot write {destination.name}"):
        yield destination.draft
        _sync(destination.draft)
        destination.publish()
