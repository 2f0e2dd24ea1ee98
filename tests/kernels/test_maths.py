"""Our exp, log, power, sine and cosine against NumPy, and vectors against plain numbers."""

import numpy as np
import pytest
from running import apply

from fastac.kernels import maths, primitives

RNG = np.random.default_rng(0)
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5])


def ulps(ours, theirs):
    return np.max(np.abs(ours - theirs) / np.spacing(np.abs(theirs)))


def test_exp():
    x = np.r_[RNG.uniform(-707, 709.782, 10**5), RNG.normal(size=10**5)]
    edges = np.r_[SPECIAL[:5], -707.01, 709.79, -1e300, 1e300, 709.782, -707, [0] * 5]
    result = apply(lambda x, y: maths.exp(x), np.r_[x, edges])
    assert ulps(result[: len(x)], np.exp(x)) <= 4
    expected = [np.nan, np.inf, 0, 1, 1, 0, np.inf, 0, np.inf, np.exp(709.782), np.exp(-707)]
    np.testing.assert_allclose(result[len(x) : -5], expected, rtol=1e-15)


def test_exp_with_no_branch_has_the_same_bits():
    x = [0.0, -0.0, -707.0, -707.01, -1e300, -np.inf, np.nan, *RNG.uniform(-40, 0, 99).tolist()]
    np.testing.assert_array_equal([*map(maths.exp_negative, x)], [*map(maths.exp, x)])


def test_the_logistic_function_has_the_bits_of_its_formula():
    x = [*SPECIAL.tolist(), 707.5, -707.5, 800.0, -800.0, *RNG.normal(0, 20, 99).tolist()]
    np.testing.assert_array_equal([*map(maths.logistic, x)], [1 / (1 + maths.exp(-y)) for y in x])


def test_log():
    x = np.r_[np.exp(RNG.uniform(-708, 709.7, 10**5)), RNG.uniform(0.5, 2, 10**5)]
    x = np.r_[x, 1 + RNG.normal(size=10**4) * 1e-9]
    result = apply(lambda x, y: maths.log(x), np.r_[x, SPECIAL])
    assert ulps(result[: len(x)], np.log(x)) <= 4
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(result[len(x) :], np.log(SPECIAL), rtol=1e-15)


def test_power():
    x, y = np.exp(RNG.uniform(-20, 20, 10**5)), RNG.uniform(-30, 30, 10**5)
    odd_x, odd_y = np.array([[0, 0], [0, 2], [0, -1], [-2, 2], [-2, 3], [-2, 0.5], [1, 9e15]]).T
    result = apply(lambda x, y: maths.power(x, y), np.r_[x, odd_x, 0.999], np.r_[y, odd_y, 1e10])
    assert (np.abs(result[: len(x)] / x**y - 1) <= 6e-16 * (1 + np.abs(y * np.log(x)))).all()
    np.testing.assert_allclose(result[len(x) :], [1, 0, np.inf, 4, -8, np.nan, 1, 0], rtol=1e-15)


def test_sine_and_cosine():
    x = np.r_[RNG.uniform(-7, 7, 10**5), RNG.uniform(-1e9, 1e9, 10**5), np.arange(16) * np.pi / 4]
    x = np.r_[x, SPECIAL]
    with np.errstate(all="ignore"):
        sin, cos = np.sin(x), np.cos(x)
    np.testing.assert_allclose(apply(lambda x, y: maths.sin_cos(x)[0], x), sin, 0, 4e-16)
    np.testing.assert_allclose(apply(lambda x, y: maths.sin_cos(x)[1], x), cos, 0, 4e-16)


def test_atan2_all_round_the_circle():
    angle = np.r_[
        np.random.default_rng(0).uniform(-np.pi, np.pi, 4000), np.arange(-7, 9) * np.pi / 8
    ]
    size = 10.0 ** np.random.default_rng(1).uniform(-300, 300, len(angle))
    x, y = size * np.cos(angle), size * np.sin(angle)
    x[:4], y[:4] = [1, 0, -1, 0], [0, 1, 0, -1]
    found = apply(lambda y, x: maths.atan2(y, x), y, x)
    np.testing.assert_allclose(found, np.arctan2(y, x), 0, 1e-15)


def test_clip_keeps_nan():
    result = apply(lambda x, y: maths.clip(x, -0.75, 0.75), SPECIAL)
    np.testing.assert_array_equal(result, np.clip(SPECIAL, -0.75, 0.75))


def test_large_integers_become_the_right_floats():
    n = np.array([2**32 + 5, -(2**40), 2**53, 0, 1, -1, 2**31, 10**10])
    np.testing.assert_array_equal(apply(lambda x, y: x * 1.0, n), n.astype(float))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x >> 11) ^ (y << 3) | ~x & (-y + x * 3 - 1),
        lambda x, y: (x < y) + 2 * (x <= y) + 4 * (x == y) + 8 * (x != y) + 16 * ~(x >= y),
    ],
)
def test_integer_operators_mean_what_they_do_in_numpy(function):
    x, y = RNG.integers(-(2**59), 2**59, (2, 64))  # beyond 64 bits, Python's would go on
    y[:8] = x[:8]
    np.testing.assert_array_equal(apply(function, x, y, np.int64), function(x, y))


def test_comparisons_with_nan_mean_what_they_do_in_numpy():
    def function(x, y):
        return 1.0 * (x < y) + 2 * (x > y) + 4 * (x == y) + 8 * (x != y) + 16 * (x >= y)

    x, y = np.repeat(SPECIAL, 8), np.tile(SPECIAL, 8)
    np.testing.assert_array_equal(apply(function, x, y), function(x, y))


def test_the_logical_shift_drops_the_sign():
    x = RNG.integers(-(2**63), 2**63, 64)
    shifted = apply(lambda x, y: primitives.shift_right(x, 11), x, dtype=np.int64)
    np.testing.assert_array_equal(shifted, x.view(np.uint64) >> np.uint64(11))
