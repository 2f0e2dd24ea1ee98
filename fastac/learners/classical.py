"""The actor-critic that Gosavi (2014) starts from: his equations 2 and 3.

    δ = r + γ J(j) − J(i),    H(i,a) ← H(i,a) + α δ,    J(i) ← J(i) + β δ

with actions drawn in proportion to exp(H(i,a) / T).
"""

import math
from typing import Any, ClassVar

from fastac.kernels import exploration as choosing
from fastac.kernels import tabular
from fastac.kernels.maths import TINY
from fastac.kernels.parts import Array
from fastac.language.formula import Formula, schedule
from fastac.language.parameters import parameter, real
from fastac.language.roles import Role
from fastac.learners.learner import error_scaling
from fastac.learners.tabular import BEFORE_ACTING, TabularLearner
from fastac.models.task import Task


class Classical(TabularLearner):
    """The actor-critic with a softmax actor, which grows for as long as it explores."""

    name = "classical"
    roles: ClassVar = Role.POLICY_VALUE, Role.PREFERENCES
    H_is_value: ClassVar = False

    exploration: Formula = schedule("chance of a uniformly random action", uses=BEFORE_ACTING)
    temperature: Formula = schedule("of the softmax", low=TINY, high=math.inf, uses=BEFORE_ACTING)
    clip: float = parameter(0.0, "H is held within ± this; 0: not at all", real(0))
    scale_error: bool = parameter(
        None, "whether H moves by δ over its recent size; auto: unless a setting is in H's units"
    )

    defaults: ClassVar = {
        "actor_step": 0.01,
        "critic_step": "0.1/(1+0.01*(1-discount)*m)",
        "exploration": 0,
        "temperature": 1,
    }
    average_defaults: ClassVar = {
        "actor_step": 0.001,
        "exploration": "1/(1+k*3e-6)",
        "gain_step": "0.2/(1+0.01*k)",
    }
    paper: ClassVar = {"exploration": 0, "scale_error": False}

    act = choosing.mostly_softmax
    update = tabular.classical_update

    def automatic(self, task: Task) -> dict[str, Any]:
        """Whoever chooses a step, a temperature or a clip gets equation 2 as it stands."""
        untouched = self.actor_step is None and self.temperature is None and not self.clip
        return super().automatic(task) | {"scale_error": untouched}

    def declare(self, task: Task) -> dict[str, Any]:
        counted = Array(integer=True, record=True, role=Role.CLIPPED)
        own = {"limit": self.clip or math.inf, "clipped": counted, "on_policy": not task.average}
        return super().declare(task) | own | error_scaling(self.scale_error)
