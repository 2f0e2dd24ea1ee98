"""Problems that were written after the defaults were frozen, and that nothing may be tuned on."""

from problems.fields import wander
from problems.more_fields import rounded

import fastac
from fastac import Discrete, MultiDiscrete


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
