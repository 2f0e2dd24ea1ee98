"""How a tabular learner chooses an action. Each `choose` also gives the row's largest H."""

import numpy as np

from fastac.kernels import exploration
from fastac.kernels.generator import fraction
from fastac.kernels.primitives import Floats, Integers, alone, rarely, to_index, where
from fastac.language.compiled import Array, Fixed, Part
from fastac.language.formula import Formula
from fastac.language.rng import Rng
from fastac.models.task import Task


class Explorer(Part):
    def __init__(self, task: Task, chance: Formula) -> None:
        self.chance, self.everywhere = chance, task.available is None
        self.action_count = Fixed(len(task.model.actions))
        if task.available is not None:
            self.menu = np.argsort(~task.available, axis=1, kind="stable")
            self.menu_length = np.maximum(task.available.sum(axis=1), 1.0)

    def choices(self, state: int) -> float:
        """How many actions are available."""
        return 1.0 * self.action_count if self.everywhere else self.menu_length[state]

    def nth(self, state: int, n: float) -> int:
        """Among those that are available."""
        return to_index(n) if self.everywhere else self.menu[state, to_index(n)]

    def choose(self, row: Floats, state: int, m: float, rng: Rng) -> tuple[int, float]:
        raise NotImplementedError


class MostlyGreedy(Explorer):
    """Gosavi's step 2: the greedy action or, with some chance, any other one."""

    def __init__(self, task: Task, chance: Formula, guesses: bool) -> None:
        super().__init__(task, chance)
        self.guesses = guesses
        if guesses:
            states = {"state": len(task.model.states)}
            self.last_greedy: Integers = Array(states, integer=True, hint=True)

    def choose(self, row: Floats, state: int, m: float, rng: Rng) -> tuple[int, float]:
        choices, bits = self.choices(state), rng.bits()
        action, best = self.greedy(row, state, bits)
        if rarely(rng.random() < self.chance(0.0, m, choices)):
            other = self.nth(state, fraction(bits << 32) * (choices - 1.0))
            action = where(other == action, self.nth(state, choices - 1.0), other)
        return action, best

    def greedy(self, row: Floats, state: int, bits: int) -> tuple[int, float]:
        if not (self.guesses and alone()):
            return exploration.greedy(row.copy(), fraction(bits))
        # Guess the last answer and check it on the side: a lone replica, whose every step waits
        # for the one before, then need not wait for H.
        action, rivals = self.last_greedy[state], 0
        best = row[action]
        for preference in row:
            rivals += not preference < best
        if rarely(rivals != 1):
            action, best = exploration.greedy(row, fraction(bits))
            self.last_greedy[state] = action
        return action, best


class MostlySoftmax(Explorer):
    """A softmax action or, with some chance, any action at all."""

    def __init__(self, task: Task, chance: Formula, temperature: Formula) -> None:
        super().__init__(task, chance)
        self.temperature = temperature

    def choose(self, row: Floats, state: int, m: float, rng: Rng) -> tuple[int, float]:
        row, choices, u = row.copy(), self.choices(state), rng.random()
        preferred, _ = exploration.softmax(row, self.temperature(0.0, m, choices), u)
        explores = rng.random() < self.chance(0.0, m, choices)
        return where(explores, self.nth(state, u * choices), preferred), max(row)
