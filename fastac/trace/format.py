"""What a trace's writer and reader agree on. docs/trace-format.md specifies it."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.models.mdp import FiniteMDP

FORMAT = 1
RESERVED = (
    *("step", "replica", "kept_replica", "episode"),
    *("committed", "diverged_at", "episode_length", "checkpoint", "model"),
)
FAILURE_BYTES = 1024


class Header(NamedTuple):
    """What one of the two checkpoint slots holds."""

    step: int
    rows: int
    checksum: int
    """The CRC-32 of the slot's state."""

    def words(self, seal: int) -> NDArray[np.int64]:
        """These three and their own CRC-32, which continues from the `seal` of the settings."""
        own = np.array(self, "<i8")
        return np.append(own, zlib.crc32(own.data, seal))


def seal(attributes: Mapping[str, Any]) -> int:
    """Ties a checkpoint to the settings and state layout that it was made under."""
    return zlib.crc32((attributes["settings"] + attributes["state_layout"]).encode())


def is_well_formed(settings: Any) -> bool:
    """Whether stored settings have the right types. Their ranges are checked when they are used."""

    def names_one(about: Any) -> bool:
        match about:
            case {"name": str(), "parameters": dict(), "set": [*names], "code": str() | None}:
                return all(isinstance(name, str) and name in about["parameters"] for name in names)
        return False

    match settings:
        case {
            "model": {
                "tables": str() | None,
                "tabular": bool(),
                "states": int() | dict(),
                "actions": int() | dict(),
                "reward_bound": float() | int() | None,
            } as model,
            "learner": learner,
            "discount": float() | int() | None,
            "restart": float() | int(),
            "time_limit": int(),
            "keep_episodes": int(),
            "preset": str() | None,
            "steps": int(steps),
            "replicas": int(replicas),
            "seed": int(seed),
            "recording": dict(),
        }:
            return names_one(model) and names_one(learner) and min(steps, replicas, seed + 1) > 0
    return False


def model_arrays(mdp: FiniteMDP) -> dict[str, NDArray[Any]]:
    found = {field.name: getattr(mdp, field.name) for field in dataclasses.fields(mdp)}
    return {name: value for name, value in found.items() if isinstance(value, np.ndarray)}


def model_digest(mdp: FiniteMDP) -> str:
    digest = hashlib.sha256()
    for name, values in model_arrays(mdp).items():
        text = values.dtype == object
        digest.update(name.encode())
        digest.update(json.dumps(values.tolist()).encode() if text else values.tobytes())
    return digest.hexdigest()[:24]


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Arrays by the last part of their paths. A model's that is then hidden is `model_NAME`."""
    named = [path for path in paths if "rng." not in path and not path.startswith("frozen.")]
    ranked = sorted(named, key=lambda path: (path.startswith("learner."), "." in path))
    found = {path.rpartition(".")[2]: path for path in ranked}
    for path in named:
        name = path.rpartition(".")[2]
        if path.startswith("model.") and (found[name] != path or name in (*RESERVED, *named)):
            found[f"model_{name}"] = path
    return found
