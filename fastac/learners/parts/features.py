"""From what a user gives as `features` to a Basis.

A trace stores a recipe with its sizes spelt out, as "tiles:8x8", or the numbers: [state, feature],
or for a sparse matrix [state, entry, (feature, value)].
"""

import re
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.files import located
from fastac.language.spaces import Discrete, Space
from fastac.learners.parts import bases
from fastac.models.readers.matrices import MAX_NUMBERS, by_state, numbers_or_text

MAX_TILINGS, MAX_WAVES, MAX_FEATURES, MAX_ACTIVE = 256, 1024, 10**7, 1024
FEW = 16
"""Up to so many features, sweeping them all is quicker than finding those that are active."""
_TILES, _FOURIER = re.compile(r"tiles(?::(\d+)x(\d+))?"), re.compile(r"fourier(?::(\d+))?")


def features(given: Any) -> Any:
    """The reader of the parameter. A file is read once the model's states are known."""
    if hasattr(given, "tocoo"):
        return _listed(given)
    found = numbers_or_text(given)
    if isinstance(found, str) and re.match(r"(tiles|fourier)[^./]*$", found, re.IGNORECASE):
        found = found.lower().replace(" ", "").replace("×", "x")
        if not (_TILES.fullmatch(found) or _FOURIER.fullmatch(found)):
            raise ValueError("must be tiles, tiles:TILINGSxACROSS, fourier or fourier:ORDER")
    return found


def spelt_out(given: Any, states: Space) -> Any:
    """As a trace stores them."""
    count = bases.dimensions(states)
    if isinstance(given, str) and given == "tiles":
        across = {1: 8, 2: 8, 3: 6, 4: 4, 5: 3, 6: 3}.get(count, 2)
        return f"tiles:{8 if count <= 2 else 16 if count <= 4 else 32}x{across}"
    if isinstance(given, str) and given == "fourier":
        return f"fourier:{max(min(int(128.01 ** (1 / count)) - 1, 7), 1)}"
    if isinstance(given, str) and (_TILES.fullmatch(given) or _FOURIER.fullmatch(given)):
        return given
    with located("features: "):
        if not isinstance(states, Discrete):
            raise InputError('continuous states take "tiles" or "fourier", and no matrix.')
        matrix = by_state(given, states)
        if hasattr(matrix, "tocoo"):
            return _listed(matrix)
        if matrix.ndim == 1:
            matrix = matrix[:, None]
        if matrix.ndim == 3 and _is_listing(matrix):
            return matrix
        if matrix.ndim != 2 or not matrix.any():
            raise InputError("give a row of numbers for each state, and not all of them 0.")
        most = np.count_nonzero(matrix, axis=1).max()
        return _listed(matrix) if matrix.shape[1] > max(FEW, 4 * most) else matrix


def _listed(matrix: Any) -> Any:
    from scipy.sparse import csr_array

    rows = csr_array(matrix, dtype=float)
    counts = np.diff(rows.indptr)
    if rows.shape[0] * (width := max(counts.max(initial=0), 1)) > MAX_NUMBERS:
        raise ValueError(f"is above the limit of {MAX_NUMBERS:,} numbers")
    width += counts.min() == width and rows.shape[1] - 1 not in rows.indices
    listing = np.zeros((rows.shape[0], width, 2))
    listing[..., 0] = rows.shape[1] - 1  # the filling keeps the count of features
    listing[np.arange(width) < counts[:, None]] = np.c_[rows.indices, rows.data]
    return listing


def _is_listing(matrix: Any) -> bool:
    columns, values = matrix[..., 0], matrix[..., -1]
    are_positions = ((columns >= 0) & (columns % 1 == 0)).all()
    return bool(matrix.shape[2] == 2 and values.any() and are_positions)


def basis_of(given: Any, states: Space) -> bases.Basis:
    """No features are a table's."""
    if given is None:
        if not isinstance(states, Discrete):
            raise InputError("continuous states need features: --set features=tiles, or fourier.")
        return bases.OneHot(len(states))
    given, count = spelt_out(given, states), bases.dimensions(states)
    if not isinstance(given, str):
        _limit("features in a state", given.shape[1], MAX_ACTIVE)
        if given.ndim == 2:
            return bases.Given(given)
        _limit("features", int(given[..., 0].max()) + 1, MAX_FEATURES)
        return bases.Sparse(given[..., 0].astype(np.int64), given[..., 1].copy())
    with located(f"features = {given}: "):
        if found := _FOURIER.fullmatch(given):
            _limit("features", (int(found[1]) + 1) ** count, MAX_WAVES)
            return bases.Fourier(states, int(found[1]))
        tilings, across = map(int, re.findall(r"\d+", given))
        if not (tilings and across):
            raise InputError("there must be at least one tiling, of at least one tile.")
        _limit("tilings", tilings, MAX_TILINGS)
        _limit("tiles", tilings * (across + 1) ** count, MAX_FEATURES)
        return bases.Tiles(states, tilings, across)


def _limit(what: str, count: int, most: int) -> None:
    if count > most:
        shown = f"{count:,}" if count < 10**15 else f"over 10^{len(str(count)) - 1}"
        raise InputError(f"{shown} {what} is above the limit of {most:,}.")
