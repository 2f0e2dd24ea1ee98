"""Ten simulators from different fields, written in ordinary Python with no thought of speed."""

import math

import numpy as np

import fastac


class Shop(fastac.Model):
    states, actions, default_discount = fastac.Discrete(21), fastac.Discrete(8), 0.95

    def reset(self, rng):
        return 0

    def step(self, stock, order, rng):
        stock, sold = min(stock + order, 20), 0
        while sold < stock and rng.random() < 0.75:
            sold += 1
        cost = 1.0 + order if order > 0 else 0.0
        return stock - sold, 3.0 * sold - cost - 0.1 * stock, False


class Router(fastac.Model):
    states, actions, default_discount = fastac.MultiDiscrete([10, 10]), fastac.Discrete(2), 0.95

    def reset(self, rng):
        return 0, 0

    def step(self, state, action, rng):
        queues, u, lost = list(state), rng.random(), 0
        if u < 0.45:
            if queues[action] < 9:
                queues[action] += 1
            else:
                lost = 20
        elif u < 0.8:
            queues[0] = max(queues[0] - 1, 0)
        elif queues[1] > 0:
            queues[1] -= 1
        return (queues[0], queues[1]), -1.0 * (sum(queues) + lost), False


MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]
WALLS = {(1, 1), (2, 3), (4, 4), (5, 2), (6, 6)}


class Maze(fastac.Model):
    states, actions, default_discount = fastac.Discrete(64), fastac.Discrete(4), 0.95

    def reset(self, rng):
        return 0

    def step(self, cell, action, rng):
        if rng.random() < 0.2:
            action = rng.integers(4)
        down, right = MOVES[action]
        row, column = cell // 8 + down, cell % 8 + right
        if not (0 <= row < 8 and 0 <= column < 8) or (row, column) in WALLS:
            return cell, -1.0, False
        if row == column == 7:
            return 63, 10.0, True
        return 8 * row + column, -0.1, False


def card(rng):
    return min(rng.integers(1, 14), 10)


class Blackjack(fastac.Model):
    states, actions, default_discount = fastac.MultiDiscrete([22, 11]), fastac.Discrete(2), 0.99

    def reset(self, rng):
        return card(rng) + card(rng), card(rng)

    def step(self, state, hit, rng):
        hand, dealer = state
        if hit:
            hand += card(rng)
            if hand > 21:
                return state, -1.0, True
            return (hand, dealer), 0.0, False
        while dealer < 17:
            dealer += card(rng)
        if dealer > 21 or hand > dealer:
            return state, 1.0, True
        return state, 0.0 if hand == dealer else -1.0, True


class Machine(fastac.Model):
    states, actions, default_discount = fastac.Discrete(30), fastac.Discrete(3), 0.97

    def reset(self, rng):
        return 0

    def step(self, wear, action, rng):
        if action == 2:
            return 0, -30.0, False
        if action == 1:
            return wear // 2, -8.0, False
        if rng.random() < 1 - math.exp(-0.002 * wear**2):
            return 0, -100.0, False
        return min(wear + rng.integers(3), 29), 5.0 - 0.1 * wear, False


class Epidemic(fastac.Model):
    states, actions, default_discount = fastac.Discrete(13), fastac.Discrete(3), 0.95

    def reset(self, rng):
        return 2

    def step(self, ill, distancing, rng):
        risk, now = 0.05 * ill / (1 + distancing), 0
        for person in range(12):
            if person < ill:
                if rng.random() > 0.3:
                    now += 1
            elif rng.random() < risk:
                now += 1
        return now, -now - 1.5 * distancing, now == 0


class Battery(fastac.Model):
    states, actions, default_discount = fastac.MultiDiscrete([11, 24]), fastac.Discrete(3), 0.98
    prices = 30 + 15 * np.sin(np.arange(24) / 3.8)

    def reset(self, rng):
        return 5, 0

    def step(self, state, action, rng):
        charge, hour = state
        price, cash = max(rng.normal(self.prices[hour], 5.0), 0.0), 0.0
        if action == 0 and charge < 10:
            charge, cash = charge + 1, -price
        elif action == 2 and charge > 0:
            charge, cash = charge - 1, 0.9 * price
        return (charge, (hour + 1) % 24), cash, False


class Pricing(fastac.Model):
    states, actions, default_discount = fastac.MultiDiscrete([16, 10]), fastac.Discrete(4), 0.99
    fares, interest = (60.0, 90.0, 130.0, 200.0), (3.0, 2.0, 1.2, 0.5)

    def reset(self, rng):
        return 15, 9

    def step(self, state, fare, rng):
        seats, days = state
        income = 0.0
        for _ in range(rng.poisson(self.interest[fare])):
            if seats == 0:
                break
            if rng.random() < 0.1:
                continue
            seats, income = seats - 1, income + self.fares[fare]
        return (seats, max(days - 1, 0)), income, days == 0 or seats == 0


class Car(fastac.Model):
    states, actions = fastac.Box([-1.2, -0.07], [0.6, 0.07]), fastac.Box(-1, 1)
    default_discount, default_time_limit = 0.99, 999

    def reset(self, rng):
        return rng.uniform(-0.6, -0.4), 0.0

    def step(self, state, force, rng):
        x, v = state
        v = min(max(v + 0.0015 * force - 0.0025 * math.cos(3 * x), -0.07), 0.07)
        x, reward = min(max(x + v, -1.2), 0.6), -0.1 * force**2
        if x <= -1.2 and v < 0:
            v = 0.0
        if x >= 0.45:
            reward += 100.0
        return (x, v), reward, x >= 0.45


class Desk(fastac.EventModel):
    """`admission`'s default queue as a user would first write it."""

    states, actions, default_average = fastac.Discrete(21), fastac.Discrete(2), True
    present = fastac.Array(integer=True)

    def start(self, rng):
        self.schedule(self.arrival, rng.exponential(1.0))

    @fastac.event
    def arrival(self, rng):
        self.schedule(self.arrival, rng.exponential(1.0))
        self.decide()

    @fastac.event
    def departure(self, rng):
        self.present -= 1
        if self.present > 0:
            self.schedule(self.departure, rng.exponential(0.8))

    def observe(self):
        return self.present

    def apply(self, action, rng):
        if action == 1 and self.present < 20:
            self.present += 1
            self.earn(10)
            if self.present == 1:
                self.schedule(self.departure, rng.exponential(0.8))

    def reward_rate(self):
        return -self.present


MODELS = Shop, Router, Maze, Blackjack, Machine, Epidemic, Battery, Pricing, Car, Desk
