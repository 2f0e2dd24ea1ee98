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
from fastac.learners.formula import Formula, schedule
from fastac.learners.tabular import BEFORE_ACTING, TabularLearner
from fastac.models.task import Task
from fastac.parameters import parameter, real


class Classical(TabularLearner):
    """The actor-critic with a softmax actor, which grows for as long as it explores."""

    name = "classical"
    H_is_value: ClassVar = False

    exploration: Formula = schedule("chance of a uniformly random action", uses=BEFORE_ACTING)
    temperature: Formula = schedule("of the softmax", low=TINY, high=math.inf, uses=BEFORE_ACTING)
    clip: float = parameter(0.0, "H is held within ± this; 0: not at all", real(0))

    defaults: ClassVar = TabularLearner.defaults | {
        "actor_step": "0.1/sqrt(1+n*0.001)",
        "exploration": "1/sqrt(1+m*1e-3)",
        "temperature": 1,
    }
    paper: ClassVar = TabularLearner.paper | {"exploration": 0, "temperature": 1}

    act = choosing.mostly_softmax
    update = tabular.classical_update

    def declare(self, task: Task) -> dict[str, Any]:
        counted = Array(integer=True, record=True)
        own = {"limit": self.clip or math.inf, "clipped": counted, "on_policy": not task.average}
        return super().declare(task) | own
