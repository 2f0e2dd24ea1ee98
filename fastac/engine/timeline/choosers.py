"""The policies that a simulation can have, and how its trace knows each again."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.fingerprints import mentions, survey
from fastac.engine import settings
from fastac.engine.identity import extent, hash_of_code
from fastac.engine.play.frozen import LookUp, Policies, greedy_table
from fastac.engine.play.ways import Always, ByLearner, ByRule, Way, at_random
from fastac.errors import InputError
from fastac.language.parameters import meanings, values_of
from fastac.language.spaces import Discrete
from fastac.models.heuristics import RANDOM, NamedRule, Rule, rule_in
from fastac.models.model import Model
from fastac.models.stages import Unrolled
from fastac.models.task import Task
from fastac.trace.reader import Trace

NONE, RULE, ACTION, TABLE, LEARNED = "none", "rule", "action", "table", "learned"
"""With RANDOM, the kinds that a trace names."""


@dataclass(frozen=True, eq=False)
class Chooser:
    kind: str = NONE
    name: str = NONE
    make_way: Callable[[Task], Way] | None = None
    rule: Rule | None = None
    named: tuple[str, ...] = ()
    """The rule's parameters that the user set."""
    is_apart: bool = False
    """Whether the rule is not one of the model's own."""
    learner: Any = None
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Of a table or a learner, as [policy, ...]. A checkpoint has them, so a resume needs none."""
    origin: dict[str, Any] = field(default_factory=dict)
    """What a trace records of a table or a learner."""

    def described(self, task: Task) -> dict[str, Any]:
        """In the place of a run's learner."""
        rule = self.rule
        return {
            "name": self.name,
            "parameters": values_of(rule) if rule else {},
            "set": list(self.named),
            "code": hash_of_code(rule, task, None) if rule and self.is_apart else None,
        }

    def reads(self) -> set[str]:
        """The names by which it may reach the model's members."""
        rule = self.rule
        return mentions(rule, "act") | survey(rule._code).names if rule else set()


def randomly() -> Chooser:
    return Chooser(RANDOM, RANDOM, at_random)


def by_rule(found: NamedRule, rule: Rule, named: Iterable[str] = ()) -> Chooser:
    """`rule` is the one that was found, with its parameters set."""
    way = partial(ByRule, rule)
    return Chooser(RULE, found.name, way, rule, tuple(sorted(named)), found.is_apart)


def always(model: Model, action: str) -> Chooser | None:
    """If it is the label of one of the model's actions."""
    if not isinstance(actions := model.actions, Discrete) or actions.size > 10**6:
        return None
    labels = [*map(str, actions.labels.tolist())]
    return (
        Chooser(ACTION, action, partial(Always, labels.index(action))) if action in labels else None
    )


def by_table(name: str, positions: NDArray[Any]) -> Chooser:
    """`positions` is [state]."""
    table = np.maximum(positions, 0).astype(np.int64)
    origin = {"checksum": hashlib.sha256(table.tobytes()).hexdigest()[:8]}
    return Chooser(TABLE, name, _looking_up, arrays={"table": table[None]}, origin=origin)


def _looking_up(task: Task) -> Way:
    return ByLearner(LookUp(), task, 0)  # type: ignore[abstract]


def by_learning(
    trace: Trace, which: Any, model: Model, learner: Any, same_code: bool, name: str
) -> Chooser:
    """The frozen policies of the replicas `which`. The model need only have the same spaces."""
    stored = trace.settings
    kept = "learner", "discount", "preset", *meanings(Task)
    origin = {key: stored[key] for key in kept if key in stored} | {
        "model": {space: stored["model"][space] for space in ("states", "actions")},
        "is_table": bool(greedy_table(trace)),
        "step": trace.age + trace.steps_done,
        "replicas": [int(replica) for replica in which],
        "checksum": f"{trace.checkpoint([])[1].checksum:08x}",
    }
    if isinstance(model, Unrolled):  # its states have the period already
        origin.pop("horizon", None)
    task, agent = _learning(origin, trace, model, learner, same_code)
    arrays = Policies.of_learner(trace, task, agent, which).arrays
    return _learned(name, origin, task, agent, arrays)


def _learning(
    origin: dict[str, Any], trace: Trace, model: Model, learner: Any, same_code: bool
) -> tuple[Task, Any]:
    task = settings.task_of_run(model, origin)
    for space, then in origin["model"].items():
        if extent(now := getattr(task.model, space)) != then:
            raise InputError(
                f"the policy in {trace.name} was learned on other {space} than those of "
                f"{model.name}, {now}."
            )
    if origin["is_table"]:
        return task, LookUp()  # type: ignore[abstract]
    return task, settings.restore_learner(trace, origin, task, learner, same_code)


def _learned(name: str, origin: dict[str, Any], task: Task, agent: Any, arrays: Any) -> Chooser:
    def make_way(_: Task) -> Way:
        return ByLearner(agent, task, origin["step"])

    return Chooser(LEARNED, name, make_way, learner=agent, arrays=arrays, origin=origin)


def as_stored(trace: Trace, model: Model, policy: Any, learner: Any, same_code: bool) -> Chooser:
    """A simulation's. Of the user's code it needs a rule that is apart, or a learner."""
    about, origin = trace.settings["learner"], dict(trace.settings["policy"])
    kind, name = origin.pop("kind"), about["name"]
    is_named = isinstance(policy, str) and policy == name
    if policy is not None and not (about["code"] or is_named):
        raise InputError(f"{trace.name} holds its own policy, {name}. Leave out --policy.")
    if kind == RULE:
        if about["code"] and policy is None:
            raise InputError(
                f"{trace.name} was made with your own rule, {name}, and a trace holds no code. "
                "Give it again with --policy FILE.py:NAME."
            )
        if not (found := rule_in(model, policy if about["code"] else name, 0)):
            raise InputError(f"{trace.name} was made with the rule {name}, which is not given.")
        rule = settings.again("policy", about, trace, found.rule)
        return by_rule(found, settings.as_stored(rule, about) if same_code else rule)
    if kind == LEARNED:
        return _learned(name, origin, *_learning(origin, trace, model, learner, same_code), {})
    if kind == ACTION:
        if not (fixed := always(model, name)):
            raise InputError(f"{model.name} has no action {name}, which made {trace.name}.")
        return fixed
    if kind == TABLE:
        return Chooser(TABLE, name, _looking_up, origin=origin)
    return randomly() if kind == RANDOM else Chooser()
