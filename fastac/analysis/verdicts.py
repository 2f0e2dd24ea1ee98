"""All that is found about a run, and the one word that sums it up."""

import math
from typing import Any

import numpy as np

from fastac.analysis import convergence
from fastac.analysis.boundedness import boundedness
from fastac.analysis.exact.linear import EPSILON
from fastac.analysis.growth import Kind
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.sampler import EFFORT
from fastac.analysis.stalls import stalls
from fastac.analysis.theory import theory_of
from fastac.analysis.theory.expectations import expectations

GLANCE = 1 << 21
"""What the short form may spend after even the shortest run, as so many numbers read."""
ARRIVED = "optimal", "near optimal", "converged"
STRAYING = 0.01
"""A softmax is near optimal if no state gives the worse actions more than this chance."""


def findings(run: LearningRun, short: bool) -> dict[str, Any]:
    """The facts, under the keys that docs/reference/findings.md lists."""
    effort = GLANCE + run.trace.steps_done * run.trace.replicas / 20 if short else 4 * EFFORT
    facts = {"short": short} | _about(run) | boundedness(run, effort)
    solve = not (short and run.has_tables and _cost(run) > effort)
    facts |= convergence.standing(run, solve, effort)
    facts |= expectations(run, short) if solve else {}
    facts["verdict"] = _verdict(facts, run, solve)
    facts["diverging"] = max(facts["diverging"], facts.pop("escaping", 0))
    if not short:
        facts["rate"] = convergence.rates_of(run)
        if changes := convergence.last_change(run):
            facts["last_change"] = changes
    cheap = run.pairs is None or math.prod(run.pairs) * run.trace.replicas < effort / 4
    near = facts.get(f"{run.critic}_near_optimal", True)
    arrived = facts["verdict"] in ARRIVED and near
    wanted = not arrived and (cheap or not short) and solve
    facts["stalls"] = stalls(run, facts) if wanted else []
    return facts


def _cost(run: LearningRun) -> float:
    """Of what the run is judged against, as so many numbers read."""
    cost = 30 * run.transitions + (run.features.cost if run.features else 0)
    return cost + theory_of(run).cost if run.predicts and run.has_values else cost


def _about(run: LearningRun) -> dict[str, Any]:
    trace, settings = run.trace, run.trace.settings
    facts = {
        "model": settings["model"]["name"],
        "learner": settings["learner"]["name"],
        "discount": settings["discount"],
        "replicas": trace.replicas,
        "steps": trace.steps,
        "steps_done": trace.steps_done,
        "complete": trace.complete,
        "failure": trace.failure,
        "roles": run.roles,
        "restart": run.restart,
        "time_limit": settings["time_limit"],
    }
    if run.restart and settings.get("restart_fading"):
        facts["last_restart"] = run.last_restart
    some: dict[str, Any] = {"linear": run.linear, "means": run.means, "predicts": run.predicts}
    some |= {"revisit": run.revisit, "start_from": settings.get("start_from")}
    some["horizon"] = run.horizon
    some["shuns_dead_ends"] = bool(run.revisit and run.is_network and run.average)
    facts |= {name: value for name, value in some.items() if value}
    if run.pairs:
        facts |= {"states": run.pairs[0], "actions": run.pairs[1]}
    if run.pairs and run.has_tables:
        terminal = np.flatnonzero(np.diff(run.column("first")[:: run.pairs[1]]) == 0)
        labels = run.column("states")[terminal[:3]] if len(terminal) else ()
        facts["terminal_states"], facts["terminal_examples"] = len(terminal), [*map(str, labels)]
    return facts


def _verdict(facts: dict[str, Any], run: LearningRun, solved: bool) -> str:
    if facts["diverged"]:
        return "diverged"
    found = *facts["growth"].values(), *facts["entries"].values()
    wild = any({Kind.EXPONENTIAL, Kind.OVERFLOWED} & {*each.get("kinds", ())} for each in found)
    is_held = facts.get("share_optimal") == 1 or facts.get("stable")
    if (facts["diverging"] and (wild or not is_held)) or facts.get("escaping"):
        return "diverging"
    if facts.get("stable") is False and run.predicts:
        return "not converged"
    if facts.get("share_converged", 0) >= 0.9:
        return "converged"
    if "share_converged" in facts and facts["fixed_point"] is not None:
        return "not converged"
    if "share_optimal" in facts:
        straying = facts.get("straying", 0)
        if facts["share_optimal"] < 1 or straying > STRAYING:
            return "not optimal"
        if facts.get("unjudged"):
            return "unknown"
        return "near optimal" if straying > EPSILON else "optimal"
    if run.is_regulator and not run.exploits:
        return "near optimal" if facts["share_near_optimal"] >= 0.9 else "not optimal"
    return "unknown" if solved else "not checked"
