"""Systems whose long-run statistics have formulas, or whose way of not settling is known."""

import math

import numpy as np
from scipy import stats

import fastac


class Station(fastac.EventModel):
    """Poisson arrivals at a rate that may follow a sine. A `spread` of 0 makes service exponential,
    and any other lognormal; customers give up at the rate `impatience`."""

    servers: int = 1
    load: float = 0.8
    spread: float = 0.0
    impatience: float = 0.0
    swing: float = 0.0
    period: float = 100.0
    crowd: int = 0
    max_processes = 600
    desk = fastac.Resource(servers)

    def start(self, rng):
        self.spawn(self.source)
        for _ in range(self.crowd):
            self.spawn(self.customer)

    @fastac.process
    def source(self, rng):
        while True:
            yield self.timeout(rng.exponential(1 / (self.load * self.servers * (1 + self.swing))))
            wave = self.swing * math.sin(2 * math.pi * self.now() / self.period)
            if rng.random() * (1 + self.swing) < 1 + wave:
                self.spawn(self.customer)

    @fastac.process
    def customer(self, rng):
        patience = rng.exponential(1 / self.impatience) if self.impatience > 0 else math.inf
        if (yield self.desk.request(patience=patience)):
            work = rng.lognormal(-(self.spread**2) / 2, self.spread)
            yield self.timeout(work if self.spread > 0 else rng.exponential(1.0))
            self.desk.release()


def truths(model):
    """By (statistic, quantile or None)."""
    c, rate = model.servers, model.load * model.servers
    if model.spread:  # Pollaczek and Khinchine
        wait = rate * math.exp(model.spread**2) / (2 * (1 - rate))
        return {("desk.wait", None): wait, ("desk.busy", None): rate}
    n = np.arange(3000)
    queue = np.maximum(n - c, 0)
    chances = np.r_[1, np.cumprod(rate / (np.minimum(n, c) + model.impatience * queue)[1:])]
    chances /= chances.sum()
    found = {("desk.waiting", None): chances @ queue, ("desk.busy", None): chances @ (n - queue)}
    if model.impatience:
        return found | {("desk.gave_up", None): model.impatience * chances @ queue}
    delayed = chances[c:].sum()
    found["desk.wait", None] = delayed / (c - rate)
    quantiles = (q for q in (0.5, 0.95, 0.99) if delayed > 1 - q)
    return found | {("desk.wait", q): math.log(delayed / (1 - q)) / (c - rate) for q in quantiles}


class Drift(fastac.Model):
    """An autoregression with unit shocks, which is also its reward."""

    memory: float = 0.9
    first: float = 0.0
    states, actions = fastac.Box(-1, 1, strict=False), fastac.Discrete(1)
    level = fastac.Tally()

    def reset(self, rng):
        return self.first

    def step(self, x, action, rng):
        self.level.add(x)
        return self.memory * x + rng.normal(), x, False

    def truths(self):
        law = stats.norm(0, (1 - self.memory**2) ** -0.5)
        return {("reward_rate", None): 0.0} | {("level", q): law.ppf(q) for q in (0.05, 0.5, 0.95)}


class Workshop(fastac.EventModel):
    """Machines that fail, and one mechanic. All begin in working order."""

    machines: int = 20
    life: float = 15.0
    down = fastac.TimeAverage()
    failures = fastac.Count()

    def start(self, rng):
        for _ in range(self.machines):
            self.schedule(self.failure, rng.exponential(self.life))

    @fastac.event
    def failure(self, rng):
        self.failures.add()
        self.down.add(1)
        self.schedule(self.repair, rng.exponential(1.0), when=self.down.value == 1)

    @fastac.event
    def repair(self, rng):
        self.down.add(-1)
        self.schedule(self.failure, rng.exponential(self.life))
        self.schedule(self.repair, rng.exponential(1.0), when=self.down.value > 0)

    def truths(self):
        down = np.arange(self.machines + 1)
        chances = np.r_[1, np.cumprod((self.machines - down[:-1]) / self.life)]
        chances /= chances.sum()
        return {("down", None): chances @ down, ("failures", None): 1 - chances[0]}
