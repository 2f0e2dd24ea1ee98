"""What a trace's writer and reader agree on. docs/reference/trace-format.md specifies it."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from fastac.models.mdp import FiniteMDP

FORMAT = 2
SEALED = "settings", "state_layout", "versions", "stretches", "checksums"
"""The attributes that a checkpoint's header vouches for. In format 1, only the first two."""
RESERVED = (
    *("step", "replica", "kept_replica", "episode"),
    *("committed", "diverged_at", "episode_length", "checkpoint", "model"),
)
FAILURE_BYTES = 1024
PLAYED, PLAYED_BYTES = "checkpoint/played", 8192
"""Where a finished run may keep what its frozen policies earned, as JSON."""


class Header(NamedTuple):
    """What one of the two checkpoint slots holds. In format 1, only the first three."""

    step: int
    rows: int
    checksum: int
    """The CRC-32 of the slot's state."""
    diverged_sum: int = 0
    episodes: int = 0
    """How many rows of `episode_length` and `episode_return` are begun."""
    episodes_sum: int = 0
    tails: tuple[int, ...] = ()
    """The CRC-32 of each history's last piece."""

    def words(self, seal: int) -> NDArray[np.int64]:
        """These and their own CRC-32, which continues from the `seal` of the attributes."""
        own = np.array([*self[:-1], *self.tails], "<i8")
        return np.append(own, crc32(own.data, seal))

    @classmethod
    def read(cls, words: NDArray[np.int64], seal: int) -> "Header | None":
        """None if they do not match their CRC-32."""
        if crc32(words[:-1].tobytes(), seal) != words[-1]:
            return None
        own, count = words[:-1].tolist(), len(cls._fields) - 1
        return cls(*own[:count])._replace(tails=tuple(own[count:]))


def sealed_texts(attributes: Mapping[str, Any]) -> dict[str, str]:
    return {key: attributes.get(key, "{}") for key in SEALED}


def seal(attributes: Mapping[str, Any]) -> int:
    """Ties a checkpoint to the settings and state layout that it was made under."""
    keys = SEALED[: 2 if attributes["fastac_format"] == 1 else None]
    return crc32("".join(attributes[key] for key in keys).encode())


def note_bytes(note: str, size: int) -> NDArray[np.uint8]:
    """The text, then zeros, then the text's CRC-32."""
    text = note.encode(errors="replace")[: size - 4].rstrip(b"\0")
    whole = text.ljust(size - 4, b"\0") + crc32(text).to_bytes(4, "little")
    return np.frombuffer(whole, np.uint8)


def note_text(stored: bytes, has_checksum: bool = True) -> str | None:
    """None if it is damaged."""
    text = stored[: -4 if has_checksum else None].rstrip(b"\0")
    if has_checksum and crc32(text).to_bytes(4, "little") != stored[-4:]:
        return None
    return text.decode(errors="replace")


def failure_text(stored: bytes, has_checksum: bool) -> str | None:
    text = note_text(stored, has_checksum)
    return "the reason that was stored is damaged." if text is None else text or None


def is_well_formed(settings: Any) -> bool:
    """Whether stored settings have the right types. Their ranges are checked when they are used."""

    def names_one(about: Any) -> bool:
        match about:
            case {"name": str(), "parameters": dict(), "set": [*names], "code": str() | None}:
                return all(isinstance(name, str) and name in about["parameters"] for name in names)
        return False

    def is_a_start(about: Any) -> bool:
        match about:
            case {
                "file": str(),
                "model": str(),
                "learner": str(),
                "steps": int(),
                "checksum": int(),
                "age": int(age),
            }:
                return 0 <= age < 2**62
        return False

    def is_a_simulation() -> bool:
        match settings:
            case {
                "until": float(until),
                "warm_up": float(warm_up),
                "statistics": [*names],
                "policy": {"kind": str()},
            }:
                return 0 <= warm_up < until and all(isinstance(name, str) for name in names)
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
            named = names_one(model) and names_one(learner)
            started = "start_from" not in settings or is_a_start(settings["start_from"])
            named = named and all(
                isinstance(table := settings.get(key, {}), dict)
                and all(isinstance(value, kind) for value in table.values())
                for key, kind in (("constants", float), ("formulas", str))
            )
            named = named and ("until" not in settings or is_a_simulation())
            return named and started and min(steps, replicas, seed + 1) > 0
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
    # A learner's or a model's own array comes before one that is inside a part of ours.
    ranked = sorted(
        named, key=lambda path: (path.startswith("learner."), "." in path, -path.count("."))
    )
    found = {path.rpartition(".")[2]: path for path in ranked}
    for path in named:
        name = path.rpartition(".")[2]
        if path.startswith("model.") and (found[name] != path or name in (*RESERVED, *named)):
            found[f"model_{name}"] = path
    return found
