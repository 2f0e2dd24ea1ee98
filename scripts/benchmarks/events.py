"""Learning on `admission` beside SimPy merely simulating the same queue, one thread each.

SimPy admits while fewer than the optimal number are present. "SimPy" has a Resource and a process
for each customer, as its manual does. "lean" has only counters and a callback on each timeout.
fastac's time is that of a whole `fastac.run` with default settings, once compiled.
"""

import random
from functools import partial

import simpy
from plain_models import Desk
from workloads import best_of

import fastac
from fastac.models.admission import Admission

ARRIVALS, DECISIONS = 50_000, 10**7


def with_processes(servers: int, threshold: int) -> None:
    env, draw = simpy.Environment(), random.Random(0).expovariate
    desk = simpy.Resource(env, servers)

    def customer():
        with desk.request() as turn:
            yield turn
            yield env.timeout(draw(1.25))

    def arrivals():
        for _ in range(ARRIVALS):
            yield env.timeout(draw(servers))
            if desk.count + len(desk.queue) < threshold:
                env.process(customer())

    env.run(env.process(arrivals()))


def with_callbacks(servers: int, threshold: int) -> None:
    env, draw, present = simpy.Environment(), random.Random(0).expovariate, 0

    def depart(event):
        nonlocal present
        present -= 1
        if present >= servers:
            env.timeout(draw(1.25)).callbacks.append(depart)

    def arrivals():
        nonlocal present
        for _ in range(ARRIVALS):
            yield env.timeout(draw(servers))
            if present < threshold:
                present += 1
                if present <= servers:
                    env.timeout(draw(1.25)).callbacks.append(depart)

    env.run(env.process(arrivals()))


def queue(servers: int) -> Admission:
    return Admission(servers=servers, arrival_rate=servers, capacity=max(20, 2 * servers))


def main() -> None:
    print("Nanoseconds an arrival, and SimPy's time over fastac's.")
    print(f"{'model':12}{'servers':>8}{'replicas':>9}{'fastac':>8}", end="")
    print(f"{'SimPy':>8}{'ratio':>7}{'lean':>7}{'ratio':>7}")
    cases = [(queue(1), 1, 16), (queue(1), 1, 1), (Desk(), 1, 1)]
    cases += [(queue(4), 4, 16), (queue(100), 100, 1)]
    for model, servers, replicas in cases:
        threshold = int((fastac.solve(queue(servers)).policy == "admit").sum())
        run = partial(fastac.run, model, replicas=replicas, threads=1)
        run(steps=1)
        ours = best_of(partial(run, steps=DECISIONS // replicas)) / DECISIONS * 1e9
        print(f"{model.name:12}{servers:8}{replicas:9}{ours:8.1f}", end=" ")
        for peer in (with_processes, with_callbacks):
            theirs = best_of(partial(peer, servers, threshold)) / ARRIVALS * 1e9
            print(f"{theirs:7.0f}{theirs / ours:7.0f}", end="")
        print(flush=True)


if __name__ == "__main__":
    main()
