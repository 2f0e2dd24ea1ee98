"""A trace from fastac 0.1.0, which stored no roles, and kept some arrays under other paths."""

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
_SCRATCH = r"model\.(given|chosen|action_digits)|learner\.(actor\.(action|chance)|last_greedy)"
"""These carried nothing from one step to the next that a result depends on."""


def migrate(settings: dict[str, Any], layout: dict[str, Any]) -> None:
    """Add what is missing, in memory only."""
    model, learner = settings["model"], settings["learner"]
    built_in = None if learner["code"] else learner["name"]
    learner.setdefault("bounds", Bounds.THEOREM_2 if built_in == "bounded" else None)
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
        is_idle = old.startswith("learner.critic_trace.") and old not in paths  # it was, at λ = 0
        if is_idle or re.fullmatch(_SCRATCH, old):
            continue
        path = re.sub(r"^model\.model\.", "model.", old)
        if path == "learner.actor.trace":  # it then decayed before a step's use, and now does after
            path, values = (
                f"{path}.values",
                values * settings["learner"]["parameters"]["trace_decay"],
            )
        owner, _, name = path.partition(".")
        in_a_part = (
            p for p in paths if re.fullmatch(rf"{owner}\.\w+\.{name}", p) and p not in arrays
        )
        found[path if path in paths else next(in_a_part, path)] = values
    return found
