"""What a tabular learner aims at: the discounted reward, or the long-run average."""

from math import inf
from typing import Any

from fastac.kernels.primitives import Floats, fma, maximum, minimum, where
from fastac.kernels.updates import towards
from fastac.language.blame import Fault
from fastac.language.compiled import Array, Fixed, Part, Wording
from fastac.language.formula import Formula
from fastac.language.roles import Role
from fastac.learners.learner import Transition
from fastac.models.task import Task

LEAKY, FEW = 1e-3, 0.1
"""A sieve lets every step count at so great a leak, and begins to when it keeps so few."""


class Discounted(Part):
    rho: float
    """The estimated gain. Only `Average` has one."""

    def note(self, t: Transition, visits: Floats) -> None:
        """Before each update."""

    def target(self, t: Transition, next_value: float, m: float = 0.0) -> float:
        return fma(t.discount, next_value, t.reward)

    def learn_gain(self, error: float) -> None:
        pass

    def pace(self, t: Transition, greedy: bool) -> float:
        """What a count of updates is multiplied by before a step size reads it."""
        return 1.0


class Impatient(Discounted):
    """For total reward. A loop that earns nothing would keep any value that luck once gave it, and
    the greedy policy would then go round it for ever. So a step with no reward loses a little.
    """

    def __init__(self, idle_loss: Formula) -> None:
        self.idle_loss = idle_loss

    def target(self, t: Transition, next_value: float, m: float = 0.0) -> float:
        kept = where(t.reward == 0.0, 1.0 - self.idle_loss(0.0, m), 1.0)
        return fma(t.discount * kept, next_value, t.reward)


class Paced(Discounted):
    """For steps that take varying times: a count stands for the discounting that it has done."""

    greedy_steps: float = Array()
    extra_pace: float = Array()
    mean_pace: float = Array(initial=1.0, role=Role.PACE)

    def __init__(self, discount: float) -> None:
        self.horizon = 1 / (1 - discount)

    def pace(self, t: Transition, greedy: bool) -> float:
        """(1 - the mean discount of a greedy step) / (1 - discount).

        Exploring steps are left out: they may be far longer, and J does not bootstrap through them.
        """
        self.greedy_steps += greedy
        if t.elapsed != 1.0 and greedy:
            self.extra_pace += fma(1.0 - t.discount, self.horizon, -1.0)
            self.mean_pace = maximum(1.0 + self.extra_pace / self.greedy_steps, 0.0)
        return self.mean_pace


class Average(Discounted):
    """Rewards less the gain rho for the time that they take, with nothing discounted."""

    time_so_far: float = Array()

    def __init__(self, task: Task, pairs: Any, gain_step: Formula, first: float) -> None:
        """With the axes of `pairs` it charges each pair's mean time, and with None each step's."""
        self.rho = Array(initial=first, record=True, peak=True, role=Role.GAIN)
        self.mean_time: Floats | None = pairs and Array(pairs)
        self.gain_step, self.model_name = gain_step, Wording(task.model.name)
        self.may_terminate = bool(task.model.terminates)

    def note(self, t: Transition, visits: Floats) -> None:
        if self.may_terminate and t.terminated:  # a value of 0 there would suit any rho
            raise Fault(
                f"{self.model_name} terminated, so it has no long-run average reward. Give "
                "--discount G, or have it start again by itself"
            )
        if self.mean_time is not None:
            mean, count = self.mean_time[t.state, t.action], visits[t.state, t.action] + 1.0
            self.mean_time[t.state, t.action] = mean + (t.elapsed - mean) / count
        self.time_so_far += t.elapsed

    def target(self, t: Transition, next_value: float, m: float = 0.0) -> float:
        time = t.elapsed if self.mean_time is None else self.mean_time[t.state, t.action]
        return fma(t.discount, next_value, t.reward - self.rho * time)

    def learn_gain(self, error: float) -> None:
        """Move rho by the error per unit time, with a step size of its own."""
        change = self.gain_step() * error * self.k / self.time_so_far
        self.rho += where(self.time_so_far > 0.0, change, 0.0)


class Sieve(Part):
    """While the greedy policy keeps to states of above the mean value, rho learns from it alone.

    Where a mistake lowers the gain for good, no one rho suits all states. The ruined ones would
    drag it down, and all other values would then rise for ever. Here they sink out of the count.
    Low states that the policy does enter must count, or rho would hear of them late, and swing.
    """

    mean_value: float = Array()
    kept: float = Array()
    """The share of recent steps that were greedy, in a state of that value or more."""
    leak: float = Array()
    """The share that were so, and led to a lower state."""
    weight: float = Array()
    """Of this step's error."""

    def __init__(self, step: Formula) -> None:
        self.step = step

    def note(self, value: float, next_value: float, greedy: bool) -> None:
        """Before an update."""
        mean = self.mean_value = towards(self.mean_value, value, step := self.step())
        is_kept = greedy & (value >= mean)
        self.kept = towards(self.kept, 1.0 * is_kept, step)
        self.leak = towards(self.leak, 1.0 * (is_kept & (next_value < mean)), step)
        # When all values fall together they lie below their lagging mean, and few steps are kept.
        others = maximum(self.leak / LEAKY, 1.0 - self.kept / FEW)
        self.weight = where(is_kept, 1.0, minimum(others, 1.0))


class WarmUp(Part):
    """Starts the tables again from the value of earning the first steps' mean reward for ever."""

    earned: float = Array()
    discounted: float = Array()

    def __init__(self, steps: int, H_is_value: bool, states: int, actions: int) -> None:
        self.steps, self.H_is_value = steps, H_is_value
        self.states, self.actions = states, Fixed(actions)

    def note(self, t: Transition, J: Floats, H: Floats) -> None:
        if self.k > self.steps:
            return
        self.earned += t.reward
        self.discounted += where(t.terminated, -inf, 1.0 - t.discount)
        if self.k == self.steps and self.discounted > 0.0:  # so no episode has ended
            level = self.earned / self.discounted
            for i in range(self.states):
                J[i] = where(max(H[i]) > -inf, level, 0.0)
                for a in range(self.actions):
                    if H[i, a] > -inf:
                        H[i, a] = level if self.H_is_value else 0.0
