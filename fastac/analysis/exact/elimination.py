"""Where a chain ends up, however long that takes, by taking its states out in turn.

A state's chance of moving on is summed from its moves, and never found as 1 less that of staying.
With no subtraction, no digits are lost (Grassmann, Taksar and Heyman 1985).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats

PASSES, FREE_ENTRIES = 100, 5 * 10**6
"""The work is at most so many passes over the moves, and so many entries more."""


def eliminated(moves: Any, ends: Floats) -> Floats:
    """Each state's mean worth on leaving, or NaN if the moves fill in or their chances underflow.

    `moves` is sparse, [state, state]. `ends` has two columns: the chance of leaving them all in one
    step, and what that step adds to the mean worth.
    """
    from scipy.sparse import diags_array

    worth, states = np.full(len(ends), np.nan), np.arange(len(ends))
    budget, rounds = PASSES * moves.nnz + FREE_ENTRIES, []
    while len(states):
        if (budget := budget - moves.nnz) < 0:
            return worth
        moves = moves - diags_array(moves.diagonal())
        onward = moves.sum(axis=1) + ends[:, 0]
        share = 1 / np.where(onward > 1e-290, onward, np.nan)
        moves, ends = diags_array(share) @ moves, ends * share[:, None]
        goes = _apart(moves)
        into, out_of = moves[~goes][:, goes], moves[goes][:, ~goes]
        rounds.append((states[goes], states[~goes], out_of, ends[goes, 1]))
        moves, ends = moves[~goes][:, ~goes] + into @ out_of, ends[~goes] + into @ ends[goes]
        states = states[~goes]
    for gone, left, out_of, own in reversed(rounds):
        worth[gone] = own + out_of @ worth[left]
    return worth


def _apart(moves: Any) -> NDArray[np.bool_]:
    """States with fewer links than their neighbours, of which no two are neighbours."""
    links = moves.tocoo().coords
    count = np.bincount(np.concatenate(links), minlength=moves.shape[0])
    rank = count + np.random.default_rng(0).random(len(count))
    chosen = np.ones(len(count), bool)
    chosen[np.where(rank[links[0]] > rank[links[1]], *links)] = False
    return chosen
