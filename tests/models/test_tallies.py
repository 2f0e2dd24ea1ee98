"""Statistics and streams in a plain Model, against NumPy and SciPy."""

import numpy as np
import pytest
from running import WAYS, simulation
from scipy import stats
from timed_runs import Idle, statistics

import fastac
from fastac.analysis.gauges import stored_statistics

N = 3000
RANDOM = np.random.default_rng(0)
SAMPLES = {
    "both signs": RANDOM.normal(0.5, 2, N),
    "tiny": RANDOM.exponential(1e-200, N),
    "huge": -RANDOM.lognormal(200, 3, N),
    "zeros": RANDOM.exponential(size=N) * (RANDOM.random(N) < 0.6),
    "outliers": np.r_[1e140, -1e90, RANDOM.uniform(1, 2, N - 3), 1e-300],
    "residues": np.r_[2.0 ** -RANDOM.integers(40, 60, N // 3), RANDOM.exponential(100, N - N // 3)],
    "offset": 1e9 + RANDOM.random(N),
    "whole": RANDOM.integers(-20, 100, N) * 1.0,
    "too wide": RANDOM.lognormal(0, 30, N),
}
SHARES = np.linspace(0, 1, 41)


class Reader(fastac.Model):
    states, actions, default_discount = fastac.Discrete(1), fastac.Discrete(1), 0.5
    data = np.array([*SAMPLES.values()])
    seen = tuple(fastac.Tally() for _ in SAMPLES)
    some = (fastac.Tally(), fastac.Tally())

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        for i, tally in enumerate(self.seen):
            tally.add(self.data[i, self.k - 1])
        self.some[rng.integers(2)].add(self.data[0, self.k - 1])
        return 0, 0.0, False


@pytest.fixture(scope="module")
def read():
    (run := simulation(Reader, Idle, 4)).advance(N)
    assert run.lanes == 4
    return statistics(run)


@pytest.mark.parametrize("name", [*SAMPLES][:-1])
def test_a_tally_of_any_sign_and_scale(name, read):
    tally, values = read[f"seen.{[*SAMPLES].index(name)}"], SAMPLES[name]
    assert (tally.weight == N).all() and (tally.lowest == values.min()).all()
    assert tally.mean == pytest.approx(values.mean(), rel=1e-10, abs=0)
    assert tally.std == pytest.approx(values.std(ddof=1), rel=1e-6, abs=0)
    found = [tally.quantile(q)[0] for q in SHARES]
    exact = np.quantile(values, SHARES, method="inverted_cdf")
    assert found == pytest.approx(exact, rel=0.008 * (name != "whole"), abs=0)


def test_past_its_range_a_quantile_is_unknown_and_never_wrong(read):
    found = np.array([read[f"seen.{len(SAMPLES) - 1}"].pooled().quantile(q)[0] for q in SHARES])
    exact, known = np.quantile(SAMPLES["too wide"], SHARES, method="inverted_cdf"), found == found
    assert found[known] == pytest.approx(exact[known], rel=0.008, abs=0)
    assert known[exact > exact.max() / 2.0**64].all() and not known.all()


def test_replicas_pool_to_all_that_they_saw(read):
    a, b = read["some.0"].pooled(), read["some.1"].pooled()
    assert len({*read["some.0"].weight}) > 1 and a.weight + b.weight == 4 * N
    between = a.weight * b.weight / (4 * N) * (a.mean - b.mean) ** 2
    assert a.squares + b.squares + between == pytest.approx(4 * N * SAMPLES["both signs"].var())


class Shelf(fastac.Model):
    """A step takes 1 or 2 units of time, and an episode four steps."""

    states, actions, default_discount = fastac.Discrete(5), fastac.Discrete(2), 0.5
    stock, sales = fastac.TimeAverage(10), fastac.Count()
    demand = fastac.Stream()
    first = fastac.Array({"episode": 8})

    def reset(self, rng):
        self.first[self.k // 4 % 8] = self.demand.random()
        return 0

    def step(self, day, action, rng):
        self.stock.add(-day)
        self.sales.add(day)
        for _ in range(action):
            self.demand.normal()
        return day + 1, 0.0, 1.0 + day % 2, day == 3


@pytest.mark.parametrize("way", WAYS)
def test_averages_and_counts_outlast_episodes(way):
    (run := simulation(Shelf, Idle, 4, **WAYS[way])).advance(12)
    stock, sales = statistics(run)["stock"], statistics(run)["sales"]
    assert (stock.mean == (10 + 2 * 9 + 7 + 2 * 4) / 6).all() and (stock.weight == 18).all()
    assert (stock.lowest == 4).all() and (stock.highest == 10).all()
    assert (sales.total == 18).all() and (sales.mean == 1).all()


def test_a_trace_holds_them_and_a_stream_ignores_the_policy():
    runs = [fastac.run(Shelf, who, steps=28, replicas=4, restart=0) for who in (Idle, "q-learning")]
    assert (stored_statistics(runs[0])["sales"].total == 42).all()
    first, other = (run.final("first") for run in runs)
    assert (first == other).all() and len({*first.flat}) == first.size


class Draws(fastac.Model):
    states, actions, default_discount = fastac.Discrete(1), fastac.Discrete(1), 0.5
    rates = (2.0, 0.0, 0.5)
    stream, gaps, calm = fastac.Stream(), fastac.Tally(), fastac.Tally()
    time, arrivals = fastac.Array(), fastac.Array({"half period": 6})

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        self.gaps.add(self.stream.exponential())
        self.time += self.stream.interarrival(self.rates, self.time, 0.25)
        self.arrivals[int(8 * self.time) % 6] += 1
        self.calm.add(rng.interarrival((1e-9, 3e-9), 0.5))
        return 0, 0.0, False


def test_the_laws_of_a_streams_exponentials_and_of_arrivals_at_a_varying_rate():
    (run := simulation(Draws, Idle, 16)).advance(300_000)
    gaps, n = statistics(run)["gaps"].pooled(), 16 * 300_000
    edges = np.array([2.0**-8, 0.125, 0.5, 1, 2, 4, 6, 7.5, 8, 10])
    counts = np.bincount(np.searchsorted(edges, gaps.values), gaps.counts[0])
    assert stats.chisquare(counts, -n * np.diff(np.exp(-np.r_[0, edges, np.inf]))).pvalue > 0.01
    expected = np.repeat(Draws.rates, 2) * run["model.time"].sum() / 6
    assert run["model.arrivals"].sum(axis=0) == pytest.approx(expected, rel=0.005)
    assert statistics(run)["calm"].mean.mean() == pytest.approx(5e8, rel=0.002)


def test_a_value_that_is_not_finite_names_the_line():
    class Broken(Shelf):
        def step(self, day, action, rng):
            self.sales.add(1.0 / day)
            return day, 0.0, False

    with pytest.raises(fastac.RunError, match=r"sales was given inf.*Broken.step \(.*, line \d+"):
        fastac.run(Broken, steps=2, backend="python")
