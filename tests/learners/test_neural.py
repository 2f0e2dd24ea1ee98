import math

import neural_twin as plain
import numpy as np
import pytest
import twins
from following import follows, ragged_model
from traces import assert_same

import fastac
from fastac.learners.neural import Neural
from fastac.learners.parts.heads import Gaussian, Softmax
from fastac.learners.parts.network import Network
from fastac.models.catalog import find
from fastac.models.task import Task

SETTINGS = {
    "layers": 2,
    "width": 16,
    "bins": 12,
    "actor_step": 0.01,
    "critic_step": 0.02,
    "entropy": 0.05,
    "persistence": 0.3,
    "passes": 1.5,
    "trace_decay": 0.9,
    "critic_trace_decay": 0.7,
    "weight_decay": 0.1,
    "averaging": 3,
    "rollout": 128,
    "batch": 64,
}
ARRAYS = ["w", "v", "played", "level"]
RECORDED = {"record": ARRAYS[:3], "steps": 700, "atol": 1e-7, "restart": 0.03, "single": False}


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"discount": 1}, {"average": True}])
def test_it_follows_its_twin_with_masks_and_random_times(criterion):
    average = "average" in criterion
    model = ragged_model(timed=True, terminal=not average)
    if criterion == {"discount": 1}:
        model = fastac.FiniteMDP(**vars(model) | {"reward": -1 - np.abs(model.reward)})

    def twin(task):
        def digits(state):
            return [state, *(state >> place & 1 for place in range(5))]

        def flags(x):
            return np.hstack([np.eye(12)[int(x[0]) % 12], *(np.eye(2)[int(bit)] for bit in x[1:])])

        head = plain.Softmax(task.mdp.available)
        return plain.Neural(head, digits, flags, 6, 0.05, average, **SETTINGS)

    follows(twin, model, "neural", ARRAYS, **RECORDED, **SETTINGS, **criterion)


def twelfths(x):
    return np.eye(12)[np.digitize(x[0], np.linspace(-4, 4, 13)[1:-1])]


def test_it_follows_its_twin_with_continuous_actions():
    settings = SETTINGS | {"layers": 1}

    def twin(task):
        return plain.Neural(plain.Gaussian(4), list, twelfths, 1, 0, False, **settings)

    follows(twin, "lqr", "neural", ARRAYS, model_twin=twins.LQR(), **RECORDED, **settings)


def test_it_follows_its_twin_where_a_time_limit_ends_the_total():
    def twin(task):
        return plain.Neural(plain.Gaussian(4), list, twelfths, 1, 0, False, limit=20, **SETTINGS)

    options = RECORDED | SETTINGS | {"discount": 1, "time_limit": 20}
    follows(twin, "lqr", "neural", ARRAYS, model_twin=twins.LQR(), **options)


@pytest.mark.parametrize("model", ["lost-sales", "gym:Pendulum-v1"])
@pytest.mark.parametrize("width", [9, 48])
def test_single_precision_changes_only_the_last_digits(model, width):
    options = {"steps": 1000, "replicas": 1, "rollout": 256, "width": width, "passes": 1}
    one, two = (fastac.run(model, "neural", single=x, **options) for x in (True, False))
    for name in ("w", "v"):
        errors, moves = (np.abs(two[name][-1] - x) for x in (one[name][-1], two[name][0]))
        # Adam magnifies a gradient that all but cancels, so a few weights stray further.
        assert 0 < np.median(errors) < 1e-8 and errors.max() < 1e-3 < np.median(moves)


class Derived(Neural):
    def update(self, t, rng):
        super().update(t, rng)


def test_a_users_subclass_has_the_same_bits():
    one, two = (fastac.run(Seller, x, steps=5000, replicas=1) for x in (Derived, "neural"))
    np.testing.assert_array_equal(one.w, two.w)


def slopes(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.array([function(point + step) - function(point - step) for step in steps]) / 2e-6


@pytest.mark.parametrize("sizes", [[3, 5, 2], [2, 16, 16, 4, 3]])
@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("bins", [0, 4])
def test_the_networks_gradient_agrees_with_finite_differences(sizes, rows, bins):
    rng, network = np.random.default_rng(0), Network(sizes, single=False, bins=bins)
    w, gradient = rng.normal(size=network.size), np.zeros(network.size)
    inputs, pull = rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))
    inputs = np.hstack([inputs, rng.integers(4, size=inputs.shape)])
    network.backward(w, network.forward(w, inputs), pull, gradient)
    expected = slopes(lambda w: (pull * network.forward(w, inputs)[-1]).sum(), w)
    np.testing.assert_allclose(gradient, expected, 1e-6, 1e-6)


def objective(ratio, advantage):
    return min(ratio * advantage, np.clip(ratio, 0.8, 1.2) * advantage)


@pytest.mark.filterwarnings("ignore:invalid value")  # in exp(-inf), on the way to 0
@pytest.mark.parametrize("advantage", [-2.0, 0.7])
@pytest.mark.parametrize("ratio", [0.5, 0.9, 1.1, 1.5])
def test_the_heads_gradients_agree_with_finite_differences(advantage, ratio):
    head = Softmax(Task.of(find(ragged_model())), 1)
    allowed, outputs = head.allowed[3], np.array([0.3, -1, 2, 0.5, 0])
    action = np.flatnonzero(allowed)[1]

    def chances(outputs):
        return np.exp(outputs) * allowed / np.exp(outputs[allowed]).sum()

    def of_softmax(outputs):
        p = chances(outputs)
        return objective(p[action] / then, advantage) - 0.1 * p[allowed] @ np.log(p[allowed])

    then = chances(outputs)[action] / ratio
    vars(head).update(chosen=[action], chosen_in=[3], chance=[then])
    found = head.pull(outputs[None], [0], np.array([advantage]), 0.1)[0]
    np.testing.assert_allclose(found, slopes(of_softmax, outputs), atol=1e-8)

    head, chosen = Gaussian(fastac.Box([0, 0], [1, 1]), 1), np.array([0.4, -0.2])
    outputs = np.array([0.1, 0.3, -1, -0.5])

    def log_density(outputs):
        return -np.sum(((chosen - outputs[:2]) / np.exp(outputs[2:])) ** 2 / 2 + outputs[2:])

    def of_gaussian(outputs):
        return objective(math.exp(log_density(outputs) - then), advantage) + 0.1 * outputs[2:].sum()

    then = log_density(outputs) - math.log(ratio)
    vars(head).update(chosen=chosen[None], log_density=[then], middle=0.0, reach=1.0)
    found = head.pull(outputs[None], [0], np.array([advantage]), 0.1)[0]
    np.testing.assert_allclose(found, slopes(of_gaussian, outputs), atol=1e-8)


class Seller(fastac.Model):
    """Twenty days and six units. Each day brings an offer of 1 or 3."""

    states, actions = fastac.MultiDiscrete([21, 7, 2]), fastac.Discrete(2)
    default_discount = 1
    money: float = 1.0
    unit: float = 1.0
    fee: float = 0.0
    endless: bool = False

    def reset(self, rng):
        return 20, 6, rng.integers(2)

    def step(self, state, action, rng):
        days, units, offer = state
        sold = action == 1 and units > 0
        reward = self.money * (1 + 2 * offer) * sold - self.fee
        following = self.reset(rng) if days == 1 else (days - 1, units - sold, rng.integers(2))
        return following, reward, self.unit, days == 1 and not self.endless


def test_it_learns_to_wait_for_the_better_offer():
    trace = fastac.run(Seller, "neural", steps=3e5, replicas=2)
    assert fastac.evaluate(trace, model=Seller).episode_return.by_replica.min() > 17.8  # of 17.97


@pytest.mark.parametrize(
    ("criterion", "other"),
    [
        ({}, {"money": 2.0**-40}),
        ({"average": True}, {"money": 2.0**40, "unit": 2.0**-9}),
        ({"average": True}, {"fee": 1000}),
        ({"discount": 0.9}, {"fee": -1000}),
    ],
)
def test_it_learns_the_same_in_any_units(criterion, other):
    options = {"steps": 10_000, "replicas": 1, "endless": bool(criterion)} | criterion
    one, two = (fastac.run(Seller, "neural", **options, **own).w[-1] for own in ({}, other))
    np.testing.assert_allclose(one, two, atol=1e-7)


class Stock(fastac.Model):
    """The best order brings the stock to 125.6, and then a period costs 35.1 on average."""

    states, actions = fastac.Box(-1000, 1000), fastac.Box(0, 1000)
    default_discount, default_time_limit = 0.95, 100

    def reset(self, rng):
        return 0.0

    def step(self, stock, order, rng):
        stock = min(max(stock + order - rng.normal(100, 20), -1000.0), 1000.0)
        return stock, -max(stock, -9 * stock), False


def test_a_wide_box_costs_no_precision():
    trace = fastac.run(Stock, steps=5e6, replicas=1)
    assert fastac.evaluate(trace, model=Stock).episode_return.mean > -3510 * 1.02


def test_a_time_limit_ends_a_simulators_total_reward():
    trace = fastac.run(Stock, discount=1, time_limit=2, steps=2e6, replicas=1)
    assert fastac.evaluate(trace, model=Stock).episode_return.mean > -100
    assert trace.level[-1, 0] == pytest.approx(-60, abs=30)


def test_it_learns_a_total_whose_time_the_state_does_not_show():
    trace = fastac.run("gym:Pendulum-v1", discount=1, steps=3e5, replicas=4)
    assert fastac.evaluate(trace).episode_return.by_replica.min() > -190


class Flat(fastac.Model):
    states, actions = fastac.Box(-1, 1), fastac.Discrete(3)
    pay: float = 0.0

    def reset(self, rng):
        return 0.0

    def step(self, x, push, rng):
        return 0.9 * x + 0.05 * (push - 1), self.pay, False


@pytest.mark.parametrize("pay", [0, -1, 0.3])
@pytest.mark.parametrize(
    "criterion",
    [
        {"discount": 0.99},
        {"average": True},
        *({"discount": 1, "time_limit": n} for n in (200, 9999)),
    ],
)
def test_it_prefers_nothing_until_rewards_differ(pay, criterion):
    trace = fastac.run(Flat, steps=50_000, replicas=4, pay=pay, **criterion)
    np.testing.assert_allclose(trace.final("chance")[:, :1000], 1 / 3, atol=0.05)


class Walk(fastac.Model):
    """A short step earns 1 and a long one nothing. Every walk ends with the same prize."""

    states, actions, default_discount = fastac.Box(0, 42), fastac.Discrete(2), 1

    def reset(self, rng):
        return 20 * rng.random()

    def step(self, x, long, rng):
        x += 1 + long
        return x, 1.0 - long + 1000 * (x >= 40), x >= 40


def test_a_time_limit_that_is_never_met_is_no_reason_to_hurry():
    trace = fastac.run(Walk, time_limit=100, steps=3e5, replicas=3)
    assert fastac.evaluate(trace, model=Walk).episode_return.by_replica.min() > 1030  # of 1030.5


def test_a_run_that_starts_from_another_begins_its_episode_anew():
    options = {"discount": 1, "time_limit": 100, "replicas": 1}
    old = fastac.run(Flat, steps=90, **options)
    assert fastac.run(Flat, steps=5, start_from=old, **options).final("age") == 5


class Misled(Neural):
    def start(self, rng):
        super().start(rng)
        self.w[-1] = -40.0  # the last action's bias


class Paid(Flat):
    def step(self, x, push, rng):
        return 2 * rng.random() - 1, push + rng.random(), False


def test_it_comes_back_to_an_action_that_it_had_ruled_out():
    trace = fastac.run(Paid, Misled, discount=0.5, steps=3e5, replicas=2)
    assert np.median(trace.final("chosen"), axis=1).tolist() == [2, 2]


def test_rewards_that_never_vary_leave_it_finite():
    trace = fastac.run(Seller, "neural", steps=20_000, replicas=1, money=0)
    assert trace.diverged_at[0] < 0 and np.abs(trace.w[-1]).max() < 10


def test_it_resumes_in_the_middle_of_a_rollout_on_any_number_of_threads(tmp_path):
    fastac.run(Seller, "neural", steps=3000, replicas=3, threads=1, out=tmp_path / "a.h5")
    resumed = fastac.resume(tmp_path / "a.h5", 7000, model=Seller, threads=2)
    assert_same(resumed, fastac.run(Seller, "neural", steps=7000, replicas=3, threads=3))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batch": 100}, "multiple of 64"),
        ({"rollout": 1000}, "a multiple of batch"),
        ({"width": 200}, "above the limit of 20,000"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(fastac.InputError, match=cause):
        fastac.run(Seller, "neural", **options)


class Wide(fastac.Model):
    choices: int = 2
    states = fastac.Box([0] * 8, [1] * 8)
    actions = property(lambda self: fastac.Discrete(self.choices))
    default_discount = 0.9

    def reset(self, rng):
        return np.full(8, rng.random())

    def step(self, state, action, rng):
        return self.reset(rng), 1.0 * action, False


@pytest.mark.parametrize(
    "options",
    [
        {"choices": 512, "rollout": 2**13},
        {"width": 135},
        {"width": 256, "layers": 1, "choices": 64},
        {"width": 79, "layers": 4},
    ],
)
def test_the_largest_networks_run(options):
    assert fastac.run(Wide, steps=20_000, replicas=1, **options).final("rounds")[0] > 0


class Aim(fastac.Model):
    """The best actions are 1, 4 and 7, and no noise hides them."""

    states, actions, default_discount = fastac.Discrete(3), fastac.Box(0, 10), 0.9

    def reset(self, rng):
        return rng.integers(3)

    def step(self, state, action, rng):
        return rng.integers(3), -((action - 1 - 3 * state) ** 2), False


def test_a_gaussian_actor_keeps_what_it_has_found():
    trace = fastac.run(Aim, "neural", steps=1e6, replicas=4)
    for replica in range(4):
        act = fastac.policy(trace, replica=replica, model=Aim)
        assert [act(state) for state in range(3)] == pytest.approx([1, 4, 7], abs=0.1)


class Plane(Seller):
    width: int = 10
    states = property(lambda self: fastac.MultiDiscrete([21, self.width, 2]))


class Remembering(Plane):
    memory = fastac.Array()


class Tuned(Plane):
    def tuning(self, learner, paper):
        return {"exploration": 0.1} if learner == "bounded" else {}


class Line(Seller):
    states = fastac.Box([0, 0, 0], [20, 6, 1])


@pytest.mark.parametrize(
    ("model", "options", "learner"),
    [
        (Plane, {}, "bounded"),
        (Plane, {"width": 100}, "neural"),
        (Plane, {"width": 100, "preset": "paper"}, "bounded"),
        (Remembering, {}, "neural"),
        (Tuned, {"width": 100}, "bounded"),
        (Line, {}, "neural"),
        ("cartpole", {}, "eligibility"),
        ("lqr", {}, "eligibility"),
        ("garnet", {"size": 5000}, "bounded"),
    ],
)
def test_the_default_learner(model, options, learner):
    from fastac.engine.settings import configure

    assert configure(model, **options).learner.name == learner
