"""Models with processes against the formulas of queueing theory."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from timed_runs import simulate

import fastac

ROOT = Path(__file__).parents[3]
CallCentre = runpy.run_path(str(ROOT / "data" / "call_centre.py"))["CallCentre"]


def long_run(model, until=2e5):
    return simulate(model, until, warm_up=200, replicas=16)


def assert_near(observed, exact, within=0.01):
    """Inside four standard errors, which are themselves small."""
    error = stats.sem(observed.mean)
    assert abs(observed.mean.mean() - exact) < 4 * error and error < within * exact


class Erlang(fastac.EventModel):
    servers: int = 3
    rate: float = 2.4
    impatience: float = 0.0
    desk = fastac.Resource(servers)
    present = fastac.TimeAverage()

    def start(self, rng):
        self.spawn(self.source)

    @fastac.process
    def source(self, rng):
        while True:
            yield self.timeout(rng.exponential(1 / self.rate))
            self.spawn(self.customer)

    @fastac.process
    def customer(self, rng):
        self.present.add(1)
        if (yield self.desk.request(patience=rng.exponential(1 / self.impatience))):
            yield self.timeout(rng.exponential())
            self.desk.release()
        self.present.add(-1)

    def chances(self):
        n = np.arange(1, 400)
        leaving = np.minimum(n, self.servers) + self.impatience * np.maximum(n - self.servers, 0)
        weights = np.r_[1, np.cumprod(self.rate / leaving)]
        return weights / weights.sum()


def test_m_m_c_with_the_quantiles_of_its_wait():
    found, delayed = long_run(Erlang(), 1e6), Erlang().chances()[3:].sum()
    assert_near(found["desk.wait"], delayed / 0.6)
    assert_near(found["desk.waiting"], 2.4 * delayed / 0.6)
    assert_near(found["desk.busy"], 2.4)
    assert_near(found["present"], 2.4 + 2.4 * delayed / 0.6)
    waits = found["desk.wait"].pooled()
    assert waits.quantile(0.99 - delayed) == 0 and found["desk.busy"].highest.max() == 3
    for q in (0.75, 0.9, 0.95, 0.99):
        assert waits.quantile(q) == pytest.approx(np.log(delayed / (1 - q)) / 0.6, rel=0.01)


def test_erlang_a():
    model = Erlang(servers=5, rate=5.5, impatience=0.4)
    found, queue = long_run(model, 5e4), model.chances() @ np.maximum(np.arange(400) - 5, 0)
    assert_near(found["desk.waiting"], queue)
    assert_near(found["desk.gave_up"], 0.4 * queue)
    assert_near(found["desk.busy"], 5.5 - 0.4 * queue)


class Classes(fastac.EventModel):
    """Three priorities, with gamma service. An ousted job keeps its work and its place."""

    preemptive: bool = False
    rates, means = (0.2, 0.3, 0.1), (0.5, 1.0, 3.0)
    server = fastac.Resource(1, preemptive)
    stay = tuple(fastac.Tally() for _ in rates)

    def start(self, rng):
        for kind in range(3):
            self.spawn(self.source, kind)

    @fastac.process
    def source(self, kind, rng):
        while True:
            yield self.timeout(rng.exponential(1 / self.rates[kind]))
            self.spawn(self.job, kind, rng.gamma(2.0, self.means[kind] / 2))

    @fastac.process
    def job(self, kind, work, rng):
        arrived = self.now()
        while work > 0:
            began = None
            try:
                with self.server.request(priority=kind + self.preemptive * arrived / 1e9) as turn:
                    yield turn
                    began = self.now()
                    yield self.timeout(work)
                    work = 0
            except fastac.Interrupt:
                work -= 0 if began is None else self.now() - began
        self.stay[kind].add(self.now() - arrived)


@pytest.mark.parametrize("preemptive", [False, True])
def test_m_g_1_with_priorities(preemptive):
    found, rates, means = (
        long_run(Classes(preemptive=preemptive)),
        Classes.rates,
        np.array(Classes.means),
    )
    above = np.r_[0, np.cumsum(rates * means)]
    residual = np.cumsum(1.5 * means**2 * rates / 2)
    queue = (residual if preemptive else residual[-1]) / (1 - above[:-1]) / (1 - above[1:])
    exact = queue + (means / (1 - above[:-1]) if preemptive else means)
    for kind in range(3):
        assert_near(found[f"stay.{kind}"], exact[kind])
    assert_near(found["server.busy"], above[-1])


class Workshop(fastac.EventModel):
    """Machines break, and their repair pre-empts the other jobs of the one who mends them."""

    mender = fastac.Resource(1, preemptive=True)
    down, job_time = fastac.TimeAverage(), fastac.Tally()

    def start(self, rng):
        self.spawn(self.other_jobs)
        for _ in range(4):
            self.spawn(self.machine)

    @fastac.process
    def machine(self, rng):
        while True:
            yield self.timeout(rng.exponential(10.0))
            self.down.add(1)
            yield from self.work(1, rng.exponential(1.0))
            self.down.add(-1)

    @fastac.process
    def other_jobs(self, rng):
        while True:
            self.job_time.add((yield from self.work(2, 3.0)))

    def work(self, priority, left):
        asked = self.now()
        while left > 0:
            yield self.mender.request(priority)
            began = self.now()
            try:
                yield self.timeout(left)
                self.mender.release()
                break
            except fastac.Interrupt:
                left -= self.now() - began
        return self.now() - asked


def test_preemptive_repair():
    found, weights = long_run(Workshop), np.cumprod([1, 0.4, 0.3, 0.2, 0.1])
    assert_near(found["down"], weights @ np.arange(5) / weights.sum())
    assert_near(found["job_time"], 3.0 * weights.sum())
    assert (found["mender.busy"].mean == pytest.approx(1)) and found["job_time"].lowest.min() > 2.99


class Jackson(fastac.EventModel):
    servers: tuple = (2, 1, 3)
    means = (1.0, 0.6, 2.0)
    routing = np.array([[0, 0.5, 0.3, 0.2], [0.2, 0, 0.5, 0.3], [0.1, 0.3, 0, 0.6]])
    stations = tuple(fastac.Resource(n) for n in servers)
    stay = fastac.Tally()

    def start(self, rng):
        self.schedule(self.arrival, 0)

    @fastac.event
    def arrival(self, rng):
        self.spawn(self.customer)
        self.schedule(self.arrival, rng.exponential(1.0))

    @fastac.process
    def customer(self, rng):
        arrived, at = self.now(), 0
        while at < 3:
            station = self.stations[at]
            yield station.request()
            yield self.timeout(rng.exponential(self.means[at]))
            station.release()
            at = rng.choice(4, self.routing[at])
        self.stay.add(self.now() - arrived)


@pytest.mark.parametrize("servers", [(2, 1, 3), (3, 2, 2)])
def test_a_jackson_network(servers):
    found = long_run(Jackson(servers=servers), 1e5)
    loads = np.linalg.solve(np.eye(3) - Jackson.routing[:, :3].T, [1, 0, 0]) * Jackson.means
    present = [
        Erlang(servers=n, rate=a).chances() @ np.arange(400)
        for n, a in zip(servers, loads, strict=True)
    ]
    assert_near(found["stay"], sum(present))
    for i, load in enumerate(loads):
        assert_near(found[f"stations.{i}.busy"], load)
        assert_near(found[f"stations.{i}.waiting"], present[i] - load, 0.02)


def test_the_call_centre_is_simpys_and_no_longer():
    ours, theirs = (
        ROOT / "data" / "call_centre.py",
        ROOT / "scripts/benchmarks/simpy_call_centre.py",
    )
    assert len(ours.read_text().splitlines()) <= len(theirs.read_text().splitlines())
    found, peer = (
        simulate(CallCentre, 14400, replicas=64),
        runpy.run_path(str(theirs))["call_centre"],
    )
    wait, expected = found["agents.wait"], np.mean([peer(14400, seed=i) for i in range(4)], axis=0)
    for each, mean in zip(
        (wait.mean, wait.quantile(0.95), found["agents.gave_up"].mean), expected, strict=True
    ):
        assert abs(each.mean() - mean) < 4 * each.std() / 2 < 0.15 * mean


class Events(fastac.EventModel):
    """A queue in events alone, with or without streams."""

    servers: int = 10
    named: bool = True
    arrivals, services = fastac.Stream(), fastac.Stream()
    present, busy = fastac.TimeAverage(), fastac.Array(integer=True)

    def start(self, rng):
        self.schedule(self.arrival, 0)

    @fastac.event
    def arrival(self, rng):
        self.schedule(self.arrival, (self.arrivals if self.named else rng).exponential(1 / 9))
        self.change(1, rng)

    @fastac.event
    def departure(self, rng):
        self.busy -= 1
        self.change(-1, rng)

    def change(self, by, rng):
        self.present.add(by)
        if self.busy < min(self.present.value, self.servers):
            self.busy += 1
            self.schedule(self.departure, (self.services if self.named else rng).exponential())


@pytest.mark.parametrize(
    ("model", "name", "low", "high"),
    [
        (lambda n: Erlang(servers=n, rate=9), "desk.wait", 0.8, 1),
        (lambda n: CallCentre(staff=n), "agents.wait", 0.9, 1),
        (lambda n: Events(servers=n), "present", 0.8, 1),
        (lambda n: Events(servers=n, named=False), "present", -0.4, 0.4),
    ],
)
def test_ten_and_eleven_servers_meet_the_same_customers(model, name, low, high):
    ten, eleven = (simulate(model(n), 1440, replicas=128)[name] for n in (10, 11))
    assert low < np.corrcoef(ten.mean, eleven.mean)[0, 1] < high
