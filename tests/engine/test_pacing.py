"""The lanes may change in the middle of a run, and no bit with them."""

import itertools

import pinned
import pytest

from fastac.engine import pacing
from fastac.engine.simulation import Simulation


@pytest.mark.parametrize(("slower", "asked"), [(True, [False, True]), (False, [False, False])])
def test_a_slow_run_tries_one_lane_and_keeps_the_faster_way(slower, asked, monkeypatch):
    unbroken, calls, use_lanes = (
        pinned.hashes(pinned.run("shop", threads=1)),
        [],
        Simulation.use_lanes,
    )
    # Each reading of this clock is a second later, or on one lane that times 100 or 0.0001.
    ticks = itertools.accumulate(iter(lambda: (1e2 if slower else 1e-4) if calls else 1.0, None))
    monkeypatch.setattr(pacing, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    monkeypatch.setattr(pacing, "BLOCK_SECONDS", 1e4)
    monkeypatch.setattr(
        Simulation,
        "use_lanes",
        lambda self, wanted: calls.append(wanted) or use_lanes(self, wanted),
    )
    assert pinned.hashes(pinned.run("shop", threads=1)) == unbroken
    assert calls == asked
