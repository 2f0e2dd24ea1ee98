"""The baselines, the average-reward forms and the other actors follow their plain twins."""

import learner_twins as plain
import numpy as np
import pytest
from following import COUNTED, COUNTED_TEXT, follows, ragged_model

import fastac
from fastac.engine import settings
from fastac.language.component import prepared
from fastac.learners.parts.criteria import Paced

EPISODES = {"restart": 0.05, "time_limit": 9}
NO_CRITIC_TEXT = {name: text for name, text in COUNTED_TEXT.items() if name != "critic_step"}


@pytest.mark.parametrize(
    ("learner", "cls"), [("q-learning", plain.QLearning), ("sarsa", plain.Sarsa)]
)
def test_baselines_with_terminals_restarts_and_a_time_limit(learner, cls):
    def twin(task):
        return cls(task.mdp.available, **COUNTED, initial=1.5)

    follows(twin, ragged_model(), learner, ["J", "H"], initial=1.5, **NO_CRITIC_TEXT, **EPISODES)


@pytest.mark.parametrize(
    ("learner", "cls", "text", "extra"),
    [
        ("bounded", plain.Bounded, COUNTED_TEXT, {}),
        ("q-learning", plain.QLearning, NO_CRITIC_TEXT, {}),
        (
            "classical",
            plain.AverageClassical,
            COUNTED_TEXT | {"temperature": 2},
            {"temperature": lambda *_: 2},
        ),
    ],
)
@pytest.mark.parametrize("sifting", [False, True])
def test_average_reward_with_random_times(learner, cls, text, extra, sifting):
    text, extra = text | {"sifting": sifting}, extra | {"sifting": sifting}

    def twin(task):
        return cls(task.mdp.available, gain_step=lambda k: 0.2 / (1 + 0.05 * k), **COUNTED, **extra)

    model = ragged_model(timed=True, terminal=False)
    options = text | {"gain_step": "0.2/(1+0.05*k)", "average": True, "initial": 0, "restart": 0}
    follows(twin, model, learner, ["J", "H", "rho"], steps=600, **options)


class Shop(fastac.Model):
    """No tables, random times, an action that is not always there, and rewards far from 0."""

    states, actions, default_discount = fastac.Discrete(3), fastac.Discrete(2), 0.9
    closing: float = 0.0

    def available(self):
        return np.array([[True, True], [True, False], [True, True]])

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        u = rng.random()
        return int(3 * rng.random()), 100 + state * action + u, 0.01 + u / 5, u < self.closing


@pytest.mark.parametrize("closing", [0.0, 0.1])
def test_a_simulator_warms_up_and_counts_its_discounting(closing):
    def twin(task):
        return plain.Bounded(Shop().available(), paced=0.9, warm_up=100, **COUNTED)

    model, text = Shop(closing=closing), COUNTED_TEXT | {"critic_step": "1/(1+(1-discount)*m)"}
    text |= {"warm_up": 100}
    trace = follows(twin, model, "bounded", ["J", "H"], steps=400, model_twin=model, **text)
    assert (np.ptp(trace.J[100], axis=1) == 0).all() == (closing == 0)


def test_a_variant_keeps_the_warm_up_and_the_best_value_without_asking():
    class Variant(fastac.Bounded):
        def act(self, state, rng):
            return 0

        def update(self, t, rng):
            self.visits[t.state, 0] += self.best == max(self.H[t.state])

    trace = fastac.run(Shop, Variant, steps=200, replicas=1, warm_up=100)
    assert trace.J[-1].min() > 100
    assert trace.final("learner.visits").sum() == 200


@pytest.mark.parametrize(
    ("formula", "paced"),
    [
        ("1/(1+m*(1-discount))**0.7", True),
        ("1/(1+m-m*discount)", True),
        ("discount/(1+m)", False),
        ("1/(1+m)**discount", False),
        ("1/(1+m)", False),
    ],
)
def test_m_is_a_plain_count_wherever_the_mean_discount_cannot_stand_in(formula, paced):
    chosen = settings.configure(Shop, critic_step=formula)
    assert isinstance(prepared(chosen.learner, chosen.task).criterion, Paced) == paced


@pytest.mark.parametrize(
    ("states", "decay", "lam", "spread"), [(20, 0, 0, 0), (20, 0.8, 0.5, 0.3), (300, 0.1, 0.9, 0)]
)
def test_softmax_actor_on_finite_states(states, decay, lam, spread):
    """The three forms of trace: this step's row, the whole table, and a list of recent entries."""

    def twin(task):
        w, J = np.where(task.mdp.available, 0, -np.inf).ravel(), np.zeros(states)
        return plain.Eligibility(plain.tabular_softmax(5), w, J, int, 0.1, 0.2, decay, lam, spread)

    options = {"actor_step": 0.1, "critic_step": 0.2, "initial_spread": spread, "restart": 0.02}
    options |= {"trace_decay": decay, "critic_trace_decay": lam, "steps": 500}
    follows(twin, ragged_model(states), "eligibility", ["J", "w"], **options)


class Slider(fastac.Model):
    states, actions, default_discount = fastac.Box([0, -2], [1, 2]), fastac.Discrete(3), 0.9

    def reset(self, rng):
        return rng.random(), 0.0

    def step(self, state, action, rng):
        x = rng.random()
        return (x, 0.5 * state[1] + action - 1), state[0] * action - state[1] ** 2, 1.0, x < 0.03


class Dial(fastac.Model):
    states, actions, default_discount = fastac.Discrete(4), fastac.Box([0, -1], [4, 1]), 0.9

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return int(4 * rng.random()), action[1] - (action[0] - state) ** 2, 1.0, False


STEPS = {"actor_step": 0.02, "critic_step": 0.2, "trace_decay": 0.5, "steps": 500}


def test_softmax_actor_on_continuous_states():
    def box(state):
        return 2 * (state[0] >= 0.5) + (state[1] >= 0)

    def twin(task):
        return plain.Eligibility(
            plain.linear_softmax, np.zeros(9), np.zeros(4), box, 0.02, 0.2, 0.5
        )

    follows(twin, Slider(), "eligibility", ["J", "w"], model_twin=Slider(), boxes=2, **STEPS)


def test_gaussian_actor_on_finite_states():
    def twin(task):
        w, J = np.tile([0.0, 3.0], 8), np.zeros(4)
        return plain.Eligibility(plain.tabular_gaussian, w, J, int, 0.02, 0.2, 0.5)

    follows(twin, Dial(), "eligibility", ["J", "w"], model_twin=Dial(), sigma_floor=0.1, **STEPS)
