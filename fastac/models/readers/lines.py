"""What the readers of files share: opening one within its limits, and pointing into it."""

import csv
import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import numpy as np
from numpy.typing import ArrayLike

from fastac.errors import InputError
from fastac.files import located

MAX_GROWTH = 200
"""How many times larger compressed text may become, beyond `FREE_BYTES`. Tables reach about 30."""
FREE_BYTES = 2 * 10**7


def refuse_size(size: int, limit: int, packed: int | None = None) -> None:
    """`packed` is what the `size` bytes take when compressed."""
    if size > limit:
        raise InputError(f"{size:,} bytes is above the limit of {limit:,}.")
    if packed is not None and size > FREE_BYTES + MAX_GROWTH * packed:
        raise InputError(f"it expands to more than the limit of {MAX_GROWTH} times its size.")


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Round a library that reads `path`. At a damaged file they raise errors of every class."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        raise InputError(
            f"{path}: " * (not str(error).startswith(str(path))) + str(error)
        ) from None
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path}: this is not {kind}, or it is damaged ({cause}).") from None


class _Unpacked(io.RawIOBase):
    """What a gzip file holds, from start to end. It is refused as soon as it passes a limit."""

    def __init__(self, path: Path, packed: IO[bytes], max_bytes: int) -> None:
        from zlib_ng.gzip_ng import GzipNGFile

        self.path, self.packed, self.max_bytes = path, packed, max_bytes
        self.file = GzipNGFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with decoding(self.path, "a gzip file"):
            count: int = self.file.readinto(buffer)
            refuse_size(self.file.tell(), self.max_bytes, self.packed.tell())
        return count


@contextmanager
def binary(path: Path, max_bytes: int = sys.maxsize) -> Iterator[IO[bytes]]:
    """The file's bytes. If it is gzip they are unpacked on the way, and there is no seeking."""
    with path.open("rb") as file:
        if file.peek(2)[:2] == b"\x1f\x8b":
            yield io.BufferedReader(_Unpacked(path, file, max_bytes), 2**18)
        else:
            with located(f"{path}: "):
                refuse_size(path.stat().st_size, max_bytes)
            yield file


@contextmanager
def opened(path: Path, max_bytes: int) -> Iterator[TextIO]:
    """The file as UTF-8 text, whatever its line ends."""
    try:
        with binary(path, max_bytes) as data, io.TextIOWrapper(data, "utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(
            f'{path}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None


def separators(line: str) -> list[str]:
    """Those that a line may have, the likeliest first. Runs of tabs only line columns up."""
    return [mark for mark in "\t;|, "["\t\t" in line.strip() :] if mark in line or mark in ", "]


def cells_in(line: str, delimiter: str) -> list[str]:
    text = " ".join(line.split()) if delimiter == " " else line
    rows = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def at(origin: object, lines: ArrayLike, unit: str = "line") -> str:
    """A message's prefix, such as "a.csv, lines 3-5, 9: ". Lines count from 1."""
    numbers = np.unique(lines)
    if not numbers.any():
        return f"{origin}: "
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1)[:4] + 1)
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:4]]
    more = " and more" if len(runs) > 4 else ""
    return f"{origin}, {unit}{'s' if len(numbers) > 1 else ''} {', '.join(spans)}{more}: "
