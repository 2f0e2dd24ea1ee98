"""From a table's columns, whatever they were kept in, to a checked model.

Arrow converts a column that is plain. Otherwise `cells` is asked about each distinct text once.
Arrays cross to NumPy by `from_dlpack`, because `to_numpy` imports pandas where it is installed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastac.errors import InputError
from fastac.files import located
from fastac.models.mdp import FiniteMDP, check_size, quoted
from fastac.models.readers.cells import BLANK, NumberReader, flag, label, remark
from fastac.models.readers.header import HeaderLine
from fastac.models.readers.labels import ordered, refuse_lookalikes
from fastac.models.readers.naming import HEADINGS, NAMES, NUMBERS, quantity

Block = tuple[np.ndarray, pa.Table]
"""Some rows' line numbers, and their cells: text, or numbers where a container has them."""


@dataclass
class Gathered:
    """A whole table, by role. Costs have become rewards."""

    header: HeaderLine
    lines: np.ndarray
    columns: dict[str, Any]
    discount: Any = None

    def place(self, rows: Any) -> str:
        return self.header.place(self.lines[rows])

    def names(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        """Take out a column of names: the distinct ones, and each row's position among them."""
        return _Column(self.header, self.lines, role, "", self.columns.pop(role)).names()


def from_columns(table: Gathered) -> FiniteMDP:
    states, (state, next_state) = ordered(table.names("state"), table.names("next_state"))
    actions, (action,) = ordered(table.names("action"))
    pa.default_memory_pool().release_unused()  # or Arrow keeps what the names took
    ends = table.columns.get("terminal", False)
    refuse_lookalikes(states, state, action, next_state, ends, table.place)
    _refuse_row_taken_for_header(table.header, states)
    columns = {"reward": 0.0, **table.columns}
    columns.update(state=state, action=action, next_state=next_state)
    return FiniteMDP.from_transitions(
        states, actions, place=table.place, discount=table.discount, **columns
    )


def _refuse_row_taken_for_header(header: HeaderLine, states: np.ndarray) -> None:
    """Under names in order, a first row with words for numbers looks like a header."""
    titles = dict(zip(header.roles, header.titles, strict=True))
    if header.naming.order and {titles["state"], titles["next_state"]} & {*map(str, states)}:
        raise InputError(
            f"{header.place(header.line)}the probability {quoted(titles['probability'])} "
            "is not a number."
        )


def gathered(header: HeaderLine, blocks: Iterable[Block]) -> Gathered:
    numbers = NumberReader("," if header.delimiter == ";" else ".")
    parts: dict[str, list[Any]] = defaultdict(list)
    count = 0
    for lines, table in blocks:
        if not len(lines):
            continue
        parts["line"].append(lines)
        with located(header.place(0)):
            check_size(0, 0, count := count + len(lines))
        columns = [
            _Column(header, lines, role, title or str(i + 1), table[i])
            for i, (role, title) in enumerate(zip(header.roles, header.titles, strict=True))
        ]
        if not numbers.mark:
            numeric = (c.texts for c in columns if c.role in NUMBERS and c.is_text)
            numbers.learn(text for texts in numeric for text in texts.unique().to_pylist())
        for column in columns:
            if column.role in NAMES:
                parts[column.role] += column.texts.chunks
            elif column.role in NUMBERS:
                values = column.numbers(numbers)
                parts[quantity(column.role)].append(
                    0.0 - values if "cost" in column.role else values
                )
            elif column.role == "terminal":
                parts[column.role].append(np.take(*column.distinct(flag, bool)))
            elif column.role == "unknown":
                column.distinct(remark, bool)
            if column.role == "probability":
                parts["decimals"].append(column.decimals(numbers.mark))
    if not parts:
        raise InputError(f"{header.place(0)}there are no rows below the header.")
    if not any(map(np.any, parts["decimals"])):
        del parts["decimals"]
    whole = {
        r: (pa.chunked_array if r in NAMES else np.concatenate)(parts.pop(r)) for r in [*parts]
    }
    return Gathered(header, whole.pop("line"), whole)


@dataclass
class _Column:
    """Some cells of one column, and what a message needs to point at one of them."""

    header: HeaderLine
    lines: np.ndarray
    role: str
    title: str
    texts: pa.ChunkedArray
    """Or whole numbers for names, or finite floats for numbers."""

    @property
    def is_text(self) -> bool:
        return bool(self.texts.type == pa.string())

    def distinct(self, meaning: Callable[[str], Any], kind: type) -> tuple[np.ndarray, np.ndarray]:
        """What each distinct text means, and each row's position among them."""
        positions = np.from_dlpack(self._encoded.indices)
        meant: np.ndarray = np.empty(len(self._encoded.dictionary), kind)
        for k, text in enumerate(self._encoded.dictionary.to_pylist()):
            try:
                meant[k] = meaning(text)
            except ValueError as error:
                place = self.header.place(self.lines[np.argmax(positions == k)])
                raise InputError(f"{place}{self._fault(text.strip(' '), error)}.") from None
        return meant, positions

    def names(self) -> tuple[np.ndarray, np.ndarray]:
        """As `distinct`. Plain whole numbers, which may be millions, do not go through Python."""
        if not self.is_text:
            return np.from_dlpack(self._encoded.dictionary), np.from_dlpack(self._encoded.indices)
        texts = pc.ascii_trim(self._encoded.dictionary, " ")
        if pc.all(pc.match_substring_regex(texts, r"^(0|[1-9]\d{0,17})$")).as_py():
            return np.from_dlpack(texts.cast("int64")), np.from_dlpack(self._encoded.indices)
        return self.distinct(label, object)

    def numbers(self, numbers: NumberReader) -> np.ndarray:
        """Arrow rounds as `float` does, but knows only the decimal point, and takes "nan"."""
        if not self.is_text:
            return np.from_dlpack(self.texts.combine_chunks())
        if numbers.mark == "." or not _holds(self.texts, "."):
            texts = pc.ascii_trim(self.texts, " ") if _holds(self.texts, " ") else self.texts
            texts = pc.replace_substring(texts, ",", ".") if numbers.mark == "," else texts
            with suppress(pa.ArrowInvalid):
                values = np.from_dlpack(texts.cast("float64").combine_chunks())
                if np.isfinite(values).all():
                    return values
        return np.take(*self.distinct(numbers, float))

    def decimals(self, mark: str) -> np.ndarray:
        """How many were typed, where the last is a zero; elsewhere 0."""
        counts = np.broadcast_to(np.int8(0), len(self.texts))
        if self.is_text and mark:
            texts = pc.ascii_rtrim(self.texts, " ") if _holds(self.texts, " ") else self.texts
            rows = pc.indices_nonzero(pc.ends_with(texts, "0"))
            if not len(rows):
                return counts
            texts = texts.take(rows).combine_chunks()
            found = rows, pc.find_substring(texts, mark), pc.binary_length(texts)
            rows, point, length = (np.from_dlpack(array).astype(int) for array in found)
            counts = counts.copy()
            counts[rows] = np.where(point < 0, 0, np.minimum(length - point - 1, 99))
        return counts

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.texts.dictionary_encode().combine_chunks()

    def _fault(self, text: str, error: ValueError) -> str:
        if self.role == "unknown":
            taken = (*self.header.roles, "note")
            return (
                f"unknown column {quoted(self.title)} holds {quoted(text)}, which {error}. "
                f"Give {self.header.naming.option([('note', self.title)])} to leave it out, or in "
                f"place of note say {', '.join(r for r in HEADINGS if r not in taken)}"
            )
        fault = f"{quoted(text)} {error}" if text.strip(BLANK) else "is missing"
        return f"the {self.role.replace('_', ' ')} {fault}"


def _holds(texts: pa.ChunkedArray, character: str) -> bool:
    """Whether some cell may. A search of the bytes is many times quicker than one by cell."""
    return any(character.encode() in chunk.buffers()[2].to_pybytes() for chunk in texts.chunks)
