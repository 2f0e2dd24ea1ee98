import functools
import math
import re

import numpy as np
import pytest
from stand_in import StandIn

import fastac
from fastac.compiler.cuda import cards
from fastac.models.readers.arrays import from_arrays

simulate = functools.partial(fastac.simulate, threads=1)
pytestmark = pytest.mark.filterwarnings("ignore::fastac.UnsettledWarning")


class Lamp(fastac.Model):
    """On for 1 and off for 10: exactly, or on average. It earns while it is on."""

    states, actions = fastac.Discrete(2), fastac.Discrete(1)
    fixed: bool = False
    on, switched, begun = fastac.TimeAverage(), fastac.Count(), fastac.Count()

    def reset(self, rng):
        self.begun.add()
        return 1

    def step(self, on, action, rng):
        elapsed = (1.0 if on == 1 else 10.0) * (1.0 if self.fixed else rng.exponential(1.0))
        self.on.set(on)
        self.switched.add()
        return 1 - on, on * elapsed, elapsed, on == 0


@pytest.mark.parametrize("start", [0, 0.5])
def test_steps_of_random_length_are_cut_at_the_warm_up_and_the_end(start):
    found = simulate(Lamp, until=5, warm_up=start, replicas=3000)
    truth = 1 / 11 + (math.exp(-1.1 * start) - math.exp(-5.5)) / 1.21 / (5 - start)
    assert all(found[n].low < truth < found[n].high < 1.15 * truth for n in ("on", "reward_rate"))
    assert all(own.observed.weight == pytest.approx(5 - start) for own in found.values())


@pytest.mark.parametrize(
    ("start", "end", "totals"),
    [(0.25, 22.5, [2.25, 4, 2, 2]), (11, 22, [1, 2, 1, 1]), (0, 21, [2, 4, 2, 1])],
)
def test_a_step_that_is_cut_counts_where_it_began(start, end, totals):
    found = simulate(Lamp, fixed=True, until=end, warm_up=start, replicas=1)
    names = "reward_rate", "switched", "begun", "episodes"
    assert [found[name].count for name in names] == pytest.approx(totals)
    assert found["on"].mean == pytest.approx(totals[0] / (end - start))


def test_a_table_with_times_is_cut_too():
    mdp = from_arrays(np.ones((1, 1, 1)), np.full((1, 1), 6.0), time=np.full((1, 1), 3.0))
    found = simulate(mdp, until=4.5, warm_up=0.25, replicas=1)
    assert found.reward_rate.count == pytest.approx(8.5)


@pytest.mark.parametrize("replicas", [1, 16])
def test_a_system_that_runs_dry_warns(replicas):
    class Dry(fastac.EventModel):
        came, inside = fastac.Count(), fastac.TimeAverage()

        def start(self, rng):
            self.schedule(self.arrival, 1)

        @fastac.event
        def arrival(self, rng):
            self.came.add()
            self.inside.set(rng.random() * (self.now() < 700))
            if self.now() < 700:
                self.schedule(self.arrival, rng.exponential(1.0))

    found = simulate(Dry, until=1000, replicas=replicas)
    assert re.search(r"up to time 7[01]\d, and then stays at 0", found.warning)
    assert simulate(Dry, until=700, replicas=replicas).settled


def test_cut_steps_have_the_same_bits_on_each_back_end(monkeypatch):
    monkeypatch.setattr(cards, "first", functools.cache(StandIn))
    first, *others = (
        simulate(Lamp, until=300, warm_up=7, replicas=5, backend=backend).as_json()
        for backend in ("cpu", "python", "cuda")
    )
    assert others == [first] * 2


def test_a_steady_system_of_long_steps_is_settled():
    found = simulate(Lamp, until=110, warm_up=100, replicas=3000)
    assert found.settled and not found.changes


@pytest.mark.parametrize("end", [50, 1000])
def test_steps_of_length_one_count_alike_in_every_slice(end):
    class Ticks(fastac.Model):
        states = actions = fastac.Discrete(1)
        ticks = fastac.Count()

        def reset(self, rng):
            return 0

        def step(self, state, action, rng):
            self.ticks.add()
            return 0, 2.0, True

    found = simulate(Ticks, until=end, warm_up=3, replicas=2)
    assert [own.mean for own in found.values()] == [1, 2, 1] and not found.changes
    assert np.array_equal(*found.run.slices("ticks"))


class Bell(fastac.EventModel):
    """It rings at times 1, 2, 3 and so on, with a random loudness."""

    loudness = fastac.Tally()

    def start(self, rng):
        self.schedule(self.ring, 1.0)

    @fastac.event
    def ring(self, rng):
        self.loudness.add(rng.random())
        self.schedule(self.ring, 1.0)


def test_an_event_at_the_end_is_left_out_and_a_later_end_only_goes_on():
    def heard(**span):
        found = simulate(Bell, replicas=1, backend="python", **span)["loudness"]
        return found.count, found.count * found.mean

    early, late, whole = heard(until=3), heard(warm_up=3, until=7), heard(until=7)
    assert (early[0], late[0], whole[0]) == (2, 4, 6)
    assert early[1] + late[1] == pytest.approx(whole[1])
