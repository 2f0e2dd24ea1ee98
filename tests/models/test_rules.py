"""Rules that a model offers, and the built-in models that have them."""

import math

import numpy as np
import pytest
from scipy import stats

import fastac
from fastac import InputError, RunError
from fastac.models.airline import Airline
from fastac.models.lost_sales import LostSales


def near(estimate, truth):
    return abs(estimate.mean - truth) < estimate.high - estimate.low


class Pairs(fastac.Model):
    states = fastac.MultiDiscrete([2, 3])
    actions = fastac.MultiDiscrete([2, 2])
    default_average = True
    bonus: int = 1
    calls = fastac.Array()

    def available(self, state):
        return [True, state[1] > 0, True, False]

    def reset(self, rng):
        return np.array([1, 2])

    def step(self, state, action, rng):
        self.calls += 1
        return state, 10.0 * action[0] + action[1], False

    @fastac.rule
    def alternate(self, state, rng):
        return (state.sum() - 2, 0) if self.calls % 2 else (0, self.bonus)


def test_a_rule_reads_the_state_the_parameters_and_the_arrays():
    for backend in ("cpu", "python"):
        how = {"episodes": 2, "time_limit": 100, "backend": backend}
        assert fastac.evaluate(Pairs, "alternate", **how).average_reward.mean == 5.5
    assert fastac.evaluate(Pairs, Pairs.alternate, bonus=0, episodes=2).result.mean == 5
    assert fastac.evaluate(Pairs, "alternate", horizon=4, episodes=2).result.mean == 22


def test_a_random_policy_takes_each_available_action_alike():
    assert near(fastac.evaluate(Pairs, "random", episodes=8).result, 11 / 3)
    assert near(fastac.evaluate("lqr", "random", discount=0, start_at=0).result, -16 / 3)


def test_a_faulty_rule_is_named():
    with pytest.raises(RunError, match=r"Pairs.alternate \(test_rules.py, line \d+\) chose"):
        fastac.evaluate(Pairs, "alternate", bonus=2)
    with pytest.raises(InputError, match='Did you mean "base_stock"'):
        fastac.evaluate("lost-sales", "base-stock")
    with pytest.raises(InputError, match="`fastac evaluate` plays it"):
        fastac.solve("lost-sales", policy="base_stock", lead_time=1)

    class Short(Pairs):
        def alternate(self, state):
            return 0, 0

    with pytest.raises(InputError, match=r"must be declared as alternate\(self, state, rng\)"):
        fastac.run(Short)


def test_adding_a_rule_does_not_make_another_model(tmp_path):
    class Wiser(Pairs):
        name = "Pairs"

        @fastac.rule
        def still(self, state, rng):
            return 0, 0

    fastac.run(Pairs, steps=10, replicas=1, out=tmp_path / "a.h5")
    assert fastac.resume(tmp_path / "a.h5", 20, model=Wiser).complete


@pytest.mark.parametrize("names", ["ab", ["a"], ["a", "a"], ["a", ""], [1, 2], 3, [["a"], "b"]])
def test_bad_names(names):
    for make in (fastac.MultiDiscrete, lambda high, names: fastac.Box([0, 0], high, names=names)):
        with pytest.raises(InputError, match="give 2 different texts"):
            make([2, 2], names=names)


@pytest.mark.parametrize(
    ("lead_time", "penalty", "cost"), [(1, 4, 4.04), (2, 4, 4.40), (2, 9, 6.09), (4, 4, 4.73)]
)
def test_lost_sales_has_zipkins_optimal_costs(lead_time, penalty, cost):
    gain = fastac.solve("lost-sales", lead_time=lead_time, penalty=penalty).gain
    assert -gain == pytest.approx(cost, abs=0.005)


def test_lost_sales_simulates_its_own_table():
    settings = {"lead_time": 2, "demand": 3, "holding_cost": 2}
    found = fastac.evaluate("lost-sales", fastac.solve("lost-sales", **settings), **settings)
    assert near(found.average_reward, found.exact[0])


def test_base_stock_has_the_best_level():
    def cost(level):
        def order(state):
            return min(max(level - sum(state), 0), 7)

        return -fastac.solve("lost-sales", policy=order, lead_time=2).gain

    best = LostSales(lead_time=2).base_level
    assert cost(best) < min(cost(best - 1), cost(best + 1))
    assert near(fastac.evaluate("lost-sales", "base_stock", lead_time=2).result, -cost(best))


def test_with_no_limit_on_an_order_base_stock_costs_what_is_published():
    found = fastac.evaluate("lost-sales", "base_stock", max_order=29, episodes=32)
    assert found.result.mean == pytest.approx(-5.20, abs=0.015)


def test_a_long_lead_time_needs_no_table():
    model = LostSales(lead_time=10)
    assert isinstance(model.states, fastac.Box)
    assert fastac.run(model, steps=100, replicas=1).settings["learner"]["name"] == "neural"
    assert -6.2 < fastac.evaluate(model, "base_stock", episodes=4).result.mean < -5.3


def test_an_airline_that_accepts_all_earns_its_formula():
    """With room for every request, the bookings that stay and the passengers are Poisson."""
    found = fastac.evaluate("airline", "accept", seats=30, overbooking=70, request_rate=0.35)
    sales = 35 * 0.9 * np.dot([0.6, 0.25, 0.15], [100, 175, 250])
    bumped = stats.poisson(35 * 0.9 * 0.95).expect(lambda n: np.maximum(n - 30, 0))
    assert near(found.result, sales - 400 * bumped)


def test_with_two_fares_emsr_b_is_littlewoods_rule():
    model = Airline(fares=(100, 400), early=(0.5, 0.5), late=(0.5, 0.5), pad=0)
    protected = stats.norm.ppf(1 - 100 / 400, 80, math.sqrt(80))
    assert model.booking_limits[0].tolist() == pytest.approx([100 - protected, 100])


def test_emsr_b_earns_its_known_revenue():
    assert fastac.evaluate("airline", "emsr_b").result.mean == pytest.approx(15_700, abs=50)


@pytest.mark.parametrize("wrong", [{"fares": "200,100,300"}, {"early": "0.5,0.5"}, {"late": 1}])
def test_bad_airlines(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        fastac.run("airline", set=wrong)


def test_lost_sales_has_the_values_of_a_table_with_no_tail_to_cut():
    """With a lead time of 1 the state is the stock. One outcome stands for all lost demand."""
    model, demand, rows = LostSales(lead_time=1), stats.poisson(5), []
    for stock, order in np.argwhere(model.available()):
        for sold in range(stock):
            rows.append((stock, order, stock - sold + order, demand.pmf(sold), sold - stock))
        lost = demand.expect(lambda d, stock=stock: d - stock, lb=stock, conditional=True)
        rows.append((stock, order, order, demand.sf(stock - 1), -4 * lost))
    names = "state", "action", "next_state", "probability", "reward"
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    table = fastac.FiniteMDP.from_transitions(len(model.states), len(model.actions), **columns)
    ours, theirs = (fastac.solve(each, discount=0.95) for each in (model, table))
    assert ours.value == pytest.approx(theirs.value, rel=1e-9)
