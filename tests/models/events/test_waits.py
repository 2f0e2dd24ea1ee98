"""SimPy's own spellings, beside SimPy: named events, `|` and `&`, filters and ordered stores."""

from typing import NamedTuple

import numpy as np
import pytest
import simpy
from timed_runs import finished, statistics

import fastac

BACKENDS = ["cpu", "python"]
N = 60
GAP, LONG, SHORT = np.random.default_rng(3).exponential([[1], [6], [2]], (3, N))
COMES = GAP.cumsum()
KIND = np.random.default_rng(4).integers(3, size=N)


class Job(NamedTuple):
    due: int
    number: int


class Each(fastac.EventModel):
    """Process i begins at COMES[i], and notes when it was done and how."""

    log = fastac.Array({"process": N, "what": 2})

    def start(self, rng):
        self.spawn(self.other)
        for i in range(N):
            self.spawn(self.one, i)
        self.spawn(self.sleeper)

    @fastac.process
    def sleeper(self, rng):
        yield self.timeout(np.inf)


def agrees(model, backend, env, one, other):
    log = np.zeros((N, 2))

    def noted(i):
        yield env.timeout(COMES[i])
        how = yield from one(i)
        log[i] = env.now, how

    env.process(other())
    for i in range(N):
        env.process(noted(i))
    env.run(200)
    run = finished(model, 200, backend=backend)
    assert run["model.inner.log"][0] == pytest.approx(log, rel=1e-12)
    return log, statistics(run)


class Cinema(Each):
    counter, sold_out = fastac.Resource(1), tuple(fastac.Signal() for _ in range(3))

    @fastac.process
    def other(self, rng):
        for i in range(12):
            yield self.timeout(7)
            self.sold_out[i % 3].fire()

    @fastac.process
    def friend(self, i, rng):
        yield self.timeout(3 * LONG[i - 1])

    @fastac.process
    def one(self, i, rng):
        yield self.timeout(COMES[i])
        friend, how = self.spawn(self.friend, i), 0
        turn = self.counter.request()
        late = self.timeout(3 * LONG[i])
        result = yield late | turn | self.sold_out[KIND[i]].wait() | friend
        if turn in result:
            yield self.timeout(SHORT[i])
        else:
            how = 1 + (late in result) + 2 * (friend in result)
            turn.cancel()
        self.counter.release(turn)
        self.log[i] = self.now(), how


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_first_of_a_request_a_signal_a_process_and_a_timeout(backend):
    env = simpy.Environment()
    counter, sold_out = simpy.Resource(env, 1), [env.event() for _ in range(3)]

    def other():
        for i in range(12):
            yield env.timeout(7)
            sold_out[i % 3].succeed()
            sold_out[i % 3] = env.event()

    def one(i):
        friend, late = env.timeout(3 * LONG[i - 1]), env.timeout(3 * LONG[i])
        with counter.request() as turn:
            result = yield late | turn | sold_out[KIND[i]] | friend
            if turn in result:
                yield env.timeout(SHORT[i])
                return 0
        return 1 + (late in result) + 2 * (friend in result)

    log, found = agrees(Cinema, backend, env, one, other)
    assert {*log[:, 1]} == {0, 1, 2, 3}
    assert found["counter.gave_up"].total == (log[:, 1] > 0).sum()


class Depot(Each):
    shelf, urgent = fastac.Store(Job, 9), fastac.Store(Job, ordered=True)

    @fastac.process
    def other(self, rng):
        for i in range(N):
            yield self.timeout(GAP[-i])
            self.urgent.put(Job(KIND[-i], -i))
            yield self.shelf.put(Job(KIND[-i], i))

    @fastac.process
    def one(self, i, rng):
        yield self.timeout(COMES[i])
        get = self.shelf.get(lambda job: job.due == KIND[i])
        result = yield get | self.timeout(LONG[i])
        how = result[get].number if get in result else -1
        yield self.timeout(8)
        if job := (yield self.urgent.get(patience=0.5)):
            how += 100 * job.number
        self.log[i] = self.now(), how


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_filter_store_and_a_priority_store(backend):
    env, waits = simpy.Environment(), []
    shelf, urgent = simpy.FilterStore(env, 9), simpy.PriorityStore(env)

    def other():
        for i in range(N):
            yield env.timeout(GAP[-i])
            urgent.put(Job(KIND[-i], -i))
            yield shelf.put(Job(KIND[-i], i))

    def one(i):
        with shelf.get(lambda job: job.due == KIND[i]) as get:
            result = yield get | env.timeout(LONG[i])
        how = result[get].number if get in result else -1
        waits.extend([env.now - COMES[i]] * (get in result))
        yield env.timeout(8)
        with urgent.get() as get:
            result = yield get | env.timeout(0.5)
        return how + (100 * result[get].number if get in result else 0)

    _, found = agrees(Depot, backend, env, one, other)
    assert 20 < found["shelf.wait"].weight == len(waits) < N
    assert found["shelf.wait"].mean == pytest.approx(np.mean(waits))


ROUTES = [[2, 0, 1], [1, 0], [0, 1, 2, 1]]


class JobShop(Each):
    machines, routes = tuple(fastac.Resource(n) for n in (3, 2, 1)), ROUTES

    @fastac.process
    def other(self, rng):
        yield self.timeout(1) | self.timeout(2)

    @fastac.process
    def errand(self, delays, rng):
        for delay in delays:
            yield self.timeout(delay)

    @fastac.process
    def one(self, i, rng):
        yield self.timeout(COMES[i])
        last, between = None, 0.0
        for m in self.routes[KIND[i]]:
            with self.machines[m].request() as turn:
                yield turn
                yield self.timeout(SHORT[i - m])
            if m != 2 and last is not None:
                between += self.now() - last
            last = self.now()
        errands = [self.spawn(self.errand, [SHORT[i - j], GAP[j]]) for j in range(3)]
        a, b = self.spawn(self.errand, [LONG[i], 0.0]), errands[0]
        yield a | b
        yield a & self.timeout(3) & b
        for errand in errands:  # noqa: UP028
            yield errand
        self.log[i] = self.now(), between


@pytest.mark.parametrize("backend", BACKENDS)
def test_routes_of_any_length_lists_and_all_of_several(backend):
    env = simpy.Environment()
    machines = [simpy.Resource(env, n) for n in (3, 2, 1)]

    def one(i):
        last, between = None, 0.0
        for m in ROUTES[KIND[i]]:
            with machines[m].request() as turn:
                yield turn
                yield env.timeout(SHORT[i - m])
            if m != 2 and last is not None:
                between += env.now - last
            last = env.now
        errands, a = [env.timeout(SHORT[i - j] + GAP[j]) for j in range(3)], env.timeout(LONG[i])
        yield a | errands[0]
        yield a & env.timeout(3) & env.all_of(errands)
        return between

    agrees(JobShop, backend, env, one, lambda: (yield env.timeout(1)))


class Saboteur(fastac.Part):
    def strike(self, model, ticket):
        model.interrupt(ticket, 2)


class Struck(fastac.EventModel):
    saboteur, lost, tank = Saboteur(), fastac.Count(), fastac.Level(0.3, 0.03)

    def start(self, rng):
        self.spawn(self.strikes, self.spawn(self.worker))

    @fastac.process
    def strikes(self, worker, rng):
        while True:
            self.tank.put(self.tank.capacity - self.tank.level)
            yield self.timeout(1)
            self.saboteur.strike(self, worker)

    @fastac.process
    def worker(self, rng):
        while True:
            try:
                yield self.timeout(0.25)
                began = self.now()
                yield self.timeout(5)
            except fastac.Interrupt as stop:
                self.lost.add(stop.cause * (self.now() - began))


def test_a_part_may_interrupt_a_variable_may_be_set_late_and_a_level_may_be_topped_up():
    assert 0.03 + (0.3 - 0.03) > 0.3
    found = statistics(finished(Struck, 10.5))
    assert found["lost"].total == 10 * 2 * 0.75 and found["tank.stock"].highest == 0.3


class Sorter(fastac.EventModel):
    seen = fastac.Count()

    def start(self, rng):
        self.spawn(self.plain)
        for x in sorted([3, 2]):
            self.spawn(self.given, x, 0.5)

    @fastac.process
    def plain(self, rng):
        yield self.timeout(1)
        self.seen.add(100)

    @fastac.process
    def given(self, x, y, rng):
        yield self.timeout(1)
        self.seen.add(x * y)


@pytest.mark.filterwarnings("ignore::fastac.OneLaneWarning")
def test_a_method_that_leaves_lanes_can_spawn():
    assert statistics(finished(Sorter, 2))["seen"].total == 102.5
