"""Compiled code gives what Python gives, or stops with the line."""

import math
import subprocess
import sys

import numpy as np
import pytest
from running import WAYS, applied, apply

import fastac

MOST = 2**63 - 1
EDGES = [0, 1, -1, 2, 3, -7, 62, 63, 64, 2**31, -(2**32), 3037000500, 2**62, MOST, -MOST, -MOST - 1]
SUMS = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "//": lambda a, b: a // (b or 1),
    "<<": lambda a, b: a << (b & 127),
    "**": lambda a, b: a ** (b & 127),
    "+ 1": lambda a, b: a + 1,
    "- 2": lambda a, b: a - 2,
    "2 -": lambda a, b: 2 - a,
    "+ bool": lambda a, b: a + (b > 0),
    "* -3": lambda a, b: -3 * a,
    "<< 31": lambda a, b: a << 31,
    "** 2": lambda a, b: a**2,
    "** 21": lambda a, b: a**21,
    "abs": lambda a, b: abs(a),
    "sum": lambda a, b: sum([a, b]),
    "% 7": lambda a, b: a * b % 7,
}


@pytest.mark.parametrize("name", SUMS)
@pytest.mark.parametrize("lanes", [1, 8])
def test_an_int_is_pythons_or_the_run_stops(name, lanes):
    function, pairs = SUMS[name], [(a, b) for a in EDGES for b in EDGES]
    size = {pair: abs(pair[0] * pair[1] if name == "% 7" else function(*pair)) for pair in pairs}
    small = [pair for pair in pairs if size[pair] < MOST - 2**13]
    found = applied(function, *np.transpose(small), int, lanes=lanes)
    assert found.tolist() == [function(*pair) for pair in small]
    large = [pair for pair in pairs if size[pair] > MOST + 1 or function(*pair) == MOST + 1]
    assert large
    for pair in sorted(large, key=size.get)[:: -(-len(large) // 6)]:
        with pytest.raises(fastac.RunError, match=r"test_meaning.py, line \d+.*more than 64 bits"):
            applied(function, *np.transpose([(1, 1), pair]), int, lanes=lanes)


def test_a_hash_may_wrap_where_only_its_low_bits_are_kept():
    def mixed(a, b):
        return (a * 6364136223846793005 + (b << 40)) % 2**32 ^ ((a * b - b) & 0xFFFFFFFFFFFF)

    x, y = np.array(EDGES), np.array(EDGES[::-1])
    assert apply(mixed, x, y, int).tolist() == [*map(mixed, EDGES, EDGES[::-1])]


def paying(reward, **members):
    class Paying(fastac.Model):
        states, actions, default_discount = fastac.Discrete(2), fastac.Discrete(2), 0.9
        vars().update(members)

        def reset(self, rng):
            return 0

        def step(self, s, a, rng):
            return 0, reward(self, s, rng), False

    return Paying


def mean(model, steps=3, **options):
    return fastac.run(model, steps=steps, **{"replicas": 4} | options).reward[-1, 0] / steps


COUNTS = {"n": 0.0}


def counted(self, s, rng):
    COUNTS["n"] += 1
    return COUNTS["n"]


def through_an_alias(self, s, rng):
    t = self.table
    t += 1
    return t[0]


@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        (lambda self, s, rng: 1000 / (1 + 2 ** (s + 64)), "more than 64 bits"),
        (lambda self, s, rng: (self.k * 10**6) ** 4 / 1e24, "more than 64 bits"),
        (lambda self, s, rng: (s + 2**62) * 4 % 1000.0, "more than 64 bits"),
        (lambda self, s, rng: 1.0 * math.factorial(s + 21), "more than 64 bits"),
        (lambda self, s, rng: pow(2, -(s + 1)), "Make the base a float"),
        (lambda self, s, rng: int(1.0 / s), "given inf"),
        (lambda self, s, rng: fastac.to_index(1.0 / s), "given inf"),
        (lambda self, s, rng: 1.0 if math.sqrt(s - 1) > 0 else 2.0, "math domain error"),
        (lambda self, s, rng: rng.integers(math.inf + s), "given inf"),
        (lambda self, s, rng: rng.choice(2.5), "given 2.5 entries"),
        (lambda self, s, rng: rng.choice(3, p=[0.3333] * 3), "add up to 0.9999"),
        (counted, "Array"),
        (through_an_alias, "Array"),
    ],
)
def test_what_cannot_be_right_stops_with_the_line(reward, cause):
    with pytest.raises((fastac.InputError, fastac.RunError), match=cause) as error:
        mean(paying(reward, table=np.zeros(3)))
    assert "test_meaning.py, line" in str(error.value)


def put_half(self, s, rng):
    self.n += 0.5 * (self.k - 1)
    return 1.0 * self.n


def put_halves(self, s, rng):
    self.row[:] = np.array([1.0, 0.5 * (self.k - 1)])
    return 1.0 * self.row[0]


@pytest.mark.parametrize("reward", [put_half, put_halves])
@pytest.mark.parametrize("backend", ["cpu", "python"])
def test_an_integer_array_takes_whole_floats_and_no_fraction(reward, backend):
    arrays = {"n": fastac.Array(integer=True), "row": fastac.Array({"i": 2}, integer=True)}
    with pytest.raises(fastac.RunError, match=r"at step 2, .*holds integers, and was given 0\.5"):
        mean(paying(reward, **arrays), backend=backend)


def test_to_index_does_not_depend_on_the_other_replicas():
    x = np.array([-3.7, -0.5, 2.9, 3e9, -4e15])
    assert apply(lambda a, b: fastac.to_index(a), x, dtype=int).tolist() == [*map(int, x)]


@pytest.mark.parametrize("way", WAYS)
def test_integers_is_numpys(way):
    def draws(self, s, rng):
        far = rng.integers(2**60, 2**60 + 3) - 2**60
        wide = rng.integers(-3 * 2**60, 3 * 2**60)
        return (rng.integers(5 / 2) == 2) * 1e6 + (far == 1) + (wide % 3 == 1) + (wide < 0)

    options = {"backend": "python"} if way == "python" else {"replicas": WAYS[way]["lanes"]}
    assert mean(paying(draws), 1000, **options) == pytest.approx(7 / 6, abs=0.1)


def test_choice_takes_the_float32_chances_that_numpy_takes():
    chances = np.full(10, 0.1, np.float32)
    model = paying(lambda self, s, rng: 1.0 * rng.choice(10, p=self.chances), chances=chances)
    assert mean(model, 10_000) == pytest.approx(4.5, abs=0.1)


def test_a_parameter_may_be_set_on_the_class_afterwards():
    class Priced(paying(lambda self, s, rng: self.price)):
        price: float = 1.0

    class Heir(Priced):
        pass

    Priced.price = 5.0
    assert (mean(Priced), mean(Heir()), mean(Priced(price=2.0)), mean(Heir, price=3)) == (
        5,
        5,
        2,
        3,
    )


def test_a_method_may_have_any_name_that_is_not_reserved():
    assert mean(paying(lambda self, s, rng: self.part(2.0), part=lambda self, x: x)) == 2


def test_an_edit_to_a_file_named_like_a_standard_module_is_noticed(tmp_path):
    (tmp_path / "m.py").write_text(
        "import fastac, profile\n"
        "class M(fastac.Model):\n"
        "    states, actions, default_discount = fastac.Discrete(2), fastac.Discrete(2), 0.9\n"
        "    def reset(self, rng): return 0\n"
        "    def step(self, s, a, rng): return 0, profile.PRICE, False\n"
    )
    for price in (1.0, 500.0):
        (tmp_path / "profile.py").write_text(f"PRICE = {price}")
        words = "-m", "fastac", "run", "m.py", "--steps", "4", "-o", f"{price}.h5"
        subprocess.run([sys.executable, *words], cwd=tmp_path, check=True, capture_output=True)
    assert fastac.open(tmp_path / "500.0.h5").reward[-1, 0] == 2000


class Observing(fastac.EventModel):
    states, actions, default_average = fastac.Discrete(3), fastac.Discrete(2), True
    queue = fastac.Array({"i": 2}, integer=True)

    def start(self, rng):
        self.schedule(self.tick, 1.0)

    @fastac.event
    def tick(self, rng):
        self.schedule(self.tick, 1.0)
        self.decide()

    def observe(self):
        return self.queue

    def apply(self, action, rng):
        pass


@pytest.mark.parametrize("backend", ["cpu", "python"])
def test_an_array_from_observe_is_a_state_or_a_plain_error(backend):
    class Pairs(Observing):
        states = fastac.MultiDiscrete([3, 3])

    assert fastac.run(Pairs, steps=5, replicas=2, backend=backend).complete
    with pytest.raises((fastac.InputError, fastac.RunError), match=r"observe .* returned 2 num"):
        fastac.run(Observing, steps=5, replicas=2, backend=backend)


def test_the_guards_own_arrays_are_not_offered_for_recording():
    with pytest.raises(fastac.InputError, match=r'unknown array "(given|chosen)"'):
        mean(paying(lambda self, s, rng: 0.0), record="given,chosen")


def inverse(x):
    return 1.0 / (1.0 + 1.0 / x)


def part(x):
    return x if x else 0


HANDED = {
    "vectorize": (lambda m, s, rng: np.vectorize(inverse)(np.array([0.0, 1.0])).sum(), 0.5),
    "an int first": (lambda m, s, rng: np.vectorize(part)(np.array([0.0, 0.5])).sum(), 0.5),
    "map": (lambda m, s, rng: sum([*map(inverse, [1.0 * s, 1.0])]), 0.5),
    "sorted": (lambda m, s, rng: sorted([1.0, 1.0 * s], key=inverse)[1], 1.0),
}


@pytest.mark.filterwarnings("ignore::fastac.OneLaneWarning")
@pytest.mark.parametrize("name", HANDED)
@pytest.mark.parametrize("backend", ["cpu", "python"])
def test_a_function_keeps_its_meaning_when_a_library_calls_it(name, backend):
    reward, expected = HANDED[name]
    assert mean(paying(reward), backend=backend) == expected
