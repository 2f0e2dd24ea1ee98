"""Which actions can go on for ever, against striking them out one round at a time."""

import numpy as np
import pytest

from fastac.models import ends
from fastac.models.classics import Garnet


@pytest.mark.parametrize("compiled_from", [0, 10**9], ids=["compiled", "in Python"])
def test_the_actions_that_last(monkeypatch, compiled_from):
    monkeypatch.setattr(ends, "COMPILED_FROM", compiled_from)
    moves = ends.Moves(Garnet(size=300, choices=3, branches=1).mdp)
    allowed = np.random.default_rng(0).random((300, 3)) < 0.45
    left = allowed.copy()
    while (doomed := left & moves.into(~left.any(axis=1))).any():
        left &= ~doomed
    assert 0 < left.sum() < allowed.sum()
    assert np.array_equal(moves.lasting(allowed), left)
