"""Python's lists and tuples of numbers as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LONGEST_RECORD = 16


def as_table(items: Any) -> NDArray[Any]:
    """Numbers in rows of equal length as an array; anything else as an empty one."""
    try:
        table = np.asarray(items)
    except (ValueError, TypeError):
        return np.zeros(0)
    return table if table.dtype.kind in "biuf" else np.zeros(0)


def column_kinds(table: Any) -> str:
    """If its last rows are short tuples such as (2, 0.5), each place's kind; otherwise nothing."""
    rows = [table]
    while isinstance(rows[0][0], tuple | list):
        rows = [row for outer in rows for row in outer]
    if rows[0] is table or not isinstance(rows[0], tuple) or len(rows[0]) > LONGEST_RECORD:
        return ""
    kinds = [np.asarray(column).dtype.kind.replace("u", "i") for column in zip(*rows, strict=True)]
    return "".join(kinds) if len({*kinds}) > 1 else ""
