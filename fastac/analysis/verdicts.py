"""All that is found about a run, and the one word that sums it up."""

import math
from typing import Any

import numpy as np

from fastac.analysis import convergence
from fastac.analysis.boundedness import boundedness
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.sampler import EFFORT
from fastac.analysis.stalls import stalls

GLANCE = 1 << 21
"""What the short form may spend after even the shortest run, as so many numbers read."""


def findings(run: LearningRun, short: bool) -> dict[str, Any]:
    """The facts, under the keys that docs/analysis.md lists."""
    facts = {"short": short} | _about(run) | boundedness(run)
    effort = GLANCE + run.trace.steps_done * run.trace.replicas / 20 if short else 4 * EFFORT
    solve = not (short and run.has_tables and 30 * run.transitions > effort)
    facts |= convergence.standing(run, solve, effort)
    facts["verdict"] = _verdict(facts, run, solve)
    if not short:
        facts["rate"] = convergence.rates(run)
        if changes := convergence.last_change(run):
            facts["last_change"] = changes
    cheap = run.pairs is None or math.prod(run.pairs) * run.trace.replicas < effort / 4
    near = facts.get(f"{run.critic}_near_optimal", True)
    arrived = facts["verdict"] in ("optimal", "near optimal") and near
    wanted = not arrived and (cheap or not short) and solve
    facts["stalls"] = stalls(run, facts) if wanted else []
    return facts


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
    }
    if run.pairs:
        facts |= {"states": run.pairs[0], "actions": run.pairs[1]}
    if run.pairs and run.has_tables:
        with trace.opened() as file:  # the whole model would be slow to read
            labels = file["model/states"]
            first = file["model/first"][:][:: len(file["model/actions"])]
            terminal = np.flatnonzero(np.diff(first) == 0)
            named = labels.asstr() if labels.dtype == object else labels
            facts["terminal_states"] = len(terminal)
            facts["terminal_examples"] = [str(named[state]) for state in terminal[:3]]
    return facts


def _verdict(facts: dict[str, Any], run: LearningRun, solved: bool) -> str:
    if facts["diverged"]:
        return "diverged"
    if "share_optimal" in facts:
        return "optimal" if facts["share_optimal"] == 1 else "not optimal"
    if run.is_regulator:
        return "near optimal" if facts["share_near_optimal"] >= 0.9 else "not optimal"
    return "unknown" if solved else "not checked"
