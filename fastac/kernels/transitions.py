"""Sampling a finite model by Walker's alias method.

A pair's distribution is an equal mixture of cells, each of two outcomes. One draw picks the
cell and the outcome, and a cell holds all that the transition needs, in one cache line:

    threshold, both next states (32 bits each, the top one for termination), reward, reward,
    and in a timed model also time, time and two words of padding.

n outcomes need only n - 1 cells, so a pair with two has a single one.
"""

from fastac.kernels.primitives import Floats, Integers, floor, shift_right, to_bits, to_index, where

TERMINAL = 1 << 31


def cell_among(first: int, count: float, u: float) -> tuple[int, float]:
    """One of `count` cells, and what is left of the draw: again uniform on [0, 1)."""
    scaled = u * count
    return first + to_index(scaled), scaled - floor(scaled)


def outcome(cell: Floats, u: float) -> tuple[bool, int, bool]:
    """Whether the draw picks the cell's first outcome; the next state; whether it is the end."""
    first = to_bits(u) < to_bits(cell[0])  # as integers they compare the same, and sooner
    both = to_bits(cell[1])
    picked = where(first, both, shift_right(both, 32))
    return first, picked & (TERMINAL - 1), (picked & TERMINAL) != 0


def mix(
    first: Integers,
    first_cell: Integers,
    mass: Floats,
    threshold: Floats,
    outcomes: Integers,
    queue: Integers,
) -> None:
    """Fill in each cell's `threshold` and `outcomes`, by Vose's method. It spoils `mass`."""
    # Light outcomes are stacked from one end of `queue`, and heavy ones from the other.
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
