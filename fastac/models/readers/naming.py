"""From the names in a table's rows to ordered states and actions."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.models.readers.cells import spelled
from fastac.models.readers.text import quoted

Codes = NDArray[np.int32]

_WHOLE = re.compile(r"(-?\d+)(\.0+)?")


def _value(name: str) -> float | None:
    return float(name) if name.isdecimal() else spelled(name, "," if "," in name else ".")


def ordered(texts: list[str], *columns: Codes) -> tuple[list[str], list[Codes]]:
    """The names that these columns use, and the columns as positions among them.

    Numbers go in numeric order, and other names in order of first appearance.
    """
    never = np.iinfo(np.int64).max
    first = np.full(len(texts), never)
    for i, column in enumerate(columns):
        np.minimum.at(first, column, np.arange(i, len(column) * len(columns), len(columns)))
    codes = np.argsort(first)[: np.count_nonzero(first < never)]
    typed = [texts[code] for code in codes.tolist()]
    if all(map(_WHOLE.fullmatch, typed)) and not all("." in name for name in typed):
        typed = [name.partition(".")[0] for name in typed]  # one column was saved as floats
    names = list(dict.fromkeys(typed))
    if all(_value(name) is not None for name in names):
        names.sort(key=lambda name: _value(name) or 0)
    place = {name: i for i, name in enumerate(names)}
    position = np.zeros(len(texts), np.int32)
    position[codes] = [place[name] for name in typed]
    return names, [position[column] for column in columns]


def refuse_lookalikes(
    names: list[str],
    state: Codes,
    action: Codes,
    continues_to: Codes,
    place: Callable[[NDArray[np.intp]], str],
) -> None:
    """Refuse "Worn" beside "worn" where it would quietly end runs or take an action away.

    `continues_to` is each row's next state, or -1 where the row is marked terminal.
    """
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
    return re.sub(r"[\s_]", "", name.casefold()) if value is None else value
