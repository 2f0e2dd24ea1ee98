"""Finite models from where people keep them."""

from pathlib import Path

from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP


def read(source: object) -> FiniteMDP:
    """The model in a file."""
    if isinstance(source, FiniteMDP):
        return source
    if isinstance(source, str | Path) and Path(source).is_file():
        from fastac.models.readers.table import read_table

        return read_table(Path(source))
    raise InputError(f"{source}: no such file.")
