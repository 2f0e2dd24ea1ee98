"""Named, checked parameters: what `--set` changes and `fastac list` shows."""

import copy
import dataclasses
import functools
import math
import numbers
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

import numpy as np

from fastac.errors import InputError, unknown
from fastac.language.blame import blaming

Reader = Callable[[Any], Any]
"""Turns what a user typed or passed into a value, or raises ValueError("must be ...")."""

LARGEST_COUNT = 2**53
"""Counts are held in float64, which is exact up to here."""


def real(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Reader:
    """Finite numbers in [low, high], or in (low, high] with `above`."""

    def read(given: Any) -> float:
        try:
            value = float(given)
        except (TypeError, ValueError):
            raise ValueError("must be a number") from None
        except OverflowError:
            value = math.inf
        if not math.isfinite(value):
            raise ValueError("must be a finite number")
        if value < low or (above and value == low):
            raise ValueError(f"must be {'above' if above else 'at least'} {low:g}")
        if value > high:
            raise ValueError(f"must be at most {high:g}")
        return value

    return read


def count(low: int = 0, high: int = LARGEST_COUNT) -> Reader:
    """Whole numbers in [low, high], typed as 10000000, 10_000_000 or 1e7."""

    def read(given: Any) -> int:
        try:
            value = Decimal(str(given))
        except InvalidOperation:
            raise ValueError("must be a whole number") from None
        if not value.is_finite() or value != value.to_integral_value():
            raise ValueError("must be a whole number")
        if not low <= value <= high:
            raise ValueError(f"must be at least {low:,}" if value < low else f"is above {high:,}")
        return int(value)

    return read


def flag(given: Any) -> bool:
    """true or false, yes or no, 1 or 0."""
    word = str(given).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "1")


def choice(*names: str) -> Reader:
    """One of a few words."""

    def read(given: Any) -> str:
        if given not in names:
            raise ValueError(f"must be one of {', '.join(names)}")
        return str(given)

    return read


def reals(given: Any) -> tuple[float, ...]:
    """One number or several, typed with commas between them."""
    if isinstance(given, str):
        given = given.strip("()[] ").rstrip(",").split(",")
    return tuple(map(real(), given if hasattr(given, "__len__") else [given]))


def checked(name: str, read: Reader, given: Any) -> Any:
    """Read one value, naming it if it is wrong."""
    try:
        return read(given)
    except ValueError as error:
        shown = getattr(given, "__name__", given)
        if type(shown).__repr__ is object.__repr__ and type(shown).__str__ is object.__str__:
            shown = f"a {type(given).__name__}"
        raise InputError(f"{name} = {shown}: {error}.") from None


def parameter(default: Any, meaning: str, read: Reader | None = None) -> Any:
    """Declare a parameter with a description, which `fastac list` shows.

    Write `capacity: int = fastac.parameter(20, "the most items in stock")` in the class. With no
    description, `capacity: int = 20` is enough.

    - `default`: its value unless it is set. `None` leaves the class to work one out.
    - `meaning`: a few words on it.
    - `read`: a function that turns what was typed or passed into the value, and raises
      `ValueError("must be ...")` if it cannot. By default the annotation decides.
    """
    return dataclasses.field(default=default, metadata={"meaning": meaning, "read": read})


def _several(given: Any) -> Any:
    """Numbers typed with commas between them, as ints if they are typed so."""
    if not isinstance(given, str):
        return given
    values = reals(given)
    return values if set(given) & set(".eE") else tuple(map(int, values))


_BY_TYPE: dict[str, Reader] = {
    **{"bool": flag, "int": count(-LARGEST_COUNT), "float": real()},
    **dict.fromkeys(("tuple", "list", "ndarray", "np.ndarray"), _several),
}


def _reader(field: dataclasses.Field[Any]) -> Reader:
    """A field without a reader of its own takes values of its annotated type."""
    annotation = getattr(field.type, "__name__", str(field.type)).partition("[")[0]
    if read := field.metadata.get("read") or _BY_TYPE.get(annotation):
        return read
    # Under a looser annotation, such as `float | None`, only what was typed needs reading.
    words = set(re.findall(r"\w+", str(field.type)))
    arrays = "tuple", "list", "Sequence", "ndarray", "NDArray", "ArrayLike", "Floats", "Integers"
    kinds = *arrays, "float", "int", "bool"
    kind = None if words & {"str", "Literal"} else next((k for k in kinds if k in words), None)

    def loosely(given: Any) -> Any:
        if not (kind and isinstance(given, str)):
            return given
        return None if given.lower() == "none" else _BY_TYPE.get(kind, _several)(given)

    return loosely


@dataclass_transform(kw_only_default=True)
class _Fields:
    def __init_subclass__(cls) -> None:
        initialise = dataclass(kw_only=True, eq=False)(cls).__init__

        @functools.wraps(initialise)
        def with_defaults_as_they_are(self: Any, *arguments: Any, **given: Any) -> None:
            """A dataclass would miss `Shop.capacity = 7` after the class's definition."""
            for field in dataclasses.fields(cls):  # type: ignore[arg-type]
                now = getattr(cls, field.name, field.default)
                if field.init and now is not field.default and not hasattr(now, "__get__"):
                    given.setdefault(field.name, now)
            initialise(self, *arguments, **given)

        cls.__init__ = with_defaults_as_they_are  # type: ignore[method-assign]


class Parameters(_Fields):
    """Each annotated attribute of a subclass is a parameter: checked, and then never changed."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if (given := getattr(self, field.name)) is not None or field.default is not None:
                vars(self)[field.name] = checked(field.name, _reader(field), given)

    if not TYPE_CHECKING:  # or mypy would take any name for a member

        def __setattr__(self, name: str, value: Any) -> None:
            if name in vars(self) and name in self.__dataclass_fields__:
                raise dataclasses.FrozenInstanceError(f"cannot assign to parameter {name!r}")
            super().__setattr__(name, value)


P = TypeVar("P", bound=Parameters)


def meanings(owner: Parameters | type[Parameters]) -> dict[str, str]:
    """Every parameter that `--set` can reach, with a few words on it."""
    return {f.name: f.metadata.get("meaning", "") for f in dataclasses.fields(owner) if f.repr}


def values_of(owner: Parameters) -> dict[str, Any]:
    """The parameters as JSON would hold them."""
    return {name: _plain(getattr(owner, name)) for name in meanings(owner)}


def changed(owner: P, changes: Mapping[str, Any]) -> P:
    """A copy with some parameters replaced."""
    for name in changes.keys() - meanings(owner).keys():
        raise unknown("parameter", name, meanings(owner))
    if not changes:
        return owner
    twin = copy.copy(owner)
    for name in vars(owner):
        if isinstance(getattr(type(owner), name, None), functools.cached_property):
            del vars(twin)[name]
    vars(twin).update(changes)
    with blaming():
        twin.__post_init__()
    return twin


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value.tolist()
    return [_plain(item) for item in value] if hasattr(value, "__len__") else str(value)
