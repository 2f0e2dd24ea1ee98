"""An array of a run, one entry of it, or what a user's function returns, as a measure."""

import csv
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measuring import Measure, require_replicas
from fastac.analysis.sampler import Rows
from fastac.errors import InputError, unknown
from fastac.kernels.primitives import Floats
from fastac.models.mdp import quoted

ENTRY = re.compile(r"([\w.]+)\s*\[(.*)\]", re.DOTALL)


class Lacking(InputError):
    """This run has no such measure, though another may."""


def of_array(run: LearningRun, text: str, others: Iterable[str] = ()) -> Measure:
    """`J[worn]` is an entry. `J` is its largest magnitude, unless it is a single number."""
    entry = ENTRY.fullmatch(text)
    given = entry[1] if entry else text
    by_path = {path: name for name, path in run.paths.items()}
    if (name := given if given in run.paths else by_path.get(given)) is None:
        raise Lacking(unknown("measure", given, dict.fromkeys([*others, *run.trace.names])))
    if entry:
        return _entry(run, text, name, entry[2])
    is_single = math.prod(run.shape(name)) == 1

    def rule(piece: NDArray[Any]) -> NDArray[Any]:
        flat = piece.reshape(len(piece), -1)
        if is_single:
            return flat[:, 0]
        return np.where(flat == -np.inf, 0, np.abs(flat)).max(axis=1, initial=0)  # unavailable

    def compute(rows: Rows | None, replicas: int) -> Floats:
        return run.apply(name, rule, rows, replicas)

    if is_single:
        return Measure(text, name, None, math.nan, name, compute)
    return Measure(text, f"largest |{name}|", None, math.inf, name, compute)


def _entry(run: LearningRun, text: str, name: str, inside: str) -> Measure:
    if name not in run.trace:
        raise InputError(f"{run.trace.name} has no history of {name}. Run it with --record {name}.")
    history = run.trace[name]
    axes = history.axes[2:]
    labels = [label.strip() for label in next(csv.reader([inside], skipinitialspace=True))]
    if len(axes) == 1 and len(labels) > 1:  # a state's label may have commas
        labels = [inside.strip()]
    if len(labels) != len(axes):
        form = f"{name}[{', '.join(axes)}]" if axes else f"{name}, a single number"
        raise InputError(f"{text} does not fit {form}.")
    at = tuple(_position(run, axis, label) for axis, label in zip(axes, labels, strict=True))

    def compute(rows: Rows | None, replicas: int) -> Floats:
        if rows is None and run.recorded(name):
            return run.apply(name, lambda piece: piece[:, *at], None, replicas)
        require_replicas(text, history.shape[1], replicas)
        rows = run.last_row if rows is None else rows
        entry: Any = (..., 0, *at[1:])
        return run.entries(name, rows, replicas, [at[0]])[entry]

    return Measure(text, text, None, math.nan, name, compute, history=history.shape[1])


def _position(run: LearningRun, axis: str, label: str) -> int:
    labels = run.trace.labels(axis).astype(str)
    if label not in labels:
        some = ", ".join(map(quoted, labels[:5].tolist())) + ", …" * (len(labels) > 5)
        raise Lacking(f"{run.trace.name} has no {axis} {quoted(label)}. It has {some}.")
    return int((labels == label).argmax())


def of_table(run: LearningRun, name: str, returned: Any) -> Measure:
    """From [row, replica] or [replica]. True and False make a share."""
    trace = run.trace
    try:
        table = np.asarray(returned)
    except ValueError:
        table = np.array(None)
    widths = {trace.replicas, *(trace[array].shape[1] for array in trace.names)}
    shapes = {(trace.replicas,), *((trace.rows, width) for width in widths)}
    if table.dtype.kind not in "biuf" or table.shape not in shapes:
        is_numbers = table.dtype.kind in "biuf"
        found = f"the shape {table.shape}" if is_numbers else f"a {type(returned).__name__}"
        raise InputError(
            f"the measure {name} returned {found}. It must return real numbers as [row, replica], "
            f"here {(trace.rows, trace.replicas)}, or as [replica]."
        )
    held, history = np.atleast_2d(table), table.shape[1] if table.ndim == 2 else 0

    def compute(rows: Rows | None, replicas: int) -> Floats:
        require_replicas(name, held.shape[1], replicas)
        return held[[-1] if rows is None else rows, :replicas]

    is_share = table.dtype == bool
    return Measure(name, name, None, math.nan, "", compute, is_share=is_share, history=history)
