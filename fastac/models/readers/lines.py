"""What the readers of text files share: opening one, and pointing into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike

from fastac.errors import InputError


@contextmanager
def opened(path: Path, max_bytes: int) -> Iterator[TextIO]:
    """The file as UTF-8 text, whatever its line ends."""
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(f"{path}: {size:,} bytes is above the limit of {max_bytes:,}.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(
            f'{path}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None


def at(path: Path, lines: ArrayLike) -> str:
    """A message's prefix, such as "a.csv, lines 3-5, 9: "."""
    numbers = np.unique(lines)
    if not len(numbers):
        return f"{path}: "
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1)[:4] + 1)
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:4]]
    more = " and more" if len(runs) > 4 else ""
    return f"{path}, line{'s' if len(numbers) > 1 else ''} {', '.join(spans)}{more}: "
