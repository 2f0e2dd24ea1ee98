"""Loading users' own code from "FILE.py:NAME"."""

import contextlib
import hashlib
import importlib
import inspect
import os
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from fastac.errors import InputError, unknown
from fastac.files import expanded
from fastac.language.blame import blaming

_LOADING = threading.RLock()


def is_reference(source: Any) -> bool:
    is_text = isinstance(source, str | os.PathLike)
    return is_text and bool(re.search(r"\.py(:[^:/]*)?$", os.fspath(source)))


def load(reference: Any, kind: type) -> Any:
    """What NAME is in FILE.py, or what it returns if it is a function. The file is run afresh.

    NAME may be left out if the file defines just one subclass of `kind`.
    """
    file, _, name = os.fspath(reference).rpartition(".py")
    file, name, noun = f"{file}.py", name.removeprefix(":"), kind.__name__.lower()
    path = Path(os.path.abspath(expanded(file)))  # noqa: PTH100 (a link keeps its neighbours)
    try:
        code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file} is not valid Python: {error}.") from None

    # Not its own name: it may be queue.py. Dataclasses look for a class's module by name.
    module = ModuleType(f"own_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    with _LOADING, _fresh_neighbours(path.parent), blaming():
        exec(code, vars(module))
        classes = {n: c for n, c in vars(module).items() if inspect.isclass(c)}
        own = [n for n, c in classes.items() if c.__module__ == module.__name__]
        own = [n for n in own if issubclass(classes[n], kind)]
        if not hasattr(module, name) and (name or len(own) != 1):
            if not own:
                raise InputError(
                    f"{file} defines no {name or noun}, nor any fastac.{kind.__name__}."
                )
            if not name:
                raise InputError(f"{file} has several {noun}s. Say {file}:{' or '.join(own)}.")
            raise unknown(noun, name, own)
        found = getattr(module, name or own[0])
        if inspect.isfunction(found) and accepts(found, 0):
            return found()
    return found


def accepts(function: Any, count: int) -> bool:
    """Whether it can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


@contextlib.contextmanager
def _fresh_neighbours(folder: Path) -> Iterator[None]:
    """Let a file import those beside it as a script can, and as they are now on disk."""

    def take_out() -> dict[str, ModuleType]:
        def is_beside(name: str) -> bool:
            top = name.partition(".")[0]
            file = getattr(sys.modules.get(top), "__dict__", {}).get("__file__")
            places = (str(folder / f"{top}.py"), str(folder / top / "__init__.py"))
            return top != "fastac" and file in places

        return {name: sys.modules.pop(name) for name in [*filter(is_beside, [*sys.modules])]}

    # A .pyc would hide an edit that keeps the size and falls within the same second.
    before, wrote, sys.dont_write_bytecode = take_out(), sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        take_out()
        sys.modules.update(before)
        sys.dont_write_bytecode = wrote
