"""A generator's tree while it is rewritten, and the means to add to it.

The names that begin with HIDDEN are ours. RUNNER stands for the object that runs the generator,
whose methods `segments.Runner` lists.
"""

import ast
import builtins
import copy
import inspect
import itertools
from types import FunctionType
from typing import Any

from fastac.compiler.source import Refusal, assigned, outside, own_nodes, syntax

HIDDEN = "_fastac_"
RUNNER, BACK = f"{HIDDEN}runner", f"{HIDDEN}back"
OWN_LINE = "give this `yield` a line of its own, as `x = yield ...`"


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


def expression(text: str, line: int, **holes: Any) -> Any:
    return quote(text, line, **holes)[0].value


def yields(node: ast.AST) -> list[Any]:
    return [x for x in (node, *own_nodes(node)) if isinstance(x, ast.Yield | ast.YieldFrom)]


class Draft:
    def __init__(self, function: FunctionType, owner: Any) -> None:
        """`owner` is what its first argument will be, if that is known."""
        self.function, self._owner, self._count = function, owner, itertools.count()
        tree = syntax(function)
        if not isinstance(tree, ast.FunctionDef):
            cause = "Python keeps no source for it, or its file has changed since"
            raise Refusal.at(function.__code__, None, cause)
        self.tree = copy.deepcopy(tree)
        if tree.args.vararg or tree.args.kwarg:
            raise self.refusal(tree, "a process or its helper cannot take * or ** arguments")
        self.parameters = [*inspect.signature(function, follow_wrapped=False).parameters]
        self._locals = assigned(tree)

    def refusal(self, node: Any, cause: str) -> Refusal:
        return Refusal.at(self.function.__code__, node.lineno, cause)

    def hidden(self) -> str:
        return f"{HIDDEN}{next(self._count)}"

    def resolved(self, node: ast.expr) -> Any:
        """What it stands for before the run; else None."""
        match node:
            case ast.Name(name) if name in self._locals:
                return self._owner if [name] == self.parameters[:1] else None
            case ast.Name(name):
                return (vars(builtins) | outside(self.function)).get(name)
            case ast.Attribute(owner, name):
                found = self.resolved(owner)
                is_worked_out = isinstance(getattr(type(found), name, None), property)
                return None if is_worked_out else getattr(found, name, None)
            case ast.Subscript(items) if isinstance(found := self.resolved(items), tuple | list):
                return found[0] if len({*map(type, found)}) == 1 else None
            case ast.Call(callee, []) if self.resolved(callee) is super:
                return super(outside(self.function)["__class__"], self._owner)
        return None

    def early(self, value: Any, before: list[ast.stmt]) -> Any:
        """Work an expression out among the statements `before`. Returns what then stands for it."""
        if isinstance(value, ast.Constant | ast.Lambda):
            return value
        if isinstance(value, ast.Starred):
            return ast.Starred(self.early(value.value, before), ast.Load())
        before += quote("NAME = X", value.lineno, NAME=(name := self.hidden()), X=value)
        return expression("NAME", value.lineno, NAME=name)

    def early_arguments(self, call: ast.Call, before: list[ast.stmt]) -> None:
        call.args = [self.early(each, before) for each in call.args]
        for keyword in call.keywords:
            keyword.value = self.early(keyword.value, before)
