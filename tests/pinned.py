"""A run for each learner, kind of model and criterion, and hashes of each one's whole final state.

`python tests/pinned.py` writes the hashes anew. Do that only for a change that the changelog names.
"""

import hashlib
import json
import math
from pathlib import Path

import numpy as np

import fastac

FILE = Path(__file__).parent / "data" / "pinned.json"
RELEASED = FILE.with_name("pinned-settings.json")
DATA = Path(__file__).parents[1] / "data"


def ragged(timed=False, ends=False):
    """Pairs with different numbers of outcomes, and some unavailable actions."""
    rows = [
        (s, a, (s * 7 + a * 3 + j * j) % 9, 1 / n, (s * 5 + a * 11 + j) % 7 - 2.5, 0.5 + j % 3)
        for s in range(9 - ends)
        for a in range(3)
        if (s + a) % 4
        for n in [1 + (s + 2 * a) % 4]
        for j in range(n)
    ]
    names = ("state", "action", "next_state", "probability", "reward", "time")[: 5 + timed]
    columns = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=False))
    return fastac.FiniteMDP.from_transitions(9, 3, **columns)


class Shop(fastac.Model):
    states, actions = fastac.Discrete(11), fastac.Discrete(5)
    default_discount = 0.95

    def reset(self, rng):
        return 0

    def step(self, stock, order, rng):
        stock, sold = min(stock + order, 10), 0
        while sold < stock and rng.random() < 0.7:
            sold += 1
        cost = 1 + order if order > 0 else 0
        return stock - sold, 3.0 * sold - cost - 0.1 * stock, False


class Draws(fastac.Model):
    """Every distribution, on a grid, with random times."""

    states, actions = fastac.MultiDiscrete([3, 4]), fastac.MultiDiscrete([2, 2])
    default_discount = 0.9
    seen, chances, cumulative = (1.0, 2.5, 4.0), (0.2, 0.3, 0.5), (0.0, 0.25, 1.0)

    def reset(self, rng):
        return rng.integers(3), rng.integers(1, 4)

    def step(self, state, action, rng):
        reward = rng.normal(state[0], 2) + rng.lognormal() + rng.weibull(1.5) + rng.uniform(-1, 2)
        reward += rng.gamma(0.5 + action[0]) + rng.triangular(0, 1, 3) + rng.poisson(30 * action[1])
        reward += rng.empirical(self.seen, self.cumulative) + rng.empirical(self.seen)
        following = rng.choice(3, self.chances), min(rng.poisson(1.0 + state[1]), 3)
        return following, reward, rng.exponential(2.0), rng.random() < 0.01


class Swing(fastac.Model):
    """Continuous states and finite actions."""

    states, actions = fastac.Box([-4, -8], [4, 8]), fastac.Discrete(3)
    default_discount, default_time_limit = 0.9, 200

    def reset(self, rng):
        return rng.uniform(-1, 1), 0.0

    def step(self, state, action, rng):
        speed = min(max(state[1] + 0.1 * (action - 1 - math.sin(state[0])), -8.0), 8.0)
        angle = (state[0] + 0.1 * speed + math.pi) % (2 * math.pi) - math.pi
        return (angle, speed), -(angle**2) - math.exp(-abs(speed)), False


class Dial(fastac.Model):
    """Finite states and continuous actions."""

    states, actions = fastac.Discrete(4), fastac.Box(-2, 2)
    default_discount = 0.8

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return rng.integers(4), -abs(action - 0.5 * state), False


class Desk(fastac.EventModel):
    """A heap, priorities, data and cancelled events."""

    states, actions = fastac.Discrete(9), fastac.Discrete(2)
    default_average = True
    present, alarm = fastac.Array(integer=True), fastac.Array()

    def start(self, rng):
        self.schedule(self.arrival, rng.exponential())

    @fastac.event
    def arrival(self, rng):
        self.schedule(self.arrival, rng.exponential())
        self.decide()

    @fastac.event(priority=-1)
    def departure(self, fee: float, rng):
        self.present -= 1
        self.earn(fee)

    @fastac.event
    def inspection(self, fine, rng):
        self.earn(-fine)

    def observe(self):
        return self.present

    def apply(self, action, rng):
        if action == 1 and self.present < 8:
            self.present += 1
            self.schedule(self.departure, rng.gamma(2.0, 2.0), rng.uniform(2, 4))
        elif self.remaining(self.alarm) < 1.0:
            self.cancel(self.alarm)
        else:
            self.alarm = self.schedule(self.inspection, 1.5, self.present)

    def reward_rate(self):
        return -0.2 * self.present


class Optimist(fastac.Learner):
    def declare(self, task):
        axes = {"state": task.model.states.labels, "action": task.model.actions.labels}
        return {"H": fastac.Array(axes, initial=100, record=True, peak=True)}

    def act(self, state, rng):
        return np.argmax(self.H[state])

    def update(self, t, rng):
        target = t.reward + t.discount * max(self.H[t.next_state])
        self.H[t.state, t.action] += 0.1 * (target - self.H[t.state, t.action])


DISCOUNTED, AVERAGE = {"discount": 0.9}, {"average": True}
SMALL_NETWORK = {"width": 16, "rollout": 64, "batch": 64}
TABULAR = ("bounded", "classical", "q-learning", "sarsa")
RUNS = {
    **{f"{n}, printed": ("gosavi-1", n, {"preset": "paper"}) for n in TABULAR},
    **{f"{n}, episodes": (ragged(ends=True), n, DISCOUNTED) for n in (*TABULAR, "eligibility")},
    **{f"{n}, times": (ragged(timed=True), n, DISCOUNTED) for n in TABULAR},
    **{f"{n}, average": (ragged(timed=True), n, AVERAGE) for n in TABULAR[:3]},
    "clipped": ("riverswim", "classical", {"clip": 0.05, "exploration": 0.1}),
    "large": ("garnet", "bounded", {"size": 20_000, "record": "none"}),
    "dense traces": (
        ragged(),
        "eligibility",
        DISCOUNTED | {"trace_decay": 0.5, "initial_spread": 1},
    ),
    "listed traces": (
        "garnet",
        "eligibility",
        {"size": 300, "trace_decay": 0.5, "critic_trace_decay": 0.5},
    ),
    "lqr": ("lqr", None, {"critic_trace_decay": 0.5, "restart": 0.01}),
    "lqr, no critic": ("lqr", None, {"boxes": 0}),
    "cartpole": ("cartpole", None, {}),
    "admission": ("admission", None, {}),
    "admission, heap": ("admission", None, DISCOUNTED | {"servers": 18, "service": "lognormal"}),
    "maintenance": ("maintenance", None, DISCOUNTED),
    "shop": (Shop, None, {}),
    "draws": (Draws, "q-learning", {}),
    "swing": (Swing, "eligibility", {}),
    "dial": (Dial, None, {}),
    "car": (DATA / "mountain_car.py", None, {}),
    "desk": (Desk, None, {}),
    "optimist": ("forest", Optimist, {"restart": 0.01}),
    "wider gap": ("gosavi-2", DATA / "wider_gap.py", AVERAGE),
}


TODAY = {
    **{f"{n}, by default": (ragged(timed=True), n, DISCOUNTED) for n in TABULAR},
    **{f"{n}, average by default": (ragged(timed=True), n, AVERAGE) for n in TABULAR},
    "admission by default": ("admission", None, {}),
    "neural, masked": (ragged(timed=True), "neural", AVERAGE | SMALL_NETWORK),
    "neural, continuous": ("cartpole", "neural", SMALL_NETWORK),
}
"""The other runs have the settings that 0.1.0 gave them, and the bits that it gave."""


def run(name, steps=3000, replicas=4, **options):
    model, learner, own = (RUNS | TODAY)[name]
    own = own if name in TODAY else json.loads(RELEASED.read_text())[name] | own
    return fastac.run(model, learner, steps=steps, replicas=replicas, seed=7, **own | options)


def hashes(trace):
    paths = [p for p in trace.state_layout if "frozen" not in p and p != "return_so_far"]
    arrays = trace.checkpoint(paths)[2] | {"episode_length": trace.episode_length[:]}
    return {
        path: hashlib.sha256(a.tobytes()).hexdigest()[:12] for path, a in sorted(arrays.items())
    }


if __name__ == "__main__":
    FILE.write_text(
        json.dumps({name: hashes(run(name, threads=1)) for name in RUNS | TODAY}, indent=1)
    )
