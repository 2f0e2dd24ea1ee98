"""Inventory with a lead time, where demand that finds no stock is lost (Zipkin 2008)."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats
from fastac.language.parameters import count, parameter, real
from fastac.language.rng import Rng
from fastac.language.spaces import Box, Discrete, MultiDiscrete
from fastac.models.heuristics import rule
from fastac.models.model import Model

GRID_PAIRS = 10**7


class LostSales(Model):
    """Order stock that takes some periods to arrive. Demand that finds none is lost."""

    name = "lost-sales"
    default_average = True
    timed = terminates = False

    demand: float = parameter(5.0, "the mean of each period's Poisson demand", real(0.01, 100))
    lead_time: int = parameter(4, "periods until an order arrives", count(1, 20))
    holding_cost: float = parameter(1.0, "for each unit left at a period's end", real(1e-3, 1e6))
    penalty: float = parameter(4.0, "for each unit of demand that is lost", real(1e-3, 1e6))
    max_order: int = parameter(None, "auto: the most that can be optimal", count(1, 1000))
    max_position: int = parameter(None, "of stock and orders together; auto too", count(1, 10**4))
    level: int = parameter(None, "what base_stock orders up to; auto: the best", count())

    @cached_property
    def order_limit(self) -> int:
        return self.max_order or self.newsvendor(1)

    @cached_property
    def position_limit(self) -> int:
        return self.max_position or self.newsvendor(self.lead_time + 1)

    @property
    def sizes(self) -> list[int]:
        return [self.position_limit + 1, *[self.order_limit + 1] * (self.lead_time - 1)]

    @property
    def states(self) -> MultiDiscrete | Box:
        """The stock, then the orders under way. Too many for a grid, they are points in a box."""
        names = ["on_hand", *(f"due_in_{periods}" for periods in range(1, self.lead_time))]
        if math.prod(self.sizes) * len(self.actions) > GRID_PAIRS:
            return Box([0] * self.lead_time, np.subtract(self.sizes, 1), names=names)
        return MultiDiscrete(self.sizes, names=names)

    @property
    def actions(self) -> Discrete:
        return Discrete(self.order_limit + 1)

    def available(self) -> NDArray[np.bool_] | None:
        if isinstance(self.states, Box):
            return None
        position = np.indices(self.sizes).sum(axis=0).reshape(-1, 1)
        return np.arange(len(self.actions)) <= np.maximum(self.position_limit - position, 0)

    def reset(self, rng: Rng) -> Any:
        return tuple(0 for _ in range(self.lead_time))

    def step(self, state: Any, order: int, rng: Rng) -> tuple[Any, float, float, bool]:
        wanted = rng.poisson(self.demand)
        left, lost = max(state[0] - wanted, 0), max(wanted - state[0], 0)
        due = (*state[1:], min(order, max(self.position_limit - sum(state), 0)))
        cost = self.holding_cost * left + self.penalty * lost
        return (min(left + due[0], self.position_limit), *due[1:]), -cost, 1.0, False

    @rule
    def base_stock(self, state: Any, rng: Rng) -> Any:
        """Bring the stock and the orders under way up to a level, as far as one order can."""
        return min(max(self.base_level - sum(state), 0), self.order_limit)

    # The rest is theory, which a simulator of your own can do without.

    @cached_property
    def base_level(self) -> int:
        """The cost is convex in the level, so a few levels, on the same demands, find the best."""
        if self.level is not None:
            return min(self.level, self.position_limit)
        low, high = 0, self.position_limit
        while low < high:
            levels = np.unique(np.linspace(low, high, 7).round().astype(int))
            best = int(self.base_stock_costs(levels).argmin())
            low = levels[best - 1] + 1 if best else levels[0]
            high = levels[best + 1] - 1 if best + 1 < len(levels) else levels[-1]
        return int(low)

    def base_stock_costs(self, levels: NDArray[Any]) -> Floats:
        """[level]: in proportion to the long-run cost, by simulation."""
        state, cost = [np.zeros((len(levels), 500), int)] * self.lead_time, np.zeros(len(levels))
        for period, wanted in enumerate(np.random.default_rng(0).poisson(self.demand, (600, 500))):
            order = np.clip(levels[:, None] - sum(state), 0, self.order_limit)
            left, lost = np.maximum(state[0] - wanted, 0), np.maximum(wanted - state[0], 0)
            cost += (self.holding_cost * left + self.penalty * lost).sum(axis=1) * (period >= 100)
            state = [*state[1:], order]
            state[0] = state[0] + left
        return cost

    def newsvendor(self, periods: int) -> int:
        """The critical fractile of so many periods' demand: Morton's (1969) bound."""
        mean = periods * self.demand
        chances = _poisson(mean, int(mean + 10 * math.sqrt(mean) + 20))
        fractile = self.penalty / (self.penalty + self.holding_cost)
        return max(int(np.searchsorted(np.cumsum(chances), fractile)), 1)


def _poisson(mean: float, most: int) -> Floats:
    """The chances of 0 to `most`."""
    return np.exp(np.r_[0, np.cumsum(np.log(mean / np.arange(1, most + 1)))] - mean)
