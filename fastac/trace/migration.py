"""A trace from fastac 0.1.0, which stored no roles, and kept some arrays under other paths."""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import NDArray

from fastac.language.roles import Bounds, Role

_ANY_LEARNER = {
    "J": Role.POLICY_VALUE,
    "H": Role.PREFERENCES,
    "rho": Role.GAIN,
    "visits": Role.VISITS,
    "updates": Role.UPDATES,
    "mean_pace": Role.PACE,
    "clipped": Role.CLIPPED,
}
_BUILT_IN = {
    "bounded": {"J": Role.OPTIMAL_VALUE, "H": Role.OPTIMAL_Q},
    "q-learning": {"J": Role.OPTIMAL_VALUE, "H": Role.OPTIMAL_Q},
    "sarsa": {"H": Role.POLICY_Q},
}
_GUARDS = ("model.given", "model.chosen", "model.action_digits")
"""Scratch space of the checks round a user's model, whose own arrays were under "model.model"."""
_SCRATCH = r"learner\.(actor\.(action|chance)|last_greedy|critic_trace\.\w+)"
"""Where these are gone, no result depended on them. A user's own array may have such a path."""
ACTOR_TRACE = "learner.actor.trace"
"""Of the linear Gaussian actor. It then decayed before a step's use, and now does after."""


def migrate(settings: dict[str, Any], layout: dict[str, Any]) -> None:
    """Add what is missing, in memory only."""
    model, learner = settings["model"], settings["learner"]
    built_in = None if learner["code"] else learner["name"]
    learner.setdefault("bounds", Bounds.THEOREM_2 if built_in == "bounded" else None)
    for name in ("levelling", "exploring_starts", "sifting") * ("warm_up" in learner["parameters"]):
        learner["parameters"].setdefault(name, False)
    roles: dict[str, Role | None] = {**_ANY_LEARNER, **_BUILT_IN.get(built_in or "", {})}
    if built_in == "eligibility":
        finite = isinstance(model["states"], int), isinstance(model["actions"], int)
        actors = {(True, True): Role.LOGITS, (False, False): Role.GAUSSIAN_WEIGHTS}
        roles["w"] = actors.get(finite, Role.WEIGHTS)
        roles["J"] = None if learner["parameters"].get("boxes") == 0 else Role.POLICY_VALUE
    for path in layout:
        role = roles.get(path.rpartition(".")[2]) if path.startswith("learner.") else None
        layout[path] = {"role": role} | layout[path]


def brought_up_to_date(
    arrays: Mapping[str, NDArray[Any]], paths: Collection[str], settings: dict[str, Any]
) -> dict[str, NDArray[Any]]:
    """The arrays of a checkpoint of 0.1.0's, under those of today's `paths` that they belong to."""
    found = {}
    for old, values in arrays.items():
        if old in _GUARDS or (old not in paths and re.fullmatch(_SCRATCH, old)):
            continue
        path = re.sub(r"^model\.model\.", "model.", old)
        if path == ACTOR_TRACE and f"{path}.values" in paths:
            path, values = f"{path}.values", values * _decay(settings)
        owner, _, name = path.partition(".")
        in_a_part = (
            p for p in paths if re.fullmatch(rf"{owner}\.\w+\.{name}", p) and p not in arrays
        )
        found[path if path in paths else next(in_a_part, path)] = values
    return found


def as_recorded(
    fields: Mapping[str, Any], names: Collection[str], settings: dict[str, Any]
) -> dict[str, Any]:
    """A run's fields, for going on with a trace that holds the histories of `names`.

    0.1.0 left out an Array that no method mentioned, even one that asked to be recorded.
    """
    found = dict(fields)
    codes = {f"{owner}.": settings[owner]["code"] for owner in ("model", "learner")}
    old = tuple(owner for owner, code in codes.items() if code and "-" not in code)  # no prefix
    for path, field in fields.items():
        name = path.rpartition(".")[2]
        if path.startswith(old) and not {name, f"model_{name}"} & {*names}:
            found[path] = field._replace(array=dataclasses.replace(field.array, record=False))
    if _records_actor_trace(fields, names):
        actor = fields["learner.actor.w"].array
        found[ACTOR_TRACE] = fields[f"{ACTOR_TRACE}.values"]._replace(
            array=dataclasses.replace(actor, record=False)
        )
    return found


def undo_decay(rows: dict[str, Any], fields: Collection[str], settings: dict[str, Any]) -> None:
    """Make new rows of the actor's trace mean what the old ones do. With no decay they are NaN."""
    if _records_actor_trace(fields, rows):
        rows["trace"] /= _decay(settings) or math.nan


def _records_actor_trace(paths: Collection[str], names: Collection[str]) -> bool:
    is_gone = "trace" in names and not any(path.endswith(".trace") for path in paths)
    return is_gone and f"{ACTOR_TRACE}.values" in paths


def _decay(settings: dict[str, Any]) -> float:
    return float(settings["learner"]["parameters"]["trace_decay"])
