"""Where a chain ends up, however long that takes, by taking its states out in turn.

A state's chance of moving on is summed from its moves, and never found as 1 less that of staying.
With no subtraction, no digits are lost (Grassmann, Taksar and Heyman 1985).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats

PASSES, FREE_ENTRIES = 100, 3 * 10**7
"""The work is at most so many passes over the moves, and so many entries more."""
DENSE_STATES = 5000
"""So many may be left when the moves fill in."""


@np.errstate(over="ignore", invalid="ignore")
def eliminated(moves: Any, ends: Floats) -> Floats:
    """What each state gathers until it leaves, or NaN if the moves fill in or chances underflow.

    `moves` is sparse, [state, state]. The first column of `ends` is the chance of leaving them all
    in one step. The others are amounts that a step adds, and the result has their totals.
    """
    from scipy.sparse import diags_array

    totals, states = np.zeros(ends.shape), np.arange(len(ends))
    budget, rounds = PASSES * moves.nnz + FREE_ENTRIES, []
    while len(states) > min(DENSE_STATES, (30 * moves.nnz) ** 0.5):
        if (budget := budget - moves.nnz) < 0:
            return totals[:, 1:] + np.nan
        moves = moves - diags_array(moves.diagonal())
        share = _reciprocal(moves.sum(axis=1) + ends[:, 0])
        moves, ends = diags_array(share) @ moves, ends * share[:, None]
        goes = _apart(moves)
        into, out_of = moves[~goes][:, goes], moves[goes][:, ~goes]
        rounds.append((states[goes], states[~goes], out_of, ends[goes]))
        moves, ends = moves[~goes][:, ~goes] + into @ out_of, ends[~goes] + into @ ends[goes]
        states = states[~goes]
    totals[states] = _by_halves(moves.toarray(), ends)
    for gone, left, out_of, own in reversed(rounds):
        totals[gone] = own + out_of @ totals[left]
    is_sound = (totals[:, 0] > 1 - 1e-9) & np.isfinite(totals).all(axis=1)
    return np.where(is_sound[:, None], totals[:, 1:], np.nan)


def _reciprocal(onward: Floats) -> Floats:
    """A state that all but never moves on is a trap, and shows in the chance of leaving."""
    return 1 / np.where(onward > 1e-290, onward, np.inf)


def _by_halves(moves: Floats, ends: Floats) -> Floats:
    """The totals of every column, from dense moves. For one half, the other is a way of leaving."""
    if not (half := len(ends) // 2):
        return ends * _reciprocal(ends[:, :1])
    across, back = moves[:half, half:], moves[half:, :half]
    leaving = ends[:half, 0] + across.sum(axis=1)
    first = _by_halves(moves[:half, :half], np.c_[leaving, across, ends[:half]])
    out_of, own = np.hsplit(first[:, 1:], [len(back)])
    second = _by_halves(moves[half:, half:] + back @ out_of, ends[half:] + back @ own)
    return np.vstack([own + out_of @ second, second])


def _apart(moves: Any) -> NDArray[np.bool_]:
    """States with fewer links than their neighbours, of which no two are neighbours."""
    links = moves.tocoo().coords
    count = np.bincount(np.concatenate(links), minlength=moves.shape[0])
    rank = count + np.random.default_rng(0).random(len(count))
    chosen = np.ones(len(count), bool)
    chosen[np.where(rank[links[0]] > rank[links[1]], *links)] = False
    return chosen
