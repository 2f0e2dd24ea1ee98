"""A learner that no longer learns: its `exploit` if it has one, else its `act` with no `update`."""

import dataclasses
from typing import Any

from fastac.language.component import Members
from fastac.language.rng import Rng
from fastac.learners.learner import Learner
from fastac.models.task import Task

OTHER_STREAMS = 2**129
"""Added to a seed, so that a policy never meets the random numbers that it learned from."""


class Frozen(Learner):
    """A base for learners that only watch what `policy` does."""

    policy: Any = dataclasses.field(repr=False)

    def declare(self, task: Task) -> Members:
        self.exploits = hasattr(self.policy, "exploit")
        return super().declare(task)

    def chooser(self) -> Any:
        """The method to blame for a wrong action."""
        return getattr(self.policy, "exploit", self.policy.act)

    def choose(self, state: Any, rng: Rng) -> Any:
        self.policy.begin(state)  # `update` is not there to tell it where it is
        return self.policy.exploit(state, rng) if self.exploits else self.policy.act(state, rng)
