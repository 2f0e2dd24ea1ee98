"""A model from the arrays in an .npz file."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fastac.errors import InputError, unknown
from fastac.files import located
from fastac.models.mdp import FiniteMDP
from fastac.models.readers.arrays import from_arrays, positions, real_array

MAX_BYTES = 10**10
_COLUMNS = ("state", "action", "next_state", "probability", "reward")
_OPTIONS = ("terminal", "time", "reward_rate", "start", "discount", "states", "actions")
_ALIASES = {"Q": "P", "T": "P", "beta": "discount", "gamma": "discount"}


def read_npz(path: Path) -> FiniteMDP:
    """An archive of `from_arrays`' arguments, or of a table's columns. Nothing is unpickled."""
    with located(f"{path}: "):
        arrays = {}
        for name, array in arrays_in(path, MAX_BYTES).items():
            if (name := _ALIASES.get(name, name)) in arrays:
                raise InputError(f"two arrays give {name}. Keep one.")
            arrays[name] = array
        by_column = "next_state" in arrays
        needed = _COLUMNS if by_column else ("P", "R")
        allowed = (*needed, *_OPTIONS, *(() if by_column else ("layout", "s_indices", "a_indices")))
        for name in sorted(arrays.keys() - allowed):
            raise unknown("array", name, allowed)
        for name in sorted(needed - arrays.keys()):
            raise InputError(f'there is no array named "{name}".')
        for name in arrays.keys() & {"layout", "discount"}:
            arrays[name] = arrays[name].item() if arrays[name].size == 1 else str(arrays[name])
        return _from_columns(arrays) if by_column else from_arrays(**arrays)


def arrays_in(path: Path, max_bytes: int) -> dict[str, Any]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > max_bytes:
                raise InputError(f"{size:,} bytes of arrays is above the limit of {max_bytes:,}.")
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                with archive.open(member) as file:
                    arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own
        if "pickle" in str(error):
            raise InputError(
                f'"{name}" holds Python objects, which are not safe to load. Save plain arrays: '
                "for a sparse model, state, action, next_state, probability and reward."
            ) from None
        raise InputError(f"this is not an archive that numpy.savez wrote ({error}).") from None
    return arrays


def _from_columns(arrays: dict[str, Any]) -> FiniteMDP:
    states, actions = arrays.pop("states", None), arrays.pop("actions", None)
    for name in arrays.keys() - {"discount"}:
        arrays[name] = (positions if name in _COLUMNS[:3] else real_array)(name, arrays[name])
        if name != "start" and arrays[name].shape not in ((), np.shape(arrays["state"])):
            raise InputError(f"{name} must have one entry for each entry of state.")
    counts = max(arrays["state"].max(), arrays["next_state"].max()), arrays["action"].max()
    names = [
        int(last) + 1 if given is None else given.ravel()
        for given, last in zip((states, actions), counts, strict=True)
    ]
    return FiniteMDP.from_transitions(*names, **arrays)
