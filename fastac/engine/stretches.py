"""What a run has been carried out with: a new stretch begins where any of it changes."""

import functools
import importlib.metadata
import platform
import sys
import warnings
from typing import Any

from fastac.engine.settings import Settings
from fastac.trace.reader import Trace

_PACKAGES = "fastac", "llvmlite", "numpy", "h5py"


@functools.cache
def _numba_version() -> str:
    """Most runs never load it."""
    return importlib.metadata.version("numba")


def stretches(settings: Settings, old: Trace | None, same_code: bool) -> list[dict[str, Any]]:
    """Each has its first `step` and its `versions`. A `model` or a `learner` is a new fingerprint
    of the user's code, and `same_code` says that the user's word let it in."""
    loaded = {name: sys.modules[name].__version__ for name in _PACKAGES if name in sys.modules}
    versions = loaded | {"numba": _numba_version(), "python": platform.python_version()}
    if old is None:
        return [{"step": 0, "versions": versions}]
    code: dict[str, Any] = {}
    for kind in ("model", "learner"):
        known = [old.settings[kind]["code"], *(each.get(kind) for each in old.stretches)]
        if known[0] and (found := settings.fingerprint(kind)) not in known:
            code |= {kind: found, "same_code": same_code}
    last = old.stretches[-1]["versions"]
    if last.get("fastac") != versions["fastac"]:
        warnings.warn(
            f"{old.name} was run by fastac {last.get('fastac')} up to step {old.steps_done:,}, and "
            f"goes on under {versions['fastac']}. The changelog says if a trajectory can differ.",
            stacklevel=4,
        )
    if not code and versions | last == last | versions:
        return old.stretches
    return [*old.stretches, {"step": old.steps_done, "versions": versions, **code}]
