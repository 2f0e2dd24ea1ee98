"""Finite models that were written after the tabular defaults were fixed. Do not tune on them."""

import numpy as np
from problems.tables import table
from scipy.stats import binom, poisson


def engines():
    """Keep a bus's engine, whose upkeep rises with its mileage, or replace it."""
    rows = []
    for miles, replace in np.ndindex(90, 2):
        age = 0 if replace else miles
        for driven, chance in enumerate((0.35, 0.6, 0.05)):
            rows.append((miles, replace, min(age + driven, 89), chance, -10 * replace - 0.02 * age))
    return table(rows, 0.99)


def dam():
    """Release up to 10 units of water for power. Rain comes in wet and dry spells."""
    rows = []
    for level, wet, release in np.ndindex(41, 2, 11):
        if release > level:
            continue
        for rain, turns in np.ndindex(9, 2):
            chance = binom.pmf(rain, 8, 0.7 if wet else 0.15) * (0.1 if turns else 0.9)
            water = level - release + rain
            income = (1.0 if wet else 1.5) * release**0.7 - 2 * max(water - 40, 0)
            after = 2 * min(water, 40) + (wet ^ turns)
            rows.append((2 * level + wet, release, after, chance, income))
    return table(rows, 0.97)


def offers():
    """Take a wage for as long as the job lasts, or live on a benefit and wait for a better one."""
    rows = []
    for wage in range(50):
        for offer in range(50):
            chance = binom.pmf(offer, 49, 0.4) * 0.8 + 0.2 / 50
            rows.append((wage, 0, offer, chance, 12))
            rows.append((50 + wage, 0, offer, 0.05 * chance, wage))
        rows += [(wage, 1, 50 + wage, 1.0, wage), (50 + wage, 0, 50 + wage, 0.95, wage)]
    return table(rows, 0.95)


def dice():
    """Roll for points, which a one wipes out, or bank them. Each turn on the way to 40 costs 1."""
    pairs = [(bank, hand) for bank, hand in np.ndindex(40, 40) if bank + hand < 40]
    place, rows = {pair: i for i, pair in enumerate(pairs)}, []
    for (bank, hand), i in place.items():
        rows.append((i, 0, place[bank, 0], 1 / 6, -1))
        for roll in range(2, 7):
            after = place.get((bank, hand + roll), len(pairs))
            rows.append((i, 0, after, 1 / 6, -(after == len(pairs))))
        if hand:
            rows.append((i, 1, place[bank + hand, 0], 1.0, -1))
    return table(rows, 1)


def markdown():
    """Sell 15 coats in 20 days, at one of five prices a day."""
    rows = []
    for day, left, price in np.ndindex(20, 15, 5):
        demand, stock = poisson(2.5 * 0.55**price), left + 1
        for sold in range(stock + 1):
            chance = demand.pmf(sold) if sold < stock else demand.sf(stock - 1)
            after = 300 if day == 19 or sold == stock else 15 * (day + 1) + sold + 15 - stock
            rows.append((15 * day + 15 - stock, price, after, chance, sold * (20 + 10 * price)))
    return table(rows, 1)


def speeds():
    """Run a server at one of four speeds, to keep down both its queue and its use of power."""
    rows = []
    for queue, speed, comes, goes in np.ndindex(41, 4, 2, 2):
        serves = 0.2 + 0.2 * speed
        chance = (0.45 if comes else 0.55) * (serves if goes else 1 - serves)
        after = min(max(queue - goes, 0) + comes, 40)
        rows.append((queue, speed, after, chance, -0.3 * queue - speed**2))
    return table(rows)
