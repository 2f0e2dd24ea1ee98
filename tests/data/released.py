"""The runs in released.tar.xz, which fastac 0.1.0 made. Their traces hold hashes of this code.

So no class here may change, and the file must run under 0.1.0 too.
"""

import dataclasses
import math

import numpy as np

import fastac

STOP, STEPS = 500, 600
BONUS = {"low": 1.0, "high": 3.0}


@dataclasses.dataclass
class Costs:
    holding: float = 0.1


def takings(price, sold, rng):
    return price * sold + BONUS["low"] * rng.random()


class Shop(fastac.Model):
    states, actions = fastac.Discrete(6), fastac.Discrete(3)
    default_discount = 0.9

    price: float = 3.0
    costs, fees = Costs(), np.array([0.0, 1.5, 2.0])
    given = fastac.Array(integer=True, record=True)  # as 0.1.0's guard called an array of its own
    spare = fastac.Array(record=True)  # no method mentions it, so 0.1.0 left it out

    def available(self):
        return np.add.outer(np.arange(6), np.arange(3)) < 6

    @staticmethod
    def demand(rng):
        return rng.poisson(1.0)

    def reset(self, rng):
        return 0

    def step(self, stock, order, rng):
        sold = min(stock + order, self.demand(rng))
        self.given += sold
        reward = takings(self.price, sold, rng) - self.fees[order] - self.costs.holding * stock
        return stock + order - sold, reward, 0.5 + order, False


class Swing(fastac.Model):
    default_discount = 0.9

    def __init__(self, continuous=False):
        self.states, self.pull = fastac.Box([-1, -1], [1, 1]), 0.3
        self.actions = fastac.Box(-1, 1) if continuous else fastac.Discrete(2)

    def reset(self, rng):
        return 0.0, 0.0

    def step(self, state, action, rng):
        speed = fastac.clip(state[1] + self.pull * action + rng.normal(0, 0.2), -1.0, 1.0)
        return (math.sin(state[0] + speed), speed), -abs(state[0]), False


class Dial(fastac.Model):
    states, actions = fastac.Discrete(4), fastac.Box(-2, 2)
    default_discount = 0.8

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return rng.integers(4), -abs(action - 0.5 * state), False


class Lines(fastac.EventModel):
    states, actions = fastac.Discrete(5), fastac.Discrete(3)
    default_average, calendar_size = True, 20
    queue = fastac.Array({"line": 3}, initial=[1, 0, 2], integer=True)

    def start(self, rng):
        self.schedule(self.arrival, rng.exponential())
        self.schedule(self.service, 1.0, 0)

    @fastac.event
    def arrival(self, rng):
        self.schedule(self.arrival, rng.exponential())
        self.decide()

    @fastac.event(priority=-1)
    def service(self, line, rng):
        self.earn(min(self.queue[line], 1))
        self.queue[line] = max(self.queue[line] - 1, 0)
        self.schedule(self.service, 0.5, (line + 1) % 3)

    def observe(self):
        return min(self.queue[0], 4)

    def apply(self, action, rng):
        self.queue[action] += 1


class FewLines(Lines):
    default_average, default_discount, calendar_size = False, 0.9, 4


class Wanderer(fastac.Learner):
    rate: str = fastac.schedule("the step size")
    defaults = {"rate": "1/(1+k)"}  # noqa: RUF012
    last_greedy = fastac.Array(integer=True)  # as 0.1.0's tabular learners called a mere hint

    def declare(self, task):
        axes = {"state": task.model.states.labels, "action": task.model.actions.labels}
        return super().declare(task) | {"Q": fastac.Array(axes, record=True), "tilt": np.ones(2)}

    def act(self, state, rng):
        self.last_greedy += rng.integers(3)
        return self.last_greedy % 2

    def exploit(self, state, rng):
        return np.argmax(self.Q[state])

    def update(self, t, rng):
        error = t.reward * self.tilt[t.action] - self.Q[t.state, t.action]
        self.Q[t.state, t.action] += self.rate(0, 0, 2) * error


class Earner(fastac.Bounded):
    rho = fastac.Array()  # ours has this name only under --average

    def update(self, t, rng):
        self.rho += fastac.where(t.reward > 0, t.reward, 0.0)
        fastac.Bounded.update(self, t, rng)


class Steady(fastac.Bounded):
    def step_sizes(self, t, critic_moves):
        return 0.05, 0.1


class Shy(fastac.Classical):
    clip = 2.0

    def update(self, t, rng):
        fastac.Classical.update(self, t, rng)


class Slow(fastac.Eligibility):
    defaults = {"actor_step": 0.0005}  # noqa: RUF012


EXACT = {
    "sarsa": ("gosavi-1", "sarsa", {"record": "H,visits"}),
    "q-learning": ("admission", "q-learning", {"capacity": 4}),
    "classical": ("forest", "classical", {}),
    "listed traces": ("garnet", "eligibility", {"size": 70, "trace_decay": 0.5, "record": "none"}),
    "recorded trace": ("lqr", None, {"trace_decay": 0.5, "record": "w,trace"}),
    "cartpole": ("cartpole", None, {"record": "w"}),
    "shop": (Shop, Earner, {"price": 4}),
    "shy": (Shop, Shy, {}),
    "lines": (Lines, Steady, {}),
    "lines, classical": (Lines, Shy, {}),
    "few lines": (FewLines, None, {}),
    "wanderer": ("gosavi-1", Wanderer, {}),
    "slow": ("lqr", Slow, {}),
}
ROUNDED = {
    "linear softmax": (Swing(), None, {"record": "w"}),
    "linear Gaussian": (Swing(continuous=True), None, {"record": "w"}),
    "tabular Gaussian": (Dial, None, {}),
}
"""These actors have since been merged with others, which add in another order."""
RUNS = EXACT | ROUNDED
