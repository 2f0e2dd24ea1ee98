"""`keeping`, compiled for one lane. A variable is recalled in the widest form it was kept in."""

from typing import Any, NamedTuple

from fastac.compiler import keeping
from fastac.compiler.lanes import operators, sequences
from fastac.compiler.lanes.places import number_of, numbered, options_of
from fastac.compiler.lanes.values import (
    FixedList,
    Maybe,
    Number,
    Unreachable,
    View,
    kind_of,
    noun,
)
from fastac.compiler.layout import Frame
from fastac.language.blame import Fault, Mistake
from fastac.language.compiled import Shelf
from fastac.language.parameters import LARGEST_COUNT

_KINDS = {"b": keeping.BOOL, "i": keeping.INT, "f": keeping.FLOAT}


class Form(NamedTuple):
    kind: Any = None
    """A number's kind, a tuple's class, or the set of parts that it may be. None if it is None."""
    items: tuple["Form", ...] = ()
    optional: bool = False

    @property
    def size(self) -> int:
        return 1 + sum(item.size for item in self.items)


def keep(code: Any, numbers: View, kinds: View, shelf: Shelf, values: tuple[Any, ...]) -> None:
    def put(name: str, at: Any, value: Any) -> Any:
        """Returns the next place."""
        if isinstance(value, Maybe):
            arms = lambda: put(name, at, value.value), lambda: put(name, at, None)
            return code.either(value.is_set, *arms)
        number, kind, items = 0, keeping.NONE, tuple[Any, ...]()
        if isinstance(value, Frame):
            number, kind = number_of(code, value), keeping.PART
        elif isinstance(value := _plain(code, value), tuple):
            number, kind, items = (
                keeping.class_number(type(value)),
                keeping.TUPLE + len(value),
                value,
            )
        elif value is not None:
            number, kind = value, _KINDS[str(kind_of(value))]
        if kind == keeping.INT:
            large = (number > LARGEST_COUNT) | (number < -LARGEST_COUNT)
            code.fail(large, Fault, keeping.too_large(name))
        sequences.assign(code, sequences.part(numbers, at), number)
        sequences.assign(code, sequences.part(kinds, at), kind)
        at += 1
        for item in items:
            at = put(name, at, item)
        return at

    forms = [_form(code, *pair) for pair in zip(shelf.names, values, strict=True)]
    before = code.build.kept.get(shelf.key, forms)
    code.build.kept[shelf.key] = widest = tuple(map(_wider, shelf.names, forms, before))
    if shelf.start + sum(form.size for form in widest) > shelf.end:
        raise keeping.too_many(shelf)
    at = shelf.start
    for name, value in zip(shelf.names, values, strict=True):
        at = put(name, at, value)


def recall(code: Any, numbers: View, kinds: View, shelf: Shelf) -> tuple[Any, ...]:
    def get(at: Any, form: Form) -> tuple[Any, Any]:
        """With the next place."""
        if form.kind is None:
            return None, at + 1
        if form.optional:
            is_none = code.equal(sequences.value_of(sequences.part(kinds, at)), keeping.NONE)
            arms = lambda: (None, at + 1), lambda: get(at, form._replace(optional=False))
            return code.either(is_none, *arms)
        if isinstance(form.kind, type):
            items, at = several(at + 1, form.items)
            return getattr(form.kind, "_make", tuple)(items), at
        number = sequences.value_of(sequences.part(numbers, at))
        if isinstance(form.kind, frozenset):
            return numbered(code, form.kind, code.cast(number, "i")), at + 1
        return code.cast(number, form.kind), at + 1

    def several(at: Any, forms: tuple[Form, ...]) -> tuple[tuple[Any, ...], Any]:
        found = []
        for form in forms:
            value, at = get(at, form)
            found.append(value)
        return tuple(found), at

    code.build.recalled.add((shelf.key, forms := code.build.kept.get(shelf.key)))
    if forms is None:  # nothing has been kept there, so far
        code.builder.unreachable()
        raise Unreachable
    return several(shelf.start, forms)[0]


def _plain(code: Any, value: Any) -> Any:
    if isinstance(value, View) and value.form in (tuple, list):
        return tuple(sequences.unpacked(code, value))
    value = value if isinstance(value, Number) else operators.adopted(code, value)
    return tuple(value) if isinstance(value, FixedList) else value


def _form(code: Any, name: str, value: Any) -> Form:
    if isinstance(value, Maybe):
        return _form(code, name, value.value)._replace(optional=True)
    if value is None:
        return Form(optional=True)
    if isinstance(value, Frame):
        return Form(options_of(value))
    if isinstance(value := _plain(code, value), tuple):
        return Form(type(value), tuple(_form(code, name, item) for item in value))
    if kind_of(value) not in _KINDS:
        raise keeping.unfit(name, noun(value))
    return Form(kind_of(value))


def _wider(name: str, a: Form, b: Form) -> Form:
    optional = a.optional or b.optional
    if a.kind is None or b.kind is None:
        return (b if a.kind is None else a)._replace(optional=True)
    if a.kind in _KINDS and b.kind in _KINDS:
        return Form(max(a.kind, b.kind, key=_KINDS.__getitem__), (), optional)
    if isinstance(a.kind, frozenset) and isinstance(b.kind, frozenset):
        if len(parts := a.kind | b.kind) == 1 or all(part.pickable for part in parts):
            return Form(parts, (), optional)
    elif a.kind is b.kind and len(a.items) == len(b.items):
        items = tuple(_wider(name, *pair) for pair in zip(a.items, b.items, strict=True))
        return Form(a.kind, items, optional)
    raise Mistake(f"{name} is not always the same kind of thing here")
