"""backend="python" is for debugging: `print`, `breakpoint()` and tracebacks work."""

import sys
import traceback

import pytest
from running import simulation

import fastac
from fastac.errors import RunError


def inspected(self, count):
    print(f"step {self.k}: {count}")
    if count == 2:
        breakpoint()
    return 1 // (3 - count)


class Counting(fastac.Model):
    states, actions, default_discount = fastac.Discrete(9), fastac.Discrete(2), 0.9

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return state + 1, inspected(self, state), False


class Ticking(fastac.EventModel):
    states, actions, default_average = fastac.Discrete(9), fastac.Discrete(2), True
    ticks = fastac.Array(integer=True, initial=-1)

    def start(self, rng):
        self.schedule(self.tick, 1.0)

    @fastac.event
    def tick(self, rng):
        self.ticks += 1
        self.schedule(self.tick, 1.0)
        self.decide()

    def observe(self):
        return self.ticks

    def apply(self, action, rng):
        inspected(self, self.ticks)


@pytest.mark.parametrize("model", [Counting, Ticking])
def test_print_breakpoint_and_traceback(model, capsys, monkeypatch):
    stops = []

    def hook():
        frame = sys._getframe(1)
        stops.append((frame.f_code.co_name, frame.f_lineno, frame.f_locals["count"]))

    monkeypatch.setattr(sys, "breakpointhook", hook)
    first = inspected.__code__.co_firstlineno
    with pytest.raises(RunError, match=rf"at step 4, .*line {first + 4}\) raised Zero") as caught:
        simulation(model, "bounded", 1, backend="python").advance(9)
    assert capsys.readouterr().out.splitlines() == [f"step {n + 1}: {n}" for n in range(4)]
    assert stops == [("inspected", first + 3, 2)]
    lines = [frame.line for frame in traceback.extract_tb(caught.value.__cause__.__traceback__)]
    assert "return 1 // (3 - count)" in lines and any("inspected(self" in line for line in lines)
