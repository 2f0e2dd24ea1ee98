"""A replica is marked at the step at which any of its peaks stops being finite."""

import numpy as np
import pytest
from running import simulation

import fastac
from fastac import Array


class Overflowing(fastac.Learner):
    """Each replica draws which of its arrays is to overflow, and when."""

    a, b, c = (Array(peak=True) for _ in range(3))
    which, when = Array(integer=True), Array(integer=True)

    def start(self, rng):
        self.which, self.when = rng.integers(3), 1 + rng.integers(30)

    def act(self, state, rng):
        return 0

    def update(self, t, rng):
        bad = np.nan if self.when % 2 else -np.inf
        self.a, self.b, self.c = [
            bad if self.k == self.when and self.which == i else 1.7e308 for i in range(3)
        ]


@pytest.mark.parametrize("lanes", [1, 8])
def test_any_peak_marks_the_step_at_which_it_overflows(lanes):
    (run := simulation("gosavi-1", Overflowing, 24, lanes=lanes)).advance(20)
    when = run["learner.when"]
    assert {*run["learner.which"][when <= 20]} == {0, 1, 2}
    np.testing.assert_array_equal(run["diverged_at"], np.where(when <= 20, when, -1))
