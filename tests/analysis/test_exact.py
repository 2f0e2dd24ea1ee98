"""Exact solutions against published answers, QuantEcon, enumeration and rational arithmetic."""

import functools
import itertools
import math
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import fastac
from fastac.analysis.exact import bellman, elimination, optimum, policy_values
from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP


@pytest.fixture(params=["dense", "sparse"])
def storage(request, monkeypatch):
    """Small models also take the path of large ones."""
    if request.param == "sparse":
        monkeypatch.setattr(bellman, "DENSE_STATES", 0)


def from_arrays(p, r, **columns):
    """p is [action][state][next]; the others broadcast to it."""
    p = np.asarray(p, float)
    a, s, t = p.nonzero()
    columns = {k: np.broadcast_to(v, p.shape)[a, s, t] for k, v in {"reward": r, **columns}.items()}
    return FiniteMDP.from_transitions(
        p.shape[1], len(p), state=s, action=a, next_state=t, probability=p[a, s, t], **columns
    )


def by_pair(r):
    return np.transpose(r)[:, :, None]


def gosavi(**columns):
    p = [[[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]]
    return from_arrays(p, [[[6, -5], [7, 12]], [[10, 17], [-14, 13]]], **columns)


def awkward(seed, timed, ending=False, scale=1.0):
    """Few successors and whole rewards: ties, cycles and closed classes are common."""
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 4), *[rng.integers(1, 6)] * 2)
    p = rng.integers(1, 4, shape) * (rng.random(shape) < 0.2)
    p += np.eye(shape[1], dtype=int)[rng.integers(shape[1], size=shape[:2])]
    p = p / p.sum(axis=2, keepdims=True)
    p[1:][rng.random(shape[:2])[1:] < 0.2] = 0
    columns = {"terminal": rng.random(shape) < 0.1} if ending else {}
    if timed:
        columns["time"] = rng.integers(1, 6, shape)
    return from_arrays(p, scale * rng.integers(-3, 4, shape), **columns)


def all_policies(mdp):
    return np.array(list(itertools.product(*map(np.flatnonzero, mdp.available))))


def rational_values(mdp, discount, policy):
    """A policy's value with no rounding at all, by Gauss-Jordan elimination."""
    states, actions = mdp.shape
    rows = np.eye(states, states + 1, dtype=int).astype(object)
    for s, a in enumerate(policy):
        span = range(*mdp.first[s * actions + a :][:2])
        total = sum(Fraction(mdp.probability[i]) for i in span)
        for i in span:
            p = Fraction(mdp.probability[i]) / total
            rows[s, -1] += p * Fraction(mdp.reward[i])
            time = 1 if mdp.time is None else int(mdp.time[i])
            rows[s, mdp.next_state[i]] -= 0 if mdp.terminal[i] else p * Fraction(discount) ** time
    for s in range(states):
        rows[s] /= Fraction(rows[s, s])
        for other in set(range(states)) - {s}:
            rows[other] -= rows[other, s] * rows[s]
    return rows[:, -1]


@functools.cache
def enumerated(discount, *model):
    """An awkward model, its policies and their exact values, or at a discount of 1 their gains."""
    mdp, rate = awkward(*model), Fraction(1, 10**30)
    policies, factor = all_policies(mdp), 1 - rate if discount == 1 else discount
    values = np.array([rational_values(mdp, factor, policy) for policy in policies])
    return mdp, policies, (values * rate).astype(float) if discount == 1 else values


FOREST = [[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3]


@pytest.mark.parametrize(
    ("p", "r", "discount", "value"),
    [
        (
            [[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]],
            [[5, 10], [-1, 2]],
            0.99,
            [392.299107, 386.160714],
        ),
        (FOREST, [[0, 0], [0, 1], [4, 2]], 0.9, [26.244, 29.484, 33.484]),
        (FOREST, [[0, 0], [0, 1], [4, 2]], 0.0, [0, 1, 4]),
        ([[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]], [[5, 10], [-1, 0]], 0.95, [-8.571429, -20]),
    ],
)
def test_published_values(storage, p, r, discount, value):
    assert optimum(from_arrays(p, by_pair(r)), discount).value == pytest.approx(value, abs=1e-6)


def test_gosavi_with_times(storage):
    timed = gosavi(time=[[[1, 5], [120, 60]], [[50, 75], [7, 2]]])
    for mdp, gain, policy in [(timed, 2.104478, [0, 1]), (gosavi(), 10.56, [1, 0])]:
        found = optimum(mdp, 1.0)
        assert found.gain == pytest.approx(gain, abs=1e-6)
        assert found.policy.tolist() == policy
    found = optimum(timed, math.exp(-0.01))
    assert found.value == pytest.approx([211.002986, 217.509939], abs=1e-6)
    assert found.gain is None


@pytest.mark.parametrize("discount", [0.0, 0.5, 0.9999, 1 - 1e-9])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_the_bound_holds_and_is_small(storage, discount, scale):
    for seed in range(12):
        mdp, policies, values = enumerated(discount, seed, seed % 2, seed % 3 == 0, scale)
        found, best = optimum(mdp, discount), values.max(axis=0)
        assert max(abs(best - list(map(Fraction, found.value)))) <= found.error_bound
        assert found.error_bound < 1e-13 * scale / (1 - discount) ** 2
        assert policy_values(mdp, discount, policies) == pytest.approx(
            values.astype(float), abs=1e-13 * scale / (1 - discount) ** 2
        )
        for policy in policies[(values == best).all(axis=1)]:
            assert found.optimal[np.arange(len(policy)), policy].all()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_average_reward_against_enumeration(storage, scale):
    refused = 0
    for seed in range(60):
        mdp, policies, gains = enumerated(1, seed, seed % 2, False, scale)
        assert policy_values(mdp, 1.0, policies) == pytest.approx(gains, abs=1e-12 * scale)
        best = gains.max(axis=0)
        if np.ptp(best) > 1e-12 * scale:
            refused += 1
            with pytest.raises(InputError, match=r"no single gain: .* from state"):
                optimum(mdp, 1.0)
            continue
        found = optimum(mdp, 1.0)
        assert abs(found.gain - best[0]) <= found.error_bound + 1e-25 * scale < 1e-11 * scale
        assert policy_values(mdp, 1.0, [found.policy])[0] == pytest.approx(best, abs=1e-12 * scale)
    assert 0 < refused < 30


def test_rewards_that_accrue(storage):
    mdp = from_arrays([[[0, 1], [1, 0]]], 0.0, time=[[[2], [3]]], reward_rate=4.0)
    assert optimum(mdp, 1.0).gain == pytest.approx(4)
    assert optimum(mdp, 0.9).value == pytest.approx([-4 / math.log(0.9)] * 2)
    assert optimum(mdp, 0.0).value.tolist() == [0, 0]


def test_terminal_states_and_unavailable_actions(storage):
    mdp = from_arrays([[[0, 0, 0], [0, 0, 1], [0, 0, 0]], [[0, 1, 0], [0, 0, 1], [0, 0, 0]]], -1.0)
    found = optimum(mdp, 0.5)
    assert found.value == pytest.approx([-1.5, -1, 0])
    assert found.q == pytest.approx(np.array([[-np.inf, -1.5], [-1, -1], [-np.inf, -np.inf]]))
    assert found.policy.tolist() == [1, 0, -1]
    assert found.optimal.tolist() == [[False, True], [True, True], [False, False]]
    assert policy_values(mdp, 0.5, [[1, 1, -1]])[0] == pytest.approx(found.value)
    with pytest.raises(InputError, match="terminates, so it has no long-run average"):
        fastac.solve(mdp, average=True)
    with pytest.raises(InputError, match='action "0" is not available in state "0"'):
        policy_values(mdp, 0.5, [[0, 0, 0]])
    with pytest.raises(InputError, match="from 0 to 1"):
        policy_values(mdp, 0.5, [[257, 0, 0]])


def test_a_huge_penalty_does_not_blur_the_rest():
    found = optimum(from_arrays(np.ones((3, 1, 1)), by_pair([[1, 1 - 1e-9, -1e15]])), 0.9)
    assert found.error_bound < 1e-11
    assert found.optimal.tolist() == [[True, False, False]]


def test_repeated_policies_keep_their_places():
    policies = np.random.default_rng(0).integers(2, size=(100_000, 2))
    values = policy_values(gosavi(), 0.8, policies)
    for policy in all_policies(gosavi()):
        expected = rational_values(gosavi(), 0.8, policy).astype(float)
        assert np.allclose(values[(policies == policy).all(axis=1)], expected, rtol=1e-13)
    assert policy_values(gosavi(), 0.8, policies[:0]).shape == (0, 2)


def test_a_small_model_loads_neither_scipy_nor_numba():
    code = """
import sys
from fastac.analysis.exact import optimum, policy_values
from fastac.models.mdp import FiniteMDP
m = FiniteMDP.from_transitions(1, 1, state=[0], action=[0], next_state=[0], probability=1, reward=1)
optimum(m, 0.9), optimum(m, 1.0), policy_values(m, 0.9, [[0]])
assert not {"scipy", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def ruin(up):
    """A walk between ends that pay 1 and 3, and its exact gains. Action 1 walks fairly."""
    p, inner = np.zeros((2, len(up) + 2, len(up) + 2)), np.arange(1, len(up) + 1)
    p[:, 0, 0] = p[:, -1, -1] = 1
    p[0, inner, inner + 1], p[1, inner, inner + 1] = up, 0.5
    p[:, inner, inner - 1] = 1 - p[:, inner, inner + 1]
    odds = np.cumsum([0, *np.cumprod([Fraction(1), *(1 / Fraction(q) - 1 for q in up)])])
    reward = np.r_[1, 0 * inner, 3][:, None]
    return from_arrays(p, reward), (1 + 2 * odds / odds[-1]).astype(float)


@pytest.mark.parametrize("wells", [1, 2])
@pytest.mark.parametrize("depth", [6, 21, 28, 100])
def test_a_gain_is_right_however_long_it_takes_to_reach_a_closed_class(depth, wells):
    """It takes about 3^depth steps."""
    mdp, exact = ruin([0.75] * 2 + ([0.75] * depth + [0.25] * (depth + 1)) * wells)
    slow, fair = policy_values(mdp, 1.0, np.outer([0, 1], np.ones(len(exact), int)))
    assert slow == pytest.approx(exact, rel=1e-10)
    assert fair == pytest.approx(np.linspace(1, 3, len(exact)), rel=1e-10)


@pytest.mark.parametrize("depth", [6, 21, 28, 100])
def test_a_total_is_right_however_long_it_takes_to_end(depth):
    mdp, exact = ruin([0.75] * (depth + 2) + [0.25] * (depth + 1))
    ends = np.isin(mdp.next_state, [0, len(exact) - 1])
    paid = replace(mdp, terminal=ends, reward=ends * exact[mdp.next_state])
    assert policy_values(paid, 1.0, [[0] * len(exact)])[0] == pytest.approx(exact, rel=1e-10)


def two_wells(depth, axes):
    """A walk on a grid that is pulled to two corners, its rewards and times, and its exact gain.

    It is Metropolis's chain, so a state's share of the steps is in proportion to 3^-height.
    """
    place = np.indices((2 * depth,) * axes).reshape(axes, -1)
    height = np.minimum(place.sum(axis=0) + 1, (2 * depth - 1 - place).sum(axis=0))
    moves = np.hstack([np.eye(axes, dtype=int), -np.eye(axes, dtype=int)])
    state = np.repeat(np.arange(len(height)), 2 * axes)
    to = np.ravel_multi_index(
        place[:, state] + np.tile(moves, len(height)), (2 * depth,) * axes, "clip"
    )
    chance = np.minimum(3.0 ** (height[state] - height[to]), 1) / (2 * axes)
    reward, time = place[0] - depth / 3, 1.0 + place[-1] % 3
    both = np.r_[state, state]
    mdp = FiniteMDP.from_transitions(
        len(height),
        1,
        state=both,
        action=0 * both,
        next_state=np.r_[to, state],
        probability=np.r_[chance, 1 / (2 * axes) - chance],
        reward=reward[both],
        time=time[both],
    )
    return mdp, 3.0**-height @ reward / (3.0**-height @ time)


@pytest.mark.parametrize(("depth", "axes"), [(5, 1), (22, 1), (30, 1), (400, 1), (30, 2), (8, 3)])
def test_a_gain_is_right_however_long_it_takes_to_go_round(depth, axes):
    mdp, exact = two_wells(depth, axes)
    assert policy_values(mdp, 1.0, [[0] * len(mdp.states)]) == pytest.approx(exact, rel=1e-10)


def test_a_gain_is_that_of_a_well_too_deep_to_leave_and_not_of_a_steeper_one():
    at = np.arange(3000)
    up, both = np.where(at < 100, 0.1, 0.6), np.r_[at, at]
    mdp = FiniteMDP.from_transitions(
        len(at),
        1,
        state=both,
        action=0 * both,
        next_state=np.r_[at + 1, at - 1].clip(0, at[-1]),
        probability=np.r_[up, 1 - up],
        reward=both,
    )
    assert policy_values(mdp, 1.0, [0 * at]) == pytest.approx(at[-1] - 2, rel=1e-10)


def test_a_slow_chain_that_would_fill_in_is_solved_as_others_are(monkeypatch):
    monkeypatch.setattr(elimination, "DENSE_STATES", 0)
    monkeypatch.setattr(elimination, "FREE_ENTRIES", -(10**9))
    mdp, exact = ruin([0.75] * 15 + [0.25] * 14)
    assert policy_values(mdp, 1.0, [[0] * len(exact)])[0] == pytest.approx(exact, rel=1e-7)
