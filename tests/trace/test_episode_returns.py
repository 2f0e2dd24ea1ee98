"""The return of each episode."""

import numpy as np
import pytest
from traces import assert_same, stopped

import fastac


def summed(trace, rewards):
    """From rewards[step, replica], in order, as a user of Gymnasium would."""
    found = np.full(trace.episode_length.shape, np.nan)
    for replica, lengths in enumerate(trace.episode_length.T):
        pieces = np.split(rewards[:, replica], lengths[lengths > 0].cumsum())[:-1]
        found[: len(pieces), replica] = [np.cumsum(piece)[-1] for piece in pieces]
    return found


class Payer(fastac.Model):
    """Its first reward would swallow the others in a running total."""

    states, actions = fastac.Discrete(1), fastac.Discrete(1)
    terminates = True
    paid = fastac.Array(record=True)

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        self.paid = 1e20 if self.k == 1 else rng.normal()
        return 0, self.paid, 1.0, rng.random() < 0.2


@pytest.mark.parametrize("backend", ["cpu", "python"])
def test_it_is_the_plain_sum(backend):
    options = {"steps": 200, "replicas": 4, "every": 1, "time_limit": 7, "keep_episodes": 50}
    trace = fastac.run(Payer, discount=0.5, backend=backend, threads=1, **options)
    assert np.isnan(trace.episode_return).any() and (trace.episode_length[-1] > 0).any()
    np.testing.assert_array_equal(trace.episode_return, summed(trace, trace.paid[1:]))


@pytest.mark.parametrize("revisit", [0, 0.5])
def test_it_survives_a_stop_and_an_extension(tmp_path, revisit):
    ring = np.roll(np.eye(9), 1, axis=1)  # a revisit begins an episode up to 8 steps late
    model = fastac.from_arrays([ring], np.arange(9.0)[:, None], start=np.eye(9)[0])
    options = {"time_limit": 300, "keep_episodes": 30_000, "revisit": revisit, "discount": 0.9}
    path = stopped(tmp_path / "a.h5", model, **options)
    before = fastac.open(path)
    early, extended = before.episode_return, fastac.resume(path, 6_100_123, threads=1)
    sizes = {"replicas": before.replicas, "seed": before.settings["seed"], "steps": 6_100_123}
    assert_same(extended, fastac.run(model, threads=1, **sizes | options))
    known = ~np.isnan(early)
    assert known.any() and np.array_equal(early[known], extended.episode_return[known])


def test_an_array_of_the_users_keeps_the_name(tmp_path):
    class Own(Payer):
        episode_return = fastac.Array(initial=3, record=True)

    options = {"steps": 50, "replicas": 2, "backend": "python", "out": tmp_path / "a.h5"}
    trace = fastac.run(Own, discount=0.5, **options)
    trace = fastac.resume(trace, 60, model=Own, backend="python")
    trace.verify()
    assert (trace.episode_return[:] == 3).all() and trace.episode_length.any()
