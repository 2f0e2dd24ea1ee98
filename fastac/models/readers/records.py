"""The table or the arrays in Python's lists and dictionaries, and so in JSON."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.models.mdp import quoted
from fastac.models.readers.archives import Archive, meaning
from fastac.models.readers.cells import as_text
from fastac.models.readers.columns import Gathered
from fastac.models.readers.frames import from_frame
from fastac.models.readers.naming import LUMPS, NAMES, Naming

MAX_COLUMNS = 100
GYMNASIUM = ("state", "action", "probability", "next_state", "reward", "terminal")
_LISTS = (list, tuple, np.ndarray)


def from_values(origin: str, data: Any, naming: Naming) -> Gathered | Archive:
    """Records, rows, columns, arrays by name, or dictionaries by state and action."""
    if not len(data):
        raise InputError(f"{origin}: it is empty.")
    menus = data if isinstance(data, Mapping) else dict(enumerate(data[:1]))
    if _depth(menus.get(0)) == 3:  # outcomes by state and action, as Gymnasium's P in lists
        items = data.items() if isinstance(data, Mapping) else enumerate(data)
        return _nested(origin, {s: dict(enumerate(_items(menu))) for s, menu in items}, naming)
    if not isinstance(data, Mapping):
        return _listed(origin, data, naming)
    values = [*data.values()]
    if all(isinstance(value, Mapping) for value in values):
        if _are_headings(values[0], naming):  # pandas' orient="index"
            return _listed(origin, values, naming)
        if _are_headings(data, naming):  # and its orient="columns"
            rows = dict.fromkeys(itertools.chain(*values))
            data = {title: [*map(cells.get, rows)] for title, cells in data.items()}
            return from_values(origin, data, naming)
    if {"columns", "data"} <= data.keys() <= {"columns", "data", "index"}:  # and "split"
        return _listed(origin, [data["columns"], *_items(data["data"])], naming)
    if all(_depth(value) == 1 for value in values) and len({*map(len, values)}) == 1:
        return from_frame(origin, [*map(as_text, data)], values, naming)
    if not any(isinstance(value, _LISTS) for value in values) and _are_headings(data, naming):
        return _listed(origin, [data], naming)
    # A short key such as P may be a state's name, unless it has only R beside it.
    parts = [name for name in data if len(str(name)) > 3 or data.keys() - {"R"} in ({"P"}, {"T"})]
    is_nested = all(isinstance(value, Mapping) for value in values)
    if is_nested and "probability" not in [meaning(str(name)) for name in parts]:
        return _nested(origin, data, naming)
    if naming.is_second and not any(isinstance(value, (*_LISTS, Mapping)) for value in values):
        return _nested(origin, data, naming)
    given = {str(name): value for name, value in data.items() if value is not None}
    return _with_parts(origin, given, naming)


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, _LISTS) and np.iterable(value) else [value]  # type: ignore[return-value]


def _depth(value: Any) -> int:
    """How many lists, up to 4, lead to a plain value; -1 if they lead to a dictionary."""
    depth = 0
    while depth < 4 and isinstance(value, _LISTS) and np.iterable(value) and len(value):
        value, depth = value[0], depth + 1
    return -1 if isinstance(value, Mapping) else depth


def _are_headings(names: Mapping[Any, Any], naming: Naming) -> bool:
    roles = naming.roles([*map(as_text, itertools.islice(names, MAX_COLUMNS))])
    is_flat = not any(isinstance(value, _LISTS) for value in names.values())
    return is_flat and not {*naming.lacking(roles)} - (
        {"reward"} if not naming.is_second else set()
    )


def _listed(origin: str, rows: Any, naming: Naming) -> Gathered | Archive:
    if all(issubclass(kind, Mapping) for kind in {*map(type, rows)}):
        titles = [*dict.fromkeys(itertools.chain.from_iterable(rows))]
        _refuse_wide(origin, len(titles))
        columns = [[row.get(title) for row in rows] for title in titles]
        return from_frame(origin, [*map(as_text, titles)], columns, naming)
    is_numbers = not any(isinstance(cell, str) for cell in _items(rows[0]))
    if _depth(rows) > 2 and not naming.order and all(map(_depth, _items(rows[0]))):
        return Archive(origin, {"R" if naming.is_second else "P": rows})
    if naming.is_second and is_numbers and not naming.order:
        return Archive(origin, {"R": rows})
    if not all(isinstance(row, _LISTS) for row in rows):
        raise InputError(f"{origin}: this is not a model. A list must hold records, or rows.")
    return _from_rows(origin, getattr(rows[0], "_fields", None), rows, naming)


def _from_rows(origin: str, titles: Sequence[str] | None, rows: Any, naming: Naming) -> Gathered:
    _refuse_wide(origin, max(map(len, rows), default=0))
    columns = [*rows.T] if isinstance(rows, np.ndarray) else [*itertools.zip_longest(*rows)]
    return from_frame(origin, titles, columns, naming)


def _refuse_wide(origin: str, width: int) -> None:
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(f"{origin}: a table has 1 to {MAX_COLUMNS} columns, and this {width:,}.")


def _nested(origin: str, data: Mapping[Any, Any], naming: Naming) -> Gathered | Archive:
    """A row for each entry: its keys, and then what it holds. Gymnasium's P needs no names."""

    def entries(keys: tuple[Any, ...], value: Any) -> Iterator[tuple[Any, ...]]:
        if isinstance(value, Mapping) and len(keys) < len(NAMES):
            for name, inner in value.items():
                yield from entries((*keys, name), inner)
        elif isinstance(value, _LISTS) and (_depth(value) != 1 or not len(value)):
            yield from ((*keys, *_items(outcome)) for outcome in value)
        else:
            yield *keys, *_items(value)

    rows = [*entries((), data)]
    if rows and all(len(row) == 3 and isinstance(row[2], Mapping) for row in rows):
        return _listed(origin, [{"state": s, "action": a, **rest} for s, a, rest in rows], naming)
    if len({*map(len, rows)}) > 1:
        raise InputError(f"{origin}: its entries are not all of one form.")
    is_gym = rows and len(rows[0]) == len(GYMNASIUM) and not naming.order
    return _from_rows(origin, GYMNASIUM if is_gym else None, rows, naming)


def _with_parts(origin: str, data: dict[str, Any], naming: Naming) -> Gathered | Archive:
    """Arrays by name, or else a table with a discount or other facts beside it."""
    names = [*data]
    chosen = naming.chosen(names)
    roles = {name: meaning(name) for name in names} | {names[i]: chosen[i][0] for i in chosen}
    tables = [name for name in names if _depth(data[name]) in (-1, 2) and name != "schema"]
    wanted = [
        name for name in tables if roles[name] in (LUMPS if naming.is_second else ["probability"])
    ]
    tables = wanted or [
        name for name in tables if _depth(data[name]) == -1 and roles[name] != "note"
    ]
    if len(tables) != 1 or "s_indices" in roles.values():
        return Archive(origin, data)
    naming.used.update(chosen.values())
    doubts = []
    for name in names if not naming.is_second else ():
        is_spare = roles[name] in ("note", "discount", "states", "actions") or name == "schema"
        is_apart = roles[name] in LUMPS and "reward" not in naming.needs
        is_remark = roles[name] == "unknown" and name.lower() in ("name", "title", "version")
        if name != tables[0] and not (is_spare or is_apart or is_remark):
            doubts.append(name)
    for name in (name for name in doubts if roles[name] in LUMPS):
        raise InputError(f"{origin}: to pay its {quoted(name)}, give it as --rewards too.")
    if doubts:
        raise InputError(
            f"{origin}: {', '.join(map(quoted, doubts[:12]))} could be part of the model. If not, "
            f"give {naming.option(('note', name) for name in doubts)}"
        )
    found = from_values(origin, data[tables[0]], naming)
    if roles[tables[0]] == "cost":
        if isinstance(found, Archive):
            return Archive(origin, {"cost": data[tables[0]]})
        if "cost" not in found.header.roles:
            found.columns["reward"] = 0.0 - found.columns["reward"]
    discounts = [data[name] for name in names if roles[name] == "discount"]
    if len(discounts) > 1:
        raise InputError(f"{origin}: it gives two discounts. Keep one.")
    return (
        replace(found, discount=discounts[0])
        if discounts and isinstance(found, Gathered)
        else found
    )
