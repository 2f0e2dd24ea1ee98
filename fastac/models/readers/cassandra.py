"""A model from a file in Anthony Cassandra's MDP format.

Later entries override earlier ones, and `*` stands for every state or action. Entries are kept
with their wildcards, so `R: * : * : * -1` costs no more than it takes to type.
"""

import math
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from fastac.errors import InputError
from fastac.files import located
from fastac.models.mdp import FiniteMDP, check_size, quoted
from fastac.models.readers.lines import at, opened

MAX_BYTES = 10**9
ANY = -1
KEYWORDS = ("T", "R", "discount", "values", "states", "actions", "start")


def read_cassandra(path: Path) -> FiniteMDP:
    model = _Parser()
    with opened(path, MAX_BYTES) as file:
        for line, words in _statements(file):
            try:
                model.enter(line, words)
            except InputError as error:
                raise InputError(f"{at(path, line)}{error}") from None
    return model.finish(path)


def _statements(file: TextIO) -> Iterator[tuple[int, list[str]]]:
    """Each statement's first line and words. It begins at a word that a colon follows."""
    start, words = 1, list[str]()
    for line, text in enumerate(file, 1):
        new = text.partition("#")[0].replace(":", " : ").split()
        if len(new) == 8 and new[1] == new[3] == new[5] == ":" != new[7] and words[-1:] != [":"]:
            if words:  # the usual line, T: a : s : t p, needs no search
                yield start, words
            start, words = line, new
            continue
        start = start if words else line
        for word in new:
            if word == ":" and len(words) > 1 and words[-2] != ":":
                head = 2 if words[-2:] in (["start", "include"], ["start", "exclude"]) else 1
                if words[:-head]:
                    yield start, words[:-head]
                start, words = line, words[-head:]
            words.append(word)
    if words:
        yield start, words


def _keys(cells: Any, shape: tuple[int, int, int]) -> np.ndarray:
    """One number for each (action, state, next state), in that order."""
    return np.asarray(np.ravel_multi_index(cells, shape))


class _Entries:
    """The T or R entries of a file: (action, state, next state), value and line, in order."""

    def __init__(self) -> None:
        self.cells, self.values = array("i"), array("d")

    def add(self, line: int, cell: list[int], value: float) -> None:
        self.cells.extend((*cell, line))
        self.values.append(value)

    def replace(
        self, line: int, lead: list[int], rest: tuple[np.ndarray, ...], values: np.ndarray
    ) -> None:
        """Zero a whole row or matrix, then set some of it."""
        self.add(line, lead + [ANY] * len(rest), 0)
        cells = np.stack(np.broadcast_arrays(*lead, *rest, line), axis=1)
        self.cells.frombytes(cells.astype(np.intc).tobytes())
        self.values.frombytes(values.tobytes())

    def _by_wildcards(self) -> Iterator[tuple[list[bool], np.ndarray, np.ndarray]]:
        cells = np.asarray(self.cells).reshape(-1, 4)[:, :3]
        pattern = (cells == ANY) @ np.array([1, 2, 4])
        for bits in np.flatnonzero(np.bincount(pattern)).tolist():
            entries = np.flatnonzero(pattern == bits)
            yield [bool(bits & bit) for bit in (1, 2, 4)], entries, cells[entries].T.clip(0)

    def reach(self, shape: tuple[int, int, int]) -> tuple[np.ndarray, ...]:
        """Every cell that some entry sets to other than zero."""
        found, total = [np.zeros(0, int)], 0
        for wild, entries, cells in self._by_wildcards():
            corners = _keys(cells[:, np.asarray(self.values)[entries] != 0], shape)
            if len(corners):
                spans = [size if spread else 1 for size, spread in zip(shape, wild, strict=True)]
                check_size(shape[1], shape[0], total := total + len(corners) * math.prod(spans))
                offsets = _keys(np.indices(spans, sparse=True), shape)
                found.append(np.add.outer(corners, offsets).ravel())
        keys = np.sort(np.concatenate(found))
        return np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], shape)

    def look_up(
        self, wanted: tuple[np.ndarray, ...], shape: tuple[int, int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The value and line of the last entry that covers each cell; 0 where none does."""
        last = np.full(len(wanted[0]), -1)
        for wild, entries, cells in self._by_wildcards():
            keys = _keys(cells, shape)
            order = np.argsort(keys, kind="stable")
            masked = [axis * (not spread) for axis, spread in zip(wanted, wild, strict=True)]
            sought = _keys(masked, shape)
            match = order[np.searchsorted(keys[order], sought, "right") - 1]
            last = np.maximum(last, np.where(keys[match] == sought, entries[match], -1))
        return np.append(self.values, 0.0)[last], np.append(np.asarray(self.cells)[3::4], 0)[last]


class _Labels(dict[str, int]):
    """States or actions, by name or by number."""

    def __init__(self, kind: str, words: list[str]) -> None:
        counted = len(words) == 1 and words[0].isdecimal() and len(words[0]) < 19
        self.kind, self.size = kind, int(words[0]) if counted else len(words)
        self.labels: int | list[str] = self.size if counted else words
        super().__init__({"*": ANY, **({} if counted else {w: i for i, w in enumerate(words)})})
        if not self.size or not (counted or len(self) == len(words) + 1):
            raise InputError(f"the {kind}s must be a count above 0, or a list of distinct names.")

    def __missing__(self, word: str) -> int:
        if not (word.isdecimal() and len(word) < 19 and int(word) < self.size):
            raise InputError(
                f"there is no {self.kind} {quoted(word)}. Give one of the names declared above, "
                f"or a number from 0 to {self.size - 1}."
            )
        return self.setdefault(word, int(word))


class _Parser:
    """What the statements so far have said."""

    def __init__(self) -> None:
        self.entries = {"T": _Entries(), "R": _Entries()}
        self.preamble: dict[str, Any] = {}
        self.padded: set[str] = set()
        """Probabilities that end in zeros, which say how little they are rounded."""
        self.axes: tuple[_Labels, ...] = ()

    def enter(self, line: int, words: list[str]) -> None:
        keyword = words[0]
        if keyword in ("observations", "O"):
            raise InputError("this is a POMDP. fastac needs states that the learner can see.")
        if keyword not in KEYWORDS or ":" not in words[1:3]:
            raise InputError(
                f"{quoted(keyword)} begins no statement. "
                f"Expected one of {', '.join(KEYWORDS)}, and a colon."
            )
        if keyword in ("T", "R", "start") and not self.axes:
            raise InputError(f'"states:" and "actions:" must come before "{keyword}:".')
        if keyword in self.entries:
            return self._entry(line, words)
        if keyword in self.preamble:
            raise InputError(f'"{keyword}:" is given twice.')
        self.preamble[keyword] = self._setting(
            words[: words.index(":")], words[words.index(":") + 1 :]
        )
        if not self.axes and {"states", "actions"} <= self.preamble.keys():
            self.axes = self.preamble["actions"], self.preamble["states"], self.preamble["states"]
            check_size(self.axes[1].size, self.axes[0].size, 0)

    def _setting(self, head: list[str], words: list[str]) -> Any:
        if head[0] == "start":
            return self._start(head[-1], words)
        if head[0] == "discount":
            return float(_numbers(words, 1)[0])
        if head[0] != "values":
            return _Labels(head[0][:-1], words)
        if words not in (["reward"], ["rewards"], ["cost"], ["costs"]):
            raise InputError('"values:" must be reward or cost.')
        return words[0].rstrip("s")

    def _start(self, how: str, words: list[str]) -> np.ndarray:
        states = self.axes[1]
        one_state = len(words) == 1 and (states.size > 1 or words == ["0"])
        if how == "start" and words == ["uniform"]:
            words = ["*"]
        elif how == "start" and not one_state and words and words[0][0] in "0123456789.+-":
            return _numbers(words, states.size)
        chosen = np.zeros(states.size, bool)
        for word in words:
            chosen[slice(None) if word == "*" else states[word]] = True
        chosen ^= how == "exclude"
        if not chosen.any():
            raise InputError("this leaves no state to start in.")
        return chosen / chosen.sum()

    def _entry(self, line: int, words: list[str]) -> None:
        entries, colons = self.entries[words[0]], words.count(":")
        names, data = words[2 : 2 * colons + 1 : 2], words[2 * colons + 1 :]
        if words[0] == "R" and names[3:] == ["*"]:  # for any observation, of which there are none
            names.pop()
        if not 0 < len(names) <= 3 or not data or words[2 * colons - 1] != ":":
            raise InputError(f'expected "{words[0]}: action : state : next-state number".')
        cell = [axis[name] for axis, name in zip(self.axes, names, strict=False)]
        size, free = self.axes[1].size, 3 - len(cell)
        form = (words[0], free, data[0] if len(data) == 1 else "")
        if words[0] == "T":
            for word in data:
                if word[-1] == "0" and "." in word:
                    self.padded.add(word)
        if not free:
            entries.add(line, cell, _number("".join(data) if data[0] in "+-" else " ".join(data)))
        elif form in (("T", 1, "uniform"), ("T", 2, "uniform")):
            entries.add(line, cell + [ANY] * free, 1 / size)
        elif form == ("T", 2, "identity"):
            check_size(size, 1, len(entries.values) + size)
            entries.replace(line, cell, (np.arange(size),) * 2, np.ones(size))
        else:
            if form != ("T", 1, "reset"):
                values = _numbers(data, size**free).reshape((size,) * free)
            elif (values := self.preamble.get("start")) is None:  # type: ignore[assignment]
                raise InputError('"reset" needs a "start:" above it.')
            entries.replace(line, cell, index := np.nonzero(values), values[index])
            check_size(size, 1, len(entries.values))

    def _decimals(self, probability: np.ndarray) -> np.ndarray:
        typed = {float(word): min(len(word.partition(".")[2]), 99) for word in sorted(self.padded)}
        values = np.array([*sorted(typed), math.inf])
        counts = np.array([typed.get(value, 0) for value in values.tolist()], np.int8)
        found = np.searchsorted(values, probability)
        return counts[found] * (values[found] == probability)

    def finish(self, path: Path) -> FiniteMDP:
        if not self.axes:
            raise InputError(f'{path}: an MDP file needs "states:" and "actions:".')
        actions, states, _ = self.axes
        shape = actions.size, states.size, states.size
        with located(f"{path}: "):
            cells = self.entries["T"].reach(shape)
        probability, lines = self.entries["T"].look_up(cells, shape)
        reward, _ = self.entries["R"].look_up(cells, shape)
        mdp = FiniteMDP.from_transitions(
            states.labels,
            actions.labels,
            action=cells[0],
            state=cells[1],
            next_state=cells[2],
            probability=probability,
            reward=0.0 - reward if self.preamble.get("values") == "cost" else reward,
            start=self.preamble.get("start"),
            discount=self.preamble.get("discount"),
            place=lambda rows: at(path, lines[rows]),
            decimals=self._decimals(probability),
        )
        # The format has no unavailable actions, so a missing row is a mistake.
        for s, a in np.argwhere(~mdp.available)[:1]:
            raise InputError(
                f'{path}: no "T:" gives probabilities for state {quoted(mdp.states[s])}, '
                f"action {quoted(mdp.actions[a])}."
            )
        return mdp


def _number(word: str) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    raise InputError(f"{quoted(word)} is not a number.")


def _numbers(words: list[str], count: int) -> np.ndarray:
    words = " ".join(words).replace("- ", "-").replace("+ ", "+").split()
    values = np.array([_number(word) for word in words])
    if len(values) != count:
        raise InputError(
            f"expected {count:,} number{'s' * (count > 1)}, but found {len(values):,}."
        )
    return values
