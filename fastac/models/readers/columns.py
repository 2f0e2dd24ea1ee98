"""From a table's columns, whatever they were kept in, to a checked model.

Arrow converts a column that is plain. Otherwise `cells` is asked about each distinct text once.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastac.errors import InputError
from fastac.files import located
from fastac.models.mdp import FiniteMDP, check_size, quoted
from fastac.models.readers.cells import BLANK, NumberReader, flag, label, remark
from fastac.models.readers.header import HeaderLine
from fastac.models.readers.labels import distinct_numbers, ordered, refuse_lookalikes
from fastac.models.readers.naming import HEADINGS, NAMES, NUMBERS, quantity
from fastac.models.readers.texts import finals, holds, in_arrow, in_numpy, whole_numbers

MAX_THREADS = 8

Block = tuple[np.ndarray, pa.Table]
"""Some rows' line numbers, and their cells: text, or numbers where a container has them."""


@dataclass
class Gathered:
    """A whole table, by role. Costs have become rewards."""

    header: HeaderLine
    lines: np.ndarray
    columns: dict[str, Any]
    """Names are whole numbers in NumPy, or else Arrow's text."""
    discount: Any = None

    def place(self, rows: Any) -> str:
        return self.header.place(self.lines[rows])

    def names(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        """Take out a column of names: the distinct ones, and each row's position among them."""
        cells = self.columns.pop(role)
        if isinstance(cells, np.ndarray):
            return distinct_numbers(cells)
        return _Column(self.header, self.lines, role, "", cells).distinct(label, object)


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


def gathered(header: HeaderLine, blocks: Iterable[Callable[[], Block]]) -> Gathered:
    """Each of `blocks` makes the next rows, on whichever thread calls it."""
    parts: dict[str, list[Any]] = defaultdict(list)
    count = 0
    for block in filter(None, _converted(header, blocks)):
        with located(header.place(0)):
            check_size(0, 0, count := count + len(block["line"]))
        for role, values in block.items():
            parts[role].append(values)
    if not parts:
        raise InputError(f"{header.place(0)}there are no rows below the header.")
    if not any(map(np.any, parts["decimals"])):
        del parts["decimals"]
    whole = {role: _joined(parts.pop(role)) for role in [*parts]}
    return Gathered(header, whole.pop("line"), whole)


def _converted(
    header: HeaderLine, blocks: Iterable[Callable[[], Block]]
) -> Iterator[dict[str, Any]]:
    """In order. Several are worked on at once, after one of them has shown the decimal mark."""
    numbers = NumberReader("," if header.delimiter == ";" else ".")
    threads, jobs = min(pa.cpu_count(), MAX_THREADS), deque[Future[dict[str, Any]]]()
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            ahead = 2 * threads if numbers.mark else 0
            jobs.append(pool.submit(_by_role, header, block, numbers))
            while len(jobs) > ahead:
                yield jobs.popleft().result()
        yield from (job.result() for job in jobs)


def _by_role(
    header: HeaderLine, block: Callable[[], Block], numbers: NumberReader
) -> dict[str, Any]:
    lines, table = block()
    if not len(lines):
        return {}
    columns = [
        _Column(header, lines, role, title or str(i + 1), table[i])
        for i, (role, title) in enumerate(zip(header.roles, header.titles, strict=True))
    ]
    if not numbers.mark:
        numeric = (c.texts for c in columns if c.role in NUMBERS and c.is_text)
        numbers.learn(text for texts in numeric for text in texts.unique().to_pylist())
    found: dict[str, Any] = {"line": lines}
    for column in columns:
        if column.role in NAMES:
            found[column.role] = column.names()
        elif column.role in NUMBERS:
            values = column.numbers(numbers)
            found[quantity(column.role)] = 0.0 - values if "cost" in column.role else values
        elif column.role == "terminal":
            found[column.role] = np.take(*column.distinct(flag, bool))
        elif column.role == "unknown":
            column.distinct(remark, bool)
        if column.role == "probability":
            found["decimals"] = column.decimals(numbers.mark)
    return found


def _joined(parts: list[Any]) -> Any:
    """Names are text throughout, if they are in any block."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts) if len(parts) > 1 else parts[0]
    texts = ([in_arrow(p).cast("string")] if isinstance(p, np.ndarray) else p.chunks for p in parts)
    return pa.chunked_array([*itertools.chain(*texts)])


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
        encoded = self.texts.dictionary_encode().combine_chunks()
        positions = in_numpy(encoded.indices)
        meant: np.ndarray = np.empty(len(encoded.dictionary), kind)
        for k, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                meant[k] = meaning(text)
            except ValueError as error:
                place = self.header.place(self.lines[np.argmax(positions == k)])
                raise InputError(f"{place}{self._fault(text.strip(' '), error)}.") from None
        return meant, positions

    def names(self) -> np.ndarray | pa.ChunkedArray:
        """Plain whole numbers, which may be millions, never go through Python."""
        if not self.is_text:
            return in_numpy(self.texts)
        numbers = whole_numbers(self._trimmed())
        return self.texts if numbers is None else numbers

    def numbers(self, numbers: NumberReader) -> np.ndarray:
        """Arrow rounds as `float` does, but knows only the decimal point, and takes "nan"."""
        if not self.is_text:
            return in_numpy(self.texts)
        if numbers.mark == "." or not holds(self.texts, "."):
            texts = self._trimmed()
            texts = pc.replace_substring(texts, ",", ".") if numbers.mark == "," else texts
            with suppress(pa.ArrowInvalid):
                if np.isfinite(values := in_numpy(texts.cast("float64"))).all():
                    return values
        return np.take(*self.distinct(numbers, float))

    def decimals(self, mark: str) -> np.ndarray:
        """How many were typed, where the last is a zero; elsewhere 0."""
        if self.is_text and mark and (padded := finals(texts := self._trimmed()) == ord("0")).any():
            point, length = map(in_numpy, (pc.find_substring(texts, mark), pc.binary_length(texts)))
            return (np.minimum(length - point - 1, 99) * (padded & (point >= 0))).astype(np.int8)
        return np.zeros(len(self.texts), np.int8)

    def _trimmed(self) -> pa.ChunkedArray:
        return pc.ascii_trim(self.texts, " ") if holds(self.texts, " ") else self.texts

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
