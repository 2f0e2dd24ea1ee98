"""Gymnasium's spaces as fastac's, and their members as rows of numbers."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.spaces import MAX_DIMENSIONS, MAX_PAIRS, Box, Discrete, MultiDiscrete, Space

UNBOUNDED = 1e9
"""An edge this far out stands for none, as the largest float32 often does."""
REACH = 10.0
"""How far an action goes where its space sets no bound."""
_LEAVES = spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box


class Leaf(NamedTuple):
    """A space that holds no others, and the keys that lead to it."""

    keys: tuple[Any, ...]
    space: Any

    @property
    def edges(self) -> Floats:
        """[2, coordinate]: the least and the greatest."""
        space = self.space
        if isinstance(space, spaces.Box):
            ends = space.low, space.high
        elif isinstance(space, spaces.MultiBinary):
            ends = np.zeros(space.shape), np.ones(space.shape)
        else:
            sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
            ends = space.start, space.start + sizes - 1
        return np.array(ends, float).reshape(2, -1)

    @property
    def names(self) -> list[str]:
        stem, count = "_".join(map(str, self.keys)), math.prod(self.space.shape)
        return [stem] if count == 1 else [f"{stem}_{i}" for i in range(count)]


def _leaves(space: Any, noun: str, keys: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, noun, (*keys, key))
    elif isinstance(space, _LEAVES):
        yield Leaf(keys, space)
    else:
        raise InputError(
            f"its {noun}s are in a {type(space).__name__}. fastac takes Discrete, MultiDiscrete, "
            "MultiBinary and Box, and a Tuple or a Dict of those."
        )


class Coordinates:
    """The numbers that make up a member of a space, in order."""

    def __init__(self, space: Any, noun: str) -> None:
        self.space, self.leaves = space, [*_leaves(space, noun)]
        self.count = sum(math.prod(leaf.space.shape) for leaf in self.leaves)
        if not 1 <= self.count <= MAX_DIMENSIONS:
            raise InputError(
                f"an {noun} has {self.count:,} numbers, and fastac takes from 1 to "
                f"{MAX_DIMENSIONS}."
            )
        self.low, self.high = np.hstack([leaf.edges for leaf in self.leaves])
        self.is_plain = isinstance(space, spaces.Discrete)
        self.first = int(space.start) if self.is_plain else 0
        """The member at position 0, if it is plain."""
        self.whole = [leaf.space.dtype.kind in "biu" for leaf in self.leaves]
        names = [name for leaf in self.leaves for name in leaf.names]
        is_named = isinstance(space, spaces.Dict) and all(names) and len({*names}) == len(names)
        self.names = names if is_named else None

    @property
    def is_bounded(self) -> bool:
        return bool(np.abs([self.low, self.high]).max() < UNBOUNDED)

    def numbered(self) -> Discrete:
        count = int(self.space.n)
        return Discrete(np.arange(count) + self.first if self.first else count)


class Observations(Coordinates):
    def __init__(self, space: Any) -> None:
        super().__init__(space, "observation")
        self.in_cells = (
            all(self.whole) and self.low.min() >= 0 and math.prod(self.high + 1) <= MAX_PAIRS
        )

    def states(self, seen: Sequence[Sequence[float]]) -> Space:
        """An edge that a Box lacks is a power of 2 that takes in what was `seen`."""
        if self.is_plain:
            return self.numbered()
        if self.in_cells:
            return MultiDiscrete(self.high.astype(int) + 1, names=self.names)
        known = np.array([self.low, self.high, *seen])
        sizes = np.where(np.abs(known) < UNBOUNDED, np.abs(known), 0.0).max(axis=0)
        reach = 2.0 ** np.frexp(sizes)[1]
        low = np.where(self.low > -UNBOUNDED, self.low, np.minimum(-reach, self.high - 1))
        high = np.where(self.high < UNBOUNDED, self.high, reach)
        return Box(low, np.where(low < high, high, low + 1), strict=False, names=self.names)

    @property
    def is_flat(self) -> bool:
        """Whether a member is a number or a sequence of numbers as it is."""
        if isinstance(self.space, spaces.Tuple):
            return all(isinstance(part, spaces.Discrete) for part in self.space)
        return self.is_plain or len(self.space.shape or ()) == 1

    def flattened(self, member: Any) -> list[float]:
        numbers = []
        for keys, _ in self.leaves:
            part = member
            for key in keys:
                part = part[key]
            numbers += np.asarray(part).ravel().tolist()
        return numbers


class Actions(Coordinates):
    def __init__(self, layers: Sequence[Any]) -> None:
        """`layers` are an environment and those that it wraps."""
        super().__init__(layers[0].action_space, "action")
        if any(self.whole) and not all(self.whole):
            raise InputError("its actions are partly discrete and partly continuous.")
        for space in (layer.action_space for layer in layers):  # ClipAction hides the bounds
            if isinstance(space, spaces.Box) and space.shape == self.space.shape:
                self.low, self.high = Leaf((), space).edges
            if self.is_bounded:
                return
        self.low = np.where(self.low > -UNBOUNDED, self.low, np.minimum(self.high, 0) - REACH)
        self.high = np.where(self.high < UNBOUNDED, self.high, np.maximum(self.low, 0) + REACH)
        warnings.warn(
            f"an action_space with no bound is taken to run from {self.low.tolist()} to "
            f"{self.high.tolist()}. For another range, give it bounds.",
            stacklevel=1,
        )

    def actions(self) -> Space:
        if self.is_plain:
            return self.numbered()
        if all(self.whole):
            return MultiDiscrete((self.high - self.low).astype(int) + 1, names=self.names)
        return Box(self.low, self.high, names=self.names)

    def builder(self) -> Callable[[Sequence[float]], Any]:
        """From the coordinates of one of `actions` to a member of the environment's space."""
        build, low = _builder(self.space), self.low.astype(int)
        return (lambda cell: build(low + cell)) if all(self.whole) and low.any() else build


def _builder(space: Any) -> Callable[[Any], Any]:
    if isinstance(space, spaces.Discrete):
        return lambda numbers: int(numbers[0])
    if isinstance(space, _LEAVES):
        kind, shape = space.dtype, space.shape
        if len(shape or ()) == 1:
            return lambda numbers: np.array(numbers, kind)
        return lambda numbers: np.array(numbers, kind).reshape(shape)
    parts = [*space.values()] if isinstance(space, spaces.Dict) else [*space]
    ends = np.cumsum([0, *(Coordinates(part, "action").count for part in parts)]).tolist()
    pieces = [*zip(map(_builder, parts), map(slice, ends, ends[1:]), strict=True)]

    def build(numbers: Any) -> Any:
        found = [piece(numbers[place]) for piece, place in pieces]
        return tuple(found) if isinstance(space, spaces.Tuple) else dict(zip(space, found))  # noqa: B905

    return build
