"""The counts of updates that step sizes read."""

from typing import Any

from fastac.compiler.layout import LINE, NEAR
from fastac.kernels.primitives import Floats, prefetch
from fastac.language.compiled import Part
from fastac.learners.learner import Transition


class Counter(Part):
    """`updates` keeps a schedule's m, and is None if none reads it."""

    def __init__(self, updates: Any, states: int, actions: int) -> None:
        """`states` is 0 where there are no plain tables."""
        self.updates: Floats | None = updates
        self.far_values = states > NEAR
        # H and visits have a word for each pair, and J and the explorer one for each state.
        self.far_rows = 2 * states * (actions + 1) > NEAR and actions <= LINE

    def m(self, state: int) -> float:
        return 0.0 if self.updates is None else self.updates[state]

    def expect(self, state: int, J: Floats, H: Floats, visits: Floats) -> None:
        """Send for the next state's entries all at once, if the tables are large."""
        if self.far_values:
            prefetch(J, state)
        if self.far_rows:
            prefetch(H, state)
            prefetch(visits, state)

    def add(self, t: Transition, visits: Floats, moved: bool) -> tuple[float, float]:
        """Count an update. Returns n and m as they were before it."""
        n, m = visits[t.state, t.action], self.m(t.state)
        visits[t.state, t.action] = n + 1.0
        if self.updates is not None:
            self.updates[t.state] = m + moved
        return n, m
