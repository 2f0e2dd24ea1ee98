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
import orjson
from numpy.typing import NDArray

from fastac.analysis.sampler import Rows, Sampler
from fastac.errors import InputError
from fastac.files import PathLike, expanded, size_text, writing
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
    if (kind := Path(out).suffix.lower()) not in (".csv", ".npz"):
        raise InputError(f"cannot write {out}: an export's name must end in .csv or .npz.")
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
    if name == "episode_length":
        return run.trace.settings["keep_episodes"], run.trace.replicas
    shape = run.trace[name].shape
    return shape if rows is None or name not in run.trace else (len(rows), *shape[1:])


def _blocks(run: Sampler, name: str, rows: Rows | None) -> Iterator[tuple[Any, Iterable[Any]]]:
    """An array in order, as (labels of a stretch of its first axis, that stretch in pieces)."""
    trace = run.trace
    if name not in trace:
        pieces = trace.episode_blocks() if name == "episode_length" else [trace[name]]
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


def _numbers(values: NDArray[Any]) -> list[bytes]:
    """The shortest text that reads back as each. `repr` would take most of an export's time."""
    listing = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    cells = listing[1:-1].split(b",") if len(values) else []
    for i in np.flatnonzero(~np.isfinite(values)).tolist():
        cells[i] = repr(float(values[i])).encode()
    return cells


def _cells(labels: NDArray[Any], before: bytes, after: bytes) -> NDArray[Any]:
    text = _numbers(labels) if labels.dtype.kind == "i" else map(cell, labels.tolist())
    return np.array([before + item + after for item in text], object)


def _write_csv(run: Sampler, names: list[str], rows: Rows | None, file: IO[bytes]) -> None:
    trace, columns = run.trace, tables.header(run.trace, names)
    inner = {axis for name in names for axis in tables.axes_of(trace, name)[1:]}
    labels = {axis: trace.labels(axis) for axis in inner}
    texts = [names, columns, *(v.tolist() for v in labels.values() if v.dtype == object)]
    if not all(text.isascii() for some in texts for text in some):
        file.write(codecs.BOM_UTF8)  # without it, Excel garbles accents
    file.write(b",".join(map(cell, columns)))
    for name in names:
        places = [columns.index(column) for column in tables.columns_of(trace, name)]
        before = np.diff([0, *sorted(places)])[np.argsort(np.argsort(places))]
        after = [(len(columns) - 1 - place) * (place == max(places)) for place in places]
        axes = zip(tables.axes_of(trace, name)[1:], before[1:], after[1:], strict=True)
        fields = [_cells(labels[axis], b"," * left, b"," * right) for axis, left, right in axes]
        while len(fields) > 1 and places == sorted(places) and _fit(fields[-2], fields[-1]):
            fields[-2:], places = [np.add.outer(*fields[-2:]).ravel()], places[:-1]
        opening, slots = b"\n" + cell(name) + b"," * before[0], np.argsort(np.argsort(places))
        for leading, pieces in _blocks(run, name, rows):
            parts, done = [_cells(leading, opening, b"," * after[0]), *fields], 0
            for piece in map(np.ravel, pieces):
                for first in range(0, len(piece), LINES):
                    values = piece[first : first + LINES]
                    at = np.arange(done, done + len(values))
                    kept = tables.meaningful(trace, name, values, done)
                    file.write(_lines(parts, slots, at[kept], values[kept]))
                    done += len(values)
    file.write(b"\n")


def _fit(outer: NDArray[Any], inner: NDArray[Any]) -> bool:
    """Whether two axes' cells may be joined beforehand, which leaves less to do for each line."""
    return len(outer) * len(inner) <= STRETCH


def _lines(parts: list[NDArray[Any]], slots: Any, at: Rows, values: NDArray[Any]) -> bytes:
    """`parts` holds each axis's cells, `slots` their order in a line, and `at` flat positions."""
    width = len(parts) + 1
    words: list[Any] = [None] * (width * len(values))
    indices = np.unravel_index(at, [len(part) for part in parts])
    for part, slot, index in zip(parts, slots, indices, strict=True):
        words[slot::width] = part[index].tolist()
    words[width - 1 :: width] = _numbers(values)
    return b"".join(words)
