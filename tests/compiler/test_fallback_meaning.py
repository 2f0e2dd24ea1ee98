"""What Numba's own front end compiles gives Python's result, or stops with the user's line."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import agreement
import pytest
from agreement import imported, outcome, plainly

from fastac.errors import InputError, RunError

SOURCE = """\
import collections, math, types
import fastac
import numpy as np
from fastac.language.compiled import Array, Part
from fastac.language.rng import Rng

COUNTS, MEMO, ITEMS, SEEN, TABLE, HUGE = {"n": 0.0}, {}, [1.0, 2.0], {1, 2}, np.ones(3), 2**63
SHOP = types.SimpleNamespace(stock=np.ones(3), price=1.0)
PAIR = collections.namedtuple("Pair", "a b")(np.ones(3), 1)

def down(n): return 0 if n == 0 else 1 + down(n - 1)  # down
def even(n): return True if n == 0 else odd(n - 1)  # even
def odd(n): return False if n == 0 else even(n - 1)  # odd
def bump(table): table["n"] += 1  # bump
def use(function, x): return function(x)  # use

class Case(Part):
    rng, result, count = Rng(), Array(), Array(integer=True)
    counts = Array({"a": 3}, integer=True)
    prices, sizes, table = {"n": 1.0}, [1.0, 2.0], np.ones(3)
    def start(self): pass
    def step(self):
        one = min(self.k, int(round(1.0, 1)))
        x, most, zero = 0.0, 2**63 - 1 + (one - 1), one - 1
        BODY  # body
        self.result = 1.0 * x
"""
NUMBERS = itertools.count()


def case(folder, body):
    return imported(folder / f"meaning_{next(NUMBERS)}.py", SOURCE.replace("BODY", body)).Case()


def line_of(mark):
    return 1 + [text.endswith(f"# {mark}") for text in SOURCE.splitlines()].index(True)


def assert_stops(root, kind, words, mark="body"):
    with pytest.raises(kind) as caught:
        outcome(root)
    first = str(caught.value).splitlines()[0]
    assert words in first and f"line {line_of(mark)})" in first, first


@pytest.mark.parametrize(
    "body",
    [
        "x = (most - 1 + one) % 7 + (-most - one) % 5 + (one << 62) % 9 + (-5 >> 70 * one)",
        "x = (zero << 99 * one) + abs(-most) % 3 + (3 * one) ** 39 % 11 + (-7 * one) // 2",
        "x = ((most * 31 + (most << 5) - one) & 0xFFFF) + (most * most + 3) % 2**32",
        "x = one / 2**64 + most / HUGE + round(2.5 * one) + round(1.26 * one, 1)",
        "x = sum([j for j in range(4 * one)]) + sum([j for j in range(zero)]) + divmod(7, -2)[0]",
        "self.count = 2.0 * one; self.counts[:] = TABLE * 3; self.counts[1] = -4.0; x = self.count",
        "own = np.zeros(2, np.int64); own[0] = 2.5; own[1:] = TABLE[1:2] * 3.5; x = own.sum()",
        "own = TABLE.copy(); own += 1; own.sort(); x = own[0] + COUNTS['n'] + PAIR.a[0]",
        "x = down(500 * one) + down(600) + even(9 * one)",
        "x = sorted([1.0, 4.0], key=lambda v: -math.sqrt(v))[0]",
        "x = sum(list(map(int, [2.5, -1.5 * one]))) + use(math.sqrt, 4.0)",
        "x = list(map(down, [one]))[0]",
        "a, b, c = [x], 1.0, None; b = b if c is None else c; a = [b] if one else a; x = a[0]",
    ],
)
def test_the_result_is_pythons(tmp_path, body):
    root = case(tmp_path, body)
    assert (outcome(root)[0]["result"] == plainly(root)["result"]).all()


@pytest.mark.parametrize(
    "body",
    [
        "x = most + one",
        "x = -most - 2 * one",
        "most *= 2; x = most",
        "x = -(-most - one)",
        "x = abs(-most - one)",
        "x = (-most - one) // -one",
        "x = one << 63",
        "x = one << 64 * one",
        "x = 2 ** (63 * one)",
        "x = pow(10 * one, 19)",
        "x = sum([most, one])",
        "x = (most + one) % 10",
        "y = most + one; x = (y & 7) + y",
        "x = [j + most for j in range(3)][2]",
    ],
)
def test_overflow_stops_the_run(tmp_path, body):
    assert_stops(case(tmp_path, body), RunError, "OverflowError: the result has more than 64 bits")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("x = one << -one", "negative shift count"),
        ("x = one >> -one", "negative shift count"),
        ("x = pow(2, -one)", "an int to a negative power"),
        ("x = int(1.0 / zero)", "int() was given"),
        ("x = int(math.inf if one else None)", "int() was given"),
        ("x = round(math.nan * one)", "int() was given"),
        ("x = math.ceil(math.inf * one)", "int() was given"),
        ("x = fastac.to_index(1.0 / zero)", "int() was given"),
        ("x = math.acos(2 * one)", "math domain error"),
        ("x = [math.sqrt(j - 1) for j in range(3)][0]", "math domain error"),
        ("x = sorted([1.0, -1.0], key=lambda v: math.log(v))[0]", "math domain error"),
        ("x = list(map(int, [math.inf * one]))[0]", "int() was given"),
        ("x = list(map(math.sqrt, [1.0, -1.0 * one]))[0]", "math domain error"),
        ("x = sorted([1.0, -1.0], key=math.log)[0]", "math domain error"),
        ("x = self.rng.choice(2, p=np.array([math.nan, 1.0 * one]))", "a chance of nan"),
        ("x = self.rng.integers(zero)", "rng.integers"),
        ("x = self.rng.exponential(-1.0 * one)", "rng.exponential"),
        ("self.count += 2.5", "ValueError: an integer Array cannot hold 2.5"),
        ("self.counts[one] = math.nan", "an integer Array cannot hold nan"),
        ("row = self.counts[1:]; row[0] += 2.5", "an integer Array cannot hold 2.5"),
        ("self.counts = TABLE * 2.5", "an integer Array cannot hold 2.5"),
        ("self.counts[:2] = [1.0, 2.5]", "an integer Array cannot hold 2.5"),
        ("self.counts.flat[0] = 2.5", "an integer Array cannot hold 2.5"),
        ("self.counts.fill(2.5)", "an integer Array cannot hold 2.5"),
    ],
)
def test_what_python_rejects_stops_the_run(tmp_path, body, words):
    assert_stops(case(tmp_path, body), RunError, words)


def test_a_function_that_is_passed_on_is_checked(tmp_path):
    assert_stops(case(tmp_path, "x = use(int, math.inf * one)"), RunError, "int() was given", "use")


@pytest.mark.parametrize("body", ["self.counts += 2.5", "self.counts /= 2"])
def test_floats_in_place_of_a_whole_integer_array_are_refused(tmp_path, body):
    assert_stops(case(tmp_path, body), InputError, "an integer Array cannot hold")


@pytest.mark.parametrize("body", ["x = HUGE - one", "x = -one & 2**64 - 1", "x = 10**30 * one"])
def test_a_constant_of_more_than_64_bits_is_refused(tmp_path, body):
    assert_stops(case(tmp_path, body), InputError, "an int of more than 64 bits")


@pytest.mark.parametrize(
    "body",
    [
        "COUNTS['n'] += 1",
        "COUNTS.pop('n')",
        "MEMO[one] = 1.0",
        "ITEMS[one] = 1.0",
        "same = ITEMS; same.append(1.0)",
        "same = ITEMS; same += [1.0]",
        "same = ITEMS; same += ITEMS",
        "SEEN.add(3)",
        "TABLE[0] = 2.0",
        "same = TABLE; same += 1",
        "TABLE.sort()",
        "TABLE.fill(2.0)",
        "TABLE.flat[0] = 2.0",
        "SHOP.stock[0] = 2.0",
        "SHOP.price = 2.0",
        "PAIR.a[0] = 2.0",
        "global G; G = 1",
        "self.prices['n'] = 2.0",
        "self.sizes[0] = 2.0",
        "self.sizes.append(2.0)",
        "self.table[0] = 2.0",
    ],
)
def test_a_write_to_a_constant_is_refused(tmp_path, body):
    assert_stops(case(tmp_path, body), InputError, "fastac.Array")


def test_a_write_by_a_helper_is_refused(tmp_path):
    assert_stops(case(tmp_path, "bump(COUNTS)"), InputError, "fastac.Array", "bump")


@pytest.mark.parametrize(("body", "mark"), [("x = down(-one)", "down"), ("x = even(-one)", "odd")])
def test_endless_recursion_stops_the_run(tmp_path, body, mark):
    assert_stops(case(tmp_path, body), RunError, "RecursionError", mark)


def test_each_thread_counts_its_own_depth_and_recovers(tmp_path):
    deep, endless = case(tmp_path, "x = down(990 * one)"), case(tmp_path, "x = down(-one)")

    def both(_):
        assert_stops(endless, RunError, "RecursionError", "down")
        return outcome(deep, steps=200)[0]["result"].min()

    with ThreadPoolExecutor(3) as pool:
        assert [both(0), *pool.map(both, range(6))] == [990] * 7


@pytest.mark.parametrize("body", ["self.count = down(5 * one) / 2", "self.count = even(4) + 1.5"])
def test_a_second_process_stops_as_the_first_did(tmp_path, body):
    (tmp_path / "kept.py").write_text(SOURCE.replace("BODY", body))
    paths = os.pathsep.join([str(tmp_path), str(Path(agreement.__file__).parent)])
    command = [sys.executable, "-c", "import agreement, kept; agreement.outcome(kept.Case())"]
    for _ in range(2):
        run = subprocess.run(
            command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
        )
        assert "an integer Array cannot hold 2.5" in run.stderr.splitlines()[-1]
