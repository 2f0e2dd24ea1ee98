"""Models that are a calendar of events, with a decision now and then."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fastac.errors import InputError
from fastac.kernels import calendar, events
from fastac.kernels.mistakes import place
from fastac.kernels.parts import Array, Fault, Fixed, Part
from fastac.kernels.source import names_in
from fastac.language.parameters import checked, count
from fastac.models.model import Model

_OURS = ("reset", "step", "schedule", "cancel", "remaining", "now", "earn", "decide", "terminate")
_HOOKS = {
    "start": "start(self, rng)",
    "observe": "observe(self)",
    "apply": "apply(self, action, rng)",
    "reward_rate": "reward_rate(self)",
}


def event(method: Any = None, *, priority: int = 0) -> Any:
    """Mark a method (self, rng) or (self, data, rng) of an EventModel as a kind of event.

    Simultaneous events run lowest `priority` first, then in the order they were scheduled.
    `data` arrives as an int, unless it is annotated as a float.
    """
    rank = checked("priority", count(-128, 127), priority)

    def mark(function: Any) -> Any:
        function.event_priority = rank
        return function

    return mark if method is None else mark(method)


class EventModel(Model):
    """A discrete-event simulator. A subclass gives `states`, `actions`, its `@event`s, and:

        start(self, rng)            schedule an episode's first events
        observe(self) -> state      what the learner sees at a decision
        apply(self, action, rng)    carry out the decision
        reward_rate(self) -> rate   optional: reward per unit time, until the next event

    Its state is the Arrays that it declares. Each episode begins with their initial values and
    an empty calendar. Its compiled methods can call:

        self.schedule(self.EVENT, delay, data=0, when=True) -> ticket
        self.cancel(ticket, when=True) -> whether it was pending
        self.remaining(ticket) -> time until it is due; inf if it is not pending
        self.now() -> time since the episode began
        self.earn(amount)           a lump reward, now
        self.decide(when=True)      ask for a decision once this method returns
        self.terminate(when=True)   end the episode once this method returns
    """

    max_events: ClassVar[int] = 10**7
    """More events than this between two decisions is an error."""

    if TYPE_CHECKING:

        @property
        def calendar_size(self) -> int: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

        reward_rate: ClassVar[Callable[..., Any]]

    else:
        calendar_size = 256
        """The most events that can be pending. Up to 16 they are kept in registers."""
        reset, step, reward_rate = events.reset, events.step, events.no_rate
        schedule, cancel, remaining = events.schedule, events.cancel, events.remaining
        now, earn, decide, terminate = events.now, events.earn, events.decide, events.terminate

    @property
    def terminates(self) -> bool:
        own = (f for name, f in self._methods().items() if not hasattr(Model, name))
        return any("terminate" in names_in(method.__code__) for method in own)

    def _methods(self) -> dict[str, FunctionType]:
        return dict(inspect.getmembers(type(self), inspect.isfunction))

    def _kinds(self) -> dict[str, Any]:
        """Its events by name. A method that overrides an event is one too, of the same priority."""
        return {
            name: vars(cls)[name].event_priority
            for name in self._methods()
            for cls in reversed(type(self).__mro__)
            if hasattr(vars(cls).get(name), "event_priority")
        }

    def check_interface(self) -> None:
        self.require(EventModel, *_HOOKS.values())
        if not 1 <= (kinds := len(self._kinds())) <= calendar.KIND + 1:
            raise InputError(
                f"{type(self).__name__} has {kinds} methods marked @fastac.event; "
                f"it needs from 1 to {calendar.KIND + 1}."
            )
        for name in (*_HOOKS, *self._kinds()):
            if inspect.isgeneratorfunction(method := getattr(self, name)):
                raise InputError(
                    f"{place(method.__code__)} has a `yield`, so it would never run. To wait, "
                    "schedule an event that does the rest."
                )
        super().check_interface()

    def part(self, task: Any, called: Iterable[str]) -> Part:
        kinds = self._kinds()
        own = _with_beginnings(super().part(task, [*called, *_HOOKS, *_OURS, *kinds]))
        members = dict(own.members)
        hidden = [name for name in _OURS if members.get(name) is not getattr(events, name)]
        hidden += [n for n in _HOOKS if n in kinds or not inspect.isfunction(members.get(n))]
        for name in hidden:
            who = type(self).__name__
            raise InputError(f"{who}.{name} hides a method of EventModel. Rename it.")
        takes = [self._takes(name) for name in kinds]
        for i, (name, priority) in enumerate(kinds.items()):
            members[name + events.AS_EVENT] = self._event(name, priority << 56 | i, takes[i])
        size = checked("calendar_size", count(1, calendar.LONGEST), self.calendar_size)
        members["_calendar"] = calendar.calendar(size, any(takes), len({*kinds.values()}) > 1)
        members["_clock"] = self._timekeeper(task.discount, size)
        return dataclasses.replace(own, members=members)

    def _takes(self, name: str) -> int:
        arguments = list(inspect.signature(getattr(self, name)).parameters.values())
        if len(arguments) not in (1, 2):
            handler = place(getattr(self, name).__code__)
            raise InputError(f"{handler} must take (self, rng) or (self, data, rng).")
        if len(arguments) == 1:
            return events.NOTHING
        return events.A_FLOAT if arguments[0].annotation in (float, "float") else events.AN_INT

    def _event(self, name: str, key: int, takes: int) -> Part:
        it = f"the event {place(getattr(self, name).__code__)} was scheduled"
        faults = {
            "bad_delay": f"{it} with a delay of {{value}}; it must be at least 0",
            "bad_data": f"{it} with data {{value}}, not a whole number; annotate it as a float",
            "overflow": f"{it} at time {{value}} on a full calendar. If more than "
            f"{int(self.calendar_size):,} events can be pending, raise calendar_size",
        }
        members: dict[str, Any] = {"key": Fixed(key), "takes": Fixed(takes)}
        return Part(members | {name: Fault(text) for name, text in faults.items()})

    def _timekeeper(self, discount: float, size: int) -> Part:
        most, stalled = checked("max_events", count(1000), self.max_events), max(10**5, 4 * size)
        who = f"{type(self).__name__} ({Path(self.apply.__code__.co_filename).name})"
        faults = {
            "empty": "has no event pending at time {value}, and has not called self.decide() or "
            "self.terminate()",
            "endless": f"ran {most:,} events in {{value}} units of time and never reached a "
            "decision. Call self.decide() in an event, or raise max_events",
            "stillborn": "terminates before its first decision, every time",
            "stopped": f"made {stalled:,} decisions at time {{value}}: its time never advances",
            "bad_reward": "has a reward of {value}, from reward_rate or self.earn",
        }
        members: dict[str, Any] = {
            "discounted": discount < 1,
            "decay": decay_rate(discount),
            "max_events": most,
            "most_stalled": stalled,
            "rebase_every": max(4096, 4 * size),
        }
        members |= {name: Array() for name in ("origin", "now", "reward", "worth")}
        members |= {n: Array(integer=True) for n in ("status", "serial", "rebase_at", "stalled")}
        return Part(members | {name: Fault(f"{who} {text}") for name, text in faults.items()})


def decay_rate(discount: float) -> float:
    """β in discount**t = exp(-β t). It is finite even for a discount of 0, so that β × 0 is 0."""
    return abs(math.log(discount)) if discount else 1e200


def _with_beginnings(part: Part) -> Part:
    """With a table of each Array's initial values, for `events.rewind`."""
    members = dict(part.members)
    for name, member in part.members.items():
        if isinstance(member, Part):
            members[name] = _with_beginnings(member)
        elif isinstance(member, Array):
            initial = np.full(member.shape, member.initial, np.int64 if member.integer else float)
            members[name + events.AT_FIRST] = initial.ravel()
    return dataclasses.replace(part, members=members)
