"""What a trace may hold so that its policies can be used and judged without the model's code."""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.models.mdp import FiniteMDP
from fastac.trace.format import PLAYED, note_text
from fastac.trace.stored import StoredTrace


def stored_play(trace: StoredTrace) -> dict[str, Any] | None:
    """What the frozen policies earned as the run ended. None if that is absent or damaged."""
    with trace.opened() as file:
        text = PLAYED in file and trace.complete and note_text(file[PLAYED][:].tobytes())
        found = json.loads(text) if text else None
        return found if found and found["step"] == trace.steps_done else None


def tables_key(trace: StoredTrace) -> str | None:
    """The same for traces with the same tables, be they the model's own or a simulator's."""
    fixed = json.loads(trace.attributes.get("checksums") or "{}").get("fixed", {})
    sums = [value for name, value in fixed.items() if name.startswith("model/")]
    return trace.settings["model"]["tables"] or (str(sums) if "model/first" in fixed else None)


def stored_tables(trace: StoredTrace) -> FiniteMDP | None:
    """Of either kind. A simulator's say nothing true of the states that cannot be reached."""
    return trace.mdp or (trace.read_tables() if tables_key(trace) else None)


def stored_availability(trace: StoredTrace) -> NDArray[np.bool_] | None:
    """[state, action]"""
    with trace.opened() as file:
        if "model/available" not in file:
            return None
    shape = trace.settings["model"]["states"], trace.settings["model"]["actions"]
    bits = np.unpackbits(trace.fixed("model/available"), count=math.prod(shape))
    return bits.view(bool).reshape(shape)
