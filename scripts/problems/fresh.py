"""Problems that were written after the defaults were frozen, and that nothing may be tuned on."""

from problems.fields import wander
from problems.more_fields import rounded

import fastac
from fastac import Discrete, MultiDiscrete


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
