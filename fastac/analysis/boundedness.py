"""Is it bounded? The peaks over every step, beside Gosavi's (2014) Theorem 2 where it holds.

    bound_J = max(max|J₀|, r_max / (1 − λ)),    bound_H = max(max|H₀|, r_max + λ bound_J)

J and H are the arrays in the roles OPTIMAL_VALUE and OPTIMAL_Q, if the learner claims the bounds.
λ is the most that one transition leaves of the future: the discount, or its power if transitions
can take less than a unit of time. The theorem needs step sizes in [0, 1], which a run enforces.
"""

from typing import Any

import numpy as np

from fastac.analysis.learning_run import LearningRun
from fastac.analysis.statistics import median
from fastac.language.roles import Bounds, Role

ROUNDING = 1e-9
"""How far past a bound, relative to it, rounding may carry an iterate."""


def bounds(run: LearningRun) -> dict[str, float] | str:
    """The bounds on J and H, by their own names, or else the condition that is not met."""
    largest = run.trace.settings["model"]["reward_bound"]
    names = [run.roles.get(role, "") for role in (Role.OPTIMAL_VALUE, Role.OPTIMAL_Q)]
    peaks = [f"peak_{name}" for name in names]
    if run.trace.settings["learner"]["bounds"] != Bounds.THEOREM_2:
        return "claim"
    if not all(peak in run.peaks and run.paths[peak].startswith("learner.") for peak in peaks):
        return "peaks"
    if run.average:
        return "discount"
    if largest is None:
        return "reward_bound"
    if (shortest := _shortest_time(run)) is None:
        return "least_time"
    if (kept := run.discount**shortest) == 1:
        return "discounting"
    j, h = (float(run.read(peak, np.array([0])).max()) for peak in peaks)
    j = max(j, largest / (1 - kept))
    h = max(h, largest + kept * j)
    return {names[0]: j, names[1]: h} if np.isfinite(h) else "finite"


def _shortest_time(run: LearningRun) -> float | None:
    """Of any transition, or 1 if that is less. A simulator's tables need not hold its times."""
    if "time" not in run.trace:
        return 1.0
    if run.trace.settings["model"]["tabular"] and not run.trace.settings["model"]["code"]:
        with run.trace.opened() as file:
            return float(file["model/time"][:].min(initial=1.0))
    rows = run.rows(24)
    ticking = (run.read("time", rows) == run.steps(rows)[:, None]).all()
    return 1.0 if ticking else None


def boundedness(run: LearningRun) -> dict[str, Any]:
    """The facts, under the keys that docs/analysis.md lists."""
    at = run.trace.diverged_at
    diverged = np.argsort(at, kind="stable")[np.count_nonzero(at < 0) :]
    facts: dict[str, Any] = {
        "diverged": len(diverged),
        "diverged_replicas": diverged.tolist(),
        "diverged_at": at[diverged].tolist(),
        "growth": {},
    }
    for peak in run.peaks:
        now = run.last(peak)
        facts[peak] = float(now.max())
        if run.trace.steps_done:
            facts["growth"][peak] = _growth(run, peak, now)

    if isinstance(found := bounds(run), str):
        facts |= {"bound_J": None, "bound_H": None, "no_bound": found}
    else:
        facts |= {f"bound_{name}": bound for name, bound in found.items()}
        facts["within_bounds"] = all(
            facts[f"peak_{name}"] <= bound * (1 + ROUNDING) for name, bound in found.items()
        )
    if (counter := run.first(Role.CLIPPED)) and run.parameters.get("clip"):
        clipped, steps = run.last(counter), max(run.trace.steps_done, 1)
        facts["clipping"] = {
            "limit": run.parameters["clip"],
            "replicas": int(np.count_nonzero(clipped)),
            "share_of_steps": median(clipped / steps),
        }
    return facts


def _growth(run: LearningRun, peak: str, now: Any) -> dict[str, Any]:
    """The power of the step that the peak grew like, over about the last decade of steps."""
    end = run.trace.steps_done
    row = np.minimum(np.maximum(run.row_before([end // 10]), 1), run.trace.rows - 1)
    before, since = run.read(peak, row)[0], int(run.steps(row)[0])
    growth: dict[str, Any] = {"now": median(now)}
    if 0 < since < end:
        with np.errstate(all="ignore"):
            power = np.log(now / before) / np.log(end / since)
        power = np.where(np.isfinite(now), np.where(now == before, 0.0, power), np.inf)
        growth |= {"since_step": since, "before": median(before), "power": median(power)}
    return growth
