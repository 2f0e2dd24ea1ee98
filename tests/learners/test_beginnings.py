"""What surrounds the tabular updates by default: first tries, levelling and restarts."""

import math
import runpy
from pathlib import Path

import learner_twins as plain
import numpy as np
import pytest
from following import follows, ragged_model

import fastac
from fastac.analysis.exact import optimum, policy_values

TABLES = runpy.run_path(Path(__file__).parents[2] / "scripts/problems/tables.py")
DEFAULTS = {
    "actor_step": lambda k, n, m, A: 1 / (1 + 0.15 * n),
    "critic_step": lambda k, n, m, A: 1 / (1 + 0.015 * m),
    "exploration": lambda k, n, m, A: min(0.35, A - 1),
}


class Surrounded(plain.Bounded):
    def __init__(self, mdp, levels):
        best = np.where(mdp.available, mdp.expected(mdp.reward), -np.inf).max(axis=1)
        super().__init__(mdp.available, initial=levels * np.median(best) / 0.1, **DEFAULTS)
        self.levels, self.errors, self.levelled_at = levels, [], 0

    def act(self, k, i, rng):
        usual = super().act(k, i, rng)
        return next((a for a in self.menu[i] if not self.n[i, a]), usual)

    def learn(self, k, i, a, reward, j, discount, rng):
        target, untried = reward + discount * self.J[j], self.available[i] & (self.n[i] == 0)
        if untried[a]:
            tried = [target, *self.H[i, self.available[i] & ~untried]]
            self.H[i, untried], self.H[i, a] = min(tried), target
            self.counts(i, a, target == max(tried))
            self.J[i] = max(tried) if untried.sum() == 1 else max(self.J[i], target)
        else:
            self.errors += [target - self.J[i]] * int(self.H[i, a] == self.H[i].max())
            super().learn(k, i, a, reward, j, discount, rng)
        if self.levels and k - self.levelled_at >= max(k // 11, 32):
            self.levelled_at, limit = k, max(abs(r) for r, *_ in self.seen) / 0.1
            if len(self.errors) >= 16:
                shift, self.errors = np.mean(self.errors) / 0.1, []
                self.J = np.clip(self.J + shift, -limit, limit)
                self.H[self.available] = np.clip(self.H[self.available] + shift, -limit, limit)
        return 0


@pytest.mark.parametrize("ends", [False, True])
def test_the_defaults_follow_their_twin(ends):
    model = ragged_model(terminal=ends)
    options = {"steps": 900, "time_limit": 6 * ends}
    follows(lambda task: Surrounded(task.mdp, not ends), model, "bounded", ["J", "H"], **options)


def test_restarts_fade():
    options = {"restart": 0.01, "restart_fading": 1e4, "steps": 1e5, "replicas": 64}
    expected = 100 * math.log(1 + 1e5 / 1e4)
    assert fastac.run("gosavi-1", **options).episodes[-1].mean() == pytest.approx(expected, 0.04)


def loss(model, learner="bounded", discount=None, **options):
    """Of the worst replica, as a share of the optimum."""
    criterion = {"discount": discount} if discount else {"average": True}
    trace = fastac.run(model, learner, **{"replicas": 4} | options, **criterion)
    mdp, factor = trace.mdp, discount or 1
    best = optimum(mdp, factor)
    best = best.value @ mdp.start if discount else best.gain
    values = policy_values(mdp, factor, trace.final("H").argmax(axis=2)) @ mdp.start
    return np.max(np.abs(values / best - 1))


@pytest.mark.parametrize("learner", ["bounded", "q-learning", "sarsa", "classical"])
def test_each_learner_reaches_the_far_bank_and_ignores_a_forbidden_action(learner):
    assert loss("riverswim", learner, size=12) < 1e-9
    assert loss(TABLES["forbidden"](), learner, 0.8) < 1e-9


def test_a_forbidden_action_does_not_set_the_first_values():
    for learner in ("classical", "eligibility"):
        first = fastac.run(TABLES["forbidden"](), learner, steps=1, replicas=1).J[0]
        np.testing.assert_allclose(first, (10.7 + 10) / 2 / 0.2)


def test_a_shop_whose_random_orders_fill_the_shelves():
    assert loss(TABLES["shop"](), discount=0.98, steps=5e6) < 0.06


def test_sarsas_first_tries_do_not_drive_its_gain_away():
    assert loss(TABLES["shop"](), "sarsa", steps=2e6) < 0.04


def test_a_discount_near_1_gives_the_right_policy_and_values():
    assert loss("garnet", discount=0.999, steps=2e6) < 0.005
    trace = fastac.run("garnet", discount=0.999, steps=2e6, replicas=4)
    np.testing.assert_allclose(trace.J[-1] / optimum(trace.mdp, 0.999).value, 1, atol=0.01)
    assert trace.peak_H[-1].max() <= np.abs(trace.mdp.reward).max() / 0.001


def test_an_action_that_was_never_tried_does_not_win():
    trace = fastac.run(TABLES["shop"](), steps=2000, replicas=4)
    visits, chosen = trace.final("visits"), trace.final("H").argmax(axis=2)[..., None]
    assert ((visits == 0).any(axis=2) & visits.any(axis=2)).any()
    assert np.take_along_axis(visits, chosen, 2)[visits.any(axis=2)].all()


@pytest.mark.parametrize("learner", ["bounded", "q-learning", "sarsa", "classical"])
@pytest.mark.parametrize("average", [False, True])
def test_results_do_not_depend_on_units(learner, average):
    def visits(money, time):
        mdp = ragged_model(timed=True, terminal=False)
        mdp = fastac.FiniteMDP(
            **vars(mdp) | {"reward": mdp.reward * money, "time": mdp.time * time}
        )
        criterion = {"average": True} if average else {"discount": 0.9 ** (1 / time)}
        return fastac.run(mdp, learner, steps=20_000, replicas=4, **criterion).final("visits")

    assert (visits(1, 1) == visits(2.0**-30, 64)).all()


def test_only_a_model_without_memory_is_revisited():
    assert "revisit" not in fastac.run("admission", steps=1).settings
    with pytest.raises(fastac.InputError, match="no Array or event"):
        fastac.run("admission", revisit=0.5)


class Chain(fastac.Model):
    """Quitting pays 5. A step from state 10, which no episode lasts to take, would be an error."""

    states, actions = fastac.Discrete(11), fastac.Discrete(["walk", "quit"])
    default_discount, default_time_limit = 1, 10

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return state + 1, 5.0 * action, action == 1


def test_a_revisit_goes_nowhere_that_an_episode_cannot():
    trace = fastac.run(Chain, steps=1e4, replicas=2)
    assert trace.settings["revisit"] and not trace.final("visits")[:, 10].any()
    found = fastac.evaluate(trace, model=Chain)
    assert found.episode_return.mean == found.discounted_return.mean == 5


def test_a_variants_own_array_keeps_its_name():
    class Variant(fastac.Bounded):
        error = fastac.Array(initial=7)

    assert fastac.run("gosavi-1", Variant, steps=100, replicas=1).final("error")[0] == 7


@pytest.mark.parametrize("learner", ["bounded", "q-learning"])
def test_a_loop_that_earns_nothing_does_not_hold_the_policy(learner):
    run = fastac.run("gym:FrozenLake-v1", learner, discount=1, steps=2e6, record="none")
    assert fastac.inspect(run, short=True).share_optimal == 1
