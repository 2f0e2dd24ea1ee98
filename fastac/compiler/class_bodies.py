"""Parts that a class's body makes from its parameters, as in `tellers = Resource(servers)`.

Python works such a line out once, with the defaults. Here it is worked out again for each run.
"""

import ast
import dataclasses
from typing import Any

from fastac.compiler.source import parsed, text_of
from fastac.errors import InputError
from fastac.language.compiled import Part
from fastac.language.component import Component, Home, holds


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
    home = vars(cls)["__home__"]
    statements = _body(home) if parameters else []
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
    scope = {**home.scope, **vars(cls), **parameters}
    for node in affected:
        try:
            exec(compile(ast.Module([node], []), home.file, "exec"), scope)
        except Exception as error:
            raise InputError(
                f"{cls.__name__} (line {node.lineno}) fails with these parameters: {error}."
            ) from error
    return {
        name: scope[name] for name in changed - parameters.keys() if holds(scope.get(name), Part)
    }


def portable(home: Home) -> Home:
    """For another process: with its text, and no more of the user's variables than it reads."""
    body = ast.Module(_body(home), [])
    read = _names(body, ast.Load) & home.scope.keys()
    scope = {name: home.scope[name] for name in sorted(read)}
    return home._replace(text=home.text or text_of(home.file), scope=scope)


def _body(home: Home) -> list[ast.stmt]:
    tree = parsed(home.text or text_of(home.file))
    classes = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    body = next((c.body for c in classes if (c.name, c.lineno) == (home.name, home.line)), [])
    return [node for node in body if isinstance(node, ast.Assign | ast.AnnAssign)]


def _names(node: ast.AST, use: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}
