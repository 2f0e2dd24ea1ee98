"""Exact values of many policies at once.

Each distinct policy is solved once. A batch of them is one chain whose parts never meet.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.analysis.exact.bellman import Equations, equations
from fastac.analysis.exact.elimination import eliminated
from fastac.analysis.exact.linear import ALMOST_ONE, Chain, Effort
from fastac.analysis.exact.rows import SparseRows
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.models.ends import distances, parts
from fastac.models.mdp import FiniteMDP, quoted

BATCH = 2**16
"""Matrix entries solved at a time: enough to hide Python, few enough to stay in cache."""
CANCELS = 1e-10
"""A loop's rewards cancel if their mean is below this share of their size."""
SLOW = 1e5
"""Steps. Solving a chain loses as many digits as its time to end, or to go round, has."""


def policy_values(mdp: FiniteMDP, discount: float, policies: ArrayLike) -> Floats:
    """[policy, state]: the value of each policy.

    With a discount of 1 that is its gain from each state, or if the model can terminate its total
    reward, which may be infinite, or NaN if it never ends and has no limit.

    `policies` is [policy, state], of action positions, or for random ones [policy, state, action],
    of chances. What it says in terminal states is ignored.
    """
    model = equations(mdp, discount)
    states, actions = mdp.shape
    policies = np.asarray(policies)
    random = policies.shape[1:] == mdp.shape
    distinct, which = (policies, slice(None)) if random else _distinct(mdp, policies)
    dense = isinstance(model.matrix, np.ndarray)
    entries = states**2 if dense else states * (1 + mdp.first[-1] // mdp.available.sum())
    size = max(1, BATCH // (entries * actions if random else entries))
    values, effort = np.empty(distinct.shape[:2]), Effort()
    for first in range(0, len(distinct), size):
        some = distinct[first : first + size]
        if random:
            rows, pairs = _mixed(model, some), np.arange(len(some) * states).reshape(-1, states)
        else:
            rows, pairs = model, some + actions * np.arange(states)
        batch = _gains if model.average else totals_of if discount == 1 else _discounted
        values[first : first + size] = batch(rows, pairs, effort)
    values[:, ~mdp.live] = 0.0
    return values[which]


def _mixed(model: Equations, chances: Floats) -> Equations:
    """Equations with one row for each policy and state: its actions' rows, mixed."""
    states, actions = model.reward.shape
    usable = np.isfinite(model.reward)
    # A chance below rounding would join closed classes by a link that no solve can see.
    weights = np.where(usable & (chances > 1e-13), chances, 0.0)
    weights = np.where(weights.any(axis=2, keepdims=True), weights, usable)
    weights /= weights.sum(axis=2, keepdims=True)
    if isinstance(model.matrix, np.ndarray):
        moves = model.matrix.reshape(states, actions, states)
        matrix = np.einsum("psa,san->psn", weights, moves).reshape(-1, states)
    else:
        from scipy.sparse import csr_array

        policy, state, action = np.nonzero(weights)
        places = policy * states + state, state * actions + action
        shape = len(weights) * states, states * actions
        mixing = csr_array((weights[weights > 0], places), shape=shape)
        matrix = SparseRows.from_scipy(mixing @ model.matrix.to_scipy())
    reward = (weights * np.where(usable, model.reward, 0.0)).sum(axis=2)
    return replace(model, matrix=matrix, reward=reward, cost=(weights * model.cost).sum(axis=2))


def _distinct(mdp: FiniteMDP, policies: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The different rows, checked, and which of them each row is."""
    states, actions = mdp.shape
    if policies.ndim != 2 or policies.shape[1] != states or policies.dtype.kind not in "iu":
        raise InputError(f"policies must be whole numbers, in rows of {states:,}: one per state.")
    live = mdp.live
    if not live.all():
        policies = policies * live
    if policies.size and not 0 <= policies.min() <= policies.max() < actions:
        raise InputError(f"a policy's actions must be positions from 0 to {actions - 1}.")
    packed = np.ascontiguousarray(policies, np.min_scalar_type(actions))
    rows = packed.view(f"V{states * packed.itemsize}").ravel()
    _, examples, which = np.unique(rows, return_index=True, return_inverse=True)
    distinct = packed[examples]
    for row, state in np.argwhere(live & ~mdp.available[np.arange(states), distinct])[:1]:
        action = quoted(mdp.actions[distinct[row, state]])
        raise InputError(f"action {action} is not available in state {quoted(mdp.states[state])}.")
    return distinct, which


def _side_by_side(model: Equations, pairs: NDArray[np.intp]) -> SparseRows:
    """The block-diagonal matrix of several policies."""
    rows, states = model.matrix[pairs.ravel()], pairs.shape[1]
    if isinstance(rows, np.ndarray):
        row, column = np.nonzero(rows)
        rows = SparseRows.of(
            row.searchsorted(np.arange(len(rows) + 1)), column, rows[row, column], states
        )
    offsets = np.repeat(
        np.arange(0, pairs.size, states, dtype=np.int32), np.diff(rows.first[::states])
    )
    return SparseRows(rows.first, rows.column + offsets, rows.chance, pairs.size)


def _discounted(model: Equations, pairs: NDArray[np.intp], effort: Effort) -> Floats:
    reward, cost = model.reward.take(pairs), model.cost.take(pairs)
    states = pairs.shape[1]
    share = model.share(cost.max(axis=1, keepdims=True))
    if isinstance(model.matrix, np.ndarray):
        systems = np.eye(states) - model.factor * model.matrix[pairs]
        systems[:, :, 0] += cost * share
        x = np.linalg.solve(systems, reward[..., None])[..., 0]
    else:
        anchor = np.repeat(np.arange(0, pairs.size, states), states) if len(pairs) > 1 else 0
        weight = (cost * share).ravel()
        chain = Chain(_side_by_side(model, pairs), model.factor, weight, anchor, effort)
        x = chain.solve(reward.ravel())[0].reshape(pairs.shape)
    return x + x[:, :1] * share


def _closed(matrix: Any, ending: Any = False) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The states that a chain never leaves the class of, nor is `ending` in, and their classes."""
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    part = parts(matrix)
    source = np.repeat(part, np.diff(matrix.indptr))
    is_open = np.zeros(len(part), bool)
    is_open[source[source != part[matrix.indices]]] = is_open[part[ending]] = True
    closed = np.flatnonzero(~is_open[part])
    return closed, part[closed]


def _class_gains(within: Any, classes: Any, reward: Floats, time: Floats, effort: Effort) -> Floats:
    """For each state of a chain that has only closed classes."""
    _, heads, member = np.unique(classes, return_index=True, return_inverse=True)
    unit = (np.bincount(member, time) / np.bincount(member))[member]
    chain = Chain(SparseRows.from_scipy(within), ALMOST_ONE, time / unit, heads[member], effort)
    x = chain.limit(reward)
    gain = np.asarray(x[heads[member]] / unit)
    size = np.bincount(member, np.abs(reward)) / np.bincount(member)
    if (slow := np.isin(member, member[np.abs(x) > SLOW * size[member]])).any():
        found = _by_cycles(within[slow][:, slow], member[slow], reward[slow], time[slow])
        gain[slow] = np.where(np.isnan(found), gain[slow], found)
    return gain


def _by_cycles(within: Any, classes: Any, reward: Floats, time: Floats) -> Floats:
    """A gain is the reward over the time between two visits to one state of the class.

    The time to come back to a rare state would overflow, so it is one where chance piles up.
    """
    chance = np.ones(len(reward))
    for _ in range(100):
        chance += chance @ within
    stuck = np.zeros(len(reward), bool)
    for _ in range(2):  # states from which the way back does overflow lie in a deeper well
        order = np.lexsort((-chance, ~stuck))
        names, first = np.unique(classes[order], return_index=True)
        heads = order[first][names.searchsorted(classes)]
        is_head = heads == np.arange(len(heads))
        cycle = eliminated(within.multiply(~is_head).tocsr(), np.c_[within @ is_head, reward, time])
        if (stuck := np.isnan(cycle[:, 0])).all() or not stuck.any():
            break
    return np.asarray(cycle[heads, 0] / cycle[heads, 1])


def loops(model: Equations, pairs: NDArray[np.intp]) -> tuple[Any, NDArray[np.intp], Floats]:
    """Some policies' chain, the states that it keeps coming back to, and what staying adds up to:
    0 with no rewards, NaN if they cancel, and otherwise an infinity."""
    matrix = _side_by_side(model, pairs).to_scipy()
    closed, classes = _closed(matrix, model.cost.take(pairs).ravel() > 0)
    reward = model.reward.take(pairs.take(closed))
    pays, costs = (np.bincount(classes, side)[classes] > 0 for side in (reward > 0, reward < 0))
    totals = np.select([pays, costs], [np.inf, -np.inf], 0.0)
    if (both := pays & costs).any():
        within, reward, classes = matrix[closed[both]][:, closed[both]], reward[both], classes[both]
        gain, size = (
            _class_gains(within, classes, amounts, np.ones(len(reward)), Effort())
            for amounts in (reward, np.abs(reward))
        )
        totals[both] = np.where(np.abs(gain) > CANCELS * size, np.copysign(np.inf, gain), np.nan)
    return matrix, closed, totals


def totals_of(model: Equations, pairs: NDArray[np.intp], effort: Effort) -> Floats:
    """A state that may come to a loop has the loop's total, unless that is 0."""
    matrix, closed, ever = loops(model, pairs)
    totals = np.zeros(pairs.size)
    for total in np.unique(ever[ever != 0]):
        goals = np.isin(np.arange(pairs.size), closed[np.isclose(ever, total, equal_nan=True)])
        with np.errstate(invalid="ignore"):
            totals[np.isfinite(distances(matrix, goals))] += total
    passing = totals == 0
    passing[closed] = False
    if passing.any():
        within, states = matrix if passing.all() else matrix[passing][:, passing], pairs.shape[1]
        leaving = model.cost.take(pairs).ravel() + matrix @ ~passing
        ends = np.c_[leaving, model.reward.take(pairs).ravel()][passing]
        totals[passing] = _on_arrival(within, ends, np.flatnonzero(passing) // states, effort)
    return totals.reshape(pairs.shape)


def _gains(model: Equations, pairs: NDArray[np.intp], effort: Effort) -> Floats:
    """Each closed class has a gain of its own; other states average over where they end up."""
    matrix = _side_by_side(model, pairs).to_scipy()
    closed, classes = _closed(matrix)
    reward, time = (table.take(pairs.take(closed)) for table in (model.reward, model.cost))
    within = matrix if len(closed) == pairs.size else matrix[closed][:, closed]
    gain = np.full(pairs.shape, np.nan)
    gain.flat[closed] = _class_gains(within, classes, reward, time, effort)

    low, high = np.nanmin(gain, axis=1, keepdims=True), np.nanmax(gain, axis=1, keepdims=True)
    if len(torn := np.flatnonzero(np.isnan(gain) & (low < high))):
        rows = matrix[torn]
        ends = rows @ np.c_[np.isfinite(gain).ravel(), np.nan_to_num(gain).ravel()]
        gain.flat[torn] = _on_arrival(rows[:, torn], ends, torn // pairs.shape[1], Effort())
    return np.clip(np.where(np.isnan(gain), low, gain), low, high)


def _on_arrival(moves: Any, ends: Floats, policy: NDArray[np.intp], effort: Effort) -> Floats:
    """What states have gathered by the time that they leave. See `eliminated` for the arguments."""
    chain = Chain(SparseRows.from_scipy(moves), ALMOST_ONE, 0.0, 0, effort)
    leaving, worth = ends.T.copy()
    mean = chain.limit(worth)
    # What this chance lacks of 1 is about 2^-38 of the time to arrive.
    is_slow = np.isin(policy, policy[chain.solve(leaving)[0] < 1 - SLOW * (1 - ALMOST_ONE)])
    if is_slow.any():
        found = eliminated(moves[is_slow][:, is_slow], ends[is_slow])[:, 0]
        if np.isnan(found).any():  # the best guess: the mean among those that arrive in time
            arrived = chain.limit(leaving)
            mean /= np.where(arrived > 0, arrived, np.nan)
        mean[is_slow] = np.where(np.isnan(found), mean[is_slow], found)
    return mean
