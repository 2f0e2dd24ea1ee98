"""What the readers of files share: opening one within its limits, and pointing into it."""

import csv
import gzip
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO, cast

import numpy as np
from numpy.typing import ArrayLike

from fastac.errors import InputError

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


@contextmanager
def binary(path: Path, max_bytes: int | None = None) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked if it is gzip. With a limit, they are first counted."""
    with path.open("rb") as raw:
        if raw.peek(2)[:2] != b"\x1f\x8b":
            with decoding(path, "a file"):
                refuse_size(path.stat().st_size if max_bytes else 0, max_bytes or 0)
            yield raw
            return
        from zlib_ng.gzip_ng import GzipNGFile

        with decoding(path, "a gzip file"), GzipNGFile(fileobj=raw) as counted:
            while max_bytes and counted.read(2**22):
                refuse_size(counted.tell(), max_bytes, raw.tell())
        with gzip.open(path) as file:  # zlib-ng is quicker, but loses its place after a rewind
            yield cast(IO[bytes], file)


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
