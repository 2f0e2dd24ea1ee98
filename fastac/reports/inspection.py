"""`fastac inspect`: is it bounded, does it converge, and if not, why not?"""

from typing import Any

from fastac.analysis.learning_run import LearningRun, Source, learning_run
from fastac.analysis.sampler import PIECE
from fastac.analysis.verdicts import findings
from fastac.language.parameters import changed, checked, flag
from fastac.reports import advice, wording
from fastac.reports.forecast import equipped
from fastac.reports.text import plain
from fastac.reports.theory_wording import on_schedule
from fastac.trace.extras import stored_play
from fastac.trace.holding import holding


class Inspection(dict[str, Any]):
    """The facts about a run, as keys and as attributes. Printing it puts them in words."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f'"{name}" does not apply to this run')
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def as_json(self) -> dict[str, Any]:
        """Plain numbers, lists and dictionaries, with None for what is not finite."""
        return plain(self)

    def __repr__(self) -> str:
        return wording.short(self) if self["short"] else wording.full(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # or IPython would show a dictionary


def inspect(
    trace: Source,
    *,
    short: bool = False,
    model: Any = None,
    learner: Any = None,
    same_code: bool = False,
) -> Any:
    """Say whether a run is bounded and converges, and if not, what holds it back.

    The run may be finished, still running or killed. Print the result to read it. It is also a
    dictionary of [findings](findings.md), whose keys work as attributes, as in `found.verdict`.
    For a simulation's trace, the result is that of `fastac.simulate`.

    - `short`: give only the summary that `fastac run` ends with. It leaves out rates, changes of
      policy, and whatever would cost more than a small share of the run itself.
    - `model`, `learner`: your own code. With no exact optimum, a run is judged by what its frozen
      policies earn, and if they were not played as it ended, that takes the code. A `learner`
      also gets the [theory](theory.md) of its `update` worked out.
    """
    with holding((run := learning_run(trace)).trace):
        if run.trace.is_simulation:
            from fastac.reports.simulated import Simulated

            return Simulated(run.trace)
        return _inspected(run, checked("short", flag, short or False), model, learner, same_code)


def _inspected(
    run: LearningRun, short: bool, model: Any, learner: Any, same_code: bool
) -> Inspection:
    run = judged(run, model, learner, same_code)
    if learner and not short:
        equipped(run, model, learner, same_code)
    facts = Inspection(findings(run, short))
    if "schedules" in facts:
        facts["schedules"] = [
            {"cause": s["cause"], "text": on_schedule(s)} for s in facts["schedules"]
        ]
    facts["stalls"] = [{"cause": s["cause"], "text": advice.on(s, run)} for s in facts["stalls"]]
    if "no_bound" in facts:
        facts["no_bound"] = advice.NO_BOUND[facts["no_bound"]]
    if "share_optimal" in facts and run.actor and run.model and not facts["diverged"]:
        facts.update(_in_words(run, run.model, facts["states"]))
    if stored := stored_play(run.trace):
        facts["played"] = stored
        with run.trace.opened():  # a file may hold any JSON, and what cannot be worded is damage
            list(wording.in_play(facts))
    elif not facts["short"] and (now := _played_now(run, model, learner, same_code)):
        facts["played"] = now
    return facts


def judged(
    run: LearningRun, model: Any = None, learner: Any = None, same_code: bool = False
) -> LearningRun:
    """With the tables of a simulator that is given again, if they were too many for its trace."""
    if not model or run.has_tables or not run.pairs:
        return run
    from fastac.engine.following.hindsight import with_tables  # it brings Numba

    return with_tables(run, model, learner or None, same_code)


def _played_now(run: LearningRun, model: Any, learner: Any, same_code: bool) -> Any:
    if run.predicts or not run.trace.complete or (run.has_optimum and not (model or learner)):
        return None
    from fastac.engine.play import ending, frozen  # they bring Numba

    trace, is_asked = run.trace, model or learner
    if not is_asked and (ending.is_tiny(trace.steps, trace.replicas) or frozen.own_code(trace)):
        return None
    return ending.ending(trace, *frozen.restored(trace, model or None, learner or None, same_code))


def _in_words(run: LearningRun, name: str, states: int) -> dict[str, str]:
    """A built-in simulator with a method `compare(policies)` says what the policies amount to.

    It speaks of the criterion that it is meant for, and so is not asked under the other.
    """
    from fastac.models.catalog import BUILT_IN, built_in

    model: Any = built_in(name) if name in BUILT_IN else None
    if not hasattr(model, "compare") or model.default_average != run.average:
        return {}
    replicas = min(run.trace.replicas, max(PIECE // states, 1))
    model = changed(model, run.trace.settings["model"]["parameters"])
    return {"policy_in_words": model.compare(run.policies(replicas))}
