"""A model from a CSV file with a row per transition."""

import csv
from pathlib import Path

from fastac.models.mdp import FiniteMDP

ALIASES = {"idstatefrom": "state", "idaction": "action", "idstateto": "next_state"}


def _positions(texts: list[str]) -> dict[str, int]:
    names = list(dict.fromkeys(texts))
    if all(name.isdigit() for name in names):
        names.sort(key=int)
    return {name: i for i, name in enumerate(names)}


def read_table(path: Path) -> FiniteMDP:
    with path.open(encoding="utf-8-sig") as file:
        cells = {ALIASES.get(h, h): c for h, *c in zip(*csv.reader(file), strict=True)}
    states = _positions(cells["state"] + cells["next_state"])
    actions = _positions(cells["action"])
    return FiniteMDP.from_transitions(
        states,
        actions,
        state=[states[text] for text in cells.pop("state")],
        action=[actions[text] for text in cells.pop("action")],
        next_state=[states[text] for text in cells.pop("next_state")],
        **{name: list(map(float, column)) for name, column in cells.items()},  # type: ignore[arg-type]
    )
