"""Where an int of 64 bits is not the one that Python has."""

import operator
from typing import Any

from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.values import Number, is_known, kind_of

MOST = 2**63 - 1
RING = operator.add, operator.sub, operator.mul, operator.lshift
"""The low bits of their results depend on no higher bits."""


def of(code: Code, function: Any, a: Any, b: Any, result: Any) -> Any:
    """Whether `result`, which is `function(a, b)` in 64 bits, has lost any."""
    if function not in RING or not isinstance(result, Number) or result.kind != "i":
        return False
    if function is operator.lshift:
        return code.binary(operator.ne, code.binary(operator.rshift, result, b), a)
    if is_known(a) and function is not operator.sub:
        a, b = b, a
    if function is operator.mul:
        if "b" in (kind_of(a), kind_of(b)) or (is_known(b) and b in (0, 1)):
            return False
        if is_known(b):
            return (a > MOST // abs(b)) | (a < -(MOST // abs(b)))
        size = code.intrinsic("fabs", code.cast(a, "f") * code.cast(b, "f"))
        return size >= 2.0**63 - 2.0**12  # less what rounding can hide
    if kind_of(a) == "b" and (kind_of(b) == "b" or (is_known(b) and abs(b) < MOST)):
        return False
    if is_known(b):
        more = b if function is operator.add else -b
        return a > MOST - more if more > 0 else more < 0 and a < -MOST - 1 - more
    other = (b, result) if function is operator.add else (a, b)
    signs = (code.binary(operator.xor, code.cast(x, "i"), y) for x, y in ((a, result), other))
    return operator.and_(*signs) < 0


def stop_if(code: Code, lost: Any) -> None:
    code.fail(lost, OverflowError, "the result has more than 64 bits")


def keeps_low_bits(function: Any, b: Any) -> bool:
    """Whether `function(a, b)` needs only the low bits of a, as `a & 255` and `a % 2**32` do."""
    is_size = type(b) is int and 0 <= b <= MOST
    return is_size and (
        function is operator.and_ or (function is operator.mod and b.bit_count() == 1)
    )
