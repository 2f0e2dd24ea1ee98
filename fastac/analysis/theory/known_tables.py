"""What a learner's tables should come to, where their roles say."""

import math

import numpy as np

from fastac.analysis.exact.bellman import future_kept
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.target import valuation
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role

MOST_ENTRIES = 10_000


def known_tables(run: LearningRun) -> dict[str, Floats]:
    """By array. Under average reward they are known only up to a constant, and so are not given."""
    if run.average or run.shares_features or not run.pairs or math.prod(run.pairs) > MOST_ENTRIES:
        return {}
    found: dict[str | None, Floats] = {}
    if (run.q or (run.has_values and Role.OPTIMAL_VALUE in run.roles)) and run.target:
        found = {run.first(Role.OPTIMAL_VALUE): run.target.solution.value}
        found[run.q] = run.target.solution.q
    elif Role.POLICY_Q in run.roles and (q := _exploring(run)) is not None:
        found = {run.critic: np.nan_to_num(q.max(axis=1), neginf=0), run.first(Role.POLICY_Q): q}
    return {n: table for n, table in found.items() if n and run.is_table(n) and n not in run.linear}


def _exploring(run: LearningRun) -> Floats | None:
    """The action values of the best policy that explores as much as the run did at its end."""
    if not run.target:
        return None
    mdp, q = run.target.mdp, run.target.solution.q
    choices = np.maximum(mdp.available.sum(axis=1, keepdims=True), 1.0)
    chance = run.schedule("exploration", A=choices)
    if chance is None or (chance > 1 - 1 / choices)[choices > 1].any():
        return None
    kept = future_kept(mdp, run.discount)
    values_of = valuation(mdp, run.discount, run.horizon)
    for _ in range(100 * bool(np.any(chance))):
        best = np.arange(q.shape[1]) == q.argmax(axis=1)[:, None]
        other = chance * (choices > 1) / np.maximum(choices - 1, 1)
        policy = np.where(best, 1 - other * (choices - 1), other) * mdp.available
        if not np.isfinite(values := values_of(policy[None])[0]).all():
            return None
        ahead = mdp.expected(mdp.rewards(run.discount) + kept * values[mdp.next_state])
        old, q = q, np.where(mdp.available, ahead, -np.inf)
        if np.allclose(q, old, 1e-12, 0):
            break
    return q
