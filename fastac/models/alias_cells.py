"""A finite model's transitions as alias cells, in the form that `kernels.transitions` describes."""

import functools
import importlib
from typing import Any

import numpy as np

from fastac.compiler.layout import FAR, SMALL
from fastac.kernels import transitions
from fastac.kernels.primitives import Floats, Integers, alone, prefetch, to_bits, where
from fastac.language.compiled import Fixed, Part
from fastac.models.mdp import FiniteMDP

_LOW = 2**32 - 1
"""Vectors multiply 32 bits by 32 in one instruction, and 64 by 64 in six."""


class AliasCells(Part):
    def __init__(self, mdp: FiniteMDP, discount: float) -> None:
        counts = np.maximum(np.diff(mdp.first) - 1, 1)
        self.width = int(counts.max())
        self.single, self.spans = self.width == 1, None
        if self.width * len(counts) <= max(1.25 * counts.sum(), 4096):
            counts[:] = self.width  # then no table stands between a state and its cell
        else:
            self.spans = np.column_stack([(np.cumsum(counts) - counts).view(np.float64), counts])

        self.timed, self.terminates = mdp.time is not None, bool(mdp.terminal.any())
        outcome = mdp.next_state.astype(np.int64) + mdp.terminal * transitions.TERMINAL
        amounts = [mdp.rewards(discount)] + ([] if mdp.time is None else [mdp.time])
        self.cells = _cells(mdp.first, counts, mdp.probability, outcome, amounts)
        self.far = len(counts) > FAR
        self.tiny = self.cells.size <= SMALL and self.single
        if self.tiny:  # it is in registers, where choosing by state and then by action is quickest
            self.cells = self.cells.reshape(*mdp.shape, -1)
        starts = np.flatnonzero(mdp.start * mdp.available.any(axis=1))
        chances = mdp.start[starts] / mdp.start[starts].sum()
        only = np.array([0, len(starts)]), np.array([max(len(starts) - 1, 1)])
        self.starts = _cells(*only, chances, starts, [])

        self.action_count, per_state = Fixed(len(mdp.actions)), self.width * len(mdp.actions)
        worth_fetching = counts.sum() > FAR // 16 and self.spans is None and per_state <= 16
        self.ahead = Fixed(per_state if worth_fetching else 0)

    def start(self, u: float) -> int:
        index, u = transitions.cell_among(0, len(self.starts), u)
        return transitions.outcome(self.starts[index], u)[1]

    def transition(self, state: int, action: int, u: float) -> tuple[int, float, float, bool]:
        index = state * self.action_count + action
        if self.spans is not None:
            span = self.spans[index].copy()
            index, u = transitions.cell_among(to_bits(span[0]), span[1], u)
        elif not self.single:
            index, u = transitions.cell_among((index & _LOW) * (self.width & _LOW), self.width, u)
        if self.far and not alone():  # so that all the lanes' misses overlap
            prefetch(self.cells, index)
        cell = self.cells[(state, action) if self.tiny else index].copy()
        first, following, ends = transitions.outcome(cell, u)
        if alone():  # it has no other lanes to overlap its cache misses with
            for i in range(0, self.ahead, 2):
                prefetch(self.cells, following * self.ahead + i)
        elapsed = where(first, cell[4], cell[5]) if self.timed else 1.0
        return following, where(first, cell[2], cell[3]), elapsed, ends & self.terminates


def _cells(
    first: Integers, counts: Integers, probability: Floats, outcome: Integers, amounts: list[Floats]
) -> Floats:
    threshold, picks = mixture(first, np.concatenate([[0], np.cumsum(counts)]), probability)
    cells = np.zeros((len(threshold), 2 << len(amounts)))
    cells[:, 0] = threshold
    cells[:, 1] = (outcome[picks[:, 0]] | outcome[picks[:, 1]] << 32).view(np.float64)
    for i, amount in enumerate(amounts, 1):
        cells[:, 2 * i : 2 * i + 2] = amount[picks]
    return cells


def mixture(first: Integers, first_cell: Integers, probability: Floats) -> tuple[Floats, Integers]:
    """For each cell, the chance of its first outcome, and [cell, 2] its outcomes."""
    threshold, outcomes = np.zeros(first_cell[-1]), np.zeros((first_cell[-1], 2), np.int64)
    queue = np.empty(np.diff(first).max(), np.int64)
    mix = transitions.mix if len(threshold) < 2000 else _mixer()  # else compiling costs more
    mix(first, first_cell, probability.copy(), threshold, outcomes, queue)
    return threshold, outcomes


@functools.cache
def _mixer() -> Any:
    return importlib.import_module("fastac.compiler.hooks.cache").compiled(transitions.mix)
