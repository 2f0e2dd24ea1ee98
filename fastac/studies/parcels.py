"""Pickling models and learners for Dask's workers, with all of the user's code that they need."""

import contextlib
import functools
import hashlib
import importlib
import importlib.machinery
import importlib.metadata
import io
import linecache
import marshal
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from fastac.compiler.class_bodies import portable
from fastac.compiler.source import text_of
from fastac.errors import InputError, require
from fastac.language.component import Home


def _users_modules(settled: set[str]) -> list[Any]:
    """Those of no library. A library may be anywhere on the path, as under Spack, Nix or
    `pip --target`: it is known by its installer's record, or by holding compiled modules."""
    usual = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    inside = tuple(f"{place}{os.sep}" for place in {*usual, *map(os.path.realpath, usual)})
    modules, libraries, recorded = {}, {*settled}, functools.cache(_recorded)
    for name, module in sys.modules.copy().items():
        about = getattr(module, "__dict__", {})
        file = about.get("__file__")
        if about.get("__name__") != name or not isinstance(file, str) or file.startswith(inside):
            continue
        modules[name], path = module, Path(file)
        entry = [path, *path.parents][: name.count(".") + (path.stem == "__init__") + 1][-1]
        compiled = file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))
        if compiled or entry.name in recorded(entry.parent):
            libraries.add(name.partition(".")[0])
    return [m for name, m in modules.items() if not libraries & {name, name.partition(".")[0]}]


def _recorded(folder: Path) -> set[str]:
    """The names in a folder that an installer put there."""
    installed = importlib.metadata.distributions(path=[str(folder)])
    lines = (line for found in installed for line in (found.read_text("RECORD") or "").split())
    return {line.partition(",")[0].partition("/")[0] for line in lines}


@contextlib.contextmanager
def packing() -> Iterator[Callable[[Any], bytes]]:
    """Pickle code that is not installed as it is now: a worker may lack it, or hold an old copy."""
    cloudpickle = require("cloudpickle", "dask")
    own = _users_modules({"fastac", *cloudpickle.list_registry_pickle_by_value()})

    source = functools.cache(text_of)

    class Packer(cloudpickle.Pickler):  # type: ignore[name-defined]
        def reducer_override(self, value: Any) -> Any:
            """Code is known by its text, which cloudpickle leaves behind."""
            if isinstance(value, Home):
                return Home, tuple(portable(value))
            written = isinstance(value, CodeType) and "__create_fn__" not in value.co_qualname
            if written and (text := source(value.co_filename)):
                return _with_source, (marshal.dumps(value), text)
            return super().reducer_override(value)

    def pack(value: Any) -> bytes:
        try:
            Packer(parcel := io.BytesIO()).dump(value)
            return parcel.getvalue()
        except (pickle.PicklingError, TypeError) as error:
            name = getattr(value, "name", "a setting")
            raise InputError(f"{name} cannot be sent to Dask's workers: {error}.") from None

    with contextlib.ExitStack() as stack:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield pack


def _with_source(marshalled: bytes, text: str) -> CodeType:
    """On a worker: the code, with its text where the compiler and error messages look for it."""
    code = marshal.loads(marshalled)
    # A place for each version, since a worker outlives edits to the file.
    path, version = Path(code.co_filename), hashlib.sha256(text.encode()).hexdigest()[:12]
    file = str(path.parent / version / path.name)
    linecache.cache[file] = len(text), None, io.StringIO(text).readlines(), file

    def moved(code: CodeType) -> CodeType:
        inner = tuple(moved(c) if isinstance(c, CodeType) else c for c in code.co_consts)
        return code.replace(co_filename=file, co_consts=inner)

    return moved(code)
