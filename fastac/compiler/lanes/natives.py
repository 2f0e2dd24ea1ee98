"""The functions that have instructions of their own. Each takes the Code, then its arguments."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from fastac.compiler import meanings
from fastac.compiler.lanes import boxing, operators, products, rules, sequences, singles, strips
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.places import choose
from fastac.compiler.lanes.values import (
    F64,
    I32,
    TYPES,
    Items,
    Number,
    Text,
    Unsupported,
    View,
    common_kind,
    is_known,
    kind_of,
    noun,
    type_of,
    varies,
)
from fastac.compiler.layout import SMALL
from fastac.compiler.nested_lists import as_table
from fastac.kernels import primitives
from fastac.language.blame import Mistake
from fastac.language.callback import call_python

NATIVES: dict[Any, Callable[..., Any]] = {}


def native(*functions: Any) -> Callable[[Any], Any]:
    def register(body: Any) -> Any:
        NATIVES.update(dict.fromkeys(functions, body))
        return body

    return register


def _entrywise(body: Callable[..., Any], *functions: Any) -> None:
    native(*functions)(
        lambda code, *xs: sequences.entrywise(code, functools.partial(body, code), *xs)
    )


# Numbers.


def _llvm(name: str, keeps_ints: bool, code: Code, *xs: Any) -> Any:
    return xs[0] if keeps_ints and common_kind(*xs) != "f" else code.intrinsic(name, *xs)


for _name, _keeps_ints, *_functions in (
    ("fma", False, primitives.fma),
    ("sqrt", False, primitives.sqrt, np.sqrt),
    ("fabs", False, math.fabs, np.fabs),
    ("copysign", False, math.copysign, np.copysign),
    ("floor", False, primitives.floor),
    ("floor", True, np.floor),
    ("ceil", True, np.ceil),
    ("trunc", True, np.trunc),
    ("roundeven", False, np.rint),
    ("roundeven", True, np.round),
):
    _entrywise(functools.partial(_llvm, _name, _keeps_ints), *_functions)


def _from_c(function: Any, code: Code, *xs: Any) -> Any:
    name = meanings.C_FUNCTIONS[function]
    if function is math.log and len(xs) == 2:
        return code.binary(operator.truediv, *(_from_c(function, code, x) for x in xs))
    if len(xs) != 1 + (name in ("atan2", "hypot", "fmod", "pow", "remainder")):
        raise Unsupported(f"it gives {name} {len(xs)} arguments")
    declared = code.declare(name, F64, *[F64] * len(xs))
    declared.attributes.add("nobuiltin")  # or LLVM would swap in what it takes for the same
    declared.attributes.add("readnone")

    def one(*each: Any) -> Number:
        return code.number(code.builder.call(declared, [code.emit(x, "f") for x in each]), "f")

    found = code.lane_by_lane(one, *xs) if varies(*xs) else one(*xs)
    require_domain(code, function, xs, found)
    return found


def require_domain(code: Code, function: Any, xs: tuple[Any, ...], found: Any) -> None:
    """`math` raises where NumPy makes a NaN."""
    if not isinstance(function, np.ufunc):
        sound = functools.reduce(operator.and_, (code.equal(x, x) for x in xs))
        code.fail(sound & code.negate(code.equal(found, found)), ValueError, "math domain error")


for _function in meanings.C_FUNCTIONS:
    _entrywise(functools.partial(_from_c, _function), _function)
for _function, _rule in rules.ENTRYWISE.items():
    native(_function)(
        lambda code, *xs, rule=_rule: sequences.entrywise(
            code, functools.partial(code.call, rule), *xs
        )
    )
_OPERATORS: dict[Any, list[Any]] = {
    operator.add: [np.add],
    operator.sub: [np.subtract],
    operator.mul: [np.multiply],
    operator.truediv: [np.divide],
    operator.mod: [np.mod],
    operator.pow: [np.power, pow],
    operator.lt: [],
    operator.gt: [],
}
for _operator, _others in _OPERATORS.items():
    native(_operator, *_others)(lambda code, a, b, *, f=_operator: operators.binary(code, f, a, b))
native(np.negative)(lambda code, x: operators.unary(code, operator.neg, x))
native(abs, np.abs)(lambda code, x: operators.unary(code, abs, x))
native(bool, np.bool_)(lambda code, x=False: operators.truth(code, x))
native(primitives.wrapped)(lambda code, n: n if isinstance(n, Number) else primitives.wrapped(n))
native(primitives.to_bits)(lambda code, x: code.bits(x, "i"))
native(primitives.from_bits)(lambda code, n: code.bits(n, "f"))
native(call_python)(boxing.call_python)
native(primitives.alone)(lambda code: code.build.lanes == 1)
native(primitives.spans)(strips.spans)
native(primitives.halves)(singles.halves)
native(primitives.single_product)(products.single_product)
native(rules.truncated)(lambda code, x: code.cast(x, "i"))
native(rules.unchecked_left)(lambda code, a, b: code.binary(operator.lshift, a, b))
native(rules.unchecked_right)(lambda code, a, b: code.binary(operator.rshift, a, b))


@native(np.clip)
def _clip(code: Code, a: Any, a_min: Any = None, a_max: Any = None, **ends: Any) -> Any:
    low, high = ends.pop("min", a_min), ends.pop("max", a_max)
    return sequences.entrywise(code, functools.partial(code.call, rules.clip, **ends), a, low, high)


@native(float, np.float64)
def _float(code: Code, x: Any = 0.0) -> Any:
    return float(x) if isinstance(x, str) else code.cast(x, common_kind(x, at_least="f"))


@native(int, np.int64)
def _int(code: Code, x: Any = 0) -> Any:
    if common_kind(x) == "f":
        fits = operators.unary(code, abs, x) < 2.0**63
        code.fail(
            code.negate(fits),
            OverflowError,
            Text(("int() was given ", (x, "")))
            if isinstance(x, Number)
            else f"int() was given {x}",
        )
        x = code.select(fits, x, 0.0)
    return code.cast(x, "i")


@native(primitives.to_index)
def _to_index(code: Code, x: Any) -> Any:
    if code.checked:
        return _int(code, x)
    if not varies(x) or x.kind != "f":
        return code.cast(x, "i")
    narrow = code.builder.fptosi(x.value, ir.VectorType(I32, code.lanes))  # all that AVX2 converts
    return code.number(code.builder.sext(narrow, code.type("i", True)), "i")


@native(primitives.shift_right)
def _shift_right(code: Code, n: Any, places: Any) -> Any:
    wide = varies(n, places)
    return code.number(code.builder.lshr(*(code.emit(x, "i", wide) for x in (n, places))), "i")


@native(rules.quotient_of)
def _quotient(code: Code, a: Any, b: Any) -> Any:
    def one(a: Any, b: Any) -> Any:
        flips = code.equal(b, -1)  # the instruction traps on the least int over -1
        divisor = code.emit(code.select(flips | code.equal(b, 0), 1, b), "i")
        return code.select(
            flips, 0 - a, code.number(code.builder.sdiv(code.emit(a, "i"), divisor), "i")
        )

    return code.lane_by_lane(one, a, b) if varies(a, b) else one(a, b)


@native(primitives.rarely)
def _rarely(code: Code, test: Any) -> Any:
    return dataclasses.replace(test, rare=True) if isinstance(test, Number) else test


@native(primitives.where)
def _where(code: Code, test: Any, x: Any, y: Any) -> Any:
    return choose(code, [(True, y), (operators.truth(code, test), x)])


@native(primitives.prefetch)
def _prefetch(code: Code, table: View, row: Any) -> None:
    table.storage.prefetch(row * table.strides[0])


def _extreme(function: Any, beats: Any, code: Code, *items: Any, key: Any = None) -> Any:
    if key is not None:
        return code.call(rules.best_by, items[0] if len(items) == 1 else items, key, beats)
    if len(items) == 1:
        if not isinstance(items[0], tuple | set | frozenset):
            return code.call(rules.OF_SEQUENCES[function], sequences.at_hand(code, items[0]))
        items = tuple(items[0])
    if common_kind(*items) and is_known(items):
        return function(items)
    return functools.reduce(lambda best, x: code.select(beats(x, best), x, best), items)


native(min)(functools.partial(_extreme, min, operator.lt))
native(max)(functools.partial(_extreme, max, operator.gt))


# What loops go through.


def items_of(code: Code, x: Any) -> Items:
    if isinstance(x, Items):
        return x
    if isinstance(x, range):
        return Items(len(x), lambda i: x.start + i * x.step)
    if isinstance(x, View):
        return Items(x.shape[0], lambda i: sequences.value_of(sequences.part(x, i)))
    if not hasattr(x, "__len__") or isinstance(x, set | frozenset):
        raise Unsupported(f"it loops over {noun(x)}")
    values = tuple(x)
    if len(values) > SMALL and is_known(values) and as_table(values).size:
        return items_of(code, sequences.constant(code, values))
    return Items(len(values), lambda i: operators.adopted(code, values[i]), numeric=False)


@native(range)
def _range(code: Code, *ends: Any) -> Any:
    if common_kind(*ends) == "f":
        raise Unsupported("it gives range a float")
    if is_known(ends):
        return range(*ends)
    start, stop, step = {1: (0, *ends, 1), 2: (*ends, 1), 3: ends}[len(ends)]
    length = stop - start
    if not (is_known(step) and step == 1):
        length = 0 - operators.binary(code, operator.floordiv, start - stop, step)
    return Items(length, lambda i: start + i * step)


native(itertools.count)(lambda code, start=0, step=1: Items(2**62, lambda i: start + i * step))


@native(enumerate)
def _enumerate(code: Code, iterable: Any, start: Any = 0) -> Items:
    items = items_of(code, iterable)
    return Items(items.length, lambda i: (start + i, items.at(i)), items.numeric)


@native(reversed)
def _reversed(code: Code, iterable: Any) -> Items:
    items = items_of(code, iterable)
    return Items(items.length, lambda i: items.at(items.length - 1 - i), items.numeric)


@native(zip)
def _zip(code: Code, *iterables: Any, strict: bool = False) -> Items:
    every = [items_of(code, x) for x in iterables]
    length = code.call(min, tuple(items.length for items in every))
    for items in every if strict else ():
        code.fail(items.length > length, ValueError, "the arguments of zip differ in length")
    numeric = all(items.numeric for items in every)
    return Items(length, lambda i: tuple(items.at(i) for items in every), numeric)


@native(len)
def _len(code: Code, x: Any) -> Any:
    if kind_of(x):
        raise Mistake(f"it takes the len of {noun(x)}")
    if isinstance(x, Items):
        return code.call(max, x.length, 0)
    return x.shape[0] if isinstance(x, View) else len(x)


@native(tuple)
def _tuple(code: Code, iterable: Any = ()) -> tuple[Any, ...]:
    if isinstance(iterable, View):
        return sequences.unpacked(code, iterable)
    items = items_of(code, iterable)
    return tuple(map(items.at, range(code.pinned(items.length))))


native(list)(lambda code, iterable=(): operators.listed(code, _tuple(code, iterable)))
native(type)(lambda code, x: type_of(x))
native(isinstance)(lambda code, x, kinds: issubclass(type_of(x), kinds))


# Arrays.


def _kind(dtype: Any) -> str:
    if np.dtype(dtype) not in (bool, np.int64, np.float64):
        raise Unsupported(f"it has an array of {np.dtype(dtype)}")
    return np.dtype(dtype).kind


def _shape(code: Code, shape: Any) -> tuple[int, ...]:
    return tuple(map(code.pinned, (shape,) if kind_of(shape) else sequences.unpacked(code, shape)))


@native(np.full)
def _full(code: Code, shape: Any, fill_value: Any, dtype: Any = None) -> View:
    found = sequences.new(
        code, _kind(dtype or TYPES[sequences.kind_in(fill_value)]), _shape(code, shape)
    )
    sequences.assign(code, found, fill_value)
    return found


def _like(value: int, code: Code, a: Any, dtype: Any = None) -> View:
    a = sequences.as_array(code, a)
    return _full(code, a.shape, value, dtype or TYPES[a.storage.kind])


native(np.zeros)(lambda code, shape, dtype=float: _full(code, shape, 0, dtype))
native(np.ones)(lambda code, shape, dtype=float: _full(code, shape, 1, dtype))
native(np.empty)(
    lambda code, shape, dtype=float: sequences.new(code, _kind(dtype), _shape(code, shape))
)
native(np.zeros_like, np.empty_like)(functools.partial(_like, 0))
native(np.ones_like)(functools.partial(_like, 1))
native(np.copy)(lambda code, a: sequences.copy(code, a))


@native(np.eye, np.identity)
def _eye(code: Code, n: Any) -> View:
    return sequences.filled(code, _shape(code, (n, n)), lambda at: code.cast(code.equal(*at), "f"))


@native(np.arange)
def _arange(code: Code, *ends: Any) -> View:
    values = np.arange(*(x if is_known(x) else code.pinned(x) for x in ends))
    return sequences.copy(code, sequences.constant(code, values))


@native(np.array)
def _array(code: Code, given: Any, dtype: Any = None) -> Any:
    kind = _kind(dtype) if dtype else None
    return sequences.entrywise(code, lambda x: code.cast(x, kind) if kind else x, given)


@native(np.asarray)
def _asarray(code: Code, a: Any, dtype: Any = None) -> Any:
    shares = type_of(a) is np.ndarray and (dtype is None or _kind(dtype) == a.storage.kind)
    return sequences.as_array(code, a) if shares else _array(code, a, dtype)


@native(np.reshape)
def _reshape(code: Code, a: Any, shape: Any) -> View:
    a = sequences.as_array(code, a)
    if a.strides != sequences.whole(a.storage, a.shape).strides:
        a = sequences.copy(code, a)
    wanted = np.broadcast_to(0, a.shape).reshape(_shape(code, shape)).shape
    return dataclasses.replace(sequences.whole(a.storage, wanted), offset=a.offset)


@native(np.ravel)
def _ravel(code: Code, a: Any) -> View:
    a = sequences.as_array(code, a)
    return a if len(a.shape) == 1 else _reshape(code, a, -1)


@native(np.transpose)
def _transpose(code: Code, a: Any) -> View:
    return sequences.transposed(sequences.as_array(code, a))


ATTRIBUTES: dict[str, Callable[[Code, View], Any]] = {
    "T": _transpose,
    "shape": lambda code, a: a.shape,
    "ndim": lambda code, a: len(a.shape),
    "size": lambda code, a: math.prod(a.shape),
    "dtype": lambda code, a: singles.dtype(a.storage),
}
