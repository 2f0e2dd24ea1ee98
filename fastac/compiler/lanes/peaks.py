"""The largest size that an Array's entries have had. Once it is not finite, it stays so.

Compared as integers, NaN is above infinity, so one maximum catches both. AVX2 has no maximum of
such integers. There it is one of floats, for which NaN is first made infinity.
"""

import math
from typing import Any

from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.values import Number
from fastac.kernels.primitives import to_bits


def _as_floats(code: Code) -> bool:
    return code.register == 4 and not code.is_thread


def raised(code: Code, peak: Number, value: Any, mask: Any) -> Number:
    """After `value` has been written in the lanes of the mask."""
    size = code.select(mask, code.intrinsic("fabs", value), 0.0)
    if _as_floats(code):
        size = code.intrinsic("minnum", size, math.inf)
        return code.select(size > peak, size, peak)
    size, peak = code.bits(size, "i"), code.bits(peak, "i")
    return code.bits(code.select(size > peak, size, peak), "f")


def overflowed(code: Code, peaks: list[Number]) -> Any:
    if _as_floats(code):
        return bool(peaks) and code.call(max, tuple(peaks)) >= math.inf
    sizes = [code.bits(peak, "i") for peak in peaks]
    return bool(sizes) and code.call(max, tuple(sizes)) >= to_bits(math.inf)


def saved(code: Code, peak: Number) -> Number:
    return code.select(peak < math.inf, peak, math.inf)
