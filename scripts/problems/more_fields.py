"""Sixteen more simulators that the defaults of `neural` were tuned on."""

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


class GasStorage(fastac.Model):
    """Energy: trade gas for a year. A full cavern fills slowly, and an empty one yields slowly."""

    states = MultiDiscrete([27, 31, 11])  # fortnights left, gas in store, the price's level
    actions = Discrete(range(-4, 4))
    default_discount = 1

    def available(self, state):
        most_out, most_in = (
            min(state[1], 2 + state[1] // 12),
            min(30 - state[1], 3 - state[1] // 15),
        )
        return [-most_out <= flow <= most_in for flow in range(-4, 4)]

    def reset(self, rng):
        return 26, 6, 5

    def step(self, state, action, rng):
        left, stored, level = state
        flow, price = action - 4, 14 + 1.5 * level + 7 * (4 <= left <= 11)
        cash = -price * flow - 0.4 * abs(flow) - 35 * max(6 - stored - flow, 0) * (left == 1)
        level += rng.binomial(2, 0.5 + 0.04 * (5 - level)) - 1
        return (left - 1, stored + flow, min(max(level, 0), 10)), cash, left == 1


class Triage(fastac.Model):
    """Health: share a scanner's six daily slots among urgent and routine cases, or add overtime."""

    states = MultiDiscrete([13, 13, 31])  # urgent cases that are new, and overdue; routine ones
    actions = Discrete(21)  # 3 × the slots for routine cases, plus the pairs of extra slots
    default_discount = 0.98

    def available(self, state):
        return [action // 3 <= state[2] for action in range(21)]

    def reset(self, rng):
        return 3, 0, 10

    def step(self, state, action, rng):
        new, overdue, routine = state
        slots = 6 + 2 * (action % 3) - action // 3
        overdue = max(overdue + new - slots, 0)
        routine += rng.binomial(7, 0.45) - action // 3
        cost = 9.0 * (action % 3) ** 1.5 + overdue * (2 + overdue) + 0.5 * routine
        cost += 25 * max(routine - 30, 0) + 100 * max(overdue - 12, 0)
        return (rng.binomial(12, 0.27), min(overdue, 12), min(routine, 30)), -cost, False


class Subscribers(fastac.Model):
    """Pricing: a high price drives subscribers away, and so does one above the usual."""

    states = MultiDiscrete([61, 10, 5])  # subscribers, the price they are used to, the market
    actions = Discrete(10)
    default_discount = 0.98

    def reset(self, rng):
        return 10, 4, 2

    def step(self, state, level, rng):
        members, usual, market = state
        profit = members * (2.0 + level) - 0.02 * members**2
        churn = 0.03 + 0.012 * level + 0.04 * max(level - usual, 0)
        joined = rng.binomial(8, (0.5 + 0.1 * market) * 0.85**level)
        members = min(rounded(members * (1 - churn), rng) + joined, 60)
        if rng.random() < 0.3:
            usual += (level > usual) - (level < usual)
        return (members, usual, wander(market, 4, 0.1, rng)), profit, False


class Tooling(fastac.Model):
    """Maintenance: a cutter wears unseen, faster at speed. Measure it, or change it blind."""

    states = MultiDiscrete([10, 25, 12])  # its wear when last measured, the use since, jobs waiting
    actions = Discrete(["slow", "fast", "measure", "change"])
    default_average = True

    def reset(self, rng):
        return 0, 0, 3

    def step(self, state, action, rng):
        wear, use, jobs = state
        cost, time = 0.0, (2, 1, 1, 2)[action]
        if action == 3:
            wear, use, cost = 0, 0, 14.0
        elif action == 2:
            wear, use, cost = (
                min(wear + rounded(use * (0.1 + 0.2 * rng.integers(3)), rng), 9),
                0,
                1.0,
            )
        elif jobs > 0:
            scrap = min(0.006 * (wear + 0.3 * use) ** 2 + 0.02 * action, 1.0)
            jobs, use, cost = jobs - 1, min(use + 1 + action, 24), 12 * scrap
        jobs += rng.binomial(time, 0.45)
        cost += 0.25 * time * jobs + 20 * max(jobs - 11, 0)
        return (wear, use, min(jobs, 11)), -cost, 1.0 * time, False


class Junction(fastac.Model):
    """Scheduling: traffic lights for three approaches, which lose time whenever they change."""

    states = MultiDiscrete([16, 13, 11, 3])  # the queues, and which has green
    actions = Discrete(3)
    default_average = True

    def reset(self, rng):
        return 0, 0, 0, 0

    def step(self, state, green, rng):
        queues, cost = [state[0], state[1], state[2]], 0.0
        queues[green] = max(queues[green] - (4 if green == state[3] else 1), 0)
        for i in range(3):
            room = (15, 12, 10)[i]
            queues[i] += rng.binomial(3, (0.4, 0.25, 0.15)[i])
            cost += queues[i] + 25 * max(queues[i] - room, 0)
            queues[i] = min(queues[i], room)
        return (queues[0], queues[1], queues[2], green), -cost, False


class Bikes(fastac.Model):
    """Transport: a van moves bikes between a suburb and the centre, against the commuters' tide."""

    states = MultiDiscrete([12, 17, 17])  # time of day, and the bikes at each; the van has the rest
    actions = Discrete(range(-4, 5))  # left at the suburb at even times, and else at the centre
    default_average = True

    def available(self, state):
        here, in_van = state[1 + state[0] % 2], 20 - state[1] - state[2]
        return [n == 0 or (0 <= here + n <= 16 and 0 <= in_van - n <= 8) for n in range(-4, 5)]

    def reset(self, rng):
        return 0, 10, 6

    def step(self, state, action, rng):
        time, bikes = state[0], [state[1], state[2]]
        bikes[time % 2] += action - 4
        inward = rng.binomial(6, 0.8 if 2 <= time <= 4 else 0.15)
        outward = rng.binomial(6, 0.7 if 7 <= time <= 10 else 0.15)
        moved = max(min(inward - outward, bikes[0], 16 - bikes[1]), -bikes[1], bikes[0] - 16)
        cost = 4.0 * abs(inward - outward - moved) + 1.5 * (action != 4) + 0.2 * abs(action - 4)
        return ((time + 1) % 12, bikes[0] - moved, bikes[1] + moved), -cost, False


class Outbreak(fastac.Model):
    """Public health: tighten or ease measures against an infection, while people tire of them."""

    states = MultiDiscrete([61, 4, 11, 3])  # cases, the measures in force, fatigue, the season
    actions = Discrete(4)
    default_discount = 0.99

    def reset(self, rng):
        return 5, 0, 0, 1

    def step(self, state, measures, rng):
        cases, before, fatigue, season = state
        cost = cases + 3.0 * max(cases - 35, 0) + 9 * measures**1.5 + 20 * (measures > before)
        growth = (1.05 + 0.12 * season) * (1 - 0.2 * measures * (1 - 0.06 * fatigue))
        cases = min(rounded(cases * growth, rng) + (rng.random() < 0.4), 60)
        fatigue = min(max(rounded(fatigue + 0.25 * measures - 0.3, rng), 0), 10)
        return (cases, measures, fatigue, wander(season, 2, 0.04, rng)), -cost, False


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
