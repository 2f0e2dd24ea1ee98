"""Simulators with a total reward that the defaults of `neural` were tuned on."""

from problems.chance import rounded, wander

import fastac
from fastac import Discrete, MultiDiscrete


class Markdown(fastac.Model):
    """Pricing: 60 coats and 26 weeks. The price may only fall, and the fashion may catch on."""

    states = MultiDiscrete([27, 61, 6, 3])  # weeks left, stock, the price's step, demand's state
    actions = Discrete(6)
    default_discount = 1

    def available(self, state):
        return [step >= state[2] for step in range(6)]

    def reset(self, rng):
        return 26, 60, 0, rng.integers(3)

    def step(self, state, step, rng):
        weeks, stock, _, fashion = state
        price = 100.0 - 12 * step
        sold = min(rng.binomial(7, (0.07 + 0.04 * fashion) * 1.38**step), stock)
        earned = price * sold - 0.2 * stock + (10 * (stock - sold) if weeks == 1 else 0)
        following = weeks - 1, stock - sold, step, wander(fashion, 2, 0.05, rng)
        return following, earned, weeks == 1 or sold == stock


class Liquidation(fastac.Model):
    """Finance: sell 40 lots in 20 periods. Selling depresses the price, which recovers slowly."""

    states = MultiDiscrete([21, 41, 9, 5])  # periods left, lots, the depression, a forecast
    actions = Discrete(9)
    default_discount = 1

    def available(self, state):
        return [lots <= state[1] for lots in range(9)]

    def reset(self, rng):
        return 20, 40, 0, 2

    def step(self, state, sold, rng):
        left, lots, depression, forecast = state
        lots -= sold
        cost = sold * (1 + 0.5 * depression + 0.4 * sold) + 0.004 * lots**2
        cost += 0.6 * lots**2 * (left == 1) - 0.05 * (forecast - 2) * lots
        depression = min(max(depression + sold // 2 - rng.integers(3), 0), 8)
        following = left - 1, lots, depression, wander(forecast, 4, 0.25, rng)
        return following, -cost, left == 1 or lots == 0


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


class GasStorage(fastac.Model):
    """Energy: trade gas for a year. A full cavern fills slowly, and an empty one yields slowly."""

    states = MultiDiscrete([27, 31, 11])  # fortnights left, gas in store, the price's level
    actions = Discrete(range(-4, 4))
    default_discount = 1

    def available(self, state):
        most_out = min(state[1], 2 + state[1] // 12)
        most_in = min(30 - state[1], 3 - state[1] // 15)
        return [-most_out <= flow <= most_in for flow in range(-4, 4)]

    def reset(self, rng):
        return 26, 6, 5

    def step(self, state, action, rng):
        left, stored, level = state
        flow, price = action - 4, 14 + 1.5 * level + 7 * (4 <= left <= 11)
        cash = -price * flow - 0.4 * abs(flow) - 35 * max(6 - stored - flow, 0) * (left == 1)
        level += rng.binomial(2, 0.5 + 0.04 * (5 - level)) - 1
        return (left - 1, stored + flow, min(max(level, 0), 10)), cash, left == 1


class MarketMaker(fastac.Model):
    """Finance: quote a bid and an offer, and end the day with little stock, long or short."""

    states = MultiDiscrete([41, 21, 5])  # periods left, the position plus 10, which way orders lean
    actions = Discrete(16)  # 4 × the bid's distance from the price, plus the offer's
    default_discount = 1

    def reset(self, rng):
        return 40, 10, 2

    def step(self, state, action, rng):
        left, position, lean = state[0], state[1] - 10, state[2] - 2
        bid, offer = action // 4, action % 4
        bought = min(rng.binomial(2, (0.7 - 0.1 * lean) * 0.55**bid), 10 - position)
        sold = min(rng.binomial(2, (0.7 + 0.1 * lean) * 0.55**offer), 10 + position)
        position += bought - sold
        profit = bought * (0.5 + bid) + sold * (0.5 + offer) + 0.15 * lean * position
        profit -= (0.5 if left == 1 else 0.03) * position**2
        return (left - 1, position + 10, wander(lean + 2, 4, 0.2, rng)), profit, left == 1


class Depot(fastac.Model):
    """Energy: charge two vans overnight through one connection, whose price moves by the hour."""

    states = MultiDiscrete([15, 17, 17, 5])  # hours left, each van's charge, the price's level
    actions = Discrete(16)  # 4 × the first van's power, plus the second's
    default_discount = 1

    def available(self, state):
        return [
            a // 4 + a % 4 <= 4 and state[1] + a // 4 <= 16 and state[2] + a % 4 <= 16
            for a in range(16)
        ]

    def reset(self, rng):
        return 14, rng.integers(6), rng.integers(6), 2

    def step(self, state, action, rng):
        left, level, first, second = state[0], state[3], action // 4, action % 4
        price = (0.6 if 4 <= left <= 8 else 1.0) * (8 + 2 * level)
        cost = price * (first + second) + 0.8 * (first**2 + second**2)
        first, second = state[1] + first * (left > 3), state[2] + second  # the first leaves early
        cost += 30 * (left == 1) * (max(14 - first, 0) + max(12 - second, 0))
        return (left - 1, first, second, wander(level, 4, 0.25, rng)), -cost, left == 1


class Hotel(fastac.Model):
    """Pricing: rooms for a Friday and a Saturday. Some guests want one night, and some both."""

    states = MultiDiscrete([41, 13, 13])  # periods left, and the free rooms on each night
    actions = Discrete(25)  # 5 × Friday's rate, plus Saturday's
    default_discount = 1

    def reset(self, rng):
        return 40, 12, 12

    def step(self, state, action, rng):
        left, friday, saturday = state
        u = rng.random()
        first, second = 1 * (u < 0.55), 1 * (u >= 0.2)
        price = first * (70 + 25 * (action // 5)) + second * (70 + 25 * (action % 5))
        most = (first + second) * (170 + 80 * (left <= 10))
        sold = first <= friday and second <= saturday and rng.random() < 1.3 * (1 - price / most)
        return (left - 1, friday - first * sold, saturday - second * sold), price * sold, left == 1
