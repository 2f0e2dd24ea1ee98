"""Models that are a table of transitions."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels import transitions
from fastac.kernels.layout import FAR
from fastac.kernels.parts import Fixed
from fastac.language.spaces import Discrete
from fastac.models.mdp import FiniteMDP
from fastac.models.model import Model


class Tabular(Model):
    """A finite model that `build` makes from the parameters."""

    lane_safe = True
    reset = transitions.reset
    step = transitions.step

    def build(self) -> FiniteMDP:
        raise NotImplementedError

    @cached_property
    def mdp(self) -> FiniteMDP:
        return self.build()

    @property
    def states(self) -> Discrete:
        return Discrete(self.mdp.states)

    @property
    def actions(self) -> Discrete:
        return Discrete(self.mdp.actions)

    @property
    def timed(self) -> bool:
        return self.mdp.time is not None

    @property
    def terminates(self) -> bool:
        return bool(self.mdp.terminal.any())

    def largest_reward(self, discount: float) -> float:
        return float(np.abs(self.mdp.rewards(discount)).max())

    def available(self) -> NDArray[np.bool_] | None:
        return None if self.mdp.available.all() else self.mdp.available

    def exact(self, discount: float) -> FiniteMDP:
        return self.mdp

    def declare(self, task: Any) -> dict[str, Any]:
        mdp = self.mdp
        counts = np.maximum(np.diff(mdp.first) - 1, 1)
        width = int(counts.max())
        members: dict[str, Any]
        if width == 1:
            members = {"locate": transitions.single_cell}
        elif width * len(counts) <= max(1.25 * counts.sum(), 4096):
            counts[:] = width
            members = {"locate": transitions.even_cells, "width": width}
        else:
            spans = np.column_stack([(np.cumsum(counts) - counts).view(np.float64), counts])
            members = {"locate": transitions.ragged_cells, "spans": spans}

        outcome = mdp.next_state.astype(np.int64) + mdp.terminal * transitions.TERMINAL
        amounts = [mdp.rewards(task.discount)] + ([] if mdp.time is None else [mdp.time])
        starts = np.flatnonzero(mdp.start * mdp.available.any(axis=1))
        chances = mdp.start[starts] / mdp.start[starts].sum()
        alone = np.array([0, len(starts)]), np.array([max(len(starts) - 1, 1)])
        per_state = width * len(mdp.actions)
        worth_fetching = counts.sum() > FAR and counts.min() == width and per_state <= 16
        return members | {
            "ahead": Fixed(per_state if worth_fetching else 0),
            "action_count": Fixed(len(mdp.actions)),
            "cells": _cells(mdp.first, counts, mdp.probability, outcome, amounts),
            "starts": _cells(*alone, chances, starts, []),
        }


def _cells(
    first: NDArray[np.int64],
    counts: NDArray[np.int64],
    probability: NDArray[np.float64],
    outcome: NDArray[np.int64],
    amounts: list[NDArray[np.float64]],
) -> NDArray[np.float64]:
    """Alias cells in the form that `transitions` describes."""
    first_cell = np.concatenate([[0], np.cumsum(counts)])
    threshold, picks = transitions.mixture(first, first_cell, probability)
    cells = np.zeros((len(threshold), 2 << len(amounts)))
    cells[:, 0] = threshold
    cells[:, 1] = (outcome[picks[:, 0]] | outcome[picks[:, 1]] << 32).view(np.float64)
    for i, amount in enumerate(amounts, 1):
        cells[:, 2 * i : 2 * i + 2] = amount[picks]
    return cells


class Loaded(Tabular):
    """A finite model that came from a file, from arrays or from a trace."""

    table: FiniteMDP = dataclasses.field(repr=False)
    origin: str = dataclasses.field(default="finite model", repr=False)

    def build(self) -> FiniteMDP:
        return self.table

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.origin

    @property
    def default_discount(self) -> float | None:
        return self.table.discount
