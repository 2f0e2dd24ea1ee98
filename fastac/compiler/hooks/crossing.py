"""Values that cross between our compiler and Numba's own front end, on one lane."""

import operator
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.extending import models, register_model

from fastac.compiler.hooks.tracked import Tracked
from fastac.compiler.lanes import sequences
from fastac.compiler.lanes.group import Group
from fastac.compiler.lanes.storage import Local, Own, Storage
from fastac.compiler.lanes.values import I64, POINTER, Offset, Picked, Unsupported, View, kind_of
from fastac.compiler.layout import Frame, Schedule
from fastac.language.blame import Mistake

_NUMBERS = {"b": types.boolean, "i": types.int64, "f": types.float64}


class Held(types.Callable, types.Opaque):
    """A `self`, or something of one that can be called. At run time it is the kernel's pointers."""

    def __init__(self, translator: Any, value: Any) -> None:
        self.translator, self.value = translator, value
        number = translator.held.setdefault(value, len(translator.held))
        super().__init__(f"self_{translator.name}_{number}_")

    @property
    def key(self) -> Any:
        return self.translator, self.name

    def as_function(self) -> tuple[Any, "Held"]:
        bound = isinstance(self.value, MethodType)
        function = self.translator.method(self.value.__func__ if bound else self.value, bound)
        return types.Dispatcher(function), Held(
            self.translator, self.value.__self__
        ) if bound else self

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        function, first = self.as_function()
        return function.get_call_type(context, (first, *arguments), keywords).as_method()

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.as_function()[0].get_impl_key(signature)


register_model(Held)(models.OpaqueModel)


def type_for(translator: Any, value: Any) -> types.Type:
    if kind := kind_of(value):
        return _NUMBERS[kind]
    if isinstance(value, Picked):
        raise Mistake("it hands a part that is picked at run time to code that is out of lanes")
    if isinstance(value, Frame | MethodType | FunctionType | Schedule):
        return Held(translator, value)
    if isinstance(value, tuple):
        items = [type_for(translator, item) for item in value]
        return types.BaseTuple.from_types(items, type(value))
    if not isinstance(value, View):
        return typeof(value)
    storage, item = value.storage, _NUMBERS[value.storage.stored]
    if value.form is list and isinstance(storage, Local):
        return types.List(item)
    if storage.peak:
        return Tracked(item, len(value.shape), "C")
    return types.Array(item, len(value.shape), "C", readonly=not isinstance(storage, Own))


def to_numba(group: Group, value: Any, kind: types.Type) -> ir.Value:
    context, builder = group.context, group.builder
    if kind_of(value):
        return group.emit(value, str(kind_of(value)))
    if isinstance(kind, Held):
        listing = group.stack(POINTER, len(group.pointers))
        for i, key in enumerate(kind.translator.pointers):
            builder.store(
                builder.bitcast(group.pointers[key], POINTER), builder.gep(listing, [I64(i)])
            )
        return builder.bitcast(listing, POINTER)
    if isinstance(value, tuple):
        items = [to_numba(group, *pair) for pair in zip(value, kind, strict=True)]
        return context.make_tuple(builder, kind, items)
    if not isinstance(value, View):
        return context.get_constant_generic(builder, kind, value)
    if isinstance(kind, types.List):
        array = types.Array(kind.dtype, 1, "C")
        return context.compile_internal(
            builder, lambda a: list(a), kind(array), [to_numba(group, value, array)]
        )
    storage, found = value.storage, context.make_array(kind)(context, builder)
    start = storage.places(value.offset.total)
    context.populate_array(
        found,
        data=builder.gep(storage.base, [group.emit(start, "i")]),
        shape=[group.emit(length, "i") for length in value.shape],
        strides=[I64(8 * stride) for stride in value.strides],
        itemsize=8,
        meminfo=None,
        parent=storage.peak and builder.bitcast(storage.peak.base, POINTER),
    )
    return found._getvalue()


class _Foreign(Storage):
    """A list or a one-axis array of Numba's."""

    padded = False

    def __init__(self, group: Group, kind: Any, value: ir.Value) -> None:
        self.code, self.size, self._given = group, -1, (kind, value)
        self.kind = self.stored = _kind_for(kind.dtype)

    def get(self, offset: Offset) -> Any:
        (kind, value), group = self._given, self.code
        read = group.context.get_function(operator.getitem, kind.dtype(kind, types.intp))
        item = read(group.builder, [value, group.emit(offset.total, "i")])
        return from_numba(group, kind.dtype, item)


def _kind_for(kind: types.Type) -> str:
    if not isinstance(kind, types.Boolean | types.Integer | types.IntEnumMember | types.Float):
        raise Unsupported(f"it passes on a value of the type {kind}")
    return "b" if isinstance(kind, types.Boolean) else "f" if isinstance(kind, types.Float) else "i"


def from_numba(group: Any, kind: Any, value: ir.Value, kept: int = 0) -> Any:
    """Of a list or an array, the first `kept` entries are copied, so that it can be freed."""
    context, builder = group.context, group.builder
    if isinstance(kind, types.Optional):
        return from_numba(group, kind.type, context.cast(builder, value, kind, kind.type), kept)
    if isinstance(kind, Held):
        with group.at_start():
            listing = builder.bitcast(value, POINTER.as_pointer())
            for i, key in enumerate(() if group.pointers else kind.translator.pointers):
                group.pointers[key] = builder.load(builder.gep(listing, [I64(i)]))
        return kind.value
    if isinstance(kind, types.BaseTuple):
        items = [
            from_numba(group, *pair, kept)
            for pair in zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        ]
        return kind.instance_class(*items) if isinstance(kind, types.BaseNamedTuple) else (*items,)
    if isinstance(kind, types.NoneType | types.Omitted | types.StringLiteral):
        return getattr(kind, "value", getattr(kind, "literal_value", None))
    if isinstance(kind, types.UnicodeType):
        return ""
    if not (isinstance(kind, types.List) or getattr(kind, "ndim", 0) == 1):
        ours = _kind_for(kind := types.unliteral(kind))
        return group.number(context.cast(builder, value, kind, _NUMBERS[ours]), ours)
    length = group.number(context.get_function(len, types.intp(kind))(builder, [value]), "i")
    form = list if isinstance(kind, types.List) else np.ndarray
    found = sequences.whole(_Foreign(group, kind, value), (length,), form)
    if not kept:
        return found
    copy = Local(group, found.storage.kind, kept)
    with group.counting(group.call(min, length, kept)) as i:
        copy.put(Offset(0, i, 1), found.storage.get(Offset(0, i)), True)
    return sequences.whole(copy, (length,), form)
