"""A simulator's tables as a measure for its runs. They never change what a run does."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import fastac
from fastac.compiler import processor
from fastac.compiler.fingerprints import digest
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
LARGE = 5000
"""From so many states on, finding that there are no tables can outlast a run, and so is cached."""
_last: dict[str, FiniteMDP | None] = {}


def tables_of_run(task: Task, about: dict[str, Any], backend: str) -> FiniteMDP | None:
    """`tables_for` a run whose settings are `about`. A sweep's runs follow their model once.

    Uncompiled code may read what no fingerprint covers, and so is followed each time.
    """
    steps, known = about["steps"] * about["replicas"], {} if backend == "python" else dict(_last)
    problem = (about.get(name) for name in ("model", "discount", "horizon", "time_limit"))
    key = repr((*problem, task.model.timed, task.model.terminates, min(max(steps, FEWEST), MOST)))

    def follow() -> bytes:
        if key not in known:
            _last.clear()
            _last[key] = known[key] = tables_for(task, steps)
        return b"it has tables" if known[key] else b""

    is_large = isinstance(task.model.states, Discrete) and len(task.model.states) >= LARGE
    if backend == "python" or not is_large or processor.cached(key + _edition(), follow):
        follow()
    return known.get(key)


@functools.cache
def _edition() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return digest([fastac.__version__, *map(Path.read_bytes, sources)])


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
