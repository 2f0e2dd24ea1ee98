"""A function's syntax as it is followed: as the Python back end has it, with loops that merge."""

import ast
import pickle
from types import CodeType, FunctionType
from typing import Any

from fastac.compiler.rewriting import US, Rewriter, through
from fastac.compiler.source import recompiled, refuse_other_randomness, syntax

_SCOPES = ast.FunctionDef, ast.Lambda, ast.ClassDef
_LOOP = """
if 0:
    {shared} = None
def {us}turn({us}item=None):
    nonlocal {shared}
{us}end = {us}.loop({us}turn)
if {us}end == "over":
    pass
elif {us}end != "break":
    return {us}end[0]
"""
"""A turn gives None to go on, "over" at the end, "break", or (x,) for `return x`."""
_CODES: dict[tuple[CodeType, str], CodeType | None] = {}


def translated(function: FunctionType) -> CodeType | None:
    """Its code, which reads its helpers from the closure variable `US`. None with no source."""
    code = function.__code__
    if (key := (code, code.co_filename)) not in _CODES:
        refuse_other_randomness(function)
        node: Any = pickle.loads(pickle.dumps(syntax(function)))  # a copy, sooner than deepcopy
        if node:
            node = _Operations(code).visit(node)
        if isinstance(node, ast.FunctionDef) and not _has(node, ast.Yield, ast.YieldFrom):
            _Loops(node, code).generic_visit(node)
        _CODES[key] = node and _named(recompiled(node, code, US), code)
    return _CODES[key]


def _named(code: CodeType, original: CodeType) -> CodeType:
    """With the function's own name on the turns of its loops, for messages."""
    inner = (_named(c, original) if isinstance(c, CodeType) else c for c in code.co_consts)
    name = original.co_qualname if code.co_name.startswith(US) else code.co_qualname
    return code.replace(co_consts=tuple(inner), co_qualname=name)


def _has(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in ast.walk(node))


def _names(*nodes: ast.AST) -> list[str]:
    return [each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)]


def _is_call(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == name and not node.keywords


class _Operations(Rewriter):
    def __init__(self, code: CodeType) -> None:
        self.outside = code.co_freevars

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return super().visit_Subscript(node)
        return through("item", node, self.visit(node.value), self.visit(node.slice))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """A sum over a comprehension is a loop too."""
        match node.args:
            case [
                ast.GeneratorExp(term, [ast.comprehension(ast.Name(name), items, tests)])
                | ast.ListComp(term, [ast.comprehension(ast.Name(name), items, tests)])
            ] if (
                _is_call(node, "sum")
                and "super" not in _names(node)
                and not _has(node, ast.NamedExpr)
            ):
                rule: Any = ast.parse(f"lambda {name}: 0", mode="eval").body
                for test in reversed(tests):
                    term = ast.IfExp(test, term, ast.Constant(0))
                rule = ast.copy_location(ast.Lambda(rule.args, self.visit(term)), node)
                return through("summed", node, node.func, rule, self._items(items))
        return super().visit_Call(node)

    def visit_For(self, node: ast.For) -> ast.stmt:
        items, node.iter = self._items(node.iter), ast.Constant(None)
        self.generic_visit(node)
        node.iter = items
        return node

    def _items(self, node: Any) -> ast.expr:
        if _is_call(node, "range"):
            return through("span", node, node.func, *map(self.visit, node.args))
        return self.visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if _has(node, ast.Is, ast.IsNot) and ast.unparse(node.comparators[0]) in ("True", "False"):
            node.left = through("settled", node, node.left)
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        self.generic_visit(node)
        if _has(node, ast.MatchSingleton, ast.MatchClass):
            node.subject = through("settled", node, node.subject)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        if node.type is None or ast.unparse(node.type) == "BaseException":
            node.type = ast.Name("Exception", ast.Load())
        return node

    def visit_Nonlocal(self, node: ast.Nonlocal) -> Any:
        return self.visit_Global(node) if {*node.names} & {*self.outside} else node

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> list[ast.stmt]:
        refusal = ast.Expr(
            through("refuse", node, f"the variable {node.names[0]}, which it changes")
        )
        return [node, ast.copy_location(refusal, node)]


class _Exits(ast.NodeTransformer):
    """In a loop's body, once any inner loop is a function."""

    def visit(self, node: Any) -> Any:
        match node:
            case ast.Break() | ast.Continue():
                result: Any = ast.Constant("break" if isinstance(node, ast.Break) else None)
            case ast.Return(value):
                result = ast.Tuple([value or ast.Constant(None)], ast.Load())
            case _:
                return node if isinstance(node, _SCOPES) else self.generic_visit(node)
        return ast.copy_location(ast.Return(result), node)


class _Loops(ast.NodeTransformer):
    """Each loop's body becomes an inner function, whose closure holds all that it can change."""

    def __init__(self, function: ast.FunctionDef, code: CodeType) -> None:
        self._mentions = _names(function)
        self._own = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        self._captured = {*code.co_cellvars, *code.co_freevars}

    def visit(self, node: Any) -> Any:
        if isinstance(node, _SCOPES):
            return node
        if not isinstance(node, ast.For | ast.While):
            return self.generic_visit(node)
        if "super" in _names(node) or _has(node, ast.FunctionDef, ast.Nonlocal, ast.Global):
            return node
        passing = self._passing(node)
        stored = (
            x for x in ast.walk(node) if isinstance(getattr(x, "ctx", 0), ast.Store | ast.Del)
        )
        changed = {x.id for x in stored if isinstance(x, ast.Name)} & self._own - passing
        shared = sorted(changed) or [f"{US}nothing"]
        text = _LOOP.replace("{shared} =", " = ".join(shared) + " =")
        statements: Any = ast.parse(text.format(us=US, shared=", ".join(shared))).body
        for each in (part for statement in statements for part in ast.walk(statement)):
            ast.copy_location(each, node)
        self.generic_visit(node)
        _, turn, call, ending = statements
        if isinstance(node, ast.For):
            first: Any = ast.Assign([node.target], ast.Name(f"{US}item", ast.Load()))
            call.value.args.append(node.iter)
        else:
            first = ast.If(node.test, [ast.Pass()], [ast.Return(ast.Constant("over"))])
        turn.body += [ast.copy_location(first, node), *map(_Exits().visit, node.body)]
        ending.body += node.orelse
        return statements

    def _passing(self, loop: ast.For | ast.While) -> set[str]:
        """The variables that each turn sets before it reads them, and that nothing else reads."""
        is_for = isinstance(loop, ast.For)
        head: Any = ast.Assign([loop.target], ast.Constant(0)) if is_for else loop.test  # type: ignore[union-attr]
        found, met = set[str](), set[str]()
        for statement in (head, *loop.body):
            if isinstance(statement, ast.Assign):
                met |= {*_names(statement.value)}
                target = statement.targets[0]
                parts = target.elts if isinstance(target, ast.Tuple) else [target]
                found |= {x.id for x in parts if isinstance(x, ast.Name)} - met
            met |= {*_names(statement)}
        inside = _names(head, *loop.body)
        return {x for x in found - self._captured if inside.count(x) == self._mentions.count(x)}
