"""Python's operators, on numbers, arrays, tuples and lists."""

import functools
import operator
from typing import Any

import numpy as np

from fastac.compiler import meanings
from fastac.compiler.lanes import overflow, rules, sequences, singles
from fastac.compiler.lanes.code import COMPARISONS, Code
from fastac.compiler.lanes.places import choose, number_of, present
from fastac.compiler.lanes.values import (
    FixedList,
    Items,
    Maybe,
    Number,
    Picked,
    Unsupported,
    View,
    are_pickable,
    common_kind,
    is_known,
    kind_of,
    noun,
    type_of,
    varies,
)
from fastac.compiler.layout import SWEPT, is_table
from fastac.compiler.nested_lists import as_table
from fastac.language.blame import Mistake

NUMBER_WITH_TEXT = (
    "it compares a number with text. States and actions are positions here: 0 for the first "
    "label, 1 for the second"
)
_SHIFTS = {operator.lshift: rules.shift_left, operator.rshift: rules.shift_signed}
_ON_FLAGS = {operator.add: operator.or_, operator.mul: operator.and_}
"""What NumPy does with two arrays of bools."""


def truth(code: Code, x: Any) -> Any:
    if isinstance(x, Maybe):
        return x.is_set & truth(code, x.value)
    if isinstance(x, View):
        if x.form is np.ndarray and is_known(x.shape) and set(x.shape) == {1}:
            return truth(code, sequences.entry(x, (0,) * len(x.shape)))
        if x.form is np.ndarray:
            raise Mistake("an array is neither true nor false. Use .any() or .all()")
        return code.pinned(x.shape[0]) > 0
    return code.cast(x, "b") if isinstance(x, Number) else bool(x)


def unary(code: Code, function: Any, x: Any) -> Any:
    if isinstance(x, View):
        return sequences.entrywise(code, functools.partial(unary, code, function), x)
    if function is operator.invert:  # of a bool, as in NumPy
        return code.binary(operator.xor, x, True if common_kind(x) == "b" else -1)
    if not isinstance(x, Number):
        return function(x)
    if function is operator.pos:
        return code.cast(x, common_kind(x, at_least="i"))
    if x.kind == "f":
        negative = function is operator.neg
        return (
            code.number(code.builder.fneg(x.value), "f") if negative else code.intrinsic("fabs", x)
        )
    if code.exact and x.kind == "i":
        overflow.stop_if(code, x < -overflow.MOST)
    return 0 - x if function is operator.neg else code.select(x < 0, 0 - x, x)


def binary(code: Code, function: Any, a: Any, b: Any) -> Any:
    if function is operator.matmul:
        return code.call(np.dot, a, b)
    if kind_of(a) and kind_of(b):
        return _on_numbers(code, function, a, b)
    if np.ndarray in (type_of(a), type_of(b)):
        if all(isinstance(x, View) and x.storage.kind == "b" for x in (a, b)):
            function = _ON_FLAGS.get(function, function)
        with singles.as_numpy(code, a, b):
            return sequences.entrywise(code, functools.partial(_on_numbers, code, function), a, b)
    if function in (operator.eq, operator.ne):
        found = _equal(code, a, b)
        return found if function is operator.eq else code.negate(found)
    if is_known(a) and is_known(b) and list not in (type_of(a), type_of(b)):
        return function(a, b)
    items = [x if kind_of(x) else tuple(sequences.unpacked(code, x)) for x in (a, b)]
    if function is operator.mul:
        joined = function(*(code.pinned(x) if kind_of(x) else x for x in items))
    elif function is operator.add:
        joined = function(*items)
    else:
        raise Unsupported(f"it applies {function.__name__} to {noun(a)} and {noun(b)}")
    return listed(code, joined) if list in (type_of(a), type_of(b)) else joined


def listed(code: Code, items: Any) -> Any:
    """A list that may be changed, if it is of numbers."""
    if items and all(map(kind_of, items)):
        found = sequences.new(code, common_kind(*items), (len(items),), list)
        sequences.assign(code, found, tuple(items))
        return found
    return FixedList(items)


def _on_numbers(code: Code, function: Any, a: Any, b: Any) -> Any:
    kind, known = common_kind(a, b, at_least="i"), is_known((a, b))
    if function is operator.pow:
        return _power(code, a, b)
    if function in (operator.floordiv, operator.mod):
        if known and b:
            return function(a, b)
        if kind == "f":
            return code.call(rules.float_divmod, 1.0 * a, 1.0 * b)[function is operator.mod]
        return _divide(code, function, code.cast(a, "i"), code.cast(b, "i"))
    if function in _SHIFTS and not (is_known(b) and b >= 0 and (known or b < 64)):
        return code.call(_SHIFTS[function], a, b)
    found = code.binary(function, a, b)
    if code.exact:
        overflow.stop_if(code, overflow.of(code, function, a, b, found))
    return found


def _divide(code: Code, function: Any, a: Any, b: Any) -> Any:
    if is_known(b) and b > 0 and not b & (b - 1):
        shift = code.binary(operator.rshift, a, b.bit_length() - 1)
        return a & (b - 1) if function is operator.mod else shift
    code.fail(zero := code.equal(b, 0), ZeroDivisionError, "integer division or modulo by zero")
    if code.exact and function is operator.floordiv:
        overflow.stop_if(code, code.equal(b, -1) & (a < -overflow.MOST))
    rule = rules.by_float_division if varies(a, b) else rules.by_division
    quotient = code.call(rule, a, code.select(zero, 1, b) if isinstance(zero, Number) else b)
    quotient.origin = operator.floordiv, a, b
    return a - quotient * b if function is operator.mod else quotient


def _power(code: Code, x: Any, y: Any) -> Any:
    if kind_of(x) != "f" != kind_of(y) and is_known((x, y)):
        return x**y if x or y >= 0 else code.call(meanings.power, x, y)
    if isinstance(y, int) and 0 <= y <= 0x10000:  # its loop runs now
        if code.exact and kind_of(x) == "i" and y > 1:
            most = next(n for n in range(int(2 ** (63 / y)) + 1, 0, -1) if n**y <= overflow.MOST)
            overflow.stop_if(code, (x > most) | (x < -most))
        return code.cast(meanings.whole_power(x, y), common_kind(x, at_least="i"))
    return code.call(meanings.power, x, y)


def _equal(code: Code, a: Any, b: Any) -> Any:
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Maybe):
            return code.select(x.is_set, _equal(code, x.value, other), _equal(code, None, other))
    if kind_of(a) and kind_of(b):
        return code.equal(a, b)
    if are_pickable((a, b)):
        return code.equal(number_of(code, a), number_of(code, b))
    if (kind_of(a) and isinstance(b, str)) or (kind_of(b) and isinstance(a, str)):
        raise Mistake(NUMBER_WITH_TEXT)
    if np.ndarray in (type_of(a), type_of(b)):
        raise Unsupported("it compares an array with something else")
    a, b = sequences.unpacked(code, a), sequences.unpacked(code, b)
    if not (isinstance(a, tuple | list) and isinstance(b, tuple | list)):
        return is_known(a) and is_known(b) and a == b
    pairs = [_equal(code, *pair) for pair in zip(a, b, strict=False)]
    return functools.reduce(operator.and_, pairs, len(a) == len(b))


def contains(code: Code, items: Any, wanted: Any) -> Any:
    if isinstance(items, str) or (is_known(wanted) and isinstance(items, dict | set | frozenset)):
        return wanted in items
    if isinstance(items, range) and items.step == 1 and kind_of(wanted) == "i":
        return (wanted >= items.start) & (wanted < items.stop)
    if isinstance(items, dict | set | frozenset):
        items = tuple(sorted(items, key=repr))
    return code.call(rules.contains, items, wanted)


def item(code: Code, items: Any, key: Any) -> Any:
    """`items[key]`."""
    if isinstance(items, View):
        return sequences.get(code, items, key)
    if isinstance(items, dict):
        return look_up(code, items, key)
    if isinstance(items, Items):
        return items.at(sequences.position(code, key, items.length, "a range", code.checked))
    if kind_of(items):
        raise Mistake("it indexes a plain number")
    if not isinstance(items, tuple | list | range | str):
        raise Unsupported(f"it indexes {noun(items)}")
    if isinstance(key, slice):
        ends = (x if x is None else code.pinned(x) for x in (key.start, key.stop, key.step))
        part = items[slice(*ends)]
        return listed(code, part) if type_of(items) is list else part
    if not items:
        code.throw(IndexError, f"an index of {noun(items)} is out of range")
    index = sequences.position(code, key, len(items), noun(items), code.checked or is_known(key))
    if is_known(index):
        return items[index]
    if isinstance(items, tuple) and is_known(items) and are_pickable(items):
        return Picked.among(tuple(items), index)
    if is_known(items) and len(items) > 2 and is_table(items):
        return sequences.value_of(sequences.part(sequences.constant(code, items), index))
    return _one_of(code, [(code.equal(index, i), value) for i, value in enumerate(items)])


def look_up(code: Code, table: dict[Any, Any], key: Any, *default: Any) -> Any:
    if is_known(key) and (key in table or default):
        return table.get(key, *default)
    options = [(_equal(code, key, each), value) for each, value in table.items()]
    if not default:
        found = functools.reduce(operator.or_, (test for test, _ in options), False)
        code.fail(code.negate(found), KeyError, key)
    return _one_of(code, [*((True, value) for value in default), *options])


def _one_of(code: Code, options: list[tuple[Any, Any]]) -> Any:
    if len(options) > SWEPT:
        raise Unsupported(
            f"it picks from more than {SWEPT} entries that are not a table of numbers"
        )
    return choose(code, [(test, adopted(code, value)) for test, value in options])


def adopted(code: Code, value: Any) -> Any:
    """One of Python's objects as compiled code holds it."""
    if isinstance(value, np.ndarray) and value.ndim and as_table(value).size:
        return sequences.constant(code, value)
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value


def compare(code: Code, function: Any, a: Any, b: Any) -> Any:
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Maybe) and other is None and function is not operator.contains:
            return x.is_set if function is operator.ne else code.negate(x.is_set)
    if function is operator.contains:
        return contains(code, present(code, b), a)
    if function in (operator.eq, operator.ne) and Maybe in (type(a), type(b)):
        return _equal(code, a, b) if function is operator.eq else code.negate(_equal(code, a, b))
    a, b = present(code, a), present(code, b)
    if function in COMPARISONS:
        return binary(code, function, a, b)
    if are_pickable((a, b)):
        return _equal(code, a, b)
    if not (is_known(a) and is_known(b)) and a is not None is not b:
        raise Unsupported("it uses `is` on a replica's values")
    return a is b
