"""What the learners that take `features` share."""

from typing import Any, ClassVar, Self

from fastac.language.parameters import changed, parameter
from fastac.learners.learner import Learner
from fastac.learners.parts import features as reading
from fastac.learners.parts.bases import Basis
from fastac.models.task import Task


class LinearLearner(Learner):
    """The base of learners whose values can be weighted sums of a state's features."""

    features: Any = parameter(
        None,
        "tiles, fourier, or a matrix with a row for each state; auto: a table",
        reading.features,
    )

    feature_defaults: ClassVar[dict[str, Any]] = {}
    """What differs from `defaults` where states share features. In a formula, {unit} is the step
    that would take a value all the way to its target."""

    def basis(self, task: Task) -> Basis:
        """Return the features, for `declare` to keep, as in `self.phi = self.basis(task)`.

        Then `len(self.phi)` is their number, and in compiled code `self.phi(state)` is a vector.
        """
        return reading.basis_of(self.features, task.model.states)

    def _suited(
        self, task: Task, tuned: dict[str, Any], paper: bool
    ) -> tuple[Self, dict[str, Any]]:
        learner, is_own = self, self.features is not None
        if not is_own and "features" in tuned:
            learner = changed(learner, {"features": tuned["features"]})
        if learner.features is not None:
            stored = reading.spelt_out(learner.features, task.model.states)
            learner = changed(learner, {"features": stored})
        if learner._is_table(task):
            return learner, tuned
        known = learner._scales(task)
        usual = {
            name: value.format(**known) if isinstance(value, str) else value
            for name, value in self.feature_defaults.items()
            if value is not None and not (paper and name in self.paper)
        }
        # A model's settings were chosen for its own features, or for a table.
        return learner, tuned | usual if is_own else usual | tuned

    def _decay(self) -> float:
        """The λ of its weights' trace."""
        return 0.0

    def _is_table(self, task: Task) -> bool:
        """Whether its defaults are a table's, as no two states share a weight."""
        return self.features is None or self.basis(task).is_table

    def _reach(self, task: Task) -> float:
        """How far a step of size 1 may move a value, for each unit of error."""
        return self.basis(task).largest * horizon(task, self._decay())

    def _scales(self, task: Task) -> dict[str, str]:
        """What goes into `feature_defaults`."""
        return {"unit": f"{1 / self._reach(task):.3g}"}


def horizon(task: Task, decay: float = 1.0) -> float:
    """Roughly over how many steps a trace that decays by discount × `decay` adds up."""
    return 1 / max(1 - task.discount * decay, 0.01 if task.discount < 1 else 0.1)
