"""Products of matrices in vectors, in both precisions, against plain sums."""

from fractions import Fraction

import numpy as np
import pytest
from agreement import assert_same, outcome

from fastac.compiler import python
from fastac.kernels.primitives import single_product
from fastac.language.compiled import Array, Fixed, Part
from fastac.language.rng import Rng
from fastac.learners.parts import network


def nearest_single(exact):
    guess = np.float32(float(exact))
    near = [guess, *(np.nextafter(guess, np.float32(way)) for way in (-np.inf, np.inf))]
    return min(near, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.int32) % 2))


def plain_product(a, b):
    found = np.zeros((len(a), b.shape[1]), np.float32)
    for i, j in np.ndindex(found.shape):
        for pair in zip(a[i], b[:, j], strict=True):
            x, y, total = (Fraction(float(each)) for each in (*pair, found[i, j]))
            found[i, j] = nearest_single(x * y + total)
    return found


def test_each_term_is_rounded_once():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=size).astype(np.float32) for size in ((7, 9), (9, 5)))
    np.testing.assert_array_equal(single_product(a, b), plain_product(a, b))
    # In float64 this sum is halfway between two float32s, though in truth it is just below.
    a, b = np.float32([[1 + 2**-23, 1 + 2**-23]]), np.float32([[1], [2**-24 - 2**-47]])
    assert single_product(a, b) == plain_product(a, b) != (a.astype(float) @ b).astype("f4")


class Products(Part):
    rng = Rng()

    def __init__(self, rows, terms, columns, single):
        rng, self.single = np.random.default_rng(0), single
        self.rows, self.terms, self.columns = Fixed(rows), Fixed(terms), Fixed(columns)
        self.a = Array({"entry": rows * terms}, initial=rng.normal(size=rows * terms))
        self.b = Array({"entry": terms * columns}, initial=rng.normal(size=terms * columns))
        self.found = Array({"way": 4, "row": rows, "column": columns})

    def start(self):
        pass

    def step(self):
        rows, terms, columns = self.rows, self.terms, self.columns
        real = np.float32 if self.single else float
        a, b = np.array(self.a, real), np.array(self.b, real)
        for i, left in enumerate((a.reshape(rows, terms), a.reshape(terms, rows).T)):
            self.found[i] = network.times(left, b.reshape(terms, columns))
            self.found[i + 2] = network.times(left, b.reshape(columns, terms).T)


@pytest.mark.parametrize("single", [True, False])
@pytest.mark.parametrize("shape", [(1, 3, 70), (19, 6, 11), (9, 13, 2), (3, 8, 1), (2, 1, 17)])
def test_every_shape_and_layout_has_the_bits_of_python(shape, single, monkeypatch):
    # Only our own code has float32s.
    monkeypatch.setattr(Products.step, "__module__", network.__name__)
    root = Products(*shape, single)
    assert_same(outcome(root, steps=1)[0], outcome(root, python, steps=1)[0], "compiled")
