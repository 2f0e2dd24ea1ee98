"""A simulator's tables as a measure for its runs. They never change what a run does."""

import contextlib
from typing import Any

from fastac.errors import InputError
from fastac.language.spaces import Discrete
from fastac.models.events.event_model import EventModel
from fastac.models.mdp import FiniteMDP
from fastac.models.stages import unrolled
from fastac.models.task import Task

FEWEST, MOST = 200_000, 2_000_000
"""A run affords a transition for each of its steps, within these."""
WORK = 20
"""For each transition that can be afforded."""


def tables_for(task: Task, steps: float | None = MOST) -> FiniteMDP | None:
    """Over all the task's states, if so many steps afford them. With None, up to `solve`'s limits.

    There are none for a total that a time limit cuts off: a run then has another optimum.
    """
    spaces: Any = task.model.states, task.model.actions
    if isinstance(task.source, EventModel) or not all(isinstance(x, Discrete) for x in spaces):
        return None
    from fastac.engine.following.tabulation import MOST_TRANSITIONS, MOST_WORK, follow

    most = MOST_TRANSITIONS if steps is None else min(max(steps, FEWEST), MOST)
    if len(spaces[0]) * len(spaces[1]) > most or (task.total and task.limit):
        return None
    base, periods = task.base or task, task.horizon or 1
    with contextlib.suppress(InputError):
        found = follow(base, MOST_WORK if steps is None else WORK * most, most // periods)
        mdp = found.among_all(base)
        return unrolled(mdp, periods, spaces[0].labels) if task.horizon else mdp
    return None
