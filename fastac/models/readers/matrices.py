"""Numbers with a row for each state, such as features or chances, as people give them."""

import csv
import functools
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.files import expanded, refusing
from fastac.kernels.primitives import Floats
from fastac.language.spaces import Discrete
from fastac.models.mdp import quoted
from fastac.models.readers.cells import NumberReader, as_text, number_in
from fastac.models.readers.lines import at, cells_in, decoding, opened, separators
from fastac.models.readers.npz import array_in, arrays_in
from fastac.models.readers.signatures import Container, container

MAX_NUMBERS = 4 * 10**6
"""A trace keeps them among its settings. The zeros of a sparse matrix do not count."""
MAX_BYTES = 10**9


def numbers_or_text(given: Any) -> Any:
    """A parameter's reader: an array, rows typed as "1,0; 0,1" or "[[1,0],[0,1]]", or a name."""
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    if hasattr(given, "to_csv"):  # a DataFrame's labels count as a file's do
        return given
    if isinstance(given, str):
        if not re.fullmatch(r"[-+.,;\s\deE\[\]()]+", given):
            return given.strip()
        rows = (re.findall(r"[^,\s\[\]()]+", row) for row in re.split(r"[;\])]", given))
        given = [row for row in rows if row]
        given = given[0] if len(given) == 1 else given
    try:
        numbers = np.asarray(given, float)
    except (TypeError, ValueError):
        raise ValueError("must be numbers, in rows of equal length") from None
    if not numbers.ndim or not numbers.size or not np.isfinite(numbers).all():
        raise ValueError("must be rows of finite numbers")
    return numbers


def by_state(given: Any, states: Discrete, columns: Discrete | None = None) -> Any:
    """The numbers, or those in the file. Its labels, if it has any, say which row is which."""
    matrix = _read(expanded(given), states, columns) if isinstance(given, str) else given
    if hasattr(given, "to_csv"):
        is_counted = given.index.tolist() == [*range(len(given))]
        lines = given.to_csv(index=not is_counted, index_label="").splitlines()
        matrix = _from_rows(Path("the DataFrame"), enumerate(csv.reader(lines), 1), states, columns)
    if matrix.shape[0] != len(states):
        raise InputError(f"there are {matrix.shape[0]:,} rows, and {len(states):,} states.")
    values = matrix.data if hasattr(matrix, "tocoo") else matrix
    if np.count_nonzero(values) > MAX_NUMBERS * (1 + (matrix.ndim == 3)):
        raise InputError(f"that is above the limit of {MAX_NUMBERS:,} numbers.")
    if not np.isfinite(values).all():
        raise InputError("every number must be finite.")
    return matrix


def _read(path: Path, states: Discrete, columns: Discrete | None) -> Any:
    with refusing(str(path)):
        match container(path):
            case Container.NPY:
                return _only(path, {"": array_in(path, MAX_BYTES)})
            case Container.NPZ:
                return _only(path, arrays_in(path, MAX_BYTES))
            case Container.MATLAB:
                from fastac.models.readers.matlab import variables_in

                return _only(path, variables_in(path))
            case Container.JSON:
                from fastac.models.readers.json_file import json_in

                return _only(path, {"": json_in(path)})
            case Container.WORKBOOK:
                return _from_rows(path, _in_sheet(path), states, columns)
        return _from_rows(path, _in_text(path), states, columns)


def _only(path: Path, arrays: dict[str, Any]) -> Any:
    from scipy.sparse import load_npz

    if len(arrays) != 1 and "format" not in arrays:
        raise InputError(f"{path} holds {len(arrays)} arrays. Save just the one.")
    with decoding(path, "an array of numbers"):
        matrix = load_npz(path) if len(arrays) > 1 else next(iter(arrays.values()))
        if not hasattr(matrix, "tocsr"):
            return np.atleast_1d(matrix).astype(float, casting="same_kind")
        (matrix := matrix.tocsr()).check_format()
        return matrix


def _in_sheet(path: Path) -> Iterable[tuple[int, list[str]]]:
    from fastac.models.readers.workbook import sheets_in

    with sheets_in(path, []) as sheets:
        every = (
            {n: [*map(as_text, row)] for n, row in enumerate(rows(), 1) if row}
            for rows in sheets.values()
        )
        filled = [*filter(None, every)]
    if len(filled) > 1:
        raise InputError(f"{path} holds {len(filled)} sheets. Save just the one.")
    return filled[0].items() if filled else ()


def _in_text(path: Path) -> Iterable[tuple[int, list[str]]]:
    with opened(path, MAX_BYTES) as file:
        lines = {
            n: line for n, line in enumerate(file, 1) if line.strip("\n\r ,;\t")[:1] not in "#"
        }
    last = next(reversed(lines.values()), "")
    with decoding(path, "a table"):
        delimiter = next((mark for mark in separators(last) if cells_in(last, mark)[1:]), " ")
        return [(n, cells_in(line, delimiter)) for n, line in lines.items()]


def _from_rows(
    path: Path, lines: Iterable[tuple[int, list[str]]], states: Discrete, columns: Discrete | None
) -> Floats:
    numbered = dict(lines)
    numbers, rows = [*numbered], [*numbered.values()]
    if not rows:
        raise InputError(f"{path} has no numbers.")
    heading = [cell.strip() for cell in rows[0]]
    names = [] if columns is None else [*map(str, columns.labels.tolist())]
    is_counted = heading == [*map(str, range(len(heading)))] or sorted(heading) == sorted(names)
    is_labelled = heading[0].lower() in ("", "state")
    if is_labelled or number_in(heading[-1]) is None or (is_counted and len(rows) > len(states)):
        del rows[0], numbers[0]
    else:
        heading = []
    if not rows:
        raise InputError(f"{path} has no numbers.")
    is_labelled |= number_in(rows[0][0]) is None
    labels = [row.pop(0).strip() for row in rows] if is_labelled else None
    matrix = np.empty((len(rows), len(rows[0])))
    (reader := NumberReader(".")).learn(itertools.chain.from_iterable(rows))
    value = functools.lru_cache(2**12)(reader)
    for i, row in enumerate(rows):
        if len(row) != matrix.shape[1]:
            cause = f"{len(row)} numbers, where the first row has {matrix.shape[1]}"
            raise InputError(f"{at(path, numbers[i])}it has {cause}.")
        for k, cell in enumerate(row):
            try:
                matrix[i, k] = value(cell)
            except ValueError as error:
                raise InputError(f"{at(path, numbers[i])}{quoted(cell)} {error}.") from None
    if labels:
        matrix = matrix[_order(path, labels, states, "row for state")]
    if columns and heading and {*names} & {*heading}:
        matrix = matrix[:, _order(path, heading[-matrix.shape[1] :], columns, "column for action")]
    return matrix


def _order(path: Path, labels: list[str], space: Discrete, what: str) -> list[int]:
    """Where each member of the space stands among the labels."""
    places, wanted = (
        {label: i for i, label in enumerate(labels)},
        [*map(str, space.labels.tolist())],
    )
    for label in (label for label in wanted if label not in places):
        raise InputError(f"{path} has no {what} {quoted(label)}.")
    if len(labels) > len(wanted):
        raise InputError(f"{path} has more than one {what.replace('for', 'for each')}.")
    return [places[label] for label in wanted]
