"""From a table's columns of text, whatever they were kept in, to a checked model.

Arrow converts a column that is plain. Otherwise `cells` is asked about each distinct text once.
Arrays cross to NumPy by `from_dlpack`, because `to_numpy` imports pandas where it is installed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP, quoted
from fastac.models.readers.cells import BLANK, NumberReader, flag, label, remark
from fastac.models.readers.header import HEADINGS, NAMES, NUMBERS, HeaderLine
from fastac.models.readers.labels import ordered, refuse_lookalikes
from fastac.models.readers.lines import at

TextRows = tuple[np.ndarray, pa.Table]
"""Some rows' line numbers, and their cells as text."""


def from_columns(path: Path, header: HeaderLine, blocks: Iterable[TextRows]) -> FiniteMDP:
    columns = _gathered(path, header, blocks)
    lines = columns.pop("line")

    def place(rows: np.ndarray) -> str:
        return at(path, lines[rows])

    def names(role: str) -> tuple[np.ndarray, np.ndarray]:
        return _Column(path, lines, role, role, pa.chunked_array(columns.pop(role))).names()

    states, (state, next_state) = ordered(names("state"), names("next_state"))
    actions, (action,) = ordered(names("action"))
    pa.default_memory_pool().release_unused()  # or Arrow keeps what the names took
    ends = columns.get("terminal", False)
    refuse_lookalikes(states, state, action, next_state, ends, place)
    for role in columns.keys() & {"cost", "cost_rate"}:
        columns[role.replace("cost", "reward")] = 0.0 - columns.pop(role)
    columns.update(state=state, action=action, next_state=next_state)
    return FiniteMDP.from_transitions(states, actions, place=place, **{"reward": 0.0, **columns})


def _gathered(path: Path, header: HeaderLine, blocks: Iterable[TextRows]) -> dict[str, Any]:
    """Each row's line, and whole columns by role; names are still pieces of text."""
    numbers = NumberReader("," if header.delimiter == ";" else ".")
    parts: dict[str, list[Any]] = defaultdict(list)
    for lines, table in blocks:
        if not len(lines):
            continue
        parts["line"].append(lines)
        columns = [
            _Column(path, lines, role, quoted(title) if title else str(i + 1), table[i])
            for i, (role, title) in enumerate(zip(header.roles, header.titles, strict=True))
        ]
        if not numbers.mark:
            numeric = (column.texts for column in columns if column.role in NUMBERS)
            numbers.learn(text for texts in numeric for text in texts.unique().to_pylist())
        for column in columns:
            if column.role in NAMES:
                parts[column.role] += column.texts.chunks
            elif column.role in NUMBERS:
                parts[column.role].append(column.numbers(numbers))
            elif column.role == "terminal":
                parts[column.role].append(np.take(*column.distinct(flag, bool)))
            elif column.role == "unknown":
                column.distinct(remark, bool)
    if not parts:
        raise InputError(f"{path}: there are no rows below the header.")
    return {r: parts[r] if r in NAMES else np.concatenate(parts.pop(r)) for r in list(parts)}


@dataclass
class _Column:
    """Some cells of one column, and what a message needs to point at one of them."""

    path: Path
    lines: np.ndarray
    role: str
    title: str
    texts: pa.ChunkedArray

    def distinct(self, meaning: Callable[[str], Any], kind: type) -> tuple[np.ndarray, np.ndarray]:
        """What each distinct text means, and each row's position among them."""
        positions = np.from_dlpack(self._encoded.indices)
        meant: np.ndarray = np.empty(len(self._encoded.dictionary), kind)
        for k, text in enumerate(self._encoded.dictionary.to_pylist()):
            try:
                meant[k] = meaning(text)
            except ValueError as error:
                place = at(self.path, self.lines[np.argmax(positions == k)])
                raise InputError(f"{place}{self._fault(text.strip(' '), error)}.") from None
        return meant, positions

    def names(self) -> tuple[np.ndarray, np.ndarray]:
        """As `distinct`. Plain whole numbers, which may be millions, do not go through Python."""
        texts = pc.ascii_trim(self._encoded.dictionary, " ")
        if pc.all(pc.match_substring_regex(texts, r"^(0|[1-9]\d{0,17})$")).as_py():
            return np.from_dlpack(texts.cast("int64")), np.from_dlpack(self._encoded.indices)
        return self.distinct(label, object)

    def numbers(self, numbers: NumberReader) -> np.ndarray:
        """Arrow rounds as `float` does, but knows only the decimal point, and takes "nan"."""
        if numbers.mark == "." or not _holds(self.texts, "."):
            texts = pc.ascii_trim(self.texts, " ") if _holds(self.texts, " ") else self.texts
            texts = pc.replace_substring(texts, ",", ".") if numbers.mark == "," else texts
            with suppress(pa.ArrowInvalid):
                values = np.from_dlpack(texts.cast("float64").combine_chunks())
                if np.isfinite(values).all():
                    return values
        return np.take(*self.distinct(numbers, float))

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.texts.dictionary_encode().combine_chunks()

    def _fault(self, text: str, error: ValueError) -> str:
        if self.role == "unknown":
            return (
                f"unknown column {self.title} holds {quoted(text)}, which {error}. "
                'Name it "note" to leave it out, or one of: '
                + ", ".join(name for name in HEADINGS if name != "note")
            )
        fault = f"{quoted(text)} {error}" if text.strip(BLANK) else "is missing"
        return f"the {self.role.replace('_', ' ')} {fault}"


def _holds(texts: pa.ChunkedArray, character: str) -> bool:
    """Whether some cell may. A search of the bytes is many times quicker than one by cell."""
    return any(character.encode() in chunk.buffers()[2].to_pybytes() for chunk in texts.chunks)
