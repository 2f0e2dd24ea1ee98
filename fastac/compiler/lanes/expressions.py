"""Python's expressions, and what a name or an attribute stands for."""

import ast
import builtins
import enum
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from fastac.compiler.lanes import comprehensions, natives, operators, overflow, rules
from fastac.compiler.lanes.flow import Flow, Label, Scope
from fastac.compiler.lanes.places import UNSET, present, usable
from fastac.compiler.lanes.storage import CHANGES_SHARED
from fastac.compiler.lanes.values import (
    FixedList,
    Maybe,
    Number,
    Text,
    Unsupported,
    View,
    is_known,
    kind_of,
    noun,
    type_of,
)
from fastac.compiler.layout import Frame
from fastac.compiler.meanings import OPERATORS
from fastac.compiler.source import Definition, python_function
from fastac.language.blame import Mistake

_CHANGING = {*dir(list), *dir(dict), *dir(set)} - {*dir(frozenset), *dir(tuple)}
_CHANGING -= {"get", "keys", "values", "items"}
"""The methods that change a list, a dictionary or a set."""


@dataclass(frozen=True, eq=False)
class Inner:
    """A lambda, or a function that is defined inside another."""

    node: Definition
    outer: "Call"
    defaults: dict[str, Any]


@dataclass(eq=False, kw_only=True)
class Call(Scope):
    function: FunctionType
    """For an Inner, the function around it."""
    node: Definition
    names: frozenset[str]
    """Its local variables."""
    caller: "Call | None"
    outer: "Call | None"
    is_users: bool
    line: int = 0
    ignores_result: bool = False
    """Whether the statement at hand is a bare expression."""
    end: Label = field(init=False)
    loops: list[tuple[Label, Label]] = field(default_factory=list)
    """Where `break` and `continue` go."""

    @functools.cached_property
    def stack(self) -> list["Call"]:
        """Innermost first."""
        return [self, *(self.caller.stack if self.caller else ())]


@dataclass(frozen=True)
class Parent:
    """What `super()` returns."""

    after: type
    owner: Any


class Expressions(Flow):
    scope: Call
    member: Callable[[Frame, str], Any]

    def value(self, node: ast.expr) -> Any:
        return present(self, self.value_or_none(node))

    def value_or_none(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.look_up(name)
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.Subscript(items, key):
                return operators.adopted(self, self.item(self.value(items), self.value(key)))
            case ast.Slice(lower, upper, step):
                return slice(*(x and self.value(x) for x in (lower, upper, step)))
            case ast.BinOp(ast.BinOp() as left, ast.BitAnd() | ast.Mod() as op, right):
                (a, lost), b = self._wrapping(left), self.value(right)
                if not (kind_of(a) == "i" and overflow.keeps_low_bits(OPERATORS[type(op)], b)):
                    overflow.stop_if(self, lost)
                return operators.binary(self, OPERATORS[type(op)], a, b)
            case ast.BinOp(left, op, right):
                a, b = self.value(left), self.value(right)
                return operators.binary(self, OPERATORS[type(op)], a, b)
            case ast.UnaryOp(ast.Not(), operand):
                return self.negate(self.test(operand))
            case ast.UnaryOp(op, operand):
                return operators.unary(self, OPERATORS[type(op)], self.value(operand))
            case ast.BoolOp(op, values):
                return self._lazily(op, [functools.partial(self.value_or_none, x) for x in values])
            case ast.Compare(left, ops, rights):
                return self._chain(self.value_or_none(left), [*zip(ops, rights, strict=True)])
            case ast.IfExp(test, yes, no):
                return self.either(
                    self.test(test),
                    *(functools.partial(self.value_or_none, arm) for arm in (yes, no)),
                )
            case ast.NamedExpr(ast.Name(name), value):
                self.variables[name] = found = self.value_or_none(value)
                return found
            case ast.Tuple(items):
                return self._spread(items)
            case ast.List(items):
                return operators.listed(self, self._spread(items))
            case ast.ListComp():
                return self.call(list, self.consume(tuple, node))
            case ast.Lambda():
                return self.inner(node)
            case ast.JoinedStr(parts):
                return self._text(parts)
            case ast.Call(function, arguments, keywords) if all(k.arg for k in keywords):
                callee = self.value(function)
                is_lone = len(arguments) == 1 and not keywords
                if is_lone and comprehensions.consumes(callee, arguments[0]):
                    return self.consume(callee, arguments[0])
                given = self._spread(arguments)
                named = {
                    str(keyword.arg): self.value_or_none(keyword.value) for keyword in keywords
                }
                self.scope.line = node.lineno
                return self.call(callee, *given, **named)
        raise Unsupported(f"it has `{ast.unparse(node)[:40]}`")

    def item(self, items: Any, key: Any) -> Any:
        if isinstance(items, Frame):
            return self.call(self.member(items, "__getitem__"), key)
        return operators.item(self, items, key)

    def test(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp):
            return self._lazily(node.op, [functools.partial(self.test, x) for x in node.values])
        return operators.truth(self, self.value_or_none(node))

    def either(self, test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        key = object()

        def keeping(arm: Callable[[], Any]) -> Callable[[], None]:
            def run() -> None:
                found = arm()
                self.variables[key] = found

            return run

        self.branch(test, keeping(yes), keeping(no))
        return usable(self, self.variables.pop(key))

    def _lazily(self, op: ast.boolop, operands: list[Callable[[], Any]]) -> Any:
        first = operands[0]()
        if len(operands) == 1:
            return first
        test, is_and = operators.truth(self, first), isinstance(op, ast.And)
        settled = first.value if isinstance(first, Maybe) and not is_and else first
        settled = not is_and if kind_of(first) == "b" else settled
        arms = lambda: self._lazily(op, operands[1:]), lambda: settled
        return self.either(test, *(arms if is_and else arms[::-1]))

    def _wrapping(self, node: ast.expr) -> tuple[Any, Any]:
        """Its value, and whether that is only the low bits, which is all that a hash needs."""
        if not isinstance(node, ast.BinOp) or OPERATORS[type(node.op)] not in overflow.RING:
            return self.value(node), False
        function = OPERATORS[type(node.op)]
        (a, lost), (b, also) = self._wrapping(node.left), self._wrapping(node.right)
        is_short = function is not operator.lshift or (is_known(b) and 0 <= b < 64)
        if self.exact and is_short and {kind_of(a), kind_of(b)} <= {"i", "b"}:
            found = self.binary(function, a, b)
            return found, lost | also | overflow.of(self, function, a, b, found)
        overflow.stop_if(self, lost | also)
        return operators.binary(self, function, a, b), False

    def _chain(self, left: Any, links: list[tuple[ast.cmpop, ast.expr]]) -> Any:
        op, node = links[0]
        if isinstance(op, ast.In | ast.NotIn) and isinstance(node, ast.Set):
            node = ast.Tuple(node.elts, ast.Load())
        right = self.value_or_none(node)
        found = operators.compare(self, OPERATORS[type(op)], left, right)
        found = self.negate(found) if isinstance(op, ast.IsNot | ast.NotIn) else found
        if len(links) == 1:
            return found
        return self._lazily(ast.And(), [lambda: found, lambda: self._chain(right, links[1:])])

    def _spread(self, nodes: list[ast.expr]) -> tuple[Any, ...]:
        found: list[Any] = []
        for node in nodes:
            starred = isinstance(node, ast.Starred)
            inner = node.value if isinstance(node, ast.Starred) else node
            if isinstance(inner, ast.GeneratorExp) and (starred or not self.scope.is_users):
                value = self.consume(tuple, inner)
            else:
                value = self.value_or_none(inner)
            found += self.call(tuple, value) if starred else [value]
        return tuple(found)

    def consume(self, function: Any, node: Any) -> Any:
        """`function(comprehension)`, as one loop."""
        loop = self.inner(comprehensions.as_function(function, node))
        return self.call(loop, self.value(node.generators[0].iter))

    def _text(self, parts: list[ast.expr]) -> str | Text:
        pieces: list[Any] = []
        for part in parts:
            if not isinstance(part, ast.FormattedValue):
                pieces.append(self.value(part))
                continue
            value, spec = self.value(part.value), part.format_spec and self.value(part.format_spec)
            if isinstance(value, Text):
                pieces += value.pieces
            elif is_known(value) and part.conversion == ord("r"):
                pieces.append(repr(value))
            else:
                pieces.append(format(value, spec or "") if is_known(value) else (value, spec or ""))
        return "".join(pieces) if all(isinstance(x, str) for x in pieces) else Text((*pieces,))

    def inner(self, node: Definition) -> Inner:
        given = node.args
        names = [argument.arg for argument in (*given.posonlyargs, *given.args)]
        pairs = [*zip(names[::-1], given.defaults[::-1], strict=False)]
        pairs += [(a.arg, x) for a, x in zip(given.kwonlyargs, given.kw_defaults, strict=True) if x]
        return Inner(node, self.scope, {name: self.value(default) for name, default in pairs})

    def look_up(self, name: str) -> Any:
        scope: Call | None = self.scope
        while scope and name not in scope.names:
            scope = scope.outer
        if scope:
            if scope.variables is None:
                raise Unsupported("it calls an inner function after the outer one has returned")
            return usable(self, scope.variables.get(name, UNSET))
        function = self.scope.function
        if name in (free := function.__code__.co_freevars) and function.__closure__:
            return operators.adopted(self, function.__closure__[free.index(name)].cell_contents)
        for names in (function.__globals__, vars(builtins)):
            if name in names:
                return operators.adopted(self, names[name])
        raise Mistake(f"{name} is not defined")

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Frame):
            return self.member(owner, name)
        if isinstance(owner, Parent):
            lineage = type(getattr(owner.owner, "source", owner.owner)).__mro__
            for cls in lineage[lineage.index(owner.after) + 1 :]:
                if isinstance(found := vars(cls).get(name), FunctionType):
                    return MethodType(found, owner.owner)
                if isinstance(found, property):
                    return self.call(found.fget, owner.owner)
            raise Mistake(f"super() has no method {name}")
        if isinstance(owner, View) and name in natives.ATTRIBUTES:
            return natives.ATTRIBUTES[name](self, owner)
        if type_of(owner) in (tuple, list) and name in ("index", "count"):
            return MethodType(rules.METHODS[name], owner)
        if type_of(owner) is list and name == "copy":
            return MethodType(list, owner)
        in_place = name in ("sort", "resize", "put")  # where NumPy's function is not
        method = rules.METHODS.get(name) or vars(np).get(name)
        if type_of(owner) is np.ndarray and method and not in_place:
            return MethodType(method, owner)
        if isinstance(owner, Number | Text | View | FixedList):
            raise Unsupported(f"it uses .{name} of {noun(owner)}")
        if isinstance(owner, tuple) and hasattr(owner, "_fields") and not hasattr(owner, name):
            raise Mistake(f"{noun(owner)} has no {name}. It has {', '.join(owner._fields)}")
        if isinstance(owner, ModuleType) and not hasattr(owner, name):
            raise Mistake(f"there is no {owner.__name__}.{name}")
        if isinstance(owner, list | dict | set) and name in _CHANGING:
            raise Mistake(CHANGES_SHARED)
        getter = getattr(getattr(type(owner), name, None), "fget", None)
        if python_function(getter) and not isinstance(owner, enum.Enum | ModuleType):
            return self.call(getter, owner)
        return operators.adopted(self, getattr(owner, name))
