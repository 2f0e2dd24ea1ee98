"""What to call runs: their settings under a study's names, and which of those tell them apart."""

import math
from typing import Any

from fastac.reports.ranking import levels
from fastac.reports.text import brief
from fastac.trace.reader import Trace


def flattened(settings: dict[str, Any]) -> dict[str, Any]:
    """A trace's settings under the names that a study gives them."""
    model, learner = settings["model"], settings["learner"]
    flat = {k: v for k, v in settings.items() if k not in ("replicas", "recording")}
    flat |= {"model": model["name"], "learner": learner["name"]}
    flat["discount"] = "average" if settings["discount"] is None else settings["discount"]
    names = {"model": "model", "learner": "learner"}
    if "until" in settings:
        names["learner"] = "policy"
        flat = {k: flat[k] for k in ("model", "until", "warm_up", "time_limit", "seed")}
        flat |= {"policy": learner["name"], "policy_hash": _hash_of_policy(settings)}
    if start := flat.pop("start_from", None):
        flat |= {"start_from": start["file"], "start_age": start["age"]}
        flat["start_hash"] = f"{start['checksum']:08x}"
    formulas, constants = flat.pop("formulas", {}), flat.pop("constants", {})
    taken = flat.keys() | (model["parameters"].keys() & learner["parameters"].keys())
    for owner in ("model", "learner"):
        for name, value in settings[owner]["parameters"].items():
            typed = formulas.get(f"{owner}.{name}", value)
            flat[f"{names[owner]}.{name}" if name in taken else name] = typed
    flat |= constants
    flat["model_hash"] = "".join((model[key] or "")[:6] for key in ("tables", "code"))
    flat["learner_hash"] = (learner["code"] or "")[:6]
    return {
        name: value if name.endswith(("model", "learner", "policy", "_hash")) else _plain(value)
        for name, value in flat.items()
    }


def _hash_of_policy(settings: dict[str, Any]) -> str:
    return str(settings["policy"].get("checksum") or settings["learner"]["code"] or "")[-6:]


def _plain(value: Any) -> Any:
    """A number or a text. A formula that is only a number counts as one."""
    if isinstance(value := brief(value), list):
        return _plain(value[0]) if len(value) == 1 else ", ".join(map(str, value))
    if not isinstance(value, str):
        return "none" if value is None else value
    try:
        return float(value) if math.isfinite(float(value)) else value
    except ValueError:
        return value


def telling(
    traces: list[Trace], flats: list[dict[str, Any]], swept: list[str], only_swept: bool
) -> list[str]:
    """What was chosen to differ, then whatever else it takes to tell all the runs apart."""
    every = dict.fromkeys(name for flat in flats for name in flat)

    def resolved(name: str) -> str:
        return "discount" if name == "average" else name if name in every else name.split(".")[-1]

    names = [name for name in map(resolved, swept) if name in every]
    if not only_swept:
        typed = (
            f"{o}.{n}" for t in traces for o in ("model", "learner") for n in t.settings[o]["set"]
        )
        chosen = ["model", "learner", "policy", *map(resolved, typed)]
        chosen += [name for trace in traces for name in trace.settings.get("constants", ())]
        chosen += ["discount", "preset", "start_from", "steps", "until", "warm_up", "seed"]
        names += [n for n in dict.fromkeys(chosen) if len(levels(f.get(n) for f in flats)) > 1]

    def kinds(names: list[str]) -> int:
        return len({tuple(map(flat.get, names)) for flat in flats})

    for name in every:
        if (count := kinds(names)) == len(flats):
            break
        names += [name] * (kinds([*names, name]) > count)
    return list(dict.fromkeys(names))
