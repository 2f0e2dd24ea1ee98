"""The columns of a sheet in an Excel workbook.

openpyxl streams the cells, so a stray one in the far corner costs nothing. No formula or macro is
run: a formula counts as the value that was saved with it.
"""

import itertools
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastac.errors import InputError
from fastac.models.mdp import quoted
from fastac.models.readers.cells import as_text
from fastac.models.readers.columns import Block, Gathered, gathered
from fastac.models.readers.header import HeaderLine, find_header
from fastac.models.readers.lines import at, decoding, refuse_size
from fastac.models.readers.naming import NUMBERS, Naming
from fastac.models.readers.texts import texts_in_arrow

MAX_BYTES = 5 * 10**8
MAX_ROWS = 2**20
MAX_CELLS = 2 * 10**7
"""Counting the blank ones to the left of another."""
UNCALCULATED = "=?"

Sheets = dict[str, Callable[[], Iterator[list[Any]]]]


def read_workbook(path: Path, naming: Naming) -> Gathered:
    """The one sheet that has the columns that are needed."""
    with sheets_in(path, naming.setting("sheet")) as sheets:
        naming.used.update(("sheet", name) for name in sheets)
        headers, faults = {}, []
        for name, rows in sheets.items():
            place = partial(at, f"{path}, sheet {quoted(name)}", unit="row")
            lines = ({"": [as_text(cell).strip() for cell in row]} for row in rows())
            try:
                headers[name] = find_header(lines, naming, place)
            except InputError as error:
                faults.append(error)
        if len(headers) > 1:
            raise InputError(
                f"sheets {' and '.join(map(quoted, [*headers][:2]))} both fit. Choose one, as "
                f"with {naming.option([('sheet', next(iter(headers)))])}"
            )
        for name, header in headers.items():
            return gathered(header, _blocks(header, sheets[name]()))
        near = (fault for fault in faults if "must be a line such as" not in str(fault))
        raise next(itertools.chain(near, faults), InputError("there is no sheet of cells."))


@contextmanager
def sheets_in(path: Path, chosen: list[str]) -> Iterator[Sheets]:
    """The chosen sheets, or else all that are not hidden."""
    import openpyxl

    with decoding(path, "an Excel workbook"), ExitStack() as stack:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            refuse_size(size, MAX_BYTES, path.stat().st_size)
            is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))

        @cache
        def book(data_only: bool) -> Any:
            file = stack.enter_context(path.open("rb"))  # given a path, openpyxl goes by its suffix
            loaded = openpyxl.load_workbook(file, True, data_only=data_only, keep_links=False)
            for sheet in loaded.worksheets:
                sheet.reset_dimensions()  # writers misstate them, and rows would be lost
            return stack.enter_context(closing(loaded))

        every = book(False).worksheets
        names = [sheet.title for sheet in every if sheet.title in chosen]
        names = names or [sheet.title for sheet in every if sheet.sheet_state == "visible"]
        yield {name: partial(_rows, book, name, bool(is_stale)) for name in names}


def _rows(book: Callable[[bool], Any], name: str, is_stale: bool) -> Iterator[list[Any]]:
    """A program that writes a formula saves no value, or 0 and a request to calculate it."""

    def saved_rows() -> Iterator[tuple[int, Any]]:
        yield from enumerate(book(True)[name].rows)

    saved, cells, letters = saved_rows(), 0, 0
    for number, row in enumerate(map(list, book(False)[name].values)):
        if number >= MAX_ROWS or (cells := cells + len(row)) > MAX_CELLS:
            raise InputError(f"above the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")
        while row and row[-1] is None:
            row.pop()
        formulas = [i for i, cell in enumerate(row) if cell and _is_formula(cell)]
        values = next(found for n, found in saved if n == number) if formulas else ()
        for i in formulas:
            value, is_blank = values[i].value, values[i].data_type == "str"
            is_unknown = (value is None and not is_blank) or (is_stale and value == 0)
            row[i] = UNCALCULATED if is_unknown else value
        letters += sum(len(cell) for cell in row if isinstance(cell, str))
        refuse_size(letters, MAX_BYTES)  # a text is stored once, however many cells show it
        yield row


def _is_formula(cell: Any) -> bool:
    return cell[0] == "=" if isinstance(cell, str) else hasattr(cell, "ref")


def _blocks(header: HeaderLine, rows: Iterator[list[Any]]) -> Iterator[Callable[[], Block]]:
    filled = _filled(header, rows)
    while batch := [*itertools.islice(filled, 2**14)]:
        yield partial(_block, batch)


def _block(rows: list[tuple[Any, ...]]) -> Block:
    lines, *columns = zip(*rows, strict=True)
    return np.array(lines), pa.table({str(i): texts_in_arrow(c) for i, c in enumerate(columns)})


def _filled(header: HeaderLine, rows: Iterator[list[Any]]) -> Iterator[tuple[Any, ...]]:
    """Each row that holds something, as its number and then its cells."""
    is_number = [role in NUMBERS for role in header.roles]
    for number, row in itertools.islice(enumerate(rows, 1), header.line, None):
        try:
            kinds = itertools.chain(is_number, itertools.repeat(False))
            texts = header.tidied([*map(as_text, row, kinds)]) if row else []
            if UNCALCULATED in texts and any(
                text == UNCALCULATED and role != "note"
                for text, role in zip(texts, header.roles, strict=True)
            ):
                raise InputError("a formula has no saved value. Open the workbook, and save it.")
        except InputError as error:
            raise InputError(f"{header.place(number)}{error}") from None
        if texts:
            yield number, *texts
