"""One replica of a simulation, row by row: run again as Python, which gives the same bits.

The compiled kernel takes it up to where the rows begin. The functions that make a row are then
wrapped in the layout, so nothing that is compiled knows of any log.
"""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from types import MethodType
from typing import Any

from fastac.compiler.layout import Frame
from fastac.compiler.rewriting import meaning
from fastac.compiler.source import syntax
from fastac.engine.pacing import BLOCK_SECONDS
from fastac.engine.simulation import Failure
from fastac.engine.timeline.course import EventCourse
from fastac.engine.timeline.scenario import Scenario
from fastac.engine.timeline.timekeeper import Timekeeper
from fastac.language.compiled import Fixture
from fastac.models.events.processes import POLL
from fastac.models.tallies import NOW, VALUE, Count, Tally, TimeAverage

MOST_ENTRIES = 12
"""A model's Array with more has no columns."""
START, DECISION = "(start)", "(decision)"


@dataclass
class Happening:
    time: float
    episode: int
    event: str
    earned: float
    """In all, before it."""
    reward: float = 0.0
    """From it up to the next."""
    process: int | None = None
    line: int | None = None
    state: tuple[Any, ...] | None = None
    action: tuple[Any, ...] | None = None
    values: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Of the model's Arrays, averages over time and counts after it, and what its tallies got."""


class _Enough(BaseException):
    """It is no Exception, which the back end would blame on the model."""


@dataclass
class _Around:
    """No function, so that the back end calls it as it is."""

    function: Any
    watch: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        given = *arguments, *keywords.values()
        return self.watch(lambda: meaning(self.function)(*arguments, **keywords), *given)


class Witness:
    def __init__(self, scenario: Scenario, replica: int, since: float, until: float, most: int):
        self.rows: list[Happening] = []
        self.failure: str | None = None
        self.is_cut = False
        """Whether there would have been more than `most` rows."""
        self.tallies: list[str] = []
        self._since, self._until, self._most = since, until, most
        self._by_events = isinstance(scenario.task.model, EventCourse)
        self._last: Happening | None = None
        self._is_new_turn, self._depth = False, 0
        self._numbers: dict[str, dict[int, int]] = {}
        self._run = run = _alone(scenario, replica, "python")
        if since > 0:
            _skip(fast := _alone(scenario, replica, "cpu"), since)
            run.state[:], run.done = fast.state, fast.done
        self._shown: dict[str, Any] = {}
        self._attend(run.layout.root.members["model"])
        try:
            with contextlib.suppress(_Enough):
                while not run.is_up:
                    run.advance(run.done + 1)
                self._close(float(run["model.earned"][0]))
        except Failure as failure:
            self.failure = str(failure)

    def _attend(self, course: Frame) -> None:
        model = course.members["inner"]
        self._note_arrays(model)
        if way := course.members["way"]:
            _wrap(way, "choose", self._decision)
        if not self._by_events:
            _wrap(course.members["guard"], "move", self._step)
            return
        if way:
            _wrap(course, "make_decision", self._turn)
        _wrap(course, "new_episode", lambda call, *_: self._event(call, START))
        for kind in model.members["_kinds"]:
            name = kind.source.handler.__name__
            _wrap(kind, "handler", lambda call, *_, name=name: self._event(call, name))
            for member, own in model.members.items():  # `schedule` knows a kind by its function
                if getattr(own, "__func__", None) is kind.source.handler:
                    model.members[member] = MethodType(kind.members["handler"], model)
        if scheduler := model.members["_scheduler"]:
            _wrap(scheduler, "carry_out", self._turn)
            for each in scheduler.members["order"]:
                _wrap(each, "function", lambda *x, f=each.source.function: self._segment(f, *x))

    def _note_arrays(self, model: Frame) -> None:
        run, prefix = self._run, model.path
        frames = [frame for frame in run.layout.frames if frame.path.startswith(prefix)]
        hidden = tuple(frame.path for frame in frames if isinstance(frame.source, Fixture))
        for path, (_, array) in run.layout.fields.items():
            name, size = path.removeprefix(prefix), math.prod(array.shape)
            is_own = path.startswith(prefix) and not path.startswith(hidden) and "._" not in path
            for i in range(size if is_own and size <= MOST_ENTRIES else 0):
                entry = run[path].reshape(-1)[i : i + 1]
                self._shown[f"{name}_{i}" if array.axes else name] = entry
        for frame in frames:
            name = frame.path.removeprefix(prefix)[:-1]
            if isinstance(frame.source, TimeAverage):
                self._shown[name] = run[f"{frame.path}moments"][:, VALUE]
            elif isinstance(frame.source, Count):
                self._shown[name] = run[f"{frame.path}total"]
            elif isinstance(frame.source, Tally) and "add" in frame.members:
                self.tallies.append(name)
                _wrap(frame, "add", lambda call, _, x, name=name: self._observe(call, name, x))

    def _now(self) -> float:
        run = self._run
        return float(run["model.inner._ledger.span"][0, NOW] if self._by_events else run.time)

    def _open(self, event: str) -> Happening:
        run, time = self._run, self._now()
        earned = float(run["model.inner._clock.reward" if self._by_events else "model.earned"][0])
        self._close(earned)
        if time >= self._until:
            raise _Enough
        self._last = row = Happening(time, int(run["model.ended"][0]), event, earned)
        if time >= self._since:
            self.is_cut = len(self.rows) == self._most
            if self.is_cut:
                raise _Enough
            self.rows.append(row)
        return row

    def _close(self, earned: float) -> None:
        if self._last and self._by_events:
            self._last.reward = earned - self._last.earned

    def _look(self) -> None:
        if self._last and self._last.time == self._now():
            self._last.values |= {name: entry.item() for name, entry in self._shown.items()}

    def _observe(self, call: Any, name: str, value: float) -> None:
        call()
        if self._last:
            self._last.values[name] = float(value)

    def _event(self, call: Any, name: str) -> Any:
        if not self._depth:  # else the model calls it as a plain method
            self._open(name)
        return self._turn(call)

    def _turn(self, call: Any, *_: Any) -> Any:
        self._is_new_turn, self._depth = not self._depth, self._depth + 1
        returned = call()
        self._depth -= 1
        self._look()
        return returned

    def _segment(self, function: Any, call: Any, model: Any, scheduler: Any) -> None:
        if self._is_new_turn and scheduler.status != POLL:
            self._is_new_turn, row = False, self._open(function.__name__)
            if row.time >= self._since:
                known, table = self._numbers.setdefault(row.event, {}), scheduler.table
                row.process = known.setdefault(table.ticket[table.current], len(known) + 1)
            tree: Any = syntax(function)
            row.line = tree.body[0].lineno
        call()

    def _decision(self, call: Any, way: Any, model: Any, guard: Any, state: Any, *_: Any) -> Any:
        row = self._open(DECISION)
        row.state = state
        row.action = call()
        return row.action

    def _step(self, call: Any, *_: Any) -> Any:
        outcome = call()
        assert self._last
        self._last.reward = float(outcome[1]) + 0.0
        self._look()
        return outcome


def _wrap(frame: Frame, name: str, watch: Callable[..., Any]) -> None:
    """`watch` is given the call to make, and its arguments."""
    if isinstance(member := frame.members[name], MethodType):
        frame.members[name] = MethodType(_Around(member.__func__, watch), frame)
    else:
        frame.members[name] = _Around(member, watch)


def _alone(scenario: Scenario, replica: int, backend: str) -> Timekeeper:
    run, _ = dataclasses.replace(scenario, replicas=1).set_up(1, 1, backend)
    run.single_out(replica)
    return run


def _skip(run: Timekeeper, time: float) -> None:
    """Up to the last step that ends before this time, or before a failure."""
    block, may_grow = 1, True
    while block:
        before, done, began = run.state.copy(), run.done, monotonic()
        with contextlib.suppress(Failure):
            run.advance(done + block)
        if run.done > done and run.time < time and not run.is_up:
            block *= 1 + (may_grow and monotonic() - began < BLOCK_SECONDS)
        else:
            run.state[:], run.done, block, may_grow = before, done, block // 2, False
