"""Why a run stalled, as far as its last checkpoint and its schedules show.

Each cause is judged in the median replica among those that are not optimal, if there are any, by
asking what as many steps again would bring. A schedule is known by its parameter's name.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.convergence import CLOSE, NEAR
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measures import final
from fastac.analysis.rates import Trend
from fastac.analysis.sampler import PIECE
from fastac.analysis.target import across
from fastac.analysis.theory import theory_of
from fastac.kernels.primitives import Floats
from fastac.language.roles import Role

MOST_REPLICAS = 1000
FEW_TRIES = 30
RUNAWAY = 10
"""No feedback gain of this size is anywhere near stable."""

Causes = Iterator[dict[str, Any]]
"""Each has its `cause`, and the numbers that show it."""


@dataclass(eq=False)
class _Ending:
    """The last state of some replicas on a finite model. Tables are [replica, state, action]."""

    run: LearningRun
    h: Floats
    """The actor."""
    visits: Floats | None
    updates: Any
    pace: Floats | None
    """[replica]: how much a step discounts, as a multiple of what unit time does."""
    wrong: NDArray[np.bool_]
    """[replica, state]: where the greedy action is not optimal; everywhere if that is unknown."""

    @classmethod
    def of(cls, run: LearningRun) -> "_Ending | None":
        assert run.actor and run.pairs
        count = min(max(PIECE // math.prod(run.pairs), 1), MOST_REPLICAS, run.trace.replicas)
        h = run.preferences(run.read(run.actor, None, count)[0])
        wrong = across(np.maximum, h) > -np.inf
        if run.target:
            wrong = run.target.wrong(run.target.greedy(h))
        kept = (wrong.any(axis=1) | ~wrong.any()) & (run.trace.diverged_at[:count] < 0)

        def table(role: Role) -> Any:
            return run.read(run.roles[role], None, count)[0][kept] if role in run.roles else None

        tables = table(Role.VISITS), table(Role.UPDATES), table(Role.PACE)
        return cls(run, h[kept], *tables, wrong[kept]) if kept.any() else None

    @cached_property
    def available(self) -> NDArray[np.bool_]:
        """[state, action], in the states that count."""
        allowed = self.h[0] > -np.inf
        return allowed & self.run.target.reached[:, None] if self.run.target else allowed

    @cached_property
    def choices(self) -> Floats:
        return np.maximum(self.available.sum(axis=1), 1.0)

    @cached_property
    def stays(self) -> Floats:
        """[replica, state]: how often each was visited; evenly if that was not counted."""
        if self.visits is None:
            return np.full(self.wrong.shape, self.run.trace.steps_done / self.wrong.shape[1])
        return across(np.add, self.visits)

    def schedule(self, name: str, ahead: float = 1.0) -> Any:
        """[replica, state, action], or what broadcasts to it."""
        m = self.stays if self.updates is None else self.updates
        n = 0.0 if self.visits is None else self.visits
        if self.pace is not None:  # it scales one count, for the table that targets are read from
            if name == "critic_step":
                m = m * self.pace[:, None]
            elif name == "actor_step" and self.run.parameters.get("critic_step") is None:
                n = n * self.pace[:, None, None]
        return self.run.schedule(name, ahead, n=n, m=m[..., None], A=self.choices[:, None])

    def exploration(self) -> Causes:
        run, chance, heat = self.run, self.schedule("exploration"), self.schedule("temperature")
        if heat is not None or Role.LOGITS in run.roles:
            weights = np.exp((self.h - self.h.max(axis=2, keepdims=True)) / _or(heat, 1.0))
            soft = 1 - 1 / weights.sum(axis=2, keepdims=True)
            chance = soft + _or(chance, 0.0) * (1 - 1 / self.choices[:, None] - soft)
        if chance is None:
            return
        weight = (self.stays + 1) * self.wrong
        by_state = np.where(self.wrong, np.broadcast_to(chance, self.h.shape)[..., 0], 0.0)
        typical = np.median((by_state * weight).sum(axis=1) / weight.sum(axis=1))
        tries = typical * run.trace.steps_done
        # A softmax actor can also freeze: its rare tries move H by next to nothing.
        step = None if heat is None else self.schedule("actor_step")
        frozen = step is not None and tries * np.median(step) < 0.1
        if typical < 0.01 and (tries < FEW_TRIES or frozen):
            raising = [n for n in ("exploration", "temperature") if self.schedule(n) is not None]
            yield {"cause": "exploration_ended", "chance": typical, "raising": raising}

    def on_policy(self) -> Causes:
        if Role.POLICY_Q in self.run.roles and (chance := self.schedule("exploration")) is not None:
            by_state = np.broadcast_to(chance, self.h.shape)[..., 0]
            typical = np.median(np.average(by_state, axis=1, weights=self.stays + 1e-9))
            if typical >= 0.01:
                yield {"cause": "still_exploring", "chance": typical}

    def coverage(self) -> Causes:
        if self.visits is None:
            return
        never, pairs = (self.visits == 0) & self.available, int(self.available.sum())
        if count := int(np.median(never.sum(axis=(1, 2)))):
            example = np.unravel_index(never.sum(axis=0).argmax(), self.available.shape)
            yield {"cause": "never_visited", "count": count, "pairs": pairs, "example": example}
        elif target := self.run.target:
            best = across(np.maximum, self.visits * target.solution.optimal)
            if (tries := np.median(best[self.wrong])) < FEW_TRIES:
                yield {"cause": "rarely_visited", "tries": round(tries)}

    def step_sizes(self) -> Causes:
        """To move, an entry needs steps that add up to 1; 1/(1-discount) if it bootstraps."""
        run = self.run
        if self.visits is None:
            return
        horizon = run.lookahead
        needs = {"critic_step": horizon}
        if run.actor == run.first(Role.OPTIMAL_Q, Role.POLICY_Q):
            needs["actor_step"] = horizon if run.parameters.get("critic_step") is None else 1.0
        for name, needed in needs.items():
            if (size := self.schedule(name, ahead=1.5)) is not None:
                total = (size * self.visits).sum(axis=(1, 2))
                entries = np.count_nonzero(self.stays if name == "critic_step" else self.visits)
                mean = float(np.median(total)) / run.trace.steps_done
                yield from _small_steps(name, mean, total.sum() / entries, needed)

    def clipping(self) -> Causes:
        if Role.CLIPPED in self.run.roles and (limit := self.run.parameters.get("clip")):
            top = np.abs(self.h.max(axis=2)[self.wrong])
            if np.mean(top > 0.99 * limit) >= 0.5:
                yield {"cause": "clipping", "limit": limit}


def _or(value: Any, otherwise: float) -> Any:
    return otherwise if value is None else value


def _small_steps(name: str, size: float, sum: float, needed: float) -> Causes:
    if size < 0.05 and sum < 0.1 * needed:
        yield {"cause": "steps_too_small", "name": name, "size": size, "sum": sum, "needed": needed}


def _features(run: LearningRun, facts: dict[str, Any]) -> Causes:
    """Whether they can hold Q* at all."""
    assert run.features and run.target
    if facts["share_optimal"] < 1 and run.features.cost < PIECE:
        exact = run.target.solution.q
        weights = run.features.nearest(exact, (exact > -np.inf) & run.target.reached[:, None])
        fit = run.table(run.actor, weights[None])
        share = float(run.target.q_error(fit)[0]) / max(facts["size_of_J"], 1e-300)
        wrong = int(run.target.wrong(run.target.greedy(fit)).sum())
        if share > 1e-6 and (wrong or share > CLOSE):
            yield {"cause": "coarse_features", "share": share, "wrong": wrong}


def _prediction(run: LearningRun, facts: dict[str, Any]) -> Causes:
    """The ODE tells how much of the error is the way still to go, and the rest is noise."""
    theory, critic = theory_of(run), run.critic or ""
    if facts.get("stable") and theory.no_spread == "variance":
        yield {"cause": "heavy_tails"}
    elif facts.get("stable") and facts["verdict"] in ("diverging", "diverged"):
        yield {"cause": "overshooting"}
    elif facts.get("stable") and "fixed_point_error" in facts and theory.can_follow:
        path = theory.path([run.trace.steps_done])
        assert theory.system and path is not None
        left = np.abs(run.table(critic, path)[0] - theory.fixed_values)[theory.counted].max()
        time, slowest = theory.time([run.trace.steps_done])[0], -theory.system.modes.real.max()
        if left > max(facts["fixed_point_error"].value / 2, CLOSE * facts["size_of_V"]):
            yield {"cause": "on_its_way", "left": left, "time": time, "needed": 1 / slowest}
        else:
            yield {"cause": "noise", "left": left}


def _regulator(run: LearningRun, facts: dict[str, Any]) -> Causes:
    if (gone := np.mean(~(np.abs(final(run, "w1")) < RUNAWAY))) > 0.1:
        yield {"cause": "runaway", "share": gone, "limit": RUNAWAY}
        return
    best, w1, rate = facts["optimal_w1"], facts["w1"], facts.get("rate", {}).get("w1_error")
    step = run.schedule("actor_step")
    constant = step is not None and step == run.schedule("actor_step", ahead=2)
    centred = abs(w1.value - best) <= NEAR * abs(best)
    if constant and centred and rate and rate["trend"] == Trend.NONE:
        yield {"cause": "steps_too_large"}
    decay = _or(run.schedule("trace_decay"), 1.0)
    if run.critic and decay < run.discount and (w1.low > best or w1.high < best):
        yield {"cause": "biased_gradient", "decay": decay}


@np.errstate(all="ignore")
def stalls(run: LearningRun, facts: dict[str, Any]) -> list[dict[str, Any]]:
    """Each cause that the data shows."""
    found: list[dict[str, Any]] = []
    if run.trace.failure or not run.trace.steps_done:
        return []
    if run.actor and (ending := _Ending.of(run)):
        if ending.wrong.any():
            found += [*ending.exploration(), *ending.coverage(), *ending.clipping()]
        found += [*ending.step_sizes(), *ending.on_policy()]
    if run.shares_features and run.actor in run.linear and "share_optimal" in facts:
        found += _features(run, facts)
    if run.predicts:
        found += _prediction(run, facts)
    elif "ode" in facts and not run.actor:
        found.append({"cause": "fixed_policy"})
    by_gradient = run.first(Role.LOGITS, Role.GAUSSIAN_WEIGHTS, Role.WEIGHTS)
    if by_gradient and (size := run.schedule("actor_step", ahead=1.5)) is not None:
        found += _small_steps("actor_step", size, size * run.trace.steps_done, 1.0)
    if run.is_regulator:
        found += _regulator(run, facts)
    return found
