"""Every learner follows its plain twin, step for step, on the same random numbers."""

import math

import numpy as np
import pytest
import twins
from following import COUNTED, COUNTED_TEXT, follows, ragged_model

import fastac

PRINTED = {
    "actor_step": lambda k, n, m, A: math.log(k + 1) / (k + 1),
    "critic_step": lambda k, n, m, A: 150 / (300 + k),
}


@pytest.mark.parametrize(
    ("text", "exploration"),
    [(None, lambda k, n, m, A: 0.5 * 0.999 ** (k - 1)), ("0.5/k", lambda k, n, m, A: 0.5 / k)],
)
def test_bounded_as_printed(text, exploration):
    def twin(task):
        return twins.Bounded(task.mdp.available, **PRINTED, exploration=exploration)

    follows(twin, "gosavi-2", "bounded", ["J", "H"], preset="paper", exploration=text)


@pytest.mark.parametrize("timed", [False, True])
def test_bounded_with_terminals_restarts_and_a_time_limit(timed):
    def twin(task):
        return twins.Bounded(task.mdp.available, **COUNTED, initial=1.5)

    options = COUNTED_TEXT | {"restart": 0.05, "time_limit": 9, "initial": 1.5}
    trace = follows(twin, ragged_model(timed=timed), "bounded", ["J", "H"], **options)
    assert trace.episode_length.max() == 9


def test_classical_as_printed():
    def twin(task):
        settings = PRINTED | {"exploration": lambda *_: 0, "temperature": lambda *_: 1}
        return twins.Classical(task.mdp.available, **settings)

    follows(twin, "gosavi-1", "classical", ["J", "H"], preset="paper")


def test_classical_with_temperature_clipping_and_exploration():
    def twin(task):
        cooling = {"temperature": lambda k, n, m, A: 0.1 + 100 / (50 + k), "limit": 1.5}
        return twins.Classical(task.mdp.available, **COUNTED, **cooling)

    options = COUNTED_TEXT | {"temperature": "0.1+100/(50+k)", "clip": 1.5, "initial": 0}
    trace = follows(twin, ragged_model(), "classical", ["J", "H", "clipped"], **options)
    assert trace.clipped[-1].min() > 0


@pytest.mark.parametrize(
    ("boxes", "decay", "lam"), [(10, 0.9, 0), (3, 0, 0), (3, 0.5, 0.8), (0, 0.9, 0)]
)
def test_eligibility_on_lqr(boxes, decay, lam):
    def twin(task):
        start = {"initial": [-0.35, 0], "spread": [0.15, 0]}
        return twins.Eligibility([4], boxes, 0.001, 0.2, decay, lam=lam, **start)

    options = {"boxes": boxes, "trace_decay": decay, "critic_trace_decay": lam, "time_limit": 100}
    follows(twin, "lqr", "eligibility", ["J", "w"], model_twin=twins.LQR(), **options)


@pytest.mark.parametrize(("preset", "lam"), [(None, 0), ("paper", 0), (None, 0.5)])
def test_eligibility_on_cartpole(preset, lam):
    extent = np.array([2.4, 2, math.radians(12), 1.5])

    def twin(task):
        options = {"scale": 1 / extent, "floor": 0.1, "lam": lam}
        options |= {"eligibility_scale": 1.0} if preset else {}
        return twins.Eligibility(extent, 3, 0.001 if preset else 0.1, 0.5, 0.95, **options)

    options = {"preset": preset, "critic_trace_decay": lam, "time_limit": 70}
    follows(twin, "cartpole", "eligibility", ["J", "w"], model_twin=twins.CartPole(), **options)


@pytest.mark.parametrize("model", ["cartpole", "lqr"])
def test_a_lone_replica_guesses_its_next_box_and_changes_no_bit(model):
    alone, among = (fastac.run(model, steps=3000, replicas=n, threads=1) for n in (1, 4))
    np.testing.assert_array_equal(alone.J[:, 0], among.J[:, 0])
    np.testing.assert_array_equal(alone.w[:, 0], among.w[:, 0])
