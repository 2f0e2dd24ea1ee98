"""Intervals and the test of settling, on numbers that no simulation made."""

import numpy as np
import pytest
from scipy import signal, stats

from fastac.analysis.confidence import pooled_mean
from fastac.analysis.settling import Pattern, changes_in
from fastac.analysis.simulated_run import SLICES, Slices

TIME = np.linspace(0, 1, SLICES)


def test_without_skew_the_interval_is_students():
    values = np.r_[-np.arange(8.0), np.arange(8.0)] + 3
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert pooled_mean(values, np.ones(16))[1:] == pytest.approx(expected, rel=1e-4)


def test_skewed_replicas_are_still_covered():
    samples = np.random.default_rng(0).exponential(size=(3000, 16))
    ends = np.array([pooled_mean(own, np.ones(16))[1:] for own in samples])
    assert 0.93 < np.mean((ends[:, 0] < 1) & (ends[:, 1] > 1)) < 0.97  # Student's covers 0.91


@pytest.mark.parametrize(
    ("mean", "pattern"),
    [
        (0 * TIME, None),
        (4 * TIME, Pattern.GROWS),
        (-4 * np.sqrt(TIME), Pattern.GROWS),
        (8 * np.exp(-20 * TIME), Pattern.STARTS),
        *((3 * np.sin(2 * np.pi * n * TIME + n), Pattern.SWINGS) for n in (1, 2.5, 20)),
        (3 * np.sin(60 * TIME) + 6 * TIME, Pattern.GROWS),
        (3 * np.sin(60 * TIME) + 40 * np.exp(-30 * TIME), Pattern.STARTS),
    ],
)
def test_each_pattern_is_told_from_the_others(mean, pattern):
    shocks = np.random.default_rng(1).normal(size=(100, 16, SLICES + 20))
    found = []
    for noise in signal.lfilter([1], [1, -0.5], shocks)[..., 20:]:
        change = changes_in({"x": Slices(np.ones_like(noise), 10 + mean + noise)}).get("x")
        found.append(change and change.pattern)
    assert found.count(pattern) >= 93
