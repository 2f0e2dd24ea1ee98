"""`for`, `with` and `finally` around a `yield`, and unset variables, in simpler statements."""

import ast
import copy
import functools
import itertools
from typing import Any

from fastac.compiler.generators.drafts import OWN_LINE, Draft, expression, quote, yields
from fastac.compiler.generators.waits import came, move_to_yield, verb
from fastac.compiler.source import assigned


def as_while(draft: Draft, node: ast.For) -> list[ast.stmt]:
    """With a counter, which can be kept where an iterator cannot."""
    line, before = node.lineno, list[ast.stmt]()
    [i] = quote("I", line, I=(counter := draft.hidden()))

    made = functools.partial(expression, line=line)
    copied = functools.partial(draft.early, before=before)

    def held(value: Any) -> Any:
        """As it is when the loop begins. An array cannot be kept, but the way to it can."""
        if isinstance(value, ast.Constant) or draft.resolved(value) is not None:
            return value
        if isinstance(value, ast.Subscript) and draft.resolved(_root(value)) is not None:
            return ast.Subscript(held(value.value), held(value.slice), ast.Load())
        if isinstance(value, ast.Slice):
            return ast.Slice(*(x and held(x) for x in (value.lower, value.upper, value.step)))
        if isinstance(value, ast.List):
            value = ast.copy_location(ast.Tuple(value.elts, ast.Load()), value)
        return copied(value)

    def indexed(items: Any, at: Any) -> tuple[list[Any], Any]:
        """Its lengths, and its item."""
        callee = draft.resolved(items.func) if isinstance(items, ast.Call) else None
        given = [*items.args, *(k.value for k in items.keywords)] if callee else []
        if callee is range:
            items.args = [*map(copied, items.args)]
            ends = [0, *items.args] if len(items.args) == 1 else items.args
            length, start, step = made("len(X)", X=items), ends[0], [*ends, 1][2]
            place = made("AT + (N if AT < 0 else 0)", AT=at, N=length) if at is not i.value else at
            return [length], made("START + AT * STEP", START=start, AT=place, STEP=step)
        elif callee is itertools.count and len(given) < 2:
            start = copied(given[0]) if given else 0
            return [], made("START + AT", START=start, AT=at)
        elif callee is enumerate:
            (ends, item), start = indexed(given[0], at), copied(given[1]) if given[1:] else 0
            return ends, made("START + AT, ITEM", START=start, AT=at, ITEM=item)
        elif callee is zip:
            every = [indexed(each, at) for each in items.args]
            item = ast.Tuple([item for _, item in every], ast.Load())
            return [end for ends, _ in every for end in ends], item
        elif callee is reversed:
            return indexed(given[0], made("-1 - AT", AT=at))
        else:
            items = held(items)
        if isinstance(items, ast.Subscript) and _is_ragged(draft.resolved(items.value)):
            # Compiled code cannot pick among such rows, but it can among their entries.
            holes = {"ROWS": items.value, "KEY": items.slice, "AT": at, "ROW": draft.hidden()}
            item = made("tuple(ROW[AT % len(ROW)] for ROW in ROWS)[KEY]", **holes)
            return [made("tuple(len(ROW) for ROW in ROWS)[KEY]", **holes)], item
        return [made("len(X)", X=items)], made("X[AT]", X=items, AT=at)

    if yields(node.iter):
        raise draft.refusal(node, OWN_LINE)
    ends, item = indexed(node.iter, i.value)
    tests = [made("I < END", I=counter, END=end) for end in ends] or [ast.Constant(True)]
    test = ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0]
    holes = {"I": counter, "TEST": test, "TARGET": node.target, "ITEM": item}
    first, loop = quote("I = 0\nwhile TEST: TARGET = ITEM; I += 1", line, **holes)
    loop.body, loop.orelse = loop.body + node.body, node.orelse
    return [*before, first, loop]


def _is_ragged(rows: Any) -> bool:
    is_table = isinstance(rows, tuple | list) and all(isinstance(x, tuple | list) for x in rows)
    return is_table and all(rows) and len({*map(len, rows)}) > 1


def _root(node: ast.expr) -> ast.expr:
    return _root(node.value) if isinstance(node, ast.Subscript) else node


def as_try(draft: Draft, node: ast.With) -> list[ast.stmt]:
    """SimPy's `with x.request() as turn`."""
    item, *others = node.items
    call: Any = item.context_expr
    if not ((turn := getattr(item.optional_vars, "id", None)) and verb(call) == "request"):
        raise draft.refusal(node, "around a `yield`, `with` takes `x.request() as turn`")
    body: Any = [ast.copy_location(ast.With(others, node.body), node)] if others else node.body
    before = move_to_yield(draft, turn, call, body)
    text = f"try: pass\nfinally: OWNER._exit({came(turn)})"
    [guarded] = quote(text, node.lineno, OWNER=call.func.value)
    guarded.body = body
    return [*before, guarded]


def spell_finally(draft: Draft, node: ast.Try) -> None:
    """Put the last block on each way out. It stays where it is too, for an interrupt."""

    class Ways(ast.NodeTransformer):
        loops = 0

        def visit(self, each: Any) -> Any:
            before = list[ast.stmt]()
            match each:
                case ast.Return(value):
                    each.value = value and draft.early(value, before)
                case ast.Break() | ast.Continue() if not self.loops:
                    pass
                case ast.While() | ast.For():
                    self.loops += 1
                    each.body = self.block(each.body)
                    self.loops -= 1
                    each.orelse = self.block(each.orelse)
                    return each
                case _:
                    return each if isinstance(each, ast.FunctionDef) else self.generic_visit(each)
            return [*before, *copy.deepcopy(node.finalbody), each]

        def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
            return self.generic_visit(ast.Module(body, [])).body  # type: ignore[attr-defined]

    node.body = Ways().block(node.body) + copy.deepcopy(node.finalbody)


def guard_unset(tree: ast.AST, unset: frozenset[str]) -> None:
    """Where a variable that may be None is used as no None can be, that is a run-time error.

    Segments are compiled in turn, so one may meet it before any other has given it a value.
    """
    nones = (x for x in ast.walk(tree) if isinstance(x, ast.Assign))
    unset = unset.union(*(assigned(x) for x in nones if ast.unparse(x.value) == "None"))

    def guarded(x: Any) -> Any:
        if not (isinstance(x, ast.Name) and x.id in unset):
            return x
        return expression(f"RUNNER.present({x.id}, {x.id!r})", x.lineno)

    class Uses(ast.NodeTransformer):
        def visit(self, use: Any) -> Any:
            match self.generic_visit(use):
                case ast.BinOp(left, _, right):
                    use.left, use.right = guarded(left), guarded(right)
                case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
                    use.left, use.comparators = guarded(left), [guarded(right)]
                case ast.Attribute(owner) | ast.Subscript(owner):
                    use.value = guarded(owner)
                case ast.AugAssign(target, _, value):
                    use.value = guarded(value)
                    if (check := guarded(target)) is not target:
                        return [ast.copy_location(ast.Expr(check), use), use]
            return use

    Uses().visit(tree)
