"""Generator expressions, which run in lanes, as the list comprehensions that Numba takes."""

import ast
import copy
from types import CodeType, FunctionType
from typing import Any

from fastac.compiler.source import recompiled, syntax


def respelt(function: FunctionType) -> CodeType:
    node = syntax(function)
    if not (node and any(isinstance(each, ast.GeneratorExp) for each in ast.walk(node))):
        return function.__code__
    return recompiled(_Lists().visit(copy.deepcopy(node)), function.__code__)


def _calls(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


class _Lists(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name(name), [ast.GeneratorExp(item, clauses) as items], []):
                if name in ("sum", "min", "max"):
                    node.args = [ast.copy_location(ast.ListComp(item, clauses), items)]
                # These would stop early, which matters if the rest draws or changes something.
                effects = any(map(_calls, [item, *clauses[0].ifs, *clauses[1:]]))
                if name in ("any", "all") and not effects:
                    clauses[-1].ifs += [item if name == "any" else ast.UnaryOp(ast.Not(), item)]
                    node.func = ast.Name("len", ast.Load())
                    node.args = [ast.ListComp(ast.Constant(0), clauses)]
                    test = ast.Gt() if name == "any" else ast.Eq()
                    return ast.copy_location(ast.Compare(node, [test], [ast.Constant(0)]), node)
        return node
