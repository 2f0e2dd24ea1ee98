"""Finite models that people compare algorithms on."""

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.language.parameters import count, flag, parameter, real
from fastac.models.mdp import FiniteMDP, check_size
from fastac.models.tabular import Tabular


def from_grids(size: int, actions: int | list[str], **grids: object) -> FiniteMDP:
    """The model whose columns are these arrays, spread over [state, action, branch]."""
    start = grids.pop("start", None)
    n_actions = actions if isinstance(actions, int) else len(actions)
    grids |= {"state": np.arange(size)[:, None, None], "action": np.arange(n_actions)[:, None]}
    spread = np.broadcast_arrays(*map(np.asarray, grids.values()))
    columns = {name: grid.ravel() for name, grid in zip(grids, spread, strict=True)}
    return FiniteMDP.from_transitions(size, actions, start=start, **columns)  # type: ignore[arg-type]


class Forest(Tabular):
    """MDPtoolbox's forest: cut it now, or let it age and risk a fire."""

    name = "forest"
    default_discount = 0.9
    size: int = parameter(3, "age classes", count(2))
    fire: float = parameter(0.1, "chance of a fire each step", real(0, 1))
    wait_reward: float = parameter(4.0, "reward for keeping the oldest forest")
    cut_reward: float = parameter(2.0, "reward for cutting the oldest forest")

    def build(self) -> FiniteMDP:
        check_size(self.size, 2, 4 * self.size)
        next_state, reward = np.zeros((self.size, 2, 2), int), np.zeros((self.size, 2, 1))
        next_state[:, 0, 1] = np.minimum(np.arange(self.size) + 1, self.size - 1)
        reward[1:, 1] = 1
        reward[-1, :, 0] = self.wait_reward, self.cut_reward
        return from_grids(
            self.size,
            ["wait", "cut"],
            next_state=next_state,
            probability=[[self.fire, 1 - self.fire], [1, 0]],
            reward=reward,
        )


class RiverSwim(Tabular):
    """Strehl and Littman's RiverSwim: a little at the bank, or far more against the current."""

    name = "riverswim"
    default_discount = 0.9
    size: int = parameter(6, "states in the chain", count(2))
    bank_reward: float = parameter(5.0, "reward for resting at the bank")
    far_reward: float = parameter(10_000.0, "reward for holding on at the far end")
    from_bank: bool = parameter(False, "start at the bank, which makes exploring hard", flag)

    def build(self) -> FiniteMDP:
        check_size(self.size, 2, 6 * self.size)
        position = np.arange(self.size)
        probability = np.tile([[1, 0, 0], [0.1, 0.6, 0.3]], (self.size, 1, 1))  # back, stay, on
        probability[[0, -1], 1] = [0, 0.7, 0.3], [0.7, 0.3, 0]
        reward = np.zeros_like(probability)
        reward[0, 0, 0], reward[-1, 1, 1] = self.bank_reward, self.far_reward
        return from_grids(
            self.size,
            ["left", "right"],
            next_state=np.clip(position[:, None, None] + [-1, 0, 1], 0, self.size - 1),
            probability=probability,
            reward=reward,
            start=position == 0 if self.from_bank else None,
        )


class Gridworld(Tabular):
    """Sutton and Barto's grid (Example 3.5), where two cells pay and send the agent elsewhere.

    State = row × size + column. A is state 1, and B is second from the top row's other end.
    """

    name = "gridworld"
    default_discount = 0.9
    size: int = parameter(5, "cells along each side", count(4))
    slip: float = parameter(0.0, "chance of moving in a random direction instead", real(0, 1))

    def build(self) -> FiniteMDP:
        side, cells = self.size, self.size**2
        check_size(cells, 4, cells * (16 if self.slip else 4))
        here = np.arange(cells)[:, None]
        row, column = here // side + [-1, 1, 0, 0], here % side + [0, 0, 1, -1]
        there = row.clip(0, side - 1) * side + column.clip(0, side - 1)
        reward = np.where(there == here, -1.0, 0.0)
        there[1], reward[1] = (side - 1) * side + 1, 10
        there[side - 2], reward[side - 2] = side // 2 * side + side - 2, 5
        # Each move is a branch of every action, or without slipping, only of its own.
        shape = (cells, 1, 4) if self.slip else (cells, 4, 1)
        return from_grids(
            cells,
            ["north", "south", "east", "west"],
            next_state=there.reshape(shape),
            probability=(1 - self.slip) * np.eye(4) + self.slip / 4 if self.slip else 1,
            reward=reward.reshape(shape),
        )


class Garnet(Tabular):
    """A random MDP: each pair has a few random successors, and a reward uniform on [0, 1)."""

    name = "garnet"
    default_discount = 0.9
    size: int = parameter(100, "states", count(1))
    choices: int = parameter(4, "actions", count(1))
    branches: int = parameter(3, "successors of each pair", count(1))
    model_seed: int = parameter(0, "which random model; the run's seed is separate", count())

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.branches > self.size:
            raise InputError(f"branches = {self.branches}: must be at most size, {self.size}.")

    def build(self) -> FiniteMDP:
        shape = self.size, self.choices, self.branches
        check_size(self.size, self.choices, self.size * self.choices * self.branches)
        rng = np.random.default_rng(self.model_seed)
        # These are distributed as the gaps between uniform cuts of [0, 1].
        weights = rng.standard_exponential(shape)
        return from_grids(
            self.size,
            self.choices,
            probability=weights / weights.sum(axis=2, keepdims=True),
            reward=rng.random((self.size, self.choices, 1)),
            next_state=self._successors(rng).reshape(shape),
        )

    def _successors(self, rng: np.random.Generator) -> NDArray[np.int32]:
        """For each pair, a set of states; all sets are equally likely."""
        pairs = self.size * self.choices
        if 4 * self.branches > self.size:
            everyone = np.tile(np.arange(self.size, dtype=np.int32), (pairs, 1))
            return rng.permuted(everyone, axis=1, out=everyone)[:, : self.branches]
        drawn = rng.integers(self.size, size=(pairs, self.branches), dtype=np.int32)
        unsure = np.arange(pairs)
        while len(unsure):  # draw repeats again
            rows = np.sort(drawn[unsure])
            repeat = rows[:, 1:] == rows[:, :-1]
            rows[:, 1:][repeat] = rng.integers(self.size, size=repeat.sum())
            drawn[unsure], unsure = rows, unsure[repeat.any(axis=1)]
        return drawn
