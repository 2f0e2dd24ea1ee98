"""What Numba's own front end compiles in place of operations on arrays, to give our bits."""

import operator
from typing import Any

import numpy as np

from fastac.compiler import meanings
from fastac.kernels import algebra


def _powers(a: Any, b: Any) -> Any:
    found = a + b
    x, y = np.broadcast_to(a, found.shape), np.broadcast_to(b, found.shape)
    for i in np.ndindex(found.shape):
        found[i] = x[i] ** y[i]
    return found


def _raise_in_place(a: Any, b: Any) -> Any:
    a[:] = _powers(a, b)
    return a


def fill(a: Any, value: Any) -> None:
    a[:] = value


def detached(operand: Any) -> Any:
    """Numba's `w[1:] += w[:-1]` would read what it has just written, so an array is copied."""
    return operand


def _copy(a: Any) -> Any:
    return a.copy()


_PRODUCTS, _AXES = (np.dot, np.matmul, operator.matmul), range(4)
ON_ARRAYS: dict[Any, Any] = {
    **{(f, *axes): rule for f in _PRODUCTS for axes, rule in algebra.PRODUCTS.items()},
    **{(np.linalg.solve, 2, axes): algebra.solve for axes in (1, 2)},
    (np.linalg.inv, 2): meanings.IN_ORDER[np.linalg.inv],
    **{(np.linalg.norm, axes): algebra.norm for axes in (1, 2)},
    **{(f, a, b): _powers for f in (operator.pow, np.power, pow) for a in _AXES for b in _AXES},
    **{(operator.ipow, a, b): _raise_in_place if a else _powers for a in _AXES for b in _AXES},
    **{(detached, axes): _copy if axes else detached for axes in _AXES},
    **{(fill, a, b): fill for a in _AXES for b in _AXES},
}
"""By function, and the number of axes of each argument."""
METHODS = {"dot": np.dot, "fill": fill}
