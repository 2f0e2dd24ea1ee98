"""What library functions and operators mean in a compiled class, on every back end.

Mostly that is what they mean anyway. These are the ones whose last bit would depend on who works
them out, or that the compiler has no instruction for.
"""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.kernels import algebra
from fastac.kernels.primitives import sqrt

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: operator.pow,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.MatMult: operator.matmul, ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_,
    ast.In: operator.contains, ast.NotIn: operator.contains,
}  # fmt: skip

_SAME_NAME = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh hypot fmod"
_INVERSES = "sin cos tan sinh cosh tanh tan2"
C_FUNCTIONS: dict[Any, str] = {
    **{getattr(module, name): name for module in (math, np) for name in _SAME_NAME.split()},
    **{getattr(math, f"a{name}"): f"a{name}" for name in _INVERSES.split()},
    **{getattr(np, f"arc{name}"): f"a{name}" for name in _INVERSES.split()},
    **{getattr(math, name): name for name in ("erf", "erfc", "pow", "remainder", "lgamma")},
    math.gamma: "tgamma",
}
"""The C library works these out, one number at a time, as it does for Python."""


def whole_power(x: Any, n: Any) -> Any:
    """By squaring."""
    result, rest = 1, abs(n)
    while rest:
        if rest & 1:
            result = result * x
        rest >>= 1
        if rest:
            x = x * x
    return result


def power(x: Any, y: Any) -> Any:
    """x ** y."""
    if isinstance(x, int) and isinstance(y, int):
        if y < 0:
            raise ValueError("an int to a negative power. Make the base a float, as in 2.0 ** -n")
        return whole_power(x, y)
    if isinstance(y, int) and abs(y) <= 0x10000:
        return 1.0 / whole_power(x, y) if y < 0 else 1.0 * whole_power(x, y)
    if y == 2.0:
        return 1.0 * x * x
    return sqrt(x) if y == 0.5 and x > 0.0 else math.pow(x, y)


def _sum(a: Any, axis: int | None = None) -> Any:
    return algebra.along(algebra.total, a, axis)


def _prod(a: Any, axis: int | None = None) -> Any:
    return algebra.along(algebra.product, a, axis)


def _mean(a: Any, axis: int | None = None) -> Any:
    return algebra.along(algebra.mean, a, axis)


def _var(a: Any, axis: int | None = None) -> Any:
    return algebra.along(algebra.variance, a, axis)


def _std(a: Any, axis: int | None = None) -> Any:
    return np.sqrt(_var(a, axis))


def _norm(x: Any, *, axis: int | None = None) -> Any:
    return algebra.along(algebra.norm, 1.0 * np.asarray(x), axis)


def _trace(a: Any) -> Any:
    return algebra.total(np.diag(a))


def _inverse(a: Any) -> Any:
    return algebra.solve(a, np.eye(len(a)))


def _math_product(items: Any, *, start: Any = 1) -> Any:
    return algebra.product(items, start)


IN_ORDER: dict[Any, Callable[..., Any]] = {
    sum: algebra.total,
    math.prod: _math_product,
    np.sum: _sum,
    np.prod: _prod,
    np.mean: _mean,
    np.var: _var,
    np.std: _std,
    np.trace: _trace,
    np.dot: algebra.dot,
    np.matmul: algebra.dot,
    np.linalg.norm: _norm,
    np.linalg.solve: algebra.solve,
    np.linalg.inv: _inverse,
}
"""Each adds up from the first entry to the last. A method of an array is NumPy's function."""
