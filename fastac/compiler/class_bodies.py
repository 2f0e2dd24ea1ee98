"""Parts that a class's body makes from its parameters, as in `tellers = Resource(servers)`.

Python works such a line out once, with the defaults. Here it is worked out again for each run.
"""

import ast
import dataclasses
from typing import Any

from fastac.compiler.source import parsed, text_of
from fastac.errors import InputError
from fastac.language.compiled import Part
from fastac.language.component import Component, holds


def under_parameters(model: Component) -> dict[str, Any]:
    """Those members anew, but for any that the object has of its own."""
    values = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    found: dict[str, Any] = {}
    for cls in reversed(type(model).__mro__):
        found = {name: part for name, part in found.items() if name not in vars(cls)}
        if "__home__" in vars(cls):
            found |= _again(cls, {k: v for k, v in values.items() if k in cls.__annotations__})
    return {name: part for name, part in found.items() if name not in vars(model)}


def _again(cls: type, parameters: dict[str, Any]) -> dict[str, Any]:
    file, text, line, scope = vars(cls)["__home__"]
    statements = _body(text or text_of(file), line, cls.__name__) if parameters else []
    changed, needed = {*parameters}, {n for n, member in vars(cls).items() if holds(member, Part)}
    affected = []
    for node in statements:
        if _names(node, ast.Load) & changed and not _names(node, ast.Store) & parameters.keys():
            changed |= _names(node, ast.Store)
            affected.append(node)
    for node in affected[::-1]:
        if _names(node, ast.Store) & needed:
            needed |= _names(node, ast.Load)
        else:
            affected.remove(node)
    scope = {**scope, **vars(cls), **parameters}
    for node in affected:
        try:
            exec(compile(ast.Module([node], []), file, "exec"), scope)
        except Exception as error:
            raise InputError(
                f"{cls.__name__} (line {node.lineno}) fails with these parameters: {error}."
            ) from error
    return {
        name: scope[name] for name in changed - parameters.keys() if holds(scope.get(name), Part)
    }


def _body(text: str, line: int, name: str) -> list[ast.stmt]:
    classes = (node for node in ast.walk(parsed(text)) if isinstance(node, ast.ClassDef))
    body = next((c.body for c in classes if (c.name, c.lineno) == (name, line)), [])
    return [node for node in body if isinstance(node, ast.Assign | ast.AnnAssign)]


def _names(node: ast.AST, use: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}
