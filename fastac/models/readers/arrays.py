"""A model from NumPy or SciPy-sparse arrays, or a QuantEcon `DiscreteDP`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastac.errors import InputError, unknown
from fastac.models.mdp import FiniteMDP, check_size

LAYOUTS = {
    "mdptoolbox": ("action", "state", "next_state"),
    "quantecon": ("state", "action", "next_state"),
    "matlab": ("state", "next_state", "action"),
}


def from_arrays(
    P: Any,
    R: Any,
    *,
    layout: str | None = None,
    s_indices: ArrayLike | None = None,
    a_indices: ArrayLike | None = None,
    terminal: Any = None,
    time: Any = None,
    reward_rate: Any = None,
    start: ArrayLike | None = None,
    discount: float | None = None,
    states: Iterable[Any] | None = None,
    actions: Iterable[Any] | None = None,
) -> FiniteMDP:
    """A finite model from arrays of transition probabilities and rewards.

    - `P`: the probabilities. It is an array with three axes; or a list with a sparse matrix
      `[state, next_state]` for each action; or a dense or sparse matrix `[pair, next_state]`.
    - `R`: the rewards, shaped like `P`, or `[state, action]`, `[state]` or one number. A reward of
      `-inf`, or a row of zeros in `P` with no reward, makes an action unavailable.
    - `layout`: the order of the three axes, which must be named if all are equally long. It is
      `"mdptoolbox"` for `[action, state, next_state]`, `"quantecon"` for `[state, action,
      next_state]`, or `"matlab"` for `[state, next_state, action]`.
    - `s_indices`, `a_indices`: the state and the action of each row, if `P` has a row for each
      pair. `R` is then shaped like `P`, or `[pair]`.
    - `terminal`: shaped like `P` or `[state, action]`, for the transitions that end an episode; or
      `[state]`, for the states that do.
    - `time`, `reward_rate`: how long each transition takes, and the reward per unit time while it
      lasts. Each is shaped as `R` may be.
    - `start`: for each state, the chance that an episode begins there.
    - `discount`: the model's own, which a run takes unless it is given another.
    - `states`, `actions`: their labels. By default they are numbered from 0.

    A shape that has two readings is refused.
    """
    if layout is not None and layout not in list(LAYOUTS):
        raise unknown("layout", layout, LAYOUTS)
    optional = {"time": time, "reward_rate": reward_rate, "terminal": terminal}
    if s_indices is None and a_indices is None:
        vectors = {name for name, given in {"R": R, **optional}.items() if _is_vectors(given)}
        grid: _Axes | _Pairs = _Axes(real_array("P", P), layout, vectors)
    else:
        grid = _Pairs(real_array("P", P), s_indices, a_indices)
    state, action, next_state = grid.state, grid.action, grid.next_state

    rewards = real_array("R", R)
    kept = np.ones(len(state), bool)
    if (by_pair := grid.by_pair("R", rewards)) is not None:
        if (by_pair == -np.inf).any():
            kept = by_pair[state, action] != -np.inf
        idle = np.isfinite(by_pair) & (by_pair != 0)
        is_by_state = isinstance(grid, _Axes) and grid.is_by_state(rewards)
        idle[state, slice(None) if is_by_state else action] = False
        for s, a in np.argwhere(idle)[:1]:
            raise InputError(
                f"the probabilities of state {s}, action {a} add up to 0, not 1. "
                "If the action is unavailable there, make its reward -inf."
            )

    def per_transition(name: str, given: Any) -> np.ndarray:
        values = real_array(name, given)
        table = grid.by_pair(name, values)
        return (_pick(values, grid.index) if table is None else table[state, action])[kept]

    if terminal is not None and grid.is_by_state(ends := real_array("terminal", terminal)):
        kept &= ~_flags(ends)[state]  # a state with no transitions is terminal
        optional["terminal"] = None
    kept = _where(kept)
    columns: dict[str, Any] = {
        name: per_transition(name, given) for name, given in optional.items() if given is not None
    }
    columns["terminal"] = _flags(columns.get("terminal", np.False_))
    return FiniteMDP.from_transitions(
        _labels("states", states, grid.shape[0]),
        _labels("actions", actions, grid.shape[1]),
        state=state[kept],
        action=action[kept],
        next_state=next_state[kept],
        probability=grid.probability[kept],
        reward=per_transition("R", rewards),
        start=None if start is None else real_array("start", start),
        discount=discount,
        **columns,
    )


def from_discrete_dp(dp: Any) -> FiniteMDP:
    """QuantEcon's `DiscreteDP`, in its product or its state-action pair formulation."""
    pairs = {name: getattr(dp, name, None) for name in ("s_indices", "a_indices")}
    return from_arrays(dp.Q, dp.R, layout="quantecon", discount=dp.beta, **pairs)


class _Axes:
    """The transitions of a P with three axes."""

    def __init__(self, P: Any, layout: str | None, vectors: set[str]) -> None:
        self.source = shape = shape_of(P)
        if len(shape) != 3:
            raise InputError(
                f"P has shape {shape}. It needs three axes, or s_indices and a_indices."
            )
        self.layout = layout = layout or ("mdptoolbox" if isinstance(P, list) else None)
        self._check_stack("P", P)
        self._vectors = vectors
        """The arguments that came as a list of vectors, which MDPtoolbox has for each action."""
        fits = [
            axes
            for name, axes in LAYOUTS.items()
            if layout in (name, None)
            and shape[axes.index("state")] == shape[axes.index("next_state")]
        ]
        if not fits or (len(fits) > 1 and shape[0] > 1):
            choices = [
                f'layout="{name}" for P[{", ".join(axes)}]' for name, axes in LAYOUTS.items()
            ]
            cause = (
                "there are as many states as actions, so its axes must be named"
                if fits
                else "its state and next_state axes are not equally long"
            )
            raise InputError(f"P has shape {shape}: {cause}. Give {', or '.join(choices)}.")
        axes = [fits[0].index(axis) for axis in ("state", "action", "next_state")]
        self.shape = shape[axes[0]], shape[axes[1]]
        self.index, self.probability = _entries(P, self.shape)
        self.state, self.action, self.next_state = (self.index[axis] for axis in axes)

    def _check_stack(self, name: str, values: Any) -> None:
        """Where all axes are as long, no shape would show that the list runs along another."""
        if (
            isinstance(values, list)
            and len({*self.source}) == 1
            and self.source[0] > 1
            and self.layout != "mdptoolbox"
        ):
            raise InputError(
                f"{name} is a list of sparse matrices, one for each action, which "
                f'layout="{self.layout}" does not have. Use layout="mdptoolbox" throughout.'
            )

    def is_by_state(self, values: Any) -> bool:
        return shape_of(values) == self.shape[:1]

    def by_pair(self, name: str, values: Any) -> np.ndarray | None:
        """[state, action] from any shape coarser than P's; None for P's own."""
        shape = shape_of(values)
        if shape == self.source:
            self._check_stack(name, values)
            return None
        # A named layout serves for any sizes, so under one a table's shape must not decide its
        # meaning: the same call would turn it over once there were as many states as actions.
        by_action = self.layout == "mdptoolbox" and name in self._vectors
        turned = [self.shape[::-1]] if by_action or not self.layout else []
        if shape not in ((), self.shape[:1], self.shape, *turned):
            raise InputError(
                f"{name} has shape {shape}. With {self.shape[0]} states and {self.shape[1]} "
                f"actions it must be {self.shape}, {self.shape[:1]} or, like P, {self.source}."
                + " If it is [action, state], transpose it."
                * (shape == self.shape[::-1])
            )
        table = values.toarray() if _is_sparse(values) else values
        if by_action and shape == self.shape == shape[::-1] and not np.array_equal(table, table.T):
            raise InputError(
                f"{name} is a list of vectors, and there are as many states as actions. Give one "
                f"[state, action] array: np.column_stack({name}) if there is a vector for each "
                f"action, or np.vstack({name}) if there is one for each state."
            )
        return table if shape == self.shape else np.broadcast_to(table, self.shape[::-1]).T


class _Pairs:
    """The transitions of a P with a row for each available pair."""

    def __init__(self, P: Any, s_indices: ArrayLike | None, a_indices: ArrayLike | None) -> None:
        self.source = shape = shape_of(P)
        s, a = self.pairs = positions("s_indices", s_indices), positions("a_indices", a_indices)
        if len(shape) != 2 or not len(s) == len(a) == shape[0] or s.max() >= shape[1]:
            raise InputError(
                f"P has shape {shape}. It needs a row for each of the {len(s)} s_indices and "
                f"{len(a)} a_indices, and a column for each state."
            )
        self.shape = shape[1], int(a.max()) + 1
        self.index, self.probability = _entries(P, self.shape)
        if np.bincount(s * self.shape[1] + a).max() > 1:
            raise InputError("s_indices and a_indices name the same pair twice.")
        row, self.next_state = self.index
        self.state, self.action = s[row], a[row]

    def is_by_state(self, values: Any) -> bool:
        if shape_of(values) == self.shape[:1] == self.source[:1] and np.any(values):
            raise InputError(
                "terminal may be [state] or [pair], since there are as many pairs as states. "
                "Shape it like P to end episodes, or leave out the rows of terminal states."
            )
        return shape_of(values) == self.shape[:1] != self.source[:1]

    def by_pair(self, name: str, values: Any) -> np.ndarray | None:
        if (shape := shape_of(values)) == self.source:
            return None
        if shape not in ((), self.source[:1]) or _is_sparse(values):
            raise InputError(
                f"{name} has shape {shape}. It must be {self.source[:1]}, for each pair, or, "
                f"like P, {self.source}."
            )
        table = np.zeros(self.shape)
        table[self.pairs] = values
        return table


def _is_sparse(given: Any) -> bool:
    return hasattr(given, "tocsr")


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.object_


def _is_vectors(given: Any) -> bool:
    is_listed = _is_list(given) and np.iterable(given)
    return is_listed and any(getattr(item, "ndim", 0) == 1 for item in given)


def real_array(name: str, given: Any) -> Any:
    """A real array, a sparse matrix, or a list of sparse matrices of one shape."""
    try:
        if _is_list(given):
            given = list(given)
            if any(map(_is_sparse, given)):
                from scipy.sparse import csr_array

                stack = [real_array(name, m if _is_sparse(m) else csr_array(m)) for m in given]
                if len({matrix.shape for matrix in stack}) == 1:
                    return stack
        values = given if _is_sparse(given) else np.asarray(given)
        if values.dtype.kind in "biuf":
            return values
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be an array of real numbers, with rows of equal length.")


def positions(name: str, given: Any) -> np.ndarray:
    values = np.asarray(real_array(name, given))
    if values.ndim != 1 or not len(values) or not (0 <= values.min() <= values.max() < 2**31):
        raise InputError(f"{name} must be a list of positions, counted from 0.")
    if (values != np.round(values)).any():
        raise InputError(f"{name} must hold whole numbers.")
    return values.astype(np.int64)


def _flags(values: np.ndarray) -> np.ndarray:
    if not np.isin(values, (0, 1)).all():
        raise InputError("terminal must hold True or False.")
    return values.astype(bool)


def _labels(name: str, given: Any, count: int) -> Any:
    if given is not None and np.asarray(given, object).shape[:1] != (count,):
        raise InputError(f"{name} must be a list of {count} labels.")
    return count if given is None else given


def shape_of(values: Any) -> tuple[int, ...]:
    return (len(values), *values[0].shape) if isinstance(values, list) else values.shape


def _entries(P: Any, shape: tuple[int, int]) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Where P is not zero, and its values there."""
    if isinstance(P, np.ndarray):
        check_size(*shape, int(np.count_nonzero(P)))
        index = np.nonzero(P != 0)
        return index, P[index]
    check_size(*shape, sum(matrix.nnz for matrix in (P if isinstance(P, list) else [P])))
    entries = (_by_pair(P) if isinstance(P, list) else P).tocoo(copy=False)
    index = entries.coords
    if isinstance(P, list):
        state = index[0] // len(P)
        index = index[0] - state * len(P), state, index[1]
    kept = _where(entries.data != 0)
    return tuple(axis[kept] for axis in index), entries.data[kept]


def _by_pair(stack: list[Any]) -> Any:
    """A matrix for each action as one, whose rows are in a model's order, so none needs sorting."""
    from scipy.sparse import csr_array, vstack

    whole = vstack([*map(csr_array, stack)], format="csr")
    return whole[np.arange(whole.shape[0]).reshape(len(stack), -1).T.ravel()]


def _where(mask: np.ndarray) -> Any:
    """A subscript that picks these, and copies nothing if they are all."""
    return slice(None) if mask.all() else mask


def _pick(values: Any, index: tuple[np.ndarray, ...]) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values[index]
    from scipy.sparse import csr_array

    if isinstance(values, list):
        index = index[1] * len(values) + index[0], index[2]
        values = _by_pair(values)
    return csr_array(values)[index] if len(index[0]) else np.zeros(0)
