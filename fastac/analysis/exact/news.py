"""Value iteration that goes only where a value has just risen.

Policy iteration may carry news of a far reward one state an iteration. This carries it all the way.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.rows import SparseRows, routine
from fastac.kernels.primitives import Floats

PASSES = 20
"""The most work, as so many passes over the matrix."""


def spread(
    matrix: SparseRows, surplus: Floats, pairs: NDArray[np.intp], noise: float
) -> NDArray[np.intp]:
    """The policy `pairs`, greedy for `surplus`, as it is once the rises have been passed back."""
    into, pairs = SparseRows.from_scipy(matrix.to_scipy().T.tocsr()), pairs.copy()
    work, queue = PASSES * (len(matrix.chance) + surplus.size), np.arange(len(pairs))
    queued = np.ones(len(pairs), np.int8)
    _spread(*into.arrays, surplus.copy(), *surplus.shape, pairs, noise, work, queue, queued)
    return pairs


@routine
def _spread(
    first: Any,
    arriving: Any,
    chance: Any,
    surplus: Any,
    states: int,
    actions: int,
    pairs: Any,
    noise: float,
    work: int,
    queue: Any,
    queued: Any,
) -> float:
    head, size = 0, states
    while size and work > 0:
        state = queue[head]
        queued[state], head, size = 0, (head + 1) % states, size - 1
        best = state * actions
        for pair in range(best + 1, best + actions):
            best = pair if surplus[pair] > surplus[best] else best
        rise = surplus[best]
        if rise <= noise:
            continue
        if rise > surplus[pairs[state]] + noise:
            pairs[state] = best
        for pair in range(state * actions, (state + 1) * actions):
            surplus[pair] -= rise
        work -= actions + first[state + 1] - first[state]
        for i in range(first[state], first[state + 1]):
            before = arriving[i] // actions
            surplus[arriving[i]] += chance[i] * rise
            if surplus[arriving[i]] > noise and not queued[before]:
                queue[(head + size) % states], queued[before] = before, 1
                size += 1
    return 0.0
