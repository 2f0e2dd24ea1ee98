"""The columns of a table that is already in memory, such as a DataFrame."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastac.errors import InputError
from fastac.models.readers.cells import as_text
from fastac.models.readers.columns import Gathered, gathered
from fastac.models.readers.header import MAX_TITLE_LINES, Splits, find_header
from fastac.models.readers.lines import at
from fastac.models.readers.naming import NAMES, NUMBERS, Naming
from fastac.models.readers.texts import in_arrow, in_numpy, texts_in_arrow


def from_data_frame(origin: str, frame: Any, naming: Naming) -> Gathered:
    """pandas' DataFrame or Series, or any table that Arrow can take."""
    if not hasattr(frame, "reset_index"):
        table = frame if isinstance(frame, pa.Table) else pa.table(frame)
        return from_frame(origin, table.column_names, table.columns, naming)
    if frame.ndim == 1:
        frame = frame.rename_axis("state") if frame.index.names == [None] else frame
        frame = frame.to_frame(frame.name or "reward").reset_index(allow_duplicates=True)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    titles = [*map(as_text, frame.columns)]
    is_counted = titles == [*map(str, range(len(titles)))]
    columns = [frame.iloc[:, i] for i in range(len(titles))]
    return from_frame(origin, None if is_counted else titles, columns, naming)


def from_frame(
    origin: str, titles: Sequence[str] | None, columns: Sequence[Any], naming: Naming
) -> Gathered:
    """Rows are counted from 1, below the titles. One with nothing in it is left out."""
    above = int(titles is not None)
    arrays = [*map(_arrow, columns)]

    def place(lines: Any) -> str:
        return at(origin, np.maximum(np.subtract(lines, above), 0), "row")

    def first_lines() -> Iterator[Splits]:
        yield from ({"": [title.strip() for title in titles or ()]} for _ in range(above))
        heads = (array[:MAX_TITLE_LINES] for array in arrays)
        cells = (head if isinstance(head, list) else head.to_pylist() for head in heads)
        yield from (
            {"": [as_text(cell).strip() for cell in row]} for row in zip(*cells, strict=True)
        )

    header = find_header(first_lines(), naming, place)
    skipped = max(header.line - above, 0)
    lines = np.arange(skipped, len(arrays[0]), dtype=np.int32) + (1 + above)
    # Names in order may be more or fewer than the columns, whose last must then be blank.
    roles = itertools.chain(header.roles, itertools.repeat("unknown"))
    typed = [_typed(array[skipped:], role) for array, role in zip(arrays, roles, strict=False)]
    width = len(header.roles)
    for extra in typed[width:]:
        for row in np.flatnonzero(pc.binary_length(extra))[:1]:
            raise InputError(f"{place(lines[row])}there are more than {width} cells.")
    typed = typed[:width] + [pa.repeat("", len(lines)) for _ in range(width - len(typed))]
    table = pa.table({str(i): column for i, column in enumerate(typed)})
    if all(column.type == pa.string() for column in typed):
        filled = np.any([in_numpy(pc.binary_length(column)) for column in typed], axis=0)
        lines, table = lines[filled], table.filter(in_arrow(filled))
    return gathered(header, [lambda: (lines, table)])


def _arrow(column: Any) -> Any:
    """An Arrow array if the cells are all numbers, all text or all flags, and otherwise a list."""
    is_object = isinstance(column, list | tuple) or getattr(column, "dtype", None) == np.object_
    kinds = {*map(type, column)} if is_object else set()
    if len(kinds) < 2 or kinds == {int, float}:  # Arrow would take True among floats for 1
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = column if isinstance(column, pa.ChunkedArray) else pa.array(column)
            array = (
                array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
            )
            if _is_number(array) or array.type in (pa.string(), pa.large_string(), pa.bool_()):
                return array
            return array.to_pylist()
    return [
        *(column.astype(object).where(column.notna(), None) if hasattr(column, "notna") else column)
    ]


def _is_number(array: Any) -> bool:
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))


def _typed(column: Any, role: str) -> Any:
    """As text, unless it is numbers that `gathered` takes as they are."""
    if isinstance(column, list):
        return texts_in_arrow(map(partial(as_text, is_number=role in NUMBERS), column))
    if _is_number(column):
        with suppress(pa.ArrowInvalid):  # a name may be 0.5
            if role in NAMES and not column.null_count:
                return column.cast("int64")
        column = column.cast("float64", safe=False) if role not in NAMES else column
        if role in NUMBERS and pc.all(pc.is_finite(column), skip_nulls=False).as_py():
            return column
        if role in (*NAMES, *NUMBERS):
            return _typed(column.to_pylist(), role)
        column = pc.if_else(pc.is_nan(column), None, column)
    if column.type == pa.bool_():
        column = pc.if_else(column, "True", "False")
    texts = column.cast("string")
    return texts.fill_null("") if texts.null_count else texts
