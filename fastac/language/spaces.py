"""The sets that states and actions come from."""

import itertools
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.errors import InputError
from fastac.kernels.primitives import to_index
from fastac.language.compiled import Fixed, Part

MAX_PAIRS = 10**8
MAX_SIZE = 2**53
"""Of a set or a coordinate that only a rule plays."""
MAX_DIMENSIONS = 64


def labels(names: int | Iterable[Any]) -> NDArray[Any]:
    """Labels as int64 if all are plain integers, else as str objects. A count gives 0, 1, ..."""
    if isinstance(names, int | np.integer):
        return np.arange(names, dtype=np.int64)
    if isinstance(names, np.ndarray) and names.dtype.kind == "i":
        return names.astype(np.int64)
    texts = [str(name) for name in names]
    try:
        numbers = np.array([int(text) for text in texts], dtype=np.int64)
    except (ValueError, OverflowError):
        return np.array(texts, dtype=object)
    return numbers if list(map(str, numbers.tolist())) == texts else np.array(texts, dtype=object)


def _names(given: Iterable[str] | None, count: int) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = tuple(given) if np.iterable(given) and not isinstance(given, str) else (given,)
    texts = {name: None for name in names if isinstance(name, str) and name}
    if not len(texts) == len(names) == count:
        raise InputError(
            f"names = {given!r}: give {count} different texts, one for each coordinate."
        )
    return tuple(map(str, texts))


class Discrete:
    """A finite set of states or actions. Compiled methods see each as its position: 0, 1, ...

    - `items`: how many there are, or their labels, as in `Discrete(["wait", "repair"])`.
    """

    def __init__(self, items: int | Iterable[Any]) -> None:
        if isinstance(items, float | np.floating):
            raise InputError(f"Discrete({items}): the size must be an int.")
        if isinstance(items, int | np.integer):
            vars(self)["size"] = int(items)
        else:
            vars(self)["labels"] = labels(items)
            vars(self)["size"] = len(self.labels)
        if not 0 < self.size <= MAX_SIZE:
            raise InputError(f"a Discrete set needs at least one member, and at most {MAX_SIZE:,}.")

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Each member's label, which is its position if none was given."""
        return np.arange(len(self), dtype=np.int64)

    @cached_property
    def size(self) -> int:
        """How many members it has. `len` gives the same, but refuses more than 10⁸."""
        return len(self)

    def item(self, position: int) -> Any:
        """The member at this position: its label, or for a `MultiDiscrete` its coordinates."""
        return self.labels.item(position) if "labels" in vars(self) else int(position)

    def __len__(self) -> int:
        if self.size > MAX_PAIRS:
            raise InputError(
                f"{self} is above the limit of {MAX_PAIRS:,} members for learning and for tables. "
                "A rule can play it, and a Box can be learned."
            )
        return self.size

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Discrete({self.size})"


class MultiDiscrete(Discrete):
    """A grid of states or actions. A model's methods see each as a tuple of ints.

    Learners and traces see its position instead. The last coordinate varies fastest, as in
    `np.ravel_multi_index`.

    - `sizes`: how many values each coordinate takes, from 0 up.
    - `names`: what tables and plots call the coordinates.
    """

    def __init__(self, sizes: Iterable[int], *, names: Iterable[str] | None = None) -> None:
        given = np.asarray(sizes)
        if given.ndim != 1 or given.dtype.kind not in "iu" or given.min() < 1:
            raise InputError(f"MultiDiscrete({sizes}): give a list of whole numbers, from 1 up.")
        self.sizes: tuple[int, ...] = tuple(given.tolist())
        if max(self.sizes) > MAX_SIZE or len(self.sizes) > MAX_DIMENSIONS:
            raise InputError(
                f"{self} is above the limit of {MAX_DIMENSIONS} dimensions of {MAX_SIZE:,} each."
            )
        vars(self)["size"] = math.prod(self.sizes)
        self.names = _names(names, len(self.sizes))

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Each cell's label, such as "(2 0)". It has no comma, so that a list can be typed."""
        count = len(self)
        cells = itertools.product(*([*map(str, range(size))] for size in self.sizes))
        return np.fromiter((f"({' '.join(cell)})" for cell in cells), object, count)

    def item(self, position: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(position, self.sizes)))

    def __repr__(self) -> str:
        return f"MultiDiscrete({list(self.sizes)})"


class Lattice(Part):
    """From positions among a MultiDiscrete's cells to their coordinates, in compiled code."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        self.shares = [1 / math.prod(sizes[i + 1 :]) for i in range(len(sizes))]
        self.sizes, self.count = sizes, Fixed(len(sizes))

    def cell(self, position: int) -> tuple[int, ...]:
        """No quotient waits for another. The half keeps one from rounding across an int."""
        wholes = tuple(to_index((position + 0.5) * self.shares[i]) for i in range(self.count - 1))
        wholes = (0, *wholes, position)
        return tuple(wholes[i + 1] - wholes[i] * self.sizes[i] for i in range(self.count))


class Box:
    """Continuous states or actions, between bounds. An action outside them is moved to the nearest.

    - `low`, `high`: the bounds, which must be finite. If they are numbers, methods see a float. If
      they are lists, methods see a tuple of floats.
    - `strict`: whether a state outside the bounds stops the run. If not, they are only the range
      by which learners divide and scale the states.
    - `names`: what tables and plots call the coordinates.
    """

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        *,
        strict: bool = True,
        names: Iterable[str] | None = None,
    ) -> None:
        self.plain, self.strict = np.ndim(low) == np.ndim(high) == 0, strict
        self.low, self.high = (np.atleast_1d(np.asarray(edge, float)) for edge in (low, high))
        if self.low.shape != self.high.shape or self.low.ndim != 1:
            raise InputError(f"{self}: low and high must be numbers, or lists of equal length.")
        if not 1 <= len(self) <= MAX_DIMENSIONS:
            raise InputError(f"a Box has from 1 to {MAX_DIMENSIONS} dimensions, not {len(self)}.")
        if not (np.isfinite([self.low, self.high]).all() and (self.low < self.high).all()):
            raise InputError(f"{self}: each low must be below its high, and both finite.")
        self.names = _names(names, len(self))

    def __len__(self) -> int:
        return len(self.low)

    def __repr__(self) -> str:
        return f"Box({self.low.tolist()}, {self.high.tolist()})"


Space = Discrete | Box
