"""LU factors of I - factor * P for a sparse chain P, which never fill in.

Where they would, the less likely transitions are left out, and the factors only approximate.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.analysis.exact.rows import SparseRows, routine
from fastac.kernels.primitives import Floats
from fastac.models.ends import parts

Operator = Callable[[Floats], Floats]


def factorise(rows: SparseRows, factor: float) -> tuple[Operator, int]:
    """A function that solves x - factor * matrix @ x = b, exactly if the chain's shape allows.

    With it comes its rough cost, in products of the matrix with a vector.
    """
    if is_banded(rows):
        return _banded(rows, factor), 50
    from scipy import sparse

    matrix = rows.to_scipy()
    if (part := parts(matrix > 0)).max() == len(part) - 1:
        return _acyclic(matrix, factor, part), 10
    staying = matrix.diagonal()
    moves = _thinned(whole := matrix - sparse.diags_array(staying))
    if moves.sum() < whole.sum() / 2:  # it spreads every way, as a network of queues does
        return _swept(sparse.eye_array(len(staying)) - factor * matrix), 10
    return _lu(sparse.diags_array(1 - factor * staying) - factor * moves, "COLAMD"), 400


def is_banded(matrix: SparseRows) -> bool:
    """Whether every move is to a state with a nearby number, as in a queue.

    It may be a chain's matrix, or a model's, with a row for each pair.
    """
    return _width(matrix) <= 4 * (1 + len(matrix.chance) / len(matrix))


def _width(matrix: SparseRows) -> int:
    """Of the band on either side of the diagonal."""
    return int(_reach(matrix.first, matrix.column, matrix.width, len(matrix) // matrix.width))


def _lu(system: Any, order: str = "NATURAL") -> Any:
    """The diagonal dominates, so no pivoting is needed. Small panels suit such sparse factors."""
    from scipy.sparse.linalg import splu

    return splu(system.tocsc(), order, diag_pivot_thresh=0, relax=1, panel_size=4).solve


def _banded(matrix: SparseRows, factor: float) -> Operator:
    """LAPACK's routines take three times as long on a narrow band, and long to import."""
    states, reach = len(matrix), _width(matrix)
    band = np.zeros((states, 2 * reach + 1))
    _eliminate(*matrix.arrays, states, reach, float(factor), band)

    def solve(b: Floats) -> Floats:
        _substitute(band, states, reach, x := b.copy())
        return x

    return solve


@routine
def _reach(first: Any, column: Any, states: int, actions: int) -> float:
    reach = 0
    for state in range(states):
        for k in range(first[state * actions], first[(state + 1) * actions]):
            reach = max(reach, abs(column[k] - state))
    return float(reach)


@routine
def _eliminate(
    first: Any, column: Any, chance: Any, states: int, reach: int, factor: float, band: Any
) -> float:
    """Entry (i, j) is at 2 * reach * i + reach + j. The diagonal ends as its reciprocal."""
    for i in range(states):
        row = 2 * reach * i + reach
        for k in range(first[i], first[i + 1]):
            band[row + column[k]] -= factor * chance[k]
        band[row + i] += 1
        for j in range(max(i - reach, 0), i):
            above = 2 * reach * j + reach
            band[row + j] = times = band[row + j] * band[above + j]
            for k in range(j + 1, min(j + reach + 1, states) if times else 0):
                band[row + k] -= times * band[above + k]
        band[row + i] = 1 / band[row + i]
    return 0.0


@routine
def _substitute(band: Any, states: int, reach: int, x: Any) -> float:
    for i in range(states):
        row, left = 2 * reach * i + reach, x[i]
        for j in range(max(i - reach, 0), i):
            left -= band[row + j] * x[j]
        x[i] = left
    for i in range(states - 1, -1, -1):
        row, left = 2 * reach * i + reach, x[i]
        for j in range(min(i + reach, states - 1), i, -1):
            left -= band[row + j] * x[j]
        x[i] = left * band[row + i]
    return 0.0


def _acyclic(matrix: Any, factor: float, rank: Any) -> Operator:
    """A chain that never goes back is triangular, in the order in which its parts are numbered."""
    from scipy import sparse

    order = np.argsort(rank)
    solve = _lu(sparse.eye_array(len(rank)) - factor * matrix[order][:, order])
    return lambda b: solve(b[order])[rank]


def _swept(system: Any) -> Operator:
    """A sweep of Gauss and Seidel's forwards, and one back."""
    from scipy import sparse

    forwards, back, diagonal = _lu(sparse.tril(system)), _lu(sparse.triu(system)), system.diagonal()
    return lambda b: back(diagonal * forwards(b))


def _thinned(moves: Any) -> Any:
    """The likeliest transitions: as many as LU can take without filling in."""
    from scipy import sparse

    if np.diff(moves.indptr).max() <= 1 or _is_thin(moves):
        return moves
    moves = moves.tocoo()
    best = moves.max(axis=1).toarray().ravel()[moves.row]
    for share in (0.1, 1.0):
        kept = np.flatnonzero(moves.data >= share * best)
        if share == 1:  # With one way out of each state, LU adds next to nothing.
            kept = kept[np.unique(moves.row[kept], return_index=True)[1]]
        some = sparse.csr_array((moves.data[kept], (moves.row[kept], moves.col[kept])), moves.shape)
        if share == 1 or _is_thin(some):
            break
    return some


def _is_thin(moves: Any) -> bool:
    """Whether small sets of states cut the chain in pieces, as in a queue or on a plane."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    width = max(moves.nnz**0.5, 200)
    links = (moves + moves.T).tocsr()
    # A few hubs, such as "as good as new", join everything to everything yet cost LU little.
    degree = np.diff(links.indptr)
    hubs = degree > 10 * degree.mean()
    if 0 < hubs.sum() < width / 10:
        links = links[~hubs][:, ~hubs]
    rank = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True))
    row, column = links.nonzero()
    return bool(np.abs(rank[row] - rank[column]).max(initial=0) <= width)
