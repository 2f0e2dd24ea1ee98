"""Analysis goes by the roles that arrays declare, whatever they and their learner are called."""

import functools
from pathlib import Path

import numpy as np
import pytest
from analysed import kinds, paper, run

import fastac
from fastac import Array, Bounds, Role
from fastac.analysis.measures import final, measures

J_STAR = [53.033333, 51.866667]


class Mine(fastac.Learner):
    """Q-learning that acts at random, under names that mislead."""

    bounds = Bounds.THEOREM_2

    def declare(self, task):
        by_state = {"state": task.model.states.labels}
        by_pair = by_state | {"action": task.model.actions.labels}
        return {
            "values": Array(by_state, record=True, peak=True, role=Role.OPTIMAL_VALUE),
            "table": Array(by_pair, record=True, peak=True, role=Role.OPTIMAL_Q),
            "H": Array(by_pair, record=True),
            "J": Array(by_state, record=True),
        }

    def act(self, state, rng):
        return rng.integers(2)

    def update(self, t, rng):
        error = t.reward + t.discount * self.values[t.next_state] - self.table[t.state, t.action]
        self.table[t.state, t.action] += 0.005 * error
        self.values[t.state] = max(self.table[t.state])


@functools.cache
def mine():
    return run("gosavi-1", Mine, steps=10**5, replicas=8)


def copy_of(trace):
    return fastac.Trace(trace._bytes)


def field(trace, name):
    return trace.state_layout[trace.state_paths[name]]


def test_any_names_get_the_whole_analysis():
    trace = mine()
    found = fastac.inspect(trace)
    assert found.verdict == "optimal" and found.values_near_optimal is not None
    assert found.as_json()["roles"] == {"optimal_value": "values", "optimal_q": "table"}
    errors = np.abs(trace["values"][-1] - J_STAR).max(axis=1)
    assert final(trace, "values_error") == pytest.approx(errors, abs=1e-5)
    assert found.rate.keys() == {"values_error", "table_error"}
    assert found.peak_table <= found.bound_table == pytest.approx(85) and found.within_bounds
    assert not found.keys() & {"J_error", "H_error", "bound_J", "bound_H"}
    assert "max |table − Q*| is" in str(found) and "|values| peaked at" in str(found)
    assert "max |values − J*| is" in str(fastac.inspect(trace, short=True))


def test_any_names_are_drawn_beside_their_targets(tmp_path):
    kinds = ["learner.values", "table", "H", "values", "peaks"]
    critic, actor, other, _, peaks = fastac.plot(mine(), tmp_path / "a.svg", kind=kinds)
    assert (critic.get_title("left"), actor.get_title("left")) == ("Critic", "Actor")
    assert "J*" in critic.get_legend_handles_labels()[1]
    assert "Q*" in actor.get_legend_handles_labels()[1]
    assert "Q*" not in other.get_legend_handles_labels()[1]
    assert "Theorem 2" in peaks.get_legend_handles_labels()[1][-1]
    assert "median values" in fastac.report(mine(), tmp_path / "a.html").read_text()


@pytest.mark.parametrize("role", [None, "telepathy", 7, ["gain"], {}, "gain", "updates"])
def test_a_role_that_is_unknown_or_on_the_wrong_shape_is_ignored(role):
    trace = copy_of(mine())
    field(trace, "table")["role"] = role
    found = fastac.inspect(trace)
    assert found.verdict == "unknown" and "OPTIMAL_Q" in found.no_bound
    assert "table_error" not in found and "values_error" in found and str(found)


@pytest.mark.parametrize("claim", [None, "theorem_3", ["theorem_2"]])
def test_bounds_need_the_claim(claim):
    trace = copy_of(mine())
    trace.settings["learner"]["bounds"] = claim
    assert "within_bounds" not in fastac.inspect(trace)


def test_a_subclass_can_claim_its_parents_bounds():
    class Claiming(fastac.Bounded):
        bounds = Bounds.THEOREM_2

    assert fastac.inspect(paper(learner=Claiming())).bound_H == pytest.approx(85)


@pytest.mark.parametrize("exploration", ["greedy", "a b", "", True, [1, 2], "1/n", 0.0])
def test_a_users_parameter_need_not_be_a_schedule(exploration):
    trace = copy_of(mine())
    field(trace, "H")["role"] = "preferences"  # it never moved
    trace.settings["learner"]["parameters"]["exploration"] = exploration
    causes = [stall["cause"] for stall in fastac.inspect(trace).stalls]
    assert causes == ["exploration_ended"] * (exploration == 0)


class Rater(fastac.Learner):
    def declare(self, task):
        return {"rate": Array(record=True, role=Role.GAIN)}

    def act(self, state, rng):
        return 1 - state

    def update(self, t, rng):
        self.rate += 0.001 * (t.reward - self.rate)


def test_a_gain_whose_name_is_also_a_facts(tmp_path):
    trace = run("gosavi-1", Rater, average=True)
    found = fastac.inspect(trace)
    assert found["learner.rate"].value == pytest.approx(found.optimal_gain, rel=0.05)
    assert final(trace, "rate_error") == pytest.approx(np.abs(trace.rate[-1] - 10.56))
    assert "rate_error" in found.rate and "The gain estimate (rate): 10." in str(found)
    fastac.plot(trace, tmp_path / "a.svg", kind=kinds(trace))


class Shadowing(fastac.Model):
    states, actions = fastac.Discrete(2), fastac.Discrete(2)
    default_discount, reward_bound = 0.5, 1.0

    def declare(self, task):
        return {"H": Array({"part": 3}, 7.0), "J": Array(initial=7.0, role=Role.GAIN)}

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return 1 - state, 1.0 * action, 1.0, False


def test_a_models_arrays_do_not_hide_the_learners(tmp_path):
    trace = run(Shadowing, replicas=4, steps=1000)
    for name in "HJ":
        assert np.array_equal(trace.final(name), trace[name][-1])
    found = fastac.inspect(trace)
    assert found.within_bounds and found.last_change and "J" not in measures(trace)
    fastac.report(trace, tmp_path / "a.html")


class WithoutJ(Mine):
    def declare(self, task):
        return {name: array for name, array in super().declare(task).items() if name != "J"}


def test_the_values_plot_needs_no_array_called_j(tmp_path):
    ax = fastac.plot(run("gosavi-1", WithoutJ, steps=100), tmp_path / "a.svg", kind="values")
    assert ax.get_title("left") == "Critic in 2 of 2 states"


def test_the_name_of_a_table_in_a_released_trace_earns_no_verdict():
    trace = fastac.open(Path(__file__).parents[1] / "data" / "format-1.h5")
    assert "share_optimal" in fastac.inspect(trace)
    trace.settings["learner"]["code"] = "abc"
    found = fastac.inspect(trace)
    assert (found.verdict, found.withheld) == ("unknown", "policy")
