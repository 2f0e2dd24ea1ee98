"""Q-learning and SARSA, to compare the actor-critics with.

    H(i,a) ← H(i,a) + α [r + γ H(j,b) − H(i,a)],    J(i) = max H(i,·)

Q-learning's b is the best action in j, and SARSA's is the one that it takes next.
"""

import dataclasses
from typing import Any, ClassVar

from fastac.errors import InputError
from fastac.kernels import exploration as choosing
from fastac.kernels import tabular
from fastac.kernels.parts import Array
from fastac.language.formula import Formula
from fastac.language.roles import Role
from fastac.learners.tabular import TabularLearner
from fastac.models.task import Task


class _ActionValues(TabularLearner):
    """J follows H, so there is no critic's step to set."""

    bootstrap_step: ClassVar = "actor_step"
    critic_step: Formula = dataclasses.field(default=None, repr=False)  # type: ignore[assignment]

    defaults: ClassVar = {"actor_step": "1/(1+(1-discount)*n)"}
    average_defaults: ClassVar = {"actor_step": "1/(1+0.05*n)", "gain_step": "0.2/(1+0.01*k)"}
    paper: ClassVar = {"actor_step": TabularLearner.paper["critic_step"]}

    move_q = tabular.move_q


class QLearning(_ActionValues):
    """Watkins's Q-learning: H estimates the optimal action values."""

    name = "q-learning"
    update = tabular.q_update


class Sarsa(_ActionValues):
    """SARSA: H estimates the action values of the policy that it follows, exploration and all."""

    name = "sarsa"
    roles: ClassVar = Role.POLICY_VALUE, Role.POLICY_Q

    # Its values are the explorer's, so it has to explore little, in rarely seen states too.
    defaults: ClassVar = {"exploration": "0.2/(1+k*1e-6)"}

    begin = tabular.drop_action
    act = tabular.sarsa_act
    choose = choosing.mostly_greedy
    update = tabular.sarsa_update

    def automatic(self, task: Task) -> dict[str, Any]:
        if task.average:
            raise InputError(
                f"{self.name} needs a discount: its gain would be that of the exploring policy. "
                "For --average, use q-learning, bounded or classical."
            )
        return super().automatic(task)

    def declare(self, task: Task) -> dict[str, Any]:
        return super().declare(task) | {"kept": Array(integer=True)}


Sarsa.average_defaults = {}  # so that `fastac list` shows none
