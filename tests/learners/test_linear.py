"""Learners with features follow plain twins, and with one-hot features are their tables."""

import itertools

import linear_twins as plain
import numpy as np
import pytest
import twins
from following import SEED, finite_twin, follows, ragged_model
from running import WAYS, simulation

import fastac
from fastac.engine.settings import configure
from fastac.learners.parts import traces
from fastac.learners.parts.features import basis_of

RNG = np.random.default_rng(0)
DENSE = RNG.normal(size=(20, 5)) / 2
SPARSE = np.array([np.bincount(RNG.choice(90, 3), RNG.uniform(0.2, 1, 3), 90) for _ in range(20)])
MATRICES = pytest.mark.parametrize("phi", [DENSE, SPARSE], ids=["dense", "sparse"])
EPISODES = {"restart": 0.05, "time_limit": 30}
MODEL = ragged_model(timed=True)
TARGET, BEHAVIOUR = (RNG.uniform(1, 2, MODEL.shape) * MODEL.available for _ in range(2))
TARGET, BEHAVIOUR = (x / np.maximum(x.sum(axis=1, keepdims=True), 1) for x in (TARGET, BEHAVIOUR))
OFF_POLICY = {"target_policy": TARGET, "behaviour_policy": BEHAVIOUR, "initial": 0.5}


@MATRICES
@pytest.mark.parametrize(
    ("learner", "cls", "lam"),
    [("td", plain.TD, 0), ("td", plain.TD, 0.7), ("emphatic", plain.Emphatic, 0.4)],
)
def test_td_follows_its_twin(learner, cls, lam, phi):
    options = OFF_POLICY | EPISODES | {"features": phi, "critic_step": 0.01, "trace_decay": lam}
    follows(lambda _: cls(phi, TARGET, BEHAVIOUR, 0.01, lam), MODEL, learner, ["v"], **options)


def test_tdc_follows_its_twin():
    options = OFF_POLICY | {"features": DENSE, "critic_step": 0.01, "correction_step": 0.05}
    twin = plain.TDC(DENSE, TARGET, BEHAVIOUR, 0.01, second_step=0.05)
    follows(lambda _: twin, MODEL, "tdc", ["v", "w"], **options)


@pytest.mark.parametrize(
    ("learner", "cls", "phi", "own"),
    [
        ("bounded", plain.Bounded, DENSE, {"critic_step": 0.02}),
        ("bounded", plain.Bounded, SPARSE, {"critic_step": 0.02}),
        ("classical", plain.Classical, DENSE, {"critic_step": 0.02}),
        ("q-learning", plain.QLearning, DENSE, {}),
        ("sarsa", plain.Sarsa, DENSE, {"trace_decay": 0.6}),
        ("sarsa", plain.Sarsa, SPARSE, {"trace_decay": 0.6}),
    ],
)
def test_control_is_the_semi_gradient_form(learner, cls, phi, own):
    twin = cls(phi, MODEL.available, 0.05, own.get("critic_step"), own.get("trace_decay"))
    options = own | EPISODES | {"features": phi, "actor_step": 0.05, "exploration": 0.3}
    names = ["v", "w"] if "critic_step" in own else ["w"]
    follows(lambda _: twin, MODEL, learner, names, initial=0, steps=600, **options)


def test_a_deferred_trace_is_up_to_date_at_each_period():
    model, steps = ragged_model(terminal=False), traces.EARLY + 30 * traces.PERIOD
    options = {"features": SPARSE, "critic_step": 0.01, "trace_decay": 0.99, "initial": 0.5}
    run = fastac.run(model, "td", steps=steps, replicas=1, seed=SEED, every=100, **options)
    uniform = model.available / model.available.sum(axis=1, keepdims=True)
    twin, task = plain.TD(SPARSE, uniform, uniform, 0.01, 0.99), configure(model, "td").task
    path = twins.run(finite_twin(task), twin, twins.Random(SEED, 0), steps, 0.9)
    expected = [twin.v for _ in itertools.islice(path, 0, None, 100)]
    np.testing.assert_allclose(run.v[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("bounded", {}),
        ("bounded", {"average": True}),
        ("classical", {}),
        ("q-learning", {}),
        ("sarsa", {}),
        ("eligibility", {"critic_trace_decay": 0.5}),
    ],
)
def test_one_hot_features_give_the_table_bit_for_bit(learner, options):
    model = ragged_model(timed=True, terminal=False)
    table, linear = (
        fastac.run(model, learner, steps=3000, replicas=1, features=features, **options)
        for features in (None, np.eye(20))
    )
    np.testing.assert_array_equal(linear.reward[:], table.reward[:])
    np.testing.assert_array_equal(linear["v" if "v" in linear else "J"][:], table.J[:])
    if "H" in table:
        np.testing.assert_array_equal(np.where(model.available, linear.w[:], -np.inf), table.H[:])


def test_a_variant_written_for_tables_takes_features():
    learner, shape = "data/wider_gap.py:WiderGap", {"steps": 2000, "replicas": 1}
    linear = fastac.run("gosavi-1", learner, features=np.eye(2), **shape)
    np.testing.assert_array_equal(linear.w[:], fastac.run("gosavi-1", learner, **shape).H[:])


class Clipped(fastac.TD):
    def update(self, t, rng):
        here, _, error = self.compare(t)
        self.critic.move(here, 0.01 * sorted([-1e9, error, 1e9])[1], 0.9 * self.trace_decay)


def test_features_pass_through_a_variant_that_needs_numba():
    options = {"features": DENSE, "trace_decay": 0.5, "steps": 200, "replicas": 1}
    model = ragged_model(terminal=False)
    usual = fastac.run(model, "td", critic_step=0.01, **options)
    np.testing.assert_allclose(fastac.run(model, Clipped, **options).v[:], usual.v[:], 1e-12)


class Hill(fastac.Model):
    states, actions = fastac.Box([-1, 0], [1, 4], strict=False), fastac.Discrete(2)
    default_discount, default_time_limit = 0.9, 20

    def reset(self, rng):
        return rng.uniform(-1, 1), rng.uniform(0, 4)

    def step(self, state, action, rng):
        x = 0.5 * state[0] + rng.normal(action - 0.5, 0.5)
        return (x, rng.uniform(0, 4)), -abs(x), False


def test_tiles_are_shifted_grids():
    basis = basis_of("tiles:4x5", Hill.states)
    for x, y in RNG.uniform([-1.2, 0], [1.2, 4], (50, 2)):
        u = np.clip([(x + 1) / 2, y / 4], 0, 1)
        cells = [(5 * u + np.array([t, 3 * t]) % 4 / 4).astype(int) for t in range(4)]
        tiles = [np.ravel_multi_index((*cell, t), (6, 6, 4)) for t, cell in enumerate(cells)]
        np.testing.assert_array_equal(basis((x, y)), np.bincount(tiles, minlength=144))
    assert basis((np.nan, np.inf)).sum() == 4


def test_the_fourier_basis_is_cosines():
    orders = np.array([*itertools.product(range(4), repeat=2)])[:, ::-1]
    expected = np.cos(np.pi * orders @ [0.65, 0.25])
    np.testing.assert_allclose(basis_of("fourier:3", Hill.states)((0.3, 1.0)), expected, atol=1e-14)
    grid = basis_of("fourier:3", fastac.MultiDiscrete([4, 4])).matrix(16).toarray()
    products = basis_of("fourier:3", fastac.Discrete(4)).matrix(4).toarray()
    np.testing.assert_allclose(grid[6], np.cos(np.pi * orders @ [1.5 / 4, 2.5 / 4]), atol=1e-14)
    np.testing.assert_allclose(products.T @ products, np.diag([4, 2, 2, 2]), atol=1e-14)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("sarsa", {"features": "tiles:4x3", "trace_decay": 0.5}),
        ("bounded", {"features": "fourier:2"}),
    ],
)
def test_every_back_end_gives_the_same_bits(learner, options):
    runs = [simulation(Hill, learner, 8, options=options, **way) for way in WAYS.values()]
    for run in runs:
        run.advance(40)
        np.testing.assert_array_equal(run["learner.H.w"], runs[0]["learner.H.w"])
    assert runs[0]["learner.H.w"].any()


@pytest.mark.parametrize(("size", "zeros", "lam"), [(13, 0, 0.4), (53, 3, 0.4), (21, 0, 0)])
def test_rows_of_any_length_follow_the_twin_with_one_set_of_bits(size, zeros, lam):
    phi = np.random.default_rng(size).normal(size=(20, size)) / size**0.5
    phi[::2, :zeros] = 0
    options = OFF_POLICY | EPISODES | {"features": phi, "critic_step": 0.01, "trace_decay": lam}
    runs = [simulation(MODEL, "emphatic", 8, SEED, options, **way) for way in WAYS.values()]
    for run in runs:
        run.advance(60)
        for path in ("learner.critic.v", "learner.critic.peak_v"):
            np.testing.assert_array_equal(run[path], runs[0][path])
    twin, task = plain.Emphatic(phi, TARGET, BEHAVIOUR, 0.01, lam), configure(MODEL, "td").task
    path = twins.run(finite_twin(task), twin, twins.Random(SEED, 7), 60, 0.9, *EPISODES.values())
    peak = max(abs(twin.v).max() for _ in path)
    np.testing.assert_allclose(runs[0]["learner.critic.v"][7], twin.v, 1e-12)
    assert runs[0]["learner.critic.peak_v"][7] == pytest.approx(peak, 1e-12)


@pytest.mark.parametrize("learner", ["q-learning", "bounded", "eligibility"])
def test_tiles_learn_a_policy_that_can_be_handed_over(learner):
    run = fastac.run(Hill, learner, features="tiles", steps=1e5, replicas=1)
    policy = fastac.policy(run, model=Hill)
    pushes = [np.mean([policy((x, 2.0)) for _ in range(50)]) for x in (-0.9, 0.9)]
    np.testing.assert_allclose(pushes, [1, 0], atol=0.2)
    assert policy.value((0.9, 2.0)) > policy.value((0.0, 2.0))


def test_a_run_resumes_without_the_file_of_features(tmp_path):
    np.savetxt(file := tmp_path / "phi.csv", SPARSE, delimiter=",")
    options = {"features": file, "trace_decay": 0.9, "replicas": 2, "every": 50} | OFF_POLICY
    whole = fastac.run(MODEL, "td", steps=10_300, **options)
    fastac.run(MODEL, "td", steps=10_150, out=tmp_path / "td.h5", **options)
    file.unlink()
    np.testing.assert_array_equal(fastac.resume(tmp_path / "td.h5", steps=10_300).v[:], whole.v[:])


def test_weights_are_handed_on_only_with_their_features():
    old = fastac.run(Hill, "bounded", features="tiles", steps=1e4, replicas=1)
    new = fastac.run(Hill, features="tiles", steps=10, replicas=1, discount=0.8, start_from=old)
    np.testing.assert_array_equal(new.w[0], old.w[-1])
    with pytest.raises(fastac.InputError, match="its features are not this run's"):
        fastac.run(Hill, features="tiles:2x17", steps=10, start_from=old)


def test_the_random_walk_reaches_its_values_by_default():
    run = fastac.run("random-walk", steps=1e6, replicas=4)
    assert run.settings["learner"]["name"] == "td"
    np.testing.assert_allclose(run.v[-1], [np.arange(1, 6) / 6] * 4, atol=0.01)
    assert fastac.inspect(run, short=True).verdict == "converged"


def test_baird_diverges_under_td_with_its_own_features_alone():
    def largest(learner, **options):
        return fastac.run("baird", learner, steps=20_000, replicas=4, **options).peak_v[-1].max()

    assert largest("td") > 1e15
    assert largest("tdc") < 20
    assert largest("td", features=np.eye(7), initial=10) == 10


@pytest.mark.parametrize(
    ("model", "learner", "options", "message"),
    [
        ("gosavi-1", "td", {"features": np.ones((3, 2))}, "features: there are 3 rows, and 2 st"),
        ("gosavi-1", "td", {"features": [[1, 2], [3]]}, "rows of equal length"),
        ("gosavi-1", "td", {"features": [[1], [np.nan]]}, "finite numbers"),
        ("gosavi-1", "td", {"features": np.zeros((2, 2))}, "not all of them 0"),
        ("gosavi-1", "td", {"features": np.full((2, 1, 2), 1.5)}, "a row of numbers for each"),
        ("gosavi-1", "td", {"mean_after": 5}, "mean_after needs mean_of"),
        ("gosavi-1", "td", {"features": "tiles:8"}, "tiles:TILINGSxACROSS"),
        ("gosavi-1", "td", {"features": "tiles:0x4"}, "at least one tiling"),
        ("gosavi-1", "td", {"features": "tyles"}, "tyles: No such file"),
        ("gosavi-1", "td", {"initial": [1, 2, 3]}, "3 numbers, and there are 2 features"),
        ("gosavi-1", "td", {"average": True}, "no average-reward form"),
        ("gosavi-1", "td", {"target_policy": [0.5, 0.4]}, "add up to 0.9, not 1"),
        ("gosavi-1", "td", {"target_policy": [[2, -1], [1, 0]]}, '"2" in state "1" is negative'),
        ("gosavi-1", "td", {"behaviour_policy": [1, 0]}, "the behaviour policy never does"),
        (MODEL, "td", {"target_policy": [0.2] * 5}, "must be 0: it is not available"),
        ("lqr", "td", {"features": "tiles"}, "needs finite actions"),
        (Hill, "td", {}, "continuous states need features"),
        (Hill, "sarsa", {}, "or --set features=tiles"),
        (Hill, "sarsa", {"features": np.eye(2)}, "and no matrix"),
        (Hill, "sarsa", {"features": "tiles:8x100000"}, "tiles is above the limit"),
        (Hill, "sarsa", {"features": "fourier:99"}, "10,000 features is above the limit"),
        (Hill, "bounded", {"features": "tiles", "levelling": True}, "they need a table"),
    ],
)
def test_mistakes_are_named(model, learner, options, message):
    with pytest.raises(fastac.InputError, match=message):
        fastac.run(model, learner, steps=1, **options)
