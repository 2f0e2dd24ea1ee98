"""Finite models from where people keep them: files, Gymnasium and QuantEcon."""

import os
from pathlib import Path

from fastac.errors import InputError
from fastac.files import expanded, refusing
from fastac.models.mdp import FiniteMDP
from fastac.models.readers.arrays import from_discrete_dp
from fastac.models.readers.cassandra import read_cassandra
from fastac.models.readers.gym import read_gym
from fastac.models.readers.npz import read_npz

TABLES = (".csv", ".tsv", ".tab", ".txt")
CASSANDRA = (".mdp", ".pomdp")


def read(source: object) -> FiniteMDP:
    """The model in a file, "gym:ID", a Gymnasium environment or a QuantEcon `DiscreteDP`."""
    if isinstance(source, FiniteMDP):
        return source
    if hasattr(source, "unwrapped") or (isinstance(source, str) and source.startswith("gym:")):
        return read_gym(source)
    if isinstance(source, str | os.PathLike):
        return _read_file(expanded(source))
    if all(hasattr(source, name) for name in ("Q", "R", "beta")):
        return from_discrete_dp(source)
    raise InputError(
        "this is not a model. Give a built-in's name, a fastac.Model, a file, a Gymnasium "
        "environment, a QuantEcon DiscreteDP, or from_arrays(P, R)."
    )


def _read_file(path: Path) -> FiniteMDP:
    suffix = path.suffix.lower()
    with refusing(str(path)):
        if not path.is_file():
            raise InputError(f"{path}: {'not a' if path.exists() else 'no such'} file.")
        if suffix in TABLES:
            from fastac.models.readers.delimited import read_delimited  # only tables need Arrow

            return read_delimited(path)
        if suffix in CASSANDRA:
            return read_cassandra(path)
        if suffix == ".npz":
            return read_npz(path)
    raise InputError(f"{path}: a model file's name ends in .csv, .tsv, .txt, .npz or .mdp.")
