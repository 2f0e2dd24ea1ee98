"""No module of these rooms is on a cycle of imports, wherever in a file they stand."""

import ast
import graphlib
from pathlib import Path

import fastac

PACKAGE = Path(fastac.__file__).parent
ROOMS = "cli", "papers", "studies", "reports", "analysis", "trace"
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for room in ROOMS
    for path in (PACKAGE / room).rglob("*.py")
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_import_cycle():
    graph = {name: MODULES.keys() & imported(path) for name, path in MODULES.items()}
    graphlib.TopologicalSorter(graph).prepare()
