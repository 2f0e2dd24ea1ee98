"""Branches, loops and early exits, when the lanes disagree.

Lanes that jump ahead are parked at a label with their variables, and the rest go on. When none is
left, control passes to the nearest label at which some are waiting. A test that is the same in all
lanes parks them all at once, so on one lane this is ordinary control flow.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir

from fastac.compiler.lanes.code import COSTLY, Code
from fastac.compiler.lanes.meetings import Meeting
from fastac.compiler.lanes.places import MASK, SURE, UNSET, Spoilt, same
from fastac.compiler.lanes.storage import CLOCK, refuse_stale_reads
from fastac.compiler.lanes.values import I1, Number, Unreachable, View, kind_of, varies

CHEAP = 60
"""Instructions that cost less to run for no lane than a wrongly guessed branch does."""

Variables = dict[Any, Any]
Parked = dict["Label", Variables]


class Again(Exception):
    """A variable is read that only an earlier round of a loop can have set.

    Most are not, so they are given no place. The kernel is compiled anew, with one for this.
    """


@dataclass(eq=False)
class Label:
    variables: Variables
    """As they were when the label came into sight. Parked lanes keep only their changes."""
    edges: list[tuple[ir.Block, Parked]] = field(default_factory=list)
    leaks: bool = False
    """Whether some lanes may have jumped past it."""


@dataclass(eq=False)
class Scope:
    """One call of a function."""

    variables: Variables | None
    """None where no lane can be."""
    parked: Parked = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)


class Flow(Code):
    scope: Any

    @property
    def variables(self) -> Variables:
        return self.scope.variables

    @property
    def mask(self) -> Any:
        return self.variables[MASK] if self.scope.variables else True

    @contextlib.contextmanager
    def on_one_lane(self, lane: Number) -> Iterator[None]:
        before = self.lanes, self.lane, self.mask
        self.lanes, self.lane, self.variables[MASK] = 1, lane, True
        yield
        self.lanes, self.lane, self.variables[MASK] = before

    @contextlib.contextmanager
    def label(self) -> Iterator[Label]:
        """One that lies at the end of the `with`."""
        label = Label(dict(self.variables))
        self.scope.labels.append(label)
        with self.reachable():
            yield label
            self.jump(label)
        self._land(label)

    @contextlib.contextmanager
    def reachable(self) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            self.scope.variables = None

    def go_on(self) -> None:
        if self.scope.variables is None:
            raise Unreachable

    def jump(self, label: Label, only: Any = None) -> None:
        """Park the lanes at a label, with all their variables or `only` some."""
        self.go_on()
        scope = self.scope
        for passed in scope.labels[scope.labels.index(label) + 1 :]:
            passed.leaks = True
        arriving = {
            key: value
            for key, value in self.variables.items()
            if (only is None or key in only) and not same(value, label.variables.get(key, UNSET))
        } | {MASK: self.mask}
        if waiting := scope.parked.get(label):
            both = [{k: v for k, v in each.items() if k != SURE} for each in (waiting, arriving)]
            meeting = Meeting(self, scope, [*both], label.variables, varying=varies(self.mask))
            meeting.store(both[0])
            meeting.store(both[1], keep_others=True)
            arriving = meeting.load()
        scope.parked = scope.parked | {label: arriving | {SURE: True}}
        self._leave(self.builder.block, scope.parked)
        raise Unreachable

    def _leave(self, block: ir.Block, parked: Parked) -> None:
        nearest = next(label for label in reversed(self.scope.labels) if label in parked)
        nearest.edges.append((block, parked))

    def _unless(self, test: ir.Value, parked: Parked) -> ir.Instruction:
        """Go on if the test holds, and else leave with these lanes parked."""
        on, off = self.block(), self.block()
        branch = self.builder.cbranch(test, on, off)
        self._leave(off, parked)
        self.builder.position_at_end(on)
        return branch

    def _meetings(self, versions: list[Parked]) -> dict[Label, Meeting]:
        return {
            label: Meeting(self, self.scope, [v.get(label) for v in versions], label.variables)
            for label in self.scope.labels
            if any(label in version for version in versions)
        }

    def _land(self, label: Label) -> ir.Instruction | None:
        """Go on with the lanes that wait here. Returns the branch that is taken if none does."""
        scope, builder = self.scope, self.builder
        parked: Parked = {}
        if len(label.edges) == 1:
            builder.position_at_end(label.edges[0][0])
            parked = dict(label.edges[0][1])
        elif label.edges:
            meetings, landing = self._meetings([each for _, each in label.edges]), self.block()
            for block, version in label.edges:
                builder.position_at_end(block)
                for waiting_at, meeting in meetings.items():
                    meeting.store(version.get(waiting_at))
                builder.branch(landing)
            builder.position_at_end(landing)
            parked = {waiting_at: meeting.load() for waiting_at, meeting in meetings.items()}
        scope.labels.pop()
        scope.variables = label.variables | parked.pop(label) if parked else None
        scope.parked = parked
        if scope.variables is None:
            return None
        sure = scope.variables.pop(SURE)
        if not label.leaks:
            scope.variables[MASK] = label.variables[MASK]
        elif sure is not True and parked:
            return self._unless(self.any(self.mask), parked)
        return None

    def branch(
        self, test: Any, then: Callable[[], Any], otherwise: Callable[[], Any] | None
    ) -> None:
        if not isinstance(test, Number):
            if arm := then if test else otherwise:
                arm()
            return
        scope, wide, mask, second = self.scope, varies(test), self.mask, None
        with self.label() as end:
            others = end
            if otherwise:
                scope.labels.append(others := Label(end.variables, leaks=True))
            waiting = {MASK: mask & self.negate(test) if wide else mask, SURE: not wide}
            parked = scope.parked | {others: waiting}
            if wide:
                scope.parked, self.variables[MASK] = parked, mask & test
            first = self._unless(self.any(self.mask if wide else test), parked)
            cost = self._costed(then, end)
            raises = len(others.edges) == 1 and cost >= COSTLY and (wide or not end.leaks)
            if test.rare or (raises and not end.edges[others is end :]):
                first.set_weights([1, 2000])
            elif wide and cost < CHEAP:
                first.operands = [I1(1), *first.operands[1:]]
            if wide and raises:  # the run stops unless all the lanes are in the other arm
                others.edges[0][1][others] = {MASK: mask, SURE: True}
            if otherwise:
                second = self._land(others)
                if self._costed(otherwise, end) < CHEAP and second and not end.leaks:
                    second.operands = [I1(1), *second.operands[1:]]
        self.go_on()

    def _costed(self, arm: Callable[[], Any], end: Label) -> int:
        since = max(len(self.builder.function.blocks) - 2, 0)
        before = self.size(since) + self.extra_cost
        with self.reachable():
            arm()
            self.jump(end)
        return self.size(since) + self.extra_cost - before

    def loop(self, key: Any, changing: set[Any], one_round: Callable[[], None]) -> None:
        """Until every lane has jumped out. A round is emitted again if its variables widen."""
        scope, builder = self.scope, self.builder
        self.extra_cost += COSTLY
        for name in sorted(changing - self.variables.keys(), key=str):
            if (key, name) not in self.build.carried:
                self.variables[name] = Spoilt(Again(key, name))
        seen = [(dict(self.variables), scope.parked)]
        # A loop inside others is emitted many times, and need learn only once how it widens.
        setting = key, self.lanes, len(self.build.carried), self._signature()
        learned, by_all = (
            self.build.widenings.setdefault((setting, repr(_outline(mask))), [])
            for mask in (self.mask, True)
        )
        # What widens when all the lanes come in does so when some do.
        for live_changes, parked_changes in learned if learned is by_all else by_all + learned:
            waiting = {scope.labels[i]: each for i, each in parked_changes.items()}
            seen.append((self.variables | live_changes, scope.parked | waiting))
        while True:
            undo, began = self.checkpoint(), next(CLOCK)
            live = Meeting(self, scope, [each for each, _ in seen], {}, changing)
            meetings, top = self._meetings([each for _, each in seen]), self.block()

            def go_round(live: Meeting = live, meetings: Any = meetings, top: Any = top) -> None:
                live.store(self.variables)
                for label, meeting in meetings.items():
                    meeting.store(scope.parked.get(label))
                builder.branch(top)

            go_round()
            builder.position_at_end(top)
            scope.variables = live.load()
            scope.parked = {label: meeting.load() for label, meeting in meetings.items()}
            one_round()
            misfits = {
                label: each
                for label, each in scope.parked.items()
                if label not in meetings or meetings[label].misfits(each)
            }
            changes = live.misfits(self.variables)
            if not (misfits or changes):
                go_round()
                refuse_stale_reads(self, began)
                raise Unreachable
            seen.append((self.variables, scope.parked))
            if all(
                map(
                    _is_plain,
                    (*changes.values(), *(x for v in misfits.values() for x in v.values())),
                )
            ):
                learned.append((changes, {scope.labels.index(k): v for k, v in misfits.items()}))
            undo()

    def _signature(self) -> Any:
        """The same whenever emitting on from here, under one mask, would give the same types."""
        scope, found = self.scope, [[*map(self.scope.labels.index, self.scope.parked)]]
        while scope:
            held = (scope.variables or {}).items()
            found.append([(key, _outline(value)) for key, value in held if key != MASK])
            scope = scope.outer
        return repr(found)

    def checkpoint(self) -> Callable[[], None]:
        """Returns the function that takes back all that is emitted from now on."""
        scope, blocks, block = self.scope, self.builder.function.blocks, self.builder.block
        state, count, length = (
            (self.variables.copy(), scope.parked),
            len(blocks),
            len(block.instructions),
        )
        labels, stack_bytes = (
            [(label, len(label.edges)) for label in scope.labels],
            self.stack_bytes,
        )

        def undo() -> None:
            del blocks[count:], block.instructions[length:]
            block.terminator, self.scope, self.stack_bytes = None, scope, stack_bytes
            self.builder.position_at_end(block)
            scope.variables, scope.parked = state[0].copy(), state[1]
            scope.labels = [label for label, _ in labels]
            for label, edges in labels:
                del label.edges[edges:]

        return undo


def _is_plain(value: Any) -> bool:
    if isinstance(value, Spoilt):
        return isinstance(value.error, Again)
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return value is None or bool(kind_of(value))


def _outline(value: Any) -> Any:
    if isinstance(value, tuple):
        return [*map(_outline, value)]
    if isinstance(value, Number):
        return value.kind, varies(value)
    if isinstance(value, View):
        return value.storage.kind, _outline(value.shape), varies(value.offset.moving)
    return value if kind_of(value) else isinstance(value, Spoilt) or id(value)
