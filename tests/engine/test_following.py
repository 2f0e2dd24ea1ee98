"""A simulator's tables, beside plain twins, NumPy's own draws and tables written by hand."""

import collections
import math
import time
import types

import numpy as np
import outcomes
import pytest
from scipy import stats

import fastac
from fastac import Discrete, MultiDiscrete
from fastac.engine.following.tabulation import follow
from fastac.models.catalog import find
from fastac.models.task import Task


def followed(model, discount=0.9):
    return follow(Task.of(find(model), discount))


def law(found, model, state, action):
    """As `outcomes.law`, of the state with this number in the tables."""
    mdp, pair = found.mdp, state * len(found.mdp.actions) + action
    own, chances = range(mdp.first[pair], mdp.first[pair + 1]), collections.Counter()
    for i in own:
        following = model.states.item(found.positions[mdp.next_state[i]])
        chances[None if mdp.terminal[i] else following] += mdp.probability[i]
    return chances, mdp.probability[own] @ mdp.reward[own]


def random_model(seed, folder):
    (file := folder / f"random_{seed}.py").write_text(outcomes.simulator(seed))
    return find(f"{file}:Random")


@pytest.mark.parametrize("seed", [*range(40), 338])
def test_a_random_simulator_has_the_tables_of_its_plain_twin(seed, tmp_path):
    model = random_model(seed, tmp_path)
    found = followed(model)
    assert found.tail == 0
    for state, action in np.ndindex(12, 2):
        chances, reward = outcomes.law(model.step, model.states.item(state), action)
        assert law(found, model, state, action) == (pytest.approx(chances), pytest.approx(reward))


def stepping(function, size=40, **members):
    """A model of one action, whose next state and reward are what a function of the state gives."""

    def step(self, state, action, rng):
        following, reward = function(state, rng)
        return following, reward, False

    members = {"states": Discrete(size), "actions": Discrete(1), "step": step} | members
    return type("Toy", (fastac.Model,), {"reset": lambda self, rng: rng.integers(6)} | members)()


def heads(state, rng):
    count = 0
    for _ in range(30 + state % 6):
        if rng.random() < 0.3:
            count += 1
    return count, count**2


def dealer(state, rng):
    hand = state % 6
    while hand < 17:
        card = rng.integers(1, 14)
        hand += min(card, 10)
    return hand, hand > 21


def until(state, rng):
    total = 0
    while True:
        if rng.random() < 0.4:
            return min(total, 39), total
        total += rng.poisson(0.5)


def search(state, rng):
    u = rng.random()
    for i, chance in enumerate((0.1, 0.2, 0.3, 0.4)):
        u -= chance
        if u < 0:
            return i, u
    raise ValueError("rounding left a gap")


def shelves(state, rng):
    stock, demand = np.array([state % 6, 3]), np.zeros(2, dtype=np.int64)
    for i in range(2):
        demand[i] = 1.5 * rng.poisson(1 + i)
    left = np.clip(stock - demand, 0, 5)
    return int(left @ np.array([6, 1])), np.sqrt(left).sum() + np.where(left > 0, 1, -2).max()


def kept_in_a_set(state, rng):
    seen = set()
    for _ in range(3):
        seen.add(rng.integers(4))
    return len(seen), 0.0


def noisy(s, rng):
    earned = rng.normal(s, 2) + 3 * rng.exponential(0.5) - rng.gamma(2, s + 1) + rng.uniform(1, 4)
    return s, earned + rng.beta(2, 3) * s + rng.lognormal(0, 0.5) + rng.triangular(0, 1, 5)


@pytest.mark.parametrize(
    "function",
    [
        *(heads, dealer, until, search, shelves, kept_in_a_set, noisy),
        lambda s, rng: (min(d := rng.poisson(2.5 * (s % 6)), 39), d**2),
        lambda s, rng: (min(d := rng.geometric(0.1 + s % 6 / 10), 39), d),
        lambda s, rng: ((d := rng.binomial(5000, 0.1 + s % 6 / 10)) % 40, d),
        lambda s, rng: (sum(rng.random() < 0.5 for _ in range(30 + s % 6)), 0.0),
        lambda s, rng: (int(u := rng.uniform(0.5, 4.2 + s % 6)), u * (u > 2.2)),
        lambda s, rng: (rng.choice((3, 1, 4), p=(s % 6 / 10, 0.5 - s % 6 / 10, 0.5)), 1),
    ],
)
def test_the_tables_have_the_frequencies_of_numpys_draws(function):
    model, rng, count = stepping(function), np.random.default_rng(1), 2000
    found = followed(model)
    assert found.tail < 1e-13
    for state in (0, 5):
        chances, reward = law(found, model, state, 0)
        drawn, earned = np.array([function(state, rng) for _ in range(count)], float).T
        seen, p = np.bincount(drawn.astype(int), minlength=40), [chances[s] for s in range(40)]
        p = np.minimum(p, 1)
        assert (
            np.minimum(stats.binom.cdf(seen, count, p), stats.binom.sf(seen - 1, count, p)).min()
            > 1e-5
        )
        assert abs(earned.mean() - reward) <= 4 * earned.std() / count**0.5 + 1e-12


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (lambda s, rng: (rng.poisson(900.0), 0), stats.poisson(900)),
        (lambda s, rng: (rng.binomial(1500, 0.8), 0), stats.binom(1500, 0.8)),
        (lambda s, rng: (rng.geometric(0.05), 0), stats.geom(0.05)),
        (lambda s, rng: (rng.poisson(3.0) + rng.poisson(4.0), 0), stats.poisson(7)),
        (heads, stats.binom(30, 0.3)),
    ],
)
def test_chances_are_scipys_and_the_cut_is_what_is_missing(function, exact):
    model = stepping(function, 1600)
    chances, _ = law(found := followed(model), model, 0, 0)
    values = np.array([*chances])
    assert [*chances.values()] == pytest.approx(exact.pmf(values), rel=1e-10, abs=1e-15)
    assert exact.cdf(values.min() - 1) + exact.sf(values.max()) <= 1.001 * found.tail < 1e-14


class Machine(fastac.Model):
    """Wear 3 is never reached, and wear 4 has no action."""

    states, actions = Discrete(["new", "used", "worn", "odd", "scrap"]), Discrete(["run", "mend"])
    breaks: float = 0.0

    def available(self, state):
        return [state < 4, 0 < state < 4]

    def reset(self, rng):
        return int(rng.random() < 0.25)

    def step(self, wear, action, rng):
        if wear == 3:
            raise ValueError("no such wear")
        if action == 1:
            return 0, -4.0, 2.5, False
        u = rng.random()
        return 4 if u < self.breaks else min(wear + (u > 0.6), 2), 5.0 - 2 * wear, 1.0, False


def machine_table(breaks):
    rows = [(wear, 1, 0, 1.0, -4.0, 2.5) for wear in (1, 2)]
    for wear in range(3):
        ways = (3, breaks), (wear, 0.6 - breaks), (min(wear + 1, 2), 0.4)
        rows += [(wear, 0, to, p, 5.0 - 2 * wear, 1.0) for to, p in ways if p]
    names = "state", "action", "next_state", "probability", "reward", "time"
    states = ["new", "used", "worn", "scrap"][: 3 + bool(breaks)]
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    start = [0.75, 0.25, 0, 0][: len(states)]
    return fastac.FiniteMDP.from_transitions(states, ["run", "mend"], **columns, start=start)


@pytest.mark.parametrize("policy", [None, ["run", "run", "mend"]])
@pytest.mark.parametrize(
    ("criterion", "breaks"),
    [
        ({"discount": 0.9}, 0.1),
        ({"average": True}, 0),
        ({"discount": 1}, 0.1),
        ({"horizon": 4}, 0.1),
    ],
)
def test_every_criterion_gives_what_a_table_written_by_hand_does(criterion, breaks, policy):
    ours = fastac.solve(Machine, breaks=breaks, policy=policy, **criterion)
    theirs = fastac.solve(machine_table(breaks), policy=policy, **criterion)
    assert ours.states.tolist() == ["new", "used", "worn"]
    assert (ours.policy == theirs.policy[..., :3]).all()
    assert ours.value == pytest.approx(theirs.value[:3])
    for name in ("gain", "start_value", "loss"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))


@pytest.mark.parametrize(
    "policy",
    [
        ["run", "mend", "mend", "run"],
        ["run", "mend", "mend", "run", "run"],
        {"new": "run", "used": "mend", "worn": "mend"},
        lambda state: {"new": "run", "used": "mend", "worn": "mend"}[state],
    ],
)
def test_a_policy_may_cover_all_states_or_only_those_that_are_reached(policy):
    found = fastac.solve(Machine, average=True, policy=policy)
    assert found.gain == pytest.approx((2.5 * 5 - 4) / 5)


@pytest.mark.parametrize("criterion", [{"discount": 0.8}, {"horizon": 5}])
def test_the_compiled_simulator_earns_what_its_solution_says(criterion):
    best = fastac.solve(Machine, breaks=0.1, **criterion)
    assert fastac.solve(Machine, breaks=0.1, policy=best, **criterion).is_optimal
    played = fastac.evaluate(Machine, best, breaks=0.1, threads=1, **criterion).result
    assert abs(played.mean - best.start_value) < played.high - played.low


class Queue(fastac.Model):
    states, actions = MultiDiscrete([50_001, 2], names=["waiting", "odd"]), Discrete(1)

    def reset(self, rng):
        return np.array([0, 0])

    def step(self, state, action, rng):
        if state[0] % 2 != state[1]:
            raise ValueError("no such state")
        state[0] = min(max(state[0] + 2 * rng.integers(2) - 1, 0), 50_000)
        state[1] = state[0] % 2
        return state, -rng.exponential(2.0), rng.exponential(0.5), False


def test_a_long_queue_is_not_followed_a_state_at_a_time():
    began = time.process_time()
    found = fastac.solve(Queue, average=True)
    assert time.process_time() - began < 10
    assert found.gain == pytest.approx(-4)
    assert (found.coordinates["waiting"] == np.arange(50_001)).all()
    assert (found.coordinates["odd"] == np.arange(50_001) % 2).all()
    assert str(found).splitlines()[2].split()[:3] == ["waiting", "odd", "action"]
    assert found.as_json()["positions"][:3] == [0, 3, 4]


class Counting(Machine):
    total, scratch = fastac.Array(), fastac.Array({"item": 2}, integer=True)
    wear, luck = fastac.Tally(), fastac.Stream()

    def step(self, wear, action, rng):
        self.total += wear
        self.wear.add(wear)
        for i in range(2):
            self.scratch[i] = self.luck.integers(2) + wear
        return min(self.scratch[0], self.scratch[1], 2), self.scratch.sum(), False


def test_statistics_streams_and_arrays_that_are_set_before_they_are_read_are_no_memory():
    chances, reward = law(followed(Counting), Counting, 1, 0)
    assert (chances, reward) == ({"used": 0.75, "worn": 0.25}, 3)


class Remembering(Counting):
    def step(self, wear, action, rng):
        self.total += 1
        return int(self.total > 5), 0.0, False


class Seasonal(Machine):
    def step(self, wear, action, rng):
        if self.k % 2:
            wear = 1
        return wear, 0.0, False


class Logging(Machine):
    def declare(self, task):
        self.log = [0]

    def step(self, wear, action, rng):
        self.log[0] += 1
        return 0, self.log[0], False


CALLS = [0]


def tally(state, rng):
    CALLS[0] += 1
    return state, CALLS[0]


NOTES = types.SimpleNamespace(calls=0)


def note(state, rng):
    NOTES.calls += 1
    return state, NOTES.calls


def spin(state, rng):
    while state >= 0:
        state += 1
    return 0, 0


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Remembering, "what it returns depends on self.total, which outlasts a step"),
        (Seasonal, r"Seasonal.step \(test_following.py, line \d+\) depends on self.k"),
        (Logging, "Logging.step .* a list from outside the step"),
        (stepping(tally), "tally .* a list from outside the step"),
        (stepping(note), "changes a global"),
        (stepping(spin), "a loop of over 10,000 turns"),
        (stepping(lambda s, rng: (int(rng.normal() > 0), 0)), r"rng.normal in .*line \d+"),
        (stepping(lambda s, rng: (s, max(rng.exponential(), 1))), "rng.exponential"),
        (stepping(lambda s, rng: (s, rng.random() ** 2)), "rng.random"),
        (stepping(lambda s, rng: (s, (x := rng.normal()) * x)), "rng.normal"),
        (stepping(lambda s, rng: (s, math.exp(rng.random()))), "rng.random"),
        (stepping(lambda s, rng: (rng.poisson(rng.gamma(2.0)), 0)), "rng.gamma"),
        (stepping(lambda s, rng: (1 if rng.random() < rng.random() else 0, 0)), "rng.random"),
        (stepping(lambda s, rng: (s, np.random.rand())), "seed does not govern"),
        (stepping(lambda s, rng: (s, 2.0 ** rng.geometric(0.5))), "far tail"),
        (stepping(lambda s, rng: (s + 1, 0)), "in state 39, under action 0, .* a state of 40"),
        (stepping(lambda s, rng: (s, 1 // (s - 3))), r"in state 3, .*line \d+.*ZeroDivisionError"),
        (stepping(lambda s, rng: (s, rng.poisson(4 - s))), "in state 5, .*lam = -1"),
        (stepping(lambda s, rng: (s, "much")), "must return"),
        (stepping(lambda s, rng: (s, rng.integers(10**12))), "one step has over"),
        (Queue, "rng.exponential"),
        ("airline", "event model"),
        ("cartpole", "states are continuous"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_cause(model, words):
    with pytest.raises(fastac.InputError, match=words):
        fastac.solve(model, discount=0.9)


def test_a_criterion_that_does_not_fit_is_refused():
    with pytest.raises(fastac.InputError, match="terminates"):
        fastac.solve(Machine, breaks=0.1, average=True)
    with pytest.raises(fastac.InputError, match="never ends"):
        fastac.solve(Counting, discount=1)


def test_too_many_transitions_are_refused_quickly():
    began = time.process_time()
    with pytest.raises(fastac.InputError, match="limit of 30,000,000 transitions"):
        fastac.solve(stepping(lambda s, rng: (rng.integers(10**5), 0), 10**5), discount=0.9)
    assert time.process_time() - began < 3


def test_a_failure_that_no_run_would_meet_is_cut_and_the_bound_covers_it():
    found = fastac.solve(stepping(lambda s, rng: (d := rng.poisson(5.0), d), 29), discount=0.99)
    assert found.tail == pytest.approx(stats.poisson.sf(28, 5))
    assert 1e-10 < abs(found.value - 500).max() <= found.error_bound < 1e-7
