"""`for`, `with` and `finally` around a `yield`, spelt out in simpler statements."""

import ast
import copy
import functools
import itertools
from typing import Any

from fastac.compiler.generators.drafts import OWN_LINE, Draft, expression, quote, yields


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


def _root(node: ast.expr) -> ast.expr:
    return _root(node.value) if isinstance(node, ast.Subscript) else node


def as_try(draft: Draft, node: ast.With) -> list[ast.stmt]:
    """SimPy's `with x.request() as turn`. The request is made where `turn` is yielded."""
    (item, *others), line, before = node.items, node.lineno, list[ast.stmt]()
    call: Any = item.context_expr
    turn, served = getattr(item.optional_vars, "id", None), draft.hidden()
    usage = (
        "around a `yield`, `with` takes `x.request() as turn`. Inside, `turn` is for `yield turn`, "
        "`yield turn | self.timeout(patience)` and `turn in` what that gives"
    )
    if not (turn and getattr(getattr(call, "func", None), "attr", None) == "request"):
        raise draft.refusal(node, usage)
    owner = call.func.value
    if not draft.resolved(owner) or any(isinstance(x, ast.Subscript) for x in ast.walk(owner)):
        owner = call.func.value = draft.early(owner, before)
    draft.early_arguments(call, before)
    asked = list[ast.AST]()

    class Uses(ast.NodeTransformer):
        def visit(self, use: Any) -> Any:
            request = copy.deepcopy(call)
            match use:
                case ast.Yield(ast.Name(name)) if name == turn:
                    pass
                case ast.Yield(
                    ast.BinOp(
                        ast.Name(name), ast.BitOr(), ast.Call(ast.Attribute(_, "timeout"), [x])
                    )
                ) if name == turn:
                    request.keywords.append(ast.keyword("patience", x))
                case ast.Compare(ast.Name(name), [ast.In() | ast.NotIn() as op]) if name == turn:
                    return expression("not " * isinstance(op, ast.NotIn) + served, use.lineno)
                case ast.Attribute(ast.Name(name), "triggered") if name == turn:
                    return expression(served, use.lineno)
                case ast.Name(name) if name == turn:
                    raise draft.refusal(use, usage)
                case _:
                    return self.generic_visit(use)
            asked.append(use)
            return expression(f"({served} := (yield X))", use.lineno, X=request)

    body = [ast.copy_location(ast.With(others, node.body), node)] if others else node.body
    text = f"{served} = False\ntry: pass\nfinally: OWNER._exit({served})"
    first, guarded = quote(text, line, OWNER=owner)
    guarded.body = [*map(Uses().visit, body)]
    if len(asked) != 1:
        raise draft.refusal(node, usage)
    return [*before, first, guarded]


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
