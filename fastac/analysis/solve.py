"""`fastac solve`: a model's exact optimum, or the exact value of a given policy."""

import csv
import itertools
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis import exact, regulator
from fastac.analysis.solved import Solved, SolvedRegulator
from fastac.errors import InputError
from fastac.language.parameters import changed, checked, real, reals
from fastac.models.catalog import find
from fastac.models.lqr import LQR
from fastac.models.mdp import FiniteMDP, quoted
from fastac.models.task import criterion


def solve(
    model: Any,
    *,
    discount: float | str | None = None,
    average: bool = False,
    policy: Any = None,
    **parameters: Any,
) -> Solved | SolvedRegulator:
    """Solve a finite model or `lqr` exactly. `parameters` change the model, as `--set` does.

    With `policy`, give that policy's value and what it loses. It is an action label for each
    state (a list, or text with commas), a mapping from state to action, or one action for all
    states. For `lqr` it is w1, or w1 and σ.
    """
    problem = changed(find(model), parameters)
    gamma = criterion(problem, discount, average)
    if isinstance(problem, LQR):
        return _regulator(problem, gamma, policy)
    if (mdp := problem.exact(gamma)) is None:
        raise InputError(
            f"{problem.name} has no exact solution: it is not a table of transitions, nor lqr. "
            "Learn it with fastac run."
        )
    if policy is None:
        return Solved.of(problem.name, mdp, gamma, exact.optimum(mdp, gamma))

    positions = policy_positions(mdp, policy)
    values = exact.policy_values(mdp, gamma, positions[None])[0]
    found = loss = None
    with suppress(exact.NoSingleGain):
        found = exact.following(mdp, gamma, positions)
        values = found.value if found.gain is None else np.full_like(values, found.gain)
    with suppress(exact.NoSingleGain):
        best = exact.optimum(mdp, gamma)
        loss = float(np.max((best.value if best.gain is None else best.gain) - values))
        if loss <= 2 * (best.error_bound + (found.error_bound if found else 0)):
            loss = 0.0
    return Solved.of_policy(problem.name, mdp, gamma, positions, found, values, loss)


def policy_positions(mdp: FiniteMDP, policy: Any) -> NDArray[np.intp]:
    """Each state's action as a position; -1 in terminal states."""
    live = np.asarray(mdp.available.any(axis=1))
    known = {str(action): position for position, action in enumerate(mdp.actions.tolist())}
    positions = np.full(len(live), -1)
    actions = map(str, _listed(mdp, live, policy))
    for state, action in zip(np.flatnonzero(live), actions, strict=True):
        if (position := known.get(action, known.get(action.strip()))) is None:
            some = ", ".join(map(quoted, mdp.actions[:10])) + (", ..." if len(known) > 10 else "")
            raise InputError(
                f"the policy has the unknown action {quoted(action)} in state "
                f"{quoted(mdp.states[state])}. Choose from: {some}."
            )
        positions[state] = position
    return positions


def _listed(mdp: FiniteMDP, live: NDArray[np.bool_], policy: Any) -> list[Any]:
    """An action label for each state that is not terminal."""
    if isinstance(policy, Mapping):
        by_state = {str(state): action for state, action in policy.items()}
        states = list(map(str, mdp.states.tolist()))
        for state in sorted(by_state.keys() - states):
            raise InputError(f"the policy names the unknown state {quoted(state)}.")
        for state in itertools.compress(states, live):
            if state not in by_state:
                raise InputError(f"the policy has no action for state {quoted(state)}.")
        policy = [by_state.get(state) for state in states]
    elif isinstance(policy, str) and policy not in map(str, mdp.actions):
        policy = next(csv.reader([" ".join(policy.splitlines())], skipinitialspace=True), [])
    actions = [policy] if isinstance(policy, str) or not np.iterable(policy) else list(policy)
    if len(actions) == len(live):
        return list(itertools.compress(actions, live))
    if len(actions) not in (1, live.sum()):
        raise InputError(
            f"the policy has {len(actions):,} actions. Give one for each of the {live.sum():,} "
            "states that have a choice, in order, or one for them all."
        )
    return actions if len(actions) > 1 else actions * int(live.sum())


def _regulator(model: LQR, discount: float, policy: Any) -> SolvedRegulator:
    best = (float(regulator.optimal_weight(discount)), 0.0)
    given = best if policy is None else checked("policy", reals, policy)
    if len(given) not in (1, 2):
        raise InputError(f"policy = {policy}: for lqr, give w1, or w1 and σ.")
    w1, sigma = given[0], checked("σ", real(0), given[1] if len(given) == 2 else 0)

    def worth(w1: float, sigma: float) -> float:
        if discount == 1:
            return float(regulator.gain(w1, sigma, noise=model.noise))
        return float(regulator.value(w1, sigma, discount, model.noise, model.start_at))

    return SolvedRegulator(
        model=model.name,
        discount=None if discount == 1 else discount,
        w1=w1,
        sigma=sigma,
        curvature=float(regulator.curvature(w1, discount)),
        start=model.start_at,
        value=None if discount == 1 else worth(w1, sigma),
        gain=worth(w1, sigma) if discount == 1 else None,
        loss=None if policy is None else max(worth(*best) - worth(w1, sigma), 0.0),
    )
