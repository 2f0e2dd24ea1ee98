"""A generator's tree with each `yield` as a Pause of its own, and no `for` around one.

The names that begin with HIDDEN are ours. RUNNER stands for the object that runs the generator,
whose methods `segments.Runner` lists.
"""

import ast
import builtins
import copy
import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from fastac.compiler.source import Refusal, assigned, outside, own_nodes, syntax
from fastac.language.blame import Interrupt

HIDDEN = "_fastac_"
RUNNER, BACK = f"{HIDDEN}runner", f"{HIDDEN}back"
_YIELDS = ast.Yield, ast.YieldFrom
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


def quote(text: str, line: int, **holes: Any) -> list[Any]:
    """Statements, all on this line. A name in capitals is a hole for a tree, a name or a number."""
    holes |= {"RUNNER": RUNNER, "BACK": BACK}

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            hole = holes.get(node.id, node.id)
            if isinstance(hole, ast.AST):
                return copy.deepcopy(hole)
            found = ast.Name(hole, node.ctx) if isinstance(hole, str) else ast.Constant(hole)
            return ast.copy_location(found, node)

    tree = ast.parse(text)
    for node in ast.walk(tree):
        vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return [*Filler().visit(tree).body]


def _yields(node: ast.AST) -> list[Any]:
    return [each for each in (node, *own_nodes(node)) if isinstance(each, _YIELDS)]


class Lowering:
    def __init__(self, function: FunctionType, owner: Any) -> None:
        """`owner` is what its first argument will be, if that is known."""
        self.function, self._owner, self._count = function, owner, itertools.count()
        tree = syntax(function)
        if not isinstance(tree, ast.FunctionDef):
            cause = "Python keeps no source for it, or its file has changed since"
            raise Refusal.at(function.__code__, None, cause)
        self.tree, self.waits = copy.deepcopy(tree), list[Wait]()
        if tree.args.vararg or tree.args.kwarg:
            raise self.refusal(tree, "a process or its helper cannot take * or ** arguments")
        self.parameters = [*inspect.signature(function, follow_wrapped=False).parameters]
        self._locals = assigned(tree)
        self.tree.body = self._block(self.tree.body) + quote("return", tree.end_lineno or 0)

    def refusal(self, node: Any, cause: str) -> Refusal:
        return Refusal.at(self.function.__code__, node.lineno, cause)

    def _hidden(self) -> str:
        return f"{HIDDEN}{next(self._count)}"

    def _resolved(self, node: ast.expr) -> Any:
        """What it stands for before the run; else None."""
        match node:
            case ast.Name(name) if name in self._locals:
                return self._owner if [name] == self.parameters[:1] else None
            case ast.Name(name):
                return (vars(builtins) | outside(self.function)).get(name)
            case ast.Attribute(owner, name):
                found = self._resolved(owner)
                is_worked_out = isinstance(getattr(type(found), name, None), property)
                return None if is_worked_out else getattr(found, name, None)
            case ast.Subscript(items) if isinstance(found := self._resolved(items), tuple | list):
                return found[0] if len({*map(type, found)}) == 1 else None
            case ast.Call(callee, []) if self._resolved(callee) is super:
                return super(outside(self.function)["__class__"], self._owner)
        return None

    def _calls_generator(self, node: Any) -> bool:
        return isinstance(node, ast.Call) and inspect.isgeneratorfunction(self._resolved(node.func))

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [lowered for node in body for lowered in self._statement(node)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        for each in (node, *own_nodes(node)):
            if isinstance(each, ast.Expr | ast.Yield) and self._calls_generator(each.value):
                raise self.refusal(each, "it calls a generator, which takes `yield from` before it")
        if isinstance(node, ast.FunctionDef) or not _yields(node):
            return [node]
        match node:
            case ast.For():
                return self._block(self._as_while(node))
            case ast.While(test, body, []) if _yields(test):
                body = [*quote("if not TEST: break", node.lineno, TEST=test), *body]
                node.test, node.body = ast.Constant(True), body
            case ast.Try():
                self._catch(node)
            case ast.With():
                raise self.refusal(
                    node, "in place of `with`, write `yield x.request()`, and later `x.release()`"
                )
        blocks = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        for block, part in itertools.product(blocks, ("body", "orelse")):
            if hasattr(block, part):
                setattr(block, part, self._block(getattr(block, part)))
        return self._hoisted(node)

    def _catch(self, node: ast.Try) -> None:
        kinds = [each.type and self._resolved(each.type) for each in node.handlers]
        if node.finalbody or kinds != [Interrupt]:
            raise self.refusal(
                node, "a `try` around a `yield` takes just `except fastac.Interrupt`"
            )
        [handler] = node.handlers
        name, handler.name = handler.name or self._hidden(), None
        handler.body[:0] = quote("NAME = RUNNER.caught()", handler.lineno, NAME=name)

    def _hoisted(self, node: ast.stmt) -> list[ast.stmt]:
        """The statement's `yield` goes ahead of it, which is right if nothing else comes first."""
        if not (found := _yields(node)):
            return [node]
        wanted, value = found[0], self._hidden()
        parts = (getattr(node, part, None) for part in ("value", "test", "subject"))
        first = next(filter(None, parts), None)
        reads_first = isinstance(node, ast.AugAssign) and not isinstance(node.target, ast.Name)
        if (
            len(found) > 1
            or reads_first
            or isinstance(node, ast.While)
            or not _leads(first, wanted)
        ):
            raise self.refusal(wanted, "give this `yield` a line of its own, as `x = yield ...`")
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
        line, what, before = node.lineno, node.value or ast.Constant(None), list[ast.stmt]()
        wait = Wait(line)
        if isinstance(what, ast.BinOp) and isinstance(what.op, ast.BitOr | ast.BitAnd):
            raise self.refusal(
                node,
                "a process waits for one thing at a time. To give up after a while, write "
                "`served = yield x.request(patience=5)`",
            )
        if isinstance(what, ast.Call):
            if getattr(what.func, "attr", None) == "wait_until" and what.args:
                wait.condition, what.args[0] = what.args[0], ast.Constant(None)

            def early(value: Any) -> Any:
                """Only the outermost call may wait."""
                if isinstance(value, ast.Starred):
                    return ast.Starred(early(value.value), ast.Load())
                before.extend(quote("NAME = X", line, NAME=(name := self._hidden()), X=value))
                return ast.copy_location(ast.Name(name, ast.Load()), node)

            what.func, what.args = early(what.func), [*map(early, what.args)]
            for keyword in what.keywords:
                keyword.value = early(keyword.value)
        holes = {"TOKEN": self._hidden(), "WHAT": what, "RESULT": result}
        before += quote("RUNNER.expect()\nTOKEN = RUNNER.accept(WHAT)", line, **holes)
        after = quote("RESULT = TOKEN._outcome()", line, **holes) if result else []
        return [*before, self._pause(wait), *after]

    def _call(self, node: ast.YieldFrom, result: str) -> list[ast.stmt]:
        call: Any = node.value
        if not self._calls_generator(call):
            raise self.refusal(node, "`yield from` takes a call such as self.helper(rng)")
        callee = self._resolved(call.func)
        function, owner = getattr(callee, "__func__", callee), getattr(callee, "__self__", None)
        given = [*call.args]
        if owner is not None:
            is_super = isinstance(call.func.value, ast.Call)
            given.insert(
                0, ast.Name(self.parameters[0], ast.Load()) if is_super else call.func.value
            )
        elif given:
            owner = self._resolved(given[0])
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

    def _as_while(self, node: ast.For) -> list[ast.stmt]:
        line, before = node.lineno, list[ast.stmt]()
        [i] = quote("I", line, I=(counter := self._hidden()))

        def expression(text: str, **holes: Any) -> Any:
            return quote(text, line, **holes)[0].value

        def held(value: Any) -> Any:
            """As it is when the loop begins. An array cannot be kept, but the way to it can."""
            if isinstance(value, ast.Constant) or self._resolved(value) is not None:
                return value
            if isinstance(value, ast.Subscript) and self._resolved(_root(value)) is not None:
                return ast.Subscript(held(value.value), held(value.slice), ast.Load())
            if isinstance(value, ast.Slice):
                return ast.Slice(*(x and held(x) for x in (value.lower, value.upper, value.step)))
            if isinstance(value, ast.List):
                value = ast.Tuple(value.elts, ast.Load())
            return copied(value)

        def copied(value: Any) -> Any:
            if isinstance(value, ast.Constant):
                return value
            before.extend(quote("NAME = X", line, NAME=(name := self._hidden()), X=value))
            return expression("NAME", NAME=name)

        def indexed(items: Any, at: Any) -> tuple[list[Any], Any]:
            """Its lengths, and its item."""
            callee = self._resolved(items.func) if isinstance(items, ast.Call) else None
            given = [*items.args, *(k.value for k in items.keywords)] if callee else []
            if callee is range:
                items.args = [*map(copied, items.args)]
            elif callee is itertools.count and len(given) < 2:
                start = copied(given[0]) if given else 0
                return [], expression("START + AT", START=start, AT=at)
            elif callee is enumerate:
                (ends, item), start = indexed(given[0], at), copied(given[1]) if given[1:] else 0
                return ends, expression("START + AT, ITEM", START=start, AT=at, ITEM=item)
            elif callee is zip:
                every = [indexed(each, at) for each in items.args]
                item = ast.Tuple([item for _, item in every], ast.Load())
                return [end for ends, _ in every for end in ends], item
            elif callee is reversed:
                return indexed(given[0], expression("-1 - AT", AT=at))
            else:
                items = held(items)
            return [expression("len(X)", X=items)], expression("X[AT]", X=items, AT=at)

        if _yields(node.iter):
            raise self.refusal(node, "give this `yield` a line of its own, as `x = yield ...`")
        ends, item = indexed(node.iter, i.value)
        tests = [expression("I < END", I=counter, END=end) for end in ends] or [ast.Constant(True)]
        test = ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0]
        holes = {"I": counter, "TEST": test, "TARGET": node.target, "ITEM": item}
        first, loop = quote("I = 0\nwhile TEST: TARGET = ITEM; I += 1", line, **holes)
        loop.body, loop.orelse = loop.body + node.body, node.orelse
        return [*before, first, loop]


def _root(node: ast.expr) -> ast.expr:
    return _root(node.value) if isinstance(node, ast.Subscript) else node


def _leads(node: Any, wanted: ast.expr) -> bool:
    """Whether `wanted` is always worked out, with nothing before it that time could change."""
    if node is wanted or node is None:
        return node is wanted
    for child in _in_order(node):
        if _yields(child):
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
