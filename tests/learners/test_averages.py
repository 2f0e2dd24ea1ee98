"""`mean_of` gives the running mean of an iterate, and changes nothing else."""

import numpy as np
import pytest
from following import ragged_model

import fastac


def running_mean(rows):
    return (np.cumsum(rows, axis=0).T / np.arange(1, len(rows) + 1)).T


@pytest.mark.parametrize("backend", ["cpu", "python"])
def test_it_is_the_mean_of_the_steps_after_a_point(backend):
    model = ragged_model(states=6, terminal=False)
    options = {"average": True, "steps": 60, "every": 1, "replicas": 2, "backend": backend}
    run = fastac.run(model, mean_of="H, rho", mean_after=20, **options)
    for name in ("H", "rho"):
        np.testing.assert_allclose(run[f"mean_{name}"][21:], running_mean(run[name][21:]), 0, 1e-12)
        np.testing.assert_allclose(run[f"mean_{name}"][:21], run[name][:21], 0, 1e-12)
    np.testing.assert_array_equal(run.H[:], fastac.run(model, **options).H[:])


def test_a_large_array_is_sampled():
    run = fastac.run("garnet", "td", size=320, mean_of="v", steps=2000, every=20, replicas=2)
    np.testing.assert_allclose(run.mean_v[1:], running_mean(run.v[1:]), atol=1e-12)


def test_the_average_is_nearer_than_the_iterate():
    run = fastac.run("random-walk", critic_step="k**-0.55", mean_of="v", mean_after=1e4, steps=2e5)
    last, mean = (np.std(rows[-1] - np.arange(1, 6) / 6) for rows in (run.v, run.mean_v))
    assert mean < last / 1.5


def test_a_wrong_name_is_told_the_right_ones():
    with pytest.raises(fastac.InputError, match=r'array to average "V".*v'):
        fastac.run("random-walk", mean_of="V", steps=1)
