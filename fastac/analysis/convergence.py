"""Does it converge? Where each replica stands, how fast it moves, and when its policy settled."""

import hashlib
import math
from collections.abc import Container
from typing import Any

import numpy as np

from fastac.analysis import rates, regulator
from fastac.analysis.exact.linear import EPSILON, largest
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measures import (
    ended_lately,
    errors_of,
    final,
    has_episodes,
    measure,
    measures,
    newest,
    of_policy,
)
from fastac.analysis.sampler import EFFORT, PIECE
from fastac.analysis.statistics import median, share_interval
from fastac.analysis.target import across
from fastac.analysis.theory import theory_of
from fastac.kernels.primitives import Floats

NEAR = 0.1
"""The regulator's w1 is near the optimum within this share of it."""
CLOSE = 0.01
"""The critic is near J*, or its fixed point, within this share of its size."""


def standing(run: LearningRun, solve: bool, effort: float) -> dict[str, Any]:
    """Where the replicas are now. `effort` limits how many policies are valued exactly."""
    offered = measures(run, solve)
    simple = [name for name in offered if name not in ("loss", "optimal", *run.peaks)]
    facts: dict[str, Any] = {name: median(final(run, name)) for name in simple}
    facts |= _episodes(run, "episode_length" in facts)
    if run.is_regulator:
        best = float(regulator.optimal_weight(run.discount))
        near = final(run, "w1_error") <= NEAR * abs(best)
        facts |= {"optimal_w1": best, "share_near_optimal": float(near.mean())}
    errs = offered.keys() & {f"{run.critic}_error", f"{run.gain}_error"}
    if solve and (run.policy or errs) and not run.predicts and run.target:
        reached = run.target.reached
        facts["optimal_gain" if run.average else "optimal_value"] = run.target.worth
        facts["reachable_states"] = int(reached.sum())
        # An error is compared with that of a critic of zeros.
        facts["size_of_J"] = size = float(run.target.value_error(np.zeros((1, len(reached))))[0])
        if run.has_values:
            facts[f"{run.critic}_near_optimal"] = facts[f"{run.critic}_error"].value <= CLOSE * size
        if run.policy and run.target.resolved:
            facts |= _policies(run, max(int(effort / run.policy_cost), 1))
        elif run.policy:
            facts["withheld"] = "rounding"
    if run.predicts and solve and run.has_tables and run.has_values:
        facts |= _prediction(run, offered)
    if run.has_tables and not (run.policy or run.predicts):
        facts["withheld"] = "policy"
    return facts


def size_of_values(run: LearningRun) -> float:
    """What a prediction's errors are compared with: the largest value at its fixed point, or else
    of its target policy. If those are all 0, it is the largest that it began with."""
    theory, critic = theory_of(run), run.critic or ""
    goal = theory.values if theory.fixed_values is None else theory.fixed_values
    size = first = 0.0 if goal is None else float(largest(goal[theory.counted]))
    if run.recorded(critic):
        values = run.table(critic, run.read(critic, np.array([0]), 1)[0])[0]
        first = float(largest(values[theory.counted]))
    return size if size > 1e-8 * first else first


def _prediction(run: LearningRun, offered: Container[str]) -> dict[str, Any]:
    theory, size = theory_of(run), size_of_values(run)
    facts = {"size_of_V": size, "counted_states": int(theory.counted.sum())}
    for name in [n for n in ("fixed_point_error", f"{run.critic}_error") if n in offered][:1]:
        facts["share_converged"] = float(np.mean(final(run, name) <= CLOSE * size))
    return facts


def _episodes(run: LearningRun, measured: bool) -> dict[str, Any]:
    """Why there is no length to give, if the model has episodes and there is none."""
    if measured and np.mean(ended_lately(run) > 0) > 0.5:
        return {}
    if not has_episodes(run):
        return {"episode_length": None}
    cause = "restarts" if run.restart else "revisits" if run.revisit else "too few"
    return {"episode_length": None, "no_episode_length": cause}


def _policies(run: LearningRun, affordable: int) -> dict[str, Any]:
    assert run.target and run.policy
    losing, right = of_policy(run, run.target)
    affordable += int(run.unjudged.sum())
    loss = newest(run, losing, affordable)
    optimal = newest(run, right, affordable if run.target.ties_add_up else None) == 1
    finite = (run.trace.diverged_at < 0)[: len(loss)]
    valued = ~run.unjudged[: len(loss)]
    loss, finite, optimal = loss[valued], finite[valued], optimal[~run.unjudged[: len(optimal)]]
    share, held = float(optimal.mean()), "softmax" if run.softmax else "greedy"
    facts: dict[str, Any] = {
        "policy": {0: held, 1: "frozen"}.get(run.draws, "drawn"),
        "share_optimal": share,
        "share_optimal_interval": [float(end) for end in share_interval(share, len(optimal))],
        "replicas_judged": len(optimal),
        "replicas_valued": len(loss),
        "loss": median(loss),
        "worst_loss": float(loss.max()),
    }
    if len(others := loss[~optimal[: len(loss)]]):
        facts["loss_of_others"] = median(others)
    if endless := int(np.sum(np.isinf(loss) & finite)):
        facts["endless"] = endless
    if run.unjudged.any():
        facts["unjudged"] = int(run.unjudged.sum())
    if run.draws:
        facts["draws"] = run.draws
    if run.softmax:
        facts["straying"] = _straying(run, run.policy)
    return facts


def _straying(run: LearningRun, policy: str) -> float:
    """The greatest chance of an action that is not optimal, in any replica and state."""

    def worst(piece: Floats) -> Floats:
        assert run.target
        return across(np.maximum, run.target.straying(run.chances(piece)))

    return float(run.apply(policy, worst, run.latest(policy), run.trace.replicas).max())


def rates_of(run: LearningRun) -> dict[str, Any]:
    """For each error: how it fell over about the last decade."""
    found, offered, target = {}, measures(run), None if run.predicts else run.target
    last = int(run.steps(run.last_row)[0])
    rows = run.decades(last)
    rows, scale = rows[rows > 0], 1.0
    if target:
        scale = max(largest(target.solution.value[target.counted]), abs(target.worth))
    for name in errors_of(run):
        if name not in offered or not run.recorded(array := offered[name].array) or len(rows) < 2:
            continue
        steps, error = measure(run, name, rows, run.sample(array, len(rows))[1])
        scale = size_of_values(run) if run.predicts else scale
        # In float32 only the storage rounds so coarsely, so its errors do not add up.
        rounding = 10 * 2.0**-23 if run.trace[array].dtype == np.float32 else 1000 * EPSILON
        floor = max(rounding * scale, 1e-300)
        found[name] = rates.rate(steps, np.maximum(error, floor)) | {
            "replicas": error.shape[1],
            "at_rounding": bool(median(error[-1]).value <= floor),
        }
    return found


def last_change(run: LearningRun) -> dict[str, Any] | None:
    """The step since which each greedy policy has been what it is, as far as the rows show.

    A move from one optimal action to another is no change: tied actions trade places for ever.
    A diverged replica never settles.
    """
    if not (run.actor and run.pairs and run.recorded(run.actor) and run.trace.rows > 1):
        return None
    rows, replicas = run.sample(run.actor, 200)
    if run.trace.rows * replicas <= min(PIECE, EFFORT / 4 / math.prod(run.pairs)):
        rows = np.arange(run.trace.rows)
    target = run.target
    weights = np.frombuffer(hashlib.shake_128().digest(8 * run.pairs[0]), np.uint64)  # at random

    def fingerprint(piece: Floats) -> Any:
        if target is None:
            return run.preferences(piece).argmax(axis=-1).astype(np.uint64) @ weights
        policies = target.greedy(run.preferences(piece))
        return ((policies + 1) * target.wrong(policies)).astype(np.uint64) @ weights

    seen, steps = run.apply(run.actor, fingerprint, rows, replicas), run.steps(rows)
    differs = seen != seen[-1]
    since = np.where(differs.any(axis=0), len(rows) - differs[::-1].argmax(axis=0), 0)
    settled = np.where(run.trace.diverged_at[:replicas] < 0, steps[since], steps[-1])
    return {
        "step": median(settled),
        "latest": int(settled.max()),
        "in_later_half": int((settled > steps[-1] / 2).sum()),
        "replicas": replicas,
        "rows": len(rows),
    }
