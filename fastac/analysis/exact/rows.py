"""A sparse matrix of transitions, and the compiled passes over it that a solution spends most on.

SciPy's would take longer to import than a million transitions take to solve. Each sum is taken in
the order of its row, so the bits are the same on every processor.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats

Positions = NDArray[np.intp]


def routine(function: Callable[..., float]) -> Callable[..., float]:
    """Compiled when it is first called. `fastac.compiler.routines` says what it may do."""
    return functools.wraps(function)(lambda *given: _routines().call(function, *given))


@functools.cache
def _routines() -> Any:
    return importlib.import_module("fastac.compiler.routines")


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row i has the `chance` of each `column` from `first[i]` to `first[i + 1]`."""

    first: NDArray[np.int32]
    column: NDArray[np.int32]
    chance: Floats
    width: int

    @classmethod
    def of(cls, first: Any, column: Any, chance: Any, width: int) -> Self:
        first, column = (np.ascontiguousarray(each, np.int32) for each in (first, column))
        return cls(first, column, np.ascontiguousarray(chance, np.float64), width)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        return cls.of(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    @property
    def arrays(self) -> tuple[Any, Any, Any]:
        return self.first, self.column, self.chance

    def __len__(self) -> int:
        return len(self.first) - 1

    def to_scipy(self) -> Any:
        """A copy, as some of SciPy's functions sort a matrix in place."""
        from scipy.sparse import csr_array

        return csr_array(self.arrays[::-1], (len(self), self.width), copy=True)

    def __getitem__(self, rows: Positions) -> "SparseRows":
        rows, first = np.ascontiguousarray(rows, np.int64), np.empty(len(rows) + 1, np.int32)
        size = int(_count(self.first, rows, len(rows), first))
        some = SparseRows(first, np.empty(size, np.int32), np.empty(size), self.width)
        _copy(*self.arrays, rows, len(rows), some.column, some.chance)
        return some

    def __matmul__(self, x: Floats) -> Floats:
        """With a vector, or with [column, vector]."""
        assert len(x) == self.width
        if x.size > len(x):
            return np.asarray(self._scipy @ x)
        product = np.empty((len(self), *x.shape[1:]))
        _multiply(*self.arrays, len(self), np.ascontiguousarray(x, np.float64), product)
        return product

    @functools.cached_property
    def _scipy(self) -> Any:
        return self.to_scipy()


@routine
def _count(first: Any, rows: Any, count: int, own: Any) -> float:
    size = own[0] = 0
    for i in range(count):
        size += first[rows[i] + 1] - first[rows[i]]
        own[i + 1] = size
    return float(size)


@routine
def _copy(
    first: Any, column: Any, chance: Any, rows: Any, count: int, columns: Any, chances: Any
) -> float:
    at = 0
    for i in range(count):
        for k in range(first[rows[i]], first[rows[i] + 1]):
            columns[at], chances[at] = column[k], chance[k]
            at += 1
    return 0.0


@routine
def _multiply(first: Any, column: Any, chance: Any, count: int, x: Any, product: Any) -> float:
    for i in range(count):
        total = 0.0
        for k in range(first[i], first[i + 1]):
            total += chance[k] * x[column[k]]
        product[i] = total
    return 0.0
