"""Simulators with a discount that the defaults of `neural` were tuned on."""

import math

from problems.chance import rounded, wander

import fastac
from fastac import Discrete, MultiDiscrete


class Transplant(fastac.Model):
    """Health: each week a patient may be offered an organ, and may wait for a better one."""

    states = MultiDiscrete([30, 11, 12])  # illness, the offer's quality (0: none), years waited
    actions = Discrete(["wait", "accept"])
    default_discount = 0.999

    def available(self, state):
        return [True, state[1] > 0]

    def reset(self, rng):
        return rng.integers(10), 0, 0

    def step(self, state, action, rng):
        illness, offer, years = state
        if action == 1:
            return state, (250.0 + 45 * offer) * (1 - illness / 60) * (1 - years / 30), True
        if rng.random() < 0.0004 * math.exp(illness / 6):
            return state, 0.0, True
        u = rng.random()
        illness = min(illness + 1, 29) if u < 0.12 else max(illness - 1, 0) if u < 0.15 else illness
        years = min(years + 1, 11) if rng.random() < 1 / 52 else years
        offer = 1 + rng.binomial(9, 0.45) if rng.random() < 0.05 + 0.01 * illness else 0
        return (illness, offer, years), 0.8 - illness / 50, False


class Reservoir(fastac.Model):
    """Water: release for crops through the year, with wet and dry spells, and floods to avoid."""

    states = MultiDiscrete([12, 81, 3])  # month, storage, spell
    actions = Discrete(16)
    default_discount = 0.99

    def available(self, state):
        return [release <= state[1] for release in range(16)]

    def reset(self, rng):
        return 0, 40, 1

    def step(self, state, release, rng):
        month, storage, spell = state
        season = math.cos(math.pi * month / 6)
        storage += rng.binomial(24, (0.25 + 0.15 * season) * (0.5 + 0.5 * spell)) - release
        need, spilled = 7 - 4 * season, max(storage - 80, 0)
        cost = max(need - release, 0.0) ** 2 + 0.5 * max(release + spilled - 10, 0) ** 2
        following = (month + 1) % 12, storage - spilled, wander(spell, 2, 0.1, rng)
        return following, -cost, False


class Wards(fastac.Model):
    """Health: how many waiting patients to admit each day, when emergencies need the same beds."""

    states = MultiDiscrete([7, 25, 21])  # weekday, waiting list, beds in use
    actions = Discrete(7)
    default_discount = 0.99

    def available(self, state):
        return [n <= state[1] and n + state[2] <= 20 and (state[0] < 5 or n == 0) for n in range(7)]

    def reset(self, rng):
        return 0, 8, 12

    def step(self, state, admitted, rng):
        day, waiting, beds = state
        beds += admitted
        beds += rng.binomial(4, 0.45) - rng.binomial(beds // 3, 0.7)
        waiting += 2 * (rng.random() < 0.75) - admitted
        cost = waiting + 60.0 * max(beds - 20, 0) + 20 * max(waiting - 24, 0) + 0.8 * admitted**2
        return ((day + 1) % 7, min(waiting, 24), min(beds, 20)), -cost, False


class Spares(fastac.Model):
    """Maintenance: two pumps wear, and each replacement needs a spare that takes weeks to come."""

    states = MultiDiscrete([13, 13, 4, 5])  # each one's wear (12: failed), spares, weeks to wait
    actions = Discrete(8)  # bits: replace the first, replace the second, order two spares
    default_discount = 0.995

    def available(self, state):
        spares, due = state[2], state[3]
        return [(a & 1) + (a >> 1 & 1) <= spares and (a < 4 or due == 0) for a in range(8)]

    def reset(self, rng):
        return 0, 0, 1, 0

    def step(self, state, action, rng):
        wear, spares, due = [state[0], state[1]], state[2], state[3]
        cost = 6.0 * (action & 3 > 0) + 0.4 * spares + 30 * (action >= 4)
        for i in range(2):
            if action >> i & 1:
                cost += 25 if wear[i] == 12 else 3
                wear[i], spares = 0, spares - 1
            cost += 12 * (wear[i] == 12)
            wear[i] = min(wear[i] + rng.binomial(3, 0.2 + 0.01 * wear[i]), 12)
        spares = min(spares + 2, 3) if due == 1 else spares
        return (wear[0], wear[1], spares, 4 if action >= 4 else max(due - 1, 0)), -cost, False


class Fishery(fastac.Model):
    """Ecology: set each year's catch from a stock of young and adult fish, as the sea warms."""

    states = MultiDiscrete([31, 41, 3])  # young, adults, the sea's state
    actions = Discrete(13)
    default_discount = 0.95

    def available(self, state):
        return [catch <= state[1] for catch in range(13)]

    def reset(self, rng):
        return 8, 14, 1

    def step(self, state, catch, rng):
        young, adults, sea = state
        profit = 10 * catch - 0.25 * catch**2 - 40 * catch / (adults + 4)
        adults -= catch
        born = rng.binomial(30, (0.5 + 0.2 * sea) * adults**2 / (adults**2 + 200))
        adults = min((8 * adults + 5 * young + 5 * rng.integers(2)) // 10, 40)
        return (born, adults, wander(sea, 2, 0.15, rng)), profit, False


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


class CallCentre(fastac.Model):
    """Scheduling: call in agents for the next hour, and split them between calls and e-mails."""

    states = MultiDiscrete([8, 7, 11, 21])  # hour, agents present, callers waiting, e-mails
    actions = Discrete(12)  # 4 × (the change in agents, plus 1), plus those put on e-mail
    default_discount = 0.99

    def available(self, state):
        return [1 <= state[1] + a // 4 - 1 <= 6 and a % 4 <= state[1] for a in range(12)]

    def reset(self, rng):
        return 0, 3, 0, 5

    def step(self, state, action, rng):
        hour, agents, callers, mails = state
        change, writers = action // 4 - 1, action % 4
        callers += rng.binomial(9, (0.3, 0.6, 0.8, 0.5, 0.35, 0.6, 0.5, 0.2)[hour])
        callers = max(callers - 2 * (agents - writers), 0)
        mails = max(mails - 3 * writers, 0) + rng.binomial(4, 0.6)
        cost = 4.0 * agents + 2 * (change > 0) + 3 * callers + 0.3 * mails + 8 * max(mails - 20, 0)
        callers = min(rounded(0.6 * callers, rng), 10)
        return ((hour + 1) % 8, agents + change, callers, min(mails, 20)), -cost, False


class Herd(fastac.Model):
    """Farming: sell or buy cattle each season. Too many graze the pasture down in a drought."""

    states = MultiDiscrete([41, 21, 3, 3])  # cattle, grass, the rains, the price's level
    actions = Discrete(range(-6, 4))
    default_discount = 0.97

    def available(self, state):
        return [0 <= state[0] + bought <= 40 for bought in range(-6, 4)]

    def reset(self, rng):
        return 15, 14, 1, 1

    def step(self, state, action, rng):
        bought, grass, rains, level = action - 6, state[1], state[2], state[3]
        cattle = state[0] + bought
        eaten = min(0.15 * cattle, 0.5 * grass)
        hay = 0.15 * cattle - eaten
        profit = -bought * (8 + 2 * level) - 3 * max(bought, 0) - 0.3 * cattle - 14 * hay
        grass += 0.5 + (0.2 + 0.2 * rains) * grass * (1 - grass / 22) - eaten
        grass, cattle = min(rounded(grass, rng), 20), min(rounded(1.12 * cattle, rng), 40)
        return (
            (cattle, grass, wander(rains, 2, 0.2, rng), wander(level, 2, 0.2, rng)),
            profit,
            False,
        )


class Streaming(fastac.Model):
    """Computing: pick the quality of each piece of a video, over a link whose speed wanders."""

    states = MultiDiscrete([41, 6, 9])  # half seconds buffered, the last quality, the link's speed
    actions = Discrete(6)
    default_discount = 0.99

    def reset(self, rng):
        return 8, 0, 4

    def step(self, state, quality, rng):
        buffered, last, speed = state
        size, rate = (1.0, 1.6, 2.5, 4.0, 6.0, 9.0)[quality], 0.8 * 1.35**speed
        taken = rounded(4 * size / rate * (0.7 + 0.3 * rng.integers(3)), rng)
        score = 1.0 + quality - 0.7 * abs(quality - last) - 2.0 * max(taken - buffered, 0)
        buffered = min(max(buffered - taken, 0) + 4, 40)
        return (buffered, quality, wander(speed, 8, 0.2, rng)), score, False
