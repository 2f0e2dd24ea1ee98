"""What the learners with a table H[state, action] and a critic J[state] share."""

from typing import Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels import exploration as choosing
from fastac.kernels import loop, tabular
from fastac.kernels.parts import Array, Fixed
from fastac.learners.formula import Formula, schedule
from fastac.learners.learner import Learner
from fastac.models.mdp import check_size
from fastac.models.spaces import Discrete
from fastac.models.task import Task
from fastac.parameters import parameter

BEFORE_ACTING = ("k", "m", "A", "discount")
"""There is no n until an action is chosen."""


class TabularLearner(Learner):
    """Its methods can also call:

    self.step_sizes(transition, critic_moves) -> (alpha, beta), counting the update
    self.target(transition, next_value) -> the one-step return, under either criterion
    self.learn_gain(error) -> moves rho, under the average-reward criterion
    """

    lane_safe = True

    actor_step: Formula = schedule("the step size of H")
    critic_step: Formula = schedule("the step size of J")
    exploration: Formula = schedule("chance of a non-greedy action", uses=BEFORE_ACTING)
    gain_step: Formula = schedule("the step size of rho, under --average", uses=("k",))
    initial: float = parameter(
        None, "the first J and H; auto: mean reward/(1-discount), or 0 if the model terminates"
    )

    defaults: ClassVar = {
        "actor_step": "1/(1+0.5*n)",
        "critic_step": "1/(1+(1-discount)*m)",
        "exploration": "(A-1)/A/sqrt(1+m*1e-5)",
        "gain_step": "0.2/(1+0.05*k)",
    }
    average_defaults: ClassVar = {
        "actor_step": "1/(1+0.25*n)",
        "critic_step": "1/(1+0.05*m)",
        "exploration": "(A-1)/A/sqrt(1+m*1e-4)",
    }
    paper: ClassVar = {
        "actor_step": "log(k+1)/(k+1)",
        "critic_step": "150/(300+k)",
        "exploration": "(A-1)/A*0.999**(k-1)",
        "initial": 0,
    }

    act = choosing.mostly_greedy
    count = tabular.count
    step_sizes = tabular.step_sizes

    def automatic(self, task: Task) -> dict[str, Any]:
        model, mdp = task.model, task.mdp
        if not isinstance(model.states, Discrete) or not isinstance(model.actions, Discrete):
            raise InputError(
                f"{self.name} needs finite states and actions, and {model.label} has continuous "
                "ones. Use --learner eligibility."
            )
        check_size(len(model.states), len(model.actions), 0)
        if mdp is None or mdp.terminal.any() or task.average:
            return {"initial": 0.0}
        reward = mdp.expected(mdp.rewards(task.discount))[mdp.available].mean()
        if mdp.time is None:
            return {"initial": reward / (1 - task.discount)}
        kept = mdp.expected(task.discount**mdp.time)[mdp.available].mean()
        return {"initial": reward / (1 - kept)}

    def declare(self, task: Task) -> dict[str, Any]:
        states, actions, available = task.model.states, task.model.actions, task.model.available()
        assert isinstance(states, Discrete) and isinstance(actions, Discrete)
        by_state = {"state": states.labels}
        by_pair = by_state | {"action": actions.labels}
        allowed = np.True_ if available is None else available
        live = np.True_ if available is None else available.any(axis=1)
        members = super().declare(task) | {
            "J": Array(by_state, np.where(live, self.initial, 0), record=True, peak=True),
            "H": Array(by_pair, np.where(allowed, self.initial_H, -np.inf), record=True, peak=True),
            "visits": Array(by_pair),
            "best": Array(),
            "last_greedy": Array(by_state, integer=True),
        }

        if any("m" in formula.variables for formula in self.formulas().values()):
            members["updates"] = Array(by_state)
            members |= {
                "state_updates": tabular.state_updates,
                "count_update": tabular.count_update,
            }
        else:
            members |= {"state_updates": tabular.uncounted, "count_update": tabular.uncounted}

        if available is None:
            members["action_count"] = Fixed(len(actions))
            members |= {"choices": choosing.all_actions, "nth_action": choosing.same_action}
        else:
            members["menu"] = np.argsort(~available, axis=1, kind="stable")
            members["menu_length"] = np.maximum(available.sum(axis=1), 1.0)
            members |= {
                "choices": choosing.available_actions,
                "nth_action": choosing.action_from_menu,
            }

        if not task.average:
            del members["gain_step"]
            return members | {"target": tabular.discounted_target, "learn_gain": loop.nothing}
        return members | {
            "rho": Array(record=True, peak=True),
            "mean_time": Array(by_pair),
            "time_so_far": Array(),
            "target": tabular.average_target,
            "learn_gain": tabular.learn_gain,
        }

    @property
    def initial_H(self) -> float:
        return self.initial
