"""`fastac inspect`: is it bounded, does it converge, and if not, why not?"""

import math
from typing import Any

import numpy as np

from fastac.analysis import convergence, wording
from fastac.analysis.boundedness import boundedness
from fastac.analysis.robust import Estimate
from fastac.analysis.stalls import stalls
from fastac.analysis.subject import EFFORT, Source, Subject, subject

GLANCE = 1 << 21
"""What the short form may spend after even the shortest run, as so many numbers read."""


class Inspection(dict[str, Any]):
    """The facts about a run, as keys and as attributes. Printing it puts them in words."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f'"{name}" does not apply to this run')
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def as_json(self) -> dict[str, Any]:
        """Plain numbers, lists and dictionaries, with None for what is not finite."""
        return {name: _plain(value) for name, value in self.items()}

    def __repr__(self) -> str:
        return wording.short(self) if self["short"] else wording.full(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # or IPython would show a dictionary


def _plain(value: Any) -> Any:
    match value:
        case Estimate():
            return dict(zip(("median", "low", "high"), map(_plain, value), strict=True))
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case float() if not math.isfinite(value):
            return None
    return value


def inspect(trace: Source, *, short: bool = False) -> Inspection:
    """Judge a finished, live or killed run. docs/analysis.md lists the keys of the result.

    `short` is what `fastac run` ends with. It reads no history, and leaves out whatever would
    cost more than a small share of the run itself.
    """
    run = subject(trace)
    facts = Inspection(short=short) | _about(run) | boundedness(run)
    effort = GLANCE + run.trace.steps_done * run.trace.replicas / 20 if short else 4 * EFFORT
    solve = not (short and run.has_tables and 30 * run.transitions > effort)
    facts |= convergence.standing(run, solve, effort)
    facts["verdict"] = _verdict(facts, run, solve)
    if not short:
        facts["rate"] = convergence.rates(run)
        if changes := convergence.last_change(run):
            facts["last_change"] = changes
    cheap = run.pairs is None or math.prod(run.pairs) * run.trace.replicas < effort / 4
    arrived = facts["verdict"] in ("optimal", "near optimal") and facts.get("J_near_optimal", True)
    wanted = not arrived and (cheap or not short) and solve
    facts["stalls"] = stalls(run, facts) if wanted else []
    return Inspection(facts)


def _about(run: Subject) -> dict[str, Any]:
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


def _verdict(facts: dict[str, Any], run: Subject, solved: bool) -> str:
    if facts["diverged"]:
        return "diverged"
    if "share_optimal" in facts:
        return "optimal" if facts["share_optimal"] == 1 else "not optimal"
    if run.is_regulator:
        return "near optimal" if facts["share_near_optimal"] >= 0.9 else "not optimal"
    return "unknown" if solved else "not checked"
