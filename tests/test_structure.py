"""Imports point one way, and heavy packages load only when they are used."""

import ast
import graphlib
import re
import runpy
import subprocess
import sys
from pathlib import Path

import fastac

ROOT, PACKAGE = Path(__file__).parents[1], Path(fastac.__file__).parent
LAYERS = re.split(
    " > ",
    "__main__ > cli > papers > studies > reports > engine > analysis > trace > "
    "learners > models > compiler > language > kernels > "
    "memory > files > locks > errors > __init__",
)
"""Each may import only from those after it."""


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for top, layer, *_ in (f"{name}.".split(".") for name in names):
            if top == "fastac" and layer in LAYERS:
                yield layer


def test_imports_point_one_way():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        above = LAYERS[: LAYERS.index(own)]
        upward += [(path.name, layer) for layer in imported_layers(path) if layer in above]
    assert not upward


MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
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


def test_only_the_compiler_imports_numba_and_only_its_hooks_reach_far_inside():
    for name, path in MODULES.items():
        theirs = {found for found in imported(path) if found.startswith(("numba", "llvmlite"))}
        assert not theirs or name.startswith("fastac.compiler."), name
        public = {"numba", "numba.extending", "numba.core.errors", "llvmlite"}
        assert theirs <= public or name.startswith("fastac.compiler.hooks."), name


def test_every_export_exists():
    assert all(getattr(fastac, name) is not None for name in dir(fastac))


def test_help_loads_no_numerical_package():
    script = (
        "import sys, fastac.cli\n"
        "fastac.cli.cli(['--help'], standalone_mode=False)\n"
        "print({'numpy', 'numba', 'h5py', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


def test_no_module_or_class_shares_its_name():
    names = [name.rpartition(".")[2] for name in MODULES]
    for path in MODULES.values():
        body = ast.parse(path.read_text()).body
        names += [node.name for node in body if isinstance(node, ast.ClassDef)]
    assert not {name for name in names if names.count(name) > 1}


def test_each_mutation_still_has_its_line_and_its_test():
    for mutation in runpy.run_path(ROOT / "scripts/mutations.py")["MUTATIONS"]:
        source = (ROOT / "fastac" / mutation.module).read_text("utf-8")
        assert source.count(mutation.right) == 1, mutation.name
        file, _, test = mutation.test.partition("::")
        assert test.partition("[")[0] in (ROOT / "tests" / file).read_text("utf-8"), mutation.name
