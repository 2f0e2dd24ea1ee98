"""What compiled objects are made of.

In a compiled method, `self` has its attributes as they were when the run began:

    float, int, Wording      read at run time, so changing one recompiles nothing
    bool, str, None, Fixed   compiled in: an `if` on one costs nothing
    ndarray                  a table that all replicas share
    Array                    state that each replica has to itself
    Part                     another `self`

and tuples, lists and dictionaries of those.
"""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from numpy.typing import ArrayLike

from fastac.kernels.primitives import Floats, Integers
from fastac.language.roles import Role

F = TypeVar("F", bound=Callable[..., Any])

if TYPE_CHECKING:

    class _Numbers(Any):
        """To mypy, an Array can stand for the number or the ndarray that methods will find."""

        def __get__(self, owner: object, kind: type | None = None) -> Any: ...
        def __set__(self, owner: object, value: Any) -> None: ...

else:
    _Numbers = object


class Part:
    """An object whose methods are compiled into the loop."""

    if TYPE_CHECKING:

        @property
        def k(self) -> int:
            """The number of the step, from 1."""


class Sealed(Part):
    """A Part of ours that no argument can make index out of range, so it is spared the checks."""


class Solitary(Part):
    """A Part with which replicas run faster one at a time, as lanes would crowd the cache."""


class Fixture(Sealed):
    """A Part of ours that a model declares: a statistic, a resource or a stream.

    Each run has its own copy, and an episode does not reset its Arrays.
    """

    given: tuple[Any, ...] = ()
    """What it was made with."""

    def fit(self, name: str, ledger: Any) -> None:
        """Before the run, on the copy."""


@dataclass(frozen=True, eq=False)
class Link:
    """As a member, it stands for a Part that another member holds."""

    part: Part


@dataclass(frozen=True, eq=False)
class Array(_Numbers):
    """State that each replica has to itself, and that the loop checkpoints by name."""

    axes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Each axis's name, and its length or its labels. With no axes it is one number."""
    initial: ArrayLike = 0.0
    integer: bool = False
    record: bool = False
    """Whether the trace holds its history by default."""
    peak: bool = False
    """Track the largest magnitude ever written, as `peak_NAME`; overflow marks divergence."""
    swept: bool = False
    """A hint that each step loops over all of it, so that lanes had better lie side by side."""
    role: Role | None = None
    linear: bool = False
    """Whether it has a row for each feature, where its role has one for each state."""
    hint: bool = False
    """Whether it only saves time. No result depends on it, and the trace does not list it."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) if hasattr(axis, "__len__") else axis for axis in self.axes.values())

    def _has_no_value(self, *other: object) -> NoReturn:
        raise TypeError("an Array has values only inside a run")

    __bool__ = __eq__ = _has_no_value
    __hash__ = object.__hash__


def sized(array: Any, axes: Mapping[str, Any], initial: ArrayLike = 0.0) -> Any:
    """An Array of the class, with the axes and first values that it has on this task."""
    return dataclasses.replace(array, axes=axes, initial=initial)


def lane_by_lane(method: F) -> F:
    """Mark a method that chases indices through memory, and so is faster a replica at a time."""
    vars(method)["lane_by_lane"] = True
    return method


class Fixed(int):
    """An integer that is compiled in, for loops that should unroll."""


class Wording(str):
    """Text for a message. It is looked up only when the message is needed."""


@dataclass(frozen=True)
class Output(_Numbers):
    """Integers, zero at first, that all replicas share and that the loop writes."""

    length: int


class Backend:
    """As a member of a Part, it stands for whichever back end runs the loop."""

    def overflowed(self) -> bool:
        """Whether the peak of some Array is no longer finite."""
        raise NotImplementedError

    def type_returned(self, method: Callable[..., Any], *arguments: Any) -> type:
        """The type of what a call would return. The call has no effect."""
        raise NotImplementedError

    def keep(self, numbers: Floats, kinds: Integers, shelf: "Shelf", values: Any) -> None:
        """Put a tuple of variables away in two rows, each of a replica's Arrays."""
        raise NotImplementedError

    def recall(self, numbers: Floats, kinds: Integers, shelf: "Shelf") -> Any:
        """What `keep` was given."""
        raise NotImplementedError


@dataclass(frozen=True)
class Shelf:
    """Where some variables are kept. Compiled code gives each the widest type that it has there."""

    key: str
    names: tuple[str, ...]
    start: int
    end: int
