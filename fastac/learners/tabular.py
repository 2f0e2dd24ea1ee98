"""What the learners with a table H[state, action] and a critic J[state] share."""

import dataclasses
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels import exploration as choosing
from fastac.kernels import loop, tabular
from fastac.kernels.layout import FAR, LINE
from fastac.kernels.parts import Array, Fault, Fixed, Part
from fastac.kernels.source import mentions
from fastac.language.formula import Formula, evaluate, schedule
from fastac.language.parameters import count, parameter
from fastac.language.roles import Role
from fastac.language.spaces import Discrete
from fastac.learners.learner import Learner, typical_value
from fastac.models.mdp import check_size
from fastac.models.task import Task

BEFORE_ACTING = ("k", "m", "A", "discount")
"""There is no n until an action is chosen."""
WARM_UP = 100


class TabularLearner(Learner):
    """Its methods can also call:

    self.step_sizes(transition, critic_moves) -> (alpha, beta), counting the update
    self.target(transition, next_value) -> the one-step return, under either criterion
    self.learn_gain(error) -> moves rho under --average, and otherwise does nothing
    """

    lane_safe = True
    roles: ClassVar = Role.OPTIMAL_VALUE, Role.OPTIMAL_Q
    H_is_value: ClassVar = True
    """False if only differences within a row matter, so that H starts at 0 wherever J does."""
    bootstrap_step: ClassVar = "critic_step"
    """The step size of the table that targets are read from."""

    actor_step: Formula = schedule("the step size of H")
    critic_step: Formula = schedule("the step size of J")
    exploration: Formula = schedule("chance of a non-greedy action", uses=BEFORE_ACTING)
    gain_step: Formula = schedule("the step size of rho, under --average", uses=("k",))
    initial: float = parameter(
        None, "the first J and H; auto: mean reward/(1-discount), or 0 if the model terminates"
    )
    warm_up: int = parameter(
        None, f"steps that estimate `initial` anew; auto: {WARM_UP} if there are no tables", count()
    )

    defaults: ClassVar = {
        "actor_step": "1/(1+min(0.5,1.5*sqrt(1-discount))*n)",
        "critic_step": "1/(1+0.5*(1-discount)*m)",
        "exploration": "(A-1)/A/sqrt(1+m*3e-5)",
        "gain_step": "0.2/(1+0.02*k)",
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
        "warm_up": 0,
    }

    act = choosing.mostly_greedy
    tally = tabular.tally
    step_sizes = tabular.step_sizes

    def automatic(self, task: Task) -> dict[str, Any]:
        model = task.model
        if not isinstance(model.states, Discrete) or not isinstance(model.actions, Discrete):
            raise InputError(
                f"{self.name} needs finite states and actions, and {model.name} has continuous "
                "ones. Use --learner eligibility."
            )
        check_size(len(model.states), len(model.actions), 0)
        unknown = self.initial is None and task.mdp is None and not task.average
        return {"initial": typical_value(task), "warm_up": WARM_UP if unknown else 0}

    def declare(self, task: Task) -> dict[str, Any]:
        states, actions, available = task.model.states, task.model.actions, task.model.available()
        assert isinstance(states, Discrete) and isinstance(actions, Discrete)
        by_state = {"state": states.labels}
        by_pair = by_state | {"action": actions.labels}
        allowed = np.True_ if available is None else available
        live = np.True_ if available is None else available.any(axis=1)
        first_H = self.initial if self.H_is_value else 0.0
        members = super().declare(task) | {
            "J": Array(
                by_state,
                np.where(live, self.initial, 0),
                record=True,
                peak=True,
                role=self.roles[0],
            ),
            "H": Array(
                by_pair,
                np.where(allowed, first_H, -np.inf),
                record=True,
                peak=True,
                role=self.roles[1],
            ),
            "visits": Array(by_pair, role=Role.VISITS),
            "far": len(states) * len(actions) > FAR and len(actions) <= LINE,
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

        if task.average:
            return members | self._average(task, by_pair)
        del members["gain_step"]
        return members | self._discounted(task)

    def part(self, task: Task, called: Iterable[str]) -> Part:
        part = super().part(task, called)
        methods = filter(inspect.isfunction, part.members.values())
        if task.average and not any("learn_gain" in mentions(method) for method in methods):
            raise InputError(
                f"{type(self).__name__}.update never calls self.learn_gain(error), so under "
                "--average rho would stay 0. Call it with the update's error, or give a discount."
            )
        acts_otherwise = part.checked and part.members["act"] is not choosing.mostly_greedy
        if not (task.average or self.warm_up or acts_otherwise):
            return part
        members = {"_before_update": loop.nothing, "_after_update": loop.nothing, **part.members}
        members |= {"update": tabular.attended_update, "_update": members["update"]}
        return dataclasses.replace(part, members=members | {"_acts_otherwise": acts_otherwise})

    def _counts_discounting(self) -> bool:
        """Whether the bootstrapping step reads the discount and its count only as their product.

        Scaling the count by `pace` then gives `discount` the value of a step's mean discount,
        and the formula's other parts can still be worked out before the run.
        """
        formula = getattr(self, self.bootstrap_step)
        name = "m" if self.bootstrap_step == "critic_step" else "n"
        counts = np.geomspace(1, 1e15, 50)
        known = {"k": counts, "n": counts, "m": counts, "A": 3.0}
        slower = evaluate(formula.text, **known, discount=0.875)
        fewer = evaluate(formula.text, **known | {name: counts / 2}, discount=0.75)
        return "discount" in formula.variables and np.allclose(slower, fewer, 1e-9, 0)

    def _discounted(self, task: Task) -> dict[str, Any]:
        members: dict[str, Any] = {
            "target": tabular.discounted_target,
            "learn_gain": loop.nothing,
            "pace": tabular.unit_pace,
        }
        if self.warm_up:
            members |= {"earned": Array(), "discounted": Array(), "_after_update": tabular.warm_up}
        if task.model.timed and self._counts_discounting():
            members |= {
                "horizon": 1 / (1 - task.discount),
                "greedy_steps": Array(),
                "extra_pace": Array(),
                "mean_pace": Array(initial=1.0),
                "pace": tabular.timed_pace,
            }
        return members

    def _average(self, task: Task, by_pair: dict[str, Any]) -> dict[str, Any]:
        return {
            "pace": tabular.unit_pace,
            "rho": Array(record=True, peak=True, role=Role.GAIN),
            "mean_time": Array(by_pair),
            "time_so_far": Array(),
            "_before_update": tabular.note_time,
            "_may_terminate": bool(task.model.terminates),
            "_terminated": Fault(
                f"{task.model.name} terminated, so it has no long-run average reward. Give "
                "--discount G, or have it start again by itself"
            ),
            "target": tabular.average_target,
            "learn_gain": tabular.learn_gain,
        }
