"""Arguments of the wrong kind, refused in the user's words before they fail deep inside."""

import os
from collections.abc import Mapping
from typing import Any

from fastac.errors import InputError
from fastac.files import expanded
from fastac.language.loading import is_reference
from fastac.models import catalog
from fastac.models.readers.signatures import SUFFIXES
from fastac.trace import reader


def is_model(source: Any) -> bool:
    """Whether what should be a trace is rather something that `fastac.run` takes."""
    if not isinstance(source, str | os.PathLike):
        kinds = catalog.Model, catalog.FiniteMDP
        is_class = isinstance(source, type) and issubclass(source, catalog.Model)
        return is_class or isinstance(source, kinds) or hasattr(source, "unwrapped")
    text = os.fspath(source)
    if text in catalog.BUILT_IN:
        return not expanded(text).exists()
    return is_reference(text) or text.startswith("gym:") or text.lower().endswith(SUFFIXES)


def trace(source: Any) -> reader.Trace:
    if is_model(source):
        raise InputError("this is a model, not a trace. Make a trace of it with `fastac run`.")
    if isinstance(source, str | os.PathLike) and os.path.isdir(expanded(source)):  # noqa: PTH112 (Path's can raise)
        raise InputError(
            f"{os.fspath(source)} is a folder. Give one of its traces, or use `fastac compare`."
        )
    return reader.open(source)


def code(source: Any) -> Any:
    """A model or learner given again. An empty text, as from an unset shell variable, is none."""
    return None if isinstance(source, str) and not source else source


def mapping(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None) or not all(isinstance(k, str) for k in value or ()):
        raise InputError(f'{name} must be a dictionary of names and values, as {{"noise": 1}}.')
    return dict(value or {})


def path(name: str, value: Any) -> None:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path.")
