"""Arrays, lists and tuples: making, indexing, and working entry by entry."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.compiler.lanes import strips
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.singles import Singles
from fastac.compiler.lanes.storage import Local, Own, Storage
from fastac.compiler.lanes.strips import Strip
from fastac.compiler.lanes.values import (
    F32,
    Number,
    Offset,
    Unsupported,
    View,
    common_kind,
    is_known,
    kind_of,
    noun,
    varies,
)
from fastac.compiler.layout import SMALL, SWEPT
from fastac.compiler.nested_lists import as_table, column_kinds
from fastac.language.blame import Mistake

Index = tuple[Any, ...]
Body = Callable[[Index], Any]


def whole(storage: Storage, shape: tuple[Any, ...], form: type = np.ndarray) -> View:
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return View(storage, shape, strides, form=form)


def new(code: Code, kind: str, shape: tuple[int, ...], form: type = np.ndarray) -> View:
    if kind == "f" and code.real is F32:
        # On a GPU, room by halves would let arrays that are looped over crowd the stack.
        words = math.prod(shape) if code.is_thread else -(-math.prod(shape) // 2)
        return whole(Singles(Local(code, "i", words)), shape)
    return whole(Local(code, kind, math.prod(shape)), shape, form)


def constant(code: Code, values: Any) -> View:
    """A global table, compiled in."""
    table = np.asarray(values)
    kind = table.dtype.kind.replace("u", "i")
    padded = np.append(table.astype(float if kind == "f" else int), [0] * SMALL)
    columns = column_kinds(values) if isinstance(values, tuple | list) else ""
    if (key := (kind + columns, padded.tobytes())) not in code.tables:
        with code.at_start():
            code.tables[key] = Storage(code, code.embedded(padded), kind, table.size)
        code.tables[key].columns = columns
    form = next(each for each in (tuple, list, object) if isinstance(values, each))
    return whole(code.tables[key], table.shape, np.ndarray if form is object else form)


def nth(code: Code, numbers: list[int], index: Number) -> Any:
    """`numbers[index]`, unchecked."""
    step = numbers[1] - numbers[0]
    if numbers == [numbers[0] + i * step for i in range(len(numbers))]:
        return index * step + numbers[0]
    return constant(code, numbers).storage.get(Offset(0, index))


def shape_of(code: Code, view: View) -> tuple[int, ...]:
    return tuple(map(code.pinned, view.shape))


def offset_at(view: View, index: Index) -> Offset:
    offset = view.offset
    for position, stride in zip(index, view.strides, strict=False):
        offset = offset.moved(position.first if isinstance(position, Strip) else position, stride)
    return offset


def entry(x: Any, index: Index) -> Any:
    """Of a View that is broadcast to as many axes as the index has; or a number itself."""
    if not isinstance(x, View):
        return x
    pairs = zip(index[len(index) - len(x.shape) :], x.shape, strict=True)
    own = tuple(0 if isinstance(length, int) and length == 1 else i for i, length in pairs)
    if own and isinstance(own[-1], Strip):
        return strips.get(x.storage, offset_at(x, own), own[-1])
    return x.storage.get(offset_at(x, own))


def _set_entry(view: View, index: Index, value: Any, mask: Any) -> None:
    if index and isinstance(index[-1], Strip):
        return strips.put(view.storage, offset_at(view, index), index[-1], value)
    view.storage.put(offset_at(view, index), value, mask)


def each(code: Code, shape: Index, body: Body, in_strips: bool = False, at: Index = ()) -> None:
    if len(at) == len(shape):
        return body(at)
    if in_strips and len(at) == len(shape) - 1:
        return strips.along(code, shape[-1], lambda strip: body((*at, strip)))
    small = math.prod(shape[len(at) :]) <= SMALL
    # One replica leaves the vectors free for a row, which LLVM would write out before it saw that.
    hint = "unroll.disable" * (code.build.lanes == 1)
    code.repeat(shape[len(at)], lambda i: each(code, shape, body, in_strips, (*at, i)), small, hint)


def filled(code: Code, shape: Index, value: Body, in_strips: bool = False) -> View:
    """A new array, of the kind that `value` turns out to give."""
    made: list[View] = []

    def body(index: Index) -> None:
        item = value(index)
        if not made:
            made.append(new(code, common_kind(item), shape))
        _set_entry(made[0], index, item, code.mask)

    each(code, shape, body, in_strips)
    return made[0] if made else new(code, "f", shape)


def as_array(code: Code, x: Any) -> Any:
    """As `np.asarray`, but a number stays a number."""
    if isinstance(x, View):
        return dataclasses.replace(x, shape=shape_of(code, x), form=np.ndarray)
    if not isinstance(x, tuple | list | range):
        return x
    if is_known(x) and as_table(x).size > SMALL:
        return constant(code, np.asarray(x))
    items = [as_array(code, item) for item in x]
    shapes = {getattr(item, "shape", ()) for item in items}
    if len(shapes) > 1:
        raise Unsupported("it has rows of different lengths")
    samples = [{"b": True, "i": 1, "f": 1.0}[kind_in(item)] for item in items or [1.0]]
    array = new(code, common_kind(*samples), (len(items), *next(iter(shapes), ())))
    for i, item in enumerate(items):
        assign(code, part(array, i), item)
    return array


def kind_in(x: Any) -> str:
    return x.storage.kind if isinstance(x, View) else common_kind(x)


def part(view: View, i: Any) -> View:
    """`view[i]`, unchecked. It may have no axes."""
    offset = view.offset.moved(i, view.strides[0])
    return View(view.storage, view.shape[1:], view.strides[1:], offset, view.form)


def transposed(view: View) -> View:
    return dataclasses.replace(view, shape=view.shape[::-1], strides=view.strides[::-1])


def value_of(view: View) -> Any:
    if len(view.shape) == 1 and view.form is not np.ndarray and (kinds := view.storage.columns):
        return tuple(view.storage.code.cast(entry(view, (i,)), x) for i, x in enumerate(kinds))
    return view if view.shape else view.storage.get(view.offset)


def copy(code: Code, view: View) -> View:
    shape = shape_of(code, view)
    found, count = new(code, view.storage.kind, shape, view.form), math.prod(shape)

    def keep(i: Any, value: Any) -> None:
        if not isinstance(i, int) or i < count:
            found.storage.put(Offset().moved(i, 1), value, code.mask)

    if view.strides != found.strides or not view.storage.lines(view.offset, count, keep):
        assign(code, found, view)
    return found


def at_hand(code: Code, x: Any) -> Any:
    """The same values, for reading them all: a copy, if each lane's are somewhere else."""
    scattered = isinstance(x, View) and varies(x.offset.moving) and x.storage.padded
    return copy(code, x) if scattered and math.prod(shape_of(code, x)) <= 4 * SWEPT else x


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Mistake(f"arrays of shapes {' and '.join(map(str, shapes))} do not fit") from None


def entrywise(code: Code, function: Callable[..., Any], *operands: Any) -> Any:
    arrays = [at_hand(code, as_array(code, x)) for x in operands]
    if not (shapes := [x.shape for x in arrays if isinstance(x, View)]):
        return function(*arrays)

    def value(at: Index) -> Any:
        entries = [entry(x, at) for x in arrays]
        with strips.as_lanes(code, at and at[-1]):
            return function(*entries)

    shape = _broadcast(*shapes)
    return filled(code, shape, value, strips.suit(code, shape, *arrays))


def assign(code: Code, target: View, value: Any, mask: Any = None) -> None:
    """`target[...] = value`, in the lanes of the mask."""
    is_made = isinstance(getattr(value, "storage", None), Local | Singles)
    value, shape = as_array(code, value), shape_of(code, target)
    if isinstance(value, View):
        if _broadcast(value.shape, shape) != shape:
            raise Mistake(f"an array of shape {value.shape} does not fit into {shape}")
        if value.storage is target.storage:
            if (value.offset, value.strides, value.shape) == (target.offset, target.strides, shape):
                return
            value = copy(code, value)
    if target.form is list and "bif".index(kind_in(value)) > "bif".index(target.storage.kind):
        if kind_in(value) == "i":
            raise Mistake("it puts an int into a list of bools. Begin the list with ints, as 0")
        raise Mistake("it puts a float into a list of ints. Begin the list with floats, as 0.0")
    lanes = code.mask if mask is None else mask
    # A short row that was not worked out whole has lately been written, or will be read, in pieces.
    in_strips = (
        is_made or math.prod(shape) > SMALL or not isinstance(value, View)
    ) and lanes is True
    in_strips &= isinstance(target.storage, Own) and strips.suit(code, shape, target, value)
    each(code, shape, lambda at: _set_entry(target, at, entry(value, at), lanes), in_strips)


def position(code: Code, index: Any, length: Any, name: str, checked: bool) -> Any:
    """An index counted from the front, and in range."""
    if kind_of(index) not in ("b", "i"):
        raise Mistake(f"an index must be an int, not {noun(index)}. Use // or int()")
    index = code.cast(index, "i")
    if checked or not isinstance(index, Number):
        index = code.select(index < 0, index + length, index)
    if not checked:
        return index
    inside = (index >= 0) & (index < length)
    code.fail(code.negate(inside), IndexError, f"an index of {name} is out of range")
    return code.select(inside, index, 0)  # for the lanes that are not in the mask


def _span(code: Code, cut: slice, length: Any) -> tuple[Any, int, int]:
    """A slice's start, step and length. The last has to be the same for every replica."""
    if not varies(cut.start, cut.stop):
        try:
            ends = (x if x is None else code.pinned(x) for x in (cut.start, cut.stop, cut.step))
            taken = range(code.pinned(length))[slice(*ends)]
            return taken.start, taken.step, len(taken)
        except Unsupported:
            pass
    if cut.start is None or cut.stop is None or cut.step is not None:
        raise Unsupported("it has a slice whose length depends on a replica's values")
    count = max(code.pinned(cut.stop - cut.start), 0)
    # A window that slides is cut short at the end. Blocks, as in w[a * n : (a + 1) * n], are not.
    steps = [factor for key, factor in code.terms(cut.start).items() if key is not None]
    if any(step % (count or 1) for step in steps) or (is_known(length) and count > length):
        raise Unsupported("it has a slice that may run off the end of its array")
    start = code.select(cut.stop < 0, cut.start + length, cut.start)
    inside = (start >= 0) & (start <= length - count)
    code.fail(code.negate(inside), IndexError, "a slice that moves has left its array")
    return code.select(inside, start, 0), 1, count


def narrowed(code: Code, view: View, key: Any) -> View:
    """`view[key]` for ints, slices, `...` and None. It may have no axes."""
    keys = [*key] if isinstance(key, tuple) else [key]
    missing = len(view.shape) - sum(k is not None and k is not Ellipsis for k in keys)
    if missing < 0:
        raise Mistake(f"{view.storage.name} has {len(view.shape)} axes here, and more indices")
    at = next((i for i, k in enumerate(keys) if k is Ellipsis), len(keys))
    keys[at : at + 1] = [slice(None)] * missing
    axes, offset, kept = zip(view.shape, view.strides, strict=True), view.offset, []
    checked = code.checked or view.storage.checked
    for k in keys:
        length, stride = (1, 0) if k is None else next(axes)
        if k is None or (isinstance(k, slice) and k.start is k.stop is k.step is None):
            kept.append((length, stride))
        elif isinstance(k, slice):
            start, step, count = _span(code, k, length)
            offset = offset.moved(start, stride)
            kept.append((count, stride * step))
        elif isinstance(k, View | tuple | list):
            raise Unsupported("it indexes more than one axis with an array")
        else:
            offset = offset.moved(
                position(code, k, length, view.storage.name, checked), stride, length
            )
    shape, strides = zip(*kept, strict=True) if kept else ((), ())
    return View(view.storage, shape, strides, offset, view.form)


def _chosen(code: Code, view: View, key: Any) -> View | None:
    """The key as an array of indices, if it is one."""
    if not isinstance(key, View | list):
        return None
    indices = as_array(code, key)
    if indices.storage.kind != "i" or len(view.shape) != 1:
        raise Unsupported("it indexes with an array that is not of ints, or a matrix with any")
    return indices


def get(code: Code, view: View, key: Any) -> Any:
    if indices := _chosen(code, view, key):
        return entrywise(code, lambda i: value_of(narrowed(code, view, i)), indices)
    found = value_of(narrowed(code, view, key))
    return copy(code, found) if view.form is list and isinstance(key, slice) else found


def put(code: Code, view: View, key: Any, value: Any) -> None:
    if isinstance(key, View) and key.storage.kind == "b" and not isinstance(value, View):
        if (flags := copy(code, key)).shape != shape_of(code, view):
            raise Unsupported("it indexes with bools of another shape than the array's")
        return each(
            code,
            shape_of(code, view),
            lambda at: view.storage.put(offset_at(view, at), value, code.mask & entry(flags, at)),
        )
    if not (indices := _chosen(code, view, key)):
        target = narrowed(code, view, key)
        if view.form is list and target.shape:
            raise Unsupported("it replaces a row or a slice of a list")
        return assign(code, target, value)
    values = as_array(code, value)
    if isinstance(values, View):
        if _broadcast(values.shape, indices.shape) != indices.shape:
            raise Mistake(f"an array of shape {values.shape} does not fit into {indices.shape}")
        values = copy(code, values)
    indices = copy(code, indices) if indices.storage is view.storage else indices
    each(code, indices.shape, lambda at: put(code, view, entry(indices, at), entry(values, at)))


def unpacked(code: Code, x: Any) -> Any:
    """A View as a tuple of its entries or rows. Anything else stays as it is."""
    if not isinstance(x, View):
        return x
    if (length := code.pinned(x.shape[0])) > SWEPT:
        raise Unsupported("it takes a long array apart")
    return tuple(value_of(part(x, i)) for i in range(length))
