"""A generator's tree with each `yield` as a Pause of its own, in `if`, `while` and `try` alone."""

import ast
import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from fastac.compiler.generators import sugar
from fastac.compiler.generators.drafts import OWN_LINE, Draft, quote, yields
from fastac.compiler.generators.waits import Race, in_turn, operands, unname
from fastac.compiler.source import own_nodes
from fastac.language.blame import Interrupt

_PATHS = ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Tuple, ast.Slice, ast.Load


class Pause(ast.Pass):
    number: int
    """Among those of its function."""


@dataclass
class Wait:
    """What a Pause is for."""

    line: int
    condition: ast.expr | None = None
    helper: tuple[FunctionType, Any] | None = None
    """After `yield from`: the generator, and the object whose method it is."""
    arguments: ast.expr | None = None
    result: str = ""
    """The variable for what the helper returns."""


class Lowering(Draft):
    def __init__(self, function: FunctionType, owner: Any) -> None:
        super().__init__(function, owner)
        self.waits = list[Wait]()
        unname(self)
        self.tree.body = self._block(self.tree.body) + quote("return", self.tree.end_lineno or 0)

    def _calls_generator(self, node: Any) -> bool:
        return isinstance(node, ast.Call) and inspect.isgeneratorfunction(self.resolved(node.func))

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [lowered for node in body for lowered in self._statement(node)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        for each in (node, *own_nodes(node)):
            if isinstance(each, ast.Expr | ast.Yield) and self._calls_generator(each.value):
                raise self.refusal(each, "it calls a generator, which takes `yield from` before it")
        if isinstance(node, ast.FunctionDef) or not yields(node):
            return [node]
        match node:
            case ast.For():
                return self._block(sugar.as_while(self, node))
            case ast.While(test, body, []) if yields(test):
                body = [*quote("if not TEST: break", node.lineno, TEST=test), *body]
                node.test, node.body = ast.Constant(True), body
            case ast.With():
                return self._block(sugar.as_try(self, node))
            case ast.Try(finalbody=[_, *_]):
                return self._finally(node)
            case ast.Try():
                self._catch(node)
        blocks = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        for block, part in itertools.product(blocks, ("body", "orelse")):
            if hasattr(block, part):
                setattr(block, part, self._block(getattr(block, part)))
        return self._hoisted(node)

    def _finally(self, node: ast.Try) -> list[ast.stmt]:
        if any(map(yields, node.finalbody)):
            raise self.refusal(node.finalbody[0], "a process cannot wait in a `finally`")
        if node.handlers:
            inner = ast.copy_location(ast.Try(node.body, node.handlers, node.orelse, []), node)
            node.body, node.handlers, node.orelse = [inner], [], []
        node.body = self._block(node.body)
        sugar.spell_finally(self, node)
        return [node]

    def _catch(self, node: ast.Try) -> None:
        kinds = [each.type and self.resolved(each.type) for each in node.handlers]
        if kinds != [Interrupt]:
            raise self.refusal(node, "a `try` around a `yield` can catch only fastac.Interrupt")
        [handler] = node.handlers
        name, handler.name = handler.name or self.hidden(), None
        handler.body[:0] = quote("NAME = RUNNER.caught()", handler.lineno, NAME=name)

    def _hoisted(self, node: ast.stmt) -> list[ast.stmt]:
        """The statement's `yield` goes ahead of it, which is right if nothing else comes first."""
        if not (found := yields(node)):
            return [node]
        wanted, value = found[0], self.hidden()
        parts = (getattr(node, part, None) for part in ("value", "test", "subject"))
        first = next(filter(None, parts), None)
        reads_first = isinstance(node, ast.AugAssign) and not isinstance(node.target, ast.Name)
        if (
            len(found) > 1
            or reads_first
            or isinstance(node, ast.While)
            or not _leads(first, wanted)
        ):
            raise self.refusal(wanted, OWN_LINE)
        is_used = not (isinstance(node, ast.Expr) and node.value is wanted)
        lower = self._wait if isinstance(wanted, ast.Yield) else self._call
        before = lower(wanted, value * is_used)

        class Replacer(ast.NodeTransformer):
            def visit(self, each: ast.AST) -> Any:
                name = ast.copy_location(ast.Name(value, ast.Load()), wanted)
                return name if each is wanted else self.generic_visit(each)

        return before + [Replacer().visit(node)] * is_used

    def _pause(self, wait: Wait) -> Pause:
        pause = Pause(lineno=wait.line)
        pause.number = len(self.waits)
        self.waits.append(wait)
        return pause

    def _wait(self, node: ast.Yield, result: str) -> list[ast.stmt]:
        if operands(node.value, ast.BitAnd)[1:]:
            done = quote(f"{result} = True", node.lineno) if result else []
            return self._block(in_turn(self, node)) + done
        race = Race(self, node, result)
        return [*race.before, self._pause(Wait(node.lineno, race.condition)), *race.after]

    def _call(self, node: ast.YieldFrom, result: str) -> list[ast.stmt]:
        call: Any = node.value
        if not self._calls_generator(call):
            raise self.refusal(node, "`yield from` takes a call such as self.helper(rng)")
        callee = self.resolved(call.func)
        function, owner = getattr(callee, "__func__", callee), getattr(callee, "__self__", None)
        given = [*call.args]
        if owner is not None:
            is_super = isinstance(call.func.value, ast.Call)
            given.insert(
                0, ast.Name(self.parameters[0], ast.Load()) if is_super else call.func.value
            )
        elif given:
            owner = self.resolved(given[0])
        try:
            bound = inspect.signature(function).bind(
                *given, **{k.arg: k.value for k in call.keywords}
            )
        except TypeError as error:
            raise self.refusal(node, f"its call of {function.__name__} is wrong: {error}") from None
        bound.apply_defaults()
        values = [*bound.arguments.values()]
        if not all(isinstance(x, ast.expr | int | float | None) for x in values) or any(
            isinstance(x, ast.Starred) for x in values
        ):
            raise self.refusal(node, f"give each argument of {function.__name__} by itself")
        items = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in values]
        arguments = ast.Tuple(items, ast.Load())
        return [self._pause(Wait(node.lineno, None, (function, owner), arguments, result))]


def _leads(node: Any, wanted: ast.expr) -> bool:
    """Whether `wanted` is always worked out, with nothing before it that time could change."""
    if node is wanted or node is None:
        return node is wanted
    for child in _in_order(node):
        if yields(child):
            return _leads(child, wanted)
        if not isinstance(child, ast.Name | ast.Constant):
            break
    return False


def _in_order(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BoolOp(_, [first, *_]) | ast.IfExp(first) | ast.NamedExpr(_, first):
            yield first
        case ast.Compare(left, _, [right, *_]):
            yield from (left, right)
        case ast.Call(callee, arguments):
            yield from arguments if all(isinstance(x, _PATHS) for x in ast.walk(callee)) else ()
        case _:
            yield from (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
