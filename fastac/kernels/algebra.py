"""Sums, products and linear systems, each in one fixed order.

NumPy's and BLAS's orders depend on the processor. Compiled classes get these in their place.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats, fma, spans, sqrt, where

Numbers = NDArray[Any]


def total(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def product(items: Any, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def mean(x: Numbers) -> float:
    return total(x) / len(x)


def variance(x: Numbers) -> float:
    deviations = x - mean(x)
    return mean(deviations * deviations)


def norm(x: Numbers) -> float:
    return sqrt(inner(x.ravel(), x.ravel()))


def running_totals(x: Numbers) -> Numbers:
    totals = x + 0
    for i in range(1, len(x)):
        totals[i] += totals[i - 1]
    return totals


def top(x: Numbers, sign: int) -> tuple[int, Any]:
    """Where sign * x is first greatest, and x there. As in NumPy, a NaN beats all."""
    index, best = 0, x[0]
    for i in range(1, len(x)):
        beats = (not (x[i] <= best if sign > 0 else x[i] >= best)) & (best == best)
        index, best = where(beats, i, index), where(beats, x[i], best)
    return index, best


def along(rule: Callable[[Numbers], Any], a: Any, axis: int | None) -> Any:
    """A rule for one axis, on the whole of an array or along an axis of a matrix."""
    a = np.asarray(a)
    if axis is None or a.ndim == 1:
        return rule(a.ravel())
    if a.ndim != 2:
        raise NotImplementedError("it gives an axis for an array of more than two")
    lines = a.T if axis in (0, -2) else a
    found = np.empty(len(lines), type(rule(lines[0])))
    for i in range(len(lines)):
        found[i] = rule(lines[i])
    return found


def inner(x: Numbers, y: Numbers) -> Any:
    if len(x) != len(y):
        raise ValueError("the sides of a product have different lengths")
    if len(x) == 0:
        return 0
    result = 0 + x[0] * y[0]
    for i in range(1, len(x)):
        result += x[i] * y[i]
    return result


def strided_inner(x: Floats, y: Floats) -> float:
    """`inner` in an order that suits vectors: a few running sums, which are then added in pairs."""
    width = 4 if len(x) <= 16 else 8 if len(x) <= 48 else 16
    rows, rest = len(x) // width, 0.0
    for i in range(rows * width, len(x)):
        rest = fma(x[i], y[i], rest)
    if not rows:
        return rest
    xs, ys = x[: rows * width].reshape(rows, width), y[: rows * width].reshape(rows, width)
    sums = np.empty(width)
    for column in spans(width):
        sums[column] = xs[0, column] * ys[0, column]
        for row in range(1, rows):
            sums[column] = fma(xs[row, column], ys[row, column], sums[column])
    folded = sums[:8] + sums[8:] if width == 16 else sums
    folded = folded[:4] + folded[4:] if width >= 8 else folded
    found = (folded[0] + folded[2]) + (folded[1] + folded[3])
    return found + rest if len(x) % width else found


def long_inner(x: Floats, y: Floats) -> float:
    """`inner` for many times 16 entries, in 16 running sums."""
    xs, ys, sums = x.reshape(-1, 16), y.reshape(-1, 16), np.zeros(16)
    for i in range(len(xs)):
        sums += xs[i] * ys[i]
    return total(sums)


def matrix_matrix(a: Numbers, b: Numbers) -> Numbers:
    result = np.empty((len(a), b.shape[1]), type(0 + a[0, 0] * b[0, 0]))
    for i in range(len(a)):
        for j in range(b.shape[1]):
            result[i, j] = inner(a[i], b[:, j])
    return result


def matrix_vector(a: Numbers, x: Numbers) -> Numbers:
    return matrix_matrix(a, x[:, None])[:, 0]


def vector_matrix(x: Numbers, a: Numbers) -> Numbers:
    return matrix_matrix(x[None], a)[0]


PRODUCTS = {(1, 1): inner, (2, 1): matrix_vector, (1, 2): vector_matrix, (2, 2): matrix_matrix}
"""By the number of axes of each side."""


def dot(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if (a.ndim, b.ndim) not in PRODUCTS:
        raise NotImplementedError("its product is not of vectors or matrices")
    return PRODUCTS[a.ndim, b.ndim](a, b)


def solve(matrix: Numbers, right: Numbers) -> Floats:
    """Gaussian elimination with partial pivoting. `right` is a vector or a matrix."""
    a, x, n = 1.0 * np.asarray(matrix), 1.0 * np.asarray(right), len(matrix)
    if a.shape != (n, n) or len(x) != n:
        raise ValueError("solve needs a square matrix, and a right side as long")
    for c in range(n):
        # Each larger entry is swapped up as it is met, so that all lanes index the same rows.
        for r in range(c + 1, n):
            if abs(a[r, c]) > abs(a[c, c]):
                a[r], a[c], x[r], x[c] = 1.0 * a[c], 1.0 * a[r], 1.0 * x[c], 1.0 * x[r]
        if a[c, c] == 0.0:
            raise np.linalg.LinAlgError("Singular matrix")
        for r in range(c + 1, n):
            factor = a[r, c] / a[c, c]
            a[r], x[r] = a[r] - factor * a[c], x[r] - factor * x[c]
    for r in range(n - 1, -1, -1):
        for c in range(r + 1, n):
            x[r] = x[r] - a[r, c] * x[c]
        x[r] = x[r] / a[r, r]
    return x
