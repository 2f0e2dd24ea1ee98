"""Ending a run by playing its policies, while its code is at hand, and keeping the result."""

import contextlib
import json
from typing import Any

from fastac.analysis.learning_run import LearningRun
from fastac.engine.job import Job
from fastac.engine.play import ending
from fastac.engine.play.frozen import Memento
from fastac.engine.simulation import Simulation
from fastac.engine.stopping import Stop
from fastac.errors import Interrupted
from fastac.learners.prediction import Prediction
from fastac.models.heuristics import rules_of

EARLIER, LATEST = 2 / 3, 0.9
"""The share of the run at which the policies are noted, and at which it is too late to."""


class Finale:
    def __init__(self, job: Job) -> None:
        self._job, self._steps = job, job.settings.steps
        self._earlier: Memento | None = None
        task, layout = job.settings.task, job.simulation.layout
        self._has_rules = bool(rules_of(task.source))
        may_play = self._has_rules or not task.mdp or "frozen.step" in layout.fields
        may_play &= not isinstance(job.settings.learner, Prediction)  # its policy is given
        self._wanted = may_play and not ending.is_tiny(self._steps, job.settings.replicas)
        self._looks_back = self._wanted and layout.width <= ending.MOST_WORDS

    def look(self, run: Simulation) -> int:
        """Between blocks. Returns the step at which it next needs to."""
        if self._looks_back and run.done < (due := int(EARLIER * self._steps)):
            return due
        if self._looks_back and 0 < run.done <= LATEST * self._steps:
            which = ending.chosen(run["diverged_at"], run.layout.width)
            own = (p for p, (_, array) in run.layout.fields.items() if not array.hint)
            arrays = {path: run[path][which] for path in own if path.startswith("learner.")}
            self._earlier = Memento(run.done, which, arrays)
        self._looks_back = False
        return self._steps

    def play(self, stop: Stop) -> None:
        """The run is committed by now, and nothing that goes wrong here may cost it."""

        def heed() -> None:
            if stop:
                raise Interrupted

        try:
            facts = self._facts(heed) if self._wanted else None
        except Interrupted:
            return
        except Exception as error:
            facts = {"step": self._steps, "learned": ending.failed(error)}
        with contextlib.suppress(OSError):
            if facts:
                self._job.writer.note_played(json.dumps(facts, ensure_ascii=False))

    def _facts(self, heed: Any) -> dict[str, Any] | None:
        settings, trace = self._job.settings, self._job.trace()
        if LearningRun(trace).has_optimum and not self._has_rules:
            return None
        threads = self._job.simulation.threads
        return ending.ending(trace, settings.task, settings.learner, self._earlier, threads, heed)
