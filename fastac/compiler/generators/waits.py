"""What a `yield` waits for: one thing, the first of several, or all of them; perhaps by name.

A process stands in one queue at most. A delay beside that is its patience, and all else is a
condition, which the runner tests after each event.
"""

import ast
import inspect
from typing import Any

from fastac.compiler.generators.drafts import HIDDEN, Draft, expression, quote, yields
from fastac.compiler.source import own_nodes

_NAMEABLE = "request", "get", "put", "wait", "timeout"
_NEXT_YIELD = (
    "a process joins a queue only as it yields, and leaves as it wakes. So the very next `yield` "
    "must wait for `{}`, and no other, nor again in a loop"
)
_TOO_SOON = "`{}` is not asked for until it is yielded. To look first, use `count` and `queue`"
_USES = (
    "`{0}` stands for a wait, as in `result = yield {0} | self.timeout(5)`, `{0} in result`, "
    "`result[{0}]` and `x.release({0})`"
)


def verb(node: Any) -> str | None:
    """The name of the method that it calls."""
    return getattr(getattr(node, "func", None), "attr", None)


def operands(node: Any, *operators: type) -> list[Any]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, operators or ast.BitOr | ast.BitAnd):
        return operands(node.left, *operators) + operands(node.right, *operators)
    return [node]


def came(name: str) -> str:
    """The variable that says whether the wait or the ticket of this name did."""
    return f"{HIDDEN}came_{name}"


def _names(node: Any) -> set[str]:
    """Those that a `yield` waits for."""
    parts = operands(node.value) if isinstance(node, ast.Yield) else []
    return {x.id for x in parts if isinstance(x, ast.Name)}


def _defined(node: Any) -> str | None:
    match node:
        case ast.Assign([ast.Name(name)], call) if verb(call) in _NAMEABLE:
            return name
    return None


def move_to_yield(draft: Draft, name: str, call: Any, scope: list[ast.stmt]) -> list[ast.stmt]:
    """Put a named call where `scope` yields it. Returns what works its parts out beforehand."""
    before = quote(f"{came(name)} = False", call.lineno)
    owner = call.func.value
    if not draft.resolved(owner) or any(isinstance(x, ast.Subscript) for x in ast.walk(owner)):
        call.func.value = draft.early(owner, before)
    draft.early_arguments(call, before)
    every = [x for node in scope for x in yields(node)]
    loops = [x for node in scope for x in ast.walk(node) if isinstance(x, ast.While | ast.For)]
    wanted = [x for x in every if name in _names(x)]
    if not wanted or wanted != every[:1] or any(wanted[0] in yields(loop) for loop in loops):
        raise draft.refusal(wanted[-1] if wanted else call, _NEXT_YIELD.format(name))
    nodes = [x for node in scope for x in own_nodes(node)]
    for use in nodes[: nodes.index(wanted[0])]:
        if getattr(use, "id", None) == came(name):
            raise draft.refusal(use, _TOO_SOON.format(name))

    class Mover(ast.NodeTransformer):
        def visit(self, node: Any) -> Any:
            if isinstance(node, ast.Name) and node.id == name:
                return call
            return self.generic_visit(node) if node is wanted[0] or operands(node)[1:] else node

    call.alias = name
    Mover().visit(wanted[0])
    return before


def unname(draft: Draft) -> None:
    """SimPy's events by name, as in `turn = x.request()`, `yield turn | ...`, `turn in ...`."""
    nodes = [*own_nodes(draft.tree)]
    yielded = {name for node in nodes for name in _names(node)}
    waits: set[Any] = {*map(_defined, nodes)} & yielded
    waits |= {getattr(x.optional_vars, "id", None) for x in nodes if isinstance(x, ast.withitem)}
    results = {
        ast.unparse(x.targets[0] if isinstance(x, ast.Assign) else x.target)
        for x in nodes
        if isinstance(x, ast.Assign | ast.NamedExpr) and _names(x.value)
    }

    def is_result(node: ast.expr) -> bool:
        found = getattr(node, "target", node)
        return isinstance(found, ast.Yield) or ast.unparse(found) in results

    class Uses(ast.NodeTransformer):
        def visit(self, use: Any) -> Any:
            match use:
                case ast.Compare(ast.Name(name), [ast.In() | ast.NotIn() as op], [result]) if (
                    name in yielded and is_result(result)
                ):
                    text = "not " * isinstance(op, ast.NotIn) + f"(X, {came(name)})[1]"
                    return expression(text, use.lineno, X=result if yields(result) else 0)
                case ast.Subscript(result, ast.Name(name)) if name in waits and is_result(result):
                    return result
                case ast.Attribute(ast.Name(name), "triggered" | "processed") if name in waits:
                    return expression(came(name), use.lineno)
                case ast.Call(ast.Attribute(ast.Name(name), "cancel")) if name in waits:
                    return expression("None", use.lineno)
                case ast.Call(ast.Attribute(x, "release"), [ast.Name(name)]) if name in waits:
                    return expression(f"X._exit({came(name)})", use.lineno, X=x)
                case ast.Name(name, ast.Load()) if name in waits:
                    raise draft.refusal(use, _USES.format(name))
                case ast.Yield() if _names(use):
                    return use
            return self.generic_visit(use)

    Uses().visit(draft.tree)
    for node in nodes:
        for part in ("body", "orelse"):
            _unname_block(draft, getattr(node, part, None), waits)
    _unname_block(draft, draft.tree.body, waits)


def _unname_block(draft: Draft, block: Any, waits: set[Any]) -> None:
    ends: dict[str, Any] = {}
    """The statement at which each name is next given to another call."""
    for i, node in reversed([*enumerate(block if isinstance(block, list) else ())]):
        if (name := _defined(node)) and name in waits:
            scope = block[i + 1 : block.index(ends[name]) if name in ends else None]
            block[i : i + 1] = move_to_yield(draft, name, node.value, scope)
            ends[name] = block[i]


class Race:
    """`a | b | ...`, or one thing alone: a Pause's `condition`, what is `before`, and `after`."""

    def __init__(self, draft: Draft, node: ast.Yield, result: str) -> None:
        self._draft, self._line, self.before = draft, node.lineno, list[ast.stmt]()
        parts = operands(node.value or ast.Constant(None), ast.BitOr)
        delays = [x for x in parts if verb(x) == "timeout" and parts[1:]]
        others = [x for x in parts if x not in delays]
        queued = [x for x in others if verb(x) not in (None, "spawn", "wait", "wait_until")]
        if queued[1:] or any(operands(x)[1:] for x in parts):
            raise draft.refusal(
                node,
                "a process waits in one queue at a time, and `|` does not mix with `&`. Write "
                "`yield self.wait_until(lambda: a.count + b.count > 0)`, and then take from either",
            )
        main = next(iter(queued), others[0] if len(others) == 1 else None)
        is_watcher = main is None or verb(main) == "wait_until"
        tests, limits = dict[Any, ast.expr](), {}
        for x in parts:
            if x in delays:
                draft.early_arguments(x, self.before)
                limits[x] = [*x.args, *(k.value for k in x.keywords)][0]
            elif test := self._own_condition(x) if x is main else self._watched(x):
                tests[x] = test
        watched = {x: test for x, test in tests.items() if x is not main}

        token = draft.hidden()
        what = main or self._made("RUNNER.table.wait_until(None)")
        self.before += self._quoted(f"RUNNER.expect()\n{token} = RUNNER.accept(X)", X=what)
        for delay in limits.values():
            self.before += self._quoted("RUNNER.table.limit(X)", X=delay)
        if tests and not is_watcher:
            self.before += self._quoted("RUNNER.table.watch()")
        self.condition = self._any(*tests.values()) or (None if main else ast.Constant(False))

        flags = {main: self._made("RUNNER.table._outcome()")} | watched
        for x, delay in limits.items():
            sooner = (self._made("A < B", A=other, B=delay) for other in limits.values())
            flags[x] = self._made("not X", X=self._any(flags[main], *watched.values(), *sooner))
        self.after = self._quoted(f"{result} = {token}._outcome()") if result else []
        for x in parts:
            if name := getattr(x, "alias", None) or getattr(x, "id", None):
                self.after += self._quoted(f"{came(name)} = X", X=flags[x])

    def _quoted(self, text: str, **holes: Any) -> list[Any]:
        return quote(text, self._line, **holes)

    def _made(self, text: str, **holes: Any) -> Any:
        return expression(text, self._line, **holes)

    def _any(self, *tests: ast.expr) -> Any:
        return ast.BoolOp(ast.Or(), [*tests]) if tests[1:] else next(iter(tests), None)

    def _own_condition(self, call: Any) -> Any:
        """That of the call that waits, if it has one. None is left in its place."""
        if not isinstance(call, ast.Call):
            return None
        found, draft = None, self._draft
        if verb(call) == "wait_until":
            found = self._condition(call)
        elif verb(call) == "get" and (test := self._filter(call)):
            store = draft.early(call.func.value, self.before)  # type: ignore[attr-defined]
            call.func = self._made("STORE._choose", STORE=store)
            found = self._made("STORE._picks(X)", STORE=store, X=test)
        call.func = draft.early(call.func, self.before)  # only the outermost call may wait
        draft.early_arguments(call, self.before)
        return found

    def _condition(self, call: ast.Call) -> Any:
        if not call.args:
            raise self._draft.refusal(
                call, "wait_until takes a test first, such as `lambda: x > 0`"
            )
        test, call.args[0] = call.args[0], ast.Constant(None)
        return self._made("RUNNER.holds(X)", X=test)

    def _filter(self, call: ast.Call) -> Any:
        """Taken out of the call."""
        for keyword in call.keywords:
            if keyword.arg == "filter":
                call.keywords.remove(keyword)
                return keyword.value
        for test in call.args[:1]:
            if isinstance(test, ast.Lambda) or inspect.isroutine(self._draft.resolved(test)):
                return call.args.pop(0)
        return None

    def _watched(self, node: Any) -> Any:
        """The condition that stands for a wait which needs no queue."""
        draft, before = self._draft, self.before
        if (
            verb(node) in ("wait", "wait_until")
            and node.keywords + node.args[verb(node) != "wait" :]
        ):
            raise draft.refusal(node, "beside a `|`, write its patience as `| self.timeout(...)`")
        if verb(node) == "wait_until":
            return self._condition(node)
        if verb(node) == "wait":
            fired = self._made("X._fired", X=draft.early(node.func.value, before))
            return self._made("X != SEEN", X=fired, SEEN=draft.early(fired, before))
        return self._made("RUNNER.table.has_ended(X)", X=draft.early(node, before))


def in_turn(draft: Draft, node: ast.Yield) -> list[ast.stmt]:
    """`a & b & ...`. A process that has ended stays so, and so can be waited for afterwards."""
    before, parts = list[ast.stmt](), operands(node.value, ast.BitAnd)
    calls = [x for x in parts if verb(x) not in (None, "spawn")]
    if calls[1:]:
        raise draft.refusal(node, "`&` joins processes' tickets. Yield other things one by one")
    tickets = [
        x if type(x) is ast.Name else draft.early(x, before) for x in parts if x not in calls
    ]
    return before + [quote("yield X", node.lineno, X=x)[0] for x in calls + tickets]
