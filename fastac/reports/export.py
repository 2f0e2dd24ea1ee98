"""`fastac export`: a trace as a tidy CSV table or as NumPy's NPZ, a piece at a time."""

import codecs
import json
import math
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.sampler import Rows, Sampler
from fastac.errors import InputError
from fastac.files import PathLike, expanded, size_text, spare, writing
from fastac.language.parameters import checked, count
from fastac.trace import tables
from fastac.trace.reader import Trace

LINES = 1 << 15
"""Formatted at a time: few enough to stay in cache."""
STRETCH = 1 << 16
"""Rows whose steps are read at a time."""
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def export(
    trace: PathLike | Trace,
    out: PathLike,
    *,
    arrays: tables.Names | None = None,
    rows: int | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a .csv or .npz file, and return its path.

    arrays   which ones; by default all
    rows     at most this many of the recorded rows, log-spaced; 1 is the last row alone
    """
    if (kind := expanded(out).suffix.lower()) not in (".csv", ".npz"):
        raise InputError(f"cannot write {out}: an export's name must end in .csv or .npz.")
    spare(out, trace)
    run = Sampler(trace)
    names = tables.chosen(run.trace, arrays)
    most = run.trace.rows if rows is None else checked("rows", count(1), rows)
    kept = None if most >= run.trace.rows else run.rows(most)[-most:]
    with writing(out, overwrite) as draft:
        numbers = sum(math.prod(_shape(run, name, kept)) for name in names if name in run.trace)
        least, free = numbers * (12 if kind == ".csv" else 4), shutil.disk_usage(draft.parent).free
        if least > free:
            raise InputError(
                f"{out} needs over {size_text(least)}, but its disk has {size_text(free)} free. "
                "Shrink it with --arrays or --rows."
            )
        with draft.open("wb") as file:
            (_write_csv if kind == ".csv" else _write_npz)(run, names, kept, file)
    return expanded(out)


def _shape(run: Sampler, name: str, rows: Rows | None) -> tuple[int, ...]:
    if name in run.trace.episode_arrays:
        return run.trace.settings["keep_episodes"], run.trace.replicas
    shape = run.trace[name].shape
    return shape if rows is None or name not in run.trace else (len(rows), *shape[1:])


def _blocks(run: Sampler, name: str, rows: Rows | None) -> Iterator[tuple[Any, Iterable[Any]]]:
    """An array in order, as (labels of a stretch of its first axis, that stretch in pieces)."""
    trace = run.trace
    if name not in trace:
        pieces = trace.episode_blocks(name) if name in trace.episode_arrays else [trace[name]]
        yield trace.labels(tables.axes_of(trace, name)[0]), pieces
        return
    total = _shape(run, name, rows)[0]
    for first in range(0, total, STRETCH):
        span = slice(first, min(first + STRETCH, total))
        some = np.arange(span.start, span.stop) if rows is None else rows[span]
        steps = trace.step[span] if rows is None else run.steps(some)
        yield steps, [steps] if name == "step" else run.pieces(name, some, trace[name].shape[1])


def _write_npz(run: Sampler, names: list[str], rows: Rows | None, file: IO[bytes]) -> None:
    trace = run.trace
    axes = dict.fromkeys(axis for name in names for axis in tables.axes_of(trace, name))
    small = {"settings": np.array(json.dumps(trace.settings))}
    small |= {axis: trace.labels(axis) for axis in axes if axis != "step"}
    with zipfile.ZipFile(file, "w") as archive:
        for name in [*sorted(small.keys() - names), *["step"] * ("step" in axes), *names]:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if name in small and name not in names:
                    plain = small[name].astype(str) if small[name].dtype == object else small[name]
                    np.lib.format.write_array(member, plain, allow_pickle=False)
                    continue
                with trace.opened() as source:
                    about = {"descr": source[name].dtype.str, "shape": _shape(run, name, rows)}
                np.lib.format.write_array_header_1_0(member, about | {"fortran_order": False})
                for _, pieces in _blocks(run, name, rows):
                    member.writelines(np.ravel(piece).view(np.uint8).data for piece in pieces)


def cell(label: object) -> bytes:
    """A label as CSV. An apostrophe keeps a spreadsheet from running it as a formula."""
    text = str(label)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    if re.search(r'[",;\t\r\n]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()


def _arrow(values: NDArray[Any] | list[bytes]) -> Any:
    """Numbers or texts as Arrow holds them. `pyarrow.array` would import pandas, which is slow."""
    import pyarrow as pa

    if isinstance(values, list):
        kind, buffers = pa.large_string(), [np.cumsum([0, *map(len, values)]), b"".join(values)]
    else:
        kind, buffers = pa.from_numpy_dtype(values.dtype), [np.ascontiguousarray(values)]
    return pa.Array.from_buffers(kind, len(values), [None, *map(pa.py_buffer, buffers)])


def _cells(values: NDArray[Any]) -> Any:
    """A number becomes the shortest text that reads back as it, six times as fast as by `repr`."""
    return _arrow([*map(cell, values)] if values.dtype == object else values).cast("large_string")


def _write_csv(run: Sampler, names: list[str], rows: Rows | None, file: IO[bytes]) -> None:
    from pyarrow.compute import binary_join_element_wise as joined

    trace, columns = run.trace, tables.header(run.trace, names)
    inner = {axis for name in names for axis in tables.axes_of(trace, name)[1:]}
    labels = {axis: trace.labels(axis) for axis in inner}
    texts = [names, columns, *(v.tolist() for v in labels.values() if v.dtype == object)]
    if not all(text.isascii() for some in texts for text in some):
        file.write(codecs.BOM_UTF8)  # without it, Excel garbles accents
    file.write(b",".join(map(cell, columns)))
    inside = {axis: _cells(values) for axis, values in labels.items()}
    for name in names:
        opening, blank, comma = _arrow([b"\n" + cell(name), b"", b","])
        for leading, pieces in _blocks(run, name, rows):
            axes = [_cells(leading), *(inside[axis] for axis in tables.axes_of(trace, name)[1:])]
            for at, values in _kept(trace, name, pieces):
                where = map(_arrow, np.unravel_index(at, [len(axis) for axis in axes]))
                taken = (axis.take(i) for axis, i in zip(axes, where, strict=True))
                own = dict(zip(tables.columns_of(trace, name), taken, strict=True))
                middle = (own.get(column, blank) for column in columns[1:-1])
                _, ends, text = joined(opening, *middle, _cells(values), comma).buffers()
                file.write(text[: np.frombuffer(ends, np.int64)[len(values)]])
    file.write(b"\n")


def _kept(trace: Trace, name: str, pieces: Iterable[Any]) -> Iterator[tuple[Rows, NDArray[Any]]]:
    """The values that get a line, after their flat positions."""
    done = 0
    for piece in map(np.ravel, pieces):
        for values in np.split(piece, range(LINES, len(piece), LINES)):
            kept = tables.meaningful(trace, name, values, done)
            if len(at := np.arange(done, done + len(values))[kept]):
                yield at, values[kept]
            done += len(values)
