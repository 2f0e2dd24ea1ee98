"""Which variables a lowered generator may yet read, at its start and after each Pause."""

import ast
from typing import NamedTuple

from fastac.compiler.generators.drafts import BACK
from fastac.compiler.generators.lowering import Pause, Wait
from fastac.compiler.source import SCOPES, assigned

Names = frozenset[str]


class Exits(NamedTuple):
    """What is needed where each way out leads."""

    broken: Names = frozenset()
    continued: Names = frozenset()
    interrupted: Names = frozenset()


def _read(*nodes: ast.AST | None) -> Names:
    found = set[str]()
    for node in filter(None, nodes):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
        own = assigned(node) if isinstance(node, SCOPES) else frozenset()
        found |= _read(*ast.iter_child_nodes(node)) - own
    return frozenset(found)


class Liveness:
    def __init__(self, body: list[ast.stmt], waits: list[Wait]) -> None:
        self._waits, self.kept = waits, [frozenset[str]() for _ in waits]
        self.first = self._block(body, frozenset(), Exits())

    def _block(self, body: list[ast.stmt], needed: Names, exits: Exits) -> Names:
        for node in reversed(body):
            needed = self._before(node, needed, exits)
        return needed

    def _before(self, node: ast.stmt, needed: Names, exits: Exits) -> Names:
        match node:
            case Pause(number=number):
                wait = self._waits[number]
                kept = needed - {wait.result} | exits.interrupted | _read(wait.condition) | {BACK}
                self.kept[number] |= kept
                return kept | _read(wait.arguments)
            case ast.If(test, body, orelse):
                arms = self._block(body, needed, exits), self._block(orelse, needed, exits)
                return _read(test).union(*arms)
            case ast.Match(subject, cases):
                each = (
                    (self._block(c.body, needed, exits) | _read(c.guard)) - assigned(c.pattern)
                    for c in cases
                )
                return needed.union(_read(subject, *(c.pattern for c in cases)), *each)
            case ast.While(head, body, orelse) | ast.For(_, head, body, orelse):
                is_endless = isinstance(head, ast.Constant) and head.value
                top = (
                    frozenset() if is_endless else self._block(orelse, needed, exits) | _read(head)
                )
                taken = assigned(ast.Expr(node.target)) if isinstance(node, ast.For) else set()
                while True:
                    inside = self._block(body, top, exits._replace(broken=needed, continued=top))
                    if top == (top := top | inside - taken):
                        return top
            case ast.Try(body, [handler], orelse):
                inner = exits._replace(interrupted=self._block(handler.body, needed, exits))
                return self._block(body, self._block(orelse, needed, exits), inner)
            case ast.Try(body, [], _, last):
                inner = exits._replace(interrupted=self._block(last, exits.interrupted, exits))
                return self._block(body, needed, inner)
            case ast.Break():
                return exits.broken
            case ast.Continue():
                return exits.continued
            case ast.Return() | ast.Raise():
                return _read(node) | {BACK}
            case ast.Assign() | ast.AnnAssign(value=ast.expr()) | ast.FunctionDef():
                return needed - assigned(ast.Module([node], [])) | _read(node)
        return needed | _read(node)
