"""What theory expects of a run beside what was measured: the facts in docs/reference/theory.md."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastac.analysis.exact.linear import one_thread
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.rates import slopes
from fastac.analysis.sampler import PIECE, last_decade
from fastac.analysis.statistics import median
from fastac.analysis.theory import Theory, theory_of
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role

FAR = 1e12
"""A step by which a schedule has come to its final form."""
SAME_POWER = 0.05
"""A logarithm changes a power by less than this, so far out."""
NO_NOISE = 1e-20
"""A share of the noise's variance that only rounding leaves."""


def expectations(run: LearningRun, short: bool) -> dict[str, Any]:
    theory = theory_of(run)
    about = run.trace.settings["learner"]
    is_chosen = about["code"] or any(name.endswith("_step") for name in about["set"])
    facts: dict[str, Any] = {"schedules": [*_time_scales(run)] if is_chosen or not short else []}
    if short and not run.predicts:
        return facts
    point = theory.fixed_point
    facts |= {"fixed_point": point, "stable": theory.stable, "predicted_spread": None}
    if not theory.system:
        return facts | {"no_theory": theory.withheld}
    assert theory.eigenvalues is not None
    modes = theory.system.modes
    facts["eigenvalues"] = np.c_[theory.eigenvalues.real, theory.eigenvalues.imag]
    facts["ode"] = {"arrays": theory.names, "array": theory.main, "clock": theory.clock}
    facts["ode"] |= {"time": float(theory.time([run.trace.steps_done])[0])}
    facts["ode"] |= {"still": len(theory.eigenvalues) - len(modes)}
    facts["ode"] |= {"slowest": float(modes[0].real) if len(modes) else 0.0}
    if theory.chain and theory.chain.classes > 1:
        facts["classes"] = {"count": theory.chain.classes, "replicas": int(theory.members.sum())}
    if theory.chain and theory.fixed_values is not None and theory.values is not None:
        gaps = np.abs(theory.fixed_values - theory.values)[theory.counted]
        rms = math.sqrt(gaps**2 @ theory.chain.visits[theory.counted])
        facts["fixed_point_distance"] = {"max": float(gaps.max()), "rms": rms}
    if not run.trace.steps_done:
        return facts
    if not theory.stable:
        return facts | _escape(theory)
    facts["schedules"] += _best_rate(theory)
    return facts if short else facts | _spread(theory)


def _power(run: LearningRun, name: str | None) -> tuple[float, float] | None:
    """The c and p of c k^-p that a schedule comes to, with every count growing like k."""
    k = np.array([FAR, 10 * FAR])
    if not isinstance(run.parameters.get(name or ""), str):
        return None
    if (sizes := run.schedule(name or "", k=k, n=k, m=k, A=2.0)) is None:
        return None
    sizes = sizes * np.ones(2)
    if not (sizes > 0).all() or not np.isfinite(sizes).all():
        return None
    p = round(math.log10(sizes[0] / sizes[1]), 3) + 0.0
    return float(sizes[0] * FAR**p) if abs(p) < 10 else math.inf, p


def _time_scales(run: LearningRun) -> Iterator[dict[str, Any]]:
    """What follows another's estimates must move more slowly than they do."""
    by_gradient = run.first(Role.PREFERENCES, Role.LOGITS, Role.GAUSSIAN_WEIGHTS, Role.WEIGHTS)
    pairs = [("actor_step", "critic_step")] * bool(by_gradient and Role.POLICY_VALUE in run.roles)
    for slow, fast in [("critic_step", "correction_step")] if run.predicts else pairs:
        if (a := _power(run, slow)) and (b := _power(run, fast)):
            # Only a prediction's two are in the same unit, so that their sizes can be compared.
            is_larger = run.predicts and abs(a[1] - b[1]) <= SAME_POWER and a[0] > 1.001 * b[0]
            if is_larger or a[1] < b[1] - SAME_POWER:
                powers = {"slow_power": a[1], "fast_power": b[1], "is_larger": is_larger}
                yield {"cause": "time_scales", "slow": slow, "fast": fast} | powers


def _asymptote(theory: Theory) -> tuple[float, float, float] | None:
    """The c and p of its clock, and the rate at which its slowest direction shrinks."""
    assert theory.system
    form = _power(theory.run, theory.clock)
    return (*form, -theory.system.modes[0].real) if form and len(theory.system.modes) else None


def _best_rate(theory: Theory) -> Iterator[dict[str, Any]]:
    if form := _asymptote(theory):
        c, p, slowest = form
        if p > 1 + SAME_POWER:
            yield {"cause": "summable_steps", "name": theory.clock, "power": p}
        elif p == 1 and c * slowest < 0.5:
            found = {"name": theory.clock, "c": c, "least": 0.5 / slowest, "power": c * slowest}
            yield {"cause": "slow_rate"} | found


def _is_noiseless(theory: Theory) -> bool:
    """At the fixed point."""
    assert theory.system and theory.system.noise is not None
    return bool(theory.system.noise < NO_NOISE)


def _limit_of_rate(theory: Theory) -> float | None:
    """The power of k that the error comes to. With no noise left it may fall faster than any."""
    assert theory.system
    if not (form := _asymptote(theory)) or theory.system.noise is None:
        return None
    c, p, slowest = form
    if _is_noiseless(theory):
        return -c * slowest if p == 1 else None
    return -min(0.5, c * slowest) if p == 1 else -p / 2 + 0.0 if 0 <= p < 1 else 0.0


def measured_spread(theory: Theory, name: str, rows: Any) -> tuple[Floats | None, int]:
    """[row, ...]: the standard deviation across the replicas that the theory is about, and
    how many those are."""
    run = theory.run
    count = run.trace.replicas if rows is None else run.recorded(name)
    count = min(count, max(8 * PIECE // math.prod(run.shape(name)) // len(run.steps(rows)), 2))
    if (members := theory.members[:count]).sum() < 2:
        return None, 1
    with np.errstate(all="ignore"):
        values = run.read(name, rows, count)[:, members]
        return values.std(axis=1, ddof=1, dtype=float), values.shape[1]


@one_thread()
def _spread(theory: Theory) -> dict[str, Any]:
    run, end, name = theory.run, theory.run.trace.steps_done, theory.main
    facts: dict[str, Any] = {"predicted_rate": {"limit": _limit_of_rate(theory)}}
    if (measured := measured_spread(theory, name, run.latest(name))[0]) is not None:
        facts["measured_spread"] = measured[0]
    if theory.no_spread:
        return facts | {"no_spread": theory.no_spread}
    if (run.trace.diverged_at >= 0).any():
        return facts | {"no_spread": "overshooting"}
    steps = run.steps(run.decades(end))
    steps = np.union1d(steps, end)
    steps = steps[last_decade(steps) :]
    steps = steps[steps > 0]
    covariances = np.array([*theory.covariances(steps)])
    if not (np.abs(covariances) < 1e200).all():
        return facts | {"no_spread": "overshooting"}
    facts["predicted_spread"] = theory.deviations(covariances[-1])
    facts["noiseless"] = _is_noiseless(theory)
    if name == run.critic and run.has_values and len(steps) > 1:
        path: Any = theory.path(steps)
        sizes = np.array([_error_size(theory, *at) for at in zip(path, covariances, strict=True)])
        if sizes.min() > 0:
            slope = float(slopes(steps, sizes[:, None])[0])
            facts["predicted_rate"] |= {"since_step": int(steps[0]), "power": slope}
    return facts | _averaged(theory)


def _averaged(theory: Theory) -> dict[str, Any]:
    """The spread of Polyak and Ruppert's mean, which tends to that of A⁻¹ Γ A⁻ᵀ / k."""
    run, after = theory.run, theory.run.parameters.get("mean_after") or 0
    end, name = run.trace.steps_done, f"mean_{theory.main}"
    if theory.main not in run.means or run.trace.age or after >= end:
        return {}
    half = len(both := next(theory.covariances(np.array([end]), after))) // 2
    predicted = theory.deviations(both[half:, half:]) / (end - after)
    measured = measured_spread(theory, name, run.latest(name))[0]
    known = {} if measured is None else {"measured_spread": measured[0]}
    return {"averaged": {"array": name, "predicted_spread": predicted} | known}


def _error_size(theory: Theory, point: Floats, covariance: Floats) -> float:
    """The median `fixed_point_error`, if the weights were normal."""
    run, (sizes, axes) = theory.run, np.linalg.eigh(covariance)
    root = axes * np.sqrt(sizes.clip(min=0)) @ axes.T
    each = run.table(run.critic, theory.part(root, None))
    noise = np.random.default_rng(0).normal(size=(500, len(sizes))) @ each
    offset = run.table(run.critic, point[None] - theory.fixed_points[theory.main])
    gaps = np.abs(np.r_[noise, -noise] + offset)
    return float(np.median(gaps[:, theory.counted if run.predicts else slice(None)].max(axis=1)))


@np.errstate(all="ignore")
def _escape(theory: Theory) -> dict[str, Any]:
    """How fast the replicas leave an unstable fixed point, for each unit of the ODE's time."""
    run, name = theory.run, theory.main
    if not run.recorded(name) or run.trace.rows < 3:
        return {}
    rows, replicas = run.sample(name, 200)
    centre = theory.fixed_points.get(name, 0.0)
    sizes = run.apply(name, lambda x: np.abs(x - centre).reshape(len(x), -1).max(1), rows, replicas)
    logs, times = np.log(sizes[:, theory.members[:replicas]]), theory.time(run.steps(rows))
    if not logs.size:
        return {}
    # Each up to where it overflowed, and from half its time before that.
    last = np.maximum((logs < math.log(1e290)).cumprod(axis=0).sum(axis=0) - 1, 1)
    first, each = np.minimum(np.searchsorted(times, times[last] / 2), last - 1), range(len(last))
    rises = np.nan_to_num(logs[last, each] - logs[first, each], nan=0, posinf=0, neginf=0)
    has_left = (rises > 0) & (logs[last, each] > logs[: len(logs) // 2].min(axis=0) + math.log(2))
    has_left &= logs[last, each] > logs[0] + math.log(2)
    assert theory.eigenvalues is not None
    exponent = {"predicted": float(theory.eigenvalues[0].real)}
    measured = median(rises / (times[last] - times[first]))
    size = float(theory.sizes([run.trace.steps_done])[0])
    return {
        "exponent": exponent | {"measured": measured, "step_size": size},
        "escaping": int((has_left & (rises > math.log(1.5))).sum()),
    }
