"""States and actions as users write them, and as the loop takes them. Decided while compiling.

A message's "{step}", "{reset}" or "{act}" stands for that function's name and place.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from fastac.kernels.access import MethodType
from fastac.kernels.frame import FrameType
from fastac.kernels.group import complain
from fastac.kernels.lanes import floor, to_index
from fastac.kernels.mistakes import Mistake
from fastac.kernels.rule import OPTIONS
from fastac.kernels.vector import common, kind_of, lanes_of, value_type

_FORMS = "(next_state, reward, terminated) or (next_state, reward, elapsed, terminated)"


def by_type(choose: Callable[..., Any]) -> Any:
    """A compiled function whose body `choose` picks, given the types of the arguments."""

    def function(*arguments: Any) -> Any:
        raise NotImplementedError("only compiled code can call this")

    function.__name__ = function.__qualname__ = choose.__name__
    overload(function, jit_options=OPTIONS, strict=False)(choose)
    return function


def _described(given: types.Type) -> str:
    if isinstance(given, types.BaseTuple):
        return f"({', '.join(map(_described, given))})"
    if common(given):
        return {"b": "bool", "i": "int", "f": "float"}[kind_of(given)]
    return {"none": "nothing", "unicode_type": "str"}.get(str(types.unliteral(given)), str(given))


@by_type
def with_elapsed(outcome: Any) -> Any:
    """What a `step` returned, with an elapsed time of 1 if it gave none."""
    items = list(outcome) if isinstance(outcome, types.BaseTuple) else []
    kinds = "".join(kind_of(item) if common(item) else "?" for item in items[1:])
    # A bool for a time is Gymnasium's `terminated`; a float for `terminated` is out of order.
    if len(kinds) == 2 and "?" not in kinds and kinds[1] != "f":
        return lambda outcome: (outcome[0], outcome[1], 1.0, outcome[2])
    if len(kinds) == 3 and "?" not in kinds and kinds[1] != "b" and kinds[2] != "f":
        return lambda outcome: outcome
    raise Mistake(f"{{step}} must return {_FORMS}, not {_described(outcome)}.")


def _reader(function: str, noun: str) -> Any:
    def numbers(self: Any, value: Any, table: Any, fault: Any) -> Any:
        """A number, tuple, list or array, as a tuple as long as `table`."""
        count = table.slot.shape[0]
        if count == 1 and common(value):
            return lambda self, value, table, fault: (value,)
        if isinstance(value, types.BaseTuple) and len(value) == count and common(*value):
            return lambda self, value, table, fault: value
        flat = isinstance(value, types.List) or getattr(value, "ndim", 0) == 1
        if flat and common(value.dtype):

            def from_sequence(self: Any, value: Any, table: Any, fault: Any) -> Any:
                if len(value) != count:
                    complain(self, True, fault, len(value))
                    return to_fixed_tuple(np.zeros(count), count)
                return to_fixed_tuple(np.asarray(value, np.float64), count)

            return from_sequence
        raise Mistake(
            f"{{{function}}} returned {_described(value)} for {noun}, which has to be "
            f"{'a number' if count == 1 else f'{count} numbers'}."
        )

    numbers.__name__ = f"from_{function}"
    return by_type(numbers)


from_reset, from_step = _reader("reset", "a state"), _reader("step", "a next state")
from_act = _reader("act", "an action")


@by_type
def is_fractional(x: Any) -> Any:
    return (lambda x: x != floor(x)) if kind_of(x) == "f" else (lambda x: False)


@by_type
def position(x: Any) -> Any:
    return (lambda x: to_index(x)) if kind_of(x) == "f" else (lambda x: x)


@intrinsic
def as_integers(typing: Any, point: Any) -> Any:
    item = value_type("i", lanes_of(point.dtype))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = cgutils.unpack_tuple(builder, values[0])
        items = [context.cast(builder, value, point.dtype, item) for value in items]
        return context.make_tuple(builder, signature.return_type, items)

    return types.UniTuple(item, len(point))(point), lower


@by_type
def like_start(model: FrameType, rng: Any, point: Any) -> Any:
    """A tuple as an array or a list, if that is what the model's `reset` returns."""
    reset = MethodType(model, "reset").get_call_type(cpu_target.typing_context, (rng,), {})
    if isinstance(point, types.BaseTuple) and isinstance(reset.return_type, types.Array):
        return lambda model, rng, point: np.array(point)
    if isinstance(point, types.BaseTuple) and isinstance(reset.return_type, types.List):
        return lambda model, rng, point: list(point)
    return lambda model, rng, point: point
