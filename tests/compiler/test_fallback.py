"""What does not run in lanes runs on one, with the same bits, and the reason names its line."""

import math

import numpy as np
import pytest
from agreement import Probe, assert_same, cases, check, outcome, probe

from fastac.compiler import python

PRICES, MAP = [1.5, 2.5, 4.0], ["S.#", "#.G"]


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


class Reasons:
    """The docstring of each is the reason, and the last line but one is where."""

    def sorts(self, i, x):
        """it calls sorted"""
        items = sorted([x, 0.5, i])
        return items[1]

    def appends(self, i, x):
        """it uses .append of a list"""
        items = []
        items.append(x)
        return items[0]

    def extends_another_name(self, i, x):
        """it changes the length of a list"""
        items = same = [x]
        same += [1.0]
        return len(items)

    def filters(self, i, x):
        """whose length"""
        items = [j for j in range(6) if j >= i]
        return self.rng.choice(items) + len(items)

    def sizes_by_replica(self, i, x):
        """size depends on a replica's values"""
        v = np.ones(i + 1)
        return v.sum()

    def slices_by_replica(self, i, x):
        """length depends on a replica's values"""
        v = self.w[: i + 1]
        return v.max()

    def masks(self, i, x):
        """it indexes with an array"""
        v = self.w[self.w > x]
        return len(v)

    def has_a_dictionary(self, i, x):
        """it has `{"""
        seen = {i: x, 9: 1.0}
        return seen[i]

    def rounds(self, i, x):
        """digits"""
        y = round(x, 2)
        return y

    def reads_a_map(self, i, x):
        """it picks a str"""
        cell = MAP[i % 2][i % 3]
        return (cell == "#") + 2 * (cell in "SG")

    def slides_off_the_end(self, i, x):
        """may run off the end"""
        v = self.w[i : i + 3]
        return v.max()

    def gives_a_ufunc_its_output(self, i, x):
        """it calls sqrt with an array, an array"""
        np.sqrt(self.w, self.w)
        return self.w[i]

    def has_a_set(self, i, x):
        """it has `{i, 1, 2}`"""
        items = {i, 1, 2}
        return len(items)


@pytest.mark.parametrize("case", cases(Reasons))
def test_the_reason_names_its_line(case):
    check(root := probe(case), case.__doc__)
    assert f"line {max(x for *_, x in case.__code__.co_lines() if x) - 1})" in outcome(root)[1]


def test_recursion():
    check(probe(lambda self, i, x: factorial(i)), "it calls itself")


class Alone(Probe):
    def step(self):
        round(0.25, 1)
        self.result += self.case(self.rng.integers(6), self.rng.random())


class Arithmetic:
    """Each has a last bit that Numba, left to itself, would give otherwise."""

    def products(self, i, x):
        v = self.long * x
        self.w[:4] = self.w @ self.m * x / 99 + self.m[:4].dot(v[:4]) / 99
        return v.dot(self.long) + np.linalg.norm(self.m * x) + np.dot(v, v) + v.sum() + v.std()

    def powers(self, i, x):
        self.u[:] = (self.w * x) ** 3 + np.power(self.w, x) + (self.w + x) ** -2 + x**self.w
        self.w **= 0.5
        return x**5 + (x + 1) ** -3 + 2.0**-i + pow(x, i) + np.power(x, 7)

    def functions(self, i, x):
        self.u[:] = np.exp(self.w * x) + np.tanh(self.u) + np.log(self.w) + self.w % (x + 0.1)
        return math.hypot(x, i) + math.gamma(x + 1) + np.exp(x) + x // 0.1 + np.mean(self.u)

    def generator_expressions(self, i, x):
        found = sum(j * x for j in range(i) if j != 2) + max(self.rng.random() for _ in range(3))
        return found + any(j > 4 * x for j in range(i)) + 2 * all(w > i for w in self.w)

    def none_compared(self, i, x):
        a, b = i if x > 0.5 else None, 2 if i > 1 else None
        return (a == 3) + 2 * (a != b) + 4 * (x == b)

    def overlaps(self, i, x):
        self.w[1:] += self.w[:-1]
        self.m[:4] -= self.m[:4].T
        x += self.w[i]
        return x

    def defaults(self, i, x):
        return np.clip(self.w, x, 3.0)[i] + np.clip(x, 0.2, 0.8) + np.clip(self.m, 0, i)[1, 1]

    def writes(self, i, x):
        self.u.fill(x * 4)
        self.u = self.u * 2
        self.w = 0.5
        self.m[i] = x
        return self.rng.choice(self.w) + self.rng.choice(PRICES, (0.5, 0.25, 0.25))


@pytest.mark.parametrize("case", cases(Arithmetic))
def test_the_bits_are_those_of_lanes(case):
    wanted = outcome(probe(case), python)[0]
    assert_same(outcome(probe(case))[0], wanted, "in lanes")
    assert_same(outcome(probe(case, Alone))[0], wanted, "in the fallback")
