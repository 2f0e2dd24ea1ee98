"""An Array with a peak, as Numba's front end sees it: an ndarray whose every write is noted.

It is read-only to Numba, so a way of writing that is not taught here is refused, and never missed.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from fastac.compiler.lanes.values import I64


class Tracked(types.Array):
    """Its `parent`, which views inherit and nothing else uses, points to the peak."""

    def __init__(self, dtype: Any, ndim: int, layout: str) -> None:
        super().__init__(dtype, ndim, layout, readonly=True)

    def copy(
        self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None
    ) -> Any:
        found = super().copy(dtype, ndim, layout, readonly)
        return found if found.mutable else Tracked(found.dtype, found.ndim, found.layout)


register_model(Tracked)(models.ArrayModel)


@intrinsic
def _writable(typing: Any, array: Tracked) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, array, values[0])
        return values[0]

    return array.copy(readonly=False)(array), lower


@intrinsic
def _note(typing: Any, array: Tracked, size: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parent = context.make_array(array)(context, builder, values[0]).parent
        with builder.if_then(cgutils.is_not_null(builder, parent)):
            peak, new = builder.bitcast(parent, I64.as_pointer()), builder.bitcast(values[1], I64)
            old = builder.load(peak)
            builder.store(builder.select(builder.icmp_unsigned(">", new, old), new, old), peak)
        return context.get_dummy_value()

    return types.none(array, types.float64), lower


@overload(operator.setitem, jit_options={"boundscheck": True, "forceinline": True}, strict=False)
def _set_item(array: Any, key: Any, value: Any) -> Any:
    def one(array: Any, key: Any, value: Any) -> None:
        _writable(array)[key] = value
        _note(array, abs(array[key]))

    def many(array: Any, key: Any, value: Any) -> None:
        _writable(array)[key] = value
        for item in array[key].flat:
            _note(array, abs(item))

    if isinstance(array, Tracked):
        keys = [*key] if isinstance(key, types.BaseTuple) else [key]
        return one if [isinstance(k, types.Integer) for k in keys] == [True] * array.ndim else many
    return None


def _teach(in_place: Any, function: Any) -> None:
    def change(array: Any, operand: Any) -> Any:
        array[:] = function(array, operand)
        return array

    overload(in_place, strict=False)(
        lambda array, operand: change if type(array) is Tracked else None
    )


for _name in ("add", "sub", "mul", "truediv"):
    _teach(getattr(operator, f"i{_name}"), getattr(operator, _name))
