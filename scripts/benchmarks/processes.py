"""Models with processes beside Cimba and SimPy: one replica on one thread, once compiled."""

import runpy
import warnings
from functools import partial
from pathlib import Path

import cimba_peer
from simpy_call_centre import call_centre
from workloads import best_of

import fastac

CallCentre = runpy.run_path(str(Path(__file__).parents[2] / "data/call_centre.py"))["CallCentre"]
OURS, THEIRS = 10**7, 10**6
"""Customers in a run."""


class TwoProcesses(fastac.EventModel):
    queue = fastac.Level()

    def start(self, rng):
        self.spawn(self.arrivals)
        self.spawn(self.server)

    @fastac.process
    def arrivals(self, rng):
        while True:
            yield self.timeout(rng.exponential(1 / 0.75))
            self.queue.put(1)

    @fastac.process
    def server(self, rng):
        while True:
            yield self.queue.get(1)
            yield self.timeout(rng.exponential(1.0))


class Bank(fastac.EventModel):
    servers: int = 2
    service: float = 1.5
    tellers = fastac.Resource(servers)

    def start(self, rng):
        self.spawn(self.source)

    @fastac.process
    def source(self, rng):
        while True:
            yield self.timeout(rng.exponential(1.0))
            self.spawn(self.customer)

    @fastac.process
    def customer(self, rng):
        yield self.tellers.request()
        yield self.timeout(rng.exponential(self.service))
        self.tellers.release()


def answer(model: fastac.EventModel, name: str, until: float) -> float:
    return float(fastac.simulate(model, until=until, warm_up=0, replicas=1, threads=1)[name].mean)


def timed(run, customers: int, rate: float) -> tuple[float, float]:
    """Nanoseconds a customer, and what the run found."""
    with warnings.catch_warnings(action="ignore", category=fastac.UnsettledWarning):
        run(100)  # to compile
    found = []
    return best_of(lambda: found.append(run(customers / rate))) / customers * 1e9, found[0]


def main() -> None:
    def cimba(model):
        return "Cimba", partial(cimba_peer.answer, model)

    cases = [
        (
            "M/M/1, two processes",
            0.75,
            TwoProcesses(),
            "queue.stock",
            *cimba(cimba_peer.TwoProcesses()),
        ),
        ("M/M/2, one each", 1, Bank(), "tellers.wait", *cimba(cimba_peer.bank(2, 1.5))),
        (
            "M/M/100, one each",
            1,
            Bank(servers=100, service=90),
            "tellers.wait",
            *cimba(cimba_peer.bank(100, 90)),
        ),
        (
            "call centre",
            sum(CallCentre.rates) / 8,
            CallCentre(),
            "agents.wait",
            "SimPy",
            lambda until: call_centre(until)[0],
        ),
    ]
    print("Nanoseconds a customer, the peer's time over fastac's, and the mean that each found.")
    print(f"{'model':22}{'fastac':>7}{'peer':>7}{'':>7}{'ratio':>7}{'ours':>8}{'theirs':>8}")
    for title, rate, model, name, peer, run in cases:
        ours, mean = timed(partial(answer, model, name), OURS, rate)
        theirs, other = timed(run, THEIRS // (10 if peer == "SimPy" else 1), rate)
        print(f"{title:22}{ours:7.0f}{peer:>7}{theirs:7.0f}{theirs / ours:7.1f}", end="")
        print(f"{mean:8.3f}{other:8.3f}", flush=True)


if __name__ == "__main__":
    main()
