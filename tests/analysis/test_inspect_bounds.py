"""Theorem 2: the bounded learner keeps to it, the check can fail, and it is not overclaimed."""

import numpy as np
import pytest
from analysed import case_2, paper, run, runaway

import fastac


def random_model(rng, shortest):
    """Rewards of one sign, as often as not: they press hardest against the bound."""
    states, actions = rng.integers(2, 7), 2
    state, action, next_state = np.indices((states, actions, 2)).reshape(3, -1)
    reward = rng.choice([np.ones(len(state)), rng.normal(size=len(state))], p=[0.4, 0.6])
    chance = rng.uniform(0.05, 0.95, len(state) // 2)
    return fastac.FiniteMDP.from_transitions(
        states,
        actions,
        state=state,
        action=action,
        next_state=rng.integers(states, size=len(next_state)),
        probability=np.column_stack([chance, 1 - chance]).ravel(),
        reward=reward * rng.choice([-1, 1]) * 10.0 ** rng.integers(-6, 7),
        time=shortest and rng.uniform(shortest, 2 * shortest, len(state)),
    )


@pytest.mark.parametrize("shortest", [None, 0.2, 3.0])
def test_the_bounded_learner_never_passes_the_bound(shortest):
    rng, closest = np.random.default_rng(4), 0.0
    for seed in range(25):
        mdp, discount = random_model(rng, shortest), rng.choice([0.1, 0.5, 0.9, 0.99])
        r_max = np.abs(mdp.reward).max()
        initial = rng.choice([0, 0, 1, -300]) * r_max
        a, b, c, d = 10.0 ** rng.uniform([-1, -6, -1, -6], 0)
        schedules = {"actor_step": f"{a}/(1+{b}*n)", "critic_step": f"{c}/(1+{d}*k)"}
        trace = run(
            mdp, discount=discount, initial=initial, seed=seed, steps=3000, replicas=3, **schedules
        )
        kept = discount ** min(1 if shortest is None else mdp.time.min(), 1)
        bound_j = max(abs(initial), r_max / (1 - kept))
        bound_h = max(abs(initial), r_max + kept * bound_j)

        found = fastac.inspect(trace, short=True)
        assert (found.bound_J, found.bound_H) == pytest.approx((bound_j, bound_h), rel=1e-12)
        assert found.peak_J == trace.peak_J[-1].max() <= bound_j * (1 + 1e-9)
        assert found.peak_H == trace.peak_H[-1].max() <= bound_h * (1 + 1e-9)
        assert found.within_bounds
        closest = max(closest, (initial == 0) * found.peak_H / bound_h)
        if shortest == 0.2 and initial == 0 and found.peak_J > 1.01 * r_max / (1 - discount):
            shortest_matters = True
    assert closest > (0.999 if shortest is None else 0.5), "the test never came near the bound"
    assert shortest != 0.2 or shortest_matters


class Spike(fastac.Model):
    """One reward is far above the rest."""

    states, actions = fastac.Discrete(["only", "unseen"]), fastac.Discrete(["a", "b"])
    default_discount = 0.5
    reward_bound = 1000.0
    height: float = 1000.0
    duration: float = 1.0

    def declare(self, task):
        return {"clock": fastac.Array()}

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        self.clock += 1.0
        return 0, self.height if self.clock == 5555 else 1.0, self.duration, False


class Undeclared(Spike):
    reward_bound = None


def spike(model=Spike, **options):
    steps = {"actor_step": 1, "critic_step": 1, "exploration": 0.5, "initial": 0}
    return run(model(), every=5000, replicas=8, **steps | options)


def test_a_spike_between_two_rows_shows_in_the_peak():
    trace = spike()
    assert trace.step[:].tolist() == [0, 5000, 10000]
    assert np.abs(trace.H[:]).max() <= 2
    found = fastac.inspect(trace)
    assert (found.peak_H, found.bound_H, found.within_bounds) == (1001, 2000, True)

    trace.settings["model"]["reward_bound"] = 1.0  # what the rows alone would bear out
    found = fastac.inspect(trace)
    assert (found.peak_H, found.bound_H, found.within_bounds) == (1001, 2, False)
    assert "PAST THE BOUNDS" in str(found) and "PAST" in str(fastac.inspect(trace, short=True))


def test_a_simulator_with_no_tables():
    found = fastac.inspect(spike(height=1))
    assert found.within_bounds and found.verdict == "unknown" and "share_optimal" not in found
    assert found.reward_rate.value == 1
    assert 'such as state "unseen", action "a"' in str(found)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: spike(Undeclared), "reward_bound"),
        (lambda: spike(duration=0.5), "least time"),
        (lambda: run("gosavi-1", average=True), "a discount"),
        (lambda: paper("gosavi-1", "classical"), "bounded learner"),
    ],
)
def test_no_bound_is_claimed_where_the_theorem_does_not_hold(make, why):
    found = fastac.inspect(make())
    assert found.bound_J is None and found.bound_H is None and "within_bounds" not in found
    assert why in found.no_bound and "No bound applies" in str(found)


def test_the_papers_bound():
    found = fastac.inspect(case_2())
    assert (found.bound_J, found.bound_H) == pytest.approx((85, 85))


def test_growth_and_clipping_of_the_classical_actor():
    exploring = {"actor_step": 0.01, "exploration": 0.1, "steps": 10**6, "replicas": 16}
    growing = fastac.inspect(paper("gosavi-1", "classical", **exploring))
    assert growing.growth["peak_H"]["power"].value == pytest.approx(1, abs=0.03)
    assert growing.growth["peak_H"]["now"].value == pytest.approx(3006, rel=0.05)
    assert growing.growth["peak_J"]["power"].value < 0.01 and "clipping" not in growing

    trace = paper("gosavi-1", "classical", clip=5, **exploring)
    held = fastac.inspect(trace)
    assert held.peak_H == 5 and held.growth["peak_H"]["power"].value == 0
    assert held.clipping["share_of_steps"].value == np.median(trace.clipped[-1]) / 10**6 > 0
    assert "Clipping at ±5 acted in 16 of 16" in str(held)


def test_diverged_replicas_are_named_and_counted():
    trace = runaway()
    found, gone = fastac.inspect(trace), np.flatnonzero(trace.diverged_at >= 0)
    assert 0 < found.diverged == len(gone) < 32 and found.verdict == "diverged"
    assert sorted(found.diverged_replicas) == gone.tolist()
    assert found.diverged_at == sorted(trace.diverged_at[gone])
    assert found.as_json()["peak_w"] is None
    assert f"DIVERGED: {len(gone)} of 32" in str(fastac.inspect(trace, short=True))
