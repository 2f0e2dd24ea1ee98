"""The regulator's formulas against SciPy's Riccati solver and a plain simulation."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

from fastac.analysis import regulator


@pytest.mark.parametrize("discount", [0.01, 0.5, 0.9, 0.9999, 1.0])
def test_riccati(discount):
    c = solve_discrete_are(discount**0.5, discount**0.5, 1, 1).item()
    w1 = regulator.optimal_weight(discount)
    assert w1 == pytest.approx(-discount * c / (1 + discount * c), rel=1e-10)
    assert regulator.curvature(w1, discount) == pytest.approx(c, rel=1e-10)


def test_the_printed_optimum():
    assert regulator.optimal_weight(0.9) == pytest.approx(-0.5884, abs=5e-5)


@pytest.mark.parametrize(
    ("w1", "sigma", "noise", "start"), [(-0.35, 0.5, 0.5, 0), (-1.4, 0.2, 1, 2)]
)
def test_against_simulation(w1, sigma, noise, start):
    rng = np.random.default_rng(0)
    x, total = np.full(20_000, start), 0.0
    for step in range(120):
        a = rng.normal(w1 * x, sigma)
        reward = -(x**2) - a**2
        total += 0.9**step * reward
        x = rng.normal(x + a, noise)
    for sample, exact in [
        (total, regulator.value(w1, sigma, 0.9, noise, start)),
        (reward, regulator.gain(w1, sigma, noise=noise)),
    ]:
        assert abs(sample.mean() - exact) < 4 * sample.std() / len(sample) ** 0.5


def test_grids_and_runaway_policies():
    values = regulator.value(np.array([-0.5, 0.5, 1e200, np.nan])[:, None], [0.0, 0.5], 0.9)
    assert np.isfinite(values[0]).all()
    assert (values[1:3] == -np.inf).all()
    assert np.isnan(values[3]).all()
    assert regulator.value(0.5, 0, 0.9, noise=0) == 0
