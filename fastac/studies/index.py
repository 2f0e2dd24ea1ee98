"""A study's folder: a trace for each run, named by a hash of its settings, and an index."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastac.errors import InputError
from fastac.files import Destination, refusing

NAME = "index.json"
FORMAT = 1

Entry = dict[str, Any]
"""A run's `file`, its swept `values`, and the `error` if its last attempt failed."""


def identity(description: Mapping[str, Any], *ignored: str) -> str:
    """A hash of a trace's settings. A value counts the same whether typed or left to default.

    A learner's code settles its bounds, and files in older folders were named without them.
    """
    kept = {name: value for name, value in description.items() if name not in ignored}
    for owner in ("model", "learner"):
        kept[owner] = {k: v for k, v in kept[owner].items() if k not in ("set", "bounds")}
    return hashlib.sha256(json.dumps(kept, sort_keys=True).encode()).hexdigest()[:16]


def file_name(description: Mapping[str, Any]) -> str:
    return f"{identity(description)}.h5"


def read(folder: Path) -> tuple[list[str], list[Entry], Any]:
    """The swept names, the runs, and the study's measure if it has one."""
    path = folder / NAME
    with refusing(f"cannot read {path}"), suppress(ValueError, TypeError, KeyError):
        stored = json.loads(path.read_bytes())
        runs = [run | {"values": dict(run["values"])} for run in stored["runs"]]
        named = all(re.fullmatch(r"[0-9a-f]{16}\.h5", run["file"]) for run in runs)
        if stored["fastac_study"] == FORMAT and named:
            return [str(name) for name in stored["swept"]], runs, stored.get("measure")
    raise InputError(f"{path} is not the index of a fastac study.")


def write(
    destination: Destination, swept: list[str], runs: Iterable[Entry], measure: Any = None
) -> None:
    """One run to a line, so that `grep` finds a setting's file."""
    lines = ",\n".join(map(json.dumps, runs))
    head = f'"fastac_study": {FORMAT}, "swept": {json.dumps(swept)}'
    head += f', "measure": {json.dumps(measure)}' if measure else ""
    with refusing(f"cannot write {destination.name}"):
        destination.draft.write_text(f'{{{head}, "runs": [\n{lines}\n]}}\n')
        destination.publish()
