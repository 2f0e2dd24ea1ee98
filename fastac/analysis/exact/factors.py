"""LU factors of I - factor * P for a sparse chain P, which never fill in.

Where they would, the less likely transitions are left out, and the factors only approximate.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.kernels.primitives import Floats
from fastac.models.ends import parts

Operator = Callable[[Floats], Floats]


def factorise(matrix: Any, factor: float) -> tuple[Operator, int]:
    """A function that solves x - factor * matrix @ x = b, exactly if the chain's shape allows.

    With it comes its rough cost, in products of the matrix with a vector.
    """
    if is_banded(matrix):
        return _banded(matrix, factor), 50
    from scipy import sparse

    if (part := parts(matrix > 0)).max() == len(part) - 1:
        return _acyclic(matrix, factor, part), 10
    staying = matrix.diagonal()
    moves = _thinned(whole := matrix - sparse.diags_array(staying))
    if moves.sum() < whole.sum() / 2:  # it spreads every way, as a network of queues does
        return _swept(sparse.eye_array(len(staying)) - factor * matrix), 10
    return _lu(sparse.diags_array(1 - factor * staying) - factor * moves, "COLAMD"), 400


def is_banded(matrix: Any) -> bool:
    """Whether every move is to a state with a nearby number, as in a queue or an inventory."""
    return bool(np.abs(_jumps(matrix)).max(initial=0) <= 4 * (1 + matrix.nnz / matrix.shape[0]))


def _jumps(matrix: Any) -> Any:
    return matrix.indices - np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _lu(system: Any, order: str = "NATURAL") -> Any:
    """The diagonal dominates, so no pivoting is needed. Small panels suit such sparse factors."""
    from scipy.sparse.linalg import splu

    return splu(system.tocsc(), order, diag_pivot_thresh=0, relax=1, panel_size=4).solve


def _banded(matrix: Any, factor: float) -> Operator:
    """LAPACK stores a band by columns, so our rows go in as the transpose."""
    from scipy.linalg.lapack import dgbtrf, dgbtrs, dgttrf, dgttrs

    jumps, states = _jumps(matrix), matrix.shape[0]
    below, above = jumps.max(initial=1), -jumps.min(initial=-1)
    width = 2 * below + above + 1
    places = (matrix.indices - jumps) * width + below + above + jumps
    band = -factor * np.bincount(places, matrix.data, states * width).reshape(states, width)
    band[:, below + above] += 1
    if below == above == 1 and states > 2:  # births and deaths have far faster routines
        *parts, _ = dgttrf(band[1:, 1], band[:, 2], band[:-1, 3])
        return lambda b: dgttrs(*parts, b)[0]
    lu, pivots, _ = dgbtrf(band.T, below, above, overwrite_ab=True)
    return lambda b: dgbtrs(lu, below, above, b, pivots, trans=1)[0]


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
