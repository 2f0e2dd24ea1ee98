"""What stochastic approximation says a run on a finite model should do: docs/reference/theory.md.

The prediction learners' mean fields are written out in `fields`. Any other one-step rule's is
found by asking its `update`, which takes its code: `asked_rules`.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastac.analysis.exact.linear import one_thread
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.target import reachable, valuation
from fastac.analysis.theory import asked_rules, fields
from fastac.analysis.theory.asked_rules import OwnRule
from fastac.analysis.theory.chain import Episodes, RunChain, Withheld
from fastac.analysis.theory.known_tables import known_tables
from fastac.analysis.theory.linear_system import (
    LinearSystem,
    Steps,
    middles,
    span_of,
    stretches,
)
from fastac.errors import InputError, unknown
from fastac.kernels.primitives import Floats
from fastac.language.formula import evaluate

MOST_STATES, MOST_WEIGHTS, MOST_NUMBERS, MOST_CLASSES = 2000, 1000, 10**7, 16
"""The numbers are the chain's edges times the weights."""
MOST_FOLLOWED = 200
"""Weights, for a path or a spread."""
MOST_FEATURES = 10_000
"""Of our own predictions, whose weights count as no more than the states."""


class Theory:
    """What a run should do: its fixed point, eigenvalues, mean path and spread.

    The ODE below is the differential equation that the mean of the learner's weights follows. What
    cannot be worked out is None, and `withheld` names the cause. In the methods, `steps` are by
    default those of the trace's rows, and `array` is the name of one of the learner's arrays, by
    default the critic.
    """

    def __init__(
        self,
        run: LearningRun,
        kind: type | None = None,
        ask: Callable[[], OwnRule] | None = None,
        among: NDArray[np.bool_] | None = None,
    ) -> None:
        """`kind` is a class of ours whose rule the learner follows; otherwise `ask` may give it.
        Of several closed classes it is for the one that holds most of the replicas `among`."""
        self.run, self._kind, self._ask, self._among = run, kind, ask, among
        self._cause: str | None = None
        self._span: Floats | None = None
        """[feature, direction]: the system's coordinates, where features outnumber the states."""

    def __repr__(self) -> str:
        state = {True: "stable", False: "unstable", None: f"withheld: {self.withheld}"}[self.stable]
        return f"<Theory of {self.run.trace.name}, {state}>"

    def _attempt(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except Withheld as cause:
            self._cause = self._cause or str(cause)
            return None

    @property
    def withheld(self) -> str | None:
        """Why there are no eigenvalues, as one of the [causes](theory.md), or None."""
        return None if self.system else self._cause

    @property
    def has_rule(self) -> bool:
        return bool(self.run.has_tables and (self._kind or self._ask))

    @property
    def _episodes(self) -> Episodes:
        return Episodes(
            self.run.last_restart, self.run.trace.settings["time_limit"], self.run.revisit
        )

    @property
    def edges(self) -> int:
        """Internal: the most that its chain can have."""
        limit, restart = self._episodes.time_limit, self._episodes.restart
        return self.run.transitions * (limit or 1) * (2 if restart else 1)

    @property
    def cost(self) -> float:
        """Internal: of a prediction's fixed point and eigenvalues, as so many numbers read."""
        assert self.run.pairs and self.run.critic
        states, weights = self.run.pairs[0], math.prod(self.run.shape(self.run.critic))
        size = min(weights, states + 1)
        return states**3 / 200 + weights * size**2 / 2 + self.edges * (size + 50) / 2

    @cached_property
    def _ends(self) -> NDArray[Any]:
        return self.run.read("state", None)[0, :, 0]

    def _require_room(self, weights: int = 1) -> None:
        settings = self.run.trace.settings
        # A simulator's total reward ends at its time limit, of which its tables know nothing.
        is_cut = self.run.total and settings["time_limit"] and not settings["model"]["tables"]
        if is_cut or not (self.run.has_tables and self.run.pairs):
            raise Withheld("tables")
        is_small = self.run.pairs[0] <= MOST_STATES and weights <= MOST_WEIGHTS
        if not is_small or self.edges * max(weights, 10) > MOST_NUMBERS:
            raise Withheld("size")

    def _chain_of(self, policy: Floats) -> RunChain:
        assert self.run.mdp
        ends = self._ends if self._among is None else self._ends[self._among]
        return RunChain.of(self.run.mdp, policy, self._episodes, ends)

    def _chances(self, name: str = "target_policy") -> Floats:
        """[state, action], of a prediction learner."""
        assert self.run.mdp
        given = self.run.parameters.get(name) or self.run.parameters["target_policy"] or 1.0
        rows = self.run.mdp.available * np.asarray(given, float)
        return rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-300)

    @cached_property
    def chain(self) -> RunChain | None:
        """Internal: under a prediction learner's behaviour policy."""

        def work() -> RunChain:
            self._require_room()
            return self._chain_of(self._chances("behaviour_policy"))

        return self._attempt(work) if self.run.predicts else None

    @cached_property
    def counted(self) -> NDArray[np.bool_]:
        """[state]: whether a prediction's errors count there.

        They do if the run keeps visiting the state or, if that is unknown, can reach it.
        """
        assert self.run.mdp
        if self.chain:
            return self.chain.recurrent
        return reachable(self.run.mdp, self._chances("behaviour_policy") > 0)

    @cached_property
    def members(self) -> NDArray[np.bool_]:
        """[replica]: whether the theory describes this replica.

        The others have ended up in another set of states, which they cannot leave.
        """
        several = self.chain and self.chain.classes > 1
        return self.counted[self._ends] if several else np.ones(self.run.trace.replicas, bool)

    @cached_property
    def classes(self) -> list["Theory"]:
        """Internal: this, and one for each other closed class that holds a replica, to a limit."""
        found, left = [self], ~self.members
        while left.any() and len(found) < MOST_CLASSES:
            if not (other := Theory(self.run, self._kind, self._ask, left)).members[left].any():
                break
            found, left = [*found, other], left & ~other.members
        return found

    @cached_property
    def values(self) -> Floats | None:
        """[state]: the true values of a prediction's target policy, or else the optimal values."""
        if not (self.run.predicts and (mdp := self.run.mdp)):
            return self.run.target.solution.value if self.run.target else None
        with np.errstate(all="ignore"):
            found = valuation(mdp, self.run.discount, self.run.horizon)(self._chances()[None])[0]
        return found if np.isfinite(found[self.counted]).all() else None

    def sizes(self, steps: ArrayLike, name: str | None = None) -> Floats:
        """Internal: a schedule of k alone. By default it is the `clock`, or 1 if there is none."""
        k = self.run.trace.age + np.asarray(steps, float)
        text = str(self.run.parameters.get(name or self.clock or "", 1))
        return np.asarray(evaluate(text, k=k, discount=self.run.discount) * np.ones(k.shape))

    @cached_property
    def clock(self) -> str | None:
        """The name of the step size whose sum is the ODE's time."""
        return "critic_step" if self._kind else self._rule.clock if self._rule else None

    def time(self, steps: ArrayLike | None = None) -> Floats:
        """[step]: the ODE's time at these steps."""
        mesh = stretches(at := self._steps(steps))
        times = np.r_[0, np.cumsum(self.sizes(middles(mesh)) * np.diff(mesh))]
        return times[np.searchsorted(mesh, at)]

    def _steps(self, given: ArrayLike | None) -> Steps:
        steps = np.atleast_1d(self.run.steps(self.run.rows(1000)) if given is None else given)
        is_real = steps.dtype.kind in "iuf" and steps.ndim == 1 and len(steps)
        if not (is_real and ((steps >= 0) & (steps < 2**62)).all() and not (steps % 1).any()):
            raise InputError("steps must be a list of whole numbers, from 0 up.")
        return steps.astype(np.int64)

    @cached_property
    def _rule(self) -> OwnRule | None:
        def work() -> OwnRule:
            self._require_room()
            if not self._ask:
                stored = self.run.trace.settings
                raise Withheld(
                    "code" if stored["learner"]["code"] or stored["model"]["code"] else "unasked"
                )
            rule = self._ask()
            self._require_room(rule.first.shape[1])
            return rule

        return None if self._kind else self._attempt(work)

    @cached_property
    def names(self) -> list[str]:
        """The names of the arrays that make up the ODE's state, in order."""
        if not self._kind:
            return self._rule.names if self._rule else []
        from fastac.learners.prediction import TDC

        return ["v", "w"] if issubclass(self._kind, TDC) else ["v"]

    @property
    def main(self) -> str:
        """Internal: the critic, if it is one of them."""
        return next(name for name in (self.run.critic, *self.names) if name in self.names) or ""

    @cached_property
    def system(self) -> LinearSystem | None:
        """Internal: where the mean field is linear."""
        if self._kind:
            return self._attempt(self._written)
        if not (rule := self._rule):
            return None
        how = (self.chain, self._chances("behaviour_policy")) if self.chain else None
        end = max(self.run.trace.steps_done, 1)
        return self._attempt(lambda: asked_rules.linear(rule, how, self._chain_of, self.sizes, end))

    def _written(self) -> LinearSystem:
        from fastac.learners.prediction import TDC, Emphatic

        run, kind, size = self.run, self._kind or object, self.run.shape("v")[0]
        if not (self.chain and run.features) or size > MOST_FEATURES:
            raise Withheld("size")
        self._require_room(min(size, run.features.states) * len(self.names))
        phi = run.features.matrix.toarray()
        first = [self._first("v", run.parameters["initial"]), *map(self._first, self.names[1:])]
        if len(rows := np.vstack([phi, *first])) < size:
            self._span = span = span_of(rows)
            phi, first, size = phi @ span, [each @ span for each in first], span.shape[1]
        self._require_room(size * len(self.names))
        ratios = self._chances() / np.maximum(self._chances("behaviour_policy"), 1e-300)
        d = fields.Differences.of(self.chain, phi, run.discount, ratios)
        if issubclass(kind, TDC):
            field: Any = fields.corrected(d)
        else:
            field = fields.Traced(d, run.parameters["trace_decay"], issubclass(kind, Emphatic))
        schedules = ["critic_step", "correction_step"][: len(self.names)]

        def sizes(steps: Floats) -> Floats:
            return np.transpose([self.sizes(steps, name) for name in schedules]).repeat(size, 1)

        last = sizes(np.array([max(run.trace.steps_done, 1)]))[0]
        pace = last / last[0] if last.all() else np.ones(len(last))
        return LinearSystem(field, np.hstack(np.broadcast_arrays(*first)), sizes, pace)

    def _first(self, name: str, initial: Any = 0.0) -> Floats:
        """[replica, weight]"""
        if "start_from" not in self.run.trace.settings:
            return np.ones((1, *self.run.shape(name))) * initial
        if not (count := self.run.recorded(name)):
            raise Withheld("start")
        return self.run.read(name, np.array([0]), min(count, 1000))[0].astype(float)

    def part(self, weights: Floats, array: str | None) -> Floats:
        """Internal: one array, from [..., weight] in the system's coordinates."""
        if (name := array or self.main) not in self.names:
            raise unknown("array of the ODE", name, self.names)
        if self._span is not None:
            return np.split(weights, len(self.names), -1)[self.names.index(name)] @ self._span.T
        sizes = [math.prod(self.run.shape(each)) for each in self.names]
        own = np.split(weights, np.cumsum(sizes), axis=-1)[self.names.index(name)]
        return own.reshape(*weights.shape[:-1], *self.run.shape(name))

    def deviations(self, covariance: Floats, array: str | None = None) -> Floats:
        """Internal: the standard deviation of each of an array's entries."""
        products = self.part(covariance, array) * self.part(np.eye(len(covariance)), array)
        return np.sqrt(products.sum(axis=0).clip(min=0))

    @cached_property
    def fixed_points(self) -> dict[str, Floats]:
        """Where each array should end, by its name."""
        if (tables := known_tables(self.run)) or not self.system:
            return tables
        point = self.system.fixed_point
        return {} if point is None else {name: self.part(point, name) for name in self.names}

    @property
    def fixed_point(self) -> Floats | None:
        """Where the critic should end, or if there is none, the first array."""
        points = self.fixed_points
        return points.get(self.run.critic or "", next(iter(points.values()), None))

    @property
    def fixed_values(self) -> Floats | None:
        """[state]: the values that the critic gives at its fixed point."""
        point = self.fixed_points.get(self.run.critic or "") if self.run.has_values else None
        return None if point is None else self.run.table(self.run.critic, point[None])[0]

    @property
    def eigenvalues(self) -> NDArray[np.complex128] | None:
        """The ODE's eigenvalues, for each unit of its time, with the greatest real part first."""
        if not self.system:
            return None
        size, modes = sum(math.prod(self.run.shape(name)) for name in self.names), self.system.modes
        return np.sort(np.r_[modes, np.zeros(size - len(modes))])[::-1]

    @property
    def stable(self) -> bool | None:
        """Whether the fixed point draws the weights to it."""
        return self.system.stable if self.system else None

    @property
    def can_follow(self) -> bool:
        """Whether there is a `path`."""
        if self.system:
            return len(self.system.pace) <= MOST_FOLLOWED
        return bool(self._rule) and self._cause == "nonlinear"

    def path(self, steps: ArrayLike | None = None, array: str | None = None) -> Floats | None:
        """[step, ...]: the ODE's solution. A nonlinear one is NaN past where it became too slow."""
        at = self._steps(steps)
        if not self.can_follow:
            return None
        return self.part(self.system.path(at) if self.system else self._curve(at), array)

    @cached_property
    def _curve(self) -> Callable[[Steps], Floats]:
        assert self._rule
        return asked_rules.solution(self._rule, self._chain_of, max(self.run.trace.steps_done, 1))

    @property
    def no_spread(self) -> str | None:
        """Why there is no `spread`, or None if there is one."""
        model = self.run.trace.settings["model"]
        if not self.system:
            return self.withheld
        if not self.system.stable:
            return "unstable"
        if not model["tabular"] or model["code"]:
            return "simulator"
        if not self.can_follow:
            return "size"
        return "variance" if self.system.noise is None else None

    def covariances(self, steps: Steps, averaged_from: int | None = None) -> Iterator[Floats]:
        """Internal: at each of some rising steps, if there is a `spread`."""
        assert self.system
        size = len(self.system.pace)
        samples = int(np.clip(1e9 / (self.edges * size * (size + 100)), 1, 64))
        return self.system.covariances(steps, samples, averaged_from)

    @one_thread()
    def spread(self, steps: ArrayLike | None = None, array: str | None = None) -> Floats | None:
        """[step, ...]: each weight's predicted standard deviation across replicas."""
        at, back = np.unique(self._steps(steps), return_inverse=True)
        if self.no_spread:
            return None
        return np.array([self.deviations(each, array) for each in self.covariances(at)])[back]


def theory_of(run: LearningRun) -> Theory:
    """That which the trace alone gives, unless the run has been given a better one."""
    if run.theory is None:
        about = run.trace.settings["learner"]
        run.theory = Theory(
            run, None if about["code"] or not run.predicts else _ours(about["name"])
        )
    return run.theory


def _ours(name: str) -> type | None:
    from fastac.learners.prediction import Prediction
    from fastac.learners.roster import BUILT_IN

    return kind if issubclass(kind := BUILT_IN.get(name, object), Prediction) else None
