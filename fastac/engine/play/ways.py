"""Ways of choosing an action with the model at hand: by a rule, at random, or as was learned."""

from typing import Any

from fastac.engine.guard import Tuples
from fastac.engine.play.passage import Passage
from fastac.kernels.primitives import to_index
from fastac.language.blame import place, whereabouts
from fastac.language.compiled import Fixed, Part
from fastac.language.component import prepared
from fastac.language.formula import Formula
from fastac.language.rng import Rng
from fastac.language.spaces import MAX_PAIRS, Box, Discrete, Lattice, MultiDiscrete
from fastac.learners.learner import Learner
from fastac.models.heuristics import Rule
from fastac.models.task import Task


class Way(Part):
    def choose(self, model: Any, guard: Passage, state: Any, period: int, rng: Rng) -> Any:
        """Both the state and the action are as the guard holds them."""
        raise NotImplementedError


class AnyAction(Way):
    """Each available one alike."""

    def __init__(self, actions: Discrete) -> None:
        self.grid = Lattice(Tuples(actions).sizes) if actions.size <= MAX_PAIRS else None

    def choose(self, model: Any, guard: Passage, state: Any, period: int, rng: Rng) -> Any:
        if self.grid is None or not guard.restricts:
            sizes = guard.actions.sizes
            return tuple(to_index(rng.random() * sizes[i]) for i in range(guard.actions.count))
        menu, action = guard.menu(model, state), 0
        skipped = to_index(rng.random() * guard.offers(model, state))
        while skipped > 0 or not menu[action]:
            skipped -= menu[action] != 0
            action += 1
        return self.grid.cell(action)


class AnyPoint(Way):
    def __init__(self, actions: Box) -> None:
        self.low, self.high, self.count = actions.low, actions.high, Fixed(len(actions))

    def choose(self, model: Any, guard: Passage, state: Any, period: int, rng: Rng) -> Any:
        return tuple(rng.uniform(self.low[i], self.high[i]) for i in range(self.count))


def at_random(task: Task) -> Way:
    actions = task.model.actions
    return AnyPoint(actions) if isinstance(actions, Box) else AnyAction(actions)


class Always(Way):
    def __init__(self, position: int, task: Task) -> None:
        assert isinstance(task.model.actions, Discrete)
        self.position, self.grid = position, Lattice(Tuples(task.model.actions).sizes)

    def choose(self, model: Any, guard: Passage, state: Any, period: int, rng: Rng) -> Any:
        return guard.action(model, state, self.grid.cell(self.position), "the policy")


class ByRule(Way):
    def __init__(self, rule: Rule, task: Task) -> None:
        self.policy, self.where = prepared(rule, task), place(rule._code.__code__)

    def choose(self, model: Any, guard: Passage, state: Any, period: int, rng: Rng) -> Any:
        given = guard.as_given(model, guard.states.declared(state), rng)
        return guard.action(model, state, self.policy.act(model, given, rng), self.where)


class ByLearner(Way):
    """Its frozen form, with its schedules as they were after `step` steps.

    `task` is the one that it learned, whose state has the period if there is a horizon.
    """

    def __init__(self, learner: Learner, task: Task, step: int) -> None:
        self.policy: Any = _stopped(prepared(learner, task), step + 1)
        self.exploits = hasattr(learner, "exploit")
        self.where = whereabouts(getattr(learner, "exploit", learner.act))
        states, actions = task.model.states, task.model.actions
        self.is_staged, self.continuous = bool(task.horizon), isinstance(states, Box)
        self.stage = len(states) // (task.horizon or 1)
        self.grid = Lattice(actions.sizes) if isinstance(actions, MultiDiscrete) else None

    def choose(self, model: Any, guard: Passage, state: Any, period: int, rng: Rng) -> Any:
        if self.continuous:
            known = (1.0 * period, *state) if self.is_staged else state
        else:
            known = guard.states.position(state) + (period * self.stage if self.is_staged else 0)
        self.policy.begin(known)  # `update` is not there to tell it where it is
        chosen = self.policy.exploit(known, rng) if self.exploits else self.policy.act(known, rng)
        action = chosen if self.grid is None else self.grid.cell(chosen)
        return guard.action(model, state, action, self.where)


def _stopped(part: Any, k: int) -> Any:
    """The loop's own k starts again from 1, for the model's sake."""
    for name, member in vars(part).items():
        if isinstance(member, Formula):
            vars(part)[name] = member.folded(member.name, {"k": float(k)})
        elif isinstance(member, Part) and "k" not in vars(member):
            _stopped(member, k)
    vars(part)["k"] = k
    return part
