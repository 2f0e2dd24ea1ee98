"""Finite models from where people keep them: files, tables in memory, Gymnasium and QuantEcon.

A container gives a table's columns or some named arrays, and each of those has one way to a model.
A format's library is imported when it is needed.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.files import expanded, refusing
from fastac.models.mdp import FiniteMDP
from fastac.models.readers.archives import Archive, from_archive
from fastac.models.readers.arrays import from_discrete_dp
from fastac.models.readers.cassandra import read_cassandra
from fastac.models.readers.gym import read_gym
from fastac.models.readers.naming import Naming
from fastac.models.readers.npz import array_in, arrays_in
from fastac.models.readers.signatures import Container, container


def read(source: object, rewards: object = None, columns: object = None) -> FiniteMDP:
    """The model in a file, a DataFrame, records, "gym:ID", an environment or a `DiscreteDP`.

    rewards   a second file or table, with the reward of each state, pair or transition
    columns   names in order for a table with no header, or NAME=HEADING, or {NAME: HEADING}
    """
    naming = Naming.of(columns, has_rewards=rewards is None)
    found = _contents(source, naming)
    if isinstance(found, Archive):
        paid = None if rewards is None else _contents(rewards, naming.for_rewards())
        model = from_archive(found, paid if isinstance(paid, Archive) else None, naming)
        if paid is not None and not isinstance(paid, Archive):
            model = _rewarded(model, paid, rewards, naming)
    else:
        model = found if isinstance(found, FiniteMDP) else _from_table(found)
        if rewards is not None:
            from fastac.models.readers.rewards import assumed_orders

            if model.reward.any():
                raise InputError(f"{_name(source)}: it has rewards of its own. Drop --rewards.")
            del found
            second = naming.for_rewards(assumed_orders(model, naming.order))
            model = _rewarded(model, _contents(rewards, second), rewards, naming)
    naming.refuse_unused(f"{_name(source)}: ")
    return model


def _is_data(source: object) -> bool:
    """Whether it is a table or an array in memory."""
    kinds = Mapping | list | tuple | np.ndarray
    return isinstance(source, kinds) or any(
        hasattr(type(source), name) for name in ("reset_index", "__arrow_c_stream__")
    )


def _from_table(table: Any) -> FiniteMDP:
    from fastac.models.readers.columns import from_columns

    return from_columns(table)


def _rewarded(model: FiniteMDP, paid: Any, rewards: object, naming: Naming) -> FiniteMDP:
    from fastac.models.readers.rewards import with_rewards

    if isinstance(paid, Archive | FiniteMDP):
        raise InputError(
            f"{_name(rewards)}: these rewards must be a table that names their states, with a "
            "header such as state,action,reward. An array of rewards goes with an array P."
        )
    return with_rewards(model, paid, naming)


def _name(source: object) -> str:
    is_path = isinstance(source, str | os.PathLike)
    return str(expanded(source)) if is_path else f"the {type(source).__name__}"  # type: ignore[arg-type]


def _contents(source: Any, naming: Naming) -> Any:
    """A model, an Archive, or a table's Gathered columns."""
    if isinstance(source, FiniteMDP):
        return source
    if _is_data(source):
        return _in_memory(_name(source) + " of rewards" * naming.is_second, source, naming)
    if hasattr(source, "unwrapped") or (isinstance(source, str) and source.startswith("gym:")):
        return read_gym(source)
    if isinstance(source, str | os.PathLike):
        with refusing(str(path := expanded(source))):
            return _in_file(path, naming)
    if all(hasattr(source, name) for name in ("Q", "R", "beta")):
        return from_discrete_dp(source)
    if naming.is_second:
        raise InputError("rewards must be a file, a DataFrame, a dictionary or an array.")
    raise InputError(
        "this is not a model. Give a built-in's name, a fastac.Model, a file, a DataFrame, a "
        "Gymnasium environment or its P, a QuantEcon DiscreteDP, or from_arrays(P, R)."
    )


def _in_memory(origin: str, data: Any, naming: Naming) -> Any:
    if isinstance(data, np.ndarray):
        if (data := np.asarray(data)).dtype.names:
            data = {name: data[name].ravel() for name in data.dtype.names}
        elif data.ndim != 2 or (naming.is_second and not naming.order):
            return Archive(origin, {"R" if naming.is_second else "P": data})

    from fastac.models.readers import frames, records

    if isinstance(data, Mapping | list | tuple | np.ndarray):
        return records.from_values(origin, data, naming)
    return frames.from_data_frame(origin, data, naming)


def _in_file(path: Path, naming: Naming) -> Any:
    try:
        path.stat()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    match container(path):
        case Container.CASSANDRA:
            return read_cassandra(path)
        case Container.NPY:
            return _in_memory(str(path), array_in(path), naming)
        case Container.NPZ:
            return Archive(str(path), arrays_in(path))
        case Container.MATLAB:
            from fastac.models.readers.matlab import variables_in

            return Archive(str(path), variables_in(path), is_matlab=True)
        case Container.JSON:
            from fastac.models.readers.json_file import json_in

            return _in_memory(str(path), json_in(path, takes_table=True), naming)
        case Container.WORKBOOK:
            from fastac.models.readers.workbook import read_workbook

            return read_workbook(path, naming)
        case Container.TEXT:
            from fastac.models.readers.delimited import read_delimited

            return read_delimited(path, naming)
