"""The measure that a study names, as its folder keeps it.

A folder holds no code. If the measure comes from a function, the sweep calls that while it has it,
and keeps what it returns in a file beside each trace.
"""

from pathlib import Path
from typing import Any

import numpy as np

from fastac.analysis.array_measures import Lacking
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measures import final
from fastac.analysis.own_measures import OwnMeasure
from fastac.analysis.summaries import SUMMARIES
from fastac.files import writing
from fastac.studies import frozen_results
from fastac.trace.reader import Trace


def described(measure: OwnMeasure) -> dict[str, Any]:
    """As JSON can hold it, with null for a function."""
    of = described(measure.of) if isinstance(measure.of, OwnMeasure) else measure.of
    own = {"better": measure.better, "name": measure.label, "title": measure.title}
    return {"of": None if callable(of) else of, "summary": measure.summary} | own


def restored(about: dict[str, Any]) -> OwnMeasure:
    """Its text is never read again, so no index can make fastac load a file."""
    of = restored(about["of"]) if isinstance(about["of"], dict) else about["of"] or _kept
    if summary := about["summary"]:
        if summary[0] not in SUMMARIES or not isinstance(of, OwnMeasure):
            raise ValueError(summary)
        summary = getattr(of, summary[0])(*summary[1:]).summary
    own = {key: about[key] for key in ("better", "name", "title")}
    return OwnMeasure(of, summary=tuple(summary), is_read=True, **own)


def keep(measure: OwnMeasure, paths: list[Path]) -> None:
    """For these finished runs, afresh: the function may have been edited."""
    root = measure.root
    if isinstance(root.of, str) and paths:
        known = frozen_results.offered(LearningRun(paths[0])).get(root.of)
        if known and known.array == frozen_results.NAME:
            return
    for path in paths if callable(root.of) else paths[:1]:
        final(trace := Trace(path), measure, 1)  # a slip shows now, and not at `compare`
        if callable(root.of):
            with writing(beside(path), overwrite=True) as draft, draft.open("wb") as file:
                np.save(file, root.table(trace))


def beside(path: Path) -> Path:
    return path.with_suffix(".measure.npy")


def _kept(trace: Trace) -> Any:
    try:
        return np.load(beside(trace.path or Path("none")), allow_pickle=False)
    except (OSError, ValueError, EOFError):
        raise Lacking(
            f"the study's measure is not kept beside {trace.name}. Run its sweep again, or give "
            "--measure FILE.py:NAME."
        ) from None
