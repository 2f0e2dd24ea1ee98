"""`fastac solve`: a model's exact optimum, or the exact value of a given policy."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from fastac.analysis import exact, regulator
from fastac.analysis.exact.induction import Induction
from fastac.analysis.exact.ties import Ties
from fastac.analysis.exact.totals import NoTotal, require_end
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.parameters import checked, real, reals
from fastac.language.spaces import MultiDiscrete
from fastac.models.catalog import ModelSource, find
from fastac.models.coordinates import coordinates
from fastac.models.lqr import LQR
from fastac.models.mdp import FiniteMDP
from fastac.models.stages import check_periods
from fastac.models.task import Task
from fastac.reports.given_policy import GivenPolicy, policy_positions
from fastac.reports.solved import Solved, SolvedRegulator


def solve(
    model: ModelSource,
    *,
    discount: float | str | None = None,
    average: bool = False,
    horizon: object = None,
    policy: GivenPolicy | None = None,
    set: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Solved | SolvedRegulator:
    """Find a model's exact optimum, or the exact value of a policy. Print the result to read it.

    - `model`: a table, a simulator with finitely many states, or `"lqr"`, as `fastac.run` takes it.
    - `discount`, `average`, `horizon`: the criterion, as in `fastac.run`.
    - `policy`: give this policy's value and what it loses, in place of the optimum. It is an action
      for each state, as a list, a dictionary, a function or a CSV file, or one action for all. For
      `lqr` it is the feedback gain w1, or w1 and σ.
    - `parameters`: new values for the model's parameters.
    """
    if not isinstance(set, Mapping | None):
        raise InputError('set must be a dictionary of names and values, as {"noise": 1}.')
    changes = {**parameters, **(set or {})}
    task = Task.asked(find(model, changes), discount, average, horizon, changes)
    require_end(task)
    if isinstance(task.model, LQR) and not task.horizon:
        return _regulator(task.model, task.discount, policy)
    if mdp := task.mdp:
        return _of_tables(task, mdp, None if policy is None else policy_positions(task, policy))
    return _of_simulator(task, policy)


def _of_simulator(task: Task, policy: GivenPolicy | None) -> Solved:
    from fastac.engine.following.tabulation import follow

    found = follow(task)
    given = None if policy is None else policy_positions(task, policy, found)[:, found.positions]
    limit = task.limit if task.total and task.limit and not task.horizon else None
    solved = _of_tables(task, found.mdp, given, found.positions)
    solved = dataclasses.replace(solved, tail=found.tail, time_limit=limit)
    if (values := solved.value if solved.values is None else solved.values) is None:
        return solved
    known = {action: i for i, action in enumerate(solved.actions.tolist())}
    chosen = np.array([known.get(action, 0) for action in np.atleast_2d(solved.policy)[0].tolist()])
    bound = (solved.error_bound or 0) + found.slack(task, chosen, values)
    return dataclasses.replace(solved, error_bound=bound)


def _of_tables(task: Task, mdp: FiniteMDP, given: Any, positions: Any = None) -> Solved:
    """`given` is [period, state]. `positions` are those of a simulator's states."""
    found = _over_periods(task, mdp, given) if task.horizon else _for_ever(task, mdp, given)
    axes, states = None, task.model.states
    if isinstance(states, MultiDiscrete):
        cells = np.arange(len(states)) if positions is None else positions
        names = (axis.name for axis in coordinates(states, "state", 0))
        axes = dict(zip(names, np.unravel_index(cells, states.sizes), strict=True))
    return dataclasses.replace(found, positions=positions, coordinates=axes)


def _for_ever(task: Task, mdp: FiniteMDP, given: Any) -> Solved:
    if given is None:
        best = exact.optimum(mdp, task.discount)
        ties = _ties(mdp, best)
        chosen, optimal = (ties.policy, ties.optimal) if ties else (best.policy, best.optimal)
        resolved = best.resolved and (ties is None or ties.resolved)
        return _solved(task, mdp, chosen, best, optimal=optimal, resolved=resolved)

    positions = given[0]
    values = exact.policy_values(mdp, task.discount, positions[None])[0]
    found, verdict = None, {}
    with suppress(exact.NoSingleGain):
        found = exact.following(mdp, task.discount, positions)
        values = found.value if found.gain is None else np.full_like(values, found.gain)
    with suppress(exact.NoSingleGain, NoTotal):
        best = exact.optimum(mdp, task.discount)
        error = best.error_bound + (found.error_bound if found else 0)
        verdict = _judged(mdp, best, positions, values, error)
    return _solved(task, mdp, positions, found, gains=values if task.average else None, **verdict)


def _over_periods(task: Task, mdp: FiniteMDP, given: Any) -> Solved:
    """Of each period but the first, only the values and the policy are kept."""
    check_periods(task.horizon, len(mdp.states))
    induction = Induction(mdp, task.discount, task.horizon)
    shape = task.horizon, len(mdp.states)
    values, chosen, bound = np.empty(shape), np.empty(shape, np.int32), 0.0
    for period, stage in enumerate(induction.backwards(given), 1):
        values[-period], chosen[-period] = stage.value, stage.policy
        bound = max(bound, stage.error_bound)
    more: dict[str, Any] = {"optimal": stage.optimal}
    if given is not None:
        loss = 0.0
        for best, own in zip(induction.backwards(), values[::-1], strict=True):
            short = float((best.value - own).max())
            loss = max(loss, short * (short > best.error_bound + bound))
        more = {"loss": loss, "is_optimal": not loss}
    found = dataclasses.replace(stage, error_bound=bound)
    return _solved(task, mdp, chosen, found, horizon=task.horizon, values=values, **more)


def _ties(mdp: FiniteMDP, best: exact.Solution) -> Ties | None:
    tied = best.gain is not None and best.optimal.sum() > len(mdp.states)
    return Ties(mdp, best) if tied else None


def _judged(
    mdp: FiniteMDP, best: exact.Solution, policy: Any, values: Floats, error: float
) -> dict[str, Any]:
    """A given policy's `loss`, and `is_optimal` if rounding lets it be told."""
    live, taken = policy >= 0, (np.arange(len(policy)), policy)
    wrong = live & ~best.optimal[taken]
    target = best.value if best.gain is None else np.full_like(values, best.gain)
    hopeful = target > -np.inf  # and a total that has no limit is as bad as any
    loss = float(np.max(target[hopeful] - np.where(np.isnan(values), -np.inf, values)[hopeful]))
    if loss > 2 * error:
        return {"loss": loss, "is_optimal": False}
    if wrong.any():  # rounding hides the loss of value, which is at least that of one action
        gap = (best.value[wrong] - best.q[taken][wrong]).max()
        return {"loss": float(gap) if best.gain is None else 0.0, "is_optimal": False}
    ties = _ties(mdp, best)
    if not best.resolved or (ties and not ties.resolved):
        return {"loss": 0.0, "resolved": False}
    return {"loss": 0.0, "is_optimal": not ties or bool(ties.keeps_bias(policy[None], live)[0])}


def _solved(
    task: Task, mdp: FiniteMDP, policy: Any, found: exact.Solution | None, **more: Any
) -> Solved:
    labels = mdp.actions if policy.min() >= 0 else np.append(mdp.actions.astype(object), [None])
    if found:
        more |= {field: getattr(found, field) for field in ("value", "q", "error_bound", "gain")}
        more["start_value"] = None if task.average else float(mdp.from_start(found.value))
    discount = None if task.average else task.discount
    return Solved(task.model.name, discount, mdp.states, mdp.actions, labels[policy], **more)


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
