"""Seeded random programs in the language that runs in lanes.

Every variable keeps one type and stays small, so no program raises, overflows or makes a NaN. Some
expressions would, but for the test before them: those catch a lane that runs when it should not.
"""

import random

HEAD = """import math

import numpy as np

import fastac
from fastac.language.compiled import Part
from fastac.language.rng import Rng

TABLE = [0.5, -1.25, 2.0, 0.75, -3.0]
PAIRS = ((1, 0.5), (4, -2.0), (-3, 1.5))
"""
HARMLESS = "round(0.25, 1)"
"""It does not run in lanes, and has no effect."""

FLOATS = [
    "({f} + {f})", "({f} - {i})", "({f} * {f})", "({f} / (1.0 + abs({f})))", "(-{f})",
    "({f} // 0.75)", "({f} % -1.5)", "min({f}, {f})", "max({f}, {f}, {f})", "abs({f})",
    "({f} if {b} else {f})", "(rng.random() if {b} else {f})", "float({i})", "({i} / 4)",
    "math.sin({f})", "math.cos({f})", "math.tanh({f})", "math.exp(-abs({f}))", "math.fabs({f})",
    "math.atan2({f}, {f})", "math.log1p(abs({f}))", "math.copysign({f}, {f})", "math.erf({f})",
    "(math.log(x) if x > 0 else {f})", "(math.sqrt(y) if y >= 0 else {f})", "({f} or {f})",
    "({f} ** 2)", "(abs({f}) ** 0.7)", "(0.5 ** ({i} % 9 - 3))", "TABLE[{i} % 5]",
    "self.w[{i} % {n}]", "(self.w[i] if -{n} <= i < {n} else {f})", "(x, y, {f})[{i} % 3]",
    "(0.0 + sum([y * q for q in TABLE]))",
    "self.m[{i} % 3, {i} % 3]", "PAIRS[{i} % 3][1]", "{draw}",
]  # fmt: skip
INTS = [
    "({i} + {i})", "({i} - {i})", "({i} * {i})", "({i} // 3)", "({i} % -5)", "({i} // 4)",
    "({i} // j if j else {i})", "(j and {i} % j)", "(i ** 2)", "min({i}, {i})", "max({i}, {i})",
    "abs({i})", "int({f} % 50.0)", "math.floor({f} % 9.0)", "round({f} % 9.0)", "int({b})",
    "({i} if {b} else {i})", "({i} & 6)", "({i} ^ {i})", "({i} >> 1)", "({i} or {i})", "self.k",
    "self.counts[{i} % 5]", "PAIRS[{i} % 3][0]", "math.gcd({i}, 12)", "{count}",
]  # fmt: skip
TESTS = [
    "({f} < {f})", "({i} >= {i})", "({i} % 2 == 0)", "({i} != {i})", "({f} < {f} <= {f})",
    "(0 <= {i} < {i})", "({b} and {b})", "({b} or {b})", "(not {b})", "(rng.random() < 0.5)",
    "({i} in (0, 2, 5))", "(j != 0 and i % j == 0)", "({b} if {b} else {b})",
]  # fmt: skip
DRAWS = [
    "random()", "uniform(-1.0, 2.0)", "normal(x, 0.5)", "standard_normal()", "lognormal(0.0, 0.3)",
    "exponential(0.5)", "standard_exponential()", "weibull(2.0)", "triangular(0.0, 1.0, 3.0)",
    "gamma(0.5 + abs(x), 0.5)", "standard_gamma(2.0)", "beta(0.7, 1.0 + abs(y))", "choice(TABLE)",
    "empirical((0.0, 1.0, 4.0), (0.0, 0.75, 1.0))",
]  # fmt: skip
COUNTS = [
    "integers(7)", "integers(-3, 4 + abs(i))", "poisson(3 * abs(x))", "binomial(3 * abs(i), 0.4)",
    "geometric(0.4)", "choice(3, (0.25, 0.25, 0.5))",
]  # fmt: skip
STATEMENTS = [
    "x = {F}", "y = {F}", "i = {I}", "j = {I}", "b = {b}", "x, y = y, {F}", "i, j = {I}, i",
    "pair = ({I}, {F})", "j, y = pair", "self.total = {F}", "self.total += math.sin({f})",
    "self.count += {I}", "self.counts[{i} % 5] += 1", "self.w[{i} % {n}] = {F}",
    "self.m[{i} % 3, {i} % 3] = {F}", "items[{i} % 3] = {F}", "x = items[{i} % 3]",
    "items = [{F}, y, x]", "maybe = {F} if {b} else None", "y = x if maybe is None else maybe",
    "b = maybe != x", "j = sum(c for c in range({i} % 4) if c != i)",
    "b = any(c > y for c in items)", "x = (lambda c: c if c > y else 0.5 * x)({F})",
]  # fmt: skip
ALGEBRA = [
    "v = {v}", "v = {v}", "v[{i} % {n}] = {F}", "x = v[{i} % {n}]", "self.w += 0.01 * {F} * {v}",
    "self.w[:] = 0", "self.w *= 0.5", "self.w[:] = {v}", "v *= 0.5", "self.w[1:] = self.w[:-1]",
    "x = math.sin({v} @ {v})", "y = math.cos(np.dot(self.w, {v}))", "y = math.sin({v}.sum())",
    "x = math.sin(np.sum(self.w[1:]))", "j = int(np.argmax({v})) % 7", "y = {v}.max() % 3.0",
    "self.m += 0.01 * np.outer(v[:3], self.w[-3:])", "self.m[{i} % 3] = v[:3]",
    "self.w[:3] = np.clip(self.m @ v[:3], -2.0, 2.0)", "x = math.sin(self.m[:, {i} % 3].mean())",
    "v[:3] = np.linalg.solve(np.clip(self.m, -1.0, 1.0) + 4.0 * np.eye(3), v[:3])",
    "j = {i} % min({n} // 2, 9); self.w[2 * j : 2 * (j + 1)] = v[:2]", "self.q[{i} % 2] = {v}",
    "u, v = v, {v}", "u, v = v, u", "u[{i} % {n}] = {F}", "y = u[{i} % {n}]",
]  # fmt: skip
VECTORS = [
    "(0.5 * (v + self.w))", "(v * math.sin({f}))", "np.maximum(v, 0.25)", "self.w.copy()",
    "np.full({n}, {F})", "np.where(v > 0, v, self.w)", "(-self.q[{i} % 2])", "np.abs(v)",
    "(0.01 * np.arange({n}))",
]  # fmt: skip
REORDERED = ("**", "@", "dot(", "sum(", "mean(", "solve(")
"""Plain Python and NumPy may round these otherwise."""


class Writer:
    """One program. `str.format` asks it for each hole in a template."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.algebra = self.random.random() < 0.25
        self.n = self.random.choice([3, 5, 16, 17, 40, 256, 257, 300])
        self.depth, self.loops, self.calls, self.counters = 0, 0, [], 0

    def pick(self, templates):
        return self.random.choice(templates).format_map(self)

    def __getitem__(self, hole):
        if hole in "fib":
            return self.expression(hole)
        templates = {
            "F": ["max(min({f}, 4.0), -4.0)", "math.sin({f})"],
            "I": ["({i} % 13 - 4)", "max(min({i}, 9), -9)"],
            "draw": [f"rng.{draw}" for draw in DRAWS],
            "count": [f"rng.{draw}" for draw in COUNTS],
            "v": VECTORS,
            "n": [str(self.n)],
        }
        return self.pick(templates[hole])

    def expression(self, kind):
        leaves = {
            "f": ["x", "y", "x", "y", "0.5", "(-1.75)", "self.rate", "pair[1]"],
            "i": ["i", "j", "i", "j", "2", "(-3)", "self.size", "pair[0]"],
            "b": ["b", "(x < y)", "(i > j)", "(x > 0.25)", "(self.size > 2)"],
        }
        if self.random.random() < 0.4 + 0.35 * self.depth:
            return self.pick(leaves[kind])
        self.depth += 1
        found = self.pick({"f": FLOATS, "i": INTS, "b": TESTS}[kind])
        self.depth -= 1
        return found

    def block(self, level, count=None):
        count = count or self.random.randint(1, 2)
        return ["    " + line for _ in range(count) for line in self.statement(level)]

    def statement(self, level):
        chance = self.random.random()
        if level < 3 and chance < (0.8, 0.25, 0.1)[level]:
            return self.random.choice([self.branch, self.loop])(level + 1)
        if level and chance > 0.8:
            exits = ["return {F}, {I}", *["break", "continue"] * self.loops]
            return [self.pick(["if {b}:"]), "    " + self.pick(exits)]
        if self.calls and chance > 0.7:
            return [self.pick(self.calls)]
        return [self.pick(ALGEBRA if self.algebra and self.random.random() < 0.6 else STATEMENTS)]

    def branch(self, level):
        lines = []
        for head in self.random.choice([["if"], ["if", "else"], ["if", "elif", "else"]]):
            lines += [f"{head}:" if head == "else" else f"{head} {self['b']}:", *self.block(level)]
        return lines

    def loop(self, level):
        self.counters += 1
        c = f"c{self.counters}"
        lines = self.pick(
            [
                f"for {c} in range({{i}} % 5):\n    j = {c}",
                f"for {c} in range({{I}}, 3, 2):\n    i = {c}",
                f"for {c} in range(3, {{i}} % 4, -1):",
                f"for {c} in range(2):",
                f"for j, {c} in enumerate(TABLE):\n    y = {c}",
                "for i, x in PAIRS:",
                f"{c} = 0\nwhile {c} < 4 and {{b}}:\n    {c} += 1",
                f"{c} = {{i}} % 4\nwhile True:\n    {c} -= 1\n    if {c} < 0:\n        break",
                "while rng.random() < 0.5:",
            ]
        ).split("\n")
        self.loops += 1
        lines += self.block(level)
        self.loops -= 1
        return lines + (["else:", *self.block(level)] if self.random.random() < 0.25 else [])

    def function(self, name, count):
        lines = ["j, y, b, pair, items, maybe = 1, 0.25, x > 0, (i, x), [x, 1.0, 2.0], None"]
        lines += ["u, v = self.w.copy(), 0.5 * self.w"] * self.algebra
        body = ["    " + line for line in lines] + self.block(0, count)
        body += ["    " + self.pick([call]) for call in self.calls]
        result = f"x + y + b + items[1] + pair[1]{' + u[0] + v[1]' * self.algebra}"
        ending = f"    return max(min({result}, 8.0), -8.0), (i + 3 * j + pair[0]) % 11 - 3"
        return [f"def {name}(self, i, x, rng):", *body, ending]

    def source(self, name):
        helper, method, first = [], [], self.random.random()
        if first < 0.1:
            helper = self.function(f"help_{name}", 1)
            self.calls = [f"x, i = help_{name}(self, {{I}}, {{F}}, rng)"]
        elif first < 0.2:
            method = self.function("method", 1)
            self.calls = ["y, j = self.method({I}, x={F}, rng=rng)"]
        members = [
            "rate, size = 0.375, 3",
            "total, count = fastac.Array(), fastac.Array(integer=True)",
            "x, i = fastac.Array(), fastac.Array(integer=True)",
            'counts = fastac.Array({"a": 5}, integer=True)',
            f'w = fastac.Array({{"a": {self.n}}}, initial=0.5, peak={self.random.random() < 0.4})',
            f'q = fastac.Array({{"a": 2, "b": {self.n}}}, initial=0.25)',
            'm = fastac.Array({"a": 3, "b": 3}, initial=0.125)',
            *method,
            *self.function("main", self.random.choice([1, 1, 1, 2])),
            "def step(self, rng):",
            "    self.x, self.i = self.main(self.i, self.x - rng.random(), rng)",
        ]
        return "\n".join([*helper, f"class {name}(Part):", *("    " + x for x in members), ""])


def module(seeds):
    """The source of `Together`, which runs these programs, and of `Alone`, which falls back."""
    lines = [HEAD, *(Writer(seed).source(f"P{seed}") for seed in seeds), "class Together(Part):"]
    lines += ["    rng = Rng()", *(f"    p{seed} = P{seed}()" for seed in seeds)]
    steps = [f"        self.p{seed}.step(self.rng)" for seed in seeds]
    lines += ["    def start(self): pass", "    def step(self):", *steps]
    lines += ["class Alone(Together):", "    def step(self):", f"        {HARMLESS}", *steps]
    return "\n".join([*lines, ""])
