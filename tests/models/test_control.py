"""The compiled twins, beside Gymnasium's own environments."""

import subprocess
import sys

import numpy as np
import pytest
from traces import assert_same

import fastac
from fastac.models.catalog import BUILT_IN, built_in

gymnasium = pytest.importorskip("gymnasium")
IDS = [name.removeprefix("gym:") for name in BUILT_IN if name.startswith("gym:")]
EDGES = {
    "CartPole": ([-2.45, -3, -0.22, -3], [2.45, 3, 0.22, 3]),
    "Pendulum": ([-7, -8], [7, 8]),
    "Acrobot": ([-3.14, -3.14, -12.5, -28.2], [3.14, 3.14, 12.5, 28.2]),
    "MountainCar": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous": ([-1.2, -0.07], [0.6, 0.07]),
}
"""Of the states that Gymnasium keeps, which for the first three are not what it shows."""


def shown(name, state):
    if name.startswith("Pendulum"):
        return np.cos(state[0]), np.sin(state[0]), state[1]
    if name.startswith("Acrobot"):
        return *np.c_[np.cos(state[:2]), np.sin(state[:2])].ravel(), *state[2:]
    return state


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("name", IDS)
def test_the_compiled_step_is_gymnasiums_on_random_states(name):
    theirs, ours = gymnasium.make(name), fastac.to_gymnasium(f"gym:{name}", time_limit=0)
    assert ours.model.default_time_limit == theirs.spec.max_episode_steps
    theirs, rng, ends = theirs.unwrapped, np.random.default_rng(0), 0
    theirs.reset(seed=0)
    theirs.action_space.seed(0)
    for _ in range(2000):
        ours.reset(seed=0)
        theirs.state = rng.uniform(*EDGES[name.partition("-")[0]])
        theirs.steps_beyond_terminated = None
        ours._loop["state"][0] = shown(name, theirs.state)
        action = theirs.action_space.sample()
        found, expected = ours.step(action), theirs.step(action)
        # It shows float32, and works in that where an action is one.
        np.testing.assert_allclose(found[0], expected[0], rtol=2e-7, atol=2e-7)
        assert found[1] == pytest.approx(expected[1], rel=1e-7, abs=1e-8)
        assert found[2] == expected[2]
        ends += found[2]
    assert ends > 20 or not ours.model.terminates


@pytest.mark.parametrize("name", IDS[1:])
def test_it_starts_where_gymnasium_does(name):
    from scipy.stats import ks_2samp

    both = gymnasium.make(name), fastac.to_gymnasium(f"gym:{name}")
    theirs, ours = (np.array([env.reset(seed=i)[0] for i in range(500)]) for env in both)
    assert ks_2samp(theirs, ours.astype(np.float32)).pvalue.min() > 1e-3


@pytest.mark.parametrize(
    ("name", "least"), [("CartPole-v1", 475), ("MountainCarContinuous-v0", 90)]
)
def test_a_policy_learned_by_name_scores_in_gymnasium(name, least):
    policy, env = fastac.policy(fastac.run(f"gym:{name}", replicas=1)), gymnasium.make(name)
    total = 0.0
    for seed in range(5):
        state, over = env.reset(seed=seed)[0], False
        while not over:
            state, reward, terminated, truncated, _ = env.step(policy(state))
            total, over = total + reward, terminated or truncated
    assert total / 5 >= least


def test_a_twin_needs_no_gymnasium_and_its_trace_nothing_else(tmp_path):
    script = (
        "import sys; sys.modules['gymnasium'] = None; import fastac\n"
        "fastac.run('gym:CartPole-v1', steps=3000, replicas=1, every=500, out=sys.argv[1])\n"
        "fastac.evaluate(fastac.resume(sys.argv[1], 6000), episodes=4)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.h5"], check=True)
    whole = fastac.run("gym:CartPole-v1", steps=6000, replicas=1, every=500)
    assert_same(fastac.open(tmp_path / "a.h5"), whole)
    assert built_in("gym:CartPole-v1").states.names == ("position", "speed", "angle", "spin")
