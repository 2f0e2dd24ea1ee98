"""What a JSON file holds: Python's values, or an Arrow table if it is records of one form."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.json import ParseOptions, read_json

from fastac.errors import InputError
from fastac.models.mdp import quoted
from fastac.models.readers.lines import at, opened
from fastac.models.readers.texts import in_numpy

MAX_BYTES = 5 * 10**8
_TWO_RECORDS = re.compile(r"\s*(\[)?\s*(\{[^{}\[\]]*(?=(\}\s*(?(1),\s*)\{))\})")
"""A list's bracket, if there is one; a flat record; and what joins it to the next."""
_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.float64(), float: pa.float64()}


def json_in(path: Path, takes_table: bool = False) -> Any:
    """One value, or a list of those on its lines. Records may be an Arrow table if it is taken."""
    with opened(path, MAX_BYTES) as file:
        text = file.read()
    return (takes_table and _like_records(text)) or _values(path, text)


def _like_records(text: str) -> pa.Table | None:
    """None unless all have the first one's keys and types. Arrow makes no object of a cell."""
    if not (match := _TWO_RECORDS.match(text)):
        return None
    bracket, first, joint = match.groups()
    data: Any = text.encode()
    if bracket:
        # Where a joint is part of a string, the newline makes that string invalid.
        data = data.replace(joint.encode(), b"}\n{").strip()
        data = memoryview(data)[1 : -1 if data.endswith(b"]") else 1]
    try:
        schema = pa.schema((key, _TYPES[type(cell)]) for key, cell in json.loads(first).items())
        options = ParseOptions(schema, "\n" in first, unexpected_field_behavior="error")
        table = read_json(pa.BufferReader(data), parse_options=options)
        table.validate(full=True)
    except (ValueError, KeyError, pa.ArrowException):
        return None
    numbers = (in_numpy(column.drop_null()) for column in table if column.type == pa.float64())
    is_exact = all(np.abs(each).max() < 2**53 for each in numbers)  # or two names may become one
    return table if is_exact else None


def _values(path: Path, text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            keys = sorted(name for name, _ in pairs)
            twice = next(a for a, b in itertools.pairwise(keys) if a == b)
            raise InputError(f"{path}: the key {quoted(twice)} stands twice in one object.")
        return found

    decoder, values, end = json.JSONDecoder(object_pairs_hook=unique), [], 0
    try:
        while (end := json.decoder.WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[attr-defined]
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(f"{at(path, error.lineno)}this is not JSON: {error.msg}.") from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"{path}: it is nested too deeply, or a number is too long.") from None
    return values[0] if len(values) == 1 else values
