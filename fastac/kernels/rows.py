"""What users expect and Numba lacks: `max(self.H[state])`, np.clip of a number, float(True)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, overload_method

from fastac.kernels.access import RowType, TableType
from fastac.kernels.lanes import maximum, minimum, where
from fastac.kernels.maths import clip
from fastac.kernels.rule import OPTIONS, Frame, Index, Real
from fastac.kernels.vector import common


def _max(row: Frame) -> Real:
    best = row[0]
    for i in range(1, len(row)):
        best = maximum(row[i], best)
    return best


def _min(row: Frame) -> Real:
    least = row[0]
    for i in range(1, len(row)):
        least = minimum(row[i], least)
    return least


def _sum(row: Frame) -> Real:
    total = row[0]
    for i in range(1, len(row)):
        total += row[i]
    return total


def _argmax(row: Frame) -> Index:
    best, index = row[0], 0
    for i in range(1, len(row)):
        best, index = maximum(row[i], best), where(row[i] > best, i, index)
    return index


def _offer(body: Callable[[Frame], Any], *functions: Any) -> None:
    def choose(row: Any) -> Any:
        one_axis = isinstance(row, TableType) and len(row.slot.shape) == 1
        return body if one_axis or isinstance(row, RowType) else None

    for function in functions:
        overload(function, jit_options=OPTIONS, strict=False)(choose)
    for kind in (RowType, TableType):
        overload_method(kind, body.__name__[1:], jit_options=OPTIONS, strict=False)(choose)


_offer(_max, max, np.max)
_offer(_min, min, np.min)
_offer(_sum, sum, np.sum)
_offer(_argmax, np.argmax)


@overload(np.clip, jit_options=OPTIONS, strict=False)
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    return (lambda a, a_min, a_max: clip(a, a_min, a_max)) if common(a, a_min, a_max) else None


@overload(float, jit_options=OPTIONS, strict=False)
def _float(x: Any) -> Any:
    return (lambda x: 1.0 * x) if isinstance(x, types.Boolean) else None
