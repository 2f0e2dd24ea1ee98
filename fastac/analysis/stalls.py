"""Why a run stalled, as far as its last checkpoint and its schedules show.

Each cause is judged in the median replica among those that are not optimal, if there are any, by
asking what as many steps again would bring.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.convergence import NEAR, is_falling
from fastac.analysis.measures import final
from fastac.analysis.subject import PIECE, Subject
from fastac.analysis.target import across
from fastac.language.formula import evaluate
from fastac.models.mdp import Floats, quoted

MOST_REPLICAS = 1000
FEW_TRIES = 30
RUNAWAY = 10
"""No feedback gain of this size is anywhere near stable."""
SOFTMAX = ("classical", "eligibility")

Causes = Iterator[tuple[str, str]]


def _schedule(run: Subject, name: str, ahead: float, **known: Any) -> Any:
    """A built-in learner's schedule once each count is `ahead` times what it is; None if none."""
    if run.learner is None or run.parameters.get(name) is None:
        return None
    counts = {"k": float(run.trace.steps_done)} | known
    later = {key: value if key == "A" else ahead * value for key, value in counts.items()}
    return evaluate(str(run.parameters[name]), **later, discount=run.discount)


@dataclass(eq=False)
class _Ending:
    """The last state of some replicas on a finite model. Tables are [replica, state, action]."""

    run: Subject
    h: Floats
    visits: Floats | None
    updates: Any
    pace: Floats | None
    """[replica]: how much a step discounts, as a multiple of what unit time does."""
    wrong: NDArray[np.bool_]
    """[replica, state]: where the greedy action is not optimal; everywhere if that is unknown."""

    @classmethod
    def of(cls, run: Subject) -> "_Ending | None":
        assert run.actor and run.pairs
        count = min(max(PIECE // math.prod(run.pairs), 1), MOST_REPLICAS, run.trace.replicas)
        h = run.preferences(run.read(run.actor, None, count)[0])
        wrong = across(np.maximum, h) > -np.inf
        if run.target:
            wrong = run.target.wrong(run.target.greedy(h))
        kept = (wrong.any(axis=1) | ~wrong.any()) & (run.diverged_at[:count] < 0)

        def table(name: str, shape: tuple[int, ...]) -> Any:
            return run.read(name, None, count)[0][kept] if run.shape(name) == shape else None

        tables = table("visits", run.pairs), table("updates", run.pairs[:1]), table("mean_pace", ())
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
            elif name == "actor_step" and self.run.learner in ("q-learning", "sarsa"):
                n = n * self.pace[:, None, None]
        return _schedule(self.run, name, ahead, n=n, m=m[..., None], A=self.choices[:, None])

    def exploration(self) -> Causes:
        run, chance = self.run, self.schedule("exploration")
        if run.learner in SOFTMAX:
            heat = self.schedule("temperature")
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
        frozen = run.learner == "classical" and tries * np.median(self.schedule("actor_step")) < 0.1
        if typical < 0.01 and (tries < FEW_TRIES or frozen):
            more = "Raise exploration" + " or temperature" * (run.learner == "classical")
            advice = "Lower actor_step" if run.learner == "eligibility" else more
            text = (
                f"Exploration has ended: a non-greedy action has a chance of {typical:.1g}, "
                f"so more steps are unlikely to help. {advice}."
            )
            yield "exploration_ended", text

    def on_policy(self) -> Causes:
        chance = np.broadcast_to(self.schedule("exploration"), self.h.shape)[..., 0]
        typical = np.median(np.average(chance, axis=1, weights=self.stays + 1e-9))
        if typical >= 0.01:
            text = (
                f"sarsa values the policy that it follows, which still explores on {typical:.0%} "
                "of steps. J nears J* only as exploration falls."
            )
            yield "still_exploring", text

    def coverage(self) -> Causes:
        if self.visits is None:
            return
        run, never = self.run, (self.visits == 0) & self.available
        advice = " Restarts are off: try --set restart=0.01." * (
            not run.trace.settings["restart"] and not run.average
        )
        if typical := int(np.median(never.sum(axis=(1, 2)))):
            state, action = np.unravel_index(never.sum(axis=0).argmax(), self.available.shape)
            text = (
                f"Never visited: {typical:,} of {self.available.sum():,} state-action pairs, "
                f"such as {_pair(run, int(state), int(action))}.{advice}"
            )
            yield "never_visited", text
        elif run.target:
            best = across(np.maximum, self.visits * run.target.solution.optimal)
            if (tries := np.median(best[self.wrong])) < FEW_TRIES:
                text = (
                    f"Where the policy is wrong, the best action was tried only {tries:.0f} "
                    f"time{'s' * bool(round(tries) != 1)}.{advice}"
                )
                yield "rarely_visited", text

    def step_sizes(self) -> Causes:
        """To move, an entry needs steps that add up to 1; 1/(1-discount) if it bootstraps."""
        run = self.run
        if self.visits is None or run.learner == "eligibility":
            return
        time = np.median(run.last("time")) / run.trace.steps_done if "time" in run.trace else 1.0
        horizon = 1.0 if run.average else 1 / (1 - run.discount**time)
        needs = {"critic_step": horizon}
        if run.learner != "classical":
            needs["actor_step"] = 1.0 if run.learner == "bounded" else horizon
        for name, needed in needs.items():
            if (size := self.schedule(name, ahead=1.5)) is not None:
                total = (size * self.visits).sum(axis=(1, 2))
                entries = np.count_nonzero(self.stays if name == "critic_step" else self.visits)
                mean = float(np.median(total)) / run.trace.steps_done
                yield from _small_steps(name, mean, total.sum() / entries, needed)

    def clipping(self) -> Causes:
        if limit := self.run.parameters.get("clip"):
            top = np.abs(self.h.max(axis=2)[self.wrong])
            if np.mean(top > 0.99 * limit) >= 0.5:
                text = (
                    f"Where the policy is wrong, H is held at the clip, ±{limit:g}, which hides "
                    "the differences between actions."
                )
                yield "clipping", text


def _or(value: Any, otherwise: float) -> Any:
    return otherwise if value is None else value


def _pair(run: Subject, state: int, action: int) -> str:
    mdp = run.target.mdp if run.target else run.trace.mdp
    states, actions = (mdp.states, mdp.actions) if mdp else _labels(run)
    return f"state {quoted(states[state])}, action {quoted(actions[action])}"


def _labels(run: Subject) -> list[Any]:
    from fastac.engine.settings import spaces  # it brings Numba

    return [space.labels for space in spaces(run.trace)]  # type: ignore[union-attr]


def _small_steps(name: str, size: float, total: float, needed: float) -> Causes:
    if size < 0.05 and total < 0.1 * needed:
        text = (
            f"{name} is too small, about {size:.1g}: as many steps again would add up to "
            f"{total:.1g} for each entry, and moving it takes about {needed:.3g}."
        )
        yield "steps_too_small", text


def _regulator(run: Subject, facts: dict[str, Any]) -> Causes:
    decay, best, w1 = run.parameters["trace_decay"], facts["optimal_w1"], facts["w1"]
    if (gone := np.count_nonzero(~(np.abs(final(run, "w1")) < RUNAWAY))) > 0.1 * run.trace.replicas:
        share = f"{gone / run.trace.replicas:.0%}"
        yield "runaway", f"w1 has run past ±{RUNAWAY} in {share} of replicas. Lower actor_step."
        return
    rate = facts.get("rate", {}).get("w1_error")
    constant = _schedule(run, "actor_step", ahead=1) == _schedule(run, "actor_step", ahead=2)
    centred = abs(w1.value - best) <= NEAR * abs(best)
    if constant and centred and rate and not is_falling(rate["power"]):
        text = (
            "A constant actor_step keeps w1 wandering about the optimum, and its error has "
            "stopped falling. Lower it, or let it fall with k."
        )
        yield "steps_too_large", text
    if run.parameters["boxes"] and decay < run.discount and (w1.low > best or w1.high < best):
        text = (
            f"trace_decay, {decay:g}, is below the discount, so the critic's errors bias the "
            "actor's gradient. Raise it, or use more boxes."
        )
        yield "biased_gradient", text


@np.errstate(all="ignore")
def stalls(run: Subject, facts: dict[str, Any]) -> list[dict[str, str]]:
    """Each cause that the data shows, as a name and a sentence."""
    found: list[tuple[str, str]] = []
    if run.trace.failure or not run.trace.steps_done:
        return []
    if run.actor and (ending := _Ending.of(run)):
        if ending.wrong.any():
            found += [*ending.exploration(), *ending.coverage(), *ending.clipping()]
        found += ending.step_sizes()
        if run.learner == "sarsa":
            found += ending.on_policy()
    if run.learner == "eligibility":
        size = float(_schedule(run, "actor_step", ahead=1.5))
        found += _small_steps("actor_step", size, size * run.trace.steps_done, 1.0)
    if run.is_regulator:
        found += _regulator(run, facts)
    return [{"cause": cause, "text": text} for cause, text in found]
