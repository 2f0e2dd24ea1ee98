"""Eight more simulators that the defaults of `neural` were tuned on."""

from problems.fields import wander

import fastac
from fastac import Discrete, MultiDiscrete


def rounded(x, rng):
    """Up or down, with the chances that keep the mean."""
    whole = int(x // 1)
    return whole + (rng.random() < x - whole)


class HeatPump(fastac.Model):
    """Energy: warm a house when power is cheap, so that it is comfortable when people are in."""

    states = MultiDiscrete([24, 25, 7])  # hour, half degrees above 14 °C, how cold it is outside
    actions = Discrete(5)
    default_average = True

    def reset(self, rng):
        return 0, 10, 3

    def step(self, state, power, rng):
        hour, warmth, cold = state
        price = 0.5 if hour < 6 else 2.2 if 16 <= hour < 20 else 1.0
        cost = price * power * (1 + 0.1 * power + 0.06 * cold)
        if 6 <= hour < 9 or 17 <= hour < 23:
            cost += 0.4 * (warmth - 14) ** 2
        warmth = rounded(warmth + power - 0.06 * (warmth + 8 + 5 * cold), rng)
        return ((hour + 1) % 24, min(max(warmth, 0), 24), wander(cold, 6, 0.06, rng)), -cost, False


class Dosing(fastac.Model):
    """Health: twelve cycles of a drug that shrinks a tumour, is toxic, and breeds resistance."""

    states = MultiDiscrete([13, 21, 13, 5])  # cycles left, tumour, toxicity, resistance
    actions = Discrete(5)
    default_discount = 1

    def available(self, state):
        return [dose == 0 or state[2] + dose <= 11 for dose in range(5)]

    def reset(self, rng):
        return 12, 9 + rng.integers(5), 0, 0

    def step(self, state, dose, rng):
        left, tumour, toxicity, resistance = state
        tumour += rng.binomial(2, 0.35) - rng.binomial(dose, 0.8 - 0.15 * resistance)
        tumour = min(max(tumour, 0), 20)
        toxicity = min(max(toxicity + dose - 1 - rng.integers(2), 0), 12)
        resistance = min(resistance + (rng.random() < 0.12 * (dose > 0)), 4)
        months = 1 - 0.006 * toxicity**2
        if left == 1 or tumour == 0:
            months += 60 * 0.85**tumour + left - 1
        return (left - 1, tumour, toxicity, resistance), months, left == 1 or tumour in (0, 20)


class Bidding(fastac.Model):
    """Pricing: spend a budget on 50 auctions for adverts, each won at the best rival's bid."""

    states = MultiDiscrete([51, 81, 6])  # auctions left, budget, this advert's quality
    actions = Discrete(10)
    default_discount = 1

    def available(self, state):
        return [bid <= state[1] for bid in range(10)]

    def reset(self, rng):
        return 50, 80, rng.integers(6)

    def step(self, state, bid, rng):
        left, budget, quality = state
        rival = 1 + rng.binomial(8, 0.25 + 0.06 * quality)
        won = bid >= rival
        following = left - 1, budget - rival * won, rng.integers(6)
        return following, (1 + 0.5 * quality**2) * won, left == 1


class Roads(fastac.Model):
    """Maintenance: patch or rebuild one of three roads a year, from a fund that refills slowly."""

    states = MultiDiscrete([8, 8, 8, 13])  # each one's damage, and the fund
    actions = Discrete(7)  # nothing; patch one; rebuild one
    default_discount = 0.97

    def available(self, state):
        return [state[3] >= (0 if a == 0 else 2 if a < 4 else 7) for a in range(7)]

    def reset(self, rng):
        return 2, 4, 5, 3

    def step(self, state, action, rng):
        damage, fund, cost = [state[0], state[1], state[2]], state[3], 0.0
        for i in range(3):
            if action == 1 + i:
                damage[i], fund, cost = max(damage[i] - 1, min(damage[i], 2)), fund - 2, cost + 2
            elif action == 4 + i:
                damage[i], fund, cost = 0, fund - 7, cost + 9
            cost += (0.5 - 0.15 * i) * damage[i] ** 2
            damage[i] = min(damage[i] + (rng.random() < 0.25 + 0.06 * damage[i]), 7)
        return (damage[0], damage[1], damage[2], min(fund + 1 + rng.integers(2), 12)), -cost, False


class Ferry(fastac.Model):
    """Scheduling: a ferry for eight cars may wait, or cross slowly or fast. Demand has tides."""

    states = MultiDiscrete([25, 25, 2, 3])  # the cars on each bank, the ferry's bank, the flow
    actions = Discrete(["wait", "slow", "fast"])
    default_average = True

    def reset(self, rng):
        return 0, 0, 0, 1

    def step(self, state, action, rng):
        cars, bank, flow = [state[0], state[1]], state[2], state[3]
        time, cost = (1, 4, 3)[action], (0.0, 30.0, 52.0)[action]
        if action > 0:
            cars[bank], bank = max(cars[bank] - 8, 0), 1 - bank
        for i in range(2):
            arrivals = rng.binomial(time, 0.3 + 0.3 * (flow if i else 2 - flow))
            cost += 0.6 * time * (cars[i] + arrivals / 2) + 30 * max(cars[i] + arrivals - 24, 0)
            cars[i] = min(cars[i] + arrivals, 24)
        return (cars[0], cars[1], bank, wander(flow, 2, 0.01 * time, rng)), -cost, 1.0 * time, False


class TwoSuppliers(fastac.Model):
    """Logistics: order by sea, which takes four periods, or by air, which takes one."""

    states = MultiDiscrete([31, 6, 6, 6])  # stock plus 10, so that it can be owed; orders at sea
    actions = Discrete(24)  # 4 × the order by sea, plus the order by air
    default_average = True

    def reset(self, rng):
        return 14, 2, 2, 2

    def step(self, state, action, rng):
        sea, air = action // 4, action % 4
        stock = state[0] - 10 - rng.integers(6)
        cost = 2.0 * sea + 5 * air + max(stock, -12 * stock) + 50 * max(-10 - stock, 0)
        stock = min(max(stock, -10) + air + state[1], 20)
        return (stock + 10, state[2], state[3], sea), -cost, False


class Irrigation(fastac.Model):
    """Farming: share an allowance of water over 16 weeks. The crop is most tender in flower."""

    states = MultiDiscrete([17, 11, 25, 2])  # weeks left, soil moisture, allowance, rain forecast
    actions = Discrete(5)
    default_discount = 1

    def available(self, state):
        return [water <= state[2] for water in range(5)]

    def reset(self, rng):
        return 16, 6, 24, 0

    def step(self, state, water, rng):
        left, soil, allowance, wet = state
        soil = min(soil + water + rng.binomial(4, 0.08 + 0.5 * wet), 10)
        growth = (16 if 5 <= left <= 8 else 6) * min(soil / 7, 1.0) ** 2
        soil = rounded(soil * (0.55 if 4 <= left <= 11 else 0.7), rng)
        following = left - 1, soil, allowance - water, int(rng.random() < 0.2 + 0.3 * wet)
        return following, growth - 1.5 * (water > 0) - 0.2 * water, left == 1


class Dividends(fastac.Model):
    """Insurance: pay out or keep a reserve against ruin, and pass on a share of the risk."""

    states = MultiDiscrete([81, 9, 4])  # the reserve, the premium's cycle, how stormy it is
    actions = Discrete(12)  # 3 × the dividend, plus the quarters of the risk that are passed on
    default_discount = 0.99

    def available(self, state):
        return [2 * (action // 3) <= state[0] for action in range(12)]

    def reset(self, rng):
        return 15, 4, 1

    def step(self, state, action, rng):
        reserve, cycle, storms = state
        paid, passed = 2 * (action // 3), action % 3 / 4
        claims = 6 * rng.binomial(4, 0.12 + 0.04 * storms)
        profit = (1 - passed) * (4.4 + 0.25 * cycle - claims) - 0.4 * passed
        reserve += rounded(profit, rng) - paid
        following = (
            min(max(reserve, 0), 80),
            wander(cycle, 8, 0.1, rng),
            wander(storms, 3, 0.1, rng),
        )
        return following, 1.0 * paid, reserve < 0
