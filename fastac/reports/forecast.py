"""`fastac.theory`: what a run should do, worked out with whatever of its code is at hand."""

import inspect
from typing import Any

from fastac.analysis.learning_run import LearningRun, Source, learning_run
from fastac.analysis.theory import Theory, theory_of
from fastac.language.blame import is_ours


def theory(
    trace: Source, *, model: Any = None, learner: Any = None, same_code: bool = False
) -> Theory:
    """Work out what a run on a finite model should do: where it leads, by what path, how noisily.

    See [the theory](theory.md). A `learner` of your own must be given again, with any `model`.
    """
    return equipped(learning_run(trace), model, learner, same_code)


def equipped(run: LearningRun, model: Any, learner: Any, same_code: bool) -> Theory:
    """Let the run's theory ask the learner's `update`. Nothing is compiled until it does."""
    found, stored = theory_of(run), run.trace.settings
    given = {"model": model, "learner": learner}
    if (
        found.has_rule
        or not run.has_tables
        or any(stored[k]["code"] and not given[k] for k in given)
    ):
        return found
    from fastac.engine.probe import Probe  # they bring Numba
    from fastac.engine.settings import refuse_swaps, restore
    from fastac.learners.prediction import TD, TDC

    settings = restore(run.trace, model or None, learner or None, same_code)
    refuse_swaps(run.trace, settings.task, model or None, learner or None)
    kind = type(settings.learner)
    own = (x for cls in kind.__mro__[:-1] if not is_ours(cls) for x in vars(cls).items())
    has_code = any(inspect.isfunction(x) and not name.startswith("__") for name, x in own)
    is_written = issubclass(kind, TD | TDC) and not has_code
    run.theory = Theory(run, kind) if is_written else Theory(run, ask=lambda: Probe(run, settings))
    return theory_of(run)
