"""Where paths meet, each variable gets a place that can hold what any of them brings."""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any

from fastac.compiler.lanes import arrays
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.storage import Local, Own
from fastac.compiler.lanes.values import (
    TYPES,
    Maybe,
    Offset,
    Unsupported,
    View,
    common_kind,
    is_known,
    kind_of,
    noun,
    varies,
)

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


def _lacks(value: Any, missing: Any) -> bool:
    return value is missing or (isinstance(value, Maybe) and value.missing is missing)


class _Windows(Place):
    """Views of one table or Array that differ only in where they start."""

    def __init__(self, view: View, start: Place) -> None:
        self.view, self.start = view, start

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

    def __init__(self, code: Code, name: Any, views: list[View]) -> None:
        self.code, self.name = code, name
        kind, shape, form = views[0].storage.kind, views[0].shape, views[0].form
        self.between, self.copy = (arrays.new(code, kind, shape, form) for _ in range(2))
        self.shared = [view.storage for view in views if self._is_shared(view)]

    def _is_shared(self, view: View) -> bool:
        storage, (scope, key) = view.storage, self.name
        if not isinstance(storage, Local) or storage.size != math.prod(view.shape):
            return True
        others = [n for n in storage.names if n != self.name and (n[0], key) != (scope, RESULT)]
        return bool(others) or storage.frozen

    def fits(self, value: Any) -> bool:
        alike = isinstance(value, View) and _is_like(value, self.copy)
        return alike and (bool(self.shared) or not self._is_shared(value))

    def store(self, value: Any, lanes: Any, keep_others: bool) -> None:
        arrays.assign(self.code, self.between, value, lanes)

    def load(self, lanes: Any) -> Any:
        arrays.assign(self.code, self.copy, self.between, lanes)
        storage = self.copy.storage
        storage.names, storage.frozen = {self.name}, bool(self.shared)
        storage.sources = {s: s.writes for s in self.shared if isinstance(s, Local)}
        return self.copy


def _is_like(a: View, b: View) -> bool:
    changes = isinstance(a.storage, Own) and not isinstance(a.storage, Local)
    return not changes and (a.storage.kind, a.shape, a.form) == (b.storage.kind, b.shape, b.form)


def _plain(code: Code, value: Any) -> Any:
    return arrays.unpacked(code, value) if getattr(value, "form", None) is tuple else value


Keep = Callable[[Any], bool]


def _always(value: Any) -> bool:
    return True


def _cannot_change(value: Any) -> bool:
    """A loop is likely to change a number, and to give one a place at once saves a second try."""
    return not (kind_of(value) or isinstance(value, tuple))


def _is_everywhere(old: Any, value: Any) -> bool:
    """Whether a value exists even on a path that has not worked it out."""
    return value is old or is_known(value)


def place_for(
    code: Code, name: Any, values: list[Any], *, keep: Keep = _always, varying: bool = False
) -> Place:
    """For these values of one variable. With `varying`, lanes will bring different ones.

    If they are all the same, they need no place where `keep` says so.
    """
    first = values[0]
    if all(same(value, first) for value in values) and keep(first):
        return Place(first)

    def inner(items: Any) -> Place:
        return place_for(code, name, [*items], keep=keep, varying=varying)

    for spoilt in (value for value in values if isinstance(value, Spoilt)):
        return Place(spoilt)
    for missing in (UNSET, None):
        if any(_lacks(value, missing) for value in values):
            return (
                Place(missing)
                if all(v is missing for v in values)
                else _Maybes(inner, values, missing)
            )
    if all(kind_of(value) in TYPES for value in values):
        return _Numbers(code, common_kind(*values), varying or varies(*values))
    if all(isinstance(value, View) for value in values):
        if not isinstance(first.storage, Local) and len({*map(_outline, values)}) == 1:
            wide = varying or varies(*(view.offset.moving for view in values))
            return _Windows(first, _Numbers(code, "i", wide))
        if all(_is_like(view, first) for view in values) and is_known(first.shape):
            return _Copies(code, name, values)
    values = [_plain(code, value) for value in values]
    if all(isinstance(value, tuple) and len(value) == len(values[0]) for value in values):
        return _Tuples(code, type(values[0]), [*map(inner, zip(*values, strict=True))])
    if all(same(value, first) for value in values) and is_known(first):
        return Place(first)
    kinds = " or ".join(dict.fromkeys(map(noun, values)))
    return Place(Spoilt(Unsupported(f"it has a value that may be one of several ({kinds})")))


def choose(code: Code, options: list[tuple[Any, Any]]) -> Any:
    """The value of the last (test, value) whose test holds; the first needs no test."""
    tests, values = zip(*options, strict=True)
    if len(values) == 2 and all(map(kind_of, values)):
        return code.select(tests[1], values[1], values[0])
    place = place_for(code, (None, None), [*values], varying=varies(*tests))
    for i, (test, value) in enumerate(options):
        place.store(value, code.mask & test, keep_others=i > 0)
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


class Meeting:
    """Places for several versions of a set of variables. None is a path that brings no lanes.

    A version lacks the variables that are as in `base`. `changing` ones get a place regardless.
    """

    def __init__(
        self,
        code: Code,
        scope: Any,
        versions: list[dict[Any, Any] | None],
        base: dict[Any, Any],
        changing: Any = (),
        varying: bool = False,
    ) -> None:
        self.base, self.places = base, dict[Any, Place]()
        present = [version for version in versions if version is not None]
        for key in dict.fromkeys(key for version in present for key in version):
            old = base.get(key, UNSET)
            values = [version.get(key, old) for version in present]
            keep: Keep = _cannot_change if key in changing else _always
            if len(present) < len(versions):
                values += [False] * _is_flag(key)
                keep = functools.partial(_is_everywhere, old)
            self.places[key] = place_for(code, (scope, key), values, keep=keep, varying=varying)

    def misfits(self, version: dict[Any, Any]) -> dict[Any, Any]:
        """The variables of another version that have no place, or too narrow a one."""
        values = {key: self._value(version, key) for key in version.keys() | self.places.keys()}
        return {
            k: x for k, x in values.items() if k not in self.places or not self.places[k].fits(x)
        }

    def _value(self, version: dict[Any, Any], key: Any) -> Any:
        return version.get(key, self.base.get(key, UNSET))

    def store(self, version: dict[Any, Any] | None, keep_others: bool = False) -> None:
        for key, place in self.places.items():
            if version is not None:
                place.store(self._value(version, key), version[MASK], keep_others)
            elif _is_flag(key):
                place.store(False, True, False)

    def load(self) -> dict[Any, Any]:
        lanes = self.places[MASK].load(True)
        found = {key: place.load(lanes) for key, place in self.places.items() if key != MASK}
        return found | {MASK: lanes}


def _is_flag(key: Any) -> bool:
    return key in (MASK, SURE)
