"""The roles and bounds of a trace from fastac 0.1.0, which stored none and went by names."""

from typing import Any

from fastac.language.roles import Bounds, Role

_ANY_LEARNER = {
    "J": Role.POLICY_VALUE,
    "H": Role.PREFERENCES,
    "Q": Role.PREFERENCES,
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
    if layout.get("learner.H", {}).get("shape") == [model["states"], model["actions"]]:
        roles["Q"] = None
    for path in layout:
        role = roles.get(path.rpartition(".")[2]) if path.startswith("learner.") else None
        layout[path] = {"role": role} | layout[path]
