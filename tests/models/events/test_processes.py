"""What processes can do beyond SimPy's ken: decisions, conditions, parameters and checkpoints."""

import inspect
from typing import NamedTuple

import numpy as np
import pytest
from timed_runs import finished, simulate, statistics
from traces import assert_same, live, wait_for

import fastac
from fastac.analysis.gauges import stored_statistics
from fastac.models.admission import Admission

BACKENDS = ["cpu", "python"]


class Part(NamedTuple):
    made: float
    kind: int
    good: bool


class Door(fastac.EventModel):
    """`admission`, with a process for each customer."""

    states, actions = fastac.Discrete(21), fastac.Discrete(["refuse", "admit"])
    default_average, max_processes = True, 30
    server, stay = fastac.Resource(1), [fastac.Tally() for _ in range(3)]

    def start(self, rng):
        self.spawn(self.source)

    @fastac.process
    def source(self, rng):
        while True:
            yield self.timeout(rng.exponential(1.0))
            self.spawn(self.customer, Part(self.now(), rng.integers(3), True))

    @fastac.process
    def customer(self, part, rng):
        if (yield self.decision()) == 1 and self.observe() < 20:
            self.earn(10)
            with self.server.request() as turn:
                yield turn
                yield self.timeout(rng.exponential(0.8))
            self.stay[part.kind].add(part.good * (self.now() - part.made))

    def observe(self):
        return self.server.count + self.server.queue

    def reward_rate(self):
        return -self.observe()


def threshold(present, rng):
    return int(present < 5)


BEST = 7.243473


def test_a_process_model_is_learned_on():
    trace = fastac.run(Door, steps=5e5, replicas=4, threads=1)
    admitted = np.cumprod(trace.H[-1].argmax(axis=-1), axis=1).sum(axis=1)
    assert (abs(admitted - 5) <= 1).all()
    assert stored_statistics(trace)["server.busy"].weight == pytest.approx(trace.time[-1], rel=0.01)


@pytest.mark.parametrize("model", [Door, Admission])
def test_a_rule_is_played_to_the_very_time(model):
    run = finished(model, 1e5, threshold, replicas=16)
    assert run["time"] == pytest.approx(1e5, rel=1e-12)
    assert run["reward"].mean() / 1e5 == pytest.approx(BEST, rel=0.003)


def test_pauses_and_the_warm_up_change_nothing_that_happens():
    whole, paused = (finished(Door, 3e4, threshold, warm_up=w) for w in (0, 12345.6))
    for path in whole.layout.fields:
        if "._scheduler." in path or "._calendar." in path:
            assert (whole[path] == paused[path]).all(), path
    assert whole["reward"] == pytest.approx(paused["reward"], rel=1e-12)
    assert statistics(paused)["server.busy"].weight == 3e4 - 12345.6


def test_either_back_end_takes_up_the_others_checkpoint(tmp_path):
    fastac.run(Door, steps=40, replicas=2, out=(file := tmp_path / "door.h5"))
    fastac.resume(file, steps=80, model=Door, backend="python")
    assert_same(fastac.resume(file, steps=120, model=Door), fastac.run(Door, steps=120, replicas=2))


def test_killed_with_processes_waiting_it_resumes_to_the_same_bits(tmp_path):
    model, file = tmp_path / "door.py", tmp_path / "door.h5"
    head = "from typing import NamedTuple\nimport fastac\n"
    model.write_text(head + inspect.getsource(Part) + inspect.getsource(Door))
    with live(file, model, "--steps", "1e12", "--replicas", 4, "--threads", 1):
        wait_for(lambda: fastac.open(file).steps_done > 0)
    with fastac.open(file) as killed:
        steps = killed.steps_done
        assert (killed.final("model._scheduler.table.ticket") > 0).sum() > 2 * 4
    with pytest.raises(fastac.Interrupted):
        fastac.resume(file, model=model, threads=1, stopping=lambda: True)
    resumed = fastac.open(file)
    assert resumed.steps_done > steps
    assert_same(resumed, fastac.run(model, steps=resumed.steps_done, replicas=4, threads=1))


class Station(fastac.Part):
    desk, done = fastac.Resource(1), fastac.Array(integer=True)

    def __init__(self, pace):
        self.pace = pace

    def serve(self, model, times=1):
        yield self.desk.request()
        yield model.timeout(times * self.pace)
        self.done += 1
        self.desk.release()


class Plant(fastac.EventModel):
    gate, shelf = fastac.Signal(), fastac.Store(Part, capacity=3)
    stations = (Station(1.0), Station(2.5))
    crew, level = fastac.Resource(0), fastac.Array(integer=True)
    times = fastac.Array({"what": 12})

    def start(self, rng):
        self.schedule(self.rise, 1)
        for i in range(3):
            self.spawn(self.waiter, i)

    @fastac.event
    def rise(self, rng):
        self.level += 1
        self.schedule(self.rise, 1)
        if self.now() == 6:
            self.gate.fire()
            self.shelf.put(Part(0.5, 7, False))
            self.shelf.put((1.5, 8, True))
            self.times[11] = self.shelf.peek(1).kind + self.shelf.take().made
        if self.now() == 20:
            self.crew.resize(2)

    @fastac.process
    def waiter(self, i, rng):
        if (yield self.wait_until(lambda: self.level >= 2, patience=4.5)):
            self.level -= 2
            self.times[i] = self.now()
        if (yield self.gate.wait(patience=2 + i / 2)):
            self.times[3 + i] = self.now()
        yield from self.stations[i > 0].serve(self, times=2)
        self.times[6 + i] = self.now()
        yield self.crew.request()
        self.times[9] += self.now()
        yield self.timeout(1)
        self.crew.release()


@pytest.mark.parametrize("backend", BACKENDS)
def test_conditions_signals_parts_and_a_capacity_that_changes(backend):
    run = finished(Plant, 30, backend=backend)
    assert run["model.inner.times"][0].tolist() == [2, 4, 0, 0, 6, 6, 6, 11, 16, 61, 0, 8.5]
    assert run["model.inner.stations.1.done"] == 2
    assert statistics(run)["stations.1.desk.wait"].mean == 2.5


class Office(fastac.EventModel):
    clerks: int = 2
    floors: int = fastac.parameter(1, "how many there are")
    all_told = clerks + 1
    desk, lift = fastac.Resource(all_told), fastac.Level(init=floors)
    rooms = (desk, *(fastac.Resource(1) for _ in range(clerks)))

    def start(self, rng):
        for _ in range(10):
            self.spawn(self.visitor)

    @fastac.process
    def visitor(self, rng):
        yield self.rooms[0].request()
        yield self.timeout(self.slowest(1.0, 2.0))
        self.desk.release()

    def slowest(self, a, b):
        return sorted([a, b])[-1]


class Annex(Office):
    clerks = 3

    @fastac.process
    def visitor(self, rng):
        yield self.timeout(0.5)
        yield from super().visitor(rng)


@pytest.mark.filterwarnings("ignore::fastac.OneLaneWarning")
def test_a_class_body_follows_the_parameters_and_a_helper_may_leave_lanes():
    found = simulate(Office(clerks=4, floors=7), 1)
    assert found["desk.busy"].mean == 5 and found["lift.stock"].mean == 7
    assert "rooms.4.busy" in found and "rooms.0.busy" not in found
    assert simulate(Annex, 1, backend="python")["desk.busy"].mean == 2


SOURCE = """import fastac
class Edited(fastac.EventModel):
    states, actions, default_discount = fastac.Discrete(1), fastac.Discrete(1), 0.5
    desk = fastac.Resource(1)
    def start(self, rng): self.spawn(self.work)
    def observe(self): return 0
    def pause(self): yield self.timeout(2.0)
    @fastac.process
    def work(self, rng):
        while True:
            yield self.decision()
            yield from self.pause()
"""


@pytest.mark.parametrize(("old", "new", "elapsed"), [("2.0", "3.0", 15), ("rce(1", "rce(2", 10)])
def test_the_cache_and_the_trace_follow_the_users_code(old, new, elapsed, tmp_path):
    (file := tmp_path / "edited.py").write_text(SOURCE)
    options = {"steps": 5, "replicas": 1, "restart": 0}
    assert fastac.run(file, out=tmp_path / "run.h5", **options).time[-1] == 10
    file.write_text(SOURCE.replace(old, new) + "\n")
    assert fastac.run(file, **options).time[-1] == elapsed
    with pytest.raises(fastac.InputError, match="--same-code"):
        fastac.resume(tmp_path / "run.h5", steps=10, model=file)


class Batch(fastac.EventModel):
    jobs, done = fastac.Store(), fastac.Count()

    def start(self, rng):
        self.spawn(self.source)
        self.spawn(self.server)

    @fastac.process
    def source(self, rng):
        for size in (1.0, 2.5):
            self.jobs.put(size)
        yield self.timeout(np.inf)

    @fastac.process
    def server(self, rng):
        while True:
            size = yield self.jobs.get()
            yield self.timeout(size)
            self.done.add(self.now())


def test_a_source_that_sleeps_for_ever_lets_the_model_run_dry():
    found = simulate(Batch, 10, backend="python")
    assert found["done"].total == 4.5 and found["jobs.waiting"].mean == 0.65


class Overtaken(fastac.EventModel):
    """An interrupt comes just after an item is handed over."""

    box, log = fastac.Store(int), fastac.Array({"what": 2})

    def start(self, rng):
        self.spawn(self.giver, self.spawn(self.taker))

    @fastac.process
    def giver(self, taker, rng):
        self.box.put(7)
        yield self.timeout(0)
        self.interrupt(taker, 2.5)

    @fastac.process
    def taker(self, rng):
        try:
            self.log[0] = yield self.box.get()
            yield self.timeout(5)
        except fastac.Interrupt as stop:
            self.log[1] = stop.cause


def test_an_interrupt_never_loses_an_item():
    assert finished(Overtaken, 1, backend="python")["model.inner.log"].tolist() == [[7, 2.5]]


@pytest.mark.parametrize(
    ("actions", "action"),
    [(fastac.MultiDiscrete([3, 4]), (2, 1)), (fastac.Box([0, 0], [5, 5]), (1.5, 0.25))],
)
def test_a_process_gets_the_action_in_its_own_form_after_apply(actions, action):
    class Asking(fastac.EventModel):
        states, default_average, applied = fastac.Discrete(1), True, fastac.Array()

        def start(self, rng):
            self.spawn(self.asker)

        def observe(self):
            return 0

        def apply(self, action, rng):
            self.applied = action[0]

        @fastac.process
        def asker(self, rng):
            while True:
                self.applied = 0
                _, second = yield self.decision()
                self.earn(10 * self.applied + second)
                yield self.timeout(1)

    Asking.actions = actions
    run = finished(Asking, 3, lambda state, rng: action)
    assert run["reward"] == 3 * (10 * action[0] + action[1])


def test_a_model_without_processes_is_free_to_use_their_words():
    class Old(Admission):
        timeout: float = 2.0

        def decision(self):
            return 1

    assert fastac.run(Old, steps=3, replicas=1, backend="python").complete
