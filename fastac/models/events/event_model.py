"""The base class of event-driven models: its `step` runs events up to the next decision."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

import numpy as np

from fastac.compiler.fingerprints import mentions
from fastac.errors import InputError
from fastac.kernels.primitives import floor, where
from fastac.language.blame import Fault, Mistake, is_ours, place
from fastac.language.compiled import Array, Fixed, Fixture, Part, Sealed
from fastac.language.component import attributes, contents, declared, holds, require
from fastac.language.parameters import checked, count
from fastac.language.rng import Rng
from fastac.models.events.calendar import (
    KIND,
    LONGEST,
    SLOT,
    Heap,
    SortedList,
    calendar,
)
from fastac.models.events.clock import DECIDING, ENDED, RUNNING, Clock
from fastac.models.events.equipment import equip, marked
from fastac.models.events.queues import Line
from fastac.models.events.scheduler import Scheduler
from fastac.models.events.turns import advance, rebase
from fastac.models.ledger import Ledger, own_fixtures
from fastac.models.model import Model

F = TypeVar("F", bound=Callable[..., Any])
_OBSERVE, _APPLY = "observe(self)", "apply(self, action, rng)"
_HOOKS = "start(self, rng)", _OBSERVE, _APPLY, "reward_rate(self)"
_OURS = "reset", "step", "schedule", "cancel", "remaining", "now", "earn", "decide", "terminate"


@overload
def event(method: F, /) -> F: ...
@overload
def event(*, priority: int = 0) -> Callable[[F], F]: ...
def event(method: Any = None, *, priority: int = 0) -> Any:
    """Mark a method of an `EventModel` as a kind of event, which `self.schedule` can add.

    The method takes `(self, rng)` or `(self, data, rng)`. `data` arrives as an int, unless it is
    annotated as a float.

    - `priority`: of simultaneous events the lowest runs first, and equals run in the order in which
      they were scheduled.
    """
    rank = checked("priority", count(-128, 127), priority)

    def mark(function: Any) -> Any:
        function.event_priority = rank
        return function

    return mark if method is None else mark(method)


class EventKind(Sealed):
    def __init__(self, handler: Any, number: int, priority: int) -> None:
        self.handler, self.where = handler, place(handler.__code__)
        self.number, self.key = Fixed(number), Fixed(priority << 56 | number)
        _, *arguments = inspect.signature(handler).parameters.values()
        if len(arguments) not in (1, 2):
            raise InputError(f"{self.where} must take (self, rng) or (self, data, rng).")
        self.takes: type | None = None
        if len(arguments) == 2:
            self.takes = float if arguments[0].annotation in (float, "float") else int


class _Missing:
    """What a model without decisions has no need of."""

    def __get__(self, model: Any, kind: type) -> Any:
        if model is not None and not model._decides:
            raise InputError(
                f"{kind.__name__} makes no decisions, so there is nothing to learn or to solve. "
                "Run it with `fastac simulate`, or give it `states`, `actions` and `observe`."
            )
        return None


class EventModel(Model):
    """The base class of discrete-event simulators.

    A subclass gives `start`, and methods marked `@fastac.event` or `@fastac.process`. If it has
    decisions, it also gives `states`, `actions`, `observe` and `apply`. Its state is the `Array`s
    that it declares. Each episode begins with their initial values and an empty calendar.

    Only a model with processes has `spawn`, `interrupt`, `is_alive`, `active_process`, `timeout`,
    `wait_until` and `decision`.
    """

    max_events: ClassVar[int] = 10**7
    """More events than this between two decisions is an error."""

    if TYPE_CHECKING:  # a subclass may give it as a class attribute or as a property

        @property
        def calendar_size(self) -> int:
            """The most events that can be pending: 256 by default. Up to 16, it runs faster."""

        @property
        def max_processes(self) -> int:
            """The most processes that can be alive at once: 2,000 by default."""

        # Only a model with processes has these, so any other is free to use the names.
        def spawn(self, process: Callable[..., Any], *arguments: Any) -> int:
            """`self.spawn(self.NAME, *arguments)` starts a process, and returns its ticket.

            The process begins once the present method returns or yields. A ticket is a whole
            number that stands for it.
            """

        def interrupt(self, ticket: float, cause: float = 0.0) -> bool:
            """`self.interrupt(ticket, cause=0)` raises `Interrupt` where that process waits.

            It returns whether the process was alive.
            """

        def is_alive(self, ticket: float) -> bool:
            """`self.is_alive(ticket)` says whether that process has yet to end."""

        def active_process(self) -> int:
            """`self.active_process()` is the ticket of the process that is running, or 0."""

        def timeout(self, delay: float) -> Any:
            """`yield self.timeout(delay)` waits for that much time."""

        def wait_until(self, condition: Callable[[], Any], patience: float = inf) -> Any:
            """`yield self.wait_until(lambda: test)` waits for the test to hold."""

        def decision(self) -> Any:
            """`yield self.decision()` asks the policy, and gives its action."""

    else:
        states = actions = default_discount = _Missing()
        max_processes = 2000
        calendar_size = 256

    _calendar: SortedList | Heap = declared()
    _clock: Clock = declared()
    _scheduler: Scheduler | None = declared()
    _kinds: tuple[EventKind, ...] = declared()
    _beginnings: dict[tuple[Any, ...], Any] = declared()

    @abstractmethod
    def start(self, rng: Rng) -> None:
        """Schedule an episode's first events, or spawn its first processes."""

    @abstractmethod
    def observe(self) -> Any:
        """Return the state that the policy sees at a decision."""

    @abstractmethod
    def apply(self, action: Any, rng: Rng) -> None:
        """Carry out the action that the policy chose."""

    def reward_rate(self) -> float:
        """Return the reward per unit time from now until the next event. By default it is 0."""
        return 0.0

    def schedule(self, event: Any, delay: float, data: float = 0, when: bool = True) -> int:
        """Add an event to the calendar, and return its ticket.

        - `event`: a method marked `@fastac.event`.
        - `delay`: the time from now until it happens.
        - `data`: a number that the method is given.
        - `when`: if it is false, nothing is done. That can be quicker than an `if`.
        """
        clock, kind, wanted = self._clock, _kind_of(self._kinds, event), when != 0
        it = f"the event {kind.where} was scheduled"
        if wanted & (not delay >= 0.0):
            raise Fault(f"{it} with a delay of {delay:.12g}; it must be at least 0")
        due = where(wanted, clock.now + delay, inf)
        if self._calendar.is_full() & (due < inf):
            raise Fault(
                f"{it} at time {self.now():.12g} on a full calendar. If more than {clock.size:,} "
                "events can be pending, raise calendar_size"
            )
        if kind.takes is int and isinstance(data, float) and wanted & (floor(data) != data):
            raise Fault(f"{it} with data {data:.12g}, not a whole number; annotate it as a float")
        return self._calendar.push(due, clock.key(kind.key), 1.0 * data)

    def cancel(self, ticket: float, when: bool = True) -> bool:
        """Remove the event with that ticket, and return whether it was pending."""
        return self._calendar.remove(where(when != 0, int(ticket), 0))

    def remaining(self, ticket: float) -> float:
        """The time until an event is due; infinite if it is not pending."""
        return self._calendar.due_of(int(ticket)) - self._clock.now

    def now(self) -> float:
        """The time since the episode began."""
        return self._clock.time()

    def earn(self, amount: float) -> None:
        """Add a lump to the reward, now. A cost is a negative amount."""
        self._clock.earn(amount)

    def decide(self, when: bool = True) -> None:
        """Ask for a decision once the present method returns."""
        if when and self._clock.status == RUNNING:
            self._clock.status = DECIDING

    def terminate(self, when: bool = True) -> None:
        """End the episode once the present method returns."""
        if when:
            self._clock.status = ENDED

    def reset(self, rng: Rng) -> Any:
        """Internal: what comes before the first decision earns nothing. If it ends, begin again."""
        clock, events = self._clock, 0
        while True:
            self._begin(rng)
            events += advance(self, rng) + 100
            if clock.status != ENDED:
                return self.observe()
            if events >= clock.max_events:
                raise Fault(f"{clock.who} terminates before its first decision, every time")

    def step(self, state: Any, action: Any, rng: Rng) -> tuple[Any, float, float, bool]:
        clock = self._clock
        rebase(self)
        began, clock.reward, clock.worth = clock.now, 0.0, 1.0
        self._carry_out(action, rng)
        advance(self, rng)
        elapsed, ended = clock.now - began, clock.status == ENDED
        clock.stalled = where((elapsed > 0.0) | ended, 0, clock.stalled + 1)
        if clock.stalled > clock.most_stalled:
            raise Fault(
                f"{clock.who} made {clock.most_stalled:,} decisions at time {self.now():.12g}: "
                "its time never advances"
            )
        if not abs(clock.reward) < inf:
            raise Fault(
                f"{clock.who} has a reward of {clock.reward}, from reward_rate or self.earn"
            )
        return self.observe(), clock.reward, elapsed, ended

    def _begin(self, rng: Rng) -> None:
        """An episode."""
        for path, first in self._beginnings.items():
            owner: Any = self
            for name in path[:-1]:
                owner = getattr(owner, name) if isinstance(owner, Part) else owner[name]
            setattr(owner, path[-1], first)
        self._calendar.clear()
        self._clock.origin, self._clock.now, self._clock.status = 0.0, 0.0, RUNNING
        if self._ledger is not None:
            self._ledger.begin(rng)
        if self._scheduler is not None:
            self._scheduler.begin()
        self.start(rng)

    def _carry_out(self, action: Any, rng: Rng) -> None:
        self._clock.status = RUNNING
        if self._scheduler is not None:
            self._scheduler.decided(action)
        self.apply(action, rng)

    @property
    def _decides(self) -> bool:
        ours, members = vars(EventModel), attributes(self)
        return any(members[n] is not ours[n] for n in ("states", "actions", "observe", "apply"))

    @property
    def terminates(self) -> bool:
        return "terminate" in _names_used(self)

    def _check(self) -> None:
        who, kinds, processes = type(self).__name__, _priorities(self), marked(self, "process_room")
        if not self._decides and "decide" in _names_used(self):
            raise InputError(
                f"{who} asks for decisions, so it needs `states`, `actions` and `observe`."
            )
        needless = [] if self._decides else [_OBSERVE, _APPLY]
        if processes and type(self).apply is EventModel.apply and "decision" in _names_used(self):
            needless.append(_APPLY)
        require(self, *(form for form in _HOOKS if form not in needless))
        if not (not processes) <= len(kinds) <= KIND + (not processes):
            raise InputError(
                f"{who} has {len(kinds)} methods marked @fastac.event; "
                f"it needs from 1 to {KIND + 1}, or one marked @fastac.process."
            )
        hooks = [form.partition("(")[0] for form in _HOOKS]
        for name in (*hooks, *kinds):
            if inspect.isgeneratorfunction(method := getattr(self, name)):
                raise InputError(
                    f"{place(method.__code__)} has a `yield`, so it would never run. To wait, "
                    "schedule an event that does the rest, or spawn a @fastac.process."
                )
        hidden = [n for n in _OURS if getattr(type(self), n) is not getattr(EventModel, n)]
        for name in (*hidden, *{*kinds, *processes} & {*hooks}):
            raise InputError(f"{who}.{name} hides a method of EventModel. Rename it.")
        if self._decides:
            super()._check()

    def _finish(self, task: Any) -> None:
        priorities = _priorities(self)
        self._kinds = tuple(
            EventKind(getattr(type(self), name), number, priority)
            for number, (name, priority) in enumerate(priorities.items())
        )
        size = checked("calendar_size", count(1, LONGEST), self.calendar_size)
        tagged, ranked = any(kind.takes for kind in self._kinds), len({*priorities.values()}) > 1
        most = checked("max_events", count(1000), self.max_events)
        who = f"{type(self).__name__} ({Path(self.start.__code__.co_filename).name})"
        fixtures = own_fixtures(self)
        lines = [fixture for fixture in fixtures.values() if isinstance(fixture, Line)]
        self._beginnings, rows = _beginnings(self), 0
        if lines or marked(self, "process_room"):
            rows = checked("max_processes", count(1, LONGEST), self.max_processes)
            checked("calendar_size + max_processes", count(1, SLOT + 1), size + rows)
        self._calendar = (Heap if rows else calendar)(size + rows, tagged or rows > 0, ranked)
        self._clock = Clock(task.discount, size + rows, most, who)
        vars(self)["_ledger"] = Ledger(fixtures, has_clock=True) if fixtures or rows else None
        self._scheduler = equip(self, lines, rows, _names_used(self)) if rows else None


def _kind_of(kinds: tuple[EventKind, ...], event: Any) -> EventKind:
    for kind in kinds:
        if kind.handler is getattr(event, "__func__", None):
            return kind
    raise Mistake(
        "self.schedule takes a method marked @fastac.event and then a delay, as in "
        "self.schedule(self.arrival, 2.0)"
    )


def _priorities(model: EventModel) -> dict[str, int]:
    return marked(model, "event_priority")


def _names_used(model: EventModel) -> set[str]:
    """In its own code, and in that of the parts that it may hand itself to."""
    roots = {"start", "apply", *_priorities(model), *marked(model, "process_room")}
    owners, names = list[Part]([model]), set[str]()
    for owner in owners:  # which grows
        held = contents([x for x in attributes(owner).values() if holds(x, Part)])
        own = (x for x in held if isinstance(x, Part) and not is_ours(type(x)))
        owners += [x for x in own if not any(x is known for known in owners)]
    while names != (names := names.union(*(mentions(x, *roots, *names) for x in owners))):
        pass
    return names


def _beginnings(owner: Any, path: tuple[Any, ...] = ()) -> dict[tuple[Any, ...], Any]:
    """The initial values of each Array, in the parts inside it too."""
    if isinstance(owner, Array):
        return {path: np.asarray(owner.initial, np.int64 if owner.integer else float)}
    if isinstance(owner, Fixture) or not holds(owner, Part):
        return {}
    members = attributes(owner) if isinstance(owner, Part) else owner
    pairs = members.items() if isinstance(members, dict) else enumerate(members)
    return {k: v for key, x in pairs for k, v in _beginnings(x, (*path, key)).items()}
