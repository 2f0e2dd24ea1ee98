"""A model from a CSV file with a row per transition.

The file is read in blocks. The csv module splits the first, and any that is at all unusual; in a
large file, compiled code splits the rest. Either way the same functions say what a cell means.
"""

import csv
import io
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.models import mdp
from fastac.models.readers import cells, naming
from fastac.models.readers.header import HEADINGS, MAX_LINE, dialect, find_header
from fastac.models.readers.text import at, opened, quoted

MAX_BYTES = 10**10
BLOCK = 2**20
COMPILED_FROM = 2**22
"""Below this many bytes, importing Numba takes longer than it saves."""

NAMES = ("state", "action", "next_state")
TYPES = {**dict.fromkeys((*NAMES, "line"), np.int32), "terminal": bool}

Block = tuple[NDArray[Any], dict[int, NDArray[Any]]]
"""Each row's line within the block, from 0, and the values of each column that is read."""


def read_table(path: Path) -> mdp.FiniteMDP:
    with opened(path, MAX_BYTES) as file:
        table = _Table(path, file)
        _refuse_too_many_rows(path)
        columns = table.columns()
    lines = columns.pop("line")

    def place(rows: NDArray[np.intp]) -> str:
        return at(path, lines[rows])

    texts = list(table.codes)
    states, (state, next_state) = naming.ordered(texts, *map(columns.pop, NAMES[::2]))
    actions, (action,) = naming.ordered(texts, columns.pop("action"))
    continues_to = np.where(columns.get("terminal", False), np.int32(-1), next_state)
    naming.refuse_lookalikes(states, state, action, continues_to, place)
    for role in columns.keys() & {"cost", "cost_rate"}:
        columns[role.replace("cost", "reward")] = 0.0 - columns.pop(role)
    return mdp.FiniteMDP.from_transitions(
        states,
        actions,
        state=state,
        action=action,
        next_state=next_state,
        place=place,
        **{"reward": 0.0, **columns},
    )


def _refuse_too_many_rows(path: Path) -> None:
    if path.stat().st_size > 10 * mdp.MAX_TRANSITIONS:  # the shortest row has 10 bytes
        with path.open("rb") as file:
            blocks = iter(partial(file.read, BLOCK), b"")
            ends = (np.count_nonzero(np.frombuffer(block, np.uint8) == 10) for block in blocks)
            if any(total - 1 > mdp.MAX_TRANSITIONS for total in itertools.accumulate(ends)):
                raise InputError(f"{path}: more than the limit of {mdp.MAX_TRANSITIONS:,} rows.")


class _Table:
    """A file's rows, as they turn into columns of numbers. Names become codes."""

    def __init__(self, path: Path, file: TextIO) -> None:
        self.path, self.file = path, file
        self.header = find_header(path, file)
        self.line = self.header.line + 1
        self.codes: dict[str, int] = {}
        self.numbers = cells.Numbers("," if self.header.delimiter == ";" else ".")
        special = {
            **dict.fromkeys(NAMES, self._code),
            "terminal": cells.flag,
            "unknown": cells.remark,
        }
        self.meanings: dict[int, Callable[[str], float]] = {
            i: special.get(role, self.numbers)
            for i, role in enumerate(self.header.roles)
            if role != "note"
        }
        self.numeric = [i for i, meaning in self.meanings.items() if meaning is self.numbers]

    def _code(self, text: str) -> int:
        return self.codes.setdefault(cells.label(text), len(self.codes))

    def columns(self) -> dict[str, Any]:
        """Every column by its role, and each row's line number."""
        roles = {i: role for i in self.meanings if (role := self.header.roles[i]) != "unknown"}
        parts: dict[str, list[NDArray[Any]]] = {role: [] for role in ("line", *roles.values())}
        for lines, values in self._blocks():
            parts["line"].append(lines.astype(np.int32))
            for i, role in roles.items():
                parts[role].append(values[i].astype(TYPES.get(role, float)))
        if not parts["line"]:
            raise InputError(f"{self.path}: there are no rows below the header.")
        return {role: np.concatenate(parts.pop(role)) for role in list(parts)}

    def _blocks(self) -> Iterator[Block]:
        scanner = None
        if (size := self.path.stat().st_size) >= COMPILED_FROM:
            from fastac.models.readers.scan import Scanner

            scanner = Scanner(self.header, self.meanings, self.numeric, size)
        # A short first block shows the decimal mark.
        for length in itertools.chain([BLOCK // 16], itertools.repeat(BLOCK)):
            if not (text := self.file.read(length)):
                return
            text += self._rest_of_line(text)
            if self.header.delimiter == " ":
                text = text.replace("\t", " ")
            if scanner and (scanned := scanner.scan(text, self.numbers.mark)):
                count, lines, values = scanned
                yield self.line + lines, values
                self.line += count
            else:
                yield self._convert(*self._split(text))

    def _rest_of_line(self, text: str) -> str:
        rest = self.file.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            place = at(self.path, self.line + text.count("\n"))
            raise InputError(f"{place}the line is longer than {MAX_LINE:,} characters.")
        return rest if rest.endswith("\n") else rest + "\n"

    def _split(self, text: str) -> tuple[list[int], list[list[str]]]:
        """The rows that hold transitions, all of the header's width, with their line numbers."""
        start, count, width = self.line, text.count("\n"), len(self.header.roles)
        more = iter(partial(self.file.readline, MAX_LINE), "")  # a quoted cell may run on
        delimiter = self.header.delimiter
        reader = csv.reader(itertools.chain(io.StringIO(text), more), **dialect(delimiter))
        probability = self.header.roles.index("probability")
        lines, rows = [], []
        try:
            while reader.line_num < count:
                row, line = next(reader), self.line
                self.line = start + reader.line_num
                if self.line > line + 1 and any(
                    part.count(delimiter) >= width - 1
                    for cell in row
                    for part in cell.split("\n")[1:]
                    if delimiter != " " or part[:1].isdigit()
                ):
                    raise InputError(f"{at(self.path, line)}a quote opens and is not closed.")
                if len(row) == width and row[probability][-1:].isdigit() and row[0][:1] != "#":
                    pass
                elif not (row := self._tidy(row, line)):
                    continue
                lines.append(line)
                rows.append(row)
        except csv.Error:
            place = at(self.path, self.line)
            raise InputError(f"{place}a cell is too long, or its quote is not closed.") from None
        return lines, rows

    def _tidy(self, row: list[str], line: int) -> list[str]:
        """An unusual row at the header's width; nothing if it is blank, a comment or a header."""
        width = len(self.header.roles)
        row = [cell.strip(cells.BLANK) for cell in row] + [""] * (width - len(row))
        has_numbers = all(any(map(str.isdigit, row[i])) for i in self.numeric)
        if not has_numbers and self.header.repeated_in(row):
            return []
        if not any(row) or (row[0].startswith("#") and (row[0][1:2] in " " or not has_numbers)):
            return []
        if any(row[width:]):
            raise InputError(
                f"{at(self.path, line)}there are {len(row)} cells, but the header has {width}. "
                f'Put quotes round a cell that holds "{self.header.delimiter}".'
            )
        return row[:width]

    def _convert(self, lines: list[int], rows: list[list[str]]) -> Block:
        if not self.numbers.mark:
            self.numbers.learn(row[i] for row in rows for i in self.numeric)
        values = {}
        for i, meaning in self.meanings.items():
            column = [row[i] for row in rows]
            known = dict.fromkeys(column, 0.0)
            try:
                for text in known:
                    known[text] = meaning(text)
            except ValueError as error:
                place = at(self.path, lines[column.index(text)])
                raise InputError(f"{place}{self._fault(i, text, error)}.") from None
            values[i] = np.fromiter(map(known.get, column), float, len(column))
        return np.array(lines, int), values

    def _fault(self, i: int, text: str, error: ValueError) -> str:
        role, title = self.header.roles[i], self.header.titles[i]
        if role == "unknown":
            return (
                f"unknown column {quoted(title) if title else i + 1} holds {quoted(text)}, which "
                f'{error}. Name it "note" to leave it out, or one of: '
                + ", ".join(name for name in HEADINGS if name != "note")
            )
        fault = f"{quoted(text)} {error}" if text.strip(cells.BLANK) else "is missing"
        return f"the {role.replace('_', ' ')} {fault}"
