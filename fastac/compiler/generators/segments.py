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

from fastac.compiler.generators.liveness import Liveness
from fastac.compiler.generators.lowering import BACK, HIDDEN, RUNNER, Lowering, Pause, quote
from fastac.compiler.source import assigned, derived, own_nodes
from fastac.language.compiled import Shelf

SPARE = 4
"""Places beyond one for each variable, for the items of tuples."""


class Runner(Protocol):
    """What segments call. Each is given the model, and then one of these."""

    stream: Any
    """The `rng` of the process at hand."""

    def keep(self, shelf: int, values: tuple[Any, ...]) -> None: ...
    def recall(self, shelf: int) -> Any: ...
    def expect(self) -> None:
        """The next call is yielded."""

    def accept(self, yielded: Any) -> Any:
        """Returns something whose `_outcome()` will be the value of the `yield`."""

    def pause(self, segment: int) -> None:
        """Wait, and then go on there. A condition is tested by the segment after that one."""

    def go_to(self, segment: int) -> None:
        """Go on there at once."""

    def test(self, condition: Any) -> None: ...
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
            number: Shelf(str(number), names, each.start, each.start + each.room)
            for each in self._routines.values()
            for number, names in zip(
                (each.first, *each.segments, each.result), each.names, strict=True
            )
        }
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
        for number, wait in enumerate(lowered.waits):
            segment, arrival = routine.segments[number], []
            if helper := routine.helpers.get(number):
                self._cut(helper)
                arrival = (
                    _recalling((wait.result,), helper.result, wait.line) if wait.result else []
                )
            body, is_caught = _from_pause(lowered.tree.body, number, arrival)
            if is_caught:
                check = ""
            elif routine.is_process:
                check = "RUNNER.is_interrupted(False)"
            else:
                check = "if RUNNER.is_interrupted(True): raise"
            self._add(routine, segment, 1 + number, wait.line, quote(check, wait.line) + body)
            if wait.condition:
                test = quote("RUNNER.test(CONDITION)", wait.line, CONDITION=wait.condition)
                self._add(routine, segment + 1, 1 + number, wait.line, test)

    def _add(self, routine: _Routine, number: int, place: int, line: int, body: Any) -> None:
        lowered, shelf = routine.lowered, (routine.first, *routine.segments)[place]
        given = lowered.parameters
        first = given[0] if given else f"{HIDDEN}model"
        [tree] = quote(f"def segment({first}, {RUNNER}): pass", lowered.tree.lineno)
        tree.body = quote("RNG = RUNNER.stream", line, RNG=given[-1]) if routine.is_process else []
        tree.body += _recalling(routine.names[place], shelf, line) + copy.deepcopy(body)
        tree.end_lineno = lowered.tree.end_lineno
        _Endings(routine).generic_visit(tree)
        self.segments[number] = derived(tree, lowered.function)


def _recalling(names: tuple[str, ...], shelf: int, line: int) -> list[ast.stmt]:
    return quote(f"{', '.join(names)}, = RUNNER.recall({shelf})", line) if names else []


def _from_pause(body: list[Any], number: int, arrival: list[Any]) -> tuple[list[Any], bool]:
    """What runs after this Pause in a block, and whether an interrupt at it is caught there."""

    def has_it(node: ast.AST) -> bool:
        return any(isinstance(x, Pause) and x.number == number for x in (node, *own_nodes(node)))

    place, node = next(pair for pair in enumerate(body) if has_it(pair[1]))
    if isinstance(node, Pause):
        return arrival + body[place + 1 :], False
    parts = (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
    blocks = (getattr(part, name, []) for part in parts for name in ("body", "orelse"))
    block = next(each for each in blocks if any(map(has_it, each)))
    rest, is_caught = _from_pause(block, number, arrival)
    if isinstance(node, ast.While) and block is node.body:
        # The rest of this round. `continue` leads on to the loop itself, and `break` past it.
        [once] = quote(f"for {HIDDEN}once in (0,): pass", node.lineno)
        once.body, once.orelse, rest = rest or once.body, [node], [once]
    elif isinstance(node, ast.Try) and block is node.body:
        rest = rest + node.orelse
        if not is_caught:
            line = next(x.lineno for x in ast.walk(node) if isinstance(x, Pause) and has_it(x))
            [fork] = quote("if RUNNER.is_interrupted(True): pass", line)
            fork.body, fork.orelse, rest, is_caught = node.handlers[0].body, rest, [fork], True
    return rest + body[place + 1 :], is_caught


class _Endings(ast.NodeTransformer):
    """Each way in which a segment ends."""

    def __init__(self, routine: _Routine) -> None:
        self.routine = routine

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        return node

    def visit_Try(self, node: ast.Try) -> Any:
        """Nothing is raised but at a Pause."""
        is_ours = any(isinstance(each, Pause) for each in ast.walk(node))
        self.generic_visit(node)
        return node.body + node.orelse if is_ours else node

    def visit_Pause(self, node: Pause) -> list[ast.stmt]:
        routine, wait = self.routine, self.routine.lowered.waits[node.number]
        names, segment = routine.names[1 + node.number], routine.segments[node.number]
        text = f"RUNNER.keep({segment}, ({', '.join(names)},))\n" if names else ""
        if helper := routine.helpers.get(node.number):
            text = f"{HIDDEN}given = ARGUMENTS + ({segment},)\n{text}"
            text += f"RUNNER.keep({helper.first}, {HIDDEN}given)\nRUNNER.go_to({helper.first})"
        else:
            text += f"RUNNER.pause({segment})"
        return quote(f"{text}\nreturn", wait.line, ARGUMENTS=wait.arguments)

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        if not self.routine.is_process:
            text = f"RUNNER.keep({self.routine.result}, (VALUE,))\nRUNNER.go_to(BACK)\nreturn"
            return quote(text, node.lineno, VALUE=node.value)
        if node.value and ast.unparse(node.value) != "None":
            raise self.routine.lowered.refusal(
                node, "nothing takes what a process returns. A helper can, with `yield from`"
            )
        return quote("RUNNER.finish()\nreturn", node.lineno)

    def visit_Raise(self, node: ast.Raise) -> Any:
        """A bare one in a helper passes the interrupt on."""
        passes_on = not (node.exc or self.routine.is_process) and node.end_col_offset == 0
        return quote("RUNNER.go_to(BACK)\nreturn", node.lineno) if passes_on else node
