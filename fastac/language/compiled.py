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
    """A piece of a model or a learner, with Arrays and compiled methods of its own.

    Subclass it, and make an instance an attribute of the model or the learner.
    """

    if TYPE_CHECKING:

        @property
        def k(self) -> int:
            """The number of the step, from 1."""


class Sealed(Part):
    """A Part of ours that no argument can make index out of range, so it is spared the checks."""


class Solitary(Part):
    """A Part with which replicas run faster one at a time, as lanes would crowd the cache."""


class InVectors(Solitary):
    """A Part that fills the vectors by itself, so that LLVM is spared most of its passes."""


class Fixture(Sealed):
    """A Part of ours that a model declares: a statistic, a resource or a stream.

    Each run has its own copy, and an episode does not reset its Arrays.
    """

    given: tuple[Any, ...] = ()
    """Internal: what it was made with."""

    def fit(self, name: str, ledger: Any) -> None:
        """Internal: called before the run, on the copy."""


@dataclass(frozen=True, eq=False)
class Link:
    """As a member, it stands for a Part that another member holds."""

    part: Part


@dataclass(frozen=True, eq=False)
class Array(_Numbers):
    """Declare state that changes during a run. Each replica has its own.

    Write `stock = fastac.Array({"item": 3}, initial=5)` in the class. In a compiled method,
    `self.stock` is then a NumPy array, or a plain number if it has no axes. Every checkpoint holds
    it, so a run that is resumed has it too.
    """

    axes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Each axis's name, and its length or its labels. With no axes it is one number."""
    initial: ArrayLike = 0.0
    """Its values when the run begins: one number for all its entries, or one for each."""
    integer: bool = False
    """Whether it holds 64-bit ints. Otherwise it holds floats."""
    record: bool = False
    """Whether the trace holds its history by default."""
    peak: bool = False
    """Whether to keep the largest magnitude ever written to it, as `peak_NAME`. A replica counts as
    diverged once that is not finite."""
    swept: bool = False
    """A hint, for speed alone, that each step loops over all of it."""
    role: Role | None = None
    """What it stands for, so that `inspect` and `plot` can compare it with the exact solution."""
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
