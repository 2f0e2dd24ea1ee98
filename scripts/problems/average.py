"""Simulators with an average reward that the defaults of `neural` were tuned on."""

import math

from problems.chance import rounded, wander

import fastac
from fastac import Discrete, MultiDiscrete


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
            worn = rounded(use * (0.1 + 0.2 * rng.integers(3)), rng)
            wear, use, cost = min(wear + worn, 9), 0, 1.0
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


class Insulin(fastac.Model):
    """Health: dose every two hours against meals. A dose acts for hours, and a low is dangerous."""

    states = MultiDiscrete([12, 36, 9])  # time of day, blood sugar, insulin still to act
    actions = Discrete(5)
    default_average = True

    def reset(self, rng):
        return 0, 12, 1

    def step(self, state, dose, rng):
        time, sugar, active = state[0], state[1], state[2] + dose
        meal = time == 3 or time == 6 or time == 9
        acting = rounded(0.5 * active, rng)
        sugar += 1 + (3 * rng.binomial(3, 0.6) if meal else rng.integers(3) - 1) - 2 * acting
        sugar = min(max(sugar, 0), 35)
        cost = 0.5 * (dose > 0) + 0.08 * max(sugar - 13, 0) ** 2 + 1.5 * max(8 - sugar, 0) ** 2
        return ((time + 1) % 12, sugar, min(active - acting, 8)), -cost, False


class Line(fastac.Model):
    """Maintenance: two machines in series, with a buffer that covers for one under repair."""

    states = MultiDiscrete([11, 11, 21])  # each one's wear (8 broken, 9 and 10 in repair), buffer
    actions = Discrete(4)  # 2 to service the first, plus 1 to service the second
    default_average = True

    def reset(self, rng):
        return 0, 0, 5

    def step(self, state, action, rng):
        wear, stock, profit = [state[0], state[1]], state[2], -0.1 * state[2]
        for i in range(2):
            if wear[i] >= 9:
                wear[i] = 0 if rng.random() < (0.5 if wear[i] == 9 else 0.15) else wear[i]
            elif wear[i] == 8:
                wear[i], profit = 10, profit - 40
            elif (action // 2, action % 2)[i]:
                wear[i], profit = 9, profit - 10
            else:
                made = min(3 - (wear[i] >= 4), (20 - stock, stock)[i])
                stock, profit = stock + made * (1 - 2 * i), profit + 4 * made * i
                u = rng.random()
                wear[i] = 8 if u < 0.002 * wear[i] ** 2 else wear[i] + (u > 1 - 0.1 * made)
        return (wear[0], wear[1], stock), profit, False


class Lift(fastac.Model):
    """Transport: a lift collects people from four floors, and takes them to the ground."""

    states = MultiDiscrete([5, 7, 4, 4, 4, 4])  # its floor, its load, and who waits on each floor
    actions = Discrete(["down", "open", "up"])
    default_average = True

    def reset(self, rng):
        return 0, 0, 0, 0, 0, 0

    def step(self, state, action, rng):
        floor, load, waiting = state[0], state[1], [state[2], state[3], state[4], state[5]]
        if action == 1 and floor == 0:
            load = 0
        elif action == 1:
            boarding = min(waiting[floor - 1], 6 - load)
            waiting[floor - 1] -= boarding
            load += boarding
        cost = load + 0.3 * (action != 1)
        for i in range(4):
            waiting[i] += rng.random() < (0.05, 0.08, 0.05, 0.12)[i]
            cost += waiting[i] + 15 * (waiting[i] > 3)
            waiting[i] = min(waiting[i], 3)
        floor = min(max(floor + action - 1, 0), 4)
        return (floor, load, waiting[0], waiting[1], waiting[2], waiting[3]), -cost, False
