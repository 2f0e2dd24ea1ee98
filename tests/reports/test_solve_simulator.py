"""What `solve` makes of a simulator: its times, its source, the command, and known optima."""

import collections
import json
import math
import re
from pathlib import Path

import numpy as np
import outcomes
import pytest
from click.testing import CliRunner
from scipy import stats

import fastac
from fastac import Discrete
from fastac.cli import cli
from fastac.engine.following.tabulation import follow
from fastac.models.catalog import find

PROBLEMS = Path(__file__).parents[2] / "scripts/problems"


class Bursts(fastac.Model):
    states, actions, default_time_limit = Discrete(6), Discrete(1), 7
    breaks: float = 0.0

    def reset(self, rng):
        return 0

    def step(self, wear, action, rng):
        return 0, 1.0, rng.poisson(0.25), self.breaks > 0 and rng.poisson(1.0) > 0


def test_a_step_that_may_take_no_time_counts_by_its_mean_unless_it_is_discounted():
    assert fastac.solve(Bursts, average=True).gain == pytest.approx(4)
    with pytest.raises(fastac.InputError, match="takes no time"):
        fastac.solve(Bursts, discount=0.9)


def test_a_total_says_that_it_leaves_out_the_time_limit():
    found = fastac.solve(Bursts, discount=1, breaks=1)
    assert abs(found.start_value - 1 / (1 - math.exp(-1))) <= found.error_bound < 1e-12
    assert "--horizon 7" in str(found)


def test_a_function_with_no_source_is_followed_too():
    step = eval(
        "lambda self, s, a, rng: (int(6 * rng.random()), max(s, 2) * isinstance(s, int), 0)"
    )
    assert fastac.solve(
        type("Typed", (Bursts,), {"step": step}), average=True
    ).gain == pytest.approx(3)


def test_the_command_solves_a_file_and_values_a_policy_from_one(tmp_path):
    (file := tmp_path / "random_1.py").write_text(outcomes.simulator(1))
    best = json.loads(CliRunner().invoke(cli, ["solve", f"{file}:Random", "--json"]).output)
    assert best["coordinates"]["state_1"][:4] == [0, 1, 2, 0]
    lines = (
        f"{state},{action}" for state, action in zip(best["states"], best["policy"], strict=True)
    )
    (table := tmp_path / "policy.csv").write_text("\n".join(["state,action", *lines]))
    result = CliRunner().invoke(cli, ["solve", f"{file}:Random", "--policy", str(table)])
    assert result.output.endswith("It is optimal.\n")


@pytest.mark.parametrize(("name", "cost"), [("LostSales", "4.7285"), ("CrissCross", "14.102")])
def test_two_problems_from_the_literature_have_their_optimal_costs(name, cost):
    assert f"{-fastac.solve(f'{PROBLEMS}/tuning.py:{name}').gain:.5g}" == cost


def finite_problems():
    for module in ("tuning", "average", "total", "fresh"):
        text = (PROBLEMS / f"{module}.py").read_text()
        yield from (
            f"{module}.py:{name}" for name in re.findall(r"class (\w+)\(fastac.Model", text)
        )


@pytest.mark.parametrize("name", [*finite_problems()])
def test_each_trial_problem_has_the_frequencies_of_its_own_code(name, monkeypatch):
    monkeypatch.syspath_prepend(PROBLEMS.parent)
    model, rng, count = find(f"{PROBLEMS}/{name}"), np.random.default_rng(0), 1500
    found = follow(fastac.Task.of(model))
    mdp = found.mdp
    for pair in rng.choice(np.flatnonzero(mdp.available), 3):
        state, action = divmod(int(pair), len(mdp.actions))
        cell, own = model.states.item(found.positions[state]), slice(*mdp.first[pair : pair + 2])
        steps = [model.step(cell, action, rng) for _ in range(count)]
        seen = collections.Counter(None if s[-1] else tuple(s[0]) for s in steps)
        chances = collections.Counter()
        for to, ends, p in zip(
            mdp.next_state[own], mdp.terminal[own], mdp.probability[own], strict=True
        ):
            chances[None if ends else model.states.item(found.positions[to])] += p
        assert seen.keys() <= chances.keys()
        hits, p = np.array([seen[x] for x in chances]), np.minimum([*chances.values()], 1)
        assert (
            np.minimum(stats.binom.cdf(hits, count, p), stats.binom.sf(hits - 1, count, p)).min()
            > 1e-6
        )
        earned, mean = np.array([s[1] for s in steps]), mdp.probability[own] @ mdp.reward[own]
        assert abs(earned.mean() - mean) <= 4 * earned.std() / count**0.5 + 0.01 * (1 + abs(mean))
