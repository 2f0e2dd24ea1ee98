"""Python's statements."""

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastac.compiler.lanes import operators, sequences
from fastac.compiler.lanes.comprehensions import WrittenOut
from fastac.compiler.lanes.expressions import Expressions
from fastac.compiler.lanes.flow import Label
from fastac.compiler.lanes.natives import items_of
from fastac.compiler.lanes.places import RESULT, UNSET, present, usable
from fastac.compiler.lanes.storage import CHANGES_SHARED
from fastac.compiler.lanes.values import Items, Unsupported, View, is_known, kind_of, noun, type_of
from fastac.compiler.layout import SMALL, SWEPT, Frame
from fastac.compiler.meanings import OPERATORS
from fastac.compiler.source import assigned
from fastac.language.blame import Mistake

UNROLLED = 1000
"""Instructions that a short loop may come to when it is written out."""


class Statements(Expressions):
    set_member: Callable[[Frame, str, Any], None]

    def run(self, body: list[ast.stmt]) -> None:
        for node in body:
            self.scope.line, self.scope.ignores_result = node.lineno, isinstance(node, ast.Expr)
            self.statement(node)

    def statement(self, node: ast.stmt) -> None:
        scope = self.scope
        match node:
            case ast.Expr(value):
                self.value_or_none(value)
            case ast.Assign(targets, value):
                found = self.value_or_none(value)
                for target in targets:
                    self.assign(target, found)
            case ast.AnnAssign(target, _, value):
                if value:
                    self.assign(target, self.value_or_none(value))
            case ast.AugAssign(target, op, value):
                self._augment(target, OPERATORS[type(op)], value)
            case ast.If(test, body, orelse):
                otherwise = functools.partial(self.run, orelse) if orelse else None
                self.branch(self.test(test), lambda: self.run(body), otherwise)
            case ast.While(test):
                self._loop(node, lambda: self.test(test), lambda: None)
            case ast.For(_, iterable):
                # The loop is one more name for the arrays that it goes through.
                held = [self.variables.get(getattr(x, "id", None)) for x in ast.walk(iterable)]
                self.variables[iterable] = tuple(x for x in held if isinstance(x, View))
                self._for(node, items_of(self, self.value(iterable)))
                del self.variables[iterable]
            case ast.Break():
                self.jump(scope.loops[-1][0])
            case ast.Continue():
                self.jump(scope.loops[-1][1])
            case ast.Return(value):
                self.leave(value and self.value_or_none(value))
            case ast.Raise(ast.Call(kind, arguments, []), None):
                self.throw(self.value(kind), *map(self.value, arguments))
            case ast.Raise(ast.expr() as kind, None):
                self.throw(self.value(kind))
            case ast.Assert(test, message):
                given = [message] if message else []
                self.branch(
                    self.negate(self.test(test)),
                    lambda: self.throw(AssertionError, *map(self.value, given)),
                    None,
                )
            case ast.Match(subject, cases):
                self._match(self.value_or_none(subject), cases)
            case ast.FunctionDef(name, decorator_list=[]):
                self.variables[name] = self.inner(node)
            case ast.Delete([ast.Name(name)]):
                self.variables[name] = UNSET
            case ast.Global(names):
                if assigned(scope.node) & {*names}:
                    raise Mistake(CHANGES_SHARED)
            case ast.Import() | ast.ImportFrom():
                raise Mistake("it has an import. Move that to the top of the file")
            case ast.Pass():
                pass
            case _:
                raise Unsupported(f"it has `{ast.unparse(node).splitlines()[0][:40]}`")

    def leave(self, value: Any) -> None:
        self.variables[RESULT] = value
        self.jump(self.scope.end, only=[RESULT])

    def assign(self, target: ast.expr, value: Any) -> None:
        value = value if isinstance(target, ast.Name) else present(self, value)
        match target:
            case ast.Name(name):
                self.variables[name] = value
            case ast.Attribute(owner, name):
                self._set_attribute(self.value(owner), name, value)
            case ast.Subscript(items, key):
                self._set_item(self.value(items), self.value(key), value)
            case ast.Tuple(targets) | ast.List(targets):
                values = self.call(tuple, value)
                for i in (i for i, each in enumerate(targets) if isinstance(each, ast.Starred)):
                    end = max(len(values) - len(targets[i + 1 :]), i)
                    values = (*values[:i], self.call(list, values[i:end]), *values[end:])
                if len(values) != len(targets):
                    raise Mistake(f"it unpacks {len(values)} values into {len(targets)} names")
                # They wait as variables, so that `self.a, self.b = self.b, self.a` is noticed.
                self.variables.update(zip(targets, values, strict=True))
                for each in targets:
                    item = usable(self, self.variables.pop(each))
                    self.assign(each.value if isinstance(each, ast.Starred) else each, item)

    def _set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if not isinstance(owner, Frame):
            raise Mistake(CHANGES_SHARED)
        self.set_member(owner, name, value)

    def _set_item(self, items: Any, key: Any, value: Any) -> None:
        if isinstance(items, Frame):
            return self.call(self.member(items, "__setitem__"), key, value)
        if isinstance(items, dict | list):
            raise Mistake(CHANGES_SHARED)
        if not isinstance(items, View):
            raise Unsupported(f"it changes {noun(items)} that is not one of numbers")
        sequences.put(self, items, key, value)

    def _augment(self, target: ast.expr, function: Any, node: ast.expr) -> None:
        store: Callable[[Any], None]
        match target:
            case ast.Attribute(inner, name):
                owner = self.value(inner)
                old, store = (
                    self.attribute(owner, name),
                    functools.partial(self._set_attribute, owner, name),
                )
            case ast.Subscript(inner, inner_key):
                items, key = self.value(inner), self.value(inner_key)
                old, store = self.item(items, key), functools.partial(self._set_item, items, key)
            case _:
                old, store = self.value(target), functools.partial(self.assign, target)
        new = operators.binary(self, function, old, self.value(node))
        if type_of(old) is list:
            raise Unsupported("it changes the length of a list")
        if isinstance(old, View) and old.form is np.ndarray:
            if new.storage.kind == "f" != old.storage.kind:
                raise Mistake("it puts floats into an array of ints")
            sequences.assign(self, old, new)
            new = old
        store(new)

    def _match(self, subject: Any, cases: list[ast.match_case]) -> None:
        def fits(pattern: ast.pattern, value: Any) -> Any:
            match pattern:
                case ast.MatchValue(wanted):
                    return operators.compare(self, OPERATORS[ast.Eq], value, self.value(wanted))
                case ast.MatchOr(options) if not assigned(pattern):
                    return functools.reduce(OPERATORS[ast.BitOr], (fits(p, value) for p in options))
                case ast.MatchAs(None, name):
                    self.variables.update({name: value} if name else {})
                    return True
                case ast.MatchSingleton(wanted) if wanted is None or kind_of(value) == "b":
                    return operators.compare(self, OPERATORS[ast.Eq], value, wanted)
                case ast.MatchSequence(parts) if isinstance(value, tuple):
                    tests = (fits(*pair) for pair in zip(parts, value, strict=False))
                    return functools.reduce(OPERATORS[ast.BitAnd], tests, len(parts) == len(value))
            raise Unsupported(f"it has `case {ast.unparse(pattern)[:40]}`")

        if cases:
            case, guard = cases[0], cases[0].guard
            test = fits(case.pattern, subject)
            test = self.either(test, lambda: self.test(guard), lambda: False) if guard else test
            self.branch(test, lambda: self.run(case.body), lambda: self._match(subject, cases[1:]))

    def _round(self, node: ast.While | ast.For, out: Label) -> None:
        with self.label() as next_round:
            self.scope.loops.append((out, next_round))
            try:
                self.run(node.body)
            finally:
                self.scope.loops.pop()
        self.go_on()

    def _loop(
        self,
        node: ast.While | ast.For,
        goes_on: Callable[[], Any],
        begin_round: Callable[[], None],
        *hidden: Any,
    ) -> None:
        def one_round() -> None:
            self.scope.line = node.lineno
            self.branch(self.negate(goes_on()), lambda: self.jump(done), None)
            begin_round()
            self._round(node, out)

        with self.label() as out:
            if node.orelse:
                with self.label() as done:
                    self.loop(node, {*assigned(node), *hidden}, one_round)
                self.go_on()
                self.run(node.orelse)
            else:
                done = out
                self.loop(node, {*assigned(node), *hidden}, one_round)
        self.go_on()

    def _for(self, node: ast.For, items: Items) -> None:
        if not items.numeric or isinstance(node, WrittenOut):
            if (length := self.pinned(items.length)) > SWEPT:
                raise Unsupported(f"it makes a list or a tuple of more than {SWEPT} entries")
            return self._unrolled(node, items, length, None)
        if is_known(items.length) and items.length <= SMALL:
            undo = self.checkpoint()
            try:
                return self._unrolled(node, items, items.length, UNROLLED)
            except _TooLong:
                undo()
        counter = node
        self.variables[counter] = 0

        def begin_round() -> None:
            self.assign(node.target, items.at(self.variables[counter]))
            self.variables[counter] += 1

        self._loop(node, lambda: self.variables[counter] < items.length, begin_round, counter)
        del self.variables[counter]

    def _unrolled(self, node: ast.For, items: Items, length: int, budget: int | None) -> None:
        first = self.builder.function.blocks.index(self.builder.block)
        before = self.size(first)
        with self.label() as out:
            for i in range(length):
                self.assign(node.target, items.at(i))
                self._round(node, out)
                if (
                    budget
                    and i < 2 < length
                    and (self.size(first) - before) * length > budget * (i + 1)
                ):
                    raise _TooLong
            self.run(node.orelse)
        self.go_on()


class _TooLong(Exception):
    pass
