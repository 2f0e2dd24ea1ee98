"""Sparse models of many shapes, against QuantEcon, a linear programme and closed forms."""

import subprocess
import sys

import numpy as np
import pytest
from quantecon.markov import DiscreteDP
from scipy import sparse
from scipy.optimize import linprog

import fastac
from fastac.analysis.exact import factors, linear, optimum, policy_values
from fastac.analysis.exact.linear import Chain
from fastac.analysis.exact.rows import SparseRows
from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP


def table(successors, chance, reward, **columns):
    """A read-only model from arrays that broadcast to [state, action, successor]."""
    shape = successors.shape
    chance = np.broadcast_to(chance, shape)
    columns |= {"probability": chance / chance.sum(axis=2, keepdims=True), "reward": reward}
    state, action, _ = np.indices(shape).reshape(3, -1)
    mdp = FiniteMDP.from_transitions(
        *shape[:2],
        state=state,
        action=action,
        next_state=successors.ravel(),
        **{name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()},
    )
    for array in (mdp.first, mdp.next_state, mdp.probability, mdp.reward):
        array.flags.writeable = False
    return mdp


def random(size, rng, successors=8):
    shape = (size, 4, successors)
    return table(rng.integers(size, size=shape), rng.random(shape), rng.normal(size=shape))


def deterministic(size, rng):
    following = rng.integers(size, size=(size, 3, 1))
    following[:, 0, 0] = np.roll(np.arange(size), 1)
    return table(following, 1.0, rng.random((size, 3, 1)))


def neighbours(size):
    return np.clip(np.arange(size)[:, None, None] + np.array([[-1, 0, 1]] * 2), 0, size - 1)


def walk(size, rng):
    return table(neighbours(size), [[0.5, 0.1, 0.4], [0.4, 0.1, 0.5]], rng.random((size, 2, 1)))


def river(size, rng):
    reward = np.zeros((size, 2, 1))
    reward[0, 0], reward[-1, 1] = 5, 3000
    return table(neighbours(size), [[1, 0, 0], [0.1, 0.6, 0.3]], reward)


def walk_with_rare_leaps(size, rng):
    following = neighbours(size)
    following[:, :, 1] = rng.integers(size, size=(size, 2))
    return table(following, [[0.5, 1e-4, 0.5], [0.45, 1e-4, 0.55]], rng.random((size, 2, 1)))


def clusters(size, rng, count=10, stay=True):
    each = size // count
    home = ((np.arange(size) // each + (not stay)) % count)[:, None, None]
    following = home * each + rng.integers(each, size=(size, 3, 4))
    if stay:
        following[:, :, 0] = rng.integers(size, size=(size, 3))
    return table(following, [1e-4, 1, 1, 1], rng.random((size, 3, 1)) + home / count)


def periodic(size, rng):
    return clusters(size, rng, stay=False)


def grid(size, rng):
    side = int(size**0.5)
    cells = np.indices((side, side)).reshape(2, -1).T
    following = np.clip(cells[:, None] + [[0, 1], [1, 0], [0, -1], [-1, 0]], 0, side - 1) @ [
        side,
        1,
    ]
    reward = rng.random((side**2, 1, 1))
    return table(np.repeat(following[:, None], 4, axis=1), np.eye(4) + 0.3, reward)


SHAPES = [random, deterministic, walk, river, walk_with_rare_leaps, clusters, periodic, grid]


def pair_matrix(mdp):
    arrays = (mdp.probability.copy(), mdp.next_state.copy(), mdp.first.copy())
    return sparse.csr_matrix(arrays, (mdp.available.size, len(mdp.states)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("discount", [0.9, 0.9999])
def test_agrees_with_quantecon(shape, discount):
    rng = np.random.default_rng(1)
    mdp = shape(400, rng)
    pairs = np.nonzero(mdp.available)
    peer = DiscreteDP(mdp.expected(mdp.reward).ravel(), pair_matrix(mdp), discount, *pairs)
    expected, found = peer.solve("pi", max_iter=1000), optimum(mdp, discount)
    close = {"abs": 1e-10 * np.abs(expected.v).max(), "rel": 0}
    assert found.value == pytest.approx(expected.v, **close)
    assert found.q.ravel() == pytest.approx(peer.R + discount * (peer.Q @ expected.v), **close)
    assert found.error_bound < 1e-6

    policies = np.vstack([found.policy, rng.integers(mdp.shape[1], size=(4, 400))])
    values = np.array([peer.evaluate_policy(policy) for policy in policies])
    assert policy_values(mdp, discount, policies) == pytest.approx(values, **close)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_gain_agrees_with_a_linear_programme(shape):
    mdp = shape(400, np.random.default_rng(2))
    leaving = sparse.kron(sparse.eye(400), np.ones((mdp.shape[1], 1)))
    balance = sparse.vstack([np.ones((1, mdp.available.size)), (leaving - pair_matrix(mdp)).T])
    best = linprog(-mdp.expected(mdp.reward).ravel(), A_eq=balance, b_eq=np.eye(401)[0])
    found = optimum(mdp, 1.0)
    assert found.gain == pytest.approx(-best.fun, rel=1e-5)
    assert found.error_bound < 1e-9
    assert policy_values(mdp, 1.0, [found.policy]) == pytest.approx(found.gain, rel=1e-9)


@pytest.mark.parametrize("shape", [river, walk_with_rare_leaps, clusters, deterministic])
@pytest.mark.parametrize("discount", [0.9999, 1.0])
def test_large_slow_models_do_not_fill_in(shape, discount, monkeypatch):
    """With fill-in, each of these would take gigabytes."""
    splu = sparse.linalg.splu

    def watched(system, *order, **options):
        lu = splu(system, *order, **options)
        assert lu.nnz < 20 * system.nnz
        return lu

    monkeypatch.setattr(sparse.linalg, "splu", watched)
    assert optimum(shape(30_000, np.random.default_rng(3)), discount).error_bound < 1e-6


@pytest.mark.parametrize("discount", [0.99, 1.0])
def test_many_ties_do_not_take_turns_for_ever(discount, monkeypatch):
    solves, solve = [], Chain.solve
    monkeypatch.setattr(Chain, "solve", lambda *given: solves.append(1) or solve(*given))
    for seed in range(5):
        rng, shape = np.random.default_rng(seed), (1500, 4, 3)
        ring = np.arange(1500)[:, None, None]
        following = (ring + rng.integers(-1, 2, shape)) % 1500
        following[:, :1] = (ring + 1) % 1500
        mdp = table(following, 10 ** rng.uniform(-5, 0, shape), rng.integers(2, size=(1500, 4, 1)))
        assert optimum(mdp, discount).error_bound < 1e-9
    assert len(solves) < 500


def test_a_tangle_is_not_factorised_whole():
    rng = np.random.default_rng(4)
    assert not factors._is_thin(pair_matrix(random(3000, rng, 3))[::4])
    assert factors._is_thin(pair_matrix(grid(90_000, rng))[::4])


def test_admission_by_the_mm1k_formula():
    """Admit (10 each) or refuse arrivals at rate 1, served at 1.25, at a cost of 1 a unit time."""
    for room in (20, 2000):
        length = np.arange(room + 1)[:, None, None]
        following = np.clip(length + np.array([[-1, 0], [-1, 1]]), 0, room)
        lump = 10.0 * (following > length)
        mdp = table(following, [1.25, 1], lump, time=1 / 2.25, reward_rate=-length)
        found = optimum(mdp, 1.0)
        assert found.gain == pytest.approx(7.243473, abs=1e-6)
        assert found.policy[:7].tolist() == [1] * 5 + [0] * 2


def test_gamblers_ruin_has_a_gain_for_each_start():
    size = 1001
    chance = np.tile([0.5, 0, 0.5], (size, 2, 1))
    chance[[0, -1]] = [0, 1, 0]
    mdp = table(neighbours(size), chance, (np.arange(size) == size - 1)[:, None, None])
    gains = policy_values(mdp, 1.0, np.zeros((1, size), int))[0]
    assert gains == pytest.approx(np.linspace(0, 1, size), abs=1e-9)
    with pytest.raises(InputError, match='1 from state "1000" but 0 from state "0"'):
        optimum(mdp, 1.0)


def test_a_trap_that_takes_ages_to_reach_still_sets_the_gain():
    policy = np.r_[0, np.ones(299, int)]
    assert policy_values(river(300, None), 1.0, [policy]) == pytest.approx(5)


def test_near_ties_on_a_grid_do_not_take_an_lu_each(monkeypatch):
    made = []
    monkeypatch.setattr(linear, "factorise", lambda *a: made.append(1) or factors.factorise(*a))
    found = fastac.solve("gridworld", size=100, slip=0.2, discount=0.9999)
    assert 0 < len(made) < 20 and found.error_bound < 1e-10 * found.value.max()


@pytest.mark.parametrize("reach", [0, 1, 2, 9])
def test_a_band_is_solved_as_by_numpy(reach):
    rng = np.random.default_rng(reach)
    moves = np.tril(np.triu(rng.random((30, 30)), -reach), (reach + 1) // 2)
    moves /= moves.sum(axis=1, keepdims=True)
    rows, b = SparseRows.from_scipy(sparse.csr_array(moves)), rng.normal(size=30)
    expected = np.linalg.solve(np.eye(30) - 0.99 * moves, b)
    assert factors.is_banded(rows)
    assert factors.factorise(rows, 0.99)[0](b) == pytest.approx(expected, rel=1e-11)


def test_sweeps_end_the_swing_of_a_chain_with_a_period_of_two():
    swap = SparseRows.from_scipy(sparse.csr_array([[0, 1.0], [1, 0]]))
    chain, b = Chain(swap, 0.99, 0.99, 0, linear.Effort()), np.array([1.0, 0])
    x, residual = chain.sweeps(b, 0.0, least=6)
    assert residual == pytest.approx(b - chain.apply(x), abs=1e-14)
    assert np.ptp(residual) < 0.01


def test_a_slow_first_policy_does_not_commit_the_search_to_lu(monkeypatch):
    """Running a machine for ever mixes slowly. Replacing it when it is worn does not."""
    monkeypatch.delattr(linear, "factorise")
    after = np.arange(5000)[:, None, None] * np.array([[1], [0]])
    following = np.minimum(after + np.array([0, 7, 60, 400]), 4999)
    found = optimum(table(following, [4, 3, 2, 1], -after / 500 - [[0], [20]]), 0.995)
    assert found.policy[[0, -1]].tolist() == [0, 1] and found.error_bound < 1e-9


def test_a_model_that_mixes_fast_is_solved_without_numba_or_scipy():
    fastac.solve("garnet", size=500)  # so that its loops are in the cache
    code = """import sys, fastac
assert fastac.solve("garnet", size=500).error_bound < 1e-10
assert not {"numba", "scipy"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)
