"""`admission` and `maintenance` against queueing theory, renewal theory and SimPy."""

import math
import random
import signal

import numpy as np
import pytest
import simpy
import traces
from scipy import integrate, linalg, optimize, stats

import fastac
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation
from fastac.models.admission import Admission
from fastac.models.maintenance import Maintenance

SIXTEEN = {"replicas": 16, "threads": 1}
COUNTING = {"reward": 0, "holding_cost": -1}
"""With these the gain is the time-average number present."""


def birth_and_death(room, servers=1, arrival=1.0, service=1.25):
    """The stationary law of an M/M/c/K queue."""
    weights = np.cumprod([1, *(arrival / (service * min(n, servers)) for n in range(1, room + 1))])
    return weights / weights.sum()


def queue_gain(room, servers=1, arrival=1.0):
    law = birth_and_death(room, servers, arrival)
    return 10 * arrival * (1 - law[-1]) - law @ np.arange(room + 1)


def admitting(below):
    return lambda present: "admit" if present < below else "refuse"


def maintaining(at):
    return lambda age: "maintain" if float(age) >= at else "run"


def played(model, policy, **options):
    found = fastac.evaluate(model, policy, threads=1, **options)
    return found.average_reward or found.discounted_return, found.exact


def agrees(estimate, value, precision, other_error=0.0):
    """Within four standard errors, which are themselves small."""
    error = math.hypot((estimate.high - estimate.low) / 4, other_error)
    return abs(estimate.mean - value) < 4 * error < precision * abs(value)


def test_the_optimum_admits_while_fewer_than_five_are_present():
    best = fastac.solve("admission")
    assert best.gain == pytest.approx(7.243473, abs=1e-6)
    assert best.policy.tolist() == ["admit"] * 5 + ["refuse"] * 16


@pytest.mark.parametrize(("servers", "arrival"), [(1, 1.0), (3, 4.0), (40, 60.0), (500, 1.0)])
def test_the_tables_give_the_best_birth_and_death_queue(servers, arrival):
    best = fastac.solve("admission", servers=servers, arrival_rate=arrival, capacity=100)
    gains = [queue_gain(room, servers, arrival) for room in range(1, 101)]
    assert best.gain == pytest.approx(max(gains), rel=1e-11)


@pytest.mark.parametrize("discount", [0.01, 0.9, 0.99999])
def test_discounted_tables_solve_the_continuous_time_equations(discount):
    n, admits = np.arange(21), np.arange(21) < 7
    moves = np.diag(3.0 * admits[:-1], 1) + np.diag(1.25 * np.minimum(n[1:], 2), -1)
    leaving = np.diag(moves.sum(axis=1) - math.log(discount))
    between = linalg.solve(leaving - moves, 3.0 * 10 * admits - n)
    policy = np.where(admits, "admit", "refuse")
    found = fastac.solve("admission", discount=discount, policy=policy, servers=2, arrival_rate=3)
    assert found.value == pytest.approx(10 * admits + between[n + admits], rel=1e-9)


@pytest.mark.parametrize("model", ["admission", "maintenance"])
def test_a_discount_of_zero_leaves_the_lumps(model):
    assert set(fastac.solve(model, discount=0).value.round(9)) <= {0, 10, -100}


def test_only_exponential_service_has_tables():
    with pytest.raises(fastac.InputError, match="no exact solution"):
        fastac.solve("admission", service="gamma")


def test_admission_is_learned_from_events():
    trace = fastac.run("admission", steps=5e6, **SIXTEEN)
    thresholds = (trace.H[-1].argmax(axis=-1) == 0).argmax(axis=-1)
    assert np.median([queue_gain(room) for room in thresholds]) > 0.995 * 7.243473
    assert np.median(trace.rho[-1]) == pytest.approx(7.243473, rel=0.01)
    assert fastac.inspect(trace).get("bound_J") is None


@pytest.mark.parametrize(("servers", "arrival", "room"), [(1, 1.0, 5), (20, 24.0, 30)])
def test_queue_length_by_the_formula(servers, arrival, room):
    queue = {"servers": servers, "arrival_rate": arrival, "capacity": 40} | COUNTING
    length, _ = played("admission", admitting(room), episodes=64, **queue)
    assert agrees(length, birth_and_death(room, servers, arrival) @ np.arange(room + 1), 0.005)


@pytest.mark.parametrize(
    ("service", "cv"), [("deterministic", 0), ("uniform", 3**-0.5), ("gamma", 1.5)]
)
def test_queue_length_by_pollaczek_and_khinchine(service, cv):
    queue = {"service": service, "service_cv": cv or 1, "capacity": 1000} | COUNTING
    length, _ = played("admission", admitting(1000), **queue)
    assert agrees(length, 0.8 + 0.8**2 * (1 + cv**2) / (2 * (1 - 0.8)), 0.02)


def test_queue_length_by_simpy():
    """Two servers, lognormal service and a threshold: no formula covers it."""
    env, draw, sigma = simpy.Environment(), random.Random(1), math.sqrt(math.log(2))
    servers, seen = simpy.Resource(env, 2), []

    def customer():
        with servers.request() as turn:
            yield turn
            yield env.timeout(0.8 * draw.lognormvariate(-(sigma**2) / 2, sigma))

    def arrivals():
        for _ in range(100_000):
            yield env.timeout(draw.expovariate(2.5))
            seen.append(servers.count + len(servers.queue))  # Poisson arrivals see time averages
            if seen[-1] < 6:
                env.process(customer())

    env.run(env.process(arrivals()))
    batches = np.reshape(seen, (50, -1)).mean(axis=1)
    queue = {"servers": 2, "arrival_rate": 2.5, "service": "lognormal", "service_cv": 1}
    length, _ = played("admission", admitting(6), **queue, **COUNTING)
    assert agrees(length, batches.mean(), 0.03, stats.sem(batches))


def renewal_gain(age, shape=2.5):
    survival = stats.weibull_min(shape, scale=100).sf
    uptime, kept = integrate.quad(survival, 0, age, epsabs=1e-12, epsrel=1e-13)[0], survival(age)
    return (10 * uptime - 600 * (1 - kept) - 100 * kept) / (uptime + 20 * (1 - kept) + 4 * kept)


@pytest.mark.parametrize("shape", [0.3, 1, 2.5, 40])
def test_maintenance_by_renewal_theory(shape):
    model = Maintenance(life_shape=shape)
    gains = [renewal_gain(age, shape) for age in model.ages[1:]]
    assert model.gain(model.ages[1:]) == pytest.approx(gains, rel=1e-9)
    best = fastac.solve(model)
    assert best.gain == pytest.approx(max(gains), rel=1e-9)
    assert model.threshold(best.policy == "maintain") == model.best_threshold()


def test_maintenance_is_learned_from_events():
    model, trace = Maintenance(), fastac.run("maintenance", steps=5e6, **SIXTEEN)
    policies = trace.H[-1].argmax(axis=-1)
    best = -optimize.minimize_scalar(lambda age: -renewal_gain(age), bounds=(5, 200)).fun
    assert min(map(renewal_gain, model.threshold(policies))) > 0.99 * best
    assert np.median(trace.rho[-1]) == pytest.approx(best, rel=0.01)
    assert "The best age threshold is 45, with gain 5.46465. The median learned one is 45" in (
        model.compare(policies)
    )


@pytest.mark.parametrize(
    ("model", "policy", "options"),
    [
        ("maintenance", maintaining(80), {}),
        ("maintenance", maintaining(80), {"discount": 0.99, "episodes": 40_000}),
        ("admission", admitting(5), {"discount": 0.9, "episodes": 40_000}),
    ],
)
def test_the_events_earn_what_the_tables_say(model, policy, options):
    earned, exact = played(model, policy, **options)
    assert agrees(earned, exact[0], 0.01)


def test_lanes_do_not_change_a_bit():
    settings, states = configure("maintenance", time_limit=20_000), []
    for lanes in (1, 16):
        simulation = Simulation(settings.task, settings.learner, 16, 0, 1, lanes)
        simulation.advance(50_000)
        paths = [p for p in simulation.layout.fields if p.startswith(("model.", "rng."))]
        states.append({path: simulation[path].tobytes() for path in [*paths, "learner.H"]})
    assert states[0] == states[1]


@pytest.mark.parametrize("servers", [1, 30])
def test_kill_and_resume_with_events_pending(servers, tmp_path):
    path, queue = tmp_path / "queue.h5", {"servers": servers, "arrival_rate": servers}
    queue |= {"capacity": 20 * servers}
    words = [f"--set={name}={value}" for name, value in queue.items()]
    words += ["--steps=1e12", "--replicas=16", "--threads=1"]
    with traces.live(path, "admission", *words):
        traces.wait_for(lambda: fastac.open(path).steps_done)
    killed = fastac.open(path)
    assert np.isfinite(killed.final("model._calendar.due")).any(axis=1).all()

    def enough(done, total):
        if done > 1.5 * killed.steps_done:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(fastac.Interrupted):
        fastac.resume(path, threads=1, progress=enough)
    resumed = fastac.open(path)
    unbroken = fastac.run(Admission(**queue), steps=resumed.steps_done, **SIXTEEN)
    traces.assert_same(resumed, unbroken)
