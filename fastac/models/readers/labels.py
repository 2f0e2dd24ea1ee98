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

Codes = NDArray[np.int32]

_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_WHOLE = re.compile(r"(-?\d+)(\.0+)?")


def distinct_numbers(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Its distinct whole numbers in order, and each row's position among them."""
    if not 0 <= column.min() <= column.max() < 4 * len(column):
        return np.unique(column, return_inverse=True)
    is_used = np.zeros(int(column.max()) + 1, bool)  # a table is far quicker than a sort
    is_used[column] = True
    return np.flatnonzero(is_used), looked_up(np.cumsum(is_used, dtype=np.int32) - 1, column)


def looked_up(table: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
    """`table[positions]`, at no cost where the states are numbered from 0 already."""
    return positions if np.array_equal(table, np.arange(len(table))) else table[positions]


def ordered(*columns: tuple[NDArray[Any], Codes]) -> tuple[NDArray[Any], list[Codes]]:
    """The labels that some columns use, and the columns as positions among them.

    A column is its distinct names, and each row's position among those. Labels go in numeric order
    if all are numbers, and otherwise in order of first appearance, row by row.
    """
    typed = np.concatenate([names for names, _ in columns])
    if typed.dtype != object:
        names, position = np.unique(typed.astype(np.int64), return_inverse=True)
    else:
        order = np.argsort(np.concatenate([_first_rows(*each) for each in columns]), kind="stable")
        position = np.empty_like(order)
        names, position[order] = _arranged(list(map(str, typed[order])))
    tables = np.split(position.astype(np.int32), np.cumsum([len(names) for names, _ in columns]))
    return names, [looked_up(t, codes) for t, (_, codes) in zip(tables, columns, strict=False)]


def _first_rows(names: NDArray[Any], codes: Codes) -> NDArray[np.intp]:
    rows = np.full(len(names), len(codes))
    np.minimum.at(rows, codes, np.arange(len(codes)))
    return rows


def _arranged(typed: list[str]) -> tuple[NDArray[Any], list[int]]:
    """The labels, and the position of each typed name among them."""
    if all(map(_WHOLE.fullmatch, typed)) and not all("." in name for name in typed):
        typed = [name.partition(".")[0] for name in typed]  # one column was saved as floats
    names = list(dict.fromkeys(typed))
    if all(_value(name) is not None for name in names):
        names.sort(key=lambda name: _value(name) or 0)
    place = {name: i for i, name in enumerate(names)}
    return labels(names), [place[name] for name in typed]


def positions_among(known: NDArray[Any], names: NDArray[Any]) -> NDArray[np.int64]:
    """Where a second table's names stand among the labels, or -1. 2 and 2.0 may be the same."""

    def whole(name: str) -> str:
        return name.partition(".")[0] if "." in name and _WHOLE.fullmatch(name) else name

    if known.dtype != object and names.dtype != object:
        order = np.argsort(known)
        nearest = order[np.searchsorted(known[order], names).clip(max=len(known) - 1)]
        return np.where(known[nearest] == names, nearest, -1)
    place = {name: i for i, name in enumerate(map(str, known.tolist()))}
    place = {whole(name): i for name, i in place.items()} | place
    found = (place.get(name, place.get(whole(name), -1)) for name in map(str, names.tolist()))
    return np.fromiter(found, np.int64)


def _value(name: str) -> float | None:
    """Stricter than a reward's reading: (0,1) and 2/3 are names, not numbers."""
    return float(name) if _DECIMAL.fullmatch(name) else None


def refuse_lookalikes(
    names: NDArray[Any],
    state: Codes,
    action: Codes,
    next_state: Codes,
    terminal: NDArray[np.bool_] | bool,
    place: Callable[[NDArray[np.intp]], str],
) -> None:
    """Refuse "Worn" beside "worn" where it would quietly end runs or take an action away."""
    if names.dtype != object:
        return
    continues_to = np.where(terminal, np.int32(-1), next_state)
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
