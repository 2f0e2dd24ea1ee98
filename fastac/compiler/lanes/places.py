"""Where paths meet, each variable gets a place that can hold what any of them brings."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import MethodType
from typing import Any

from fastac.compiler.lanes import sequences
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.storage import Local, Storage
from fastac.compiler.lanes.values import (
    TYPES,
    FixedList,
    Maybe,
    Offset,
    Picked,
    Unsupported,
    View,
    are_pickable,
    common_kind,
    is_known,
    kind_of,
    noun,
    varies,
)
from fastac.compiler.layout import SWEPT, Frame

UNSET = type("Unset", (), {})()
MASK = "the mask"
"""The key under which a set of variables has the lanes that it is for."""
SURE = "whether the mask is sure to have a lane"
RESULT = "what the function returns"


@dataclass(frozen=True, eq=False)
class Spoilt:
    """A variable that no place can hold. That matters only if it is read."""

    error: Exception


def same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, int | float | str):
        return repr(a) == repr(b)
    return a is b or (isinstance(a, MethodType) and a == b)


class Place:
    """This one holds a value that is the same on every path."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def fits(self, value: Any) -> bool:
        return same(value, self.value) or isinstance(self.value, Spoilt)

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        pass

    def load(self, lanes: Any) -> Any:
        return self.value

    def arrays(self, value: Any) -> Iterator[tuple[Storage, Storage]]:
        """Each array in a value that fits: where it is, and where it will be once it is loaded."""
        if isinstance(value, View) and not isinstance(getattr(self, "value", None), Spoilt):
            yield value.storage, value.storage
        inside = value if isinstance(value, tuple) else ()
        for item in [value.value] if isinstance(value, Maybe) else inside:
            yield from self.arrays(item)


class _Numbers(Place):
    def __init__(self, code: Code, kind: str, varying: bool) -> None:
        self.code, self.kind, self.varying = code, kind, varying
        self.room = code.stack(code.type(kind, varying))

    def fits(self, value: Any) -> bool:
        narrow = kind_of(value) in [*TYPES][: [*TYPES].index(self.kind) + 1]
        return narrow and (self.varying or not varies(value))

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        value = self.code.select(lanes, value, self.load(lanes)) if keep_others else value
        self.code.builder.store(self.code.emit(value, self.kind, self.varying), self.room)

    def load(self, lanes: Any) -> Any:
        return self.code.number(self.code.builder.load(self.room), self.kind)


def options_of(*parts: Frame) -> frozenset[Frame]:
    return frozenset(each for part in parts for each in getattr(part, "options", [part]))


def number_of(code: Code, part: Frame) -> Any:
    numbers = code.build.layout.numbers
    if not isinstance(part, Picked):
        return numbers[part]
    return sequences.nth(code, [numbers[each] for each in part.options], part.index)


def numbered(code: Code, options: frozenset[Frame], number: Any) -> Frame:
    """The one of these that has this number."""
    known = {code.build.layout.numbers[each]: each for each in options}
    low = min(known)
    spread = tuple(known.get(i, known[low]) for i in range(low, max(known) + 1))
    return Picked.among(spread, number - low)


class _Picks(Place):
    def __init__(self, code: Code, parts: list[Frame], varying: bool) -> None:
        self.code, self.options = code, options_of(*parts)
        self.number = _Numbers(code, "i", varying)
        with code.at_start():  # cheap code runs even for no lane, and must find it in range
            self.number.store(
                min(map(code.build.layout.numbers.__getitem__, self.options)), 0, False
            )

    def fits(self, value: Any) -> bool:
        is_among = isinstance(value, Frame) and options_of(value) <= self.options
        return is_among and self.number.fits(getattr(value, "index", 0))

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        self.number.store(number_of(self.code, value), lanes, keep_others)

    def load(self, lanes: Any) -> Any:
        return numbered(self.code, self.options, self.number.load(lanes))


class _Tuples(Place):
    def __init__(self, code: Code, kind: Any, places: list[Place]) -> None:
        self.code, self.make, self.places = code, getattr(kind, "_make", tuple), places

    def fits(self, value: Any) -> bool:
        if not isinstance(items := _plain(self.code, value), tuple):
            return False
        pairs = zip(self.places, items, strict=False)
        return len(items) == len(self.places) and all(p.fits(item) for p, item in pairs)

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        for place, item in zip(self.places, _plain(self.code, value), strict=True):
            place.store(item, lanes, keep_others)

    def load(self, lanes: Any) -> Any:
        return self.make([place.load(lanes) for place in self.places])

    def arrays(self, value: Any) -> Iterator[tuple[Storage, Storage]]:
        for place, item in zip(
            self.places, value if isinstance(value, tuple) else (), strict=False
        ):
            yield from place.arrays(item)


class _Maybes(Place):
    def __init__(self, inner: Callable[[Any], Place], values: list[Any], missing: Any) -> None:
        self.missing = missing
        flags, found = zip(*map(self._split, values), strict=True)
        self.flag = inner(flags)
        self.inner = inner([value for value in found if value is not missing] or [missing])

    def _split(self, value: Any) -> tuple[Any, Any]:
        if _lacks(value, self.missing):
            return (value.is_set, value.value) if isinstance(value, Maybe) else (False, value)
        return True, value

    def fits(self, value: Any) -> bool:
        is_set, inner = self._split(value)
        return self.flag.fits(is_set) and (inner is self.missing or self.inner.fits(inner))

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        is_set, inner = self._split(value)
        self.flag.store(is_set, lanes, keep_others)
        if inner is not self.missing:
            self.inner.store(inner, lanes, keep_others)

    def load(self, lanes: Any) -> Any:
        return Maybe(self.flag.load(lanes), self.inner.load(lanes), self.missing)

    def arrays(self, value: Any) -> Iterator[tuple[Storage, Storage]]:
        return self.inner.arrays(self._split(value)[1])


def _lacks(value: Any, missing: Any) -> bool:
    return value is missing or (isinstance(value, Maybe) and value.missing is missing)


class _Windows(Place):
    """Views of one table or Array that differ only in where they start."""

    def __init__(self, code: Code, view: View, varying: bool) -> None:
        self.view, self.start = view, _Numbers(code, "i", varying)
        with code.at_start():  # cheap code runs even for no lane, and must find it in range
            self.start.store(0, True, False)

    def fits(self, value: Any) -> bool:
        alike = isinstance(value, View) and _outline(value) == _outline(self.view)
        return alike and self.start.fits(value.offset.moving)

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        self.start.store(value.offset.total, lanes, keep_others)

    def load(self, lanes: Any) -> Any:
        return dataclasses.replace(self.view, offset=Offset(0, self.start.load(lanes)))


def _outline(view: View) -> Any:
    return view.storage, view.shape, view.strides


class _Copies(Place):
    """Different arrays. Each is copied twice, since one may be the last copy that was loaded."""

    def __init__(self, code: Code, like: View) -> None:
        self.code, self.outline = code, _kind_and_shape(code, like)
        self.between, self.copy = (sequences.new(code, *self.outline) for _ in range(2))

    def fits(self, value: Any) -> bool:
        return isinstance(value, View) and _kind_and_shape(self.code, value) == self.outline

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        sequences.assign(self.code, self.between, value, lanes)

    def load(self, lanes: Any) -> Any:
        storage = self.copy.storage
        aliases, storage.aliases = storage.aliases, set()  # to them, this is no change
        sequences.assign(self.code, self.copy, self.between, lanes)
        storage.aliases = aliases
        return self.copy

    def arrays(self, value: Any) -> Iterator[tuple[Storage, Storage]]:
        if isinstance(value, View):
            yield value.storage, self.copy.storage


def _kind_and_shape(code: Code, view: View) -> Any:
    """What a copy would be like. None if it is too much to copy."""
    try:
        shape = sequences.shape_of(code, view)
    except Unsupported:
        return None
    small = isinstance(view.storage, Local) or math.prod(shape) <= 4 * SWEPT
    return (view.storage.kind, shape, view.form) if small else None


def alias(one: Storage, other: Storage) -> None:
    one.aliases.add(other)
    other.aliases.add(one)


def _plain(code: Code, value: Any) -> Any:
    if isinstance(value, list):  # a global
        return FixedList(value)
    return sequences.unpacked(code, value) if getattr(value, "form", None) is tuple else value


Keep = Callable[[Any], bool]


def always(value: Any) -> bool:
    return True


def _needs_no_path(value: Any) -> bool:
    """Whether it can be named even on a path that has not worked it out."""
    is_local = isinstance(value, View) and isinstance(value.storage, Local)
    return is_known((value.offset, value.shape) if is_local else value)


def place_for(
    code: Code, values: list[Any], *, keep: Keep = always, varying: bool = False
) -> Place:
    """For these values of one variable. With `varying`, lanes will bring different ones.

    If they are all the same, they need no place where `keep` says so.
    """
    first = values[0]
    if all(same(value, first) for value in values) and keep(first):
        return Place(first)

    def inner(items: Any, keep: Keep = keep) -> Place:
        return place_for(code, [*items], keep=keep, varying=varying)

    for spoilt in (value for value in values if isinstance(value, Spoilt)):
        return Place(spoilt)
    for missing in (UNSET, None):
        if all(value is missing for value in values):
            return Place(missing)
        if any(_lacks(value, missing) for value in values):
            partly = functools.partial(inner, keep=lambda x: keep(x) and _needs_no_path(x))
            return _Maybes(partly, values, missing)
    if all(kind_of(value) in TYPES for value in values):
        return _Numbers(code, common_kind(*values), varying or varies(*values))
    if are_pickable(values) and (len({*values}) > 1 or not is_known(first)):
        return _Picks(code, values, varying or varies(*(getattr(x, "index", 0) for x in values)))
    if all(isinstance(value, View) for value in values):
        if not isinstance(first.storage, Local) and len({*map(_outline, values)}) == 1:
            wide = varying or varies(*(view.offset.moving for view in values))
            return _Windows(code, first, wide)
        if len(outlines := {_kind_and_shape(code, view) for view in values}) == 1 and any(outlines):
            return _Copies(code, first)
    values = [_plain(code, value) for value in values]
    if all(isinstance(value, tuple) and len(value) == len(values[0]) for value in values):
        return _Tuples(code, type(values[0]), [*map(inner, zip(*values, strict=True))])
    if all(same(value, first) for value in values) and is_known(first):
        return Place(first)
    kinds = " or ".join(dict.fromkeys(map(noun, values)))
    if " or " in kinds or not all(isinstance(value, tuple | View) for value in values):
        return Place(Spoilt(Unsupported(f"it picks {kinds} while it runs")))
    return Place(Spoilt(Unsupported(f"it has {kinds} whose length or type is not always the same")))


def choose(code: Code, options: list[tuple[Any, Any]]) -> Any:
    """The value of the last (test, value) whose test holds; the first needs no test."""
    tests, values = zip(*options, strict=True)
    if len(values) == 2 and all(map(kind_of, values)):
        return code.select(tests[1], values[1], values[0])
    place = place_for(code, [*values], varying=varies(*tests))
    for i, (test, value) in enumerate(options):
        place.store(value, test if i else True, keep_others=i > 0)
        for source, copy in place.arrays(value):
            for other in {source, *source.aliases} - {copy} if source is not copy else ():
                alias(copy, other)
    return usable(code, place.load(code.mask))


def usable(code: Code, value: Any) -> Any:
    """A variable's value, for reading. It may yet be None for some lanes."""
    if _lacks(value, UNSET):
        unset = value is UNSET or code.negate(value.is_set)
        code.fail(unset, UnboundLocalError, "it reads a variable that has no value yet")
        value = 0 if value is UNSET else value.value
    for item in (
        value if isinstance(value, tuple) else [value.value if isinstance(value, Maybe) else value]
    ):
        if isinstance(item, tuple | Maybe):
            usable(code, item)
        elif isinstance(item, Spoilt):
            raise item.error
    return value


def present(code: Code, value: Any, message: str = "it uses None as a value") -> Any:
    if not isinstance(value, Maybe):
        return value
    code.fail(code.negate(value.is_set), TypeError, message)
    return value.value
