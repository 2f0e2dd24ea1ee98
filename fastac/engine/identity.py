"""A hash of what a user's model or learner puts into the loop, by which a trace knows it again."""

import hashlib
from typing import Any

import numpy as np

from fastac.compiler.fingerprints import digest, survey_of_users
from fastac.compiler.layout import Frame, Getter, Layout, Schedule, State, Table, Word
from fastac.compiler.source import python_function
from fastac.language.blame import is_ours
from fastac.language.component import Component, prepared
from fastac.language.spaces import Box, Space
from fastac.models.task import Task

PREFIX = "2-"
"""fastac 0.1.0 hashed in another way, with no prefix."""
_CALLED = "reset", "step", "start", "begin", "act", "_learn", "end"


def extent(space: Space) -> Any:
    if isinstance(space, Box):
        return {"low": space.low.tolist(), "high": space.high.tolist(), "plain": space.plain}
    return len(space)


def identity(component: Component, task: Task) -> str:
    """Of the user's functions and of all that they mention. What only ours mention may change."""
    layout = Layout(prepared(component, task), names=_CALLED)
    functions = [f for f in map(python_function, layout.functions) if f and not is_ours(f)]
    surveys = [*map(survey_of_users, functions)]
    names = set[str]().union(*(survey.names for survey in surveys))

    def hashed(table: Any) -> Any:
        return table is not None and (table.shape, hashlib.sha256(table.tobytes()).hexdigest())

    def describe(member: Any) -> Any:
        match member:
            case Frame(members=members):
                read = {name: members[name] for name in sorted(members.keys() & names)}
                return [(name, describe(inner)) for name, inner in read.items()]
            case Word(index, kind):
                return kind != "s" and int(layout.words[index])
            case Table(path):
                return hashed(layout.tables[path])
            case State(path):
                array = layout.fields[path].array
                return array.shape, array.integer, hashed(np.asarray(array.initial, float))
            case tuple():
                return [*map(describe, member)]
            case dict():
                return describe(tuple(member.items()))
        is_code = callable(member) or isinstance(member, Getter | Schedule)
        return None if is_code else survey_of_users(member).digest

    code = sorted({(f.__name__, s.digest) for f, s in zip(functions, surveys, strict=True)})
    spaces = extent(task.model.states), extent(task.model.actions), hashed(task.available)
    return PREFIX + digest((code, describe(layout.root), spaces))
