"""What the learners with a table H[state, action] and a critic J[state] share.

Given `features`, H and J are linear in them, and the rules stay as they are: see `parts.weighted`.
"""

from typing import Any, ClassVar

import numpy as np

from fastac.compiler.fingerprints import mentions
from fastac.errors import InputError
from fastac.kernels import exploration
from fastac.kernels.primitives import Floats, where
from fastac.language.blame import is_ours
from fastac.language.compiled import Array, sized
from fastac.language.component import Members, declared
from fastac.language.formula import Formula, evaluate, schedule
from fastac.language.parameters import count, parameter
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.language.spaces import Discrete
from fastac.learners.learner import Transition, fading_restarts, formulas
from fastac.learners.linear_learner import LinearLearner
from fastac.learners.parts.beginnings import ExploringStarts, FirstTries, Levelling, usual_level
from fastac.learners.parts.counter import Counter
from fastac.learners.parts.criteria import Average, Discounted, Impatient, Paced, Sieve, WarmUp
from fastac.learners.parts.explorers import Explorer, MostlyGreedy
from fastac.learners.parts.weighted import Counts, Weighted
from fastac.models.mdp import check_size
from fastac.models.task import Task

BEFORE_ACTING = ("k", "m", "A", "discount")
"""There is no n until an action is chosen."""


class TabularLearner(LinearLearner):
    """The base of learners that keep a table `H[state, action]` and a critic `J[state]`.

    It acts mostly greedily on `H`, and counts visits. A subclass gives `update`, which usually
    calls `step_sizes` and `target`, and then changes `H` and `J`.
    [What surrounds a table](learners/tables.md) explains the parameters from `idle_loss` on.
    """

    actor_step: Formula = schedule("the step size of H")
    critic_step: Formula = schedule("the step size of J")
    exploration: Formula = schedule("chance of a non-greedy action", uses=BEFORE_ACTING)
    gain_step: Formula = schedule("the step size of rho, under --average", uses=("k",))
    idle_loss: Formula = schedule(
        "under --discount 1, the share of a value that a step with no reward loses; auto: a "
        "little, unless you set a step",
        uses=("k", "m"),
    )
    initial: float = parameter(None, "the first J and H; auto: each action's first target")
    warm_up: int = parameter(None, "steps whose mean reward sets J and H anew", count())
    levelling: bool = parameter(
        None, "whether all values are shifted together now and then; auto: unless you set a step"
    )
    exploring_starts: bool = parameter(
        None, "whether an episode's first action is random; auto: if on-policy, under `revisit`"
    )
    sifting: bool = parameter(
        None, "whether rho learns only from the better states; auto: unless you set gain_step"
    )

    defaults: ClassVar = {
        "actor_step": "1/(1+0.15*n)",
        "critic_step": "1/(1+0.015*m)",
        "exploration": "min(0.35,A-1)",
        "gain_step": "0.2/(1+0.01*k)",
        "warm_up": 0,
    }
    feature_defaults: ClassVar = {
        "actor_step": "{unit}*0.3*(1+{n}/{wait})**-0.7",
        "critic_step": "{unit}*0.5*(1+10*{m}/{wait})**-0.7",
        "exploration": "min(0.1,A-1)",
    }
    paper: ClassVar = {
        "actor_step": "log(k+1)/(k+1)",
        "critic_step": "150/(300+k)",
        "exploration": "(A-1)/A*0.999**(k-1)",
        "initial": 0,
        "levelling": False,
        "exploring_starts": False,
        "sifting": False,
    }

    J: Floats = Array(record=True, peak=True, role=Role.OPTIMAL_VALUE)
    """The critic: the estimated value of each state."""
    H: Floats = Array(record=True, peak=True, role=Role.OPTIMAL_Q)
    """The actor, by state and action. An action that is not available is at -inf."""
    visits: Floats = Array(role=Role.VISITS)
    """By state and action: how many updates `step_sizes` has counted."""
    best: float = Array()
    """In `update`: the largest H of the state, before the update."""
    explorer: Explorer = declared()
    criterion: Discounted = declared()
    _counter: Counter = declared()
    _warm_up: WarmUp | None = declared()
    _first_tries: FirstTries | None = declared()
    _starts: ExploringStarts | None = declared()
    _levelling: Levelling | None = declared()
    _sieve: Sieve | None = declared()
    _H_is_value: bool = declared()
    _acts_otherwise: bool = declared()

    def begin(self, state: int) -> None:
        if self._starts is not None:
            self._starts.began = self.k

    def act(self, state: int, rng: Rng) -> int:
        return self._or_untried(self._choose(self.H[state], state, self._opens(), rng), state)

    @property
    def exploit(self) -> Any:
        """Internal: only weights need it. A table's frozen form is read from the trace."""
        if self.features is None and not self._decay():
            raise AttributeError("exploit")
        return self._greedy

    def _greedy(self, state: Any, rng: Rng) -> int:
        return exploration.greedy(self.H[state], 0.0)[0]

    def _value(self, state: Any) -> float:
        return self.J[state]

    def _opens(self) -> bool:
        """Whether this step's action is an exploring start."""
        return self._starts is not None and self._starts.began + 1 == self.k

    def _choose(self, row: Floats, state: int, at_random: bool, rng: Rng) -> int:
        action, self.best = self.explorer.choose(row, state, self._counter.m(state), rng)
        if at_random:
            action = self.explorer.nth(state, rng.random() * self.explorer.choices(state))
        return action

    def _or_untried(self, action: int, state: int) -> int:
        if self._first_tries is not None and self._first_tries.go_on():
            action = self._first_tries.choose(action, state, self.explorer)
        return action

    def step_sizes(self, t: Transition, critic_moves: bool) -> tuple[float, float]:
        """Return the actor's and the critic's step sizes, and count this update. Call it once.

        - `t`: the step
        - `critic_moves`: whether `J` will be updated, and so the count `m` should rise
        """
        n, m = self._counter.add(t, self.visits, critic_moves)
        paced, choices = m * self.criterion.pace(t, critic_moves), self.explorer.choices(t.state)
        beta = where(self._is_first_try(), 0.0, self.critic_step(n, paced, choices))
        return self.actor_step(n, m, choices), beta

    def _is_first_try(self) -> bool:
        return self._first_tries is not None and self._first_tries.is_now != 0

    def target(self, t: Transition, next_value: float) -> float:
        """Return the reward plus the discounted `next_value`. Under `--average`, rho is charged."""
        return self.criterion.target(t, next_value, self._counter.m(t.state))

    def learn_gain(self, error: float) -> None:
        """Under `--average`, move rho, the estimated gain, by this error. Else do nothing."""
        self.criterion.learn_gain(error if self._sieve is None else self._sieve.weight * error)

    def learn_level(self, t: Transition, error: float, counts: bool) -> None:
        """Tell `levelling` the critic's error, which should average 0 over the steps that count."""
        if self._levelling is not None:
            self._levelling.note(t, error, counts & (not self._is_first_try()))

    def _attend(self, t: Transition, rng: Rng) -> None:
        self._counter.expect(t.next_state, self.J, self.H, self.visits)
        if self._acts_otherwise:
            self.best = max(self.H[t.state])
        self.criterion.note(t, self.visits)
        if self._first_tries is not None and self._first_tries.go_on():
            self._try_first(self._first_tries, t)
        if self._sieve is not None:
            greedy = self.H[t.state, t.action] == self.best
            self._sieve.note(self._value(t.state), self._value(t.next_state), greedy)
        self.update(t, rng)
        if self._first_tries is not None:
            self._first_tries.after(t, self.J)
        if self._levelling is not None:
            self._levelling.apply(self.J, self.H, self._H_is_value)
        if self._warm_up is not None:
            self._warm_up.note(t, self.J, self.H)

    def _try_first(self, tries: FirstTries, t: Transition) -> None:
        if tries.is_due(t, self.explorer):
            target, choices = self.target(t, self.J[t.next_state]), self.explorer.choices(t.state)
            tries.before(t, target, self.J[t.state], self.H, choices)
            self.best = max(self.H[t.state])

    def automatic(self, task: Task) -> dict[str, Any]:
        model, states = task.model, task.model.states
        is_finite = isinstance(states, Discrete)
        if not isinstance(model.actions, Discrete) or (not is_finite and self.features is None):
            hint = ", or --set features=tiles" * isinstance(model.actions, Discrete)
            raise InputError(
                f"{self.name} needs finite states and actions, and {model.name} has continuous "
                f"ones. Use --learner neural{hint}."
            )
        if is_table := self._is_table(task):
            check_size(len(states), len(model.actions), 0)
        elif self.levelling or self.warm_up:
            raise InputError("levelling and warm_up set values one by one, so they need a table.")
        untouched = self.actor_step is None and self.critic_step is None and self.initial is None
        endless = task.discount < 1 and not (task.mdp and task.mdp.terminal.any())
        on_policy = getattr(self.J, "role", None) is Role.POLICY_VALUE
        if self.idle_loss and not task.total:
            raise InputError("idle_loss is for --discount 1.")
        may_loop, keeps_apart = task.total and not task.horizon, is_table or self.features is None
        return {
            "idle_loss": "0.04/sqrt(1+m)" if may_loop and untouched and is_table else None,
            "levelling": untouched and endless and is_table and not self.warm_up,
            "exploring_starts": on_policy and bool(task.revisit) and self.exploration is None,
            "sifting": task.average and self.gain_step is None and keeps_apart,
        }

    def restarts(self, task: Task) -> dict[str, float]:
        return {"restart": 0.1, "revisit": 0.7} if task.can_revisit else fading_restarts(task)

    def _scales(self, task: Task) -> dict[str, str]:
        """Features that are all active at every step share one count, which may as well be k."""
        basis = self.basis(task)
        counts = {name: "k" if basis.is_full else name for name in "nm"}
        wait = 100 * basis.active * (len(task.model.actions) if basis.is_full else 1)
        return super()._scales(task) | counts | {"wait": str(wait)}

    def declare(self, task: Task) -> Members:
        states, actions = task.model.states, task.model.actions
        assert isinstance(actions, Discrete)
        H_is_value = self._H_is_value = getattr(self.H, "role", None) is not Role.PREFERENCES
        level = usual_level(task) if self.initial is None else None
        first = self.initial if level is None else level * (not task.average)
        self._declare_values(task, first, first * H_is_value + 0.0)

        is_table, pairs, size = self._is_table(task), None, (len(states), len(actions))
        read = {name for formula in formulas(self).values() for name in formula.variables}
        if is_table and isinstance(states, Discrete):
            pairs = {"state": states.labels, "action": actions.labels}
            self.visits = sized(self.visits, pairs)
            updates: Any = Array({"state": states.labels}, role=Role.UPDATES)
        else:
            basis = self.basis(task)
            self.visits = Counts(basis, task, "n" in read)  # type: ignore[assignment]
            updates = Counts(basis, None, True)
        is_plain = isinstance(self.H, Array)
        self._counter = Counter(updates if "m" in read else None, size[0] * is_plain, size[1])
        self.explorer = MostlyGreedy(task, self.exploration, is_plain)
        self.criterion = _criterion(self, task, pairs, level or 0.0)

        warms_up = self.warm_up and not task.average
        self._warm_up = WarmUp(self.warm_up, H_is_value, *size) if warms_up else None
        self._acts_otherwise = type(self).act is not TabularLearner.act and not is_ours(type(self))
        tries = H_is_value and level is not None and not (self._acts_otherwise or self.warm_up)
        self._first_tries = FirstTries(task) if tries and is_table else None
        self._starts = ExploringStarts() if self.exploring_starts else None
        self._levelling = Levelling(*size) if self.levelling and task.discount < 1 else None
        self._sieve = Sieve(self.gain_step) if self.sifting and task.average else None
        return super().declare(task)

    def _declare_values(self, task: Task, j: float, h: float) -> None:
        """J and H, which begin at j and h."""
        if self.features is None:
            self.J, self.H = table(self.J, task, j), table(self.H, task, h, by_action=True)
        else:
            basis = self.basis(task)
            ones = basis.ones
            self.J = Weighted("v", self.J, basis, None, j * ones)  # type: ignore[assignment]
            self.H = Weighted("w", self.H, basis, task, h * ones)  # type: ignore[assignment]


def table(form: Any, task: Task, first: float, by_action: bool = False) -> Any:
    """An unavailable action's entry is -inf, and a terminal state's value is 0."""
    states, actions, available = task.model.states, task.model.actions, task.available
    assert isinstance(states, Discrete) and isinstance(actions, Discrete)
    axes = {"state": states.labels} | ({"action": actions.labels} if by_action else {})
    if available is None:
        return sized(form, axes, first)
    if by_action:
        return sized(form, axes, np.where(available, first, -np.inf))
    return sized(form, axes, np.where(available.any(axis=1), first, 0))


def _criterion(learner: TabularLearner, task: Task, pairs: Any, gain: float) -> Discounted:
    if learner.idle_loss and learner.idle_loss.tree:
        return Impatient(learner.idle_loss)
    if not task.average:
        paced = task.model.timed and not task.total and _counts_discounting(learner)
        return Paced(task.discount) if paced else Discounted()
    if not is_ours(learner.update) and "learn_gain" not in mentions(learner, "update"):
        raise InputError(
            f"{type(learner).__name__}.update never calls self.learn_gain(error), so under "
            "--average rho would stay 0. Call it with the update's error, or give a discount."
        )
    return Average(task, pairs, learner.gain_step, gain)


def _counts_discounting(learner: TabularLearner) -> bool:
    """Whether the bootstrapping step reads the discount and its count only as their product.

    Scaling the count by `pace` then gives `discount` the value of a step's mean discount,
    and the formula's other parts can still be worked out before the run.
    """
    formula, name = (learner.critic_step, "m") if learner.critic_step else (learner.actor_step, "n")
    counts = np.geomspace(1, 1e15, 50)
    known = {"k": counts, "n": counts, "m": counts, "A": 3.0}
    slower = evaluate(formula.text, **known, discount=0.875)
    fewer = evaluate(formula.text, **known | {name: counts / 2}, discount=0.75)
    return "discount" in formula.text and np.allclose(slower, fewer, 1e-9, 0)
