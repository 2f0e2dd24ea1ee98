"""Is it bounded? The peaks over every step, beside Gosavi's (2014) Theorem 2 where it holds.

    bound_J = max(max|J₀|, r_max / (1 − λ)),    bound_H = max(max|H₀|, r_max + λ bound_J)

J and H are the arrays in the roles OPTIMAL_VALUE and OPTIMAL_Q, if the learner claims the bounds.
λ is the most that one transition leaves of the future: the discount, or its power if transitions
can take less than a unit of time. The theorem needs step sizes in [0, 1], which a run enforces.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis import entries, growth
from fastac.analysis.growth import GROWING, Kind
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.sampler import PIECE, Rows
from fastac.analysis.statistics import median
from fastac.kernels.primitives import Floats
from fastac.language.roles import Bounds, Role

ROUNDING = 1e-9
"""How far past a bound, relative to it, rounding may carry an iterate."""
_VALUES = Role.OPTIMAL_VALUE, Role.POLICY_VALUE, Role.OPTIMAL_Q, Role.POLICY_Q, Role.GAIN
_UNBOUNDED = Role.PREFERENCES, Role.LOGITS, Role.WEIGHTS, Role.VISITS, Role.UPDATES, Role.CLIPPED
"""A sound learner may drive these up for ever."""


def bounds(run: LearningRun) -> dict[str, float] | str:
    """The bounds on J and H, by their own names, or else the condition that is not met."""
    largest = run.reward_bound
    names = [run.roles.get(role, "") for role in (Role.OPTIMAL_VALUE, Role.OPTIMAL_Q)]
    peaks = [f"peak_{name}" for name in names]
    if run.trace.settings["learner"]["bounds"] != Bounds.THEOREM_2:
        return "claim"
    if run.shares_features:
        return "features"
    if not all(peak in run.peaks and run.paths[peak].startswith("learner.") for peak in peaks):
        return "peaks"
    if run.discount == 1:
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
        return float(run.trace.fixed("model/time").min(initial=1.0))
    rows = run.rows(24)
    ticking = (run.read("time", rows) == run.steps(rows)[:, None]).all()
    return 1.0 if ticking else None


def boundedness(run: LearningRun, effort: float) -> dict[str, Any]:
    """The facts that docs/reference/findings.md lists. `effort` limits those on growth."""
    at = run.trace.diverged_at
    diverged = np.argsort(at, kind="stable")[np.count_nonzero(at < 0) :]
    facts: dict[str, Any] = {
        "diverged": len(diverged),
        "diverged_replicas": diverged.tolist(),
        "diverged_at": at[diverged].tolist(),
        "growth": {},
    }
    replicas = min(run.trace.replicas, int(effort / 1000))
    diverging = np.zeros(replicas, bool)
    for peak in run.peaks:
        now = run.last(peak)
        facts[peak] = float(now.max())
        if run.trace.steps_done:
            facts["growth"][peak], gone = _growth(run, peak, now, replicas)
            diverging |= gone
    facts["entries"] = {}
    for name in entries.watched(run) if len(_rows(run)) > 1 else ():
        cost = 50 * max(math.prod(run.trace[name].shape[2:]), 20)
        some = min(replicas, run.trace[name].shape[1], int(effort / cost))
        if some and not _is_excused(run, name, facts.get(f"peak_{name}", np.inf)):
            hidden, gone = _entries(run, name, some)
            shown = facts["growth"].get(f"peak_{name}", {})
            kinds = {k: g for k, g in hidden["kinds"].items() if g["replicas"] > _as_fast(shown, k)}
            facts["entries"] |= {name: hidden | {"kinds": kinds}} if kinds else {}
            diverging[:some] |= gone
    facts["diverging"] = int(diverging.sum())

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


def _rows(run: LearningRun) -> Rows:
    """Those that growth is judged by: about the last two decades."""
    rows = run.decades(run.trace.steps_done)
    if len(rows) <= growth.FEWEST_RISES:  # rows are sparse, so look further back
        rows = np.arange(max(run.trace.rows - growth.FEWEST_RISES - 2, 0), run.trace.rows)
    return rows[rows > 0]


def _growth(
    run: LearningRun, peak: str, now: Floats, replicas: int
) -> tuple[dict[str, Any], NDArray[np.bool_]]:
    """How a peak grew over about the last decade of steps, and in which replicas it diverges."""
    if len(rows := _rows(run)) < 2:
        return {"now": median(now)}, np.zeros(replicas, bool)
    steps, peaks = run.steps(rows), run.read(peak, rows, replicas).astype(float)
    facts, gone = _judged(run, peak[5:], steps, peaks, growth.classify(steps, peaks), pool=True)
    return {"now": median(now)} | facts, gone


def _entries(
    run: LearningRun, name: str, replicas: int
) -> tuple[dict[str, Any], NDArray[np.bool_]]:
    """The same for the entries that grow unseen by any peak."""
    peaks, found = entries.suspects(run, name, rows := _rows(run), replicas)
    facts, gone = _judged(run, name, run.steps(rows), peaks, found, pool=False)
    kinds = {k: group for k, group in facts["kinds"].items() if k in (*GROWING, Kind.OVERFLOWED)}
    kept = {"since_step": facts["since_step"], "replicas": replicas, "kinds": kinds}
    return kept, gone | (found.kind == Kind.OVERFLOWED)


def _as_fast(peak: dict[str, Any], kind: str) -> int:
    """In how many replicas a peak is found to grow in this manner, or in a faster."""
    groups = [*peak.get("kinds", {}).items()]
    groups += [(peak["together"]["kind"], peak["together"])] if "together" in peak else []
    rank = [*Kind].index
    return sum(group["replicas"] for own, group in groups if rank(own) <= rank(Kind(kind)))


def _judged(
    run: LearningRun, name: str, steps: Any, peaks: Floats, found: growth.Growth, pool: bool
) -> tuple[dict[str, Any], NDArray[np.bool_]]:
    size = _as_values(run, name, peaks[-1])
    role, reach, excused = _role(run, name), _largest_value(run), _is_excused(run, name, size)
    found.kind[excused & np.isin(found.kind, GROWING)] = Kind.UNCLEAR
    facts = growth.summary(steps, peaks, found, pool=pool and not np.all(excused))

    gone = found.kind == Kind.EXPONENTIAL
    # A recorded array with neither a peak nor a role may be a count or a sum.
    if reach is not None and role not in _UNBOUNDED and (role or pool):
        gone |= (found.kind == Kind.POWER) & (size > 10 * reach) & (peaks[-1] > 2 * peaks[0])
    return facts, gone


def _as_values(run: LearningRun, name: str, peaks: Floats) -> Floats:
    """[replica]: how large weights are in a value's unit, which small features are far from."""
    if not (name in run.linear and run.is_table(name) and run.features):
        return peaks

    def largest(piece: Floats) -> Floats:
        values = np.nan_to_num(run.table(name, piece), nan=np.inf, neginf=0.0)
        return np.abs(values).reshape(len(piece), -1).max(axis=1)

    if run.features.cost + len(peaks) * run.features.states > PIECE:
        return peaks * math.sqrt(run.features.basis.largest)
    return run.apply(name, largest, run.latest(name), len(peaks))[0]


def _role(run: LearningRun, name: str) -> Role | None:
    """A running mean has that of its array."""
    return next((role for role, array in run.roles.items() if array == run.iterate(name)), None)


def _is_excused(run: LearningRun, name: str, size: Any) -> Any:
    """An estimate that is still within the range of the values may only be on its way there.

    A network's weights multiply whenever the spread that they are relative to shrinks.
    """
    if run.is_network and run.shape(name):
        return np.isfinite(size)
    reach = _largest_value(run) or _typical_value(run)
    if run.is_network:  # its first estimates overshoot
        return size <= 10 * reach
    return (_role(run, name) in _VALUES) & (size <= reach)


def _typical_value(run: LearningRun) -> float:
    """Where no limit on the values is known: ten times what the rewards so far would suggest."""
    reward = max(run.reward_bound or 0, np.abs(run.last("reward")).max() / run.trace.steps_done)
    return float(10 * reward * (run.lookahead if run.discount == 1 else 1 / (1 - run.discount)))


def _largest_value(run: LearningRun) -> float | None:
    """That any policy can have, if the model says enough."""
    largest = run.reward_bound
    if run.horizon and largest is not None:
        return float(run.horizon * largest)
    if run.average or largest is None or (shortest := _shortest_time(run)) is None:
        return None
    kept = run.discount**shortest
    return largest / (1 - kept) if kept < 1 else None
