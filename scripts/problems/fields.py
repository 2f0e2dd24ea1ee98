"""More simulators that the defaults of `neural` were tuned on, from many fields."""

import math

import fastac
from fastac import Discrete, MultiDiscrete


def wander(level, top, chance, rng):
    """One up or one down, each with this chance, within 0 and `top`."""
    u = rng.random()
    return max(level - 1, 0) if u < chance else min(level + 1, top) if u < 2 * chance else level


class Battery(fastac.Model):
    """Energy: trade a battery of 20 units against a price with a daily cycle and random swings."""

    states = MultiDiscrete([24, 21, 9])  # hour, charge, the price's departure from its cycle
    actions = Discrete(range(-3, 4))
    default_average = True

    def available(self, state):
        return [0 <= state[1] + flow <= 20 for flow in range(-3, 4)]

    def reset(self, rng):
        return 0, 10, 4

    def step(self, state, action, rng):
        hour, charge, swing = state
        flow, price = action - 3, 40 + 15 * math.sin(math.pi * hour / 12) + 6 * (swing - 4)
        paid = price * (flow / 0.92 if flow > 0 else flow * 0.92) + 0.8 * flow**2
        return ((hour + 1) % 24, charge + flow, wander(swing, 8, 0.3, rng)), -paid, False


class Platelets(fastac.Model):
    """Health: a blood bank orders platelets that keep three days. Weekends are quiet."""

    states = MultiDiscrete([7, 9, 9, 9])  # weekday, and the stock with 1, 2 and 3 days left
    actions = Discrete(9)
    default_average = True

    def reset(self, rng):
        return 0, 0, 0, 0

    def step(self, state, order, rng):
        day, old, middle, new = state
        demand = rng.binomial(8, 0.5 if day < 5 else 0.2)
        wasted, demand = max(old - demand, 0), max(demand - old, 0)
        middle, demand = max(middle - demand, 0), max(demand - middle, 0)
        new, short = max(new - demand, 0), max(demand - new, 0)
        cost = 6.0 * (order > 0) + 0.3 * (middle + new) + 5 * wasted + 20 * short
        return ((day + 1) % 7, middle, new, order), -cost, False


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


class Turbines(fastac.Model):
    """Maintenance: three offshore turbines wear, and a boat can sail only in calm weather."""

    states = MultiDiscrete([9, 9, 9, 4])  # each one's wear (8: broken), and the wind
    actions = Discrete(8)  # a bit for each turbine that is overhauled
    default_average = True

    def available(self, state):
        return [action == 0 or state[3] < 2 for action in range(8)]

    def reset(self, rng):
        return 0, 0, 0, 1

    def step(self, state, action, rng):
        wear, wind = [state[0], state[1], state[2]], state[3]
        profit = -25.0 * (action > 0)
        for i in range(3):
            if action >> i & 1:
                profit -= 60 if wear[i] == 8 else 12 + wear[i]
                wear[i] = 0
            elif wear[i] < 8:
                profit += (1 + 2 * wind) * (1 - 0.03 * wear[i])
                wear[i] += rng.random() < 0.08 + 0.06 * wind + 0.02 * i
        following = wear[0], wear[1], wear[2], wander(wind, 3, 0.2, rng)
        return following, profit, 2.0 if action > 0 else 1.0, False


class Setups(fastac.Model):
    """Scheduling: one machine makes three products to stock, and a change takes a period."""

    states = MultiDiscrete([11, 11, 11, 3])  # each one's stock, and what the machine is set up for
    actions = Discrete(["first", "second", "third", "idle"])
    default_average = True

    def reset(self, rng):
        return 3, 3, 3, 0

    def step(self, state, action, rng):
        stock, setup, cost = [state[0], state[1], state[2]], state[3], 0.0
        if action == setup:
            stock[setup] = min(stock[setup] + 2, 10)
        elif action < 3:
            setup, cost = action, 4.0
        for i in range(3):
            demand = rng.binomial(2, 0.28 - 0.06 * i)
            cost += (12 + 4 * i) * max(demand - stock[i], 0)
            stock[i] = max(stock[i] - demand, 0)
            cost += 0.25 * stock[i]
        return (stock[0], stock[1], stock[2], setup), -cost, False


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


class Sensor(fastac.Model):
    """Communications: a sensor spends the energy that it harvests on sending queued packets."""

    states = MultiDiscrete([26, 16, 5, 2])  # energy, packets, the channel, whether the sun shines
    actions = Discrete(4)  # packets to send
    default_average = True

    def energy(self, packets, channel):
        return (packets * (packets + 1) // 2 * (6 - channel) + 2) // 3

    def available(self, state):
        return [n <= state[1] and self.energy(n, state[2]) <= state[0] for n in range(4)]

    def reset(self, rng):
        return 10, 0, 2, 1

    def step(self, state, sent, rng):
        energy, packets, channel, sunny = state
        energy = min(energy - self.energy(sent, channel) + 3 * sunny, 25)
        waiting = packets - sent + rng.binomial(2, 0.4)
        cost = packets + 30.0 * max(waiting - 15, 0)
        sunny = 1 - sunny if rng.random() < 0.08 else sunny
        return (energy, min(waiting, 15), wander(channel, 4, 0.3, rng), sunny), -cost, False


class Microgrid(fastac.Model):
    """Energy: an island has wind, a battery, and a generator that costs money to start."""

    states = MultiDiscrete([8, 25, 7, 2])  # time of day, charge, wind, whether the generator runs
    actions = Discrete(6)  # the generator's output
    default_average = True
    loads = (2, 2, 4, 5, 4, 5, 7, 4)

    def reset(self, rng):
        return 0, 12, 3, 0

    def step(self, state, output, rng):
        hour, charge, wind, running = state
        charge += wind + output - self.loads[hour] - rng.integers(2)
        fuel = (3 + 2.0 * output + 8 * (1 - running)) * (output > 0)
        cost = fuel + 25 * max(-charge, 0)
        charge, wind = min(max(charge, 0), 24), wander(wind, 6, 0.25, rng)
        return ((hour + 1) % 8, charge, wind, int(output > 0)), -cost, False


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


class Rentals(fastac.Model):
    """Pricing: 40 cars for hire, a rival whose price moves, and busy weekends."""

    states = MultiDiscrete([7, 41, 9])  # weekday, cars out, the rival's price
    actions = Discrete(10)
    default_average = True

    def reset(self, rng):
        return 0, 20, 4

    def step(self, state, level, rng):
        day, out, rival = state
        price = 30.0 + 10 * level
        appeal = (45 + 6 * rival + 25 * (day >= 4) - price) / 15
        hired = min(rng.binomial(12, 1 / (1 + math.exp(-appeal))), 40 - out)
        out += hired - (out + rng.integers(2) * 4) // 8
        return ((day + 1) % 7, out, wander(rival, 8, 0.1, rng)), (price - 12) * hired, False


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


class Oven(fastac.Model):
    """Scheduling: an oven bakes up to six jobs of one of three kinds, each for its own time."""

    states = MultiDiscrete([15, 15, 15])
    actions = Discrete(["wait", "first", "second", "third"])
    default_average = True

    def available(self, state):
        return [True, state[0] > 0, state[1] > 0, state[2] > 0]

    def reset(self, rng):
        return 0, 0, 0

    def step(self, state, action, rng):
        queues, time = [state[0], state[1], state[2]], action + 1
        if action > 0:
            queues[action - 1] = max(queues[action - 1] - 6, 0)
        cost = 8.0 * (action > 0)
        for i in range(3):
            arrivals = rng.binomial(time, 0.55 - 0.1 * i)
            cost += (0.5 + 0.25 * i) * time * (queues[i] + arrivals / 2)
            cost += 40 * max(queues[i] + arrivals - 14, 0)
            queues[i] = min(queues[i] + arrivals, 14)
        return (queues[0], queues[1], queues[2]), -cost, 1.0 * time, False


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


class Autoscaling(fastac.Model):
    """Computing: servers take a period to boot and cost while on, and the load swings."""

    states = MultiDiscrete([41, 9, 4, 4])  # jobs waiting, servers on, servers booting, the load
    actions = Discrete(range(-2, 4))
    default_average = True

    def available(self, state):
        return [state[1] + n >= 0 and state[1] + state[2] + n <= 8 for n in range(-2, 4)]

    def reset(self, rng):
        return 0, 3, 0, 1

    def step(self, state, action, rng):
        jobs, on, booting, load = state
        on, started = on + min(action - 2, 0), max(action - 2, 0)
        jobs = max(jobs + rng.binomial(16, 0.12 + 0.22 * load) - 2 * on, 0)
        cost = 2.0 * (on + booting) + 7 * started + 0.5 * jobs + 10 * max(jobs - 40, 0)
        return (min(jobs, 40), on + booting, started, wander(load, 3, 0.04, rng)), -cost, False
