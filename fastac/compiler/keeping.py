"""How a waiting process's variables lie in a replica's state, as the Python back end puts them.

Each entry is a number and its kind. A tuple's items follow its own entry, and a list is kept as a
tuple. Every number is a float, so it has the same bits where compiled code has made a float of what
Python has as an int; only its kind then differs.
"""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

from fastac.compiler.rewriting import plain
from fastac.kernels.primitives import Floats, Integers
from fastac.language.blame import Fault, Mistake
from fastac.language.compiled import Shelf
from fastac.language.parameters import LARGEST_COUNT

NONE, BOOL, INT, FLOAT, PART, TUPLE = range(6)
"""A tuple's kind is TUPLE and its length, and its number says which class it has."""
_NUMBERS = {BOOL: bool, INT: int, FLOAT: float}


def class_number(cls: Any) -> int:
    is_named = hasattr(cls, "_fields")
    return zlib.crc32(repr((cls.__qualname__, cls._fields)).encode()) if is_named else 0


def unfit(name: str, what: str) -> Mistake:
    return Mistake(
        f"{name} is {what}. While it waits, a process can keep only numbers, None, tuples or "
        "lists of them, and parts of its model. Keep an index in place of a row or a name"
    )


def too_many(shelf: Shelf) -> Mistake:
    return Mistake(
        f"its variables need more than the {shelf.end - shelf.start} places that it has to keep "
        "them in. Give it more, as in @fastac.process(room=40)"
    )


def too_large(name: str) -> str:
    return f"{name} is an int above 2**53, which a process cannot keep while it waits"


def keep(
    numbers: Floats, kinds: Integers, shelf: Shelf, values: Any, part: Callable[[Any], int | None]
) -> None:
    def entries(name: str, value: Any) -> Iterator[tuple[float, int]]:
        if value is None:
            yield 0, NONE
        elif isinstance(value, tuple | list):
            yield class_number(type(value)), TUPLE + len(value)
            yield from (entry for item in value for entry in entries(name, item))
        elif isinstance(value := plain(value), int | float):
            kind = next(kind for kind, cls in _NUMBERS.items() if isinstance(value, cls))
            if kind == INT and abs(value) > LARGEST_COUNT:
                raise Fault(too_large(name))
            yield value, kind
        elif (number := part(value)) is not None:
            yield number, PART
        else:
            raise unfit(name, f"of type {type(value).__name__}")

    found = [entry for pair in zip(shelf.names, values, strict=True) for entry in entries(*pair)]
    if shelf.start + len(found) > shelf.end:
        raise too_many(shelf)
    for at, entry in enumerate(found, shelf.start):
        numbers[at], kinds[at] = entry


def recall(numbers: Floats, kinds: Integers, shelf: Shelf, part: Callable[[int], Any]) -> Any:
    entries = zip(numbers[shelf.start :].tolist(), kinds[shelf.start :].tolist(), strict=True)

    def value() -> Any:
        number, kind = next(entries)
        if kind >= TUPLE:
            items = [value() for _ in range(kind - TUPLE)]
            return _named_tuple(number)._make(items) if number else tuple(items)
        return (
            None if kind == NONE else part(int(number)) if kind == PART else _NUMBERS[kind](number)
        )

    return tuple(value() for _ in shelf.names)


def _named_tuple(number: float) -> Any:
    """The newest class of this number: the checkpoint may be from another process."""
    waiting: list[type] = tuple.__subclasses__()
    while class_number(cls := waiting.pop()) != number:
        waiting += cls.__subclasses__()
    return cls
