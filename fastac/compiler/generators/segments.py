"""The plain functions that stand for some generators, and where each keeps its variables.

A segment runs from a function's start, or from just after one Pause, to the next that it meets. It
recalls the variables that it needs, and ends by keeping those of the segment that is to follow.
Each has the generator's name and line numbers, so errors and debuggers show the user's own code.
"""

import ast
import copy
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Protocol

from fastac.compiler.generators.drafts import BACK, HIDDEN, RUNNER, quote
from fastac.compiler.generators.liveness import Liveness
from fastac.compiler.generators.lowering import Lowering, Pause
from fastac.compiler.generators.sugar import guard_unset
from fastac.compiler.source import assigned, derived, own_nodes
from fastac.language.compiled import Shelf

SPARE = 4
"""Places beyond one for each variable, for the items of tuples."""


class Runner(Protocol):
    """What segments call. Each is given the model, and then one of these."""

    stream: Any
    """The `rng` of the process at hand."""
    table: Any
    """It has what `waits.Race` calls."""

    def keep(self, shelf: int, values: tuple[Any, ...]) -> None: ...
    def recall(self, shelf: int) -> Any: ...
    def present(self, value: Any, name: str) -> Any:
        """The value, unless it is None."""

    def expect(self) -> None:
        """The next call is yielded."""

    def accept(self, yielded: Any) -> Any:
        """Returns something whose `_outcome()` will be the value of the `yield`."""

    def pause(self, segment: int) -> None:
        """Wait, and then go on there. A condition is tested by the segment after that one."""

    def go_to(self, segment: int) -> None:
        """Go on there at once."""

    def holds(self, condition: Any) -> bool:
        """What `wait_until` was given."""

    def test(self, holds: bool) -> None: ...
    def is_interrupted(self, may_be: bool) -> bool: ...
    def caught(self) -> Any:
        """What `except Interrupt as` names."""

    def finish(self) -> None: ...


@dataclass(eq=False)
class _Routine:
    """A process, or a helper that is called by `yield from`."""

    lowered: Lowering
    is_process: bool
    first: int
    """Its first segment, and its first shelf."""
    names: list[tuple[str, ...]]
    """Of the variables on each of its shelves: at its start, at each Pause, and its result."""
    unset: frozenset[str]
    room: int
    start: int = 0

    def __post_init__(self) -> None:
        self.helpers: dict[int, _Routine] = {}
        self.segments, following = [], self.first + 1
        for wait in self.lowered.waits:
            self.segments.append(following)
            following += 1 + (wait.condition is not None)
        self.result = following


class Script:
    """Segments and shelves are numbered alike. Some numbers have only one of the two."""

    def __init__(self, model: Any, rooms: dict[FunctionType, int], item_size: int) -> None:
        """`rooms` has each process, and the least room that it asks for."""
        self._routines: dict[tuple[FunctionType, bool], _Routine] = {}
        self._count, self._spare, self._least = 0, SPARE + item_size, max(rooms.values(), default=0)
        self.starts = {f: self._routine(f, model, True, ()).first for f in rooms}
        self.segments: dict[int, FunctionType] = {}
        """In an order in which a shelf is mostly filled before it is read."""
        for function in rooms:
            self._place(self._routines[function, True], 0)
        for function in rooms:
            self._cut(self._routines[function, True])
        self.shelves = {
            number: Shelf(
                str(number), tuple(map(_shown, names)), each.start, each.start + each.room
            )
            for each in self._routines.values()
            for number, names in zip(
                (each.first, *each.segments, each.result), each.names, strict=True
            )
        }
        self.has_conditions = any(
            wait.condition for each in self._routines.values() for wait in each.lowered.waits
        )
        self.room = max((shelf.end for shelf in self.shelves.values()), default=1)

    def _routine(self, function: Any, owner: Any, is_process: bool, callers: Any) -> _Routine:
        if (key := (function, is_process)) in self._routines:
            return self._routines[key]
        lowered = Lowering(function, owner)
        live, given = Liveness(lowered.tree.body, lowered.waits), lowered.parameters
        own = assigned(lowered.tree) | {BACK}
        if is_process:  # each segment has `self` and `rng` anew, unless they are assigned
            own -= {given[0], given[-1], BACK} - assigned(ast.Module(lowered.tree.body, []))
        first = tuple(given[1:-1] if is_process else [*given, BACK])
        names = [first, *(tuple(sorted(kept & own)) for kept in live.kept), ("its result",)]
        room = max(max(map(len, names)) + self._spare, self._least)
        unset = live.first & own - {*given, BACK}
        guard_unset(lowered.tree, unset)
        routine = _Routine(lowered, is_process, self._count, names, unset, room)
        self._count = routine.result + 1
        for number, wait in enumerate(lowered.waits):
            if wait.helper and wait.helper[0] in (*callers, function):
                cause = "a generator cannot call itself. Use a loop, or spawn another process"
                raise lowered.refusal(ast.Pass(lineno=wait.line), cause)
            if wait.helper:
                routine.helpers[number] = self._routine(*wait.helper, False, (*callers, function))
        self._routines[key] = routine
        return routine

    def _place(self, routine: _Routine, start: int) -> None:
        """A helper's variables lie after those of all that call it."""
        routine.start = max(routine.start, start)
        for helper in routine.helpers.values():
            self._place(helper, routine.start + routine.room)

    def _cut(self, routine: _Routine) -> None:
        if routine.first in self.segments:
            return
        lowered, line = routine.lowered, routine.lowered.tree.lineno
        unset = [quote("NAME = None", line, NAME=name)[0] for name in sorted(routine.unset)]
        self._add(routine, routine.first, 0, line, unset + lowered.tree.body)
        for number, wait in sorted(enumerate(lowered.waits), key=lambda pair: pair[1].line):
            segment, arrival = routine.segments[number], []
            if helper := routine.helpers.get(number):
                self._cut(helper)
                arrival = (
                    _recalling((wait.result,), helper.result, wait.line) if wait.result else []
                )
            body, cleanup = _from_pause(lowered.tree.body, number, arrival)
            if cleanup is not None and routine.is_process:
                body = quote("RUNNER.is_interrupted(False)", wait.line) + body
            elif cleanup is not None:  # its caller is interrupted in turn
                body = [_fork(wait.line, [*cleanup, _PassOn(lineno=wait.line)], body)]
            self._add(routine, segment, 1 + number, wait.line, body)
            if wait.condition:
                test = quote("RUNNER.test(CONDITION)", wait.line, CONDITION=wait.condition)
                self._add(routine, segment + 1, 1 + number, wait.line, test)

    def _add(self, routine: _Routine, number: int, place: int, line: int, body: Any) -> None:
        lowered, shelf = routine.lowered, (routine.first, *routine.segments)[place]
        given = lowered.parameters
        first = given[0] if given else f"{HIDDEN}model"
        [tree] = quote(f"def segment({first}, {RUNNER}): pass", lowered.tree.lineno)
        tree.body = quote("RNG = RUNNER.stream", line, RNG=given[-1]) if routine.is_process else []
        tree.body += _recalling(routine.names[place], shelf, line) + _ended(routine, body)
        tree.end_lineno = lowered.tree.end_lineno
        self.segments[number] = derived(tree, lowered.function)


def _shown(name: str) -> str:
    return "what it loops over or waits for" if name.startswith(HIDDEN) else name


def _recalling(names: tuple[str, ...], shelf: int, line: int) -> list[ast.stmt]:
    return quote(f"{', '.join(names)}, = RUNNER.recall({shelf})", line) if names else []


class _PassOn(ast.Pass):
    pass


def _fork(line: int, interrupted: list[ast.stmt], otherwise: list[ast.stmt]) -> ast.stmt:
    [fork] = quote("if RUNNER.is_interrupted(True): pass", line)
    fork.body, fork.orelse = interrupted, otherwise
    return fork


def _from_pause(body: list[Any], number: int, arrival: list[Any]) -> tuple[list[Any], Any]:
    """What runs after this Pause in a block; and what an interrupt runs on its way out of the
    block, or None if it is caught there."""

    def has_it(node: ast.AST) -> bool:
        return any(isinstance(x, Pause) and x.number == number for x in (node, *own_nodes(node)))

    place, node = next(pair for pair in enumerate(body) if has_it(pair[1]))
    if isinstance(node, Pause):
        return arrival + body[place + 1 :], []
    parts = (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
    blocks = (getattr(part, name, []) for part in parts for name in ("body", "orelse"))
    block = next(each for each in blocks if any(map(has_it, each)))
    rest, cleanup = _from_pause(block, number, arrival)
    if isinstance(node, ast.While) and block is node.body:
        # The rest of this round. `continue` leads on to the loop itself, and `break` past it.
        [once] = quote(f"for {HIDDEN}once in (0,): pass", node.lineno)
        once.body, once.orelse, rest = rest or once.body, [node], [once]
    elif isinstance(node, ast.Try) and block is node.body:
        rest = rest + node.orelse
        if cleanup is not None and node.handlers:
            line = next(x.lineno for x in ast.walk(node) if isinstance(x, Pause) and has_it(x))
            rest, cleanup = [_fork(line, cleanup + node.handlers[0].body, rest)], None
        elif cleanup is not None:
            cleanup = cleanup + node.finalbody
    return rest + body[place + 1 :], cleanup


def _ended(routine: _Routine, body: list[Any]) -> list[Any]:
    """A copy of a block, up to where it is sure to be left, with each way in which segments end."""
    found: list[Any] = []
    for node in body:
        if isinstance(node, Pause | ast.Return | _PassOn):
            return found + _ending(routine, node)
        if isinstance(node, ast.Try) and any(isinstance(x, Pause) for x in ast.walk(node)):
            found += _ended(routine, node.body + node.orelse)  # nothing is raised but at a Pause
        else:
            found.append(_copied(routine, node))
        if isinstance(found[-1], ast.Return | ast.Break | ast.Continue):
            break
    return found


def _copied(routine: _Routine, node: Any) -> Any:
    twin = copy.copy(node)
    for name, part in ast.iter_fields(node):
        if name in ("body", "orelse", "finalbody") and not isinstance(node, ast.FunctionDef):
            setattr(twin, name, _ended(routine, part))
        elif name in ("cases", "handlers"):
            setattr(twin, name, [_copied(routine, each) for each in part])
        else:
            setattr(twin, name, copy.deepcopy(part))
    return twin


def _ending(routine: _Routine, node: Pause | ast.Return | _PassOn) -> list[ast.stmt]:
    value = None
    if isinstance(node, Pause):
        names, segment = routine.names[1 + node.number], routine.segments[node.number]
        text = f"RUNNER.keep({segment}, ({', '.join(names)},))\n" if names else ""
        if helper := routine.helpers.get(node.number):
            value = routine.lowered.waits[node.number].arguments
            text = f"{HIDDEN}given = VALUE + ({segment},)\n{text}"
            text += f"RUNNER.keep({helper.first}, {HIDDEN}given)\nRUNNER.go_to({helper.first})"
        else:
            text += f"RUNNER.pause({segment})"
    elif isinstance(node, _PassOn):
        text = "RUNNER.go_to(BACK)"
    elif not routine.is_process:
        value, text = node.value, f"RUNNER.keep({routine.result}, (VALUE,))\nRUNNER.go_to(BACK)"
    elif node.value and ast.unparse(node.value) != "None":
        cause = "nothing takes what a process returns. A helper can, with `yield from`"
        raise routine.lowered.refusal(node, cause)
    else:
        text = "RUNNER.finish()"
    return quote(f"{text}\nreturn", node.lineno, VALUE=value)
