"""Sutton and Barto's (2018) small problems for prediction and for off-policy learning."""

from typing import Any

import numpy as np

from fastac.language.parameters import count, parameter
from fastac.models.classics import from_grids
from fastac.models.mdp import FiniteMDP, check_size
from fastac.models.tabular import Tabular


class Baird(Tabular):
    """Baird's counterexample: every value is 0, and off-policy TD runs away from it."""

    name = "baird"
    default_discount = 0.99

    def build(self) -> FiniteMDP:
        dashed, solid = np.r_[np.full(6, 1 / 6), 0], np.eye(7)[6]
        return from_grids(
            7, ["dashed", "solid"], next_state=np.arange(7), probability=[dashed, solid], reward=0
        )

    def tuning(self, learner: str, paper: bool) -> dict[str, Any]:
        """Figures 11.1, 11.2 and 11.5."""
        features = np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]]
        problem = {
            "features": tuple(map(tuple, features.tolist())),
            "target_policy": (0, 1),
            "behaviour_policy": (6 / 7, 1 / 7),
            "initial": (1, 1, 1, 1, 1, 1, 10, 1),
        }
        steps = {
            "td": {"critic_step": 0.01},
            "tdc": {"critic_step": 0.005, "correction_step": 0.05},
        }
        if learner == "emphatic":  # stable in the mean, but its variance here is infinite
            return {"critic_step": 1e-6}
        return problem | steps[learner] if learner in steps else {}


class RandomWalk(Tabular):
    """A corridor that pays only at its ends. A walk from i is worth (i + 1) / (size + 1)."""

    name = "random-walk"
    default_discount = 1.0
    size: int = parameter(5, "states between the ends", count(1))
    left_reward: float = parameter(0.0, "reward for leaving on the left")
    right_reward: float = parameter(1.0, "reward for leaving on the right")

    def build(self) -> FiniteMDP:
        check_size(self.size, 2, 2 * self.size)
        there = np.arange(self.size)[:, None, None] + [[-1], [1]]
        left, right = there < 0, there == self.size
        return from_grids(
            self.size,
            ["left", "right"],
            next_state=there.clip(0, self.size - 1),
            probability=1,
            reward=left * self.left_reward + right * self.right_reward,
            terminal=left | right,
            start=np.arange(self.size) == self.size // 2,
        )

    def tuning(self, learner: str, paper: bool) -> dict[str, Any]:
        return {"target_policy": (0.5, 0.5)} if learner == "td" else {}
