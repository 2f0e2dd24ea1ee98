"""Where a finite model's episodes end, and where they need not. All of it follows from the graph.

A set of actions is given as allowed[state, action].
"""

import importlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.models.mdp import FiniteMDP

Mask = NDArray[np.bool_]
COMPILED_FROM = 200_000
"""With fewer transitions, Python prunes them in less time than compiling would take."""


def distances(links: Any, goals: Mask) -> Floats:
    """[state]: the fewest links to a goal, or infinity. `links` is a sparse [state, next state]."""
    from scipy.sparse.csgraph import dijkstra

    if not goals.any():
        return np.full(len(goals), np.inf)
    return np.asarray(
        dijkstra(links.T, indices=np.flatnonzero(goals), unweighted=True, min_only=True)
    )


def parts(links: Any) -> NDArray[Any]:
    """[state]: a number that is shared by states which can reach each other."""
    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(links, connection="strong")[1])


class Moves:
    """A model's transitions as a graph. Its arrays are by transition."""

    def __init__(self, mdp: FiniteMDP) -> None:
        self.mdp = mdp
        self.pair = np.repeat(np.arange(mdp.available.size, dtype=np.int32), np.diff(mdp.first))
        self.source = self.pair // len(mdp.actions)
        self.may_end = self.some(mdp.terminal)

    def some(self, marked: Mask) -> Mask:
        """[state, action]: whether any of its transitions is marked."""
        found = np.zeros(self.mdp.shape, bool)
        found.flat[self.pair[marked]] = True
        return found

    def into(self, states: Mask) -> Mask:
        """[state, action]: whether an episode may go on in one of these states."""
        return self.some(states[self.mdp.next_state] & ~self.mdp.terminal)

    def links(self, allowed: Mask) -> Any:
        from scipy.sparse import csr_array

        kept = allowed.ravel()[self.pair] & ~self.mdp.terminal
        places = self.source[kept], self.mdp.next_state[kept]
        return csr_array((np.ones(len(places[0])), places), shape=(len(allowed),) * 2)

    def lasting(self, allowed: Mask, safe: Mask | None = None) -> Mask:
        """Those of `allowed` after which, come what may, there is always another of them to take.

        Or else the episode has ended, or is in a `safe` state.
        """
        allowed, counts = allowed.copy(), allowed.sum(axis=1) + (0 if safe is None else safe)
        if not (allowed & self.into(counts == 0)).any():
            return allowed
        going = np.flatnonzero(allowed.ravel()[self.pair] & ~self.mdp.terminal)
        targets = self.mdp.next_state[going]
        first = np.r_[0, np.cumsum(np.bincount(targets, minlength=len(counts)))]
        arriving, waiting = self.pair[going[np.argsort(targets)]], np.empty_like(counts)
        flags = allowed.ravel().view(np.int8)
        given: Any = flags, counts, first, arriving, waiting, *allowed.shape
        if len(going) < COMPILED_FROM:
            _prune(*given)
        else:
            importlib.import_module("fastac.compiler.routines").call(_prune, *given)
        return allowed

    def circling(self, allowed: Mask) -> Mask:
        """Those of `allowed` that a policy of them can take again and again for ever."""
        allowed = allowed & ~self.may_end
        while (allowed := self.lasting(allowed)).any():
            part = parts(self.links(allowed))
            leaves = allowed & self.some(part[self.source] != part[self.mdp.next_state])
            if not leaves.any():
                break
            allowed &= ~leaves
        return allowed

    def way_out(self, allowed: Mask, safe: Mask) -> NDArray[np.intp]:
        """[state]: a policy of `allowed` that is sure to end or to reach a `safe` state.

        It is -1 in those states, and where there is no such policy.
        """
        mdp = self.mdp
        moving = self.some((self.source != mdp.next_state) | mdp.terminal)
        allowed = allowed & moving & ~safe[:, None]
        while True:
            allowed = self.lasting(allowed, safe)
            far = distances(self.links(allowed), safe | (allowed & self.may_end).any(axis=1))
            if not allowed[np.isinf(far)].any():
                break
            allowed[np.isinf(far)] = False
        far = np.minimum(far, len(far))
        gained = far[self.source] - np.where(mdp.terminal, -1, far[mdp.next_state])
        progress = np.where(allowed & self.some(gained > 0), mdp.expected(gained), -np.inf)
        return np.where(allowed.any(axis=1), progress.argmax(axis=1), -1)


def _prune(
    allowed: Any, counts: Any, first: Any, arriving: Any, waiting: Any, states: int, actions: int
) -> float:
    """Strike out each pair that may lead to a state with no pair left, and so on backwards."""
    height = 0
    for state in range(states):
        if counts[state] == 0:
            waiting[height], height = state, height + 1
    while height:
        height -= 1
        state = waiting[height]
        for k in range(first[state], first[state + 1]):
            pair = arriving[k]
            if allowed[pair]:
                allowed[pair] = 0
                counts[pair // actions] -= 1
                if counts[pair // actions] == 0:
                    waiting[height], height = pair // actions, height + 1
    return 0.0


def ended(mdp: FiniteMDP) -> FiniteMDP:
    """The model in which a state is terminal if it loops, and nothing can ever be earned or end."""
    moves = Moves(mdp)
    pays = (mdp.reward != 0) | (False if mdp.reward_rate is None else mdp.reward_rate != 0)
    eventful = np.asarray(moves.some(pays | mdp.terminal).any(axis=1))
    if np.array_equal(eventful, live := mdp.live):
        return mdp
    links = moves.links(mdp.available)
    part = parts(links)
    loops = (np.bincount(part)[part] > 1) | (links.diagonal() > 0)
    if not (ends := loops & np.isinf(distances(links, eventful))).any():
        return mdp
    if not mdp.start[live & ~ends].any():
        raise InputError("every episode of this model starts where it only loops at no reward.")
    marked = replace(mdp, terminal=mdp.terminal | ends[mdp.next_state])
    return marked.restricted(mdp.available & ~ends[:, None])
