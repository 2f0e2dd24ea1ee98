"""A model from a CSV file with a row per transition.

The file is read in blocks. The csv module splits the first, and any that is at all unusual; in a
large file, compiled code splits the rest. Either way the same functions say what a cell means.
"""

import csv
import io
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.models import mdp
from fastac.models.mdp import quoted
from fastac.models.readers import cells, naming
from fastac.models.readers.header import HEADINGS, MAX_LINE, NAMES, NUMBERS, dialect, find_header
from fastac.models.readers.text import at, opened

MAX_BYTES = 10**10
BLOCK = 2**20
COMPILED_FROM = 2**22
"""Below this many bytes, importing Numba takes longer than it saves."""

TYPES = {**dict.fromkeys((*NAMES, "line"), np.int32), "terminal": bool}

Block = tuple[NDArray[Any], NDArray[Any]]
"""Each row's line number, and values[column, row]."""


def read_table(path: Path) -> mdp.FiniteMDP:
    with opened(path, MAX_BYTES) as file:
        table = _Table(path, file)
        _refuse_too_many_rows(path)
        columns = table.columns()
    lines = columns.pop("line")

    def place(rows: NDArray[np.intp]) -> str:
        return at(path, lines[rows])

    states, (state, next_state) = table.codes.ordered(*map(columns.pop, NAMES[::2]))
    actions, (action,) = table.codes.ordered(columns.pop("action"))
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


def _ahead(work: Callable[[str], Any], texts: Iterator[str]) -> Iterator[tuple[str, Any]]:
    """Each text with its result, in order, while threads work on the next few."""
    from concurrent.futures import ThreadPoolExecutor

    threads = min(os.cpu_count() or 1, 4)  # more would only wait for the reading
    with ThreadPoolExecutor(threads) as pool:
        jobs = ((text, pool.submit(work, text)) for text in texts)
        queue = deque(itertools.islice(jobs, 2 * threads))
        while queue:
            text, job = queue.popleft()
            queue.extend(itertools.islice(jobs, 1))
            yield text, job.result()


class _Table:
    """A file's rows, as they turn into columns of numbers. Names become codes."""

    def __init__(self, path: Path, file: TextIO) -> None:
        self.path, self.file = path, file
        self.header = find_header(path, file)
        self.line = self.header.line + 1
        self.codes = naming.Codebook()
        self.numbers = cells.Numbers("," if self.header.delimiter == ";" else ".")
        special: dict[str, Callable[[str], float]] = {
            **dict.fromkeys(NAMES, self.codes),
            "terminal": cells.flag,
            "unknown": cells.remark,
        }
        self.meanings: dict[int, Callable[[str], float]] = {
            i: special.get(role, self.numbers)
            for i, role in enumerate(self.header.roles)
            if role != "note"
        }
        self.numeric = [i for i, role in enumerate(self.header.roles) if role in NUMBERS]

    def columns(self) -> dict[str, Any]:
        """Every column by its role, and each row's line number."""
        roles = {i: role for i in self.meanings if (role := self.header.roles[i]) != "unknown"}
        columns = {role: np.empty(0, TYPES.get(role, float)) for role in ("line", *roles.values())}
        size, filled = self.path.stat().st_size, 0
        for lines, values in self._blocks(size):
            rows = slice(filled, filled + len(lines))
            if rows.stop > len(columns["line"]):
                # Room for the rows that the file seems to hold saves copying them again.
                room = rows.stop + filled + rows.stop * size // self.file.buffer.tell() * 9 // 8
                for role, old in columns.items():
                    columns[role] = np.empty(room, old.dtype)
                    columns[role][:filled] = old[:filled]
            columns["line"][rows], filled = lines, rows.stop
            for i, role in roles.items():
                columns[role][rows] = values[i]
        if not filled:
            raise InputError(f"{self.path}: there are no rows below the header.")
        return {role: column[:filled] for role, column in columns.items()}

    def _blocks(self, size: int) -> Iterator[Block]:
        texts = self._texts()
        # The first block shows the decimal mark.
        for text in itertools.islice(texts, 1 if size >= COMPILED_FROM else None):
            yield self._convert(*self._split(text))
        if size < COMPILED_FROM:
            return
        from fastac.models.readers.scan import Scanner

        scanner = Scanner(self.header, self.meanings)
        for text, split in _ahead(lambda text: scanner.split(text, self.numbers.mark), texts):
            if split and scanner.complete(split):
                yield self.line + split.lines, split.values
                self.line += split.n_lines
            else:
                yield self._convert(*self._split(text))

    def _texts(self) -> Iterator[str]:
        """The rest of the file, in blocks of whole rows."""
        length = BLOCK // 16
        while text := self.file.read(length):
            parts, quotes = [text], '"' in text and text.count('"')
            # A quoted cell may hold newlines, but a lone quote, as in 5" pipe, never closes.
            while len(parts) == 1 or (quotes % 2 and len(parts) < 100):
                parts.append(self.file.readline(MAX_LINE))
                quotes += parts[-1].count('"')
                if len(parts[-1]) == MAX_LINE:
                    raise InputError(f"{self.path}: a line is longer than {MAX_LINE:,} characters.")
            text, length = "".join(parts), BLOCK
            text = text if text.endswith("\n") else text + "\n"
            yield text.replace("\t", " ") if self.header.delimiter == " " else text

    def _split(self, text: str) -> tuple[list[int], list[list[str]]]:
        """The rows that hold transitions, all of the header's width, with their line numbers."""
        start, count, width = self.line, text.count("\n"), len(self.header.roles)
        delimiter = self.header.delimiter
        reader = csv.reader(io.StringIO(text + "\n"), **dialect(delimiter))
        action, probability = map(self.header.roles.index, ("action", "probability"))
        lines, rows = [], []
        try:
            while reader.line_num < count:
                row, line = next(reader), self.line
                self.line = start + reader.line_num
                if self.line > line + 1 and (reader.line_num > count or self._swallows_rows(row)):
                    raise InputError(f"{at(self.path, line)}a quote opens and is not closed.")
                usual = len(row) == width and row[action] and row[probability][-1:].isdigit()
                if (usual and row[0][:1] != "#") or (row := self._tidy(row, line)):
                    lines.append(line)
                    rows.append(row)
        except csv.Error:
            place = at(self.path, self.line)
            raise InputError(f"{place}a cell is too long, or its quote is not closed.") from None
        return lines, rows

    def _swallows_rows(self, row: list[str]) -> bool:
        later_lines = (part for cell in row for part in cell.split("\n")[1:])
        return any(
            part.count(self.header.delimiter) >= len(NAMES) + 1 and any(map(str.isdigit, part))
            for part in later_lines
        )

    def _tidy(self, row: list[str], line: int) -> list[str]:
        """An unusual row at the header's width; nothing if it holds no transition."""
        width = len(self.header.roles)
        row = [cell.strip(cells.BLANK) for cell in row] + [""] * (width - len(row))
        has_numbers = all(any(map(str.isdigit, row[i])) for i in self.numeric)
        if not has_numbers and self.header.repeated_in(row):
            return []
        if not any(row) or (row[0].startswith("#") and (row[0][1:2] in " " or not has_numbers)):
            return []
        unnamed = sum(not row[self.header.roles.index(role)] for role in NAMES)
        if unnamed > 1 and row[0].lower().startswith(("total", "```")):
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
        values = np.empty((len(self.header.roles), len(rows)))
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
