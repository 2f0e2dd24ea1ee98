"""What compiled code can do with `self`: attributes, indexing, methods, masks and faults."""

import functools
import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from fastac.kernels.frame import POINTER, Frame, FrameType
from fastac.kernels.lanes import emit_any
from fastac.kernels.layout import Home
from fastac.kernels.schedules import schedule_method
from fastac.kernels.source import compile_method
from fastac.kernels.storage import Storage
from fastac.kernels.vector import (
    ELEMENT,
    I64,
    broadcast,
    common,
    kind_of,
    lanes_of,
    llvm_type,
    value_type,
)

_STATE = (Home.REGISTERS, Home.STACK, Home.ROW)


class TableType(types.Type):
    """One of a frame's arrays. Its value is the frame's."""

    def __init__(self, frame: FrameType, member: str) -> None:
        self.frame, self.member, self.slot = frame, member, frame.plan.slots[member]
        super().__init__(f"{frame.name}.{member}")


class RowType(types.Type):
    """A copy of a row of a matrix. It lasts until the function that read it returns."""

    def __init__(self, table: TableType) -> None:
        self.frame, self.member, self.slot = table.frame, table.member, table.slot
        super().__init__(f"{table.name}.row")


class MethodType(types.Callable, types.Opaque):
    """A frame's method or schedule, compiled when first called. Its value is the frame's."""

    def __init__(self, frame: FrameType, member: str) -> None:
        self.frame, self.member = frame, member
        super().__init__(f"{frame.name}.{member}")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        function = types.Dispatcher(_compiler(self.frame, self.member))
        return function.get_call_type(context, (self.frame, *arguments), keywords).as_method()

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return types.Dispatcher(_compiler(self.frame, self.member)).get_impl_key(signature)


@functools.cache
def _compiler(frame: FrameType, name: str) -> Any:
    slot = frame.plan.slots[name]
    return compile_method(schedule_method(name) if slot.home is Home.SCHEDULE else slot.detail)


register_model(MethodType)(models.OpaqueModel)
register_model(TableType)(models.OpaqueModel)
register_model(RowType)(models.OpaqueModel)


def _is_numpy(frame: FrameType, name: str) -> bool:
    """In one lane, users' code sees its shared tables as ordinary arrays."""
    return frame.plan.slots[name].home is Home.SHARED and frame.plan.checked and frame.lanes == 1


def _as_numpy(context: Any, frame: Frame, name: str) -> ir.Value:
    storage, builder = Storage(frame, name), frame.builder
    kind = context.typing_context.resolve_getattr(frame.type, name)
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(frame.word(storage.slot.word), storage.element.as_pointer())
    shape = [storage.length(axis) for axis in range(kind.ndim)]
    strides = [I64(8 * math.prod(storage.slot.shape[axis + 1 :])) for axis in range(kind.ndim)]
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=8, meminfo=None)
    return array._getvalue()


@infer_getattr
class _Attributes(AttributeTemplate):
    key = FrameType

    def generic_resolve(self, frame: FrameType, name: str) -> types.Type | None:
        slot = frame.plan.slots.get(name)
        if slot is None:
            return types.int64 if name in ("k", "lanes") else None
        if slot.home is Home.PART:
            return FrameType(slot.detail, frame.lanes)
        if slot.home in (Home.METHOD, Home.SCHEDULE):
            return MethodType(frame, name)
        if _is_numpy(frame, name):
            return types.Array(value_type(slot.kind, 1), len(slot.shape), "C", readonly=True)
        if slot.shape:
            return TableType(frame, name)
        return value_type(slot.kind, frame.lanes if slot.home in _STATE else 1)


@lower_getattr_generic(FrameType)
def _get_attribute(context: Any, builder: Any, owner: FrameType, value: Any, name: str) -> Any:
    frame, slot = Frame(builder, owner, value), owner.plan.slots.get(name)
    if slot is None:
        return frame.read_group("k") if name == "k" else I64(owner.lanes)
    if slot.home is Home.PART:
        return frame.inner(name).pointer
    if _is_numpy(owner, name):
        return _as_numpy(context, frame, name)
    if slot.home is Home.FIXED:
        return ELEMENT[slot.kind](slot.detail)
    if slot.home is Home.NUMBER:
        return frame.word(slot.word, slot.kind)
    return Storage(frame, name).get(I64(0)) if slot.home in _STATE and not slot.shape else value


def _writable(frame: FrameType, name: str) -> None:
    slot = frame.plan.slots.get(name)
    if not slot or not (
        slot.home in _STATE or (slot.home is Home.SHARED and not frame.plan.checked)
    ):
        raise TypingError(f"self.{name} is a constant. Declare an Array for state that changes.")


@lower_setattr_generic(FrameType)
def _set_attribute(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    owner, given = signature.args
    _writable(owner, name)
    storage = Storage(Frame(builder, owner, values[0]), name)
    target = value_type(storage.slot.kind, owner.lanes)
    storage.put(I64(0), context.cast(builder, values[1], given, target))


@intrinsic
def assign(typing: Any, table: Any, point: Any) -> Any:
    """Write a state or an action, one index or a tuple of numbers, into a one-axis array."""
    target = value_type(table.slot.kind, table.frame.lanes)
    if len(_types(point)) != table.slot.shape[0] or common(*_types(point)) is None:
        raise TypingError(
            f"self.{table.member} takes {table.slot.shape[0]} number(s), not {point}."
        )

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        storage = Storage(Frame(builder, table.frame, values[0]), table.member)
        for i, pair in enumerate(
            zip(_items(builder, point, values[1]), _types(point), strict=True)
        ):
            storage.put(I64(i), context.cast(builder, *pair, target))
        return context.get_dummy_value()

    return types.none(table, point), lower


@intrinsic
def whole(typing: Any, table: Any) -> Any:
    """The inverse of `assign`: an integer array's one entry, or a tuple of a real array's."""
    item = value_type(table.slot.kind, table.frame.lanes)
    point = item if table.slot.kind == "i" else types.UniTuple(item, table.slot.shape[0])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        storage = Storage(Frame(builder, table.frame, values[0]), table.member)
        items = [storage.get(I64(i)) for i in range(storage.size)]
        return items[0] if point is item else context.make_tuple(builder, point, items)

    return point(table), lower


@intrinsic
def prefetch(typing: Any, table: Any, index: Any) -> Any:
    """Say that `table[index]` will soon be read."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(table, TableType):
            Storage(Frame(builder, table.frame, values[0]), table.member).prefetch(values[1])
        return context.get_dummy_value()

    return types.none(table, index), lower


def _items(builder: ir.IRBuilder, given: types.Type, value: ir.Value) -> list[ir.Value]:
    return cgutils.unpack_tuple(builder, value) if isinstance(given, types.BaseTuple) else [value]


def _types(index: types.Type) -> list[types.Type]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def _item_type(table: types.Type, index: types.Type) -> types.Type | None:
    if not isinstance(table, TableType | RowType):
        return None
    joint = common(*_types(index))
    if joint is None or kind_of(joint) != "i":
        return None
    slot, axes, lanes = table.slot, len(_types(index)), table.frame.lanes
    if isinstance(table, RowType):
        return value_type(slot.kind, lanes) if axes == 1 and lanes_of(joint) == 1 else None
    if axes == len(slot.shape):
        return value_type(slot.kind, lanes_of(joint) if slot.home is Home.SHARED else lanes)
    return RowType(table) if (axes, len(slot.shape)) == (1, 2) else None


def _flat_index(context: Any, builder: Any, signature: Any, values: Any, lengths: Any) -> ir.Value:
    table, index = signature.args[:2]
    items = _items(builder, index, values[1])
    joint = common(*_types(index), at_least="i")
    flat = llvm_type("i", lanes_of(joint))(0)
    for item, given, length in zip(items, _types(index), lengths, strict=False):
        item, length = (
            context.cast(builder, item, given, joint),
            broadcast(builder, length, lanes_of(joint)),
        )
        if table.frame.plan.checked:
            outside = emit_any(builder, builder.icmp_unsigned(">=", item, length))
            with builder.if_then(outside, likely=False):
                message = f"an index of self.{table.member} is out of range"
                context.call_conv.return_user_exc(builder, IndexError, (message,))
        flat = builder.add(builder.mul(flat, length), item)
    return flat


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Storage, ir.Value]:
    table = signature.args[0]
    storage = Storage(Frame(builder, table.frame, values[0]), table.member)
    lengths = map(storage.length, range(len(table.slot.shape)))
    return storage, _flat_index(context, builder, signature, values, lengths)


def _row_entry(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    row = signature.args[0]
    entries = builder.bitcast(values[0], llvm_type(row.slot.kind, row.frame.lanes).as_pointer())
    index = _flat_index(context, builder, signature, values, [I64(row.slot.shape[1])])
    return builder.gep(entries, [index])


@type_callable(operator.getitem)
def _type_get(context: Any) -> Any:
    return _item_type


@lower_builtin(operator.getitem, TableType, types.Any)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    storage, index = _locate(context, builder, signature, values)
    if isinstance(signature.return_type, RowType):
        return builder.bitcast(storage.row(index), POINTER)
    return storage.get(index)


@lower_builtin(operator.getitem, RowType, types.Any)
def _get_in_row(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    return builder.load(_row_entry(context, builder, signature, values))


@type_callable(operator.setitem)
def _type_set(context: Any) -> Any:
    def typer(table: types.Type, index: types.Type, value: types.Type) -> types.Type | None:
        item = _item_type(table, index)
        if isinstance(table, TableType):
            _writable(table.frame, table.member)
        return types.none if item and common(item, value) else None

    return typer


@lower_builtin(operator.setitem, TableType, types.Any, types.Any)
@lower_builtin(operator.setitem, RowType, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    table, _, given = signature.args
    value = context.cast(builder, values[2], given, value_type(table.slot.kind, table.frame.lanes))
    if isinstance(table, RowType):
        builder.store(value, _row_entry(context, builder, signature, values))
    else:
        storage, index = _locate(context, builder, signature, values)
        storage.put(index, value)
    return context.get_dummy_value()


@type_callable(len)
def _type_len(context: Any) -> Any:
    return lambda table: types.int64 if isinstance(table, TableType | RowType) else None


@lower_builtin(len, TableType)
@lower_builtin(len, RowType)
def _len(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    (table,) = signature.args
    if isinstance(table, RowType):
        return I64(table.slot.shape[1])
    return Storage(Frame(builder, table.frame, values[0]), table.member).length(0)
