"""Bringing together rows that went different ways, and loops that do so after every turn.

Without that, a loop of n tosses would have 2^n outcomes, where its count of heads has n + 1.
"""

from collections.abc import Callable, Hashable, Sequence
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from fastac.compiler.rewriting import plain
from fastac.engine.following.continuous import Interval, Linear, Unknown
from fastac.engine.following.many import Many, is_number, spread, varying
from fastac.engine.following.walk import MOST_ROWS, Crowded, Impasse, Rows, Walk, distinct

MOST_TURNS = 10_000
_EMPTY = "empty"


class Unmergeable(BaseException):
    """A value whose contents cannot be written down and put back."""


class Packed(NamedTuple):
    """Values as their numbers, and a form that holds all else about them."""

    form: Hashable
    numbers: list[Any]


class Same:
    """Something that is never changed, in a form."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        return type(other) is Same and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


class Variables:
    """All that can be changed and that some roots reach. It is put back in place, so that
    whatever else holds one of these objects sees the change."""

    def __init__(self, roots: Any, is_constant: Callable[[Any], bool]) -> None:
        self._is_constant = is_constant
        self._known: list[Any] = []
        self._pack(roots, self._known, True)

    def save(self, result: Any = None) -> Packed:
        return self._pack(result, [*self._known], False)

    def _pack(self, value: Any, objects: list[Any], at_first: bool) -> Packed:
        numbers: list[Any] = []
        places = {id(each): place for place, each in enumerate(objects)}

        def form(x: Any) -> Any:
            x = plain(x) if isinstance(x, np.generic) else x
            if is_number(x):
                numbers.append(x)
                return None
            if type(x) is Linear:
                return Linear, x.what, x.noisy, form((x.constant, *x.slopes.items()))
            if type(x) in (Unknown, str, int):
                return (Unknown, x.what, x.kind) if type(x) is Unknown else (type(x), x)
            if self._is_constant(x):
                return Same(x)
            if isinstance(x, tuple):
                return tuple, type(x), *map(form, x)
            if id(x) not in places:
                if not (at_first or _can_be_made(x)):
                    raise Unmergeable
                places[id(x)] = len(objects)
                objects.append(x)
            return places[id(x)]

        result, contents = form(value), []
        for each in objects:  # which grows
            outline, items = _contents(each)
            contents.append((outline, *map(form, items)))
        return Packed((result, *contents), numbers)

    def load(self, packed: Any, walk: Walk) -> Any:
        """Put everything back, and return the result that was saved."""
        (result, *contents), numbers = packed.form, iter(packed.numbers)
        objects = self._known + [_made(each[0], walk) for each in contents[len(self._known) :]]

        def value(form: Any) -> Any:
            if form is None:
                return next(numbers)
            if type(form) is not tuple:
                return form.value if type(form) is Same else objects[form]
            kind, first, *rest = form
            if kind is tuple:
                return getattr(first, "_make", tuple)([*map(value, rest)])
            if kind is Linear:
                constant, *slopes = value(rest[1])
                return Linear(first, constant, dict(slopes), rest[0])
            return kind(first, *rest)

        found = value(result)
        for each, (outline, *items) in zip(objects, contents, strict=True):
            _fill(each, outline, [*map(value, items)])
        return found


def _can_be_made(x: Any) -> bool:
    return type(x) in (list, dict, Interval) or (isinstance(x, np.ndarray) and x.base is None)


def _contents(x: Any) -> tuple[Any, Sequence[Any]]:
    kind = type(x)
    if kind is CellType:
        try:
            return kind, [x.cell_contents]
        except ValueError:
            return _EMPTY, []
    if kind is FunctionType:
        return kind, [*(x.__closure__ or ()), *(x.__defaults__ or ())]
    if kind is MethodType:
        return kind, [x.__self__]
    if kind is Interval:
        return kind, [x.low, x.high]
    if kind in (list, dict):
        return kind, x if kind is list else [*x.items()]
    if isinstance(x, np.ndarray):
        is_loose = x.dtype == object
        return (kind, x.shape, x.dtype, is_loose or x.tobytes()), [*x.flat] if is_loose else []
    raise Unmergeable


def _made(outline: Any, walk: Walk) -> Any:
    if type(outline) is tuple:
        return outline[0](*outline[1:3])
    return Interval(walk) if outline is Interval else outline()


def _fill(x: Any, outline: Any, items: list[Any]) -> None:
    if outline is CellType:
        x.cell_contents = items[0]
    elif outline is _EMPTY:
        del x.cell_contents
    elif outline is Interval:
        x.low, x.high = items
    elif outline is list:
        x[:] = items
    elif outline is dict:
        x.clear()
        x.update(items)
    elif type(outline) is tuple:
        x.flat[:] = items if x.dtype == object else np.frombuffer(outline[3], x.dtype)


def joined(entry: Rows, paths: Sequence[tuple[Rows, Packed]], merge: bool) -> list[Any]:
    """Paths that began at `entry`, with those of one form as one. It leaves the walk anywhere."""
    by_form: dict[Hashable, list[tuple[Rows, Packed]]] = {}
    for path in paths:
        by_form.setdefault(path[1].form, []).append(path)
    return [_join(entry, alike, merge) for alike in by_form.values()]


def _join(entry: Rows, paths: list[tuple[Rows, Packed]], merge: bool) -> tuple[Rows, Packed]:
    walk, (only, (form, numbers)) = entry.walk, paths[0]
    if len(paths) == 1 and not (merge and len(only) > 1 and only is not entry):
        return paths[0]
    if sum(len(rows) for rows, _ in paths) > MOST_ROWS:
        raise Crowded
    # A number that all have in common, and had before they parted, stays as it is.
    pieces: dict[int, list[Any]] = {
        place: []
        for place, each in enumerate(zip(*(packed.numbers for _, packed in paths), strict=True))
        if not _is_common(each, entry)
    }
    for walk.rows, packed in paths:
        for place, piece in pieces.items():
            piece.append(spread(walk, packed.numbers[place]))
    index = np.concatenate([rows.within(entry) for rows, _ in paths])
    chance = np.concatenate([rows.chance for rows, _ in paths])
    columns = [*map(np.concatenate, pieces.values())]
    if merge and np.bincount(index).max() > 1:
        kept, kinds = distinct([index, *columns])
        index, chance, columns = index[kept], np.bincount(kinds, chance), [c[kept] for c in columns]
    walk.rows, numbers = Rows(walk, chance, entry, index), [*numbers]
    for place, column in zip(pieces, columns, strict=True):
        numbers[place] = varying(walk, column)
    return walk.rows, Packed(form, numbers)


def _is_common(each: Sequence[Any], entry: Rows) -> bool:
    first = each[0]
    if type(first) is not Many:
        return all(type(x) is type(first) and x == first for x in each)
    rows: Rows | None = entry
    while rows is not None and rows is not first.rows:
        rows = rows.parent
    return rows is not None and all(x is first for x in each)


def repeat(walk: Walk, variables: Variables, turn: Callable[[], Any], endless: bool) -> Any:
    """Call `turn`, which changes nothing outside `variables`, until it returns something but None.

    If the loop may be `endless`, the rows that are negligible and still in it are cut.
    """

    def one_turn(before: Packed) -> tuple[bool, Packed]:
        variables.load(before, walk)
        result = turn()
        return result is None, variables.save(result)

    def run() -> Any:
        entry, start, losses = walk.rows, variables.save(), len(walk.losses)
        going, done = [(entry, start)], []
        try:
            for _ in range(MOST_TURNS):
                found = []
                for walk.rows, packed in going:
                    if not (endless and packed is not start) or walk.prune():
                        found += walk.paths(lambda: one_turn(packed))  # noqa: B023
                done += [(rows, after) for rows, (goes_on, after) in found if not goes_on]
                going = joined(entry, [(r, after) for r, (on, after) in found if on], True)
                if not going:
                    break
        except Unmergeable:
            del walk.losses[losses:]
            walk.rows = entry
            return variables.load(start, walk)
        for walk.rows, _ in going:
            walk.lose(walk.rows.chance, Impasse(f"a loop of over {MOST_TURNS:,} turns"))
        return walk.branch(joined(entry, done, True))

    if (packed := walk.once(run)) is not None:
        return variables.load(packed, walk)
    return plainly(turn)


def plainly(turn: Callable[[], Any]) -> Any:
    for _ in range(MOST_TURNS):
        if (result := turn()) is not None:
            return result
    raise Impasse(f"a loop of over {MOST_TURNS:,} turns")
