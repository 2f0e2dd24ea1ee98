"""The rows that a method is being run for, and those that wait for their turn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats

Places = NDArray[np.intp]

NEGLIGIBLE = 1e-17
"""Where outcomes have no end, those that are less likely than this are cut."""
MOST_ROWS = 4_000_000
PATH_WORK, OPERATION_WORK = 1000, 200
"""Running a method once, and each operation in it, cost about as much as so many rows."""


class Impasse(BaseException):
    """These rows cannot be followed. No `except Exception` of the user's catches it."""


class Overload(BaseException):
    """There is too much to follow."""


class Crowded(Overload):
    """There are too many rows at once."""


class _Vanished(BaseException):
    """Every row was cut."""


class Rows:
    """Each comes from the row of `parent` that `index` gives."""

    def __init__(self, walk: "Walk", chance: Floats, parent: Any = None, index: Any = None) -> None:
        self.walk, self.chance = walk, chance
        self.parent: Rows | None = parent
        self._within: dict[Rows, Places] = {parent: index}
        walk.spend(len(chance))

    def __len__(self) -> int:
        return len(self.chance)

    def take(self, index: Places, share: Floats | None = None) -> "Rows":
        chance = self.chance[index]
        return Rows(self.walk, chance if share is None else chance * share, self, index)

    def within(self, ancestor: "Rows") -> Places:
        if ancestor is self:
            return np.arange(len(self))
        if ancestor not in self._within:
            assert self.parent is not None
            self._within[ancestor] = self.parent.within(ancestor)[self._within[self.parent]]
        return self._within[ancestor]


class Walk:
    """When a method is run again, its draws are read from a `tape`, and so go as they did."""

    rows: Rows

    def __init__(self, budget: float) -> None:
        self.budget, self.work = budget, 0
        self._tape: list[Any] = []
        self._read = 0
        self._waiting: list[tuple[Rows, list[Any]]] = []

    def begin(self, count: int) -> None:
        """With so many rows, each certain."""
        self.rows = self.root = Rows(self, np.ones(count))
        self.overhead = 0
        """The work since then that was not for rows."""
        self.losses: list[tuple[Places, Floats, BaseException | None]] = []
        """Rows of `root`, the chance that each loses, and why; None for a cut."""

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > self.budget:
            raise Overload

    def run_code(self, work: int) -> None:
        self.overhead += work
        self.spend(work)

    def paths(self, run: Callable[[], Any]) -> list[tuple[Rows, Any]]:
        """What `run` returns each way that it can go, and for which rows."""
        outer, found = (self.rows, self._tape, self._read, self._waiting), []
        self._waiting = [(self.rows, [])]
        try:
            while self._waiting:
                (self.rows, self._tape), self._read = self._waiting.pop(), 0
                self.run_code(PATH_WORK)
                try:
                    result = run()
                    found.append((self.rows, result))
                except _Vanished:
                    pass
                except (Exception, Impasse) as error:  # it matters only if these rows are reached
                    self.lose(self.rows.chance, error)
        finally:
            self.rows, self._tape, self._read, self._waiting = outer
        return found

    def once(self, draw: Callable[[], Any]) -> Any:
        if self._read == len(self._tape):
            found = draw()
            self._tape.append(found)
        self._read += 1
        return self._tape[self._read - 1]

    def split(self, parts: Sequence[Places]) -> None:
        """Go on with the first of these sets of rows."""
        if len(parts) > 1:
            self._waiting += [(self.rows.take(part), [*self._tape]) for part in parts[1:]]
            self.rows = self.rows.take(parts[0])

    def branch(self, results: Sequence[tuple[Rows, Any]]) -> Any:
        """For a draw to return, if its result has another form in each set of rows."""
        if not results:
            raise _Vanished
        self._waiting += [(rows, [*self._tape, result]) for rows, result in results[1:]]
        self.rows, result = results[0]
        return result

    def multiply(self, counts: Any) -> tuple[Places, Places]:
        """For rows that have so many outcomes each: every outcome's row, and its number there."""
        if counts.sum(dtype=float) > MOST_ROWS:
            raise Crowded
        counts = counts.astype(np.intp)
        index = np.repeat(np.arange(len(counts)), counts)
        return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]

    def lose(self, chance: Floats, cause: BaseException | None = None) -> None:
        self.losses.append((self.rows.within(self.root), chance, cause))

    def prune(self) -> bool:
        """Cut the rows that are negligible, and say whether any others are left."""
        if (slight := self.rows.chance < NEGLIGIBLE).any():
            self.lose(self.rows.chance * slight)
            self.rows = self.rows.take(np.flatnonzero(~slight))
        return bool(len(self.rows))


def distinct(columns: Sequence[NDArray[Any]]) -> tuple[Places, Places]:
    """One row of each different kind, in order of their values, and every row's kind."""
    count = len(columns[0])
    code, size = np.zeros(count, np.int64), 1
    for column in columns:
        is_whole = column.dtype.kind != "f"
        low, high = (int(column.min()), int(column.max())) if is_whole else (0, 0)
        if not is_whole or high - low >= 2**31:
            column = np.unique(column, return_inverse=True)[1]
            low, high = 0, int(column.max())
        if size * (high - low + 1) >= 2**62:
            code, size = np.unique(code, return_inverse=True)[1], count
        code, size = code * (high - low + 1) + (column - low), size * (high - low + 1)
    if size > 4 * count:
        return np.unique(code, return_index=True, return_inverse=True)[1:]
    example = np.full(size, -1)
    example[code] = np.arange(count)
    return example[example >= 0], (np.cumsum(example >= 0) - 1)[code]


def grouped(kinds: Places) -> list[Places]:
    """The rows of each kind."""
    return np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
