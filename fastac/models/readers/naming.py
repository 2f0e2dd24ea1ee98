"""From the names in a table's rows to ordered states and actions."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.language.spaces import labels
from fastac.models.mdp import quoted
from fastac.models.readers.cells import label

Codes = NDArray[np.int32]

MAX_DIGITS = 7
_NUMBERED = re.compile(rf"0|[1-9][0-9]{{0,{MAX_DIGITS - 1}}}")
_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_WHOLE = re.compile(r"(-?\d+)(\.0+)?")


class Codebook:
    """Stands an integer for each name: 0, 1, 2, ... for themselves, negative ones for the rest."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}

    def __call__(self, text: str) -> int:
        name = label(text)
        if _NUMBERED.fullmatch(name):
            return int(name)
        return self.texts.setdefault(name, -1 - len(self.texts))

    def ordered(self, *columns: Codes) -> tuple[NDArray[Any], list[Codes]]:
        """The labels that these columns use, and the columns as positions among them.

        Numbers go in numeric order, and other names in order of first appearance.
        """
        # Negative codes index this table from its end.
        position = np.zeros(
            max(int(c.max(initial=0)) for c in columns) + 1 + len(self.texts), np.int32
        )
        if min(map(np.min, columns)) >= 0:
            for column in columns:
                position[column] = 1
            codes = np.flatnonzero(position)
            if codes[-1] == len(codes) - 1:
                return codes, list(columns)
            names, position[codes] = codes, np.arange(len(codes))
        else:
            codes = _by_first_appearance(np.stack(columns, axis=1).ravel(), len(position))
            texts = list(self.texts)
            typed = [texts[~code] if code < 0 else str(code) for code in codes.tolist()]
            names, position[codes] = _arranged(typed)
        return names, [position[column] for column in columns]


def _by_first_appearance(codes: Codes, size: int) -> NDArray[Any]:
    from_end = np.zeros(size, np.int32)
    np.maximum.at(from_end, codes, np.arange(len(codes), 0, -1, dtype=np.int32))
    return codes[np.sort(len(codes) - from_end[from_end > 0])]


def _arranged(typed: list[str]) -> tuple[NDArray[Any], list[int]]:
    """The labels, and the position of each typed name among them."""
    if all(map(_WHOLE.fullmatch, typed)) and not all("." in name for name in typed):
        typed = [name.partition(".")[0] for name in typed]  # one column was saved as floats
    names = list(dict.fromkeys(typed))
    if all(_value(name) is not None for name in names):
        names.sort(key=lambda name: _value(name) or 0)
    place = {name: i for i, name in enumerate(names)}
    return labels(names), [place[name] for name in typed]


def _value(name: str) -> float | None:
    """Stricter than a reward's reading: (0,1) and 2/3 are names, not numbers."""
    return float(name) if _DECIMAL.fullmatch(name) else None


def refuse_lookalikes(
    names: NDArray[Any],
    state: Codes,
    action: Codes,
    continues_to: Codes,
    place: Callable[[NDArray[np.intp]], str],
) -> None:
    """Refuse "Worn" beside "worn" where it would quietly end runs or take an action away.

    `continues_to` is each row's next state, or -1 where the row is marked terminal.
    """
    if names.dtype != object:
        return
    acts, entered = np.zeros((2, len(names) + 1), bool)
    acts[state] = entered[continues_to] = True
    loose = np.flatnonzero((acts != entered)[:-1]).tolist()
    if not loose:
        return
    keys = [_likeness(name) for name in names]
    sound = {keys[i]: i for i in [*np.flatnonzero(acts), *np.flatnonzero(acts & entered)]}
    for i in loose:
        if (twin := sound.get(keys[i], i)) == i:
            continue
        rows = np.flatnonzero((state == i) | (continues_to == i))
        if names[i].startswith("#") or not (
            acts[i] and np.isin(action[rows], action[state == twin]).any()
        ):
            raise InputError(
                f"{place(rows[:1])}is state {quoted(names[i])} the same as {quoted(names[twin])}? "
                "Spell them alike, or give them names that differ more."
            )


def _likeness(name: str) -> float | str:
    name = name.lstrip("#' ")
    value = _value(name)
    letters = unicodedata.normalize("NFKD", name.rstrip(".")).casefold()
    plain = re.sub(r"[\s_]+", " ", re.sub(r"[\u0300-\u036f]", "", letters))
    return re.sub(r" ?([^\w ]) ?", r"\1", plain) if value is None else value
