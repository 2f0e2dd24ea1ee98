"""How tables get from their first values to the data's, so that no guess outlives it."""

from math import inf

import numpy as np

from fastac.kernels.maths import clip
from fastac.kernels.primitives import Floats, maximum, minimum, rarely, where
from fastac.language.compiled import Array, Fixed, Part
from fastac.learners.learner import Transition
from fastac.learners.parts.explorers import Explorer
from fastac.models.task import Task


def usual_level(task: Task) -> float:
    """The gain, or the value, of earning the median state's best reward for ever.

    It is 0 without tables, and where episodes end. No penalty or prize can move it far.
    """
    mdp = task.mdp
    if mdp is None or mdp.terminal.any():
        return 0.0
    time = np.ones(len(mdp.reward)) if mdp.time is None else mdp.time
    cost = mdp.expected(time if task.average else 1 - task.discount**time)
    with np.errstate(all="ignore"):  # if it overflows so will the run, and say where
        worth = np.where(mdp.available, mdp.expected(mdp.rewards(task.discount)) / cost, -inf)
        level = np.median(worth.max(axis=1))
    return float(level) if np.isfinite(level) else 0.0


class FirstTries(Part):
    """A state's actions are each tried once, in order, and a try's target becomes its value.

    Those not yet tried stand at the worst that has been, so they never win on a guess. Until the
    last, J may only rise: a ruinous action that happens to come early must not spread.
    """

    is_now: int = Array(integer=True)
    """Whether the update under way is of a first try."""
    value: float = Array()
    """What J is to be after it."""
    finished: float = Array()
    """States with no try left. Once that is all of them, none need be looked up."""

    def __init__(self, task: Task) -> None:
        states, self.actions = len(task.model.states), Fixed(len(task.model.actions))
        self.tried: Floats = Array({"state": states})
        self.states = 1.0 * (states if task.available is None else task.available.any(axis=1).sum())

    def go_on(self) -> bool:
        """Whether some state has a try left."""
        return rarely(self.finished < self.states)

    def choose(self, usual: int, state: int, explorer: Explorer) -> int:
        if rarely(self.tried[state] < explorer.choices(state)):
            return explorer.nth(state, self.tried[state])
        return usual

    def is_due(self, t: Transition, explorer: Explorer) -> bool:
        is_open = rarely(self.tried[t.state] < explorer.choices(t.state))
        return is_open and t.action == explorer.nth(t.state, self.tried[t.state])

    def before(self, t: Transition, target: float, j: float, H: Floats, choices: float) -> None:
        worst = where(self.tried[t.state] > 0, minimum(target, H[t.state, t.action]), target)
        for a in range(t.action, self.actions):
            if H[t.state, a] > -inf:
                H[t.state, a] = where(a == t.action, target, worst)
        self.tried[t.state] += 1
        self.finished += self.tried[t.state] == choices
        self.value = where(self.tried[t.state] < choices, maximum(j, target), max(H[t.state]))
        self.is_now = True

    def after(self, t: Transition, J: Floats) -> None:
        if rarely(self.is_now != 0):
            J[t.state], self.is_now = self.value, False


class Levelling(Part):
    """Adds a constant to all values now and then, so that the critic's errors average 0.

    Updates shrink an error that all states share by only 1 − γ of their step. While it lasts,
    states and actions that were updated lately look better or worse than the rest.
    """

    error: float = Array()
    discounted: float = Array()
    samples: float = Array()
    largest_reward: float = Array()
    largest_discount: float = Array()
    levelled_at: int = Array(integer=True)

    def __init__(self, states: int, actions: int) -> None:
        self.states, self.actions, pairs = states, Fixed(actions), states * actions
        self.least_gap, self.settled = max(pairs // 16, 32), 300 * pairs

    def note(self, t: Transition, error: float, counts: bool) -> None:
        self.error += where(counts, error, 0.0)
        # Where episodes end, values are tied to 0 there and share no error. That lasts for good.
        self.discounted += where(t.terminated, -inf, where(counts, 1.0 - t.discount, 0.0))
        self.samples += counts
        self.largest_reward = maximum(abs(t.reward), self.largest_reward)
        self.largest_discount = maximum(t.discount, self.largest_discount)

    def apply(self, J: Floats, H: Floats, H_is_value: bool) -> None:
        """Each time that the run has grown by a tenth."""
        if not rarely(self.k - self.levelled_at >= maximum(self.k // 11, self.least_gap)):
            return
        self.levelled_at = self.k
        if self.samples < 16.0 or not self.discounted > 0.0:
            return
        # Once the tables have settled, one stretch's errors are only a tenth of what is known.
        shift = where(self.k < self.settled, 1.0, 0.15) * self.error / self.discounted
        limit = self.largest_reward / (1.0 - self.largest_discount)  # so Theorem 2 still holds
        for i in range(self.states):
            J[i] = clip(J[i] + shift, -limit, limit)
            for a in range(self.actions if H_is_value else 0):
                if H[i, a] > -inf:
                    H[i, a] = clip(H[i, a] + shift, -limit, limit)
        self.error = self.discounted = self.samples = 0.0


class ExploringStarts(Part):
    """An episode's first action is any at all. No target rests on it, so it biases no value."""

    began: int = Array(integer=True)
