"""Problems that were written after the defaults were frozen, and that nothing may be tuned on."""

from problems.chance import rounded, wander

import fastac
from fastac import Discrete, MultiDiscrete


class Chiller(fastac.Model):
    """Energy: a cold store pays for its power, and once a day for the most that it drew at once."""

    states = MultiDiscrete([12, 25, 6, 4])  # time of day, warmth, today's peak, the weather
    actions = Discrete(6)
    default_average = True

    def reset(self, rng):
        return 0, 10, 0, 1

    def step(self, state, power, rng):
        time, warmth, peak, weather = state
        daytime = 4 <= time <= 8
        warmth += 1 + daytime * (1 + rng.binomial(2, 0.3 + 0.15 * weather)) - power
        peak = max(peak, power)
        cost = power * (1 + 0.8 * daytime) + 4 * peak * (time == 11) + 2 * max(warmth - 18, 0) ** 2
        cost += 0.5 * max(4 - warmth, 0)
        warmth, weather = min(max(warmth, 0), 24), wander(weather, 3, 0.05, rng)
        return ((time + 1) % 12, warmth, peak * (time < 11), weather), -cost, False


class Vaccines(fastac.Model):
    """Health: a vial of ten doses spoils at nightfall. Open one for this patient, or not?"""

    states = MultiDiscrete([10, 16, 9, 10])  # days left, slots left today, vials, doses in the open
    actions = Discrete(["send away", "serve"])
    default_discount = 1

    def reset(self, rng):
        return 9, 15, 6 + rng.integers(3), 0

    def step(self, state, serve, rng):
        days, slots, vials, doses = state
        served = 0.0
        if serve and rng.random() < (0.8 if slots >= 10 else 0.45) and vials + doses > 0:
            vials, doses, served = vials - (doses == 0), (doses + 9) % 10, 1.0
        if slots > 0:
            return (days, slots - 1, vials, doses), served, False
        return (max(days - 1, 0), 15, vials, 0), served, days == 0


class Rides(fastac.Model):
    """Pricing: a surge puts riders off at once, and slowly draws drivers onto the road."""

    states = MultiDiscrete([21, 21, 7])  # idle drivers, busy ones, demand
    actions = Discrete(8)
    default_discount = 0.98

    def reset(self, rng):
        return 8, 6, 3

    def step(self, state, surge, rng):
        idle, busy, demand = state
        asked = rng.binomial(8, (0.35 + 0.1 * demand) * 0.82**surge)
        matched, freed = min(asked, idle, 20 - busy), rounded(0.3 * busy, rng)
        profit = matched * (5 + 1.5 * surge - 8 / (2 + idle)) - 4 * (asked - matched)
        idle += freed - matched + rounded(0.1 + 0.15 * surge - 0.08 * idle, rng)
        busy += matched - freed
        return (min(max(idle, 0), 20), busy, wander(demand, 6, 0.15, rng)), profit, False


class Dredging(fastac.Model):
    """Maintenance: two channels silt up, most in storms. A dredger is dear to call, and to keep."""

    states = MultiDiscrete([25, 25, 2, 4])  # the silt in each, whether the dredger is here, season
    actions = Discrete(["nothing", "keep it", "the first", "the second"])
    default_discount = 0.99

    def reset(self, rng):
        return 8, 5, 0, 0

    def step(self, state, action, rng):
        first, second, here, season = state
        cost = (action > 0) * (4 + 45 * (1 - here)) + 8 * (action > 1)
        dug = (action > 1) * (3 if season == 3 else 7)
        storm = rng.random() < (0.05, 0.05, 0.15, 0.4)[season]
        first = max(first - dug * (action == 2), 0) + rng.binomial(2, 0.3) + 3 * storm
        second = max(second - dug * (action == 3), 0) + rng.binomial(1, 0.5) + storm
        cost += 0.35 * max(first - 10, 0) ** 2 + 2 * max(second - 12, 0)
        season = (season + (rng.random() < 0.33)) % 4
        return (min(first, 24), min(second, 24), 1 * (action > 0), season), -cost, False


class Runway(fastac.Model):
    """Scheduling: landings and take-offs share a runway, and a light plane must wait out a wake."""

    states = MultiDiscrete([8, 8, 13, 4])  # heavy and light arrivals, departures, who went last
    actions = Discrete(["heavy", "light", "departure", "wait"])
    default_average = True

    def available(self, state):
        return [state[0] > 0, state[1] > 0, state[2] > 0, True]

    def reset(self, rng):
        return 0, 0, 0, 3

    def step(self, state, action, rng):
        queues, last = [state[0], state[1], state[2]], state[3]
        gap = 3 * (last == 0 and action == 1) + (last == 2 and action < 2)
        time, cost = 1 if action == 3 else 2 + gap, 0.0
        for i in range(3):
            room = (7, 7, 12)[i]
            queues[i] += rng.binomial(time, (0.09, 0.11, 0.16)[i]) - (action == i)
            cost += time * (4, 2, 1)[i] * queues[i] + 150 * max(queues[i] - room, 0)
            queues[i] = min(queues[i], room)
        return (queues[0], queues[1], queues[2], action), -cost, 1.0 * time, False


class Treasury(fastac.Model):
    """Finance: move money between cash and a deposit, with a fee each time and a weekly payroll."""

    states = MultiDiscrete([5, 41, 21])  # weekday, cash plus 10, the deposit in lots of two
    actions = Discrete(range(-5, 6))  # lots to deposit
    default_discount = 0.99

    def available(self, state):
        return [0 <= state[2] + n <= 20 and 2 * n <= max(state[1] - 10, 0) for n in range(-5, 6)]

    def reset(self, rng):
        return 0, 18, 8

    def step(self, state, action, rng):
        day, lots = state[0], action - 5
        cash = state[1] - 10 - 2 * lots + rng.binomial(8, 0.5) - 2 - 10 * (day == 4)
        cost = 0.6 * (lots != 0) + 0.03 * abs(lots) + 0.08 * max(cash, 0) + 0.5 * max(-cash, 0)
        cost += 5 * max(-10 - cash, 0)
        return ((day + 1) % 5, min(max(cash, -10), 30) + 10, state[2] + lots), -cost, False


class Recruiting(fastac.Model):
    """Staffing: hire juniors, who learn from seniors and in time become them, as orders swing."""

    states = MultiDiscrete([16, 21, 9])  # juniors, seniors, the orders
    actions = Discrete(range(-2, 5))
    default_discount = 0.97

    def available(self, state):
        return [0 <= state[0] + hired <= 15 for hired in range(-2, 5)]

    def reset(self, rng):
        return 3, 6, 4

    def step(self, state, action, rng):
        hired, seniors, level = action - 2, state[1], state[2]
        juniors = state[0] + hired
        work = min(2 * seniors + 0.6 * juniors, 10.0 + 3 * level)
        profit = 5 * work - 6 * seniors - 4 * juniors - 2 * abs(hired) - 0.7 * hired**2
        promoted = rounded(0.15 * min(juniors, seniors + 1), rng)
        seniors = min(rounded(0.94 * seniors, rng) + promoted, 20)
        return (juniors - promoted, seniors, wander(level, 8, 0.15, rng)), profit, False


class Race(fastac.Model):
    """Sport: when to stop for tyres, and how hard to push them, in a race where it may rain."""

    states = MultiDiscrete([41, 21, 2, 4])  # laps left, wear, whether on wet tyres, how wet it is
    actions = Discrete(["save", "push", "fit dry", "fit wet"])
    default_discount = 1

    def reset(self, rng):
        return 40, 0, 0, rng.integers(2)

    def step(self, state, action, rng):
        laps, wear, wets, rain = state
        lost = 20.0 * (action >= 2) + 1.0 * (action != 1)
        if action >= 2:
            wear, wets = 0, action - 2
        lost += 0.02 * wear**2 + ((0, 1, 5, 12), (5, 3, 3, 4))[wets][rain]
        wear += rounded(0.5 + 0.6 * (action == 1) + 0.7 * (wets and rain == 0), rng)
        return (laps - 1, min(wear, 20), wets, wander(rain, 3, 0.08, rng)), -lost, laps == 1


class Orchard(fastac.Model):
    """Farming: a well waters the trees, and is salty for decades once it is pumped dry."""

    states = MultiDiscrete([21, 10, 12, 2])  # the water table, the soil's moisture, month, salt
    actions = Discrete(5)
    default_average = True

    def reset(self, rng):
        return 14, 5, 0, 0

    def step(self, state, pumped, rng):
        table, soil, month, salt = state
        summer, pumped = 4 <= month <= 8, min(pumped, table)
        rain = rng.binomial(3, 0.15 if summer else 0.55)
        table = min(table - pumped + rng.binomial(rain, 0.7), 20)
        salt = rng.random() < (0.999 if salt else 0.1 * (3 - table))
        soil = min(max(soil + pumped + rain - 1 - 2 * summer, 0), 9)
        crop = (1 + 2 * summer) * min(soil, 5) * (0.4 if salt else 1)
        following = table, soil, (month + 1) % 12, int(salt)
        return following, crop - pumped * (0.2 + 0.04 * (20 - table)), False


class Kiln(fastac.Model):
    """Manufacturing: a kiln fires one kind of ware at a time, and takes longer when it is cold."""

    states = MultiDiscrete([21, 16, 4, 3])  # tiles and pots that wait, warmth, the price of gas
    actions = Discrete(["wait", "keep warm", "tiles", "pots"])
    default_average = True

    def reset(self, rng):
        return 0, 0, 0, 1

    def step(self, state, action, rng):
        tiles, pots, warmth, gas = state
        time = 1 if action < 2 else action + (3 - warmth + 1) // 2
        fuel = (0, 1, 9 - 2 * warmth, 11 - 2 * warmth)[action] * (1 + 0.5 * gas)
        cost = fuel + time * (0.1 * tiles + 0.25 * pots)
        tiles = max(tiles - 12 * (action == 2), 0) + rng.binomial(2 * time, 0.4)
        pots = max(pots - 8 * (action == 3), 0) + rng.binomial(time, 0.45)
        cost += 4 * max(tiles - 20, 0) + 8 * max(pots - 15, 0)
        warmth = 3 if action >= 2 else max(warmth - (action == 0), 0)
        following = min(tiles, 20), min(pots, 15), warmth, wander(gas, 2, 0.05, rng)
        return following, -cost, 1.0 * time, False
