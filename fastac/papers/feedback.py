"""What the experiments on Kimura and Kobayashi's regulator share."""

from typing import Any

from fastac.analysis import regulator
from fastac.papers.experiment import within

DISCOUNT = 0.9
STEPS = 5000
START = -0.35
"""The middle of the first w1. The text has +0.35."""
OPTIMUM = float(regulator.optimal_weight(DISCOUNT))
CLOSE = within(OPTIMUM, 0.1 * OPTIMUM)
"""What we take "close to the optimum" to mean."""


def printed(boxes: int, trace_decay: float, **changes: Any) -> dict[str, Any]:
    """A run under the printed settings, of which only the two ends are recorded."""
    run = {"model": "lqr", "preset": "paper", "boxes": boxes, "trace_decay": trace_decay}
    return run | {"steps": STEPS, "replicas": 1000, "every": 10**9, "record": "w"} | changes
