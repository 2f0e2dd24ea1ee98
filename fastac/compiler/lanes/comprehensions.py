"""A comprehension, with the function that it is handed to, as a function with a plain loop."""

import ast
import functools
import math
from typing import Any

from fastac.compiler.lanes.values import Unsupported

_LOOPS: dict[Any, tuple[str, str, str]] = {
    sum: ("FOUND = 0", "FOUND = FOUND + ITEM", "return FOUND"),
    math.prod: ("FOUND = 1", "FOUND = FOUND * ITEM", "return FOUND"),
    any: ("pass", "if ITEM: return True", "return False"),
    all: ("pass", "if not ITEM: return False", "return True"),
    tuple: ("FOUND = ()", "FOUND = (*FOUND, ITEM)", "return FOUND"),
    list: ("FOUND = ()", "FOUND = (*FOUND, ITEM)", "return [*FOUND]"),
    **{
        function: (
            "FOUND, SEEN = False, False",
            f"NEXT = ITEM\nif NEXT {beats} FOUND or not SEEN: FOUND, SEEN = NEXT, True",
            f"if not SEEN: raise ValueError('{function.__name__} of nothing')\nreturn FOUND",
        )
        for function, beats in ((min, "<"), (max, ">"))
    },
}
"""What comes before the loop, in it, and after it."""


class WrittenOut(ast.For):
    """A loop that builds a tuple, and so has to be unrolled."""


def consumes(function: Any, node: ast.expr) -> bool:
    """`any` and `all` would stop early, where a list is made whole first."""
    forms = (
        ast.GeneratorExp if function is any or function is all else ast.GeneratorExp | ast.ListComp
    )
    return isinstance(node, forms) and any(function is each for each in _LOOPS)


@functools.cache
def as_function(function: Any, node: ast.GeneratorExp | ast.ListComp) -> ast.FunctionDef:
    class Filled(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            if name.id == "ITEM":
                return node.elt
            hidden = name.id in ("FOUND", "SEEN", "NEXT")  # a space keeps them from users' names
            return ast.copy_location(ast.Name(name.id + " " * hidden, name.ctx), node)

    def statements(text: str) -> list[ast.stmt]:
        tree = ast.parse(text)
        for each in ast.walk(tree):
            ast.copy_location(each, node)
        return [*Filled().visit(tree).body]

    before, body, after = map(statements, _LOOPS[function])
    loop = WrittenOut if function in (tuple, list) else ast.For
    if any(isinstance(each, ast.NamedExpr) for each in ast.walk(node)):
        raise Unsupported("it has := in a comprehension")
    for clause in reversed(node.generators):
        items = ast.Name(".0", ast.Load()) if clause is node.generators[0] else clause.iter
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), test)]
        body = [ast.copy_location(loop(clause.target, items, body, []), clause.target)]
    definition = ast.parse("def comprehension(items): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args.args[0].arg = ".0"  # as in Python, the caller works it out
    definition.body = [*before, *body, *after]
    return ast.copy_location(definition, node)
