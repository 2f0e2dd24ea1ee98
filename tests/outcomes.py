"""Plain twins of following a simulator, which import nothing from fastac, and random simulators."""

import collections
import math
import random

CELLS = 6
"""A uniform draw is exactly one of so many midpoints, if its edges are multiples of 1/CELLS."""


class Replay:
    """An `rng` that follows a given path, and notes the turnings that it passes."""

    def __init__(self, path, others):
        self.path, self.others, self.taken, self.chance = path, others, 0, 1.0

    def choice(self, a, p=None):
        items = range(a) if isinstance(a, int) else a
        p = [1 / len(items)] * len(items) if p is None else p
        if self.taken == len(self.path):
            first, *rest = (i for i in range(len(p)) if p[i] * self.chance > 1e-15)
            self.others += [(*self.path, i) for i in rest]
            self.path += (first,)
        drawn = self.path[self.taken]
        self.taken, self.chance = self.taken + 1, self.chance * p[drawn]
        return items[drawn]

    def random(self):
        return (self.choice(CELLS) + 0.5) / CELLS

    def integers(self, low, high=None):
        return self.choice(range(low) if high is None else range(low, high))

    def poisson(self, mean):
        return self.choice(60, [math.exp(-mean) * mean**k / math.factorial(k) for k in range(60)])

    def binomial(self, n, p):
        chances = [math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)]
        return self.choice(int(n) + 1, chances)


def law(step, state, action):
    """{next state, or None at an end: chance}, and the mean reward, by one run for each path."""
    paths, chances, mean = [()], collections.Counter(), 0.0
    while paths:
        rng = Replay(paths.pop(), paths)
        following, reward, *_, ends = step(state, action, rng)
        chances[None if ends else tuple(map(int, following))] += rng.chance
        mean += rng.chance * reward
    return chances, mean


HEAD = """
import enum
import math
import numpy as np
import fastac

Side = enum.IntEnum("Side", "LEFT RIGHT")
MOVES = ((0, 1), (1, 0), (2, 2))
PRICES = {0: 1.5, 1: -2.0, 2: 0.25}

def bump(items, u, n):
    for i in range(n % 3):
        if u < (i + 1) / 3:
            return i
        items[i] += 1
    return 2

class Random(fastac.Model):
    states, actions = fastac.MultiDiscrete([4, 3]), fastac.Discrete(2)
    default_discount = 0.9
    table = np.arange(12).reshape(4, 3) % 5
    chances = np.array([[0.5, 0.5, 0.0], [0.2, 0.3, 0.5]])

    def reset(self, rng):
        return rng.integers(4), rng.integers(3)

    def step(self, state, action, rng):
        (a, b), c, r = state, action, 0.0
        items, array, u = [a, b, c], np.array([b, 1, a]), rng.random()
"""
TAIL = """
        r += items[0] - 2 * items[1] + 3 * items[2] + array @ np.arange(3) + u
        return (a % 4, (b + c) % 3), r, (a + b) % 7 == 6
"""
NUMBERS = [
    *("{n} + {n}", "{n} - {n}", "{n} * 2", "{n} // 2", "{n} % 3", "-{n}", "abs({n} - 2)"),
    *("min({n}, {n})", "max({n}, {n}, 1)", "({n} if {t} else {n})", "int({t})", "({n} & 3) << 1"),
    *("round({n} / 3)", "int({n} / 2)", "math.ceil({n} / 2)", "({n} % 4) ** 2", "({t}) + ({t})"),
    *("items[{n} % 3]", "array[{n} % 3]", "self.table[{n} % 4, {n} % 3]", "MOVES[{n} % 3][1]"),
    *("self.table[{n} % 4][{n} % 3]", "sum(items)", "array.sum()", "np.argmax(array)"),
    *("sorted(items)[1]", "sum(x * {n} for x in items if x > 0)", "bump(items, u, {n})"),
    *(
        "int(3 * u)",
        "array.max()",
        "np.argmin(array)",
        "(~(array > {n})).sum()",
        "np.searchsorted((1 / 6, 0.5), u)",
        "{n} + Side.RIGHT",
        "{n} == Side.RIGHT",
        "np.where(array > 1, array, {n})[0]",
        "np.floor(3 * u)",
        "np.mean(array) * 3.01",
        "math.floor(2 - 6 * u)",
        "int(6 * u - 3)",
        "round(2 * u + 0.5)",
    ),
]
TESTS = [
    *("{n} < {n}", "{n} == {n}", "{n} in (0, 2)", "not {t}", "({t} and {t})", "({t} or {t})"),
    *("u < 0.5", "6 * u >= {n}", "1 - u < 1 / 3", "1 / 6 < u <= 2 / 3", "abs(u - 0.5) < 1 / 6"),
    *("bool((array > {n}).any())", "3 * u % 1 < 0.5"),
]
DRAWS = [
    *("rng.integers(2)", "rng.integers(-1, {n} % 2 + 1)", "rng.binomial({n} % 3, 0.3)"),
    *("rng.choice((0, 3))", "rng.choice(3, p=self.chances[{n} % 2])", "int(rng.random() < 0.5)"),
]
STATEMENTS = [
    *("{v} = {n}", "{v} += {n}", "{v} += {d}", "{v} = {d}", "items[{n} % 3] = {n}"),
    *("items[1] += {d}", "array[{n} % 3] += {n}", "array = np.maximum(array - {n}, 0)"),
    *("r += PRICES[{n} % 3] * {n}", "r += math.sqrt(abs({n}))", "u = 1 - u", "a, b = b, a"),
]


def simulator(seed):
    """The text of a module that has the model `Random`."""
    rng, draws, loops = random.Random(seed), [2], iter(range(99))

    def filled(text, depth=0):
        head, brace, rest = text.partition("{")
        if not brace:
            return text
        kind = rest[0]
        if kind == "d" and draws[0]:
            draws[0] -= 1
            part = rng.choice(DRAWS)
        elif kind == "t":
            part = rng.choice(TESTS if depth < 3 else TESTS[:2])
        elif kind == "v" or depth > 1 or rng.random() < 0.4:
            part = rng.choice("abc" if kind == "v" else "abc012")
        else:
            part = f"int({rng.choice(NUMBERS)})"
        return f"{head}({filled(part, depth + 1)}){filled(rest[2:], depth)}"

    def block(depth, in_loop):
        for _ in range(rng.randint(1, 2) if depth else 6):
            kind = rng.random() if depth < 2 else 1
            if kind < 0.2:
                yield filled("if {t}:")
                yield from (f"    {line}" for line in block(depth + 1, in_loop))
                yield "else:"
                yield from (f"    {line}" for line in block(depth + 1, in_loop))
            elif kind < 0.45:
                i, is_for = f"i{next(loops)}", rng.random() < 0.6
                yield f"{i} = 0"
                yield filled(
                    f"for {i} in range({{n}} % 3):" if is_for else f"while {i} < 2 and {{t}}:"
                )
                yield f"    c += {i}" if is_for else f"    {i} += 1"
                yield from (f"    {line}" for line in block(depth + 1, True))
                yield from ("else:", "    r += 1") if rng.random() < 0.3 else ()
            elif in_loop and rng.random() < 0.3:
                yield filled("if {t}:")
                yield f"    {rng.choice(['break', 'continue', 'return (a % 4, 0), r, False'])}"
            else:
                yield filled(rng.choice(STATEMENTS))

    return HEAD + "\n".join(f"        {line}" for line in block(0, False)) + TAIL
