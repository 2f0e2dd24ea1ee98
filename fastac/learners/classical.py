"""The actor-critic that Gosavi (2014) starts from: his equations 2 and 3.

    δ = r + γ J(j) − J(i),    H(i,a) ← H(i,a) + α δ,    J(i) ← J(i) + β δ

with actions drawn in proportion to exp(H(i,a) / T).
"""

import math
from typing import Any, ClassVar

from fastac.kernels import updates
from fastac.kernels.maths import TINY
from fastac.kernels.primitives import Floats, fma, where
from fastac.language.compiled import Array
from fastac.language.component import Members, declared
from fastac.language.formula import Formula, schedule
from fastac.language.parameters import parameter, real
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.learners.learner import Transition
from fastac.learners.parts.criteria import Average
from fastac.learners.parts.explorers import MostlySoftmax
from fastac.learners.parts.scaling import Relative, Unscaled
from fastac.learners.tabular_learner import BEFORE_ACTING, TabularLearner
from fastac.models.task import Task


class Classical(TabularLearner):
    """The actor-critic with a softmax actor, which grows for as long as it explores.

    [Its page](learners/classical.md) has the equations and the defaults.
    """

    name = "classical"

    exploration: Formula = schedule("chance of a uniformly random action", uses=BEFORE_ACTING)
    temperature: Formula = schedule(
        "what the softmax divides H by", low=TINY, high=math.inf, uses=BEFORE_ACTING
    )
    clip: float = parameter(0.0, "H is held within ± this; 0: not at all", real(0))
    scale_error: bool = parameter(
        None,
        "whether H's error is divided by its recent size; auto: yes, unless you set actor_step, "
        "temperature or clip",
    )

    defaults: ClassVar = {
        "actor_step": "max(0.01,min(0.3,0.003*A)/(1+0.001*n))",
        "critic_step": "1/(1+0.002*m)",  # J has to keep up with a policy that changes
        "exploration": 0,
        "temperature": 1,
    }
    average_defaults: ClassVar = {
        "critic_step": TabularLearner.defaults["critic_step"],
        "exploration": "0.35/(1+k*3e-6)",
    }
    feature_defaults: ClassVar = {"actor_step": "{unit}*0.03", "exploration": None}
    paper: ClassVar = {"exploration": 0, "scale_error": False}

    J: Floats = Array(record=True, peak=True, role=Role.POLICY_VALUE)
    H: Floats = Array(record=True, peak=True, role=Role.PREFERENCES)
    clipped: int = Array(integer=True, record=True, role=Role.CLIPPED)
    scaling: Unscaled = declared()

    def update(self, t: Transition, rng: Rng) -> None:
        h, j = self.H[t.state, t.action], self.J[t.state]
        # Under average reward the critic skips exploring steps, or rho would count them.
        counts = h == self.best if isinstance(self.criterion, Average) else not self._opens()
        alpha, beta = self.step_sizes(t, counts)
        error = self.target(t, self.J[t.next_state]) - j
        limit = where(self.clip > 0.0, self.clip, math.inf)
        self.H[t.state, t.action], clipped = updates.classical(
            h, self.scaling.of(error, not self._opens()), alpha, limit
        )
        self.clipped += clipped
        self.J[t.state] = where(counts, fma(beta, error, j), j)
        self.learn_gain(where(counts, error, 0.0))
        self.learn_level(t, error, counts)

    def automatic(self, task: Task) -> dict[str, Any]:
        """Internal: whoever chooses a step, a temperature or a clip gets equation 2 as it is."""
        untouched = self.actor_step is None and self.temperature is None and not self.clip
        return super().automatic(task) | {"scale_error": untouched}

    def declare(self, task: Task) -> Members:
        members = super().declare(task)
        self.explorer = MostlySoftmax(task, self.exploration, self.temperature)
        self.scaling = Relative() if self.scale_error else Unscaled()
        return members
