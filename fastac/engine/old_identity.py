"""The hash by which a trace from fastac 0.1.0 knows a user's class, worked out from today's object.

0.1.0 hashed every member that went into the loop, its own too, under their names of the time. So
the names and orders here are history, and must not follow a change in the rest of fastac.
"""

import contextlib
import dataclasses
import enum
import numbers
import sys
from math import inf
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from fastac.compiler.fingerprints import digest, readable
from fastac.compiler.nested_lists import as_table
from fastac.compiler.source import names_in, outside, python_function
from fastac.engine.identity import extent, hashed, parent, returned_by_declare
from fastac.language.blame import is_ours
from fastac.language.compiled import Array
from fastac.language.component import Component, Members, prepared
from fastac.language.formula import Formula
from fastac.language.parameters import meanings
from fastac.learners.learner import Learner, formulas
from fastac.learners.parts.criteria import Paced
from fastac.learners.tabular_learner import TabularLearner
from fastac.models.events.event_model import EventModel
from fastac.models.task import Task


class _Rule(str):
    """One of 0.1.0's own functions, as "module.name" within `fastac.kernels`."""


class _Fixed(int):
    def __repr__(self) -> str:
        return f"Fixed(value={int(self)})"


def _rules(module: str, same: str = "", **renamed: str) -> Members:
    names = {name: name for name in same.split()} | renamed
    return {member: _Rule(f"{module}.{name}") for member, name in names.items()}


_EXPORTED = _rules("lanes", "where minimum maximum sqrt floor to_index")
_EXPORTED |= _rules("maths", "exp log power sin_cos clip")
_HOOKS = _rules("loop", start="nothing", begin="nothing")
_TABULAR = _HOOKS | _rules("tabular", "tally step_sizes")
_TABULAR |= _rules("exploration", act="mostly_greedy")
_METHODS = {
    "Model": {},
    "EventModel": _rules("events", "reset step schedule cancel remaining now earn decide terminate")
    | _rules("events", reward_rate="no_rate"),
    "Learner": _HOOKS,
    "TabularLearner": _TABULAR,
    "Bounded": _TABULAR | _rules("tabular", update="bounded_update"),
    "Classical": _TABULAR
    | _rules("tabular", update="classical_update")
    | _rules("exploration", act="mostly_softmax"),
}
_MENTIONED = {
    "bounded_update": {"step_sizes"},
    "classical_update": {"step_sizes", "clip"},
    "step_sizes": {"tally"},
    "step": {"reward", "worth", "status", "serial"},  # the clock's, but a model's might match
}


def can_tell(component: Component) -> bool:
    """Under any other parent, the hash held too much of 0.1.0's own."""
    return parent(component).__name__ in _METHODS


def old_identity(component: Component, task: Task) -> str:
    # 0.1.0 never called `end`, so a learner that has gained one comes out as changed.
    learns = isinstance(component, Learner)
    called = {"start", "begin", "act", "update", "end"} if learns else {"reset", "step"}
    spaces = extent(task.model.states), extent(task.model.actions)
    return digest((_described(_part(component, task, called)), spaces, _described(task.available)))


def _described(member: Any) -> Any:
    match member:
        case dict():
            return [(name, _described(inner)) for name, inner in member.items()]
        case _Rule() | FunctionType():
            return _survey(member)[0]
        case Array():
            return member.shape, member.integer, hashed(np.asarray(member.initial, float))
        case Formula():
            return f"{member.name} = {member.text} came to {{value}}; {member.rule}"
    return hashed(member) if isinstance(member, np.ndarray) else member


def _part(component: Component, task: Task, called: set[str]) -> Members:
    """All that was declared, and each attribute that the `called` methods can reach."""
    ready, inherited = prepared(component, task), _METHODS.get(parent(component).__name__, {})
    found: Members = dict(formulas(ready)) if isinstance(ready, Learner) else {}
    if isinstance(ready, TabularLearner):
        found = _tabular(ready, task, found)
    if isinstance(ready, EventModel):
        kinds = (kind.handler.__name__ for kind in ready._kinds)
        called = {*called, *inherited, "start", "observe", "apply", *kinds}
    returned = returned_by_declare(component, task)
    values, names, wanted = {}, set[str](), {*called, *found, *returned}
    while wanted:
        names.add(name := wanted.pop())
        value = None
        with contextlib.suppress(Exception):  # a property that needs a replica was no member
            value = getattr(ready, name)
        if function := _users(getattr(value, "__func__", value)):
            has_self = isinstance(value, MethodType) or name in returned
            found[name] = function if has_self else _without_self(function)
        elif name in inherited:
            found[name] = inherited[name]
        elif name not in found:
            values[name] = value
        if isinstance(found.get(name), _Rule | FunctionType):
            wanted |= _survey(found[name])[1] - names
    members = dict(sorted((found | _usable(values, task, names)).items()))
    if isinstance(ready, TabularLearner):
        return _attended(ready, task, members)
    return _with_events(ready, members) if isinstance(ready, EventModel) else members


def _usable(values: Members, task: Task, names: set[str]) -> Members:
    """Those that 0.1.0 could compile, in the form that it gave them."""
    found: Members = {}
    for name, value in sorted(values.items()):
        settings = hasattr(value, "_fields") or dataclasses.is_dataclass(value)
        if isinstance(value, Component):
            found[name] = _part(value, task, names)
        elif isinstance(value, Array):
            found[name] = value
        elif isinstance(value, bool | np.bool_):
            found[name] = bool(value)
        elif isinstance(value, numbers.Real):
            found[name] = int(value) if isinstance(value, numbers.Integral) else float(value)
        elif settings or isinstance(value, SimpleNamespace):
            read = {n: getattr(value, n) for n in names if not callable(getattr(value, n, len))}
            found |= {name: _usable(read, task, names)} if read else {}
        elif isinstance(value, np.ndarray | tuple | list) and (table := as_table(value)).size:
            found[name] = table if table.ndim else table.item()
    return found


def _users(value: Any) -> FunctionType | None:
    function = python_function(value)
    return None if is_ours(function) else function


def _without_self(function: Any) -> Any:
    """A static method was hashed inside a wrapper with this very bytecode."""
    wrapper = lambda self, *arguments: function(*arguments)  # noqa: E731
    wrapper.__module__ = ""
    return wrapper


def _survey(function: Any) -> tuple[str, set[str]]:
    """A hash of a function and of all that it reaches, and the names that they mention."""
    seen: list[Any] = []
    mentioned = set[str]()

    def describe(value: Any, names: frozenset[str]) -> Any:
        if isinstance(value, FunctionType) and is_ours(value):
            value = _EXPORTED.get(value.__name__, value)
        if isinstance(value, _Rule):
            module, name = f"fastac.kernels.{value}".rsplit(".", 1)
            mentioned.update(_MENTIONED.get(name, ()))
            return module, name
        source = _users(value)
        if source or (attributes := _readable(value, names)) is not None:
            if (key := source or (id(value), names)) in seen:
                return seen.index(key)
            seen.append(key)
            if not source:
                return describe(attributes, names)
            mentioned.update(names := names_in(source.__code__))
            return describe([source.__code__, source.__defaults__, outside(source)], names)
        match value:
            case CodeType():
                arguments = value.co_varnames[: value.co_argcount]
                constants = describe(value.co_consts, names)
                return value.co_code, value.co_names, arguments, constants, False
            case tuple() | list():
                return getattr(value, "_fields", ()), [describe(item, names) for item in value]
            case dict():
                return describe([*value.items()], names)
            case set() | frozenset():
                return sorted(map(repr, value))
            case np.ndarray() | np.generic():
                return str(value.dtype), *hashed(value)
            case enum.EnumType():
                return repr([*value.__members__.values()])
            case type() if issubclass(value, tuple):
                return getattr(value, "_fields", ()), repr(getattr(value, "_field_defaults", ()))
        if hasattr(value, "__name__"):
            return getattr(value, "__module__", ""), value.__name__
        return type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)

    return digest(describe(function, frozenset())), mentioned


def _readable(value: Any, names: frozenset[str]) -> Members | None:
    """As in `fastac.where` or `fastac.Bounded.update`: only what was there to be read."""
    if value is sys.modules["fastac"]:
        then = _EXPORTED | {name: getattr(value, name) for name in names & _METHODS.keys()}
    elif isinstance(value, type) and is_ours(value) and value.__name__ in _METHODS:
        kind: Any = value
        then = {name: getattr(kind, name) for name in meanings(kind)} | _METHODS[kind.__name__]
    else:
        return readable(value, names)
    return {name: then[name] for name in sorted(names & then.keys())}


def _tabular(learner: Any, task: Task, schedules: Members) -> Members:
    """What Bounded and Classical declared."""
    by_state = {"state": len(task.model.states)}
    pairs, explorer = Array(by_state | {"action": len(task.model.actions)}), learner.explorer
    found = schedules | {"J": learner.J, "H": learner.H, "visits": pairs, "best": Array()}
    states, actions = pairs.shape
    found["far"] = states * actions > 2**16 and actions <= 8
    found |= {"last_greedy": Array(by_state, integer=True)}
    found |= _rules("tabular", target="discounted_target", pace="unit_pace")
    found |= _rules("tabular", state_updates="uncounted", count_update="uncounted")
    if learner._counter.updates is not None:
        found |= _rules("tabular", "state_updates count_update") | {"updates": Array(by_state)}
    if task.available is None:
        found |= _rules("exploration", choices="all_actions", nth_action="same_action")
        found["action_count"] = _Fixed(len(task.model.actions))
    else:
        found |= _rules("exploration", choices="available_actions", nth_action="action_from_menu")
        found |= {"menu": explorer.menu, "menu_length": explorer.menu_length}
    if classical := parent(learner).__name__ == "Classical":
        found |= {"limit": learner.clip or inf, "clipped": Array(integer=True)}
        found |= _rules("loop", scaled="unchanged") | {"on_policy": not task.average}
        if learner.scale_error:
            found |= _rules("eligibility", scaled="relative") | {"mean_square": Array()}
    if task.average:
        found |= _rules(
            "tabular", "learn_gain", target="average_target", _before_update="note_time"
        )
        found |= {"rho": Array(), "mean_time": pairs, "time_so_far": Array(), "_terminated": None}
        return found | {"_may_terminate": bool(task.model.terminates)}
    if learner.warm_up:
        found |= _rules("tabular", _after_update="warm_up") | {"warm_up": learner.warm_up}
        found |= {"earned": Array(), "discounted": Array(), "H_is_value": not classical}
    if isinstance(learner.criterion, Paced):
        found |= _rules("tabular", pace="timed_pace") | {"horizon": 1 / (1 - task.discount)}
        found |= {"greedy_steps": Array(), "extra_pace": Array(), "mean_pace": Array(initial=1)}
    del found["gain_step"]
    return found | _rules("loop", learn_gain="nothing")


def _attended(learner: TabularLearner, task: Task, members: Members) -> Members:
    """With the chores that went round `update`."""
    has_own = any(isinstance(member, FunctionType) for member in members.values())
    acts_otherwise = has_own and members["act"] != _TABULAR["act"]
    if not (task.average or learner.warm_up or acts_otherwise):
        return members
    return (
        _rules("loop", _before_update="nothing", _after_update="nothing")
        | members
        | _rules("tabular", update="attended_update")
        | {"_update": members["update"], "_acts_otherwise": acts_otherwise}
    )


def _with_events(model: EventModel, members: Members) -> Members:
    """With what EventModel added. None stands where there was a message."""
    found, calendar, clock = _with_beginnings(members), model._calendar, model._clock
    takes: dict[Any, int] = {None: 0, float: 1, int: 2}
    for kind in model._kinds:
        event = {"key": _Fixed(kind.key), "takes": _Fixed(takes[kind.takes])}
        faults = dict.fromkeys(["bad_delay", "bad_data", "overflow"])
        found[f"{kind.handler.__name__} as an event"] = event | faults

    arrays, prefix, methods = "key tagged ranked tag due", "list", "move_up holds remove due_of"
    counts: Members = {}
    if hasattr(calendar, "place"):
        arrays, prefix = f"{arrays} slot place", "heap"
        methods = "remove due_of ticket take_out settle precedes put"
        counts = dict.fromkeys(["count", "vacant"], Array(integer=True))
    rules = {name: f"{prefix}_{name}" for name in f"push pop {methods} is_full shift clear".split()}
    held = {name: getattr(calendar, name) for name in arrays.split()}
    found["_calendar"] = held | counts | _rules("calendar", **rules)

    constants = "discounted", "decay", "max_events", "most_stalled", "rebase_every"
    found["_clock"] = (
        {name: getattr(clock, name) for name in constants}
        | dict.fromkeys(["origin", "now", "reward", "worth"], Array())
        | dict.fromkeys(["status", "serial", "rebase_at", "stalled"], Array(integer=True))
        | dict.fromkeys(["empty", "endless", "stillborn", "stopped", "bad_reward"])
    )
    return found


def _with_beginnings(members: Members) -> Members:
    found = dict(members)
    for name, member in members.items():
        if isinstance(member, dict):
            found[name] = _with_beginnings(member)
        elif isinstance(member, Array):
            first = np.full(member.shape, member.initial, np.int64 if member.integer else float)
            found[f"{name} at first"] = first.ravel()
    return found
