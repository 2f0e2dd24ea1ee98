"""Sampling a finite model by Walker's alias method.

A pair's distribution is an equal mixture of cells, each of two outcomes. One draw picks the
cell and the outcome, and a cell holds all that the transition needs, in one cache line:

    threshold, both next states (32 bits each, the top one for termination), reward, reward,
    and in a timed model also time, time and two words of padding.

n outcomes need only n - 1 cells, so a pair with two has a single one.
"""

import functools
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from fastac.kernels.access import prefetch
from fastac.kernels.compiler import compiled
from fastac.kernels.lanes import floor, shift_right, to_bits, to_index, where
from fastac.kernels.rule import Frame, Index, Mask, Real, rule

TERMINAL = 1 << 31


@rule
def step(self: Frame, state: Index, action: Index, rng: Frame) -> tuple[Index, Real, Real, Mask]:
    index, u = self.locate(state * self.action_count + action, rng.random())
    cell = self.cells[index]
    first, outcome = choose(cell, u)
    elapsed = where(first, cell[4], cell[5]) if self.timed else 1.0
    terminated = ((outcome & TERMINAL) != 0) & self.terminates
    next_state = outcome & (TERMINAL - 1)
    if self.lanes == 1:  # it has no other lanes to overlap its cache misses with
        for i in range(0, self.ahead, 2):
            prefetch(self.cells, next_state * self.ahead + i)
    return next_state, where(first, cell[2], cell[3]), elapsed, terminated


@rule
def choose(cell: Frame, u: Real) -> tuple[Mask, Index]:
    """Whether the draw picks the cell's first outcome, and the pick in the low 32 bits."""
    first = to_bits(u) < to_bits(cell[0])  # as integers they compare the same, and sooner
    both = to_bits(cell[1])
    return first, where(first, both, shift_right(both, 32))


@rule
def single_cell(self: Frame, pair: Index, u: Real) -> tuple[Index, Real]:
    return pair, u


@rule
def cell_among(first: Index, count: Any, u: Real) -> tuple[Index, Real]:
    """One of `count` cells, and what is left of the draw: again uniform on [0, 1)."""
    scaled = u * count
    return first + to_index(scaled), scaled - floor(scaled)


@rule
def even_cells(self: Frame, pair: Index, u: Real) -> tuple[Index, Real]:
    """Every pair has as many cells, so no table stands between a state and its cell."""
    return cell_among(pair * self.width, self.width, u)


@rule
def ragged_cells(self: Frame, pair: Index, u: Real) -> tuple[Index, Real]:
    span = self.spans[pair]
    return cell_among(to_bits(span[0]), span[1], u)


@rule
def reset(self: Frame, rng: Frame) -> Index:
    index, u = cell_among(0, len(self.starts), rng.random())
    return choose(self.starts[index], u)[1] & (TERMINAL - 1)


def _mix(
    first: NDArray[np.int64],
    first_cell: NDArray[np.int64],
    mass: NDArray[np.float64],
    threshold: NDArray[np.float64],
    outcomes: NDArray[np.int64],
    queue: NDArray[np.int64],
) -> None:
    # Vose's method, with light outcomes stacked from one end of `queue` and heavy from the other.
    for pair in range(len(first) - 1):
        cells, size = first_cell[pair + 1] - first_cell[pair], first[pair + 1] - first[pair]
        light, heavy = 0, size
        for outcome in range(first[pair], first[pair + 1]):
            mass[outcome] *= cells
            if mass[outcome] < 1.0:
                queue[light], light = outcome, light + 1
            else:
                queue[heavy - 1], heavy = outcome, heavy - 1
        for cell in range(first_cell[pair], first_cell[pair] + (cells if size else 0)):
            own, share = -1, 0.0
            if light + size - heavy > 1 and light:
                light -= 1
                own, share = queue[light], mass[queue[light]]
            # With no heavy outcome left there is one more outcome than cells; any two fill one.
            if heavy < size:
                other, heavy = queue[heavy], heavy + 1
            else:
                other, light = queue[light - 1], light - 1
            threshold[cell] = share
            outcomes[cell, 0], outcomes[cell, 1] = own if own >= 0 else other, other
            mass[other] -= 1.0 - share
            if mass[other] < 1.0:
                queue[light], light = other, light + 1
            else:
                queue[heavy - 1], heavy = other, heavy - 1


@functools.cache
def _mixer() -> Any:
    integers, reals = types.int64[::1], types.float64[::1]
    return compiled(_mix, (integers, integers, reals, reals, types.int64[:, ::1], integers))


def mixture(
    first: NDArray[np.int64], first_cell: NDArray[np.int64], probability: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """For each cell, the chance of its first outcome, and [cell, 2] its outcomes."""
    threshold, outcomes = np.zeros(first_cell[-1]), np.zeros((first_cell[-1], 2), np.int64)
    queue = np.empty(np.diff(first).max(), np.int64)
    mix = _mix if len(threshold) < 2000 else _mixer()  # for a small model, compiling costs more
    mix(first, first_cell, probability.copy(), threshold, outcomes, queue)
    return threshold, outcomes
