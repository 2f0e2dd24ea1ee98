"""The columns of a CSV file.

Arrow splits the file, a block at a time, into cells of text. It guesses no types: `columns` says
what the cells mean. Here the rows that hold no transition are left out, and the rest get their
line numbers.
"""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastac.errors import InputError
from fastac.models import mdp
from fastac.models.readers.columns import Block, Gathered, gathered
from fastac.models.readers.header import HeaderLine, Splits, find_header
from fastac.models.readers.lines import at, binary, cells_in, opened, separators
from fastac.models.readers.naming import NAMES, NUMBERS, Naming
from fastac.models.readers.texts import finals, in_arrow, in_numpy, initials, texts_in_arrow

MAX_BYTES = 10**10
MAX_LINE = 100_000
BLOCK = 2**22
FIRST_BLOCK = 2**16
"""Short, because Python searches it for the decimal mark."""


def read_delimited(path: Path, naming: Naming) -> Gathered:
    with opened(path, MAX_BYTES) as file:
        header = find_header(_first_lines(file), naming, partial(at, path))
    _refuse_too_many_rows(path)
    with opened(path, MAX_BYTES) as file:
        for _ in range(header.line):
            file.readline()
        return gathered(header, (partial(_rows, header, *b) for b in _blocks(path, file, header)))


def _first_lines(file: TextIO) -> Iterator[Splits]:
    while 0 < len(line := file.readline(MAX_LINE)) < MAX_LINE:
        line = line.removeprefix("#")  # as numpy.savetxt writes a header
        yield {delimiter: cells_in(line, delimiter) for delimiter in separators(line)}


def _refuse_too_many_rows(path: Path) -> None:
    if path.stat().st_size > 10 * mdp.MAX_TRANSITIONS:  # the shortest row has 10 bytes
        with binary(path) as file:
            lines = sum(block.count(b"\n") for block in iter(partial(file.read, BLOCK), b""))
        if lines - 1 > mdp.MAX_TRANSITIONS:
            raise InputError(f"{path}: more than the limit of {mdp.MAX_TRANSITIONS:,} rows.")


def _blocks(path: Path, file: TextIO, header: HeaderLine) -> Iterator[tuple[bytes, range]]:
    """The rest of the file in blocks of whole rows, each with its line numbers."""
    line, length = header.line + 1, FIRST_BLOCK
    while text := file.read(length):
        parts, quotes = [text], '"' in text and text.count('"')
        # A quoted cell may hold newlines, but a lone quote, as in 5" pipe, never closes.
        while len(parts) == 1 or (quotes % 2 and len(parts) < 100):
            parts.append(file.readline(MAX_LINE))
            quotes += parts[-1].count('"')
            if len(parts[-1]) == MAX_LINE:
                raise InputError(f"{path}: a line is longer than {MAX_LINE:,} characters.")
        text = "".join(parts)
        data = _unpadded(text if text.endswith("\n") else text + "\n", header.delimiter).encode()
        end = line + int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield data, range(line, end)
        line, length = end, BLOCK


def _unpadded(text: str, delimiter: str) -> str:
    """Without the spaces before a cell, where Arrow would miss its quote or count empty cells."""
    if delimiter == " ":
        text = text.replace("\t", " ")
    lined_up = delimiter == " " and ("  " in text or "\n " in text or text[0] == " ")
    if lined_up or ('"' in text and ' "' in text):
        # A quoted cell is matched whole, so that the spaces inside it stay.
        return re.sub(rf'(?<![^\n{delimiter}])(?: *("[^"]*(?:""[^"]*)*"?)| +)', r"\1", text)
    return text


def _split(data: bytes, delimiter: str, width: int) -> tuple[pa.Table, dict[int, list[str]]]:
    """The rows of `width` cells as a table, and the others by their positions among all rows."""
    ragged: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        ragged[row.actual_columns][row.number - 1] = row.text + "\n"
        return "skip"

    names = [str(i) for i in range(width)]
    table = csv.read_csv(
        # Arrow drops a BOM, which must not be part of a cell.
        pa.BufferReader(BOM_UTF8 + data if data.startswith(BOM_UTF8) else data),
        # With threads, Arrow does not number the rows that it sets aside.
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 4),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    others: dict[int, list[str]] = {}
    for cells, texts in ragged.items():
        alike, _ = _split("".join(texts.values()).encode(), delimiter, cells)
        others.update(zip(texts, _listed(alike), strict=True))
    return table, others


def _listed(table: pa.Table) -> Iterator[list[str]]:
    return map(list, zip(*table.to_pydict().values(), strict=True))


def _rows(header: HeaderLine, data: bytes, span: range) -> Block:
    """The rows of these lines that hold something."""
    table, odd = _split(data, header.delimiter, len(header.roles))
    multiline = len(table) < len(span) or "\n" in table[-1][-1].as_py()
    usual = _usual(table, header, multiline)
    if not odd and usual.all():
        return np.arange(span.start, span.stop, dtype=np.int32), table

    positions = np.delete(np.arange(len(table) + len(odd)), list(odd))
    unusual = _listed(table.filter(in_arrow(~usual)))
    odd.update(zip(positions[~usual].tolist(), unusual, strict=True))
    heights = np.ones(len(positions[usual]) + len(odd), np.int32)
    heights[list(odd)] = [1 + "".join(row).count("\n") for row in odd.values()]
    lines = span.start + heights.cumsum(dtype=np.int32) - heights
    kept = {}
    for i, row in sorted(odd.items()):
        try:
            if lines[i] + heights[i] > span.stop or _swallows_rows(row, header.delimiter):
                raise InputError("a quote opens and is not closed.")
            if row := header.tidied(row):
                kept[i] = row
        except InputError as error:
            raise InputError(f"{header.place(lines[i])}{error}") from None
    columns = [texts_in_arrow(row[k] for row in kept.values()) for k in range(table.num_columns)]
    tidied = pa.Table.from_arrays(columns, schema=table.schema)
    table = pa.concat_tables([table.filter(in_arrow(usual)), tidied])
    lines = lines[np.r_[positions[usual], np.array([*kept], int)]]
    return np.sort(lines), table.take(in_arrow(lines.argsort(kind="stable")))


def _usual(table: pa.Table, header: HeaderLine, multiline: bool) -> np.ndarray:
    """Which rows are plainly one line and one entry, so that `tidied` need not see them."""
    by_role = dict(zip(header.roles, table.columns, strict=True))
    number = next(by_role[role] for role in NUMBERS if role in by_role)
    usual = finals(number) - ord("0") < 10  # lower bytes wrap round
    if not usual.all():  # a search takes far longer
        usual = in_numpy(pc.match_substring_regex(number, r"\d"))
    for role in by_role.keys() & NAMES[1:]:
        usual &= _unspaced_initials(by_role[role]) != 0
    for column in table.columns if multiline else ():
        usual &= ~in_numpy(pc.match_substring(column, "\n"))
    return usual & (_unspaced_initials(table[0]) != ord("#"))


def _unspaced_initials(texts: pa.ChunkedArray) -> np.ndarray:
    found = initials(texts)
    return initials(pc.ascii_ltrim(texts, " ")) if ord(" ") in found else found


def _swallows_rows(row: list[str], delimiter: str) -> bool:
    later_lines = (part for cell in row for part in cell.split("\n")[1:])
    return any(
        part.count(delimiter) >= len(NAMES) + 1 and any(map(str.isdigit, part))
        for part in later_lines
    )
