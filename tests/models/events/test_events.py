"""The event calendar against SimPy, accrual against closed forms, and each way to go wrong."""

import math

import numpy as np
import pytest
import simpy

import fastac
from fastac import Array, Discrete, EventModel, event
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation
from fastac.errors import InputError, RunError
from fastac.kernels.primitives import where

LOGGED, PENS = 3000, 400


class First(fastac.Learner):
    """Always takes the first action, and keeps what it was last told."""

    def declare(self, task):
        return {"reward": Array(), "elapsed": Array()}

    def act(self, state, rng):
        return 0

    def update(self, t, rng):
        self.reward, self.elapsed = t.reward, t.elapsed


def simulate(model, steps, replicas=1, lanes=1, **options):
    settings = configure(model, First(), **({"discount": 0.5, "restart": 0} | options))
    simulation = Simulation(settings.task, settings.learner, replicas, 3, 1, lanes)
    simulation.advance(steps)
    return simulation


class Scripted(EventModel):
    """Each of some pens holds one ticket. An event follows the next lines of a script.

    A line (pen, delay, urgent) cancels that pen's event and schedules another.
    """

    states = actions = Discrete(1)
    calendar_size: int = 8
    script: np.ndarray = None

    def declare(self, task):
        return {
            "tickets": Array({"pen": PENS}),
            "log": Array({"event": LOGGED + 1, "column": 4}),
            "line": Array(integer=True),
            "seen": Array(integer=True),
            "left": Array(),
            "cancelled": Array(),
        }

    def start(self, rng):
        self.line = rng.integers(1000)
        self.log[LOGGED, 0] = self.line
        for _ in range(2 * self.calendar_size):
            self.follow()

    def follow(self):
        row = self.script[self.line]
        pen, delay, urgent = row[0], row[1], row[2]
        self.line += 1
        self.left = self.remaining(self.tickets[pen])
        self.cancelled += self.cancel(self.tickets[pen])
        delay = where(delay < 0, math.inf, delay / 4)
        self.tickets[pen] = self.schedule(self.usual, delay, pen, when=urgent == 0)
        self.tickets[pen] += self.schedule(self.urgent, delay, pen + 0.5, when=urgent)

    def note(self, data):
        self.follow()
        self.follow()
        for column, value in enumerate((self.now(), 1.0 * data, self.left, self.cancelled)):
            self.log[self.seen, column] = value
        self.seen += 1
        self.decide()

    @event
    def usual(self, pen, rng):
        self.note(pen)

    @event(priority=-1)
    def urgent(self, amount: float, rng):
        self.note(amount)

    def observe(self):
        return 0

    def apply(self, action, rng):
        pass


def by_simpy(script, size, line):
    env, pending, log = simpy.Environment(), {}, []
    lines, counts = iter(script[line:].tolist()), {"left": 0, "cancelled": 0}

    def follow():
        pen, delay, urgent = next(lines)
        old, due = pending.pop(pen, (None, math.inf))
        counts["left"] = due - env.now
        if old:
            old.callbacks.clear()
            counts["cancelled"] += 1
        if delay >= 0:
            new = simpy.Event(env)
            new._ok, new._value = True, pen + 0.5 * urgent
            new.callbacks.append(note)
            env.schedule(new, 1 - urgent, delay / 4)
            pending[pen] = new, env.now + delay / 4

    def note(fired):
        del pending[int(fired.value)]
        follow()
        follow()
        log.append((env.now, fired.value, counts["left"], counts["cancelled"]))

    for _ in range(2 * size):
        follow()
    while len(log) < LOGGED:
        env.step()
    return np.array(log)


@pytest.mark.parametrize(("size", "lanes"), [(8, 1), (8, 4), (17, 1), (18, 1), (18, 4), (PENS, 1)])
@pytest.mark.parametrize("longest", [3, 200])
def test_events_come_in_simpys_order(size, lanes, longest):
    rng, lines = np.random.default_rng(size), 3 * LOGGED
    pens = rng.integers(size, size=lines)
    delays = np.where((pens > 3) & (rng.random(lines) < 0.1), -1, rng.integers(longest, size=lines))
    pens[::2], delays[::2] = rng.integers(size, size=lines // 2), abs(delays[::2])
    script = np.column_stack([pens, delays, rng.random(lines) < 0.3])
    run = simulate(Scripted(calendar_size=size, script=script), LOGGED - 1, 4, lanes)
    for log in run["model.log"]:
        assert np.array_equal(log[:-1], by_simpy(script, size, int(log[-1, 0])))


class Shop(EventModel):
    """Earns at two rates in turn, with a lump between. `trouble` picks a mistake."""

    states, actions = Discrete(2), Discrete(1)
    calendar_size: int = 4
    max_events: int = 10**5
    first: float = 2.0
    second: float = 3.0
    trouble: str = ""

    def declare(self, task):
        return {
            "mistake": TROUBLES.index(self.trouble),
            "rate": Array(initial=5.0),
            "days": Array({"day": 20}, np.arange(20), integer=True),
        }

    def start(self, rng):
        self.earn(1000.0)
        self.days[19] += 1
        self.schedule(self.close, 1.0)
        self.terminate(when=self.mistake == 8 or (self.mistake == 9 and rng.random() < 0.9))

    def apply(self, action, rng):
        self.earn(1.0)
        self.rate = math.nan if self.mistake == 7 else 5.0
        if self.mistake == 1 and self.k == 40:
            self.schedule(self.change, -0.5)
        elif self.mistake == 2:
            self.schedule(self.change, math.nan)
        elif self.mistake == 3:
            self.schedule(self.close, 1e9)
        elif self.mistake == 10:
            self.schedule(self.count, 1.0, 0.5)
        if self.mistake != 4:
            self.schedule(self.change, self.first)

    @event
    def change(self, rng):
        self.earn(7.0)
        self.rate = -2.0
        self.schedule(self.change, self.second, when=self.mistake == 5)
        self.schedule(self.close, self.second, when=self.mistake != 5)

    @event
    def close(self, rng):
        self.terminate(when=self.mistake == 9 and self.now() > 1)
        self.decide()

    @event
    def count(self, number, rng):
        pass

    def reward_rate(self):
        return self.rate

    def observe(self):
        return 2 if self.mistake == 6 else 0


TROUBLES = ["", "negative", "nan", "overflow", "empty", "endless", "state", "rate", "stillborn"]
TROUBLES += ["short-lived", "data"]


@pytest.mark.parametrize("discount", [0.0, 1e-200, 0.5, 0.9, 0.93, 1 - 1e-12])
@pytest.mark.parametrize(("first", "second"), [(2, 3), (0, 1), (2**-20, 2**-10), (1e4, 1)])
def test_accrued_rewards_are_discounted_exactly(discount, first, second):
    def annuity(time):
        return math.expm1(time * math.log(discount)) / math.log(discount) if discount else 0

    exact = 1 + 5 * annuity(first) + discount**first * (7 - 2 * annuity(second))
    run = simulate(Shop(first=first, second=second), 3, discount=discount)
    assert run["learner.reward"][0] == pytest.approx(exact, rel=1e-14)
    assert run["learner.elapsed"][0] == first + second
    assert run["reward"][0] == pytest.approx(3 * exact, rel=1e-14)


def test_the_clock_keeps_its_precision():
    """At time 10**15 a float64 clock moves in steps of 1/8."""
    simulation = simulate(Shop(first=1e9, second=1e9), 500_000)
    parameters = simulation.layout.words.view(np.float64)
    parameters[parameters == 1e9] = 1e-3
    simulation.advance(530_000)
    assert simulation["time"][0] > 0.999e15
    assert simulation["learner.elapsed"][0] == pytest.approx(2e-3, rel=1e-11)


@pytest.mark.parametrize("size", [4, 100])
def test_each_episode_begins_afresh(size):
    run = simulate(Shop(calendar_size=size, trouble="overflow"), 1000, time_limit=3)
    assert run["episodes"][0] == 333
    assert run["time"][0] == 5000
    assert run["model.days"][0].tolist() == [*range(19), 20]


def test_an_episode_that_ends_before_its_first_decision_is_skipped():
    run = simulate(Shop(trouble="short-lived"), 1000)
    assert run["episodes"][0] == 1000
    assert run["time"][0] == 5000


@pytest.mark.parametrize("size", [4, 100])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trouble": "negative"}, r"step 40, the event Shop.change \(test_events.py, line \d+\) "
         "was scheduled with a delay of -0.5"),
        ({"trouble": "nan"}, "step 1, .* with a delay of nan"),
        ({"trouble": "overflow"}, "Shop.change .* on a full calendar.* raise calendar_size"),
        ({"trouble": "empty"}, r"Shop \(test_events.py\) has no event pending at time 1,"),
        ({"trouble": "endless"}, "ran 100,000 events in 300002 units of time and never reached"),
        ({"trouble": "endless", "first": 0, "second": 0}, "events in 0 units of time"),
        ({"first": 0, "second": 0}, "decisions at time 1: its time never advances"),
        ({"trouble": "state"}, r"Shop.observe \(.*\) returned a state of 2; states are whole"),
        ({"trouble": "rate"}, "a reward of nan, from reward_rate or self.earn"),
        ({"trouble": "stillborn"}, "terminates before its first decision"),
        ({"trouble": "data"}, "with data 0.5, not a whole number"),
    ],
)  # fmt: skip
def test_mistakes_are_errors_and_not_hangs(changes, message, size):
    with pytest.raises(RunError, match=message):
        simulate(Shop(calendar_size=size, **changes), 110_000, replicas=20)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"observe": None}, r"needs a method observe\(self\)"),
        ({"now": lambda self: 0}, "Wrong.now hides a method"),
        ({"declare": lambda self, task: {"now": Array()}}, "Wrong.now hides a method"),
        ({"start": lambda self, rng: (yield)}, "has a `yield`, so it would never run"),
        ({"start": lambda self, rng: self.schedule(1.0, self.close)}, "line .* and then a delay"),
        ({"close": lambda self: 0}, r"line \d+\) must take \(self, rng\)"),
        ({"__annotations__": {"calendar_size": int}, "calendar_size": 0}, "must be at least 1"),
    ],
)
def test_a_wrong_interface_is_refused(members, message):
    with pytest.raises(InputError, match=message):
        simulate(type("Wrong", (Shop,), members)(), 1)


class Ticking(fastac.EventModel):
    states, actions = fastac.Discrete(1), fastac.Discrete(2)
    default_average = True

    def start(self, rng):
        self.schedule(self.arrival, rng.exponential())
        self.schedule(self.tick, 1.0)

    @fastac.event
    def arrival(self, rng):
        self.schedule(self.arrival, rng.exponential())
        self.decide()

    @fastac.event
    def tick(self, rng):
        self.schedule(self.tick, 0.5)

    def observe(self):
        return 0

    def apply(self, action, rng):
        pass


@pytest.mark.parametrize("replicas", [2, 3, 7, 17])
def test_a_heap_is_right_in_replicas_that_do_not_fill_the_lanes(replicas):
    options = {"steps": 50, "replicas": replicas, "threads": 1}
    compiled, plain = (fastac.run(Ticking, backend=b, **options) for b in ("cpu", "python"))
    assert np.array_equal(compiled.time[-1], plain.time[-1])
