"""Features of a state: the φ(x) whose weighted sum is a linear learner's value."""

import math
from typing import Any

import numpy as np

from fastac.kernels.maths import sin_cos
from fastac.kernels.primitives import Floats, Integers, Point, alone, maximum, minimum, to_index
from fastac.language.compiled import Fixed, Part, Sealed
from fastac.language.spaces import Box, Discrete, Lattice, MultiDiscrete, Space
from fastac.models.stages import Stages


class Basis(Sealed):
    """`at` works out a state's features once, and `entry` gives each of those that are active."""

    size: int
    active: int
    """How many entries a state has. The work of a step goes by this, and not by `size`."""
    largest: float
    """A bound on |φ|², by which step sizes are divided."""
    ones: Floats
    """The weights that give every state a value of 1, or come nearest to that."""
    is_table = False
    """Whether each state has one feature, of 1, to itself."""
    gives_row = False
    """Whether `at` gives φ itself, with an entry for every feature."""
    is_full = False
    """Whether no feature is ever 0 for long."""

    def at(self, state: Any) -> Any:
        raise NotImplementedError

    def entry(self, here: Any, j: int) -> tuple[int, float]:
        """A feature's position and its value."""
        return j, here[j]

    def __call__(self, state: Any) -> Floats:
        """φ(state), with its zeros."""
        here, vector = self.at(state), np.zeros(self.size)
        for j in range(self.active):
            i, x = self.entry(here, j)
            vector[i] += x
        return vector

    def __len__(self) -> int:
        return self.size

    def matrix(self, states: int) -> Any:
        """[state, feature], as a SciPy sparse array."""
        from scipy.sparse import coo_array

        places = map(self.at, range(states))
        entries = np.array([[self.entry(here, j) for j in range(self.active)] for here in places])
        where = np.arange(states).repeat(self.active), entries[..., 0].ravel().astype(int)
        return coo_array((entries[..., 1].ravel(), where), (states, self.size)).tocsr()


class Given(Basis):
    """A row of a matrix for each state."""

    gives_row = True

    def __init__(self, values: Floats) -> None:
        self.values, self.size = values, Fixed(values.shape[1])
        self.active, self.largest = self.size, float((values**2).sum(axis=1).max())
        used, self.is_full = values[values.any(axis=1)], bool(values.all())
        self.is_table = bool(np.isin(used, (0, 1)).all() and (used.sum(axis=1) == 1).all())
        self.is_table &= len(used) == used.any(axis=0).sum()

    @property
    def ones(self) -> Floats:  # type: ignore[override]
        from scipy.sparse.linalg import lsqr

        used = 1.0 * np.array(self.values.any(axis=1))
        sums = self.values.sum(axis=1)[used > 0]
        if sums[0] and (sums == sums[0]).all():
            return np.full(self.size, 1 / sums[0])
        return np.asarray(lsqr(self.matrix(len(used)), used, atol=1e-12, btol=1e-12)[0])

    def at(self, state: int) -> Any:
        return self.values[state] if alone() else self.values[state].copy()

    def matrix(self, states: int) -> Any:
        from scipy.sparse import csr_array

        return csr_array(self.values)


class Sparse(Given):
    """A few of the features for each state, filled up with values of 0."""

    gives_row = False

    def __init__(self, columns: Integers, values: Floats) -> None:
        super().__init__(values)
        self.columns, self.size = columns, Fixed(columns.max() + 1)
        used, self.is_full = columns[values != 0], False
        self.is_table = bool((values[values != 0] == 1).all() and self.largest == 1)
        self.is_table &= len(np.unique(used)) == len(used)

    def at(self, state: int) -> Any:
        return self.columns[state].copy(), self.values[state].copy()

    def entry(self, here: Any, j: int) -> tuple[int, float]:
        return here[0][j], here[1][j]

    def matrix(self, states: int) -> Any:
        from scipy.sparse import csr_array

        first = np.arange(states + 1) * self.active
        return csr_array((self.values.ravel(), self.columns.ravel(), first), (states, self.size))


class OneHot(Basis):
    def __init__(self, states: int) -> None:
        self.size, self.active, self.largest = Fixed(states), Fixed(1), 1.0
        self.ones, self.is_table = np.ones(states), True

    def at(self, state: int) -> int:
        return state

    def entry(self, here: int, j: int) -> tuple[int, float]:
        return here, 1.0


class Cube(Part):
    """A state as a point of the unit cube. A finite state is the middle of its cell of a grid."""

    def __init__(self, states: Space) -> None:
        self.lattice = None
        if isinstance(states, Box):
            self.low, self.scale = states.low, 1 / (states.high - states.low)
        else:
            self.lattice = Lattice(counts := sizes(states))
            self.low, self.scale = np.full(len(counts), -0.5), 1 / np.array(counts)

    def point(self, state: Any) -> Point:
        """Beyond the edge is the edge, and NaN is 0."""
        x = state if self.lattice is None else self.lattice.cell(state)
        scaled = tuple((x[i] - self.low[i]) * self.scale[i] for i in range(len(x)))
        return tuple(minimum(maximum(each, 0.0), 1.0) for each in scaled)


def sizes(states: Discrete) -> tuple[int, ...]:
    if isinstance(states, Stages):
        return states.periods, len(states.states)
    return states.sizes if isinstance(states, MultiDiscrete) else (len(states),)


def dimensions(states: Space) -> int:
    return len(states) if isinstance(states, Box) else len(sizes(states))


class Tiles(Basis):
    """Tile coding: a feature of 1 for the tile that holds the state, in each of several grids.

    Grid t is moved by t (1, 3, 5, ...) / tilings of a tile (Miller and Glanz, 1996), so it needs
    one more tile along each dimension. A tile's number is its cell's × tilings + t, which keeps
    the active ones close together in memory.
    """

    def __init__(self, states: Space, tilings: int, across: int) -> None:
        self.cube, self.side, self.finest = Cube(states), Fixed(across + 1), 1.0 * tilings * across
        self.size, self.active = Fixed(tilings * self.side ** dimensions(states)), Fixed(tilings)
        self.largest, self.ones = float(tilings), np.full(self.size, 1 / tilings)

    def at(self, state: Any) -> Any:
        """The state on a grid as fine as all the tilings together."""
        return tuple(to_index(x * self.finest) for x in self.cube.point(state))

    def entry(self, here: tuple[int, ...], j: int) -> tuple[int, float]:
        cell = 0
        for i in range(len(here)):
            cell = cell * self.side + (here[i] + j * (2 * i + 1) % self.active) // self.active
        return cell * self.active + j, 1.0


class Fourier(Basis):
    """cos(π c·x) for each c of whole numbers up to `order` (Konidaris, Osentoski and Thomas, 2011).

    The first coordinate of c varies fastest.
    """

    gives_row = is_full = True

    def __init__(self, states: Space, order: int) -> None:
        self.cube, self.waves = Cube(states), Fixed(order + 1)
        self.size = self.active = Fixed((order + 1) ** dimensions(states))
        self.largest, self.ones = float(self.size), np.eye(1, self.size)[0]

    def at(self, state: Any) -> Any:
        """Each wave is an earlier one turned by one coordinate's angle, so few sines are needed."""
        cosines, sines, known = np.empty(self.size), np.empty(self.size), 1
        cosines[0], sines[0] = 1.0, 0.0
        for x in self.cube.point(state):
            sin, cos = sin_cos(math.pi * x)
            for i in range(known * (self.waves - 1)):
                cosines[i + known] = cosines[i] * cos - sines[i] * sin
                sines[i + known] = sines[i] * cos + cosines[i] * sin
            known *= self.waves
        return cosines
