import random

import numpy as np
import simpy

RATES = (0.6, 0.4, 1.5, 2.6, 2.2, 2.8, 1.8, 1.0)


def call_centre(until, staff=10, seed=1):
    """data/call_centre.py in SimPy: the mean wait, its 95th percentile, and hang-ups a minute."""
    env, rng, waits, lost = simpy.Environment(), random.Random(seed), [], []
    agents = simpy.Resource(env, staff)

    def calls():
        while True:
            yield env.timeout(rng.expovariate(max(RATES)))
            if rng.random() * max(RATES) < RATES[int(env.now // 180) % len(RATES)]:
                env.process(caller(env.now))

    def caller(arrived):
        with agents.request() as turn:
            served = turn in (yield turn | env.timeout(rng.expovariate(1 / 3.0)))
            (waits if served else lost).append(env.now - arrived)
            if served:
                yield env.timeout(rng.lognormvariate(1.25, 0.5))

    env.process(calls())
    env.run(until)
    return np.mean(waits), np.quantile(waits, 0.95), len(lost) / until
