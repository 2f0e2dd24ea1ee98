"""Before the run: a model's generators, resources and stores, put together as its scheduler."""

import inspect
from types import MethodType
from typing import Any

from fastac.compiler.generators.segments import Script
from fastac.compiler.layout import SWEPT
from fastac.compiler.source import Refusal
from fastac.errors import InputError
from fastac.language.compiled import Link
from fastac.models.events.processes import Processes, check_process
from fastac.models.events.queues import Line
from fastac.models.events.scheduler import Scheduler

_VERBS = (
    *(Processes.spawn, Processes.interrupt, Processes.is_alive, Processes.active_process),
    *(Processes.timeout, Processes.wait_until),
)


def marked(model: Any, mark: str) -> dict[str, int]:
    """Its methods with a decorator's mark, by name. One that overrides such has the mark too."""
    return {
        name: getattr(vars(cls)[name], mark)
        for name, _ in inspect.getmembers(type(model), inspect.isfunction)
        for cls in reversed(type(model).__mro__)
        if hasattr(vars(cls).get(name), mark)
    }


def equip(model: Any, lines: list[Line], rows: int, names: set[str]) -> Scheduler:
    """`names` are those in the model's code."""
    rooms = {getattr(type(model), name): n for name, n in marked(model, "process_room").items()}
    for function in rooms:
        check_process(function)
    # Those that take arguments come last, so that most are compiled after what spawns them.
    order = sorted(rooms, key=lambda f: (f.__code__.co_argcount > 2, f.__code__.co_firstlineno))
    item_size = max((line.item_size for line in lines), default=0)
    try:
        script = Script(model, {function: rooms[function] for function in order}, item_size)
    except Refusal as refusal:
        raise InputError(str(refusal)) from None
    if len(script.shelves) > SWEPT:
        raise InputError(
            f"{type(model).__name__} has more than {SWEPT} places at which a process begins, "
            "yields or ends."
        )
    table = Processes(script, rows, len(lines), item_size, model._clock, model._ledger)
    actions = model.actions if model._decides and "decision" in names else None
    scheduler = Scheduler(script, table, lines, model._calendar, len(model._kinds), actions, names)
    model._ledger.is_seeded |= bool(rooms)
    verbs = [MethodType(verb, Link(table)) for verb in _VERBS]
    for verb in (*verbs, MethodType(Scheduler.decision, Link(scheduler))) if rooms else ():
        if hasattr(model, verb.__name__):
            raise InputError(
                f"{type(model).__name__}.{verb.__name__} hides a method that a model with "
                "processes has. Rename it."
            )
        vars(model)[verb.__name__] = verb
    return scheduler
